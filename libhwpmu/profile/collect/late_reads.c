#include "profile/collect/late_reads.h"

#include "os/perf_abi.h"
#include "profile/collect/source.h"

#define THREADS 512
/* A thread that lost its CPU so soon after the sample lost it to the reader. */
#define PROMPT_NS 100000
/* Samples that are delivered together share one look at their thread. */
#define JUDGEMENT_NS 100000
#define MOST_USES 32
#define OLDEST_NS (500 * UINT64_C(1000000))

static struct hwp_chased_thread *slot_of(struct hwp_late_reads *reads, uint32_t tid)
{
	return &reads->threads[tid % THREADS];
}

static uint64_t turns_of(const struct hwp_late_reads *reads, const struct hwp_chased_thread *thread)
{
	struct hwp_schedule schedule;

	return hwp_peek_schedule(reads->ctx, thread->number, &schedule) < 0 ? 0 : schedule.turns;
}

void hwp_late_reads_prepare(struct hwp_late_reads *reads, const struct hwpmu_sample *sample)
{
	struct hwp_chased_thread *thread = reads->threads ? slot_of(reads, sample->tid) : NULL;

	reads->began_at = 0;
	if (!thread || thread->tid != sample->tid || !thread->is_chased)
		return;
	thread->is_chased = false;
	reads->began_at = hwp_sys_now();
	if (reads->began_at - thread->judged_at >= JUDGEMENT_NS)
		thread->turns = turns_of(reads, thread);
}

/* NULL when out of memory. */
static struct hwp_chased_thread *chase(struct hwp_late_reads *reads, uint32_t tid)
{
	struct hwp_chased_thread *thread;

	if (!reads->threads && !(reads->threads = hwp_calloc(THREADS, sizeof(*thread))))
		return NULL;
	thread = slot_of(reads, tid);
	if (thread->tid != tid) {
		HWP_ARRAY_FREE(&thread->fair_frames);
		*thread = (struct hwp_chased_thread){ tid, hwp_proc_find(reads->ctx, tid) };
	}
	thread->is_chased = true;
	return thread;
}

/* It was on a CPU all through the read if it had come to one more often than it has left one. */
static enum hwp_catch look_at(const struct hwp_late_reads *reads,
			      const struct hwp_chased_thread *thread, bool is_prompt)
{
	uint64_t turns = thread->turns ? thread->turns : turns_of(reads, thread);
	struct hwp_departures departures;

	if (hwp_peek_departures(reads->ctx, thread->number, &departures) < 0)
		return HWP_CAUGHT_IN_QUEUE;
	if (departures.is_blocked)
		return HWP_CAUGHT_BLOCKED;
	return is_prompt || turns > departures.count ? HWP_CAUGHT_AT_WORK : HWP_CAUGHT_IN_QUEUE;
}

static void keep_as_fair(struct hwp_chased_thread *thread, const struct hwp_sample_extras *extras)
{
	thread->uses_left = 0;
	if (!HWP_RESERVE(&thread->fair_frames, extras->frame_bytes / sizeof(uint64_t) + 1))
		return;
	thread->fair = *extras;
	thread->fair.frames =
		memcpy(thread->fair_frames.items, extras->frames, extras->frame_bytes);
	thread->fair_at = thread->judged_at;
	thread->uses_left = MOST_USES;
}

static bool is_fault(const struct hwpmu_origin *origin)
{
	return hwp_counts_faults(origin->type, origin->config);
}

/* Such as a context switch or a system call, after which the thread rests at the very place. */
static bool may_lead_to_wait(const struct hwpmu_origin *origin)
{
	return origin->type == HWP_TYPE_TRACEPOINT ||
	       (origin->type == HWP_TYPE_SOFTWARE && !is_fault(origin) &&
		origin->config != HWP_SW_CPU_CLOCK && origin->config != HWP_SW_TASK_CLOCK);
}

enum hwp_late_verdict hwp_late_reads_judge(struct hwp_late_reads *reads,
					   const struct hwpmu_sample *sample,
					   struct hwp_sample_extras *extras)
{
	struct hwp_chased_thread *thread =
		may_lead_to_wait(sample->origin) ? NULL : chase(reads, sample->tid);
	uint64_t began_at = reads->began_at ? reads->began_at : hwp_sys_now();

	if (!thread)
		return HWP_LATE_STANDS;
	if (began_at - thread->judged_at >= JUDGEMENT_NS) {
		thread->caught = look_at(reads, thread, began_at - sample->time <= PROMPT_NS);
		thread->judged_at = hwp_sys_now();
		thread->turns = 0;
	}
	if (thread->caught == HWP_CAUGHT_AT_WORK) {
		/* Faults come in bursts, so one says little of the next. */
		if (!is_fault(sample->origin))
			keep_as_fair(thread, extras);
		return HWP_LATE_STANDS;
	}
	if (!thread->uses_left || sample->time > thread->fair_at + OLDEST_NS)
		return thread->caught == HWP_CAUGHT_BLOCKED ? HWP_LATE_USELESS : HWP_LATE_STANDS;
	thread->uses_left--;
	*extras = thread->fair;
	return HWP_LATE_REPLACED;
}

void hwp_late_reads_clear(struct hwp_late_reads *reads)
{
	for (size_t i = 0; reads->threads && i < THREADS; i++)
		HWP_ARRAY_FREE(&reads->threads[i].fair_frames);
	hwp_free(reads->threads);
	reads->threads = NULL;
}
