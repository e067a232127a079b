#include <math.h>

#include "support/fake_perf.h"
#include "support/faults.h"
#include "support/tree.h"

#define FIRST_TYPE 13
#define ALL_UNITS 8
#define TRANSLATIONS 5

static struct fake_event *const event = fake_perf.events;
static struct hwpmu_context *ctx;
static struct hwpmu_counters *counters;
static struct hwpmu_reading *reading;
static struct hwpmu_error err;

/* Unit N sees each event 100 * N * csource times a second, so unit 0 is idle. */
static int script_unit(struct fake_event *new)
{
	const struct hwp_attr *attr = &new->attr;

	if (new->pid != -1 || new->cpu < 0 || attr->sample_period || attr->exclude_kernel ||
	    attr->exclude_user || attr->exclude_hv || attr->exclude_guest)
		return -EINVAL;
	new->per_second = UINT64_C(100) * (attr->type - FIRST_TYPE) * (attr->config & 0xff);
	return 0;
}

static void use_tree(const char *root)
{
	ctx = tree_context(root);
	fake_perf_install();
	fake_perf.on_open = script_unit;
}

static void add_device(const char *root, const char *address, const char *unit)
{
	const char *folder = test_format("sys/bus/pci/devices/%s", address);

	tree_write(root, test_format("%s/vendor", folder), "0x15b3\n");
	if (unit)
		tree_link(root, test_format("%s/iommu", folder),
			  test_format("../../0000:40:00.2/iommu/%s", unit));
}

static void use_eight_units(void)
{
	const char *root = tree_new(64);

	tree_unpack(root, "sysfs/amd-zen4-8iommu-mixed.tar.gz");
	add_device(root, "0000:41:00.1", "ivhd3");
	add_device(root, "0001:c1:1f.7", "ivhd6");
	add_device(root, "0000:00:02.0", "dmar0");
	add_device(root, "0000:00:03.0", NULL);
	add_device(root, "0000:00:04.0", "ivhd9");
	tree_link(root, "sys/class/net/eth0",
		  "../../devices/pci0000:40/0000:40:01.1/0000:41:00.1/virtio2/net/eth0");
	tree_link(root, "sys/class/net/lo", "../../devices/virtual/net/lo");
	use_tree(root);
}

/* A unit with the field positions of the first driver. */
static void add_old_unit(const char *root, const char *name, const char *cpu)
{
	static const char *const files[][2] = {
		{ "type", "14" },
		{ "format/csource", "config:0-7" },
		{ "format/pasid", "config:24-39" },
		{ "format/domid", "config:40-55" },
		{ "format/pasid_mask", "config1:16-31" },
		{ "format/domid_mask", "config1:32-47" },
		{ "events/mem_trans_total", "csource=0x05" },
		{ "events/mem_dte_hit", "csource=0x0a" },
		{ "events/mem_dte_mis", "csource=0x0b" },
	};

	for (size_t i = 0; i < LENGTH(files); i++)
		tree_write(root, test_format(TREE_PMUS "/%s/%s", name, files[i][0]), files[i][1]);
	tree_write(root, test_format(TREE_PMUS "/%s/cpumask", name), cpu);
}

#define OPEN(...)                                                                                 \
	(hwpmu_counters_close(counters),                                                          \
	 hwpmu_iommu_counters_open(                                                               \
		 ctx, &(struct hwpmu_iommu_opts){ sizeof(struct hwpmu_iommu_opts), __VA_ARGS__ }, \
		 &counters, &err))

static void read_after_a_second(void)
{
	fake_perf_pass(FAKE_SECOND);
	hwpmu_reading_close(reading);
	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));
}

/* A total's parts follow it, in the order of the units. */
static const struct hwpmu_row *unit_row(const char *name, size_t unit)
{
	size_t at = 0;

	while (hwpmu_reading_row(reading, at) != hwpmu_reading_find(reading, name))
		at++;
	return hwpmu_reading_row(reading, at + 1 + unit);
}

