/* AMD's instruction-based sampling. */
#include "hardware/unit.h"

#define AMD_FIRST_IBS_FAMILY 0x10

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	if (!hwp_host_is_amd(host))
		return HWP_CAUSE(OTHER_VENDOR, "only AMD CPUs have IBS",
				 "use " HWP_TERM_OPEN_MEMORY " or " HWP_TERM_OPEN_SAMPLER
				 " on this machine");
	if (host->cpu.family < AMD_FIRST_IBS_FAMILY)
		return HWP_CAUSE(NO_HARDWARE,
				 "this CPU is older than IBS, which came with family 10h",
				 "use " HWP_TERM_OPEN_SAMPLER " on this machine");
	if (host->is_guest)
		return HWP_CAUSE(HYPERVISOR, "the hypervisor hides IBS from this guest",
				 "run on the host or on a bare-metal instance");
	if (hwp_cpu_has_flag(&host->cpu, "ibs"))
		return HWP_CAUSE(
			OLD_KERNEL, "the CPU has IBS, but the kernel has no ibs_op PMU",
			"use a kernel with CONFIG_PERF_EVENTS and CONFIG_CPU_SUP_AMD; if this "
			"one has them, look for \"IBS\" in dmesg");
	return HWP_CAUSE(FIRMWARE, "IBS is switched off in firmware",
			 "turn on IBS in the firmware's CPU settings, or update the firmware");
}

static const struct hwp_tagging tagging = {
	.filter_field = "swfilt",
	.follows_tasks_since = HWP_LINUX(6, 2),
	.no_filter = { HWPMU_REASON_OLD_KERNEL,
		       "IBS for user space or the kernel alone needs the software filter (swfilt) "
		       "of Linux 6.14",
		       "sample both and test each sample's mode, or use Linux 6.14 or later" },
	.no_tasks = { HWPMU_REASON_OLD_KERNEL, "before Linux 6.2 IBS can't follow a task",
		      "use Linux 6.2 or later" },
	.busy = { HWPMU_REASON_BUSY, "another profiler holds IBS, which serves one at a time",
		  "stop the other profiler, or run with CAP_PERFMON to take turns with it" },
};

const struct hwp_unit hwp_unit_ibs = {
	.name = "ibs",
	.drivers = { { .stock_name = "ibs_op",
		       .module_name = "hwpmu_ibs_op",
		       .quirks = HWP_QUIRK_LATE_STACK | HWP_QUIRK_PRECISE,
		       .tagging = &tagging },
		     { .stock_name = "ibs_fetch",
		       .module_name = "hwpmu_ibs_fetch",
		       .quirks = HWP_QUIRK_LATE_STACK,
		       .tagging = &tagging } },
	.why_missing = why_missing,
};
