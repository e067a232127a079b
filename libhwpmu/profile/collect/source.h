/* Where a profile's samples come from: the stream, and which of its events count. */
#ifndef HWP_PROFILE_COLLECT_SOURCE_H
#define HWP_PROFILE_COLLECT_SOURCE_H

#include <hwpmu/profile.h>

#include "core/array.h"

/* Opens a stopped stream on the event in the options, or else on the best one here. Close it after
 * a failure too. */
int hwp_source_open(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
		    struct hwpmu_stream **out, struct hwpmu_error *err);

bool hwp_source_copies_stacks(const struct hwpmu_stream *stream);

bool hwp_counts_faults(uint32_t type, uint64_t config);

enum hwp_event_role {
	HWP_EVENT_LEFT_OUT,
	HWP_EVENT_COUNTED,
	HWP_EVENT_ADDRESSED, /* its `addr` holds, though it reports no memory access */
};

/* Events don't add up, so a profile takes one; with its twins on a hybrid CPU's other cores. */
struct hwp_source {
	HWP_ARRAY(uint8_t) roles; /* by origin */
	char name[128];
	char imprecise_name[128]; /* for when the samples belie a request for precision */
	const char *unit;
	uint32_t flags; /* hwpmu_summary_flag bits */
};

/* `wanted` is an event's name, or NULL for the first. */
int hwp_source_choose(struct hwp_source *source, const struct hwpmu_stream *stream,
		      const char *wanted, struct hwpmu_error *err);

/* precision.c */

/* Removes the modifiers p and P from an event's name. */
void hwp_drop_precision(char *name);

/* Adds the name, unit and flags to a summary that has its count of samples. */
void hwp_source_summarize(const struct hwp_source *source, uint64_t exact_samples,
			  struct hwpmu_profile_summary *summary);

#endif
