/* From the caller's hwpmu_target to the threads, CPUs or cgroup to open events on. */
#ifndef HWP_EVENT_TARGET_H
#define HWP_EVENT_TARGET_H

#include "core/cpuset.h"
#include "os/file.h"
#include "os/perf.h"
#include "os/process.h"

struct hwp_target {
	enum hwpmu_scope scope; /* never the default */
	uint32_t flags;
	int pid; /* thread and process scopes */
	struct hwp_ids
		listed; /* in rising order, if the caller named several; `pid` is the first */
	int tid; /* thread scope */
	int waiting_tid; /* if set, the calling thread only attaches for that one, and is left out
			  */
	bool skips_descendants; /* those that exist already, since they are too many */
	size_t forbidden; /* the descendants that were left out of the last list of threads */
	int cgroup_fd; /* cgroup scope, else -1 */
	struct hwp_cpuset cpus; /* cgroup, CPU and machine scopes: online CPUs only */
};

/* The scope that the caller meant, after checking that the fields fit it; or -EINVAL. */
int hwp_target_scope(const struct hwpmu_target *given, struct hwpmu_error *err);

/* Gives the ids in `pids` in rising order, each once. Free `out` after a failure too. */
int hwp_target_parse_pids(const char *pids, struct hwp_ids *out, struct hwpmu_error *err);

/* After success, release it. */
int hwp_target_resolve(const struct hwpmu_context *ctx, const struct hwpmu_target *given,
		       struct hwp_target *out, struct hwpmu_error *err);
void hwp_target_close_cgroup(struct hwp_target *target);
void hwp_target_release(struct hwp_target *target);

static inline bool hwp_target_is_task(const struct hwp_target *target)
{
	return target->scope == HWPMU_SCOPE_THREAD || target->scope == HWPMU_SCOPE_PROCESS;
}

static inline bool hwp_target_has_descendants(const struct hwp_target *target)
{
	return (target->flags & HWPMU_TARGET_CHILDREN) && !target->skips_descendants;
}

static inline bool hwp_target_has_many_processes(const struct hwp_target *target)
{
	return hwp_target_has_descendants(target) || target->listed.count > 1;
}

/* Appends the processes that the caller named; false when out of memory. */
bool hwp_target_add_named(const struct hwp_target *target, struct hwp_ids *out);
/* Those, with the descendants that they include and that we may measure. Gives a bare errno. */
int hwp_target_processes(const struct hwpmu_context *ctx, struct hwp_target *target,
			 struct hwp_ids *out);
/* Replaces `out` with their threads, and returns how many processes there are. */
int hwp_target_threads(const struct hwpmu_context *ctx, struct hwp_target *target,
		       struct hwp_ids *out, struct hwpmu_error *err);

/* The folder of a cgroup, named from its mount or in full. */
int hwp_cgroup_find(const struct hwpmu_context *ctx, const char *name, struct hwp_path *out,
		    struct hwpmu_error *err);

struct hwp_thread_attacher {
	/* Opens inherited events on each of the threads; one that has exited is no failure. */
	int (*attach)(const struct hwp_ids *threads, void *user, struct hwpmu_error *err);
	/* Closes all that `attach` opened. */
	void (*undo)(void *user);
	void *user;
	/* Also finds a thread that was halfway through its start, by waiting for the busy ones. */
	bool awaits_clones;
};

/*
 * A new thread may swap contexts with its creator, and take a group's leader along. The kernel then
 * refuses the group's next member with one of these, so they are worth another try.
 */
static inline bool hwp_may_be_thread_race(int refusal)
{
	return refusal == -EINVAL || refusal == -ENODEV;
}

/*
 * Covers each thread of a process target exactly once. A thread born meanwhile may or may not have
 * inherited the events, so then all is undone and tried again. Returns 1 once that has settled; 0,
 * with the last try kept, if threads never stopped coming, so that some may be missing.
 */
int hwp_attach_threads(const struct hwpmu_context *ctx, struct hwp_target *target,
		       const struct hwp_thread_attacher *attacher, struct hwpmu_error *err);

#endif
