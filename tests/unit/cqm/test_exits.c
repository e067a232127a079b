/* Tasks that come and go between two reads. They are real, and so are their cgroups. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cqm/task_log.h"
#include "rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"

#define INTO_CGROUP (UINT64_C(1) << 33)
#define ONLINE "/sys/devices/system/cpu/online"

enum deed {
	NOTHING,
	START_CHILD,
	START_THREAD,
	START_CHILD_IN_SUBGROUP,
	START_CHILD_THAT_LEAVES,
	START_CHILD_ELSEWHERE,
	START_UNWAITED_CHILD,
	/* The test does these itself, from outside. */
	SEND_VISITOR,
	SEND_VISITOR_TO_SUBGROUP,
	START_VISITOR,
	START_VISITOR_ELSEWHERE,
	START_STRANGER,
};

static const char *top, *inside, *subgroup, *elsewhere;
static pid_t service, tester;
static int orders[2], answers[2];

static bool move_to(const char *cgroup, pid_t pid)
{
	char path[256];
	int fd;
	bool moved;

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	moved = fd >= 0 && dprintf(fd, "%d", pid) > 0;
	close(fd);
	return moved;
}

static bool succeeds(pid_t child)
{
	int status;

	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool run_child(const char *moves_to)
{
	pid_t child = fork();

	if (child == 0)
		_exit(moves_to && !move_to(moves_to, 0));
	return succeeds(child);
}

/* As container runtimes and systemd do. It writes to no file. */
static bool run_child_born_in(const char *cgroup)
{
	int fd = open(cgroup, O_PATH | O_CLOEXEC);
	uint64_t arguments[11] = { INTO_CGROUP, [4] = SIGCHLD, [10] = (uint64_t)fd };
	pid_t child = (pid_t)syscall(SYS_clone3, arguments, sizeof(arguments));

	if (child == 0)
		syscall(SYS_exit, 0);
	close(fd);
	return succeeds(child);
}

/* The kernel reaps it, so it is in no account of its parent's. */
static bool run_unwaited_child(void)
{
	pid_t child;

	signal(SIGCHLD, SIG_IGN);
	child = fork();
	if (child == 0)
		_exit(0);
	return child > 0 && wait(NULL) < 0;
}

static void *tell_id(void *tid)
{
	*(pid_t *)tid = gettid();
	return NULL;
}

/* A join returns while the thread is still listed. */
static bool run_thread(void)
{
	pthread_t thread;
	pid_t tid;

	if (pthread_create(&thread, NULL, tell_id, &tid) || pthread_join(thread, NULL))
		return false;
	while (syscall(SYS_tgkill, getpid(), tid, 0) == 0)
		sched_yield();
	return true;
}

static bool perform(enum deed deed)
{
	switch (deed) {
	case NOTHING:
		return true;
	case START_THREAD:
		return run_thread();
	case START_CHILD_IN_SUBGROUP:
	case SEND_VISITOR_TO_SUBGROUP:
		return mkdir(subgroup, 0755) == 0 && run_child(subgroup) && rmdir(subgroup) == 0;
	case START_CHILD_THAT_LEAVES:
		return run_child(elsewhere);
	case START_CHILD_ELSEWHERE:
	case START_VISITOR_ELSEWHERE:
		return run_child_born_in(elsewhere);
	case START_UNWAITED_CHILD:
		return run_unwaited_child();
	case SEND_VISITOR:
		return run_child(inside);
	case START_VISITOR:
		return run_child_born_in(inside);
	default:
		return run_child(NULL);
	}
}

static void have_done(enum deed deed)
{
	bool done = false;

	if (deed >= SEND_VISITOR) {
		done = perform(deed);
	} else {
		ck_assert_int_eq(write(orders[1], &deed, sizeof(deed)), sizeof(deed));
		ck_assert_int_eq(read(answers[0], &done, sizeof(done)), sizeof(done));
	}
	ck_assert(done);
}

static void serve(void)
{
	enum deed deed;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(orders[0], &deed, sizeof(deed)) == sizeof(deed)) {
		bool done = perform(deed);

		if (write(answers[1], &done, sizeof(done)) < 0)
			break;
	}
	_exit(0);
}

static void clean_up(void)
{
	if (getpid() != tester)
		return;
	if (service > 0 && kill(service, SIGKILL) == 0)
		waitpid(service, NULL, 0);
	rmdir(subgroup);
	rmdir(inside);
	rmdir(elsewhere);
	rmdir(top);
}

static void make_cgroups(void)
{
	bool is_hybrid = access("/sys/fs/cgroup/unified/cgroup.threads", F_OK) == 0;

	top = test_format("/sys/fs/cgroup%s/hwpmu-test-%d", is_hybrid ? "/unified" : "", getpid());
	inside = test_format("%s/service", top);
	subgroup = test_format("%s/job", inside);
	elsewhere = test_format("%s/elsewhere", top);
	if (mkdir(top, 0755) < 0)
		test_skip(SKIP_PERMISSION, "this user may not make cgroups");
	tester = getpid();
	ck_assert_int_eq(atexit(clean_up), 0);
	ck_assert(mkdir(inside, 0755) == 0 && mkdir(elsewhere, 0755) == 0);
	if (!run_child_born_in(elsewhere))
		test_skip(SKIP_ARCHITECTURE, "this needs clone3() and version 2 of cgroups");
}

