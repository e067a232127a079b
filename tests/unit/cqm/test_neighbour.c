/* Sharing the machine with other agents, and living in someone else's process. */
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

static void start_three_jobs(const char *options)
{
	model_start(options);
	for (int tid = 1; tid <= 3; tid++)
		model("spawn %d %d jobs/%d", tid, tid, tid);
}

/* An agent that opens a group on a process, and then does nothing until it is killed. */
static pid_t start_agent(int tid)
{
	int ready[2];
	pid_t child;
	char byte;

	ck_assert_int_eq(pipe(ready), 0);
	child = fork();
	if (child == 0) {
		OPEN_GROUP(OPEN_MONITOR(), .target.id = tid);
		if (write(ready[1], "", 1) == 1)
			pause();
		_exit(EXIT_FAILURE);
	}
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return child;
}

static void kill_agent(pid_t agent)
{
	kill(agent, SIGKILL);
	waitpid(agent, NULL, 0);
}

static int note_owner(const struct hwpmu_cqm_entry *entry, void *pids)
{
	((int *)pids)[entry->owner] = entry->pid;
	return 0;
}

/* An agent is restarted beside a second agent and a container runtime. */
TEST(a_start_reclaims_our_dead_groups_and_no_others)
{
	static const char *const foreign[] = { "mon_groups/pod", "mon_groups/hwpmu-1-2-3-4",
					       "mon_groups/hwpmu-1-2-000000000000003-4.keep" };
	int pids[HWPMU_CQM_OWNER_DEAD + 1] = { 0 };

	start_three_jobs("");
	for (size_t i = 0; i < LENGTH(foreign); i++)
		ck_assert_int_eq(resctrl_mkdir(foreign[i]), 0);
	pid_t dead = start_agent(1);
	pid_t alive = start_agent(2);
	struct hwpmu_cqm_monitor *early = OPEN_MONITOR();

	OPEN_GROUP(early, .target.id = 3);
	kill_agent(dead);
	ck_assert_int_eq(hwpmu_cqm_monitor_iter(early, note_owner, pids, &err), 7);
	ck_assert_int_eq(pids[HWPMU_CQM_OWNER_DEAD], dead);
	ck_assert_int_eq(pids[HWPMU_CQM_OWNER_LIVE], alive);
	ck_assert_int_eq(pids[HWPMU_CQM_OWNER_SELF], getpid());

	ck_assert_uint_eq(info_of(OPEN_MONITOR()).reclaimed, 1);
	ck_assert_str_eq(group_of(1), "/");
	ck_assert_uint_eq(model_ids().used, 6);
	kill_agent(alive);
}

static int long_dead_pid(void)
{
	return 4000000;
}

TEST(life_and_death_do_not_hang_on_the_process_id)
{
	start_three_jobs("");
	/* From another PID namespace, a living owner's id means nothing. */
	fake_sys.getpid = long_dead_pid;
	pid_t agent = start_agent(1);

	fake_sys.getpid = NULL;
	/* And a dead owner's id may be in use again. */
	const char *reused = test_format("mon_groups/hwpmu-1-%d-0123456789abcde-1", getpid());

	ck_assert_int_eq(resctrl_mkdir(reused), 0);
	ck_assert_uint_eq(info_of(OPEN_MONITOR()).reclaimed, 1);
	ASSERT_CONTAINS(group_of(1), "-4000000-");
	kill_agent(agent);
}

TEST(a_running_monitor_reclaims_what_is_in_its_way)
{
	start_three_jobs("");
	pid_t agent = start_agent(1);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 1), HWPMU_REASON_BUSY, "hwpmu-");
	kill_agent(agent);
	OPEN_GROUP(monitor, .target.id = 1);
}

static int mount_fd = -1;

static int mkdir_under_lock(const char *path, mode_t mode)
{
	ck_assert_int_eq(flock(mount_fd, LOCK_SH | LOCK_NB), -1);
	return real_sys.mkdir(path, mode);
}

static int rmdir_under_lock(const char *path)
{
	ck_assert_int_eq(flock(mount_fd, LOCK_SH | LOCK_NB), -1);
	return real_sys.rmdir(path);
}

static ssize_t write_under_lock(int fd, const void *bytes, size_t size)
{
	ck_assert_int_eq(flock(mount_fd, LOCK_SH | LOCK_NB), -1);
	return real_sys.write(fd, bytes, size);
}

