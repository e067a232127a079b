/*
 * The one way of writing a user's file. A regular file is drafted aside and then put in place, so
 * that a failure leaves the old one. A descriptor, a pipe or a device gets its bytes as they come.
 */
#ifndef HWP_OS_NEW_FILE_H
#define HWP_OS_NEW_FILE_H

#include "os/held.h"

struct hwp_new_file {
	struct hwp_held out; /* the draft, or else the destination itself */
	struct hwp_held old; /* the regular file that is there */
	char *path; /* as it was given */
	char *name; /* that the draft is to have; NULL if there is no draft */
	char *draft_name; /* NULL while it has none */
	uint64_t size;
	bool awaits_name; /* the draft has none, and lies where it can be given one */
	bool may_wait; /* for a reader */
	bool is_private; /* only its owner may read it */
	bool is_shown; /* the draft has its name already */
};

/* A wait for a FIFO's reader is a cancellation point. After success, call commit or abandon. */
int hwp_new_file_open(struct hwp_new_file *file, const char *path, bool is_private,
		      struct hwpmu_error *err);

static inline bool hwp_new_file_can_seek(const struct hwp_new_file *file)
{
	return file->name != NULL;
}

/*
 * The first is for what can't seek, and the second for what can. Each gives a negative errno, for
 * hwp_new_file_fail(). A lock may be held, so no signal or cancellation ends a wait for a reader.
 */
int hwp_new_file_append(struct hwp_new_file *file, const void *bytes, size_t size);
int hwp_new_file_write_at(struct hwp_new_file *file, const void *bytes, size_t size,
			  uint64_t offset);
int hwp_new_file_fail(const struct hwp_new_file *file, int code, struct hwpmu_error *err);

/*
 * In place of a commit: gives the draft its name while it still grows, and adds ".old" to that of
 * the file that was there. One that has to stay is overwritten, but only with a complete draft.
 */
int hwp_new_file_show(struct hwp_new_file *file, bool is_complete, struct hwpmu_error *err);

int hwp_new_file_commit(struct hwp_new_file *file, struct hwpmu_error *err);
void hwp_new_file_abandon(struct hwp_new_file *file);

/* For a forked child: frees the handle, and leaves the parent's file alone. */
void hwp_new_file_forget(struct hwp_new_file *file);

#endif
