// SPDX-License-Identifier: GPL-2.0
/* Intel's core counters, version 5. On Alder Lake, odd CPUs are small cores. */
#include "intel.h"

#define GENERAL 8
#define FIXED 4
#define COUNTERS (GENERAL + FIXED)
#define FIRST_FIXED_BIT 32

#define MSR_FIRST_COUNT 0xc1
#define MSR_FIRST_SELECT 0x186
#define MSR_FIRST_OFFCORE 0x1a6
#define MSR_FIRST_FIXED 0x309
#define MSR_METRICS 0x329
#define MSR_CAPABILITIES 0x345
#define MSR_FIXED_CONTROL 0x38d
#define MSR_GLOBAL_STATUS 0x38e
#define MSR_GLOBAL_CONTROL 0x38f
#define MSR_GLOBAL_CLEAR 0x390
#define MSR_FIRST_WIDE_COUNT 0x4c1

#define SLOTS (GENERAL + 3)
#define SLOTS_PER_CYCLE 4

#define RDPMC_METRICS BIT(29)
#define RDPMC_FIXED BIT(30)
#define SELECT_ENABLE BIT(22)
#define SELECT_EVENT (GENMASK(31, 23) | BIT(18) | GENMASK(15, 0))
#define STATUS_PEBS BIT_ULL(62)
/* PEBS format 4 with registers and the baseline, and full-width writes. */
#define CAPABILITIES 0x64c0
#define CAPABILITY_METRICS BIT(15)

/* The register of top-down metrics: a byte for each, as its share of the slots in 255ths. */
MODEL_KNOB(metrics, 0x66331155);

enum mode {
	KERNEL = 1,
	USER = 2,
	INTERRUPT = 4,
	ADAPTIVE = 8,
};

static struct core {
	u64 select[GENERAL], count[COUNTERS], fixed_control, global, status, offcore[2];
	/* A wrap stays private until its NMI is raised, or the driver warns of idle counters. */
	u64 wrapped;
	struct model_events seen;
} cores[NR_CPUS];

static bool is_small_core(void)
{
	u32 eax = 1, ebx, ecx = 0, edx;

	/* By the APIC id, since a CPU asks before it knows its number. */
	asm volatile("cpuid" : "+a"(eax), "=b"(ebx), "+c"(ecx), "=d"(edx));
	return ebx >> 24 & 1;
}

static void core_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	bool hybrid = model_machine.model == MODEL_ALDERLAKE;

	if (leaf == 1)
		answer->ecx |= BIT(15);
	if (leaf == 7 && subleaf == 0 && hybrid)
		answer->edx |= BIT(15);
	if (leaf == 0xa)
		*answer = hybrid ? (struct model_leaf){ 0x07300605, 0, 0x7, 0x603 }
				 : (struct model_leaf){ 0x08300805, 0, 0xf, 0x604 };
	if (leaf == 0x1a && hybrid)
		answer->eax = is_small_core() ? 0x20000001 : 0x40000001;
}

static unsigned int bit_of(int i)
{
	return i < GENERAL ? i : FIRST_FIXED_BIT + i - GENERAL;
}

static enum mode mode_of(const struct core *core, int i)
{
	u64 bits = i < GENERAL ? core->select[i] : core->fixed_control >> 4 * (i - GENERAL);

	if (!(core->global & BIT_ULL(bit_of(i))))
		return 0;
	if (i >= GENERAL)
		return (bits & (KERNEL | USER)) | (bits & BIT(3) ? INTERRUPT : 0) |
		       (bits & BIT_ULL(32) ? ADAPTIVE : 0);
	if (!(bits & SELECT_ENABLE))
		return 0;
	return (bits & BIT(17) ? KERNEL : 0) | (bits & BIT(16) ? USER : 0) |
	       (bits & BIT(20) ? INTERRUPT : 0) | (bits & BIT_ULL(34) ? ADAPTIVE : 0);
}

static enum model_event event_of(const struct core *core, int i)
{
	if (i >= GENERAL)
		return i == GENERAL ? MODEL_INSTRUCTIONS : MODEL_CYCLES;
	switch (core->select[i] & 0xff) {
	case 0x3c:
		return MODEL_CYCLES;
	case 0xc0:
		return MODEL_INSTRUCTIONS;
	case 0xc4:
		return MODEL_BRANCHES;
	case 0xc5:
		return MODEL_BRANCH_MISSES;
	}
	return MODEL_OTHER_EVENTS;
}

static struct core *advanced(void)
{
	struct core *core = model_here(cores);
	struct model_events fresh = model_events_since(&core->seen);

