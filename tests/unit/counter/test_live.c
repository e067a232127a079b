/* Known work, counted by the running kernel. */
#include "common.h"

#include <unistd.h>

#include "support/work.h"

#define PAGES 1000
/* Stacks, libraries and sanitizers fault too. */
#define STRAY 400

#define ASSERT_ABOUT(got, pages)                                            \
	do {                                                                \
		struct hwpmu_value value_ = (got);                          \
		ck_assert_uint_eq(value_.status, HWPMU_STATUS_EXACT);       \
		ck_assert_uint_ge(value_.count, (uint64_t)(pages));         \
		ck_assert_uint_lt(value_.count, (uint64_t)(pages) + STRAY); \
	} while (0)

struct worker {
	pthread_t thread;
	pthread_barrier_t *gate;
	char *pages;
	int tid;
};

static void *work(void *pointer)
{
	struct worker *worker = pointer;

	worker->tid = real_sys.gettid();
	if (worker->gate) {
		pthread_barrier_wait(worker->gate);
		pthread_barrier_wait(worker->gate);
	}
	work_touch_pages(worker->pages, PAGES);
	return NULL;
}

static void spawn(struct worker *worker, pthread_barrier_t *gate)
{
	*worker = (struct worker){ .gate = gate, .pages = work_map_pages(PAGES) };
	ck_assert_int_eq(pthread_create(&worker->thread, NULL, work, worker), 0);
}

/* A block of code runs on four threads, two of which start inside it. The default counts all. */
TEST_EACH(a_process_counts_present_and_later_threads, 2)
{
	const struct hwpmu_reading *reading;
	struct hwpmu_counters *counters;
	struct worker workers[4];
	pthread_barrier_t gate;

	test_need_perf();
	if (_i)
		test_drop_privileges();
	pthread_barrier_init(&gate, NULL, 3);
	spawn(&workers[0], &gate);
	spawn(&workers[1], &gate);
	pthread_barrier_wait(&gate);
	counters = started(NULL, "task-clock,page-faults", ON_PROCESS);
	pthread_barrier_wait(&gate);
	spawn(&workers[2], NULL);
	spawn(&workers[3], NULL);
	for (size_t i = 0; i < LENGTH(workers); i++)
		pthread_join(workers[i].thread, NULL);
	ck_assert_int_eq(hwpmu_counters_stop(counters, NULL), 0);

	ASSERT_ABOUT(value_at(counters, 1), 4 * PAGES);
	ck_assert_uint_eq(value_at(counters, 1).scope, HWPMU_SCOPE_PROCESS);
	ck_assert_uint_gt(value_at(counters, 0).count, 0);
	reading = reading_of(counters);
	for (int i = 0; i < 2; i++)
		ASSERT_ABOUT(
			part_of(reading, "page-faults", "thread", test_format("%d", workers[i].tid))
				->value,
			PAGES);
	ASSERT_ABOUT(part_of(reading, "page-faults", "thread", test_format("%d", getpid()))->value,
		     2 * PAGES);
}

TEST(a_thread_counts_region_after_region_and_nothing_else)
{
	struct hwpmu_counters *counters;
	struct worker other;

	test_need_perf();
	counters = opened(NULL, "page-faults,minor-faults,task-clock", ON_THREAD);
	for (size_t region = 1; region <= 3; region++) {
		work_fault_pages(PAGES);
		ck_assert_int_eq(hwpmu_counters_start(counters, NULL), 0);
		spawn(&other, NULL);
		pthread_join(other.thread, NULL);
		work_fault_pages(region * PAGES);
		ASSERT_ABOUT(value_at(counters, 0), region * PAGES);
		ck_assert_int_eq(hwpmu_counters_stop(counters, NULL), 0);
		work_fault_pages(PAGES);
		ASSERT_ABOUT(value_at(counters, 1), region * PAGES);
	}
}

TEST_EACH(children_count_only_on_request, 2)
{
	struct hwpmu_target target = { .flags = _i ? HWPMU_TARGET_CHILDREN : 0 };
	struct hwpmu_counters *counters;
	pid_t child;

	test_need_perf();
	counters = started(NULL, "page-faults", target);
	child = fork();
	if (child == 0) {
		work_fault_pages(PAGES);
		_exit(0);
	}
	test_wait_for_success(child);
	ASSERT_ABOUT(value_at(counters, 0), _i * PAGES + 1);
}

static int open_as_before_5_13(struct hwp_attr *attr, int pid, int cpu, int group_fd,
			       unsigned long flags)
{
	return attr->inherit_thread ? -EINVAL
				    : real_sys.perf_event_open(attr, pid, cpu, group_fd, flags);
}