TEST(changes_are_made_under_the_lock_and_wait_for_it)
{
	start_three_jobs("");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR(.lock_timeout_ms = 20);

	mount_fd = open(in_resctrl(""), O_RDONLY);
	fake_sys.mkdir = mkdir_under_lock;
	fake_sys.rmdir = rmdir_under_lock;
	fake_sys.write = write_under_lock;
	hwpmu_cqm_close(OPEN_GROUP(monitor, .target.id = 1));
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.cgroup = "jobs/2");

	ck_assert_int_eq(flock(mount_fd, LOCK_SH | LOCK_NB), 0);
	ck_assert_uint_eq(info_of(monitor).ids_in_use, 2);
	ASSERT_FAILS(TRY_GROUP(monitor, .target.id = 1), HWPMU_REASON_BUSY, "held the lock");
	tick(monitor);
	model("migrate 3 jobs/2");
	ASSERT_FAILS(hwpmu_cqm_monitor_tick(monitor, &err), HWPMU_REASON_BUSY, "held the lock");
	ASSERT_STATUS(read_group(group)->occupancy, PARTIAL);
	flock(mount_fd, LOCK_UN);
	tick(monitor);
	ASSERT_LOWER_BOUND(read_group(group)->occupancy);
}

TEST(closing_removes_only_what_we_made)
{
	start_three_jobs("");
	ck_assert_int_eq(resctrl_mkdir("mon_groups/pod"), 0);
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *theirs = OPEN_GROUP(monitor, .existing = "mon_groups/pod");
	struct hwpmu_cqm *ours = OPEN_GROUP(monitor, .target.id = 1);

	hwpmu_cqm_monitor_close(monitor);
	ASSERT_LOWER_BOUND(read_group(ours)->occupancy);
	hwpmu_cqm_close(theirs);
	hwpmu_cqm_close(ours);
	ck_assert(resctrl_has("mon_groups/pod"));
	ck_assert_uint_eq(model_ids().used, 2);
}

TEST_EACH(a_forked_child_leaves_the_parents_groups_alone, 2)
{
	start_three_jobs("");
	struct hwpmu_cqm_monitor *monitor =
		OPEN_MONITOR(.flags = _i ? HWPMU_CQM_TICK_THREAD : 0, .tick_ms = 1000000000);
	struct hwpmu_cqm *group = OPEN_GROUP(monitor, .target.id = 1);
	pid_t child = fork();

	if (child == 0) {
		bool refused = hwpmu_cqm_monitor_tick(monitor, &err) < 0;

		hwpmu_cqm_close(group);
		hwpmu_cqm_monitor_close(monitor);
		_exit(!refused || err.reason != HWPMU_REASON_FORKED);
	}
	test_wait_for_success(child);
	ck_assert_uint_eq(info_of(OPEN_MONITOR()).reclaimed, 0);
	ASSERT_LOWER_BOUND(read_group(group)->occupancy);
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
}

TEST(the_threshold_can_be_read_and_set)
{
	model_start("");
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();

	ASSERT_OK(hwpmu_cqm_monitor_set_threshold(monitor, 10000, &err));
	ASSERT_FAILS(hwpmu_cqm_monitor_set_threshold(monitor, 33 * MIB, &err),
		     HWPMU_REASON_BAD_INPUT, "exceeds the cache");
	ASSERT_FAILS(hwpmu_cqm_monitor_set_threshold(monitor, 0, &err), HWPMU_REASON_BAD_INPUT,
		     "ever");
	ASSERT_FAILS(hwpmu_cqm_monitor_set_threshold(monitor, 5, &err), HWPMU_REASON_BAD_INPUT,
		     "rounds down to 0");
	ck_assert_uint_eq(info_of(monitor).threshold, 9 * KIB);
}

TEST(an_unmounted_resctrl_is_named_as_the_cause)
{
	struct hwpmu_cqm_monitor *monitor;

	machine_root = tree_new(1);
	tree_write(machine_root, "sys/fs/resctrl/.empty", "");
	context = tree_context(machine_root);
	ASSERT_FAILS(hwpmu_cqm_monitor_open(context, NULL, &monitor, &err),
		     HWPMU_REASON_NOT_MOUNTED, "not mounted");
	ck_assert_ptr_null(monitor);
}

TEST(a_user_who_may_not_create_groups_is_told_what_to_do)
{
	start_three_jobs("");
	model("fail-mkdir %d", EACCES);
	ASSERT_FAILS(TRY_GROUP(OPEN_MONITOR(.flags = HWPMU_CQM_ROTATE), .target.id = 1),
		     HWPMU_REASON_DENIED, "can't create");
	ASSERT_CONTAINS(err.remedy, "existing group");
}

