/* POWER's 24x7 counters, which the PowerVM hypervisor keeps. */
#include "core/parse.h"
#include "hardware/unit.h"

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	if (host->cpu.vendor != HWPMU_VENDOR_IBM)
		return HWP_CAUSE(OTHER_VENDOR, "only IBM POWER machines have 24x7 counters",
				 "run in a PowerVM partition, on POWER8 or later");
	if (!hwp_starts_with(host->cpu.platform, "pSeries"))
		return HWP_CAUSE(NO_HARDWARE, "24x7 counters need PowerVM, and this is bare metal",
				 "use the nest_* IMC PMUs here, or run in a PowerVM partition");
	if (host->is_guest)
		return HWP_CAUSE(HYPERVISOR,
				 "24x7 counters need PowerVM, and this is a QEMU or KVM guest",
				 "run in a PowerVM partition");
	return HWP_CAUSE(OLD_KERNEL, "the kernel has no hv_24x7 PMU",
			 "use a kernel with CONFIG_HV_PERF_CTRS, on POWER8 or later");
}

const struct hwp_unit hwp_unit_hv24x7 = {
	.name = "24x7",
	.drivers = { {
		.stock_name = "hv_24x7",
		.module_name = "hwpmu_24x7",
		.quirks = HWP_QUIRK_SHARED | HWP_QUIRK_COUNTS_WHILE_STOPPED,
		.denial = { HWPMU_REASON_DENIED,
			    "PowerVM does not let this partition collect data on chips, "
			    "cores or other partitions",
			    "in the management console (HMC), turn on \"Enable "
			    "Performance Information Collection\" for this partition" },
	} },
	.why_missing = why_missing,
};
