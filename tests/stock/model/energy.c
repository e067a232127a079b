// SPDX-License-Identifier: GPL-2.0
/* The energy counter of each package (RAPL), at either vendor's addresses. */
#include "model.h"

#define MSR_INTEL_UNITS 0x606
#define MSR_INTEL_PACKAGE 0x611
#define MSR_AMD_UNITS 0xc0010299
#define MSR_AMD_PACKAGE 0xc001029b
#define UNIT_SHIFT 14 /* a count is 2 to the minus this joules */
#define AMD_HAS_RAPL BIT(14)

/* Each CPU of the guest is a package. */
static u32 used[NR_CPUS];

static int use_joules(u64 joules)
{
	*model_here(used) += joules << UNIT_SHIFT;
	return 0;
}
MODEL_COMMAND(joules, use_joules);

static void energy_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 0x80000007 && model_machine.vendor == MODEL_AMD)
		answer->edx |= AMD_HAS_RAPL;
}

static bool energy_msr(u32 msr, u64 *value, bool write)
{
	if (write)
		return false;
	switch (msr) {
	case MSR_INTEL_UNITS:
	case MSR_AMD_UNITS:
		*value = UNIT_SHIFT << 8;
		return true;
	case MSR_INTEL_PACKAGE:
	case MSR_AMD_PACKAGE:
		/* The driver takes a zero for a counter that is not there. */
		*value = *model_here(used) + 1;
		return true;
	}
	return false;
}

const struct model_unit energy_unit = {
	.vendors = MODEL_AMD | MODEL_INTEL,
	.cpuid = energy_cpuid,
	.msr = energy_msr,
};
