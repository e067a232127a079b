/**
 * @file
 * Profiles: from samples to tables of hot code, data and branches, and to other tools' formats.
 *
 * Tables and exports of a running profile cover the samples so far. Take a snapshot to get several
 * that agree.
 */
#ifndef HWPMU_PROFILE_H
#define HWPMU_PROFILE_H

#include <hwpmu/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Samples, added up by stack. One thread uses it at a time, but for the region calls. */
struct hwpmu_profile;

/**
 * Ranked rows of a profile. It outlives the profile. It never changes, so any number of threads may
 * read it.
 */
struct hwpmu_profile_table;

struct hwpmu_jit;
struct hwpmu_objects;
struct hwpmu_runtime;

/** Bits of hwpmu_profile_opts::flags. */
enum hwpmu_profile_flag {
	HWPMU_PROFILE_STOPPED = 1 << 0, /**< Wait for hwpmu_profile_start(). */
	HWPMU_PROFILE_USER_ONLY = 1 << 1, /**< Sample user space only. */
	HWPMU_PROFILE_FLAT = 1 << 2, /**< Keep no callers. */
	HWPMU_PROFILE_UNWIND = 1 << 3, /**< Fail if stacks can't be unwound, as is the default. */
	/** Copy no stacks, and find callers by frame pointers alone. */
	HWPMU_PROFILE_FRAME_POINTERS = 1 << 8,
	/** Profile elapsed time: also what threads spend blocked, or waiting for a CPU. */
	HWPMU_PROFILE_WALL = 1 << 10,
	/** With that, keep the waits of threads that have nothing to do, as in an idle pool. */
	HWPMU_PROFILE_PARKED = 1 << 11,
	/**
	 * Rank data too. The default source is then the best memory sampling here, or else every
	 * page fault. An `event` gives its data addresses.
	 */
	HWPMU_PROFILE_MEMORY = 1 << 12,
};

/** Options of hwpmu_profile_open(). */
struct hwpmu_profile_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_profile_flag bits. */
	uint64_t period; /**< Events between samples. Give this or `frequency`. */
	uint64_t frequency; /**< Samples a second; 1,000 if neither is given. */
	uint32_t ring_bytes; /**< As in #hwpmu_sampler_opts. */
	uint32_t stack_bytes; /**< How much stack each sample copies; up to 32 KiB by default. */
	struct hwpmu_target target; /**< What to sample; the calling process by default. */
	/**
	 * One event in perf's syntax; by default the best source here. With `stream`, the name of
	 * one of its events; by default the first.
	 */
	const char *event;
	/**
	 * A stream to take the samples from, on which nothing was delivered yet. It stays the
	 * caller's, who must not deliver from it. The options of sampling are then the stream's.
	 */
	struct hwpmu_stream *stream;
	const char *search_path; /**< Folders with binaries and debug files, split by colons. */
	struct hwpmu_jit *jit; /**< Names generated code. The profile keeps it alive. */
	/**
	 * Names data, ahead of variables and mappings. The profile keeps it alive. It implies
	 * #HWPMU_PROFILE_MEMORY.
	 */
	struct hwpmu_objects *objects;
	const char *kallsyms; /**< A copy of the recorded machine's /proc/kallsyms. */
	/** Gives an interpreter's frames for live samples. It is copied. */
	const struct hwpmu_runtime *runtime;
	/**
	 * A perf.data file to write as well, with the stacks and their names. It is complete after
	 * each stop. Only its owner may read it, and a file that is there gets the suffix ".old".
	 */
	const char *record;
};

/** Bits of hwpmu_profile_summary::flags. */
enum hwpmu_summary_flag {
	HWPMU_SUMMARY_SIMULATED = 1 << 0, /**< The samples came from a simulated unit. */
	HWPMU_SUMMARY_USER_ONLY = 1 << 1, /**< The kernel was not sampled. */
	HWPMU_SUMMARY_PRECISE = 1 << 2, /**< The samples name the very instruction. */
	HWPMU_SUMMARY_PAGE_FAULTS = 1 << 3, /**< Data addresses are page faults, not accesses. */
	HWPMU_SUMMARY_TRUNCATED = 1 << 4, /**< The recording ends early. */
	HWPMU_SUMMARY_LOST_AT_LEAST = 1 << 5, /**< More than `lost` may be lost. */
	HWPMU_SUMMARY_WALL =
		1 << 6, /**< The events are elapsed time, and some samples are waits. */
	HWPMU_SUMMARY_MEMORY = 1 << 7, /**< Loads and stores were asked for, and sampled. */
};

