#include "stream/replay/source.h"

#include <inttypes.h>

#include "stream/perf_data.h"
#include "stream/replay/birthplace.h"
#include "stream/replay/features.h"
#include "stream/replay/header.h"
#include "stream/replay/inflate.h"
#include "stream/replay/parts.h"
#include "stream/replay/swap.h"

#define AUXTRACE_RECORD_BYTES 48

/* Not an hwp_next: the record was dealt with, so take another. */
#define GO_ON (HWP_NEXT_END + 1)
#define PART_HAS_ENDED (HWP_NEXT_END + 2)

/* The formats of tracepoints follow their record, outside its size, and may come bit by bit. */
struct formats {
	uint8_t *bytes; /* NULL unless they are being read */
	size_t size, done;
};

struct replay {
	struct hwp_source base;
	struct hwpmu_stream *stream;
	struct hwp_input input;
	struct hwp_inflater inflater;
	struct hwp_file_form form;
	struct formats formats;
	struct hwp_birthplace birthplace;
	struct hwpmu_error cut; /* of the first part that ends early, if its code is set */
	bool opening;
	bool description_changed;
	bool in_inflater; /* where the present record lies */
	struct hwpmu_error failure; /* kept, since what follows damage can't be found */
	hwp_word *copy; /* a record that had to be aligned or swapped */
};

static struct hwp_read_window *present_window(struct replay *replay)
{
	return replay->in_inflater ? &replay->inflater.window : &replay->input.window;
}

static const uint8_t *present_bytes(struct replay *replay)
{
	return present_window(replay)->bytes + present_window(replay)->start;
}

static struct hwp_header present_header(struct replay *replay)
{
	struct hwp_header header = hwp_header_at(present_bytes(replay));

	return replay->form.swapped ? hwp_swap_header(header) : header;
}

static void replay_consume(struct hwp_source *source, size_t size)
{
	struct replay *replay = (struct replay *)source;

	if (replay->in_inflater)
		replay->inflater.window.start += size;
	else
		hwp_input_skip(&replay->input, size);
}

static int fail_damaged(struct replay *replay, const char *problem, struct hwpmu_error *err)
{
	struct hwp_header header = present_header(replay);

	return hwp_fail_data(err,
			     "the record of type %" PRIu32 " and %u bytes %s offset %" PRIu64 " %s",
			     header.type, header.size, replay->in_inflater ? "packed before" : "at",
			     replay->input.position, problem);
}

static int fail_cut(const struct replay *replay, const char *why, struct hwpmu_error *err)
{
	const struct hwp_input *input = &replay->input;
	uint64_t end = input->position + hwp_window_size(&input->window) - input->to_skip;

	hwp_error_set(err, -ENODATA, HWPMU_REASON_TRUNCATED, "it ends at offset %" PRIu64 ", %s",
		      input->is_file ? input->file_size : end, why);
	hwp_remedy(err, "every whole sample before that was delivered; copy or record it again for "
			"the rest");
	return -ENODATA;
}

static int reach_end(struct replay *replay, struct hwpmu_error *err)
{
	const struct hwp_input *input = &replay->input;
	size_t left = hwp_window_size(&input->window);
	bool at_limit = input->position + left == input->limit;
	bool skipped_past_end =
		input->to_skip || (input->is_file && !left && input->position > input->file_size);

	if (replay->form.unfinished)
		return fail_cut(replay, "and its writer was stopped before it could finish", err);
	if (left && at_limit)
		return hwp_fail_data(err,
				     "the record at offset %" PRIu64
				     " overruns the data, which ends at %" PRIu64,
				     input->position, input->limit);
	if (left || skipped_past_end)
		return fail_cut(replay, "inside a record", err);
	if (hwp_window_size(&replay->inflater.window))
		return fail_cut(replay, "inside a compressed record", err);
	if (!at_limit && !replay->form.is_pipe)
		return fail_cut(replay, "before the end of its data", err);
	if (replay->form.features_cut)
		return fail_cut(replay, "after the samples but inside their description", err);
	return HWP_NEXT_END;
}

