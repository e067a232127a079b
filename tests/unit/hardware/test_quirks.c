/* A driver's workarounds go to its own PMUs, and to none that only has a name like theirs. */
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "counter/counters.h"
#include "diagnose/open.h"
#include "diagnose/unit.h"
#include "event/pmu.h"
#include "support/fake_perf.h"
#include "support/machines.h"

#define PMU_TYPE 13
#define FILES "cpumask=0 events/ticks=config=1"

static struct hwpmu_error err;

enum maker {
	OTHER,
	AMD_IOMMU,
	INTEL_IOMMU,
	POWER_24X7
};

static const struct {
	const char *name;
	enum maker maker;
} pmus[] = {
	{ "amd_iommu", AMD_IOMMU },
	{ "amd_iommu_12", AMD_IOMMU },
	{ "hwpmu_iommu_0", AMD_IOMMU },
	{ "hv_24x7", POWER_24X7 },
	{ "hwpmu_24x7", POWER_24X7 },
	{ "my_iommu" },
	{ "intel_iommu_0" },
	{ "riscv_iommu_pmu_0" },
	{ "amd_iommu_next" },
	{ "not_amd_iommu_0" },
	{ "dmar0", INTEL_IOMMU },
	{ "dmarx" },
	{ "smmuv3_pmcg_148020" },
	{ "my_24x7" },
	{ "hv_24x7_2" },
	{ "hv_24x77" },
};

static struct hwpmu_context *machine_with(const char *pmu, const char *files)
{
	const char *root = machine_intel(0x55, "");

	machine_add_pmu(root, pmu, PMU_TYPE, files);
	machine_set_paranoid(root, -1);
	return tree_context(root);
}

/* The IOMMU's limit is 100 a nanosecond, and it is stopped for each read. */
TEST_EACH(only_its_own_pmus_count_with_a_drivers_workarounds, LENGTH(pmus))
{
	struct hwpmu_context *ctx = machine_with(pmus[_i].name, FILES);
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = test_format("%s/ticks/", pmus[_i].name),
		   .target.scope = HWPMU_SCOPE_MACHINE);
	const uint64_t jump = UINT64_C(1) << 48;
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	size_t ioctls;

	fake_perf_install();
	ASSERT_OK(hwpmu_counters_open(ctx, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	ck_assert_int_eq(counters->groups.items[0].counts_while_stopped,
			 pmus[_i].maker == POWER_24X7);

	fake_perf_pass(FAKE_SECOND);
	fake_perf.events[0].count += jump;
	ioctls = fake_perf.ioctls;
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_int_eq(fake_perf.ioctls > ioctls,
			 pmus[_i].maker == AMD_IOMMU || pmus[_i].maker == INTEL_IOMMU);
	ck_assert_int_eq(value.count == jump, pmus[_i].maker != AMD_IOMMU);
	hwpmu_counters_close(counters);
	hwpmu_context_close(ctx);
}

TEST_EACH(only_24x7_blames_a_denial_on_powervm, LENGTH(pmus))
{
	struct hwpmu_context *ctx = machine_with(pmus[_i].name, FILES);
	struct hwp_event event = { .attr.type = PMU_TYPE };

	snprintf(event.pmu, sizeof(event.pmu), "%s", pmus[_i].name);
	hwp_diagnose_open(ctx, &event, &event.attr, (struct hwp_place){ .pid = -1 }, -EACCES, &err);
	ck_assert_uint_eq(err.reason, HWPMU_REASON_DENIED);
	ck_assert_int_eq(!!strstr(err.message, "PowerVM"), pmus[_i].maker == POWER_24X7);
	hwpmu_context_close(ctx);
}

TEST(a_missing_lookalike_is_not_blamed_on_the_vendor)
{
	struct hwpmu_context *ctx = machine_with("cpu", "");

	for (size_t i = 0; i < LENGTH(pmus); i++)
		if (pmus[i].maker == OTHER)
			ck_assert_int_eq(hwp_diagnose_missing_pmu(ctx, pmus[i].name, &err), 0);
	ck_assert_int_eq(hwp_diagnose_missing_pmu(ctx, "ibs_other", &err), 0);
	ASSERT_FAILS(hwp_diagnose_missing_pmu(ctx, "amd_iommu_*", &err), HWPMU_REASON_OTHER_VENDOR,
		     "AMD");
	hwpmu_context_close(ctx);
}

TEST_EACH(only_powers_hypervisor_pmus_are_shared_without_a_cpumask, 4)
{
	static const char *const names[] = { "hv_24x7", "hv_gpci", "hv_other", "my_24x7" };
	struct hwpmu_context *ctx = machine_with(names[_i], "");
	struct hwp_pmu pmu;

	ASSERT_OK(hwp_pmu_open(ctx, names[_i], &pmu, &err));
	ck_assert_int_eq(pmu.is_shared, _i < 2);
	hwpmu_context_close(ctx);
}

TEST(only_ibs_has_the_quirks_of_ibs)
{
	static const char *const others[] = { "ibs_",	   "ibs_other", "ibs_op_2", "ibs_opx",
					      "my_ibs_op", "ibs",	"" };

	ck_assert(hwp_pmu_has_quirk("ibs_op", HWP_QUIRK_PRECISE));
	ck_assert(hwp_pmu_has_quirk("hwpmu_ibs_op", HWP_QUIRK_PRECISE));
	ck_assert(hwp_pmu_has_quirk("ibs_fetch", HWP_QUIRK_LATE_STACK));
	ck_assert(!hwp_pmu_has_quirk("ibs_fetch", HWP_QUIRK_PRECISE));
	for (size_t i = 0; i < LENGTH(others); i++)
		ck_assert_msg(!hwp_driver_of(others[i])->quirks, "%s", others[i]);
}

TEST_EACH(a_core_pmu_without_a_list_of_cpus_is_known_by_its_name, 4)
{
	static const char *const names[] = { "cpu", "armv8_pmuv3", "cpum_cf", "cpu_other" };
	struct hwpmu_context *ctx = machine_with(names[_i], "");

	ck_assert_int_eq(hwp_lacks_core_pmu(ctx), _i == 3);
	hwpmu_context_close(ctx);
}

/* Every descriptor can say why it is missing, and no other takes its PMUs. */
TEST_EACH(each_descriptor_owns_its_names, HWP_UNIT_COUNT)
{
	const struct hwp_unit *unit = hwp_units[_i];

	ck_assert(unit->why_missing || _i == HWP_UNIT_TIMER);
	for (size_t i = 0; i < LENGTH(unit->drivers); i++) {
		const struct hwp_driver *driver = &unit->drivers[i];

		if (driver->stock_name)
			ck_assert_ptr_eq(hwp_driver_of(driver->stock_name), driver);
		if (driver->module_name) {
			ck_assert_ptr_eq(hwp_driver_of(driver->module_name), driver);
			ck_assert(hwp_starts_with(driver->module_name, HWP_MODULE_PMU_PREFIX));
		}
	}
}
