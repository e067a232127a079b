/* Values that the kernel gives without a warning, and that are not the truth. */
#include <unistd.h>

#include "rig.h"

#define STREAM "1024G 100M" /* a working set that never fits, at 100 MiB a second */
#define POOL 64

static struct hwpmu_cqm_monitor *monitor;

static void make_gold(const char *file, const char *members)
{
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write(test_format("gold/%s", file), members), 0);
}

static void move_to_control_group(void)
{
	make_gold("tasks", "1");
}

static void move_there_and_back(void)
{
	make_gold("tasks", "1");
	ck_assert_int_eq(resctrl_write("tasks", "1"), 0);
}

static void move_cpu(void)
{
	make_gold("cpus_list", "0");
}

static void bring_newcomer(void)
{
	model("work 1 0 0 0");
	model("spawn 2 2 app");
	model("work 2 0 " STREAM);
}

static const struct {
	struct hwpmu_target target;
	void (*upset)(void);
} upsets[] = {
	{ { .id = 1 }, move_to_control_group },
	{ { HWPMU_SCOPE_THREAD, 1 }, move_there_and_back },
	{ { .cgroup = "app" }, move_to_control_group },
	{ { .cgroup = "app" }, bring_newcomer },
	{ { .cpus = "0" }, move_cpu },
};

/* It is found by a tick or by the read itself, long before a tick is overdue. */
TEST_EACH(traffic_that_a_member_had_elsewhere_makes_the_count_partial, 2 * LENGTH(upsets))
{
	const struct hwpmu_cqm_usage *usage;

	model_start("");
	model("spawn 1 1 app");
	monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target = upsets[_i / 2].target);

	model("work 1 0 " STREAM);
	advance(500);
	ASSERT_STATUS(read_group(group)->total_bytes, EXACT);
	upsets[_i / 2].upset();
	advance(500);
	if (_i % 2)
		tick(monitor);
	usage = read_group(group);
	ASSERT_STATUS(usage->total_delta, PARTIAL);
	ASSERT_STATUS(usage->local_rate, PARTIAL);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_MEMBERS);
	ASSERT_CONTAINS(hwpmu_value_cause(usage->total_delta.flags), "lacked a member");

	advance(500);
	usage = read_group(group);
	ASSERT_STATUS(usage->total_delta, EXACT);
	ck_assert_double_eq_tol(usage->total_delta.value, 50 * MIB, 64 * KIB);
	ASSERT_STATUS(usage->total_bytes, PARTIAL);
	ck_assert_double_eq_tol(model_truth("app").traffic - usage->total_bytes.value, 50 * MIB,
				64 * KIB);
}

TEST(the_machine_keeps_the_traffic_of_a_process_that_is_moved)
{
	model_start("");
	model("spawn 1 1 app");
	model("work 1 0 " STREAM);
	struct hwpmu_cqm *machine = OPEN_GROUP(OPEN_MONITOR(), .target.scope = HWPMU_SCOPE_MACHINE);

	move_to_control_group();
	advance(500);
	const struct hwpmu_cqm_usage *usage = read_group(machine);

	ASSERT_STATUS(usage->total_delta, EXACT);
	ASSERT_STATUS(usage->occupancy, EXACT);
	ck_assert_double_eq_tol(usage->total_delta.value, 50 * MIB, 64 * KIB);
}

TEST(traffic_of_a_task_that_had_left_makes_the_count_an_estimate)
{
	model_start("");
	model("spawn 1 1 app");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.cgroup = "app");

	model("migrate 1 elsewhere");
	model("work 1 0 " STREAM);
	advance(500);
	const struct hwpmu_cqm_usage *usage = read_group(group);

	ASSERT_STATUS(usage->total_delta, ESTIMATED);
	ck_assert(usage->occupancy.flags & HWPMU_VALUE_WRONG_MEMBERS);
	advance(500);
	usage = read_group(group);
	ASSERT_STATUS(usage->total_delta, EXACT);
	ck_assert_uint_eq(usage->total_delta.count, 0);
}

