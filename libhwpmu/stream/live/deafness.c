/* Telling resolvers of the times in which mappings may have gone unreported. */
#include "stream/live/state.h"

/* A mapping with a long path, and the record of a loss before it. */
#define ROOM_FOR_RECORD 512

void hwp_live_turn_deaf(struct hwp_live *live, uint64_t since)
{
	if (live->deafness.is_lasting)
		return;
	live->deafness.is_lasting = live->deafness.is_untold = true;
	live->deafness.since = since;
}

static uint64_t time_of_last_record(const struct hwp_live *live, const struct hwp_ring *ring,
				    uint64_t head)
{
	size_t from_end = live->events[live->event_count - 1].origin->layout.time_from_end;
	struct hwp_header header;
	uint64_t time = 0;

	for (uint64_t at = ring->tail; hwp_ring_peek(ring, at, head, &header); at += header.size)
		time = hwp_ring_word(ring, at, header.size / sizeof(hwp_word) - from_end) +
		       (uint64_t)live->clock_offset;
	return time;
}

/* The kernel tells of a loss only with the next record, which may come after many samples. */
void hwp_live_mind_overflow(struct hwp_live *live, const struct hwp_ring *ring)
{
	struct hwp_deafness *deafness = &live->deafness;
	uint64_t head = hwp_ring_head(ring), since;

	if (head - ring->tail + ROOM_FOR_RECORD <= ring->size)
		return;
	since = time_of_last_record(live, ring, head);
	deafness->full_since = deafness->full_until ? HWP_MIN(deafness->full_since, since) : since;
	deafness->full_until = hwp_sys_now();
}

static int tell(struct hwp_live *live, uint64_t since, uint64_t until, struct hwpmu_error *err)
{
	const struct hwpmu_record record = hwp_record_of_gap(since, until);
	int rc = 0;

	for (struct hwp_observer *each = live->stream->observers; rc >= 0 && each;
	     each = each->next)
		rc = each->record(each, &record, err);
	return rc;
}

int hwp_live_tell_of_deafness(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_deafness *deafness = &live->deafness;
	int rc = deafness->is_untold ? tell(live, deafness->since, UINT64_MAX, err) : 0;

	if (rc >= 0 && deafness->full_until)
		rc = tell(live, deafness->full_since, deafness->full_until, err);
	if (rc < 0)
		return rc;
	deafness->is_untold = false;
	deafness->full_until = 0;
	return 0;
}
