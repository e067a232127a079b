/* The generated code of one run, and the files that name it. For the files of this folder. */
#ifndef HWP_SYMBOL_JIT_RUN_CODE_H
#define HWP_SYMBOL_JIT_RUN_CODE_H

#include "os/file_time.h"
#include "os/held.h"
#include "os/process_view.h"
#include "symbol/jit/code_reader.h"
#include "symbol/jit/map_history.h"
#include "symbol/resolve/resolver.h"

/* Forks of forks. */
#define HWP_MAX_FORKS 64
/* A jitdump's table is read by one resolver. */
#define HWP_DUMP_HOLDER 1

/* What the locations in a module of generated code stand for. */
struct hwp_code_source {
	enum {
		HWP_SOURCE_JITDUMP, /* offsets in the table of `dump` */
		HWP_SOURCE_PERF_MAP, /* offsets in the history of the run's map */
		HWP_SOURCE_NONE_YET, /* addresses that no file named when they were sampled */
		HWP_SOURCE_LATE_DUMP, /* addresses in a period that `dump` had not reached */
	} kind;
	struct hwp_program_run *run;
	struct hwp_dump_file *dump;
	struct hwp_module *module; /* the one last used */
};

/* A file that is read bit by bit, and kept open in case it is deleted or its container ends. */
struct hwp_followed_file {
	struct hwp_held held;
	const char *path; /* for messages; NULL until the file is found */
	struct hwp_pool texts; /* its paths, and why it is not used */
	bool is_given; /* it is in the search path, so the user vouches for it */
	bool ever_read, is_final;
	uint64_t read_at;
	struct hwp_code_reader reader;
};

/* The samples at one address in such a period. */
struct hwp_late_use {
	uint64_t address;
	uint64_t first, last;
	uint64_t serial; /* plus one, of the code that the file had there at first; or 0 */
};

struct hwp_late_period {
	struct hwp_code_source source;
	uint64_t until;
	HWP_ARRAY(struct hwp_late_use) uses;
	struct hwp_map indexes; /* of those, by address */
	struct hwp_late_period *older;
};

struct hwp_dump_file {
	struct hwp_code_source source;
	const char *mapped_path;
	uint64_t mapped_at, inode;
	uint64_t first_mapped_at; /* 0 if that was not seen */
	/* The resolver's registry writes it, and knows more; so it only serves forked children. */
	bool is_registrys;
	bool was_unread; /* when a sample needed it, for want of a descriptor */
	struct hwp_followed_file file;
	struct hwp_code_table table;
	struct hwp_late_period *periods; /* the newest first */
	uint64_t periods_began;
	struct hwp_map intact_at; /* from the offset of code to when memory last had its bytes */
	struct hwp_dump_file *older;
};

struct hwp_map_file {
	struct hwp_code_source source;
	struct hwp_followed_file file;
	struct hwp_map_history history;

	/* The file as it was last read. */
	bool is_known, must_read_on;
	struct stat status;
	uint64_t fingerprint;
	struct hwp_rough_time written;
	bool rewrite_is_pending; /* it was emptied, and has no line yet */

	bool has_unknown_start; /* its first lines may be those of the program before an exec */
	bool is_unvetted; /* it was not seen before the run began, and has yet to be read */
	bool is_older; /* it was created before that */
	const char *refusal; /* why a file of its name, or a part of it, is not used */

	/* Of V8's lines: see advice.c. */
	uint64_t trampoline_lengths[2];
	uint64_t interpreted, trampolines;
	bool is_advised_on;
};

/* Where a process keeps its files. */
struct hwp_process_home {
	enum {
		HWP_HOME_UNKNOWN, /* it was gone, or is of a recording; taken to be ours */
		HWP_HOME_OURS,
		HWP_HOME_ELSEWHERE, /* it has a /tmp of its own */
		HWP_HOME_HIDDEN, /* it has pids of its own, and its /tmp can't be reached */
	} place;
	bool is_identified;
	struct hwp_identity identity;
	int64_t started;
	struct hwp_held folder; /* its own /tmp */
	uid_t folder_owner;
	uint64_t visited_at;
};

struct hwp_run_code {
	struct hwp_process_home home;
	struct hwp_map_file map;
	struct hwp_dump_file *dumps; /* the newest first */
	uint64_t alive_at; /* the latest time at which it is known to have run */
	/* If only /proc says that it is a fork. */
	uint32_t parent;
	uint64_t forked_at;

	struct hwp_code_source none_yet;
	struct hwp_map awaited; /* from such an address to its frames: see advice.c */
	uint64_t frames, unnamed, advised;
	enum hwp_runtime advised_runtime;
	const char *shown_refusal;
};

static inline uint64_t hwp_since_boot(int64_t time)
{
	return (uint64_t)HWP_MAX(time, 0);
}

/* sources.c */

/* Gives the run its `code`. */
int hwp_run_prepare(struct hwp_program_run *run, uint64_t time);
void hwp_run_free_code(struct hwp_program_run *run, void *symbols);
/* The run that this one is a fork of, and the time of the fork; or NULL. */
struct hwp_program_run *hwp_run_parent(struct hwpmu_symbols *symbols,
				       const struct hwp_program_run *run, uint64_t *forked_at);
