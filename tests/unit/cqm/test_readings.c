/* Values and their statuses, on each kind of machine. */
#include <math.h>
#include <unistd.h>

#include "rig.h"
#include "support/fake_sys.h"
#include "support/tree.h"

#define POD "mon_groups/pod"
#define POD_TOTAL POD "/mon_data/mon_L3_00/mbm_total_bytes"

/* Each group in turn fills a recycled id's cache, so later ones start with residue. */
TEST(groups_opened_before_their_work_are_right_within_the_threshold)
{
	model_start("--ids 4");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	double threshold = (double)info_of(monitor).threshold;
	double most_residue = 0;

	ck_assert_double_eq(threshold, 32.0 * MIB / 4);
	for (int tid = 1; tid <= 9; tid++) {
		const char *cgroup = test_format("job%d", tid);

		model("spawn %d %d %s", tid, tid, cgroup);
		struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = cgroup);

		model("work %d 0 %dM 1G", tid, 1 + tid % 2);
		advance(1000);
		const struct hwpmu_cqm_usage *usage = read_group(group);
		struct truth truth = model_truth(cgroup);

		ASSERT_LOWER_BOUND(usage->occupancy);
		ck_assert_double_lt(usage->residue.value, threshold);
		ck_assert_double_eq_tol(usage->occupancy.value, truth.occupancy,
					usage->residue.value + 2 * KIB);
		ASSERT_STATUS(usage->total_rate, EXACT);
		ck_assert_double_eq_tol(usage->total_bytes.value, truth.traffic, 2 * KIB);
		ck_assert_double_eq_tol(usage->total_rate.value, truth.traffic, 2 * KIB);
		ck_assert_double_eq_tol(usage->local_delta.value, truth.traffic * 0.75, 2 * KIB);
		ck_assert(usage->occupancy.flags & HWPMU_VALUE_SIMULATED);
		most_residue = fmax(most_residue, usage->residue.value);
		model("exit %d", tid);
		hwpmu_cqm_close(group);
	}
	ck_assert_double_gt(most_residue, MIB);
}

static const struct hwpmu_cqm_usage *read_at(struct hwpmu_cqm *group, const char *total)
{
	model("force " POD_TOTAL " %s", total);
	advance(500);
	return read_group(group);
}

static struct hwpmu_cqm *open_pod(const char *options)
{
	model_start(options);
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	model("force " POD_TOTAL " 1000");
	return OPEN_GROUP(OPEN_MONITOR(), .existing = POD);
}

/* Some kernels let a bandwidth counter fall back, which a plain subtraction turns into 2^64. */
TEST(a_counter_that_goes_back_is_a_gap)
{
	struct hwpmu_cqm *group = open_pod("--domains 0");
	const struct hwpmu_cqm_usage *usage = read_at(group, "5000");

	ck_assert_uint_eq(usage->total_delta.count, 4000);
	ck_assert_double_eq(usage->total_rate.value, 8000);
	ASSERT_STATUS(usage->total_bytes, EXACT);
	usage = read_at(group, "0");
	ASSERT_STATUS(usage->total_delta, NOT_MEASURED);
	ASSERT_STATUS(usage->total_rate, NOT_MEASURED);
	ck_assert(isnan(usage->total_delta.value) && (usage->total_delta.flags & HWPMU_VALUE_GAP));
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_GAP);
	usage = read_at(group, "800");
	ck_assert_uint_eq(usage->total_delta.count, 800);
	ASSERT_STATUS(usage->total_delta, EXACT);
	ck_assert_uint_eq(usage->total_bytes.count, 5800);
	ASSERT_STATUS(usage->total_bytes, PARTIAL);
}

static const struct {
	const char *text;
	uint32_t note;
} words[] = {
	{ "Unavailable", HWPMU_CQM_NOTE_UNAVAILABLE },
	{ "Error", HWPMU_CQM_NOTE_ERROR },
	{ "Unassigned", HWPMU_CQM_NOTE_UNASSIGNED },
	{ "18446744073709551616", HWPMU_CQM_NOTE_ERROR },
	{ "-5", HWPMU_CQM_NOTE_ERROR },
	{ "12.5", HWPMU_CQM_NOTE_ERROR },
};

