/*
 * Cache monitoring on Linux's resctrl. CPU 0 and CPU 1 each have a cache of their own.
 *
 * Machines: zen5 icelake
 * Programs: lslocks
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stock.h"

#define RESCTRL "/sys/fs/resctrl"
#define CGROUPS "/sys/fs/cgroup"
#define ASSIGN_MODE RESCTRL "/info/L3_MON/mbm_assign_mode"
#define LINE UINT64_C(64)
#define AMD_POOL 64
#define INTEL_IDS 16

#define OPTS(...) (&(struct hwpmu_cqm_opts){ .size = sizeof(struct hwpmu_cqm_opts), __VA_ARGS__ })
#define ASSERT_LINES(value, expected_status, lines)                            \
	do {                                                                   \
		struct hwpmu_value got = (value);                              \
		ck_assert_uint_eq(got.count, LINE *(uint64_t)(lines));         \
		ck_assert_uint_eq(got.status, HWPMU_STATUS_##expected_status); \
	} while (0)

static struct hwpmu_error err;
static struct hwpmu_cqm_monitor *monitor;

/* A process that loads lines when it is told to. */
struct worker {
	pid_t pid;
	int orders, answers;
};

__attribute__((destructor)) static void unmount(void)
{
	if (getenv("STOCK_TAGS"))
		umount2(RESCTRL, MNT_DETACH);
}

/* The kernel looks for ids that have drained once a second. */
static void wait_for_limbo(void)
{
	sleep(2);
}

/* Nothing enters or leaves the caches unless the test says so. */
static void mount_afresh(void)
{
	unmount();
	stock_model("tick_us=100000 lines=0 decay=0 flush_caches=1");
	ck_assert_int_eq(mount("resctrl", RESCTRL, "resctrl", 0, NULL), 0);
	wait_for_limbo();
	if (access(ASSIGN_MODE, W_OK) == 0 && strstr(stock_read(ASSIGN_MODE), "[mbm_event]"))
		stock_write(ASSIGN_MODE, "default\n");
}

static void open_monitor(struct hwpmu_cqm_monitor_opts opts)
{
	opts.size = sizeof(opts);
	ASSERT_OK(hwpmu_cqm_monitor_open(NULL, &opts, &monitor, &err));
}

static void start(void)
{
	mount_afresh();
	open_monitor((struct hwpmu_cqm_monitor_opts){ 0 });
}

static int try_group(const struct hwpmu_cqm_opts *opts)
{
	struct hwpmu_cqm *group;

	return hwpmu_cqm_group(monitor, opts, &group, &err);
}

static struct hwpmu_cqm *open_group(const struct hwpmu_cqm_opts *opts)
{
	struct hwpmu_cqm *group;

	ASSERT_OK(hwpmu_cqm_group(monitor, opts, &group, &err));
	return group;
}

static const struct hwpmu_cqm_usage *read_group(struct hwpmu_cqm *group)
{
	const struct hwpmu_cqm_usage *usage;

	ASSERT_OK(hwpmu_cqm_read(group, &usage, &err));
	return usage;
}

static void load(int cpu, int lines)
{
	stock_pin(cpu);
	stock_model("load_lines=%d", lines);
}

/* Start workers before a monitor, whose descriptors they would otherwise keep. */
static struct worker start_worker(void)
{
	int orders[2], answers[2], order[2];
	pid_t pid;

	ck_assert(pipe(orders) == 0 && pipe(answers) == 0);
	pid = fork();
	ck_assert_int_ge(pid, 0);
	if (pid)
		return (struct worker){ pid, orders[1], answers[0] };
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(orders[0], order, sizeof(order)) == sizeof(order)) {
		load(order[0], order[1]);
		ck_assert_int_eq(write(answers[1], "", 1), 1);
	}
	_exit(EXIT_SUCCESS);
}

static void have_load(struct worker worker, int cpu, int lines)
{
	int order[2] = { cpu, lines };
	char done;

	ck_assert_int_eq(write(worker.orders, order, sizeof(order)), sizeof(order));
	ck_assert_int_eq(read(worker.answers, &done, 1), 1);
}

