/* What the files of the IOMMU unit share. */
#ifndef HWP_IOMMU_IOMMU_H
#define HWP_IOMMU_IOMMU_H

#include <hwpmu/iommu.h>

#include "core/suggest.h"
#include "event/pmu.h"
#include "metric/formula.h"

struct hwp_iommus {
	struct hwp_pmu *items;
	size_t count;
	size_t capacity;
	const struct hwp_iommu_vendor *vendor;
};

/* A stock driver's IOMMUs, or else the module's; at least one. Always HWP_ARRAY_FREE() it. */
int hwp_iommus_list(const struct hwpmu_context *ctx, struct hwp_iommus *out,
		    struct hwpmu_error *err);
/* Leaves the one of this name or number. */
int hwp_iommus_select(struct hwp_iommus *iommus, const char *name, struct hwpmu_error *err);
void hwp_iommu_describe(const struct hwp_pmu *pmu, struct hwpmu_iommu *out);

/* Leaves the one that serves the device, and describes it. */
int hwp_iommus_select_device(struct hwp_iommus *iommus, const char *device, struct hwpmu_iommu *out,
			     struct hwpmu_error *err);
/* Logs a warning if the kernel lets the device at this PCI address use physical addresses. */
void hwp_iommu_warn_if_bypassed(const struct hwpmu_context *ctx, const char *address);

enum {
	HWP_IOMMU_DEVID,
	HWP_IOMMU_PASID,
	HWP_IOMMU_DOMID,
	HWP_IOMMU_MATCHES
};

struct hwp_iommu_filter {
	struct hwp_iommu_match {
		bool has_value, has_mask;
		uint64_t value, mask;
	} matches[HWP_IOMMU_MATCHES];
};

extern const char *const hwp_iommu_value_names[HWP_IOMMU_MATCHES];
extern const char *const hwp_iommu_mask_names[HWP_IOMMU_MATCHES];

int hwp_iommu_filter_parse(const char *text, struct hwp_iommu_filter *out, struct hwpmu_error *err);
int hwp_iommu_filter_apply(const struct hwp_iommu_vendor *vendor,
			   const struct hwp_iommu_filter *filter, const struct hwp_pmu *pmu,
			   struct hwp_attr *attr, struct hwpmu_error *err);

struct hwp_iommu_metric {
	const char *name;
	const char *unit; /* empty for a count */
	const char *formula; /* of events and other metrics */
};

struct hwp_iommu_vendor {
	const char *name;
	const struct hwp_driver *driver;
	const char *device_prefix; /* of its entries in /sys/class/iommu */
	const char *requests; /* the event that counts every translation */
	const struct hwp_iommu_metric *metrics;
	size_t metric_count;
	/* If set, two events whose names differ only in these must count at the same times. */
	const char *paired_endings[2];
	/* The match has a value. */
	int (*apply_match)(const struct hwp_iommu_match *match, size_t kind,
			   const struct hwp_pmu *pmu, struct hwp_attr *attr,
			   struct hwpmu_error *err);
};

extern const struct hwp_iommu_vendor hwp_iommu_amd, hwp_iommu_intel;

/* NULL if the name is no metric's. */
const struct hwp_iommu_metric *hwp_iommu_metric_find(const struct hwp_iommu_vendor *vendor,
						     const char *name);
/* The inputs of `out` are events. Free it after a failure too. */
int hwp_iommu_metric_compile(const struct hwp_iommu_vendor *vendor,
			     const struct hwp_iommu_metric *metric, struct hwp_formula *out,
			     struct hwpmu_error *err);
void hwp_iommu_metric_offer(const struct hwp_iommu_vendor *vendor, struct hwp_suggest *suggest);

/* device.c: fails if its transfers reach the IOMMU under another id than its own. */
int hwp_iommu_check_own_id(const struct hwpmu_context *ctx, const char *address,
			   struct hwpmu_error *err);

#endif
