/*
 * A run is one program in one process: from a fork or an exec to the next exec, or the exit. Perf
 * maps and jitdumps are named after a pid, but each belongs to one run.
 */
#ifndef HWP_SYMBOL_JIT_RUNS_H
#define HWP_SYMBOL_JIT_RUNS_H

#include "core/array.h"
#include "core/map.h"

#define HWP_NEVER UINT64_MAX

enum hwp_runtime {
	HWP_RUNTIME_OTHER,
	HWP_RUNTIME_NODE,
	HWP_RUNTIME_JVM,
	HWP_RUNTIME_DOTNET,
	HWP_RUNTIMES,
};

struct hwp_program_run {
	uint32_t pid;
	uint32_t parent; /* the process that it is a fork of; else 0 */
	uint64_t begin; /* 0 if before the stream's */
	uint64_t exited_at; /* or HWP_NEVER */
	struct hwp_program_run *earlier, *later; /* of the same pid */
	bool by_exec;
	bool inherits; /* generated code */
	bool is_needed; /* by a location, or by a child */

	/* With the times of their records, which may come before that of the run's beginning. */
	enum hwp_runtime runtime;
	uint64_t runtime_at;
	bool generates; /* it has mapped memory for generated code */
	uint64_t generated_at;

	struct hwp_run_code *code; /* NULL until there is reason to look for its files */
};

/* A zeroed one is empty. */
struct hwp_runs {
	struct hwp_map latest; /* from a pid to its latest run */
	uint64_t exits;
	uint64_t swept_at;
};

static inline uint64_t hwp_run_end(const struct hwp_program_run *run)
{
	return HWP_MIN(run->exited_at, run->later ? run->later->begin : HWP_NEVER);
}

/* NULL if none is known. */
struct hwp_program_run *hwp_run_find(const struct hwp_runs *runs, uint32_t pid, uint64_t time);
/* These two add one if need be, and give NULL when out of memory. */
struct hwp_program_run *hwp_run_at(struct hwp_runs *runs, uint32_t pid, uint64_t time);
struct hwp_program_run *hwp_run_begin(struct hwp_runs *runs, uint32_t pid, uint64_t time);

typedef void (*hwp_run_fn)(struct hwp_program_run *run, void *user);

/* Counts an exit, and now and then frees the runs that nothing needs. `release` sees them first. */
void hwp_runs_count_exit(struct hwp_runs *runs, uint64_t time, hwp_run_fn release, void *user);
/* Frees those that had ended before a time, likewise. */
void hwp_runs_sweep(struct hwp_runs *runs, uint64_t before, hwp_run_fn release, void *user);
void hwp_runs_each(const struct hwp_runs *runs, hwp_run_fn fn, void *user);
void hwp_runs_free(struct hwp_runs *runs, hwp_run_fn release, void *user);

#endif
