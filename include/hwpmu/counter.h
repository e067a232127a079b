/**
 * @file
 * Counting events. IOMMU and 24x7 counters are opened by their own calls, and give this handle.
 */
#ifndef HWPMU_COUNTER_H
#define HWPMU_COUNTER_H

#include <hwpmu/reading.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Events that are started, stopped and read together. One thread uses it at a time. */
struct hwpmu_counters;

/** Bits of hwpmu_counters_opts::flags. */
enum hwpmu_counters_flag {
	/** Always read by a system call, as where a hypervisor makes rdpmc slow. */
	HWPMU_COUNTERS_NO_RDPMC = 1 << 0,
	/**
	 * An event that the kernel refuses is not measured, and nor is a metric that the machine
	 * lacks. The open fails only if all are.
	 */
	HWPMU_COUNTERS_SKIP_REFUSED = 1 << 9,
	/** Adds IPC, the miss rate of branches, and caches' misses while counters are left. */
	HWPMU_COUNTERS_USUAL_METRICS = 1 << 20,
};

/** Options of hwpmu_counters_open(). */
struct hwpmu_counters_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_counters_flag bits. */
	/**
	 * Events in perf's syntax and metrics (see hwpmu_metric_iter()), separated by commas. Those
	 * in braces count at the same times. NULL means the usual eight, with
	 * #HWPMU_COUNTERS_SKIP_REFUSED.
	 */
	const char *events;
	/** Any text, which every row of a reading carries as the label "group"; optional. */
	const char *name;
	struct hwpmu_target target; /**< What to measure; the calling process by default. */
};

/**
 * Opens counters. They are stopped, unless the target has #HWPMU_TARGET_ON_EXEC.
 *
 * Where the kernel lets this user measure user space only, events without a u, k or h modifier are
 * narrowed to that, and their values have #HWPMU_VALUE_USER_ONLY.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param[out] out The counters, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL or -ENOENT for an event or target that is wrong, -EOPNOTSUPP or -ENODEV for a
 *	metric that the machine lacks, or the kernel's refusal.
 */
HWPMU_API int hwpmu_counters_open(struct hwpmu_context *ctx, const struct hwpmu_counters_opts *opts,
				  struct hwpmu_counters **out, struct hwpmu_error *err);

/**
 * Starts counting from zero, whether the counters were stopped or running.
 * @return 0, -EPERM in a forked child, or the error of a system call, which leaves them stopped.
 */
HWPMU_API int hwpmu_counters_start(struct hwpmu_counters *counters, struct hwpmu_error *err);

/**
 * Stops counting. The values stay as they are until the next start.
 * @return 0, also if they were stopped; -EPERM in a forked child, or the error of a system call.
 */
HWPMU_API int hwpmu_counters_stop(struct hwpmu_counters *counters, struct hwpmu_error *err);

/**
 * Reads the totals since the start, without allocating. Before the first start they are not
 * measured.
 * @param counters The counters, running or stopped.
 * @param[out] values One for each of hwpmu_counters_name()'s names, in order. Their
 *	units last until the counters are closed.
 * @param capacity The length of `values`; no more are written.
 * @param[out] err Optional.
 * @return How many values the counters have, -EPERM in a forked child, or the error of reading.
 */
HWPMU_API int hwpmu_counters_read(struct hwpmu_counters *counters, struct hwpmu_value *values,
				  size_t capacity, struct hwpmu_error *err);

/**
 * Reads the totals with the parts behind them (threads, CPUs, PMUs). Each row has its rate since
 * the last reading that was taken while the counters ran, or else since the start.
 * @param counters The counters, running or stopped.
 * @param[out] out The reading, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0, -ENOMEM, -EPERM in a forked child, or the error of reading.
 */
HWPMU_API int hwpmu_counters_reading(struct hwpmu_counters *counters, struct hwpmu_reading **out,
				     struct hwpmu_error *err);

/**
 * Tells why an event was left out; see #HWPMU_COUNTERS_SKIP_REFUSED.
 * @param counters The counters.
 * @param index Which value.
 * @param[out] err Optional; it gets the cause and the remedy.
 * @return 0 if the event is open, its refusal if not, or -EINVAL past the last.
 */
HWPMU_API int hwpmu_counters_check(const struct hwpmu_counters *counters, size_t index,
				   struct hwpmu_error *err);

/** The name of the value at `index`, which the counters own; NULL past the last. */
HWPMU_API const char *hwpmu_counters_name(const struct hwpmu_counters *counters, size_t index);

/** Closes the counters, or nothing for NULL. In a forked child the parent's go on counting. */
HWPMU_API void hwpmu_counters_close(struct hwpmu_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
