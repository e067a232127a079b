/* hwpmu_open_replay(): its options. */
#include <stdio.h>

#include "core/opts.h"
#include "stream/order.h"
#include "stream/replay/source.h"

static bool wants_descriptor(const struct hwpmu_replay_opts *opts)
{
	return opts->fd || (opts->flags & HWPMU_REPLAY_FD);
}

static int check_options(const struct hwpmu_replay_opts *opts, struct hwpmu_error *err)
{
	if (hwp_check_flags("the replay's flags", opts->flags, HWPMU_REPLAY_FD, err) < 0)
		return -EINVAL;
	if (opts->order > HWPMU_ORDER_TIME)
		return hwp_fail_input(err, "%u is not an order", opts->order);
	if (!opts->path == !wants_descriptor(opts))
		return hwp_fail_input(err, "a replay needs either a path or a descriptor");
	return 0;
}

static bool has_times(const struct hwp_description *description)
{
	for (size_t i = 0; i < description->origins.count; i++) {
		const struct hwpmu_origin *origin = &description->origins.items[i]->info;

		if (!(origin->fields & HWPMU_FIELD_TIME) &&
		    !(origin->flags & HWPMU_ORIGIN_NO_SAMPLES))
			return false;
	}
	return true;
}

static int choose_order(struct hwpmu_stream *stream, const struct hwpmu_replay_opts *opts,
			struct hwpmu_error *err)
{
	if (opts->order == HWPMU_ORDER_ARRIVAL)
		return 0;
	if (has_times(&stream->description))
		return hwp_order_open(stream, opts->max_buffer_bytes, err);
	if (opts->order == HWPMU_ORDER_DEFAULT)
		return hwp_stream_add_note(
			stream, 0, err,
			"the samples have no times, so they come as they were stored");
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "its samples have no times to be ordered by");
	hwp_remedy(err, "ask for arrival order, or record with -T");
	return -EOPNOTSUPP;
}

static struct hwp_held open_input(const char *path, int fd)
{
	struct stat status;
	bool is_file;

	if (!path)
		return hwp_hold_duplicate(hwp_sys_dup(fd));
	is_file = hwp_sys_stat(path, &status) == 0 && S_ISREG(status.st_mode);
	/* The wait for a FIFO's writer is then the wait for its first byte. */
	return hwp_hold_file(hwp_sys_open(path, O_RDONLY | (is_file ? 0 : O_NONBLOCK), 0));
}

/* With --threads or --kcore, perf writes a folder that has the file `data`. */
static int look_into_folder(struct hwpmu_stream *stream, const char **path, struct hwpmu_error *err)
{
	char *inner = hwp_format("%s/data", *path);
	struct stat status;
	int rc = inner ? hwp_sys_stat(inner, &status) : -ENOMEM;

	if (rc == 0)
		rc = hwp_describe_text(&stream->description, inner, strlen(inner), path, err);
	else if (rc == -ENOENT || rc == -ENOTDIR || rc == -ENAMETOOLONG)
		rc = 0;
	else
		rc = hwp_fail_system(err, rc, "can't open %s", *path);
	hwp_free(inner);
	return rc;
}

static int open_recording(struct hwpmu_stream *stream, const struct hwpmu_replay_opts *opts,
			  struct hwpmu_error *err)
{
	char descriptor[32];
	const char *label = opts->path ? opts->path : descriptor;
	const char *path = opts->path;
	struct hwp_held input;
	int rc;

	snprintf(descriptor, sizeof(descriptor), "descriptor %d", opts->fd);
	rc = hwp_describe_text(&stream->description, label, strlen(label), &stream->label, err);
	if (rc == 0 && path)
		rc = look_into_folder(stream, &path, err);
	if (rc < 0)
		return rc;
	input = open_input(path, opts->fd);
	if (input.fd < 0)
		return hwp_fail_system(err, input.fd, "can't open %s", label);
	rc = hwp_replay_source_open(stream, input, path, err);
	if (rc == 0)
		rc = choose_order(stream, opts, err);
	if (rc < 0)
		hwp_error_prefix(err, "%s", label);
	return rc;
}

static void close_stream(void *stream)
{
	hwpmu_stream_close(stream);
}

/* The thread may be cancelled while it waits for a pipe. */
static int open_or_close(struct hwpmu_stream *stream, const struct hwpmu_replay_opts *opts,
			 struct hwpmu_error *err)
{
	volatile int rc;

	pthread_cleanup_push(close_stream, stream);
	rc = open_recording(stream, opts, err);
	pthread_cleanup_pop(rc < 0);
	return rc;
}

int hwpmu_open_replay(struct hwpmu_context *ctx, const struct hwpmu_replay_opts *opts,
		      struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_replay_opts given;
	struct hwpmu_stream *stream = NULL;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the pointer for the stream is NULL");
	*out = NULL;
	rc = HWP_OPTS_READ(&given, opts, err);
	if (rc == 0)
		rc = hwp_check_flags("reserved", (uintptr_t)given.reserved, 0, err);
	if (rc == 0)
		rc = check_options(&given, err);
	if (rc == 0)
		rc = hwp_stream_new(ctx, &stream, err);
	if (rc == 0)
		rc = open_or_close(stream, &given, err);
	if (rc < 0)
		return rc;
	hwp_stream_signal(stream);
	*out = stream;
	return 0;
}
