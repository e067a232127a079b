#include "symbol/jit/jitdump.h"

#include <inttypes.h>
#include <string.h>

#include "symbol/jit/code_reader.h"
#include "symbol/registry/registry.h"

#define MAX_LINE_TABLE_BYTES (64 << 20)
#define CLOCK_SLACK_NS UINT64_C(1000000000)

struct lines {
	struct hwpmu_jit_line *items;
	size_t count, capacity;
	struct hwp_pool files;
};

static uint32_t native32(const struct hwp_code_reader *reader, uint32_t value)
{
	return reader->swapped ? __builtin_bswap32(value) : value;
}

static uint64_t native64(const struct hwp_code_reader *reader, uint64_t value)
{
	return reader->swapped ? __builtin_bswap64(value) : value;
}

static int damaged(uint64_t offset, const char *how, struct hwpmu_error *err)
{
	return hwp_fail_data(err, "the jitdump record at byte %" PRIu64 " %s", offset, how);
}

/* Copies the fixed part of what lies at `offset` and has `available` bytes. */
static int copy_out(struct hwp_code_reader *reader, uint64_t offset, uint64_t available, void *out,
		    size_t size, struct hwpmu_error *err)
{
	char *bytes;
	int rc;

	if (available < size)
		return damaged(offset, "is too short for its kind", err);
	rc = hwp_code_peek(reader, offset, size, &bytes, err);
	if (rc < 0)
		return rc;
	memcpy(out, bytes, size);
	return 0;
}

static int read_header(struct hwp_code_reader *reader, struct hwpmu_error *err)
{
	struct hwp_jitdump_header header;
	int rc = copy_out(reader, 0, reader->file_size, &header, sizeof(header), err);

	if (rc < 0)
		return rc;
	if (native32(reader, header.version) > HWP_JITDUMP_VERSION + 1)
		return hwp_fail_data(err, "it is a jitdump of the unknown version %" PRIu32,
				     native32(reader, header.version));
	if (native32(reader, header.size) < sizeof(header))
		return hwp_fail_data(err, "its jitdump header is too short");
	if (native32(reader, header.size) <= reader->file_size)
		reader->offset = native32(reader, header.size);
	reader->ignore_times |= (native64(reader, header.flags) & HWP_JITDUMP_ARCH_TIME) != 0;
	return 0;
}

/* Takes off the bias if every row has it, and drops rows that are then outside the code. */
static void settle_lines(struct lines *lines, uint64_t code_length)
{
	uint32_t bias = HWP_JITDUMP_LINE_BIAS;
	size_t kept = 0;

	for (size_t i = 0; i < lines->count; i++)
		if (lines->items[i].offset < HWP_JITDUMP_LINE_BIAS)
			bias = 0;
	for (size_t i = 0; i < lines->count; i++) {
		lines->items[i].offset -= bias;
		if (lines->items[i].offset < code_length)
			lines->items[kept++] = lines->items[i];
	}
	lines->count = kept;
}

/* The NUL that ends a file's name: the first that has a row of this code, or no more, after it. */
static const char *end_of_name(const struct hwp_code_reader *reader, uint64_t code_address,
			       const char *name, const char *end)
{
	const char *nul = name - 1;
	struct hwp_jitdump_row next;

	while ((nul = memchr(nul + 1, '\0', (size_t)(end - nul - 1)))) {
		if ((size_t)(end - nul - 1) < sizeof(next))
			break;
		memcpy(&next, nul + 1, sizeof(next));
		if (native64(reader, next.address) - code_address <= UINT32_MAX ||
		    (!next.address && !next.line))
			break;
	}
	return nul;
}

