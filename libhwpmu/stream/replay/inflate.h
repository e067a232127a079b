/* The records inside a recording's compressed ones: one zstd stream, cut anywhere. */
#ifndef HWP_STREAM_REPLAY_INFLATE_H
#define HWP_STREAM_REPLAY_INFLATE_H

#include "stream/replay/input.h"

/* A zeroed one has nothing to give. */
struct hwp_inflater {
	struct hwp_read_window window;
	void *decoder;
	uint8_t *packed;
	size_t packed_size, packed_used;
	uint64_t produced; /* from the present record */
	bool may_have_more;
};

/* Hands over the next compressed record's payload, once the last is used up. */
int hwp_inflater_feed(struct hwp_inflater *inflater, const uint8_t *packed, size_t size,
		      struct hwpmu_error *err);

/* Unpacks until the window has `size` bytes. Gives 1, 0 if it must be fed, or a negative errno. */
int hwp_inflater_fill(struct hwp_inflater *inflater, size_t size, struct hwpmu_error *err);

void hwp_inflater_free(struct hwp_inflater *inflater);

#endif
