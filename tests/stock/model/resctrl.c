// SPDX-License-Identifier: GPL-2.0
/* L3 monitoring and allocation. Each package is a domain. */
#include "model.h"

#include <linux/topology.h>

#define RMIDS 16
#define CLOSIDS 8
#define WAYS 16
#define LINE_BYTES 64
#define DECAY 256

#define MSR_EVENT_SELECT 0xc8d
#define MSR_COUNTER 0xc8e
#define MSR_ASSOCIATION 0xc8f
#define COUNTER_UNAVAILABLE BIT_ULL(62)
#define COUNTER_ERROR BIT_ULL(63)

enum {
	OCCUPANCY = 1,
	TOTAL_TRAFFIC,
	LOCAL_TRAFFIC,
};

/* What each tick in user space loads. Each tick also evicts 1/DECAY of everyone's lines. */
MODEL_KNOB(lines, 256);
/* Masks of RMIDs; narrow them to a domain with cpu=. */
MODEL_KNOB(unavailable_rmids, 0);
MODEL_KNOB(failing_rmids, 0);

static struct monitor {
	u64 select, association;
} cpus[NR_CPUS];

static struct usage {
	u64 lines, traffic;
} domains[NR_CPUS][RMIDS];

static struct usage *this_domain(void)
{
	return domains[topology_physical_package_id(raw_smp_processor_id()) % NR_CPUS];
}

static void resctrl_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 7 && subleaf == 0)
		answer->ebx |= BIT(12) | (model_machine.vendor == MODEL_AMD ? BIT(15) : 0);
	if (leaf == 0xf && subleaf == 0)
		*answer = (struct model_leaf){ .ebx = RMIDS - 1, .edx = BIT(1) };
	if (leaf == 0xf && subleaf == 1)
		*answer = (struct model_leaf){ .ebx = LINE_BYTES, .ecx = RMIDS - 1, .edx = 7 };
	if (leaf == 0x10 && subleaf == 0)
		*answer = (struct model_leaf){ .ebx = BIT(1) };
	if (leaf == 0x10 && subleaf == 1)
		*answer = (struct model_leaf){ .eax = WAYS - 1, .edx = CLOSIDS - 1 };
}

static u64 read_counter(u64 select)
{
	u32 rmid = select >> 32, event = select & 0xff;

	if (rmid >= RMIDS || event < OCCUPANCY || event > LOCAL_TRAFFIC ||
	    (model_get(&model_failing_rmids, NULL) & BIT(rmid)))
		return COUNTER_ERROR;
	if (model_get(&model_unavailable_rmids, NULL) & BIT(rmid))
		return COUNTER_UNAVAILABLE;
	if (event == OCCUPANCY)
		return this_domain()[rmid].lines;
	return this_domain()[rmid].traffic / (event == LOCAL_TRAFFIC ? 2 : 1);
}

static bool resctrl_msr(u32 msr, u64 *value, bool write)
{
	switch (msr) {
	case MSR_EVENT_SELECT:
		return model_access(&model_here(cpus)->select, value, write);
	case MSR_ASSOCIATION:
		return model_access(&model_here(cpus)->association, value, write);
	case MSR_COUNTER:
		*value = read_counter(model_here(cpus)->select);
		return true;
	}
	return false;
}

static bool resctrl_tick(struct pt_regs *regs)
{
	struct usage *domain = this_domain();
	struct usage *running = &domain[model_here(cpus)->association % RMIDS];
	u64 lines = user_mode(regs) ? model_get(&model_lines, regs) : 0;

	for (int i = 0; i < RMIDS; i++)
		domain[i].lines -= DIV_ROUND_UP(domain[i].lines, DECAY);
	running->lines += lines;
	running->traffic += lines;
	return false;
}

const struct model_unit resctrl_unit = {
	.vendors = MODEL_AMD | MODEL_INTEL,
	.cpuid = resctrl_cpuid,
	.msr = resctrl_msr,
	.tick = resctrl_tick,
};
