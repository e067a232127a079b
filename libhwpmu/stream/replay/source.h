/* A recording as a stream's source. */
#ifndef HWP_STREAM_REPLAY_SOURCE_H
#define HWP_STREAM_REPLAY_SOURCE_H

#include "stream/stream.h"

/*
 * Sets `stream->source`, and reads the description. It takes over `input`, even on failure. `path`
 * is that file's, or NULL.
 */
int hwp_replay_source_open(struct hwpmu_stream *stream, struct hwp_held input, const char *path,
			   struct hwpmu_error *err);

#endif
