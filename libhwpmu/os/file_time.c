#include "os/file_time.h"

#include <unistd.h>

#include "core/compiler.h"

#define SECOND INT64_C(1000000000)
/* About the year 2100; a file may claim any date. */
#define MAX_SECONDS INT64_C(4100000000)

static int64_t nanoseconds(struct timespec time)
{
	return HWP_MAX(HWP_MIN((int64_t)time.tv_sec, MAX_SECONDS), 0) * SECOND + time.tv_nsec;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return nanoseconds(now);
}

/* How far a clock is ahead of the samples'. Losing the CPU between the readings would spoil it. */
static int64_t lead_of(clockid_t clock)
{
	for (int tries = 0;; tries++) {
		int64_t before = read_clock(CLOCK_MONOTONIC);
		int64_t other = read_clock(clock);

		if (read_clock(CLOCK_MONOTONIC) - before < SECOND / 20000 || tries == 3)
			return other - before;
	}
}

struct hwp_rough_time hwp_moment_of_stamp(struct timespec stamp)
{
	int64_t earliest = nanoseconds(stamp) - lead_of(CLOCK_REALTIME);
	struct timespec step = { 0 };

	clock_getres(CLOCK_REALTIME_COARSE, &step);
	/* Each tick adds whole steps, so the clock lags by up to two. Some disks keep only seconds.
	 */
	return (struct hwp_rough_time){ earliest, earliest + 2 * nanoseconds(step) +
							  (stamp.tv_nsec ? 0 : SECOND) };
}

int64_t hwp_time_of_ticks(uint64_t ticks)
{
	int64_t tick = SECOND / HWP_MAX(sysconf(_SC_CLK_TCK), 1);
	/* A time namespace's clock may have begun after the process, and the kernel's sum then
	 * wraps. */
	int64_t since_boot = (int64_t)(ticks * (uint64_t)tick);

	return HWP_MAX(HWP_MIN(since_boot, MAX_SECONDS * SECOND), -MAX_SECONDS * SECOND) -
	       lead_of(CLOCK_BOOTTIME);
}
