/* Noticing that CPUs have come online or gone offline, even if they have since changed back. */
#ifndef HWP_OS_CPU_WATCH_H
#define HWP_OS_CPU_WATCH_H

#include "core/cpuset.h"

enum hwp_cpu_change {
	HWP_CPU_ARRIVED = 1 << 0, /* one that is not among the watched has been online */
	HWP_CPU_LEFT = 1 << 1, /* one of them has been offline, as all but one are in a suspend */
};

/* A zeroed one sees no change. */
struct hwp_cpu_watch {
	unsigned changes; /* that it looks for */
	uint64_t uevents, work_of_spares, identity; /* 0 if unknown */
	struct hwp_cpuset cpus;
};

/* These allocate nothing. What can't be read counts as no change. */
void hwp_cpu_watch_begin(const struct hwpmu_context *ctx, struct hwp_cpu_watch *watch,
			 const struct hwp_cpuset *cpus, unsigned changes);
/* Gives one hwp_cpu_change since the beginning, or 0. */
unsigned hwp_cpu_watch_look(const struct hwpmu_context *ctx, struct hwp_cpu_watch *watch);

/* Whether it seems to have come online later than at the boot. */
bool hwp_cpu_has_returned(const struct hwpmu_context *ctx, int cpu);

#endif
