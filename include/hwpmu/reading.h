/**
 * @file
 * Values that say how far to trust them, and readings: the table of labelled values that every
 * counter source fills.
 */
#ifndef HWPMU_READING_H
#define HWPMU_READING_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How far a value can be trusted. */
enum hwpmu_status {
	HWPMU_STATUS_NOT_MEASURED = 0, /**< There is no number. */
	HWPMU_STATUS_EXACT = 1, /**< Measured all the time, over the whole scope. */
	HWPMU_STATUS_ESTIMATED = 2, /**< See the coverage, and hwpmu_value_cause(). */
	HWPMU_STATUS_PARTIAL = 3, /**< Part of the scope or of the interval is missing. */
	HWPMU_STATUS_WARMING_UP = 4, /**< Measured for too short a time; likely too low. */
	HWPMU_STATUS_STALE = 5, /**< An earlier measurement: see the age. */
};

/** Bits of hwpmu_value::flags. */
enum hwpmu_value_flag {
	HWPMU_VALUE_SIMULATED = 1 << 0, /**< It came from a simulated unit. */
	HWPMU_VALUE_USER_ONLY = 1 << 1, /**< Work in the kernel is left out. */
	HWPMU_VALUE_GAP = 1 << 2, /**< The counter restarted or went away in the interval. */
	/** The kernel refused the event; hwpmu_counters_check() says why. */
	HWPMU_VALUE_REFUSED = 1 << 3,
	/** The kernel stopped counting a task at its exec of a program such as a setuid one. */
	HWPMU_VALUE_DETACHED = 1 << 4,
	HWPMU_VALUE_UNCHECKED = 1 << 5, /**< Not every exec could be checked for that. */
	HWPMU_VALUE_SWITCHED_OFF = 1 << 6, /**< prctl() switched the counters in the interval. */
	HWPMU_VALUE_MISSES_TASKS = 1 << 7, /**< Some threads or processes may be left out. */
	/** A clock's time in user space or in the kernel, as the scheduler's ticks share it out. */
	HWPMU_VALUE_SPLIT = 1 << 8,
	HWPMU_VALUE_UNSPLIT = 1 << 9, /**< A clock's modifiers ask for what nothing measured. */
	/** An occupancy that lacks the lines which its work loaded before it was counted. */
	HWPMU_VALUE_LOWER_BOUND = 1 << 10,
	/** The count lacked a member of its target for a time, or took in a task that was none. */
	HWPMU_VALUE_WRONG_MEMBERS = 1 << 11,
	/** The machine had more cache groups than its hardware tracks the traffic of. */
	HWPMU_VALUE_CROWDED = 1 << 12,
	HWPMU_VALUE_NO_TURN = 1 << 13, /**< An event waited for a counter all the time. */
	/** Short-lived tasks could not be followed for a part of a cache group's traffic. */
	HWPMU_VALUE_UNWATCHED = 1 << 14,
	/** The interval is too short for counters that are updated only periodically. */
	HWPMU_VALUE_TOO_SHORT = 1 << 15,
};

/** One measured quantity. Its size is fixed, since other structs embed it. */
struct hwpmu_value {
	double value; /**< The quantity, in `unit`; NaN when not measured. */
	uint64_t count; /**< The whole number behind it, if any, before the unit's scale. */
	double coverage; /**< The share of the time that was measured, from 0 to 1. */
	uint64_t age_ns; /**< How old a stale value is. */
	uint32_t status; /**< An #hwpmu_status. */
	uint32_t scope; /**< An #hwpmu_scope. */
	uint32_t flags; /**< #hwpmu_value_flag bits. */
	uint32_t reserved[3]; /**< Zero. */
	const char *unit; /**< Such as "bytes"; empty for a plain count. Owned by its source. */
};

/** A name and a value that tell rows apart. Its size is fixed. */
struct hwpmu_label {
	const char *name; /**< Such as "cpu". */
	const char *value; /**< Any text. */
};

/** Bits of hwpmu_row::flags. */
enum hwpmu_row_flag {
	HWPMU_ROW_PART = 1 << 0, /**< A part of the total of the same name; don't add both. */
	HWPMU_ROW_GAUGE = 1 << 1, /**< A level or a ratio, and not a count that grows. */
	HWPMU_ROW_INPUT = 1 << 30, /**< It was not named, and is counted for a metric's sake. */
};

/** One row of a reading, which owns it. */
struct hwpmu_row {
	const char *name; /**< The event or metric. */
	const struct hwpmu_label *labels; /**< Which thread, CPU, unit or group it is for. */
	uint32_t label_count; /**< The length of `labels`. */
	uint32_t flags; /**< #hwpmu_row_flag bits. */
	struct hwpmu_value value; /**< The level, or the count since the source started. */
	/**
	 * Since the reading before: a count's growth a second, or a metric's value for that time.
	 */
	struct hwpmu_value rate;
};

/**
 * The values of one source at one time. It outlives its source. It never changes, so any number of
 * threads may read it.
 */
struct hwpmu_reading;

/** The forms of hwpmu_reading_text(). */
enum hwpmu_reading_format {
	HWPMU_READING_TABLE = 0, /**< Aligned columns, for people. */
	HWPMU_READING_PROMETHEUS = 1, /**< Prometheus's text format. */
	/** One line: which of top-down's shares is the largest, in the mean, and what to run next.
	 */
	HWPMU_READING_TOPDOWN = 2,
	/** For people: the rates of what was named, with a line for each part and the total. */
	HWPMU_READING_RATES = 3,
};

/** The row at `index`, or NULL past the last. The reading owns it. */
HWPMU_API const struct hwpmu_row *hwpmu_reading_row(const struct hwpmu_reading *reading,
						    size_t index);

/** The first row of this name that is not a part, or NULL. The reading owns it. */
HWPMU_API const struct hwpmu_row *hwpmu_reading_find(const struct hwpmu_reading *reading,
						     const char *name);

/** When the reading was taken, in nanoseconds of CLOCK_MONOTONIC. */
HWPMU_API uint64_t hwpmu_reading_time(const struct hwpmu_reading *reading);

/**
 * Renders readings as one text.
 * @param readings,count The readings.
 * @param format An #hwpmu_reading_format.
 * @param[out] out The text, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -ENOMEM, or -EINVAL, as for two rows that Prometheus could not tell apart, or
 *	for top-down without its metrics.
 */
HWPMU_API int hwpmu_reading_text(struct hwpmu_reading *const *readings, size_t count,
				 uint32_t format, char **out, struct hwpmu_error *err);

/** Frees a reading with its rows, or nothing for NULL. */
HWPMU_API void hwpmu_reading_close(struct hwpmu_reading *reading);

/** An #hwpmu_status as static text, such as "warming_up", or "unknown". */
HWPMU_API const char *hwpmu_status_name(uint32_t status);

/**
 * Words how far a value can be trusted, as in "estimated from 25.0% of the time, process,
 * simulated". A coverage below 1 never reads as 100%. The scope is left out if it is zero, and
 * hwpmu_value_cause() has the cause.
 * @param value The value.
 * @param[out] out The text, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_status_text(const struct hwpmu_value *value, char **out,
				struct hwpmu_error *err);

/**
 * Why a value with these #hwpmu_value_flag bits is not exact, as static text; NULL if they name no
 * cause.
 */
HWPMU_API const char *hwpmu_value_cause(uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
