/*
 * 24x7 counters on Linux's own driver, over model/power/hypervisor.c.
 *
 * Machines: power9
 * Programs: hwpmu-selftest
 */
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "stock.h"
#include "support/builders/catalog_builder.h"

#define PMU STOCK_PMU_DIR "/hv_24x7"
#define SCRIPT(...) stock_write("/proc/model_hypervisor", __VA_ARGS__)
#define OPTS(...) (&(struct hwpmu_24x7_opts){ .size = sizeof(struct hwpmu_24x7_opts), __VA_ARGS__ })

/* The model's machine. */
enum {
	CHIPS = 2,
	CORES = 6,
	VIRTUAL_CPUS = 2,
	OWN_PARTITION = 5,
	OTHER_PARTITION = 9,
};

/* The catalog's offsets. With its fillers it takes several pages, and more than one group. */
enum {
	BUS = 0x18,
	READS = 0x20,
	SECOND_READS = 0x28,
	MOVED_READS = 0x30,
	CYCLES = 0x58,
	CLOCK = 0x60,
	FIRST_FILLER = 0x1000,
	FILLERS = 150,
	USABLE = 5 + FILLERS,
};

static struct hwpmu_error err;

static void install_catalog(uint64_t version, uint16_t reads)
{
	static const struct catalog_field fields[] = { { 1, 0x18, 8, 0 } };
	struct catalog_builder builder = { .version = version };
	int fd = open("/proc/model_catalog", O_WRONLY | O_CLOEXEC);
	struct catalog_bytes bytes;

	catalog_add_schema(&builder, 1, 1, fields, LENGTH(fields));
	CATALOG_EVENT(&builder, .name = "BUS", .domain = 1, .counter_offset = BUS,
		      .description = "bus cycles", .long_description = "Cycles of the bus.");
	CATALOG_EVENT(&builder, .name = "RESERVED_1", .domain = 1, .counter_offset = 0x38);
	CATALOG_EVENT(&builder, .name = "READS", .domain = 1, .counter_offset = reads,
		      .description = "no NUL", .unterminated = true);
	CATALOG_EVENT(&builder, .name = "NO_RECORD", .domain = 1, .no_record = true);
	CATALOG_EVENT(&builder, .name = "NO_DOMAIN", .domain = 9);
	CATALOG_EVENT(&builder, .name = "READS", .domain = 1, .counter_offset = SECOND_READS);
	CATALOG_EVENT(&builder, .name = "CYCLES", .domain = 2, .record_offset = 0x40,
		      .counter_offset = CYCLES - 0x40);
	CATALOG_EVENT(&builder, .name = "HPM_32MHZ_CYC", .domain = 2, .record_offset = 0x40,
		      .counter_offset = CLOCK - 0x40);
	for (int i = 0; i < FILLERS; i++)
		CATALOG_EVENT(&builder, .name = test_format("F%d", i), .domain = 1,
			      .record_offset = FIRST_FILLER, .counter_offset = 8 * i,
			      .description = test_format("filler %d", i));
	CATALOG_GROUP(&builder, .name = "MEMORY", .domain = 1, .slots = { 0, 2 }, .slot_count = 2);
	CATALOG_FORMULA(&builder, .name = "READ_BW", .unit = "bytes/sec",
			.expression = "(READS*128*PB_Freq)/ BUS");
	CATALOG_FORMULA(&builder, .name = "BUSY%", .expression = "READS BUS / 100 *");
	bytes = catalog_finish(&builder);
	ck_assert_int_eq(write(fd, bytes.data, bytes.size), bytes.size);
	free(bytes.data);
	close(fd);
}

static void power_on(void)
{
	SCRIPT("reset");
	install_catalog(1, READS);
}

/* A shorter count is an estimate. */
static void start_for_a_second(struct hwpmu_counters *counters)
{
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	sleep(1);
}

static struct hwpmu_counters *start(const struct hwpmu_24x7_opts *opts)
{
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_24x7_counters_open(NULL, opts, &counters, &err));
	start_for_a_second(counters);
	return counters;
}

static int try_open(const struct hwpmu_24x7_opts *opts)
{
	struct hwpmu_counters *counters;
	int rc = hwpmu_24x7_counters_open(NULL, opts, &counters, &err);

	hwpmu_counters_close(counters);
	return rc;
}

