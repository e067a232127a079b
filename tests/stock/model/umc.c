// SPDX-License-Identifier: GPL-2.0
/* AMD's memory controllers from Zen 4 on: two in each socket, with four counters each. */
#include "model.h"

#include <asm/cpufeature.h>

#define CONTROLLERS 2
#define COUNTERS (4 * CONTROLLERS)
#define MSR_FIRST_COUNTER 0xc0010800 /* a control and a count for each */
#define CONTROL_ENABLE BIT_ULL(31)
#define CONTROL_EVENT 0xff
#define CONTROL_READS_OR_WRITES 0x300

/* Each CPU of the guest is a socket. */
static struct socket {
	u64 registers[2 * COUNTERS];
} sockets[NR_CPUS];

static void umc_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 0x80000022 && model_machine.zen >= 4) {
		answer->ebx |= COUNTERS << 16;
		answer->ecx = GENMASK(CONTROLLERS - 1, 0);
	}
}

static bool umc_msr(u32 msr, u64 *value, bool write)
{
	return msr - MSR_FIRST_COUNTER < 2 * COUNTERS &&
	       model_access(&model_here(sockets)->registers[msr - MSR_FIRST_COUNTER], value, write);
}

/* A counter that selects neither reads nor writes counts both. */
static void umc_count(u64 config, u64 events)
{
	u64 *registers = model_here(sockets)->registers;

	for (int i = 0; i < COUNTERS; i++) {
		u64 control = registers[2 * i];
		u64 compared = CONTROL_EVENT |
			       (control & CONTROL_READS_OR_WRITES ? CONTROL_READS_OR_WRITES : 0);

		if ((control & CONTROL_ENABLE) && !((control ^ config) & compared))
			registers[2 * i + 1] += events;
	}
}

/* The driver asks for the leaves of topology, which QEMU lacks, but never reads them. */
static int __init claim_topology_leaves(void)
{
	if (model_machine.zen >= 4)
		set_cpu_cap(&boot_cpu_data, X86_FEATURE_TOPOEXT);
	return 0;
}
rootfs_initcall(claim_topology_leaves);

static int __init disclaim_topology_leaves(void)
{
	clear_bit(X86_FEATURE_TOPOEXT, (unsigned long *)boot_cpu_data.x86_capability);
	return 0;
}
device_initcall_sync(disclaim_topology_leaves);

const struct model_unit umc_unit = {
	.vendors = MODEL_AMD,
	.cpuid = umc_cpuid,
	.msr = umc_msr,
	.count = umc_count,
};
