/*
 * Each ring is already in order, so the input is cut into runs of rising time, and a heap merges
 * them. A run that can be read again is held as its place in the file until its turn comes.
 */
#include "stream/order.h"

#include <inttypes.h>

#include "stream/dispatch.h"
#include "stream/short_runs.h"

/* A run ends at the first record past this size. */
#define RUN_BYTES (64 << 10)
/* Past this, runs that can be read again are not kept in memory. */
#define KEEP_BYTES (4 << 20)
/* Nor, past the first, are runs of the second size: a read is cheaper than two copies. */
#define KEEP_LONG_BYTES (256 << 10)
#define LONG_RUN_BYTES (16 << 10)
/* Such records, which have stacks, are cheaper to read again than to keep in fresh memory. */
#define LARGE_RECORD_BYTES 2048
#define LARGE_RUN_BYTES (96 << 10)
#define ALLOCATION_OVERHEAD 32
/* Runs that take turns within this many bytes are merged into one list, of at most the second. */
#define SHORT_TURN_BYTES 1024
#define MERGED_SAMPLES 512

struct order {
	struct hwp_source base;
	struct hwpmu_stream *stream;
	HWP_ARRAY(struct hwp_run) heap;
	uint64_t held_bytes, max_bytes;
	uint64_t run_count;

	/* The run being gathered, in `staging` unless it stays in the file. */
	struct hwp_run open;
	size_t open_limit;
	uint64_t open_time;
	uint8_t *staging;

	struct hwp_span merged; /* what is left of it, in `merge_space` */
	const hwp_word *merge_space[MERGED_SAMPLES];

	uint64_t newest; /* of all that came in */
	uint64_t newest_at_round;
	uint64_t release_up_to;
	uint64_t released; /* the time of the last record given out */
	uint64_t given_since_round;
	size_t given_size; /* of the span that is out */
	const uint8_t *given_last; /* its last record */
	bool releasing;
	int ending; /* what to report once the heap is empty: the end, or a failure */
	struct hwpmu_error failure;
};

/* 0 for a record without a time, or a damaged one, which the decoder will report. */
HWP_INLINE uint64_t time_of(const struct order *order, const struct hwp_origin *origin,
			    const uint8_t *at)
{
	const hwp_word *record = (const hwp_word *)at;
	struct hwp_header header = hwp_header_at(at);
	uint32_t words = header.size / sizeof(*record);
	uint32_t place;

	if (!origin && !(origin = hwp_origin_of(&order->stream->description, record)))
		return 0;
	place = header.type == HWP_REC_SAMPLE ? origin->layout.time_at
					      : words - origin->layout.time_from_end;
	return place && place < words ? record[place] : 0;
}

static int hold(struct order *order, size_t size, uint8_t **out, struct hwpmu_error *err)
{
	uint64_t index_bytes = (order->heap.count + 1) * sizeof(struct hwp_run);

	if (order->held_bytes + index_bytes + size > order->max_bytes) {
		hwp_error_set(err, -E2BIG, HWPMU_REASON_LIMIT,
			      "putting it in time order takes more than the limit of %" PRIu64
			      " KiB",
			      order->max_bytes >> 10);
		hwp_remedy(err, "ask for arrival order, raise max_buffer_bytes, or read from an "
				"uncompressed file");
		return -E2BIG;
	}
	*out = size ? hwp_malloc(size) : NULL;
	if (size && !*out)
		return hwp_fail_memory(err);
	order->held_bytes += size ? size + ALLOCATION_OVERHEAD : 0;
	return 0;
}

static int close_run(struct order *order, struct hwpmu_error *err)
{
	struct hwp_run run = order->open;
	int rc;

	if (!run.size)
		return 0;
	if (!HWP_RESERVE(&order->heap, order->heap.count + 1))
		return hwp_fail_memory(err);
	rc = hold(order, order->open.bytes ? run.size : 0, &run.bytes, err);
	if (rc < 0)
		return rc;
	if (run.bytes)
		memcpy(run.bytes, order->staging, run.size);
	order->heap.items[order->heap.count] = run;
	hwp_runs_sift_up(order->heap.items, order->heap.count++);
	order->open.size = 0;
	return 0;
}

