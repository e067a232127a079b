#include "os/new_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "core/cancel.h"
#include "os/destination.h"
#include "os/file.h"
#include "os/file_access.h"
#include "os/interruption.h"
#include "os/overwrite.h"
#include "os/save.h"

#define NO_FILE ((struct hwp_new_file){ .out = HWP_NOT_HELD, .old = HWP_NOT_HELD })
#define DESCRIPTOR_PATH_BYTES 40
#define ANY_WRITE_BIT (S_IWUSR | S_IWGRP | S_IWOTH)

static int fail_open(const char *path, int code, struct hwpmu_error *err)
{
	if (code == -EINTR)
		return hwp_fail(err, code, HWPMU_REASON_SYSTEM,
				"a signal interrupted the wait for a reader of %s", path);
	if (code == -EBADF)
		return hwp_fail(err, code, HWPMU_REASON_BAD_INPUT,
				"can't write %s: the descriptor is not open for writing", path);
	return hwp_fail_system(err, code, "can't write %s", path);
}

static int find_destination(const char *path, struct hwp_destination *to, struct hwpmu_error *err)
{
	int rc;

	if (!path || !*path)
		return hwp_fail_input(err, "the path to write to is empty");
	rc = hwp_destination_find(path, to);
	if (rc == 0 && to->kind == HWP_TO_OWN_DESCRIPTOR)
		rc = hwp_sys_open_flags(to->fd);
	if (rc < 0)
		return fail_open(path, rc, err);
	if (to->kind == HWP_TO_OWN_DESCRIPTOR && (rc & O_ACCMODE) == O_RDONLY)
		return fail_open(path, -EBADF, err);
	/* The kernel would let root write it. */
	if (to->kind == HWP_TO_OLD_FILE && !(to->mode & ANY_WRITE_BIT)) {
		hwp_free(to->name);
		hwp_error_set(err, -EACCES, HWPMU_REASON_DENIED, "can't write %s: it is read-only",
			      path);
		hwp_remedy(err, "choose another name, or make the file writable");
		return -EACCES;
	}
	return 0;
}

/* It holds nothing while it waits, so the thread can be cancelled. */
static int open_special(const char *path, const struct hwp_destination *to)
{
	int flags = O_WRONLY | (to->kind == HWP_TO_OTHERS_DESCRIPTOR ? O_APPEND : 0);
	int fd = hwp_sys_open(path, flags | O_NONBLOCK, 0);
	enum hwp_host_wish wish;

	if (fd != -ENXIO || !S_ISFIFO(to->mode))
		return fd;
	do {
		wish = hwp_ask_host();
		fd = wish == HWP_WISH_GIVE_UP ? -EINTR : hwp_sys_open_waiting(path, flags);
	} while (fd == -EINTR && wish == HWP_WISH_GO_ON);
	return fd;
}

static bool is_folders_refusal(int code)
{
	return code == -EACCES || code == -EPERM || code == -EROFS || code == -ENOENT ||
	       code == -ENAMETOOLONG || code == -ENOSPC || code == -EDQUOT;
}

static char *make_draft_name(const struct hwp_new_file *file)
{
	return hwp_format("%.*s.hwpmu-%d-%" PRIx64 ".tmp", hwp_folder_length(file->name),
			  file->name, hwp_sys_gettid(), hwp_sys_now());
}

static const char *path_to_descriptor(int fd, char out[DESCRIPTOR_PATH_BYTES])
{
	snprintf(out, DESCRIPTOR_PATH_BYTES, "/proc/thread-self/fd/%d", fd);
	return out;
}

/* A process that is killed leaves nothing of such a file. */
static int open_without_name(const struct hwp_new_file *file, mode_t mode)
{
	char *folder = hwp_format("%.*s.", hwp_folder_length(file->name), file->name);
	int fd = folder ? hwp_sys_open(folder, O_RDWR | O_TMPFILE, mode) : -ENOMEM;

	hwp_free(folder);
	return fd;
}

