/* Readings as text. */
#include "common.h"

#include "counter/reading.h"

static const struct hwpmu_label odd_label = { "group", "a\"b\\c\nd\xff\xc3\xa9" };

static const struct hwpmu_row rows[] = {
	{ .name = "task-clock",
	  .value = { 1.5e9, 1500000000, 1, .status = HWPMU_STATUS_EXACT,
		     .scope = HWPMU_SCOPE_PROCESS, .unit = "ns" },
	  .rate = { 2.5, .status = HWPMU_STATUS_EXACT, .unit = "ns/s" } },
	{ .name = "cycles",
	  .value = { (double)(UINT64_MAX - 2), UINT64_MAX - 2, 0.25,
		     .status = HWPMU_STATUS_ESTIMATED, .scope = HWPMU_SCOPE_THREAD,
		     .flags = HWPMU_VALUE_USER_ONLY } },
	{ .name = "cycles", .labels = &odd_label, .label_count = 1, .flags = HWPMU_ROW_PART },
	{ .name = "held",
	  .flags = HWPMU_ROW_GAUGE,
	  .value = { 2, 2, 1, 3000000000, HWPMU_STATUS_STALE, HWPMU_SCOPE_CGROUP,
		     HWPMU_VALUE_SIMULATED, .unit = "MiB" } },
};

static struct hwpmu_reading *reading_with(size_t first, size_t count)
{
	struct hwpmu_reading *reading = hwp_reading_begin(7);

	for (size_t i = first; i < first + count; i++)
		hwp_reading_add(reading, &rows[i]);
	ck_assert_int_eq(hwp_reading_finish(reading, &reading, NULL), 0);
	return reading;
}

static const char *render(uint32_t format)
{
	struct hwpmu_reading *readings[] = { reading_with(0, 1),
					     reading_with(1, LENGTH(rows) - 1) };
	struct hwpmu_error err;
	const char *kept;
	char *text;

	ASSERT_OK(hwpmu_reading_text(readings, 2, format, &text, &err));
	kept = test_format("%s", text);
	hwpmu_free(text);
	hwpmu_reading_close(readings[0]);
	hwpmu_reading_close(readings[1]);
	return kept;
}

TEST(prometheus_gets_base_units_and_whole_counts)
{
	const char *text = render(HWPMU_READING_PROMETHEUS);

	ASSERT_CONTAINS(text, "# TYPE hwpmu_seconds_total counter\n"
			      "hwpmu_seconds_total{event=\"task-clock\",scope=\"process\"} 1.5\n");
	ASSERT_CONTAINS(text, "hwpmu_events_total{event=\"cycles\",scope=\"thread\","
			      "user_only=\"true\"} 18446744073709551613\n");
	ASSERT_CONTAINS(text, "hwpmu_level_bytes{event=\"held\",scope=\"cgroup\","
			      "simulated=\"true\"} 2097152\n");
	ASSERT_CONTAINS(text, "user_only=\"true\"} 0.25\n");
	ASSERT_CONTAINS(text, "hwpmu_age_seconds{event=\"held\"");
}

TEST(prometheus_gets_no_number_for_what_was_not_measured)
{
	const char *text = render(HWPMU_READING_PROMETHEUS);

	ASSERT_CONTAINS(text,
			"group=\"a\\\"b\\\\c\\nd\\\\xff\xc3\xa9\",status=\"not_measured\"} 1\n");
	ck_assert_ptr_null(strstr(text, "hwpmu_part_events_total"));
}

TEST(prometheus_passes_on_no_terminal_escape)
{
	static const struct hwpmu_row row = { .name = "a\x1b[2J\r\xc2\x9bz" };
	struct hwpmu_reading *reading = hwp_reading_begin(7);
	struct hwpmu_error err;
	char *text;

	hwp_reading_add(reading, &row);
	ASSERT_OK(hwp_reading_finish(reading, &reading, &err));
	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_PROMETHEUS, &text, &err));
	ASSERT_CONTAINS(text, "event=\"a\\\\x1b[2J\\\\x0d\\\\x9bz\"");
	hwpmu_free(text);
	hwpmu_reading_close(reading);
}

TEST(a_table_says_how_far_to_trust_each_value)
{
	const char *text = render(HWPMU_READING_TABLE);

	ASSERT_CONTAINS(text, " 1500000000 ns   2.5000 ns/s  process  exact\n");
	ASSERT_CONTAINS(text, "estimated from 25.0% of the time, user space only\n");
	ASSERT_CONTAINS(text, "\n  cycles group=a\"b\\c\\x0ad\\xff\xc3\xa9 ");
	ASSERT_CONTAINS(text, "stale, 3 s old, simulated\n");
}

TEST(rows_that_prometheus_would_merge_are_refused)
{
	struct hwpmu_reading *reading = reading_with(0, 1), *twice[] = { reading, reading };
	struct hwpmu_error err;
	char *text;

	ASSERT_FAILS(hwpmu_reading_text(twice, 2, HWPMU_READING_PROMETHEUS, &text, &err),
		     HWPMU_REASON_BAD_INPUT, "task-clock");
	ck_assert_ptr_null(text);
	ASSERT_FAILS(hwpmu_reading_text(twice, 1, 9, &text, &err), HWPMU_REASON_BAD_INPUT,
		     "format");
	ck_assert_uint_eq(hwpmu_reading_time(reading), 7);
	hwpmu_reading_close(reading);
}

TEST(an_event_named_twice_is_told_apart)
{
	struct hwpmu_reading *reading =
		reading_of(started(plain_machine(), "{r1,r2},{r1,r3}", ON_PROCESS));
	struct hwpmu_error err;
	char *text;

	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_PROMETHEUS, &text, &err));
	ASSERT_CONTAINS(text, "{event=\"r1\",scope=\"process\",position=\"2\"} 0\n");
	hwpmu_free(text);
}
