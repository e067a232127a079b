/* What the kernel counted: events, losses, and what happened in threads that were not attached. */
#include "stream/live/state.h"

/* A group's answer: its size, two times, and three words for each member. */
#define MAX_READ_WORDS (3 + 3 * HWP_MAX_LIVE_EVENTS)

/* A thread's events on each CPU are switched and read one by one, so their times differ a bit. */
#define TOLERATED_SHARE 100
#define TOLERATED_NS 2000000

/* `position` is the event's place in its group. */
static int add_totals(const struct hwp_held *held, uint64_t format, size_t position,
		      struct hwp_totals *sum, struct hwpmu_error *err)
{
	uint64_t words[MAX_READ_WORDS];
	bool is_group = format & HWP_FORMAT_GROUP;
	int fd = hwp_held_fd(held);
	ssize_t size = hwp_sys_read(fd, words, sizeof(words));
	size_t count_at = is_group ? 3 + position * (format & HWP_FORMAT_LOST ? 3 : 2) : 0;
	size_t lost_at = is_group ? count_at + 2 : 4;

	for (int try = 0; size == -ECHILD && hwp_await_whole_group(try); try++)
		size = hwp_sys_read(fd, words, sizeof(words));
	if (size == -EBADF)
		return hwp_fail_closed(err, "stream");
	if (size < 0)
		return hwp_fail_system(err, (int)size, "can't read an event's totals");
	/* A pinned event that could not be scheduled reads as nothing. */
	if ((size_t)size < (is_group ? count_at + 1 : 3) * sizeof(*words)) {
		sum->is_unreadable = true;
		return 0;
	}
	sum->count += words[count_at];
	sum->enabled_ns += words[1];
	sum->running_ns += words[2];
	if ((format & HWP_FORMAT_LOST) && (size_t)size > lost_at * sizeof(*words))
		sum->lost += words[lost_at];
	return 0;
}

static int add_channel(const struct hwp_live *live, const struct hwp_channel *channel,
		       struct hwp_totals *sum, struct hwpmu_error *err)
{
	const struct hwp_live_event *event = &live->events[channel->event];
	size_t position = 0;

	if (channel->held.fd < 0 || !hwp_live_event_has_ring(event) ||
	    event->companion == HWP_COMPANION_COPIER)
		return 0;
	while (live->events[channel->event - position].event.joins_group)
		position++;
	return add_totals(&channel->held, event->attr.read_format, position, sum, err);
}

int hwp_live_retire_attachment(struct hwp_live *live, size_t index, struct hwpmu_error *err)
{
	const struct hwp_attachment *attachment = live->attachments.items[index];
	struct hwp_totals totals[HWP_MAX_LIVE_EVENTS];

	for (size_t i = 0; i < live->event_count; i++) {
		int rc;

		totals[i] = live->events[i].retired;
		rc = add_channel(live, &attachment->channels[i], &totals[i], err);
		if (rc < 0)
			return rc;
	}
	for (size_t i = 0; i < live->event_count; i++)
		live->events[i].retired = totals[i];
	hwp_attachment_close(live, index, false);
	return 0;
}

/* One name on a hybrid CPU is an event for each kind of core. */
static bool are_peers(const struct hwp_live_event *a, const struct hwp_live_event *b)
{
	return a == b || (!a->served && !b->served && a->event.has_instances &&
			  b->event.has_instances && a->event.item == b->event.item);
}

static bool is_first_of_peers(const struct hwp_live *live, const struct hwp_live_event *event)
{
	for (const struct hwp_live_event *other = live->events; other != event; other++)
		if (are_peers(event, other))
			return false;
	return true;
}

static int add_unobserved(struct hwp_live *live, uint32_t index, const struct hwp_totals *observed,
			  struct hwpmu_stream_stats *stats, struct hwpmu_error *err)
{
	const struct hwp_attr *attr = &live->events[index].attr;
	struct hwp_totals all = { 0 };
	uint64_t events, time;

