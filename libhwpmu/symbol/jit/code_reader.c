#include "symbol/jit/code_reader.h"

#include <inttypes.h>
#include <string.h>

#include "core/parse.h"
#include "os/sys.h"
#include "symbol/jit/jitdump.h"
#include "symbol/registry/registry.h"

#define BUFFER_BYTES (512 << 10)
#define MAX_LINE_BYTES (HWP_MAX_NAME_BYTES + 64)
/* Names are cut to fit; a line this long is no line at all. */
#define MAX_UNCUT_LINE_BYTES (64 << 20)
#define MAX_FILE_BYTES (UINT64_C(64) << 30)

static int fill(struct hwp_code_reader *reader, uint64_t offset, size_t size,
		struct hwpmu_error *err)
{
	size_t wanted = (size_t)HWP_MIN(HWP_MAX(size, BUFFER_BYTES), reader->file_size - offset);

	reader->buffer_offset = offset;
	reader->buffer.count = 0;
	if (!HWP_RESERVE(&reader->buffer, wanted + 1))
		return hwp_fail_memory(err);
	while (reader->buffer.count < size) {
		size_t have = reader->buffer.count;
		ssize_t got = hwp_sys_pread(reader->fd, reader->buffer.items + have, wanted - have,
					    offset + have);

		if (got < 0)
			return hwp_fail_system(err, (int)got, "can't be read");
		reader->shrank = got == 0;
		if (reader->shrank)
			return hwp_fail_data(err, "it shrank while it was read");
		reader->buffer.count += (size_t)got;
	}
	return 0;
}

int hwp_code_peek(struct hwp_code_reader *reader, uint64_t offset, size_t size, char **out,
		  struct hwpmu_error *err)
{
	if (!reader->buffer.items || offset < reader->buffer_offset ||
	    offset + size > reader->buffer_offset + reader->buffer.count) {
		int rc = fill(reader, offset, size, err);

		if (rc < 0)
			return rc;
	}
	*out = reader->buffer.items + (offset - reader->buffer_offset);
	return 0;
}

static bool scan_hex(const char **at, uint64_t *out)
{
	if (!hwp_scan_u64(at, 16, out) || !hwp_is_space(**at))
		return false;
	*at = hwp_skip_space(*at);
	return true;
}

static int add_line(struct hwp_code_reader *reader, const struct hwpmu_jit_code *code)
{
	if (!reader->on_line)
		return hwp_code_add(reader->table, code, NULL, NULL);
	if (!code->name[0] || code->length > UINT32_MAX ||
	    code->length - 1 > UINT64_MAX - code->address)
		return -EINVAL;
	return reader->on_line(code, reader->user) ? 0 : -ENOMEM;
}

/* A line is "START LENGTH NAME", with numbers in hexadecimal. */
static int read_line(struct hwp_code_reader *reader, char *line, struct hwpmu_error *err)
{
	struct hwpmu_jit_code code = { .name = hwp_trim(line) };
	int rc = -EINVAL;

	if (!code.name[0])
		return 0;
	if (scan_hex(&code.name, &code.address) && scan_hex(&code.name, &code.length))
		rc = code.length ? add_line(reader, &code) : 0;
	if (rc == -ENOMEM)
		return hwp_fail_memory(err);
	if (rc == 0)
		reader->count += code.length > 0;
	else if (!reader->bad_lines++)
		reader->first_bad_line = reader->line + 1;
	return 0;
}

/* Finds the end of the line at the reader's offset: 1 if it has one. */
static int find_line_end(struct hwp_code_reader *reader, char mark, uint64_t *end,
			 struct hwpmu_error *err)
{
	for (uint64_t at = reader->offset; at < reader->file_size; at += MAX_LINE_BYTES) {
		size_t size = (size_t)HWP_MIN(MAX_LINE_BYTES, reader->file_size - at);
		char *bytes, *newline;
		int rc = hwp_code_peek(reader, at, size, &bytes, err);

		if (rc < 0)
			return rc;
		newline = memchr(bytes, mark, size);
		if (newline) {
			*end = at + (uint64_t)(newline - bytes);
			return 1;
		}
		if (at - reader->offset > MAX_UNCUT_LINE_BYTES)
			return hwp_fail_limit(err, "line %" PRIu64 " is over 64 MiB",
					      reader->line + 1);
	}
	return 0;
}

