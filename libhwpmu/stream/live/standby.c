/*
 * A precise event may need a unit that serves one event at a time, and another program can take
 * that at any moment. So a plain event stands by, and takes over once the precise one is starved.
 */
#include "hardware/unit.h"
#include "os/cpu.h"
#include "stream/live/state.h"

#define LEAST_WINDOW_NS (50 * UINT64_C(1000000))
/* Keeps the reads to about a hundredth of a CPU. */
#define WINDOW_NS_AN_ATTACHMENT 400000
#define TOLERATED_SHARE 20
#define TOLERATED_NS 2000000

static int take_over(struct hwp_live *live, struct hwpmu_error *err)
{
	int rc = 0;

	live->turns.is_on_standby = true;
	live->pace.is_fast = false;
	/* A thread that is born meanwhile may inherit the old state. */
	live->must_switch_again = true;
	for (size_t i = 0; rc == 0 && i < live->attachments.count; i++)
		if (live->attach != HWPMU_ATTACH_PER_THREAD || live->attachments.items[i]->watched)
			rc = hwp_attachment_enable(live, live->attachments.items[i], false, true);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't change to sampling without precision");
	return hwp_stream_add_note(
		live->stream, 0, err, "%s went on without precision: %s", live->events->event.name,
		hwp_driver_of(hwp_pmu_for_precise_events())->tagging->busy.message);
}

int hwp_live_watch_turns(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_turns *turns = &live->turns;
	uint64_t now = hwp_sys_now(), enabled, waited;
	bool was_starved = turns->is_starved;
	struct hwp_totals totals;
	int rc;

	if (!live->events->standby || !live->enabled || turns->is_on_standby ||
	    now - turns->looked_at < HWP_MAX(LEAST_WINDOW_NS, (uint64_t)live->attachments.count *
								      WINDOW_NS_AN_ATTACHMENT))
		return 0;
	rc = hwp_live_read_times(live, live->events, &totals, err);
	if (rc < 0)
		return rc;
	enabled = hwp_excess(totals.enabled_ns, turns->enabled_ns);
	waited = hwp_excess(enabled, hwp_excess(totals.running_ns, turns->running_ns));
	turns->looked_at = now;
	/* A target that seldom runs needs longer to tell. */
	if (enabled <= 2 * TOLERATED_NS)
		return 0;
	turns->enabled_ns = totals.enabled_ns;
	turns->running_ns = totals.running_ns;
	turns->is_starved = waited > enabled / TOLERATED_SHARE + TOLERATED_NS;
	/* Time on a CPU that has no events looks the same, and the standby has none there either.
	 */
	if (turns->is_starved && live->attach == HWPMU_ATTACH_INHERITED)
		turns->is_starved = !hwp_cpus_came_online(live->stream->ctx, &live->cpus);
	/* Descriptors are read one by one, so a pause of ours can look like one such window. */
	return was_starved && turns->is_starved ? take_over(live, err) : 0;
}
