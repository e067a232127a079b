/* The trial of a unit that is no more than a PMU with named events. */
#ifndef HWP_DOCTOR_PLAIN_UNIT_H
#define HWP_DOCTOR_PLAIN_UNIT_H

#include <hwpmu/counter.h>

#include "hardware/unit.h"

/* Opens the unit's `trial_event` on its first PMU, or says why there is none. */
int hwp_open_plain_unit(struct hwpmu_context *ctx, const struct hwp_unit *unit,
			struct hwpmu_counters **out, struct hwpmu_error *err);

#endif