TEST(a_child_that_an_old_kernel_counts_unasked_makes_an_estimate)
{
	struct hwpmu_counters *counters;
	struct worker worker;
	pid_t child;

	test_need_perf();
	fake_sys.perf_event_open = open_as_before_5_13;
	counters = started(NULL, "page-faults", ON_PROCESS);
	spawn(&worker, NULL);
	pthread_join(worker.thread, NULL);
	ASSERT_ABOUT(value_at(counters, 0), PAGES);
	child = fork();
	if (child == 0)
		_exit(0);
	test_wait_for_success(child);
	ck_assert_int_eq(hwpmu_counters_stop(counters, NULL), 0);
	ck_assert_uint_eq(value_at(counters, 0).status, HWPMU_STATUS_ESTIMATED);
	ck_assert(value_at(counters, 0).flags & HWPMU_VALUE_WRONG_MEMBERS);
}

TEST(a_forked_child_can_only_close)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value value;
	struct hwpmu_error err;
	pid_t child;

	test_need_perf();
	counters = started(NULL, "page-faults", ON_THREAD);
	child = fork();
	if (child == 0) {
		bool refused = hwpmu_counters_read(counters, &value, 1, &err) == -EPERM &&
			       hwpmu_counters_stop(counters, &err) == -EPERM &&
			       err.reason == HWPMU_REASON_FORKED;

		hwpmu_counters_close(counters);
		_exit(!refused);
	}
	test_wait_for_success(child);
	work_fault_pages(PAGES);
	ASSERT_ABOUT(value_at(counters, 0), PAGES);
}

TEST(a_command_is_counted_from_its_exec)
{
	struct hwpmu_counters *counters;
	int gate[2];
	pid_t child;
	char byte;

	test_need_perf();
	ck_assert_int_eq(pipe(gate), 0);
	child = fork();
	if (child == 0) {
		close(gate[1]);
		if (read(gate[0], &byte, 1) == 0) {
			work_fault_pages(PAGES);
			execlp("true", "true", NULL);
		}
		_exit(1);
	}
	counters = opened(NULL, "page-faults",
			  (struct hwpmu_target){ .id = child, .flags = HWPMU_TARGET_ON_EXEC });
	ck_assert_uint_eq(value_at(counters, 0).status, HWPMU_STATUS_NOT_MEASURED);
	close(gate[1]);
	test_wait_for_success(child);
	ASSERT_ABOUT(value_at(counters, 0), 1);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *churn(void *stop)
{
	while (!atomic_load((atomic_bool *)stop)) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
			pthread_join(thread, NULL);
	}
	return NULL;
}

TEST(counts_only_grow_while_threads_come_and_go)
{
	struct hwpmu_counters *counters;
	atomic_bool stop = false;
	uint64_t before = 0;
	pthread_t thread;

	test_need_perf();
	counters = started(NULL, "task-clock,page-faults,minor-faults", ON_PROCESS);
	ck_assert_int_eq(pthread_create(&thread, NULL, churn, &stop), 0);
	for (int i = 0; i < 20000; i++) {
		struct hwpmu_value values[3];
		struct hwpmu_error err;

		if (hwpmu_counters_read(counters, values, 3, &err) < 0)
			ck_abort_msg("%s", err.message);
		if (values[0].count < before || values[0].status != HWPMU_STATUS_EXACT)
			ck_abort_msg("read %d is %s, or fell", i,
				     hwpmu_status_name(values[0].status));
		before = values[0].count;
	}
	stop = true;
	pthread_join(thread, NULL);
	ck_assert_uint_gt(before, 0);
}

TEST(a_breakpoint_counts_each_write)
{
	static volatile uint32_t watched;
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target = ON_THREAD,
		   .events = test_format("mem:%p/4:w:u", (void *)&watched));
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	test_need_perf();
	if (hwpmu_counters_open(NULL, &opts, &counters, &err) < 0)
		test_skip(SKIP_HARDWARE, err.message);
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	for (uint32_t i = 0; i < 123; i++)
		watched = i;
	ASSERT_VALUE(value_at(counters, 0), "exact", 123);
	hwpmu_counters_close(counters);
}

TEST(the_machine_includes_our_own_work)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target = ON_MACHINE, .events = "page-faults");
	struct hwpmu_counters *counters;
	struct hwpmu_error err;
	int rc = hwpmu_counters_open(NULL, &opts, &counters, &err);

	if (rc == -EACCES || rc == -EPERM)
		test_skip(SKIP_PERMISSION, err.message);
	ASSERT_OK(rc);
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	work_fault_pages(PAGES);
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	ck_assert_uint_eq(value_at(counters, 0).status, HWPMU_STATUS_EXACT);
	ck_assert_uint_ge(value_at(counters, 0).count, PAGES);
	hwpmu_counters_close(counters);
}
