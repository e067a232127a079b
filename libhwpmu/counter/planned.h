/* The totals of the metrics that a list of events names. */
#ifndef HWP_COUNTER_PLANNED_H
#define HWP_COUNTER_PLANNED_H

#include "counter/counters.h"
#include "metric/plan.h"

/* Takes the plan's refusal over, if it has one. */
int hwp_counters_add_planned(struct hwpmu_counters *counters, struct hwp_planned_metric *planned,
			     enum hwpmu_scope scope, struct hwpmu_error *err);

/* After the opens: a metric is refused for the same cause as any of its inputs. */
int hwp_counters_pass_refusals_on(struct hwpmu_counters *counters, struct hwpmu_error *err);

/* Ties the groups that count one task from `first_group` on to their like on other kinds of core.
 */
void hwp_counters_join_bundles(struct hwpmu_counters *counters, size_t first_group);

#endif
