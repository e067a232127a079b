#include "os/destination.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>

#include "core/parse.h"
#include "os/file.h"

#define MAX_LINKS 40

int hwp_folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash + 1 - path) : 0;
}

static int descriptor_number(const char *name)
{
	uint64_t number;

	return hwp_scan_u64(&name, 10, &number) && !*name && number <= INT_MAX ? (int)number : -1;
}

/* These work where /dev or /proc is missing, too. Gives -1 for any other path. */
static int descriptor_by_usual_name(const char *path)
{
	static const char *const standard[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };

	for (size_t i = 0; i < HWP_LENGTH(standard); i++)
		if (strcmp(path, standard[i]) == 0)
			return (int)i;
	for (size_t i = 0; i < HWP_LENGTH(folders); i++)
		if (hwp_starts_with(path, folders[i]))
			return descriptor_number(path + strlen(folders[i]));
	return -1;
}

/* 1 for such a link as /proc/PID/fd/N, however its folder is spelled. */
static int is_descriptor_link(const char *link)
{
	int64_t type;
	int fd;

	if (descriptor_number(link + hwp_folder_length(link)) < 0)
		return 0;
	fd = hwp_sys_open(link, O_PATH | O_NOFOLLOW, 0);
	type = fd < 0 ? fd : hwp_sys_filesystem_type(fd);
	hwp_sys_close(fd);
	return type < 0 ? (int)type : type == PROC_SUPER_MAGIC;
}

static int find_descriptors_owner(struct hwp_destination *to)
{
	struct stat linked, own;
	int rc = hwp_sys_stat(to->name, &linked);

	if (rc < 0)
		return rc;
	to->fd = descriptor_number(to->name + hwp_folder_length(to->name));
	rc = hwp_sys_fstat(to->fd, &own);
	to->kind = rc == 0 && own.st_dev == linked.st_dev && own.st_ino == linked.st_ino
			   ? HWP_TO_OWN_DESCRIPTOR
			   : HWP_TO_OTHERS_DESCRIPTOR;
	return rc == -EBADF ? 0 : rc;
}

/* Stops at a descriptor: the name of its file would lead past its offset, or nowhere. */
static int follow_links(struct hwp_destination *to, struct hwp_path *target)
{
	for (int i = 0; to->name && i <= MAX_LINKS; i++) {
		char *next;
		int rc;

		to->fd = descriptor_by_usual_name(to->name);
		if (to->fd >= 0) {
			to->kind = HWP_TO_OWN_DESCRIPTOR;
			return 0;
		}
		rc = hwp_sys_readlink(to->name, target->text, sizeof(target->text));
		if (rc < 0)
			return rc == -EINVAL || rc == -ENOENT ? 0 : rc;
		rc = is_descriptor_link(to->name);
		if (rc)
			return rc < 0 ? rc : find_descriptors_owner(to);
		next = hwp_format("%.*s%s", *target->text == '/' ? 0 : hwp_folder_length(to->name),
				  to->name, target->text);
		hwp_free(to->name);
		to->name = next;
	}
	return to->name ? -ELOOP : -ENOMEM;
}

/* The host may change its folder before a recording ends. Not every folder has a usable path. */
static int make_absolute(char **name, struct hwp_path *folder)
{
	char *absolute;

	if (**name == '/' || hwp_sys_getcwd(folder->text, sizeof(folder->text)) < 0 ||
	    strlen(folder->text) + strlen(*name) + NAME_MAX >= HWP_PATH_MAX ||
	    !hwp_file_exists(folder->text))
		return 0;
	absolute = hwp_format("%s/%s", folder->text, *name);
	hwp_free(*name);
	*name = absolute;
	return absolute ? 0 : -ENOMEM;
}

static int find(const char *path, struct hwp_destination *to)
{
	struct hwp_path scratch;
	struct stat status;
	int rc = follow_links(to, &scratch);

	if (rc < 0)
		return rc;
	/* By the given path, so that the kernel can refuse a link that it would not follow. */
	rc = to->kind == HWP_TO_OWN_DESCRIPTOR ? hwp_sys_fstat(to->fd, &status)
					       : hwp_sys_stat(path, &status);
	if (rc < 0)
		return rc == -ENOENT && to->kind == HWP_TO_NEW_FILE
			       ? make_absolute(&to->name, &scratch)
			       : rc;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	to->mode = status.st_mode;
	if (to->kind == HWP_TO_NEW_FILE)
		to->kind = S_ISREG(to->mode) ? HWP_TO_OLD_FILE : HWP_TO_SPECIAL_FILE;
	return to->kind == HWP_TO_OLD_FILE ? make_absolute(&to->name, &scratch) : 0;
}

int hwp_destination_find(const char *path, struct hwp_destination *out)
{
	int rc;

	*out = (struct hwp_destination){ .kind = HWP_TO_NEW_FILE, .name = hwp_strdup(path) };
	rc = find(path, out);
	if (rc < 0 || (out->kind != HWP_TO_NEW_FILE && out->kind != HWP_TO_OLD_FILE)) {
		hwp_free(out->name);
		out->name = NULL;
	}
	return rc;
}
