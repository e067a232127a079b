/* The counters of AMD's and Intel's IOMMUs. */
#include "core/parse.h"
#include "hardware/unit.h"
#include "os/file.h"

#define IOMMU_FEATURE_COUNTERS HWP_BIT(9)
#define IOMMU_FEATURE_PASID_BITS(features) ((((features) >> 32) & 0x1f) + 1)
/* The kernel writes 48 bits of a match register, which leaves this many of a PASID's mask. */
#define COMPARED_PASID_BITS 16
#define PASID(attr) (((attr)->config >> 40) & 0xfffff)
#define PASID_MASK(attr) (((attr)->config1 >> 32) & 0xfffff)
/* Far above any IOMMU's traffic, and far below what a power-gated counter makes up. */
#define MAX_PER_NS 100
/* In the extended capabilities of Intel's. */
#define DMAR_HAS_COUNTERS HWP_BIT(51)

#define HIDDEN_FROM_GUEST                                                                  \
	HWP_CAUSE(HYPERVISOR, "the hypervisor hides the IOMMU's counters from this guest", \
		  "run on the host or on a bare-metal instance")

static bool read_features(const struct hwpmu_context *ctx, const char *number, uint64_t *out)
{
	struct hwp_path path;
	char text[64];
	const char *cursor = text;

	hwp_path(&path, ctx, "/sys/class/iommu/ivhd%s/amd-iommu/features", number);
	return hwp_file_read_line(path.text, text, sizeof(text)) > 0 &&
	       hwp_scan_u64(&cursor, 16, out);
}

static struct hwp_cause why_miscounted(const struct hwpmu_context *ctx, const char *pmu,
				       const struct hwp_attr *attr)
{
	const char *suffix = pmu + hwp_pmu_family_length(pmu);
	uint64_t mask = PASID_MASK(attr), features;

	if (PASID(attr) >> COMPARED_PASID_BITS || (mask && !(uint16_t)mask))
		return HWP_CAUSE(UNSUPPORTED,
				 "Linux lets the IOMMU compare only the low 16 bits of a PASID",
				 "keep pasid and pasid_mask at or below 0xffff");
	/* Where no PASID is wider, the lost bits make no difference. */
	if (mask >> COMPARED_PASID_BITS &&
	    read_features(ctx, *suffix ? suffix + 1 : "0", &features) &&
	    IOMMU_FEATURE_PASID_BITS(features) > COMPARED_PASID_BITS)
		return HWP_CAUSE(
			UNSUPPORTED,
			"Linux lets the IOMMU compare only the low 16 bits of a PASID, and "
			"this IOMMU has wider ones",
			"add pasid_mask=0xffff, which counts every PASID with those low bits");
	return (struct hwp_cause){ 0 };
}

static struct hwp_cause why_amds_is_missing(const struct hwp_host *host)
{
	uint64_t features;

	if (!hwp_host_is_amd(host))
		return HWP_CAUSE(OTHER_VENDOR, "only AMD machines have the AMD IOMMU's counters",
				 "run on an AMD machine");
	if (host->is_guest)
		return HIDDEN_FROM_GUEST;
	if (hwp_host_file_has(host->ctx, "/proc/cmdline", " amd_iommu=off") ||
	    hwp_host_file_has(host->ctx, "/proc/cmdline", " iommu=off"))
		return HWP_CAUSE(UNSUPPORTED, "the kernel's command line switches the IOMMU off",
				 "boot without amd_iommu=off and iommu=off");

