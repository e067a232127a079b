/* The hit and miss metrics of an IOMMU's caches. */
#include "core/parse.h"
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

const struct hwp_iommu_metric *hwp_iommu_metric_find(const char *name)
{
	for (size_t i = 0; i < HWP_LENGTH(metrics); i++)
		if (hwp_equal_nocase(metrics[i].name, name))
			return &metrics[i];
	return NULL;
}

static const char *look_up(const void *unused, const char *name)
{
	const struct hwp_iommu_metric *metric = hwp_iommu_metric_find(name);

	(void)unused;
	return metric ? metric->formula : NULL;
}

int hwp_iommu_metric_compile(const struct hwp_iommu_metric *metric, struct hwp_formula *out,
			     struct hwpmu_error *err)
{
	return hwp_formula_compile(metric->formula, look_up, NULL, out, err);
}

void hwp_iommu_metric_offer(struct hwp_suggest *suggest)
{
	for (size_t i = 0; i < HWP_LENGTH(metrics); i++)
		hwp_suggest_offer(suggest, metrics[i].name);
}
