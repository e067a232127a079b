/* Merging runs of samples that take short turns, as busy threads do, into one buffer. */
#ifndef HWP_STREAM_SHORT_RUNS_H
#define HWP_STREAM_SHORT_RUNS_H

#include "stream/run_heap.h"

struct hwp_merge_buffer {
	hwp_word *to;
	const hwp_word *end;
	uint64_t last_time; /* of what was given out; nothing earlier is taken */
	uint64_t up_to; /* nor anything later */
};

/*
 * Moves the earliest records to `to`, while they are samples of the top run's event. It takes only
 * those of a fixed size: they can't be damaged, so no message will need their place in the file.
 * It leaves each run at least a record.
 */
void hwp_merge_short_runs(struct hwp_merge_buffer *buffer, struct hwp_run *heap, size_t count);

#endif
