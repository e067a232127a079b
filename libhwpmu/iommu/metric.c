/* The hit and miss metrics of an IOMMU's caches. */
#include "core/parse.h"
#include "iommu/iommu.h"

const struct hwp_iommu_metric *hwp_iommu_metric_find(const struct hwp_iommu_vendor *vendor,
						     const char *name)
{
	for (size_t i = 0; i < vendor->metric_count; i++)
		if (hwp_equal_nocase(vendor->metrics[i].name, name))
			return &vendor->metrics[i];
	return NULL;
}

static const char *look_up(const void *vendor, const char *name)
{
	const struct hwp_iommu_metric *metric = hwp_iommu_metric_find(vendor, name);

	return metric ? metric->formula : NULL;
}

int hwp_iommu_metric_compile(const struct hwp_iommu_vendor *vendor,
			     const struct hwp_iommu_metric *metric, struct hwp_formula *out,
			     struct hwpmu_error *err)
{
	return hwp_formula_compile(metric->formula, look_up, vendor, out, err);
}

void hwp_iommu_metric_offer(const struct hwp_iommu_vendor *vendor, struct hwp_suggest *suggest)
{
	for (size_t i = 0; i < vendor->metric_count; i++)
		hwp_suggest_offer(suggest, vendor->metrics[i].name);
}
