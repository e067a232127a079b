/* Hardware that the CPUs of a package share, while CPUs come and go. */
#include "common.h"
#include "core/context.h"
#include "support/faults.h"

#define CPUS "sys/devices/system/cpu"

static const char *root;

static void show(const char *online, const char *cpumask)
{
	tree_write(root, CPUS "/online", online);
	tree_write(root, TREE_PMUS "/power/cpumask", cpumask);
}

static void show_work(int on_cpu_1, int on_cpu_2)
{
	tree_write(root, "proc/softirqs",
		   test_format(" CPU0 CPU1 CPU2 CPU3\nTIMER: 9 %d %d 0\n", on_cpu_1, on_cpu_2));
}

/* Two packages of two CPUs. Each uses 7 J in the first second. */
static struct hwpmu_counters *start_with(const char *online, const char *cpumask)
{
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;

	root = hwp_context_root(ctx);
	show(online, cpumask);
	show_work(0, 0);
	counters = started(ctx, "energy", ON_MACHINE);
	for (size_t i = 0; i < fake_perf.count; i++)
		fake_perf.events[i].per_second = 14;
	fake_perf_pass(FAKE_SECOND);
	return counters;
}

TEST(a_package_that_comes_online_makes_the_total_partial)
{
	struct hwpmu_counters *counters = start_with("0", "0");

	show("0-1", "0");
	show_work(5, 0);
	ASSERT_VALUE(value_at(counters, 0), "exact", 7);
	/* The kernel lists a CPU as online before the PMU's driver hears of it. */
	show("0-2", "0");
	value_at(counters, 0);
	show("0-2", "0,2");
	ASSERT_VALUE(value_at(counters, 0), "partial", 7);
	ASSERT_CONTAINS(hwpmu_value_cause(value_at(counters, 0).flags), "came online");
}

TEST(a_package_that_came_and_went_between_reads_makes_the_total_partial)
{
	struct hwpmu_counters *counters = start_with("0-1", "0");

	ASSERT_VALUE(value_at(counters, 0), "exact", 7);
	show_work(0, 5);
	ASSERT_VALUE(value_at(counters, 0), "partial", 7);
}

/* The driver moves the events to the package's next CPU. */
TEST(a_package_stays_exact_while_it_has_any_cpu)
{
	struct hwpmu_counters *counters = start_with("0-2", "0,2");

	show("0-1,3", "0,3");
	ASSERT_VALUE(value_at(counters, 0), "exact", 14);
}

/* The kernel then switches the events off, and their time stands still. */
TEST(a_package_that_loses_its_last_cpu_makes_the_total_partial)
{
	struct hwpmu_counters *counters = start_with("0-3", "0,2");

	show("0-1", "0");
	fake_perf.events[1].is_offline = true;
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "partial", 21);
}

static int count_a_new_package(void *ctx, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "energy", .target = ON_MACHINE);
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	int rc;

	show("0-1", "0");
	rc = hwpmu_counters_open(ctx, &opts, &counters, err);
	if (rc == 0)
		rc = hwpmu_counters_start(counters, err);
	show("0-3", "0,2");
	fake_perf_pass(FAKE_SECOND);
	/* A check that can't read the list of CPUs leaves it to the next. */
	for (int i = 0; rc >= 0 && i < 2; i++)
		rc = hwpmu_counters_read(counters, &value, 1, err);
	if (rc >= 0)
		ck_assert_uint_ne(value.status, HWPMU_STATUS_EXACT);
	hwpmu_counters_close(counters);
	return rc < 0 ? rc : 0;
}

TEST(a_package_is_noticed_in_spite_of_faults)
{
	struct hwpmu_context *ctx = plain_machine();

	root = hwp_context_root(ctx);
	inject_faults(count_a_new_package, ctx);
}
