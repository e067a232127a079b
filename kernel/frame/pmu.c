// SPDX-License-Identifier: MIT OR GPL-2.0
/* Names PMUs, labels the simulated ones, and makes them safe to unload. */
#include <linux/device.h>

#include "../hwpmu.h"

static struct attribute *const simulated_attr = HWPMU_TEXT_ATTR(simulated, "1");

static int refuse_event(struct perf_event *event)
{
	return -ENOENT;
}

/*
 * Registering a name that is taken is a kernel warning, so look first. The bus that holds the names
 * is not exported; a PMU that accepts no event leads us to it. Probes run one at a time.
 */
static bool name_is_free(const char *name)
{
	static struct pmu scout;
	struct device *holder;
	bool is_free = false;

	memset(&scout, 0, sizeof(scout));
	scout.module = THIS_MODULE;
	scout.task_ctx_nr = perf_invalid_context;
	scout.event_init = refuse_event;
	if (perf_pmu_register(&scout, "hwpmu_scout", -1))
		return false;
	if (scout.dev) {
		holder = bus_find_device_by_name(scout.dev->bus, NULL, name);
		is_free = !holder;
		put_device(holder);
	}
	perf_pmu_unregister(&scout);
	return is_free;
}

static int gather_groups(struct hwpmu_pmu *pmu, bool simulated)
{
	int caps, groups;

	for (caps = 0; pmu->caps && pmu->caps[caps]; caps++) {
		if (WARN_ON(caps == HWPMU_PMU_MAX_CAPS))
			return -E2BIG;
		pmu->all_caps[caps] = pmu->caps[caps];
	}
	if (simulated)
		pmu->all_caps[caps++] = simulated_attr;
	pmu->all_caps[caps] = NULL;
	pmu->caps_group.name = "caps";
	pmu->caps_group.attrs = pmu->all_caps;

	for (groups = 0; pmu->groups && pmu->groups[groups]; groups++) {
		if (WARN_ON(groups == HWPMU_PMU_MAX_GROUPS))
			return -E2BIG;
		pmu->all_groups[groups] = pmu->groups[groups];
	}
	if (caps)
		pmu->all_groups[groups++] = &pmu->caps_group;
	pmu->all_groups[groups] = NULL;
	return 0;
}

/*
 * Before Linux 6.2 a task's perf context points at the PMU of the task's first event, and outlives
 * that event and this module. So let a built-in PMU be first.
 */
static int prepare_task_context(struct perf_event *event)
{
#ifdef HWPMU_HAVE_CONTEXT_PMU
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
	};
	struct task_struct *task = event->hw.target;
	struct perf_event *first;

	if (!task || event->parent || event->pmu->task_ctx_nr != perf_sw_context ||
	    READ_ONCE(task->perf_event_ctxp[perf_sw_context]))
		return 0;
	first = perf_event_create_kernel_counter(&attr, -1, task, NULL, NULL);
	if (IS_ERR(first))
		return PTR_ERR(first);
	perf_event_release_kernel(first);
#endif
	return 0;
}

static int event_init(struct perf_event *event)
{
	struct hwpmu_pmu *pmu = container_of(event->pmu, struct hwpmu_pmu, pmu);
	int ret;

	/* The core offers an event of unknown type to every PMU. */
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	ret = prepare_task_context(event);
	return ret ? ret : pmu->driver_event_init(event);
}

/* The core frees its multiplexing timers without stopping them; they outlast the last event. */
static void stop_multiplexing(struct pmu *pmu)
{
	int cpu;

	for_each_possible_cpu(cpu) {
#if defined(HWPMU_HAVE_CONTEXT_PMU)
		if (pmu->task_ctx_nr == perf_invalid_context)
			hrtimer_cancel(&per_cpu_ptr(pmu->pmu_cpu_context, cpu)->hrtimer);
#elif defined(HWPMU_HAVE_PMU_CONTEXT_TIMER)
		hrtimer_cancel(&per_cpu_ptr(pmu->cpu_pmu_context, cpu)->hrtimer);
#elif defined(HWPMU_HAVE_PMU_CONTEXT_POINTER)
		/* The kernel declares the wrong one of the two pointers as per-CPU. */
		struct perf_cpu_pmu_context *__percpu *contexts =
			(__force void __percpu *)pmu->cpu_pmu_context;

		hrtimer_cancel(&(*per_cpu_ptr(contexts, cpu))->hrtimer);
#else
#error "No probe finds this kernel's multiplexing timers, so unloading would not be safe"
#endif
	}
}

int hwpmu_pmu_register(struct hwpmu_pmu *pmu, const struct hwpmu_device *device,
		       const char *own_name, const char *stock_name)
{
	const char *name = own_name;
	int ret;

	ret = gather_groups(pmu, device->simulated);
	if (ret)
		return ret;
	if (device->stock_names && stock_name && name_is_free(stock_name))
		name = stock_name;
	if (strscpy(pmu->name, name, sizeof(pmu->name)) < 0)
		return -ENAMETOOLONG;
	if (pmu->pmu.event_init != event_init)
		pmu->driver_event_init = pmu->pmu.event_init;
	pmu->pmu.event_init = event_init;
	pmu->pmu.module = device->owner;
	pmu->pmu.attr_groups = pmu->all_groups;
	return perf_pmu_register(&pmu->pmu, pmu->name, -1);
}

void hwpmu_pmu_unregister(struct hwpmu_pmu *pmu)
{
	stop_multiplexing(&pmu->pmu);
	perf_pmu_unregister(&pmu->pmu);
}
