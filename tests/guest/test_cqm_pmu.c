/* The hwpmu_cqm PMU through bare system calls, with the numbers that its manual gives. */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cqm_support.h"

enum {
	OCCUPANCY = 0x01,
	STATE = 0x10,
	AGE = 0x11,
	COVERAGE = 0x12,
	READING = 0x20,
	NOWAIT = 0x200
};
enum {
	UNMEASURED,
	FRESH,
	WARMING,
	ESTIMATED,
	STALE,
	PARTIAL,
	UNAVAILABLE
};

struct cpu_events {
	int fds[GUEST_CPUS];
};

static int try_open(struct perf_event_attr attr, int pid, int cpu, unsigned long flags)
{
	attr.size = sizeof(attr);
	attr.type = guest_pmu_type("hwpmu_cqm");
	int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, flags);
	return fd < 0 ? -errno : fd;
}

static int try_task(uint64_t config, pid_t pid)
{
	return try_open((struct perf_event_attr){ .config = config, .inherit = 1 }, pid, -1, 0);
}

static int open_task(uint64_t config, pid_t pid)
{
	int fd = try_task(config, pid);

	ck_assert_int_ge(fd, 0);
	return fd;
}

static struct cpu_events open_machine(uint64_t config)
{
	struct cpu_events events;

	for (int cpu = 0; cpu < GUEST_CPUS; cpu++) {
		events.fds[cpu] =
			try_open((struct perf_event_attr){ .config = config }, -1, cpu, 0);
		ck_assert_int_ge(events.fds[cpu], 0);
	}
	return events;
}

static uint64_t value(int fd)
{
	uint64_t count = 0;

	ck_assert_int_eq(read(fd, &count, sizeof(count)), sizeof(count));
	return count;
}

static uint64_t value_now(int fd)
{
	uint64_t id = 0;

	ck_assert_int_eq(ioctl(fd, PERF_EVENT_IOC_ID, &id), 0);
	cqm_set("refresh", id);
	return value(fd);
}

static uint64_t sum_now(struct cpu_events events)
{
	uint64_t sum = value_now(events.fds[0]);

	for (int cpu = 1; cpu < GUEST_CPUS; cpu++)
		sum += value(events.fds[cpu]);
	return sum;
}

static void no_bad_register_access(void)
{
	ck_assert_uint_eq(guest_sim_state("cqm", "bad_accesses"), 0);
}

START_TEST(a_sleeping_task_is_summed_over_domains_and_shares_its_rmid)
{
	cqm_start(8);
	struct cqm_worker worker = cqm_worker_start(NULL);
	int first = open_task(OCCUPANCY, worker.pid);

	cqm_worker_fill(worker, 1, 0, 64000);
	cqm_worker_fill(worker, 2, 0, 128000);
	cqm_fill(1, 1, 6400);
	CQM_AWAIT(value(first) == 192000);
	ck_assert_uint_eq(value(open_task(OCCUPANCY, worker.pid)), 192000);
	ck_assert_uint_eq(value(open_task(STATE, worker.pid)), FRESH);
	ck_assert_uint_eq(value(open_task(COVERAGE, worker.pid)), 1000000);
	ck_assert_uint_eq(value(open_task(READING | 1ULL << 32, worker.pid)),
			  128000 | (uint64_t)FRESH << 32 | 1000000ULL << 36);
	ck_assert_uint_eq(cqm_get("rmids_held"), 1);
}
END_TEST

START_TEST(children_count_once)
{
	cqm_start(8);
	int fd = open_task(OCCUPANCY, 0);

	for (int i = 0; i < 3; i++) {
		struct cqm_worker child = cqm_worker_start(NULL);

		cqm_worker_fill(child, i, i, 6400);
		ck_assert_uint_eq(value_now(fd), 6400ULL * (i + 1));
		if (i == 1)
			cqm_worker_stop(child);
	}
}
END_TEST

