/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The AMD IOMMU's performance counters: the registers, and how the driver reaches them. */
#ifndef HWPMU_IOMMU_H
#define HWPMU_IOMMU_H

#include <linux/bitfield.h>

#include "../../hwpmu.h"

#define IOMMU_REG_FEATURES 0x30
#define IOMMU_FEATURE_COUNTERS BIT_ULL(9)

#define IOMMU_REG_COUNTER_CONFIG 0x4000
#define IOMMU_CONFIG_COUNTERS GENMASK_ULL(10, 7)
#define IOMMU_CONFIG_BANKS GENMASK_ULL(17, 12)
#define IOMMU_MAX_BANKS 63
#define IOMMU_MAX_COUNTERS_PER_BANK 15

#define IOMMU_REG_FIRST_BANK 0x40000
#define IOMMU_BANK_SIZE 0x1000
#define IOMMU_COUNTER_SIZE 0x100

/* Each counter's registers, eight bytes apart. */
enum hwpmu_iommu_register {
	IOMMU_COUNT,
	IOMMU_SOURCE,
	IOMMU_MATCH_PASID,
	IOMMU_MATCH_DOMAIN,
	IOMMU_MATCH_DEVICE,
	IOMMU_COUNTER_REGISTERS,
};

#define IOMMU_COUNT_BITS GENMASK_ULL(47, 0)
#define IOMMU_MATCH_VALUE GENMASK_ULL(19, 0)
#define IOMMU_MATCH_ENABLE BIT_ULL(31)
#define IOMMU_MATCH_MASK GENMASK_ULL(51, 32)

#define HWPMU_IOMMU_EVENTS(EVENT)          \
	EVENT(mem_pass_untrans, 0x01)      \
	EVENT(mem_pass_pretrans, 0x02)     \
	EVENT(mem_pass_excl, 0x03)         \
	EVENT(mem_target_abort, 0x04)      \
	EVENT(mem_trans_total, 0x05)       \
	EVENT(mem_iommu_tlb_pte_hit, 0x06) \
	EVENT(mem_iommu_tlb_pte_mis, 0x07) \
	EVENT(mem_iommu_tlb_pde_hit, 0x08) \
	EVENT(mem_iommu_tlb_pde_mis, 0x09) \
	EVENT(mem_dte_hit, 0x0a)           \
	EVENT(mem_dte_mis, 0x0b)           \
	EVENT(page_tbl_read_tot, 0x0c)     \
	EVENT(page_tbl_read_nst, 0x0d)     \
	EVENT(page_tbl_read_gst, 0x0e)     \
	EVENT(int_dte_hit, 0x0f)           \
	EVENT(int_dte_mis, 0x10)           \
	EVENT(cmd_processed, 0x11)         \
	EVENT(cmd_processed_inv, 0x12)     \
	EVENT(tlb_inv, 0x13)               \
	EVENT(ign_rd_wr_mmio_1ff8h, 0x14)  \
	EVENT(vapic_int_non_guest, 0x15)   \
	EVENT(vapic_int_guest, 0x16)       \
	EVENT(smi_recv, 0x17)              \
	EVENT(smi_blk, 0x18)

/* Whole registers of the unit's MMIO space. They do not sleep, and any CPU may call them. */
struct hwpmu_iommu_ops {
	u64 (*read)(const struct hwpmu_device *device, u32 offset);
	void (*write)(const struct hwpmu_device *device, u32 offset, u64 value);
};

#endif
