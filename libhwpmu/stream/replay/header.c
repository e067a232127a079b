#include "stream/replay/header.h"

#include <inttypes.h>
#include <pthread.h>

#include "stream/perf_data.h"
#include "stream/replay/features.h"

/* That of perf before 2012. */
#define OLD_MAGIC "PERFFILE"
#define MAX_ATTR_ENTRY_BYTES 4096
#define HEADER_SIZE_WITHOUT_FEATURES offsetof(struct hwp_file_header, features)

struct reader {
	struct hwp_input *input;
	struct hwp_description *description;
	struct hwp_file_form *form;
	struct hwp_file_header header;
	uint8_t *front; /* from a pipe: all that lies before the data */
	uint64_t readable; /* bytes that sections can be taken from */
};

static int fail_cut(const char *where, struct hwpmu_error *err)
{
	return hwp_fail(err, -ENODATA, HWPMU_REASON_TRUNCATED, "it ends in its %s", where);
}

static int fail_magic(const uint8_t *bytes, size_t size, struct hwpmu_error *err)
{
	static const struct {
		const char *start, *what;
	} others[] = {
		{ "\177ELF", "a program" },
		{ "DTiJ", "a jitdump" },
		{ "\x1f\x8b", "gzipped; unpack it first" },
		{ "\x28\xb5\x2f\xfd", "packed by zstd as a whole; unpack it first" },
	};

	if (!size)
		return hwp_fail_data(err, "it is empty, and so not a perf.data file");
	for (size_t i = 0; i < HWP_LENGTH(others); i++)
		if (size >= strlen(others[i].start) &&
		    memcmp(bytes, others[i].start, strlen(others[i].start)) == 0)
			return hwp_fail_data(err, "it is not a perf.data file: it is %s",
					     others[i].what);
	return hwp_fail_data(err, "it is not a perf.data file: it does not start with PERFILE2");
}

static int read_magic(struct reader *reader, struct hwpmu_error *err)
{
	struct hwp_read_window *window = &reader->input->window;
	int rc = hwp_input_fill(reader->input, HWP_PIPE_HEADER_SIZE, true, err);
	struct hwp_record_cursor cursor = { window->bytes, hwp_window_size(window) };
	uint64_t magic = hwp_take_u64(&cursor);

	if (rc < 0)
		return rc;
	if (!cursor.overrun && memcmp(window->bytes, OLD_MAGIC, sizeof(magic)) == 0) {
		/* It reads the same in either byte order, but the header's size is always small. */
		struct hwp_record_cursor size = cursor;

		magic = hwp_take_u64(&size) > UINT32_MAX ? __builtin_bswap64(HWP_FILE_MAGIC)
							 : HWP_FILE_MAGIC;
	}
	if (magic != HWP_FILE_MAGIC && magic != __builtin_bswap64(HWP_FILE_MAGIC))
		return fail_magic(window->bytes, hwp_window_size(window), err);
	cursor.swapped = reader->form->swapped = magic != HWP_FILE_MAGIC;
	reader->header.size = hwp_take_u64(&cursor);
	return cursor.overrun ? fail_cut("header", err) : 0;
}

static struct hwp_section take_section(struct hwp_record_cursor *cursor)
{
	struct hwp_section section;

	section.offset = hwp_take_u64(cursor);
	section.size = hwp_take_u64(cursor);
	return section;
}

/* The bitmap is made of the producer's longs, so a 32-bit big-endian one has the halves crossed. */
static void take_features(struct hwp_record_cursor *cursor, uint64_t features[4])
{
	bool big_endian = HWP_BIG_ENDIAN != cursor->swapped;
	bool crossed;

	for (size_t i = 0; i < 4; i++)
		features[i] = hwp_take_u64(cursor);
	crossed = big_endian && __builtin_popcountll(features[0] >> 32) >
					__builtin_popcountll(features[0] & UINT32_MAX);
	for (size_t i = 0; crossed && i < 4; i++)
		features[i] = features[i] << 32 | features[i] >> 32;
}

static int read_file_header(struct reader *reader, struct hwpmu_error *err)
{
	struct hwp_file_header *header = &reader->header;
	size_t size = (size_t)HWP_MIN(header->size, sizeof(*header));
	struct hwp_record_cursor cursor = { .left = size, .swapped = reader->form->swapped };
	int rc;

	if (header->size < HEADER_SIZE_WITHOUT_FEATURES || header->size > MAX_ATTR_ENTRY_BYTES)
		return hwp_fail_data(err, "its header claims a size of %" PRIu64, header->size);
	rc = hwp_input_fill(reader->input, size, true, err);
	if (rc != HWP_FILL_DONE)
		return rc < 0 ? rc : fail_cut("header", err);
	cursor.at = reader->input->window.bytes;
	hwp_take_bytes(&cursor, HWP_PIPE_HEADER_SIZE);
	header->attr_entry_size = hwp_take_u64(&cursor);
	header->attrs = take_section(&cursor);
	header->data = take_section(&cursor);
	header->event_types = take_section(&cursor);
	take_features(&cursor, header->features);

	if (header->data.offset < header->size || header->data.offset > INT64_MAX ||
	    header->data.size > INT64_MAX - header->data.offset)
		return hwp_fail_data(err, "its data can't be %" PRIu64 " bytes at offset %" PRIu64,
				     header->data.size, header->data.offset);
	reader->form->has_parts = header->features[0] & HWP_BIT(HWP_FEATURE_DIRECTORY);
	return 0;
}

