/* Waits for a pipe's writer, recordings that are saved to pipes, and closed descriptors. */
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "replay.h"
#include "support/fake_sys.h"
#include "support/faults.h"

#define TRACING_DATA 66

static struct hwpmu_error err;

static struct bytes small_recording(bool pipe_form)
{
	struct recording r = plain_recording();

	r.pipe_form = pipe_form;
	recording_sample(&r, 1, 1, 1);
	return recording_finish(&r);
}

/* How much has come: -1 is a FIFO without a writer. The file form's header has 104 bytes. */
static const struct {
	bool pipe_form;
	int bytes;
} stages[] = {
	{ true, -1 }, { true, 0 },   { true, 5 },    { true, 16 },
	{ true, 60 }, { false, 50 }, { false, 110 },
};

static const char *stalled_fifo(int stage)
{
	const char *path = test_format("%s/fifo", test_folder());
	struct bytes all = small_recording(stages[stage].pipe_form);
	int size = stages[stage].bytes;

	ck_assert_int_eq(mkfifo(path, 0600), 0);
	if (size >= 0)
		ck_assert_int_eq(write(open(path, O_RDWR), all.data, (size_t)size), size);
	free(all.data);
	return path;
}

static void do_nothing(int number)
{
	(void)number;
}

TEST_EACH(a_signal_ends_the_open_at_any_stage, LENGTH(stages))
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = stalled_fifo(_i));
	struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	struct itimerval often = { { 0, 2000 }, { 0, 2000 } };
	int bytes = stages[_i].bytes;
	struct hwpmu_stream *stream;

	ck_assert(sigaction(SIGALRM, &action, NULL) == 0 &&
		  setitimer(ITIMER_REAL, &often, NULL) == 0);
	ck_assert_int_eq(hwpmu_open_replay(NULL, &opts, &stream, &err), -EINTR);
	ASSERT_CONTAINS(err.message,
			bytes > 0 ? test_format("after %d bytes", bytes) : "first byte");
}

static void *open_while_cancelled(void *path)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = path);
	struct hwpmu_stream *stream;

	pthread_cancel(pthread_self());
	hwpmu_open_replay(NULL, &opts, &stream, NULL);
	return NULL;
}

TEST_EACH(the_open_is_cancelled_cleanly_at_any_stage, LENGTH(stages))
{
	const char *path = stalled_fifo(_i);
	int descriptors = test_open_descriptors();
	long allocations = live_allocations;
	pthread_t thread;
	void *result;

	ck_assert_int_eq(pthread_create(&thread, NULL, open_while_cancelled, (void *)path), 0);
	ck_assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
	ck_assert(live_allocations == allocations && test_open_descriptors() == descriptors);
}

static void *wake_soon(void *stream)
{
	usleep(20000);
	hwpmu_stream_wake(stream);
	return NULL;
}

/* The pipe stalls in the last sample, or in the tracepoint formats before it. */
TEST_EACH(a_wake_ends_a_run_that_waits_for_a_pipe, 2)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .order = HWPMU_ORDER_ARRIVAL);
	size_t missing = _i ? PLAIN_SAMPLE_BYTES + 5 : 5;
	struct recording r = plain_recording();
	struct hwpmu_stream *stream;
	struct bytes all;
	pthread_t waker;
	int ends[2];

	r.pipe_form = true;
	recording_sample(&r, 1, 1, 1);
	recording_begin(&r, TRACING_DATA, 0);
	recording_u32(&r, 16);
	recording_end(&r);
	recording_bytes(&r, "sixteen bytes...", 16);
	recording_sample(&r, 1, 2, 2);
	all = recording_finish(&r);
	ck_assert(pipe(ends) == 0 && write(ends[1], all.data, all.size - missing) > 0);
	opts.fd = ends[0];
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	ck_assert_int_eq(hwpmu_stream_drain(stream, 0, NULL, NULL, &err), 1);
	ck_assert_int_eq(pthread_create(&waker, NULL, wake_soon, stream), 0);
	ck_assert_int_eq(hwpmu_stream_run(stream, NULL, NULL, &err), 0);
	pthread_join(waker, NULL);

	ck_assert_int_eq(write(ends[1], all.data + all.size - missing, missing), missing);
	close(ends[1]);
	ck_assert_int_eq(hwpmu_stream_run(stream, NULL, NULL, &err), 1);
	hwpmu_stream_close(stream);
	free(all.data);
}

