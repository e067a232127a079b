/* Branches or ranges, summed over the regions of a view. */
#ifndef HWP_PROFILE_REPORT_EDGES_H
#define HWP_PROFILE_REPORT_EDGES_H

#include "profile/report/report.h"

#define HWP_ANY_MODULE HWP_NO_ID

/*
 * Fills an empty set with those of `all` that lie wholly in the module, under HWP_REGION_NONE.
 * False when out of memory.
 */
bool hwp_edges_merge(struct hwp_intern *merged, const struct hwp_intern *all,
		     const struct hwp_view *view, uint32_t module);

#endif
