/* The insides of a resolver, shared by the files that make it up. */
#ifndef HWP_SYMBOL_RESOLVE_RESOLVER_H
#define HWP_SYMBOL_RESOLVE_RESOLVER_H

#include "core/parse.h"
#include "os/file.h"
#include "stream/observe.h"
#include "symbol/data/state.h"
#include "symbol/demangle/demangle.h"
#include "symbol/elf/elf_file.h"
#include "symbol/jit/sources.h"
#include "symbol/resolve/kallsyms.h"
#include "symbol/unwind/unwinder.h"

#define HWP_WINDOWS 2048
#define HWP_MAX_STACK_DEPTH 1024

/* What the offsets of a module's locations count. */
enum hwp_backing {
	HWP_BACKED_BY_NOTHING, /* addresses, from `base` */
	HWP_BACKED_BY_KERNEL, /* likewise */
	HWP_BACKED_BY_MEMORY, /* likewise, in `pid`; a perf map may name them */
	HWP_BACKED_BY_LATE_JITDUMP, /* likewise; so may a jitdump, whose writer was behind */
	HWP_BACKED_BY_BINARY, /* bytes of a file */
	HWP_BACKED_BY_GENERATED_CODE, /* offsets in the table of `source`, or of the registry if
					 that is NULL */
};

/* Whether a live library's file still has the content that it was found with. */
struct hwp_file_watch {
	struct hwp_file_version version; /* if that has changed, and the build has not */
	uint64_t intact_at; /* the last time that it did */
	uint64_t written_by; /* 0 until it is overwritten */
	struct hwp_module *successor; /* of what it has had since */
};

/* The files of a binary, and what has been read from them. */
struct hwp_binary {
	struct hwp_elf_file file, debug_file;
	struct hwp_file_watch watch;
	struct hwp_functions functions;
	struct hwp_variables variables;
	struct hwp_dwarf *dwarf;
	struct hwp_unwind_rules rules;
	struct hwp_go_table go_table;
	uint8_t *go_bytes;
	const char *start_path; /* of a live program, or NULL */
	const char *flaw; /* why there is no file */
	uint8_t searches;
	bool has_own_functions, loaded, tried_debug_file, tried_dwarf;
	bool lists_all; /* its functions are more than its exports */
	bool lacks_split;
};

struct hwp_module {
	struct hwpmu_module info;
	uint32_t number;
	enum hwp_backing backing;
	uint32_t pid; /* for a binary, the first process that was seen to map it */
	uint64_t base;
	struct hwp_region region; /* that first mapping, without its path */
	struct hwp_binary *binary;
	const struct hwp_code_source *source;
	struct hwp_module *same_hash;
	uint64_t hash;
	struct hwp_pool texts; /* its own and its binary's */
	uint32_t recorded_as; /* keeps apart those that a recording tells of; else 0 */
	bool is_needed; /* set for the next sweep */
};

/* A stretch of addresses and of time in which a location is the address plus `shift`. */
struct hwp_window {
	uint64_t start, span;
	uint64_t from, until;
	uint64_t shift;
	uint64_t generation;
	uint64_t limit; /* up to which `until` may be raised while its file is intact; or 0 */
	uint32_t pid;
	bool may_be_generated; /* tables of code come first */
};

/* What the resolver knows of where its samples come from. */
struct hwp_provenance {
	bool live;
	bool monotonic; /* samples are on the clock of registries and jitdumps */
	bool misses_records; /* it may not hear of every mapping */
	bool attaches_late; /* a new thread runs unheard for a while */
	bool incomplete; /* memory ran out as the stream was closed */
	char kernel[128]; /* the recorded machine's release; empty if unknown */
	uint64_t written_at; /* when a recording was, in nanoseconds since 1970; 0 if unknown */
	uint64_t created_at; /* when its file was made, likewise */
	uint64_t first_time; /* of the first sample that was located in a recording; else 0 */
	size_t build_id_count;
	struct hwp_map build_ids; /* from the hash of a path to a struct hwp_build_id */
};

