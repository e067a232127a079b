/*
 * A child inherits each event in the state that it has at the fork. So the streams that raise
 * signals must go back to their plain events before it, or they would miss the child's start.
 * They do so too before the program does something that would make a signal harmful.
 */
#include <time.h>

#include "stream/live/state.h"

/* A lock's holder may be waiting for the caller. The record of the fork then tells, a bit later. */
#define PATIENCE_NS 50000000

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hwp_live *listeners;
static atomic_int promised_by;
static _Atomic(const char *) why_renounced;

void hwp_promise_to_announce_children(void)
{
	if (hwp_children_are_announced())
		return;
	/* What a forked child finds here is its parent's. */
	list_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	listeners = NULL;
	atomic_store(&promised_by, hwp_sys_getpid());
}

bool hwp_children_are_announced(void)
{
	return atomic_load(&promised_by) == hwp_sys_getpid();
}

void hwp_live_listen_for_children(struct hwp_live *live)
{
	pthread_mutex_lock(&list_lock);
	live->signals.listed_by = hwp_sys_getpid();
	live->signals.next = listeners;
	listeners = live;
	pthread_mutex_unlock(&list_lock);
}

void hwp_live_stop_listening(struct hwp_live *live)
{
	struct hwp_live **link = &listeners;

	if (!live->signals.listed_by || live->signals.listed_by != hwp_sys_getpid())
		return;
	pthread_mutex_lock(&list_lock);
	while (*link != live)
		link = &(*link)->signals.next;
	*link = live->signals.next;
	pthread_mutex_unlock(&list_lock);
}

static bool lock_in_time(pthread_mutex_t *lock)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_nsec += PATIENCE_NS;
	deadline.tv_sec += deadline.tv_nsec / (long)HWP_NANOSECONDS;
	deadline.tv_nsec %= (long)HWP_NANOSECONDS;
	return pthread_mutex_timedlock(lock, &deadline) == 0;
}

static void review_all(void)
{
	if (!hwp_children_are_announced() || !lock_in_time(&list_lock))
		return;
	for (struct hwp_live *live = listeners; live; live = live->signals.next) {
		if (!lock_in_time(&live->stream->lock))
			continue;
		live->signals.had_children_at = hwp_sys_now();
		/* The stream's own next switch meets a failure again, and reports it. */
		(void)hwp_live_switch_signals(live, NULL);
		pthread_mutex_unlock(&live->stream->lock);
	}
	pthread_mutex_unlock(&list_lock);
}

void hwp_announce_child(void)
{
	review_all();
}

void hwp_renounce_signals(const char *why)
{
	atomic_store(&why_renounced, why);
	review_all();
}

const char *hwp_why_signals_are_renounced(void)
{
	return atomic_load(&why_renounced);
}
