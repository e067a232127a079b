/* From counts and times to values that say how far to trust them. */
#include <math.h>

#include "counter/sum.h"

/* Our clock and the kernel's differ a little, and a pause for a read is usually negligible. */
#define TOLERATED_SHARE 100
#define TOLERATED_NS 2000000
/* For periodic counts: a second, less what a loop that reads once a second may be early by. */
#define LONG_ENOUGH_NS 900000000

static const struct hwp_times no_times;

static struct hwp_times times_between(const struct hwp_times *from, const struct hwp_times *to)
{
	return (struct hwp_times){ .enabled = to->enabled - from->enabled,
				   .running = to->running - from->running,
				   .expected = to->expected - from->expected,
				   .paused = to->paused - from->paused,
				   .failures = to->failures - from->failures };
}

/* Its CPU went offline, or a thread missed the start. */
static bool falls_short(const struct hwp_times *times)
{
	return times->expected - times->expected / TOLERATED_SHARE > times->enabled + TOLERATED_NS;
}

static struct hwp_times group_times(const struct hwp_group *group, enum hwp_since since)
{
	struct hwp_times times = times_between(
		since == HWP_SINCE_START ? &no_times : &group->at_reading, &group->now);

	/* A witness is read apart from its groups, which evens out only since the start. */
	if (!group->always_runs && !falls_short(&group->now))
		times.expected = 0;
	if (times.paused > times.enabled / TOLERATED_SHARE && times.enabled) {
		times.enabled += times.paused;
		times.expected += times.paused;
	}
	return times;
}

static void add_peer(struct hwp_times *times, const struct hwp_group *peer, enum hwp_since since)
{
	struct hwp_times more = group_times(peer, since);

	if (!more.failures)
		times->enabled = HWP_MIN(times->enabled, more.enabled);
	times->running += more.running;
}

/*
 * On a hybrid CPU a task is on one PMU at a time, so its events cover its time between them. An
 * event that only one kind of core counts for a metric does so with the metric's other groups.
 */
static struct hwp_times member_times(const struct hwpmu_counters *counters,
				     const struct hwp_member *member, enum hwp_since since)
{
	const struct hwp_member *members = counters->members.items;
	const struct hwp_group *groups = counters->groups.items;
	struct hwp_times times = group_times(&groups[member->group], since);

	if (member->total >= hwp_counters_shown(counters))
		for (size_t at = groups[member->group].peer; at != member->group;
		     at = groups[at].peer)
			add_peer(&times, &groups[at], since);
	else
		for (size_t at = member->peer; &members[at] != member; at = members[at].peer)
			add_peer(&times, &groups[members[at].group], since);
	times.running = HWP_MIN(times.running, times.enabled);
	return times;
}

static double scaled(uint64_t count, const struct hwp_times *times)
{
	if (times->running == times->enabled || !times->running)
		return (double)count;
	return (double)count * ((double)times->enabled / (double)times->running);
}

/* Adds up the estimates from reading to reading, so that the total never falls. */
static double estimate_since_start(const struct hwpmu_counters *counters,
				   const struct hwp_member *member, const struct hwp_times *all)
{
	struct hwp_times last = member_times(counters, member, HWP_SINCE_READING);
	uint64_t count = member->raw - member->origin;
	double before = member->at_reading.estimate;

	if (all->running == all->enabled && before == (double)member->at_reading.count)
		return (double)count;
	if (all->running <= last.running || all->enabled <= last.enabled)
		return HWP_MAX(before, scaled(count, all));
	if (!last.running && last.enabled)
		return before * ((double)all->enabled / (double)(all->enabled - last.enabled));
	return before + scaled(count - member->at_reading.count, &last);
}

static bool has_no_count(const struct hwp_group *group, const struct hwp_times *times,
			 uint64_t count)
{
	/* A task that never ran has no time at all, and then zero is its true count. */
	return !count && !times->running &&
	       (times->enabled || times->failures || group->always_runs);
}

bool hwp_counters_have_begun(const struct hwpmu_counters *counters)
{
	if (counters->state == HWP_COUNTERS_UNMEASURED)
		return false;
	for (size_t i = 0; counters->begins_at_exec && i < counters->groups.count; i++)
		if (counters->groups.items[i].now.enabled)
			return true;
	return !counters->begins_at_exec;
}

static void evaluate_member(const struct hwpmu_counters *counters, struct hwp_member *member,
			    enum hwp_since since)
{
	const struct hwp_total *total = &counters->totals.items[member->total];
	struct hwp_times times = member_times(counters, member, since);
	struct hwpmu_value *value = &member->values[since];
	bool whole = since == HWP_SINCE_START;
	uint64_t count = member->raw - member->origin - (whole ? 0 : member->at_reading.count);
	bool has_gap = member->gaps > (whole ? 0 : member->at_reading.gaps) || times.failures ||
		       falls_short(&times);
	uint64_t span = falls_short(&times) ? times.expected : times.enabled;
	double estimate =
		whole ? estimate_since_start(counters, member, &times) : scaled(count, &times);

