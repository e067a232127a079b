/**
 * @file
 * What this process can use on this machine now, and what stands in the way of the rest.
 */
#ifndef HWPMU_DOCTOR_H
#define HWPMU_DOCTOR_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What the doctor checks. Later versions may add more. */
enum hwpmu_feature {
	HWPMU_FEATURE_TIMER = 1 << 0, /**< "timer": sampling by CPU time. */
	HWPMU_FEATURE_CORE = 1 << 1, /**< "core": the CPU's own counters. */
	HWPMU_FEATURE_IBS = 1 << 2, /**< "ibs": hwpmu_open_ibs(). */
	HWPMU_FEATURE_LBR = 1 << 3, /**< "lbr": hwpmu_open_lbr(). */
	HWPMU_FEATURE_MEMORY = 1 << 4, /**< "memory": hwpmu_open_memory(). */
	HWPMU_FEATURE_CQM = 1 << 5, /**< "cqm": cache monitoring. */
	HWPMU_FEATURE_IOMMU = 1 << 6, /**< "iommu": the IOMMU's counters. */
	HWPMU_FEATURE_24X7 = 1 << 7, /**< "24x7": POWER's 24x7 counters. */
	HWPMU_FEATURE_MODULE = 1 << 8, /**< "module": the hwpmu kernel module. */
};

/**
 * An #hwpmu_feature as static text, such as "ibs"; NULL for anything else. The features are the
 * lowest bits, without a gap, so the first bit that has no name ends the list.
 */
HWPMU_API const char *hwpmu_feature_name(uint32_t feature);

/** Options of hwpmu_doctor(). */
struct hwpmu_doctor_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t features; /**< #hwpmu_feature bits; all by default. */
};

/** Bits of hwpmu_finding::flags. */
enum hwpmu_finding_flag {
	HWPMU_FINDING_AVAILABLE = 1 << 0, /**< A trial open worked. */
	HWPMU_FINDING_SIMULATED = 1 << 1, /**< What opened is a simulated unit. */
	HWPMU_FINDING_USER_ONLY = 1 << 2, /**< It works, but the kernel may not be measured. */
};

/** The verdict on one feature. The library owns it, and may append fields. */
struct hwpmu_finding {
	uint32_t feature; /**< An #hwpmu_feature. */
	uint32_t flags; /**< #hwpmu_finding_flag bits. */
	uint32_t reason; /**< The #hwpmu_reason that an open gives; none if it is available. */
	int32_t code; /**< The negative errno that an open gives; 0 if it is available. */
	const char *name; /**< The feature's name. */
	const char *message; /**< What opened, or else the cause. */
	const char *remedy; /**< The smallest thing that would mend it; may be empty. */
	const struct hwpmu_error *error; /**< All that an open gives; NULL if it is available. */
};

/** Receives a finding, borrowed until it returns. Non-zero ends the checks. */
typedef int (*hwpmu_finding_fn)(const struct hwpmu_finding *finding, void *user);

/**
 * Tries each feature with its default options, and closes it again.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param fn,user The callback and its argument. With NULL, only the count is given.
 * @param[out] err Optional.
 * @return How many of the features tried are available; -EINVAL for bad options, or -ENOMEM.
 */
HWPMU_API int hwpmu_doctor(struct hwpmu_context *ctx, const struct hwpmu_doctor_opts *opts,
			   hwpmu_finding_fn fn, void *user, struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
