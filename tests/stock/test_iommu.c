/*
 * The AMD IOMMU's counters give the scripted traffic, by unit, device, PASID and domain.
 * Machines: zen4
 */
#include "stock.h"

#include <unistd.h>

/* The PMU's event codes. */
#define TRANSLATION 5
#define TLB_HIT 6
#define TLB_MISS 7

/* The emulator's disk controller, which the model puts behind IOMMU 1. */
#define DISK "0000:00:01.1"
#define DISK_ID 0x09

#define OPEN(...)                                                                                 \
	hwpmu_iommu_counters_open(                                                                \
		NULL, &(struct hwpmu_iommu_opts){ sizeof(struct hwpmu_iommu_opts), __VA_ARGS__ }, \
		&counters, &err)

static struct hwpmu_error err;
static struct hwpmu_counters *counters;

static void transfer(int iommu, int source, int device, int pasid, int domain, int count)
{
	stock_model("dma_iommu=%d dma_source=%d dma_device=%d dma_pasid=%d dma_domain=%d dma=%d",
		    iommu, source, device, pasid, domain, count);
}

/* Each has a digit of its own, so that a sum tells which were counted. */
static void make_traffic(void)
{
	transfer(0, TRANSLATION, 0x08, 0, 1, 1);
	transfer(1, TRANSLATION, DISK_ID, 5, 0x21, 10);
	transfer(1, TRANSLATION, DISK_ID, 6, 0x22, 100);
	transfer(1, TRANSLATION, 0x0b, 5, 0x31, 1000);
	transfer(0, TRANSLATION, DISK_ID, 0, 0, 10000);
}

static void start(void)
{
	stock_model("dma_steady=0");
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	/* So that the pauses of reading are no part of the time worth telling. */
	usleep(200000);
}

static struct hwpmu_value read_first(void)
{
	struct hwpmu_value value;

	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	return value;
}

static void assert_exact(double expected)
{
	struct hwpmu_value value = read_first();

	ck_assert_str_eq(hwpmu_status_name(value.status), "exact");
	ck_assert_double_eq(value.value, expected);
}

static void assert_traffic_gives(double expected)
{
	start();
	make_traffic();
	assert_exact(expected);
	hwpmu_counters_close(counters);
}

STOCK_TEST_EACH(totals_are_exact_however_often_they_are_read, STOCK_USERS + 2)
{
	bool by_capability = _i >= STOCK_USERS;
	int paranoid = stock_become(by_capability ? _i - 2 : _i);

	if (paranoid > 0) {
		ASSERT_FAILS(OPEN(.events = "mem_trans_total"), HWPMU_REASON_PARANOID,
			     test_format("is %d", paranoid));
		stock_apply_remedy(err.remedy, by_capability ? "CAP_" : "sysctl");
	}
	ASSERT_OK(OPEN(.events = "mem_trans_total"));
	start();
	for (int round = 1; round <= 3; round++) {
		make_traffic();
		assert_exact(round * 11111);
		assert_exact(round * 11111);
	}
	hwpmu_counters_close(counters);
}

static const struct {
	const char *iommu, *device, *filter;
	double count;
} choices[] = {
	{ "0", NULL, NULL, 10001 },
	{ "amd_iommu_1", NULL, NULL, 1110 },
	{ NULL, DISK, NULL, 110 },
	{ NULL, "00:01.0", NULL, 1 },
	{ NULL, NULL, "devid=9", 10110 },
	{ NULL, NULL, "devid=9,devid_mask=0xfffd", 11110 },
	{ NULL, NULL, "pasid=5", 1010 },
	{ NULL, NULL, "pasid=0", 10001 },
	{ NULL, NULL, "domid=0x20,domid_mask=0xfff0", 110 },
	{ NULL, DISK, "pasid=5,domid=0x21", 10 },
};