static void put_in_cgroup(const char *cgroup, pid_t pid)
{
	ck_assert(mkdir(test_format(CGROUPS "/%s", cgroup), 0755) == 0 || errno == EEXIST);
	stock_write(test_format(CGROUPS "/%s/cgroup.procs", cgroup), "%d", pid);
}

/* As another tool would. */
static void put_in_group(const char *group, pid_t pid)
{
	ck_assert(mkdir(test_format(RESCTRL "/%s", group), 0755) == 0 || errno == EEXIST);
	stock_write(test_format(RESCTRL "/%s/tasks", group), "%d", pid);
}

/* On AMD the second domain is Unavailable at the first read, and both are at the open. */
STOCK_TEST_EACH(a_group_has_what_its_members_loaded_since_it_was_opened, 3)
{
	struct worker member = start_worker(), stranger = start_worker();
	const struct hwpmu_target targets[] = { { HWPMU_SCOPE_THREAD, member.pid },
						{ .id = member.pid },
						{ .cgroup = "app" } };
	const struct hwpmu_cqm_usage *usage;

	put_in_cgroup("app", member.pid);
	start();
	have_load(member, 0, 9000);
	struct hwpmu_cqm *group = open_group(OPTS(.target = targets[_i]));

	have_load(member, 0, 1000);
	have_load(stranger, 0, 50);
	usage = read_group(group);
	ASSERT_LINES(usage->total_delta, EXACT, 1000);
	ck_assert_uint_eq(usage->notes, 0);
	have_load(member, 1, 3000);
	usage = read_group(group);
	ASSERT_LINES(usage->total_delta, EXACT, 3000);
	ASSERT_LINES(usage->total_bytes, EXACT, 4000);
	ASSERT_LINES(usage->local_bytes, EXACT, 2000);
	ASSERT_LINES(usage->occupancy, ESTIMATED, 4000);
	ck_assert_uint_eq(usage->occupancy.flags, HWPMU_VALUE_LOWER_BOUND);
	ASSERT_LINES(hwpmu_cqm_domain(group, 0)->occupancy, ESTIMATED, 1000);
	ASSERT_LINES(hwpmu_cqm_domain(group, 1)->total_bytes, EXACT, 3000);
	ck_assert_ptr_null(hwpmu_cqm_domain(group, 2));
}

static void *load_in_thread(void *unused)
{
	load(1, 200);
	return unused;
}

STOCK_TEST(a_process_has_its_new_threads_and_a_child_is_no_secret)
{
	pthread_t thread;

	start();
	struct hwpmu_cqm *group = open_group(NULL);

	ck_assert_int_eq(pthread_create(&thread, NULL, load_in_thread, NULL), 0);
	pthread_join(thread, NULL);
	load(0, 100);
	ASSERT_LINES(read_group(group)->total_delta, EXACT, 300);

	struct worker child = start_worker();

	have_load(child, 0, 40);
	ASSERT_LINES(read_group(group)->total_delta, ESTIMATED, 40);
	have_load(child, 0, 40);
	ASSERT_LINES(read_group(group)->total_delta, EXACT, 0);
}

STOCK_TEST(cpus_and_the_machine_have_what_ran_there)
{
	start();
	struct hwpmu_cqm *group = open_group(OPTS(.target.cpus = "1"));

	load(0, 100);
	load(1, 700);
	ASSERT_LINES(read_group(group)->total_bytes, EXACT, 700);
	ASSERT_LINES(hwpmu_cqm_domain(group, 1)->occupancy, ESTIMATED, 700);

	ASSERT_FAILS(try_group(OPTS(.target.scope = HWPMU_SCOPE_MACHINE)), HWPMU_REASON_CONFLICT,
		     "cpus 1");
	ASSERT_CONTAINS(err.remedy, "close that group");
	hwpmu_cqm_close(group);
	group = open_group(OPTS(.target.scope = HWPMU_SCOPE_MACHINE));
	load(0, 10);
	load(1, 20);
	ASSERT_LINES(read_group(group)->total_delta, EXACT, 30);
}