/** What a profile holds, and what it lacks. */
struct hwpmu_profile_summary {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t flags; /**< #hwpmu_summary_flag bits. */
	char source[128]; /**< The event that was sampled, such as "cpu-clock". */
	char unit[16]; /**< Of `events`: "nanoseconds" or "count". */
	uint64_t samples; /**< The samples in the profile. */
	uint64_t events; /**< The sum of their periods. */
	uint64_t lost; /**< Samples that were dropped, or missed in new threads. */
	uint64_t throttles; /**< How often the kernel paused sampling. */
	uint64_t lost_records; /**< Dropped records of mappings; names may be missing. */
	uint64_t other_samples; /**< Samples of a stream's other events, which are left out. */
	uint64_t cut_stacks; /**< Samples whose stack is known to lack its outer frames. */
	uint64_t duration_ns; /**< The time spent sampling; from first to last in a recording. */
	uint64_t data_samples; /**< Samples with a valid data address. */
	uint64_t branches; /**< Branch records that were kept. */
	uint64_t empty_branches; /**< Left out: they lack an address. */
	uint64_t unmapped_branches; /**< Left out: an address is in no known mapping. */
	uint64_t wrong_path_branches; /**< Left out: the CPU only speculated on them. */
	uint64_t ranges; /**< Runs of code between two branch records that were kept. */
	uint64_t reversed_ranges; /**< Left out: they end before they start. */
	uint64_t cross_module_ranges; /**< Left out: they start and end in different modules. */
	/** Events of a live target that no sample stands for, with those of lost samples. */
	uint64_t unsampled_events;
	uint64_t repeated_branches; /**< Left out: the CPU wrote its newest record twice. */
};

/** What a table ranks, and which rows it has. */
enum hwpmu_table_kind {
	HWPMU_TABLE_FUNCTIONS = 0, /**< Code rows: functions, with what was inlined into them. */
	HWPMU_TABLE_LINES = 1, /**< Code rows: source lines, of inlined functions too. */
	HWPMU_TABLE_REGIONS = 2, /**< Code rows: regions. */
	HWPMU_TABLE_OBJECTS = 3, /**< Data rows: registered objects, variables and mappings. */
	HWPMU_TABLE_FIELDS = 4, /**< Data rows: their fields. */
	HWPMU_TABLE_ACCESSES = 5, /**< Data rows: each field with each line that touches it. */
	HWPMU_TABLE_BRANCHES = 6, /**< Branch rows: taken branches. */
	HWPMU_TABLE_RANGES = 7, /**< Branch rows: runs of code without a taken branch. */
	HWPMU_TABLE_PROCESSES = 8, /**< Code rows: processes, under each name that they had. */
	HWPMU_TABLE_THREADS = 9, /**< Code rows: threads, likewise. */
	HWPMU_TABLE_MODULES = 10, /**< Code rows: programs and libraries. */
	HWPMU_TABLE_INSTRUCTIONS = 11, /**< Instruction rows: single instructions. */
	HWPMU_TABLE_FETCHES = 12, /**< Instruction rows: IBS's fetch samples, by function. */
	HWPMU_TABLE_CACHE_LINES = 13, /**< Cache lines that cores contend for. */
};

/** What rows are ranked by, highest first. */
enum hwpmu_table_order {
	/**
	 * Code by own events, which for the user's scripts take in the libraries that they call;
	 * data and fetches by latency and ranges by cycles if measured; else by count.
	 */
	HWPMU_BY_DEFAULT = 0,
	HWPMU_BY_COUNT = 1, /**< Any table: samples, or records. */
	HWPMU_BY_TOTAL = 2, /**< Code: events with those of callees. */
	HWPMU_BY_LATENCY = 3, /**< Data, instructions and cache lines: the sum of latencies. */
	HWPMU_BY_TLB_MISSES = 4, /**< Data and instructions: TLB misses. */
	HWPMU_BY_MISPREDICTIONS = 5, /**< Branches and instructions: mispredictions. */
	HWPMU_BY_CYCLES = 6, /**< Ranges: the sum of cycles. */
	HWPMU_BY_MISSES = 7, /**< Instructions: misses of the first cache. */
};

