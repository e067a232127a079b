/* What the scheduler knows of a task. One that is gone gives -ESRCH. */
#ifndef HWP_OS_TASK_STAT_H
#define HWP_OS_TASK_STAT_H

#include <hwpmu/base.h>
#include <stdbool.h>

/* Nanoseconds, which most kernels share out between the two by looking at each tick. */
struct hwp_cpu_times {
	uint64_t user, kernel;
};

/* Of a thread; or for a `tid` of 0 of the process, with the children that it has waited for. */
int hwp_task_cpu_times(const struct hwpmu_context *ctx, int pid, int tid, bool with_children,
		       struct hwp_cpu_times *out);

/* 1 if the thread runs or waits for the kernel; 0 if it sleeps, is stopped, gone or hidden. */
int hwp_task_is_busy(const struct hwpmu_context *ctx, int tid);

/* Waits until a fork of its process, if one is under way, has copied the address space. */
void hwp_task_await_memory(const struct hwpmu_context *ctx, int tid);

#endif