STOCK_TEST_IF(a_process_that_is_moved_to_a_control_group_is_partial, 1, stock_is("amd"))
{
	struct worker worker = start_worker();
	const struct hwpmu_cqm_usage *usage;

	start();
	struct hwpmu_cqm *group = open_group(OPTS(.target.id = worker.pid));

	have_load(worker, 1, 100);
	put_in_group("gold", worker.pid);
	have_load(worker, 1, 5000);
	usage = read_group(group);
	ASSERT_LINES(usage->total_delta, PARTIAL, 100);
	ck_assert(usage->total_delta.flags & HWPMU_VALUE_WRONG_MEMBERS);
	have_load(worker, 1, 20);
	usage = read_group(group);
	ASSERT_LINES(usage->total_delta, EXACT, 20);
	ASSERT_LINES(usage->total_bytes, PARTIAL, 120);
	ck_assert_int_eq(atoi(stock_read(RESCTRL "/gold/tasks")), worker.pid);
}

STOCK_TEST(a_newcomer_to_a_cgroup_makes_it_partial_and_a_zombie_does_not)
{
	struct worker newcomer = start_worker();
	siginfo_t exited;

	put_in_cgroup("late", newcomer.pid);
	put_in_cgroup("elsewhere", newcomer.pid);
	start();
	struct hwpmu_cqm *group = open_group(OPTS(.target.cgroup = "late"));

	ASSERT_LINES(read_group(group)->occupancy, EXACT, 0);
	put_in_cgroup("late", newcomer.pid);
	have_load(newcomer, 0, 500);
	ASSERT_LINES(read_group(group)->total_delta, PARTIAL, 0);
	have_load(newcomer, 0, 60);
	ck_assert_int_eq(kill(newcomer.pid, SIGKILL), 0);
	ck_assert_int_eq(waitid(P_PID, (id_t)newcomer.pid, &exited, WEXITED | WNOWAIT), 0);
	ASSERT_LINES(read_group(group)->total_delta, EXACT, 60);
}

/* It loads its lines in this cgroup, if one is given, and is gone by the next read. */
static void run_briefly(const char *cgroup, int lines)
{
	pid_t child = fork();

	if (child == 0) {
		if (cgroup)
			put_in_cgroup(cgroup, getpid());
		load(0, lines);
		_exit(EXIT_SUCCESS);
	}
	test_wait_for_success(child);
}

STOCK_TEST(a_brief_task_marks_a_cgroup_only_if_it_was_counted_wrongly)
{
	put_in_cgroup("visited", getpid());
	put_in_cgroup("home", getpid());
	start();
	struct hwpmu_cqm *home = open_group(OPTS(.target.cgroup = "home"));
	struct hwpmu_cqm *visited = open_group(OPTS(.target.cgroup = "visited"));

	run_briefly(NULL, 30);
	ASSERT_LINES(read_group(home)->total_delta, EXACT, 30);
	ASSERT_LINES(read_group(visited)->total_delta, EXACT, 0);
	run_briefly("visited", 50);
	ASSERT_LINES(read_group(home)->total_delta, ESTIMATED, 50);
	ASSERT_LINES(read_group(visited)->total_delta, PARTIAL, 0);
}

STOCK_TEST_EACH(unavailable_and_error_are_not_measured, 2)
{
	const char *knob = _i ? "failing_rmids" : "unavailable_rmids";
	const struct hwpmu_cqm_usage *usage;

	start();
	struct hwpmu_cqm *group = open_group(NULL);

	load(0, 100);
	load(1, 300);
	read_group(group);
	stock_model("cpu=1 %s=%" PRIu64, knob, UINT64_MAX);
	load(0, 10);
	usage = read_group(group);
	ASSERT_LINES(hwpmu_cqm_domain(group, 1)->occupancy, NOT_MEASURED, 0);
	ASSERT_LINES(hwpmu_cqm_domain(group, 1)->total_delta, NOT_MEASURED, 0);
	ASSERT_LINES(usage->occupancy, PARTIAL, 110);
	ASSERT_LINES(usage->total_bytes, PARTIAL, 410);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_GAP | (_i ? HWPMU_CQM_NOTE_ERROR
								 : HWPMU_CQM_NOTE_UNAVAILABLE));
	stock_model("cpu=1 %s=0", knob);
	read_group(group);
	load(1, 8);
	usage = read_group(group);
	ASSERT_LINES(usage->total_delta, EXACT, 8);
	ASSERT_LINES(usage->total_bytes, PARTIAL, 418);
}

