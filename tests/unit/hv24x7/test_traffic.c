/* Memory traffic by chip, the table of rates, and searching a catalog. */
#include "stock_driver.h"
#include "support/faults.h"

#define FIRST_OFFSET 0x18

static struct hwpmu_error err;

/* The names and the megabytes of one count are those of perf's Memory_RD_BW_Chip and _WR_. */
static const struct generation {
	const char *names[8];
	double read_megabytes, write_megabytes;
} generations[] = {
	{ { "PM_MCS01_128B_RD_DISP_PORT01", "PM_MCS01_128B_RD_DISP_PORT23",
	    "PM_MCS23_128B_RD_DISP_PORT01", "PM_MCS23_128B_RD_DISP_PORT23",
	    "PM_MCS01_128B_WR_DISP_PORT01", "PM_MCS01_128B_WR_DISP_PORT23",
	    "PM_MCS23_128B_WR_DISP_PORT01", "PM_MCS23_128B_WR_DISP_PORT23" },
	  1.6e-2,
	  1.6e-2 },
	{ { "PM_MCS_128B_RD_DATA_BLOCKS_MC0_CHAN01", "PM_MCS_128B_RD_DATA_BLOCKS_MC1_CHAN01",
	    "PM_MCS_128B_RD_DATA_BLOCKS_MC2_CHAN01", "PM_MCS_128B_RD_DATA_BLOCKS_MC3_CHAN01",
	    "PM_MCS_64B_WR_DATA_BLOCKS_MC0_CHAN01", "PM_MCS_64B_WR_DATA_BLOCKS_MC1_CHAN01",
	    "PM_MCS_64B_WR_DATA_BLOCKS_MC2_CHAN01", "PM_MCS_64B_WR_DATA_BLOCKS_MC3_CHAN01" },
	  5.24e-1,
	  2.6e-1 },
};

static struct hwpmu_context *machine_with(const char *const *names, size_t count)
{
	struct catalog_builder builder = { .version = 1 };
	const char *root = partition_tree();

	for (size_t i = 0; i < count; i++)
		CATALOG_EVENT(&builder, .name = names[i], .domain = 1,
			      .counter_offset = FIRST_OFFSET + 8 * i);
	install_catalog(root, catalog_finish(&builder), 1);
	stock_install();
	return tree_context(root);
}

/* In two seconds, chip 0 counts 64, 128, 192 and so on, and chip 1 reads 640 on one port. */
static struct hwpmu_reading *read_traffic(const struct generation *generation)
{
	struct hwpmu_context *ctx = machine_with(generation->names, LENGTH(generation->names));
	struct hwpmu_counters *counters;
	struct hwpmu_reading *reading;

	ASSERT_OK(hwpmu_24x7_counters_open(ctx, NULL, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_pass_seconds(2);
	for (uint64_t i = 0; i < LENGTH(generation->names); i++)
		stock_count(1, 0, FIRST_OFFSET + 8 * i, 64 * (i + 1));
	stock_count(1, 1, FIRST_OFFSET, 640);
	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));
	hwpmu_counters_close(counters);
	hwpmu_context_close(ctx);
	return reading;
}

TEST_EACH(traffic_is_what_perfs_metrics_give, LENGTH(generations))
{
	const struct generation *generation = &generations[_i];
	struct hwpmu_reading *reading = read_traffic(generation);
	const struct hwpmu_row *reads = hwpmu_reading_find(reading, "memory_read_bytes");
	const struct hwpmu_row *writes = hwpmu_reading_find(reading, "memory_write_bytes");

	ck_assert_double_eq_tol(reads->value.value / 1280e6 / generation->read_megabytes, 1, 0.025);
	ck_assert_double_eq_tol(writes->rate.value / 832e6 / generation->write_megabytes, 1, 0.025);
	ck_assert_str_eq(writes->rate.unit, "bytes/s");
	ck_assert_uint_eq(writes->rate.scope, HWPMU_SCOPE_CHIP);
	hwpmu_reading_close(reading);
}

