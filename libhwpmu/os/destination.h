/* What a path that is to be written stands for, once its symbolic links are followed. */
#ifndef HWP_OS_DESTINATION_H
#define HWP_OS_DESTINATION_H

#include "os/sys.h"

enum hwp_destination_kind {
	HWP_TO_NEW_FILE,
	HWP_TO_OLD_FILE,
	HWP_TO_OWN_DESCRIPTOR, /* as /dev/stdout is */
	HWP_TO_OTHERS_DESCRIPTOR, /* as /proc/1/fd/1 is */
	HWP_TO_SPECIAL_FILE,
};

struct hwp_destination {
	enum hwp_destination_kind kind;
	mode_t mode; /* 0 for a new file */
	int fd; /* the host's own descriptor */
	char *name; /* of a new or old file: absolute if it can be, and no link. Free it. */
};

int hwp_destination_find(const char *path, struct hwp_destination *out);

/* The length of a path up to its last slash, and with it. */
int hwp_folder_length(const char *path);

#endif
