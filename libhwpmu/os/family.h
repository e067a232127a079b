/* The descendants of processes. One that exits meanwhile is left out, and is no failure. */
#ifndef HWP_OS_FAMILY_H
#define HWP_OS_FAMILY_H

#include "os/process.h"

/* Adds the descendants of these processes to them. The result is in rising order. */
int hwp_family_add_descendants(const struct hwpmu_context *ctx, struct hwp_ids *processes);

/*
 * Replaces `out` with the threads of all these processes, in rising order. Returns how many of them
 * proc/ hides; of those it has only the first thread.
 */
int hwp_family_threads(const struct hwpmu_context *ctx, const struct hwp_ids *processes,
		       struct hwp_ids *out);

/* The CPU time of a process's descendants, both living and waited for, in steps of a tick. */
int hwp_family_descendants_cpu_ns(const struct hwpmu_context *ctx, int pid, uint64_t *out);

#endif