static int read_front(struct reader *reader, struct hwpmu_error *err)
{
	uint64_t size = reader->header.data.offset;
	size_t done = 0;
	int rc;

	if (size > HWP_MAX_SECTION_BYTES || reader->header.attrs.offset >= size) {
		hwp_error_set(err, -ESPIPE, HWPMU_REASON_UNSUPPORTED,
			      "its events are not described at its start, so it can't come through "
			      "a pipe");
		hwp_remedy(err, "give the file's path");
		return -ESPIPE;
	}
	reader->front = hwp_malloc((size_t)size);
	if (!reader->front)
		return hwp_fail_memory(err);
	reader->readable = size;
	rc = hwp_input_read(reader->input, reader->front, (size_t)size, &done, true, err);
	return rc == HWP_FILL_AT_END ? fail_cut("list of events", err) : rc;
}

static bool is_readable(const struct reader *reader, struct hwp_section section)
{
	return section.offset <= reader->readable &&
	       section.size <= reader->readable - section.offset;
}

/* The caller frees `out->at`. */
static int load(const struct reader *reader, struct hwp_section section, const char *what,
		struct hwp_record_cursor *out, struct hwpmu_error *err)
{
	size_t size = (size_t)section.size;
	uint8_t *bytes;

	*out = (struct hwp_record_cursor){ .swapped = reader->form->swapped };
	if (section.size && !is_readable(reader, section))
		return hwp_fail(err, -ENODATA, HWPMU_REASON_TRUNCATED,
				"it ends before its %s, of %" PRIu64 " bytes at offset %" PRIu64,
				what, section.size, section.offset);
	if (section.size > HWP_MAX_SECTION_BYTES)
		return hwp_fail_limit(err, "its %s has %" PRIu64 " bytes, past the limit of %d MiB",
				      what, section.size, HWP_MAX_SECTION_BYTES >> 20);
	out->at = bytes = hwp_malloc(size);
	if (!bytes)
		return hwp_fail_memory(err);
	out->left = size;
	if (!reader->front)
		return hwp_input_read_at(reader->input, bytes, size, section.offset, err);
	if (size)
		memcpy(bytes, reader->front + section.offset, size);
	return 0;
}

static int read_event(const struct reader *reader, struct hwp_record_cursor *list,
		      uint64_t *id_bytes, struct hwpmu_error *err)
{
	struct hwp_record_cursor attr = *list, ids;
	struct hwp_section id_section;
	struct hwp_origin *origin;
	int rc;

	attr.left = (size_t)reader->header.attr_entry_size - sizeof(struct hwp_section);
	hwp_take_bytes(list, attr.left);
	id_section = take_section(list);
	rc = hwp_read_attr(reader->description, attr, &origin, err);
	if (rc < 0)
		return rc;
	rc = load(reader, id_section, "list of event ids", &ids, err);
	*id_bytes += ids.left;
	if (rc == 0 && *id_bytes > HWP_MAX_IDS * sizeof(uint64_t))
		rc = hwp_fail_limit(err, "it has more than the limit of %d event ids", HWP_MAX_IDS);
	if (rc == 0)
		rc = hwp_read_ids(reader->description, origin, ids, err);
	hwp_free(ids.at);
	return rc;
}

static int read_events(const struct reader *reader, struct hwpmu_error *err)
{
	const struct hwp_file_header *header = &reader->header;
	struct hwp_record_cursor all, rest;
	uint64_t id_bytes = 0;
	int rc;

	if (header->attr_entry_size < HWP_ATTR_SIZE_FIRST + sizeof(struct hwp_section) ||
	    header->attr_entry_size > MAX_ATTR_ENTRY_BYTES || !header->attrs.size ||
	    header->attrs.size % header->attr_entry_size)
		return hwp_fail_data(
			err, "its list of events can't be %" PRIu64 " bytes in entries of %" PRIu64,
			header->attrs.size, header->attr_entry_size);
	rc = load(reader, header->attrs, "list of events", &all, err);
	for (rest = all; rc == 0 && rest.left;)
		rc = read_event(reader, &rest, &id_bytes, err);
	hwp_free(all.at);
	return rc;
}

