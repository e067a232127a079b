#include "stream/short_runs.h"

/* A run's place, kept in registers. */
struct cursor {
	const hwp_word *at, *end;
	uint64_t time;
};

static struct cursor strand_of(const struct hwp_run *run)
{
	return (struct cursor){ (const hwp_word *)(run->bytes + run->used),
				(const hwp_word *)(run->bytes + run->size), run->time };
}

static void put_back(struct hwp_run *run, const struct cursor *cursor)
{
	run->used = (uint32_t)((const uint8_t *)cursor->at - run->bytes);
	run->time = cursor->time;
}

HWP_INLINE bool is_sample_of(const hwp_word *record, size_t words)
{
	struct hwp_header header = hwp_header_at(record);

	return header.type == HWP_REC_SAMPLE && header.size == words * sizeof(*record);
}

/* The sample after it must be there too, since that gives the run's next time. */
HWP_INLINE bool take(struct hwp_merge_buffer *buffer, struct cursor *cursor, size_t words,
		     size_t time_at)
{
	const hwp_word *from = cursor->at;

	if (cursor->time > buffer->up_to || cursor->time < buffer->last_time ||
	    (size_t)(buffer->end - buffer->to) < words ||
	    (size_t)(cursor->end - from) < 2 * words || !is_sample_of(from, words) ||
	    !is_sample_of(from + words, words))
		return false;
	for (size_t i = 0; i < words; i++)
		*buffer->to++ = from[i];
	buffer->last_time = cursor->time;
	cursor->at += words;
	cursor->time = cursor->at[time_at];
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
	const size_t words = origin->layout.fixed_bytes / sizeof(hwp_word);
	const size_t time_at = origin->layout.time_at;
	size_t second = hwp_runs_first_child(heap, count, 0);
	bool top_is_older = heap[0].number < heap[second].number;
	struct hwp_run *older = &heap[top_is_older ? 0 : second];
	struct hwp_run *newer = &heap[top_is_older ? second : 0];
	uint64_t third = third_time(heap, count, second);
	struct hwp_merge_buffer pair = *buffer;
	struct cursor a, b;

	if (!third || !older->bytes || !newer->bytes || older->origin != origin ||
	    newer->origin != origin)
		return false;
	pair.up_to = HWP_MIN(pair.up_to, third - 1);
	a = strand_of(older);
	b = strand_of(newer);
	while (a.time <= b.time ? take(&pair, &a, words, time_at) : take(&pair, &b, words, time_at))
		continue;
	if (pair.to == buffer->to)
		return false;
	put_back(older, &a);
	put_back(newer, &b);
	hwp_runs_sift_down(heap, count, second);
	hwp_runs_sift_down(heap, count, 0);
	buffer->to = pair.to;
	buffer->last_time = pair.last_time;
	return true;
}

void hwp_merge_short_runs(struct hwp_merge_buffer *buffer, struct hwp_run *heap, size_t count)
{
	const struct hwp_origin *origin = heap[0].origin;

	if (count < 2 || !origin || !origin->layout.fixed_bytes)
		return;
	while (merge_pair(buffer, heap, count, origin))
		continue;
}
