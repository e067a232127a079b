/* Opening a live stream on events that are already encoded: the door for the sampling units. */
#ifndef HWP_STREAM_LIVE_H
#define HWP_STREAM_LIVE_H

#include "event/event.h"
#include "stream/options.h"

/* What a profile asks of its own stream. */
enum hwp_live_extra {
	/* Sample faster while tasks are short. Only for the default rate, and without groups. */
	HWP_LIVE_ADAPTS_RATE = 1 << 0,
	/* Use a thread for the open, so that the host's prctl() can't switch the events. */
	HWP_LIVE_HAS_NO_OWNER = 1 << 1,
	/* For one precise event: fail if its unit is taken, and go on without it if it is later. */
	HWP_LIVE_HAS_STANDBY = 1 << 2,
	/* Wake the reader at each sample that raises no signal. */
	HWP_LIVE_IS_PROMPT = 1 << 3,
	/* See HWPMU_RUNTIME_SIGTRAP. */
	HWP_LIVE_SIGNALS = 1 << 4,
};

/*
 * An event's own period and sample_type add to the options; its branch_sample_type and precise_ip
 * are kept. Unless its privilege is given, it gets the exclude bits of the flags; with no such flag
 * it is narrowed to user space, with a note, where the kernel is refused.
 */
struct hwp_live_request {
	struct hwpmu_sampler_opts opts; /* only the shared ones, and already checked */
	const struct hwp_event *events;
	size_t event_count;
	/* For a unit with no counting mode: estimate what was not observed from CPU time. */
	bool cannot_count;
	uint32_t extras; /* hwp_live_extra bits */
	/* What the unit adjusted before it asked. */
	bool narrowed;
	const char *const *notes;
	size_t note_count;
};

int hwp_live_open(struct hwpmu_context *ctx, const struct hwp_live_request *request,
		  struct hwpmu_stream **out, struct hwpmu_error *err);

/*
 * Streams that follow children raise signals only if a binding has promised to announce each new
 * process, just before it is made. Both are safe from any thread.
 */
void hwp_promise_to_announce_children(void);
void hwp_announce_child(void);
/* Switches the signals of all streams off, at once and for good. `why` must last. */
void hwp_renounce_signals(const char *why);
const char *hwp_why_signals_are_renounced(void);

/* hwpmu_open_sampler(), with hwp_live_extra bits. */
int hwp_open_sampler(struct hwpmu_context *ctx, const struct hwpmu_sampler_opts *opts,
		     uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err);

#endif