static int render_rates(void *reading, struct hwpmu_error *error)
{
	char *text;
	int rc = hwpmu_reading_text((struct hwpmu_reading **)&reading, 1, HWPMU_READING_RATES,
				    &text, error);

	if (rc >= 0)
		ck_assert_str_eq(
			text, "chip   memory_read_bytes        memory_write_bytes        status\n"
			      "0                    5.0 MiB/s                13.0 MiB/s  exact\n"
			      "1                    5.0 MiB/s                 0.0 MiB/s  exact\n"
			      "total               10.0 MiB/s                13.0 MiB/s  exact\n");
	hwpmu_free(text);
	return rc;
}

TEST(the_table_of_rates_has_a_line_for_each_chip_and_none_of_the_inputs)
{
	struct hwpmu_reading *reading = read_traffic(&generations[0]);

	inject_faults(render_rates, reading);
	hwpmu_reading_close(reading);
}

TEST(traffic_is_refused_if_a_controllers_event_is_missing)
{
	struct hwpmu_context *ctx = machine_with(generations[0].names, 3);
	struct hwpmu_counters *counters;

	ASSERT_FAILS(hwpmu_24x7_counters_open(ctx, NULL, &counters, &err), HWPMU_REASON_NOT_FOUND,
		     "memory controllers' events");
	hwpmu_context_close(ctx);
}

static int note_match(const struct hwpmu_24x7_match *match, void *user)
{
	const char **names = user;

	*names = test_format("%s%s ", *names, match->name);
	return 0;
}

static int keep_expression(const struct hwpmu_24x7_match *match, void *expression)
{
	*(const char **)expression = match->expression;
	return 1;
}

TEST(a_search_needs_every_word_in_the_name_or_the_description)
{
	struct hwpmu_24x7_catalog *catalog = open_power8();
	const char *names = "";

	ck_assert_int_eq(hwpmu_24x7_catalog_search(catalog, " WRITE\tmc2\n", note_match,
						   (void *)&names, &err),
			 2);
	ck_assert_str_eq(names, "TOTAL_MC2_WRITE_BW PM_MCS_DOWN_128B_DATA_XFER_MC2 ");
	ck_assert_int_eq(
		hwpmu_24x7_catalog_search(catalog, "zebra", note_match, (void *)&names, &err), 0);
	hwpmu_24x7_catalog_close(catalog);
}

/* With as many bus cycles as the bus has in a second, a bandwidth is a number of bytes. */
TEST_EACH(traffic_on_power8_is_the_sum_of_ibms_formulas, 2)
{
	struct hwpmu_24x7_catalog *catalog = open_power8();
	const char *kind = _i ? "WRITE" : "READ", *ours;
	const char *names[6] = { "PM_PB_CYC", "PB_Freq" };
	const double values[6] = { 2e9, 2e9, 1, 20, 300, 4000 };
	double bytes, ibms;

	for (int i = 0; i < 4; i++)
		names[2 + i] = test_format("PM_MCS_%s_128B_DATA_XFER_MC%d", _i ? "DOWN" : "UP", i);
	ck_assert_int_eq(
		hwpmu_24x7_catalog_search(catalog, kind, keep_expression, (void *)&ours, &err), 1);
	ASSERT_OK(hwpmu_24x7_catalog_evaluate(catalog, ours, names, values, 6, &bytes, &err));
	ASSERT_OK(hwpmu_24x7_catalog_evaluate(catalog,
					      test_format("TOTAL_MC0_%1$s_BW + TOTAL_MC1_%1$s_BW + "
							  "TOTAL_MC2_%1$s_BW + TOTAL_MC3_%1$s_BW",
							  kind),
					      names, values, 6, &ibms, &err));
	ck_assert_double_eq(bytes, ibms);
	hwpmu_24x7_catalog_close(catalog);
}
