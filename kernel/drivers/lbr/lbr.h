/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Last branch records: the registers, and how the driver reaches them. */
#ifndef HWPMU_LBR_H
#define HWPMU_LBR_H

#include <linux/bitfield.h>

#include "../../hwpmu.h"
#include "../../hwpmu_lbr.h"

#define LBR_MAX_DEPTH 64

#define LBR_MSR_CAPABILITIES 0x345
#define LBR_CAPABILITIES_FORMAT GENMASK_ULL(5, 0)
#define LBR_MSR_DEBUGCTL 0x1d9
#define LBR_DEBUGCTL_ENABLE BIT_ULL(0)
#define LBR_MSR_AMD_DEBUG_CONFIG 0xc000010f
#define LBR_AMD_DEBUG_CONFIG_ENABLE BIT_ULL(6)

enum hwpmu_lbr_format {
	LBR_32_BIT,
	LBR_LINEAR,
	LBR_EFFECTIVE,
	LBR_FLAGS,
	LBR_FLAGS_TSX,
	LBR_INFO_TSX,
	LBR_FLAGS_CYCLES,
	LBR_INFO,
};

/* The legacy and AMD filter. A set bit suppresses. */
#define LBR_SELECT_KERNEL BIT_ULL(0)
#define LBR_SELECT_USER BIT_ULL(1)
#define LBR_SELECT_CONDITIONAL BIT_ULL(2)
#define LBR_SELECT_CALL BIT_ULL(3)
#define LBR_SELECT_INDIRECT_CALL BIT_ULL(4)
#define LBR_SELECT_RETURN BIT_ULL(5)
#define LBR_SELECT_INDIRECT_JUMP BIT_ULL(6)
#define LBR_SELECT_JUMP BIT_ULL(7)
#define LBR_SELECT_FAR BIT_ULL(8)
#define LBR_SELECT_CALL_STACK BIT_ULL(9) /* this one enables */

/* The architectural control register. A set bit enables. */
#define LBR_CTL_ENABLE BIT_ULL(0)
#define LBR_CTL_KERNEL BIT_ULL(1)
#define LBR_CTL_USER BIT_ULL(2)
#define LBR_CTL_CALL_STACK BIT_ULL(3)
#define LBR_CTL_CONDITIONAL BIT_ULL(16)
#define LBR_CTL_JUMP BIT_ULL(17)
#define LBR_CTL_INDIRECT_JUMP BIT_ULL(18)
#define LBR_CTL_CALL BIT_ULL(19)
#define LBR_CTL_INDIRECT_CALL BIT_ULL(20)
#define LBR_CTL_RETURN BIT_ULL(21)
#define LBR_CTL_OTHER BIT_ULL(22)

/* These three are in FROM or in INFO, as the format says. */
#define LBR_MISPREDICTED BIT_ULL(63)
#define LBR_IN_TRANSACTION BIT_ULL(62)
#define LBR_ABORTED BIT_ULL(61)

#define LBR_INFO_CYCLE_COUNT GENMASK_ULL(15, 0)
#define LBR_INFO_TYPE GENMASK_ULL(59, 56)
#define LBR_INFO_CYCLES_VALID BIT_ULL(60)
#define LBR_TO_CYCLE_COUNT GENMASK_ULL(63, 48)

#define LBR_AMD_TO_VALID BIT_ULL(63)
#define LBR_AMD_TO_SPECULATIVE BIT_ULL(62)
#define LBR_AMD_TO_DISCARD BIT_ULL(61)

struct hwpmu_cpuid {
	u32 eax, ebx, ecx, edx;
};

/* What a sampling PMU needs besides. These act on this CPU, with interrupts off. */
struct hwpmu_lbr_sampling_ops {
	void (*write_msr)(u32 msr, u64 value);
	/* Counts that many cycles, once, and then calls hwpmu_lbr_interrupt(). */
	void (*start_counter)(u64 cycles);
	/* Returns the cycles counted since the start. */
	u64 (*stop_counter)(void);
};

struct hwpmu_lbr_ops {
	/* Sub-leaf 0 */
	struct hwpmu_cpuid (*cpuid)(u32 leaf);
	/* Returns -EIO where the hardware faults. */
	int (*read_msr)(u32 msr, u64 *value);
	/* NULL where the kernel's own driver owns the hardware, which is then only read. */
	const struct hwpmu_lbr_sampling_ops *sampling;
};

void hwpmu_lbr_interrupt(struct hwpmu_device *device, struct pt_regs *interrupted);

#endif