static int take_line(struct hwp_code_reader *reader, uint64_t end, struct hwpmu_error *err)
{
	size_t length = (size_t)HWP_MIN(end - reader->offset, MAX_LINE_BYTES);
	bool has_mark = end < reader->file_size;
	char *line;
	int rc = hwp_code_peek(reader, reader->offset, length + has_mark, &line, err);

	if (rc < 0)
		return rc;
	/* Only a name can be this long, and most of it still serves. */
	line[HWP_MIN(length, HWP_MAX_NAME_BYTES)] = '\0';
	/* A writer leaves a hole if someone else has emptied its file. */
	for (size_t left = HWP_MIN(length, HWP_MAX_NAME_BYTES); left && !*line; left--)
		line++;
	rc = read_line(reader, line, err);
	if (rc < 0)
		return rc;
	reader->line++;
	reader->offset = end + has_mark;
	return 0;
}

static int take_lines(struct hwp_code_reader *reader, char mark, struct hwpmu_error *err)
{
	uint64_t end;
	int rc;

	while ((rc = find_line_end(reader, mark, &end, err)) > 0) {
		rc = take_line(reader, end, err);
		if (rc < 0)
			return rc;
	}
	return rc;
}

static int read_perf_map(struct hwp_code_reader *reader, struct hwpmu_error *err)
{
	int rc = take_lines(reader, '\n', err);

	if (rc < 0 || !reader->is_final)
		return rc;
	/* An editor may have ended its lines with bare returns, and the last one with nothing. */
	rc = take_lines(reader, '\r', err);
	if (rc == 0 && reader->offset < reader->file_size)
		rc = take_line(reader, reader->file_size, err);
	return rc;
}

static int detect_format(struct hwp_code_reader *reader, struct hwpmu_error *err)
{
	uint32_t magic;
	char *bytes;
	int rc = hwp_code_peek(reader, 0, sizeof(magic), &bytes, err);

	if (rc < 0)
		return rc;
	memcpy(&magic, bytes, sizeof(magic));
	reader->swapped = magic == __builtin_bswap32(HWP_JITDUMP_MAGIC);
	reader->is_jitdump = reader->swapped || magic == HWP_JITDUMP_MAGIC;
	return 0;
}

void hwp_code_reader_rewind(struct hwp_code_reader *reader)
{
	reader->offset = reader->line = reader->bad_lines = 0;
	hwp_map_free(&reader->line_tables);
}

int hwp_code_read_open(struct hwp_code_reader *reader, int fd, const struct stat *status,
		       struct hwpmu_error *err)
{
	int rc = 0;

	if (!S_ISREG(status->st_mode))
		return hwp_fail_data(err, "it is not a regular file");
	reader->fd = fd;
	reader->shrank = false;
	reader->file_size = (uint64_t)status->st_size;
	if (reader->file_size > MAX_FILE_BYTES)
		return hwp_fail_limit(err, "it is larger than the limit of 64 GiB");
	/* Its writer started over. */
	if (reader->file_size < reader->offset)
		hwp_code_reader_rewind(reader);
	if (!reader->offset && reader->table && reader->file_size >= sizeof(uint32_t))
		rc = detect_format(reader, err);
	/* Fewer bytes than a jitdump's magic are no line either. */
	if (rc == 0 && reader->file_size >= sizeof(uint32_t))
		rc = reader->is_jitdump ? hwp_jitdump_read(reader, err)
					: read_perf_map(reader, err);
	reader->unfinished = reader->offset < reader->file_size;
	HWP_ARRAY_FREE(&reader->buffer);
	return rc;
}

int hwp_code_read(struct hwp_code_reader *reader, const char *path, struct hwpmu_error *err)
{
	int fd = hwp_sys_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	struct stat status;
	int rc;

	if (fd < 0)
		return hwp_fail_system(err, fd, "can't open %s", path);
	rc = hwp_sys_fstat(fd, &status);
	rc = rc < 0 ? hwp_fail_system(err, rc, "can't be examined")
		    : hwp_code_read_open(reader, fd, &status, err);
	if (rc < 0)
		hwp_error_prefix(err, "%s", path);
	hwp_sys_close(fd);
	return rc;
}

void hwp_code_reader_free(struct hwp_code_reader *reader)
{
	hwp_map_free(&reader->line_tables);
}