/** The struct that a table's rows are. */
enum hwpmu_row_type {
	HWPMU_ROWS_CODE = 0, /**< Read with hwpmu_profile_table_code(). */
	HWPMU_ROWS_DATA = 1, /**< Read with hwpmu_profile_table_data(). */
	HWPMU_ROWS_BRANCH = 2, /**< Read with hwpmu_profile_table_branch(). */
	HWPMU_ROWS_INSTRUCTION = 3, /**< Read with hwpmu_profile_table_instruction(). */
	HWPMU_ROWS_CACHE_LINE = 4, /**< Read with hwpmu_profile_table_cache_line(). */
};

/** A kind of table, from hwpmu_profile_table_kind_at(). */
struct hwpmu_table_info {
	uint32_t kind; /**< Its #hwpmu_table_kind. */
	uint32_t row_type; /**< An #hwpmu_row_type. */
	uint32_t orders; /**< Has the bit `1 << order` for each #hwpmu_table_order that it takes. */
	uint32_t needs_labels; /**< 1 if the program must name what it ranks, as for regions. */
	const char *name; /**< Such as "functions". */
	const char *description; /**< A sentence for help texts. */
};

/** Options of hwpmu_profile_table_open(). */
struct hwpmu_profile_table_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t kind; /**< An #hwpmu_table_kind. */
	uint32_t order; /**< An #hwpmu_table_order. */
	uint32_t limit; /**< The most rows; all by default. */
	/** Only samples inside this region, given by its name or as "outer/inner". */
	const char *region;
};

/** Bits of hwpmu_annotate_opts::flags. */
enum hwpmu_annotate_flag {
	HWPMU_ANNOTATE_WHOLE = 1 << 0, /**< Fold no cold stretches of a long function. */
	HWPMU_ANNOTATE_INTEL_SYNTAX = 1 << 1, /**< Write x86 as Intel does, and not as AT&T. */
};

/** Options of hwpmu_profile_annotate(). */
struct hwpmu_annotate_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_annotate_flag bits. */
	/** Its name, with or without scopes and parameters; by default the hottest function. */
	const char *function;
	const char *region; /**< As in #hwpmu_profile_table_opts. */
	/** Folders, split by colons, whose source files are trusted to be what was compiled. */
	const char *source_path;
};

/** A place in code. Its size is fixed. No text is NULL; what is not known is empty, or 0. */
struct hwpmu_code_place {
	const char *symbol; /**< The function, demangled; "[unknown]" if it has no name. */
	const char *module; /**< The binary's file name, without its folder. */
	const char *file; /**< The source file; not in a table of functions. */
	uint64_t address; /**< In the binary's own addresses, as objdump shows them. */
	uint32_t line; /**< The source line. */
	uint32_t reserved; /**< Zero. */
};

/**
 * A function, line, region, process, thread or module. Its table owns it. The row whose `symbol` is
 * "[not sampled]" has the summary's `unsampled_events`, and no samples.
 */
struct hwpmu_code_row {
	/**
	 * The code. For a region, `symbol` is its path, or "[none]" for what is outside all. For a
	 * process, thread or module it is the name, and a module's `file` is its path.
	 */
	struct hwpmu_code_place code;
	uint64_t samples; /**< Samples in it. */
	uint64_t total_samples; /**< With those in its callees or inner regions, each once. */
	uint64_t events; /**< The periods of `samples`. */
	uint64_t total_events; /**< The periods of `total_samples`. */
	double share; /**< `events` as a part of the table's, from 0 to 1. */
	double total_share; /**< The same for `total_events`. */
	uint32_t pid; /**< Of a process or thread; else 0, as in a row that merges several. */
	uint32_t tid; /**< Of a thread, likewise. */
	const char *process; /**< The name of that process; else empty. */
	uint64_t blocked_events; /**< Of elapsed time: the part of `total_events` spent blocked. */
	uint64_t queued_events; /**< The part that was spent waiting for a CPU. */
};

