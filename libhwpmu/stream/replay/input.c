#include "stream/replay/input.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/search.h"
#include "os/interruption.h"
#include "os/sys.h"

void hwp_window_compact(struct hwp_read_window *window)
{
	memmove(window->bytes, window->bytes + window->start, hwp_window_size(window));
	window->end -= window->start;
	window->start = 0;
}

static uint64_t time_of_writing(const struct stat *status)
{
	return (uint64_t)HWP_MAX(status->st_mtim.tv_sec, 0) * 1000000000 +
	       (uint64_t)status->st_mtim.tv_nsec;
}

int hwp_input_open(struct hwp_input *input, struct hwp_held descriptor, struct hwpmu_error *err)
{
	struct stat status;
	int64_t base;
	int rc = hwp_sys_fstat(descriptor.fd, &status);

	*input = (struct hwp_input){ .descriptor = descriptor, .limit = UINT64_MAX };
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read it");
	if (S_ISDIR(status.st_mode))
		return hwp_fail(err, -EISDIR, HWPMU_REASON_BAD_INPUT,
				"it is a folder, and not a perf.data file");
	input->is_file = S_ISREG(status.st_mode);
	if (input->is_file) {
		base = hwp_sys_lseek(descriptor.fd, 0, SEEK_CUR);
		if (base < 0)
			return hwp_fail_system(err, (int)base, "can't read it");
		input->base = (uint64_t)base;
		input->file_size = (uint64_t)HWP_MAX(status.st_size - base, 0);
		input->created_at = hwp_sys_birth_of_file(descriptor.fd);
		input->written_at = time_of_writing(&status);
	}
	input->window.bytes = hwp_malloc(HWP_WINDOW_BYTES);
	return input->window.bytes ? 0 : hwp_fail_memory(err);
}

void hwp_input_close(struct hwp_input *input)
{
	hwp_held_close(&input->descriptor);
	hwp_free(input->window.bytes);
	for (size_t i = 0; i < input->parts.count; i++)
		hwp_held_close(&input->parts.items[i].descriptor);
	HWP_ARRAY_FREE(&input->parts);
}

int hwp_input_add_part(struct hwp_input *input, struct hwp_held descriptor)
{
	size_t count = input->parts.count;
	uint64_t last_end = count ? input->parts.items[count - 1].end : input->file_size;
	/* The gap keeps a run of records from being read again across two files. */
	struct hwp_input_part part = { descriptor, (last_end | 7) + 9 };
	struct stat status;
	int rc = descriptor.fd < 0 ? descriptor.fd : hwp_sys_fstat(descriptor.fd, &status);

	if (rc == 0 && !S_ISREG(status.st_mode))
		rc = S_ISDIR(status.st_mode) ? -EISDIR : -ESPIPE;
	if (rc == 0) {
		part.end = part.start + (uint64_t)status.st_size;
		input->written_at = HWP_MAX(input->written_at, time_of_writing(&status));
		rc = part.end > INT64_MAX / 2	     ? -EFBIG
		     : HWP_PUSH(&input->parts, part) ? 0
						     : -ENOMEM;
	}
	if (rc < 0)
		hwp_held_close(&descriptor);
	return rc;
}

bool hwp_input_next_part(struct hwp_input *input)
{
	if (input->parts_begun == input->parts.count)
		return false;
	input->position = input->parts.items[input->parts_begun].start;
	input->limit = input->parts.items[input->parts_begun++].end;
	input->window.start = input->window.end = 0;
	return true;
}

static ssize_t read_file(const struct hwp_input *input, void *to, size_t size, uint64_t offset)
{
	size_t count = HWP_COUNT_UP_TO(&input->parts, start, offset);
	const struct hwp_input_part *part = count ? &input->parts.items[count - 1] : NULL;

	if (part)
		return hwp_sys_pread(hwp_held_fd(&part->descriptor), to, size,
				     offset - part->start);
	return hwp_sys_pread(hwp_held_fd(&input->descriptor), to, size, input->base + offset);
}

/* Gives -EAGAIN in place of waiting. The descriptor's own mode is the caller's, so we poll. */
static ssize_t read_what_is_there(const struct hwp_input *input, void *to, size_t size)
{
	struct pollfd readable = { .fd = hwp_held_fd(&input->descriptor), .events = POLLIN };
	int ready = readable.fd < 0 ? readable.fd : hwp_sys_poll(&readable, 1, 0);

	if (ready > 0)
		return hwp_sys_read(readable.fd, to, size);
	return ready && ready != -EINTR ? ready : -EAGAIN;
}

