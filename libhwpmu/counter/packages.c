/* Noticing that a PMU has gained hardware, as it does when a package's first CPU comes online. */
#include <string.h>

#include "counter/counters.h"
#include "event/pmu.h"
#include "hardware/unit.h"
#include "os/cpu.h"

#define MAX_LIST_BYTES 4096

int hwp_counters_note_shared(struct hwpmu_counters *counters, const struct hwp_event *event,
			     struct hwpmu_error *err)
{
	struct hwp_shared_pmu pmu = { .cpus = hwp_cpuset_count(&event->cpus) };

	if (hwp_pmu_has_quirk(event->pmu, HWP_QUIRK_SHARED))
		return 0;
	for (size_t i = 0; i < counters->shared_pmus.count; i++)
		if (strcmp(counters->shared_pmus.items[i].name, event->pmu) == 0)
			return 0;
	hwp_copy_string(pmu.name, sizeof(pmu.name), event->pmu);
	return HWP_PUSH(&counters->shared_pmus, pmu) ? 0 : hwp_fail_memory(err);
}

/* Which CPU stands for a package changes as they come and go. True too if it can't be read. */
HWP_NOINLINE static bool has_grown(const struct hwpmu_context *ctx,
				   const struct hwp_shared_pmu *pmu)
{
	char list[MAX_LIST_BYTES];
	struct hwp_cpuset cpus;
	struct hwp_path path;

	hwp_path(&path, ctx, HWP_PMU_FOLDER "/%s/cpumask", pmu->name);
	return hwp_file_read_line(path.text, list, sizeof(list)) < 0 ||
	       hwp_cpuset_parse(list, &cpus, NULL) < 0 || hwp_cpuset_count(&cpus) > pmu->cpus;
}

/* False if the CPU that came has gone again, so that nothing tells its package. */
HWP_NOINLINE static bool admit_new_cpus(struct hwpmu_counters *counters)
{
	struct hwp_cpuset known = counters->cpu_watch.cpus, online;

	if (hwp_cpus_online(counters->ctx, &online, NULL) < 0)
		return false;
	HWP_FOR_EACH_CPU(cpu, &online)
		hwp_cpuset_add(&known, cpu);
	if (hwp_cpuset_count(&known) == hwp_cpuset_count(&counters->cpu_watch.cpus))
		return false;
	hwp_cpu_watch_begin(counters->ctx, &counters->cpu_watch, &known, HWP_CPU_ARRIVED);
	return true;
}

bool hwp_counters_miss_package(struct hwpmu_counters *counters)
{
	if (hwp_cpu_watch_look(counters->ctx, &counters->cpu_watch)) {
		counters->has_new_cpus = true;
		if (!admit_new_cpus(counters))
			return true;
	}
	/* At each check from then on, since a CPU is online before the drivers hear of it. */
	for (size_t i = 0; counters->has_new_cpus && i < counters->shared_pmus.count; i++)
		if (has_grown(counters->ctx, &counters->shared_pmus.items[i]))
			return true;
	return false;
}
