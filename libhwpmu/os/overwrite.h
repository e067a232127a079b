/* Giving new content to a file that can't be replaced. */
#ifndef HWP_OS_OVERWRITE_H
#define HWP_OS_OVERWRITE_H

#include <stdbool.h>
#include <stdint.h>

struct hwp_content {
	const void *bytes; /* or NULL, if they are in `fd` */
	int fd;
	uint64_t size;
};

/*
 * Takes all the room that it needs before it changes an old byte. `is_damaged` tells whether a
 * failure left the file changed.
 */
int hwp_overwrite(int fd, const struct hwp_content *content, bool *is_damaged);

#endif