/** An object or field. Its table owns it. Counts are of samples; page faults fill no level. */
struct hwpmu_data_row {
	struct hwpmu_code_place code; /**< The line that touches it most. */
	/**
	 * The name of a registered object or of a variable; else that of a mapping, such as
	 * "[heap]"; else "[unattributed]" or "[not sampled]". A name ends in "?" if a block that
	 * realloc() grew may have taken its place.
	 */
	const char *object;
	const char *field; /**< Such as "slots[].key"; empty for a whole object, or for padding. */
	uint64_t samples; /**< Sampled accesses, or page faults. */
	uint64_t events; /**< Their periods. */
	double share; /**< `events` as a part of the table's, from 0 to 1. */
	uint64_t loads; /**< Known to be loads. */
	uint64_t stores; /**< Known to be stores. */
	uint64_t l1; /**< Served by the first cache. */
	uint64_t l2; /**< By the second. */
	uint64_t l3; /**< By the third. */
	uint64_t ram; /**< By memory, local or remote. */
	uint64_t other_level; /**< By anything else, or by some unstated level beyond L1. */
	uint64_t unknown_level; /**< The sample does not say. */
	uint64_t tlb_samples; /**< Those that say how the TLB fared; if 0, misses are not known. */
	uint64_t tlb_misses; /**< Those that missed it. */
	uint64_t latency_samples; /**< Those with a latency. */
	double latency_total; /**< The sum of their cycles; NaN if there are none, as below. */
	double latency_p50; /**< The median: exact below 128 cycles, and within 1% above. */
	double latency_p90; /**< The 90th percentile. */
	double latency_p99; /**< The 99th percentile. */
	const char *object_module; /**< The file name of a variable's binary; else empty. */
};

/** Why loads found their cache line modified by another core. */
enum hwpmu_sharing {
	HWPMU_SHARING_UNKNOWN =
		0, /**< The samples do not tell, as when they have one thread only. */
	HWPMU_SHARING_FALSE = 1, /**< Other threads write other bytes, so padding would end it. */
	HWPMU_SHARING_TRUE = 2, /**< Other threads write the very bytes that were loaded. */
	HWPMU_SHARING_MIXED = 3, /**< Each of the two explains at least a fifth. */
};

/** What one source line does at one offset of a cache line. Its table owns it. */
struct hwpmu_line_offset {
	struct hwpmu_code_place code; /**< The source line. */
	const char *object; /**< As in #hwpmu_data_row. */
	const char *field; /**< Likewise. */
	const char *name; /**< Both, with the indexes of arrays: "workers[2].hits". */
	uint32_t offset; /**< From the start of the cache line. */
	uint32_t sharing; /**< The #hwpmu_sharing of `modified_loads`. */
	uint64_t samples; /**< Sampled accesses. */
	uint64_t loads; /**< Those that load. */
	uint64_t stores; /**< Those that store, or are atomic. */
	uint64_t modified_loads; /**< Loads that found the line modified by another core. */
	double latency_total; /**< The sum of their cycles; NaN if none has a latency. */
	double latency_mean; /**< Their mean, likewise. */
	const uint32_t *threads; /**< The ids of the threads that came here, from the lowest. */
	uint32_t thread_count; /**< The length of `threads`. */
	uint32_t reserved; /**< Zero. */
};

/**
 * A cache line that some load found modified by another core. Its table owns it. Counts are of
 * samples, and begin at most 65,536 samples before the first such load.
 */
struct hwpmu_cache_line_row {
	uint64_t address; /**< Its first byte, as the process `pid` sees it. */
	uint32_t pid; /**< A process that uses it; 0 if unknown. */
	uint32_t sharing; /**< The verdict: an #hwpmu_sharing. */
	const char *object; /**< That of the offset with the most `modified_loads`. */
	uint64_t samples; /**< Sampled accesses. */
	uint64_t loads; /**< Those that load. */
	uint64_t stores; /**< Those that store, or are atomic. */
	uint64_t modified_loads; /**< Loads that found it modified by another core: "HITM". */
	uint64_t remote_loads; /**< Those of them that another NUMA node served. */
	uint64_t false_loads; /**< Those of them that false sharing explains. */
	uint64_t true_loads; /**< Those of them that true sharing explains. */
	double share; /**< `modified_loads` as a part of the table's, from 0 to 1. */
	double latency_total; /**< The sum of their cycles; NaN if none has a latency. */
	double latency_mean; /**< Their mean, likewise. */
	const uint32_t *threads; /**< The ids of the threads that use it, from the lowest. */
	const struct hwpmu_line_offset *const *offsets; /**< Its parts, by rising offset. */
	uint32_t thread_count; /**< The length of `threads`. */
	uint32_t offset_count; /**< The length of `offsets`. */
};

