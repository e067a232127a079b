/* Who is in a group: enrolment, control groups, sharing and overlaps. */
#include <pthread.h>
#include <unistd.h>

#include "rig.h"
#include "support/tree.h"

#define OURS "/mon_groups/hwpmu-"

static void start_two_services(void)
{
	model_start("");
	model("spawn 10 10 slice/db");
	model("spawn 11 10 slice/db");
	model("spawn 12 12 slice/db/worker");
	model("spawn 20 20 slice/db2");
}

TEST(a_cgroup_group_has_its_descendants_and_follows_them)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = "slice/db");

	ck_assert_uint_eq(read_group(group)->members, 3);
	ASSERT_CONTAINS(group_of(12), OURS);
	ck_assert_str_eq(group_of(20), "/");
	model("migrate 20 slice/db/new/deep");
	model("migrate 12 elsewhere");
	tick(monitor);
	ck_assert_str_eq(group_of(20), group_of(10));
	ck_assert_str_eq(group_of(12), "/");
	ASSERT_LOWER_BOUND(read_group(group)->occupancy);
}

TEST(reading_alone_finds_newcomers)
{
	start_two_services();
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.cgroup = "slice/db");

	model("spawn 30 30 slice/db");
	advance(2000);
	ck_assert_uint_eq(read_group(group)->members, 4);
}

/* While a container is being enrolled, one of its threads exits and another is born. */
TEST(enrolment_survives_exits_and_births)
{
	start_two_services();
	model("spawn 13 10 slice/db");
	model("on-write 10 spawn 14 10 slice/db");
	model("on-write 11 exit 11");
	/* A runtime may well give a thread's id where the process's is meant. */
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.id = 13);

	ck_assert_str_eq(hwpmu_cqm_name(group), "process 10");
	ASSERT_CONTAINS(group_of(14), OURS);
	ck_assert_uint_eq(read_group(group)->members, 3);
	ASSERT_LOWER_BOUND(read_group(group)->occupancy);
}

TEST(a_thread_that_may_not_be_moved_makes_the_group_partial)
{
	start_two_services();
	model("protect 11");
	model("protect 20");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	const struct hwpmu_cqm_usage *usage = read_group(OPEN_GROUP(monitor, .target.id = 10));

	ASSERT_STATUS(usage->occupancy, PARTIAL);
	ck_assert(usage->members == 1 && usage->missed == 1);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_MEMBERS);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 20), HWPMU_REASON_DENIED, "thread 20");
	ck_assert_uint_eq(model_ids().used, 2);
}

TEST(threads_of_another_pid_namespace_are_missed)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	tree_write(machine_root, "sys/fs/cgroup/slice/db/far/cgroup.threads", "0\n0\n");
	ASSERT_FAILS(TRY_GROUP(monitor, .target.cgroup = "slice/db/far"), HWPMU_REASON_DENIED,
		     "PID namespace");
	ck_assert_uint_eq(read_group(OPEN_GROUP(monitor, .target.cgroup = "slice/db"))->missed, 2);
}

TEST(members_keep_their_control_groups)
{
	start_two_services();
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write("gold/tasks", "10,11"), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = "slice/db");

	ASSERT_CONTAINS(group_of(10), "/gold" OURS);
	ck_assert(strncmp(group_of(12), OURS, strlen(OURS)) == 0);
	model("work 10 0 3M 1G");
	model("work 12 0 2M 1G");
	advance(1000);
	ck_assert_double_eq_tol(read_group(group)->occupancy.value, 5 * MIB, 4 * KIB);

	/* An allocator moves a member, and we follow it instead of pulling it back. */
	ck_assert_int_eq(resctrl_write("gold/tasks", "12"), 0);
	tick(monitor);
	ck_assert_str_eq(group_of(12), group_of(10));
	hwpmu_cqm_close(group);
	ck_assert_str_eq(group_of(10), "/gold");
	ck_assert_uint_eq(model_ids().used, 2);
}

