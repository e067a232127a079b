/* The checks that come with a read: whether the counts are all that they seem to be. */
#include "counter/counters.h"
#include "os/timer_event.h"

/*
 * The checks take a few system calls. Reads that follow one another closely are trusted without
 * them, for a time that grows as long as they keep coming.
 */
#define CLOSE_NS 200000
#define LONGEST_TRUST_NS 8000000
/* Asking whether rdpmc is still allowed costs as much as tens of reads. */
#define WORTH_RDPMC_NS 1000000
#define STREAK_FOR_TRUST 6
#define LONGEST_STREAK 9

int hwp_counters_fail(struct hwpmu_error *err, int code, const char *verb)
{
	if (code == -EBADF)
		return hwp_fail_closed(err, "set of counters");
	return hwp_fail_system(err, code, "can't %s the counters", verb);
}

void hwp_counters_distrust(struct hwpmu_counters *counters)
{
	hwp_forbid_direct_reads(counters);
	counters->trusted_until = 0;
	counters->streak = 0;
}

static bool is_opener(const struct hwpmu_counters *counters)
{
	return pthread_equal(pthread_self(), counters->opener);
}

uint64_t hwp_counters_extend_trust(struct hwpmu_counters *counters)
{
	bool is_close = counters->read_at <= counters->trusted_until + CLOSE_NS;
	uint64_t span = 0;

	counters->streak = is_close ? HWP_MIN(counters->streak + 1, LONGEST_STREAK)
				    : counters->streak - counters->streak / 4;
	if (is_close && counters->streak >= STREAK_FOR_TRUST)
		span = LONGEST_TRUST_NS >> 2 * (LONGEST_STREAK - counters->streak);
	counters->may_rdpmc = counters->has_mapped && span >= WORTH_RDPMC_NS &&
			      is_opener(counters) && hwp_rdpmc_is_on(counters);
	counters->trusted_until = hwp_sys_now() + span;
	return span;
}

static bool counts_caller(const struct hwpmu_counters *counters)
{
	if (counters->tid)
		return counters->tid == hwp_sys_gettid();
	return counters->pid == counters->owner.pid && !counters->misses_parts;
}

/* 1 if a second read shows any group's time moving. One prctl() stops them all. */
static int is_ticking(struct hwpmu_counters *counters)
{
	for (size_t i = 0; i < counters->groups.count; i++) {
		size_t at = (counters->ticking_group + i) % counters->groups.count;
		struct hwp_group *group = &counters->groups.items[at];
		uint64_t before = group->kernel_enabled;
		int rc = hwp_group_fetch(counters, group);

		if (rc < 0)
			return rc;
		if (group->kernel_enabled != before) {
			counters->ticking_group = at;
			return 1;
		}
	}
	return 0;
}

/* 1 if prctl() has switched the events since the start. */
static int was_switched(struct hwpmu_counters *counters)
{
	bool is_running = counters->state == HWP_COUNTERS_RUNNING, should_tick = false;
	int rc = hwp_tripwire_saw_enable(&counters->tripwire);

	if (rc < 0 || (rc && counters->begins_at_exec))
		return rc;
	if (!rc && is_running) {
		should_tick = counts_caller(counters) && hwp_counters_have_begun(counters);
		rc = should_tick ? is_ticking(counters) : 0;
		if (rc)
			return HWP_MIN(rc, 0);
	}
	rc = hwp_tripwire_test(&counters->tripwire);
	if (rc == HWP_TRIP_UNKNOWN)
		return should_tick && !counters->groups.items[0].now.failures;
	return rc;
}

static void look_at_cpus(struct hwpmu_counters *counters)
{
	if (counters->misses_parts || !hwp_cpu_watch_look(counters->ctx, &counters->cpu_watch))
		return;
	/* A task's counts follow it to any CPU, but the watch for its execs does not. */
	if (counters->execs)
		hwp_exec_watch_note_gap(counters->execs);
	else
		counters->misses_parts = true;
}

int hwp_counters_audit(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	int rc = 0;

	if (counters->shared_pmus.count)
		counters->misses_parts =
			counters->misses_parts || hwp_counters_miss_package(counters);
	else if (counters->cpu_watch.changes)
		look_at_cpus(counters);
	if (counters->execs)
		counters->doubts |= hwp_exec_watch_drain(counters->execs);
	if (counters->tripwire.is_set && !(counters->doubts & HWPMU_VALUE_SWITCHED_OFF))
		rc = was_switched(counters);
	if (rc > 0)
		counters->doubts |= HWPMU_VALUE_SWITCHED_OFF;
	return rc < 0 ? hwp_counters_fail(err, rc, "check") : 0;
}

int hwp_counters_audit_before_stop(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	/* Afterwards only the tripwire can tell, and it answers while its thread runs. */
	if (!counters->tripwire.is_set || is_opener(counters) || !counts_caller(counters))
		return 0;
	return hwp_counters_refresh(counters, err);
}

/* A member that is enabled after its leader may not count before the next context switch. */
static int repair_group(struct hwpmu_counters *counters, const struct hwp_group *group)
{
	const struct hwp_member *members = &counters->members.items[group->first];
	int rc = hwp_sys_ioctl(hwp_held_fd(&members[0].event), HWP_IOC_DISABLE, 0);

	for (size_t i = 1; rc == 0 && i < group->length; i++)
		rc = hwp_sys_ioctl(hwp_held_fd(&members[i].event), HWP_IOC_ENABLE, 0);
	return rc;
}

int hwp_counters_reset_audit(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	int trip = counters->tripwire.is_set ? hwp_tripwire_test(&counters->tripwire) : 0;
	bool was_disabled =
		trip == HWP_TRIP_DISABLED || (counters->doubts & HWPMU_VALUE_SWITCHED_OFF);
	int rc = trip > 0 ? hwp_tripwire_reset(&counters->tripwire) : trip;

	if (was_disabled && counters->execs)
		hwp_exec_watch_note_gap(counters->execs);
	if (rc == 0 && (trip || was_disabled) && counters->execs)
		rc = hwp_exec_watch_resume(counters->execs);
	for (size_t i = 0; rc == 0 && was_disabled && i < counters->cgroup_clocks.count; i++)
		rc = hwp_sys_ioctl(hwp_held_fd(&counters->cgroup_clocks.items[i]), HWP_IOC_ENABLE,
				   0);
	for (size_t i = 0; rc == 0 && was_disabled && i < counters->groups.count; i++)
		rc = repair_group(counters, &counters->groups.items[i]);
	if (rc < 0)
		return hwp_counters_fail(err, rc, "start");
	counters->doubts &= ~(uint32_t)HWPMU_VALUE_SWITCHED_OFF;
	return 0;
}

int hwp_witness_resume(struct hwp_witness *witness, struct hwpmu_error *err)
{
	int rc = hwp_sys_ioctl(hwp_held_fd(&witness->timer), HWP_IOC_ENABLE, 0);

	return rc < 0 ? hwp_counters_fail(err, rc, "start") : 0;
}

int hwp_counters_read_witnesses(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	for (size_t i = 0; i < counters->witnesses.count; i++) {
		struct hwp_witness *witness = &counters->witnesses.items[i];
		uint64_t time = 0;
		int rc = hwp_timer_read(hwp_held_fd(&witness->timer), &time);

		if (rc < 0)
			return hwp_counters_fail(err, rc, "read");
		for (size_t at = witness->first_group; at < witness->end_group; at++)
			if (!counters->groups.items[at].stays_on)
				counters->groups.items[at].now.expected += time - witness->time;
		witness->time = time;
	}
	return 0;
}