/* A part that ends early costs none of those after it. */
static int leave_part(struct replay *replay, struct hwpmu_error *err)
{
	struct hwp_input *input = &replay->input;
	size_t number = input->parts_begun;
	bool is_cut = hwp_window_size(&input->window) ||
		      hwp_window_size(&replay->inflater.window) || input->position != input->limit;

	if (!replay->cut.code && !number) {
		reach_end(replay, &replay->cut);
	} else if (!replay->cut.code && is_cut) {
		hwp_error_set(&replay->cut, -ENODATA, HWPMU_REASON_TRUNCATED,
			      "its part data.%zu ends inside a record", number - 1);
		hwp_remedy(&replay->cut, "every whole sample was delivered; copy or record it "
					 "again for the rest");
	}
	hwp_inflater_free(&replay->inflater);
	replay->inflater = (struct hwp_inflater){ 0 };
	if (hwp_input_next_part(input))
		return GO_ON;
	return replay->cut.code ? hwp_error_copy(err, &replay->cut) : HWP_NEXT_END;
}

/* Gives GO_ON once the present window holds `size` bytes; for the inflater, IDLE if it can't. */
static int fill(struct replay *replay, size_t size, struct hwpmu_error *err)
{
	int rc;

	if (replay->in_inflater) {
		rc = hwp_inflater_fill(&replay->inflater, size, err);
		return rc < 0 ? rc : rc ? GO_ON : HWP_NEXT_IDLE;
	}
	rc = hwp_input_fill(&replay->input, size, replay->opening, err);
	if (rc == HWP_FILL_AT_END)
		return replay->form.has_parts ? PART_HAS_ENDED : reach_end(replay, err);
	return rc < 0 ? rc : rc == HWP_FILL_DONE ? GO_ON : HWP_NEXT_IDLE;
}

static int fill_record(struct replay *replay, struct hwpmu_error *err)
{
	int rc = fill(replay, sizeof(struct hwp_header), err);

	if (rc != GO_ON)
		return rc;
	if (present_header(replay).size < sizeof(struct hwp_header))
		return fail_damaged(replay, "is smaller than its own header", err);
	return fill(replay, present_header(replay).size, err);
}

static int feed_inflater(struct replay *replay, uint32_t type, struct hwp_record_cursor *body,
			 struct hwpmu_error *err)
{
	uint64_t size = type == HWP_TOOL_COMPRESSED2 ? hwp_take_u64(body) : body->left;
	const uint8_t *packed = hwp_take_bytes(body, size);

	if (!packed)
		return fail_damaged(replay, "holds less than its compressed size", err);
	return hwp_inflater_feed(&replay->inflater, packed, (size_t)size, err);
}

static int expect_formats(struct replay *replay, size_t size, struct hwpmu_error *err)
{
	if (size > HWP_MAX_SECTION_BYTES)
		return hwp_fail_limit(err, "its tracepoint formats pass the limit of %d MiB",
				      HWP_MAX_SECTION_BYTES >> 20);
	replay->formats = (struct formats){ hwp_malloc(size), size };
	return replay->formats.bytes ? 0 : hwp_fail_memory(err);
}

static int read_formats(struct replay *replay, struct hwpmu_error *err)
{
	struct formats *formats = &replay->formats;
	struct hwp_record_cursor whole = { formats->bytes, formats->size };
	int rc = hwp_input_read(&replay->input, formats->bytes, formats->size, &formats->done,
				replay->opening, err);

	if (rc == HWP_FILL_AT_END)
		return fail_cut(replay, "inside its tracepoint formats", err);
	if (rc != HWP_FILL_DONE)
		return rc < 0 ? rc : HWP_NEXT_IDLE;
	rc = hwp_read_feature(&replay->stream->description, HWP_FEATURE_TRACING_DATA, whole, err);
	hwp_free(formats->bytes);
	formats->bytes = NULL;
	return rc < 0 ? rc : GO_ON;
}