static struct hwp_origin *sole_origin(const struct order *order, const struct hwp_span *span)
{
	const struct hwp_description *description = &order->stream->description;

	return description->origins.count == 1 ? description->origins.items[0] : span->origin;
}

static bool continues_run(const struct order *order, const struct hwp_span *span, uint64_t time)
{
	const struct hwp_run *open = &order->open;
	uint64_t next = open->offset == HWP_NO_OFFSET ? HWP_NO_OFFSET : open->offset + open->size;

	return open->size && open->size < order->open_limit && time >= order->open_time &&
	       open->origin == sole_origin(order, span) && span->offset == next &&
	       (open->bytes || span->can_read_again);
}

/*
 * Steps over the samples that follow the one at `at` with its size, while their time rises from
 * `*time` to at most `limit`. Returns the last of them, and its time.
 */
HWP_INLINE const uint8_t *skip_alike(const struct hwp_origin *origin, const uint8_t *at,
				     const uint8_t *end, uint64_t *time, uint64_t limit)
{
	const struct hwp_header header = hwp_header_at(at);
	const uint64_t shape = hwp_shape_of(HWP_REC_SAMPLE, header.size);
	const size_t size = header.size, time_at = origin ? origin->layout.time_at : 0;
	uint64_t last = *time;

	if (!time_at || time_at >= size / sizeof(hwp_word))
		return at;
	for (end -= size; end - at >= (ptrdiff_t)size && hwp_has_shape(at + size, shape);
	     at += size) {
		uint64_t next = ((const hwp_word *)(at + size))[time_at];

		if (next < last || next > limit)
			break;
		last = next;
	}
	*time = last;
	return at;
}

/* Takes the span's first records, as long as their time rises. */
static int gather(struct order *order, const struct hwp_span *span, struct hwpmu_error *err)
{
	struct hwp_origin *origin = sole_origin(order, span);
	const uint8_t *at = span->bytes, *end = at + span->size;
	uint64_t time = time_of(order, origin, at), last;
	struct hwp_run *open = &order->open;
	const uint8_t *full;
	size_t taken;

	if (!continues_run(order, span, time)) {
		bool is_large =
			span->can_read_again && hwp_header_at(at).size >= LARGE_RECORD_BYTES;
		bool stays_in_file =
			is_large || (span->can_read_again && order->held_bytes > KEEP_BYTES);
		int rc = close_run(order, err);

		if (rc < 0)
			return rc;
		order->open_limit = is_large ? LARGE_RUN_BYTES : RUN_BYTES;
		*open = (struct hwp_run){ time, order->run_count++, span->offset,
					  stays_in_file ? NULL : order->staging, origin };
	}
	full = at + HWP_MIN(span->size, order->open_limit - open->size);
	do {
		last = time;
		at = skip_alike(origin, at, full, &last, UINT64_MAX);
		at += hwp_header_at(at).size;
	} while (at < full && hwp_is_whole_record(at, end) &&
		 (time = time_of(order, origin, at)) >= last);

	taken = (size_t)(at - span->bytes);
	if (span->can_read_again && open->size + taken >= LONG_RUN_BYTES &&
	    order->held_bytes > KEEP_LONG_BYTES)
		open->bytes = NULL;
	if (open->bytes)
		memcpy(order->staging + open->size, span->bytes, taken);
	open->size += (uint32_t)taken;
	order->open_time = last;
	/* perf marks a record that has no time with all ones. */
	if (last != UINT64_MAX)
		order->newest = HWP_MAX(order->newest, last);
	order->stream->source->ops->consume(order->stream->source, taken);
	return 0;
}

