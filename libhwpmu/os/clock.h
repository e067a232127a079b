/* Clocks besides hwp_sys_now()'s, which is that of samples. */
#ifndef HWP_OS_CLOCK_H
#define HWP_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t hwp_read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Nanoseconds since 1970. */
static inline uint64_t hwp_time_of_day(void)
{
	return hwp_read_clock(CLOCK_REALTIME);
}

static inline uint64_t hwp_thread_cpu_ns(void)
{
	return hwp_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

#endif