/* A machine with 64 CPUs must get one open for each event and unit, on the unit's own CPU. */
TEST(each_event_is_opened_once_on_each_unit)
{
	use_eight_units();
	ASSERT_OK(OPEN(.events = " MEM_TRANS_TOTAL , tlb_inv\r\n"));
	ck_assert_uint_eq(fake_perf.count, 2 * ALL_UNITS);
	for (size_t i = 0; i < fake_perf.count; i++) {
		ck_assert_uint_eq(event[i].attr.type, FIRST_TYPE + i % ALL_UNITS);
		ck_assert_uint_eq(event[i].attr.config, i < ALL_UNITS ? TRANSLATIONS : 0x13);
		ck_assert_uint_eq(event[i].attr.config1, 0);
		ck_assert_int_eq(event[i].cpu, 0);
		ck_assert_ptr_eq(event[i].leader, &event[i]);
	}
	ck_assert_str_eq(hwpmu_counters_name(counters, 0), "mem_trans_total");
}

TEST_EACH(totals_are_right_whether_or_not_the_kernel_over_counts, 4)
{
	HWPMU_OPTS(hwpmu_counters_opts, by_pmu, .events = "amd_iommu/mem_trans_total/",
		   .target.scope = HWPMU_SCOPE_MACHINE);
	const uint64_t per_second = UINT64_C(100) * TRANSLATIONS * (1 + 2 + 3 + 4 + 5 + 6 + 7);

	use_eight_units();
	fake_perf.over_counts = _i % 2;
	ASSERT_OK(_i < 2 ? OPEN(.events = "mem_trans_total")
			 : hwpmu_counters_open(ctx, &by_pmu, &counters, &err));
	ck_assert_uint_eq(fake_perf.count, ALL_UNITS);
	for (uint64_t second = 0; second < 6; second++) {
		const struct hwpmu_row *total;

		if (second % 3 == 0)
			ASSERT_OK(hwpmu_counters_start(counters, &err));
		read_after_a_second();
		total = hwpmu_reading_row(reading, 0);
		ck_assert_uint_eq(total->value.status, HWPMU_STATUS_EXACT);
		ck_assert_uint_eq(total->value.count, (second % 3 + 1) * per_second);
		ck_assert_double_eq(total->rate.value, (double)per_second);
	}
}

/* Fleet monitoring wants miss rates over small and large pages; an idle unit has none. */
TEST(metrics_cover_all_units_and_an_idle_rate_is_absent)
{
	use_eight_units();
	ASSERT_OK(OPEN(.events = "tlb_miss_rate,tlb_misses,dte_hit_rate"));
	ck_assert_uint_eq(fake_perf.count, 6 * ALL_UNITS);
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	read_after_a_second();
	read_after_a_second();
	ck_assert_double_eq_tol(hwpmu_reading_row(reading, 0)->value.value,
				(7.0 + 9) / (6 + 7 + 8 + 9), 1e-12);
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->value.scope, HWPMU_SCOPE_MACHINE);
	ck_assert_double_eq_tol(unit_row("dte_hit_rate", 5)->rate.value, 10.0 / 21, 1e-12);
	ck_assert_uint_eq(unit_row("tlb_misses", 2)->value.count, 2 * 200 * (7 + 9));
	ck_assert_double_eq(unit_row("tlb_misses", 2)->rate.value, 200 * (7 + 9));
	ck_assert_uint_eq(unit_row("tlb_misses", 0)->value.status, HWPMU_STATUS_EXACT);
	ck_assert_uint_eq(unit_row("tlb_miss_rate", 0)->value.status, HWPMU_STATUS_NOT_MEASURED);
	ck_assert(isnan(unit_row("tlb_miss_rate", 0)->value.value));
}

/* What the console shows must reach the exporter too. */
TEST(the_table_and_prometheus_show_the_same_values)
{
	char *table, *metrics;

	use_eight_units();
	ASSERT_OK(hwpmu_iommu_counters_open(ctx, NULL, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	read_after_a_second();
	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_TABLE, &table, &err));
	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_PROMETHEUS, &metrics, &err));
	ASSERT_CONTAINS(table, " 14000 ");
	ASSERT_CONTAINS(table, " 0.5333 ratio");
	ASSERT_CONTAINS(metrics, "{event=\"mem_trans_total\",scope=\"machine\"} 14000\n");
	ASSERT_CONTAINS(metrics, "\"mem_trans_total\",scope=\"unit\",pmu=\"amd_iommu_7\"} 3500\n");
	ASSERT_CONTAINS(metrics, "_ratio{event=\"tlb_miss_rate\",scope=\"machine\"} 0.5333");
	hwpmu_free(table);
	hwpmu_free(metrics);
}

