/* Each CPU's definitions of the metrics. The first row that has one of a core's traits holds. */
#ifndef HWP_HARDWARE_METRICS_TABLE_H
#define HWP_HARDWARE_METRICS_TABLE_H

#include "hardware/metrics/traits.h"

/* The texts are arrays, since each pointer would cost every program a relocation. */
struct hwp_input {
	uint32_t traits;
	char name[48];
	/* A config in hexadecimal, one of the kernel's generic names, or a name in the PMU's sysfs.
	 */
	char spelling[20];
	char pmu[24]; /* empty for the core's */
	bool is_rough; /* the formulas that use it only approximate their metric */
};

/* The formula of a metric, or of a term that others use; NULL if the core has none. */
const char *hwp_metric_formula(uint32_t traits, const char *name);
const struct hwp_input *hwp_metric_input(uint32_t traits, const char *name);

/* The kernel module behind an input's `pmu`. */
const char *hwp_metric_driver(const char *pmu);

#endif
