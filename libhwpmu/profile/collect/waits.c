#include "profile/collect/waits.h"

#include <inttypes.h>

#include "stream/observe.h"

/* The looks take a tenth of a CPU, or with many threads a third, and never keep the rings waiting.
 */
#define LONGEST_ROUND_NS 1000000
#define PAUSE_FOR_EACH_NS 9
#define LONGEST_PAUSE_NS (2 * LONGEST_ROUND_NS)
/* If a thread ends this soon after a look, its wait is taken to have lasted. */
#define SHORT_GAP_NS (5 * HWP_MILLISECOND)
#define EXIT_RECORD_NS (200 * HWP_MILLISECOND)
/* With more threads than this, those that have been blocked for long are looked at less often. */
#define FEW_THREADS 16
#define LOOKS_IN_A_WAIT 50
#define LONGEST_GAP_NS (100 * HWP_MILLISECOND)
/* A short wait that is caught also stands for a few that ended before their stack was read. */
#define WAITS_FOR_ONE_CAUGHT 4
/* Less than this part of a thread's time may be the hypervisor's or an interrupt's. */
#define LEAST_UNSEEN_SHARE 20

static uint64_t excess(uint64_t whole, uint64_t part)
{
	return whole - HWP_MIN(whole, part);
}

static int check_scheduler(const struct hwpmu_context *ctx, struct hwpmu_error *err)
{
	struct hwp_schedule schedule = { 0 };
	int rc = hwp_proc_find(ctx, (uint32_t)hwp_sys_gettid());

	if (rc >= 0)
		rc = hwp_peek_schedule(ctx, rc, &schedule);
	if (rc < 0 && rc != -ENOENT)
		return hwp_fail_system(err, rc, "can't read the scheduler's totals");
	if (schedule.turns)
		return 0;
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "elapsed time needs /proc/PID/schedstat, which this kernel does not fill");
	hwp_remedy(err, "Use a kernel that was built with CONFIG_SCHED_INFO.");
	return -EOPNOTSUPP;
}

int hwp_waits_open(struct hwp_waits *waits, const struct hwpmu_stream *stream,
		   const struct hwpmu_profile_opts *opts, struct hwpmu_error *err)
{
	const struct hwpmu_target *target = &opts->target;
	uint32_t scope = hwpmu_stream_describe(stream)->scope;
	int rc = check_scheduler(hwp_stream_context(stream), err);

	if (rc < 0)
		return rc;
	waits->stack = hwp_malloc(HWP_WAIT_STACK_BYTES);
	if (!waits->stack)
		return hwp_fail_memory(err);
	waits->stream = stream;
	waits->opener = (uint32_t)hwp_sys_gettid();
	waits->keeps_parked = opts->flags & HWPMU_PROFILE_PARKED;
	waits->only_pid = (uint32_t)hwp_stream_childless_process(stream);
	if (scope == HWPMU_SCOPE_THREAD)
		waits->only_tid = target->id ? (uint32_t)target->id : waits->opener;
	hwp_wait_describe_origin(waits);
	return 0;
}

static void forget_waits(struct hwp_watched_thread *thread)
{
	hwp_free(thread->wait);
	hwp_free(thread->rest);
}

void hwp_waits_free(struct hwp_waits *waits)
{
	for (size_t i = 0; i < waits->threads.count; i++)
		forget_waits(&waits->threads.items[i]);
	HWP_ARRAY_FREE(&waits->threads);
	hwp_map_free(&waits->index);
	hwp_free(waits->stack);
}

void hwp_waits_start(struct hwp_waits *waits)
{
	waits->is_running = waits->stream;
	waits->started_at = hwp_sys_now();
	waits->due_at = 0;
	for (size_t i = 0; i < waits->threads.count; i++) {
		struct hwp_watched_thread *thread = &waits->threads.items[i];

		forget_waits(thread);
		*thread = (struct hwp_watched_thread){ thread->pid,
						       thread->tid,
						       thread->number,
						       .was_there_before = thread->was_there_before,
						       .was_parked = thread->was_parked,
						       .first_key = thread->first_key };
	}
}

static struct hwp_watched_thread *find_thread(struct hwp_waits *waits, uint32_t tid)
{
	const uint64_t *index = hwp_map_find(&waits->index, tid);

	return index ? &waits->threads.items[*index] : NULL;
}

static bool add_thread(struct hwp_waits *waits, const struct hwpmu_record *record)
{
	struct hwp_watched_thread thread = { record->pid, record->tid };

	thread.number = hwp_proc_find(hwp_stream_context(waits->stream), record->tid);
	if (thread.number < 0)
		return thread.number != -ENOMEM;
	thread.was_there_before = record->time < waits->started_at;
	/* A new thread's totals start at zero. */
	if (record->kind == HWPMU_RECORD_FORK && !thread.was_there_before)
		thread.since = thread.looked_at = record->time;
	return HWP_RESERVE(&waits->threads, waits->threads.count + 1) &&
	       hwp_map_set(&waits->index, thread.tid, waits->threads.count) &&
	       HWP_PUSH(&waits->threads, thread);
}