TEST(more_events_than_counters_give_estimates)
{
	use_eight_units();
	fake_perf.over_counts = true;
	ASSERT_OK(OPEN(.iommu = "1", .events = "tlb_hit_rate,dte_hit_rate,int_dte_hit_rate,"
					       "mem_trans_total,tlb_inv"));
	ck_assert_uint_eq(fake_perf.count, 10);
	for (size_t i = 0; i < fake_perf.count; i++)
		event[i].share = i % 2 ? 0.9 : 0.7;
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	read_after_a_second();
	read_after_a_second();
	ck_assert_uint_eq(hwpmu_reading_find(reading, "mem_trans_total")->value.count, 1000);
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->value.status, HWPMU_STATUS_ESTIMATED);
	ck_assert_double_eq_tol(hwpmu_reading_row(reading, 0)->value.value, 14.0 / 30, 1e-12);
	ck_assert_double_eq_tol(hwpmu_reading_row(reading, 0)->value.coverage, 0.7, 1e-12);
}

TEST(a_long_pause_for_a_read_makes_an_estimate)
{
	use_eight_units();
	ASSERT_OK(OPEN(.iommu = "amd_iommu_2", .events = "mem_trans_total"));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	fake_perf.before_enable_ns = FAKE_SECOND;
	read_after_a_second();
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->value.status, HWPMU_STATUS_ESTIMATED);
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->value.count, 2000);
	ck_assert_double_eq(hwpmu_reading_row(reading, 0)->rate.value, 1000);
}

TEST(the_nonsense_of_a_power_gated_counter_is_a_gap)
{
	use_eight_units();
	ASSERT_OK(OPEN(.iommu = "2", .events = "mem_trans_total"));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	read_after_a_second();
	event[0].count += UINT64_C(1) << 48;
	read_after_a_second();
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->rate.status, HWPMU_STATUS_NOT_MEASURED);
	read_after_a_second();
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->value.status, HWPMU_STATUS_PARTIAL);
	ck_assert_uint_eq(hwpmu_reading_row(reading, 0)->value.count, 2000);
}

TEST(a_process_scope_is_refused_with_the_reason)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "task-clock,amd_iommu_0/mem_trans_total/");

	use_eight_units();
	ASSERT_FAILS(hwpmu_counters_open(ctx, &opts, &counters, &err), HWPMU_REASON_UNSUPPORTED,
		     "amd_iommu_0, is shared by the whole machine");
	ck_assert_uint_eq(fake_perf.count, 0);
}

TEST(a_device_is_found_by_address_or_interface)
{
	static const char *const names[] = { "0000:41:00.1", " 41:00.1\n", "eth0" };
	HWPMU_OPTS(hwpmu_iommu, found);

	use_eight_units();
	for (size_t i = 0; i < LENGTH(names); i++) {
		ASSERT_OK(hwpmu_iommu_find(ctx, names[i], &found, &err));
		ck_assert_str_eq(found.name, "amd_iommu_3");
		ck_assert_str_eq(found.pci_address, "0000:41:00.1");
		ck_assert_uint_eq(found.device_id, 0x4101);
	}
	ASSERT_OK(hwpmu_iommu_find(ctx, "1:C1:1F.7", &found, &err));
	ck_assert_uint_eq(found.number, 6);
	ck_assert_uint_eq(found.device_id, 0xc1ff);
}

/* As in sysfs, where a link leads to the device's place below its bridges. */
static void add_below(const char *root, const char *place, bool is_express)
{
	const char *folder = test_format("sys/devices/pci0000:40/%s", place);
	const char *address = strrchr(folder, '/') + 1;

	tree_write(root, test_format("%s/%s", folder, is_express ? "current_link_speed" : "vendor"),
		   "1\n");
	tree_link(root, test_format("%s/iommu", folder), "../iommu/ivhd3");
	tree_link(root, test_format("sys/bus/pci/devices/%s", address),
		  test_format("../../../../%s", folder));
}