	if (read_features(host->ctx, "0", &features) && !(features & IOMMU_FEATURE_COUNTERS))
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

/* Each filter has a switch in config1, without which the driver ignores its value. */
static struct hwp_cause why_dmar_miscounts(const struct hwpmu_context *ctx, const char *pmu,
					   const struct hwp_attr *attr)
{
	/* The requester, the domain, the PASID, ATS and the page table. */
	const uint64_t values[] = { attr->config1 >> 16 & 0xffff, attr->config1 >> 32 & 0xffff,
				    attr->config2 & 0x3fffff, attr->config2 >> 24 & 0x1f,
				    attr->config2 >> 32 & 0x1f };

	(void)ctx;
	(void)pmu;
	for (size_t i = 0; i < HWP_LENGTH(values); i++)
		if (values[i] && !(attr->config1 & HWP_BIT(i)))
			return HWP_CAUSE(
				UNSUPPORTED,
				"Intel's IOMMU ignores a filter whose switch is off, and would "
				"count everything",
				"add the filter's name with _en=1, such as "
				"filter_requester_id_en=1");
	return (struct hwp_cause){ 0 };
}

static bool any_dmar_has_counters(const struct hwpmu_context *ctx)
{
	struct hwp_names units;
	struct hwp_path path;
	bool found = false;

	hwp_dir_list(hwp_path(&path, ctx, "/sys/class/iommu"), &units);
	for (size_t i = 0; i < units.count; i++) {
		char text[32];
		const char *cursor = text;
		uint64_t capabilities;

		hwp_path(&path, ctx, "/sys/class/iommu/%s/intel-iommu/ecap", units.items[i]);
		found |= hwp_file_read_line(path.text, text, sizeof(text)) > 0 &&
			 hwp_scan_u64(&cursor, 16, &capabilities) &&
			 (capabilities & DMAR_HAS_COUNTERS);
	}
	hwp_names_free(&units);
	return found;
}

static struct hwp_cause why_intels_is_missing(const struct hwp_host *host)
{
	if (host->cpu.vendor != HWPMU_VENDOR_INTEL)
		return HWP_CAUSE(OTHER_VENDOR,
				 "only Intel machines have the Intel IOMMU's counters",
				 "run on an Intel machine");
	if (host->is_guest)
		return HIDDEN_FROM_GUEST;
	if (any_dmar_has_counters(host->ctx))
		return HWP_CAUSE(
			OLD_KERNEL, "the IOMMU has counters, but the kernel has no dmar PMU",
			"use Linux 6.3 or later, built with CONFIG_INTEL_IOMMU_PERF_EVENTS");
	if (hwp_host_has(host->ctx, "/sys/class/iommu/dmar0"))
		return HWP_CAUSE(NO_HARDWARE, "this machine's IOMMU has no counters",
				 "run on a machine with version 4.0 of VT-d, which added them");
	if (hwp_host_has(host->ctx, "/sys/firmware/acpi/tables/DMAR"))
		return HWP_CAUSE(
			UNSUPPORTED, "the kernel has left the IOMMU switched off",
			"boot with intel_iommu=on; the counters also need version 4.0 of VT-d");
	return HWP_CAUSE(
		FIRMWARE, "the IOMMU is switched off in firmware",
		"turn on VT-d in the firmware's settings; the counters need its version 4.0");
}

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	if (hwp_host_is_amd(host))
		return why_amds_is_missing(host);
	if (host->cpu.vendor == HWPMU_VENDOR_INTEL)
		return why_intels_is_missing(host);
	return HWP_CAUSE(OTHER_VENDOR, "hwpmu reads the counters of AMD's and Intel's IOMMUs only",
			 "run on an AMD or Intel machine");
}

const struct hwp_unit hwp_unit_iommu = {
	.name = "iommu",
	.drivers = { { .stock_name = "amd_iommu",
		       .module_name = "hwpmu_iommu",
		       .is_numbered = true,
		       .quirks = HWP_QUIRK_READ_STOPPED,
		       .max_per_ns = MAX_PER_NS,
		       .why_miscounted = why_miscounted,
		       .why_missing = why_amds_is_missing },
		     { .stock_name = "dmar",
		       .is_numbered = true,
		       .quirks = HWP_QUIRK_READ_STOPPED,
		       .why_miscounted = why_dmar_miscounts,
		       .why_missing = why_intels_is_missing } },
	.why_missing = why_missing,
};
