#include "stream/dispatch.h"

#include <inttypes.h>

#include "stream/decode_record.h"
#include "stream/save/writer.h"

/* Far enough ahead to hide a miss, since each record's place depends on the one before. */
#define PREFETCH_RECORDS 16

#define FIELDS_BASIC (HWPMU_FIELD_IP | HWPMU_FIELD_TID | HWPMU_FIELD_TIME)
#define FIELDS_LIVE (FIELDS_BASIC | HWPMU_FIELD_IDENTIFIER)

#define UNEVEN_SAMPLE "is a sample whose fields don't add up to its size"

static int fail_at(const struct hwpmu_stream *stream, const void *record, uint64_t offset,
		   const char *problem, struct hwpmu_error *err)
{
	struct hwp_header header = hwp_header_at(record);

	if (offset == HWP_NO_OFFSET)
		return hwp_fail_data(err,
				     "a record of type %" PRIu32 " and %u bytes, after %" PRIu64
				     " samples, %s",
				     header.type, header.size, stream->stats.samples, problem);
	return hwp_fail_data(err,
			     "the record of type %" PRIu32 " and %u bytes at offset %" PRIu64 " %s",
			     header.type, header.size, offset, problem);
}

/* Sets the error for a damaged record that lies `skipped` bytes into the span. */
static int fail_record(const struct hwpmu_stream *stream, const struct hwp_span *span,
		       size_t skipped, const char *problem, struct hwpmu_error *err)
{
	return fail_at(stream, span->bytes + skipped,
		       span->offset == HWP_NO_OFFSET ? HWP_NO_OFFSET : span->offset + skipped,
		       problem, err);
}

/* False if the callback ends the delivery. */
HWP_INLINE bool hand_over(struct hwpmu_stream *stream, const struct hwpmu_sample *sample)
{
	stream->stats.samples++;
	if (HWP_LIKELY(!stream->delivery.fn(sample, stream->delivery.user)))
		return true;
	stream->delivery.halted = true;
	return false;
}

/* The end of at most so many items as the budget has left. */
HWP_INLINE const uint8_t *end_of_budget(const struct hwpmu_stream *stream, const uint8_t *at,
					const uint8_t *end, size_t size)
{
	uint64_t budget = stream->delivery.stop_at - stream->stats.samples;

	return at + HWP_MIN((size_t)(end - at) / size, budget) * size;
}

/* Where all samples have one size, one comparison checks a header, and one the bounds. */
HWP_INLINE const uint8_t *deliver_fixed(struct hwpmu_stream *stream, struct hwp_origin *origin,
					uint32_t fields, const uint8_t *at, const uint8_t *end)
{
	const size_t size = (1 + (size_t)__builtin_popcount(fields)) * sizeof(hwp_word);

	end = end_of_budget(stream, at, end, size);
	while (at < end && hwp_has_shape(at, hwp_shape_of(HWP_REC_SAMPLE, (uint16_t)size))) {
		__builtin_prefetch(at + PREFETCH_RECORDS * size);
		hwp_decode_sample(&origin->layout, fields, (const hwp_word *)at,
				  (const hwp_word *)(at + size), stream->space, &origin->sample);
		at += size;
		if (!hand_over(stream, &origin->sample))
			break;
	}
	return at;
}

/* It stops before a damaged sample. */
HWP_INLINE const uint8_t *deliver_listed(struct hwpmu_stream *stream, struct hwp_origin *origin,
					 uint32_t fields, const uint8_t *at, const uint8_t *end)
{
	end = end_of_budget(stream, at, end, sizeof(hwp_word *));
	while (at < end) {
		const hwp_word *record = *(const hwp_word *const *)at;

		if (!hwp_decode_sample(&origin->layout, fields, record,
				       record + hwp_header_at(record).size / sizeof(*record),
				       stream->space, &origin->sample))
			break;
		at += sizeof(record);
		if (!hand_over(stream, &origin->sample))
			break;
	}
	return at;
}

/*
 * The hot loop: the samples of one event, up to anything else. It reports no damage, but stops
 * before it. With `id_at`, the samples are those that share the first one's id.
 */
HWP_INLINE const uint8_t *deliver_run(struct hwpmu_stream *stream, struct hwp_origin *origin,
				      uint32_t fields, uint32_t id_at, const uint8_t *at,
				      const uint8_t *end)
{
	const uint32_t head_bytes =
		__builtin_constant_p(fields) ? HWP_HEAD_BYTES(fields) : origin->layout.head_bytes;
	const uint64_t id = id_at ? ((const hwp_word *)at)[id_at] : 0;

	if (__builtin_constant_p(fields) && !(fields & ~(HWP_FIELDS_HEAD | HWPMU_FIELD_DATA_SRC)))
		return deliver_fixed(stream, origin, fields, at, end);
	while (end - at >= (ptrdiff_t)head_bytes) {
		struct hwp_header header = hwp_header_at(at);
		const hwp_word *record = (const hwp_word *)at;

		if (header.type != HWP_REC_SAMPLE || header.size > end - at ||
		    header.size < head_bytes || header.size % sizeof(hwp_word) ||
		    (id_at && record[id_at] != id))
			break;
		__builtin_prefetch(at + (size_t)PREFETCH_RECORDS * header.size);
		if (fields & ~HWP_FIELDS_HEAD)
			__builtin_prefetch(at + (size_t)PREFETCH_RECORDS * header.size +
					   head_bytes);
		if (!hwp_decode_sample(&origin->layout, fields, record,
				       (const hwp_word *)(at + header.size), stream->space,
				       &origin->sample))
			break;
		at += header.size;
		if (!hand_over(stream, &origin->sample) ||
		    stream->stats.samples == stream->delivery.stop_at)
			break;
	}
	return at;
}