/* The worker runs under so many other groups, each of which draws a counter. */
static void make_crowd(struct worker worker, int first, int last)
{
	for (int i = first; i <= last; i++) {
		put_in_group(test_format("mon_groups/%d", i), worker.pid);
		have_load(worker, 0, 2);
	}
}

STOCK_TEST_IF(traffic_is_not_exact_once_the_pool_of_counters_is_spent, 1, stock_is("amd"))
{
	struct worker member = start_worker(), other = start_worker();
	const struct hwpmu_cqm_usage *usage;

	start();
	struct hwpmu_cqm *group = open_group(OPTS(.target.id = member.pid));

	have_load(member, 0, 100);
	make_crowd(other, 3, AMD_POOL);
	ASSERT_LINES(read_group(group)->total_bytes, EXACT, 100);

	/* Its counter is taken, and it gets another. The kernel sees a count that has only grown.
	 */
	make_crowd(other, AMD_POOL + 1, AMD_POOL + 1);
	have_load(member, 0, 1000);
	usage = read_group(group);
	ck_assert_uint_eq(usage->total_bytes.status, HWPMU_STATUS_ESTIMATED);
	ck_assert_uint_eq(usage->total_delta.flags, HWPMU_VALUE_CROWDED);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_CROWDED);
	ck_assert_uint_le(usage->total_delta.count, 1000 * LINE);
}

STOCK_TEST_IF(an_assigned_counter_is_exact_in_a_crowd, 1,
	      stock_is("zen5") && stock_kernel_since(6, 18))
{
	struct worker member = start_worker(), other = start_worker(), last = start_worker();
	const struct hwpmu_cqm_usage *usage;

	start();
	stock_write(ASSIGN_MODE, "mbm_event\n");
	struct hwpmu_cqm *group = open_group(OPTS(.target.id = member.pid));

	have_load(member, 0, 100);
	make_crowd(other, 1, AMD_POOL);
	have_load(member, 0, 1000);
	usage = read_group(group);
	ASSERT_LINES(usage->total_bytes, EXACT, 1100);
	ASSERT_LINES(usage->local_bytes, EXACT, 550);

	group = open_group(OPTS(.target.id = last.pid));
	have_load(last, 0, 30);
	usage = read_group(group);
	ASSERT_LINES(usage->occupancy, ESTIMATED, 30);
	ASSERT_LINES(usage->total_bytes, NOT_MEASURED, 0);
	ck_assert_uint_eq(usage->notes, HWPMU_CQM_NOTE_UNASSIGNED);
	stock_write(ASSIGN_MODE, "default\n");
}

/* Leaves so many ids free. */
static void use_up_ids(int spare)
{
	for (int i = 1; i < INTEL_IDS - spare; i++)
		ck_assert_int_eq(mkdir(test_format(RESCTRL "/mon_groups/%d", i), 0755), 0);
}

STOCK_TEST_IF(an_id_comes_back_as_the_remedies_say, 1, stock_is("intel"))
{
	struct worker first = start_worker(), second = start_worker();
	HWPMU_OPTS(hwpmu_cqm_info, info);

	start();
	use_up_ids(1);
	struct hwpmu_cqm *group = open_group(OPTS(.target.id = first.pid));

	ASSERT_FAILS(try_group(OPTS(.target.id = second.pid)), HWPMU_REASON_EXHAUSTED,
		     "Out of RMIDs");
	ASSERT_CONTAINS(err.remedy, "close a group, read an existing one");
	open_group(OPTS(.existing = "mon_groups/1"));
	hwpmu_cqm_close(group);
	ASSERT_FAILS(try_group(OPTS(.target.id = second.pid)), HWPMU_REASON_DRAINING, "still have");
	ASSERT_CONTAINS(err.remedy, "try again in a second or two");
	wait_for_limbo();
	group = open_group(OPTS(.target.id = second.pid));

	/* Lines that are never evicted keep the id away until the threshold is above them. */
	ASSERT_OK(hwpmu_cqm_monitor_get_info(monitor, &info, &err));
	ASSERT_OK(hwpmu_cqm_monitor_set_threshold(monitor, 100 * LINE, &err));
	have_load(second, 1, 150);
	hwpmu_cqm_close(group);
	wait_for_limbo();
	ASSERT_FAILS(try_group(OPTS(.target.id = first.pid)), HWPMU_REASON_DRAINING, "still have");
	ASSERT_CONTAINS(err.remedy, "raise the recycling threshold");
	ASSERT_OK(hwpmu_cqm_monitor_set_threshold(monitor, 200 * LINE, &err));
	wait_for_limbo();
	ASSERT_LINES(read_group(open_group(OPTS(.target.id = first.pid)))->residue, EXACT, 150);
	ASSERT_OK(hwpmu_cqm_monitor_set_threshold(monitor, info.threshold, &err));
}

