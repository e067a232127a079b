/**
 * @file
 * The machine's PMUs and events, and what an event's name means to the kernel.
 *
 * The records are the library's, and last until the callback returns; non-zero from a callback
 * stops the walk. No call opens an event.
 */
#ifndef HWPMU_EVENT_H
#define HWPMU_EVENT_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of hwpmu_pmu_info::flags and hwpmu_encoding::flags. */
enum hwpmu_pmu_flag {
	HWPMU_PMU_SHARED = 1 << 0, /**< Many CPUs share it, so it counts for the machine only. */
	HWPMU_PMU_SIMULATED = 1 << 1, /**< It is a simulated unit. */
};

/** A performance monitoring unit. */
struct hwpmu_pmu_info {
	const char *name; /**< Such as "cpu" or "amd_iommu_0". */
	const char *cpus; /**< The CPUs to open it on, such as "0,10"; empty for any. */
	const char *fields; /**< Its terms and their bits: "event=config:0-7 umask=config:8-15". */
	const char *caps; /**< What it can do: "branches=16,max_precise=3". */
	uint32_t type; /**< The kernel's number for it. */
	uint32_t flags; /**< #hwpmu_pmu_flag bits. */
	const char *feature; /**< The doctor's name for its unit, such as "iommu"; or empty. */
};

/** An event that has a name. */
struct hwpmu_named_event {
	const char *name; /**< As it is written in an event list: "cycles", "power/energy-pkg/". */
	/** Empty for a generic hardware or cache event. A vendor's may have a prefix of PMUs. */
	const char *pmu;
	const char *terms; /**< Its definition, in which "?" is a parameter; empty if generic. */
	const char *unit; /**< Empty for a plain count. */
	double scale; /**< From a count to the unit. */
	const char *description; /**< What it counts; empty if that is not known. */
};

/** One event on one PMU, as the kernel is asked for it. */
struct hwpmu_encoding {
	const char *name; /**< As it was written, or its name= term. */
	const char *pmu; /**< Empty for a hardware event on a machine with no core PMU. */
	const char *cpus; /**< The CPUs to open it on; empty for any. */
	const char *unit; /**< Empty for a plain count. */
	const char *attribute; /**< The perf_event_attr: "type=4 config=0x3c exclude_kernel=1". */
	const char *leader; /**< The name of its group's leader; empty if it is the leader. */
	double scale; /**< From a count to the unit. */
	uint64_t config; /**< The attribute's field of that name. */
	uint64_t config1; /**< The same; a breakpoint's address. */
	uint64_t config2; /**< The same; a breakpoint's length. */
	uint64_t config3; /**< The same. */
	uint32_t type; /**< The same. */
	uint32_t flags; /**< #hwpmu_pmu_flag bits. */
};

/** Receives a PMU. */
typedef int (*hwpmu_pmu_info_fn)(const struct hwpmu_pmu_info *pmu, void *user);
/** Receives a named event. */
typedef int (*hwpmu_named_event_fn)(const struct hwpmu_named_event *event, void *user);
/** Receives an encoding. */
typedef int (*hwpmu_encoding_fn)(const struct hwpmu_encoding *encoding, void *user);

/**
 * Calls `fn` for each PMU, in the order of their names.
 * @return How many it gave, or the error of reading sysfs.
 */
HWPMU_API int hwpmu_pmu_iter(struct hwpmu_context *ctx, hwpmu_pmu_info_fn fn, void *user,
			     struct hwpmu_error *err);

/**
 * Calls `fn` for each named event. Generic hardware and cache events are given where there is a
 * core PMU, which may not have them all. A vendor's name, such as "mem_load_retired.l3_miss", comes
 * from libpfm4, once for each kind of PMU that has it. Tracepoints are not given.
 * @param ctx A context, or NULL.
 * @param pmu A PMU, or the prefix of its numbered instances; NULL for all, and the generic events.
 * @param fn,user The callback.
 * @param[out] err Optional.
 * @return How many it gave, -ENOENT if there is no such PMU, or the error of reading sysfs.
 */
HWPMU_API int hwpmu_event_iter(struct hwpmu_context *ctx, const char *pmu, hwpmu_named_event_fn fn,
			       void *user, struct hwpmu_error *err);

/**
 * Calls `fn` for each event or tracepoint that has all the words in its name, description, PMU or
 * PMU's feature. It gives vendors' names even where there is no core PMU. The context's log gets a
 * warning for each kind of event that is missing, with the remedy.
 * @param ctx A context, or NULL.
 * @param words With spaces between them, in any letter case, and perhaps with the shell's
 *	wildcards; "-" and "_" match each other. NULL or empty finds all.
 * @param fn,user The callback.
 * @param[out] err Optional.
 * @return How many it gave, -E2BIG for too many words, or the error of reading sysfs.
 */
HWPMU_API int hwpmu_event_search(struct hwpmu_context *ctx, const char *words,
				 hwpmu_named_event_fn fn, void *user, struct hwpmu_error *err);

/**
 * Encodes a list of events in perf's syntax, and calls `fn` for each one on each of its PMUs.
 * @return How many it gave; or, before giving any, -ENOENT for an unknown name, -ERANGE for a value
 *	that is too wide, -EINVAL for bad syntax, or the error of reading sysfs.
 */
HWPMU_API int hwpmu_event_encode(struct hwpmu_context *ctx, const char *events,
				 hwpmu_encoding_fn fn, void *user, struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
