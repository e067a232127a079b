/*
 * Stacks for every page fault, which can come faster than stacks can be read. The event itself
 * copies none, so its ring keeps up. A companion samples the end of each fault with a copy, in a
 * ring that may overflow, and its sample stands in for the event's wherever there is one.
 */
#include "stream/live/state.h"

/* The places of a live sample's first words. */
enum {
	WORD_IP = 2,
	WORD_TASK,
	WORD_TIME,
	WORDS_COMPARED,
};

/* How long a fault may take, and its sample wait for the copy. */
#define FAULT_NS 2000000

/* Whether a whole sample lies at a position. */
static bool has_sample_at(const struct hwp_ring *ring, uint64_t position)
{
	struct hwp_header header;

	return hwp_ring_peek(ring, position, ring->head, &header) &&
	       header.type == HWP_REC_SAMPLE && header.size >= WORDS_COMPARED * sizeof(hwp_word);
}

static uint64_t first_word(const struct hwp_ring *ring, size_t index)
{
	return hwp_ring_word(ring, ring->tail, index);
}

static void drop_older_than(struct hwp_ring *copies, uint64_t time)
{
	struct hwp_header header;

	while (hwp_ring_peek(copies, copies->tail, copies->head, &header) &&
	       (!has_sample_at(copies, copies->tail) || first_word(copies, WORD_TIME) < time))
		hwp_ring_consume(copies, header.size);
}

static bool is_of_same_fault(const struct hwp_ring *faults, uint64_t next_fault,
			     const struct hwp_ring *copies)
{
	return first_word(copies, WORD_TASK) == first_word(faults, WORD_TASK) &&
	       first_word(copies, WORD_IP) == first_word(faults, WORD_IP) &&
	       (!has_sample_at(faults, next_fault) ||
		first_word(copies, WORD_TIME) < hwp_ring_word(faults, next_fault, WORD_TIME));
}

void hwp_copier_look(struct hwp_channel *channel)
{
	struct hwp_ring *copies = &channel->copier->ring;

	hwp_ring_look(copies);
	channel->copier_was_full = copies->head - copies->tail > copies->size / 2;
}

int hwp_copier_next(struct hwp_live *live, struct hwp_channel *channel, struct hwp_span *span,
		    struct hwpmu_error *err)
{
	struct hwp_ring *faults = &channel->ring, *copies = &channel->copier->ring, *from = faults;
	struct hwp_header header = { 0 };
	int rc;

	hwp_ring_peek(faults, faults->tail, faults->head, &header);
	if (has_sample_at(faults, faults->tail)) {
		uint64_t time = first_word(faults, WORD_TIME), next = faults->tail + header.size;

		drop_older_than(copies, time);
		if (has_sample_at(copies, copies->tail)) {
			from = is_of_same_fault(faults, next, copies) ? copies : faults;
		} else if (next == faults->head && !live->pass_is_last &&
			   !channel->copier_was_full &&
			   hwp_sys_now() < time + (uint64_t)live->clock_offset + FAULT_NS) {
			return HWP_NEXT_IDLE;
		}
	}
	rc = hwp_ring_next(from, live->spare, span, err);
	if (rc != HWP_NEXT_SPAN)
		return rc;
	span->size = hwp_header_at(span->bytes).size;
	live->present_ring = from;
	live->replaced_ring = from == copies ? faults : NULL;
	live->replaced_bytes = header.size;
	return rc;
}
