/* The host cancels a thread that is making a profile of a recording. */
#include <pthread.h>
#include <unistd.h>

#include "support/builders/recording.h"
#include "support/fake_sys.h"
#include "support/test.h"

static struct hwpmu_error err;
static struct hwpmu_profile *profile;

static void *open_profile(void *stream)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .stream = stream);

	hwpmu_profile_open(NULL, &opts, &profile, NULL);
	return NULL;
}

/* The pipe's writer stays, so the profile never gets to the recording's end. */
TEST(a_profile_that_is_cancelled_while_it_reads_a_pipe_leaves_nothing)
{
	struct recording r = {
		.pipe_form = true,
		.events = { { .name = "cycles", .period = 1, .sample_type = PERF_SAMPLE_IP } },
		.event_count = 1
	};
	HWPMU_OPTS(hwpmu_replay_opts, opts, .flags = HWPMU_REPLAY_FD);
	long allocations = live_allocations;
	struct hwpmu_stream *stream;
	struct bytes bytes;
	pthread_t thread;
	void *result;
	int ends[2];

	recording_sample(&r, 1, 1, 0x1000);
	bytes = recording_finish(&r);
	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(write(ends[1], bytes.data, bytes.size), bytes.size);
	free(bytes.data);
	opts.fd = ends[0];
	ASSERT_OK(hwpmu_open_replay(NULL, &opts, &stream, &err));
	pthread_create(&thread, NULL, open_profile, stream);
	pthread_cancel(thread);
	pthread_join(thread, &result);
	ck_assert(result == PTHREAD_CANCELED);
	ck_assert_ptr_null(profile);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, NULL, NULL, &err));
	hwpmu_stream_close(stream);
	ck_assert_int_eq(live_allocations, allocations);
}
