/* The times of files and of processes' starts, on the clock of live samples. */
#ifndef HWP_OS_FILE_TIME_H
#define HWP_OS_FILE_TIME_H

#include <stdint.h>
#include <time.h>

/* A moment that is known only roughly, in nanoseconds. It is negative before the boot. */
struct hwp_rough_time {
	int64_t earliest, latest;
};

/* When a file got this time stamp, which comes from a clock that moves in steps. */
struct hwp_rough_time hwp_moment_of_stamp(struct timespec stamp);

/* The earliest time that /proc would give as so many ticks since the boot. */
int64_t hwp_time_of_ticks(uint64_t ticks);

#endif
