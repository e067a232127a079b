/*
 * Noticing that the kernel has taken a task's events away, as it does at the exec of a program
 * that changes privilege or can't be read. Its records then show an exec and an exit, and no
 * mapping between the two.
 */
#ifndef HWP_COUNTER_EXECS_H
#define HWP_COUNTER_EXECS_H

#include "core/cpuset.h"
#include "os/perf.h"

struct hwp_exec_watch;

/* These give a bare errno. `inherited` says which new tasks follow, as for the counters. */
int hwp_exec_watch_open(const struct hwp_cpuset *cpus, bool reports_children,
			struct hwp_exec_watch **out);
int hwp_exec_watch_add(const struct hwpmu_context *ctx, struct hwp_exec_watch *watch, int tid,
		       const struct hwp_attr *inherited);
/* For when other code has had it switched off, so that an exec may have passed unseen. */
void hwp_exec_watch_note_gap(struct hwp_exec_watch *watch);
/* Switches it on again, after other code has switched it off. */
int hwp_exec_watch_resume(struct hwp_exec_watch *watch);
/* A forked child has none of the rings, and may have reused their addresses. */
void hwp_exec_watch_close(struct hwp_exec_watch *watch, bool unmap);

/*
 * Takes in the new records. Returns HWPMU_VALUE_DETACHED and _UNCHECKED, and _WRONG_MEMBERS for a
 * child process if it reports those, for all so far.
 */
uint32_t hwp_exec_watch_drain(struct hwp_exec_watch *watch);

#endif