/* The commonest layouts get a loop of their own, without a test for each field. */
/* clang-format off */
#define COMMON_LAYOUTS(LOOP) \
	LOOP(FIELDS_BASIC | HWPMU_FIELD_PERIOD) \
	LOOP(FIELDS_BASIC | HWPMU_FIELD_PERIOD | HWPMU_FIELD_CALLCHAIN) \
	LOOP(FIELDS_BASIC | HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC) \
	LOOP(FIELDS_BASIC | HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC | HWPMU_FIELD_CALLCHAIN) \
	LOOP(FIELDS_LIVE | HWPMU_FIELD_PERIOD) \
	LOOP(FIELDS_LIVE | HWPMU_FIELD_PERIOD | HWPMU_FIELD_ADDR) \
	LOOP(FIELDS_LIVE | HWPMU_FIELD_PERIOD | HWPMU_FIELD_CALLCHAIN) \
	LOOP(FIELDS_LIVE | HWPMU_FIELD_PERIOD | HWPMU_FIELD_ADDR | HWPMU_FIELD_CALLCHAIN)
/* clang-format on */

static HWP_NOINLINE const uint8_t *deliver_samples(struct hwpmu_stream *stream,
						   struct hwp_origin *origin, bool check_ids,
						   const uint8_t *at, const uint8_t *end)
{
#define LOOP_FOR(fields) \
	case (fields):   \
		return deliver_run(stream, origin, fields, 0, at, end);

	switch (check_ids ? 0 : origin->layout.fields) {
		COMMON_LAYOUTS(LOOP_FOR)
	default:
		return deliver_run(stream, origin, origin->layout.fields,
				   check_ids ? origin->layout.id_at : 0, at, end);
	}
#undef LOOP_FOR
}

static HWP_NOINLINE const uint8_t *deliver_list(struct hwpmu_stream *stream,
						struct hwp_origin *origin, const uint8_t *at,
						const uint8_t *end)
{
#define LOOP_FOR(fields) \
	case (fields):   \
		return deliver_listed(stream, origin, fields, at, end);

	switch (origin->layout.fields) {
		COMMON_LAYOUTS(LOOP_FOR)
	default:
		return deliver_listed(stream, origin, origin->layout.fields, at, end);
	}
#undef LOOP_FOR
}

static bool is_stranger(const struct hwp_filter *filter, uint32_t pid, uint64_t time)
{
	return filter->only_pid && (filter->lineage ? !hwp_lineage_has(filter->lineage, pid, time)
						    : pid != filter->only_pid);
}

static bool is_filtered(const struct hwp_filter *filter, const struct hwpmu_sample *sample)
{
	return hwp_is_our_thread(filter, sample->tid) ||
	       is_stranger(filter, sample->pid, sample->time) ||
	       (filter->only_tid && sample->tid != filter->only_tid);
}

/* One sample, with all that the hot loop leaves out. False if it is damaged. */
static bool deliver_sample(struct hwpmu_stream *stream, struct hwp_origin *origin,
			   const hwp_word *record)
{
	size_t size = hwp_header_at(record).size;

	if (size < origin->layout.head_bytes ||
	    !hwp_decode_sample(&origin->layout, origin->layout.fields, record,
			       record + size / sizeof(*record), stream->space, &origin->sample))
		return false;
	if (is_filtered(&stream->filter, &origin->sample)) {
		stream->stats.filtered++;
		return true;
	}
	if (stream->writer)
		hwp_writer_add(stream->writer, record);
	hand_over(stream, &origin->sample);
	return true;
}

/* Returns whether the record is news. perf ends a file with totals that repeat its LOST records. */
static bool count_loss(struct hwpmu_stream *stream, struct hwp_origin *origin,
		       struct hwp_header header, struct hwpmu_record *record)
{
	bool is_live = !stream->label;

	if (header.type == HWP_REC_LOST && is_live &&
	    (origin->info.flags & HWPMU_ORIGIN_NO_SAMPLES)) {
		record->flags |= HWPMU_RECORD_NOT_SAMPLES;
		stream->losses.other_records += record->count;
	} else if (header.type == HWP_REC_LOST) {
		stream->losses.in_rings += record->count;
	} else if (header.misc & HWP_MISC_LOST_SAMPLES_BPF) {
		stream->stats.filtered += record->count;
		return false;
	} else if (is_live || record->time || !(origin->attr.read_format & HWP_FORMAT_LOST)) {
		stream->losses.in_hardware += record->count;
	} else {
		origin->lost += record->count;
		stream->losses.have_totals = true;
		return false;
	}
	return true;
}

