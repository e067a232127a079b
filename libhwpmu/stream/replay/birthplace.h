/*
 * perf describes its machine last, so the recording of a killed one does not say where it was made.
 * Its mappings can show that it was here.
 */
#ifndef HWP_STREAM_REPLAY_BIRTHPLACE_H
#define HWP_STREAM_REPLAY_BIRTHPLACE_H

#include "stream/stream.h"

struct hwp_birthplace {
	unsigned tries_left;
	bool is_of_another_boot;
};

/* For such a recording; a zeroed one is never looked into. */
void hwp_birthplace_begin(struct hwp_birthplace *search, struct hwpmu_stream *stream);

/* Describes this machine as the stream's, once a record has shown that it is; then gives 1. */
int hwp_birthplace_see(struct hwp_birthplace *search, struct hwpmu_stream *stream,
		       const struct hwpmu_record *record, struct hwpmu_error *err);

#endif