static void need_task_log(void)
{
	struct hwp_task_log *log = hwp_task_log_open(NULL);
	bool can_watch = log && hwp_task_log_watch(log, inside, inside);

	hwp_task_log_close(log);
	if (!can_watch)
		test_skip(SKIP_PERMISSION, "this user may not open perf events on that cgroup");
}

static void start_service(void)
{
	const char *online;

	test_need_perf();
	make_cgroups();
	need_task_log();
	ck_assert(pipe2(orders, O_CLOEXEC) == 0 && pipe2(answers, O_CLOEXEC) == 0);
	service = fork();
	if (service == 0)
		serve();
	ck_assert(move_to(inside, service));
	/* A sanitizer may start a thread of its own with the first. */
	have_done(START_THREAD);
	model_start("--real-tasks");
	online = test_format("%s" ONLINE, machine_root);
	ck_assert(unlink(online) == 0 && symlink(ONLINE, online) == 0);
	fake_sys.now = NULL;
}

static struct hwpmu_cqm *open_service(enum hwpmu_scope scope)
{
	struct hwpmu_target target = { scope, service };

	if (scope == HWPMU_SCOPE_CGROUP)
		target = (struct hwpmu_target){ .cgroup = inside };
	return OPEN_GROUP(OPEN_MONITOR(), .target = target);
}

/* Another test's storm of threads can flood the machine's rings, and that interval says so. */
static void expect_after(enum deed deed, struct hwpmu_cqm *group, uint32_t status, uint32_t flag)
{
	const struct hwpmu_cqm_usage *usage;
	int tries = 0;

	do {
		have_done(deed);
		usage = read_group(group);
	} while ((usage->total_delta.flags & ~flag & HWPMU_VALUE_UNWATCHED) && ++tries < 100);
	ck_assert_str_eq(hwpmu_status_name(usage->total_delta.status), hwpmu_status_name(status));
	ck_assert_uint_eq(usage->total_delta.flags, HWPMU_VALUE_SIMULATED | flag);
	ck_assert_uint_eq(usage->total_rate.status, status);
	ck_assert_uint_eq(usage->notes, flag ? HWPMU_CQM_NOTE_MEMBERS : 0);
}

static const struct {
	enum hwpmu_scope scope;
	enum deed deed;
	uint32_t status;
} cases[] = {
	{ HWPMU_SCOPE_CGROUP, SEND_VISITOR, HWPMU_STATUS_PARTIAL },
	{ HWPMU_SCOPE_CGROUP, SEND_VISITOR_TO_SUBGROUP, HWPMU_STATUS_PARTIAL },
	{ HWPMU_SCOPE_CGROUP, START_VISITOR, HWPMU_STATUS_PARTIAL },
	{ HWPMU_SCOPE_CGROUP, START_CHILD_THAT_LEAVES, HWPMU_STATUS_ESTIMATED },
	{ HWPMU_SCOPE_CGROUP, START_CHILD_ELSEWHERE, HWPMU_STATUS_ESTIMATED },
	{ HWPMU_SCOPE_CGROUP, START_CHILD, HWPMU_STATUS_EXACT },
	{ HWPMU_SCOPE_CGROUP, START_CHILD_IN_SUBGROUP, HWPMU_STATUS_EXACT },
	{ HWPMU_SCOPE_CGROUP, START_THREAD, HWPMU_STATUS_EXACT },
	{ HWPMU_SCOPE_CGROUP, START_STRANGER, HWPMU_STATUS_EXACT },
	{ HWPMU_SCOPE_PROCESS, START_CHILD, HWPMU_STATUS_ESTIMATED },
	{ HWPMU_SCOPE_PROCESS, START_UNWAITED_CHILD, HWPMU_STATUS_ESTIMATED },
	{ HWPMU_SCOPE_PROCESS, START_THREAD, HWPMU_STATUS_EXACT },
	{ HWPMU_SCOPE_PROCESS, START_STRANGER, HWPMU_STATUS_EXACT },
	{ HWPMU_SCOPE_THREAD, START_THREAD, HWPMU_STATUS_ESTIMATED },
};

TEST_EACH(a_brief_task_marks_its_interval_only_if_it_was_counted_wrongly, LENGTH(cases))
{
	uint32_t status = cases[_i].status;

	start_service();
	struct hwpmu_cqm *group = open_service(cases[_i].scope);

	expect_after(NOTHING, group, HWPMU_STATUS_EXACT, 0);
	expect_after(cases[_i].deed, group, status,
		     status == HWPMU_STATUS_EXACT ? 0 : HWPMU_VALUE_WRONG_MEMBERS);
	expect_after(NOTHING, group, HWPMU_STATUS_EXACT, 0);
	ck_assert_int_eq(!(read_group(group)->total_bytes.flags & HWPMU_VALUE_WRONG_MEMBERS),
			 status == HWPMU_STATUS_EXACT);
}

