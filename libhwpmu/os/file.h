/*
 * Small files and folders. These give a negative errno and no message, since only the caller knows
 * whether a missing file is a failure.
 */
#ifndef HWP_OS_FILE_H
#define HWP_OS_FILE_H

#include "core/array.h"
#include "core/text.h"
#include "os/sys.h"
#include "os/write.h"

#define HWP_PATH_MAX 4096

/* A path under the context's root, on the stack. */
struct hwp_path {
	char text[HWP_PATH_MAX];
};

/*
 * Puts the root before a path such as "/sys/...", and returns the text. One that is too long
 * becomes a path that every call refuses with -ENAMETOOLONG.
 */
const char *hwp_path(struct hwp_path *path, const struct hwpmu_context *ctx, const char *format,
		     ...) HWP_PRINTF(3, 4);

bool hwp_file_exists(const char *path);

/* Reads a one-value file and trims it; -EFBIG if it does not fit. Returns the length. */
int hwp_file_read_line(const char *path, char *buffer, size_t size);

/* Decimal, or hexadecimal after "0x"; -EBADMSG for anything else. */
int hwp_file_read_u64(const char *path, uint64_t *out);
int hwp_file_read_int(const char *path, int *out);

/* Appends a whole file, whatever size it claims; -EFBIG past `limit` bytes. */
int hwp_file_read_all(const char *path, size_t limit, struct hwp_text *out);

/* One write() to an existing file, as sysfs and resctrl want it. */
int hwp_file_write(const char *path, const char *text);

struct hwp_names {
	char **items;
	size_t count;
	size_t capacity;
};

/* A folder's entries without "." and "..", sorted so that "a_2" comes before "a_10". */
int hwp_dir_list(const char *path, struct hwp_names *out);
void hwp_names_free(struct hwp_names *names);

#endif
