/* What a search needs of the listing. */
#ifndef HWP_EVENT_LIST_H
#define HWP_EVENT_LIST_H

#include <hwpmu/event.h>

#include "core/error.h"

/* The doctor's name for the unit of this PMU, or "". */
const char *hwp_pmu_feature(const char *pmu);

/* Tracepoints too. It logs a warning for each kind of event that it can't give. */
int hwp_event_each_of_any_kind(struct hwpmu_context *ctx, hwpmu_named_event_fn fn, void *user,
			       struct hwpmu_error *err);

#endif
