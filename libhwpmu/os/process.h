/*
 * Processes, as proc/ under a context's root shows them, by their ids in our PID namespace. One
 * that is gone gives -ESRCH, and one that proc/ hides -EACCES or -EPERM. See also HWP_NO_PROC.
 */
#ifndef HWP_OS_PROCESS_H
#define HWP_OS_PROCESS_H

#include <hwpmu/base.h>

#include "os/proc.h"

/* Both replace the content of `out`, in rising order. Free it with HWP_ARRAY_FREE(). */
int hwp_process_threads(const struct hwpmu_context *ctx, int pid, struct hwp_ids *out);
int hwp_process_list(const struct hwpmu_context *ctx, struct hwp_ids *out);

/* Calls `fn` for each thread until it returns non-zero, and returns that. */
int hwp_process_thread_names(const struct hwpmu_context *ctx, int pid,
			     int (*fn)(int tid, const char *name, void *user), void *user);

void hwp_ids_sort(struct hwp_ids *ids);
/* For ids in rising order. */
bool hwp_ids_has(const struct hwp_ids *ids, int id);

/* The id of the process that a thread belongs to. */
int hwp_process_of_thread(const struct hwpmu_context *ctx, int tid);

/* Whether a thread, or with a `tid` of 0 the whole process, has exited: 1, 0 or an error. */
int hwp_process_has_exited(const struct hwpmu_context *ctx, int pid, int tid);

/* How many more descriptors this process may open. */
int hwp_descriptors_free(uint64_t *out);

struct hwp_mapping {
	uint64_t start, end, offset, inode;
	uint32_t major, minor;
	uint32_t protection; /* PROT_ bits */
	bool shared;
	const char *path; /* empty for anonymous memory */
};

/* Calls `fn` for each mapping until it returns non-zero, and returns that. */
int hwp_process_mappings(const struct hwpmu_context *ctx, int pid,
			 int (*fn)(const struct hwp_mapping *mapping, void *user), void *user);

#endif
