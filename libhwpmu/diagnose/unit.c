#include "diagnose/unit.h"

#include <string.h>

#include "core/parse.h"
#include "event/pmu.h"

int hwp_fail_cause(struct hwpmu_error *err, int code, struct hwp_cause cause)
{
	hwp_error_set(err, code, cause.reason, "%s", cause.message);
	hwp_remedy(err, "%s", cause.remedy);
	return code;
}

static int diagnose(const struct hwpmu_context *ctx,
		    struct hwp_cause (*why_missing)(const struct hwp_host *),
		    struct hwpmu_error *err)
{
	struct hwp_host host;
	int rc = hwp_host_read(ctx, &host, err);

	return rc < 0 ? rc : hwp_fail_cause(err, -ENODEV, why_missing(&host));
}

int hwp_diagnose_unit(const struct hwpmu_context *ctx, const struct hwp_unit *unit,
		      struct hwpmu_error *err)
{
	return diagnose(ctx, unit->why_missing, err);
}

bool hwp_lacks_core_pmu(const struct hwpmu_context *ctx)
{
	struct hwp_names names;
	bool lacks = hwp_pmu_cores(ctx, &names, NULL) == 0 && !names.count;

	hwp_names_free(&names);
	return lacks;
}

/* With any instance there, the name is at fault and not the machine: numbers can have gaps. */
static bool lacks_driver(const struct hwpmu_context *ctx, const struct hwp_driver *driver)
{
	struct hwp_names names;
	bool lacks = hwp_pmu_instances(ctx, driver->stock_name, &names, NULL) == 0 && !names.count;

	hwp_names_free(&names);
	return lacks;
}

/* `pmu` may have a wildcard in the place of an instance's number. */
static bool asks_for(const struct hwp_driver *driver, const char *pmu)
{
	return hwp_driver_names(driver, driver->stock_name, pmu) ||
	       (driver->is_numbered && driver->stock_name &&
		hwp_starts_with(pmu, driver->stock_name) && strchr(pmu, '*'));
}

int hwp_diagnose_missing_pmu(const struct hwpmu_context *ctx, const char *pmu,
			     struct hwpmu_error *err)
{
	if (hwp_starts_with(pmu, HWP_MODULE_PMU_PREFIX) && !hwp_host_has_module(ctx))
		return hwp_diagnose_missing(ctx, HWP_UNIT_MODULE, err);
	for (enum hwp_unit_id unit = 0; unit < HWP_UNIT_COUNT; unit++) {
		for (size_t i = 0; i < HWP_MAX_UNIT_DRIVERS; i++) {
			const struct hwp_driver *driver = &hwp_units[unit]->drivers[i];

			if (asks_for(driver, pmu) &&
			    (unit == HWP_UNIT_CORE ? hwp_lacks_core_pmu(ctx)
						   : lacks_driver(ctx, driver)))
				return diagnose(ctx,
						driver->why_missing ? driver->why_missing
								    : hwp_units[unit]->why_missing,
						err);
		}
	}
	return 0;
}