/* Rows up to the first that does not fit: some runtimes miscount them. */
static bool parse_rows(struct hwp_code_reader *reader, const struct hwp_jitdump_lines *table,
		       const char *at, const char *end, struct lines *out)
{
	uint64_t count = native64(reader, table->count);
	uint64_t address = native64(reader, table->address);
	const char *file = NULL;
	struct hwp_jitdump_row row;
	bool has_sound_names = true;

	for (; count && (size_t)(end - at) > sizeof(row); count--) {
		const char *name = at + sizeof(row);
		const char *name_end = end_of_name(reader, address, name, end);
		struct hwpmu_jit_line line;
		uint64_t offset;

		if (!name_end)
			break;
		memcpy(&row, at, sizeof(row));
		at = name_end + 1;
		has_sound_names &= name + strlen(name) == name_end;
		if (strcmp(name, "\xff") != 0 && (!file || strcmp(name, file) != 0)) {
			file = hwp_pool_intern(&out->files, name);
			if (!file)
				return false;
		}
		offset = native64(reader, row.address) - address;
		line = (struct hwpmu_jit_line){ (uint32_t)offset, native32(reader, row.line),
						file && file[0] ? file : NULL };
		if (offset <= UINT32_MAX && !HWP_PUSH(out, line))
			return false;
	}
	/* Node.js 20 writes its names from freed memory, with NULs in them. The lines are right. */
	for (size_t i = 0; !has_sound_names && i < out->count; i++)
		out->items[i].file = NULL;
	return true;
}

static int read_lines(struct hwp_code_reader *reader, uint64_t offset, struct lines *out,
		      struct hwpmu_error *err)
{
	struct hwp_jitdump_lines table;
	size_t size;
	char *bytes;
	int rc = copy_out(reader, offset, reader->file_size - offset, &table, sizeof(table), err);

	if (rc < 0)
		return rc;
	size = native32(reader, table.record.size);
	if (size < sizeof(table) || size > reader->file_size - offset)
		return damaged(offset, "changed after it was written", err);
	if (size > MAX_LINE_TABLE_BYTES)
		return hwp_fail_limit(err, "the line table at byte %" PRIu64 " is over 64 MiB",
				      offset);
	rc = hwp_code_peek(reader, offset, size, &bytes, err);
	if (rc == 0 && !parse_rows(reader, &table, bytes + sizeof(table), bytes + size, out))
		rc = hwp_fail_memory(err);
	return rc;
}

static int add_named(struct hwp_code_reader *reader, struct hwpmu_jit_code *code, size_t room,
		     struct hwpmu_error *err)
{
	size_t size = HWP_MIN(room, HWP_MAX_NAME_BYTES + 1);
	uint64_t name_at = reader->offset + sizeof(struct hwp_jitdump_load);
	const struct hwp_code *added;
	char *name;
	int rc = hwp_code_peek(reader, name_at, size, &name, err);

	if (rc < 0)
		return rc;
	if (size < room)
		name[size - 1] = '\0';
	if (!memchr(name, '\0', size))
		return damaged(reader->offset, "has a name without an end", err);
	code->name = name[0] ? name : "[unnamed]";
	rc = hwp_code_add(reader->table, code, &added, err);
	size = strlen(name) + 1;
	if (rc == 0 && code->length <= room - size)
		((struct hwp_code *)(uintptr_t)added)->dumped_at = name_at + size;
	reader->count += rc == 0;
	return rc == -EINVAL ? damaged(reader->offset, "has an impossible range", err) : rc;
}

static int read_load(struct hwp_code_reader *reader, const struct hwp_jitdump_record *record,
		     struct hwpmu_error *err)
{
	struct hwpmu_jit_code code = { .time = record->time };
	struct hwp_jitdump_load load;
	struct lines lines = { 0 };
	const uint64_t *table;
	int rc = copy_out(reader, reader->offset, record->size, &load, sizeof(load), err);

	if (rc < 0)
		return rc;
	code.address = native64(reader, load.address);
	code.length = native64(reader, load.length);
	table = hwp_map_find(&reader->line_tables, code.address);
	if (table)
		rc = read_lines(reader, *table, &lines, err);
	settle_lines(&lines, code.length);
	code.lines = lines.items;
	code.line_count = (uint32_t)lines.count;
	if (rc == 0 && code.length)
		rc = add_named(reader, &code, record->size - sizeof(load), err);
	if (rc == 0)
		hwp_map_remove(&reader->line_tables, code.address);
	HWP_ARRAY_FREE(&lines);
	hwp_pool_free(&lines.files);
	return rc;
}

