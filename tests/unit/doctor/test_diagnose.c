#include "diagnose/open.h"
#include "diagnose/unit.h"
#include "support/fake_sys.h"
#include "support/machines.h"

#define REASON(name) HWPMU_REASON_##name

static struct hwpmu_error err;

static void expect_missing(const char *root, enum hwp_unit_id unit, uint32_t reason,
			   const char *remedy)
{
	struct hwpmu_context *ctx = tree_context(root);

	ck_assert_int_eq(hwp_diagnose_missing(ctx, unit, &err), -ENODEV);
	ck_assert_str_eq(hwpmu_reason_name(err.reason), hwpmu_reason_name(reason));
	ASSERT_CONTAINS(err.remedy, remedy);
	hwpmu_context_close(ctx);
}

static const char *with(const char *root, const char *path, const char *content)
{
	tree_write(root, path, content);
	return root;
}

/* A Ryzen shows no IBS. On bare metal that is a firmware switch; in a guest it is not. */
TEST(missing_ibs_has_different_advice_for_each_cause)
{
	expect_missing(machine_amd(0x17, 1, ""), HWP_UNIT_IBS, REASON(FIRMWARE), "firmware");
	expect_missing(machine_amd(0x17, 1, "hypervisor"), HWP_UNIT_IBS, REASON(HYPERVISOR),
		       "bare-metal");
	expect_missing(machine_amd(0x17, 1, "ibs"), HWP_UNIT_IBS, REASON(OLD_KERNEL), "CONFIG_");
	expect_missing(machine_amd(0x0f, 1, ""), HWP_UNIT_IBS, REASON(NO_HARDWARE), "sampler");
	expect_missing(machine_intel(0x55, "ibrs"), HWP_UNIT_IBS, REASON(OTHER_VENDOR),
		       "hwpmu_open_memory");
}

TEST(missing_branch_records_are_explained)
{
	expect_missing(machine_amd(0x19, 1, ""), HWP_UNIT_LBR, REASON(OLD_KERNEL), "AMD_BRS");
	expect_missing(machine_amd(0x19, 0x21, ""), HWP_UNIT_LBR, REASON(NO_HARDWARE), "IBS");
	expect_missing(machine_amd(0x19, 0x11, ""), HWP_UNIT_LBR, REASON(OLD_KERNEL), "6.1");
	expect_missing(machine_intel(0x8f, ""), HWP_UNIT_LBR, REASON(OLD_KERNEL), "newer");
	expect_missing(machine_arm(), HWP_UNIT_LBR, REASON(NO_HARDWARE), "sampler");
	expect_missing(
		with(machine_arm(), "sys/class/dmi/id/product_name", "KVM Virtual Machine\n"),
		HWP_UNIT_LBR, REASON(HYPERVISOR), "host");
}

TEST(missing_cache_monitoring_is_explained)
{
	const char *root = machine_intel(0x55, "cqm_llc");

	expect_missing(root, HWP_UNIT_CQM, REASON(OLD_KERNEL), "CONFIG_X86_CPU_RESCTRL");
	expect_missing(with(root, "sys/fs/resctrl/.keep", ""), HWP_UNIT_CQM, REASON(NOT_MOUNTED),
		       "mount -t resctrl");
	expect_missing(with(root, "sys/fs/resctrl/info/L3/cbm_mask", ""), HWP_UNIT_CQM,
		       REASON(OLD_KERNEL), "rdt=cmt");
	expect_missing(machine_intel(0x55, "hypervisor"), HWP_UNIT_CQM, REASON(HYPERVISOR), "host");
	expect_missing(machine_intel(0x9e, ""), HWP_UNIT_CQM, REASON(NO_HARDWARE), "RDT");
	/* Cache allocation alone makes the mount point too. */
	expect_missing(with(machine_intel(0x8c, "cat_l2"), "sys/fs/resctrl/.keep", ""),
		       HWP_UNIT_CQM, REASON(NO_HARDWARE), "RDT");
	expect_missing(with(machine_arm(), "sys/fs/resctrl/.keep", ""), HWP_UNIT_CQM,
		       REASON(NOT_MOUNTED), "mount -t resctrl");
}