static int load(struct order *order, struct hwp_run *run, struct hwpmu_error *err)
{
	struct hwp_source *source = order->stream->source;
	uint8_t *bytes;
	int rc = hold(order, run->size, &bytes, err);

	if (rc < 0)
		return rc;
	rc = source->ops->read_again(source, bytes, run->size, run->offset, err);
	if (rc < 0) {
		order->held_bytes -= run->size + ALLOCATION_OVERHEAD;
		hwp_free(bytes);
		return rc;
	}
	run->bytes = bytes;
	return 0;
}

/* A span for every few samples would cost more than listing them. False if none can be merged. */
static bool merge_short_runs(struct order *order)
{
	struct hwp_merge_buffer buffer = { .to = order->merge_space,
					   .end = order->merge_space +
						  HWP_LENGTH(order->merge_space),
					   .last_time = order->released,
					   .up_to = order->release_up_to };
	struct hwp_origin *origin = order->heap.items[0].origin;

	hwp_merge_short_runs(&buffer, order->heap.items, order->heap.count);
	order->merged = (struct hwp_span){
		.bytes = (const uint8_t *)order->merge_space,
		.size = (size_t)(buffer.to - order->merge_space) * sizeof(*buffer.to),
		.origin = origin,
		.offset = HWP_NO_OFFSET,
		.is_list = true,
	};
	order->released = buffer.last_time;
	order->given_since_round += buffer.bytes;
	return order->merged.size > 0;
}

/* Gives the earliest run's records, up to where another run or the release limit comes first. */
static int give(struct order *order, struct hwp_span *span, struct hwpmu_error *err)
{
	struct hwp_run *run = &order->heap.items[0];
	size_t rival_at = hwp_runs_first_child(run, order->heap.count, 0);
	const struct hwp_run *rival = rival_at ? &run[rival_at] : NULL;
	uint64_t limit = order->release_up_to, time = run->time;
	bool is_late = time < order->released;
	const uint8_t *first, *last, *at, *end;
	int rc = run->bytes ? 0 : load(order, run, err);

	if (rc < 0)
		return rc;
	if (rival)
		limit = HWP_MIN(limit, rival->time - (rival->number < run->number));
	first = at = run->bytes + run->used;
	end = run->bytes + run->size;
	if (!hwp_is_whole_record(at, end))
		return hwp_fail(err, -ESTALE, HWPMU_REASON_CHANGED,
				"it changed at offset %" PRIu64 " while it was read",
				run->offset + run->used);
	/* A late record goes alone, so that consume() can count it. */
	do {
		last = is_late ? at : skip_alike(run->origin, at, end, &time, limit);
		at = last + hwp_header_at(last).size;
	} while (!is_late && hwp_is_whole_record(at, end) &&
		 (time = time_of(order, run->origin, at)) <= limit);
	if (at - first < SHORT_TURN_BYTES && merge_short_runs(order)) {
		*span = order->merged;
		return HWP_NEXT_SPAN;
	}
	order->given_size = (size_t)(at - first);
	order->given_last = last;

	*span = (struct hwp_span){
		.bytes = first,
		.size = order->given_size,
		.origin = run->origin,
		.offset = run->offset == HWP_NO_OFFSET ? HWP_NO_OFFSET : run->offset + run->used,
	};
	return HWP_NEXT_SPAN;
}

static void note_release(struct order *order, const struct hwp_run *run, size_t size)
{
	const uint8_t *at = run->bytes + run->used, *end = at + size;

	if (run->time < order->released) {
		order->stream->stats.out_of_order += hwp_header_at(at).type == HWP_REC_SAMPLE;
		return;
	}
	if (size == order->given_size)
		at = order->given_last;
	while (at + hwp_header_at(at).size < end)
		at += hwp_header_at(at).size;
	order->released = time_of(order, run->origin, at);
}

