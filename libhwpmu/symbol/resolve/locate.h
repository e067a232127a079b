/*
 * What profiles need of a resolver: a quick step from an address to a location, and the slow one
 * from a location to names. Calls on one resolver, and its stream's deliveries, must not overlap.
 */
#ifndef HWP_SYMBOL_RESOLVE_LOCATE_H
#define HWP_SYMBOL_RESOLVE_LOCATE_H

#include <hwpmu/object.h>
#include <hwpmu/symbol.h>

#include "core/compiler.h"

/*
 * A location is a module's number above an offset: in the file for a binary, so the same in every
 * process. It is never 0, holds until it is given up, and rises by one with each byte.
 */
#define HWP_OFFSET_BITS 40
#define HWP_OFFSET_MASK (HWP_BIT(HWP_OFFSET_BITS) - 1)

static inline uint32_t hwp_location_module(uint64_t location)
{
	return (uint32_t)(location >> HWP_OFFSET_BITS);
}

static inline uint64_t hwp_location_offset(uint64_t location)
{
	return location & HWP_OFFSET_MASK;
}

/* Takes the process and the time from the sample, which may lack either. */
int hwp_symbols_locate(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
		       uint64_t address, uint64_t *location, struct hwpmu_error *err);

/* The resolver owns the locations, until the next call. */
struct hwp_stack {
	const uint64_t *locations; /* innermost first; callers point into their call instruction */
	uint32_t count; /* 0 only for a sample with no address at all */
	uint32_t flags; /* hwpmu_stack_flag bits */
	/* Of the outermost `pointer_count` frames, innermost first; 0 where it is not known. */
	const uint64_t *stack_pointers;
	uint32_t pointer_count;
};

/* As hwpmu_symbols_stack() chooses. The first location is that of `ip`, if the sample has one. */
int hwp_symbols_locate_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			     struct hwp_stack *out, struct hwpmu_error *err);

/* For how long the addresses of a stack keep their locations. A zeroed one never holds. */
struct hwp_stack_lease {
	uint64_t from, until;
	uint64_t generation; /* plus one */
};

/*
 * For a recording's sample that was just located: its address, and so many entries of its chain.
 * False if that can't be told, as of generated code.
 */
bool hwp_symbols_lease_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			     uint32_t chain_count, struct hwp_stack_lease *out);

/* If it holds for this sample of the same addresses, the sample counts as located. */
bool hwp_symbols_use_lease(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			   const struct hwp_stack_lease *lease);

/*
 * The innermost frame at a location with `lines`; else just the real function, which reads no
 * DWARF. Results are cached. Generated code that has no name yet may get one at a later call.
 */
int hwp_symbols_describe(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			 const struct hwpmu_symbol **out, struct hwpmu_error *err);

/* Reads no file: `local_path`, and a build id that no record gave, come with the first describe. */
const struct hwpmu_module *hwp_symbols_module(const struct hwpmu_symbols *symbols,
					      uint64_t location);

/* For a described location in a local function, its place from 1 among those of its name; else 0.
 */
uint32_t hwp_symbols_local_rank(const struct hwpmu_symbols *symbols, uint64_t location);

/* The bytes that the instruction there loads or stores; 0 unless it is in a binary for x86. */
int hwp_symbols_access_width(struct hwpmu_symbols *symbols, uint64_t location);

/* A loadable segment of a binary. */
struct hwp_segment {
	uint64_t address, offset, length;
	bool executable;
	uint64_t memory_length; /* with the zeroes that follow what the file has */
};

/* Those of a location's module, once it was described; NULL past the last. */
const struct hwp_segment *hwp_symbols_segment(const struct hwpmu_symbols *symbols,
					      uint64_t location, size_t index);

/*
 * For a live resolver: it will get no sample from before `time`, so its
 * registries may free what was retired by then. Without `holds_locations` it also gives up all the
 * locations and symbols that it has handed out.
 */
void hwp_symbols_advance(struct hwpmu_symbols *symbols, uint64_t time, bool holds_locations);

/* For the same: while it is paused, its stream takes no samples, so it needs nothing that is new.
 */
void hwp_symbols_pause(struct hwpmu_symbols *symbols, bool is_paused);

/* Makes the registry keep its objects for this resolver's samples. NULL does nothing. */
void hwp_symbols_read_objects(struct hwpmu_symbols *symbols, struct hwpmu_objects *objects);

/* Takes a reference, to be dropped with hwpmu_objects_close(). Passes NULL through. */
struct hwpmu_objects *hwp_objects_hold(struct hwpmu_objects *objects);

struct hwp_registry *hwp_objects_registry(struct hwpmu_objects *objects);

/*
 * The object at a sample's data address; false also for another process's sample. The texts hold
 * until the resolver that reads the registry advances.
 */
bool hwp_objects_match(struct hwpmu_objects *objects, const struct hwpmu_sample *sample,
		       uint64_t address, struct hwpmu_object_match *out);
bool hwp_objects_match_is_array(const struct hwpmu_object_match *match);

#endif
