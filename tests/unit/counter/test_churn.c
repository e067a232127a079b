/* Counters on a process that starts threads at the worst moments. */
#include "common.h"

#include <semaphore.h>
#include <unistd.h>

#include "support/work.h"

#define MAX_THREADS 64
#define PAGES 100

static pthread_t threads[MAX_THREADS];
static size_t thread_count, most_threads;
static sem_t began, gate;

static void *touch_after_gate(void *pages)
{
	sem_post(&began);
	sem_wait(&gate);
	work_touch_pages(pages, PAGES);
	return NULL;
}

/* The new thread inherits a leader without its members, and may swap contexts with us. */
static int start_thread_after_leader(struct hwp_attr *attr, int pid, int cpu, int group_fd,
				     unsigned long flags)
{
	int fd = real_sys.perf_event_open(attr, pid, cpu, group_fd, flags);

	if (fd >= 0 && group_fd < 0 && pid == getpid() && thread_count < most_threads) {
		pthread_create(&threads[thread_count++], NULL, touch_after_gate,
			       work_map_pages(PAGES));
		sem_wait(&began);
	}
	return fd;
}

static const struct {
	const char *events;
	size_t threads;
	const char *status;
} openings[] = {
	{ "task-clock,page-faults", 3, "exact" },
	{ "{task-clock,page-faults}", 3, "exact" },
	{ "task-clock,page-faults", MAX_THREADS, "partial" },
};

TEST_HEAVY(threads_may_start_in_the_middle_of_a_group, LENGTH(openings))
{
	struct hwpmu_counters *counters;
	struct hwpmu_value faults;

	test_need_perf();
	sem_init(&began, 0, 0);
	sem_init(&gate, 0, 0);
	most_threads = openings[_i].threads;
	fake_sys.perf_event_open = start_thread_after_leader;
	counters = started(NULL, openings[_i].events, ON_PROCESS);
	value_at(counters, 1);
	for (size_t i = 0; i < thread_count; i++)
		sem_post(&gate);
	for (size_t i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	faults = value_at(counters, 1);
	ck_assert_str_eq(hwpmu_status_name(faults.status), openings[_i].status);
	ck_assert_uint_ge(faults.count, HWP_MIN(thread_count, 3) * PAGES);
}

static int witness = -1;
static uint64_t witnessed_ns;
static struct sys_calls scripted;

static int open_witness(struct hwp_attr *attr, int pid, int cpu, int group_fd, unsigned long flags)
{
	/* A sanitizer may have a thread of its own, which would need a witness too. */
	if (pid > 0 && pid != gettid())
		return -ESRCH;
	if (attr->type == HWP_TYPE_SOFTWARE && attr->config == HWP_SW_DUMMY && attr->inherit)
		return witness = real_sys.eventfd();
	return scripted.perf_event_open(attr, pid, cpu, group_fd, flags);
}

static int control_witness(int fd, unsigned long request, uintptr_t argument)
{
	return fd == witness ? 0 : scripted.ioctl(fd, request, argument);
}

static ssize_t read_witness(int fd, void *buffer, size_t size)
{
	if (fd != witness)
		return scripted.read_counts(fd, buffer, size);
	memcpy(buffer, (uint64_t[]){ 0, witnessed_ns }, size);
	return (ssize_t)size;
}

/* Hardware events are switched, so a thread that is born just then may stay off. */
TEST(a_thread_that_misses_the_start_shows_in_the_coverage)
{
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;

	scripted = fake_sys;
	fake_sys.perf_event_open = open_witness;
	fake_sys.ioctl = control_witness;
	fake_sys.read_counts = read_witness;
	counters = started(ctx, "r1", ON_PROCESS);
	fake_perf.events[0].per_second = 10;
	fake_perf_pass(FAKE_SECOND);
	witnessed_ns = FAKE_SECOND;
	ASSERT_VALUE(value_at(counters, 0), "exact", 10);
	fake_perf_pass(FAKE_SECOND);
	witnessed_ns = 4 * FAKE_SECOND;
	ASSERT_VALUE(value_at(counters, 0), "partial", 20);
	ck_assert_double_eq(value_at(counters, 0).coverage, 0.5);
	ck_assert(value_at(counters, 0).flags & HWPMU_VALUE_MISSES_TASKS);
}

static const int refusals[] = { -EINVAL, -ENODEV };
static int refusal;

static int refuse_first_member(struct hwp_attr *attr, int pid, int cpu, int group_fd,
			       unsigned long flags)
{
	static bool refused;

	if (group_fd < 0 || refused)
		return real_sys.perf_event_open(attr, pid, cpu, group_fd, flags);
	refused = true;
	return refusal;
}

/* So the kernel answers when a short-lived thread has taken the leader's context with it. */
TEST_EACH(a_member_that_is_refused_once_is_tried_again, LENGTH(refusals))
{
	struct hwpmu_counters *counters;

	test_need_perf();
	refusal = refusals[_i];
	fake_sys.perf_event_open = refuse_first_member;
	counters = started(NULL, "{task-clock,page-faults}", ON_PROCESS);
	work_fault_pages(PAGES);
	ck_assert_uint_ge(value_at(counters, 1).count, PAGES);
}
