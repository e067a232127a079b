/* What a process sees of itself and of files, which differs from our view in a container. */
#ifndef HWP_OS_PROCESS_VIEW_H
#define HWP_OS_PROCESS_VIEW_H

#include "os/file.h"

struct hwp_identity {
	uint32_t inner_pid; /* what its getpid() gives */
	uint32_t parent; /* 0 if it is outside our PID namespace */
	uid_t user; /* the owner of the files that it makes */
	bool is_fork; /* it has run no exec */
	bool is_randomized; /* the kernel gives its mappings other addresses in each run */
	uint64_t start_ticks; /* with the pid, this tells it from any other process */
	uint64_t
		stack_start; /* the same as in its parent, until either runs an exec; 0 if hidden */
};

/* -ESRCH if it is gone, or if proc/ does not show it. */
int hwp_process_identify(const struct hwpmu_context *ctx, uint32_t pid, struct hwp_identity *out);

/* Opens an absolute path as the process would: no link leads out of its root. */
int hwp_process_open(const struct hwpmu_context *ctx, uint32_t pid, const char *path, int flags);

/* Takes the process's root off a path from proc/, which has it in front after a chroot. */
const char *hwp_process_own_path(const struct hwpmu_context *ctx, uint32_t pid, const char *path);

/* Whether the process has the file open: 1, 0 or an error. */
int hwp_process_holds(const struct hwpmu_context *ctx, uint32_t pid, const struct stat *file);

static inline bool hwp_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