static void add(int domain, int partition, int index, int offset, uint64_t amount)
{
	SCRIPT("add %d %d %d %d %" PRIu64, domain, partition, index, offset, amount);
}

/* The row of that name with these values of its labels, each followed by a space. */
static struct hwpmu_value value_of(struct hwpmu_counters *counters, const char *name,
				   const char *labels)
{
	struct hwpmu_reading *reading;
	const struct hwpmu_row *row;

	ASSERT_OK(hwpmu_counters_reading(counters, &reading, &err));
	for (size_t i = 0; (row = hwpmu_reading_row(reading, i)); i++) {
		const char *has = "";

		for (size_t j = 0; j < row->label_count; j++)
			has = test_format("%s%s ", has, row->labels[j].value);
		if (strcmp(row->name, name) == 0 && strcmp(has, labels) == 0)
			return row->value;
	}
	ck_abort_msg("%s has no row \"%s\"", name, labels);
}

static void expect(struct hwpmu_counters *counters, const char *name, const char *labels,
		   double wanted)
{
	struct hwpmu_value got = value_of(counters, name, labels);

	ck_assert_msg(got.value == wanted && got.status == HWPMU_STATUS_EXACT && !got.flags,
		      "%s %sis %.17g (%s, flags %#x), not %.17g", name, labels, got.value,
		      hwpmu_status_name(got.status), got.flags, wanted);
}

static int keep_finding(const struct hwpmu_finding *finding, void *user)
{
	*(struct hwpmu_finding *)user = (struct hwpmu_finding){
		.flags = finding->flags,
		.reason = finding->reason,
		.remedy = test_format("%s", finding->remedy),
	};
	return 0;
}

static struct hwpmu_finding ask_doctor(void)
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts, .features = HWPMU_FEATURE_24X7);
	struct hwpmu_finding finding = { .remedy = "" };

	ASSERT_OK(hwpmu_doctor(NULL, &opts, keep_finding, &finding, &err));
	return finding;
}

static void expect_own_partition_counts(void)
{
	struct hwpmu_counters *counters =
		start(OPTS(.events = "CYCLES", .partition = HWPMU_24X7_THIS_PARTITION));

	add(HWPMU_24X7_VCPU_HOME_CHIP, OWN_PARTITION, 1, CYCLES, 77);
	expect(counters, "CYCLES", "", 77);
}

static void expect_chips_count(void)
{
	struct hwpmu_counters *counters = start(OPTS(.events = "BUS"));

	add(HWPMU_24X7_CHIP, 0, 1, BUS, 55);
	expect(counters, "BUS", "", 55);
	ck_assert_uint_eq(ask_doctor().flags, HWPMU_FINDING_AVAILABLE);
}

/* This must be the first test: once the driver has started, it stays. */
STOCK_TEST(without_powervm_the_remedy_is_to_run_under_it)
{
	struct hwpmu_finding finding = ask_doctor();

	ck_assert_uint_eq(finding.reason, HWPMU_REASON_HYPERVISOR);
	ASSERT_CONTAINS(finding.remedy, "run in a PowerVM partition");
	ASSERT_FAILS(try_open(OPTS(.events = "BUS")), HWPMU_REASON_HYPERVISOR, "need PowerVM");
	power_on();
	expect_chips_count();
}

static void expect_text(const char *folder, const char *name, const char *wanted)
{
	const char *path = test_format(PMU "/%s/%s", folder, name);

	ck_assert_str_eq(access(path, F_OK) == 0 ? stock_read("%s", path) : "", wanted);
}

static int compare_with_driver(const struct hwpmu_24x7_event *event, void *count)
{
	expect_text("events", event->name,
		    event->domain == HWPMU_24X7_CHIP
			    ? test_format("domain=1,offset=%#x,chip=?,lpar=0x0", event->offset)
			    : test_format("domain=?,offset=%#x,core=?,lpar=0x0", event->offset));
	expect_text("event_descs", event->name, event->description);
	expect_text("event_long_descs", event->name, event->long_description);
	++*(int *)count;
	return 0;
}

