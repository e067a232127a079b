/* Counting on a partition: which events are opened, and what comes out. */
#include "stock_driver.h"
#include "support/faults.h"

static struct hwpmu_counters *start_on(const char *root, const struct hwpmu_24x7_opts *opts)
{
	struct hwpmu_context *ctx = tree_context(root);
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_24x7_counters_open(ctx, opts, &counters, &err));
	hwpmu_context_close(ctx);
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_pass_seconds(2);
	return counters;
}

static struct hwpmu_counters *start(const struct hwpmu_24x7_opts *opts)
{
	stock_install();
	return start_on(partition_tree(), opts);
}

static struct hwpmu_value value_of(struct hwpmu_counters *counters, int index)
{
	struct hwpmu_value values[128];
	struct hwpmu_error err;

	ck_assert_int_gt(hwpmu_counters_read(counters, values, LENGTH(values), &err), index);
	return values[index];
}

static const char *prometheus_text(struct hwpmu_counters *counters)
{
	struct hwpmu_reading *reading;
	struct hwpmu_error err;
	const char *kept;
	char *text;

	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));
	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_PROMETHEUS, &text, &err));
	kept = test_format("%s", text);
	hwpmu_free(text);
	hwpmu_reading_close(reading);
	return kept;
}

/* Memory traffic is everyone's on the socket: it must not look like this partition's own. */
TEST(chip_counters_are_opened_and_labelled_per_chip)
{
	struct hwpmu_counters *counters = start(OPTS(.events = "BUS,READS", .name = "nest"));
	const char *text;

	ck_assert_uint_eq(stock_open_events(), 4);
	ck_assert_uint_eq(stock_open_groups(), 2);
	ck_assert_int_eq(stock_find(0x0000002000010001, 0)->cpu, 8);
	stock_count(1, 0, 0x20, 300);
	stock_count(1, 1, 0x20, 45);

	ck_assert_uint_eq(value_of(counters, 1).count, 345);
	ck_assert_uint_eq(value_of(counters, 1).status, HWPMU_STATUS_EXACT);
	ck_assert_uint_eq(value_of(counters, 1).scope, HWPMU_SCOPE_CHIP);
	text = prometheus_text(counters);
	ASSERT_CONTAINS(text, "group=\"nest\"");
	ASSERT_CONTAINS(text, "chip=\"1\"");
	ck_assert_ptr_null(strstr(text, "partition"));
	hwpmu_counters_close(counters);
	ck_assert_uint_eq(stock_open_events(), 0);
}

TEST(each_region_counts_from_zero_though_the_driver_does_not)
{
	struct hwpmu_counters *counters = start(OPTS(.events = "CYCLES", .indexes = "1,4-5"));
	struct hwpmu_error err;

	ck_assert_uint_eq(stock_open_events(), 3);
	stock_count(2, 4, 0x58, 10);
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	stock_count(2, 4, 0x58, 9000);
	ck_assert_uint_eq(value_of(counters, 0).count, 10);

	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_pass_seconds(1);
	stock_count(2, 5, 0x58, 7);
	ck_assert_uint_eq(value_of(counters, 0).count, 7);
	ck_assert_uint_eq(value_of(counters, 0).scope, HWPMU_SCOPE_CORE);
	hwpmu_counters_close(counters);
}

static void expect_too_short(struct hwpmu_value value, bool is_short)
{
	ck_assert_str_eq(hwpmu_status_name(value.status), is_short ? "estimated" : "exact");
	ck_assert_uint_eq(value.flags, is_short ? HWPMU_VALUE_TOO_SHORT : 0);
	if (is_short)
		ASSERT_CONTAINS(hwpmu_value_cause(value.flags), "only periodically");
}

