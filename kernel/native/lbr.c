// SPDX-License-Identifier: MIT OR GPL-2.0
/* The real CPU's LBR. It belongs to the kernel's own driver, so there is no way here to write. */
#include "../drivers/lbr/lbr.h"
#include "x86.h"

static struct hwpmu_cpuid read_cpuid(u32 leaf)
{
	struct hwpmu_cpuid result;

	cpuid_count(leaf, 0, &result.eax, &result.ebx, &result.ecx, &result.edx);
	return result;
}

static int read_msr(u32 msr, u64 *value)
{
	u32 low, high;

	if (rdmsr_safe(msr, &low, &high))
		return -EIO;
	*value = (u64)high << 32 | low;
	return 0;
}

static const struct hwpmu_lbr_ops ops = { .cpuid = read_cpuid, .read_msr = read_msr };

static struct hwpmu_device device = { .unit = HWPMU_UNIT_LBR, .ops = &ops, .owner = THIS_MODULE };

/* In a guest the kernel has tried writing the registers, a surer test than any we may make. */
static bool kernel_found_none(void)
{
#ifdef HWPMU_HAVE_CORE_LBR_CALL
	struct x86_pmu_lbr lbr = {};

	x86_perf_get_lbr(&lbr);
	return !lbr.nr;
#else
	return false;
#endif
}

static int init(void)
{
	return kernel_found_none() ? -ENODEV : hwpmu_device_add(&device);
}

static void stop(void)
{
	hwpmu_device_remove(&device);
}

const struct hwpmu_native hwpmu_lbr_native = { .name = "LBR", .init = init, .exit = stop };
