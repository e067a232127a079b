/* What a live profile knows of a sample beyond what the kernel gave. */
#ifndef HWP_PROFILE_COLLECT_EXTRAS_H
#define HWP_PROFILE_COLLECT_EXTRAS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* So that a sample with its frames fits a chunk of the backlog. */
#define HWP_MAX_FRAME_BYTES (160 << 10)

/* A place in a runtime's code. `texts` has the function and the file, each with its NUL. */
struct hwp_runtime_place {
	uint32_t line;
	uint32_t flags; /* hwpmu_frame_flag bits */
	char texts[];
};

/* A place follows it, and then padding up to a whole word. */
struct hwp_packed_frame {
	uint64_t anchor;
	uint64_t place_bytes;
};

struct hwp_sample_extras {
	uint32_t state; /* an enum hwp_thread_state */
	uint32_t frame_flags; /* hwpmu_frames_flag bits */
	uint64_t queued_ns; /* for which the thread waited for a CPU, about here */
	uint64_t interpreter;
	const uint64_t *frames; /* packed, innermost first */
	size_t frame_bytes;
	const char *label; /* if set, this static text stands in for the native stack */
	bool was_unsampled; /* it is a part of what the kernel took no samples of */
};

static inline const char *hwp_place_file(const struct hwp_runtime_place *place)
{
	return place->texts + strlen(place->texts) + 1;
}

static inline size_t hwp_packed_frame_bytes(size_t place_bytes)
{
	return sizeof(struct hwp_packed_frame) + (place_bytes + 7) / 8 * 8;
}

#endif
