/* The kinds of core and of memory controller, as far as metrics differ by them. */
#ifndef HWP_HARDWARE_METRICS_TRAITS_H
#define HWP_HARDWARE_METRICS_TRAITS_H

#include "os/cpu.h"

/* Each also stands for the later designs that kept its events. */
enum hwp_trait {
	HWP_ZEN2 = 1 << 0,
	HWP_ZEN3 = 1 << 1,
	HWP_ZEN4 = 1 << 2,
	HWP_ZEN5 = 1 << 3,
	HWP_BROADWELL = 1 << 4,
	HWP_SKYLAKE = 1 << 5,
	HWP_SUNNY_COVE = 1 << 6,
	HWP_GOLDEN_COVE = 1 << 7,
	HWP_LION_COVE = 1 << 8,
	HWP_GRACEMONT = 1 << 9,
	HWP_CRESTMONT = 1 << 10,
	HWP_SKYMONT = 1 << 11,
	HWP_NEOVERSE_V1 = 1 << 12,
	HWP_NEOVERSE_N2 = 1 << 13,
	HWP_NEOVERSE_V2 = 1 << 14,
	HWP_NEOVERSE_N3 = 1 << 15,
	HWP_NEOVERSE_V3 = 1 << 16,
	/* An N2 before r0p3 counts a slot too many as stalled in each cycle. */
	HWP_MISCOUNTS_STALLS = 1 << 17,
	/* Two threads share the slots, and no counter says how. */
	HWP_SHARES_SLOTS = 1 << 18,
	HWP_MEMORY_FABRIC = 1 << 19,
	HWP_MEMORY_CAS = 1 << 20,
	HWP_MEMORY_SUBCHANNELS = 1 << 21,
	HWP_MEMORY_CLIENT = 1 << 22,
	HWP_MEMORY_FREE_RUNNING = 1 << 23,
	HWP_X86 = 1 << 24,
	HWP_ARM = 1 << 25,
	HWP_ANY_CPU = 1 << 26,
};

/* Of the cores behind `pmu`, on a CPU with so many `kinds` of core. */
uint32_t hwp_traits_of(const struct hwpmu_context *ctx, const struct hwp_cpu *cpu, const char *pmu,
		       size_t kinds);

/* So many events surely fit together, beside the kernel's watchdog. */
unsigned hwp_safe_group_size(uint32_t traits);

/* So many events count without taking turns, if cycles and instructions are among them. */
unsigned hwp_free_counters(uint32_t traits);

#endif
