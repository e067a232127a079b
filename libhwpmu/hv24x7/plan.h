/* From the options of 24x7 counters to the events and formulas that they ask for. */
#ifndef HWP_HV24X7_PLAN_H
#define HWP_HV24X7_PLAN_H

#include "hv24x7/formula.h"
#include "hv24x7/machine.h"

#define HWP_24X7_MAX_NAMES 256

struct hwp_24x7_planned_event {
	char name[HWP_24X7_NAME_SIZE];
	uint32_t offset;
	uint32_t domains; /* a bit for each that it is counted in */
	bool is_input; /* only a formula asks for it */
};

struct hwp_24x7_metric {
	char name[HWP_24X7_NAME_SIZE];
	char unit[32];
	bool is_rate;
	const struct hwpmu_24x7_formula *traffic; /* if it is the library's count of bytes */
	struct hwp_formula formula;
	int events[HWP_FORMULA_MAX_INPUTS]; /* its inputs, as indexes into the plan's */
};

/* A zeroed one is empty. */
struct hwp_24x7_plan {
	HWP_ARRAY(struct hwp_24x7_planned_event) events;
	HWP_ARRAY(struct hwp_24x7_metric) metrics;
};

/* Free the plan after a failure too. */
int hwp_24x7_plan(const struct hwp_24x7_machine *machine, const struct hwpmu_24x7_opts *opts,
		  struct hwp_24x7_plan *plan, struct hwpmu_error *err);
void hwp_24x7_plan_free(struct hwp_24x7_plan *plan);

/* The scope of a total over these domains. */
enum hwpmu_scope hwp_24x7_scope(uint32_t domains);

#endif
