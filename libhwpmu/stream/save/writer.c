#include "stream/save/writer.h"

#include "os/new_file.h"
#include "stream/replay/features.h"
#include "stream/save/pipe_form.h"
#include "stream/save/sections.h"
#include "stream/stream.h"

#define BUFFER_BYTES (256 << 10)
#define ANNEX_PIECE_BYTES (32 << 10)

/* Room for the ids of threads yet to come, so that the events can usually precede the data. */
#define FRONT_SLACK 4096

struct hwp_writer {
	struct hwp_new_file file;
	const struct hwp_description *description;
	struct hwp_pipe_form told;
	uint64_t data_offset;
	uint64_t flushed; /* the offset of the buffer's start */
	size_t buffered;
	size_t annex_told; /* of the description's */
	bool round_is_empty, is_shown;
	int failure;
	_Alignas(hwp_word) uint8_t buffer[BUFFER_BYTES];
};

static bool is_pipe_form(const struct hwp_writer *writer)
{
	return !hwp_new_file_can_seek(&writer->file);
}

/* In pipe form the bytes come in order, and the offset means nothing. */
static void write_at(struct hwp_writer *writer, const void *bytes, size_t size, uint64_t offset)
{
	if (writer->failure || !size)
		return;
	writer->failure = is_pipe_form(writer)
				  ? hwp_new_file_append(&writer->file, bytes, size)
				  : hwp_new_file_write_at(&writer->file, bytes, size, offset);
}

static void write_description(struct hwp_writer *writer, bool with_features)
{
	const struct hwp_description *description = writer->description;
	struct hwp_file_header header = {
		.magic = HWP_FILE_MAGIC,
		.size = sizeof(header),
		.data = { writer->data_offset, writer->flushed - writer->data_offset },
	};
	struct hwp_text front = { 0 }, back = { 0 };

	if (with_features)
		hwp_write_features(description, writer->flushed, &header, &back);
	hwp_write_events(description, sizeof(header), &header, &front);
	if (sizeof(header) + front.length > writer->data_offset) {
		front.length = 0;
		hwp_write_events(description, writer->flushed + back.length, &header, &back);
	}
	if ((front.failed || back.failed) && !writer->failure)
		writer->failure = -ENOMEM;
	write_at(writer, back.data, back.length, writer->flushed);
	write_at(writer, front.data, front.length, sizeof(header));
	write_at(writer, &header, sizeof(header), 0);
	hwp_text_free(&front);
	hwp_text_free(&back);
}

/* New records overwrite the features, so a file that is shown does without those meanwhile. */
static void flush(struct hwp_writer *writer)
{
	bool stays_whole = writer->is_shown && !is_pipe_form(writer) && writer->buffered;

	if (stays_whole)
		write_description(writer, false);
	write_at(writer, writer->buffer, writer->buffered, writer->flushed);
	writer->flushed += writer->buffered;
	writer->buffered = 0;
	if (stays_whole)
		write_description(writer, true);
}

static void tell_news(struct hwp_writer *writer)
{
	struct hwp_text news = { 0 };

	flush(writer);
	hwp_pipe_form_tell(&writer->told, writer->description, &news);
	if (news.failed && !writer->failure)
		writer->failure = -ENOMEM;
	write_at(writer, news.data, news.length, 0);
	hwp_text_free(&news);
}

static uint8_t *reserve(struct hwp_writer *writer, size_t size)
{
	if (is_pipe_form(writer) && hwp_pipe_form_has_news(&writer->told, writer->description))
		tell_news(writer);
	if (writer->buffered + size > BUFFER_BYTES)
		flush(writer);
	writer->buffered += size;
	return writer->buffer + writer->buffered - size;
}

void hwp_writer_add_annex(struct hwp_writer *writer, const char *bytes, size_t size)
{
	const struct hwp_origin *first = writer->description->origins.items[0];

	for (size_t done = 0; done < size && first->ids.count; done += ANNEX_PIECE_BYTES) {
		size_t piece = HWP_MIN(size - done, ANNEX_PIECE_BYTES);
		struct {
			struct hwp_header header;
			uint64_t kind, id, size;
		} head = { { HWP_TOOL_EVENT_UPDATE },
			   HWP_EVENT_UPDATE_ANNEX,
			   first->ids.items[0],
			   piece };
		uint8_t *record;

		head.header.size = (uint16_t)(sizeof(head) + piece + -piece % sizeof(hwp_word));
		record = memset(reserve(writer, head.header.size), 0, head.header.size);
		memcpy(record, &head, sizeof(head));
		memcpy(record + sizeof(head), bytes + done, piece);
	}
}

/* Returns the copy. A replay's annex is passed on ahead of what needs it. */
static hwp_word *append(struct hwp_writer *writer, const void *record, size_t size)
{
	const struct hwp_text *annex = &writer->description->annex;

	if (writer->annex_told < annex->length)
		hwp_writer_add_annex(writer, annex->data + writer->annex_told,
				     annex->length - writer->annex_told);
	writer->annex_told = annex->length;
	return memcpy(reserve(writer, size), record, size);
}

void hwp_writer_fail(struct hwp_writer *writer, int code)
{
	if (!writer->failure)
		writer->failure = code;
}

void hwp_writer_add(struct hwp_writer *writer, const hwp_word *record)
{
	hwp_word *copy = append(writer, record, hwp_header_at(record).size);

	if (is_pipe_form(writer))
		hwp_pipe_form_mend_id(&writer->told, writer->description, copy);
	writer->round_is_empty = false;
}