STOCK_TEST_EACH(the_library_and_the_driver_read_the_same_catalog, 2)
{
	const struct hwpmu_24x7_event *event;
	struct hwpmu_24x7_catalog *catalog;
	struct dirent **entries;
	int count = 0;

	power_on();
	if (_i)
		stock_become_user(3);
	ASSERT_OK(hwpmu_24x7_catalog_open(NULL, NULL, &catalog, &err));
	ASSERT_OK(hwpmu_24x7_catalog_check(catalog, &err));
	ASSERT_OK(hwpmu_24x7_catalog_iter(catalog, 0, compare_with_driver, &count, &err));
	ck_assert_int_eq(count, USABLE);
	ck_assert_int_eq(scandir(PMU "/events", &entries, NULL, NULL), USABLE + 2);
	ck_assert_uint_eq(hwpmu_24x7_catalog_header(catalog)->pages * CATALOG_PAGE,
			  atoi(stock_read(PMU "/interface/catalog_len")));
	ck_assert(!hwpmu_24x7_catalog_header(catalog)->simulated);
	ASSERT_OK(hwpmu_24x7_catalog_find(catalog, "READS__1", &event, &err));
	ck_assert_uint_eq(event->offset, SECOND_READS);
	ck_assert_str_eq(hwpmu_24x7_catalog_group(catalog, 0)->name, "MEMORY");
}

STOCK_TEST(chips_and_cores_each_have_their_count)
{
	struct hwpmu_counters *counters;

	power_on();
	counters = start(OPTS(.events = "READS,READS__1,CYCLES"));
	add(HWPMU_24X7_CHIP, 0, 0, READS, 3);
	add(HWPMU_24X7_CHIP, 0, 1, READS, UINT64_C(5) << 40);
	add(HWPMU_24X7_CHIP, 0, 1, SECOND_READS, 11);
	for (int core = 0; core < CORES; core++)
		add(HWPMU_24X7_CORE, 0, core, CYCLES, 1 << core);
	expect(counters, "READS", "", 0x5p40 + 3);
	expect(counters, "READS", "0 ", 3);
	expect(counters, "READS", "1 ", 0x5p40);
	expect(counters, "READS__1", "", 11);
	expect(counters, "CYCLES", "", (1 << CORES) - 1);
	for (int core = 0; core < CORES; core++)
		expect(counters, "CYCLES", test_format("%d ", core), 1 << core);
}

STOCK_TEST_EACH(virtual_cpus_count_in_each_domain, 2)
{
	int partition = _i ? OTHER_PARTITION : OWN_PARTITION;
	uint32_t asked = _i ? OTHER_PARTITION : HWPMU_24X7_THIS_PARTITION;
	struct hwpmu_counters *all, *one;
	uint64_t amount = 1;

	power_on();
	all = start(OPTS(.events = "CYCLES", .partition = asked));
	one = start(OPTS(.events = "CYCLES", .partition = asked, .indexes = "1",
			 .domain = HWPMU_24X7_VCPU_HOME_CHIP));
	add(HWPMU_24X7_VCPU_HOME_CORE, _i ? OWN_PARTITION : OTHER_PARTITION, 0, CYCLES, 1000);
	for (int domain = HWPMU_24X7_VCPU_HOME_CORE; domain <= HWPMU_24X7_VCPU_REMOTE_NODE;
	     domain++) {
		for (int cpu = 0; cpu < VIRTUAL_CPUS; cpu++, amount *= 2) {
			add(domain, partition, cpu, CYCLES, amount);
			expect(all, "CYCLES",
			       test_format("%d %s %s ", cpu, _i ? "9" : "self",
					   hwpmu_24x7_domain_name(domain)),
			       (double)amount);
		}
	}
	expect(all, "CYCLES", "", 255);
	expect(one, "CYCLES", "", 8);
}

STOCK_TEST(perfs_syntax_gives_the_same_count)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE,
		   .events = "{hv_24x7/BUS,chip=1/,hv_24x7/CYCLES,domain=2,core=4/}");
	struct hwpmu_counters *counters;
	struct hwpmu_value values[2];

	power_on();
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	add(HWPMU_24X7_CHIP, 0, 1, BUS, 1000);
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	add(HWPMU_24X7_CHIP, 0, 1, BUS, 21);
	add(HWPMU_24X7_CORE, 0, 4, CYCLES, 34);
	ASSERT_OK(hwpmu_counters_read(counters, values, 2, &err));
	ck_assert_double_eq(values[0].value, 21);
	ck_assert_double_eq(values[1].value, 34);
}

