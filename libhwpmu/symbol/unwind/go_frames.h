/* The sizes of frames in Go's function table, which even stripped programs keep. From Go 1.18. */
#ifndef HWP_SYMBOL_UNWIND_GO_FRAMES_H
#define HWP_SYMBOL_UNWIND_GO_FRAMES_H

#include "symbol/unwind/cursor.h"

struct hwp_go_frames {
	struct hwp_cursor table;
	uint64_t text; /* the address of the code, for a table that leaves it to the loader */
};

struct hwp_go_frame {
	uint64_t start, length; /* of the function */
	uint64_t size; /* how far the stack pointer has moved since the call */
	bool switches_stacks; /* `size` then means nothing */
	bool is_outermost;
};

/* False if the table has no function at that address. */
bool hwp_go_find_frame(const struct hwp_go_frames *frames, uint64_t address,
		       struct hwp_go_frame *out);

#endif
