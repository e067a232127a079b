/* The public 24x7 calls against the module, whose hypervisor is scripted. */
#include <errno.h>
#include <string.h>

#include <hwpmu/hwpmu.h>

#include "guest.h"

#define OPTS(...) (&(struct hwpmu_24x7_opts){ .size = sizeof(struct hwpmu_24x7_opts), __VA_ARGS__ })

static const char *const machines[] = {
	"units=24x7",
	"units=24x7 stock_names=1 24x7_threads=4",
	"units=24x7 stock_names=1 24x7_interface=1",
};

static struct hwpmu_counters *start(const struct hwpmu_24x7_opts *opts)
{
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_24x7_counters_open(NULL, opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

/* The count of the part whose first label is this. */
static uint64_t part_count(const struct hwpmu_reading *reading, const char *event,
			   const char *label, const char *value)
{
	const struct hwpmu_row *row;

	for (size_t i = 0; (row = hwpmu_reading_row(reading, i)); i++)
		if (strcmp(row->name, event) == 0 && row->label_count &&
		    strcmp(row->labels[0].name, label) == 0 &&
		    strcmp(row->labels[0].value, value) == 0)
			return row->value.count;
	ck_abort_msg("%s has no %s %s", event, label, value);
}

START_TEST(chips_and_cores_give_what_was_scripted)
{
	struct hwpmu_counters *counters;
	struct hwpmu_reading *reading;
	const struct hwpmu_row *total;
	struct hwpmu_error err;

	guest_sim_load(machines[_i]);
	guest_sim("24x7", "set chip 1 0x20 0xfffffffffffffffe");
	counters = start(OPTS(.events = "SIM_MEMORY_READS,SIM_INSTRUCTIONS"));
	guest_sim("24x7", "add chip 0 0x20 1000\nadd chip 1 0x20 234\nadd core 7 0x20 55");
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	guest_sim("24x7", "add chip 0 0x20 1");
	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));

	total = hwpmu_reading_find(reading, "SIM_MEMORY_READS");
	ck_assert_uint_eq(total->value.count, 1234);
	ck_assert_uint_eq(total->value.status, HWPMU_STATUS_EXACT);
	ck_assert_uint_eq(total->value.scope, HWPMU_SCOPE_CHIP);
	ck_assert_uint_eq(total->value.flags, HWPMU_VALUE_SIMULATED);
	ck_assert_uint_eq(part_count(reading, "SIM_MEMORY_READS", "chip", "1"), 234);
	ck_assert_uint_eq(part_count(reading, "SIM_INSTRUCTIONS", "core", "7"), 55);
	ck_assert_uint_eq(part_count(reading, "SIM_INSTRUCTIONS", "core", "6"), 0);
	hwpmu_reading_close(reading);
	hwpmu_counters_close(counters);
}
END_TEST

START_TEST(partitions_are_kept_apart)
{
	struct hwpmu_counters *own, *other;
	struct hwpmu_value value;
	struct hwpmu_error err;

	guest_sim_load("units=24x7 24x7_vcpus=3");
	own = start(OPTS(.events = "SIM_CYCLES", .partition = HWPMU_24X7_THIS_PARTITION));
	other = start(OPTS(.events = "SIM_CYCLES", .partition = 2));
	guest_sim("24x7", "add home_core 0 0x18 10\nadd remote_node 2 0x18 5\n"
			  "add home_chip 1 0x18 700 2");
	ASSERT_OK(hwpmu_counters_read(own, &value, 1, &err));
	ck_assert_uint_eq(value.count, 15);
	ASSERT_OK(hwpmu_counters_read(other, &value, 1, &err));
	ck_assert_uint_eq(value.count, 700);
	hwpmu_counters_close(own);
	hwpmu_counters_close(other);
}
END_TEST

START_TEST(a_deconfigured_core_makes_the_total_partial)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	struct hwpmu_error err;

	guest_sim_load("units=24x7");
	guest_sim("24x7", "absent core 1");
	counters = start(OPTS(.events = "SIM_CYCLES"));
	guest_sim("24x7", "add core 2 0x18 9");
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.count, 9);
	ck_assert_uint_eq(value.status, HWPMU_STATUS_PARTIAL);
	hwpmu_counters_close(counters);
}
END_TEST

START_TEST(refusals_have_their_own_causes)
{
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	guest_sim_load("units=24x7");
	guest_sim("24x7", "collect 0");
	ck_assert_int_eq(
		hwpmu_24x7_counters_open(NULL, OPTS(.events = "SIM_CYCLES"), &counters, &err),
		-EACCES);
	ck_assert_ptr_nonnull(strstr(err.remedy, "Performance Information Collection"));
	hwpmu_counters_close(
		start(OPTS(.events = "SIM_CYCLES", .domain = HWPMU_24X7_VCPU_HOME_CORE)));

	guest_become_nobody();
	ck_assert_int_eq(
		hwpmu_24x7_counters_open(NULL, OPTS(.events = "SIM_CYCLES"), &counters, &err),
		-EACCES);
	ck_assert_uint_eq(err.reason, HWPMU_REASON_PARANOID);
}
END_TEST

START_TEST(a_changing_catalog_is_read_again_and_reported)
{
	struct hwpmu_24x7_catalog *before, *during;
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	struct hwpmu_error err;
	uint64_t version;

	guest_sim_load("units=24x7");
	version = guest_sim_state("24x7", "catalog_version");
	counters = start(OPTS(.events = "SIM_BUS_CYCLES"));
	ASSERT_OK(hwpmu_24x7_catalog_open(NULL, NULL, &before, &err));
	ck_assert_uint_eq(hwpmu_24x7_catalog_header(before)->usable_count, 5);
	ck_assert_uint_eq(hwpmu_24x7_catalog_header(before)->simulated, 1);

	/* The version takes two pages to read, and so does each page of the catalog. */
	guest_sim("24x7", "update_after %d", 3 + _i);
	ASSERT_OK(hwpmu_24x7_catalog_open(NULL, NULL, &during, &err));
	ck_assert_uint_eq(hwpmu_24x7_catalog_header(during)->version, version + 1);
	ASSERT_OK(hwpmu_24x7_catalog_check(during, &err));
	ck_assert_int_eq(hwpmu_24x7_catalog_check(before, &err), -ESTALE);
	ck_assert_int_eq(hwpmu_counters_read(counters, &value, 1, &err), -ESTALE);
	ck_assert_uint_eq(err.reason, HWPMU_REASON_CHANGED);

	hwpmu_counters_close(counters);
	hwpmu_24x7_catalog_close(before);
	hwpmu_24x7_catalog_close(during);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("library");

	tcase_add_loop_test(tests, chips_and_cores_give_what_was_scripted, 0, 3);
	tcase_add_test(tests, partitions_are_kept_apart);
	tcase_add_test(tests, a_deconfigured_core_makes_the_total_partial);
	tcase_add_test(tests, refusals_have_their_own_causes);
	tcase_add_loop_test(tests, a_changing_catalog_is_read_again_and_reported, 0, 3);
	return guest_run("24x7", tests);
}
