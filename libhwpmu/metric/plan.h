/* From the metrics in a list of events to the groups of events that count them. */
#ifndef HWP_METRIC_PLAN_H
#define HWP_METRIC_PLAN_H

#include "metric/definition.h"

struct hwp_planned_metric {
	char name[sizeof(((struct hwp_event *)0)->name)]; /* as typed */
	unsigned item;
	struct hwp_definition definition; /* without variants if it is refused */
	struct hwpmu_error *refusal; /* why the machine lacks it; or NULL */
	unsigned kinds[HWP_MAX_CORE_KINDS]; /* hwp_event_core_kind() of each variant */
	int inputs[HWP_MAX_CORE_KINDS][HWP_MAX_METRIC_INPUTS]; /* items */
};

/* A zeroed one is empty. */
struct hwp_metric_plan {
	struct hwp_cores *cores;
	HWP_ARRAY(struct hwp_planned_metric) metrics;
	unsigned named_items; /* the later items are inputs that the list does not name */
};

enum hwp_plan_flag {
	HWP_PLAN_SKIP_LACKING = 1 << 0, /* a metric that the machine lacks gets a refusal */
	HWP_PLAN_ADD_USUAL = 1 << 1, /* adds those of the usual metrics that the machine has */
};

/* Replaces the list's metrics by their events. Free the plan after a failure too. */
int hwp_metrics_plan(const struct hwpmu_context *ctx, struct hwp_events *list, unsigned flags,
		     struct hwp_metric_plan *plan, struct hwpmu_error *err);
void hwp_metric_plan_free(struct hwp_metric_plan *plan);

#endif
