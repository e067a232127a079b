/* A metric as one machine defines it: its formula on each kind of core, and the events behind that.
 */
#ifndef HWP_METRIC_DEFINITION_H
#define HWP_METRIC_DEFINITION_H

#include "event/event.h"
#include "event/metric_names.h"
#include "hardware/metrics/table.h"
#include "metric/cores.h"
#include "metric/formula.h"

#define HWP_MAX_METRIC_INPUTS 8

struct hwp_variant {
	const struct hwp_core *core;
	char *text; /* with its terms written out */
	struct hwp_formula formula;
	const struct hwp_input *inputs[HWP_MAX_METRIC_INPUTS];
};

/* A zeroed one is empty. */
struct hwp_definition {
	const struct hwp_metric_name *name;
	bool is_shared; /* its events are not the cores', and it has one variant */
	bool is_estimate; /* even if its inputs are exact */
	size_t count;
	struct hwp_variant variants[HWP_MAX_CORE_KINDS];
};

/* -EOPNOTSUPP if a core lacks it. It borrows `cores`. Free `out` after a failure too. */
int hwp_metric_define(const struct hwp_cores *cores, const struct hwp_metric_name *name,
		      struct hwp_definition *out, struct hwpmu_error *err);
void hwp_definition_free(struct hwp_definition *definition);

/* Appends the input's event on each of its PMUs; -ENODEV if the machine does not show it. */
int hwp_input_resolve(const struct hwp_cores *cores, const struct hwp_core *core,
		      const struct hwp_input *input, struct hwp_events *out,
		      struct hwpmu_error *err);

/* Writes it as a list of events would have it. */
void hwp_input_print(const struct hwp_core *core, bool is_hybrid, const struct hwp_input *input,
		     struct hwp_text *text);

/* Whether this result of the calls above only says that the machine lacks the metric. */
static inline bool hwp_metric_is_lacking(int rc)
{
	return rc == -EOPNOTSUPP || rc == -ENODEV;
}

#endif
