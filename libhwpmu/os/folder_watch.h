/* Noticing that an entry has left a folder, even one that no listing ever showed. */
#ifndef HWP_OS_FOLDER_WATCH_H
#define HWP_OS_FOLDER_WATCH_H

#include "os/held.h"

/* A zeroed one has not begun. */
struct hwp_folder_watch {
	bool is_open;
	struct hwp_held events;
};

/* Whether one has left since the last call; false at the first, and if no watch can be had. */
bool hwp_folder_lost_entry(struct hwp_folder_watch *watch, const char *path);
void hwp_folder_watch_close(struct hwp_folder_watch *watch);

#endif
