/* Opening the events that count nothing, and only serve to check the others. */
#include "core/context.h"
#include "counter/counters.h"
#include "os/cpu.h"
#include "os/timer_event.h"

/* Each takes a descriptor, and tens of microseconds to open. */
#define MAX_WATCH_EVENTS 16384

static struct hwp_attr inherited_as(const struct hwpmu_counters *counters)
{
	struct hwp_attr attr = hwp_timer_attr();

	attr.inherit = !counters->tid;
	attr.inherit_thread =
		attr.inherit && !counters->has_children && !counters->inherits_processes;
	return attr;
}

static int fail_if_short(int rc, struct hwpmu_error *err)
{
	return hwp_is_shortage(rc) ? hwp_counters_fail(err, rc, "open") : 0;
}

int hwp_counters_set_tripwire(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	return fail_if_short(hwp_tripwire_open(counters->ctx, &counters->tripwire), err);
}

static bool competes(const struct hwpmu_counters *counters, const struct hwp_group *group)
{
	for (size_t i = 0; i < group->length; i++)
		if (!counters->members.items[group->first + i].never_competes)
			return true;
	return false;
}

static int add_witness(struct hwpmu_counters *counters, int tid, size_t first_group,
		       struct hwpmu_error *err)
{
	struct hwp_attr attr = inherited_as(counters);
	int fd;

	if (!HWP_RESERVE(&counters->witnesses, counters->witnesses.count + 1))
		return hwp_fail_memory(err);
	attr.disabled = attr.enable_on_exec = counters->begins_at_exec;
	fd = hwp_perf_open(counters->ctx, &attr, (struct hwp_place){ tid, -1 }, -1);
	if (fd < 0)
		return fail_if_short(fd, err);
	counters->witnesses.items[counters->witnesses.count++] =
		(struct hwp_witness){ hwp_hold_event(fd), first_group, counters->groups.count };
	return 0;
}

int hwp_counters_guard_thread(struct hwpmu_counters *counters, int tid, size_t first_group,
			      struct hwpmu_error *err)
{
	bool needs_witness = false;
	int rc = 0;

	for (size_t i = first_group; rc == 0 && i < counters->groups.count; i++) {
		struct hwp_group *group = &counters->groups.items[i];

		group->stays_on = !competes(counters, group);
		needs_witness |= !group->stays_on;
		if (group->stays_on && !counters->begins_at_exec)
			rc = hwp_group_switch(counters, group, true, err);
	}
	return rc == 0 && needs_witness ? add_witness(counters, tid, first_group, err) : rc;
}

static bool counts_strays(const struct hwpmu_counters *counters)
{
	return counters->inherits_processes && !counters->has_children;
}

static int watch_threads(struct hwpmu_counters *counters, const struct hwp_ids *threads)
{
	const struct hwp_attr inherited = inherited_as(counters);
	struct hwp_cpuset cpus;
	uint64_t spare = 0, events = 0;
	int rc = hwp_cpus_online(counters->ctx, &cpus, NULL);

	if (rc == 0)
		rc = hwp_descriptors_free(&spare);
	if (rc < 0)
		return rc;
	HWP_FOR_EACH_CPU(cpu, &cpus)
		events += threads->count;
	if (events > HWP_MIN(spare / 2, MAX_WATCH_EVENTS))
		return -EMFILE;
	rc = hwp_exec_watch_open(&cpus, counts_strays(counters), &counters->execs);
	for (size_t i = 0; rc == 0 && i < threads->count; i++) {
		rc = hwp_exec_watch_add(counters->ctx, counters->execs, threads->items[i],
					&inherited);
		rc = rc == -ESRCH ? 0 : rc;
	}
	if (rc == 0)
		hwp_cpu_watch_begin(counters->ctx, &counters->cpu_watch, &cpus, HWP_CPU_ARRIVED);
	return rc;
}

void hwp_counters_watch_execs(struct hwpmu_counters *counters, const struct hwp_ids *threads)
{
	int rc;

	/* Our own exec is the end of the handle too. */
	if (counters->pid == counters->owner.pid && !counters->has_children &&
	    !counts_strays(counters))
		return;
	rc = watch_threads(counters, threads);
	if (rc == 0)
		return;
	hwp_exec_watch_close(counters->execs, true);
	counters->execs = NULL;
	/* A kernel without such an event has nothing to show. */
	if (rc != -ENOENT)
		counters->doubts |= HWPMU_VALUE_UNCHECKED;
}

/*
 * When a cgroup gets its first event on a CPU that is running it, its clock there jumps by the time
 * for which it had none, and that would pass for a wait for a counter. This event takes the jump.
 */
int hwp_counters_keep_cgroup_clock(struct hwpmu_counters *counters, struct hwp_place place,
				   struct hwpmu_error *err)
{
	const struct hwp_attr attr = hwp_timer_attr();
	struct hwp_held_list *clocks = &counters->cgroup_clocks;
	int fd;

	if (!HWP_RESERVE(clocks, clocks->count + 1))
		return hwp_fail_memory(err);
	fd = hwp_perf_open(counters->ctx, &attr, place, -1);
	if (fd < 0)
		return fail_if_short(fd, err);
	clocks->items[clocks->count++] = hwp_hold_event(fd);
	return 0;
}

void hwp_counters_drop_guards(struct hwpmu_counters *counters)
{
	for (size_t i = 0; i < counters->cgroup_clocks.count; i++)
		hwp_held_close(&counters->cgroup_clocks.items[i]);
	HWP_ARRAY_FREE(&counters->cgroup_clocks);
	while (counters->witnesses.count)
		hwp_held_close(&counters->witnesses.items[--counters->witnesses.count].timer);
	hwp_exec_watch_close(counters->execs, hwp_owner_is_caller(&counters->owner));
	counters->execs = NULL;
	counters->doubts = counters->cpu_watch.changes = 0;
}