/** A taken branch, or a range. Its table owns it. */
struct hwpmu_branch_row {
	struct hwpmu_code_place from; /**< The branch; or the range's first instruction. */
	struct hwpmu_code_place to; /**< Its target; or the branch that ends the range. */
	uint64_t count; /**< How often it was recorded. */
	double share; /**< `count` as a part of the table's, from 0 to 1. */
	double mispredictions; /**< Of a branch; NaN if no record says. */
	double misprediction_rate; /**< Over its taken records that say; NaN if none. */
	double cycles; /**< Of a range, summed over its timed records; NaN if none. */
	double mean_cycles; /**< For one pass through it; NaN if none. */
};

/**
 * An instruction, or the fetches of a whole function. Its table owns it. Counts are of samples, but
 * for branch records. A figure is NaN if no sample says, and a ranking by it leaves that row out.
 */
struct hwpmu_instruction_row {
	struct hwpmu_code_place code; /**< Its `symbol` may have been inlined into `function`. */
	const char *function; /**< The function whose machine code holds it. */
	uint64_t function_address; /**< Where that starts; 0 if unknown. */
	uint64_t samples; /**< Samples at it. */
	uint64_t events; /**< Their periods. */
	double share; /**< `events` as a part of those of all samples, from 0 to 1. */
	uint64_t accesses; /**< The samples that describe a load, a store or a fetch. */
	double l1_misses; /**< Those known to have missed the first cache, of data or of code. */
	double l1_miss_rate; /**< Over the accesses that say. */
	double l2_misses; /**< Those known to have missed the second. */
	double l3_misses; /**< Those known to have missed the third. */
	double op_cache_misses; /**< Fetches that missed the cache of decoded instructions. */
	double l1_tlb_misses; /**< Fetches that missed the first-level TLB. */
	double tlb_misses; /**< Accesses that missed every TLB. */
	double latency_total; /**< Their cycles. IBS times fetches, and loads that miss L1. */
	double mean_latency; /**< Over the accesses that were timed. */
	/** Its IBS samples as a branch, taken or not; or its branch records, which are all taken.
	 */
	uint64_t branches;
	double mispredictions; /**< Among those. */
	double misprediction_rate; /**< Over those that say. */
	const char *assembly; /**< In an annotation, the disassembly; else empty. */
	const char *source; /**< In an annotation, the text of its source line; else empty. */
	double function_share; /**< In an annotation, `events` as a part of its function's. */
	uint32_t is_folded; /**< 1 if the annotation's text skips it, as part of a cold stretch. */
	uint32_t reserved; /**< Zero. */
};

/** The formats of an export. */
enum hwpmu_profile_format {
	HWPMU_FORMAT_DEFAULT = 0, /**< By the file's name: see hwpmu_format_info::suffixes. */
	HWPMU_FORMAT_TEXT = 1, /**< The table of functions; the default in memory. */
	HWPMU_FORMAT_PPROF = 2, /**< Gzipped pprof. */
	HWPMU_FORMAT_FOLDED = 3, /**< A line for each stack, as flame graph tools read it. */
	HWPMU_FORMAT_SVG = 4, /**< A self-contained flame graph. */
	HWPMU_FORMAT_BOLT = 5, /**< Branches and ranges, for `perf2bolt --pa`. */
	HWPMU_FORMAT_BOLT_NO_BRANCHES = 6, /**< Sampled addresses, for `llvm-bolt --data`. */
	HWPMU_FORMAT_AUTOFDO = 7, /**< For `llvm-profgen --unsymbolized-profile`. */
};

/** A format of export, from hwpmu_profile_format_at(). */
struct hwpmu_format_info {
	uint32_t format; /**< Its #hwpmu_profile_format. */
	uint32_t reserved; /**< Zero. */
	const char *name; /**< Such as "pprof". */
	const char *suffixes; /**< Those that choose it, split by spaces: ".pb.gz .pprof". */
	const char *description; /**< A few words for help texts. */
};

/** What the stacks of a flame graph or folded export weigh. */
enum hwpmu_profile_weight {
	HWPMU_WEIGHT_DEFAULT = 0, /**< Samples if all have the same period, else events. */
	HWPMU_WEIGHT_SAMPLES = 1, /**< Samples. */
	HWPMU_WEIGHT_EVENTS = 2, /**< Their periods. */
	HWPMU_WEIGHT_LATENCY = 3, /**< The cycles that their memory accesses took. */
};

