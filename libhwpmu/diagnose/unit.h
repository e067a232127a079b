/* Why a unit is not there. The doctor and every failed open take their words from here. */
#ifndef HWP_DIAGNOSE_UNIT_H
#define HWP_DIAGNOSE_UNIT_H

#include "hardware/unit.h"

/* Sets `err` to a descriptor's cause; returns `code`. */
int hwp_fail_cause(struct hwpmu_error *err, int code, struct hwp_cause cause);

/*
 * For a unit whose PMU or files were not found: sets the cause and the remedy. Returns -ENODEV, or
 * the error of reading the machine.
 */
int hwp_diagnose_unit(const struct hwpmu_context *ctx, const struct hwp_unit *unit,
		      struct hwpmu_error *err);

static inline int hwp_diagnose_missing(const struct hwpmu_context *ctx, enum hwp_unit_id unit,
				       struct hwpmu_error *err)
{
	return hwp_diagnose_unit(ctx, hwp_units[unit], err);
}

/* The same for a PMU that an event names; 0, with `err` untouched, unless its unit is missing. */
int hwp_diagnose_missing_pmu(const struct hwpmu_context *ctx, const char *pmu,
			     struct hwpmu_error *err);

/* False if that can't be told. */
bool hwp_lacks_core_pmu(const struct hwpmu_context *ctx);

#endif
