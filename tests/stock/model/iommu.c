// SPDX-License-Identifier: GPL-2.0
/*
 * Two AMD IOMMUs, in place of the IOMMU's own driver and under its PMU driver. Source N counts N
 * events a microsecond, all from one device.
 */
#include "model.h"

#include <linux/amd-iommu.h>

#define IOMMUS 2
#define BANKS 2
#define COUNTERS 4
#define MATCH_ENABLE BIT(31)

enum {
	COUNT,
	SOURCE,
	PASID_MATCH,
	DOMAIN_MATCH,
	DEVICE_MATCH,
	REPORT,
	REGISTERS
};

MODEL_KNOB(dma_device, 0x100);

static struct amd_iommu {
	struct counter {
		u64 reg[REGISTERS], since;
	} counters[BANKS][COUNTERS];
} iommus[IOMMUS];

int amd_iommu_get_num_iommus(void)
{
	return IOMMUS;
}

bool amd_iommu_pc_supported(void)
{
	return model_machine.vendor == MODEL_AMD;
}

u8 amd_iommu_pc_get_max_banks(unsigned int index)
{
	return BANKS;
}

u8 amd_iommu_pc_get_max_counters(unsigned int index)
{
	return COUNTERS;
}

struct amd_iommu *get_amd_iommu(unsigned int index)
{
	return &iommus[index];
}

static u64 *advanced(struct counter *counter, u8 offset)
{
	u64 now = sched_clock() / NSEC_PER_USEC, match = counter->reg[DEVICE_MATCH];
	u16 differing = (match ^ model_get(&model_dma_device, NULL)) & match >> 32;

	if (!(match & MATCH_ENABLE) || !differing)
		counter->reg[COUNT] += (now - counter->since) * counter->reg[SOURCE];
	counter->since = now;
	return &counter->reg[offset / sizeof(u64)];
}

int amd_iommu_pc_set_reg(struct amd_iommu *iommu, u8 bank, u8 counter, u8 offset, u64 *value)
{
	*advanced(&iommu->counters[bank][counter], offset) = *value;
	return 0;
}

int amd_iommu_pc_get_reg(struct amd_iommu *iommu, u8 bank, u8 counter, u8 offset, u64 *value)
{
	*value = *advanced(&iommu->counters[bank][counter], offset);
	return 0;
}
