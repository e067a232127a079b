// SPDX-License-Identifier: MIT
#include "lbr_models.h"

#define LOW_MSRS HWP_LBR_TRAIT_LOW_MSRS
#define SELECT HWP_LBR_TRAIT_SELECT
#define CALL_STACK HWP_LBR_TRAIT_CALL_STACK

static const struct hwp_lbr_generation generations[] = {
	/* Core 2 */
	{ 4, 0, LOW_MSRS | HWP_LBR_TRAIT_FORMAT_VARIES, { 0x0f, 0x16, 0x17, 0x1d } },
	/* Bonnell and Saltwell */
	{ 8, 0, LOW_MSRS | HWP_LBR_TRAIT_FORMAT_VARIES, { 0x1c, 0x26, 0x27, 0x35, 0x36 } },
	/* Silvermont and Airmont */
	{ 8,
	  3,
	  LOW_MSRS | SELECT | HWP_LBR_TRAIT_NO_DIRECT_CALLS,
	  { 0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x75 } },
	/* Knights Landing and Mill */
	{ 8, 3, SELECT | HWP_LBR_TRAIT_MISREPORTS_FORMAT, { 0x57, 0x85 } },
	/* Nehalem and Westmere */
	{ 16, 3, SELECT | HWP_LBR_TRAIT_NO_DIRECT_CALLS, { 0x1a, 0x1e, 0x2e, 0x25, 0x2c, 0x2f } },
	/* Sandy and Ivy Bridge */
	{ 16, 3, SELECT, { 0x2a, 0x2d, 0x3a, 0x3e } },
	/* Haswell */
	{ 16, 4, SELECT | CALL_STACK | HWP_LBR_TRAIT_REPEATS_ABORTS, { 0x3c, 0x3f, 0x45, 0x46 } },
	/* Broadwell */
	{ 16, 4, SELECT | CALL_STACK, { 0x3d, 0x47, 0x4f, 0x56 } },
	/* Skylake to Comet Lake */
	{ 32,
	  5,
	  SELECT | CALL_STACK | HWP_LBR_TRAIT_REPEATS_NEWEST,
	  { 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6 } },
	/* Ice, Tiger and Rocket Lake */
	{ 32, 5, SELECT | CALL_STACK, { 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 } },
	/* Goldmont */
	{ 32, 6, SELECT | CALL_STACK, { 0x5c, 0x5f } },
	/* Goldmont Plus and Tremont */
	{ 32, 7, SELECT | CALL_STACK, { 0x7a, 0x86, 0x96, 0x9c } },
};

const struct hwp_lbr_msrs hwp_lbr_arch_msrs = {
	.from = 0x1500, .to = 0x1600, .info = 0x1200, .select = 0x14ce, .stride = 1
};
const struct hwp_lbr_msrs hwp_lbr_amd_v2_msrs = {
	.from = 0xc0010300, .to = 0xc0010301, .select = 0xc000010e, .stride = 2
};
const struct hwp_lbr_msrs hwp_lbr_amd_brs_msrs = { .from = 0xc0010300,
						   .to = 0xc0010301,
						   .stride = 2 };

const struct hwp_lbr_generation *hwp_lbr_generation_of(uint32_t family, uint32_t model)
{
	for (size_t i = 0; family == 6 && i < sizeof(generations) / sizeof(*generations); i++)
		for (const uint8_t *known = generations[i].models; *known; known++)
			if (*known == model)
				return &generations[i];
	return NULL;
}

struct hwp_lbr_msrs hwp_lbr_legacy_msrs(const struct hwp_lbr_generation *generation,
					uint32_t format)
{
	return (struct hwp_lbr_msrs){
		.from = generation->traits & LOW_MSRS ? 0x40 : 0x680,
		.to = generation->traits & LOW_MSRS ? 0x60 : 0x6c0,
		.info = format == 5 || format == 7 ? 0xdc0 : 0,
		.tos = 0x1c9,
		.select = generation->traits & SELECT ? 0x1c8 : 0,
		.stride = 1,
	};
}
