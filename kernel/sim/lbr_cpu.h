/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The CPUs whose LBR can be simulated: what they say in CPUID, and how they record a branch. */
#ifndef HWPMU_SIM_LBR_CPU_H
#define HWPMU_SIM_LBR_CPU_H

#include "../drivers/lbr/lbr.h"

/* Kept apart from the driver's table on purpose: each is a check on the other. */
struct hwpmu_sim_lbr_cpu {
	const char *name;
	u32 signature; /* CPUID 1, EAX */
	enum hwpmu_lbr_kind kind;
	u32 format;
	u32 depth; /* 0 if the registers fault */
	u32 from_msr, to_msr, info_msr, select_msr;
};

/* The first six are in the order of the architectural type field. */
enum hwpmu_sim_branch_kind {
	BRANCH_CONDITIONAL,
	BRANCH_INDIRECT_JUMP,
	BRANCH_JUMP,
	BRANCH_INDIRECT_CALL,
	BRANCH_CALL,
	BRANCH_RETURN,
	BRANCH_FAR,
};

struct hwpmu_sim_branch {
	u64 from, to;
	enum hwpmu_sim_branch_kind kind;
	u16 cycles;
	bool mispredicted, in_transaction, aborted, wrong_path;
};

struct hwpmu_sim_lbr_record {
	u64 from, to, info;
};

/* Copies the named CPU, with another depth unless that is 0, or refuses. */
int hwpmu_sim_lbr_choose(const char *name, u32 depth, struct hwpmu_sim_lbr_cpu *cpu);

struct hwpmu_cpuid hwpmu_sim_lbr_cpuid(const struct hwpmu_sim_lbr_cpu *cpu, u32 leaf);

struct hwpmu_sim_lbr_record hwpmu_sim_lbr_encode(const struct hwpmu_sim_lbr_cpu *cpu,
						 const struct hwpmu_sim_branch *branch);

#endif
