#ifndef HWP_IBS_FIND_H
#define HWP_IBS_FIND_H

#include <hwpmu/ibs.h>

#include "event/pmu.h"

/* The stock PMU of this name, such as "ibs_op", or else the module's. Returns 1, or 0 for none. */
int hwp_ibs_find(const struct hwpmu_context *ctx, const char *name, struct hwp_pmu *out,
		 struct hwpmu_error *err);

/* hwpmu_open_ibs() for the memory view, which leaves the registers out where they cost it more. */
int hwp_open_ibs_for_memory(struct hwpmu_context *ctx, const struct hwpmu_ibs_opts *opts,
			    uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err);

#endif