static int read_move(struct hwp_code_reader *reader, const struct hwp_jitdump_record *record,
		     struct hwpmu_error *err)
{
	struct hwp_jitdump_move move;
	int rc = copy_out(reader, reader->offset, record->size, &move, sizeof(move), err);

	if (rc < 0)
		return rc;
	rc = hwp_code_move(reader->table, native64(reader, move.from), native64(reader, move.to),
			   record->time, NULL, err);
	if (rc == -EINVAL)
		return damaged(reader->offset, "has an impossible range", err);
	return rc == -ENOENT ? 0 : rc;
}

static int remember_lines(struct hwp_code_reader *reader, const struct hwp_jitdump_record *record,
			  struct hwpmu_error *err)
{
	struct hwp_jitdump_lines table;
	int rc = copy_out(reader, reader->offset, record->size, &table, sizeof(table), err);

	if (rc == 0 &&
	    !hwp_map_set(&reader->line_tables, native64(reader, table.address), reader->offset))
		return hwp_fail_memory(err);
	return rc;
}

/* A time that is impossible shows that the writer has another clock. */
static void check_first_time(struct hwp_code_reader *reader, uint64_t time)
{
	bool is_early = time < reader->first_from && reader->first_from - time > CLOCK_SLACK_NS;
	bool is_late = reader->first_until && time > reader->first_until &&
		       time - reader->first_until > CLOCK_SLACK_NS;

	if ((is_early || is_late) && reader->first_likely) {
		reader->lead = (int64_t)(time - reader->first_likely);
		reader->lead_is_estimated = true;
	} else if (is_late) {
		reader->ignore_times = true;
	}
	reader->first_from = reader->first_until = 0;
}

static uint64_t on_samples_clock(struct hwp_code_reader *reader, uint64_t time)
{
	if (time && !reader->ignore_times)
		check_first_time(reader, time);
	if (!time || reader->ignore_times)
		return 0;
	/* With a negative offset, our clock may have begun after the code was made. */
	if (reader->lead > 0 && time <= (uint64_t)reader->lead)
		return 1;
	return time - (uint64_t)reader->lead;
}

/* 1 if there was a whole record. */
static int read_record(struct hwp_code_reader *reader, struct hwpmu_error *err)
{
	uint64_t left = reader->file_size - reader->offset;
	struct hwp_jitdump_record record;
	int rc;

	reader->is_padded = false;
	if (left < sizeof(record))
		return 0;
	rc = copy_out(reader, reader->offset, left, &record, sizeof(record), err);
	if (rc < 0)
		return rc;
	record.kind = native32(reader, record.kind);
	record.size = native32(reader, record.size);
	/* A writer that maps its file leaves zeroes where it has not been yet. */
	reader->is_padded = !record.size;
	if (record.size > left || reader->is_padded)
		return 0;
	if (record.size < sizeof(record))
		return damaged(reader->offset, "is shorter than a record's header", err);
	record.time = on_samples_clock(reader, native64(reader, record.time));
	if (record.kind == HWP_JITDUMP_LOAD)
		rc = read_load(reader, &record, err);
	else if (record.kind == HWP_JITDUMP_MOVE)
		rc = read_move(reader, &record, err);
	else if (record.kind == HWP_JITDUMP_LINES)
		rc = remember_lines(reader, &record, err);
	if (rc < 0)
		return rc;
	reader->is_late |= record.time && record.time < reader->due_by;
	reader->latest = HWP_MAX(reader->latest, record.time);
	reader->offset += record.size;
	return 1;
}

int hwp_jitdump_read(struct hwp_code_reader *reader, struct hwpmu_error *err)
{
	int rc = 0;

	if (!reader->offset && reader->file_size >= sizeof(struct hwp_jitdump_header))
		rc = read_header(reader, err);
	if (rc < 0 || !reader->offset)
		return rc;
	do
		rc = read_record(reader, err);
	while (rc > 0);
	return rc;
}