/* AMD tracks only some groups at a time, and the others read as a word in one domain or another. */
TEST_EACH(a_word_in_one_domain_makes_the_sum_partial, LENGTH(words))
{
	struct hwpmu_cqm *group = open_pod("");

	model("force " POD "/mon_data/mon_L3_00/llc_occupancy %s", words[_i].text);
	model("force " POD "/mon_data/mon_L3_01/llc_occupancy 4096");
	model("force " POD "/mon_data/mon_L3_01/mbm_total_bytes 300");
	const struct hwpmu_cqm_usage *usage = read_at(group, words[_i].text);

	ASSERT_STATUS(hwpmu_cqm_domain(group, 0)->occupancy, NOT_MEASURED);
	ASSERT_STATUS(hwpmu_cqm_domain(group, 1)->occupancy, EXACT);
	ASSERT_STATUS(usage->occupancy, PARTIAL);
	ASSERT_STATUS(usage->total_rate, PARTIAL);
	ASSERT_STATUS(usage->local_rate, EXACT);
	ck_assert_uint_eq(usage->occupancy.count, 4096);
	ck_assert_uint_eq(usage->total_bytes.count, 1300);
	ck_assert_uint_eq(usage->notes, words[_i].note | HWPMU_CQM_NOTE_GAP);

	/* The counter may have restarted meanwhile, so a larger number is no measure of traffic. */
	ck_assert_uint_eq(read_at(group, "9000")->total_delta.count, 0);
	ck_assert_uint_eq(read_at(group, "9100")->total_delta.count, 100);
}

TEST(a_group_recreated_under_its_name_is_a_gap)
{
	struct hwpmu_cqm *group = open_pod("--domains 0");

	ck_assert_int_eq(rmdir(in_resctrl(POD)), 0);
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	ASSERT_STATUS(read_at(group, "7000")->total_delta, NOT_MEASURED);
	ck_assert_uint_eq(read_at(group, "7500")->total_delta.count, 500);
	ck_assert_int_eq(rmdir(in_resctrl(POD)), 0);
	ASSERT_STATUS(read_group(group)->occupancy, NOT_MEASURED);
	ck_assert(read_group(group)->notes & HWPMU_CQM_NOTE_GONE);
}

static const char *const machines[] = { "--domains 3,112", "--domains 3,112 --sub-numa",
					"--domains 3,112 --config-features",
					"--domains 3,112 --mpam", "--domains 3,112 --counters 4" };

TEST_EACH(every_kind_of_machine_gives_the_true_sums, LENGTH(machines))
{
	bool has_local = !strstr(machines[_i], "mpam");

	model_start(machines[_i]);
	model("spawn 1 1 app");
	model("spawn 2 1 app");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = "app");

	ck_assert_ptr_null(hwpmu_cqm_domain(group, 0));
	model("work 1 0 2M 1G");
	model("work 2 7 5M 1G");
	advance(1000);
	const struct hwpmu_cqm_usage *usage = read_group(group);

	ck_assert_uint_eq(usage->notes, 0);
	ck_assert_double_eq_tol(usage->occupancy.value, 7 * MIB, 4 * KIB);
	ck_assert_int_eq(hwpmu_cqm_domain(group, 0)->domain, 3);
	ck_assert_int_eq(hwpmu_cqm_domain(group, 1)->domain, 112);
	ck_assert_double_eq_tol(hwpmu_cqm_domain(group, 1)->total_bytes.value, 5 * MIB, 2 * KIB);
	ck_assert_ptr_null(hwpmu_cqm_domain(group, 2));
	ck_assert(!isnan(usage->local_bytes.value) == has_local);
	ck_assert(!!(info_of(monitor).features & HWPMU_CQM_HAS_LOCAL_BANDWIDTH) == has_local);
}

TEST(a_group_without_an_assigned_counter_has_occupancy_only)
{
	model_start("--counters 2");
	model("spawn 1 1 app");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	const struct hwpmu_cqm_usage *usage = read_group(OPEN_GROUP(monitor, .target.id = 1));

	ck_assert(info_of(monitor).features & HWPMU_CQM_HAS_ASSIGNED_COUNTERS);
	ASSERT_LOWER_BOUND(usage->occupancy);
	ASSERT_STATUS(usage->total_bytes, NOT_MEASURED);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_UNASSIGNED);
}

TEST(domains_may_come_and_go)
{
	model_start("");
	model("spawn 1 1 app");
	model("online 0 0");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 1);

	model("online 0 1");
	model("work 1 0 2M 1G");
	advance(2000);
	ck_assert_double_eq_tol(read_group(group)->occupancy.value, 2 * MIB, 2 * KIB);
	ASSERT_STATUS(read_group(group)->total_bytes, PARTIAL);
	model("online 1 0");
	ASSERT_STATUS(read_group(group)->occupancy, PARTIAL);
}

