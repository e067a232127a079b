/*
 * Sampling faster while tasks are short. A new task's first sample comes after a whole period, so
 * one that ends sooner is never seen. The kernel can't change the period of inherited events, so
 * each has a faster companion, and one of the two is on.
 */
#include "stream/live/state.h"

#define LEAST_EXITS 8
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

static bool pays_to_hurry(const struct hwp_live *live, uint64_t exits, uint64_t samples,
			  uint64_t elapsed_ns)
{
	uint64_t interval_ns = HWP_NANOSECONDS / HWP_DEFAULT_FREQUENCY;
	uint64_t sampled_ns = samples * interval_ns / (live->pace.is_fast ? HWP_FASTER_BY : 1);
	uint64_t hidden_ns = exits * interval_ns / 2;

	return exits >= LEAST_EXITS && hidden_ns * HIDDEN_SHARE > sampled_ns + hidden_ns &&
	       sampled_ns < elapsed_ns * MOST_BUSY_CPUS && !live->stream->losses.in_rings;
}

int hwp_live_adjust_pace(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_pace *pace = &live->pace;
	uint64_t now = hwp_sys_now(), samples = samples_taken(live);
	uint64_t exits = live->stream->exits - pace->exits;
	bool was_fast = pace->is_fast, window_is_over = now - pace->since >= WINDOW_NS;
	bool pays = pays_to_hurry(live, exits, samples - pace->samples, now - pace->since);
	/* A task that was born during the last switch may have inherited the old state. */
	bool must_switch = pace->is_unsettled;
	int rc = 0;

	if (pays || window_is_over || live->stream->losses.in_rings)
		*pace = (struct hwp_pace){ now, live->stream->exits, samples, .is_fast = pays };
	pace->is_unsettled = pace->is_fast != was_fast;
	must_switch |= pace->is_unsettled;
	for (size_t i = 0; must_switch && rc == 0 && i < live->sites.count; i++)
		rc = hwp_site_enable(live, live->sites.items[i], false, true);
	return rc < 0 ? hwp_fail_system(err, rc, "can't change the rate of sampling") : 0;
}
