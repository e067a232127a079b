/* Counters in a host that closes their descriptors, or switches them with prctl(). */
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/test.h"
#include "support/work.h"

#define PAGES 200
#define FIRST_FREE 3
#define LAST_FD 4096
#define MAX_EVENTS 16

static struct hwpmu_error err;

static struct hwpmu_counters *start(uint32_t scope)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "task-clock,page-faults",
		   .target.scope = scope);
	struct hwpmu_counters *counters;

	test_need_perf();
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

static struct hwpmu_value faults(struct hwpmu_counters *counters)
{
	struct hwpmu_value values[2];

	ASSERT_OK(hwpmu_counters_read(counters, values, 2, &err));
	return values[1];
}

/* Cases by bit: a process or a thread; after a pause or in a tight loop of reads. */
static struct hwpmu_counters *start_case(int bits)
{
	struct hwpmu_counters *counters =
		start(bits & 1 ? HWPMU_SCOPE_PROCESS : HWPMU_SCOPE_THREAD);
	struct hwpmu_value values[2];

	for (int i = 0; (bits & 2) && i < 5000; i++)
		hwpmu_counters_read(counters, values, 2, NULL);
	return counters;
}

/* Longer than any read is trusted without a check. */
static void pause_reads(void)
{
	usleep(20000);
}

static bool is_event(int fd)
{
	char link[32], target[32] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, "perf_event");
}

/* Only the events, since the test framework has descriptors too. -1 closes them. */
static int replace_events(int with, int *numbers)
{
	int count = 0;

	for (int fd = FIRST_FREE; fd < LAST_FD; fd++) {
		if (!is_event(fd))
			continue;
		ck_assert_int_ge(with < 0 ? close(fd) : dup2(with, fd), 0);
		ck_assert_int_lt(count, MAX_EVENTS);
		numbers[count++] = fd;
	}
	ck_assert_int_ge(count, 2);
	return count;
}

static void assert_all_calls_fail(struct hwpmu_counters *counters)
{
	struct hwpmu_value values[2];

	ASSERT_FAILS(hwpmu_counters_read(counters, values, 2, &err), HWPMU_REASON_CHANGED,
		     "closed");
	ASSERT_FAILS(hwpmu_counters_stop(counters, &err), HWPMU_REASON_CHANGED, "closed");
	ASSERT_FAILS(hwpmu_counters_start(counters, &err), HWPMU_REASON_CHANGED, "closed");
	hwpmu_counters_close(counters);
}

TEST_EACH(a_pipe_on_the_counters_numbers_keeps_its_bytes, 4)
{
	/* What the kernel might have given. */
	const uint64_t sent[] = { 2, 1ull << 40, 1ull << 40, 1ull << 40, 1ull << 40 };
	uint64_t got[LENGTH(sent) + 1];
	int ends[2], numbers[MAX_EVENTS], count;
	struct hwpmu_counters *counters = start_case(_i);

	ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
	ck_assert_int_eq(write(ends[1], sent, sizeof(sent)), sizeof(sent));
	count = replace_events(ends[0], numbers);
	if (_i & 2)
		pause_reads();
	assert_all_calls_fail(counters);
	ck_assert_int_eq(read(ends[0], got, sizeof(got)), sizeof(sent));
	while (count--)
		ck_assert_int_eq(close(numbers[count]), 0);
	close(ends[0]);
	close(ends[1]);
}

/* Before the next check: loop 0 gives bytes that pass for counts, and loop 1 other counters'. */
TEST_EACH(what_takes_the_number_in_a_loop_of_reads_is_never_a_count, 2)
{
	const uint64_t sent[] = { 2, 1ull << 40, 1ull << 40, 1ull << 40, 0, 1ull << 40, 0 };
	struct hwpmu_counters *other = start(HWPMU_SCOPE_THREAD), *counters;
	int ends[2], others = LAST_FD, ours = LAST_FD;
	struct hwpmu_value values[2];

	while (!is_event(--others))
		;
	work_fault_pages(PAGES);
	counters = start(HWPMU_SCOPE_THREAD);
	while (!is_event(--ours))
		;
	ck_assert_int_ne(ours, others);
	ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
	ck_assert_int_eq(write(ends[1], sent, sizeof(sent)), sizeof(sent));
	for (int i = 0; i < 5000; i++)
		hwpmu_counters_read(counters, values, 2, NULL);
	dup2(_i ? others : ends[0], ours);
	ASSERT_FAILS(hwpmu_counters_read(counters, values, 2, &err), HWPMU_REASON_CHANGED,
		     "closed");
	hwpmu_counters_close(counters);
	hwpmu_counters_close(other);
}

static void take_numbers(int file, int from, int to)
{
	for (int fd = from; fd < to; fd++)
		ck_assert_int_eq(dup2(file, fd), fd);
}

