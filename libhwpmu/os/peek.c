#include "os/peek.h"

#include <string.h>
#include <sys/syscall.h>

#include "core/parse.h"
#include "os/sys_task.h"

#define LINE_BYTES 512
#define MOST_STATUS_BYTES (1 << 20)

static HWP_NOINLINE ssize_t read_through_proc(int id, uint64_t address, void *buffer, size_t size)
{
	int number = hwp_proc_find(NULL, (uint32_t)id), fd;
	struct hwp_path path;
	ssize_t copied;

	if (number < 0)
		return number;
	fd = hwp_sys_open(hwp_path(&path, NULL, "/proc/%d/mem", number), O_RDONLY, 0);
	if (fd < 0)
		return fd;
	copied = hwp_sys_pread(fd, buffer, size, address);
	hwp_sys_close(fd);
	return copied;
}

ssize_t hwp_peek_memory(int id, uint64_t address, void *buffer, size_t size)
{
	/* A filter may kill for the call, and can't be asked whether it would. */
	ssize_t copied = hwp_sys_has_seccomp_filter()
				 ? -ENOSYS
				 : hwp_sys_read_memory(id, address, buffer, size);

	return copied == -ENOSYS ? read_through_proc(id, address, buffer, size) : copied;
}

static const uint8_t *find_block(struct hwp_peeker *peeker, uint64_t start)
{
	unsigned oldest = peeker->count % HWP_PEEKED_BLOCKS;

	for (unsigned i = 0; i < HWP_MIN(peeker->count, HWP_PEEKED_BLOCKS); i++)
		if (peeker->starts[i] == start)
			return peeker->blocks[i];
	/* A block lies in one page, so a failure leaves the old one whole. */
	if (!start || hwp_peek_memory(peeker->id, start, peeker->blocks[oldest],
				      HWP_PEEKED_BLOCK_BYTES) != HWP_PEEKED_BLOCK_BYTES)
		return NULL;
	peeker->starts[oldest] = start;
	peeker->count++;
	return peeker->blocks[oldest];
}

bool hwp_peek(struct hwp_peeker *peeker, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % HWP_PEEKED_BLOCK_BYTES;
		const uint8_t *block = find_block(peeker, address + done - offset);

		if (!block)
			return false;
		part = HWP_MIN(size - done, HWP_PEEKED_BLOCK_BYTES - offset);
		memcpy((char *)buffer + done, block + offset, part);
	}
	return true;
}

static HWP_NOINLINE int read_line(const struct hwpmu_context *ctx, int number, const char *name,
				  char line[LINE_BYTES])
{
	struct hwp_path path;

	return hwp_file_read_line(hwp_path(&path, ctx, "/proc/%d/%s", number, name), line,
				  LINE_BYTES);
}

int hwp_peek_schedule(const struct hwpmu_context *ctx, int number, struct hwp_schedule *out)
{
	char line[LINE_BYTES];
	const char *at = line;
	int rc = read_line(ctx, number, "schedstat", line);

	if (rc < 0)
		return rc;
	if (!hwp_scan_u64(&at, 10, &out->running_ns) || *at++ != ' ' ||
	    !hwp_scan_u64(&at, 10, &out->queued_ns) || *at++ != ' ' ||
	    !hwp_scan_u64(&at, 10, &out->turns))
		return -EBADMSG;
	return 0;
}

static bool add_field(const char *status, const char *key, uint64_t *sum)
{
	const char *at = strstr(status, key);
	uint64_t number;

	if (!at)
		return false;
	at += strlen(key);
	if (!hwp_scan_u64(&at, 10, &number))
		return false;
	*sum += number;
	return true;
}

int hwp_peek_departures(const struct hwpmu_context *ctx, int number, struct hwp_departures *out)
{
	struct hwp_text status = { 0 };
	int rc = hwp_proc_read(&(struct hwp_proc){ ctx }, number, "status", MOST_STATUS_BYTES,
			       &status);
	const char *text = status.data ? status.data : "";

	*out = (struct hwp_departures){ .is_blocked = strstr(text, "\nState:\tS") ||
						      strstr(text, "\nState:\tD") };
	if (rc == 0 && !(add_field(text, "\nvoluntary_ctxt_switches:\t", &out->count) &&
			 add_field(text, "\nnonvoluntary_ctxt_switches:\t", &out->count)))
		rc = -EBADMSG;
	hwp_text_free(&status);
	return rc;
}

static int is_blocked_by_state(const struct hwpmu_context *ctx, int number)
{
	char line[LINE_BYTES];
	int rc = read_line(ctx, number, "stat", line);
	const char *name_end = rc < 0 ? NULL : strrchr(line, ')');

	if (!name_end || !name_end[1])
		return rc < 0 ? rc : -EBADMSG;
	return !strchr("RZX", name_end[2]);
}

/* Takes " 0x..." off the end of a line. */
static bool take_last_word(char *line, uint64_t *out)
{
	char *word = strrchr(line, 'x');

	if (!word || word < line + 2 || !hwp_parse_u64(word + 1, 16, out))
		return false;
	word[-2] = '\0';
	return true;
}

/* The C library and others wait for a mutex with this operation and this value. */
static bool awaits_notice(const char *at)
{
	enum {
		OPERATION_MASK = 0x7f,
		PLAIN_WAIT = 0,
		CONTENDED = 2,
	};
	uint64_t call, arguments[3];

	if (!hwp_scan_u64(&at, 10, &call) || call != SYS_futex)
		return false;
	for (size_t i = 0; i < HWP_LENGTH(arguments); i++)
		if (*at++ != ' ' || !hwp_scan_u64(&at, 16, &arguments[i]))
			return false;
	return (arguments[1] & OPERATION_MASK) != PLAIN_WAIT || arguments[2] != CONTENDED;
}

int hwp_peek_resting_place(const struct hwpmu_context *ctx, int number,
			   struct hwp_resting_place *out)
{
	char line[LINE_BYTES];
	int rc = read_line(ctx, number, "syscall", line);

	*out = (struct hwp_resting_place){ 0 };
	if (rc == -EACCES || rc == -EPERM)
		return is_blocked_by_state(ctx, number);
	if (rc < 0)
		return rc;
	out->awaits_notice = awaits_notice(line);
	/* One that runs has no such words, and one that has ended has zeroes. */
	return take_last_word(line, &out->pc) && take_last_word(line, &out->sp) && out->sp;
}
