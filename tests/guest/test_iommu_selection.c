/* Which units, events and traffic the library's IOMMU counters choose. */
#include <errno.h>

#include "sampling_support.h"

static struct hwpmu_counters *start(const struct hwpmu_iommu_opts *opts)
{
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_iommu_counters_open(NULL, opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

static struct hwpmu_value value_at(struct hwpmu_counters *counters, size_t index)
{
	struct hwpmu_value values[8];
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_counters_read(counters, values, GUEST_LENGTH(values), &err));
	ck_assert(values[index].flags & HWPMU_VALUE_SIMULATED);
	return values[index];
}

/* Reading running counters pauses them, which in so short a run would make an estimate. */
static void expect_count(struct hwpmu_counters *counters, uint64_t expected)
{
	ck_assert_int_eq(hwpmu_counters_stop(counters, NULL), 0);
	struct hwpmu_value value = value_at(counters, 0);

	ck_assert_uint_eq(value.count, expected);
	ck_assert_uint_eq(value.status, HWPMU_STATUS_EXACT);
}

static const char *const namings[] = { "units=iommu", "units=iommu stock_names=1" };

START_TEST(the_defaults_add_up_every_unit_and_give_miss_rates)
{
	guest_sim_load(namings[_i]);
	struct hwpmu_counters *counters = start(NULL);

	guest_sim("iommu", "dma 0 mem_trans_total 1000\ndma 1 mem_trans_total 234\n"
			   "dma 0 mem_iommu_tlb_pte_hit 700\ndma 1 mem_iommu_tlb_pte_hit 50\n"
			   "dma 0 mem_iommu_tlb_pte_mis 250\n"
			   "dma 1 mem_dte_hit 7\ndma 1 mem_dte_mis 1");
	expect_count(counters, 1234);
	ck_assert_double_eq(value_at(counters, 1).value, 0.25);
	ck_assert_double_eq(value_at(counters, 2).value, 0.125);
	hwpmu_counters_close(counters);
	ck_assert_uint_eq(guest_sim_state("iommu", "active_counters"), 0);
}
END_TEST

static const struct {
	const char *filter;
	uint64_t expected;
} filters[] = {
	{ "devid=0x310", 11 }, { "devid=0x300,devid_mask=0xff00", 111 },
	{ "domid=7", 1001 },   { "pasid=0xf0002", 10 },
	{ "devid=0", 1000 },
};

START_TEST(a_filter_selects_its_traffic)
{
	HWPMU_OPTS(hwpmu_iommu_opts, opts, .events = "mem_trans_total", .iommu = "1",
		   .filter = filters[_i].filter);

	guest_sim_load("units=iommu");
	struct hwpmu_counters *counters = start(&opts);
	guest_sim("iommu", "dma 1 5 1 devid=0x310 domid=7\ndma 1 5 10 devid=0x310 pasid=0xf0002\n"
			   "dma 1 5 100 devid=0x311 pasid=2\ndma 1 5 1000 domid=7\n"
			   "dma 0 5 10000 devid=0x310 domid=7");
	expect_count(counters, filters[_i].expected);
	hwpmu_counters_close(counters);
}
END_TEST

static int note_unit(const struct hwpmu_iommu *iommu, void *user)
{
	ck_assert(iommu->simulated);
	*(unsigned int *)user |= 1U << iommu->number;
	return 0;
}

START_TEST(units_are_listed_across_a_gap)
{
	unsigned int numbers = 0;

	guest_sim_load("units=iommu iommu_units=3 iommu_dead=2");
	ck_assert_int_eq(hwpmu_iommu_iter(NULL, note_unit, &numbers, NULL), 2);
	ck_assert_uint_eq(numbers, 0x5);
	guest_sim_load("units=iommu iommu_without_counters=3");
	ck_assert_int_eq(hwpmu_iommu_iter(NULL, note_unit, &numbers, NULL), -ENODEV);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("library");

	GUEST_ADD_LOOP(tests, the_defaults_add_up_every_unit_and_give_miss_rates, namings);
	GUEST_ADD_LOOP(tests, a_filter_selects_its_traffic, filters);
	tcase_add_test(tests, units_are_listed_across_a_gap);
	return guest_run("iommu_selection", tests);
}