	for (int i = 0; i < COUNTERS; i++) {
		if (!(mode_of(core, i) & (KERNEL | USER)))
			continue;
		core->count[i] +=
			fresh.total[event_of(core, i)] * (i == SLOTS ? SLOTS_PER_CYCLE : 1);
		if (core->count[i] > MODEL_COUNTER_MASK)
			core->wrapped |= BIT(i);
		core->count[i] &= MODEL_COUNTER_MASK;
	}
	return core;
}

static void core_count(u64 config, u64 events)
{
	struct core *core = advanced();

	for (int i = 0; i < GENERAL; i++)
		if ((mode_of(core, i) & (KERNEL | USER)) &&
		    (core->select[i] & SELECT_EVENT) == config)
			core->count[i] += events;
}

static bool access_count(unsigned int i, u64 *value, bool write)
{
	struct core *core = advanced();

	if (write) {
		*value &= MODEL_COUNTER_MASK;
		core->wrapped &= ~BIT(i);
	}
	return model_access(&core->count[i], value, write);
}

static bool core_msr(u32 msr, u64 *value, bool write)
{
	switch (msr) {
	case MSR_CAPABILITIES:
		*value = CAPABILITIES | (intel_has_arch_lbr() ? 0x3f : 5);
		if (model_machine.model != MODEL_ALDERLAKE || !is_small_core())
			*value |= CAPABILITY_METRICS;
		return true;
	case MSR_METRICS:
		*value = model_get(&model_metrics, NULL);
		return true;
	case MSR_FIRST_COUNT ... MSR_FIRST_COUNT + GENERAL - 1:
		return access_count(msr - MSR_FIRST_COUNT, value, write);
	case MSR_FIRST_WIDE_COUNT ... MSR_FIRST_WIDE_COUNT + GENERAL - 1:
		return access_count(msr - MSR_FIRST_WIDE_COUNT, value, write);
	case MSR_FIRST_FIXED ... MSR_FIRST_FIXED + FIXED - 1:
		return access_count(GENERAL + msr - MSR_FIRST_FIXED, value, write);
	case MSR_FIRST_SELECT ... MSR_FIRST_SELECT + GENERAL - 1:
		return model_access(&advanced()->select[msr - MSR_FIRST_SELECT], value, write);
	case MSR_FIRST_OFFCORE ... MSR_FIRST_OFFCORE + 1:
		return model_access(&model_here(cores)->offcore[msr - MSR_FIRST_OFFCORE], value,
				    write);
	case MSR_FIXED_CONTROL:
		return model_access(&advanced()->fixed_control, value, write);
	case MSR_GLOBAL_STATUS:
		return model_access(&advanced()->status, value, write);
	case MSR_GLOBAL_CONTROL:
		return model_access(&advanced()->global, value, write);
	case MSR_GLOBAL_CLEAR:
		if (write)
			model_here(cores)->status &= ~*value;
		return write;
	}
	return false;
}

static bool core_rdpmc(u32 counter, u64 *value)
{
	if (counter == RDPMC_METRICS)
		return core_msr(MSR_METRICS, value, false);
	if (counter & RDPMC_FIXED)
		return counter - RDPMC_FIXED < FIXED &&
		       access_count(GENERAL + counter - RDPMC_FIXED, value, false);
	return counter < GENERAL && access_count(counter, value, false);
}

/* A counter that wraps while the wrong privilege level runs keeps its interrupt for a later tick.
 */
static bool core_tick(struct pt_regs *regs)
{
	struct core *core = advanced();
	u64 due = 0;

	if (core->wrapped)
		lbr_record(regs);
	for (int i = 0; i < COUNTERS; i++) {
		enum mode mode = mode_of(core, i);

		if (!(core->wrapped & BIT(i)) || !(mode & (user_mode(regs) ? USER : KERNEL)))
			continue;
		core->wrapped &= ~BIT(i);
		if (!pebs_is_enabled(bit_of(i)))
			due |= mode & INTERRUPT ? BIT_ULL(bit_of(i)) : 0;
		else if (pebs_record(bit_of(i), mode & ADAPTIVE, regs, &core->count[i]))
			due |= STATUS_PEBS;
	}
	core->status |= due;
	return due;
}

const struct model_unit intel_core_unit = {
	.vendors = MODEL_INTEL,
	.cpuid = core_cpuid,
	.msr = core_msr,
	.rdpmc = core_rdpmc,
	.tick = core_tick,
	.count = core_count,
};
