/* Describing the machine that we run on. */
#ifndef HWP_STREAM_THIS_MACHINE_H
#define HWP_STREAM_THIS_MACHINE_H

#include "stream/description.h"

int hwp_describe_this_machine(struct hwp_description *description, const struct hwpmu_context *ctx,
			      struct hwpmu_error *err);

/* Does nothing for a PMU that is not here. */
int hwp_describe_local_pmu(struct hwp_description *description, const struct hwpmu_context *ctx,
			   const char *pmu, struct hwpmu_error *err);

#endif