	for (size_t i = 0; i < live->tallies.count; i++) {
		const struct hwp_tally *tally = &live->tallies.items[i];
		int rc = tally->event == index || !live->tallies_count_events
				 ? add_totals(&tally->held, 0, 0, &all, err)
				 : 0;

		if (rc < 0)
			return rc;
	}
	time = hwp_excess(all.enabled_ns, observed->enabled_ns);
	events = live->tallies_count_events
			 ? hwp_excess(all.count, observed->count)
			 : hwp_scaled(observed->count, time, observed->enabled_ns);
	stats->events += events;
	live->events[index].origin->unsampled_events += events;
	stats->unobserved_ns = HWP_MAX(stats->unobserved_ns, time);
	if (!attr->freq)
		stats->unobserved += (events + attr->sample_period / 2) / attr->sample_period;
	else if (is_first_of_peers(live, &live->events[index]))
		stats->unobserved += hwp_scaled(time, attr->sample_period, HWP_NANOSECONDS);
	if (attr->freq || attr->sample_period > 1 || !live->tallies_are_exact)
		stats->flags |= HWPMU_STATS_UNOBSERVED_ESTIMATED;
	return 0;
}

static void add_retired(const struct hwp_live_event *event, struct hwp_totals *sum)
{
	sum->count += event->retired.count;
	sum->enabled_ns += event->retired.enabled_ns;
	sum->running_ns += event->retired.running_ns;
	sum->lost += event->retired.lost;
	sum->is_unreadable |= event->retired.is_unreadable;
}

/* Sets `observed` to the totals of the event and of those that run in its place. */
static int observe(const struct hwp_live *live, struct hwp_live_event *event,
		   struct hwpmu_error *err)
{
	const struct hwp_live_event *parts[] = { event, event->faster, event->standby,
						 event->signaller };
	struct hwp_totals sum = { 0 };
	int rc = 0;

	for (size_t part = 0; part < HWP_LENGTH(parts); part++) {
		if (!parts[part])
			continue;
		add_retired(parts[part], &sum);
		for (size_t i = 0; rc == 0 && i < live->attachments.count; i++)
			rc = add_channel(
				live,
				&live->attachments.items[i]->channels[parts[part] - live->events],
				&sum, err);
	}
	for (size_t i = 0; rc == 0 && event->is_tracker && i < live->listeners.count; i++)
		rc = add_channel(live, &live->listeners.channels[i], &sum, err);
	if (rc == 0)
		event->observed = sum;
	return rc;
}

static int count_event(struct hwp_live *live, uint32_t index, struct hwpmu_stream_stats *stats,
		       struct hwpmu_error *err)
{
	struct hwp_live_event *event = &live->events[index];
	int rc = event->served ? 0 : observe(live, event, err);

	if (rc < 0 || event->served)
		return rc;
	event->origin->lost = event->observed.lost;
	event->origin->unsampled_events = 0;
	if (!hwp_live_event_samples(event))
		return 0;
	stats->events += event->observed.count;
	/* The kernel throttles a hardware event by stopping its counter. */
	if (event->counts_excluded || (stats->throttles && !hwp_event_is_software(&event->event)))
		stats->flags &= ~(uint32_t)HWPMU_STATS_COUNTED;
	/* The tallies are read last, so that they never fall short of what was observed. */
	return live->tallies.count ? add_unobserved(live, index, &event->observed, stats, err) : 0;
}

static unsigned cpus_with(const struct hwp_live *live, const struct hwp_live_event *event)
{
	unsigned count = 0;

	HWP_FOR_EACH_CPU(cpu, &live->cpus)
		count += hwp_live_event_exists_on(event, cpu);
	return count;
}

static unsigned cpus_with_peers(const struct hwp_live *live, const struct hwp_live_event *event)
{
	unsigned count = 0;

	for (size_t i = 0; i < live->event_count; i++)
		count += are_peers(event, &live->events[i]) ? cpus_with(live, &live->events[i]) : 0;
	return count;
}

/* The totals of an event and its peers, with the time for which one of them should have run. */
static struct hwp_totals join_peers(const struct hwp_live *live, const struct hwp_live_event *event)
{
	bool of_task = live->attach != HWPMU_ATTACH_PER_CPU;
	struct hwp_totals sum = { .enabled_ns = of_task ? UINT64_MAX : 0 };

