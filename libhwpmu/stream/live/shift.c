/*
 * The kernel stamps records with the machine's clock, whatever the time namespace. They are moved
 * to ours as they leave the ring, so that callbacks, the resolver and a saved file all get the
 * same.
 */
#include "stream/live/state.h"
#include "stream/records.h"

/* A reader with a small budget leaves most of a span, which is then copied again. */
#define COPY_BYTES 4096

/* In words from the start, or 0. */
static size_t time_in_body(uint32_t type)
{
	switch (type) {
	case HWP_REC_FORK:
	case HWP_REC_EXIT:
		return offsetof(struct hwp_task_record, time) / sizeof(hwp_word);
	case HWP_REC_THROTTLE:
	case HWP_REC_UNTHROTTLE:
		return offsetof(struct hwp_throttle_record, time) / sizeof(hwp_word);
	default:
		return 0;
	}
}

static void shift_word(hwp_word *record, size_t place, int64_t offset)
{
	if (place && place < hwp_header_at(record).size / sizeof(*record))
		record[place] += (uint64_t)offset;
}

static void shift_record(const struct hwp_layout *layout, hwp_word *record, int64_t offset)
{
	struct hwp_header header = hwp_header_at(record);

	if (header.type == HWP_REC_SAMPLE) {
		shift_word(record, layout->time_at, offset);
		return;
	}
	shift_word(record, time_in_body(header.type), offset);
	shift_word(record, header.size / sizeof(*record) - layout->time_from_end, offset);
}

void hwp_live_shift_times(struct hwp_live *live, struct hwp_span *span)
{
	const uint8_t *end = span->bytes + span->size;
	size_t used = 0;

	while (hwp_is_whole_record(span->bytes + used, end)) {
		size_t size = hwp_header_at(span->bytes + used).size;
		hwp_word *copy = live->spare + used / sizeof(hwp_word);

		if (used && used + size > COPY_BYTES)
			break;
		/* A ring can't be written to. A record that wrapped is in `spare` already. */
		memmove(copy, span->bytes + used, size);
		shift_record(&span->origin->layout, copy, live->clock_offset);
		used += size;
	}
	span->bytes = (const uint8_t *)live->spare;
	span->size = used;
}
