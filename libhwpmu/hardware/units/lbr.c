/* Last branch records. On a real machine they come with the core PMU's samples. */
#include "hardware/unit.h"

#define AMD_ZEN3_FAMILY 0x19

static struct hwp_cause why_missing_on_amd(const struct hwp_host *host)
{
	if (!hwp_cpu_is_zen3(&host->cpu))
		return HWP_CAUSE(OLD_KERNEL, "this kernel does not drive the CPU's LbrExtV2",
				 "use Linux 6.1 or later");
	/* Kernels that don't know BRS don't list its flag either; the server models have it. */
	if (hwp_cpu_has_flag(&host->cpu, "brs") || host->cpu.model < 0x10)
		return HWP_CAUSE(OLD_KERNEL,
				 "this kernel does not drive Zen 3's branch sampling (BRS)",
				 "use Linux 5.19 or later, built with CONFIG_PERF_EVENTS_AMD_BRS");
	return HWP_CAUSE(NO_HARDWARE, "this Zen 3 model has no branch sampling (BRS)",
			 "use IBS, which samples single branches");
}

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	if (hwp_host_is_amd(host) && host->cpu.family < AMD_ZEN3_FAMILY)
		return HWP_CAUSE(NO_HARDWARE, "AMD CPUs before Zen 3 have no branch records",
				 "use IBS, which samples single branches");
	if (host->is_guest)
		return HWP_CAUSE(
			HYPERVISOR, "the hypervisor hides branch records from this guest",
			"run on the host or on a bare-metal instance; on Intel CPUs before "
			"architectural LBR, KVM passes them on with -cpu host,migratable=no");
	if (hwp_host_is_amd(host))
		return why_missing_on_amd(host);
	if (host->cpu.vendor == HWPMU_VENDOR_INTEL)
		return HWP_CAUSE(OLD_KERNEL, "this kernel does not know the CPU's branch records",
				 "use a kernel that is newer than the CPU");
	return HWP_CAUSE(NO_HARDWARE, "no PMU of this machine offers branch records",
			 "sample plain addresses with " HWP_TERM_OPEN_SAMPLER);
}

const struct hwp_unit hwp_unit_lbr = {
	.name = "lbr",
	.drivers = { { .module_name = "hwpmu_lbr" } },
	.why_missing = why_missing,
};
