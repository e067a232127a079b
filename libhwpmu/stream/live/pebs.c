/*
 * When a CPU comes back online, as after a suspend, Linux forgets the size of its PEBS records, and
 * works it out again only once an event needs other fields than the last one there did. Until then,
 * Linux 7.3 drops every record. So an event that needs no fields runs there for a moment first.
 */
#include "hardware/unit.h"
#include "os/sys_task.h"
#include "stream/live/state.h"

/* So long that the primer takes no sample. */
#define PRIMER_PERIOD (UINT64_C(1) << 30)
#define PMU_TYPE_SHIFT 32
/* Linux 6.12 still takes records of another size than it expects. */
#define FIRST_TO_DROP HWP_LINUX(6, 13)

#if defined(__x86_64__) || defined(__i386__)
#define IS_X86 true
#else
#define IS_X86 false
#endif

bool hwp_live_event_uses_pebs(const struct hwp_live_event *event)
{
	return IS_X86 && hwp_live_event_samples(event) && event->attr.precise_ip &&
	       !event->may_starve &&
	       (event->event.has_cpus || hwp_pmu_has_quirk(event->event.pmu, HWP_QUIRK_CORE));
}

static const struct hwp_live_event *find_pebs_event(const struct hwp_live *live, int cpu)
{
	for (size_t i = 0; i < live->event_count; i++)
		if (hwp_live_event_uses_pebs(&live->events[i]) &&
		    hwp_live_event_exists_on(&live->events[i], cpu))
			return &live->events[i];
	return NULL;
}

/* The generic event for cycles, on the same kind of core. */
static uint64_t cycles_beside(const struct hwp_live_event *event)
{
	const struct hwp_attr *attr = &event->attr;

	if (attr->type == HWP_TYPE_HARDWARE || attr->type == HWP_TYPE_HW_CACHE)
		return attr->config >> PMU_TYPE_SHIFT << PMU_TYPE_SHIFT;
	return event->event.has_cpus ? (uint64_t)attr->type << PMU_TYPE_SHIFT : 0;
}

static bool run_primer(const struct hwp_live *live, const struct hwp_live_event *event,
		       struct hwp_place place)
{
	const struct hwp_attr attr = { .type = HWP_TYPE_HARDWARE,
				       .config = cycles_beside(event),
				       .sample_period = PRIMER_PERIOD,
				       .sample_type = HWPMU_FIELD_IP,
				       .precise_ip = 2,
				       .exclude_kernel = 1,
				       .exclude_hv = 1,
				       .exclude_guest = event->attr.exclude_guest };
	int fd = hwp_perf_open(live->stream->ctx, &attr, place, -1);

	hwp_sys_close(fd);
	return fd >= 0;
}

/* An ordinary user's events run only where their thread does. */
static bool prime_cpu(const struct hwp_live *live, const struct hwp_live_event *event, int cpu,
		      const struct hwp_cpuset *reachable)
{
	if (run_primer(live, event, (struct hwp_place){ -1, cpu }))
		return true;
	return hwp_cpuset_has(reachable, cpu) && hwp_sys_move_to_cpu(cpu) &&
	       run_primer(live, event, (struct hwp_place){ 0, cpu });
}

void hwp_live_prime_pebs(struct hwp_live *live, bool is_on_own_thread)
{
	struct hwp_cpuset reachable = { 0 };

	if (!find_pebs_event(live, -1) || hwp_linux_is_before(live->stream->ctx, FIRST_TO_DROP))
		return;
	hwp_cpu_watch_begin(live->stream->ctx, &live->pebs.cpus, &live->cpus,
			    HWP_CPU_LEFT | (live->has_listed_cpus ? 0 : HWP_CPU_ARRIVED));
	/* A filter may kill the process for a call that it does not expect. */
	if (is_on_own_thread && !hwp_sys_has_seccomp_filter())
		hwp_sys_allowed_cpus(&reachable);
	HWP_FOR_EACH_CPU(cpu, &live->cpus) {
		const struct hwp_live_event *event = find_pebs_event(live, cpu);

		if (event && hwp_cpu_has_returned(live->stream->ctx, cpu))
			live->pebs.is_in_doubt |= !prime_cpu(live, event, cpu, &reachable);
	}
}

bool hwp_live_may_drop_pebs(struct hwp_live *live)
{
	/* The other ways have no events on a CPU that arrives, and those of whole CPUs end there.
	 */
	bool follows_threads =
		live->attach == HWPMU_ATTACH_THREAD || live->attach == HWPMU_ATTACH_PER_THREAD;
	unsigned change = 0;

	if (!live->pebs.is_in_doubt && live->attach != HWPMU_ATTACH_PER_CPU)
		change = hwp_cpu_watch_look(live->stream->ctx, &live->pebs.cpus);
	live->pebs.is_in_doubt |= change == HWP_CPU_LEFT || (change && follows_threads);
	return live->pebs.is_in_doubt;
}
