#include "symbol/unwind/go_frames.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define SIGNAL_ENTRY "runtime.sigtramp"

/* Offsets in the table's header, on a 64-bit machine, and in a function's record. */
enum {
	HEADER_QUANTUM = 6,
	HEADER_WORD_SIZE = 7,
	HEADER_COUNT = 8,
	HEADER_TEXT = 24,
	HEADER_NAMES = 32,
	HEADER_VALUES = 56,
	HEADER_FUNCTIONS = 64,
	FUNCTION_NAME = 4,
	FUNCTION_SIZES = 16,
	FUNCTION_FLAGS_1_18 = 37,
	FUNCTION_FLAGS_1_20 = 41,
};

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
};

static struct hwp_cursor from(struct hwp_cursor cursor, uint64_t offset)
{
	hwp_take_part(&cursor, offset);
	return cursor;
}

static uint64_t field(struct hwp_cursor cursor, uint64_t offset, unsigned size)
{
	cursor = from(cursor, offset);
	return hwp_take_unsigned(&cursor, size);
}

/* The sizes are runs: each a change, with its sign in the lowest bit, and a length of code. */
static bool find_size(struct hwp_cursor runs, uint64_t quantum, uint64_t offset, uint64_t *out)
{
	uint64_t size = UINT64_MAX, end = 0;

	do {
		uint64_t change = hwp_take_uleb(&runs);

		if (runs.failed || !change)
			return false;
		size += change & 1 ? ~(change >> 1) : change >> 1;
		end += hwp_take_uleb(&runs) * quantum;
	} while (end <= offset);
	*out = size;
	return true;
}

/* Go calls it a top frame, but frame pointers lead on from it, to what was interrupted. */
static bool is_signal_entry(struct hwp_cursor table, struct hwp_cursor function)
{
	struct hwp_cursor name =
		from(from(table, field(table, HEADER_NAMES, 8)), field(function, FUNCTION_NAME, 4));

	name = hwp_take_part(&name, strlen(SIGNAL_ENTRY));
	return !name.failed && memcmp(name.at, SIGNAL_ENTRY, strlen(SIGNAL_ENTRY)) == 0;
}

bool hwp_go_find_frame(const struct hwp_go_frames *frames, uint64_t address,
		       struct hwp_go_frame *out)
{
	struct hwp_cursor table = frames->table, functions, function, runs;
	uint64_t magic, text, low = 0, high, flags, first, next;

	if (!table.at)
		return false;
	magic = field(table, 0, 4);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || field(table, HEADER_WORD_SIZE, 1) != 8)
		return false;
	text = field(table, HEADER_TEXT, 8);
	text = text ? text : frames->text;
	functions = from(table, field(table, HEADER_FUNCTIONS, 8));
	for (high = (uint32_t)field(table, HEADER_COUNT, 8); low + 1 < high;) {
		uint64_t middle = (low + high) / 2;

		*(field(functions, 8 * middle, 4) <= address - text ? &low : &high) = middle;
	}
	first = field(functions, 8 * low, 4);
	next = field(functions, 8 * low + 8, 4);
	if (address - text < first || address - text >= next)
		return false;
	function = from(functions, field(functions, 8 * low + 4, 4));
	flags = field(function, magic == MAGIC_1_18 ? FUNCTION_FLAGS_1_18 : FUNCTION_FLAGS_1_20, 1);
	*out = (struct hwp_go_frame){
		.start = text + first,
		.length = next - first,
		.switches_stacks = flags & FLAG_WRITES_SP,
		.is_outermost = (flags & FLAG_TOP_FRAME) && !is_signal_entry(table, function),
	};
	runs = from(from(table, field(table, HEADER_VALUES, 8)),
		    field(function, FUNCTION_SIZES, 4));
	return field(function, FUNCTION_SIZES, 4) &&
	       find_size(runs, field(table, HEADER_QUANTUM, 1), address - out->start, &out->size);
}
