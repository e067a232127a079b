#include "doctor/plain_unit.h"

#include <stdio.h>

#include "diagnose/unit.h"
#include "event/pmu.h"

int hwp_open_plain_unit(struct hwpmu_context *ctx, const struct hwp_unit *unit,
			struct hwpmu_counters **out, struct hwpmu_error *err)
{
	char event[256];
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = event);
	struct hwp_pmu pmu = { 0 };
	struct hwp_names names;
	int rc = hwp_pmu_of_driver(ctx, unit->drivers, &names, err);

	*out = NULL;
	if (rc == 0)
		rc = names.count ? hwp_pmu_open(ctx, names.items[0], &pmu, err)
				 : hwp_diagnose_unit(ctx, unit, err);
	hwp_names_free(&names);
	if (rc < 0)
		return rc;
	snprintf(event, sizeof(event), "%s/%s/", pmu.name, unit->trial_event);
	if (pmu.is_shared)
		opts.target.scope = HWPMU_SCOPE_MACHINE;
	return hwpmu_counters_open(ctx, &opts, out, err);
}
