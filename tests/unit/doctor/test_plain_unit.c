/* A unit that has nothing but a descriptor. */
#include "doctor/plain_unit.h"
#include "support/fake_perf.h"
#include "support/faults.h"
#include "support/machines.h"

static struct hwpmu_error err;

static struct hwp_cause why_missing(const struct hwp_host *host)
{
	return host->is_guest ? HWP_CAUSE(HYPERVISOR, "the mesh is hidden", "run on the host")
			      : HWP_CAUSE(NO_HARDWARE, "there is no mesh", "buy one");
}

static const struct hwp_unit mesh = {
	.name = "mesh",
	.drivers = { { .stock_name = "acme_mesh",
		       .module_name = "hwpmu_mesh",
		       .is_numbered = true } },
	.trial_event = "flits",
	.why_missing = why_missing,
};

static int try_mesh(void *ctx, struct hwpmu_error *failure)
{
	struct hwpmu_counters *counters;
	int rc = hwp_open_plain_unit(ctx, &mesh, &counters, failure);

	hwpmu_counters_close(counters);
	return rc;
}

TEST(a_plain_unit_is_tried_on_its_stock_pmu_else_on_the_modules)
{
	const char *root = machine_intel(0x55, "hypervisor");
	struct hwpmu_context *ctx = tree_context(root);

	fake_perf_install();
	machine_add_pmu(root, "acme_mesh_bridge", 20, "events/flits=config=1");
	ASSERT_FAILS(try_mesh(ctx, &err), HWPMU_REASON_HYPERVISOR, "the mesh is hidden");
	ck_assert_str_eq(err.remedy, "run on the host");

	machine_add_pmu(root, "hwpmu_mesh_0", 21, "events/flits=config=2");
	ASSERT_OK(try_mesh(ctx, &err));
	ck_assert_uint_eq(fake_perf.events[0].attr.type, 21);
	ck_assert_int_ge(fake_perf.events[0].pid, 0);

	machine_add_pmu(root, "acme_mesh_3", 22, "events/flits=config=3 cpumask=1");
	ASSERT_OK(try_mesh(ctx, &err));
	ck_assert_uint_eq(fake_perf.events[0].attr.type, 22);
	ck_assert_uint_eq(fake_perf.events[0].attr.config, 3);
	ck_assert_int_eq(fake_perf.events[0].pid, -1);
	ck_assert_int_eq(fake_perf.events[0].cpu, 1);

	inject_faults(try_mesh, ctx);
	hwpmu_context_close(ctx);
}
