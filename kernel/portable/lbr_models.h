/* SPDX-License-Identifier: MIT */
/* Where the LBR registers are. Before Intel's architectural LBR, only the CPU's model tells. */
#ifndef HWP_PORTABLE_LBR_MODELS_H
#define HWP_PORTABLE_LBR_MODELS_H

#include "types.h"

/* Entry i is in from + i * stride, and so on. A register that does not exist is 0. */
struct hwp_lbr_msrs {
	uint32_t from, to, info, tos, select, stride;
};

enum hwp_lbr_trait {
	HWP_LBR_TRAIT_LOW_MSRS = 1 << 0, /* FROM and TO are at 0x40 and 0x60, not 0x680 and 0x6c0 */
	HWP_LBR_TRAIT_SELECT = 1 << 1, /* it has a filter */
	HWP_LBR_TRAIT_CALL_STACK = 1 << 2,
	HWP_LBR_TRAIT_REPEATS_ABORTS = 1 << 3,
	HWP_LBR_TRAIT_FORMAT_VARIES = 1 << 4, /* only the CPU itself can tell it */
	HWP_LBR_TRAIT_MISREPORTS_FORMAT = 1 << 5, /* it may claim format 1 */
	HWP_LBR_TRAIT_NO_DIRECT_CALLS = 1 << 6, /* Linux takes that filter, and then records none */
	HWP_LBR_TRAIT_REPEATS_NEWEST = 1 << 7, /* a frozen stack may have its top entry twice */
};

struct hwp_lbr_generation {
	uint8_t depth;
	uint8_t format; /* bits 0 to 5 of IA32_PERF_CAPABILITIES */
	uint8_t traits; /* enum hwp_lbr_trait */
	uint8_t models[8]; /* of family 6; ends with 0 */
};

/* That of an Intel CPU with the legacy LBR; NULL for any other. */
const struct hwp_lbr_generation *hwp_lbr_generation_of(uint32_t family, uint32_t model);

struct hwp_lbr_msrs hwp_lbr_legacy_msrs(const struct hwp_lbr_generation *generation,
					uint32_t format);

extern const struct hwp_lbr_msrs hwp_lbr_arch_msrs, hwp_lbr_amd_v2_msrs, hwp_lbr_amd_brs_msrs;

#endif