TEST(missing_iommu_counters_are_explained)
{
	const char *features = "sys/class/iommu/ivhd0/amd-iommu/features";
	const char *root = machine_amd(0x19, 1, "");

	expect_missing(root, HWP_UNIT_IOMMU, REASON(FIRMWARE), "AMD-Vi");
	expect_missing(with(root, features, "59f77efa2094ade:0\n"), HWP_UNIT_IOMMU,
		       REASON(OLD_KERNEL), "CONFIG_AMD_IOMMU");
	expect_missing(with(root, features, "59f77efa20948de\n"), HWP_UNIT_IOMMU,
		       REASON(NO_HARDWARE), "firmware");
	expect_missing(with(root, "proc/cmdline", "ro amd_iommu=off\n"), HWP_UNIT_IOMMU,
		       REASON(UNSUPPORTED), "boot without");
	expect_missing(machine_arm(), HWP_UNIT_IOMMU, REASON(OTHER_VENDOR), "AMD or Intel");
}

/* Bit 51 of the extended capabilities is the driver's ecap_pms(). */
TEST(missing_counters_of_intels_iommu_are_explained)
{
	const char *root = machine_intel(0xad, "");
	struct hwpmu_context *amd = tree_context(machine_amd(0x19, 1, ""));

	expect_missing(root, HWP_UNIT_IOMMU, REASON(FIRMWARE), "VT-d");
	expect_missing(with(root, "sys/firmware/acpi/tables/DMAR", ""), HWP_UNIT_IOMMU,
		       REASON(UNSUPPORTED), "intel_iommu=on");
	expect_missing(with(root, "sys/class/iommu/dmar0/intel-iommu/ecap", "3ee9e86f050df\n"),
		       HWP_UNIT_IOMMU, REASON(NO_HARDWARE), "4.0");
	expect_missing(with(root, "sys/class/iommu/dmar1/intel-iommu/ecap", "bee9e86f050df\n"),
		       HWP_UNIT_IOMMU, REASON(OLD_KERNEL), "6.3");
	expect_missing(machine_intel(0xad, "hypervisor"), HWP_UNIT_IOMMU, REASON(HYPERVISOR),
		       "host");
	ASSERT_FAILS(hwp_diagnose_missing_pmu(amd, "dmar0", &err), REASON(OTHER_VENDOR), "Intel");
	hwpmu_context_close(amd);
}

TEST(missing_24x7_counters_are_explained)
{
	expect_missing(machine_power("PowerNV"), HWP_UNIT_24X7, REASON(NO_HARDWARE), "IMC");
	expect_missing(machine_power("pSeries"), HWP_UNIT_24X7, REASON(OLD_KERNEL), "HV_PERF_CTRS");
	expect_missing(with(machine_power("pSeries"),
			    "sys/firmware/devicetree/base/hypervisor/compatible", "linux,kvm"),
		       HWP_UNIT_24X7, REASON(HYPERVISOR), "PowerVM");
	expect_missing(machine_arm(), HWP_UNIT_24X7, REASON(OTHER_VENDOR), "PowerVM");
}

TEST(only_names_of_units_are_explained)
{
	struct hwpmu_context *ctx = tree_context(machine_intel(0x55, "hypervisor"));

	ASSERT_FAILS(hwp_diagnose_missing_pmu(ctx, "amd_iommu_0", &err), REASON(OTHER_VENDOR),
		     "IOMMU");
	ASSERT_FAILS(hwp_diagnose_missing_pmu(ctx, "hwpmu_cqm", &err), REASON(MODULE_MISSING),
		     "module");
	ASSERT_FAILS(hwp_diagnose_missing_pmu(ctx, "cpu", &err), REASON(HYPERVISOR), "counters");
	ck_assert_int_eq(hwp_diagnose_missing_pmu(ctx, "uncore_imc", &err), 0);
	hwpmu_context_close(ctx);
}

TEST_EACH(a_wrong_iommu_number_is_not_blamed_on_the_machine, 2)
{
	const char *root = machine_amd(0x19, 1, "");
	struct hwpmu_context *ctx = tree_context(root);

	machine_add_pmu(root, _i ? "amd_iommu" : "amd_iommu_1", 13, "");
	ck_assert_int_eq(hwp_diagnose_missing_pmu(ctx, "amd_iommu_0", &err), 0);
	hwpmu_context_close(ctx);
}

#define USER_ONLY .type = 1, .exclude_kernel = 1