static void order_consume(struct hwp_source *source, size_t size)
{
	struct order *order = (struct order *)source;
	struct hwp_run *run = &order->heap.items[0];

	if (!size)
		return;
	if (order->merged.size) {
		order->merged.bytes += size;
		order->merged.size -= size;
		return;
	}
	note_release(order, run, size);
	order->given_since_round += size;
	run->used += (uint32_t)size;
	if (run->used == run->size) {
		order->held_bytes -= run->size + ALLOCATION_OVERHEAD;
		hwp_free(run->bytes);
		*run = order->heap.items[--order->heap.count];
	} else if (hwp_is_whole_record(run->bytes + run->used, run->bytes + run->size)) {
		run->time = time_of(order, run->origin, run->bytes + run->used);
	}
	hwp_runs_sift_down(run, order->heap.count, 0);
}

/* Reads the source up to its next round, its end or its failure; all of these release records. */
static int take_in(struct order *order, struct hwpmu_error *err)
{
	struct hwp_source *source = order->stream->source;
	struct hwp_span span;
	int next, rc;

	while ((next = source->ops->next(source, &span, &order->failure)) == HWP_NEXT_SPAN) {
		rc = gather(order, &span, err);
		if (rc < 0)
			return rc;
	}
	if (next == HWP_NEXT_IDLE)
		return 0;
	rc = close_run(order, err);
	if (rc < 0)
		return rc;
	order->ending = next == HWP_NEXT_ROUND ? 0 : next;
	order->release_up_to = order->ending ? UINT64_MAX : order->newest_at_round;
	order->newest_at_round = order->newest;
	order->releasing = true;
	return 0;
}

static int order_next(struct hwp_source *source, struct hwp_span *span, struct hwpmu_error *err)
{
	struct order *order = (struct order *)source;

	if (order->merged.size) {
		*span = order->merged;
		return HWP_NEXT_SPAN;
	}
	for (;;) {
		bool is_fresh = !order->releasing;
		int rc = is_fresh ? take_in(order, err) : 0;

		if (rc < 0 || !order->releasing)
			return rc < 0 ? rc : HWP_NEXT_IDLE;
		/* What we give is in order, so a round may end anywhere. */
		if (order->given_since_round >= KEEP_BYTES / 4) {
			order->given_since_round = 0;
			return HWP_NEXT_ROUND;
		}
		if (order->heap.count && order->heap.items[0].time <= order->release_up_to)
			return give(order, span, err);
		order->releasing = false;
		if (order->ending < 0)
			return hwp_error_copy(err, &order->failure);
		/* An end from before may have been undone by a restart, so the source is asked. */
		if (order->ending && is_fresh)
			return order->ending;
	}
}

static uint64_t order_offset_of(const struct hwp_source *source, const hwp_word *record)
{
	const struct order *order = (const struct order *)source;

	for (size_t i = 0; i < order->heap.count; i++) {
		const struct hwp_run *run = &order->heap.items[i];
		uintptr_t skipped = (uintptr_t)record - (uintptr_t)run->bytes;

		if (run->bytes && skipped < run->size && run->offset != HWP_NO_OFFSET)
			return run->offset + skipped;
	}
	return HWP_NO_OFFSET;
}

static void order_close(struct hwp_source *source, bool inherited)
{
	struct order *order = (struct order *)source;

	(void)inherited;
	for (size_t i = 0; i < order->heap.count; i++)
		hwp_free(order->heap.items[i].bytes);
	HWP_ARRAY_FREE(&order->heap);
	hwp_free(order->staging);
	hwp_free(order);
}

int hwp_order_open(struct hwpmu_stream *stream, uint64_t max_bytes, struct hwpmu_error *err)
{
	static const struct hwp_source_ops ops = { .next = order_next,
						   .consume = order_consume,
						   .offset_of = order_offset_of,
						   .close = order_close };
	struct order *order = hwp_calloc(1, sizeof(*order));

	if (!order)
		return hwp_fail_memory(err);
	order->base.ops = &ops;
	order->stream = stream;
	order->max_bytes = max_bytes ? max_bytes : HWP_ORDER_DEFAULT_BYTES;
	order->staging = hwp_malloc(RUN_BYTES + HWP_MAX_RECORD);
	stream->ordered = &order->base;
	return order->staging ? 0 : hwp_fail_memory(err);
}