/** Options of hwpmu_profile_save() and hwpmu_profile_export(). */
struct hwpmu_export_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t format; /**< An #hwpmu_profile_format. */
	uint32_t weight; /**< An #hwpmu_profile_weight. */
	uint32_t reserved; /**< Zero. */
	const char *region; /**< As in #hwpmu_profile_table_opts. */
	const char *title; /**< Of a flame graph. */
	/** For BOLT and AutoFDO, the binary's path or file name; by default the hottest binary. */
	const char *module;
};

/**
 * Starts a profile, which drains its samples on threads of its own. A recording is read to its end
 * instead, before this returns; hwpmu_stream_wake() interrupts that.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL to sample this process with the best source here.
 * @param[out] out The profile, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -ENOENT if the stream lacks the event, -EBUSY if it has
 *	delivered already, -EINTR if interrupted, or an error of hwpmu_open_sampler() or
 *	hwpmu_stream_run().
 */
HWPMU_API int hwpmu_profile_open(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
				 struct hwpmu_profile **out, struct hwpmu_error *err);

/**
 * Stops sampling and takes in the last samples. It does nothing if the profile is not running.
 * @return 0, or the error that ended the draining or the recording; what came before that is kept.
 */
HWPMU_API int hwpmu_profile_stop(struct hwpmu_profile *profile, struct hwpmu_error *err);

/**
 * Goes on sampling, and adds to what is there. It does nothing if the profile is running.
 * @return 0, -EINVAL for a recording or a snapshot, the error of starting, or one that has ended
 *the writing of `record`.
 */
HWPMU_API int hwpmu_profile_start(struct hwpmu_profile *profile, struct hwpmu_error *err);

/** Bits of the `flags` of hwpmu_profile_snapshot(). */
enum hwpmu_snapshot_flag {
	HWPMU_SNAPSHOT_RESET = 1 << 0, /**< Move the samples, so that the next has only new ones. */
};

/**
 * Copies the samples so far to a profile that never changes. Sampling goes on meanwhile.
 * @param profile The profile.
 * @param flags #hwpmu_snapshot_flag bits.
 * @param[out] out The snapshot, which the caller closes, on any thread; NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL, -ENOMEM, or the error that ended the draining.
 */
HWPMU_API int hwpmu_profile_snapshot(struct hwpmu_profile *profile, uint32_t flags,
				     struct hwpmu_profile **out, struct hwpmu_error *err);

/**
 * Gives a sentence for each fallback, and for each reason why names are missing.
 * @param profile The profile.
 * @param[out] out The sentences, a line each, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, or an error as for hwpmu_profile_snapshot().
 */
HWPMU_API int hwpmu_profile_notes(struct hwpmu_profile *profile, char **out,
				  struct hwpmu_error *err);

/**
 * Fills in the totals so far.
 * @return 0, -EINVAL for a bad size, or the error of draining.
 */
HWPMU_API int hwpmu_profile_get_summary(struct hwpmu_profile *profile,
					struct hwpmu_profile_summary *out, struct hwpmu_error *err);

/**
 * Labels the calling thread's samples until the matching hwpmu_profile_region_end(). Regions nest.
 * Now and then either call takes longer, since it takes in the waiting samples.
 * Safe from any thread, but not from a signal handler.
 * @param profile A live profile of this process.
 * @param name Any text but the empty one; it is copied.
 * @param[out] err Optional.
 * @return 0; -EINVAL, -ENOMEM, or -E2BIG past 64 levels, 65,536 different regions or 1,024 bytes of
 *	name. After a failure there is no region to end.
 */
HWPMU_API int hwpmu_profile_region_begin(struct hwpmu_profile *profile, const char *name,
					 struct hwpmu_error *err);

/** Ends this thread's innermost region. Safe from any thread. Returns 0, or -EINVAL if in none. */
HWPMU_API int hwpmu_profile_region_end(struct hwpmu_profile *profile, struct hwpmu_error *err);

/**
 * Writes an export to a file, device or pipe. A full disk leaves the old file.
 * @param profile The profile.
 * @param path The file.
 * @param opts Options, or NULL to take the format from the file's name.
 * @param[out] err Optional.
 * @return 0, the error of writing, or an error as for hwpmu_profile_export().
 */
HWPMU_API int hwpmu_profile_save(struct hwpmu_profile *profile, const char *path,
				 const struct hwpmu_export_opts *opts, struct hwpmu_error *err);