TEST(births_exits_and_the_callers_own_changes_leave_traffic_exact)
{
	model_start("");
	model("spawn 1 1 app");
	model("spawn 5 5 app");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.id = 1);

	model("spawn 2 1 app");
	ASSERT_OK(hwpmu_cqm_add(group, HWPMU_SCOPE_PROCESS, 5, &err));
	model("work 2 0 1M 1G");
	model("work 5 4 2M 1G");
	advance(500);
	model("exit 2");
	ASSERT_OK(hwpmu_cqm_remove(group, HWPMU_SCOPE_PROCESS, 5, &err));
	ASSERT_STATUS(read_group(group)->total_bytes, EXACT);
	ck_assert_double_eq_tol(read_group(group)->total_bytes.value, 3 * MIB, 4 * KIB);

	/* Such a change does not cover up another's. */
	move_to_control_group();
	ASSERT_OK(hwpmu_cqm_add(group, HWPMU_SCOPE_PROCESS, 5, &err));
	ASSERT_STATUS(read_group(group)->total_bytes, PARTIAL);
}

TEST_EACH(on_amd_a_new_group_counts_from_zero_in_each_domain, 2)
{
	const struct hwpmu_cqm_usage *usage;

	model_start("--amd 64 --domains 0,1,2,3");
	model("spawn 1 1 app");
	model("spawn 2 1 app");
	if (_i)
		make_gold("tasks", "2");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.id = 1);

	ck_assert_str_eq(
		resctrl_read(test_format("%s/mon_data/mon_L3_00/mbm_total_bytes", group_of(1))),
		"Unavailable\n");
	for (int tid = 1; tid <= 2; tid++) {
		model("work %d %d %dM 1G", tid, 2 * tid, tid);
		advance(1000);
		usage = read_group(group);
		ASSERT_STATUS(usage->total_delta, EXACT);
		ASSERT_STATUS(usage->local_rate, EXACT);
		ASSERT_STATUS(usage->total_bytes, EXACT);
		ck_assert_double_eq_tol(usage->total_rate.value, tid * MIB, 2 * KIB);
		ck_assert_double_eq_tol(usage->total_bytes.value, model_truth("app").traffic,
					4 * KIB);
		ck_assert_uint_eq(usage->notes, 0);
	}
}

TEST(on_amd_each_turn_counts_from_zero)
{
	model_start("--amd 64");
	model("spawn 1 1 app");
	model("spawn 2 2 other");
	model("work 1 0 " STREAM);
	monitor = OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE, .max_ids = 1);
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 1);

	OPEN_GROUP(monitor, .target.id = 2);
	/* It has the id until 2 s, and again from 6 s. */
	for (int step = 0; step < 14; step++) {
		advance(500);
		tick(monitor);
	}
	ck_assert_double_eq_tol(read_group(group)->total_bytes.value, 300 * MIB, MIB);
}

TEST(unavailable_is_not_zero_once_the_group_has_loaded_lines_there)
{
	model_start("--amd 64 --domains 0");
	model("spawn 1 1 app");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.id = 1);

	model("force %s/mon_data/mon_L3_00/mbm_total_bytes Unavailable", group_of(1) + 1);
	model("work 1 0 1M 1G");
	advance(1000);
	ASSERT_STATUS(read_group(group)->total_bytes, NOT_MEASURED);
	ASSERT_STATUS(read_group(group)->local_bytes, EXACT);
}

TEST(on_amd_the_first_number_of_another_tools_group_is_in_its_total_only)
{
	const struct hwpmu_cqm_usage *usage;

	model_start("--amd 64");
	model("spawn 1 1 app");
	make_gold("tasks", "1");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .existing = "gold");

	model("work 1 0 " STREAM);
	advance(500);
	usage = read_group(group);
	ASSERT_STATUS(usage->total_bytes, EXACT);
	ck_assert_double_eq_tol(usage->total_bytes.value, 50 * MIB, 64 * KIB);
	ASSERT_STATUS(hwpmu_cqm_domain(group, 0)->total_delta, NOT_MEASURED);
	advance(500);
	ASSERT_STATUS(read_group(group)->total_delta, EXACT);
}

