// SPDX-License-Identifier: GPL-2.0
/* Intel's last branch records: legacy on Ice Lake, and architectural after it. */
#include "intel.h"

#define MSR_SELECT 0x1c8
#define MSR_TOP 0x1c9
#define MSR_DEBUG_CONTROL 0x1d9
#define MSR_ARCH_CONTROL 0x14ce
#define MSR_ARCH_DEPTH 0x14cf

#define ENABLE BIT(0)
#define INFO_MISPREDICTED BIT_ULL(63)
#define INFO_CYCLES_VALID BIT_ULL(60)
#define INFO_DIRECT_JUMP (2ULL << 56)

MODEL_KNOB(branch_cycles, 7);
/* With these, every other record is this direct jump, which is always predicted. */
MODEL_KNOB(jump_from, 0);
MODEL_KNOB(jump_to, 0);
MODEL_KNOB(jump_cycles, 1);

static struct lbr {
	struct lbr_slot entries[INTEL_LBR_DEPTH];
	u64 select, top, debug_control, arch_control, arch_depth;
	struct model_branch scratch[INTEL_LBR_DEPTH];
} units[NR_CPUS];

static void lbr_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (!intel_has_arch_lbr())
		return;
	if (leaf == 7 && subleaf == 0)
		answer->edx |= BIT(19);
	if (leaf == 0x1c)
		*answer = (struct model_leaf){ 0xf, 7, 7 };
}

static struct lbr_slot *entry_at(u32 msr)
{
	return &model_here(units)->entries[msr % INTEL_LBR_DEPTH];
}

static bool lbr_msr(u32 msr, u64 *value, bool write)
{
	switch (msr) {
	case MSR_SELECT:
		return model_access(&model_here(units)->select, value, write);
	case MSR_TOP:
		return model_access(&model_here(units)->top, value, write);
	case MSR_DEBUG_CONTROL:
		return model_access(&model_here(units)->debug_control, value, write);
	case MSR_ARCH_CONTROL:
		return model_access(&model_here(units)->arch_control, value, write);
	case MSR_ARCH_DEPTH:
		if (write)
			memset(model_here(units)->entries, 0, sizeof(units->entries));
		return model_access(&model_here(units)->arch_depth, value, write);
	case 0x680 ... 0x69f:
	case 0x1500 ... 0x151f:
		return model_access(&entry_at(msr)->from, value, write);
	case 0x6c0 ... 0x6df:
	case 0x1600 ... 0x161f:
		return model_access(&entry_at(msr)->to, value, write);
	case 0xdc0 ... 0xddf:
	case 0x1200 ... 0x121f:
		return model_access(&entry_at(msr)->info, value, write);
	}
	return false;
}

/* A legacy stack is a ring, with the newest at its top. */
static struct lbr_slot *entry_of_age(unsigned int age)
{
	return entry_at(intel_has_arch_lbr() ? age : model_here(units)->top - age);
}

struct lbr_slot lbr_slot(unsigned int age)
{
	return *entry_of_age(age);
}

void lbr_record(const struct pt_regs *regs)
{
	struct lbr *lbr = model_here(units);
	u64 info = model_get(&model_branch_cycles, regs);
	struct lbr_slot jump = { model_get(&model_jump_from, regs), model_get(&model_jump_to, regs),
				 model_get(&model_jump_cycles, regs) };
	unsigned int count;

	if (!((intel_has_arch_lbr() ? lbr->arch_control : lbr->debug_control) & ENABLE))
		return;
	if (intel_has_arch_lbr()) {
		info |= INFO_CYCLES_VALID;
		jump.info |= INFO_CYCLES_VALID | INFO_DIRECT_JUMP;
	}
	lbr->top = (lbr->top + 1) % INTEL_LBR_DEPTH;
	count = model_last_branches(regs, lbr->scratch, INTEL_LBR_DEPTH);
	for (unsigned int age = 0; age < count; age++) {
		const struct model_branch *branch = &lbr->scratch[age];

		*entry_of_age(age) =
			(struct lbr_slot){ branch->from, branch->to,
					   info | (branch->mispredicted ? INFO_MISPREDICTED : 0) };
		if (jump.from && age % 2)
			*entry_of_age(age) = jump;
	}
}

const struct model_unit lbr_unit = {
	.vendors = MODEL_INTEL,
	.cpuid = lbr_cpuid,
	.msr = lbr_msr,
};
