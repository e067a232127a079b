/*
 * Between a task's id, which system calls and samples use, and its number in proc/. They differ
 * where proc/ was mounted in an outer PID namespace. Every path to a task starts with such a
 * number.
 */
#ifndef HWP_OS_PROC_H
#define HWP_OS_PROC_H

#include "core/error.h"
#include "os/file.h"

struct hwp_ids {
	int *items;
	size_t count;
	size_t capacity;
};

/* The host may mount another at any time, so this serves one operation. */
struct hwp_proc {
	const struct hwpmu_context *ctx;
	unsigned depth; /* how many namespaces ours lies below that of proc/ */
	bool is_copy; /* plain files under a context's root, of tasks that need not exist */
};

int hwp_proc_examine(const struct hwpmu_context *ctx, struct hwp_proc *out);

/* Both give -ESRCH for a task that is gone, if they have to look at it. */
int hwp_proc_number_of(const struct hwp_proc *proc, int id);
/* Only for a relative of a task that has an id: others may be in a namespace beside ours. */
int hwp_proc_id_of(const struct hwp_proc *proc, int number);

/* hwp_proc_examine() and hwp_proc_number_of() in one. */
int hwp_proc_find(const struct hwpmu_context *ctx, uint32_t id);

/* Replaces numbers with ids, and drops the tasks that have none. */
int hwp_proc_to_ids(const struct hwp_proc *proc, struct hwp_ids *tasks);

/* Appends a file of a task's, such as "status". */
int hwp_proc_read(const struct hwp_proc *proc, int number, const char *name, size_t limit,
		  struct hwp_text *out);

/* Replaces `out` with the numbers of a process's threads, or for 0 with those of all processes. */
int hwp_proc_list(const struct hwp_proc *proc, int number, struct hwp_ids *out);

/* The same for the entries of any folder that are numbers. */
int hwp_list_numbers(const char *folder, struct hwp_ids *out);

#endif
