/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* AMD Instruction-Based Sampling: the registers, and how the driver reaches them. */
#ifndef HWPMU_IBS_H
#define HWPMU_IBS_H

#include <linux/bitfield.h>

#include "../../hwpmu.h"

#define HWPMU_IBS_FIRST_MSR 0xc0011030

/* Offsets from HWPMU_IBS_FIRST_MSR. */
enum hwpmu_ibs_register {
	IBS_REG_FETCH_CTL,
	IBS_REG_FETCH_LINEAR,
	IBS_REG_FETCH_PHYSICAL,
	IBS_REG_OP_CTL,
	IBS_REG_OP_RIP,
	IBS_REG_OP_DATA,
	IBS_REG_OP_DATA2,
	IBS_REG_OP_DATA3,
	IBS_REG_DC_LINEAR,
	IBS_REG_DC_PHYSICAL,
	IBS_REG_CONTROL,
	IBS_REG_BRANCH_TARGET,
	IBS_REG_FETCH_EXTENDED,
	IBS_REG_OP_DATA4,
	IBS_REG_COUNT,
};

/* CPUID 0x8000001b, EAX */
#define IBS_CAP_VALID BIT(0)
#define IBS_CAP_FETCH BIT(1)
#define IBS_CAP_OP BIT(2)
#define IBS_CAP_READ_OP_COUNT BIT(3)
#define IBS_CAP_COUNT_OPS BIT(4)
#define IBS_CAP_BRANCH_TARGET BIT(5)
#define IBS_CAP_LONG_COUNT BIT(6)
#define IBS_CAP_RIP_INVALID BIT(7)
#define IBS_CAP_FETCH_EXTENDED BIT(9)
#define IBS_CAP_OP_DATA4 BIT(10)
#define IBS_CAP_ZEN4 BIT(11)
#define IBS_CAP_LOAD_LATENCY BIT(12)
#define IBS_CAP_PAGE_SIZE BIT(19)

/* Both control registers hold bits 4 to 19 of the period here. */
#define IBS_CTL_PERIOD GENMASK_ULL(15, 0)
#define IBS_PERIOD_STEP 16

#define FETCH_CTL_COUNT GENMASK_ULL(31, 16)
#define FETCH_CTL_ENABLE BIT_ULL(48)
#define FETCH_CTL_VALID BIT_ULL(49)
#define FETCH_CTL_PHYSICAL_VALID BIT_ULL(52)
#define FETCH_CTL_RANDOM BIT_ULL(57)
#define FETCH_CTL_L3_MISS_ONLY BIT_ULL(59)
#define FETCH_CTL_L3_MISS BIT_ULL(61)

#define OP_CTL_L3_MISS_ONLY BIT_ULL(16)
#define OP_CTL_ENABLE BIT_ULL(17)
#define OP_CTL_VALID BIT_ULL(18)
#define OP_CTL_COUNT_OPS BIT_ULL(19)
#define OP_CTL_LONG_PERIOD GENMASK_ULL(26, 20)
#define OP_CTL_COUNT GENMASK_ULL(58, 32)
#define OP_CTL_LATENCY GENMASK_ULL(62, 59)
#define OP_CTL_LATENCY_ENABLE BIT_ULL(63)
#define IBS_LATENCY_STEP 128

#define OP_DATA_TAG_TO_RETIRE GENMASK_ULL(31, 16)
#define OP_DATA_BRANCH BIT_ULL(37)
#define OP_DATA_RIP_INVALID BIT_ULL(38)

#define OP_DATA2_SOURCE_LOW GENMASK_ULL(2, 0)
#define OP_DATA2_REMOTE_NODE BIT_ULL(4)
#define OP_DATA2_LINE_OWNED BIT_ULL(5)
#define OP_DATA2_SOURCE_HIGH GENMASK_ULL(7, 6)

#define OP_DATA3_LOAD BIT_ULL(0)
#define OP_DATA3_STORE BIT_ULL(1)
#define OP_DATA3_L1_TLB_MISS BIT_ULL(2)
#define OP_DATA3_L2_TLB_MISS BIT_ULL(3)
#define OP_DATA3_L1_MISS BIT_ULL(7)
#define OP_DATA3_UNCACHED BIT_ULL(14)
#define OP_DATA3_LOCKED BIT_ULL(15)
#define OP_DATA3_FILL_BUFFER BIT_ULL(16)
#define OP_DATA3_LINEAR_VALID BIT_ULL(17)
#define OP_DATA3_PHYSICAL_VALID BIT_ULL(18)
#define OP_DATA3_L2_MISS BIT_ULL(20)
#define OP_DATA3_MISS_LATENCY GENMASK_ULL(47, 32)

/* All but caps() act on this CPU's unit, with interrupts off or in an NMI. */
struct hwpmu_ibs_ops {
	u32 (*caps)(void);
	u64 (*read)(u32 msr);
	void (*write)(u32 msr, u64 value);
	/* The state of the code that was sampled, given the NMI's. */
	struct pt_regs *(*interrupted)(struct pt_regs *nmi_regs);
};

static inline u64 hwpmu_ibs_fetch_period(u64 ctl)
{
	return (ctl & IBS_CTL_PERIOD) * IBS_PERIOD_STEP;
}

static inline u64 hwpmu_ibs_op_period(u64 ctl)
{
	return (ctl & IBS_CTL_PERIOD) * IBS_PERIOD_STEP + (ctl & OP_CTL_LONG_PERIOD);
}

static inline unsigned int hwpmu_ibs_source(u32 caps, u64 data2)
{
	unsigned int high = caps & IBS_CAP_ZEN4 ? FIELD_GET(OP_DATA2_SOURCE_HIGH, data2) : 0;

	return high << 3 | FIELD_GET(OP_DATA2_SOURCE_LOW, data2);
}

/* The latency that a sampled load must exceed, if OP_CTL_LATENCY_ENABLE is set. */
static inline u64 hwpmu_ibs_latency_threshold(u64 ctl)
{
	return (FIELD_GET(OP_CTL_LATENCY, ctl) + 1) * IBS_LATENCY_STEP;
}

static inline bool hwpmu_ibs_is_slow_load(u64 data3, u64 threshold)
{
	return (data3 & OP_DATA3_LOAD) && (data3 & OP_DATA3_L1_MISS) &&
	       FIELD_GET(OP_DATA3_MISS_LATENCY, data3) > threshold;
}

#endif
