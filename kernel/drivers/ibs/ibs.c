// SPDX-License-Identifier: MIT OR GPL-2.0
/* The IBS op and fetch PMUs: starting, stopping, and the NMI that may come at any point of either.
 */
#include <linux/jiffies.h>
#include <asm/nmi.h>

#include "unit.h"

#define NMI_NAME "hwpmu_ibs"
#define LATE_NMI_WINDOW HZ

/* Bits of ibs_cpu.state, each changed atomically. */
enum {
	IN_USE, /* an event owns the unit */
	SAMPLING, /* the NMI handler may take samples and re-arm */
	NMI_OWED, /* the unit was stopped, and may still raise one NMI */
};

struct ibs_cpu {
	unsigned long state;
	struct perf_event *event;
	unsigned long stopped_at;
};

/* Fetch, then op; NULL if the hardware lacks one. NMI handlers take no argument to find them by. */
static struct ibs_unit *units[2];

static void write_ctl(const struct ibs_unit *unit, u64 value)
{
	unit->ops->write(HWPMU_IBS_FIRST_MSR + unit->ctl, value);
}

/* How far the unit has counted. Once a sample is valid, the count field is no longer the count. */
static u64 count_in(const struct ibs_unit *unit, u64 ctl)
{
	if (ctl & unit->valid_bit)
		return ibs_period_in(unit, ctl);
	if (!unit->is_op)
		return FIELD_GET(FETCH_CTL_COUNT, ctl) * IBS_PERIOD_STEP;
	return unit->caps & IBS_CAP_READ_OP_COUNT ? FIELD_GET(OP_CTL_COUNT, ctl) : 0;
}

static void arm(const struct ibs_unit *unit, struct perf_event *event)
{
	u64 period = hwpmu_sampling_remaining(event, unit->min_period, unit->max_period);
	u64 ctl = event->hw.config;

	period = round_up(period, IBS_PERIOD_STEP);
	ctl |= (period / IBS_PERIOD_STEP & IBS_CTL_PERIOD) | (period & OP_CTL_LONG_PERIOD);
	/* Some fetch units reset their count only when the enable bit rises. */
	if (!unit->is_op)
		write_ctl(unit, ctl);
	write_ctl(unit, ctl | unit->enable_bit);
}

static void ibs_start(struct perf_event *event, int flags)
{
	struct ibs_unit *unit = ibs_unit_of(event);

	if (!(event->hw.state & PERF_HES_STOPPED))
		return;
	event->hw.state = 0;
	/* A sample latched for the previous owner must be gone before the handler may look. */
	write_ctl(unit, 0);
	set_bit(SAMPLING, &this_cpu_ptr(unit->cpus)->state);
	arm(unit, event);
	perf_event_update_userpage(event);
}

static void ibs_stop(struct perf_event *event, int flags)
{
	struct ibs_unit *unit = ibs_unit_of(event);
	struct ibs_cpu *cpu = this_cpu_ptr(unit->cpus);
	u64 ctl;

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	/*
	 * In this order every NMI is claimed, and none can re-arm the unit behind our back. If one
	 * comes in between, the debt is made good below, because disabling may raise another.
	 */
	cpu->stopped_at = jiffies;
	set_bit(NMI_OWED, &cpu->state);
	clear_bit(SAMPLING, &cpu->state);
	ctl = ibs_read(unit, unit->ctl);
	/* Erratum 420: clear the period first, and the enable bit in a second write. */
	write_ctl(unit, ctl & ~unit->period_bits & ~unit->valid_bit);
	set_bit(NMI_OWED, &cpu->state);
	write_ctl(unit, 0);

	hwpmu_sampling_stopped(event, count_in(unit, ctl));
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int ibs_add(struct perf_event *event, int flags)
{
	struct ibs_cpu *cpu = this_cpu_ptr(ibs_unit_of(event)->cpus);

	if (test_and_set_bit(IN_USE, &cpu->state))
		return -ENOSPC;
	cpu->event = event;
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		ibs_start(event, PERF_EF_RELOAD);
	return 0;
}

static void ibs_del(struct perf_event *event, int flags)
{
	struct ibs_cpu *cpu = this_cpu_ptr(ibs_unit_of(event)->cpus);

	ibs_stop(event, PERF_EF_UPDATE);
	cpu->event = NULL;
	clear_bit_unlock(IN_USE, &cpu->state);
	perf_event_update_userpage(event);
}

/* The count of a running unit cannot be taken without racing the NMI that resets it. */
static void ibs_update(struct perf_event *event)
{
	if (in_nmi() || (event->hw.state & PERF_HES_STOPPED))
		return;
	ibs_stop(event, PERF_EF_UPDATE);
	ibs_start(event, PERF_EF_RELOAD);
}

static bool take_sample(struct ibs_unit *unit, struct pt_regs *regs)
{
	struct ibs_cpu *cpu = this_cpu_ptr(unit->cpus);
	struct perf_sample_data data;
	u64 ctl;

	if (!test_bit(SAMPLING, &cpu->state))
		return false;
	ctl = ibs_read(unit, unit->ctl);
	if (!(ctl & unit->valid_bit))
		return false;
	if (hwpmu_sampling_overflowed(cpu->event, ibs_period_in(unit, ctl), unit->min_period,
				      &data))
		hwpmu_ibs_sample(unit, cpu->event, ctl, &data, unit->ops->interrupted(regs));
	arm(unit, cpu->event);
	perf_event_update_userpage(cpu->event);
	return true;
}

/* A debt lapses, so that it cannot swallow somebody else's NMI much later. */
static bool settle_late_nmi(struct ibs_unit *unit)
{
	struct ibs_cpu *cpu = this_cpu_ptr(unit->cpus);

	return test_and_clear_bit(NMI_OWED, &cpu->state) &&
	       jiffies - cpu->stopped_at <= LATE_NMI_WINDOW;
}

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	int i, handled = 0;

	for (i = 0; i < ARRAY_SIZE(units); i++)
		handled += units[i] && take_sample(units[i], regs);
	/* One NMI settles one debt: the other unit's may still be on its way. */
	for (i = 0; i < ARRAY_SIZE(units) && !handled; i++)
		handled = units[i] && settle_late_nmi(units[i]);
	return handled;
}