/* When mappings may have been made without a record. */
struct hwp_unheard {
	struct hwp_times elsewhere; /* by some threads or on some CPUs; zero if never */
	struct hwp_times losses[32]; /* in order; the oldest are joined */
	size_t count;
};

struct hwp_kernel {
	bool loaded;
	struct hwp_functions functions;
	uint64_t slide; /* from a sampled address to the table's */
	struct hwp_build_id build_id;
	char landmark[16]; /* the symbol whose address a recording gives */
	uint64_t landmark_address;
};

struct hwp_stripped {
	const char *note;
	const char *name;
};

struct hwpmu_symbols {
	struct hwp_observer observer;
	struct hwpmu_stream *stream; /* NULL once that is closed */
	struct hwpmu_context *ctx;
	struct hwp_owner owner;
	uint32_t flags;
	struct hwp_names folders;
	char *kallsyms;
	struct hwpmu_jit *jit;
	struct hwp_provenance provenance;

	struct hwp_spaces spaces;
	struct hwp_unheard unheard;
	uint64_t opened_at, next_rescan, next_confirming_scan;
	struct hwp_window windows[HWP_WINDOWS];

	HWP_ARRAY(struct hwp_module *) modules; /* by number, less one; NULL where one was freed */
	size_t first_free_module; /* no place before it is free */
	size_t new_modules; /* since the last sweep */
	struct hwp_map modules_by_hash;
	struct hwp_map plain_memfds; /* those that hold no binary, by inode and process */
	uint32_t held_files;
	bool is_provisional; /* the last module stood in for one that needs a descriptor */
	struct hwp_generated generated;
	struct hwp_kernel kernel;
	struct hwp_data data;

	struct hwp_pool pool;
	struct hwp_pool of_locations; /* what `described` and the unwinder point to */
	struct hwp_map described[2]; /* from a location to its symbol, without and with lines */
	struct hwp_map recorded_names; /* from a location to the symbol that a recording gives it */
	struct hwp_map pinned; /* from an address of the present sample to its recorded location */
	struct hwp_unwinder unwinder;
	struct hwp_demangler demangler;
	HWP_ARRAY(const char *) notes;
	/* The notes that only say that a binary is stripped, so that a report can join them. */
	HWP_ARRAY(struct hwp_stripped) stripped;

	uint64_t locations[HWP_MAX_STACK_DEPTH];
	uint64_t stack_pointers[HWP_MAX_STACK_DEPTH]; /* of those that were unwound */
	HWP_ARRAY(const struct hwpmu_symbol *) frames;
	struct hwpmu_stack stack;
};

/* Unless they take an `err`, the calls below give a bare negative errno. */

/* Whether a failure says something about this moment, and not about the file. */
static inline bool hwp_is_shortage(int rc)
{
	return rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE || rc == -EIO;
}

static inline bool hwp_lacks_descriptor(int rc)
{
	return rc == -EMFILE || rc == -ENFILE;
}

static inline uint64_t hwp_location(const struct hwp_module *module, uint64_t offset)
{
	return (uint64_t)module->number << HWP_OFFSET_BITS | offset;
}

static inline struct hwp_module *hwp_module_of(const struct hwpmu_symbols *symbols,
					       uint64_t location)
{
	return symbols->modules.items[hwp_location_module(location) - 1];
}

static inline bool hwp_module_is_anonymous(const struct hwp_module *module)
{
	return module->backing == HWP_BACKED_BY_MEMORY ||
	       module->backing == HWP_BACKED_BY_LATE_JITDUMP;
}

/* False if the offset in the file is beyond what a location holds. */
static inline bool hwp_offset_fits(const struct hwp_region *region)
{
	return region->offset <= HWP_OFFSET_MASK &&
	       region->last - region->start <= HWP_OFFSET_MASK - region->offset;
}

/* symbols.c */

/* A resolver without a stream, which takes its records through its observer. */
int hwp_symbols_create(struct hwpmu_context *ctx, const struct hwpmu_symbols_opts *opts,
		       struct hwpmu_symbols **out, struct hwpmu_error *err);