/* That needs /proc, and a policy may forbid it. To find out at the end would lose the content. */
static bool can_name_later(const struct hwp_new_file *file)
{
	char path[DESCRIPTOR_PATH_BYTES], *name = make_draft_name(file);
	int trial = name ? open_without_name(file, 0666) : -ENOMEM;
	struct stat status;
	/* Before Linux 6.0, some file systems leave the umask out. */
	bool can = trial >= 0 && hwp_sys_fstat(trial, &status) == 0 &&
		   !(status.st_mode & S_IWOTH) &&
		   hwp_sys_link(path_to_descriptor(trial, path), name) == 0;

	if (can)
		hwp_sys_unlink(name);
	hwp_sys_close(trial);
	hwp_free(name);
	return can;
}

/* A link can't replace a file, so the draft has a hidden name for a moment. */
static int name_draft(struct hwp_new_file *file)
{
	char path[DESCRIPTOR_PATH_BYTES];
	int fd = hwp_held_fd(&file->out), rc;
	char *name;

	if (!file->awaits_name || fd < 0)
		return HWP_MIN(fd, 0);
	name = make_draft_name(file);
	rc = name ? hwp_sys_link(path_to_descriptor(fd, path), name) : -ENOMEM;
	if (rc < 0) {
		hwp_free(name);
		return rc;
	}
	file->draft_name = name;
	file->awaits_name = false;
	return 0;
}

/* An old file whose folder takes no new one is left without a draft. */
static int open_draft(struct hwp_new_file *file)
{
	bool has_old = file->old.fd >= 0;
	mode_t mode = has_old || file->is_private ? 0600 : 0666;
	int fd = can_name_later(file) ? open_without_name(file, mode) : -EOPNOTSUPP;
	char *name = NULL;

	file->awaits_name = fd >= 0;
	/* NFS and FAT have no files without names. */
	if (fd < 0) {
		name = make_draft_name(file);
		fd = name ? hwp_sys_open(name, O_RDWR | O_CREAT | O_EXCL, mode) : -ENOMEM;
	}
	if (fd < 0) {
		hwp_free(name);
		return has_old && is_folders_refusal(fd) ? 0 : fd;
	}
	file->draft_name = name;
	file->out = hwp_hold_file(fd);
	return 0;
}

static int open_found(struct hwp_new_file *file, const char *path, const struct hwp_destination *to)
{
	file->name = to->name;
	file->may_wait = !to->name && !S_ISREG(to->mode);
	switch (to->kind) {
	case HWP_TO_NEW_FILE:
		return open_draft(file);
	case HWP_TO_OLD_FILE:
		file->old = hwp_hold_file(hwp_sys_open(path, O_WRONLY, 0));
		return file->old.fd < 0 ? file->old.fd : open_draft(file);
	case HWP_TO_OWN_DESCRIPTOR:
		file->out = hwp_hold_duplicate(hwp_sys_dup(to->fd));
		return file->out.fd;
	default:
		file->out = hwp_hold_file(open_special(path, to));
		return file->out.fd;
	}
}

static int open_path(struct hwp_new_file *file, const char *path, bool is_private,
		     struct hwpmu_error *err)
{
	struct hwp_destination to;
	int rc = find_destination(path, &to, err);

	*file = NO_FILE;
	file->is_private = is_private;
	if (rc < 0)
		return rc;
	rc = open_found(file, path, &to);
	if (rc >= 0 && (file->path = hwp_strdup(path)))
		return 0;
	hwp_new_file_abandon(file);
	return rc < 0 ? fail_open(path, rc, err) : hwp_fail_memory(err);
}

/* A recording can be large, so a disk is tried first. */
static int open_nameless_draft(void)
{
	int fd = hwp_sys_open("/var/tmp", O_RDWR | O_TMPFILE | O_EXCL, 0600);

	if (fd < 0)
		fd = hwp_sys_open("/tmp", O_RDWR | O_TMPFILE | O_EXCL, 0600);
	return fd < 0 ? hwp_sys_memfd("hwpmu-draft") : fd;
}

int hwp_new_file_open(struct hwp_new_file *file, const char *path, bool is_private,
		      struct hwpmu_error *err)
{
	int rc = open_path(file, path, is_private, err);

	if (rc < 0 || file->out.fd >= 0)
		return rc;
	rc = open_nameless_draft();
	file->out = hwp_hold_file(rc);
	if (rc >= 0)
		return 0;
	hwp_new_file_abandon(file);
	return fail_open(path, rc, err);
}

