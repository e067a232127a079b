#include "event/clones.h"

#include "os/task_stat.h"
#include "os/timer_event.h"

/* Many times the CPU time that a clone() takes, apart from copying an address space. */
#define CLONE_NS 500000
#define PATIENCE_NS 1000000000
#define AT_A_TIME 64

struct busy_thread {
	int tid, timer;
	uint64_t enough_ns;
	bool may_copy_memory;
};

struct waiter {
	const struct hwpmu_context *ctx;
	bool of_processes;
	uint64_t deadline;
	size_t count;
	struct busy_thread threads[AT_A_TIME];
};

static int add_if_busy(struct waiter *waiter, int tid)
{
	const struct hwp_attr attr = hwp_timer_attr();
	int timer, rc = hwp_task_is_busy(waiter->ctx, tid);

	if (rc <= 0)
		return rc;
	timer = hwp_perf_open(waiter->ctx, &attr, (struct hwp_place){ tid, -1 }, -1);
	if (timer < 0)
		return hwp_is_shortage(timer) ? timer : 0;
	waiter->threads[waiter->count++] =
		(struct busy_thread){ tid, timer, CLONE_NS, waiter->of_processes };
	return 0;
}

/* Nothing in clone() sleeps in a way that a signal could end. */
static int may_be_in_clone(const struct waiter *waiter, struct busy_thread *thread)
{
	uint64_t ran = 0;
	int rc = hwp_timer_read(thread->timer, &ran);

	if (rc < 0)
		return rc;
	if (ran < thread->enough_ns)
		return hwp_task_is_busy(waiter->ctx, thread->tid);
	if (!thread->may_copy_memory)
		return 0;
	hwp_task_await_memory(waiter->ctx, thread->tid);
	rc = hwp_timer_read(thread->timer, &ran);
	thread->enough_ns = ran + CLONE_NS;
	thread->may_copy_memory = false;
	return rc < 0 ? rc : 1;
}

/* Returns 0 once none is left, and 1 at the deadline. */
static int await_busy_threads(struct waiter *waiter)
{
	while (waiter->count) {
		struct busy_thread *last = &waiter->threads[waiter->count - 1];
		int rc = may_be_in_clone(waiter, last);

		if (rc < 0 || (rc && hwp_sys_now() > waiter->deadline))
			return rc;
		if (rc) {
			hwp_sys_poll(NULL, 0, 1);
		} else {
			hwp_sys_close(last->timer);
			waiter->count--;
		}
	}
	return 0;
}

int hwp_await_clones(const struct hwpmu_context *ctx, const struct hwp_ids *threads,
		     bool of_processes)
{
	struct waiter waiter = { ctx, of_processes, hwp_sys_now() + PATIENCE_NS };
	int self = hwp_sys_gettid(), rc = 0;

	for (size_t i = 0; rc == 0 && i < threads->count; i++) {
		if (threads->items[i] != self)
			rc = add_if_busy(&waiter, threads->items[i]);
		if (rc == 0 && (waiter.count == AT_A_TIME || i + 1 == threads->count))
			rc = await_busy_threads(&waiter);
	}
	while (waiter.count)
		hwp_sys_close(waiter.threads[--waiter.count].timer);
	return rc < 0 ? rc : !rc;
}