/* Relatives that share a CPU trade their events, and each that exits takes another's along. */
START_TEST(a_child_is_known_as_a_member_after_its_siblings_exit)
{
	pid_t children[5];

	cqm_start(8);
	guest_pin(1);
	open_task(OCCUPANCY, 0);
	for (int round = 0; round < 8; round++) {
		for (size_t i = 0; i < GUEST_LENGTH(children); i++) {
			children[i] = fork();
			ck_assert_int_ge(children[i], 0);
			while (children[i] == 0)
				sched_yield();
		}
		usleep(20000);
		for (size_t i = 0; i < GUEST_LENGTH(children); i++) {
			ck_assert_int_eq(try_task(STATE | NOWAIT, children[i]), -EBUSY);
			guest_kill(children[i]);
		}
	}
}
END_TEST

START_TEST(a_group_goes_from_warming_to_stale_to_estimated)
{
	cqm_start(2);
	cqm_set("warmup_ms", CQM_FOREVER_MS);
	struct cqm_worker worker = cqm_worker_start(NULL);
	int occupancy = open_task(OCCUPANCY, worker.pid);
	int state = open_task(STATE, worker.pid);
	int age = open_task(AGE, worker.pid);
	int rival = open_task(STATE, 0);

	cqm_worker_fill(worker, 0, 0, 32 << 20);
	ck_assert_uint_eq(value_now(state), WARMING);
	ck_assert_uint_eq(value(rival), UNMEASURED);

	/* The only RMID stays in limbo while the worker's lines last. */
	cqm_set("warmup_ms", 0);
	CQM_AWAIT(value(state) == STALE && value(age) >= 50);
	ck_assert_uint_eq(value(occupancy), 32 << 20);
	ck_assert_uint_eq(value(rival), UNMEASURED);
	ck_assert_uint_eq(cqm_get("rmids_limbo"), 1);

	close(rival);
	guest_sim("cqm", "evict");
	CQM_AWAIT(value(state) == ESTIMATED);
	ck_assert_uint_eq(value_now(occupancy), 0);
	ck_assert_uint_eq(value(age), 0);
	ck_assert_uint_lt(value(open_task(COVERAGE, worker.pid)), 1000000);
}
END_TEST

START_TEST(the_threshold_rises_only_to_its_cap)
{
	cqm_start(2);
	cqm_set("max_recycle_threshold", 6399);
	ck_assert_uint_eq(cqm_get("max_recycle_threshold"), 6336);
	guest_sim("cqm", "linger 1 1 6400");
	close(open_task(STATE, 0));
	int state = open_task(STATE, 0);
	int age = open_task(AGE, 0);

	CQM_AWAIT(value(age) >= 100);
	ck_assert_uint_eq(value(state), UNMEASURED);
	ck_assert_uint_eq(cqm_get("recycle_threshold"), 0);
	cqm_set("max_recycle_threshold", 6400);
	CQM_AWAIT(value(state) == ESTIMATED);
	CQM_AWAIT(cqm_get("recycle_threshold") == 0);
}
END_TEST

START_TEST(a_running_cpu_is_retagged_and_keeps_its_closid)
{
	cqm_start(8);
	cqm_set("slice_ms", CQM_FOREVER_MS);
	guest_sim("cqm", "assoc 3 5");
	int task = open_task(STATE, 0);
	struct cpu_events machine = open_machine(STATE);

	ck_assert_uint_eq(sum_now(machine), UNMEASURED);
	close(task);
	CQM_AWAIT(sum_now(machine) == ESTIMATED);
	ck_assert_uint_eq(guest_sim_state("cqm", "cpu3_rmid"), 2);
	ck_assert_uint_eq(guest_sim_state("cqm", "cpu3_closid"), 5);
	close(machine.fds[3]);
	ck_assert_uint_eq(guest_sim_state("cqm", "cpu3_rmid"), 0);
	ck_assert_uint_eq(guest_sim_state("cqm", "cpu3_closid"), 5);
	ck_assert_uint_eq(value_now(machine.fds[0]), PARTIAL);
}
END_TEST