void hwp_writer_end_round(struct hwp_writer *writer)
{
	struct hwp_header round = { .type = HWP_TOOL_FINISHED_ROUND, .size = sizeof(round) };

	if (!writer->round_is_empty)
		append(writer, &round, sizeof(round));
	writer->round_is_empty = true;
	/* Someone may be watching. */
	if (is_pipe_form(writer))
		flush(writer);
}

int hwp_writer_show(struct hwp_writer *writer, bool is_complete, struct hwpmu_error *err)
{
	hwp_writer_end_round(writer);
	flush(writer);
	if (writer->failure)
		return hwp_new_file_fail(&writer->file, writer->failure, err);
	return hwp_new_file_show(&writer->file, is_complete, err);
}

void hwp_writer_close(struct hwp_writer *writer)
{
	if (writer)
		hwp_new_file_abandon(&writer->file);
	hwp_writer_forget(writer);
}

void hwp_writer_forget(struct hwp_writer *writer)
{
	if (!writer)
		return;
	hwp_new_file_forget(&writer->file);
	hwp_map_free(&writer->told.ids);
	hwp_free(writer);
}

/* As perf does it: a LOST_SAMPLES record without a time gives an event's total. */
static void add_loss_total(struct hwp_writer *writer, const struct hwp_origin *origin,
			   uint64_t lost)
{
	hwp_word record[8] = { 0 };
	size_t words = 2 + origin->layout.trailer_words;
	struct hwp_header header = { .type = HWP_REC_LOST_SAMPLES,
				     .size = (uint16_t)(words * sizeof(*record)) };

	if (!lost)
		return;
	memcpy(record, &header, sizeof(header));
	record[1] = lost;
	if (origin->layout.id_from_end && origin->ids.count)
		record[words - origin->layout.id_from_end] = origin->ids.items[0];
	hwp_writer_add(writer, record);
}

/* The format has no place for what was not observed, so it is counted as lost. */
static void add_live_totals(struct hwp_writer *writer, const struct hwpmu_stream *stream)
{
	uint64_t unobserved = stream->stats.unobserved;

	for (size_t i = 0; i < stream->description.origins.count; i++) {
		const struct hwp_origin *origin = stream->description.origins.items[i];
		bool samples = !(origin->info.flags & HWPMU_ORIGIN_NO_SAMPLES);

		add_loss_total(writer, origin, origin->lost + (samples ? unobserved : 0));
		if (samples)
			unobserved = 0;
	}
}

static int finish(struct hwp_writer *writer, struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc = hwp_stream_count(stream, err);

	if (rc < 0)
		return rc;
	if (!stream->label)
		add_live_totals(writer, stream);
	/* Even with nothing in it: perf takes a file without data for an unfinished one. */
	writer->round_is_empty = false;
	hwp_writer_end_round(writer);
	flush(writer);
	if (!is_pipe_form(writer))
		write_description(writer, true);
	if (writer->failure)
		return hwp_new_file_fail(&writer->file, writer->failure, err);
	return hwp_new_file_commit(&writer->file, err);
}

int hwpmu_stream_save_end(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc < 0)
		return rc;
	if (!stream->writer)
		return hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_STATE,
				"the stream is not being saved");
	hwp_stream_lock(stream);
	rc = finish(stream->writer, stream, err);
	hwp_writer_close(stream->writer);
	stream->writer = NULL;
	hwp_stream_unlock(stream);
	return rc;
}

static int check_savable(const struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	const uint64_t opaque = HWPMU_FIELD_RAW | HWPMU_FIELD_USER_STACK | HWPMU_FIELD_AUX;

	if (stream->background.running || stream->has_delivered || stream->writer)
		return hwp_fail(err, -EBUSY, HWPMU_REASON_BAD_STATE, "the stream %s",
				stream->writer
					? "is being saved already"
					: "has begun to deliver, so its first records are gone");
	for (size_t i = 0; i < stream->description.origins.count; i++) {
		const struct hwpmu_origin *origin = &stream->description.origins.items[i]->info;

		if ((origin->flags & HWPMU_ORIGIN_OTHER_ENDIAN) && (origin->fields & opaque))
			return hwp_fail(
				err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"the raw bytes of %s can't be put in this machine's byte order",
				origin->name);
	}
	return 0;
}

static uint64_t front_size(const struct hwp_description *description)
{
	return sizeof(struct hwp_file_header) + FRONT_SLACK +
	       description->origins.count * (sizeof(struct hwp_attr) + sizeof(struct hwp_section)) +
	       description->origin_by_id.count * sizeof(uint64_t);
}

int hwp_writer_open(const struct hwp_description *description, const char *path, bool is_shown,
		    struct hwp_writer **out, struct hwpmu_error *err)
{
	struct hwp_new_file file;
	struct hwp_writer *writer;
	int rc = hwp_new_file_open(&file, path, is_shown, err);

	if (rc < 0)
		return rc;
	writer = hwp_calloc(1, sizeof(*writer));
	if (!writer) {
		hwp_new_file_abandon(&file);
		return hwp_fail_memory(err);
	}
	writer->file = file;
	writer->description = description;
	writer->data_offset = writer->flushed = front_size(description);
	writer->round_is_empty = true;
	writer->is_shown = is_shown;
	*out = writer;
	return 0;
}

int hwpmu_stream_save_begin(struct hwpmu_stream *stream, const char *path, struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc == 0)
		rc = check_savable(stream, err);
	if (rc == 0 && stream->source->ops->prepare_save)
		rc = stream->source->ops->prepare_save(stream->source, err);
	return rc < 0 ? rc
		      : hwp_writer_open(&stream->description, path, false, &stream->writer, err);
}
