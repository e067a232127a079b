/* Holding the samples that the kernel took against what it counted. */
#include "stream/live/state.h"

/* Each thread carries part of a period over to its next sample. */
#define TOLERATED_PERIODS 2
#define TOLERATED_SHARE 200

void hwp_live_sum_samples(struct hwp_live *live, struct hwp_channel *channel, uint64_t head)
{
	struct hwp_live_event *event = &live->events[channel->event];
	const struct hwp_attr *attr = &event->attr;
	/* It is the last of the fields that start a sample. */
	size_t period_at = HWP_HEAD_BYTES(attr->sample_type) / sizeof(hwp_word) - 1;
	struct hwp_ring *ring = &channel->ring;
	struct hwp_header header;

	if (event->is_tracker || hwp_attr_samples_every_event(attr))
		return;
	if ((int64_t)(ring->summed - ring->tail) < 0)
		ring->summed = ring->tail;
	for (; hwp_ring_peek(ring, ring->summed, head, &header); ring->summed += header.size) {
		if (header.type != HWP_REC_SAMPLE || header.size <= period_at * sizeof(hwp_word))
			continue;
		channel->samples++;
		event->taken.samples++;
		if (hwp_live_is_varied(live, channel))
			event->taken.periods += hwp_live_varied_period(live, ring, ring->summed);
		else if (attr->sample_type & HWPMU_FIELD_PERIOD)
			event->taken.periods += hwp_ring_word(ring, ring->summed, period_at);
		else
			event->taken.periods += attr->sample_period;
	}
}

uint64_t hwp_live_mean_period(const struct hwp_live_event *event)
{
	const struct hwp_attr *attr = &event->attr;
	uint64_t period = attr->sample_period;

	if (event->taken.samples)
		period = event->taken.periods / event->taken.samples;
	else if (attr->freq)
		period = hwp_attr_is_clock(attr) ? HWP_NANOSECONDS / attr->sample_period
						 : event->observed.count;
	return HWP_MAX(period, 1);
}

static uint64_t exits_of_target(const struct hwp_live *live)
{
	return hwp_excess(live->exits, live->listeners.exits);
}

/* By the time for which the event ran; 0 unless it has a frequency. */
static uint64_t samples_overdue(const struct hwp_live_event *event)
{
	uint64_t due =
		hwp_scaled(event->observed.running_ns, event->attr.sample_period, HWP_NANOSECONDS);

	return event->attr.freq ? hwp_excess(due, event->taken.samples + event->observed.lost) : 0;
}

/* Accounts for the precise samples that Linux may have dropped; true if those are the shortfall. */
static bool add_dropped(struct hwp_live *live, const struct hwp_live_event *event,
			uint64_t shortfall, struct hwpmu_stream_stats *stats)
{
	uint64_t carried = TOLERATED_PERIODS * (live->attachments.count + exits_of_target(live));
	bool falls_short = shortfall > event->observed.count / TOLERATED_SHARE &&
			   samples_overdue(event) > carried;

	if (!hwp_live_event_uses_pebs(event) || (event->attr.freq && !falls_short) ||
	    !hwp_live_may_drop_pebs(live))
		return false;
	live->pebs.has_dropped = true;
	if (falls_short) {
		stats->unobserved += samples_overdue(event);
		stats->flags |= HWPMU_STATS_UNOBSERVED_ESTIMATED;
	} else {
		/* With a fixed period, the kernel makes the count from the records that it keeps.
		 */
		stats->flags |= HWPMU_STATS_LOST_AT_LEAST;
		stats->flags &= ~(uint32_t)HWPMU_STATS_COUNTED;
	}
	return falls_short;
}

/* What the library's own threads caused, beyond their samples. It is not the target's. */
static uint64_t unsampled_of_ours(const struct hwp_live *live, const struct hwp_live_event *event)
{
	const struct hwpmu_stream *stream = live->stream;
	bool covers_ours =
		live->target.scope == HWPMU_SCOPE_PROCESS && live->target.pid == hwp_sys_getpid();

	if (!covers_ours || hwp_attr_is_counted_in_software(&event->attr))
		return 0;
	return hwp_excess(hwp_scaled(event->observed.count, atomic_load(&stream->own_cpu_ns),
				     event->observed.running_ns),
			  stream->stats.filtered * hwp_live_mean_period(event));
}

void hwp_live_add_unsampled(struct hwp_live *live, struct hwp_live_event *event,
			    struct hwpmu_stream_stats *stats)
{
	const struct hwp_attr *attr = &event->attr;
	struct hwp_origin *origin = event->origin;
	uint64_t period = hwp_live_mean_period(event);
	uint64_t lost = period * (live->kernel.lost_totals || event != live->events
					  ? event->observed.lost
					  : live->stream->losses.in_rings);
	uint64_t shortfall =
		hwp_excess(event->observed.count,
			   event->taken.periods + lost + unsampled_of_ours(live, event));
	uint64_t in_ended_tasks = exits_of_target(live) * period;
	/* A clock counts on where it may take no samples. */
	bool counts_more = event->counts_excluded || (hwp_attr_is_clock(attr) &&
						      (attr->exclude_kernel || attr->exclude_user));

	if (live->why_whole_cpus)
		return;
	origin->unsampled_events += lost;
	if (hwp_attr_samples_every_event(attr))
		return;
	if (live->cannot_count)
		shortfall = HWP_MIN(samples_overdue(event) * period, in_ended_tasks);
	if (counts_more && event->was_narrowed)
		origin->unsampled_events += hwp_excess(shortfall, in_ended_tasks);
	if (counts_more)
		shortfall = HWP_MIN(shortfall, in_ended_tasks);
	origin->unsampled_events += shortfall;
	if (add_dropped(live, event, shortfall, stats))
		return;
	if (shortfall < TOLERATED_PERIODS * period + event->taken.periods / TOLERATED_SHARE)
		return;
	live->stream->coverage.within_a_period += shortfall / period;
	stats->unobserved += shortfall / period;
	stats->flags |= HWPMU_STATS_UNOBSERVED_ESTIMATED;
}