static void free_units(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(units); i++) {
		if (units[i])
			hwpmu_free_percpu(units[i]->cpus);
		hwpmu_free(units[i]);
		units[i] = NULL;
	}
}

static int create_unit(const struct hwpmu_ibs_ops *ops, bool is_op)
{
	struct ibs_unit *unit;
	u32 caps = ops->caps();

	if (!(caps & (is_op ? IBS_CAP_OP : IBS_CAP_FETCH)))
		return 0;
	unit = units[is_op] = hwpmu_zalloc(sizeof(*unit));
	if (!unit)
		return -ENOMEM;
	unit->ops = ops;
	unit->caps = caps;
	unit->is_op = is_op;
	unit->pmu.pmu = (struct pmu){
		/* Linux 6.1 has room for only one PMU in the hardware context. */
		.task_ctx_nr = perf_sw_context,
		.event_init = hwpmu_ibs_event_init,
		.add = ibs_add,
		.del = ibs_del,
		.start = ibs_start,
		.stop = ibs_stop,
		.read = ibs_update,
		.check_period = hwpmu_ibs_check_period,
	};
	hwpmu_ibs_describe(unit);
	unit->cpus = hwpmu_alloc_percpu(struct ibs_cpu);
	return unit->cpus ? 0 : -ENOMEM;
}

/* A PMU that has been published may have events, so the other's failure does not withdraw it. */
static int publish_units(const struct hwpmu_device *device)
{
	static const char *const own_names[] = { "hwpmu_ibs_fetch", "hwpmu_ibs_op" };
	static const char *const stock_names[] = { "ibs_fetch", "ibs_op" };
	bool any = false;
	int i, ret = -ENODEV;

	for (i = 0; i < ARRAY_SIZE(units); i++) {
		if (!units[i])
			continue;
		ret = hwpmu_pmu_register(&units[i]->pmu, device, own_names[i], stock_names[i]);
		if (ret)
			pr_notice("%s did not register: %pe\n", own_names[i], ERR_PTR(ret));
		units[i]->published = !ret;
		any |= !ret;
	}
	return any ? 0 : ret;
}

static int ibs_probe(struct hwpmu_device *device)
{
	int ret;

	if (units[0] || units[1])
		return -EBUSY;
	ret = create_unit(device->ops, false) ?: create_unit(device->ops, true);
	if (ret)
		goto free;
	ret = register_nmi_handler(NMI_LOCAL, handle_nmi, 0, NMI_NAME);
	if (ret)
		goto free;
	ret = publish_units(device);
	if (!ret)
		return 0;
	unregister_nmi_handler(NMI_LOCAL, NMI_NAME);
free:
	free_units();
	return ret;
}

static void ibs_remove(struct hwpmu_device *device)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(units); i++) {
		if (units[i] && units[i]->published)
			hwpmu_pmu_unregister(&units[i]->pmu);
	}
	unregister_nmi_handler(NMI_LOCAL, NMI_NAME);
	free_units();
}

const struct hwpmu_driver hwpmu_ibs_driver = {
	.probe = ibs_probe,
	.remove = ibs_remove,
};