int hwp_symbols_note(struct hwpmu_symbols *symbols, const char *format, ...) HWP_PRINTF(2, 3);
/* Marks the newest note as one that only says that this binary is stripped. */
int hwp_symbols_mark_stripped(struct hwpmu_symbols *symbols, const char *name);
/* The binary's name if the note, which is the resolver's own, is such a one; else NULL. */
const char *hwp_symbols_stripped_in(const struct hwpmu_symbols *symbols, const char *note);
/* Turns a bare errno into an error, and passes anything else through. */
int hwp_symbols_explain(int rc, struct hwpmu_error *err);

/* provenance.c */

/* Catches up with what the stream says about itself. */
int hwp_provenance_update(struct hwpmu_symbols *symbols);
int hwp_provenance_add_build_id(struct hwpmu_symbols *symbols, const struct hwpmu_build_id *listed);
/* The size is 0 if the recording does not list the path, or lists it with several ids. */
struct hwp_build_id hwp_provenance_build_id(const struct hwpmu_symbols *symbols, const char *path);
/* Whether the samples may come from this machine: live, or recorded under its kernel release. */
bool hwp_provenance_is_local(const struct hwpmu_symbols *symbols);
/* Old recordings pad short ids with zeroes. */
bool hwp_same_build_id(const struct hwp_build_id *a, const struct hwp_build_id *b);

/* modules.c */

/* Finds or adds the module like `wanted`, of which the number and the name are not read. */
int hwp_module_get(struct hwpmu_symbols *symbols, const struct hwp_module *wanted,
		   struct hwp_module **out);
/* The module for a mapping, or for none; `base` suits the address. */
int hwp_module_for(struct hwpmu_symbols *symbols, uint32_t pid, const struct hwp_region *region,
		   bool is_kernel, uint64_t address, struct hwp_module **out);
/* The module of a binary that is mapped there. In a live stream, its file is found at once. */
int hwp_module_for_file(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
			struct hwp_module **out);
/* Frees those that are not marked as needed. Their numbers are used again. */
void hwp_modules_sweep(struct hwpmu_symbols *symbols);
void hwp_modules_free(struct hwpmu_symbols *symbols);

/* locate.c */

int hwp_locate_slowly(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		      uint64_t *location);
/* For a guest's address, which none of our mappings describes. */
int hwp_locate_nowhere(struct hwpmu_symbols *symbols, uint64_t address, uint64_t *location);

HWP_INLINE struct hwp_window *hwp_window_for(struct hwpmu_symbols *symbols, uint32_t pid,
					     uint64_t address)
{
	uint64_t page = address >> 12;

	return &symbols->windows[(page + (page >> 11) + pid * 61) % HWP_WINDOWS];
}

HWP_INLINE bool hwp_window_holds(const struct hwpmu_symbols *symbols,
				 const struct hwp_window *window, uint32_t pid, uint64_t time,
				 uint64_t address)
{
	return address - window->start <= window->span && window->pid == pid &&
	       window->generation == symbols->spaces.generation && time >= window->from &&
	       time <= window->until;
}

HWP_INLINE int hwp_locate(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			  uint64_t address, uint64_t *location)
{
	const struct hwp_window *window = hwp_window_for(symbols, pid, address);

	if (HWP_UNLIKELY(!hwp_window_holds(symbols, window, pid, time, address) ||
			 window->may_be_generated))
		return hwp_locate_slowly(symbols, pid, time, address, location);
	*location = address + window->shift;
	return 0;
}

static inline uint32_t hwp_sample_pid(const struct hwpmu_sample *sample)
{
	return sample->fields & HWPMU_FIELD_TID ? sample->pid : HWP_KERNEL_PID;
}

static inline uint64_t hwp_sample_time(const struct hwpmu_sample *sample)
{
	return sample->fields & HWPMU_FIELD_TIME ? sample->time : UINT64_MAX;
}

static inline bool hwp_mode_is_foreign(uint32_t mode)
{
	return mode >= HWPMU_MODE_HYPERVISOR;
}