	for (const struct hwp_live_event *peer = event; peer < live->events + live->event_count;
	     peer++) {
		unsigned cpus = are_peers(event, peer) ? cpus_with(live, peer) : 0;
		uint64_t enabled = peer->observed.enabled_ns;

		if (!cpus)
			continue;
		/* All of a task's events are enabled while it runs, on whichever CPU. */
		if (live->attach == HWPMU_ATTACH_INHERITED)
			enabled /= cpus;
		sum.enabled_ns =
			of_task ? HWP_MIN(sum.enabled_ns, enabled) : sum.enabled_ns + enabled;
		sum.running_ns += peer->observed.running_ns;
		sum.count += peer->observed.count;
		sum.is_unreadable |= peer->observed.is_unreadable;
	}
	/* Its time on another kind of core can't be told from a wait for a counter. */
	if (of_task && cpus_with_peers(live, event) < hwp_cpuset_count(&live->cpus))
		sum.enabled_ns = 0;
	return sum;
}

int hwp_live_read_times(struct hwp_live *live, struct hwp_live_event *event, struct hwp_totals *out,
			struct hwpmu_error *err)
{
	int rc = observe(live, event, err);

	if (rc == 0)
		*out = join_peers(live, event);
	return rc;
}

/* What an event missed while others had the counters, or on a CPU that it is not open on. */
static int add_multiplexed(struct hwp_live *live, struct hwp_live_event *event,
			   struct hwpmu_stream_stats *stats, struct hwpmu_error *err)
{
	const struct hwp_attr *attr = &event->attr;
	struct hwp_totals all = join_peers(live, event);
	uint64_t waited = hwp_excess(all.enabled_ns, all.running_ns);
	uint64_t samples, events = hwp_scaled(all.count, waited, all.running_ns);

	if (waited <= all.enabled_ns / TOLERATED_SHARE + TOLERATED_NS && !all.is_unreadable)
		return 0;
	samples = attr->freq ? hwp_scaled(waited, attr->sample_period, HWP_NANOSECONDS)
			     : events / attr->sample_period;
	/* One that never ran shows no rate, so each millisecond stands for one period. */
	if (!all.running_ns) {
		samples = attr->freq ? samples : waited / (HWP_NANOSECONDS / HWP_DEFAULT_FREQUENCY);
		events = samples * hwp_live_mean_period(event);
	}
	/* Whole CPUs waited, and the target had only its share of them. */
	if (live->why_whole_cpus && stats->samples + stats->filtered) {
		samples = hwp_scaled(hwp_scaled(event->taken.samples, waited, all.running_ns),
				     stats->samples, stats->samples + stats->filtered);
		events = samples * hwp_live_mean_period(event);
	}
	stats->unobserved += samples;
	event->origin->unsampled_events += events;
	stats->flags |= HWPMU_STATS_UNOBSERVED_ESTIMATED;
	stats->flags &= ~(uint32_t)HWPMU_STATS_COUNTED;
	if (event->told_of_sharing || live->stream->coverage.lacks_cpu)
		return 0;
	event->told_of_sharing = true;
	return hwp_stream_add_note(live->stream, 0, err,
				   "%s had to wait for a counter; what it missed meanwhile is "
				   "estimated, as unobserved",
				   event->event.name);
}

static uint64_t cpu_time_of_target(const struct hwp_live *live,
				   const struct hwpmu_stream_stats *stats)
{
	const struct hwp_live_event *event = live->events;
	struct hwp_totals all;

	while (!hwp_live_event_samples(event))
		event++;
	all = join_peers(live, event);
	if (live->attach == HWPMU_ATTACH_PER_CPU || all.is_unreadable ||
	    cpus_with_peers(live, event) < hwp_cpuset_count(&live->cpus))
		return HWP_UNKNOWN_TIME;
	return HWP_MAX(all.enabled_ns, all.running_ns) + stats->unobserved_ns;
}

