/* Sampling by CPU time, which the kernel does in software. */
#include "hardware/unit.h"

const struct hwp_unit hwp_unit_timer = {
	.name = "timer",
};
