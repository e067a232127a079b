/* What the layers above need of a stream, beyond its public calls. */
#ifndef HWP_STREAM_OBSERVE_H
#define HWP_STREAM_OBSERVE_H

#include <hwpmu/stream.h>

#include "core/compiler.h"

/*
 * Sees each record before the user's callback does. In a live stream the records that precede a
 * sample are delivered before it, but later ones may be too, and in any order among themselves.
 */
struct hwp_observer {
	/* A negative errno, with `err` set, fails the delivery. */
	int (*record)(struct hwp_observer *self, const struct hwpmu_record *record,
		      struct hwpmu_error *err);
	/* The stream is being closed, and has dropped the observer. */
	void (*closing)(struct hwp_observer *self);
	/* Optional: a delivery is over. */
	void (*delivered)(struct hwp_observer *self);
	/* Optional: the background thread ends, on request or not. */
	void (*background_ended)(struct hwp_observer *self);
	struct hwp_observer *next;
};

/* For observers alone: mappings may have gone unreported in that time, which may have no end. */
static inline struct hwpmu_record hwp_record_of_gap(uint64_t since, uint64_t until)
{
	return (struct hwpmu_record){ HWPMU_RECORD_LOST, HWPMU_RECORD_NOT_SAMPLES, since,
				      .length = until - HWP_MIN(since, until), .name = "" };
}

/* -EBUSY once delivery has begun, since the observer would have missed mappings. */
int hwp_stream_observe(struct hwpmu_stream *stream, struct hwp_observer *observer,
		       struct hwpmu_error *err);
void hwp_stream_unobserve(struct hwpmu_stream *stream, struct hwp_observer *observer);

struct hwpmu_context *hwp_stream_context(const struct hwpmu_stream *stream);

/* When a recording's file last changed, in nanoseconds since 1970; 0 for a pipe, and when live. */
uint64_t hwp_stream_written_at(const struct hwpmu_stream *stream);
/* The same for when it was made, if its file system says. */
uint64_t hwp_stream_created_at(const struct hwpmu_stream *stream);

/* What a profile's recorder has added to a recording, as far as that is read; else empty. */
const struct hwp_text *hwp_stream_annex(const struct hwpmu_stream *stream);

/* Whether its target's exec starts it, so that starting it now would be too soon. */
bool hwp_stream_starts_at_exec(const struct hwpmu_stream *stream);

/* Reports a fallback or an adjustment: a note, a log line, and these hwpmu_stream_flag bits. */
int hwp_stream_add_note(struct hwpmu_stream *stream, uint32_t flags, struct hwpmu_error *err,
			const char *format, ...) HWP_PRINTF(4, 5);

#define HWP_UNKNOWN_TIME UINT64_MAX

/* How much of a live target the samples cover, as of the last hwpmu_stream_get_stats(). */
struct hwp_coverage {
	uint64_t cpu_ns; /* that the target used while it was sampled; or HWP_UNKNOWN_TIME */
	uint64_t switched_off_ns; /* what it used beyond that, since prctl() stopped the events */
	uint64_t within_a_period; /* of the unobserved samples: their tasks stopped too soon */
	bool lacks_cpu; /* one came online after the open, and has no events */
};

struct hwp_coverage hwp_stream_coverage(const struct hwpmu_stream *stream);
/* The events of an origin that no sample stands for, with those of lost samples. */
uint64_t hwp_stream_unsampled_events(const struct hwpmu_stream *stream, size_t origin);

/* The target, if it is a process without its children; else 0. */
int hwp_stream_childless_process(const struct hwpmu_stream *stream);

/* For a callback: whether samples with stacks are about to be lost, unless it hurries. */
bool hwp_stream_is_behind(const struct hwpmu_stream *stream);

/* Filters out the samples of one more thread, which works for the background thread. */
void hwp_stream_leave_out_thread(struct hwpmu_stream *stream, int tid);

bool hwp_stream_owns_thread(const struct hwpmu_stream *stream, uint32_t tid);

/* For a callback: has the background thread deliver again within this time; 0 for the usual. */
void hwp_stream_limit_wait(struct hwpmu_stream *stream, int milliseconds);

bool hwp_stream_wakes_at_each_sample(const struct hwpmu_stream *stream);

/* Whether this process's samples raise SIGTRAP now; and the last reason why not, or NULL. */
bool hwp_stream_sends_signals(const struct hwpmu_stream *stream);
const char *hwp_stream_why_no_signals(const struct hwpmu_stream *stream);

/*
 * For a thread that is left out, after some work: its CPU time since `*counted_ns`, which this
 * moves on, is not the target's. Safe without the lock.
 */
void hwp_stream_discount_thread(struct hwpmu_stream *stream, uint64_t *counted_ns);

/* Keeps the background thread out of its callbacks. It nests. */
void hwp_stream_lock(struct hwpmu_stream *stream);
void hwp_stream_unlock(struct hwpmu_stream *stream);

/* Delivers what is there to the background thread's callback, but on the calling thread. */
int hwp_stream_flush(struct hwpmu_stream *stream, struct hwpmu_error *err);

#endif
