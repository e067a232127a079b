/*
 * Metrics, from events that the model is told to count. On Arm, QEMU counts by itself.
 * Machines: x86 arm64
 */
#include <unistd.h>

#include "stock.h"

#define TOPDOWN "frontend_bound,backend_bound,bad_speculation,retiring"
#define MOST_VALUES 8

static struct hwpmu_error err;
static struct hwpmu_value values[MOST_VALUES];

static int try_open(const char *events, uint32_t scope, struct hwpmu_counters **out)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .target.scope = scope);

	return hwpmu_counters_open(NULL, &opts, out, &err);
}

static struct hwpmu_counters *start(const char *events, uint32_t scope)
{
	struct hwpmu_counters *counters;

	stock_pin(0);
	if (stock_is("x86"))
		stock_model("clock=0");
	ASSERT_OK(try_open(events, scope, &counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

static void finish(struct hwpmu_counters *counters)
{
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	ASSERT_OK(hwpmu_counters_read(counters, values, MOST_VALUES, &err));
	hwpmu_counters_close(counters);
}

static void happen(uint64_t config, uint64_t events)
{
	stock_model("raw_config=%" PRIu64 " raw_events=%" PRIu64, config, events);
}

#define EXPECT(index, number)                                                       \
	do {                                                                        \
		ck_assert_str_eq(hwpmu_status_name(values[index].status), "exact"); \
		ck_assert_double_eq_tol(values[index].value, number, 1e-9);         \
	} while (0)

static uint32_t scope_at(int index)
{
	return index % 2 ? HWPMU_SCOPE_PROCESS : HWPMU_SCOPE_THREAD;
}

STOCK_TEST_IF(ipc_and_branch_misses_are_exact_for_any_user, 4, stock_is("x86"))
{
	struct hwpmu_counters *counters;

	if (_i >= 2)
		stock_become_user(2);
	counters = start("ipc,branch_miss_rate,instructions", scope_at(_i));
	stock_model("cycles=40000 instructions=90000 branches=8000 branch_misses=200");
	finish(counters);
	EXPECT(0, 2.25);
	EXPECT(1, 0.025);
	EXPECT(2, 90000);
	ck_assert_uint_eq(values[0].flags, _i >= 2 ? HWPMU_VALUE_USER_ONLY : 0);
}

STOCK_TEST_IF(cache_and_tlb_miss_rates_are_of_the_vendors_events, 1, stock_is("x86"))
{
	bool amd = stock_is("amd"), zen3 = stock_is("zen3");
	struct hwpmu_counters *counters;

	stock_become_user(2);
	counters = start("l1d_miss_rate,dtlb_miss_rate,l3_miss_rate", HWPMU_SCOPE_THREAD);
	happen(amd ? 0x0729 : 0x81d0, 50000);
	happen(amd ? (zen3 ? 0x5f43 : 0xdf43) : 0x08d1, 4000);
	happen(amd ? 0xf045 : 0x11d0, 250);
	happen(amd ? (zen3 ? 0x5e43 : 0xde43) : 0x4f2e, 1000);
	happen(amd ? (zen3 ? 0x5c43 : 0xdc43) : 0x412e, 600);
	finish(counters);
	EXPECT(0, 0.08);
	EXPECT(1, 0.005);
	EXPECT(2, 0.6);
}

STOCK_TEST_IF(amds_top_down_fits_the_counters_at_once, 2, stock_is("zen4") || stock_is("zen5"))
{
	uint64_t slots = stock_is("zen4") ? 60000 : 80000;
	struct hwpmu_counters *counters;

	stock_become_user(2);
	counters = start(TOPDOWN, scope_at(_i));
	stock_model("cycles=10000");
	happen(0x1000001a0, slots / 10);
	happen(0x100001ea0, slots / 2);
	happen(0x7aa, 4 * slots / 10);
	happen(0xc1, slots / 4);
	finish(counters);
	EXPECT(0, 0.1);
	EXPECT(1, 0.5);
	EXPECT(2, 0.15);
	EXPECT(3, 0.25);
}

/* The model has four slots in a cycle: 34, 102, 17 and 102 of each 255. */
static void work_on_large_core(void)
{
	stock_pin(0);
	stock_model("metrics=0x66221166 cycles=255000");
	happen(stock_is("icelake") ? 0x100d : 0x10ad, 4000);
}

STOCK_TEST_IF(intels_top_down_is_led_by_slots, 2, stock_is("intel"))
{
	struct hwpmu_counters *counters;

	stock_become_user(2);
	counters = start(TOPDOWN, scope_at(_i));
	work_on_large_core();
	finish(counters);
	EXPECT(0, 33 / 255.0);
	EXPECT(1, 102 / 255.0);
	EXPECT(2, 18 / 255.0);
	EXPECT(3, 102 / 255.0);
}

STOCK_TEST_IF(a_task_on_both_kinds_of_core_is_weighed_by_its_slots, 3, stock_is("hybrid"))
{
	struct hwpmu_counters *counters =
		start(TOPDOWN, _i == 2 ? HWPMU_SCOPE_MACHINE : scope_at(_i));

	work_on_large_core();
	stock_pin(1);
	stock_model("cycles=196000");
	happen(0x71, 68000);
	happen(0x74, 792000);
	happen(0xc2, 92000);
	finish(counters);
	/* 1,020,000 slots on the large core, and 980,000 on the small one. */
	EXPECT(0, 0.1);
	EXPECT(1, 0.6);
	EXPECT(2, 0.05);
	EXPECT(3, 0.25);
}

STOCK_TEST_IF(a_group_that_does_not_fit_is_refused_with_the_cause, 2, stock_is("amd"))
{
	struct hwpmu_counters *counters;

	ASSERT_FAILS(try_open("{ipc,branch_miss_rate,l1d_miss_rate,l2_miss_rate}", scope_at(_i),
			      &counters),
		     HWPMU_REASON_UNSUPPORTED,
		     "l2_miss_rate: it does not fit in its group: the 6 events");
	ASSERT_OK(try_open("ipc,branch_miss_rate,l1d_miss_rate,l2_miss_rate", scope_at(_i),
			   &counters));
	hwpmu_counters_close(counters);
}

STOCK_TEST_IF(metrics_that_take_turns_are_estimated, 1, stock_is("amd"))
{
	struct hwpmu_counters *counters =
		start("ipc,branch_miss_rate,l1d_miss_rate,l2_miss_rate", HWPMU_SCOPE_THREAD);

	stock_model("clock=1");
	for (long rounds = 8000000; rounds--;)
		__asm__ volatile("");
	finish(counters);
	ck_assert_str_eq(hwpmu_status_name(values[0].status), "estimated");
	ck_assert_double_eq_tol(values[0].value, 0.5, 0.005);
	ck_assert_double_eq_tol(values[0].coverage, 0.75, 0.15);
	ck_assert_double_eq_tol(values[1].value, 0.125, 0.005);
}

STOCK_TEST_IF(power_is_the_packages_energy_over_the_time, 1, stock_is("x86"))
{
	struct hwpmu_counters *counters = start("power", HWPMU_SCOPE_MACHINE);

	stock_model("joules=40");
	usleep(500000);
	finish(counters);
	ck_assert_double_eq_tol(values[0].value, 80, 0.8);
	ck_assert_str_eq(values[0].unit, "W");
	ASSERT_FAILS(try_open("power", HWPMU_SCOPE_PROCESS, &counters), HWPMU_REASON_UNSUPPORTED,
		     "whole machine");
}

/* Linux 6.7 brought their driver. */
STOCK_TEST_IF(bandwidth_adds_up_amds_memory_controllers, 1,
	      stock_is("zen4") && stock_kernel_since(6, 7))
{
	struct hwpmu_counters *counters =
		start("memory_bandwidth,memory_read_bandwidth,memory_write_bandwidth",
		      HWPMU_SCOPE_MACHINE);

	happen(0x10a, 3000000);
	happen(0x20a, 1000000);
	usleep(500000);
	finish(counters);
	/* Two controllers move 64 bytes for each command. */
	ck_assert_double_eq_tol(values[0].value / 1e6, 1024, 10);
	ck_assert_double_eq_tol(values[1].value / 1e6, 768, 8);
	ck_assert_double_eq_tol(values[2].value / 1e6, 256, 3);
}

STOCK_TEST_IF(an_arm_core_has_only_the_metrics_whose_events_it_lists, 2, stock_is("arm64"))
{
	struct hwpmu_counters *counters;

	stock_become_user(2);
	counters = start("ipc", scope_at(_i));
	for (long rounds = 2000000; rounds--;)
		__asm__ volatile("");
	finish(counters);
	ck_assert_str_eq(hwpmu_status_name(values[0].status), "exact");
	ck_assert_double_eq_tol(values[0].value, 1, 0.001);
	ASSERT_FAILS(try_open("l1d_miss_rate", HWPMU_SCOPE_THREAD, &counters),
		     HWPMU_REASON_UNSUPPORTED, "has no event l1d_cache");
	ASSERT_FAILS(try_open("retiring", HWPMU_SCOPE_THREAD, &counters), HWPMU_REASON_UNSUPPORTED,
		     "part 0xd07");
}