TEST(a_second_control_group_beyond_the_budget_is_missed)
{
	start_two_services();
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write("gold/tasks", "10,11"), 0);
	struct hwpmu_cqm *group =
		OPEN_GROUP(OPEN_MONITOR(.max_ids = 1), .target.cgroup = "slice/db");

	ck_assert_uint_eq(read_group(group)->missed, 1);
	ASSERT_STATUS(read_group(group)->occupancy, PARTIAL);
}

TEST(another_tools_threads_are_taken_only_when_asked)
{
	start_two_services();
	ck_assert_int_eq(resctrl_mkdir("mon_groups/pod"), 0);
	ck_assert_int_eq(resctrl_write("mon_groups/pod/tasks", "12,20"), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 20), HWPMU_REASON_BUSY, "mon_groups/pod");
	ck_assert_uint_eq(model_ids().limbo, 0);
	ck_assert_uint_eq(read_group(OPEN_GROUP(monitor, .target.cgroup = "slice/db"))->missed, 1);
	ck_assert_str_eq(resctrl_read("mon_groups/pod/tasks"), "12\n20\n");
	OPEN_GROUP(monitor, .target.id = 20, .flags = HWPMU_CQM_TAKE);
	ck_assert_str_eq(resctrl_read("mon_groups/pod/tasks"), "12\n");
}

TEST(a_thread_that_another_tool_takes_is_reported_and_left)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 10);

	ck_assert_int_eq(resctrl_mkdir("mon_groups/t"), 0);
	ck_assert_int_eq(resctrl_write("mon_groups/t/tasks", "11"), 0);
	tick(monitor);
	ASSERT_STATUS(read_group(group)->occupancy, PARTIAL);
	ck_assert_str_eq(group_of(11), "/mon_groups/t");
}

TEST(a_group_that_once_lacked_a_member_is_no_longer_exact)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 10);
	const struct hwpmu_cqm_usage *usage;

	ck_assert_int_eq(resctrl_mkdir("mon_groups/t"), 0);
	ck_assert_int_eq(resctrl_write("mon_groups/t/tasks", "11"), 0);
	tick(monitor);
	model("work 11 0 3M 1G");
	advance(1000);
	ck_assert_int_eq(rmdir(in_resctrl("mon_groups/t")), 0);
	tick(monitor);
	usage = read_group(group);
	ck_assert_uint_eq(usage->missed, 0);
	ck_assert_double_eq_tol(model_truth("slice/db").traffic - usage->total_bytes.value, 3 * MIB,
				4 * KIB);
	ASSERT_STATUS(usage->total_bytes, PARTIAL);
	ASSERT_STATUS(usage->occupancy, ESTIMATED);
}

TEST(a_group_that_someone_removes_is_made_again_and_no_longer_exact)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 10);

	ck_assert_int_eq(rmdir(in_resctrl(group_of(10))), 0);
	ASSERT_STATUS(read_group(group)->total_bytes, PARTIAL);
	ASSERT_CONTAINS(group_of(10), OURS);
	ck_assert_uint_eq(info_of(monitor).ids_held, 1);
}

TEST(members_can_be_added_and_removed)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target = { HWPMU_SCOPE_THREAD, 11 });

	ck_assert_str_eq(group_of(10), "/");
	OPEN_GROUP(monitor, .target.cgroup = "slice/db2");
	ASSERT_OK(hwpmu_cqm_add(group, HWPMU_SCOPE_PROCESS, 12, &err));
	ASSERT_FAILS(hwpmu_cqm_add(group, HWPMU_SCOPE_PROCESS, 20, &err), HWPMU_REASON_CONFLICT,
		     "slice/db2");
	ASSERT_FAILS(hwpmu_cqm_add(group, HWPMU_SCOPE_THREAD, 99, &err), HWPMU_REASON_NOT_FOUND,
		     "99");
	ASSERT_FAILS(hwpmu_cqm_add(group, HWPMU_SCOPE_CPUS, 1, &err), HWPMU_REASON_BAD_INPUT,
		     "CPUs");
	ck_assert_str_eq(group_of(12), group_of(11));
	ASSERT_OK(hwpmu_cqm_remove(group, HWPMU_SCOPE_THREAD, 11, &err));
	ASSERT_FAILS(hwpmu_cqm_remove(group, HWPMU_SCOPE_THREAD, 11, &err), HWPMU_REASON_NOT_FOUND,
		     "not a member");
	ck_assert_str_eq(group_of(11), "/");
	ck_assert_uint_eq(read_group(group)->members, 1);
}