/* Each has a task that runs in the first domain. */
static void add_others(int first, int last)
{
	for (int tid = first; tid <= last; tid++) {
		ck_assert_int_eq(resctrl_mkdir(test_format("mon_groups/%d", tid)), 0);
		model("spawn %d %d others", tid, tid);
		model("work %d 0 64K 1M", tid);
		ck_assert_int_eq(resctrl_write(test_format("mon_groups/%d/tasks", tid),
					       test_format("%d", tid)),
				 0);
	}
}

TEST(on_amd_traffic_is_exact_only_while_every_group_has_a_counter)
{
	const struct hwpmu_cqm_usage *usage;

	model_start("--amd 64 --ids 256");
	model("spawn 1 1 app");
	model("work 1 0 " STREAM);
	monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 1);
	struct hwpmu_cqm *root = OPEN_GROUP(monitor, .existing = "/");

	add_others(2, POOL - 1);
	advance(500);
	ck_assert_uint_eq(model_ids().used, POOL);
	ASSERT_STATUS(read_group(group)->total_bytes, EXACT);
	ck_assert_double_eq_tol(read_group(group)->total_bytes.value, 50 * MIB, 64 * KIB);

	add_others(POOL, POOL);
	ASSERT_STATUS(read_group(group)->total_delta, ESTIMATED);
	add_others(POOL + 1, POOL + 1);
	advance(500);
	usage = read_group(group);
	ck_assert(!(hwpmu_cqm_domain(group, 0)->total_delta.value > 25 * MIB));
	ck_assert_uint_ne(usage->total_rate.status, HWPMU_STATUS_EXACT);
	ck_assert(usage->notes & HWPMU_CQM_NOTE_CROWDED);
	ASSERT_CONTAINS(hwpmu_value_cause(usage->local_bytes.flags), "more cache groups than");
	usage = read_group(root);
	ck_assert(usage->total_bytes.flags & HWPMU_VALUE_CROWDED);
	ASSERT_STATUS(usage->occupancy, EXACT);

	/* The interval in which the crowd leaves is still in doubt, and the total for good. */
	for (int tid = POOL - 2; tid <= POOL + 1; tid++)
		ck_assert_int_eq(rmdir(in_resctrl(test_format("mon_groups/%d", tid))), 0);
	advance(500);
	tick(monitor);
	ck_assert(read_group(group)->notes & HWPMU_CQM_NOTE_CROWDED);
	advance(500);
	usage = read_group(group);
	ASSERT_STATUS(usage->total_delta, EXACT);
	ck_assert_double_eq_tol(usage->total_delta.value, 50 * MIB, 64 * KIB);
	ck_assert(usage->total_bytes.flags & HWPMU_VALUE_CROWDED);
}

TEST(a_crowd_of_our_own_between_two_reads_is_not_forgotten)
{
	struct hwpmu_cqm *groups[POOL];

	model_start("--amd 64 --ids 256");
	monitor = OPEN_MONITOR();
	for (int i = 0; i < POOL; i++) {
		model("spawn %d %d app", i + 1, i + 1);
		groups[i] = OPEN_GROUP(monitor, .target.id = i + 1);
	}
	hwpmu_cqm_close(groups[POOL - 1]);
	advance(500);
	tick(monitor);
	ASSERT_STATUS(read_group(groups[0])->total_delta, ESTIMATED);
	ASSERT_STATUS(read_group(groups[0])->total_delta, EXACT);
}

