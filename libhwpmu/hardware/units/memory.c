/* Samples of loads and stores, from IBS or from the core PMU. */
#include "hardware/unit.h"

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	if (hwp_host_is_amd(host))
		return hwp_unit_ibs.why_missing(host);
	if (host->is_guest)
		return HWP_CAUSE(HYPERVISOR, "the hypervisor hides memory sampling from this guest",
				 "run on the host or on a bare-metal instance");
	if (hwp_host_has(host->ctx, "/sys/bus/event_source/devices/arm_spe_0"))
		return HWP_CAUSE(
			UNSUPPORTED, "Arm SPE writes a trace, which hwpmu does not decode",
			"record with perf mem, turn the trace into samples with perf inject "
			"--itrace=M, and replay that");
	return HWP_CAUSE(NO_HARDWARE, "no PMU of this machine samples loads with their data source",
			 "sample page-faults with " HWP_TERM_FIELD_ADDR
			 " to see which memory is first touched");
}

const struct hwp_unit hwp_unit_memory = {
	.name = "memory",
	.why_missing = why_missing,
};
