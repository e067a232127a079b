/* The system calls that watch a folder, on the terms of os/sys.h. */
#ifndef HWP_OS_SYS_INOTIFY_H
#define HWP_OS_SYS_INOTIFY_H

#include <stdint.h>

/* Non-blocking. */
int hwp_sys_inotify(void);
int hwp_sys_inotify_add(int fd, const char *path, uint32_t events);

#endif