static int look_at_cpus(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = live->stream;
	unsigned change =
		stream->coverage.lacks_cpu ? 0 : hwp_cpu_watch_look(stream->ctx, &live->cpu_watch);

	if (change || (!live->deafness.is_lasting &&
		       hwp_cpu_watch_look(stream->ctx, &live->listeners.cpu_watch)))
		hwp_live_turn_deaf(live, 0);
	if (!change)
		return 0;
	stream->coverage.lacks_cpu = true;
	if (change == HWP_CPU_LEFT)
		return hwp_stream_add_note(
			stream, 0, err,
			"a CPU went offline, as in a suspend, which ended its "
			"sampling; what ran there since it came back is missing");
	return hwp_stream_add_note(
		stream, 0, err,
		"a CPU came online after the open and is not sampled; what ran there is %s",
		live->attach == HWPMU_ATTACH_INHERITED ? "estimated, as unobserved" : "missing");
}

static uint32_t flags_of_lacking_cpu(const struct hwp_live *live)
{
	if (!live->stream->coverage.lacks_cpu)
		return 0;
	return live->attach == HWPMU_ATTACH_INHERITED ? HWPMU_STATS_UNOBSERVED_ESTIMATED
						      : HWPMU_STATS_LOST_AT_LEAST;
}

static int tell_of_drops(struct hwp_live *live, struct hwpmu_error *err)
{
	if (!live->pebs.has_dropped || live->pebs.told_of_drops)
		return 0;
	live->pebs.told_of_drops = true;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"precise samples may be missing, since Linux drops them on a CPU that "
		"has been offline, as in a suspend; to mend that, run "
		"'hwpmu profile true' as root, or use an event without ':p'");
}

int hwp_live_count(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwpmu_stream_stats stats = live->stream->stats;
	bool is_counted = !live->cannot_count && !live->stream->filter.only_pid &&
			  (!live->tallies.count || live->tallies_count_events);
	int rc = look_at_cpus(live, err);
	/* A task's events are enabled while it runs on any CPU, so their times show the lack. */
	bool ran_elsewhere =
		live->stream->coverage.lacks_cpu && live->attach == HWPMU_ATTACH_INHERITED;

	if (rc < 0)
		return rc;
	hwp_live_follow_task_clock(live, live->enabled);
	stats.events = stats.unobserved = stats.unobserved_ns = 0;
	is_counted &= !live->stream->coverage.lacks_cpu;
	stats.flags = (is_counted ? HWPMU_STATS_COUNTED : 0) | flags_of_lacking_cpu(live) |
		      (live->kernel.lost_totals ? 0 : HWPMU_STATS_LOST_AT_LEAST);
	for (uint32_t i = 0; i < live->event_count; i++) {
		rc = count_event(live, i, &stats, err);
		if (rc < 0)
			return rc;
	}
	/* After the counts, so that no sample of theirs is taken for missing. */
	for (size_t i = 0; i < live->rings.count; i++)
		hwp_live_sum_samples(live, live->rings.items[i],
				     hwp_ring_head(&live->rings.items[i]->ring));
	live->stream->coverage.within_a_period = 0;
	live->stream->coverage.cpu_ns = cpu_time_of_target(live, &stats);
	live->stream->coverage.switched_off_ns =
		hwp_live_switched_off_ns(live, live->stream->coverage.cpu_ns);
	for (size_t i = 0; i < live->event_count; i++) {
		struct hwp_live_event *event = &live->events[i];
		bool may_wait = hwp_live_event_samples(event) &&
				(ran_elsewhere || !hwp_event_is_software(&event->event));

		if (may_wait && is_first_of_peers(live, event))
			rc = add_multiplexed(live, event, &stats, err);
		if (rc < 0)
			return rc;
		if (hwp_live_event_samples(event))
			hwp_live_add_unsampled(live, event, &stats);
	}
	if (!(stats.flags & HWPMU_STATS_COUNTED))
		stats.events = 0;
	live->stream->stats = stats;
	live->stream->losses.have_totals = live->kernel.lost_totals;
	return tell_of_drops(live, err);
}