TEST(a_reused_process_id_is_not_enrolled)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 20);

	model("exit 20");
	tick(monitor);
	model("spawn 20 20 stranger");
	tick(monitor);
	ck_assert_str_eq(group_of(20), "/");
	ck_assert_uint_eq(read_group(group)->notes, HWPMU_CQM_NOTE_GONE);
}

TEST(a_group_of_cpus_counts_what_runs_there)
{
	start_two_services();
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write("gold/cpus_list", "3"), 0);
	ck_assert_int_eq(resctrl_mkdir("mon_groups/t"), 0);
	ck_assert_int_eq(resctrl_write("mon_groups/t/cpus_list", "7"), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cpus = "0-1,3");

	ASSERT_FAILS(TRY_GROUP(monitor, .target.cpus = "7"), HWPMU_REASON_BUSY, "CPU 7");
	ASSERT_FAILS(TRY_GROUP(monitor, .target.cpus = "1-2"), HWPMU_REASON_CONFLICT, "cpus 0-1,3");
	ASSERT_OK(hwpmu_cqm_add(group, HWPMU_SCOPE_CPUS, 4, &err));
	ASSERT_OK(hwpmu_cqm_remove(group, HWPMU_SCOPE_CPUS, 0, &err));
	model("work 10 0 1M 1G");
	model("work 11 1 2M 1G");
	model("work 12 3 4M 1G");
	model("work 20 4 8M 1G");
	advance(1000);
	ck_assert_double_eq_tol(read_group(group)->occupancy.value, 14 * MIB, 4 * KIB);
	ASSERT_LOWER_BOUND(read_group(group)->occupancy);
	ck_assert_str_eq(resctrl_read("gold/cpus_list"), "3\n");

	/* A thread with a group of its own escapes its CPU's. */
	ck_assert_int_eq(resctrl_write("mon_groups/t/tasks", "11"), 0);
	tick(monitor);
	ASSERT_STATUS(read_group(group)->occupancy, PARTIAL);
}

TEST(requests_for_one_target_share_an_id)
{
	static const char *const spellings[] = { "/slice/db/", "slice//./db", " slice/db\r\n",
						 "/sys/fs/cgroup/slice/db" };

	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *first = OPEN_GROUP(monitor, .target.cgroup = "slice/db");
	struct hwpmu_cqm *process = OPEN_GROUP(monitor, .target.id = 20);

	for (size_t i = 0; i < LENGTH(spellings); i++)
		OPEN_GROUP(monitor, .target.cgroup = spellings[i]);
	OPEN_GROUP(monitor, .target.id = 20);
	hwpmu_cqm_close(first);
	ck_assert_uint_eq(model_ids().used, 3);
	ASSERT_CONTAINS(group_of(10), OURS);
	ASSERT_FAILS(hwpmu_cqm_remove(process, HWPMU_SCOPE_PROCESS, 20, &err), HWPMU_REASON_BUSY,
		     "shares");
}

