/* The metrics and filters of AMD's IOMMU. */
#include "iommu/iommu.h"

/* The TLB counts small pages (PTE) and large pages (PDE) apart. */
static const struct hwp_iommu_metric metrics[] = {
	{ "tlb_hits", "", "mem_iommu_tlb_pte_hit + mem_iommu_tlb_pde_hit" },
	{ "tlb_misses", "", "mem_iommu_tlb_pte_mis + mem_iommu_tlb_pde_mis" },
	{ "tlb_hit_rate", "ratio", "tlb_hits / (tlb_hits + tlb_misses)" },
	{ "tlb_miss_rate", "ratio", "tlb_misses / (tlb_hits + tlb_misses)" },
	{ "dte_hits", "", "mem_dte_hit" },
	{ "dte_misses", "", "mem_dte_mis" },
	{ "dte_hit_rate", "ratio", "dte_hits / (dte_hits + dte_misses)" },
	{ "dte_miss_rate", "ratio", "dte_misses / (dte_hits + dte_misses)" },
	{ "int_dte_hits", "", "int_dte_hit" },
	{ "int_dte_misses", "", "int_dte_mis" },
	{ "int_dte_hit_rate", "ratio", "int_dte_hits / (int_dte_hits + int_dte_misses)" },
	{ "int_dte_miss_rate", "ratio", "int_dte_misses / (int_dte_hits + int_dte_misses)" },
};

static int apply_match(const struct hwp_iommu_match *match, size_t kind, const struct hwp_pmu *pmu,
		       struct hwp_attr *attr, struct hwpmu_error *err)
{
	const char *mask = hwp_iommu_mask_names[kind];
	struct hwp_field field = { 0 };
	int rc = hwp_pmu_set(pmu, hwp_iommu_value_names[kind], match->value, attr, err);

	if (rc == 0)
		rc = hwp_pmu_field(pmu, mask, &field, err);
	if (rc < 0)
		return rc;
	/* The bits that are set in a mask are taken to be those compared. */
	return hwp_pmu_set(pmu, mask, match->has_mask ? match->mask : hwp_field_max(&field), attr,
			   err);
}

const struct hwp_iommu_vendor hwp_iommu_amd = {
	.name = "AMD",
	.driver = &hwp_unit_iommu.drivers[0],
	.device_prefix = "ivhd",
	.requests = "mem_trans_total",
	.metrics = metrics,
	.metric_count = HWP_LENGTH(metrics),
	.apply_match = apply_match,
};
