/**
 * @file
 * Metrics: quantities that follow from events, such as "ipc". Counters take them by name.
 */
#ifndef HWPMU_METRIC_H
#define HWPMU_METRIC_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of hwpmu_metric::flags. */
enum hwpmu_metric_flag {
	HWPMU_METRIC_AVAILABLE = 1 << 0, /**< The kernel shows the PMUs and events that it needs. */
	HWPMU_METRIC_SHARED = 1 << 1, /**< It is measured for the whole machine only. */
	HWPMU_METRIC_TOPDOWN = 1 << 2, /**< It is one of top-down's shares, which add up to 1. */
};

/** A metric, as this CPU defines it. */
struct hwpmu_metric {
	const char *name; /**< As it is written in a list of events. */
	const char *unit; /**< Such as "ratio", for a share from 0 to 1. */
	const char *description; /**< One line. */
	/** Where a hybrid CPU's cores differ, it is "cpu_atom: FORMULA; cpu_core: FORMULA". */
	const char *formula;
	/** Its inputs as a list that counters take, with a comma and a space between two. */
	const char *events;
	uint32_t flags; /**< #hwpmu_metric_flag bits. */
	uint32_t reserved; /**< Zero. */
};

/** Receives a metric, which lasts until it returns. Non-zero stops the walk. */
typedef int (*hwpmu_metric_fn)(const struct hwpmu_metric *metric, void *user);

/**
 * Calls `fn` for each metric that is defined for this CPU, available or not. It opens no event.
 * @return How many it gave; -EINVAL without `fn`, -ENOMEM, or the error of reading sysfs.
 */
HWPMU_API int hwpmu_metric_iter(struct hwpmu_context *ctx, hwpmu_metric_fn fn, void *user,
				struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
