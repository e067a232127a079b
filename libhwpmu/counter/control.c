/* Starting, stopping and reading totals. */
#include <string.h>

#include "counter/counters.h"
#include "os/hot_read.h"

static int check_use(const struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	if (!counters)
		return hwp_fail_input(err, "the counters are NULL");
	if (!hwp_owner_is_caller(&counters->owner))
		return hwp_owner_refuse(&counters->owner, "set of counters", err);
	return 0;
}

/*
 * Peers are read and stopped in the reverse of the order in which they start. So their times nest,
 * and a task that moves from one kind of core to another leaves no time that neither covers.
 */
static struct hwp_group *group_to_end(const struct hwpmu_counters *counters, size_t turn)
{
	return &counters->groups
			.items[counters->has_peers ? counters->groups.count - 1 - turn : turn];
}

static int read_groups(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	bool is_running = counters->state == HWP_COUNTERS_RUNNING;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < counters->groups.count; i++)
		rc = hwp_group_read(counters, group_to_end(counters, i), is_running, err);
	if (counters->source.check) {
		int cause = counters->source.check(counters->source.state, err);

		rc = cause < 0 ? cause : rc;
	}
	return rc < 0 ? rc : 0;
}

static bool is_all_well(const struct hwpmu_counters *counters)
{
	const struct hwp_times *times = &counters->groups.items[0].now;

	for (size_t i = 0; i < counters->members.count; i++)
		if (counters->members.items[i].has_fallen || counters->members.items[i].gaps)
			return false;
	return !counters->doubts && !counters->misses_parts && !times->failures &&
	       times->enabled == times->running;
}

static void allow_direct_reads(struct hwpmu_counters *counters, uint64_t nanoseconds)
{
	const struct hwp_group *group = counters->groups.items;
	uint64_t *until;

	counters->is_plain = !counters->begins_at_exec && is_all_well(counters);
	if (!counters->is_plain || !counters->owner.mark || !nanoseconds || !group->has_high_fd)
		return;
	counters->direct.length = group->length;
	counters->direct.bytes = hwp_group_counts_size(group->length);
	counters->direct.fd = counters->members.items[0].event.fd;
	counters->direct.waited = group->kernel_enabled - group->kernel_running;
	until = (uint64_t *)(void *)counters->owner.mark + 1;
	*until = hwp_hot_ticks() + nanoseconds;
	counters->direct.until = until;
}

static int read_and_audit(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	bool is_running = counters->state == HWP_COUNTERS_RUNNING;
	int rc = 0;

	hwp_forbid_direct_reads(counters);
	if (is_running)
		counters->read_at = hwp_sys_now();
	/* Simple counters come here when their direct reads are due for a check. */
	counters->is_trusted = !counters->is_simple && counters->read_at < counters->trusted_until;
	if (is_running && !counters->is_trusted)
		rc = hwp_counters_read_witnesses(counters, err);
	if (rc == 0)
		rc = read_groups(counters, err);
	hwp_clocks_read_accounts(counters);
	if (rc == 0 && !counters->is_trusted)
		rc = hwp_counters_audit(counters, err);
	if (rc < 0) {
		hwp_counters_distrust(counters);
	} else if (is_running && !counters->is_trusted) {
		uint64_t span = hwp_counters_extend_trust(counters);

		if (counters->is_simple)
			allow_direct_reads(counters, span);
	}
	counters->is_trusted = false;
	counters->is_stale = is_running || rc < 0;
	return rc;
}

int hwp_counters_refresh(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	int rc = check_use(counters, err);

	return rc == 0 && counters->is_stale ? read_and_audit(counters, err) : rc;
}

/* Goes on after a failure, to leave as little running as it can. */
static int stop_groups(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	int first_failure = 0;

	for (size_t i = 0; i < counters->groups.count; i++) {
		struct hwp_group *group = group_to_end(counters, i);
		int rc = group->stays_on ? 0
					 : hwp_group_switch(counters, group, false,
							    first_failure ? NULL : err);

		first_failure = first_failure ? first_failure : rc;
	}
	return first_failure;
}

static int start_groups(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < counters->groups.count; i++)
		rc = hwp_group_switch(counters, &counters->groups.items[i], true, err);
	for (size_t i = 0; rc == 0 && i < counters->groups.count; i++) {
		struct hwp_group *group = &counters->groups.items[i];

		/* A cgroup's clock runs on between the switch and the start of the count. */
		if (group->stays_on || group->counts_while_stopped || counters->cgroup_clocks.count)
			rc = hwp_group_read(counters, group, true, err);
		else if (counters->witnesses.count) /* for threads born during the first switch */
			rc = hwp_group_switch(counters, group, true, err);
	}
	for (size_t i = 0; rc == 0 && i < counters->witnesses.count; i++)
		rc = hwp_witness_resume(&counters->witnesses.items[i], err);
	return rc;
}

void hwp_counters_zero(struct hwpmu_counters *counters, uint64_t time)
{
	for (size_t i = 0; i < counters->groups.count; i++)
		hwp_group_zero(counters, &counters->groups.items[i]);
	counters->state = HWP_COUNTERS_RUNNING;
	counters->is_stale = true;
	for (enum hwp_since since = 0; since < HWP_INTERVALS; since++) {
		counters->since[since] = time;
		counters->accounts_since[since] = counters->accounts;
	}
}