static int take_tool_record(struct replay *replay, struct hwp_header header,
			    struct hwpmu_error *err)
{
	struct hwp_record_cursor record = { present_bytes(replay), header.size,
					    replay->form.swapped };
	struct hwp_record_cursor body = record;
	bool is_packed = header.type == HWP_TOOL_COMPRESSED || header.type == HWP_TOOL_COMPRESSED2;
	/* One vendor's perf gave these numbers to records of other sizes. */
	bool has_trace = header.type == HWP_TOOL_AUXTRACE && header.size == AUXTRACE_RECORD_BYTES;
	bool has_formats = header.type == HWP_TOOL_TRACING_DATA;
	uint64_t payload;
	int rc;

	hwp_take_bytes(&body, sizeof(header));
	if (replay->in_inflater && (is_packed || has_trace || has_formats))
		return fail_damaged(replay, "can't be inside a compressed record", err);
	payload = has_trace ? hwp_take_u64(&body) : has_formats ? hwp_take_u32(&body) : 0;
	if (payload > HWP_MIN(replay->input.limit, INT64_MAX) - replay->input.position -
			      header.size &&
	    !replay->in_inflater)
		return fail_damaged(replay, "has a payload that overruns the data", err);
	rc = is_packed
		     ? feed_inflater(replay, header.type, &body, err)
		     : hwp_read_tool_record(&replay->stream->description, header.type, record, err);
	if (rc < 0)
		return rc;
	replay->description_changed |=
		header.type == HWP_TOOL_ATTR || header.type == HWP_TOOL_FEATURE;
	replay_consume(&replay->base, header.size);
	if (has_trace)
		hwp_input_skip(&replay->input, payload);
	rc = has_formats ? expect_formats(replay, (size_t)payload, err) : 0;
	if (rc < 0)
		return rc;
	/* Each part covers the whole time. */
	return header.type == HWP_TOOL_FINISHED_ROUND && !replay->form.has_parts ? HWP_NEXT_ROUND
										 : GO_ON;
}

static int give_span(struct replay *replay, struct hwp_header header, struct hwp_span *span,
		     struct hwpmu_error *err)
{
	const struct hwp_read_window *window = present_window(replay);

	if (header.size % sizeof(hwp_word))
		return fail_damaged(replay, "has a size that the kernel never writes", err);
	*span = (struct hwp_span){
		.bytes = present_bytes(replay),
		.size = hwp_window_size(window),
		.offset = replay->in_inflater ? HWP_NO_OFFSET : replay->input.position,
		.can_read_again =
			replay->input.is_file && !replay->in_inflater && !replay->form.swapped,
	};
	if (!replay->form.swapped && window->start % sizeof(hwp_word) == 0)
		return HWP_NEXT_SPAN;
	span->bytes = memcpy(replay->copy, span->bytes, header.size);
	span->size = header.size;
	if (!replay->form.swapped ||
	    hwp_swap_record(&replay->stream->description, header, replay->copy))
		return HWP_NEXT_SPAN;
	replay_consume(&replay->base, header.size);
	return GO_ON;
}

static void publish_description(struct replay *replay)
{
	struct hwpmu_stream *stream = replay->stream;

	hwp_describe_link_pmus(&stream->description);
	if (stream->description.simulated)
		stream->info.flags |= HWPMU_STREAM_SIMULATED;
	replay->description_changed = false;
}

static int take_record(struct replay *replay, struct hwp_span *span, struct hwpmu_error *err)
{
	struct hwp_header header;
	int rc;

	if (replay->formats.bytes)
		return read_formats(replay, err);
	replay->in_inflater = true;
	rc = fill_record(replay, err);
	if (rc == HWP_NEXT_IDLE) {
		replay->in_inflater = false;
		rc = fill_record(replay, err);
	}
	if (rc != GO_ON)
		return rc == PART_HAS_ENDED ? leave_part(replay, err) : rc;
	header = present_header(replay);
	if (header.type >= HWP_REC_FIRST_TOOL)
		return take_tool_record(replay, header, err);
	if (replay->description_changed)
		publish_description(replay);
	return give_span(replay, header, span, err);
}

static int replay_next(struct hwp_source *source, struct hwp_span *span, struct hwpmu_error *err)
{
	struct replay *replay = (struct replay *)source;
	int rc = replay->failure.code ? replay->failure.code : GO_ON;

	while (rc == GO_ON)
		rc = take_record(replay, span, &replay->failure);
	return rc < 0 ? hwp_error_copy(err, &replay->failure) : rc;
}