/* Before the feature for names, perf kept those of tracepoints here. */
static int read_event_types(const struct reader *reader, struct hwpmu_error *err)
{
	struct hwp_record_cursor types;
	int rc;

	if (!reader->header.event_types.size || !is_readable(reader, reader->header.event_types))
		return 0;
	rc = load(reader, reader->header.event_types, "list of tracepoints", &types, err);
	if (rc == 0)
		rc = hwp_read_event_types(reader->description, types, err);
	hwp_free(types.at);
	return rc;
}

static int read_feature(const struct reader *reader, unsigned feature, struct hwp_section entry,
			struct hwpmu_error *err)
{
	uint8_t bytes[sizeof(struct hwp_section)];
	struct hwp_record_cursor cursor = { bytes, sizeof(bytes), reader->form->swapped };
	struct hwp_section section = { UINT64_MAX, 0 };
	int rc;

	if (is_readable(reader, entry)) {
		rc = hwp_input_read_at(reader->input, bytes, sizeof(bytes), entry.offset, err);
		if (rc < 0)
			return rc;
		section = take_section(&cursor);
	}
	/* The samples are worth having without the names, so this is reported after them. */
	if (!is_readable(reader, section)) {
		reader->form->features_cut = true;
		return 0;
	}
	if (!hwp_is_feature_wanted(feature))
		return 0;
	rc = load(reader, section, "feature section", &cursor, err);
	if (rc == 0)
		rc = hwp_read_feature(reader->description, feature, cursor, err);
	hwp_free(cursor.at);
	return rc;
}

static int read_features(const struct reader *reader, struct hwpmu_error *err)
{
	const struct hwp_file_header *header = &reader->header;
	struct hwp_section entry = { header->data.offset + header->data.size, sizeof(entry) };
	int rc = 0;

	for (unsigned feature = 0; rc == 0 && feature < 8 * sizeof(header->features); feature++) {
		if (!(header->features[feature / 64] & HWP_BIT(feature % 64)))
			continue;
		rc = read_feature(reader, feature, entry, err);
		entry.offset += entry.size;
	}
	return rc;
}

/* No data means a killed writer, unless what follows is the table of a finished, empty file. */
static int check_finished(const struct reader *reader, struct hwpmu_error *err)
{
	struct hwp_section entry = { reader->header.data.offset, sizeof(entry) };
	struct hwp_record_cursor cursor;
	uint64_t table_bytes = 0;
	int rc;

	reader->form->unfinished = !reader->header.data.size;
	if (!reader->form->unfinished || !is_readable(reader, entry))
		return 0;
	for (size_t i = 0; i < HWP_LENGTH(reader->header.features); i++)
		table_bytes +=
			entry.size * (uint64_t)__builtin_popcountll(reader->header.features[i]);
	rc = load(reader, entry, "feature table", &cursor, err);
	if (rc == 0) {
		struct hwp_record_cursor table = cursor;

		reader->form->unfinished = hwp_take_u64(&table) != entry.offset + table_bytes;
	}
	hwp_free(cursor.at);
	return rc;
}

static int read_file_form(struct reader *reader, struct hwpmu_error *err)
{
	struct hwp_input *input = reader->input;
	const struct hwp_section *data = &reader->header.data;
	int rc = read_file_header(reader, err);

	if (rc == 0 && !input->is_file)
		rc = read_front(reader, err);
	if (rc == 0)
		rc = read_events(reader, err);
	if (rc == 0)
		rc = read_event_types(reader, err);
	if (rc == 0)
		rc = check_finished(reader, err);
	if (rc < 0)
		return rc;
	hwp_input_skip(input, data->offset - input->position);
	if (reader->form->unfinished && reader->form->has_parts)
		input->limit = input->file_size;
	if (reader->form->unfinished)
		return 0;
	input->limit = data->offset + data->size;
	input->window.end =
		input->window.start + (size_t)HWP_MIN(hwp_window_size(&input->window), data->size);
	reader->form->features_unread = !input->is_file;
	return input->is_file ? read_features(reader, err) : 0;
}

static void free_front(void *reader)
{
	hwp_free(((struct reader *)reader)->front);
}

int hwp_read_header(struct hwp_input *input, struct hwp_description *description,
		    struct hwp_file_form *form, struct hwpmu_error *err)
{
	struct reader reader = { input, description, form, .readable = input->file_size };
	volatile int rc = read_magic(&reader, err);

	if (rc < 0)
		return rc;
	form->is_pipe = reader.header.size == HWP_PIPE_HEADER_SIZE;
	if (form->is_pipe) {
		hwp_input_skip(input, HWP_PIPE_HEADER_SIZE);
		return 0;
	}
	pthread_cleanup_push(free_front, &reader);
	rc = read_file_form(&reader, err);
	pthread_cleanup_pop(true);
	return rc;
}
