/*
 * Sampling faster while tasks are short. A new task's first sample comes after a whole period, so
 * one that ends sooner is never seen. The kernel can't change the period of inherited events, so
 * each has a faster companion, and one of the two is on.
 */
#include "stream/live/state.h"

#define WINDOW_NS (250 * UINT64_C(1000000))
/* It pays when ended tasks may hide more than this part of the time. */
#define HIDDEN_SHARE 10
#define MOST_BUSY_CPUS 8

static uint64_t samples_taken(const struct hwp_live *live)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < live->event_count; i++)
		samples += live->events[i].taken.samples;
	return samples;
}

static int tell_of_copies(struct hwp_live *live, struct hwpmu_error *err)
{
	const struct hwp_live_event *event = live->events;
	uint32_t bytes = event->faster->attr.sample_stack_user;

	if (live->told_of_faster_copies || bytes >= event->attr.sample_stack_user)
		return 0;
	live->told_of_faster_copies = true;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"while many short tasks raise the rate, samples copy %u bytes of "
		"stack; deeper stacks may be cut",
		bytes);
}

int hwp_live_adjust_pace(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_pace *pace = &live->pace;
	uint64_t now = hwp_sys_now(), samples = samples_taken(live);
	uint64_t exits = live->exits - pace->exits;
	/* In samples at the usual rate, of which an ended task hides half a one. */
	uint64_t seen = (samples - pace->samples) / (pace->is_fast ? HWP_FASTER_BY : 1);
	uint64_t most =
		hwp_scaled(now - pace->since, (uint64_t)MOST_BUSY_CPUS * HWP_DEFAULT_FREQUENCY,
			   HWP_NANOSECONDS);
	bool are_short = exits >= HWP_MANY_TASKS && exits / 2 * HIDDEN_SHARE > seen + exits / 2;
	bool was_fast = pace->is_fast, has_lost = live->stream->losses.in_rings;
	bool pays = are_short && live->events[0].faster && seen < most && !has_lost &&
		    !live->turns.is_on_standby;
	/* A task that was born during the last switch may have inherited the old state. */
	bool must_switch = pace->is_unsettled;
	int rc = 0;

	if (are_short)
		hwp_live_shield_spawners(live);
	if (are_short || has_lost || now - pace->since >= WINDOW_NS)
		*pace = (struct hwp_pace){ now, live->exits, samples, .is_fast = pays };
	pace->is_unsettled = pace->is_fast != was_fast;
	must_switch |= pace->is_unsettled;
	for (size_t i = 0; must_switch && rc == 0 && i < live->attachments.count; i++)
		rc = hwp_attachment_enable(live, live->attachments.items[i], false, true);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't change the rate of sampling");
	if (!pace->is_fast)
		return 0;
	rc = hwp_live_vary_period(live, err);
	return rc < 0 ? rc : tell_of_copies(live, err);
}
