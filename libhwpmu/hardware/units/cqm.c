/* Cache monitoring. Linux offers it through resctrl, and only the module as a PMU. */
#include "hardware/units/cqm.h"

#include "hardware/unit.h"
#include "portable/cqm_abi.h"

/* The hardware does not tell. Linux's resctrl.rst gives this size, and says that it may grow. */
#define AMD_COUNTER_POOL 64

uint32_t hwp_cqm_counter_pool(const struct hwp_host *host)
{
	return hwp_host_is_amd(host) ? AMD_COUNTER_POOL : 0;
}

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	bool cpu_has_it = hwp_cpu_has_flag(&host->cpu, "cqm_llc");
	bool is_mounted = hwp_host_has(host->ctx, "/sys/fs/resctrl/info");

	/* The kernel makes the mount point for allocation too. Only x86 has a flag to tell by. */
	if (!is_mounted && (cpu_has_it || !host->cpu.family) &&
	    hwp_host_has(host->ctx, "/sys/fs/resctrl"))
		return HWP_CAUSE(
			NOT_MOUNTED, "resctrl is not mounted",
			"mount -t resctrl resctrl /sys/fs/resctrl (in a container, bind the "
			"host's mount)");
	if (cpu_has_it && is_mounted)
		return HWP_CAUSE(OLD_KERNEL,
				 "resctrl is mounted, but the kernel left monitoring off",
				 "boot with rdt=cmt,mbmtotal,mbmlocal, on Linux 4.14 or later");
	if (cpu_has_it)
		return HWP_CAUSE(
			OLD_KERNEL, "the CPU monitors its cache, but the kernel has no resctrl",
			"use a kernel with CONFIG_X86_CPU_RESCTRL, or the hwpmu module's native "
			"CQM driver");
	if (host->cpu.vendor == HWPMU_VENDOR_IBM)
		return HWP_CAUSE(OTHER_VENDOR, "only Intel, AMD and Arm CPUs have cache monitoring",
				 "use the 24x7 counters on this machine");
	if (host->is_guest)
		return HWP_CAUSE(HYPERVISOR,
				 "the hypervisor hides cache monitoring from this guest",
				 "run on the host or on a bare-metal instance");
	return HWP_CAUSE(NO_HARDWARE, "this CPU has no cache monitoring",
			 "use a CPU with Intel RDT, AMD PQoS or Arm MPAM monitoring");
}

const struct hwp_unit hwp_unit_cqm = {
	.name = "cqm",
	.drivers = { { .module_name = HWP_CQM_PMU_NAME, .quirks = HWP_QUIRK_NEEDS_PERFMON } },
	.why_missing = why_missing,
};