/* The present, if a look at `looked_at` is too old for a sample of `time`; else 0. */
static inline uint64_t hwp_time_to_look(uint64_t looked_at, uint64_t time)
{
	const uint64_t fresh_ns = 1000000;
	uint64_t now = time > looked_at ? hwp_sys_now() : 0;

	/* No look is late enough for a question about the latest time. */
	return now && time > now && now - looked_at < fresh_ns ? 0 : now;
}

/* overwritten.c */

/* Brings the `watch` of its binary up to `time`. */
int hwp_watch_file(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_module *module,
		   uint64_t time);
/*
 * Changes the module to that of what its file held at `time`, or to NULL if that is unknown, and
 * narrows the times of `extent`. 1 if the answer also depends on the new module's `watch`, else 0.
 */
int hwp_follow_overwrites(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			  struct hwp_module **module, struct hwp_extent *extent);

/* rescan.c */

/* Compares a live process with /proc, if that could tell anything new about `time`. */
int hwp_rescan(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, bool missed,
	       struct hwp_extent *extent);
/* The same for the latest region at an address, which is a binary's and is never trusted. */
int hwp_confirm_binary(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
		       const struct hwp_region *region, bool is_in_doubt,
		       struct hwp_extent *extent);

/* unheard.c */

/* Takes in any record; false when out of memory. */
bool hwp_unheard_record(struct hwpmu_symbols *symbols, const struct hwpmu_record *record);
/* Up to when records or /proc show a binary's region in place. `extent` is that of its lookup. */
uint64_t hwp_vouched_until(struct hwpmu_symbols *symbols, uint32_t pid,
			   const struct hwp_region *region, const struct hwp_extent *extent);
/* Changes the module to NULL if other code may have been there, and narrows the times of `extent`.
 */
int hwp_drop_if_in_doubt(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			 uint64_t address, const struct hwp_region *region,
			 struct hwp_module **module, struct hwp_extent *extent);

/* mapped.c */

enum hwp_file_route {
	HWP_ROUTE_NAME, /* the path that was mapped */
	HWP_ROUTE_ROOT, /* the same in a live process's root */
	HWP_ROUTE_PROCESS, /* a file that the process has open or mapped, whatever its name is now
			    */
};

typedef int (*hwp_route_fn)(const char *path, enum hwp_file_route route, void *user);

/* Calls `fn` with each path that may lead to a mapped file until it gives non-zero; gives that. */
int hwp_each_route(const struct hwpmu_symbols *symbols, uint32_t pid,
		   const struct hwp_region *region, const char *name, enum hwp_file_route last,
		   hwp_route_fn fn, void *user);
/* For a file with the region's inode. */
bool hwp_was_overwritten(const struct hwpmu_symbols *symbols, const struct hwp_region *region,
			 const struct stat *status, enum hwp_file_route route);
/* The same for a recording's: whether it was written after it was mapped, and before the end. */
bool hwp_was_written_while_recorded(const struct hwpmu_symbols *symbols,
				    const struct hwp_region *region, const struct stat *status);
/* Sets `version` or `overwritten`, if the region needs one and its file is in reach. */
int hwp_take_version(const struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
		     enum hwp_file_route last);

enum hwp_file_state {
	HWP_CONTENT_OUT_OF_REACH,
	HWP_CONTENT_ELF,
	HWP_CONTENT_OTHER,
};

/* Gives an enum hwp_file_state. */
int hwp_peek_at_file(const struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region);
/* Sets the path by which a live program was started, which may be a symbolic link. */
int hwp_find_start_path(const struct hwpmu_symbols *symbols, struct hwp_module *module);
int hwp_add_mapping(struct hwpmu_symbols *symbols, const struct hwpmu_record *record);
int hwp_length_without_deleted(const char *path);
/* Memfds count as anonymous. */
bool hwp_path_is_anonymous(const char *path);

static inline bool hwp_path_is_memfd(const char *path)
{
	return hwp_starts_with(path, "/memfd:");
}

