/* A window on the bytes of a recording, from a file or a pipe. */
#ifndef HWP_STREAM_REPLAY_INPUT_H
#define HWP_STREAM_REPLAY_INPUT_H

#include "core/array.h"
#include "os/held.h"

/* Twice the largest record, and small enough to stay in the cache. */
#define HWP_WINDOW_BYTES (128 << 10)

struct hwp_read_window {
	uint8_t *bytes;
	size_t start, end;
};

static inline size_t hwp_window_size(const struct hwp_read_window *window)
{
	return window->end - window->start;
}

/* Moves what is left to the front, which also aligns it. */
void hwp_window_compact(struct hwp_read_window *window);

/* A further file of records. Its offsets go on from those of the one before. */
struct hwp_input_part {
	struct hwp_held descriptor;
	uint64_t start, end;
};

struct hwp_input {
	struct hwp_held descriptor;
	bool is_file;
	uint64_t base; /* where the recording starts in a file */
	uint64_t file_size; /* from there */
	uint64_t created_at, written_at; /* a file, in nanoseconds since 1970 */
	uint64_t position; /* of the window's start */
	uint64_t limit; /* reading stops here */
	uint64_t to_skip; /* bytes before `position` that a pipe has yet to give */
	struct hwp_read_window window;
	HWP_ARRAY(struct hwp_input_part) parts;
	size_t parts_begun;
};

enum hwp_fill {
	HWP_FILL_DONE,
	HWP_FILL_WOULD_WAIT,
	HWP_FILL_AT_END,
};

/* It takes over the descriptor, even on failure. */
int hwp_input_open(struct hwp_input *input, struct hwp_held descriptor, struct hwpmu_error *err);
void hwp_input_close(struct hwp_input *input);

/* Likewise, or passes on the errno that stands in for the descriptor. Gives a bare errno. */
int hwp_input_add_part(struct hwp_input *input, struct hwp_held descriptor);
/* Drops what is left, and goes on to the next part; false if there is none. */
bool hwp_input_next_part(struct hwp_input *input);

/*
 * Reads until the window has `size` bytes. Gives an hwp_fill, or a negative errno. A wait is a
 * cancellation point, and a signal ends it.
 */
int hwp_input_fill(struct hwp_input *input, size_t size, bool may_wait, struct hwpmu_error *err);

/* Steps over bytes, which needn't be in the window. */
void hwp_input_skip(struct hwp_input *input, uint64_t size);

/* Reads and steps over bytes until `*done` is `size`. Otherwise it is like hwp_input_fill(). */
int hwp_input_read(struct hwp_input *input, void *to, size_t size, size_t *done, bool may_wait,
		   struct hwpmu_error *err);

/* For a file: reads from anywhere, apart from the window. */
int hwp_input_read_at(const struct hwp_input *input, void *to, size_t size, uint64_t offset,
		      struct hwpmu_error *err);

#endif
