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
#define VARIATION_NS (20 * UINT64_C(1000000))
#define SURE_VARIATIONS 10
#define LONGEST_FASTER_PERIOD_NS 560000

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

/*
 * With one period, tasks that all do the same are sampled at the same steps, and others never. A
 * new task takes the period that holds at its birth, so that is varied over a range of one to four.
 * With short ones as frequent as here, all moments after a task's first are about equally likely.
 */
static void vary_period(struct hwp_live *live, uint64_t now)
{
	const struct hwp_live_event *faster = live->events[0].faster;
	double step;
	uint64_t period;

	if (!hwp_attr_is_clock(&faster->attr) || now - live->varied_at < VARIATION_NS)
		return;
	live->varied_at = now;
	/* Multiples of the golden ratio spread evenly, however few are taken. */
	step = 1 + (double)(uint16_t)(++live->variations * 40503) / (UINT16_MAX + 1);
	period = (uint64_t)(LONGEST_FASTER_PERIOD_NS / (step * step));
	for (size_t i = 0; i < live->attachments.count; i++)
		hwp_sys_ioctl(
			hwp_held_fd(
				&live->attachments.items[i]->channels[faster - live->events].held),
			HWP_IOC_PERIOD, (uintptr_t)&period);
}

/* The kernel ignores a new period once a swap (see spawners.c) has ended the event that we hold. */
static int tell_of_fixed_period(struct hwp_live *live, struct hwpmu_error *err)
{
	uint64_t first_period = HWP_NANOSECONDS / HWP_DEFAULT_FREQUENCY / HWP_FASTER_BY;

	if (live->told_of_fixed_period || live->variations < SURE_VARIATIONS ||
	    live->events[0].taken.periods % first_period)
		return 0;
	live->told_of_fixed_period = true;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"short tasks were sampled every 0.25 ms from their start; if they all do "
		"the same, a shorter step may be shown as its neighbour");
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
	vary_period(live, now);
	rc = tell_of_fixed_period(live, err);
	return rc < 0 ? rc : tell_of_copies(live, err);
}
