/* Intel's IOMMU, where it lacks events or filters. tests/stock/test_dmar.c has it counting. */
#include "support/fake_perf.h"
#include "support/faults.h"
#include "support/machines.h"
#include "support/tree.h"

#define FORMATS "cpumask=0 format/event=config:0-27 format/event_group=config:28-31 "
#define TLB "events/iotlb_lookup=event_group=3,event=1 events/iotlb_hit=event_group=3,event=2 "
#define REQUESTS "events/iommu_requests=event_group=0,event=2 "
#define BY_DEVICE "format/filter_requester_id_en=config1:0 format/filter_requester_id=config1:16-31"
#define DEVICE "sys/bus/pci/devices/0000:41:00.1"
#define OPTS(...) \
	(&(struct hwpmu_iommu_opts){ .size = sizeof(struct hwpmu_iommu_opts), __VA_ARGS__ })

static struct hwpmu_counters *counters;
static struct hwpmu_error err;

/* Only dmar10 filters by device, and neither counts its context cache. */
static const char *two_units(void)
{
	const char *root = machine_intel(0xad, "");

	machine_add_pmu(root, "dmar2", 30, FORMATS REQUESTS "events/iotlb_lookup=event=1");
	machine_add_pmu(root, "dmar10", 31, FORMATS REQUESTS TLB BY_DEVICE);
	tree_link(root, DEVICE "/iommu", "../../virtual/iommu/dmar10");
	tree_link(root, "sys/class/block/nvme0n1", "../../devices/0000:41:00.1/nvme/nvme0/nvme0n1");
	tree_link(root, "sys/class/block/md0", "../../devices/virtual/block/md0");
	fake_perf_install();
	return root;
}

static const char *names(void)
{
	const char *all = "", *name;

	for (size_t i = 0; (name = hwpmu_counters_name(counters, i)); i++)
		all = test_format("%s%s ", all, name);
	hwpmu_counters_close(counters);
	return all;
}

TEST(the_default_is_what_every_chosen_unit_can_count)
{
	struct hwpmu_context *ctx = tree_context(two_units());

	ASSERT_OK(hwpmu_iommu_counters_open(ctx, NULL, &counters, &err));
	ck_assert_str_eq(names(), "iommu_requests ");
	ASSERT_OK(hwpmu_iommu_counters_open(ctx, OPTS(.iommu = "10"), &counters, &err));
	ck_assert_str_eq(names(), "iommu_requests tlb_miss_rate iotlb_lookup iotlb_hit ");
	hwpmu_context_close(ctx);
}

static void keep_warning(uint32_t level, const char *text, void *kept)
{
	if (level == HWPMU_LOG_WARNING)
		*(const char **)kept = test_format("%s", text);
}

TEST(a_disk_is_found_and_a_bypass_is_pointed_out)
{
	const char *root = two_units(), *warning = "";
	HWPMU_OPTS(hwpmu_context_opts, opts, .root = root, .log = keep_warning,
		   .log_user = (void *)&warning);
	struct hwpmu_context *ctx;

	ASSERT_OK(hwpmu_context_open(&opts, &ctx, &err));
	tree_write(root, DEVICE "/iommu_group/type", "DMA-FQ\n");
	ASSERT_OK(hwpmu_iommu_counters_open(ctx, OPTS(.device = "/dev/nvme0n1"), &counters, &err));
	hwpmu_counters_close(counters);
	ck_assert_uint_eq(fake_perf.events[0].attr.config1, 0x41010001);
	ck_assert_str_eq(warning, "");
	tree_write(root, DEVICE "/iommu_group/type", "identity\n");
	ASSERT_OK(hwpmu_iommu_counters_open(ctx, OPTS(.device = "nvme0n1"), &counters, &err));
	hwpmu_counters_close(counters);
	ASSERT_CONTAINS(warning, "0000:41:00.1 without translation");
	hwpmu_context_close(ctx);
}

static const struct {
	struct hwpmu_iommu_opts opts;
	uint32_t reason;
	const char *message;
} refusals[] = {
	{ { .filter = "devid=8" }, HWPMU_REASON_UNSUPPORTED, "dmar2 can't be filtered by device" },
	{ { .iommu = "10", .filter = "domid=8" }, HWPMU_REASON_UNSUPPORTED, "by domain" },
	{ { .iommu = "10", .filter = "devid=8,devid_mask=8" }, HWPMU_REASON_UNSUPPORTED, "a mask" },
	{ { .iommu = "10", .filter = "pasid=8" }, HWPMU_REASON_UNSUPPORTED, "pasid" },
	{ { .iommu = "10", .filter = "devid=0x10000" }, HWPMU_REASON_BAD_INPUT, "0xffff" },
	{ { .events = "tlb_misses" }, HWPMU_REASON_NOT_FOUND, "dmar2 has no event" },
	{ { .events = "mem_trans_total" }, HWPMU_REASON_NOT_FOUND, "mem_trans_total" },
	{ { .device = "md0" }, HWPMU_REASON_UNSUPPORTED, "the disk md0 is virtual" },
};

TEST_EACH(what_a_unit_lacks_is_named, LENGTH(refusals))
{
	struct hwpmu_context *ctx = tree_context(two_units());
	struct hwpmu_iommu_opts opts = refusals[_i].opts;

	opts.size = sizeof(opts);
	ASSERT_FAILS(hwpmu_iommu_counters_open(ctx, &opts, &counters, &err), refusals[_i].reason,
		     refusals[_i].message);
	hwpmu_context_close(ctx);
}

static int open_for_disk(void *ctx, struct hwpmu_error *error)
{
	int rc = hwpmu_iommu_counters_open(ctx, OPTS(.device = "nvme0n1"), &counters, error);

	hwpmu_counters_close(counters);
	return rc;
}

TEST(opening_on_intel_survives_faults)
{
	struct hwpmu_context *ctx = tree_context(two_units());

	inject_faults(open_for_disk, ctx);
	hwpmu_context_close(ctx);
}
