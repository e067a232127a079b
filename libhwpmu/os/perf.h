/* Opening perf events. */
#ifndef HWP_OS_PERF_H
#define HWP_OS_PERF_H

#include "core/text.h"
#include "os/sys.h"

/* Where an event is opened: a thread, a CPU, both, or a cgroup on a CPU. */
struct hwp_place {
	int pid; /* a thread id, a cgroup's descriptor, or -1 for every task */
	int cpu; /* or -1 for any */
	bool is_cgroup;
};

/* Returns the descriptor or a negative errno, and logs the attempt. It sets the size itself. */
int hwp_perf_open(const struct hwpmu_context *ctx, const struct hwp_attr *attr,
		  struct hwp_place place, int group_fd);

/*
 * A group's read gives -ECHILD while a new or dying thread has only part of it. This waits before
 * the next try, counted from 0; false when it is time to give up.
 */
bool hwp_await_whole_group(int try);

/* The plainest of events, which counts nothing and is not inherited. Gives a bare errno. */
int hwp_perf_open_dummy(int tid);

/* Whether this process may not measure that task, such as one that has changed its user. */
bool hwp_perf_is_forbidden(int tid);

static inline bool hwp_attr_is_clock(const struct hwp_attr *attr)
{
	return attr->type == HWP_TYPE_SOFTWARE && attr->config <= HWP_SW_TASK_CLOCK;
}

/* Whether the kernel's code counts it one by one. */
static inline bool hwp_attr_is_counted_in_software(const struct hwp_attr *attr)
{
	return (attr->type == HWP_TYPE_SOFTWARE && !hwp_attr_is_clock(attr)) ||
	       attr->type == HWP_TYPE_TRACEPOINT || attr->type == HWP_TYPE_BREAKPOINT;
}

/* Whether it happens in the kernel, so that narrowed to user space it would be a false zero. */
bool hwp_attr_needs_kernel(const struct hwp_attr *attr);

/* The attribute's non-zero fields, as "name=value" words. */
void hwp_attr_print(const struct hwp_attr *attr, struct hwp_text *text);

#endif
