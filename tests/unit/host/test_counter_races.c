/* Counters on a process that starts threads all the time, against the threads' own clocks. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/test.h"
#include "support/work.h"

#define ROUNDS 60
#define MOST_WORKERS 24
#define WORK_MS 1
#define LARGE_PAGES 50000
#define CHILD_PAGES 3000

static struct hwpmu_error err;
static atomic_bool has_begun;
static sem_t gate;
static pthread_t workers[MOST_WORKERS];

static void *work_after_gate(void *unused)
{
	sem_wait(&gate);
	work_spin(WORK_MS);
	return unused;
}

static void *start_workers(void *count)
{
	has_begun = true;
	for (size_t i = 0; i < *(size_t *)count; i++)
		ck_assert_int_eq(pthread_create(&workers[i], NULL, work_after_gate, NULL), 0);
	return NULL;
}

static struct hwpmu_counters *open_counters(const char *events, int family)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .target.id = family,
		   .target.flags = family ? HWPMU_TARGET_CHILDREN : 0);
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	return counters;
}

static struct hwpmu_value first_value(struct hwpmu_counters *counters)
{
	struct hwpmu_value value;

	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	return value;
}

enum moment {
	DURING_OPEN,
	DURING_START,
	DURING_STOP,
	MOMENTS
};

/* Returns the count of a time in which each of the workers did its work, or did none. */
static struct hwpmu_value count_with_births(enum moment moment, size_t count)
{
	struct hwpmu_counters *counters =
		moment == DURING_OPEN ? NULL : open_counters("task-clock", 0);
	struct hwpmu_value value, at_stop;
	pthread_t parent;

	if (moment == DURING_STOP)
		ASSERT_OK(hwpmu_counters_start(counters, &err));
	has_begun = false;
	ck_assert_int_eq(pthread_create(&parent, NULL, start_workers, &count), 0);
	while (!has_begun)
		sched_yield();
	if (moment == DURING_OPEN)
		counters = open_counters("task-clock", 0);
	ASSERT_OK(moment == DURING_STOP ? hwpmu_counters_stop(counters, &err)
					: hwpmu_counters_start(counters, &err));
	at_stop = first_value(counters);
	pthread_join(parent, NULL);
	for (size_t i = 0; i < count; i++)
		sem_post(&gate);
	for (size_t i = 0; i < count; i++)
		pthread_join(workers[i], NULL);
	value = first_value(counters);
	if (moment == DURING_STOP)
		ck_assert_uint_eq(value.count, at_stop.count);
	hwpmu_counters_close(counters);
	return value;
}

TEST_HEAVY(threads_that_are_born_during_a_call_are_counted_once, 1)
{
	int exact = 0;

	test_need_perf();
	sem_init(&gate, 0, 0);
	for (int round = 0; round < ROUNDS * MOMENTS; round++) {
		enum moment moment = round % MOMENTS;
		size_t count = 1 + (size_t)round / MOMENTS % MOST_WORKERS;
		struct hwpmu_value value = count_with_births(moment, count);

		if (moment == DURING_OPEN && value.status == HWPMU_STATUS_PARTIAL)
			continue;
		ck_assert_uint_eq(value.status, HWPMU_STATUS_EXACT);
		if (moment != DURING_STOP)
			ck_assert_double_ge(value.value, ((double)count - 0.5) * WORK_MS * 1e6);
		exact += moment == DURING_OPEN;
	}
	ck_assert_int_ge(exact, ROUNDS / 2);
}

static bool pass_byte(int fd, bool sends)
{
	char byte = 0;

	return (sends ? write(fd, &byte, 1) : read(fd, &byte, 1)) == 1;
}

/* Much memory keeps a fork on its way for milliseconds, after it has copied the events. */
static void fork_workers_on_request(int line)
{
	work_touch_pages(work_map_pages(LARGE_PAGES), LARGE_PAGES);
	while (pass_byte(line, false) && pass_byte(line, true)) {
		if (fork() == 0) {
			if (pass_byte(line, false))
				work_fault_pages(CHILD_PAGES);
			_exit(0);
		}
		test_wait_for_success(-1);
		pass_byte(line, true);
	}
	_exit(0);
}

TEST_HEAVY(a_child_that_is_on_its_way_during_the_open_is_counted, 1)
{
	int ends[2], pid;

	test_need_perf();
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	pid = fork();
	close(ends[pid == 0 ? 0 : 1]);
	if (pid == 0)
		fork_workers_on_request(ends[1]);
	for (int round = 0; round < ROUNDS / 2; round++) {
		struct hwpmu_counters *counters;

		ck_assert(pass_byte(ends[0], true) && pass_byte(ends[0], false));
		usleep(200);
		counters = open_counters("page-faults", pid);
		ASSERT_OK(hwpmu_counters_start(counters, &err));
		ck_assert(pass_byte(ends[0], true) && pass_byte(ends[0], false));
		ck_assert_uint_eq(first_value(counters).status, HWPMU_STATUS_EXACT);
		ck_assert_uint_ge(first_value(counters).count, CHILD_PAGES);
		hwpmu_counters_close(counters);
	}
	close(ends[0]);
	test_wait_for_success(pid);
}
