/* The births and exits of the machine's tasks, from the kernel's perf records. */
#ifndef HWP_CQM_TASK_LOG_H
#define HWP_CQM_TASK_LOG_H

#include "core/context.h"

struct hwp_task_log;

struct hwp_task_record {
	uint64_t time;
	/* NULL, or the watcher of the cgroup that it happened in. That copy comes first. */
	const void *watcher;
	int32_t pid, tid;
	int32_t parent_tid; /* of a birth */
	bool is_birth;
};

/* NULL if the kernel refuses, or anything is short. */
struct hwp_task_log *hwp_task_log_open(struct hwpmu_context *ctx);
void hwp_task_log_close(struct hwp_task_log *log);

/* Adds a copy of each exit that happens in this cgroup or below it. False if it can't. */
bool hwp_task_log_watch(struct hwp_task_log *log, const char *cgroup, const void *watcher);
void hwp_task_log_unwatch(struct hwp_task_log *log, const void *watcher);

/* Whether it has been switched off, or its CPUs have changed. It must then be opened anew. */
bool hwp_task_log_is_broken(struct hwp_task_log *log);

/* Gives the new records in order. If some were lost, it gives none, and returns false. */
bool hwp_task_log_drain(struct hwp_task_log *log,
			void (*take)(const struct hwp_task_record *record, void *user), void *user);

#endif