/**
 * Makes an export in memory.
 * @param profile The profile.
 * @param opts Options, or NULL for text.
 * @param[out] out The bytes and a NUL, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] size Their number, without the NUL. Optional, but pprof is not text.
 * @param[out] err Optional.
 * @return 0; -ENODATA, with the cause, if it would be empty; -ENOENT for an unknown region or
 *	module, -EOPNOTSUPP for pprof in a build without zlib, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_profile_export(struct hwpmu_profile *profile,
				   const struct hwpmu_export_opts *opts, char **out, size_t *size,
				   struct hwpmu_error *err);

/** Each format of export in turn; NULL past the last. It is static. */
HWPMU_API const struct hwpmu_format_info *hwpmu_profile_format_at(size_t index);

/** Stops and frees a profile, or nothing for NULL. Region calls too must have ended. */
HWPMU_API void hwpmu_profile_close(struct hwpmu_profile *profile);

/** Each kind of table in turn; NULL past the last. It is static. */
HWPMU_API const struct hwpmu_table_info *hwpmu_profile_table_kind_at(size_t index);

/**
 * Ranks code, data or branches. A table of code has no rows if the target did nothing.
 * @param profile The profile.
 * @param opts Options, or NULL for all functions.
 * @param[out] out The table, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -ENODATA if the samples lack what the kind or the order needs, -ENOENT for an unknown
 *	region, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_profile_table_open(struct hwpmu_profile *profile,
				       const struct hwpmu_profile_table_opts *opts,
				       struct hwpmu_profile_table **out, struct hwpmu_error *err);

/**
 * Makes a table of all the instructions of each function with that name, by address, with their
 * disassembly and source. It runs objdump as a child process. Where that is missing, or the binary
 * or a source file has changed, it leaves out what would be wrong, and the table's caveat says so.
 * @param profile The profile.
 * @param opts Options, or NULL for the hottest function.
 * @param[out] out The table, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -ENOENT for an unknown function, region or folder; -ENODATA if the function has no
 *	samples of its own; -EINVAL, -EMFILE or -ENOMEM.
 */
HWPMU_API int hwpmu_profile_annotate(struct hwpmu_profile *profile,
				     const struct hwpmu_annotate_opts *opts,
				     struct hwpmu_profile_table **out, struct hwpmu_error *err);

/** The row at `index`; NULL past the last, or in another kind of table. The table owns it. */
HWPMU_API const struct hwpmu_code_row *
hwpmu_profile_table_code(const struct hwpmu_profile_table *table, size_t index);

/** As hwpmu_profile_table_code(), for a table of data. The table owns it. */
HWPMU_API const struct hwpmu_data_row *
hwpmu_profile_table_data(const struct hwpmu_profile_table *table, size_t index);

/** As hwpmu_profile_table_code(), for a table of branches or ranges. The table owns it. */
HWPMU_API const struct hwpmu_branch_row *
hwpmu_profile_table_branch(const struct hwpmu_profile_table *table, size_t index);

/** As hwpmu_profile_table_code(), for a table of cache lines. The table owns it. */
HWPMU_API const struct hwpmu_cache_line_row *
hwpmu_profile_table_cache_line(const struct hwpmu_profile_table *table, size_t index);

/** As hwpmu_profile_table_code(), for instructions, fetches or an annotation. The table owns it. */
HWPMU_API const struct hwpmu_instruction_row *
hwpmu_profile_table_instruction(const struct hwpmu_profile_table *table, size_t index);

/**
 * A sentence if cut stacks or unsampled events of 1% or more make the table's totals lower bounds,
 * or if its shares leave those events out; else NULL. For instructions it has more lines, as when
 * their addresses are not precise, and for cache lines if it is empty or full. The table owns it.
 */
HWPMU_API const char *hwpmu_profile_table_caveat(const struct hwpmu_profile_table *table);

/**
 * Renders a table for people, under its source and losses.
 * @param table The table.
 * @param[out] out The text, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_profile_table_text(const struct hwpmu_profile_table *table, char **out,
				       struct hwpmu_error *err);

/** Frees a table with its rows, or nothing for NULL. */
HWPMU_API void hwpmu_profile_table_close(struct hwpmu_profile_table *table);

/**
 * Shortens a function's name as text tables and flame graphs do: the template arguments of C++ and
 * Rust become an ellipsis.
 * @param name The name, demangled.
 * @param[out] out The short name, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_short_name(const char *name, char **out, struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