bool hwp_waits_record(struct hwp_waits *waits, const struct hwpmu_record *record)
{
	struct hwp_watched_thread *thread;

	if (!waits->stream || (waits->only_pid && record->pid != waits->only_pid) ||
	    (waits->only_tid && record->tid != waits->only_tid))
		return true;
	thread = find_thread(waits, record->tid);
	if (thread && record->kind == HWPMU_RECORD_EXIT)
		thread->ended_at = record->time;
	if (thread || (record->kind != HWPMU_RECORD_FORK && record->kind != HWPMU_RECORD_NAME))
		return true;
	return add_thread(waits, record);
}

/* The time for which the thread was blocked and that no wait was given, as of the last look. */
static uint64_t unexplained_ns(const struct hwp_watched_thread *thread)
{
	return excess(thread->looked_at - thread->since,
		      thread->last.running_ns - thread->first.running_ns + thread->last.queued_ns -
			      thread->first.queued_ns + thread->blocked_ns);
}

static void lengthen_wait(struct hwp_watched_thread *thread, bool is_new, uint64_t most_ns)
{
	uint64_t time = HWP_MIN(unexplained_ns(thread), most_ns);

	thread->wait->unreported_ns += time;
	thread->wait->seen_last = thread->looked_at;
	thread->blocked_ns += time;
	hwp_wait_note_place(thread, is_new, time);
}

/* Until a woken thread gets a CPU, its totals look as if it were still blocked. */
static void end_wait(struct hwp_watched_thread *thread, uint64_t queued_before_last_look)
{
	uint64_t time = HWP_MIN(queued_before_last_look, thread->wait->unreported_ns);

	thread->wait->unreported_ns -= time;
	thread->blocked_ns -= time;
	thread->is_in_wait = false;
}

static bool has_run_since(const struct hwp_schedule *now, const struct hwp_schedule *before)
{
	return now->turns != before->turns || now->running_ns != before->running_ns;
}

/* A failure leaves the time to a later wait. */
static void look_for_wait(struct hwp_waits *waits, struct hwp_watched_thread *thread, uint64_t gap)
{
	const struct hwpmu_context *ctx = hwp_stream_context(waits->stream);
	struct hwp_resting_place place;
	struct hwp_schedule after;
	struct hwp_wait *wait;

	if (hwp_peek_resting_place(ctx, thread->number, &place) != 1)
		return;
	wait = hwp_wait_capture(waits, thread, place, thread->looked_at);
	if (!wait || hwp_peek_schedule(ctx, thread->number, &after) < 0 ||
	    has_run_since(&after, &thread->last)) {
		hwp_free(wait);
		return;
	}
	hwp_wait_retire(waits, thread);
	thread->wait = wait;
	thread->is_in_wait = true;
	thread->is_in_crowd = false;
	lengthen_wait(thread, true, gap * WAITS_FOR_ONE_CAUGHT);
}

static void look_at(struct hwp_waits *waits, struct hwp_watched_thread *thread)
{
	struct hwp_schedule schedule;
	uint64_t now = hwp_sys_now(), gap, queued;
	int rc = hwp_stream_owns_thread(waits->stream, thread->tid)
			 ? -ESRCH
			 : hwp_peek_schedule(hwp_stream_context(waits->stream), thread->number,
					     &schedule);

	if (rc == -ENOENT || rc == -ESRCH)
		thread->gone_at = now;
	if (rc < 0)
		return;
	if (!thread->since) {
		thread->since = thread->looked_at = now;
		thread->first = thread->last = schedule;
	}
	gap = excess(now, thread->looked_at);
	queued = excess(schedule.queued_ns, thread->last.queued_ns);
	if (thread->is_in_wait && has_run_since(&schedule, &thread->last))
		end_wait(thread, excess(queued, gap));
	thread->queued_ns += queued;
	thread->last = schedule;
	thread->sampled_ns = 0;
	thread->looked_at += gap;
	if (thread->is_in_wait)
		lengthen_wait(thread, false, gap);
	else
		look_for_wait(waits, thread, gap);
}

static void report_unseen_waits(struct hwp_waits *waits, struct hwp_watched_thread *thread)
{
	struct hwp_wait unseen = { .seen_last = thread->looked_at,
				   .unreported_ns = unexplained_ns(thread),
				   .extras = { HWP_STATE_BLOCKED, .label = "[unseen waits]" } };

	/* A thread that has hardly ever left its CPU was not blocked, but held up by the
	 * hypervisor. */
	if (unseen.unreported_ns <= (thread->looked_at - thread->since) / LEAST_UNSEEN_SHARE ||
	    (!thread->wait && !thread->ended_at &&
	     thread->last.turns - thread->first.turns <
		     unseen.unreported_ns / HWP_MILLISECOND / 10))
		return;
	thread->blocked_ns += unseen.unreported_ns;
	hwp_wait_report(waits, thread, &unseen);
}