static inline bool hwp_may_be_copy(const char *path)
{
	return hwp_path_is_anonymous(path) || path[hwp_length_without_deleted(path)];
}

/* memory.c */

/* Gives a descriptor. */
int hwp_memory_open(const struct hwpmu_symbols *symbols, uint32_t pid);
bool hwp_memory_read(int memory, void *to, size_t size, uint64_t address);
/* Puts together what was loaded of the region's binary. Free `out` after a failure too. */
int hwp_memory_inspect(const struct hwpmu_symbols *symbols, uint32_t pid,
		       const struct hwp_region *region, struct hwp_elf_file *out);

/* copied.c */

/* Sets the region's `module` and `offset` if the code at the address is a copy of a binary's. */
int hwp_recognise_copy(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
		       uint64_t address);

/* find_file.c */

#define HWP_ID_PATH_BYTES (sizeof(".build-id/xx/") + 40)

void hwp_build_id_path(const struct hwp_build_id *id, char out[HWP_ID_PATH_BYTES]);
/* Leaves the file zeroed if there is none that fits; `flaw` then says why. */
int hwp_find_binary(struct hwpmu_symbols *symbols, const struct hwp_module *module,
		    struct hwp_elf_file *out, const char **flaw);

/* find_debug.c */

/* These give 1 if they found it. Else they give 0, and leave the file zeroed. */
int hwp_find_debug_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			struct hwp_elf_file *out);
/* `near` is the file that gives its name and id. */
int hwp_find_shared_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			 const struct hwp_elf_file *near, const char *name,
			 const struct hwp_build_id *id, struct hwp_elf_file *out);
/* Joins it to the binary's debug information. */
int hwp_find_split_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			const struct hwp_split_unit *split);

/* binary.c */

/* Each reads its part, and those that it needs, at the first call. What is lacking stays empty. */
/* `file`, with its segments and build id. */
int hwp_binary_find(struct hwpmu_symbols *symbols, struct hwp_module *module);
/* The same, and if it was not found before, another try with the process and region of `way`. */
int hwp_binary_find_through(struct hwpmu_symbols *symbols, struct hwp_module *module,
			    const struct hwp_module *way);
/* `debug_file`, even if the binary has symbols. */
int hwp_binary_load_debug_file(struct hwpmu_symbols *symbols, struct hwp_module *module);
/* `functions`. */
int hwp_binary_load(struct hwpmu_symbols *symbols, struct hwp_module *module);
int hwp_binary_load_dwarf(struct hwpmu_symbols *symbols, struct hwp_module *module);
/* Finds the other half of a unit, or makes a note that it is missing. */
int hwp_binary_join_split(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			  const struct hwp_split_unit *split);
/* Why a file can't be used, to follow "it". */
const char *hwp_flaw_text(int rc);
/* Makes a note of a file that can't be used, and passes a shortage through. */
int hwp_binary_excuse(struct hwpmu_symbols *symbols, const struct hwp_module *module, int rc);
/* After a failure in it; the next use loads it afresh. */
void hwp_binary_drop_dwarf(struct hwp_binary *binary);
/* From an offset in the file to the address that the binary gives it. */
bool hwp_binary_address(const struct hwp_binary *binary, uint64_t offset, uint64_t *address);
void hwp_binary_free(struct hwp_binary *binary);

/* kernel.c */

void hwp_kernel_record(struct hwp_kernel *kernel, const struct hwpmu_record *record);
/* 1 if the samples come from the same build of the kernel as the one that is running. */
int hwp_is_running_kernel(struct hwpmu_symbols *symbols);
int hwp_kernel_find(struct hwpmu_symbols *symbols, uint64_t address,
		    const struct hwp_function **out);

/* recorded.c */

int hwp_describe_recorded(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			  const struct hwpmu_symbol *recorded, struct hwpmu_symbol *symbol);

/* describe.c */

int hwp_describe_from_files(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			    struct hwpmu_symbol *symbol);
int hwp_describe(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
		 const struct hwpmu_symbol **out);

#endif