TEST(the_machine_is_the_sum_of_its_control_groups)
{
	model_start("");
	model("spawn 1 1 a");
	model("spawn 2 2 b");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *machine = OPEN_GROUP(monitor, .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_cqm *root = OPEN_GROUP(monitor, .existing = "/");

	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write("gold/tasks", "2"), 0);
	tick(monitor);
	model("work 1 0 1M 1G");
	model("work 2 0 2M 1G");
	advance(1000);
	ck_assert_double_eq_tol(read_group(machine)->occupancy.value, 3 * MIB, 4 * KIB);
	ck_assert_double_eq_tol(read_group(root)->occupancy.value, 1 * MIB, 4 * KIB);
	ck_assert_uint_eq(info_of(monitor).ids_held, 0);
}

/* The kernel takes a removed group's bytes out of its parent's count, which may still grow. */
TEST_EACH(removing_a_monitor_group_is_a_gap_for_its_control_group, 2)
{
	model_start("--domains 0");
	model("spawn 1 1 small");
	model("spawn 2 2 large");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *whole = _i ? OPEN_GROUP(monitor, .target.scope = HWPMU_SCOPE_MACHINE)
				     : OPEN_GROUP(monitor, .existing = "/");
	const struct hwpmu_cqm_usage *usage;

	ck_assert_int_eq(resctrl_mkdir("mon_groups/other"), 0);
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	ck_assert_int_eq(resctrl_write(POD "/tasks", "1"), 0);
	model("work 1 0 1M 1G");
	advance(1000);
	usage = read_group(whole);
	ASSERT_STATUS(usage->total_delta, EXACT);
	ck_assert_double_eq_tol(usage->total_delta.value, 1 * MIB, 2 * KIB);

	ck_assert_int_eq(rmdir(in_resctrl(POD)), 0);
	model("work 2 0 3M 1G");
	advance(1000);
	usage = read_group(whole);
	ASSERT_STATUS(usage->total_delta, NOT_MEASURED);
	ASSERT_STATUS(usage->local_bytes, PARTIAL);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_GAP);

	advance(1000);
	ASSERT_STATUS(read_group(whole)->total_delta, EXACT);
}

TEST(a_monitor_group_that_lives_between_two_reads_is_a_gap_too)
{
	model_start("--domains 0");
	model("spawn 1 1 brief");
	struct hwpmu_cqm *machine = OPEN_GROUP(OPEN_MONITOR(), .target.scope = HWPMU_SCOPE_MACHINE);

	advance(1000);
	ASSERT_STATUS(read_group(machine)->total_delta, EXACT);
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	ck_assert_int_eq(resctrl_write(POD "/tasks", "1"), 0);
	model("work 1 0 1M 1G");
	advance(1000);
	ck_assert_int_eq(rmdir(in_resctrl(POD)), 0);
	ASSERT_STATUS(read_group(machine)->total_delta, NOT_MEASURED);
	advance(1000);
	ASSERT_STATUS(read_group(machine)->total_delta, EXACT);
}

/* The root has two counters. That leaves the monitor group none, one for all traffic, or two. */
TEST_EACH(a_monitor_group_without_a_counter_is_missing_from_the_machine, 3)
{
	model_start(test_format("--domains 0 --counters %d", 2 + _i));
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	struct hwpmu_cqm *machine = OPEN_GROUP(OPEN_MONITOR(), .target.scope = HWPMU_SCOPE_MACHINE);
	const struct hwpmu_cqm_usage *usage;

	advance(1000);
	usage = read_group(machine);
	ck_assert_int_eq(usage->total_delta.status == HWPMU_STATUS_EXACT, _i >= 1);
	ck_assert_int_eq(usage->local_delta.status == HWPMU_STATUS_EXACT, _i == 2);
	ck_assert_uint_eq(usage->notes, _i == 2 ? 0 : HWPMU_CQM_NOTE_UNASSIGNED);
}

TEST(handles_of_one_target_have_their_own_intervals)
{
	model_start("--domains 0");
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *often = OPEN_GROUP(monitor, .existing = POD);
	struct hwpmu_cqm *seldom = OPEN_GROUP(monitor, .existing = "/sys/fs/resctrl/" POD "/");

	read_at(often, "100");
	ck_assert_uint_eq(read_at(often, "300")->total_delta.count, 200);
	ck_assert_uint_eq(read_group(seldom)->total_delta.count, 300);
}

