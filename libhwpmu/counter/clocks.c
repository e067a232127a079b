/*
 * The kernel's two clocks run in user space and in the kernel alike, whatever their modifiers say.
 * One side's time is estimated by sharing out the whole as the scheduler's accounts do.
 */
#include <math.h>

#include "counter/counters.h"

/* Another process's accounts come in four numbers, each in steps of 10 ms. */
#define ROUNDING_NS 40000000

enum hwp_clock_side hwp_clock_side(const struct hwp_attr *attr, enum hwpmu_scope scope)
{
	bool is_task = scope == HWPMU_SCOPE_THREAD || scope == HWPMU_SCOPE_PROCESS;

	if (!hwp_attr_is_clock(attr))
		return HWP_CLOCK_WHOLE;
	if (attr->exclude_host || (attr->exclude_idle && !is_task && scope != HWPMU_SCOPE_CGROUP))
		return HWP_CLOCK_UNKNOWN;
	if (!attr->exclude_user && !attr->exclude_kernel)
		return HWP_CLOCK_WHOLE;
	if (!is_task || (attr->exclude_user && attr->exclude_kernel))
		return HWP_CLOCK_UNKNOWN;
	return attr->exclude_kernel ? HWP_CLOCK_USER : HWP_CLOCK_KERNEL;
}

void hwp_clocks_read_accounts(struct hwpmu_counters *counters)
{
	struct hwp_accounts *now = &counters->accounts;

	if (counters->splits_clocks && !counters->has_more_pids)
		now->are_known = hwp_task_cpu_times(counters->ctx, counters->pid, counters->tid,
						    counters->has_children, &now->times) == 0;
}

void hwp_clock_withhold(struct hwpmu_value *value)
{
	value->status = HWPMU_STATUS_NOT_MEASURED;
	value->flags |= HWPMU_VALUE_UNSPLIT;
	value->value = NAN;
	value->count = 0;
	value->coverage = 0;
}

void hwp_clock_split(const struct hwpmu_counters *counters, struct hwp_total *total,
		     enum hwp_since since)
{
	const struct hwp_accounts *from = &counters->accounts_since[since];
	const struct hwp_accounts *to = &counters->accounts;
	struct hwpmu_value *value = &total->values[since];
	double user = (double)to->times.user - (double)from->times.user;
	double kernel = (double)to->times.kernel - (double)from->times.kernel;
	double whole = (double)value->count, accounted = user + kernel;

	if (value->status == HWPMU_STATUS_NOT_MEASURED)
		return;
	/* Accounts of much more or less time than the clock's are of other work. */
	if (total->side == HWP_CLOCK_UNKNOWN ||
	    (value->count && (!from->are_known || !to->are_known || user < 0 || kernel < 0 ||
			      accounted < whole / 2 || accounted > whole * 2 + ROUNDING_NS))) {
		hwp_clock_withhold(value);
		return;
	}
	if (!value->count)
		return;
	value->count =
		(uint64_t)(whole * (total->side == HWP_CLOCK_USER ? user : kernel) / accounted);
	value->value = (double)value->count * total->scale;
	value->status = HWP_MAX(value->status, HWPMU_STATUS_ESTIMATED);
	value->flags |= HWPMU_VALUE_SPLIT;
	value->flags |= total->side == HWP_CLOCK_USER ? HWPMU_VALUE_USER_ONLY : 0;
}