STOCK_TEST_EACH(a_choice_counts_only_its_traffic, LENGTH(choices))
{
	ASSERT_OK(OPEN(.events = "mem_trans_total", .iommu = choices[_i].iommu,
		       .device = choices[_i].device, .filter = choices[_i].filter));
	assert_traffic_gives(choices[_i].count);
}

STOCK_TEST(an_event_string_counts_on_every_unit)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE,
		   .events = "amd_iommu/mem_trans_total,devid=9,devid_mask=0xffff/");

	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	assert_traffic_gives(10110);
}

STOCK_TEST(a_rate_comes_from_the_summed_counts)
{
	ASSERT_OK(OPEN(.events = "tlb_miss_rate"));
	start();
	transfer(0, TLB_HIT, 8, 0, 0, 700);
	transfer(1, TLB_HIT, 9, 0, 0, 50);
	transfer(1, TLB_MISS, 9, 0, 0, 250);
	assert_exact(0.25);
	hwpmu_counters_close(counters);
}

STOCK_TEST(a_pasid_that_would_pass_for_another_is_refused)
{
	ASSERT_FAILS(OPEN(.filter = "pasid=0x10005"), HWPMU_REASON_UNSUPPORTED, "16 bits");
	stock_model("iommu_pasid_bits=20");
	ASSERT_FAILS(OPEN(.filter = "pasid=5"), HWPMU_REASON_UNSUPPORTED, "wider");
	ASSERT_CONTAINS(err.remedy, "pasid_mask=0xffff,");
	ASSERT_OK(OPEN(.events = "mem_trans_total", .filter = "pasid=5,pasid_mask=0xffff"));
	start();
	transfer(0, TRANSLATION, 8, 5, 0, 1);
	transfer(0, TRANSLATION, 8, 0x10005, 0, 10);
	transfer(0, TRANSLATION, 8, 6, 0, 100);
	assert_exact(11);
	hwpmu_counters_close(counters);
}

/* By the model's steady traffic, in which source N has N events a microsecond. */
STOCK_TEST(more_events_than_counters_are_estimated)
{
	struct hwpmu_value values[10];

	ASSERT_OK(OPEN(.iommu = "0",
		       .events = "mem_pass_untrans,mem_pass_pretrans,mem_pass_excl,"
				 "mem_target_abort,mem_trans_total,mem_iommu_tlb_pte_hit,"
				 "mem_iommu_tlb_pte_mis,mem_iommu_tlb_pde_hit,"
				 "mem_iommu_tlb_pde_mis,mem_dte_hit"));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	usleep(400000);
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	ASSERT_OK(hwpmu_counters_read(counters, values, LENGTH(values), &err));
	for (size_t i = 0; i < LENGTH(values); i++) {
		ck_assert_str_eq(hwpmu_status_name(values[i].status), "estimated");
		ck_assert_double_eq_tol(values[i].value / values[0].value, i + 1.0, (i + 1.0) / 10);
	}
	hwpmu_counters_close(counters);
}

STOCK_TEST(an_ordinary_user_finds_the_iommu_of_a_device)
{
	HWPMU_OPTS(hwpmu_iommu, found);

	stock_become_user(2);
	ASSERT_OK(hwpmu_iommu_find(NULL, DISK, &found, &err));
	ck_assert_str_eq(found.name, "amd_iommu_1");
	ck_assert(found.device_id == DISK_ID && !found.simulated);
	ASSERT_OK(hwpmu_iommu_find(NULL, "00:01.0", &found, &err));
	ck_assert_str_eq(found.name, "amd_iommu_0");
	ck_assert_str_eq(found.pci_address, "0000:00:01.0");
	ASSERT_FAILS(hwpmu_iommu_find(NULL, "00:00.0", &found, &err), HWPMU_REASON_NO_HARDWARE,
		     "no IOMMU serves");
	ASSERT_FAILS(hwpmu_iommu_find(NULL, "41:00.0", &found, &err), HWPMU_REASON_NOT_FOUND,
		     "no PCI device");
}
