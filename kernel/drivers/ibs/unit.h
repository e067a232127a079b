/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the IBS driver's files share. */
#ifndef HWPMU_IBS_UNIT_H
#define HWPMU_IBS_UNIT_H

#include "../../frame/sampling.h"
#include "ibs.h"

#define IBS_CONFIG2_SOFTWARE_FILTER BIT_ULL(0)

/* The fetch or the op half of the hardware, on every CPU. */
struct ibs_unit {
	struct hwpmu_pmu pmu;
	const struct hwpmu_ibs_ops *ops;
	struct ibs_cpu __percpu *cpus;
	u32 caps;
	bool is_op;
	bool published;
	enum hwpmu_ibs_register ctl;
	u64 enable_bit;
	u64 valid_bit;
	u64 period_bits;
	u64 option_bits; /* what attr.config may set, besides the period */
	u64 min_period;
	u64 max_period;

	struct attribute *formats[5];
	struct attribute *cap_files[4];
	struct attribute_group format_group;
	const struct attribute_group *groups[2];
};

static inline struct ibs_unit *ibs_unit_of(const struct perf_event *event)
{
	return container_of(event->pmu, struct ibs_unit, pmu.pmu);
}

static inline u64 ibs_period_in(const struct ibs_unit *unit, u64 ctl)
{
	/* Masked like this, the two registers have the same layout. */
	return hwpmu_ibs_op_period(ctl & unit->period_bits);
}

static inline u64 ibs_read(const struct ibs_unit *unit, enum hwpmu_ibs_register reg)
{
	return unit->ops->read(HWPMU_IBS_FIRST_MSR + reg);
}

/* Fills in the register layout and the sysfs files from unit->caps and unit->is_op. */
void hwpmu_ibs_describe(struct ibs_unit *unit);

int hwpmu_ibs_event_init(struct perf_event *event);
int hwpmu_ibs_check_period(struct perf_event *event, u64 period);

/* Reads the registers behind a valid ctl, and delivers the sample if the event may have it. */
void hwpmu_ibs_sample(const struct ibs_unit *unit, struct perf_event *event, u64 ctl,
		      struct perf_sample_data *data, struct pt_regs *regs);

/* Adds perf's own memory fields to an op sample. regs is indexed by hwpmu_ibs_register. */
void hwpmu_ibs_add_memory(u32 caps, const u64 *regs, u64 sample_type,
			  struct perf_sample_data *data);

#endif