static void expect_rows(struct hwpmu_counters *counters, bool short_values, bool short_rates)
{
	struct hwpmu_reading *reading;
	const struct hwpmu_row *row;
	struct hwpmu_error err;

	stock_count(1, 0, 0x18, 4000);
	stock_count(1, 1, 0x18, 4000);
	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));
	/* Two events, one of which stays at zero, and the formula: each a total and two chips. */
	ck_assert_ptr_nonnull(hwpmu_reading_row(reading, 8));
	for (size_t i = 0; (row = hwpmu_reading_row(reading, i)); i++) {
		expect_too_short(row->value, short_values);
		expect_too_short(row->rate, short_rates);
	}
	hwpmu_reading_close(reading);
}

TEST(a_short_interval_is_an_estimate)
{
	struct hwpmu_counters *counters = start(OPTS(.events = "BUSY%"));
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_pass_seconds(0.001);
	expect_rows(counters, true, true);
	stock_pass_seconds(0.99);
	expect_rows(counters, false, false);
	stock_pass_seconds(0.1);
	expect_rows(counters, false, true);
	hwpmu_counters_close(counters);
}

TEST(a_short_interval_is_an_estimate_in_perfs_syntax_too)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "hv_24x7/domain=1,offset=0x18,chip=0/",
		   .target.scope = HWPMU_SCOPE_MACHINE);
	const char *root = partition_tree();
	struct hwpmu_context *ctx = tree_context(root);
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	tree_write(root, "sys/devices/system/cpu/online", "0-15\n");
	stock_install();
	ASSERT_OK(hwpmu_counters_open(ctx, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_pass_seconds(0.5);
	expect_too_short(value_of(counters, 0), true);
	stock_pass_seconds(0.5);
	expect_too_short(value_of(counters, 0), false);
	hwpmu_counters_close(counters);
	hwpmu_context_close(ctx);
}

TEST(a_partition_is_its_virtual_cpus_wherever_they_ran)
{
	struct hwpmu_counters *counters = start(OPTS(.events = "CYCLES", .partition = 7));

	ck_assert_uint_eq(stock_open_events(), 8);
	stock_find(0x0000005800010006, 7);
	stock_count(3, 0, 0x58, 100);
	stock_count(6, 1, 0x58, 11);
	ck_assert_uint_eq(value_of(counters, 0).count, 111);
	ck_assert_uint_eq(value_of(counters, 0).scope, HWPMU_SCOPE_PARTITION);
	ASSERT_CONTAINS(prometheus_text(counters), "partition=\"7\"");
	hwpmu_counters_close(counters);
}

TEST(own_virtual_cpus_need_no_leave_to_collect)
{
	struct hwpmu_counters *counters;

	stock_install();
	stock.may_collect = false;
	counters = start_on(partition_tree(),
			    OPTS(.events = "cycles__virtual_processor_home_node", .indexes = "1"));
	ck_assert_uint_eq(stock_open_events(), 1);
	stock_find(0x0000005800010005, 0xffff);
	hwpmu_counters_close(counters);
}

/* The kernel says that there are six. One of them does not answer, or three more do. */
TEST_EACH(a_total_is_partial_only_with_fewer_cores_than_the_kernel_says, 2)
{
	struct hwpmu_counters *counters;

	stock_install();
	stock.cores = _i ? 9 : 6;
	stock.absent_core = _i ? -1 : 2;
	counters = start_on(partition_tree(), OPTS(.events = "CYCLES"));
	stock_count(2, stock.cores - 1, 0x58, 3);
	ck_assert_uint_eq(stock_open_events(), _i ? 9 : 5);
	ck_assert_uint_eq(value_of(counters, 0).count, 3);
	ck_assert_str_eq(hwpmu_status_name(value_of(counters, 0).status), _i ? "exact" : "partial");
	hwpmu_counters_close(counters);
}

TEST(a_chip_that_does_not_answer_makes_a_summed_formula_partial)
{
	struct hwpmu_counters *counters;

	stock_install();
	stock.chips = 1;
	counters = start_on(partition_tree(), OPTS(.events = "READ_BW", .constants = "PB_Freq=1"));
	stock_count(1, 0, 0x18, 4000);
	stock_count(1, 0, 0x20, 1000);
	ck_assert_uint_eq(value_of(counters, 2).status, HWPMU_STATUS_PARTIAL);
	hwpmu_counters_close(counters);
}

TEST(a_chip_without_a_number_is_no_share_of_the_time)
{
	struct hwpmu_counters *counters;

	stock_install();
	counters = start_on(partition_tree(), OPTS(.events = "READ_BW", .constants = "PB_Freq=1"));
	stock_count(1, 0, 0x18, 4000);
	stock_count(1, 0, 0x20, 1000);
	ck_assert_uint_eq(value_of(counters, 2).status, HWPMU_STATUS_PARTIAL);
	ck_assert_double_eq(value_of(counters, 2).coverage, 1);
	hwpmu_counters_close(counters);
}

TEST(chips_are_found_by_trying_when_the_kernel_does_not_know_them)
{
	const char *root = partition_tree();
	struct hwpmu_counters *counters;

	tree_write(root, PMU_DIR "/interface/chipspersocket", "1\n");
	tree_write(root, PMU_DIR "/interface/coresperchip", "1\n");
	stock_install();
	stock.chips = 4;
	counters = start_on(root, OPTS(.events = "BUS"));
	ck_assert_uint_eq(stock_open_events(), 4);
	hwpmu_counters_close(counters);
}

TEST_EACH(cores_behind_a_gap_in_the_numbers_are_counted, 2)
{
	const char *root = partition_tree();
	struct hwpmu_counters *counters;

	tree_write(root, PMU_DIR "/interface/chipspersocket", "1\n");
	/* The kernel has no count, or one that the cores with a number meet. */
	tree_write(root, PMU_DIR "/interface/coresperchip", _i ? "5\n" : "1\n");
	stock_install();
	stock.absent_core = 2;
	counters = start_on(root, OPTS(.events = "CYCLES"));
	stock_count(2, 0, 0x58, 10);
	stock_count(2, 5, 0x58, 3);
	ck_assert_uint_eq(value_of(counters, 0).count, 13);
	ck_assert_str_eq(hwpmu_status_name(value_of(counters, 0).status), _i ? "exact" : "partial");
	if (!_i)
		ASSERT_CONTAINS(hwpmu_value_cause(value_of(counters, 0).flags), "does not answer");
	hwpmu_counters_close(counters);
}

TEST(many_events_are_split_into_groups_that_the_driver_can_read)
{
	const char *events = "";
	struct catalog_builder builder = { .version = 1 };
	const char *root = partition_tree();
	struct hwpmu_counters *counters;

	for (int i = 0; i < 100; i++) {
		CATALOG_EVENT(&builder, .name = test_format("E%d", i), .domain = 2,
			      .counter_offset = (uint16_t)(8 * i));
		events = test_format("%se%d\r\n", events, i);
	}
	install_catalog(root, catalog_finish(&builder), 1);
	stock_install();
	counters = start_on(root, OPTS(.events = events, .indexes = "0"));
	stock_count(2, 0, UINT64_C(8) * 99, 99);
	ck_assert_uint_eq(stock_open_groups(), 2);
	ck_assert_uint_eq(value_of(counters, 99).count, 99);
	hwpmu_counters_close(counters);
}

/* The bandwidth of two chips is their sum; how busy they are is not. */
TEST(formulas_give_bytes_a_second_and_shares)
{
	struct hwpmu_counters *counters =
		start(OPTS(.events = "READ_BW, bus, BUSY%", .constants = " pb_freq = 2e9\r\n"));

	ck_assert_str_eq(hwpmu_counters_name(counters, 0), "bus");
	ck_assert_str_eq(hwpmu_counters_name(counters, 1), "READS");
	ck_assert_str_eq(hwpmu_counters_name(counters, 2), "READ_BW");
	ck_assert_uint_eq(stock_open_events(), 4);
	ck_assert_uint_eq(value_of(counters, 2).status, HWPMU_STATUS_NOT_MEASURED);

	stock_count(1, 0, 0x18, 4000000000);
	stock_count(1, 1, 0x18, 4000000000);
	stock_count(1, 0, 0x20, 1000000000);
	stock_count(1, 1, 0x20, 3000000000);
	ck_assert_double_eq_tol(value_of(counters, 2).value, 4e9 * 128 / 2, 1);
	ck_assert_str_eq(value_of(counters, 2).unit, "bytes/sec");
	ck_assert_double_eq_tol(value_of(counters, 3).value, 50, 1e-9);
	hwpmu_counters_close(counters);
}

TEST(a_formula_may_use_the_time_that_passed)
{
	struct catalog_builder builder = { .version = 1 };
	const char *root = partition_tree();
	struct hwpmu_counters *counters;

	CATALOG_EVENT(&builder, .name = "N", .domain = 1);
	CATALOG_FORMULA(&builder, .name = "N_PERSEC", .expression = "N delta-seconds /");
	install_catalog(root, catalog_finish(&builder), 1);
	stock_install();
	counters = start_on(root, OPTS(.events = "N_PERSEC"));
	stock_count(1, 0, 0, 10);
	stock_count(1, 1, 0, 30);
	ck_assert_double_eq_tol(value_of(counters, 1).value, 20, 1e-9);
	hwpmu_counters_close(counters);
}

/* The driver gives the difference of two readings, which for a level means nothing. */
TEST(last_samples_are_refused)
{
	static const char *const names[] = { "N_LAST_SAMPLE", "n_last_sample__physical_chip",
					     "TWICE" };
	struct catalog_builder builder = { .version = 1 };
	const char *root = partition_tree();
	struct hwpmu_context *ctx = tree_context(root);
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	CATALOG_EVENT(&builder, .name = "N_LAST_SAMPLE", .domain = 1);
	CATALOG_FORMULA(&builder, .name = "TWICE", .expression = "2 * N_LAST_SAMPLE");
	install_catalog(root, catalog_finish(&builder), 1);
	stock_install();
	for (size_t i = 0; i < LENGTH(names); i++)
		ASSERT_FAILS(
			hwpmu_24x7_counters_open(ctx, OPTS(.events = names[i]), &counters, &err),
			HWPMU_REASON_UNSUPPORTED, "latest period");
	hwpmu_context_close(ctx);
}

TEST(counters_fail_for_good_once_the_catalog_has_changed)
{
	const char *root = partition_tree();
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	struct hwpmu_error err;

	stock_install();
	counters = start_on(root, OPTS(.events = "BUS"));
	install_catalog(root, small_catalog(2), 2);
	ASSERT_FAILS(hwpmu_counters_read(counters, &value, 1, &err), HWPMU_REASON_CHANGED,
		     "from version 1 to 2");
	install_catalog(root, small_catalog(1), 1);
	ASSERT_FAILS(hwpmu_counters_start(counters, &err), HWPMU_REASON_CHANGED, "version 1 to 2");
	hwpmu_counters_close(counters);
}

static int open_and_read(void *ctx, struct hwpmu_error *err)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value values[4] = { 0 };
	int rc = hwpmu_24x7_counters_open(
		ctx, OPTS(.events = "CYCLES,READ_BW", .constants = "PB_Freq=1", .name = "x"),
		&counters, err);

	if (rc == 0)
		rc = hwpmu_counters_start(counters, err);
	stock_pass_seconds(1);
	stock_count(2, 5, 0x58, 77);
	if (rc == 0)
		rc = hwpmu_counters_read(counters, values, LENGTH(values), err);
	if (rc >= 0) {
		ck_assert_uint_eq(values[0].count, 77);
		ck_assert_uint_eq(values[0].status, HWPMU_STATUS_EXACT);
	}
	hwpmu_counters_close(counters);
	return rc < 0 ? rc : 0;
}

TEST(the_counters_survive_every_fault)
{
	const char *root = partition_tree();
	struct hwpmu_context *ctx = tree_context(root);

	tree_write(root, PMU_DIR "/events/CYCLES", "domain=?,offset=0x58,core=?,lpar=0x0\n");
	stock_install();
	inject_faults(open_and_read, ctx);
	hwpmu_context_close(ctx);
}
