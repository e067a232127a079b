// SPDX-License-Identifier: MIT OR GPL-2.0
/* Checks IBS events as the stock driver does, but refuses options that it would ignore. */
#include "unit.h"

#define MAX_LATENCY 2048

static int check_filters(const struct perf_event_attr *attr)
{
	bool filters_mode = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;

	if (attr->config2 & ~IBS_CONFIG2_SOFTWARE_FILTER)
		return -EINVAL;
	if (attr->exclude_host || attr->exclude_guest || attr->exclude_idle)
		return -EINVAL;
	/* The hardware cannot filter by mode, so the stock driver too must be asked to. */
	return filters_mode && !attr->config2 ? -EINVAL : 0;
}

static int set_latency_filter(const struct ibs_unit *unit, struct perf_event *event)
{
	u64 latency = event->attr.config1;

	if (!latency)
		return 0;
	if (!unit->is_op || !(unit->caps & IBS_CAP_LOAD_LATENCY))
		return -EINVAL;
	if (latency < IBS_LATENCY_STEP || latency > MAX_LATENCY)
		return -EINVAL;
	event->hw.config |=
		OP_CTL_LATENCY_ENABLE | FIELD_PREP(OP_CTL_LATENCY, latency / IBS_LATENCY_STEP - 1);
	return 0;
}

/* The period is given either in the attribute or in the control register's own bits. */
static int set_period(const struct ibs_unit *unit, struct perf_event *event)
{
	struct hw_perf_event *hw = &event->hw;
	u64 in_config = ibs_period_in(unit, event->attr.config);

	if (in_config && (hw->sample_period || event->attr.freq) && !event->parent)
		return -EINVAL;
	if (in_config)
		event->attr.sample_period = hw->sample_period = in_config;
	if (!event->attr.freq) {
		hw->sample_period = round_down(hw->sample_period, IBS_PERIOD_STEP);
		if (hw->sample_period < unit->min_period)
			return -EINVAL;
	}
	return hw->sample_period ? 0 : -EINVAL;
}

int hwpmu_ibs_event_init(struct perf_event *event)
{
	struct ibs_unit *unit = ibs_unit_of(event);
	int ret;

	if (has_branch_stack(event))
		return -EOPNOTSUPP;
	if (event->attr.config & ~(unit->option_bits | unit->period_bits))
		return -EINVAL;
	event->hw.config = event->attr.config & unit->option_bits;
	ret = check_filters(&event->attr) ?: set_latency_filter(unit, event);
	ret = ret ?: set_period(unit, event);
	return ret ?: hwpmu_sampling_init(event, unit->min_period);
}

int hwpmu_ibs_check_period(struct perf_event *event, u64 period)
{
	if (event->attr.freq)
		return 0;
	return period < ibs_unit_of(event)->min_period || period % IBS_PERIOD_STEP ? -EINVAL : 0;
}