int hwp_new_file_fail(const struct hwp_new_file *file, int code, struct hwpmu_error *err)
{
	if (code != -EBADF)
		return hwp_fail_system(err, code, "can't write %s", file->path);
	hwp_fail_closed(err, "stream");
	hwp_error_prefix(err, "can't write %s", file->path);
	return code;
}

/* The descriptor's mode is the host's. After a poll, PIPE_BUF bytes fit in either mode. */
static ssize_t write_what_fits(const struct hwp_new_file *file, const void *bytes, size_t size)
{
	struct pollfd writable = { .fd = hwp_held_fd(&file->out), .events = POLLOUT };
	int ready = writable.fd < 0 ? writable.fd : hwp_sys_poll(&writable, 1, 0);

	if (ready > 0)
		return hwp_write_some(writable.fd, bytes, HWP_MIN(size, PIPE_BUF));
	return ready && ready != -EINTR ? ready : -EAGAIN;
}

static int wait_for_room(const struct hwp_new_file *file, bool heeds_host)
{
	int rc;

	if (heeds_host && hwp_ask_host() == HWP_WISH_GIVE_UP)
		return -EINTR;
	rc = hwp_sys_wait_until_ready(file->out.fd, POLLOUT);
	return rc == -EINTR ? 0 : HWP_MIN(rc, 0);
}

static int append(struct hwp_new_file *file, const char *bytes, size_t size, bool heeds_host)
{
	if (!file->may_wait)
		return hwp_write_all(hwp_held_fd(&file->out), bytes, size);
	for (size_t done = 0; done < size;) {
		ssize_t written = write_what_fits(file, bytes + done, size - done);

		if (written == -EAGAIN)
			written = wait_for_room(file, heeds_host);
		if (written < 0)
			return (int)written;
		done += (size_t)written;
	}
	return 0;
}

int hwp_new_file_append(struct hwp_new_file *file, const void *bytes, size_t size)
{
	return HWP_UNCANCELLED(append(file, bytes, size, false));
}

int hwp_new_file_write_at(struct hwp_new_file *file, const void *bytes, size_t size,
			  uint64_t offset)
{
	file->size = HWP_MAX(file->size, offset + size);
	return hwp_write_all_at(hwp_held_fd(&file->out), bytes, size, offset);
}

/* 1 if the old file has to stay, for its other names, its owner, or the mount that it is. */
static int replace(struct hwp_new_file *file, int draft, int old)
{
	struct stat status = { 0 };
	int rc = old < 0 ? 0 : hwp_sys_fstat(old, &status);

	if (rc < 0)
		return rc;
	if ((!file->draft_name && !file->awaits_name) || status.st_nlink > 1)
		return 1;
	rc = hwp_sys_fsync(draft);
	if (rc < 0)
		return rc;
	/* Once it is another user's, the kernel may refuse to link it. */
	rc = name_draft(file);
	if (rc == 0 && old >= 0 && (rc = hwp_file_copy_access(old, draft)) < 0)
		return rc == -ENOMEM || rc == -EIO ? rc : 1;
	if (rc == 0)
		rc = hwp_sys_rename(file->draft_name, file->name);
	if (rc < 0)
		return old >= 0 && (rc == -EBUSY || rc == -EXDEV || is_folders_refusal(rc)) ? 1
											    : rc;
	hwp_free(file->draft_name);
	file->draft_name = NULL;
	return 0;
}

static int overwrite(const struct hwp_new_file *file, const struct hwp_content *content,
		     struct hwpmu_error *err)
{
	bool is_damaged;
	int rc = hwp_overwrite(hwp_held_fd(&file->old), content, &is_damaged);

	if (is_damaged)
		return hwp_fail_system(err, rc, "can't write %s, which is left partly overwritten",
				       file->path);
	return rc < 0 ? hwp_new_file_fail(file, rc, err) : 0;
}

static void remove_draft(struct hwp_new_file *file)
{
	/* In a sticky folder, a draft that was given away must be taken back first. */
	if (file->draft_name && hwp_sys_unlink(file->draft_name) == -EPERM) {
		hwp_sys_fchown(hwp_held_fd(&file->out), hwp_sys_geteuid(), (gid_t)-1);
		hwp_sys_unlink(file->draft_name);
	}
	hwp_free(file->draft_name);
	file->draft_name = NULL;
	file->awaits_name = false;
}