static const struct {
	const char *pmu;
	struct hwp_attr attr;
	int pid, code, paranoid;
	enum machine_rights rights;
	uint32_t reason;
	const char *remedy;
} refusals[] = {
	{ "software", { .type = 1 }, 0, EACCES, 2, 0, REASON(PARANOID), "paranoid=1," },
	{ "software", { USER_ONLY }, -1, EACCES, 1, 0, REASON(PARANOID), "paranoid=0," },
	{ "software",
	  { USER_ONLY, .sample_type = HWPMU_FIELD_PHYS_ADDR },
	  0,
	  EACCES,
	  2,
	  0,
	  REASON(PARANOID),
	  "paranoid=1," },
	{ "tracepoint",
	  { .type = 2, .sample_type = HWPMU_FIELD_RAW },
	  0,
	  EPERM,
	  0,
	  0,
	  REASON(PARANOID),
	  "paranoid=-1," },
	{ "software",
	  { USER_ONLY },
	  0,
	  EACCES,
	  3,
	  MACHINE_PERFMON,
	  REASON(PARANOID),
	  "paranoid=2, or run with CAP_SYS_ADMIN" },
	{ "software",
	  { USER_ONLY },
	  -1,
	  EACCES,
	  4,
	  0,
	  REASON(PARANOID),
	  "paranoid=0, or run with CAP_SYS_ADMIN" },
	{ "software", { USER_ONLY }, 0, EACCES, 4, MACHINE_SYS_ADMIN, REASON(DENIED), "SELinux" },
	{ "software", { USER_ONLY }, 1, EACCES, 2, 0, REASON(CAPABILITY), "that user" },
	{ "hwpmu_cqm", { .type = 9 }, 0, EACCES, 3, 0, REASON(CAPABILITY), "CAP_SYS_ADMIN" },
	{ "hwpmu_cqm", { .type = 9 }, 0, EACCES, -1, 0, REASON(CAPABILITY), "cap_perfmon" },
	{ "kprobe", { .type = 9 }, 0, EACCES, 1, 0, REASON(CAPABILITY), "cap_perfmon" },
	{ "uprobe", { .type = 9 }, 0, EACCES, 1, 0, REASON(CAPABILITY), "CAP_SYS_ADMIN" },
	{ "uprobe", { .type = 9 }, 0, EACCES, 1, MACHINE_PERFMON, REASON(CAPABILITY), "SYS_ADMIN" },
	{ "cpu", { .type = 4 }, 0, ENODATA, 2, 0, REASON(UNSUPPORTED), "hwpmu_open_memory" },
	{ "hv_24x7", { .type = 9 }, -1, ESTALE, 2, 0, REASON(CHANGED), "open it again" },
	{ "hv_24x7", { .type = 9 }, -1, EACCES, 2, 0, REASON(PARANOID), "paranoid=0," },
	{ "hv_24x7",
	  { .type = 9 },
	  -1,
	  EACCES,
	  2,
	  MACHINE_PERFMON,
	  REASON(DENIED),
	  "Performance Information" },
	{ "software", { USER_ONLY }, 0, ENOSYS, 2, 0, REASON(OLD_KERNEL), "CONFIG_PERF_EVENTS" },
	{ "software", { USER_ONLY }, 0, E2BIG, 2, 0, REASON(OLD_KERNEL), "newer" },
	{ "", { .type = 0 }, 0, ENOENT, 2, 0, REASON(HYPERVISOR), "virtual PMU" },
	{ "software",
	  { USER_ONLY, .freq = 1, .sample_period = 5000 },
	  0,
	  EINVAL,
	  2,
	  0,
	  REASON(LIMIT),
	  "at most 4000" },
	{ "software",
	  { USER_ONLY, .precise_ip = 3 },
	  0,
	  EOPNOTSUPP,
	  2,
	  0,
	  REASON(UNSUPPORTED),
	  "precision" },
	{ "breakpoint", { .type = 5 }, 0, ENOSPC, 2, 0, REASON(EXHAUSTED), "close" },
	{ "software", { USER_ONLY }, 0, EBUSY, 2, 0, REASON(BUSY), "later" },
	{ "software", { USER_ONLY }, 0, EMFILE, 2, 0, REASON(LIMIT), "ulimit -n" },
};

TEST_EACH(refusal_has_its_cause_and_smallest_remedy, LENGTH(refusals))
{
	const char *root = machine_intel(0x55, "hypervisor");
	struct hwpmu_context *ctx = tree_context(root);
	struct hwp_place place = { .pid = refusals[_i].pid };
	struct hwp_event event = { .name = "my-event" };
	int code = -refusals[_i].code;

	snprintf(event.pmu, sizeof(event.pmu), "%s", refusals[_i].pmu);
	tree_write(root, "proc/sys/kernel/perf_event_max_sample_rate", "4000\n");
	machine_set_paranoid(root, refusals[_i].paranoid);
	machine_set_rights(refusals[_i].rights);
	ASSERT_FAILS(hwp_diagnose_open(ctx, &event, &refusals[_i].attr, place, code, &err),
		     refusals[_i].reason, "my-event");
	ck_assert_int_eq(err.code, code);
	ASSERT_CONTAINS(err.remedy, refusals[_i].remedy);
	hwpmu_context_close(ctx);
}
