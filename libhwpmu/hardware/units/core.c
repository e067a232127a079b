/* The CPU's own counters. A hybrid CPU has a PMU for each kind of core. */
#include "hardware/unit.h"

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	if (host->is_guest)
		return HWP_CAUSE(
			HYPERVISOR, "the hypervisor hides the CPU's counters from this guest",
			"turn on the guest's virtual PMU (QEMU: -cpu host,pmu=on), or use a "
			"software event such as cpu-clock");
	if (host->cpu.vendor == HWPMU_VENDOR_UNKNOWN)
		return HWP_CAUSE(NO_HARDWARE, "this machine shows no core counters",
				 "use a software event such as cpu-clock");
	return HWP_CAUSE(OLD_KERNEL, "this kernel has no driver for the CPU's counters",
			 "use a kernel that is newer than the CPU, or a software event such as "
			 "cpu-clock");
}

/* From Ice Lake on, event 0 with a umask of 0x80 to 0x87 is a share of the counter of slots. */
#define TOP_DOWN_METRICS                                            \
	{                                                           \
		.leader = "slots", .mask = 0xf8ff, .config = 0x8000 \
	}

const struct hwp_unit hwp_unit_core = {
	.name = "core",
	.drivers = { { .stock_name = "cpu",
		       .quirks = HWP_QUIRK_CORE,
		       .led_events = TOP_DOWN_METRICS },
		     { .stock_name = "cpu_*", .led_events = TOP_DOWN_METRICS } },
	.why_missing = why_missing,
};
