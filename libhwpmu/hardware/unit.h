/*
 * What is particular to each unit: its PMUs, their drivers' quirks, and why it may be missing.
 * Generic code reads these descriptors, and matches no PMU's name itself.
 */
#ifndef HWP_HARDWARE_UNIT_H
#define HWP_HARDWARE_UNIT_H

#include "hardware/host.h"
#include "os/perf_abi.h"

/* One row for each file of units/. A row's place is its bit of hwpmu_feature, so only append. */
#define HWP_EACH_UNIT(ROW)  \
	ROW(TIMER, timer)   \
	ROW(CORE, core)     \
	ROW(IBS, ibs)       \
	ROW(LBR, lbr)       \
	ROW(MEMORY, memory) \
	ROW(CQM, cqm)       \
	ROW(IOMMU, iommu)   \
	ROW(24X7, hv24x7)   \
	ROW(MODULE, module)

/* The names of the module's PMUs start with this. */
#define HWP_MODULE_PMU_PREFIX "hwpmu_"

enum hwp_quirk {
	/* It counts for the CPU's cores, whether or not sysfs lists its `cpus`. */
	HWP_QUIRK_CORE = 1 << 0,
	/* Every CPU sees the same counts, even where an old kernel gives it no cpumask. */
	HWP_QUIRK_SHARED = 1 << 1,
	/* Reading a running event counts some of it twice, or a group's members at different times.
	 */
	HWP_QUIRK_READ_STOPPED = 1 << 2,
	/* The first read after a start includes what was counted while it was stopped. */
	HWP_QUIRK_COUNTS_WHILE_STOPPED = 1 << 3,
	/* These two hold at any perf_event_paranoid. */
	HWP_QUIRK_NEEDS_PERFMON = 1 << 4,
	HWP_QUIRK_NEEDS_SYS_ADMIN = 1 << 5,
	/* Its addresses have no skid, though no precision was asked for. */
	HWP_QUIRK_PRECISE = 1 << 6,
	/* The address is a tagged instruction's; the registers and stack are a later interrupt's.
	 */
	HWP_QUIRK_LATE_STACK = 1 << 7,
};

struct hwp_cause {
	enum hwpmu_reason reason;
	const char *message;
	const char *remedy;
};

#define HWP_CAUSE(reason, message, remedy) \
	((struct hwp_cause){ HWPMU_REASON_##reason, message, remedy })

/* A unit that tags one instruction at a time. It serves one event on each CPU. */
struct hwp_tagging {
	/* The format field without which it can't leave out user space or the kernel. */
	const char *filter_field;
	uint32_t follows_tasks_since; /* HWP_LINUX() */
	struct hwp_cause no_filter, no_tasks, busy;
};

/* The events with `config` under `mask` count only in a group behind the PMU's event `leader`. */
struct hwp_led_events {
	const char *leader; /* NULL if there are none */
	uint64_t mask, config;
};

/* One kind of PMU. Its quirks hold under both names, since the module imitates the stock driver. */
struct hwp_driver {
	const char *stock_name; /* a "*" at its end stands for any text; NULL if Linux has none */
	const char *module_name; /* NULL if the module has none */
	bool is_numbered; /* instances add their number to the name, as in "amd_iommu_3" */
	uint32_t quirks; /* enum hwp_quirk */
	uint32_t max_per_ns; /* a faster count is the hardware's nonsense; 0 for no limit */
	struct hwp_led_events led_events;
	struct hwp_cause denial; /* what it means if it denies what perf_event_paranoid allows */
	const struct hwp_tagging *tagging; /* NULL for a unit of counters */
	/* Optional: why the stock driver would accept an event and count something else. */
	struct hwp_cause (*why_miscounted)(const struct hwpmu_context *ctx, const char *pmu,
					   const struct hwp_attr *attr);
	/* Optional, where vendors differ: used in place of the unit's when this PMU is named. */
	struct hwp_cause (*why_missing)(const struct hwp_host *host);
};

#define HWP_MAX_UNIT_DRIVERS 2

struct hwp_unit {
	const char *name; /* as a feature of the doctor */
	struct hwp_driver drivers[HWP_MAX_UNIT_DRIVERS];
	/* What the doctor counts, unless it has a trial of its own: an event of the first driver.
	 */
	const char *trial_event;
	/* For a machine that does not show it. NULL if every kernel has it. */
	struct hwp_cause (*why_missing)(const struct hwp_host *host);
};

#define HWP_UNIT_ID(id, file) HWP_UNIT_##id,
#define HWP_UNIT_DESCRIPTOR(id, file) extern const struct hwp_unit hwp_unit_##file;

enum hwp_unit_id {
	HWP_EACH_UNIT(HWP_UNIT_ID) HWP_UNIT_COUNT
};

HWP_EACH_UNIT(HWP_UNIT_DESCRIPTOR)

extern const struct hwp_unit *const hwp_units[HWP_UNIT_COUNT];

/* The driver of the PMU with this name. For a PMU that needs nothing special, it is all zero. */
const struct hwp_driver *hwp_driver_of(const char *pmu);

static inline bool hwp_pmu_has_quirk(const char *pmu, enum hwp_quirk quirk)
{
	return hwp_driver_of(pmu)->quirks & quirk;
}

/* Where a machine has this PMU, its core PMU hands it every precise event. */
static inline const char *hwp_pmu_for_precise_events(void)
{
	return hwp_unit_ibs.drivers[0].stock_name;
}

/* Whether `pmu` is `name`, which is one of the driver's two, or an instance of it. */
bool hwp_driver_names(const struct hwp_driver *driver, const char *name, const char *pmu);

/* The length of a name without its instance number: that of "amd_iommu" for "amd_iommu_3". */
size_t hwp_pmu_family_length(const char *name);

#endif