/* Its totals went with it, so what it did after the last look is told by its samples. */
static void add_last_moments(const struct hwp_waits *waits, struct hwp_watched_thread *thread)
{
	uint64_t gap = excess(thread->ended_at, thread->looked_at);

	if (!thread->since || hwp_stream_owns_thread(waits->stream, thread->tid))
		return;
	/* A thread that was running may not have reached its next sample. */
	thread->last.running_ns +=
		HWP_MIN(gap, thread->sampled_ns + (thread->is_in_wait ? 0 : HWP_MILLISECOND));
	thread->looked_at += gap;
	if (thread->is_in_wait &&
	    gap <= HWP_MAX(SHORT_GAP_NS, (thread->wait->seen_last - thread->wait->seen_first) / 10))
		lengthen_wait(thread, false, gap);
}

static bool is_gone(const struct hwp_watched_thread *thread)
{
	return thread->gone_at || thread->ended_at;
}

static void remove_ended_threads(struct hwp_waits *waits, uint64_t now)
{
	for (size_t i = waits->threads.count; i--;) {
		struct hwp_watched_thread *thread = &waits->threads.items[i];
		uint64_t *index;

		if (!thread->ended_at &&
		    (!thread->gone_at || now < thread->gone_at + EXIT_RECORD_NS))
			continue;
		add_last_moments(waits, thread);
		hwp_waits_settle(waits, thread);
		report_unseen_waits(waits, thread);
		forget_waits(thread);
		hwp_map_remove(&waits->index, thread->tid);
		*thread = waits->threads.items[--waits->threads.count];
		index = hwp_map_find(&waits->index, thread->tid);
		if (index)
			*index = i;
	}
}

static bool is_due(const struct hwp_waits *waits, const struct hwp_watched_thread *thread,
		   uint64_t now)
{
	if (!thread->is_in_wait || waits->threads.count <= FEW_THREADS)
		return true;
	return now - thread->looked_at >=
	       HWP_MIN((now - thread->wait->seen_first) / LOOKS_IN_A_WAIT, LONGEST_GAP_NS);
}

int hwp_waits_look(struct hwp_waits *waits)
{
	uint64_t began = hwp_sys_now(), now = began, pause;

	if (began < waits->due_at)
		return (int)((waits->due_at - began) / HWP_MILLISECOND) + 1;
	for (size_t left = waits->threads.count; left && now - began < LONGEST_ROUND_NS; left--) {
		struct hwp_watched_thread *thread =
			&waits->threads.items[waits->next_thread++ % waits->threads.count];

		if (!is_gone(thread) && is_due(waits, thread, now)) {
			look_at(waits, thread);
			now = hwp_sys_now();
		}
	}
	hwp_waits_count_crowds(waits, now);
	remove_ended_threads(waits, now);
	/* Uneven pauses keep the looks out of step with a program's own rhythm. */
	pause = (now - began) * PAUSE_FOR_EACH_NS + hwp_hash(++waits->rounds) % HWP_MILLISECOND;
	waits->due_at = now + HWP_MIN(pause, LONGEST_PAUSE_NS - 1);
	return (int)((waits->due_at - now) / HWP_MILLISECOND) + 1;
}

void hwp_waits_flush(struct hwp_waits *waits)
{
	if (!waits->is_running)
		return;
	for (size_t i = 0; i < waits->threads.count; i++)
		if (!is_gone(&waits->threads.items[i]))
			look_at(waits, &waits->threads.items[i]);
	hwp_waits_count_crowds(waits, hwp_sys_now());
	remove_ended_threads(waits, hwp_sys_now());
	for (size_t i = 0; i < waits->threads.count; i++) {
		hwp_waits_settle(waits, &waits->threads.items[i]);
		report_unseen_waits(waits, &waits->threads.items[i]);
	}
}

uint64_t hwp_waits_take_queued(struct hwp_waits *waits, const struct hwpmu_sample *sample)
{
	struct hwp_watched_thread *thread = find_thread(waits, sample->tid);
	uint64_t time;

	if (!thread)
		return 0;
	thread->sampled_ns += sample->time > thread->looked_at ? sample->period : 0;
	time = thread->queued_ns;
	thread->queued_ns = 0;
	return time;
}

void hwp_waits_reset(struct hwp_waits *waits)
{
	waits->parked_threads = waits->parked_ns = 0;
	waits->lacks_stacks = false;
	for (size_t i = 0; i < waits->threads.count; i++)
		waits->threads.items[i].was_parked = false;
}

bool hwp_waits_add_notes(const struct hwp_waits *waits, struct hwp_report *report)
{
	char *note;
	bool ok = !waits->lacks_stacks ||
		  hwp_report_add_note(report,
				      "some waits have no stack, since this user may not "
				      "read the memory of their process, as a debugger would");

	if (!ok || !waits->parked_threads)
		return ok;
	note = hwp_format("%" PRIu64 " parked thread%s left out, with %" PRIu64 " ms of waiting "
			  "for work; the option `parked` (--parked) shows such threads",
			  waits->parked_threads, waits->parked_threads == 1 ? " is" : "s are",
			  waits->parked_ns / HWP_MILLISECOND);
	ok = note && hwp_report_add_note(report, note);
	hwp_free(note);
	return ok;
}