/* Cases by bit: a process or a thread; with the high numbers free or taken. */
TEST_EACH(files_opened_in_the_middle_of_a_loop_of_reads_keep_their_bytes, 4)
{
	const int limit = 128, high = 100;
	const char sent[] = "a request that is longer than the counts of a group of two events";
	int ends[2], events[MAX_EVENTS], copies[MAX_EVENTS], count = 0;
	struct hwpmu_counters *counters;
	struct hwpmu_value values[2];
	struct rlimit usual;
	char got[sizeof(sent)];

	test_need_perf();
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, usual.rlim_max }), 0);
	ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
	ck_assert_int_eq(write(ends[1], sent, sizeof(sent)), sizeof(sent));
	if (_i & 2)
		take_numbers(ends[1], high, limit);
	counters = start_case(_i & 1);
	for (int fd = FIRST_FREE; fd < limit && count < MAX_EVENTS; fd++)
		if (is_event(fd))
			events[count++] = fd;
	/* Nothing slow may come between these reads and the last, or that one is checked anyway. */
	for (int i = 0; i < 40000; i++)
		hwpmu_counters_read(counters, values, 2, NULL);
	for (int i = 0; i < count; i++)
		close(events[i]);
	for (int i = 0; i < count; i++)
		copies[i] = dup(ends[0]);
	assert_all_calls_fail(counters);
	ck_assert_int_eq(read(ends[0], got, sizeof(got)), sizeof(sent));
	while (count--)
		ck_assert_int_eq(close(copies[count]), 0);
	for (int fd = high; (_i & 2) && fd < limit; fd++)
		close(fd);
	close(ends[0]);
	close(ends[1]);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

TEST_EACH(new_counters_on_the_same_numbers_are_left_alone, 4)
{
	struct hwpmu_counters *old = start_case(_i), *new;
	int numbers[MAX_EVENTS];

	replace_events(-1, numbers);
	new = start_case(_i & 1);
	ck_assert(is_event(numbers[0]));
	work_fault_pages(PAGES);
	assert_all_calls_fail(old);
	work_fault_pages(PAGES);
	ck_assert_uint_eq(faults(new).status, HWPMU_STATUS_EXACT);
	ck_assert_uint_ge(faults(new).count, 2 * PAGES);
	hwpmu_counters_close(new);
}

static void assert_exact(struct hwpmu_value value)
{
	ck_assert_uint_eq(value.status, HWPMU_STATUS_EXACT);
	ck_assert_uint_ge(value.count, PAGES);
	ck_assert_uint_lt(value.count, 4 * PAGES);
}

static void assert_switched(struct hwpmu_value value)
{
	ck_assert_uint_eq(value.status, HWPMU_STATUS_PARTIAL);
	ASSERT_CONTAINS(hwpmu_value_cause(value.flags), "prctl");
}

/* The third bit adds an enable, and the fourth a stop. */
TEST_EACH(a_disable_makes_the_values_partial_until_the_next_start, 16)
{
	struct hwpmu_counters *counters = start_case(_i);

	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	pause_reads();
	if (_i & 4)
		prctl(PR_TASK_PERF_EVENTS_ENABLE);
	if (_i & 8)
		ASSERT_OK(hwpmu_counters_stop(counters, &err));
	assert_switched(faults(counters));
	assert_switched(faults(counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	work_fault_pages(PAGES);
	assert_exact(faults(counters));
	hwpmu_counters_close(counters);
}

/* A child that ran a setuid program meanwhile would have lost its events for good, unseen. */
TEST_EACH(a_start_after_a_disable_cannot_vouch_for_children, 4)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "task-clock,page-faults",
		   .target.flags = HWPMU_TARGET_CHILDREN);
	struct hwpmu_counters *counters;

	test_need_perf();
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	ck_assert_uint_eq(faults(counters).status, HWPMU_STATUS_EXACT);
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	if (_i & 1)
		assert_switched(faults(counters));
	if (_i & 2)
		prctl(PR_TASK_PERF_EVENTS_ENABLE);
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	ck_assert_uint_eq(faults(counters).status, HWPMU_STATUS_PARTIAL);
	ck_assert(faults(counters).flags & HWPMU_VALUE_UNCHECKED);
	hwpmu_counters_close(counters);
}

TEST_EACH(an_enable_alone_changes_nothing, 2)
{
	struct hwpmu_counters *counters = start_case(_i);

	work_fault_pages(PAGES);
	prctl(PR_TASK_PERF_EVENTS_ENABLE);
	assert_exact(faults(counters));
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	prctl(PR_TASK_PERF_EVENTS_ENABLE);
	work_fault_pages(10 * PAGES);
	assert_exact(faults(counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	work_fault_pages(PAGES);
	assert_exact(faults(counters));
	hwpmu_counters_close(counters);
}

static void *read_disabled(void *counters)
{
	pause_reads();
	assert_switched(faults(counters));
	return NULL;
}

TEST(another_thread_sees_the_disable_while_the_opener_sleeps)
{
	struct hwpmu_counters *counters = start(HWPMU_SCOPE_PROCESS);
	pthread_t thread;

	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	ck_assert_int_eq(pthread_create(&thread, NULL, read_disabled, counters), 0);
	pthread_join(thread, NULL);
	hwpmu_counters_close(counters);
}

static void *disable_own_events(void *counters)
{
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	work_fault_pages(PAGES);
	assert_exact(faults(counters));
	return NULL;
}

TEST(a_disable_by_another_thread_is_not_ours)
{
	struct hwpmu_counters *counters = start(HWPMU_SCOPE_PROCESS);
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, disable_own_events, counters), 0);
	pthread_join(thread, NULL);
	hwpmu_counters_close(counters);
}
