/*
 * Asking for precise samples proves nothing: the drivers of Arm and POWER, and the kernel's clocks,
 * accept the request and ignore it. Samples say by HWPMU_MISC_EXACT_IP what they are.
 */
#ifndef HWP_STREAM_PRECISION_H
#define HWP_STREAM_PRECISION_H

#include <hwpmu/sample.h>

#include "os/perf_abi.h"

/* PEBS at the lowest level names the next instruction, which no bit of a sample tells. */
static inline bool hwp_has_constant_skid(const struct hwpmu_origin *origin)
{
	return origin->precise == 1 && origin->type != HWP_TYPE_SOFTWARE &&
	       origin->machine->vendor == HWPMU_VENDOR_INTEL;
}

#endif
