#include "os/folder_watch.h"

#include <limits.h>
#include <sys/inotify.h>

#include "os/sys.h"
#include "os/sys_inotify.h"

static bool take_events(int fd)
{
	char events[sizeof(struct inotify_event) + NAME_MAX + 1];
	bool had_any = false;

	while (hwp_sys_read(fd, events, sizeof(events)) > 0)
		had_any = true;
	return had_any;
}

bool hwp_folder_lost_entry(struct hwp_folder_watch *watch, const char *path)
{
	bool was_closed = watch->is_open && hwp_held_fd(&watch->events) < 0;

	if (!watch->is_open || was_closed) {
		watch->events = hwp_hold_file(hwp_sys_inotify());
		watch->is_open = watch->events.fd >= 0;
	}
	if (!watch->is_open)
		return was_closed;
	/* Each time, since the folder may have been made anew. */
	hwp_sys_inotify_add(watch->events.fd, path, IN_DELETE | IN_MOVED_FROM);
	return take_events(watch->events.fd) || was_closed;
}

void hwp_folder_watch_close(struct hwp_folder_watch *watch)
{
	if (watch->is_open)
		hwp_held_close(&watch->events);
	watch->is_open = false;
}
