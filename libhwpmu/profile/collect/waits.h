/*
 * The time that a target's threads spend off the CPU. The scheduler's own totals give its length.
 * A blocked thread's stack holds still, so it is read from outside, which needs no privilege and
 * interrupts nothing. The stream's lock guards all of this.
 */
#ifndef HWP_PROFILE_COLLECT_WAITS_H
#define HWP_PROFILE_COLLECT_WAITS_H

#include "core/map.h"
#include "os/peek.h"
#include "profile/collect/backlog.h"
#include "profile/collect/runtime.h"

#define HWP_MILLISECOND UINT64_C(1000000)
#define HWP_WAIT_STACK_BYTES (32 << 10)

/* One stretch for which a thread is blocked. */
struct hwp_wait {
	struct hwp_resting_place place;
	uint64_t seen_first, seen_last;
	uint64_t unreported_ns;
	struct hwp_sample_extras extras;
	uint64_t frames_hash; /* of their places */
	bool is_at_users_line; /* its innermost frame is no library's */
	uint32_t stack_bytes;
	uint64_t words[]; /* the runtime's frames, and then the copy of the stack */
};

struct hwp_watched_thread {
	uint32_t pid, tid;
	int number; /* in proc/ */
	uint64_t since; /* when `first` held; 0 until the first look */
	uint64_t looked_at;
	struct hwp_schedule first, last;
	uint64_t blocked_ns; /* that waits were given */
	uint64_t queued_ns; /* that no stack was given yet */
	struct hwp_wait *wait; /* the last one seen, or NULL */
	uint64_t sampled_ns; /* its CPU time since the last look, by its samples */
	uint64_t gone_at, ended_at; /* when we missed it, and what its record says; or 0 */
	bool is_in_wait;
	/* For parked.c: */
	bool was_there_before, is_in_crowd, was_parked;
	uint64_t first_key; /* of the wait in which it was found */
	struct hwp_wait *rest; /* its ended waits at that place, until they are judged; or NULL */
	uint64_t rests, elsewhere_ns;
};

/* A zeroed one is off. */
struct hwp_waits {
	const struct hwpmu_stream *stream;
	struct hwp_backlog *backlog;
	struct hwp_asked_runtime *runtime;
	struct hwpmu_origin origin; /* of the samples that stand for waits */
	uint32_t only_pid, only_tid, opener;
	bool keeps_parked, is_running;
	HWP_ARRAY(struct hwp_watched_thread) threads;
	struct hwp_map index; /* from a thread id to its place in `threads` */
	size_t next_thread;
	uint64_t started_at, due_at, rounds, crowds_counted_at;
	uint8_t *stack;
	/* Since the last reset: */
	uint64_t parked_threads, parked_ns;
	bool lacks_stacks;
};

/* waits.c */

int hwp_waits_open(struct hwp_waits *waits, const struct hwpmu_stream *stream,
		   const struct hwpmu_profile_opts *opts, struct hwpmu_error *err);
void hwp_waits_free(struct hwp_waits *waits);

void hwp_waits_start(struct hwp_waits *waits);

/* Sees each record of the stream; false when out of memory. */
bool hwp_waits_record(struct hwp_waits *waits, const struct hwpmu_record *record);

/* Looks at some threads, if that is due. Returns the milliseconds until it is due again. */
int hwp_waits_look(struct hwp_waits *waits);

/* Looks at all, and hands the waits so far to the backlog, with those that go on. */
void hwp_waits_flush(struct hwp_waits *waits);

/* For a thread's sample: how long it has waited for a CPU since the one before. */
uint64_t hwp_waits_take_queued(struct hwp_waits *waits, const struct hwpmu_sample *sample);

void hwp_waits_reset(struct hwp_waits *waits);

/* False when out of memory. */
bool hwp_waits_add_notes(const struct hwp_waits *waits, struct hwp_report *report);

/* wait_stack.c */

/* Gives `origin` the registers that a blocked thread shows. */
void hwp_wait_describe_origin(struct hwp_waits *waits);

/* A new wait with the thread's stack, for hwp_free(); NULL when out of memory. */
struct hwp_wait *hwp_wait_capture(struct hwp_waits *waits, const struct hwp_watched_thread *thread,
				  struct hwp_resting_place place, uint64_t now);

/* Hands its unreported time to the backlog. */
void hwp_wait_report(struct hwp_waits *waits, struct hwp_watched_thread *thread,
		     struct hwp_wait *wait);

/* parked.c */

void hwp_waits_count_crowds(struct hwp_waits *waits, uint64_t now);

/* Call it for each new wait, and for each time by which one grows. */
void hwp_wait_note_place(struct hwp_watched_thread *thread, bool is_new, uint64_t more_ns);

/* Reports and frees a wait that another has followed, unless it may yet prove to be parked. */
void hwp_wait_retire(struct hwp_waits *waits, struct hwp_watched_thread *thread);

/* Reports all of a thread's waits so far, or counts them as parked. */
void hwp_waits_settle(struct hwp_waits *waits, struct hwp_watched_thread *thread);

#endif