/* Linux's pci_for_each_dma_alias() and pci_real_dma_dev() give the ids that arrive. */
TEST(a_device_whose_id_does_not_reach_the_iommu_is_refused)
{
	const char *root = tree_new(64);

	tree_unpack(root, "sysfs/amd-zen4-8iommu-mixed.tar.gz");
	add_below(root, "0000:40:01.1", true);
	add_below(root, "0000:40:01.1/0000:41:00.0", true);
	add_below(root, "0000:40:01.1/0000:41:00.0/0000:42:05.0", false);
	add_below(root, "0000:40:0e.0", true);
	add_below(root, "0000:40:0e.0/pci10000:e0/10000:e0:06.0", true);
	add_below(root, "0000:40:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0", true);
	add_below(root, "0000:40:14.0", false);
	use_tree(root);
	ASSERT_FAILS(OPEN(.device = "42:05.0"), HWPMU_REASON_UNSUPPORTED, "bridge 0000:41:00.0");
	ASSERT_CONTAINS(err.remedy, "devid=0x4200");
	ASSERT_FAILS(OPEN(.device = "10000:e1:00.0"), HWPMU_REASON_UNSUPPORTED, "can't tell");
	ASSERT_CONTAINS(err.remedy, "0000:40:0e.0");
	ASSERT_OK(OPEN(.device = "41:00.0"));
	ASSERT_OK(OPEN(.device = "40:14.0"));
}

TEST(filters_follow_the_fields_in_sysfs)
{
	struct hwpmu_value value;

	use_eight_units();
	ASSERT_OK(OPEN(.events = "mem_trans_total", .device = "eth0",
		       .filter = "PASID = 0x2345, domid=0x20,domid_mask=0xfff0"));
	ck_assert_uint_eq(fake_perf.count, 1);
	ck_assert_uint_eq(event[0].attr.type, FIRST_TYPE + 3);
	ck_assert_uint_eq(event[0].attr.config, 0x23450020410105);
	ck_assert_uint_eq(event[0].attr.config1, 0xffffffff0ffff);
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.scope, HWPMU_SCOPE_DEVICE);
}

TEST(an_old_kernel_has_one_unit_with_other_fields)
{
	const char *root = tree_new(4);

	add_old_unit(root, "amd_iommu", "0");
	use_tree(root);
	ASSERT_OK(
		OPEN(.events = "mem_trans_total", .iommu = "0", .filter = "pasid=0x11,domid=0x22"));
	ck_assert_uint_eq(event[0].attr.config, 0x220011000005);
	ck_assert_uint_eq(event[0].attr.config1, 0xffffffff0000);
}

/* iommu_pc_get_set_reg() writes 48 bits of the register, and the mask starts at bit 32. */
TEST(a_pasid_that_the_kernel_cannot_tell_apart_is_refused)
{
	HWPMU_OPTS(hwpmu_counters_opts, by_pmu, .target.scope = HWPMU_SCOPE_MACHINE,
		   .events = "amd_iommu/mem_trans_total,pasid=0x10005,pasid_mask=0xfffff/");

	use_eight_units();
	ASSERT_FAILS(hwpmu_counters_open(ctx, &by_pmu, &counters, &err), HWPMU_REASON_UNSUPPORTED,
		     "16 bits");
	ASSERT_FAILS(OPEN(.filter = "pasid=0x10005"), HWPMU_REASON_UNSUPPORTED, "16 bits");
	ASSERT_FAILS(OPEN(.filter = "pasid=0,pasid_mask=0xf0000"), HWPMU_REASON_UNSUPPORTED,
		     "16 bits");
	ck_assert_uint_eq(fake_perf.count, 0);
	ASSERT_OK(OPEN(.filter = "pasid=0xffff"));
}

TEST(an_iommu_with_wide_pasids_needs_the_narrow_mask_spelled_out)
{
	const char *root = tree_new(64);

	tree_unpack(root, "sysfs/amd-zen4-8iommu-mixed.tar.gz");
	tree_write(root, "sys/class/iommu/ivhd1/amd-iommu/features", "f00000200\n");
	tree_write(root, "sys/class/iommu/ivhd2/amd-iommu/features", "1300000200\n");
	use_tree(root);
	ASSERT_OK(OPEN(.iommu = "1", .filter = "pasid=5"));
	ASSERT_FAILS(OPEN(.iommu = "2", .filter = "pasid=5"), HWPMU_REASON_UNSUPPORTED, "wider");
	ASSERT_CONTAINS(err.remedy, "pasid_mask=0xffff");
	ASSERT_OK(OPEN(.iommu = "2", .filter = "pasid=5,pasid_mask=0xffff"));
}

static int note_unit(const struct hwpmu_iommu *iommu, void *seen)
{
	const char **text = seen;

	*text = test_format("%s%s %u %u %u;", *text, iommu->name, iommu->number, iommu->cpu,
			    iommu->simulated);
	return 0;
}

