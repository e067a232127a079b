/*
 * The time for which prctl() kept the events off. They don't show it, but the scheduler's clock
 * does. Only the opener's thread can make that call, so only its own process is checked.
 */
#include "os/task_stat.h"
#include "stream/live/state.h"

/* Another thread's clock comes in ticks, and a thread runs on a little after its events end. */
#define TOLERATED_NS 30000000
#define TOLERATED_NS_AN_EXIT 200000
#define TOLERATED_SHARE 50

static uint64_t read_clock(const struct hwp_live *live)
{
	struct hwp_cpu_times times;

	if (live->has_no_owner || live->target.pid != hwp_sys_getpid() ||
	    hwp_task_cpu_times(live->stream->ctx, live->target.pid, live->target.tid, false,
			       &times) < 0)
		return HWP_UNKNOWN_TIME;
	return times.user + times.kernel;
}

void hwp_live_follow_task_clock(struct hwp_live *live, bool is_sampling)
{
	struct hwp_task_clock *clock = &live->task_clock;
	uint64_t now = is_sampling || clock->runs ? read_clock(live) : HWP_UNKNOWN_TIME;

	if (clock->runs && now != HWP_UNKNOWN_TIME)
		clock->total += hwp_excess(now, clock->last);
	clock->last = now;
	clock->runs = is_sampling && now != HWP_UNKNOWN_TIME;
}

uint64_t hwp_live_switched_off_ns(const struct hwp_live *live, uint64_t enabled_ns)
{
	uint64_t total = live->task_clock.total, missing = hwp_excess(total, enabled_ns);
	uint64_t tolerated =
		TOLERATED_NS + live->exits * TOLERATED_NS_AN_EXIT + total / TOLERATED_SHARE;

	return missing > tolerated && !live->stream->stats.lost_records ? missing : 0;
}
