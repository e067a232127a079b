#include "hv24x7/pmu.h"

#include <inttypes.h>

#include "core/parse.h"
#include "diagnose/unit.h"
#include "event/pmu.h"

const char *hwp_24x7_path(struct hwp_path *path, const struct hwpmu_context *ctx, const char *pmu,
			  const char *file)
{
	return hwp_path(path, ctx, HWP_PMU_FOLDER "/%s/%s", pmu, file);
}

/* 1 or 0. A failure to look is not taken for absence. */
static int has_file(const struct hwpmu_context *ctx, const char *pmu, const char *file,
		    struct hwpmu_error *err)
{
	struct hwp_path path;
	struct stat status;
	int rc = hwp_sys_stat(hwp_24x7_path(&path, ctx, pmu, file), &status);

	if (rc < 0 && rc != -ENOENT)
		return hwp_fail_system(err, rc, "can't look at %s", path.text);
	return rc == 0;
}

int hwp_24x7_find_pmu(const struct hwpmu_context *ctx, const char **pmu, struct hwpmu_error *err)
{
	const struct hwp_driver *driver = hwp_unit_hv24x7.drivers;
	const char *const names[] = { driver->stock_name, driver->module_name };

	for (size_t i = 0; i < HWP_LENGTH(names); i++) {
		int rc = has_file(ctx, names[i], "", err);

		*pmu = names[i];
		if (rc != 0)
			return HWP_MIN(rc, 0);
	}
	return hwp_diagnose_missing(ctx, HWP_UNIT_24X7, err);
}

int hwp_24x7_is_simulated(const struct hwpmu_context *ctx, const char *pmu, struct hwpmu_error *err)
{
	return has_file(ctx, pmu, "caps/simulated", err);
}

int hwp_24x7_read_version(const struct hwpmu_context *ctx, const char *pmu, uint64_t *version,
			  struct hwpmu_error *err)
{
	struct hwp_path path;
	char text[32];
	bool negative;
	int rc;

	hwp_24x7_path(&path, ctx, pmu, "interface/catalog_version");
	rc = hwp_file_read_line(path.text, text, sizeof(text));
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);

	/* The kernel prints the unsigned version as a signed number. */
	negative = text[0] == '-';
	if (!hwp_parse_u64(text + negative, 10, version))
		return hwp_fail_data(err, "%s holds '%s', which is not a number", path.text, text);
	if (negative)
		*version = -*version;
	return 0;
}

int hwp_24x7_check_version(const struct hwpmu_context *ctx, const char *pmu, uint64_t version,
			   struct hwpmu_error *err)
{
	uint64_t now;
	int rc = hwp_24x7_read_version(ctx, pmu, &now, err);

	if (rc < 0 || now == version)
		return rc;
	hwp_error_set(err, -ESTALE, HWPMU_REASON_CHANGED,
		      "the 24x7 catalog changed from version %" PRIu64 " to %" PRIu64
		      ", as it can when firmware is updated or the partition moves",
		      version, now);
	hwp_remedy(err, "open it again, and any counters: offsets may now mean other events");
	return -ESTALE;
}
