/* The kernel's ring of records, as its one reader sees it. */
#ifndef HWP_STREAM_LIVE_RING_H
#define HWP_STREAM_LIVE_RING_H

#include "stream/source.h"

struct hwp_ring {
	struct hwp_control_page *page; /* NULL when it is not mapped */
	const uint8_t *data;
	size_t size;
	uint64_t head; /* as of the last look */
	uint64_t tail;
	uint64_t summed; /* how far it was read ahead of the delivery */
};

/* `size` is a power of two pages. Gives 0 or a negative errno. */
int hwp_ring_map(struct hwp_ring *ring, int fd, size_t size);
void hwp_ring_unmap(struct hwp_ring *ring);

static inline uint64_t hwp_ring_head(const struct hwp_ring *ring)
{
	/* Acquire: the records are read only after the head that covers them. */
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static inline void hwp_ring_look(struct hwp_ring *ring)
{
	ring->head = hwp_ring_head(ring);
}

/* A word of the record at an aligned position, wherever it wraps. */
static inline uint64_t hwp_ring_word(const struct hwp_ring *ring, uint64_t position, size_t index)
{
	return *(const hwp_word *)(ring->data +
				   ((position + index * sizeof(hwp_word)) & (ring->size - 1)));
}

/* False unless a whole record lies between `position` and `head`. */
static inline bool hwp_ring_peek(const struct hwp_ring *ring, uint64_t position, uint64_t head,
				 struct hwp_header *out)
{
	if (position == head || head - position > ring->size || position % sizeof(hwp_word))
		return false;
	*out = hwp_header_at(ring->data + (position & (ring->size - 1)));
	return out->size && out->size <= head - position && out->size % sizeof(hwp_word) == 0;
}

static inline void hwp_ring_consume(struct hwp_ring *ring, size_t size)
{
	ring->tail += size;
	/* Release: the kernel may overwrite the records only after they were read. */
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/*
 * Gives HWP_NEXT_SPAN, or HWP_NEXT_IDLE at the head. A record that wraps is put together in
 * `spare`. After damage the ring is emptied, since no later record can be found.
 */
int hwp_ring_next(struct hwp_ring *ring, hwp_word *spare, struct hwp_span *span,
		  struct hwpmu_error *err);

#endif