static const char *recording_of(int samples)
{
	struct recording r = plain_recording();

	r.arch = "ppc64le";
	for (int i = 1; i <= samples; i++)
		recording_sample(&r, 1, (uint64_t)i, 3);
	return path_of(&r);
}

static int save_to_a_pipe(void *path, struct hwpmu_error *why)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = path);
	struct hwpmu_stream *stream;
	int64_t rc;
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	rc = hwpmu_open_replay(NULL, &opts, &stream, why);
	if (rc == 0)
		rc = hwpmu_stream_save_begin(stream, test_format("/dev/fd/%d", ends[1]), why);
	if (rc == 0)
		rc = hwpmu_stream_run(stream, NULL, NULL, why);
	if (rc >= 0)
		rc = hwpmu_stream_save_end(stream, why);
	hwpmu_stream_close(stream);
	close(ends[1]);

	opts = (struct hwpmu_replay_opts){ .size = sizeof(opts), .fd = ends[0] };
	if (rc == 0 && (rc = hwpmu_open_replay(NULL, &opts, &stream, why)) == 0) {
		ck_assert_str_eq(hwpmu_stream_origin(stream, 0)->name, "plain");
		ck_assert_str_eq(hwpmu_stream_describe(stream)->machine->arch, "ppc64le");
		rc = hwpmu_stream_run(stream, NULL, NULL, why);
		ck_assert(rc < 0 || rc == 20);
		hwpmu_stream_close(stream);
	}
	close(ends[0]);
	return rc < 0 ? (int)rc : 0;
}

TEST(a_recording_is_saved_to_a_pipe_with_its_description)
{
	inject_faults(save_to_a_pipe, (void *)recording_of(20));
}

static int descriptor_of(const char *path_prefix)
{
	for (int fd = 0; fd < 256; fd++) {
		char target[4096] = "";

		if (readlink(test_format("/proc/self/fd/%d", fd), target, sizeof(target) - 1) > 0 &&
		    strncmp(target, path_prefix, strlen(path_prefix)) == 0)
			return fd;
	}
	ck_abort_msg("%s is not open", path_prefix);
}

/* The host's file takes the number of the input, or of the file that is being saved. */
TEST_EACH(a_file_of_the_host_in_place_of_ours_is_left_alone, 2)
{
	HWPMU_OPTS(hwpmu_replay_opts, opts, .path = recording_of(20000),
		   .order = HWPMU_ORDER_ARRIVAL);
	const char *folder = test_folder(), *hosts = recording_of(20000);
	struct stat before, after;
	struct hwpmu_stream *stream;
	int64_t count;
	int taken;

	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	ASSERT_OK(hwpmu_stream_save_begin(stream, test_format("%s/copy", folder), &err));
	taken = descriptor_of(_i ? test_format("%s/", folder) : opts.path);
	ck_assert(dup2(open(hosts, O_RDWR), taken) == taken && fstat(taken, &before) == 0);
	count = hwpmu_stream_run(stream, NULL, NULL, &err);
	ASSERT_FAILS(_i ? hwpmu_stream_save_end(stream, &err) : count, HWPMU_REASON_CHANGED,
		     "closed the descriptors");
	hwpmu_stream_close(stream);
	ck_assert(fstat(taken, &after) == 0 && after.st_size == before.st_size);
	ck_assert_int_eq(replay_all((struct hwpmu_replay_opts){ .fd = taken }).rc, 20000);
	if (_i)
		ck_assert_int_eq(rmdir(folder), 0);
}