static const struct {
	struct hwpmu_cqm_opts opts;
	uint32_t reason;
	const char *message;
} bad_groups[] = {
	{ { .target.id = 77 }, HWPMU_REASON_NOT_FOUND, "process 77" },
	{ { .target.cgroup = "jobs/77" }, HWPMU_REASON_NOT_FOUND, "jobs/77" },
	{ { .target.cgroup = "jobs/../jobs" }, HWPMU_REASON_BAD_INPUT, ".." },
	{ { .target = { .cgroup = "jobs", .cpus = "0" } }, HWPMU_REASON_UNSUPPORTED, "narrow" },
	{ { .target.flags = HWPMU_TARGET_CHILDREN }, HWPMU_REASON_UNSUPPORTED, "children" },
	{ { .target.cpus = "9" }, HWPMU_REASON_NOT_FOUND, "CPU 9" },
	{ { .existing = "pod" }, HWPMU_REASON_NOT_FOUND, "\"pod\"" },
	{ { .existing = "tasks" }, HWPMU_REASON_NOT_FOUND, "\"tasks\"" },
	{ { .existing = "../resctrl" }, HWPMU_REASON_BAD_INPUT, ".." },
	{ { .existing = "/", .target.id = 1 }, HWPMU_REASON_BAD_INPUT, "no target" },
	{ { .target.id = 1, .name = "/" }, HWPMU_REASON_BAD_INPUT, "already called" },
	{ { .flags = 2 }, HWPMU_REASON_BAD_INPUT, "flags" },
};

TEST(bad_requests_name_their_fault_and_leave_nothing)
{
	HWPMU_OPTS(hwpmu_cqm_monitor_opts, slow, .flags = HWPMU_CQM_ROTATE, .warmup_ms = 2001);
	struct hwpmu_cqm_monitor *monitor;

	start_three_jobs("");
	ASSERT_FAILS(hwpmu_cqm_monitor_open(context, &slow, &monitor, &err), HWPMU_REASON_BAD_INPUT,
		     "warmup_ms");
	ASSERT_FAILS(try_group(NULL, NULL), HWPMU_REASON_BAD_INPUT, "NULL");
	monitor = OPEN_MONITOR();
	OPEN_GROUP(monitor, .existing = "/");
	for (size_t i = 0; i < LENGTH(bad_groups); i++) {
		struct hwpmu_cqm_opts opts = bad_groups[i].opts;

		opts.size = sizeof(opts);
		ASSERT_FAILS(try_group(monitor, &opts), bad_groups[i].reason,
			     bad_groups[i].message);
		ck_assert_uint_eq(model_ids().used, 1);
	}
}

static int ignore_entry(const struct hwpmu_cqm_entry *entry, void *user)
{
	(void)entry;
	(void)user;
	return 0;
}

static int use_monitor(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_cqm_info, info);
	struct hwpmu_reading *reading = NULL;
	int rc = hwpmu_cqm_monitor_get_info(monitor, &info, error);

	if (rc >= 0)
		rc = hwpmu_cqm_monitor_iter(monitor, ignore_entry, NULL, error);
	if (rc >= 0)
		rc = hwpmu_cqm_monitor_set_threshold(monitor, MIB, error);
	if (rc >= 0)
		rc = hwpmu_cqm_monitor_reading(monitor, &reading, error);
	hwpmu_reading_close(reading);
	return rc;
}

static int use_group(struct hwpmu_cqm *group, const struct hwpmu_target *target,
		     struct hwpmu_error *error)
{
	uint32_t scope = target->cpus ? HWPMU_SCOPE_CPUS : HWPMU_SCOPE_THREAD;
	int rc = hwpmu_cqm_add(group, scope, 2, error);

	return rc < 0 ? rc : hwpmu_cqm_remove(group, scope, 2, error);
}

static int whole_life(void *user, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_cqm_monitor_opts, opts, .max_descriptors = 1, .tick_ms = 1000000000,
		   .flags = HWPMU_CQM_ROTATE | HWPMU_CQM_TICK_THREAD);
	const struct hwpmu_target *target = user;
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *group = NULL;
	int rc = hwpmu_cqm_monitor_open(context, &opts, &monitor, error);

	if (rc >= 0)
		rc = hwpmu_cqm_group(monitor, GROUP_OPTS(.target = *target), &group, error);
	if (rc >= 0 && (target->id || target->cpus))
		rc = use_group(group, target, error);
	if (rc >= 0)
		rc = hwpmu_cqm_monitor_tick(monitor, error);
	if (rc >= 0 && target->scope == HWPMU_SCOPE_MACHINE)
		rc = use_monitor(monitor, error);
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
	advance(1000);
	ck_assert_uint_eq(model_ids().used, 2);
	ck_assert_str_eq(group_of(1), "/gold");
	return rc;
}

static struct hwpmu_target fault_targets[] = {
	{ .cgroup = "jobs" }, { .id = 1 }, { .cpus = "0" }, { HWPMU_SCOPE_MACHINE }
};

TEST_EACH(no_fault_leaves_a_group_behind, LENGTH(fault_targets))
{
	start_three_jobs("--domains 0");
	ck_assert_int_eq(resctrl_mkdir("gold"), 0);
	ck_assert_int_eq(resctrl_write("gold/tasks", "1"), 0);
	inject_faults(whole_life, &fault_targets[_i]);
}