START_TEST(an_event_that_replaces_another_keeps_the_groups_lines)
{
	struct perf_event_attr attr = { .config = OCCUPANCY };

	cqm_start(8);
	int fd = try_open(attr, -1, 0, 0);

	ck_assert_uint_eq(value_now(fd), 0);
	cqm_fill(0, 0, 6400);
	for (int round = 0; round < 20; round++) {
		int successor = try_open(attr, -1, 0, 0);

		close(fd);
		fd = successor;
		ck_assert_uint_eq(value_now(fd), 6400);
	}
}
END_TEST

START_TEST(a_mount_during_a_scan_keeps_every_domains_last_count)
{
	cqm_start(8);
	struct cpu_events occupancy = open_machine(OCCUPANCY);
	struct cpu_events state = open_machine(STATE);

	cqm_fill(0, 0, 6400);
	cqm_fill(2, 0, 1280);
	ck_assert_uint_eq(sum_now(occupancy), 7680);
	guest_sim("cqm", "resctrl_during_read");
	CQM_AWAIT(cqm_get("stood_down"));
	ck_assert_uint_eq(sum_now(state), STALE);
	ck_assert_uint_eq(sum_now(occupancy), 7680);
}
END_TEST

START_TEST(it_stands_down_for_resctrl)
{
	cqm_start(8);
	struct cpu_events occupancy = open_machine(OCCUPANCY);
	struct cpu_events state = open_machine(STATE);

	cqm_fill(0, 0, 6400);
	ck_assert_uint_eq(sum_now(occupancy), 6400);
	guest_sim("cqm", "resctrl 1\nassoc 1 3 7");
	ck_assert_uint_eq(sum_now(state), STALE);
	ck_assert_uint_eq(guest_sim_state("cqm", "cpu0_rmid"), 0);
	ck_assert_uint_eq(guest_sim_state("cqm", "cpu1_rmid"), 7);
	ck_assert_int_eq(try_task(OCCUPANCY, 0), -EBUSY);
	ck_assert_uint_eq(cqm_get("stood_down"), 1);

	/* What resctrl left in an RMID must not be handed to a group. */
	guest_sim("cqm", "linger 0 2 1280000\nassoc 1 0 0\nresctrl 0");
	CQM_AWAIT(sum_now(state) == ESTIMATED);
	ck_assert_uint_eq(sum_now(occupancy), 0);
}
END_TEST

/* With no group the worker rests, and sees neither the mount nor the unmount. */
START_TEST(what_resctrl_left_while_nobody_looked_is_not_counted)
{
	cqm_start(8);
	cqm_set("refresh_ms", CQM_FOREVER_MS);
	usleep(100000);
	guest_sim("cqm", "resctrl 1\nlinger 0 1 12800000\nlinger 1 2 6400\nresctrl 0");
	int occupancy = open_task(OCCUPANCY, 0);

	cqm_fill(0, 0, 640);
	ck_assert_uint_eq(value_now(occupancy), 640);
	ck_assert_uint_eq(value(open_task(STATE, 0)), FRESH);
	ck_assert_uint_eq(cqm_get("rmids_limbo"), 2);
}
END_TEST

START_TEST(a_mount_between_two_ticks_is_noticed)
{
	cqm_start(8);
	cqm_set("refresh_ms", CQM_FOREVER_MS);
	struct cqm_worker worker = cqm_worker_start(NULL);
	int state = open_task(STATE, worker.pid);

	usleep(100000);
	ck_assert_uint_eq(value_now(state), FRESH);
	guest_sim("cqm", "resctrl 1");
	cqm_worker_fill(worker, 1, 0, 6400);
	guest_sim("cqm", "resctrl 0");
	ck_assert_uint_eq(value_now(state), STALE);
}
END_TEST

START_TEST(a_counter_fault_is_not_zero)
{
	cqm_start(8);
	int state = open_task(STATE, 0);

	guest_sim("cqm", "fault 1 error");
	ck_assert_uint_eq(value_now(state), PARTIAL);
	guest_sim("cqm", "fault 0 unavailable");
	ck_assert_uint_eq(value_now(state), UNAVAILABLE);
}
END_TEST

