/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The cache-monitoring hardware, as its driver sees it. */
#ifndef HWPMU_CQM_H
#define HWPMU_CQM_H

#include <linux/bits.h>
#include <linux/types.h>

#define CQM_MSR_EVTSEL 0xc8d
#define CQM_EVTSEL_EVENT GENMASK_ULL(7, 0)
#define CQM_EVTSEL_RMID GENMASK_ULL(41, 32)
#define CQM_EVTSEL_OCCUPANCY 1

#define CQM_MSR_CTR 0xc8e
#define CQM_CTR_UNAVAILABLE BIT_ULL(62)
#define CQM_CTR_ERROR BIT_ULL(63)

#define CQM_MSR_ASSOC 0xc8f
#define CQM_ASSOC_RMID GENMASK_ULL(31, 0)
#define CQM_ASSOC_CLOSID GENMASK_ULL(63, 32)

#define CQM_MAX_RMIDS 1024
#define CQM_MAX_DOMAINS 128

struct hwpmu_cqm_geometry {
	u32 rmids; /* counting RMID 0 */
	u32 unit; /* bytes for each count of the counter */
	u64 cache_size; /* of one domain */
};

/* All but describe() act on the calling CPU, perhaps with interrupts off. */
struct hwpmu_cqm_ops {
	void (*describe)(struct hwpmu_cqm_geometry *geometry);
	u32 (*cache_id)(void);
	u64 (*read)(u32 msr);
	void (*write)(u32 msr, u64 value);
	bool (*resctrl_mounted)(void);
};

#endif
