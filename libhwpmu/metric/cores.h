/* A machine's kinds of core. */
#ifndef HWP_METRIC_CORES_H
#define HWP_METRIC_CORES_H

#include "core/error.h"

#define HWP_MAX_CORE_KINDS 8

struct hwp_core {
	char pmu[64]; /* empty if the machine shows none */
	uint32_t traits; /* enum hwp_trait */
};

struct hwp_cores {
	const struct hwpmu_context *ctx;
	char cpu_name[96];
	size_t count; /* at least one */
	struct hwp_core items[HWP_MAX_CORE_KINDS];
};

int hwp_cores_read(const struct hwpmu_context *ctx, struct hwp_cores *out, struct hwpmu_error *err);

#endif