START_TEST(a_package_comes_and_goes_with_events_open)
{
	cqm_start(8);
	struct cpu_events occupancy = open_machine(OCCUPANCY);
	struct cpu_events state = open_machine(STATE);

	cqm_fill(3, 0, 128000);
	cqm_fill(0, 0, 64000);
	guest_set_online(2, false);
	ck_assert_uint_eq(sum_now(occupancy), 192000);
	guest_set_online(3, false);
	ck_assert_uint_eq(sum_now(occupancy), 64000);
	guest_set_online(3, true);
	guest_set_online(2, true);
	/* The kernel does not give a returning CPU its events back. */
	ck_assert_uint_eq(sum_now(state), PARTIAL);
	ck_assert_uint_eq(sum_now(open_machine(STATE)), ESTIMATED);
}
END_TEST

START_TEST(killed_clients_leave_nothing)
{
	cqm_start(4);
	uint64_t allocations = guest_allocations();

	for (int round = 0; round < 12; round++) {
		pid_t client = fork();

		ck_assert_int_ge(client, 0);
		while (client == 0) {
			int fd = try_task(OCCUPANCY, 0);

			try_open((struct perf_event_attr){ .config = STATE }, -1,
				 round % GUEST_CPUS, 0);
			if (fork() == 0)
				_exit(0);
			wait(NULL);
			close(fd);
		}
		CQM_AWAIT(guest_allocations() > allocations);
		usleep(round * 3000);
		guest_kill(client);
		CQM_AWAIT(guest_allocations() == allocations);
	}
	ck_assert_uint_eq(cqm_get("rmids_held") + cqm_get("groups_waiting"), 0);
}
END_TEST

/* Each unload finds the worker still queued and RMIDs in limbo. */
START_TEST(twenty_loads_in_mid_rotation_leak_nothing)
{
	for (int cycle = 0; cycle < 20; cycle++) {
		guest_sim_load("units=cqm cqm_rmids=4");
		int task = open_task(OCCUPANCY, 0);
		struct cpu_events machine = open_machine(STATE);

		ck_assert_int_eq(guest_try_unload("hwpmu_sim"), -EWOULDBLOCK);
		close(task);
		for (int cpu = 0; cpu < GUEST_CPUS; cpu++)
			close(machine.fds[cpu]);
		ck_assert_int_eq(guest_try_unload("hwpmu_sim"), 0);
		ck_assert_uint_eq(guest_allocations(), 0);
	}
	cqm_start(8);
}
END_TEST

START_TEST(a_failed_allocation_fails_only_the_open)
{
	cqm_start(8);
	uint64_t allocations = guest_allocations();

	for (int nth = 1; nth <= 2; nth++) {
		guest_write("/sys/module/hwpmu/parameters/fail_allocation", "%d", nth);
		ck_assert_int_eq(try_task(STATE, 0), -ENOMEM);
		ck_assert_uint_eq(guest_allocations(), allocations);
	}
	ck_assert_uint_eq(value(open_task(STATE, 0)), FRESH);
}
END_TEST

static int try_set(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	int ret = dprintf(fd, "%s", text) < 0 ? -errno : 0;

	close(fd);
	return ret;
}

