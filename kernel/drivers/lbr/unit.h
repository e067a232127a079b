/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the LBR driver's files share. */
#ifndef HWPMU_LBR_UNIT_H
#define HWPMU_LBR_UNIT_H

#include "lbr.h"

struct lbr_unit {
	const struct hwpmu_lbr_ops *ops;
	struct hwpmu_lbr_layout layout;
	struct hwpmu_pmu pmu;
	struct lbr_cpu __percpu *cpus; /* NULL without a sampling PMU */
};

/* Works out the layout from CPUID and the registers, or returns -ENODEV. */
int hwpmu_lbr_detect(const struct hwpmu_lbr_ops *ops, struct hwpmu_lbr_layout *layout);

/* Reads this CPU's stack into out, newest first. out has room for layout.depth entries. */
void hwpmu_lbr_read_stack(const struct lbr_unit *unit, struct perf_branch_stack *out);
void hwpmu_lbr_clear_stack(const struct lbr_unit *unit);

/* The filter register's value for a branch_sample_type, or -EOPNOTSUPP or -EINVAL. */
int hwpmu_lbr_filter(const struct hwpmu_lbr_layout *layout, u64 wanted, u64 *select);

/* Drops the entries and fields that the hardware's filter lets through against that request. */
void hwpmu_lbr_trim(u64 wanted, struct perf_branch_stack *stack);

int hwpmu_lbr_pmu_add(struct lbr_unit *unit, const struct hwpmu_device *device);
void hwpmu_lbr_pmu_remove(struct lbr_unit *unit);

#endif
