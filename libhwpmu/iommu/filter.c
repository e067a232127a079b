/* Filters by device, PASID and domain. */
#include <string.h>

#include "core/parse.h"
#include "iommu/iommu.h"

#define MAX_FILTER 512

const char *const hwp_iommu_value_names[HWP_IOMMU_MATCHES] = { "devid", "pasid", "domid" };
const char *const hwp_iommu_mask_names[HWP_IOMMU_MATCHES] = { "devid_mask", "pasid_mask",
							      "domid_mask" };

static int set_once(const char *name, const char *text, bool *is_set, uint64_t *out,
		    struct hwpmu_error *err)
{
	if (*is_set)
		return hwp_fail_input(err, "the filter gives %s twice", name);
	if (!hwp_parse_u64(text, 0, out))
		return hwp_fail_input(err, "the filter's %s is '%s', not a decimal or 0x number",
				      name, text);
	*is_set = true;
	return 0;
}

static int parse_term(char *term, struct hwp_iommu_filter *filter, struct hwpmu_error *err)
{
	char *value = strchrnul(term, '=');

	if (*value)
		*value++ = '\0';
	term = hwp_trim(term);
	for (size_t i = 0; i < HWP_IOMMU_MATCHES; i++) {
		struct hwp_iommu_match *match = &filter->matches[i];

		if (hwp_equal_nocase(term, hwp_iommu_value_names[i]))
			return set_once(term, value, &match->has_value, &match->value, err);
		if (hwp_equal_nocase(term, hwp_iommu_mask_names[i]))
			return set_once(term, value, &match->has_mask, &match->mask, err);
	}
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT, "the filter has no field '%s'", term);
	hwp_remedy(err, "use devid, pasid and domid, each with an optional _mask");
	return -EINVAL;
}

int hwp_iommu_filter_parse(const char *text, struct hwp_iommu_filter *out, struct hwpmu_error *err)
{
	char copy[MAX_FILTER], *rest = copy;
	int rc = 0;

	*out = (struct hwp_iommu_filter){ 0 };
	if (!hwp_copy_string(copy, sizeof(copy), text ? text : ""))
		return hwp_fail_limit(err, "a filter has at most %d bytes", MAX_FILTER - 1);
	for (char *term; rc == 0 && (term = strsep(&rest, ","));)
		if (*hwp_skip_space(term))
			rc = parse_term(term, out, err);
	return rc;
}

int hwp_iommu_filter_apply(const struct hwp_iommu_vendor *vendor,
			   const struct hwp_iommu_filter *filter, const struct hwp_pmu *pmu,
			   struct hwp_attr *attr, struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < HWP_IOMMU_MATCHES; i++) {
		if (filter->matches[i].has_value)
			rc = vendor->apply_match(&filter->matches[i], i, pmu, attr, err);
		else if (filter->matches[i].has_mask)
			rc = hwp_fail_input(err, "the filter has %s but no %s",
					    hwp_iommu_mask_names[i], hwp_iommu_value_names[i]);
	}
	return rc;
}