/* The same, if the parent had code at the address then. */
struct hwp_program_run *hwp_run_inherits(struct hwpmu_symbols *symbols,
					 const struct hwp_program_run *run, uint64_t address,
					 uint64_t *forked_at);
/* Whether a process had memory for generated code there. */
bool hwp_had_code_at(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address);

/* home.c */

/* Learns where the process keeps its files, unless it did so a moment ago. */
int hwp_home_visit(struct hwpmu_symbols *symbols, struct hwp_program_run *run);
void hwp_home_leave(struct hwpmu_symbols *symbols, struct hwp_process_home *home);

struct hwp_found_file {
	int fd; /* -1 if there is no such file */
	struct hwp_pool *texts; /* of the file that was looked for */
	struct stat status;
	const char *path;
	bool is_given;
	const char *refusal;
};

/* Opens the run's perf map, or with `dump` that. */
int hwp_home_open(struct hwpmu_symbols *symbols, struct hwp_program_run *run,
		  struct hwp_dump_file *dump, struct hwp_found_file *out);
/* Keeps a descriptor in `*kept` if the resolver has few, and else closes it. */
void hwp_keep_open(struct hwpmu_symbols *symbols, struct hwp_held *kept, int fd);
void hwp_let_go(struct hwpmu_symbols *symbols, struct hwp_held *kept);

/* follow.c */

/* Reads on in the files, if they may have changed since they were read and before `time`. */
int hwp_follow_dump(struct hwpmu_symbols *symbols, struct hwp_dump_file *dump, uint64_t time);
int hwp_follow_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run, uint64_t time);
/* Whether a file that was written then is too new to be the run's. */
bool hwp_is_after_run(const struct hwpmu_symbols *symbols, const struct hwp_program_run *run,
		      struct hwp_rough_time written);

/* late_dump.c */

/* Whether records from before `time` may be in its writer's buffer, or were lost with it. */
bool hwp_dump_may_lag(const struct hwpmu_symbols *symbols, const struct hwp_dump_file *dump,
		      uint64_t time);
/* `code` is what the file has there so far, or NULL. 1 with the sample's source; 0; or -ENOMEM. */
int hwp_late_add(const struct hwpmu_symbols *symbols, struct hwp_dump_file *dump, uint64_t address,
		 uint64_t time, const struct hwp_code *code, struct hwp_code_source **out);
/* NULL if the address had no samples. */
struct hwp_late_use *hwp_late_use_of(const struct hwp_code_source *source, uint64_t address);
/* Whether the file shows that its writer buffers, and may lack records from before `time`. */
bool hwp_dump_is_behind(const struct hwp_dump_file *dump, uint64_t time);
/* 1 if other code, which the file lacks, may have had the place by `time`; 0; or -ENOMEM. */
int hwp_late_is_in_doubt(const struct hwpmu_symbols *symbols, struct hwp_dump_file *dump,
			 const struct hwp_code *code, uint64_t time);
/* Keeps the code of those samples from a sweep; false if it can't. */
bool hwp_late_hold_code(struct hwp_dump_file *dump);
void hwp_late_forget(struct hwp_dump_file *dump);

/* map_file.c */

/* Reads what is new in an open perf map. */
int hwp_map_file_read(struct hwpmu_symbols *symbols, struct hwp_program_run *run, int fd,
		      const struct stat *status, struct hwpmu_error *err);

/* leftovers.c */

/* Remembers the perf maps in /tmp, to which later processes of those pids may append. */
int hwp_leftovers_survey(struct hwpmu_symbols *symbols);
int hwp_leftovers_note(struct hwpmu_symbols *symbols, int fd, const struct stat *status);
/* Sets how many of the file's first bytes were there before `time`. 1 if it was seen by then. */
int hwp_leftovers_find(struct hwpmu_symbols *symbols, int fd, const struct stat *status,
		       int64_t time, uint64_t *bytes);
/* Adds the bytes of a file that end at `end` to a hash. */
int hwp_hash_file(int fd, uint64_t end, size_t size, uint64_t *hash);

/* old_lines.c */

/* Marks the map's lines that may not be the run's. `is_older` if the file was created before it. */
int hwp_old_lines_mark(struct hwpmu_symbols *symbols, struct hwp_program_run *run, bool is_older);

/* advice.c */

enum hwp_runtime hwp_runtime_of(const struct hwpmu_record *record);
void hwp_advice_see_line(struct hwp_map_file *map, const struct hwpmu_jit_code *line);
/* Counts a frame at an address that no file names so far. */
int hwp_advice_await(struct hwp_program_run *run, uint64_t address);
/* Takes the outcome for such an address. */
int hwp_advice_settle(struct hwpmu_symbols *symbols, struct hwp_program_run *run, uint64_t address,
		      bool is_named);
/* Starts counting afresh, for the run or with NULL for the resolver. */
void hwp_advice_forget(struct hwpmu_symbols *symbols, struct hwp_program_run *run);
/* For a run whose perf map has named a frame. */
int hwp_advice_check_map(struct hwpmu_symbols *symbols, struct hwp_program_run *run);

#endif
