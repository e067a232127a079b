/*
 * Intel's IOMMU on Linux's own driver. The model's traffic is steady, and it has four counters.
 * Machines: alderlake sapphirerapids
 * Kernels: newest
 * Programs: hwpmu hwpmu-selftest
 */
#include <unistd.h>

#include "stock.h"

/* The emulator's disk controller, which the model puts behind IOMMU 1. */
#define DISK "0000:00:01.1"
#define TRAFFIC "dma_iommu=1 dma_device=0x09 dma_domain=7 dmar_lookups=8 dmar_hits=5"

#define OPEN(...)                                                                                 \
	hwpmu_iommu_counters_open(                                                                \
		NULL, &(struct hwpmu_iommu_opts){ sizeof(struct hwpmu_iommu_opts), __VA_ARGS__ }, \
		&counters, &err)

static struct hwpmu_error err;
static struct hwpmu_counters *counters;
static struct hwpmu_value values[8];

static void count_for_a_second(void)
{
	stock_model(TRAFFIC " tick_us=100000");
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	sleep(1);
	ASSERT_OK(hwpmu_counters_read(counters, values, LENGTH(values), &err));
	hwpmu_counters_close(counters);
}

static const struct {
	const char *iommu, *device, *filter;
	double misses;
} choices[] = {
	{ NULL, NULL, NULL, 3e6 },    { "dmar0", NULL, NULL, 0 },   { "1", NULL, NULL, 3e6 },
	{ NULL, DISK, NULL, 3e6 },    { NULL, "00:01.3", NULL, 0 }, { NULL, NULL, "domid=7", 3e6 },
	{ NULL, DISK, "domid=6", 0 }, { NULL, NULL, "devid=0", 0 },
};

STOCK_TEST_EACH(a_choice_counts_only_its_traffic, LENGTH(choices))
{
	ASSERT_OK(OPEN(.events = "tlb_misses", .iommu = choices[_i].iommu,
		       .device = choices[_i].device, .filter = choices[_i].filter));
	count_for_a_second();
	ck_assert_str_eq(hwpmu_status_name(values[0].status), "exact");
	ck_assert_double_eq_tol(values[0].value, choices[_i].misses, choices[_i].misses / 50 + 0.5);
}

/* Counted at different times, the context cache's look-ups and hits would differ. */
STOCK_TEST(look_ups_and_hits_take_their_turns_together)
{
	ASSERT_OK(OPEN(.device = DISK,
		       .events = "ctxt_cache_hit,iommu_requests,tlb_hit_rate,dte_misses"));
	count_for_a_second();
	ck_assert_str_eq(hwpmu_status_name(values[2].status), "estimated");
	ck_assert_double_eq_tol(values[1].value, 8e6, 4e5);
	ck_assert_double_eq_tol(values[2].value, 0.625, 1e-6);
	ck_assert_double_eq_tol(values[0].value, 3e6, 15e4);
	ck_assert_double_eq(values[3].value, 0);
}

STOCK_TEST(a_filter_that_the_driver_would_ignore_is_refused)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE,
		   .events = "dmar1/iommu_requests,filter_requester_id=5/");

	ASSERT_FAILS(hwpmu_counters_open(NULL, &opts, &counters, &err), HWPMU_REASON_UNSUPPORTED,
		     "switch");
	opts.events = "dmar/iommu_requests,filter_requester_id=9,filter_requester_id_en=1/";
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	count_for_a_second();
	ck_assert_double_eq_tol(values[0].value, 8e6, 16e4);
	ASSERT_FAILS(OPEN(.events = "pasid_miss_rate"), HWPMU_REASON_NOT_FOUND, "pasid_cache_");
}

STOCK_TEST(the_command_gives_a_devices_miss_rate)
{
	const char *output;

	stock_model(TRAFFIC " tick_us=100000");
	output = stock_shell("hwpmu iommu " DISK " -d 10");
	puts(output);
	ASSERT_CONTAINS(output, "iommu_requests");
	ASSERT_CONTAINS(output, DISK "  dmar1 ");
	ASSERT_CONTAINS(output, " 37.5%           0.0%  estimated");
}

/* No disk can be read here, so nothing can pass; but nothing may fail. */
STOCK_TEST(the_self_test_leaves_out_what_only_amd_has)
{
	const char *report = stock_try_shell(&(int){ 0 }, "hwpmu-selftest iommu");

	ASSERT_CONTAINS(report, "iommu.dma ");
	ck_assert_msg(!strstr(report, "FAIL") && !strstr(report, "iommu.mask"), "%s", report);
}