TEST(the_modules_units_serve_only_without_the_stock_ones)
{
	const char *root = tree_new(4), *seen = "";
	struct hwpmu_value value;

	use_tree(root);
	ck_assert_int_eq(hwpmu_iommu_iter(ctx, note_unit, &seen, &err), -ENODEV);
	add_old_unit(root, "hwpmu_iommu_3", "3");
	tree_write(root, TREE_PMUS "/hwpmu_iommu_3/caps/simulated", "1");
	ck_assert_int_eq(hwpmu_iommu_iter(ctx, note_unit, &seen, &err), 1);
	ASSERT_OK(OPEN(.events = "dte_miss_rate"));
	ck_assert_int_eq(event[0].cpu, 3);
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.flags, HWPMU_VALUE_SIMULATED);
	add_old_unit(root, "amd_iommu_10", "0");
	add_old_unit(root, "amd_iommu_2", "0");
	ck_assert_int_eq(hwpmu_iommu_iter(ctx, note_unit, &seen, &err), 2);
	ck_assert_str_eq(seen, "hwpmu_iommu_3 3 3 1;amd_iommu_2 2 0 0;amd_iommu_10 10 0 0;");
}

TEST(wrong_options_are_named)
{
	use_eight_units();
	ASSERT_FAILS(OPEN(.events = "tlb_mis_rate"), HWPMU_REASON_NOT_FOUND, "tlb_mis_rate");
	ASSERT_CONTAINS(err.remedy, "tlb_miss_rate");
	ASSERT_FAILS(OPEN(.events = "tlb_inv,"), HWPMU_REASON_BAD_INPUT, "missing");
	ASSERT_FAILS(OPEN(.events = "tlb_inv,TLB_INV"), HWPMU_REASON_BAD_INPUT, "twice");
	ASSERT_FAILS(OPEN(.iommu = "8"), HWPMU_REASON_NOT_FOUND, "'8'");
	ASSERT_CONTAINS(err.remedy, "amd_iommu_7");
	ASSERT_FAILS(OPEN(.filter = "pasid=0x100000"), HWPMU_REASON_BAD_INPUT, "0 to 0xfffff");
	ASSERT_FAILS(OPEN(.filter = "csource=1"), HWPMU_REASON_BAD_INPUT, "'csource'");
	ASSERT_FAILS(OPEN(.filter = "domid"), HWPMU_REASON_BAD_INPUT, "number");
	ASSERT_FAILS(OPEN(.filter = "devid_mask=1"), HWPMU_REASON_BAD_INPUT, "no devid");
	ASSERT_FAILS(OPEN(.device = "eth0", .filter = "devid=1"), HWPMU_REASON_BAD_INPUT,
		     "not both");
	ASSERT_FAILS(OPEN(.device = "eth0", .iommu = "1"), HWPMU_REASON_BAD_INPUT, "amd_iommu_3");
	ASSERT_FAILS(OPEN(.device = "eht0"), HWPMU_REASON_NOT_FOUND, "neither");
	ASSERT_FAILS(OPEN(.device = "41:20.0"), HWPMU_REASON_NOT_FOUND, "neither");
	ASSERT_FAILS(OPEN(.device = "lo"), HWPMU_REASON_UNSUPPORTED, "virtual");
	ASSERT_FAILS(OPEN(.device = "42:00.0"), HWPMU_REASON_NOT_FOUND, "0000:42:00.0");
	ASSERT_FAILS(OPEN(.device = "00:02.0"), HWPMU_REASON_OTHER_VENDOR, "dmar0");
	ASSERT_FAILS(OPEN(.device = "00:03.0"), HWPMU_REASON_NO_HARDWARE, "no IOMMU serves");
	ASSERT_FAILS(OPEN(.device = "00:04.0"), HWPMU_REASON_NO_HARDWARE, "no counters");
}

static int count_a_device(void *unused, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_iommu_opts, opts, .events = "dte_misses", .device = "eth0", .name = "nic");
	struct hwpmu_counters *own;
	struct hwpmu_value value = { 0 };
	int rc = hwpmu_iommu_counters_open(ctx, &opts, &own, failure);

	(void)unused;
	if (rc == 0)
		rc = hwpmu_counters_start(own, failure);
	fake_perf_pass(FAKE_SECOND);
	if (rc == 0)
		rc = hwpmu_counters_read(own, &value, 1, failure);
	ck_assert(rc < 0 || value.count == UINT64_C(300) * 0x0b);
	hwpmu_counters_close(own);
	return HWP_MIN(rc, 0);
}

TEST(iommu_counting_survives_faults)
{
	use_eight_units();
	inject_faults(count_a_device, NULL);
}
