/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The samples that the simulated IBS unit has been told to take. */
#ifndef HWPMU_SIM_IBS_SCRIPT_H
#define HWPMU_SIM_IBS_SCRIPT_H

#include "../drivers/ibs/ibs.h"

/* Each kind is played in order, round and round, and shared by all CPUs. */
int hwpmu_ibs_script_op(int argc, char **argv);
int hwpmu_ibs_script_fetch(int argc, char **argv);
int hwpmu_ibs_script_clear(int argc, char **argv);

/* These put the next sample in regs, which is indexed by hwpmu_ibs_register. Not in an NMI. */
void hwpmu_ibs_script_next_op(u64 *regs, u64 address);
void hwpmu_ibs_script_next_fetch(u64 *regs, u64 address);

/* The bits of the fetch control register that describe a sample. */
#define FETCH_CTL_RESULTS \
	(GENMASK_ULL(47, 32) | GENMASK_ULL(56, 50) | BIT_ULL(58) | GENMASK_ULL(61, 60))

#endif