static int replay_read_again(struct hwp_source *source, void *to, size_t size, uint64_t offset,
			     struct hwpmu_error *err)
{
	return hwp_input_read_at(&((struct replay *)source)->input, to, size, offset, err);
}

static void replay_saw(struct hwp_source *source, const struct hwpmu_record *record)
{
	struct replay *replay = (struct replay *)source;
	struct hwpmu_error why;
	int rc = hwp_birthplace_see(&replay->birthplace, replay->stream, record, &why);

	if (rc < 0)
		replay->failure = why;
	if (rc > 0)
		publish_description(replay);
}

static void replay_hung_up(struct hwp_source *source, uint64_t tag)
{
	struct replay *replay = (struct replay *)source;

	/* What is left can be read without waiting, and a waiter would spin on the hang-up. */
	(void)tag;
	hwp_stream_unwatch(replay->stream, hwp_held_fd(&replay->input.descriptor));
}

static void replay_close(struct hwp_source *source, bool inherited)
{
	struct replay *replay = (struct replay *)source;

	(void)inherited;
	hwp_input_close(&replay->input);
	hwp_inflater_free(&replay->inflater);
	hwp_free(replay->formats.bytes);
	hwp_free(replay->copy);
	hwp_free(replay);
}

/* A pipe's description comes in records, ahead of the kernel's first. */
static int read_pipe_description(struct replay *replay, struct hwpmu_error *err)
{
	struct hwp_span first;
	int rc;

	replay->opening = true;
	do
		rc = replay_next(&replay->base, &first, err);
	while (rc == HWP_NEXT_ROUND);
	replay->opening = false;
	if (rc >= 0 && !replay->stream->description.origins.count)
		return hwp_fail_data(err, "it describes no event");
	return rc < 0 ? rc : 0;
}

static int watch_pipe(struct replay *replay, struct hwpmu_error *err)
{
	int rc = hwp_stream_watch(replay->stream, replay->input.descriptor.fd, 0);

	/* A device that epoll refuses never makes us wait. */
	if (rc < 0 && rc != -EPERM)
		return hwp_fail_system(err, rc, "can't wait for it");
	if (!replay->form.features_unread)
		return 0;
	return hwp_stream_add_note(
		replay->stream, 0, err,
		"a perf.data file keeps its event names, PMUs and build ids at its "
		"end, so through a pipe they are missing");
}

int hwp_replay_source_open(struct hwpmu_stream *stream, struct hwp_held input, const char *path,
			   struct hwpmu_error *err)
{
	static const struct hwp_source_ops ops = {
		.next = replay_next,
		.consume = replay_consume,
		.close = replay_close,
		.read_again = replay_read_again,
		.hung_up = replay_hung_up,
		.saw = replay_saw,
	};
	struct replay *replay = hwp_calloc(1, sizeof(*replay));
	int rc;

	if (!replay) {
		hwp_held_close(&input);
		return hwp_fail_memory(err);
	}
	replay->base.ops = &ops;
	replay->stream = stream;
	stream->source = &replay->base;
	rc = hwp_input_open(&replay->input, input, err);
	if (rc < 0)
		return rc;
	replay->copy = hwp_malloc(HWP_MAX_RECORD);
	if (!replay->copy)
		return hwp_fail_memory(err);
	rc = hwp_read_header(&replay->input, &stream->description, &replay->form, err);
	if (rc == 0 && replay->form.is_pipe)
		rc = read_pipe_description(replay, err);
	if (rc == 0 && replay->form.has_parts)
		rc = hwp_open_parts(&replay->input, path, err);
	if (rc < 0)
		return rc;
	stream->created_at = replay->input.created_at;
	stream->written_at = replay->input.written_at;
	if ((replay->form.unfinished || replay->form.features_cut) && replay->input.is_file &&
	    !*stream->description.machine.kernel)
		hwp_birthplace_begin(&replay->birthplace, stream);
	publish_description(replay);
	return replay->input.is_file ? 0 : watch_pipe(replay, err);
}
