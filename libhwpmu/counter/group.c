/* Reading one kernel group, and keeping its counts sane when the kernel's are not. */
#include "counter/counters.h"

/* The kernel's times and its counts are not taken at the same instant. */
#define SLACK_NS 1000000

static const struct hwp_held *leader_of(const struct hwpmu_counters *counters,
					const struct hwp_group *group)
{
	return &counters->members.items[group->first].event;
}

int hwp_group_switch(const struct hwpmu_counters *counters, struct hwp_group *group, bool on,
		     struct hwpmu_error *err)
{
	int rc, fd = hwp_held_fd(leader_of(counters, group));

	if (!on && group->always_runs)
		group->now.expected += hwp_sys_now() - group->clock;
	/* Members follow their leader, unless prctl() has switched them off one by one. */
	rc = on ? hwp_sys_ioctl(fd, HWP_IOC_ENABLE, HWP_IOC_FLAG_GROUP)
		: hwp_sys_ioctl(fd, HWP_IOC_DISABLE, 0);
	if (group->always_runs)
		group->clock = hwp_sys_now();
	return rc < 0 ? hwp_counters_fail(err, rc, on ? "start" : "stop") : 0;
}

static bool is_negative(uint64_t difference)
{
	return difference > INT64_MAX;
}

/* Moves the member on to `raw`, while its count grows by `growth` only. */
static void skip_gap(struct hwp_member *member, uint64_t raw, uint64_t growth)
{
	member->origin += raw - member->raw - growth;
	member->gaps++;
}

static void take_count(struct hwp_member *member, uint64_t raw, uint64_t most)
{
	uint64_t growth = raw - member->raw;

	if (is_negative(growth)) {
		if (!member->has_fallen)
			member->peak = member->raw;
		member->has_fallen = true;
		skip_gap(member, raw, 0);
	} else if (member->has_fallen && growth) {
		/* A count that fell for one bad read jumps back; one that was reset creeps up. */
		if (!is_negative(raw - member->peak))
			skip_gap(member, raw, raw - member->peak);
		member->has_fallen = false;
	} else if (growth > most) {
		skip_gap(member, raw, 0);
	}
}

static uint64_t take_time(uint64_t *last, uint64_t time)
{
	uint64_t growth = time > *last ? time - *last : 0;

	*last += growth;
	return growth;
}

static void take_counts(struct hwpmu_counters *counters, struct hwp_group *group)
{
	const struct hwp_group_counts *read = counters->buffer;
	uint64_t running = take_time(&group->kernel_running, read->running);
	uint64_t most = group->max_per_ns ? (running + SLACK_NS) * group->max_per_ns : UINT64_MAX;

	group->now.enabled += take_time(&group->kernel_enabled, read->enabled);
	group->now.running += running;
	for (size_t i = 0; i < group->length; i++) {
		struct hwp_member *member = &counters->members.items[group->first + i];

		if (!member->is_level)
			take_count(member, read->members[i].count, most);
		member->raw = read->members[i].count;
		if (member->gaps || member->has_fallen)
			hwp_forbid_direct_reads(counters);
	}
}

static bool owns_members(const struct hwpmu_counters *counters, const struct hwp_group *group)
{
	for (size_t i = 0; i < group->length; i++)
		if (hwp_held_fd(&counters->members.items[group->first + i].event) < 0)
			return false;
	return true;
}

int hwp_group_fetch(struct hwpmu_counters *counters, struct hwp_group *group)
{
	size_t size = hwp_group_counts_size(group->length);
	const struct hwp_held *leader = leader_of(counters, group);
	ssize_t got = hwp_sys_read_counts(leader->fd, counters->buffer, size);

	for (int try = 0; got == -ECHILD && hwp_await_whole_group(try); try++)
		got = hwp_sys_read_counts(leader->fd, counters->buffer, size);
	if (((size_t)got != size || counters->buffer->members[0].id != leader->identity) &&
	    !owns_members(counters, group))
		return -EBADF;
	if (got < 0)
		return (int)got;
	if ((size_t)got == size) {
		take_counts(counters, group);
		return 0;
	}
	/* A pinned group lost its counters, or its CPU went offline and broke it up. */
	group->now.failures++;
	hwp_forbid_direct_reads(counters);
	return 0;
}

static int read_kernel(struct hwpmu_counters *counters, struct hwp_group *group,
		       struct hwpmu_error *err)
{
	/* A read of the host's file would take its bytes, or wait for them. */
	bool skips_check = counters->is_trusted && group->has_high_fd;
	int rc = skips_check ? 0 : hwp_held_fd(leader_of(counters, group));

	if (rc >= 0)
		rc = hwp_group_fetch(counters, group);
	return rc < 0 ? hwp_counters_fail(err, rc, "read") : 0;
}

static int read_paused(struct hwpmu_counters *counters, struct hwp_group *group,
		       struct hwpmu_error *err)
{
	int rc = hwp_group_switch(counters, group, false, err), resumed;
	uint64_t paused_at = group->clock;

	if (rc < 0)
		return rc;
	rc = read_kernel(counters, group, err);
	resumed = hwp_group_switch(counters, group, true, err);
	group->now.paused += group->clock - paused_at;
	return resumed < 0 ? resumed : rc;
}

int hwp_group_read(struct hwpmu_counters *counters, struct hwp_group *group, bool is_running,
		   struct hwpmu_error *err)
{
	int rc;

	if (!is_running)
		return read_kernel(counters, group, err);
	if (group->read_stopped)
		return read_paused(counters, group, err);
	if (group->is_mapped && counters->is_trusted && counters->may_rdpmc &&
	    hwp_group_rdpmc(counters, group, counters->buffer)) {
		take_counts(counters, group);
		return 0;
	}
	if (!group->always_runs)
		return read_kernel(counters, group, err);
	group->now.expected += hwp_sys_now() - group->clock;
	rc = read_kernel(counters, group, err);
	group->clock = hwp_sys_now();
	return rc;
}

void hwp_group_zero(struct hwpmu_counters *counters, struct hwp_group *group)
{
	group->now = group->at_reading = (struct hwp_times){ 0 };
	for (size_t i = 0; i < group->length; i++) {
		struct hwp_member *member = &counters->members.items[group->first + i];

		member->origin = member->raw;
		member->gaps = member->at_reading.gaps = member->at_reading.count = 0;
		member->at_reading.estimate = 0;
	}
}