TEST(a_brief_task_concerns_only_the_group_that_it_visited)
{
	start_service();
	struct hwpmu_cqm_monitor *monitor = OPEN_MONITOR();
	struct hwpmu_cqm *visited = OPEN_GROUP(monitor, .target.cgroup = elsewhere);
	struct hwpmu_cqm *steady = OPEN_GROUP(monitor, .target.cgroup = inside);

	expect_after(START_VISITOR_ELSEWHERE, steady, HWPMU_STATUS_EXACT, 0);
	ck_assert_uint_ne(read_group(visited)->total_delta.status, HWPMU_STATUS_EXACT);
	ck_assert(read_group(visited)->occupancy.flags & HWPMU_VALUE_LOWER_BOUND);
	expect_after(START_CHILD, visited, HWPMU_STATUS_EXACT, 0);
}

TEST(brief_tasks_are_seen_in_a_cgroup_that_is_made_again)
{
	start_service();
	struct hwpmu_cqm *group = OPEN_GROUP(OPEN_MONITOR(), .target.cgroup = elsewhere);

	ck_assert(rmdir(elsewhere) == 0 && mkdir(elsewhere, 0755) == 0);
	expect_after(NOTHING, group, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_UNWATCHED);
	expect_after(NOTHING, group, HWPMU_STATUS_EXACT, 0);
	expect_after(START_VISITOR_ELSEWHERE, group, HWPMU_STATUS_PARTIAL,
		     HWPMU_VALUE_WRONG_MEMBERS);
}

static int refuse_event(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	(void)attr, (void)pid, (void)cpu, (void)group_fd, (void)flags;
	return -EACCES;
}

TEST(traffic_is_an_estimate_while_brief_tasks_cannot_be_seen)
{
	start_service();
	fake_sys.perf_event_open = refuse_event;
	struct hwpmu_cqm *group = open_service(HWPMU_SCOPE_CGROUP);

	expect_after(NOTHING, group, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_UNWATCHED);
	ASSERT_CONTAINS(hwpmu_value_cause(read_group(group)->total_bytes.flags), "short-lived");
	fake_sys.perf_event_open = NULL;
	expect_after(NOTHING, group, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_UNWATCHED);
	expect_after(NOTHING, group, HWPMU_STATUS_EXACT, 0);
}

static uint64_t a_second_ahead(void)
{
	return real_sys.now() + 1000000000;
}

/* To the library, the events then seem to have been off for a second. */
TEST(brief_tasks_are_seen_again_after_prctl_has_switched_the_events_off)
{
	start_service();
	struct hwpmu_cqm *group = open_service(HWPMU_SCOPE_CGROUP);

	ck_assert_int_eq(prctl(PR_TASK_PERF_EVENTS_DISABLE), 0);
	fake_sys.now = a_second_ahead;
	expect_after(NOTHING, group, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_UNWATCHED);
	expect_after(START_VISITOR, group, HWPMU_STATUS_PARTIAL, HWPMU_VALUE_WRONG_MEMBERS);
}

/* On one CPU, 8,200 threads fill the largest ring of a cgroup. */
TEST_HEAVY(a_storm_of_brief_tasks_makes_an_estimate, 1)
{
	cpu_set_t one;

	start_service();
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	ck_assert_int_eq(sched_setaffinity(service, sizeof(one), &one), 0);
	struct hwpmu_cqm *group = open_service(HWPMU_SCOPE_CGROUP);

	for (int i = 0; i < 8200; i++)
		have_done(START_THREAD);
	expect_after(NOTHING, group, HWPMU_STATUS_ESTIMATED, HWPMU_VALUE_UNWATCHED);
	expect_after(START_CHILD, group, HWPMU_STATUS_EXACT, 0);
}

static int watch_a_visit(void *unused, struct hwpmu_error *error)
{
	const struct hwpmu_cqm_usage *usage;
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *group = NULL;
	int rc = hwpmu_cqm_monitor_open(context, NULL, &monitor, error);

	(void)unused;
	if (rc >= 0)
		rc = hwpmu_cqm_group(monitor, GROUP_OPTS(.target.cgroup = inside), &group, error);
	if (rc >= 0) {
		have_done(START_VISITOR);
		rc = hwpmu_cqm_read(group, &usage, error);
	}
	if (rc >= 0)
		ck_assert_uint_ne(usage->total_delta.status, HWPMU_STATUS_EXACT);
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
	model("advance 1000");
	return rc < 0 ? rc : 0;
}

TEST(no_fault_hides_a_brief_task)
{
	start_service();
	inject_faults(watch_a_visit, NULL);
}
