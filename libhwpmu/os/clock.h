/* The time of day, which only labels results; all measuring is on hwp_sys_now()'s clock. */
#ifndef HWP_OS_CLOCK_H
#define HWP_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Nanoseconds since 1970. */
static inline uint64_t hwp_time_of_day(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
