#include "stream/short_runs.h"

/* A run's place, kept in registers. It is at a sample of this size. */
struct cursor {
	const uint8_t *at, *end;
	uint64_t time;
	size_t size;
};

HWP_INLINE bool is_sound_sample(const uint8_t *at, const uint8_t *end, size_t head_bytes)
{
	return hwp_is_whole_record(at, end) && hwp_header_at(at).type == HWP_REC_SAMPLE &&
	       hwp_header_at(at).size >= head_bytes;
}

HWP_INLINE bool enter(struct cursor *cursor, const struct hwp_run *run,
		      const struct hwp_origin *origin)
{
	if (!run->bytes || run->origin != origin)
		return false;
	*cursor = (struct cursor){ run->bytes + run->used, run->bytes + run->size, run->time };
	if (!is_sound_sample(cursor->at, cursor->end, origin->layout.head_bytes))
		return false;
	cursor->size = hwp_header_at(cursor->at).size;
	return true;
}

HWP_INLINE void leave(struct hwp_merge_buffer *buffer, struct hwp_run *run,
		      const struct cursor *cursor)
{
	uint32_t used = (uint32_t)(cursor->at - run->bytes);

	buffer->bytes += used - run->used;
	run->used = used;
	run->time = cursor->time;
}

/* The sample after it must be there too, since that gives the run's next time. */
HWP_INLINE bool take(const hwp_word **to, struct cursor *cursor, uint64_t up_to,
		     const struct hwp_layout *layout)
{
	const uint8_t *next = cursor->at + cursor->size;

	if (cursor->time > up_to)
		return false;
	if (HWP_UNLIKELY((size_t)(cursor->end - next) < cursor->size ||
			 *(const hwp_word *)next != *(const hwp_word *)cursor->at)) {
		if (!is_sound_sample(next, cursor->end, layout->head_bytes))
			return false;
		cursor->size = hwp_header_at(next).size;
	}
	*to = (const hwp_word *)cursor->at;
	cursor->at = next;
	cursor->time = ((const hwp_word *)next)[layout->time_at];
	return true;
}

/* The time of the third run, when the first is the top and the second is one of its children. */
static uint64_t third_time(const struct hwp_run *heap, size_t count, size_t second)
{
	size_t sibling = 3 - second, child = hwp_runs_first_child(heap, count, second);

	return HWP_MIN(sibling < count ? heap[sibling].time : UINT64_MAX,
		       child ? heap[child].time : UINT64_MAX);
}

/* Merges the two earliest runs, without the heap, until a third has its turn. */
static bool merge_pair(struct hwp_merge_buffer *buffer, struct hwp_run *heap, size_t count,
		       const struct hwp_origin *origin)
{
	const struct hwp_layout layout = origin->layout;
	size_t second = hwp_runs_first_child(heap, count, 0);
	bool top_is_older = heap[0].number < heap[second].number;
	struct hwp_run *older = &heap[top_is_older ? 0 : second];
	struct hwp_run *newer = &heap[top_is_older ? second : 0];
	uint64_t third = third_time(heap, count, second);
	uint64_t up_to = HWP_MIN(buffer->up_to, third - 1);
	const hwp_word **to = buffer->to, **end = buffer->end;
	struct cursor a, b;

	if (!third || heap[0].time < buffer->last_time || !enter(&a, older, origin) ||
	    !enter(&b, newer, origin))
		return false;
	while (to < end &&
	       (a.time <= b.time ? take(to, &a, up_to, &layout) : take(to, &b, up_to, &layout)))
		to++;
	if (to == buffer->to)
		return false;
	leave(buffer, older, &a);
	leave(buffer, newer, &b);
	hwp_runs_sift_down(heap, count, second);
	hwp_runs_sift_down(heap, count, 0);
	buffer->to = to;
	buffer->last_time = to[-1][layout.time_at];
	return true;
}

void hwp_merge_short_runs(struct hwp_merge_buffer *buffer, struct hwp_run *heap, size_t count)
{
	const struct hwp_origin *origin = heap[0].origin;

	if (count < 2 || !origin || !origin->layout.time_at)
		return;
	while (merge_pair(buffer, heap, count, origin))
		continue;
}
