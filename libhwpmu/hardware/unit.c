#include "hardware/unit.h"

#include <string.h>

#define ADDRESS(id, file) &hwp_unit_##file,

const struct hwp_unit *const hwp_units[HWP_UNIT_COUNT] = { HWP_EACH_UNIT(ADDRESS) };

/* PMUs that have quirks, and belong to no unit. */
static const struct hwp_driver other_drivers[] = {
	{ .stock_name = "kprobe", .quirks = HWP_QUIRK_NEEDS_PERFMON },
	{ .stock_name = "uprobe", .quirks = HWP_QUIRK_NEEDS_SYS_ADMIN },
	{ .stock_name = "hv_gpci", .quirks = HWP_QUIRK_SHARED },
	{ .stock_name = "armv*", .quirks = HWP_QUIRK_CORE },
	{ .stock_name = "cpum_cf", .quirks = HWP_QUIRK_CORE },
};

size_t hwp_pmu_family_length(const char *name)
{
	size_t length = strlen(name), end = length;

	while (end && name[end - 1] >= '0' && name[end - 1] <= '9')
		end--;
	return end < length && end && name[end - 1] == '_' ? end - 1 : end;
}

bool hwp_driver_names(const struct hwp_driver *driver, const char *name, const char *pmu)
{
	size_t same = 0;

	if (!name)
		return false;
	while (name[same] && name[same] == pmu[same])
		same++;
	if (name[same])
		return name[same] == '*';
	return !pmu[same] || (driver->is_numbered && hwp_pmu_family_length(pmu) == same);
}

static const struct hwp_driver *find(const struct hwp_driver *drivers, size_t count,
				     const char *pmu)
{
	for (const struct hwp_driver *driver = drivers; driver < drivers + count; driver++)
		if (hwp_driver_names(driver, driver->stock_name, pmu) ||
		    hwp_driver_names(driver, driver->module_name, pmu))
			return driver;
	return NULL;
}

const struct hwp_driver *hwp_driver_of(const char *pmu)
{
	static const struct hwp_driver plain;
	const struct hwp_driver *driver = find(other_drivers, HWP_LENGTH(other_drivers), pmu);

	for (size_t i = 0; !driver && i < HWP_UNIT_COUNT; i++)
		driver = find(hwp_units[i]->drivers, HWP_MAX_UNIT_DRIVERS, pmu);
	return driver ? driver : &plain;
}
