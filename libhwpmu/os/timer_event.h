/* Events that count nothing, and serve for their time: how long their task ran while they were on.
 */
#ifndef HWP_OS_TIMER_EVENT_H
#define HWP_OS_TIMER_EVENT_H

#include "os/perf.h"

static inline struct hwp_attr hwp_timer_attr(void)
{
	return (struct hwp_attr){ .type = HWP_TYPE_SOFTWARE,
				  .config = HWP_SW_DUMMY,
				  .read_format = HWP_FORMAT_TIME_ENABLED,
				  .exclude_kernel = 1,
				  .exclude_hv = 1 };
}

static inline int hwp_timer_read(int fd, uint64_t *nanoseconds)
{
	uint64_t words[2];
	ssize_t got = hwp_sys_read_counts(fd, words, sizeof(words));

	if (got != (ssize_t)sizeof(words))
		return got < 0 ? (int)got : -EIO;
	*nanoseconds = words[1];
	return 0;
}

/* Whether an open failed for want of something that a later one may have. */
static inline bool hwp_is_shortage(int code)
{
	return code == -ENOMEM || code == -EMFILE || code == -ENFILE;
}

#endif
