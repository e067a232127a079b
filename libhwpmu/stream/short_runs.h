/* Merging runs of samples that take short turns, as busy threads do, into one list. */
#ifndef HWP_STREAM_SHORT_RUNS_H
#define HWP_STREAM_SHORT_RUNS_H

#include "stream/run_heap.h"

struct hwp_merge_buffer {
	const hwp_word **to, **end;
	size_t bytes; /* of the listed samples */
	uint64_t last_time; /* of what was given out; nothing earlier is taken */
	uint64_t up_to; /* nor anything later */
};

/*
 * Lists the earliest records at `to`, while they are samples of the top run's event. It leaves each
 * run at least a record, so the samples stay where they are until the run is next read.
 */
void hwp_merge_short_runs(struct hwp_merge_buffer *buffer, struct hwp_run *heap, size_t count);

#endif