static const struct {
	uint32_t budget, opens;
} budgets[] = { { 6, 0 }, { 4, 2 }, { 1, 5 } };

TEST_EACH(a_reading_is_one_pread_for_each_counter, LENGTH(budgets))
{
	unsigned opens[2], reads[2];

	model_start("");
	ck_assert_int_eq(resctrl_mkdir(POD), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.max_descriptors = budgets[_i].budget);
	int descriptors = test_open_descriptors();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .existing = POD);

	ck_assert_int_eq(sscanf(model("calls"), "%u %u", &opens[0], &reads[0]), 2);
	system_fault.calls = 0;
	read_group(group);
	if (!budgets[_i].opens)
		ck_assert_int_eq(system_fault.calls, 6);
	ck_assert_int_eq(sscanf(model("calls"), "%u %u", &opens[1], &reads[1]), 2);
	ck_assert_uint_eq(reads[1] - reads[0], 6);
	ck_assert_uint_eq(opens[1] - opens[0], budgets[_i].opens);
	ck_assert_int_eq(test_open_descriptors() - descriptors, budgets[_i].budget);
}

static int open_entry(const struct hwpmu_cqm_entry *entry, void *monitor)
{
	ck_assert_uint_eq(entry->owner, HWPMU_CQM_OWNER_OTHER_TOOL);
	ASSERT_STATUS(read_group(OPEN_GROUP(monitor, .existing = entry->path))->occupancy, EXACT);
	return 0;
}

/* The figures are those of the data's manifest. */
TEST(a_captured_tree_gives_its_known_sums)
{
	machine_root = tree_new(1);
	tree_unpack(machine_root, "resctrl/goresctrl-full.tar.gz");
	context = tree_context(machine_root);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	const struct hwpmu_cqm_usage *usage = read_group(OPEN_GROUP(monitor, .existing = "/"));

	ck_assert_uint_eq(usage->occupancy.count, 127008768);
	ck_assert_uint_eq(usage->total_bytes.count, 2208497664);
	ck_assert_uint_eq(usage->local_bytes.count, 1348829184);
	ck_assert_uint_eq(info_of(monitor).ids, 192);
	ck_assert_uint_eq(info_of(monitor).domains, 4);
	ck_assert_int_eq(hwpmu_cqm_monitor_iter(monitor, open_entry, monitor, &err), 12);
}

static int64_t kernels_resctrl(int fd)
{
	(void)fd;
	return 0x7655821; /* RDTGROUP_SUPER_MAGIC */
}

TEST(only_the_kernels_filesystem_is_not_simulated)
{
	model_start("");
	ck_assert_uint_eq(info_of(OPEN_MONITOR()).simulated, 1);
	fake_sys.filesystem_type = kernels_resctrl;
	ck_assert_uint_eq(read_group(OPEN_GROUP(OPEN_MONITOR(), .existing = "/"))->occupancy.flags,
			  0);
}

/* An agent wants a labelled series for each of three pods and two domains, to find the loud one. */
TEST(a_table_has_a_row_for_each_group_and_domain)
{
	const struct hwpmu_row *row, *top = NULL;
	struct hwpmu_reading *reading;
	size_t rows = 0;

	model_start("");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	for (int pod = 1; pod <= 3; pod++) {
		model("spawn %d %d pod%d", pod, pod, pod);
		OPEN_GROUP(monitor, .target.id = pod, .name = test_format("pod%d", pod));
		model("work %d 4 %s 1G", pod, pod == 2 ? "1G" : "2M");
	}
	OPEN_GROUP(monitor, .target.id = 1, .name = "pod1");
	advance(1000);
	ASSERT_OK(hwpmu_cqm_monitor_reading(monitor, &reading, &err));
	for (; (row = hwpmu_reading_row(reading, rows)); rows++)
		if (row->flags == (HWPMU_ROW_PART | HWPMU_ROW_GAUGE) &&
		    (!top || row->value.value > top->value.value))
			top = row;
	ck_assert_uint_eq(rows, 3 * (1 + 2) * 3);
	ck_assert(top && strcmp(top->name, "llc_occupancy") == 0);
	ck_assert_str_eq(top->labels[0].value, "pod2");
	ck_assert_str_eq(top->labels[1].value, "1");
	hwpmu_reading_close(reading);
}