static bool is_of_another_process(const struct hwp_filter *filter,
				  const struct hwpmu_record *record)
{
	return record->kind <= HWPMU_RECORD_EXIT &&
	       (filter->drops_task_records || is_stranger(filter, record->pid, record->time));
}

/* All processes outside our PID namespace have the id 0, so their mappings would be mixed up. */
static bool is_of_an_outsider(const struct hwpmu_stream *stream, const struct hwpmu_record *record)
{
	return !record->pid && !stream->label && record->kind &&
	       record->kind <= HWPMU_RECORD_EXIT && !(record->flags & HWPMU_RECORD_IS_KERNEL);
}

static int deliver_record(struct hwpmu_stream *stream, struct hwp_origin *origin,
			  const hwp_word *bytes, struct hwpmu_record *record,
			  struct hwpmu_error *err)
{
	bool is_news = record->kind != 0;

	if (is_of_another_process(&stream->filter, record) || is_of_an_outsider(stream, record))
		return 0;
	if (record->kind == HWPMU_RECORD_LOST)
		is_news = count_loss(stream, origin, hwp_header_at(bytes), record);
	stream->stats.throttles += record->kind == HWPMU_RECORD_THROTTLE;
	if (stream->source->ops->saw)
		stream->source->ops->saw(stream->source, record);
	/* In a file, a LOST record always counts as samples. */
	if (stream->writer && !(record->flags & HWPMU_RECORD_NOT_SAMPLES))
		hwp_writer_add(stream->writer, bytes);
	if (!is_news)
		return 0;
	for (struct hwp_observer *each = stream->observers; each; each = each->next) {
		int rc = each->record(each, record, err);

		if (rc < 0)
			return rc;
	}
	if (stream->on_record && stream->on_record(record, stream->record_user))
		stream->delivery.halted = true;
	return 0;
}

static bool needs_each_sample(const struct hwpmu_stream *stream)
{
	return stream->writer || stream->filter.drop_tid || stream->filter.only_pid;
}

/* Delivers at least the record at `*used`, and steps over what it delivered. */
static int dispatch_next(struct hwpmu_stream *stream, const struct hwp_span *span, size_t *used,
			 struct hwpmu_error *err)
{
	const uint8_t *at = span->bytes + *used;
	const hwp_word *bytes = (const hwp_word *)at;
	struct hwp_header header = hwp_header_at(at);
	struct hwp_origin *origin =
		span->origin ? span->origin : hwp_origin_of(&stream->description, bytes);
	struct hwpmu_record record;

	if (!origin)
		return fail_record(stream, span, *used, "belongs to no event of the recording",
				   err);
	if (header.type != HWP_REC_SAMPLE) {
		if (!hwp_decode_record(&origin->layout, bytes, &record))
			return fail_record(stream, span, *used, "is too short for its kind", err);
		*used += header.size;
		return deliver_record(stream, origin, bytes, &record, err);
	}
	if (!needs_each_sample(stream) && header.size >= origin->layout.head_bytes) {
		bool check_ids = !span->origin && stream->description.origins.count > 1;
		const uint8_t *reached =
			deliver_samples(stream, origin, check_ids, at, span->bytes + span->size);

		*used += (size_t)(reached - at);
		if (reached != at)
			return 0;
	}
	if (!deliver_sample(stream, origin, bytes))
		return fail_record(stream, span, *used, UNEVEN_SAMPLE, err);
	*used += header.size;
	return 0;
}

static int dispatch_list(struct hwpmu_stream *stream, const struct hwp_span *span, size_t *used,
			 struct hwpmu_error *err)
{
	const struct hwp_source *source = stream->ordered;
	const uint8_t *at = span->bytes, *end = at + span->size;

	if (!needs_each_sample(stream))
		at = deliver_list(stream, span->origin, at, end);
	for (*used = (size_t)(at - span->bytes);
	     *used < span->size && !hwp_delivery_is_over(stream); *used += sizeof(hwp_word *)) {
		const hwp_word *record = *(const hwp_word *const *)(span->bytes + *used);

		if (!deliver_sample(stream, span->origin, record))
			return fail_at(stream, record, source->ops->offset_of(source, record),
				       UNEVEN_SAMPLE, err);
	}
	return 0;
}

int hwp_dispatch(struct hwpmu_stream *stream, const struct hwp_span *span, size_t *used,
		 struct hwpmu_error *err)
{
	int rc = 0;

	if (span->is_list)
		return dispatch_list(stream, span, used, err);
	*used = 0;
	while (rc == 0 && !hwp_delivery_is_over(stream) &&
	       hwp_is_whole_record(span->bytes + *used, span->bytes + span->size))
		rc = dispatch_next(stream, span, used, err);
	return rc;
}
