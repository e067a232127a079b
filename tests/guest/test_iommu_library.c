/* The library's IOMMU counters, on simulated units under a real kernel. */
#include <hwpmu/hwpmu.h>

#include "guest.h"

static struct hwpmu_error err;

static struct hwpmu_counters *start_counting(const char *events, const char *filter)
{
	HWPMU_OPTS(hwpmu_iommu_opts, opts, .events = events, .filter = filter);
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_iommu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

/* A slow guest can pause long enough in a read to make an estimate, whose scaling is undone here.
 */
static void assert_counted(struct hwpmu_counters *counters, double expected)
{
	struct hwpmu_reading *reading;
	const struct hwpmu_row *row;
	double counted = 0;

	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));
	for (size_t i = 1; (row = hwpmu_reading_row(reading, i)) && (row->flags & HWPMU_ROW_PART);
	     i++) {
		ck_assert_uint_eq(row->value.flags, HWPMU_VALUE_SIMULATED);
		counted += row->value.value * row->value.coverage;
	}
	ck_assert_double_eq_tol(counted, expected, 1);
	hwpmu_reading_close(reading);
}

START_TEST(a_running_count_is_right_on_either_kind_of_driver)
{
	struct hwpmu_counters *counters;

	guest_sim_load(_i & 1 ? "units=iommu stock_names=1" : "units=iommu");
	if (_i & 2)
		guest_sim("iommu", "overcount on");
	counters = start_counting("mem_trans_total", NULL);
	for (int round = 1; round <= 3; round++) {
		guest_sim("iommu", "dma 1 mem_trans_total 1000");
		ASSERT_OK(hwpmu_counters_read(counters, NULL, 0, &err));
	}
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	guest_sim("iommu", "dma 1 mem_trans_total 50000");
	assert_counted(counters, 3000);
	hwpmu_counters_close(counters);
}
END_TEST

START_TEST(a_filter_selects_one_device_on_every_unit)
{
	struct hwpmu_counters *counters;

	guest_sim_load("units=iommu iommu_units=4 iommu_dead=2");
	counters = start_counting("dte_misses", "devid=0x310,domid=7");
	guest_sim("iommu", "dma 0 mem_dte_mis 10 devid=0x310 domid=7\n"
			   "dma 3 mem_dte_mis 100 devid=0x310 domid=7\n"
			   "dma 3 mem_dte_mis 1000 devid=0x311 domid=7\n"
			   "dma 3 mem_dte_mis 10000 devid=0x310 domid=8");
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	assert_counted(counters, 110);
	hwpmu_counters_close(counters);
}
END_TEST

START_TEST(a_cpu_that_goes_offline_leaves_a_marked_total)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cpu-clock,page-faults",
		   .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_value before, after;
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	ASSERT_OK(hwpmu_counters_read(counters, &before, 1, &err));
	guest_set_online(GUEST_CPUS - 1, false);
	guest_set_online(GUEST_CPUS - 1, true);
	ASSERT_OK(hwpmu_counters_read(counters, &after, 1, &err));
	ck_assert_uint_eq(before.status, HWPMU_STATUS_EXACT);
	ck_assert_uint_eq(after.status, HWPMU_STATUS_PARTIAL);
	ck_assert_uint_eq(after.flags, HWPMU_VALUE_GAP);
	ck_assert_uint_gt(after.count, before.count);
	hwpmu_counters_close(counters);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("library");

	tcase_add_loop_test(tests, a_running_count_is_right_on_either_kind_of_driver, 0, 4);
	tcase_add_test(tests, a_filter_selects_one_device_on_every_unit);
	tcase_add_test(tests, a_cpu_that_goes_offline_leaves_a_marked_total);
	return guest_run("iommu", tests);
}