int hwpmu_counters_start(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	/* The clock's first use faults a page in, which must not be counted. */
	uint64_t time = hwp_sys_now();
	int rc = check_use(counters, err);
	bool still_waits;

	if (rc < 0)
		return rc;
	hwp_counters_distrust(counters);
	rc = hwp_counters_reset_audit(counters, err);
	hwp_clocks_read_accounts(counters);
	/* Even stopped counters may have counted, since prctl() or an exec can enable them. */
	if (rc == 0)
		rc = read_groups(counters, err);
	still_waits = counters->state == HWP_COUNTERS_RUNNING && !hwp_counters_have_begun(counters);
	if (rc == 0 && !still_waits)
		rc = start_groups(counters, err);
	if (rc == 0)
		rc = hwp_counters_read_witnesses(counters, err);
	if (rc == 0) {
		counters->begins_at_exec = still_waits;
		hwp_counters_zero(counters, time);
		return 0;
	}
	stop_groups(counters, NULL);
	counters->state = HWP_COUNTERS_UNMEASURED;
	counters->is_stale = true;
	return rc;
}

int hwpmu_counters_stop(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	int stopped, rc = check_use(counters, err);

	if (rc < 0 || counters->state != HWP_COUNTERS_RUNNING)
		return rc;
	hwp_counters_distrust(counters);
	rc = hwp_counters_audit_before_stop(counters, err);
	if (rc == 0)
		rc = hwp_counters_read_witnesses(counters, err);
	stopped = stop_groups(counters, rc < 0 ? NULL : err);
	rc = rc < 0 ? rc : stopped;
	counters->read_at = hwp_sys_now();
	hwp_counters_distrust(counters);
	counters->state = HWP_COUNTERS_STOPPED;
	if (rc == 0)
		rc = read_and_audit(counters, err);
	/* A later read of groups that stay on would give more than there was at the stop. */
	if (rc < 0 && (stopped < 0 || counters->pid))
		counters->state = HWP_COUNTERS_UNMEASURED;
	return rc;
}

/* False if the count fell. Each instruction here shows in the cost of a read. */
HWP_INLINE bool give_count(struct hwp_member *member, uint64_t raw, struct hwpmu_value *value,
			   const struct hwpmu_value *alike)
{
	const size_t common = offsetof(struct hwpmu_value, coverage);
	const size_t rest = offsetof(struct hwpmu_value, status);

	if (HWP_UNLIKELY((int64_t)(raw - member->raw) < 0))
		return false;
	member->raw = raw;
	value->count = raw - member->origin;
	value->value = (double)(int64_t)value->count;
	memcpy((char *)value + common, (const char *)alike + common, rest - common);
	memcpy((char *)value + rest, (const char *)&member->exact + rest, sizeof(*value) - rest);
	return true;
}

HWP_NOINLINE static int read_in_full(struct hwpmu_counters *counters, struct hwpmu_value *values,
				     size_t capacity, struct hwpmu_error *err)
{
	int rc = hwp_counters_refresh(counters, err);
	size_t count = rc < 0 ? 0 : HWP_MIN(capacity, hwp_counters_shown(counters));

	if (rc < 0)
		return rc;
	if (capacity && !values)
		return hwp_fail_input(err, "the array for the values is NULL");
	if (counters->is_plain) {
		for (struct hwp_member *member = counters->members.items; count--; member++)
			give_count(member, member->raw, values++, &member->exact);
		return (int)counters->totals.count;
	}
	hwp_counters_evaluate(counters, HWP_SINCE_START);
	for (size_t i = 0; i < count; i++)
		values[i] = counters->totals.items[i].values[HWP_SINCE_START];
	return (int)hwp_counters_shown(counters);
}

/* For when a direct read finds something to scale or to explain. */
HWP_NOINLINE static int read_again(struct hwpmu_counters *counters, struct hwpmu_value *values,
				   struct hwpmu_error *err)
{
	return read_in_full(counters, values, counters->totals.count, err);
}

HWP_INLINE int read_directly(struct hwpmu_counters *counters, struct hwpmu_value *values,
			     struct hwpmu_error *err)
{
	struct hwp_group_counts *read = counters->buffer;
	ssize_t got = hwp_hot_read(counters->direct.fd, read, counters->direct.bytes);
	struct hwp_member *members = counters->members.items;
	size_t length = counters->direct.length;
	const struct hwpmu_value alike = members->exact;

	if (HWP_UNLIKELY((size_t)got != counters->direct.bytes ||
			 read->enabled - read->running != counters->direct.waited ||
			 read->members[0].id != members->event.identity))
		return read_again(counters, values, err);
#pragma GCC unroll 8
	for (size_t i = 0; i < HWP_MAX_DIRECT; i++) {
		if (!give_count(&members[i], read->members[i].count, &values[i], &alike))
			return read_again(counters, values, err);
		if (i + 1 == length)
			break;
	}
	return (int)length;
}

int hwpmu_counters_read(struct hwpmu_counters *counters, struct hwpmu_value *values,
			size_t capacity, struct hwpmu_error *err)
{
	if (HWP_LIKELY(counters && values && capacity >= counters->direct.length &&
		       hwp_hot_ticks() < *counters->direct.until))
		return read_directly(counters, values, err);
	return read_in_full(counters, values, capacity, err);
}

int hwpmu_counters_check(const struct hwpmu_counters *counters, size_t index,
			 struct hwpmu_error *err)
{
	if (!counters || index >= hwp_counters_shown(counters))
		return hwp_fail_input(err, "the counters have no value at index %zu", index);
	if (!counters->totals.items[index].refusal)
		return 0;
	return hwp_error_copy(err, counters->totals.items[index].refusal);
}

const char *hwpmu_counters_name(const struct hwpmu_counters *counters, size_t index)
{
	return counters && index < hwp_counters_shown(counters) ? counters->totals.items[index].name
								: NULL;
}