/* Intel's machine has one id left; on AMD's, that is the budget. */
STOCK_TEST(three_groups_take_turns_with_one_id)
{
	struct worker workers[] = { start_worker(), start_worker(), start_worker() };
	struct hwpmu_cqm *groups[LENGTH(workers)];

	mount_afresh();
	if (stock_is("intel"))
		use_up_ids(1);
	open_monitor((struct hwpmu_cqm_monitor_opts){
		.flags = HWPMU_CQM_ROTATE, .max_ids = stock_is("amd") ? 1 : 0, .turn_ms = 500 });
	for (size_t i = 0; i < LENGTH(workers); i++)
		groups[i] = open_group(OPTS(.target.id = workers[i].pid));
	for (int turn = 0; turn < 4; turn++) {
		int at = turn % 3, lines = 100 * (turn + 1);
		const struct hwpmu_cqm_usage *usage;

		while (read_group(groups[at])->notes & HWPMU_CQM_NOTE_WAITING) {
			usleep(250000);
			ASSERT_OK(hwpmu_cqm_monitor_tick(monitor, &err));
		}
		for (size_t i = 0; i < LENGTH(workers); i++)
			have_load(workers[i], 1, lines);
		usage = read_group(groups[at]);
		ck_assert_uint_eq(usage->total_delta.count, LINE * (uint64_t)lines);
		ck_assert_uint_eq(usage->occupancy.count - usage->residue.count,
				  LINE * (uint64_t)lines);
		ck_assert(usage->occupancy.flags & HWPMU_VALUE_LOWER_BOUND);
	}
	ASSERT_LINES(read_group(groups[0])->total_bytes, PARTIAL, 100 + 400);
	ASSERT_LINES(read_group(groups[2])->total_bytes, STALE, 300);
}

STOCK_TEST(an_ordinary_user_reads_an_existing_group_as_told)
{
	struct worker worker = start_worker();
	const struct hwpmu_cqm_usage *usage;

	mount_afresh();
	put_in_group("mon_groups/pod", worker.pid);
	have_load(worker, 0, 600);
	have_load(worker, 1, 200);
	stock_become_user(2);
	open_monitor((struct hwpmu_cqm_monitor_opts){ 0 });
	ASSERT_FAILS(try_group(NULL), HWPMU_REASON_DENIED, "can't create");
	ASSERT_CONTAINS(err.remedy, "read an existing group");
	ASSERT_FAILS(try_group(OPTS(.existing = "pod")), HWPMU_REASON_NOT_FOUND, "no group");
	ASSERT_CONTAINS(err.remedy, "mon_groups/NAME");
	struct hwpmu_cqm *group = open_group(OPTS(.existing = "mon_groups/pod"));

	have_load(worker, 1, 40);
	usage = read_group(group);
	ASSERT_LINES(usage->occupancy, EXACT, 840);
	ASSERT_LINES(usage->total_bytes, EXACT, 840);
	ASSERT_LINES(usage->total_delta, EXACT, 40);
	ck_assert_uint_eq(usage->occupancy.flags, 0);
}