START_TEST(bad_input_is_refused)
{
	static const struct perf_event_attr bad_events[] = {
		{ .config = 0 },
		{ .config = 3 },
		{ .config = OCCUPANCY | 0x400 },
		{ .config = OCCUPANCY | 1ULL << 32 },
		{ .config = READING | 2ULL << 32 },
		{ .config = OCCUPANCY, .config1 = 1 },
		{ .config = OCCUPANCY, .sample_period = 1 },
		{ .config = OCCUPANCY, .exclude_kernel = 1 },
	};
	static const char *const bad_lines[] = {
		"fill 1024 64", "fill 0 65", "linger 0 8 64",
		"fault 0 odd",	"assoc 4 0", "resctrl 2",
	};

	cqm_start(8);
	for (size_t i = 0; i < sizeof(bad_events) / sizeof(bad_events[0]); i++)
		ck_assert_int_eq(try_open(bad_events[i], 0, -1, 0), -EINVAL);
	for (size_t i = 0; i < sizeof(bad_lines) / sizeof(bad_lines[0]); i++)
		ck_assert_int_eq(guest_try_sim("cqm", "%s", bad_lines[i]), -EINVAL);
	ck_assert_int_eq(try_set(CQM_DIR "/refresh_ms", "0"), -EINVAL);
	ck_assert_int_eq(try_set(CQM_DIR "/max_recycle_threshold", "33554433"), -EINVAL);
	ck_assert_int_eq(try_set(CQM_DIR "/refresh", "4000000000"), -ENOENT);
	ck_assert_int_eq(try_set(CQM_DIR "/slice_ms", " 0X10 \r\n"), 0);
	ck_assert_uint_eq(cqm_get("slice_ms"), 16);
	ck_assert_uint_eq(cqm_get("rmids_free"), 7);
	ck_assert_int_eq(guest_try_unload("hwpmu_sim"), 0);
	ck_assert_int_eq(guest_try_load("hwpmu_sim", "units=cqm cqm_rmids=1"), -EINVAL);
	cqm_start(8);
}
END_TEST

START_TEST(an_ordinary_user_gets_no_rmid)
{
	cqm_start(8);
	guest_write("/proc/sys/kernel/perf_event_paranoid", "-1");
	pid_t user = fork();
	int status = -1;

	if (user == 0) {
		guest_become_nobody();
		_exit(try_task(OCCUPANCY, 0) != -EACCES);
	}
	ck_assert_int_eq(waitpid(user, &status, 0), user);
	ck_assert_int_eq(status, 0);
}
END_TEST

/* The emulated processor accepts the registers, but its CPUID does not list the feature. */
START_TEST(native_access_needs_the_word_of_cpuid)
{
	guest_try_unload("hwpmu_sim");
	ck_assert_int_eq(guest_try_unload("hwpmu"), 0);
	ck_assert_int_eq(guest_try_load("hwpmu", "native_cqm=1"), 0);
	ck_assert(!guest_exists(CQM_DIR));
	cqm_start(8);
	ck_assert_str_eq(guest_read(CQM_DIR "/caps/simulated"), "1");
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("pmu");

	tcase_add_checked_fixture(tests, NULL, no_bad_register_access);
	tcase_add_test(tests, a_sleeping_task_is_summed_over_domains_and_shares_its_rmid);
	tcase_add_test(tests, children_count_once);
	tcase_add_test(tests, a_child_is_known_as_a_member_after_its_siblings_exit);
	tcase_add_test(tests, a_group_goes_from_warming_to_stale_to_estimated);
	tcase_add_test(tests, the_threshold_rises_only_to_its_cap);
	tcase_add_test(tests, a_running_cpu_is_retagged_and_keeps_its_closid);
	tcase_add_test(tests, an_event_that_replaces_another_keeps_the_groups_lines);
	tcase_add_test(tests, a_mount_during_a_scan_keeps_every_domains_last_count);
	tcase_add_test(tests, it_stands_down_for_resctrl);
	tcase_add_test(tests, what_resctrl_left_while_nobody_looked_is_not_counted);
	tcase_add_test(tests, a_mount_between_two_ticks_is_noticed);
	tcase_add_test(tests, a_counter_fault_is_not_zero);
	tcase_add_test(tests, a_package_comes_and_goes_with_events_open);
	tcase_add_test(tests, killed_clients_leave_nothing);
	tcase_add_test(tests, twenty_loads_in_mid_rotation_leak_nothing);
	tcase_add_test(tests, a_failed_allocation_fails_only_the_open);
	tcase_add_test(tests, bad_input_is_refused);
	tcase_add_test(tests, an_ordinary_user_gets_no_rmid);
	tcase_add_test(tests, native_access_needs_the_word_of_cpuid);
	return guest_run("cqm_pmu", tests);
}