static ssize_t read_pipe(const struct hwp_input *input, void *to, size_t size, bool may_wait)
{
	ssize_t got;

	while ((got = read_what_is_there(input, to, size)) == -EAGAIN && may_wait) {
		enum hwp_host_wish wish = hwp_ask_host();
		int rc;

		if (wish == HWP_WISH_GIVE_UP)
			return -EINTR;
		rc = hwp_sys_wait_until_ready(input->descriptor.fd, POLLIN);
		if (rc < 0 && (rc != -EINTR || wish == HWP_WISH_UNKNOWN))
			return rc;
	}
	return got;
}

static int fail_read(const struct hwp_input *input, int code, uint64_t offset,
		     struct hwpmu_error *err)
{
	uint64_t taken = input->position + hwp_window_size(&input->window) - input->to_skip;

	if (code == -EBADF && hwp_held_fd(&input->descriptor) < 0)
		return hwp_fail_closed(err, "stream");
	if (code != -EINTR)
		return hwp_fail_system(err, code, "can't read at offset %" PRIu64, offset);
	if (!taken)
		return hwp_fail(err, code, HWPMU_REASON_SYSTEM,
				"a signal interrupted the wait for its first byte");
	hwp_error_set(err, code, HWPMU_REASON_SYSTEM,
		      "a signal interrupted the wait for its header, after %" PRIu64 " bytes",
		      taken);
	hwp_remedy(err, "those are gone from the pipe, so start its writer again");
	return code;
}

static ssize_t read_more(struct hwp_input *input, bool may_wait)
{
	struct hwp_read_window *window = &input->window;
	uint64_t offset = input->position + hwp_window_size(window);
	uint64_t wanted =
		input->to_skip ? input->to_skip : input->limit - HWP_MIN(offset, input->limit);
	size_t size = (size_t)HWP_MIN(wanted, HWP_WINDOW_BYTES - window->end);
	ssize_t got;

	if (!size || (input->is_file && offset > INT64_MAX - input->base - size))
		return 0;
	got = input->is_file ? read_file(input, window->bytes + window->end, size, offset)
			     : read_pipe(input, window->bytes + window->end, size, may_wait);
	if (got > 0 && input->to_skip)
		input->to_skip -= (uint64_t)got;
	else if (got > 0)
		window->end += (size_t)got;
	return got;
}

int hwp_input_fill(struct hwp_input *input, size_t size, bool may_wait, struct hwpmu_error *err)
{
	if (hwp_window_size(&input->window) >= size)
		return HWP_FILL_DONE;
	hwp_window_compact(&input->window);
	while (hwp_window_size(&input->window) < size) {
		ssize_t got = read_more(input, may_wait);

		if (got == 0 || got == -EAGAIN)
			return got ? HWP_FILL_WOULD_WAIT : HWP_FILL_AT_END;
		if (got < 0)
			return fail_read(input, (int)got, input->position, err);
	}
	return HWP_FILL_DONE;
}

void hwp_input_skip(struct hwp_input *input, uint64_t size)
{
	size_t in_window = (size_t)HWP_MIN(size, hwp_window_size(&input->window));

	input->window.start += in_window;
	input->position += size;
	if (!input->is_file)
		input->to_skip += size - in_window;
}

int hwp_input_read(struct hwp_input *input, void *to, size_t size, size_t *done, bool may_wait,
		   struct hwpmu_error *err)
{
	while (*done < size) {
		int rc = hwp_input_fill(input, 1, may_wait, err);
		size_t part = HWP_MIN(size - *done, hwp_window_size(&input->window));

		if (rc != HWP_FILL_DONE)
			return rc;
		memcpy((uint8_t *)to + *done, input->window.bytes + input->window.start, part);
		hwp_input_skip(input, part);
		*done += part;
	}
	return HWP_FILL_DONE;
}

int hwp_input_read_at(const struct hwp_input *input, void *to, size_t size, uint64_t offset,
		      struct hwpmu_error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = read_file(input, (uint8_t *)to + done, size - done, offset + done);

		if (got < 0)
			return fail_read(input, (int)got, offset, err);
		if (got == 0)
			return hwp_fail(err, -ESTALE, HWPMU_REASON_CHANGED,
					"it was cut at offset %" PRIu64 " while it was read",
					offset + done);
		done += (size_t)got;
	}
	return 0;
}
