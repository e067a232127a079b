/* Finding the IOMMUs that have counters. */
#include <string.h>

#include "core/parse.h"
#include "diagnose/unit.h"
#include "iommu/iommu.h"

int hwp_iommus_list(const struct hwpmu_context *ctx, struct hwp_iommus *out,
		    struct hwpmu_error *err)
{
	struct hwp_names names;
	int rc = hwp_pmu_of_driver(ctx, hwp_iommu_intel.driver, &names, err);

	/* AMD's come last, since the module's simulated units imitate them. */
	out->vendor = names.count ? &hwp_iommu_intel : &hwp_iommu_amd;
	if (rc == 0 && !names.count) {
		hwp_names_free(&names);
		rc = hwp_pmu_of_driver(ctx, hwp_iommu_amd.driver, &names, err);
	}
	if (rc == 0 && !names.count)
		rc = hwp_diagnose_missing(ctx, HWP_UNIT_IOMMU, err);
	if (rc == 0 && !HWP_RESERVE(out, names.count))
		rc = hwp_fail_memory(err);
	for (size_t i = 0; rc == 0 && i < names.count; i++)
		rc = hwp_pmu_open(ctx, names.items[i], &out->items[out->count++], err);
	hwp_names_free(&names);
	return rc;
}

void hwp_iommu_describe(const struct hwp_pmu *pmu, struct hwpmu_iommu *out)
{
	const char *suffix = pmu->name + hwp_pmu_family_length(pmu->name);
	uint64_t number = 0;

	if (*suffix && !hwp_parse_u64(suffix + (*suffix == '_'), 10, &number))
		number = 0;
	*out = (struct hwpmu_iommu){ .size = sizeof(*out),
				     .number = (uint32_t)number,
				     .cpu = (uint32_t)HWP_MAX(hwp_cpuset_next(&pmu->cpus, 0), 0),
				     .simulated = pmu->simulated };
	hwp_copy_string(out->name, sizeof(out->name), pmu->name);
}

static int refuse_iommu(const struct hwp_iommus *iommus, const char *name, struct hwpmu_error *err)
{
	struct hwp_text known = { 0 };

	for (size_t i = 0; i < iommus->count; i++)
		hwp_text_printf(&known, "%s%s", i ? ", " : "", iommus->items[i].name);
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no IOMMU '%s' with counters",
		      name);
	if (known.data && !known.failed)
		hwp_remedy(err, "choose from %s", known.data);
	hwp_text_free(&known);
	return -ENOENT;
}

int hwp_iommus_select(struct hwp_iommus *iommus, const char *name, struct hwpmu_error *err)
{
	uint64_t number;
	bool by_number = hwp_parse_u64(name, 0, &number);
	char copy[128];
	const char *wanted;

	hwp_copy_string(copy, sizeof(copy), name);
	wanted = hwp_trim(copy);
	for (size_t i = 0; i < iommus->count; i++) {
		struct hwpmu_iommu iommu;

		hwp_iommu_describe(&iommus->items[i], &iommu);
		if (by_number ? iommu.number == number : hwp_equal_nocase(iommu.name, wanted)) {
			memmove(iommus->items, &iommus->items[i], sizeof(*iommus->items));
			iommus->count = 1;
			return 0;
		}
	}
	return refuse_iommu(iommus, wanted, err);
}

int hwpmu_iommu_iter(struct hwpmu_context *ctx, hwpmu_iommu_fn fn, void *user,
		     struct hwpmu_error *err)
{
	struct hwp_iommus iommus = { 0 };
	size_t given = 0;
	int rc;

	if (!fn)
		return hwp_fail_input(err, "the callback is NULL");
	rc = hwp_iommus_list(ctx, &iommus, err);
	while (rc == 0 && given < iommus.count) {
		struct hwpmu_iommu iommu;

		hwp_iommu_describe(&iommus.items[given++], &iommu);
		rc = fn(&iommu, user) != 0;
	}
	HWP_ARRAY_FREE(&iommus);
	return rc < 0 ? rc : (int)given;
}
