/* The metrics and filters of Intel's IOMMU. */
#include <stdio.h>

#include "iommu/iommu.h"

/*
 * It counts look-ups where AMD's counts misses. A look-up may fall into one interval and its hit
 * into the next. Its context entries are what AMD calls device-table entries.
 */
#define CACHE(name, events)                                                           \
	{ name "_hits", "", events "_hit" },                                          \
		{ name "_misses", "", "max(" events "_lookup - " events "_hit, 0)" }, \
		{ name "_hit_rate", "ratio", "1 - " name "_miss_rate" },              \
	{                                                                             \
		name "_miss_rate", "ratio", name "_misses / " events "_lookup"        \
	}

static const struct hwp_iommu_metric metrics[] = {
	CACHE("tlb", "iotlb"),
	CACHE("dte", "ctxt_cache"),
	CACHE("pasid", "pasid_cache"),
};

static int refuse_match(const char *what, const char *remedy, const struct hwp_pmu *pmu,
			struct hwpmu_error *err)
{
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED, "%s can't be filtered by %s",
		      pmu->name, what);
	hwp_remedy(err, "%s", remedy);
	return -EOPNOTSUPP;
}

static int apply_match(const struct hwp_iommu_match *match, size_t kind, const struct hwp_pmu *pmu,
		       struct hwp_attr *attr, struct hwpmu_error *err)
{
	const char *name = kind == HWP_IOMMU_DEVID ? "filter_requester_id" : "filter_domain";
	struct hwp_field field;
	char enable[32];
	int rc;

	if (match->has_mask)
		return refuse_match(
			"a mask", "leave the mask out; Intel's IOMMU compares every bit", pmu, err);
	/* Linux passes 22 bits through, and does not say what the two above the PASID mean. */
	if (kind == HWP_IOMMU_PASID)
		return refuse_match("pasid here, since its register holds more than the PASID",
				    "give that register as filter_pasid in an event string, from "
				    "Intel's VT-d specification",
				    pmu, err);
	rc = hwp_pmu_field(pmu, name, &field, err);
	if (rc == 0)
		return refuse_match(kind == HWP_IOMMU_DEVID ? "device" : "domain",
				    "count the whole IOMMU; this one has no such filter", pmu, err);
	snprintf(enable, sizeof(enable), "%s_en", name);
	if (rc > 0)
		rc = hwp_pmu_set(pmu, name, match->value, attr, err);
	return rc < 0 ? rc : hwp_pmu_set(pmu, enable, 1, attr, err);
}

const struct hwp_iommu_vendor hwp_iommu_intel = {
	.name = "Intel",
	.driver = &hwp_unit_iommu.drivers[1],
	.device_prefix = "dmar",
	.requests = "iommu_requests",
	.metrics = metrics,
	.metric_count = HWP_LENGTH(metrics),
	.paired_endings = { "_lookup", "_hit" },
	.apply_match = apply_match,
};
