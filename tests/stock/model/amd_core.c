// SPDX-License-Identifier: GPL-2.0
/* AMD's core counters, and from Zen 4 on their global control (PerfMonV2) and LbrExtV2. */
#include "model.h"

#define COUNTERS 6
#define LBR_DEPTH 16

#define MSR_FIRST_COUNTER 0xc0010200 /* a control and a count for each */
#define MSR_GLOBAL_STATUS 0xc0000300
#define MSR_GLOBAL_CONTROL 0xc0000301
#define MSR_GLOBAL_CLEAR 0xc0000302
#define MSR_FIRST_BRANCH 0xc0010300 /* a source and a target for each */
#define MSR_BRANCH_SELECT 0xc000010e
#define MSR_DEBUG_EXTENSIONS 0xc000010f

#define CONTROL_USER BIT(16)
#define CONTROL_KERNEL BIT(17)
#define CONTROL_INTERRUPT BIT(20)
#define CONTROL_ENABLE BIT(22)
#define CONTROL_EVENT (GENMASK_ULL(35, 32) | GENMASK_ULL(15, 0))
#define DEBUG_LBR_ENABLE BIT(6)
#define FROM_MISPREDICTED BIT_ULL(63)
#define TO_RETIRED (BIT_ULL(63) | BIT_ULL(62))

static struct core {
	u64 control[COUNTERS], count[COUNTERS], global, status;
	/* A wrap stays private until its NMI is raised, or the driver warns of idle counters. */
	u64 wrapped;
	struct model_events seen;
	u64 branches[2 * LBR_DEPTH], branch_select, debug;
} cores[NR_CPUS];

static bool has_version_2(void)
{
	return model_machine.zen >= 4;
}

static void core_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 0x80000001)
		answer->ecx |= BIT(23);
	if (leaf == 0x80000022 && has_version_2())
		*answer = (struct model_leaf){ BIT(0) | BIT(1), LBR_DEPTH << 4 | COUNTERS };
}

static enum model_event event_of(u64 control)
{
	switch ((control & 0xff) | (control >> 24 & 0xf00)) {
	case 0x76:
		return MODEL_CYCLES;
	case 0xc0:
		return MODEL_INSTRUCTIONS;
	case 0xc2:
	case 0xc4:
		return MODEL_BRANCHES;
	case 0xc3:
		return MODEL_BRANCH_MISSES;
	}
	return MODEL_OTHER_EVENTS;
}

static bool is_running(const struct core *core, int i)
{
	return (core->control[i] & CONTROL_ENABLE) && (!has_version_2() || (core->global & BIT(i)));
}

static struct core *advanced(void)
{
	struct core *core = model_here(cores);
	struct model_events fresh = model_events_since(&core->seen);

	for (int i = 0; i < COUNTERS; i++) {
		if (!is_running(core, i))
			continue;
		core->count[i] += fresh.total[event_of(core->control[i])];
		if (core->count[i] > MODEL_COUNTER_MASK && (core->control[i] & CONTROL_INTERRUPT))
			core->wrapped |= BIT(i);
		core->count[i] &= MODEL_COUNTER_MASK;
	}
	return core;
}

static void core_count(u64 config, u64 events)
{
	struct core *core = advanced();

	for (int i = 0; i < COUNTERS; i++)
		if (is_running(core, i) && (core->control[i] & CONTROL_EVENT) == config)
			core->count[i] += events;
}

static bool access_counter(unsigned int offset, u64 *value, bool write)
{
	struct core *core = advanced();
	unsigned int i = offset / 2;

	if (offset % 2 == 0)
		return model_access(&core->control[i], value, write);
	if (write) {
		*value &= MODEL_COUNTER_MASK;
		core->wrapped &= ~BIT(i);
	}
	return model_access(&core->count[i], value, write);
}

static bool core_msr(u32 msr, u64 *value, bool write)
{
	switch (msr) {
	case MSR_FIRST_COUNTER ... MSR_FIRST_COUNTER + 2 * COUNTERS - 1:
		return access_counter(msr - MSR_FIRST_COUNTER, value, write);
	case MSR_GLOBAL_STATUS:
		return model_access(&advanced()->status, value, write);
	case MSR_GLOBAL_CONTROL:
		return model_access(&advanced()->global, value, write);
	case MSR_GLOBAL_CLEAR:
		if (write)
			model_here(cores)->status &= ~*value;
		return write;
	case MSR_FIRST_BRANCH ... MSR_FIRST_BRANCH + 2 * LBR_DEPTH - 1:
		return model_access(&model_here(cores)->branches[msr - MSR_FIRST_BRANCH], value,
				    write);
	case MSR_BRANCH_SELECT:
		return model_access(&model_here(cores)->branch_select, value, write);
	case MSR_DEBUG_EXTENSIONS:
		return model_access(&model_here(cores)->debug, value, write);
	}
	return false;
}

static bool core_rdpmc(u32 counter, u64 *value)
{
	return counter < COUNTERS && model_access(&advanced()->count[counter], value, false);
}

static void record_branches(struct core *core, const struct pt_regs *regs)
{
	struct model_branch branches[LBR_DEPTH];
	unsigned int count = model_last_branches(regs, branches, LBR_DEPTH);

	for (unsigned int i = 0; i < count; i++) {
		core->branches[2 * i] =
			branches[i].from | (branches[i].mispredicted ? FROM_MISPREDICTED : 0);
		core->branches[2 * i + 1] = branches[i].to | TO_RETIRED;
	}
}

/* A counter that wraps while the wrong privilege level runs keeps its interrupt for a later tick.
 */
static bool core_tick(struct pt_regs *regs)
{
	u64 level = user_mode(regs) ? CONTROL_USER : CONTROL_KERNEL, due = 0;
	struct core *core = advanced();

	for (int i = 0; i < COUNTERS; i++)
		if (is_running(core, i) && (core->control[i] & level))
			due |= core->wrapped & BIT(i);
	core->wrapped &= ~due;
	core->status |= due;
	if (due && (core->debug & DEBUG_LBR_ENABLE))
		record_branches(core, regs);
	return due;
}

const struct model_unit amd_core_unit = {
	.vendors = MODEL_AMD,
	.cpuid = core_cpuid,
	.msr = core_msr,
	.rdpmc = core_rdpmc,
	.tick = core_tick,
	.count = core_count,
};
