/* SPDX-License-Identifier: GPL-2.0 */
/* What Intel's core PMU, LBR and PEBS need of one another. */
#ifndef HWPMU_MODEL_INTEL_H
#define HWPMU_MODEL_INTEL_H

#include "model.h"

#define INTEL_LBR_DEPTH 32

static inline bool intel_has_arch_lbr(void)
{
	return model_machine.model != MODEL_ICELAKE;
}

/* lbr.c */

struct lbr_slot {
	u64 from, to, info;
};

/* Brings this CPU's records up to the interrupted context, if they are switched on. */
void lbr_record(const struct pt_regs *regs);
/* 0 is the newest. */
struct lbr_slot lbr_slot(unsigned int age);

/* pebs.c. A counter is named by its bit in the global registers. */

bool pebs_is_enabled(unsigned int bit);
/* Appends a record and reloads *count. Returns whether the buffer has reached its threshold. */
bool pebs_record(unsigned int bit, bool adaptive, const struct pt_regs *regs, u64 *count);

#endif
