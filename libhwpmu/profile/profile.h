/* What tables and exports need of a profile. */
#ifndef HWP_PROFILE_PROFILE_H
#define HWP_PROFILE_PROFILE_H

#include "profile/report/report.h"

/* The samples so far, with at least this detail. The caller releases the report. */
int hwp_profile_report(struct hwpmu_profile *profile, enum hwp_detail detail,
		       struct hwp_report **out, struct hwpmu_error *err);

#endif
