/* Runtimes that compile a function several times, each time better, mark the tier in its name. */
#ifndef HWP_PROFILE_TIERS_H
#define HWP_PROFILE_TIERS_H

#include "profile/report.h"

/* Gives the frames of a function that ran in several tiers one name; false when out of memory. */
bool hwp_tiers_merge(struct hwp_report *report);

#endif