STOCK_TEST(more_events_than_one_call_can_answer)
{
	struct hwpmu_value values[FILLERS];
	struct hwpmu_counters *counters;
	const char *names = "";

	power_on();
	for (int i = 0; i < FILLERS; i++)
		names = test_format("%sF%d,", names, i);
	counters = start(OPTS(.events = names));
	for (int i = 0; i < FILLERS; i++)
		add(HWPMU_24X7_CHIP, 0, i % CHIPS, FIRST_FILLER + 8 * i, 1000 + i);
	ASSERT_OK(hwpmu_counters_read(counters, values, FILLERS, &err));
	for (int i = 0; i < FILLERS; i++) {
		ck_assert_double_eq(values[i].value, 1000 + i);
		ck_assert_uint_eq(values[i].status, HWPMU_STATUS_EXACT);
	}
}

STOCK_TEST(only_what_lies_between_start_and_stop_counts)
{
	struct hwpmu_counters *counters;

	power_on();
	ASSERT_OK(hwpmu_24x7_counters_open(NULL, OPTS(.events = "BUS"), &counters, &err));
	for (int round = 1; round <= 2; round++) {
		add(HWPMU_24X7_CHIP, 0, 0, BUS, 1000);
		start_for_a_second(counters);
		add(HWPMU_24X7_CHIP, 0, 0, BUS, round);
		ASSERT_OK(hwpmu_counters_stop(counters, &err));
		add(HWPMU_24X7_CHIP, 0, 0, BUS, 1000);
		expect(counters, "BUS", "", round);
	}
}

STOCK_TEST(rates_add_up_over_chips_and_ratios_do_not)
{
	struct hwpmu_counters *counters;

	power_on();
	ck_assert_int_lt(try_open(OPTS(.events = "READ_BW")), 0);
	ASSERT_CONTAINS(err.message, "PB_Freq");
	ASSERT_CONTAINS(err.remedy, "among the constants");
	counters = start(OPTS(.events = "READ_BW,BUSY%", .constants = "PB_Freq=2e9"));
	add(HWPMU_24X7_CHIP, 0, 0, READS, 256);
	add(HWPMU_24X7_CHIP, 0, 0, BUS, 1024);
	add(HWPMU_24X7_CHIP, 0, 1, READS, 1536);
	add(HWPMU_24X7_CHIP, 0, 1, BUS, 3072);
	expect(counters, "READ_BW", "0 ", 64e9);
	expect(counters, "READ_BW", "", 192e9);
	expect(counters, "BUSY%", "1 ", 50);
	expect(counters, "BUSY%", "", 43.75);
}

STOCK_TEST(a_core_that_does_not_answer_makes_the_total_partial)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value total;

	power_on();
	SCRIPT("remove %d 2", HWPMU_24X7_CORE);
	ASSERT_FAILS(try_open(OPTS(.events = "CYCLES", .indexes = "1-2")), HWPMU_REASON_NOT_FOUND,
		     "core 2");
	ASSERT_CONTAINS(err.remedy, "without indexes");
	counters = start(OPTS(.events = "CYCLES"));
	add(HWPMU_24X7_CORE, 0, CORES - 1, CYCLES, 9);
	total = value_of(counters, "CYCLES", "");
	ck_assert_double_eq(total.value, 9);
	ck_assert_uint_eq(total.status, HWPMU_STATUS_PARTIAL);
}

STOCK_TEST(a_virtual_cpu_behind_a_gap_is_counted)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value total;

	power_on();
	SCRIPT("remove %d 0", HWPMU_24X7_VCPU_HOME_CORE);
	counters = start(OPTS(.events = "CYCLES", .domain = HWPMU_24X7_VCPU_HOME_CORE));
	add(HWPMU_24X7_VCPU_HOME_CORE, OWN_PARTITION, 1, CYCLES, 9);
	total = value_of(counters, "CYCLES", "");
	ck_assert_double_eq(total.value, 9);
	ck_assert_uint_eq(total.status, HWPMU_STATUS_PARTIAL);
}

