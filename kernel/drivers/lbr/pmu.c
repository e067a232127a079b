// SPDX-License-Identifier: MIT OR GPL-2.0
/* hwpmu_lbr, a PMU that samples cycles with branch stacks, for hardware that is ours to write. */
#include "../../frame/sampling.h"
#include "unit.h"

#define MIN_PERIOD 32
#define MAX_PERIOD BIT_ULL(31)

struct lbr_cpu {
	struct perf_event *event;
	u64 programmed;
	union {
		struct perf_branch_stack stack;
		u8 room[sizeof(struct perf_branch_stack) +
			LBR_MAX_DEPTH * sizeof(struct perf_branch_entry)];
	};
};

static struct lbr_unit *unit_of(struct pmu *pmu)
{
	return container_of(pmu, struct lbr_unit, pmu.pmu);
}

static void set_recording(const struct lbr_unit *unit, u64 select, bool on)
{
	void (*write_msr)(u32 msr, u64 value) = unit->ops->sampling->write_msr;
	const struct hwpmu_lbr_layout *layout = &unit->layout;

	if (layout->kind == HWPMU_LBR_ARCH && on)
		select |= LBR_CTL_ENABLE;
	if (layout->select_msr)
		write_msr(layout->select_msr, select);
	if (layout->kind == HWPMU_LBR_LEGACY)
		write_msr(LBR_MSR_DEBUGCTL, on ? LBR_DEBUGCTL_ENABLE : 0);
	else if (layout->kind == HWPMU_LBR_AMD_V2)
		write_msr(LBR_MSR_AMD_DEBUG_CONFIG, on ? LBR_AMD_DEBUG_CONFIG_ENABLE : 0);
}

static void arm(const struct lbr_unit *unit, struct perf_event *event)
{
	struct lbr_cpu *cpu = this_cpu_ptr(unit->cpus);

	cpu->programmed = hwpmu_sampling_remaining(event, MIN_PERIOD, MAX_PERIOD);
	unit->ops->sampling->start_counter(cpu->programmed);
}

static void lbr_start(struct perf_event *event, int flags)
{
	struct lbr_unit *unit = unit_of(event->pmu);

	if (!(event->hw.state & PERF_HES_STOPPED))
		return;
	event->hw.state = 0;
	set_recording(unit, event->hw.config, has_branch_stack(event));
	arm(unit, event);
	perf_event_update_userpage(event);
}

static void lbr_stop(struct perf_event *event, int flags)
{
	struct lbr_unit *unit = unit_of(event->pmu);

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	hwpmu_sampling_stopped(event, unit->ops->sampling->stop_counter());
	set_recording(unit, 0, false);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static void lbr_update(struct perf_event *event)
{
	/* A sample's own reading is up to date, and an NMI may have interrupted one. */
	if (in_nmi() || (event->hw.state & (PERF_HES_STOPPED | PERF_HES_UPTODATE)))
		return;
	lbr_stop(event, PERF_EF_UPDATE);
	lbr_start(event, PERF_EF_RELOAD);
}

static int lbr_add(struct perf_event *event, int flags)
{
	struct lbr_unit *unit = unit_of(event->pmu);
	struct lbr_cpu *cpu = this_cpu_ptr(unit->cpus);

	if (cpu->event)
		return -ENOSPC;
	cpu->event = event;
	/* What is there belongs to whoever ran before. */
	hwpmu_lbr_clear_stack(unit);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		lbr_start(event, PERF_EF_RELOAD);
	return 0;
}

static void lbr_del(struct perf_event *event, int flags)
{
	lbr_stop(event, PERF_EF_UPDATE);
	this_cpu_ptr(unit_of(event->pmu)->cpus)->event = NULL;
	perf_event_update_userpage(event);
}

void hwpmu_lbr_interrupt(struct hwpmu_device *device, struct pt_regs *interrupted)
{
	struct lbr_unit *unit = device->driver_data;
	struct lbr_cpu *cpu = this_cpu_ptr(unit->cpus);
	struct perf_event *event = cpu->event;
	struct perf_sample_data data;

	if (!event || (event->hw.state & PERF_HES_STOPPED))
		return;
	event->hw.state = PERF_HES_UPTODATE;
	if (hwpmu_sampling_overflowed(event, cpu->programmed, MIN_PERIOD, &data)) {
		if (has_branch_stack(event)) {
			hwpmu_lbr_read_stack(unit, &cpu->stack);
			hwpmu_lbr_trim(event->attr.branch_sample_type, &cpu->stack);
			hwpmu_sampling_add_branches(event, &data, &cpu->stack);
		}
		hwpmu_sampling_deliver(event, &data, interrupted);
	}
	event->hw.state = 0;
	arm(unit, event);
}
EXPORT_SYMBOL_GPL(hwpmu_lbr_interrupt);

static int lbr_event_init(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	int ret = 0;

	if (!is_sampling_event(event) || attr->config || attr->config1 || attr->config2)
		return -EINVAL;
	if (attr->precise_ip)
		return -EOPNOTSUPP;
	if (has_branch_stack(event))
		ret = hwpmu_lbr_filter(&unit_of(event->pmu)->layout, attr->branch_sample_type,
				       &event->hw.config);
	return ret ?: hwpmu_sampling_init(event, MIN_PERIOD);
}

static ssize_t branches_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", unit_of(dev_get_drvdata(dev))->layout.depth);
}
static DEVICE_ATTR_RO(branches);

static struct attribute *caps[] = { &dev_attr_branches.attr, NULL };
static struct attribute *formats[] = { HWPMU_TEXT_ATTR(event, "config:0-7"), NULL };
static struct attribute *events[] = { HWPMU_TEXT_ATTR(lbr_cycles, "event=0x00"), NULL };
static const struct attribute_group format_group = { .name = "format", .attrs = formats };
static const struct attribute_group event_group = { .name = "events", .attrs = events };
static const struct attribute_group *groups[] = { &format_group, &event_group, NULL };

int hwpmu_lbr_pmu_add(struct lbr_unit *unit, const struct hwpmu_device *device)
{
	int ret;

	unit->cpus = hwpmu_alloc_percpu(struct lbr_cpu);
	if (!unit->cpus)
		return -ENOMEM;
	unit->pmu.groups = groups;
	unit->pmu.caps = caps;
	unit->pmu.pmu = (struct pmu){
		.task_ctx_nr = perf_sw_context,
		.event_init = lbr_event_init,
		.add = lbr_add,
		.del = lbr_del,
		.start = lbr_start,
		.stop = lbr_stop,
		.read = lbr_update,
	};
	/* Never "cpu": generic events would reach it, and nothing would say they are simulated. */
	ret = hwpmu_pmu_register(&unit->pmu, device, "hwpmu_lbr", NULL);
	if (ret)
		hwpmu_free_percpu(unit->cpus);
	return ret;
}

void hwpmu_lbr_pmu_remove(struct lbr_unit *unit)
{
	hwpmu_pmu_unregister(&unit->pmu);
	hwpmu_free_percpu(unit->cpus);
}
