// SPDX-License-Identifier: GPL-2.0
/* The units, in the order in which they are asked. */
#include "model.h"

extern const struct model_unit amd_core_unit, energy_unit, umc_unit, ibs_unit, intel_core_unit,
	lbr_unit, pebs_unit, resctrl_unit;

const struct model_unit *const model_units[] = {
	&amd_core_unit, &energy_unit, &umc_unit,     &ibs_unit, &intel_core_unit,
	&lbr_unit,	&pebs_unit,   &resctrl_unit, NULL,
};