STOCK_TEST(a_refused_group_opens_once_its_remedy_is_applied)
{
	struct worker worker = start_worker();

	start();
	ck_assert_int_eq(mount(NULL, RESCTRL, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL), 0);
	ck_assert_int_eq(try_group(OPTS(.target.id = worker.pid)), -EROFS);
	ASSERT_CONTAINS(err.remedy, "writable");
	ck_assert_int_eq(mount(NULL, RESCTRL, NULL, MS_REMOUNT | MS_BIND, NULL), 0);

	put_in_group("mon_groups/pod", worker.pid);
	ASSERT_FAILS(try_group(OPTS(.target.id = worker.pid)), HWPMU_REASON_BUSY, "mon_groups/pod");
	ASSERT_CONTAINS(err.remedy, "HWPMU_CQM_TAKE");
	struct hwpmu_cqm *group =
		open_group(OPTS(.target.id = worker.pid, .flags = HWPMU_CQM_TAKE));

	have_load(worker, 0, 70);
	ASSERT_LINES(read_group(group)->total_bytes, EXACT, 70);
}

STOCK_TEST(lslocks_shows_who_holds_the_lock_and_a_later_try_works)
{
	int lock;

	mount_afresh();
	open_monitor((struct hwpmu_cqm_monitor_opts){ .lock_timeout_ms = 50 });
	lock = open(RESCTRL, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	ck_assert_int_eq(flock(lock, LOCK_EX), 0);
	ASSERT_FAILS(try_group(OPTS()), HWPMU_REASON_BUSY, "held the lock");
	ASSERT_CONTAINS(err.remedy, "try again; lslocks");
	ASSERT_CONTAINS(stock_shell("lslocks -rno PID,PATH"), test_format("%d " RESCTRL, getpid()));
	close(lock);
	ASSERT_OK(try_group(OPTS()));
}

STOCK_TEST(a_cgroup_that_a_namespace_hides_opens_in_the_hosts)
{
	struct worker worker = start_worker();
	pid_t outer;

	mount_afresh();
	put_in_cgroup("hidden", worker.pid);
	outer = fork();
	if (outer == 0) {
		ck_assert_int_eq(unshare(CLONE_NEWPID | CLONE_NEWNS), 0);
		if (fork() == 0) {
			ck_assert_int_eq(mount("proc", "/proc", "proc", 0, NULL), 0);
			open_monitor((struct hwpmu_cqm_monitor_opts){ 0 });
			ASSERT_FAILS(try_group(OPTS(.target.cgroup = "hidden")),
				     HWPMU_REASON_DENIED, "another PID namespace");
			ASSERT_CONTAINS(err.remedy, "run in the host's PID namespace");
			_exit(EXIT_SUCCESS);
		}
		test_wait_for_success(-1);
		_exit(EXIT_SUCCESS);
	}
	test_wait_for_success(outer);
	wait_for_limbo();
	open_monitor((struct hwpmu_cqm_monitor_opts){ 0 });
	struct hwpmu_cqm *group = open_group(OPTS(.target.cgroup = "hidden"));

	have_load(worker, 0, 70);
	ASSERT_LINES(read_group(group)->total_bytes, EXACT, 70);
}

/* For groups that overlap, and for more groups than there are ids. */
STOCK_TEST_EACH(rotation_admits_what_was_refused_without_it, 2)
{
	struct worker first = start_worker(), second = start_worker();
	const struct hwpmu_cqm_opts *other =
		_i ? OPTS(.target.id = second.pid) : OPTS(.target.scope = HWPMU_SCOPE_MACHINE);

	mount_afresh();
	open_monitor((struct hwpmu_cqm_monitor_opts){ .max_ids = _i });
	struct hwpmu_cqm *group = open_group(OPTS(.target.id = first.pid));

	ck_assert_int_lt(try_group(other), 0);
	ASSERT_CONTAINS(err.remedy, "turn rotation on");
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
	open_monitor((struct hwpmu_cqm_monitor_opts){ .max_ids = _i, .flags = HWPMU_CQM_ROTATE });
	open_group(OPTS(.target.id = first.pid));
	ASSERT_OK(try_group(other));
}

STOCK_TEST(children_are_followed_in_a_cgroup_as_told)
{
	struct worker child;

	put_in_cgroup("command", getpid());
	child = start_worker();
	start();
	ck_assert_int_lt(try_group(OPTS(.target.flags = HWPMU_TARGET_CHILDREN)), 0);
	ASSERT_CONTAINS(err.remedy, "in a cgroup, and monitor that");
	struct hwpmu_cqm *group = open_group(OPTS(.target.cgroup = "command"));

	have_load(child, 0, 70);
	ASSERT_LINES(read_group(group)->total_bytes, EXACT, 70);
}
