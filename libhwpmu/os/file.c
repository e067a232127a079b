#include "os/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/parse.h"

const char *hwp_path(struct hwp_path *path, const struct hwpmu_context *ctx, const char *format,
		     ...)
{
	bool fits = hwp_copy_string(path->text, sizeof(path->text), hwp_context_root(ctx));
	size_t used = strlen(path->text);
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(path->text + used, sizeof(path->text) - used, format, args);
	va_end(args);
	/* A cut path could name another file; an overlong first part names none. */
	if (!fits || length < 0 || used + (size_t)length >= sizeof(path->text)) {
		memset(path->text, '?', sizeof(path->text) - 1);
		path->text[sizeof(path->text) - 1] = '\0';
	}
	return path->text;
}

bool hwp_file_exists(const char *path)
{
	struct stat status;

	return hwp_sys_stat(path, &status) == 0;
}

int hwp_file_read_line(const char *path, char *buffer, size_t size)
{
	int fd = hwp_sys_open(path, O_RDONLY, 0);
	ssize_t length;
	char *start;

	buffer[0] = '\0';
	if (fd < 0)
		return fd;
	length = hwp_sys_read(fd, buffer, size);
	hwp_sys_close(fd);
	if (length < 0 || (size_t)length == size) {
		buffer[0] = '\0';
		return length < 0 ? (int)length : -EFBIG;
	}
	buffer[length] = '\0';
	start = hwp_trim(buffer);
	memmove(buffer, start, strlen(start) + 1);
	return (int)strlen(buffer);
}

int hwp_file_read_u64(const char *path, uint64_t *out)
{
	char line[64];
	int rc = hwp_file_read_line(path, line, sizeof(line));

	if (rc < 0)
		return rc;
	return hwp_parse_u64(line, 0, out) ? 0 : -EBADMSG;
}

int hwp_file_read_int(const char *path, int *out)
{
	char line[64];
	int rc = hwp_file_read_line(path, line, sizeof(line));
	bool negative = line[0] == '-';
	uint64_t magnitude;

	if (rc < 0)
		return rc;
	if (!hwp_parse_u64(line + negative, 0, &magnitude) || magnitude > INT_MAX)
		return -EBADMSG;
	*out = negative ? -(int)magnitude : (int)magnitude;
	return 0;
}

int hwp_file_read_all(const char *path, size_t limit, struct hwp_text *out)
{
	int fd = hwp_sys_open(path, O_RDONLY, 0);
	size_t total = 0;
	char chunk[4096];
	ssize_t length;

	if (fd < 0)
		return fd;
	do {
		length = hwp_sys_read(fd, chunk, sizeof(chunk));
		if (length < 0)
			break;
		total += (size_t)length;
		if (total > limit)
			length = -EFBIG;
		else
			hwp_text_add(out, chunk, (size_t)length);
		if (out->failed)
			length = -ENOMEM;
	} while (length > 0);
	hwp_sys_close(fd);
	return (int)length;
}

int hwp_file_write(const char *path, const char *text)
{
	int fd = hwp_sys_open(path, O_WRONLY, 0);
	ssize_t written;

	if (fd < 0)
		return fd;
	written = hwp_sys_write(fd, text, strlen(text));
	hwp_sys_close(fd);
	if (written < 0)
		return (int)written;
	return (size_t)written == strlen(text) ? 0 : -EIO;
}

struct kernel_dirent {
	uint64_t inode;
	int64_t next;
	uint16_t size;
	uint8_t type;
	char name[];
};

static int add_entries(struct hwp_names *names, const char *entries, size_t size)
{
	for (size_t at = 0; at < size;) {
		const struct kernel_dirent *entry = (const void *)(entries + at);
		char *name;

		at += entry->size;
		if (strcmp(entry->name, ".") == 0 || strcmp(entry->name, "..") == 0)
			continue;
		name = hwp_strdup(entry->name);
		if (!name || !HWP_PUSH(names, name)) {
			hwp_free(name);
			return -ENOMEM;
		}
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

int hwp_dir_list(const char *path, struct hwp_names *out)
{
	int fd = hwp_sys_open(path, O_RDONLY | O_DIRECTORY, 0);
	_Alignas(8) char entries[4096];
	ssize_t size;
	int rc;

	*out = (struct hwp_names){ 0 };
	if (fd < 0)
		return fd;
	do {
		size = hwp_sys_getdents(fd, entries, sizeof(entries));
		rc = size < 0 ? (int)size : add_entries(out, entries, (size_t)size);
	} while (size > 0 && rc == 0);
	hwp_sys_close(fd);
	if (rc < 0)
		hwp_names_free(out);
	else if (out->count)
		qsort(out->items, out->count, sizeof(*out->items), compare_names);
	return rc;
}

void hwp_names_free(struct hwp_names *names)
{
	for (size_t i = 0; i < names->count; i++)
		hwp_free(names->items[i]);
	HWP_ARRAY_FREE(names);
}
