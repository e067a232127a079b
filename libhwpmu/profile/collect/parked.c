/*
 * Telling the waits of threads that have nothing to do, such as the idle workers of a pool. There
 * may be hundreds, each of which waits for as long as the profile runs.
 */
#include "profile/collect/waits.h"

#define CROWD_THREADS 8
#define CROWD_INTERVAL_NS (20 * HWP_MILLISECOND)
#define MOST_BUSY_SHARE 20
/* A parked thread may wake now and then, to find that there is still nothing to do. */
#define NS_FOR_ANOTHER_REST (900 * HWP_MILLISECOND)

/* Threads that went the same way from their start have their stacks at one depth. */
static uint64_t key_of(const struct hwp_watched_thread *thread)
{
	const struct hwp_wait *wait = thread->wait;

	return hwp_hash(wait->place.pc + thread->pid + wait->frames_hash) + wait->place.sp % 4096;
}

/* A script's own line waits for a lock, whereas queues and events are a library's. */
static bool waits_for_work(const struct hwp_watched_thread *thread)
{
	return thread->is_in_wait && thread->wait->place.awaits_notice &&
	       !thread->wait->is_at_users_line;
}

/* Without the memory for it, no crowd is found this time. */
void hwp_waits_count_crowds(struct hwp_waits *waits, uint64_t now)
{
	struct hwp_map sizes = { 0 };

	if (waits->threads.count < CROWD_THREADS ||
	    now - waits->crowds_counted_at < CROWD_INTERVAL_NS)
		return;
	waits->crowds_counted_at = now;
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < waits->threads.count; i++) {
			struct hwp_watched_thread *thread = &waits->threads.items[i];
			const uint64_t *size;

			if (!waits_for_work(thread))
				continue;
			size = hwp_map_find(&sizes, key_of(thread));
			if (pass == 0)
				(void)hwp_map_set(&sizes, key_of(thread), size ? *size + 1 : 1);
			else
				thread->is_in_crowd |= size && *size >= CROWD_THREADS;
		}
	}
	hwp_map_free(&sizes);
}

static bool is_where_it_was_found(const struct hwp_watched_thread *thread)
{
	return thread->was_there_before && thread->wait && key_of(thread) == thread->first_key;
}

void hwp_wait_note_place(struct hwp_watched_thread *thread, bool is_new, uint64_t more_ns)
{
	if (!thread->first_key)
		thread->first_key = key_of(thread);
	if (is_where_it_was_found(thread))
		thread->rests += is_new;
	else
		thread->elsewhere_ns += more_ns;
}

static bool is_idle(const struct hwp_waits *waits, const struct hwp_watched_thread *thread)
{
	return !waits->keeps_parked && !waits->only_tid && thread->tid != thread->pid &&
	       thread->tid != waits->opener &&
	       thread->last.running_ns - thread->first.running_ns <=
		       (thread->looked_at - thread->since) / MOST_BUSY_SHARE;
}

static bool stays_where_it_was_found(const struct hwp_watched_thread *thread)
{
	uint64_t life = thread->looked_at - thread->since;

	return thread->elsewhere_ns <= life / MOST_BUSY_SHARE &&
	       thread->rests <= 2 + life / NS_FOR_ANOTHER_REST;
}

static void settle(struct hwp_waits *waits, struct hwp_watched_thread *thread,
		   struct hwp_wait *wait, bool is_parked)
{
	if (!wait || !wait->unreported_ns)
		return;
	if (!is_parked) {
		hwp_wait_report(waits, thread, wait);
		return;
	}
	waits->parked_threads += !thread->was_parked;
	waits->parked_ns += wait->unreported_ns;
	thread->was_parked = true;
	wait->unreported_ns = 0;
}

void hwp_wait_retire(struct hwp_waits *waits, struct hwp_watched_thread *thread)
{
	struct hwp_wait *wait = thread->wait;

	if (!is_where_it_was_found(thread) || !is_idle(waits, thread) ||
	    !stays_where_it_was_found(thread)) {
		settle(waits, thread, wait, false);
		hwp_free(wait);
	} else {
		wait->unreported_ns += thread->rest ? thread->rest->unreported_ns : 0;
		hwp_free(thread->rest);
		thread->rest = wait;
	}
	thread->wait = NULL;
}

void hwp_waits_settle(struct hwp_waits *waits, struct hwp_watched_thread *thread)
{
	const struct hwp_wait *wait = thread->wait;
	bool idles = is_idle(waits, thread), stays = idles && stays_where_it_was_found(thread);
	bool is_in_pool =
		idles && wait && thread->is_in_crowd &&
		wait->seen_last - wait->seen_first > (thread->looked_at - thread->since) / 2;

	settle(waits, thread, thread->rest, stays);
	settle(waits, thread, thread->wait, is_in_pool || (stays && is_where_it_was_found(thread)));
}