/* `bytes` are the draft's, if they are still in memory; the draft then gives its room back. */
static int put_in_place(struct hwp_new_file *file, const void *bytes, struct hwpmu_error *err)
{
	struct hwp_content content = { bytes, hwp_held_fd(&file->out), file->size };
	int old = hwp_held_fd(&file->old);
	bool is_closed = (file->out.fd >= 0 && content.fd < 0) || (file->old.fd >= 0 && old < 0);
	int rc = is_closed ? -EBADF : replace(file, content.fd, old);

	if (rc <= 0)
		return rc < 0 ? hwp_new_file_fail(file, rc, err) : 0;
	remove_draft(file);
	if (bytes)
		hwp_held_close(&file->out);
	return overwrite(file, &content, err);
}

static int rename_both(const struct hwp_new_file *file)
{
	char *aside = hwp_format("%s.old", file->name);
	struct stat status;
	int rc = aside ? hwp_sys_stat(file->name, &status) : -ENOMEM;
	bool keeps_old = rc == 0 && status.st_size;

	if (keeps_old)
		rc = S_ISREG(status.st_mode) ? hwp_sys_rename(file->name, aside) : -EISDIR;
	if (rc == 0 || rc == -ENOENT) {
		rc = hwp_sys_rename(file->draft_name, file->name);
		if (rc < 0 && keeps_old)
			hwp_sys_rename(aside, file->name);
	}
	hwp_free(aside);
	return rc;
}

int hwp_new_file_show(struct hwp_new_file *file, bool is_complete, struct hwpmu_error *err)
{
	struct hwp_content content = { NULL, hwp_held_fd(&file->out), file->size };
	int rc;

	if (!file->name || file->is_shown)
		return 0;
	rc = name_draft(file);
	if (rc == 0)
		rc = file->draft_name ? rename_both(file) : -EBUSY;
	if (rc == 0) {
		file->is_shown = true;
		hwp_free(file->draft_name);
		file->draft_name = NULL;
		hwp_held_close(&file->old);
		return 0;
	}
	if (file->old.fd < 0 || (rc != -EBUSY && rc != -EXDEV && !is_folders_refusal(rc)))
		return hwp_new_file_fail(file, rc, err);
	remove_draft(file);
	return is_complete ? overwrite(file, &content, err) : 0;
}

int hwp_new_file_commit(struct hwp_new_file *file, struct hwpmu_error *err)
{
	int rc = file->name ? put_in_place(file, NULL, err) : 0;

	hwp_new_file_abandon(file);
	return rc;
}

void hwp_new_file_abandon(struct hwp_new_file *file)
{
	remove_draft(file);
	hwp_new_file_forget(file);
}

void hwp_new_file_forget(struct hwp_new_file *file)
{
	hwp_held_close(&file->out);
	hwp_held_close(&file->old);
	hwp_free(file->path);
	hwp_free(file->name);
	hwp_free(file->draft_name);
	*file = NO_FILE;
}

static int write_whole(struct hwp_new_file *file, const void *bytes, size_t size,
		       struct hwpmu_error *err)
{
	int rc = file->out.fd < 0 ? 0 : append(file, bytes, size, true);

	if (rc < 0)
		return hwp_new_file_fail(file, rc, err);
	file->size = size;
	return file->name ? put_in_place(file, size ? bytes : "", err) : 0;
}

static void abandon(void *file)
{
	hwp_new_file_abandon(file);
}

int hwp_save(const char *path, const void *bytes, size_t size, struct hwpmu_error *err)
{
	struct hwp_new_file file;
	volatile int rc = open_path(&file, path, false, err);

	if (rc < 0)
		return rc;
	pthread_cleanup_push(abandon, &file);
	rc = write_whole(&file, bytes, size, err);
	pthread_cleanup_pop(true);
	return rc;
}

int hwp_check_savable(const char *path, struct hwpmu_error *err)
{
	struct hwp_new_file file = NO_FILE;
	struct hwp_destination to;
	int rc = find_destination(path, &to, err);

	if (rc < 0 || !to.name)
		return rc;
	rc = open_found(&file, path, &to);
	hwp_new_file_abandon(&file);
	return rc < 0 ? fail_open(path, rc, err) : 0;
}
