/* Sets of CPUs. A zeroed one is empty. */
#ifndef HWP_CORE_CPUSET_H
#define HWP_CORE_CPUSET_H

#include "core/text.h"

/* The most that Linux can be built for. */
#define HWP_MAX_CPUS 8192

struct hwp_cpuset {
	uint64_t words[HWP_MAX_CPUS / 64];
};

#define HWP_FOR_EACH_CPU(cpu, set) \
	for (int cpu = hwp_cpuset_next(set, 0); (cpu) >= 0; (cpu) = hwp_cpuset_next(set, (cpu) + 1))

static inline bool hwp_cpuset_has(const struct hwp_cpuset *set, int cpu)
{
	return cpu >= 0 && cpu < HWP_MAX_CPUS && (set->words[cpu / 64] & HWP_BIT(cpu % 64));
}

static inline void hwp_cpuset_add(struct hwp_cpuset *set, int cpu)
{
	set->words[cpu / 64] |= HWP_BIT(cpu % 64);
}

/* The lowest CPU from `from` up, or -1. */
int hwp_cpuset_next(const struct hwp_cpuset *set, int from);
unsigned hwp_cpuset_count(const struct hwp_cpuset *set);

/* Reads a list such as "0-3,8"; an empty text is the empty set. */
int hwp_cpuset_parse(const char *list, struct hwp_cpuset *out, struct hwpmu_error *err);
void hwp_cpuset_print(const struct hwp_cpuset *set, struct hwp_text *text);

#endif