	member->weights[since] = span;
	*value = (struct hwpmu_value){ .value = NAN,
				       .scope = counters->parts.items[member->part].scope,
				       .flags = member->flags | counters->doubts |
						(has_gap ? HWPMU_VALUE_GAP : 0),
				       .unit = total->unit };
	if (falls_short(&times) && counters->witnesses.count)
		value->flags |= HWPMU_VALUE_MISSES_TASKS;
	if (times.enabled && !times.running && !member->never_competes && !member->misses_cores)
		value->flags |= HWPMU_VALUE_NO_TURN;
	if (!hwp_counters_have_begun(counters) || (member->is_level && times.failures) ||
	    has_no_count(&counters->groups.items[member->group], &times, count) ||
	    (!whole && has_gap && !count) ||
	    ((counters->doubts & HWPMU_VALUE_SWITCHED_OFF) && !times.enabled))
		return;
	value->coverage = span ? (double)times.running / (double)span : 1;
	value->status = HWPMU_STATUS_EXACT;
	value->count = member->is_level ? member->raw : count;
	if (!member->is_level && (times.running < times.enabled || estimate != (double)count)) {
		value->status =
			member->misses_cores ? HWPMU_STATUS_PARTIAL : HWPMU_STATUS_ESTIMATED;
		value->count = member->misses_cores ? count : hwp_round_to_count(estimate);
	}
	if (counters->groups.items[member->group].is_periodic && span < LONG_ENOUGH_NS)
		value->flags |= HWPMU_VALUE_TOO_SHORT;
	if (value->flags & (HWPMU_VALUE_WRONG_MEMBERS | HWPMU_VALUE_TOO_SHORT))
		value->status = HWP_MAX(value->status, HWPMU_STATUS_ESTIMATED);
	if (has_gap || (counters->doubts & ~(uint32_t)HWPMU_VALUE_WRONG_MEMBERS))
		value->status = HWPMU_STATUS_PARTIAL;
	value->value = (double)value->count * total->scale;
}

/* Exact, estimated and partial are numbered from better to worse. */
void hwp_sum_add(struct hwp_sum *sum, const struct hwpmu_value *part, double weight)
{
	bool lacked_time = part->flags & (HWPMU_VALUE_NO_TURN | HWPMU_VALUE_MISSES_TASKS);

	sum->value.flags |= part->flags;
	/* Coverage is a share of time, so a part that is absent for another cause has none in it.
	 */
	if (part->status != HWPMU_STATUS_NOT_MEASURED || lacked_time)
		sum->weight += weight;
	if (part->status == HWPMU_STATUS_NOT_MEASURED) {
		sum->lacks_part = true;
		return;
	}
	sum->value.value += part->value;
	if (__builtin_add_overflow(sum->value.count, part->count, &sum->value.count))
		sum->value.count = UINT64_MAX;
	sum->value.status = HWP_MAX(sum->value.status, part->status);
	sum->covered += part->coverage * weight;
}

struct hwpmu_value hwp_sum_finish(struct hwp_sum *sum, const struct hwp_total *total)
{
	struct hwpmu_value value = sum->value;

	value.scope = total->scope;
	value.unit = total->unit;
	/* Threads that never ran say nothing of those that ran uncounted. */
	if (sum->lacks_part && !value.count && value.value == 0 && sum->covered == 0)
		value.status = HWPMU_STATUS_NOT_MEASURED;
	if (value.status == HWPMU_STATUS_NOT_MEASURED) {
		value.value = NAN;
		return value;
	}
	if (sum->lacks_part)
		value.status = HWPMU_STATUS_PARTIAL;
	value.coverage = sum->weight > 0 ? sum->covered / sum->weight : 1;
	return value;
}

struct hwpmu_value hwp_sum_of_members(const struct hwpmu_counters *counters,
				      const struct hwp_total *total, unsigned core_kind,
				      enum hwp_since since)
{
	struct hwp_sum sum = { .value.flags =
				       (counters->misses_parts ? HWPMU_VALUE_MISSES_TASKS : 0) |
				       (total->refusal ? HWPMU_VALUE_REFUSED : 0),
			       .lacks_part = counters->misses_parts || total->refusal };

	for (size_t i = total->first; i != HWP_NO_MEMBER; i = counters->members.items[i].next) {
		const struct hwp_member *member = &counters->members.items[i];

		if (hwp_member_is_on(member, core_kind))
			hwp_sum_add(&sum, &member->values[since], (double)member->weights[since]);
	}
	return hwp_sum_finish(&sum, total);
}

double hwp_member_seconds(const struct hwpmu_counters *counters, const struct hwp_member *member,
			  enum hwp_since since)
{
	if (counters->groups.items[member->group].always_runs)
		return (double)member->weights[since] / 1e9;
	return (double)(counters->read_at - counters->since[since]) / 1e9;
}

void hwp_counters_evaluate(struct hwpmu_counters *counters, enum hwp_since since)
{
	struct hwp_total *totals = counters->totals.items;

	for (size_t i = 0; i < counters->members.count; i++)
		evaluate_member(counters, &counters->members.items[i], since);
	for (size_t i = 0; i < hwp_counters_shown(counters); i++) {
		totals[i].values[since] =
			totals[i].recipe ? hwp_metric_of_whole(counters, &totals[i], since)
					 : hwp_sum_of_members(counters, &totals[i], 0, since);
		if (totals[i].side)
			hwp_clock_split(counters, &totals[i], since);
	}
}