TEST_EACH(a_crowd_does_no_harm_where_each_group_keeps_its_counter, 2)
{
	model_start(_i ? "--amd 64 --ids 256 --counters 4" : "--ids 256");
	model("spawn 1 1 app");
	model("work 1 0 " STREAM);
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.id = 1);

	add_others(2, POOL + 1);
	advance(500);
	ASSERT_STATUS(read_group(group)->total_bytes, EXACT);
	ck_assert_double_eq_tol(read_group(group)->total_bytes.value, 50 * MIB, 64 * KIB);
}

/* The kernel adds 2^44 units of 64 bytes when it takes a counter's restart for a wrap. */
TEST(a_false_wrap_in_a_crowd_is_a_gap)
{
	model_start("--amd 64 --ids 256 --domains 0");
	add_others(1, POOL);
	model("force mon_groups/1/mon_data/mon_L3_00/mbm_total_bytes 1000");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .existing = "mon_groups/1");

	model("force mon_groups/1/mon_data/mon_L3_00/mbm_total_bytes %llu", 1ULL << 50);
	advance(1000);
	const struct hwpmu_cqm_usage *usage = read_group(group);

	ASSERT_STATUS(usage->total_rate, NOT_MEASURED);
	ck_assert_uint_eq(usage->total_bytes.count, 1000);
}

static const struct hwpmu_target running[] = {
	{ .id = 1 }, { HWPMU_SCOPE_THREAD, 1 }, { .cgroup = "app" }, { .cpus = "0" }
};

TEST_EACH(a_calm_working_set_is_a_lower_bound_however_long_one_waits, 2 * LENGTH(running))
{
	struct hwpmu_reading *reading;
	char *text;

	model_start("");
	model("spawn 1 1 app");
	model("work 1 0 8M 1G");
	advance(1000);
	monitor = OPEN_MONITOR(.warmup_ms = _i % 2 ? 100 : 0);
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target = running[_i / 2]);

	advance(60000);
	const struct hwpmu_cqm_usage *usage = read_group(group);

	ck_assert_double_eq_tol(model_truth("app").occupancy - usage->occupancy.value, 8 * MIB,
				2 * KIB);
	ASSERT_LOWER_BOUND(usage->occupancy);
	ASSERT_LOWER_BOUND(usage->settled_occupancy);
	ASSERT_LOWER_BOUND(hwpmu_cqm_domain(group, 0)->occupancy);
	ASSERT_STATUS(usage->total_bytes, EXACT);

	ASSERT_OK(hwpmu_cqm_monitor_reading(monitor, &reading, &err));
	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_PROMETHEUS, &text, &err));
	ASSERT_CONTAINS(text, "status=\"estimated\",lower_bound=\"true\"} 1");
	hwpmu_free(text);
	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_TABLE, &text, &err));
	ASSERT_CONTAINS(text, "estimated, a lower bound");
	hwpmu_free(text);
	hwpmu_reading_close(reading);
}

TEST(an_empty_cgroup_is_exact_until_running_work_comes_in)
{
	model_start("");
	model("spawn 1 1 app");
	model("migrate 1 elsewhere");
	model("work 1 0 8M 1G");
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.cgroup = "app");

	advance(500);
	ASSERT_STATUS(read_group(group)->occupancy, EXACT);
	model("migrate 1 app");
	ASSERT_LOWER_BOUND(read_group(group)->occupancy);
}

TEST(the_machine_lacks_the_lines_of_a_group_that_is_removed)
{
	model_start("");
	model("spawn 1 1 app");
	make_gold("tasks", "1");
	model("work 1 0 8M 1G");
	advance(1000);
	struct hwpmu_cqm *machine = OPEN_GROUP(OPEN_MONITOR(), .target.scope = HWPMU_SCOPE_MACHINE);

	ASSERT_STATUS(read_group(machine)->occupancy, EXACT);
	ck_assert_int_eq(rmdir(in_resctrl("gold")), 0);
	ASSERT_LOWER_BOUND(read_group(machine)->occupancy);
}
