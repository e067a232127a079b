#include "stream/live/ring.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "os/sys.h"

int hwp_ring_map(struct hwp_ring *ring, int fd, size_t size)
{
	size_t page_size = hwp_sys_page_size();
	void *mapping;
	/* Writable, or the kernel would overwrite what we have not read. */
	int rc = hwp_sys_mmap(page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, &mapping);

	if (rc < 0)
		return rc;
	*ring = (struct hwp_ring){ .page = mapping, .size = size };
	ring->data = (const uint8_t *)mapping +
		     (ring->page->data_offset ? ring->page->data_offset : page_size);
	ring->head = ring->tail = ring->summed = ring->page->data_tail;
	return 0;
}

void hwp_ring_unmap(struct hwp_ring *ring)
{
	if (ring->page)
		hwp_sys_munmap(ring->page, hwp_sys_page_size() + ring->size);
	ring->page = NULL;
}

static int drop_damaged(struct hwp_ring *ring, struct hwp_header header, struct hwpmu_error *err)
{
	uint64_t unread = ring->head - ring->tail;

	ring->tail = ring->head;
	hwp_ring_consume(ring, 0);
	return hwp_fail_data(err,
			     "a record in the ring claims %u of the %" PRIu64
			     " unread bytes, which were all dropped",
			     header.size, unread);
}

int hwp_ring_next(struct hwp_ring *ring, hwp_word *spare, struct hwp_span *span,
		  struct hwpmu_error *err)
{
	while (ring->tail != ring->head) {
		uint64_t unread = ring->head - ring->tail;
		size_t offset = (size_t)(ring->tail & (ring->size - 1));
		size_t before_end = ring->size - offset;
		struct hwp_header header = { 0 };

		if (offset % sizeof(hwp_word) == 0)
			header = hwp_header_at(ring->data + offset);
		if (unread > ring->size || header.size < sizeof(header) || header.size > unread ||
		    header.size % sizeof(hwp_word))
			return drop_damaged(ring, header, err);
		if (header.type >= HWP_REC_FIRST_TOOL) {
			hwp_ring_consume(ring, header.size);
			continue;
		}
		span->bytes = ring->data + offset;
		span->size = (size_t)HWP_MIN(unread, before_end);
		if (header.size > before_end) {
			memcpy(spare, span->bytes, before_end);
			memcpy((uint8_t *)spare + before_end, ring->data, header.size - before_end);
			span->bytes = (const uint8_t *)spare;
			span->size = header.size;
		}
		return HWP_NEXT_SPAN;
	}
	return HWP_NEXT_IDLE;
}