/* The driver fails a read of a group, but takes a failed call at a stop for a count of zero. */
STOCK_TEST_EACH(a_failed_call_gives_no_wrong_count, 2)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	power_on();
	counters = start(OPTS(.events = _i ? "BUS,READS" : "BUS"));
	add(HWPMU_24X7_CHIP, 0, 0, BUS, 5);
	SCRIPT("fail 1");
	ck_assert_int_eq(hwpmu_counters_read(counters, &value, 1, &err), -EIO);
	SCRIPT("fail 0");
	expect(counters, "BUS", "", 5);

	add(HWPMU_24X7_CHIP, 0, 0, BUS, 2);
	SCRIPT("fail 1");
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	value = value_of(counters, "BUS", "");
	ck_assert_double_eq(value.value, 5);
	ck_assert_uint_eq(value.status, HWPMU_STATUS_PARTIAL);

	SCRIPT("fail 0");
	start_for_a_second(counters);
	add(HWPMU_24X7_CHIP, 0, 0, BUS, 3);
	expect(counters, "BUS", "", 3);
}

STOCK_TEST(new_firmware_needs_a_new_open_and_outranks_the_drivers_aliases)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	power_on();
	counters = start(OPTS(.events = "READS"));
	install_catalog(UINT64_C(1) << 63, MOVED_READS);
	ASSERT_FAILS(hwpmu_counters_read(counters, &value, 1, &err), HWPMU_REASON_CHANGED,
		     "catalog changed");
	ASSERT_CONTAINS(err.remedy, "open it again");
	counters = start(OPTS(.events = "READS"));
	add(HWPMU_24X7_CHIP, 0, 0, READS, 1000);
	add(HWPMU_24X7_CHIP, 0, 0, MOVED_READS, 4);
	expect(counters, "READS", "", 4);
}

STOCK_TEST_EACH(a_partition_that_may_not_collect_still_counts_itself, 2)
{
	struct hwpmu_finding finding;

	power_on();
	SCRIPT("collect 0");
	if (_i)
		stock_become_user(0);
	ASSERT_FAILS(try_open(OPTS(.events = "BUS")), HWPMU_REASON_DENIED, "PowerVM");
	ASSERT_FAILS(try_open(OPTS(.events = "CYCLES")), HWPMU_REASON_DENIED, "PowerVM");
	ASSERT_FAILS(try_open(OPTS(.events = "CYCLES", .partition = OTHER_PARTITION)),
		     HWPMU_REASON_DENIED, "PowerVM");
	expect_own_partition_counts();
	finding = ask_doctor();
	ck_assert_uint_eq(finding.reason, HWPMU_REASON_DENIED);
	ASSERT_CONTAINS(finding.remedy, "Enable Performance Information Collection");
	SCRIPT("collect 1");
	expect_chips_count();
}

/* From -1 to 3, first with the remedy's level and then with its capability. */
STOCK_TEST_EACH(an_ordinary_user_counts_or_gets_a_remedy_that_works, 10)
{
	int level = _i / 2 - 1;

	power_on();
	stock_become_user(level);
	if (level > 0) {
		struct hwpmu_finding finding = ask_doctor();

		ASSERT_FAILS(try_open(OPTS(.events = "BUS")), HWPMU_REASON_PARANOID, "paranoid");
		ck_assert_str_eq(finding.remedy, err.remedy);
		stock_apply_remedy(err.remedy, _i % 2 ? "CAP_" : "sysctl");
	}
	expect_chips_count();
	expect_own_partition_counts();
}

STOCK_TEST_EACH(the_self_test_passes, 2)
{
	const char *report;

	power_on();
	SCRIPT("rate %d %d 0 %d 24", HWPMU_24X7_VCPU_HOME_CORE, OWN_PARTITION, CLOCK);
	SCRIPT("rate %d %d 0 %d 8", HWPMU_24X7_VCPU_HOME_CHIP, OWN_PARTITION, CLOCK);
	if (_i)
		stock_become_user(0);
	report = stock_shell("hwpmu-selftest 24x7");
	ASSERT_CONTAINS(report, "5 passed, 0 failed, 0 inconclusive, 0 unavailable");
}