static const struct {
	struct hwpmu_target first, second;
	bool overlap;
} pairs[] = {
	{ { .cgroup = "slice/db" }, { .cgroup = "slice" }, true },
	{ { .cgroup = "slice/db" }, { .cgroup = "slice/db/worker" }, true },
	{ { .cgroup = "slice/db" }, { .cgroup = "slice/db2" }, false },
	{ { .cgroup = "slice/db" }, { .id = 12 }, true },
	{ { .cgroup = "slice/db" }, { .id = 20 }, false },
	{ { .id = 20 }, { .cgroup = "/" }, true },
	{ { .id = 10 }, { HWPMU_SCOPE_THREAD, 11 }, true },
	{ { HWPMU_SCOPE_THREAD, 10 }, { HWPMU_SCOPE_THREAD, 11 }, false },
	{ { HWPMU_SCOPE_MACHINE }, { .id = 10 }, true },
	{ { .cpus = "0" }, { .id = 10 }, true },
};

TEST_EACH(overlapping_targets_are_refused_without_rotation, LENGTH(pairs))
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	OPEN_GROUP(monitor, .target = pairs[_i].first, .name = "first");
	if (pairs[_i].overlap)
		ASSERT_FAILS(TRY_GROUP(monitor, .target = pairs[_i].second), HWPMU_REASON_CONFLICT,
			     "\"first\"");
	else
		OPEN_GROUP(monitor, .target = pairs[_i].second);
}

TEST(a_task_that_moves_into_a_monitored_cgroup_waits)
{
	start_two_services();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *cgroup = OPEN_GROUP(monitor, .target.cgroup = "slice/db/worker");
	struct hwpmu_cqm *task = OPEN_GROUP(monitor, .target.id = 20);

	model("migrate 20 slice/db/worker");
	tick(monitor);
	ck_assert_uint_eq(read_group(cgroup)->members, 2);
	ASSERT_STATUS(read_group(task)->occupancy, STALE);
	ASSERT_LOWER_BOUND(read_group(OPEN_GROUP(monitor, .target.id = 10))->occupancy);
	model("migrate 20 slice/db2");
	tick(monitor);
	ASSERT_STATUS(read_group(task)->occupancy, ESTIMATED);
}

TEST(a_version_1_cgroup_is_understood)
{
	start_two_services();
	tree_write(machine_root, "sys/fs/cgroup/cpuacct/docker/a/tasks", "10\n11\n");
	tree_write(machine_root, "proc/10/cgroup", "4:memory:/\n3:cpuacct:/docker/a\n");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = "cpuacct/docker/a");

	ck_assert_uint_eq(read_group(group)->members, 2);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 10), HWPMU_REASON_CONFLICT, "docker/a");
}

TEST(overlaps_are_seen_from_inside_a_cgroup_namespace)
{
	start_two_services();
	tree_write(machine_root, "proc/thread-self/mountinfo",
		   "5 1 0:9 /../.. /sys/fs/cgroup rw - cgroup2 none rw\n");
	tree_write(machine_root, "proc/thread-self/cgroup", "0::/\n");
	tree_write(machine_root, "sys/fs/cgroup/pods/own/cgroup.threads",
		   test_format("%d\n", gettid()));
	tree_write(machine_root, "sys/fs/cgroup/pods/other/cgroup.threads", "10\n11\n");
	tree_write(machine_root, "proc/10/cgroup", "0::/../other\n");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = "/../other");

	ck_assert_uint_eq(read_group(group)->members, 2);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 10), HWPMU_REASON_CONFLICT, "pods/other");
}

static void *wait_at(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

TEST(by_default_the_calling_process_is_enrolled_with_its_real_threads)
{
	pthread_barrier_t barrier;
	pthread_t threads[3];

	model_start("--real-tasks");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *group = open_group(monitor, NULL);
	uint32_t before = read_group(group)->members;

	ASSERT_CONTAINS(group_of(getpid()), OURS);
	pthread_barrier_init(&barrier, NULL, LENGTH(threads) + 1);
	for (size_t i = 0; i < LENGTH(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, wait_at, &barrier), 0);
	tick(monitor);
	/* A sanitizer may start a thread of its own with the first. */
	ck_assert_uint_ge(read_group(group)->members, before + LENGTH(threads));
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < LENGTH(threads); i++)
		pthread_join(threads[i], NULL);
}
