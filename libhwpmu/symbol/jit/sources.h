/* What a resolver knows of generated code: a registry, perf maps and jitdump files. */
#ifndef HWP_SYMBOL_JIT_SOURCES_H
#define HWP_SYMBOL_JIT_SOURCES_H

#include <hwpmu/symbol.h>

#include "symbol/jit/jit.h"
#include "symbol/jit/runs.h"

struct hwp_module;
struct hwp_code_source;

/* What the user can do about the code of one runtime that has no names. */
struct hwp_advice {
	uint64_t unnamed; /* the frames that it would name */
	const char *note; /* NULL while it is not given */
};

struct hwp_generated {
	struct hwp_runs runs;
	struct hwp_map sightings; /* from a perf map's inode to how that file looked earlier */
	unsigned descriptors; /* how many are kept open */
	struct timespec recorded_at; /* when a recording was finished; zero if unknown */
	uint64_t advanced_to; /* it has had all earlier samples */
	uint64_t samples; /* how many were located */
	struct hwp_advice advice[HWP_RUNTIMES];

	struct hwp_module *registry_module;
	struct hwp_registry_reader code_reader, object_reader;
	const struct hwp_code *last_located; /* in the registry; it is often described next */
	struct hwpmu_objects *objects;
	struct hwp_pool symbols; /* those of generated code */
};

/* sources.c */

/* For a resolver that has just got its stream. */
int hwp_sources_begin(struct hwpmu_symbols *symbols);
/* Sees each record of the stream, after the address spaces have. */
int hwp_sources_observe(struct hwpmu_symbols *symbols, const struct hwpmu_record *record);
/* Sees a mapping that a process has now, and that no record told of. */
int hwp_sources_record(struct hwpmu_symbols *symbols, uint32_t pid, const char *mapped_path);
bool hwp_sources_has_jitdump(const struct hwpmu_symbols *symbols, uint32_t pid);
void hwp_sources_free(struct hwpmu_symbols *symbols);

/* home.c */

/* How far the samples' times may be from those of files; negative if they can't be compared. */
int64_t hwp_clock_slack(const struct hwpmu_symbols *symbols, uint64_t time);

/* advance.c */

/* The part of hwp_symbols_advance() for generated code. */
void hwp_sources_advance(struct hwpmu_symbols *symbols, uint64_t time, bool holds_locations);
/* As hwp_registry_limit(), for both registries. */
void hwp_sources_limit(struct hwpmu_symbols *symbols, uint64_t time, bool is_finished);
/* Lets go of all modules but the registry's. */
void hwp_sources_forget_modules(struct hwpmu_symbols *symbols);

/* locate_code.c */

/* Replaces the location if a file of the process names the address, or yet may. */
int hwp_sources_locate(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       uint64_t *location);

/* describe_code.c */

/* Whether a registry or a jitdump had a name for the address when it was located. */
bool hwp_generated_has_name(const struct hwp_module *module, uint64_t address);
/* Completes a symbol that has its address and a module of generated code. */
int hwp_describe_generated(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			   bool lines, struct hwpmu_symbol *symbol);

#endif
