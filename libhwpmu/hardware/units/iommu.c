/* The counters of AMD's IOMMUs. */
#include "core/parse.h"
#include "hardware/unit.h"
#include "os/file.h"

#define IOMMU_FEATURE_COUNTERS HWP_BIT(9)
/* Far above any IOMMU's traffic, and far below what a power-gated counter makes up. */
#define MAX_PER_NS 100

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	struct hwp_path path;
	uint64_t features;
	char text[64];
	const char *cursor = text;

	if (!hwp_host_is_amd(host))
		return HWP_CAUSE(OTHER_VENDOR, "only AMD machines have the AMD IOMMU's counters",
				 "run on an AMD machine");
	if (host->is_guest)
		return HWP_CAUSE(HYPERVISOR,
				 "the hypervisor hides the IOMMU's counters from this guest",
				 "run on the host or on a bare-metal instance");
	if (hwp_host_file_has(host->ctx, "/proc/cmdline", " amd_iommu=off") ||
	    hwp_host_file_has(host->ctx, "/proc/cmdline", " iommu=off"))
		return HWP_CAUSE(UNSUPPORTED, "the kernel's command line switches the IOMMU off",
				 "boot without amd_iommu=off and iommu=off");

	hwp_path(&path, host->ctx, "/sys/class/iommu/ivhd0/amd-iommu/features");
	if (hwp_file_read_line(path.text, text, sizeof(text)) > 0 &&
	    hwp_scan_u64(&cursor, 16, &features) && !(features & IOMMU_FEATURE_COUNTERS))
		return HWP_CAUSE(NO_HARDWARE, "this machine's IOMMU has no counters",
				 "update the firmware, or run on a machine whose IOMMU has them");
	if (hwp_host_has(host->ctx, "/sys/class/iommu/ivhd0") ||
	    hwp_host_has(host->ctx, "/sys/firmware/acpi/tables/IVRS"))
		return HWP_CAUSE(OLD_KERNEL,
				 "there is an IOMMU, but the kernel has no amd_iommu PMU",
				 "use Linux 5.13 or later, built with CONFIG_AMD_IOMMU");
	return HWP_CAUSE(FIRMWARE, "the IOMMU is switched off in firmware",
			 "turn on IOMMU (AMD-Vi) in the firmware's settings");
}

const struct hwp_unit hwp_unit_iommu = {
	.name = "iommu",
	.drivers = { { .stock_name = "amd_iommu",
		       .module_name = "hwpmu_iommu",
		       .is_numbered = true,
		       .quirks = HWP_QUIRK_READ_STOPPED,
		       .max_per_ns = MAX_PER_NS } },
	.why_missing = why_missing,
};
