/* The host cancels its threads, or ends its first one, while the library is at work. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/sanitizer.h"
#include "support/test.h"
#include "support/work.h"

static struct hwpmu_error err;
static struct hwpmu_profile *profile;
static struct hwpmu_stream *stream;
static struct hwpmu_counters *counters;

static void save_profile(void)
{
	hwpmu_profile_save(profile, "saved.pb.gz", NULL, NULL);
}

static void restart_profile(void)
{
	hwpmu_profile_stop(profile, NULL);
	hwpmu_profile_start(profile, NULL);
}

static void open_another_profile(void)
{
	struct hwpmu_profile *other;

	hwpmu_profile_open(NULL, NULL, &other, NULL);
	hwpmu_profile_close(other);
}

static void use_counters(void)
{
	struct hwpmu_value value;

	hwpmu_counters_start(counters, NULL);
	hwpmu_counters_read(counters, &value, 1, NULL);
	hwpmu_counters_stop(counters, NULL);
}

static void (*const calls[])(void) = { save_profile, restart_profile, open_another_profile,
				       use_counters };
static bool has_returned;

static void *call_with_a_request_pending(void *call)
{
	pthread_cancel(pthread_self());
	(*(void (*const *)(void))call)();
	has_returned = true;
	pthread_testcancel();
	return NULL;
}

TEST_EACH(a_cancelled_thread_finishes_its_call_first, LENGTH(calls))
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "task-clock");
	int descriptors = test_open_descriptors();
	pthread_t thread;
	void *result;

	test_need_perf();
	ck_assert_int_eq(chdir(test_folder()), 0);
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	work_spin(30);
	pthread_create(&thread, NULL, call_with_a_request_pending, (void *)&calls[_i]);
	pthread_join(thread, &result);
	ck_assert(has_returned && result == PTHREAD_CANCELED);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	hwpmu_profile_close(profile);
	hwpmu_counters_close(counters);
	ck_assert_int_eq(test_open_descriptors(), descriptors);
}

static int cancel_self(const struct hwpmu_sample *sample, void *samples)
{
	(void)sample;
	++*(int *)samples;
	pthread_cancel(pthread_self());
	usleep(1);
	return 0;
}

static void *run_stream(void *samples)
{
	hwpmu_stream_run(stream, cancel_self, samples, NULL);
	return NULL;
}

TEST(a_run_is_cancelled_where_it_waits_and_not_in_its_callback)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults", .period = 1);
	int samples = 0;
	pthread_t thread;
	void *result;

	test_need_perf();
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	work_fault_pages(20);
	pthread_create(&thread, NULL, run_stream, &samples);
	pthread_join(thread, &result);
	ck_assert(result == PTHREAD_CANCELED);
	ck_assert_int_ge(samples, 20);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, NULL, NULL, &err));
	hwpmu_stream_close(stream);
}

static void *outlive_main(void *unused)
{
	usleep(500000);
	work_spin(100);
	return unused;
}

/* It runs on the last thread, which is one of the library's. */
static void check_profile_and_leave(void)
{
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	bool is_whole = hwpmu_profile_stop(profile, NULL) == 0 &&
			hwpmu_profile_get_summary(profile, &summary, NULL) == 0 &&
			summary.samples > 50;

	hwpmu_profile_close(profile);
	_exit(is_whole ? 42 : 1);
}

TEST(the_process_ends_with_the_last_thread_of_the_host)
{
	int status;

	test_need_perf();
	if (fork() == 0) {
		pthread_t thread;

		if (hwpmu_profile_open(NULL, NULL, &profile, NULL) < 0 ||
		    hwpmu_open_sampler(NULL, NULL, &stream, NULL) < 0 ||
		    hwpmu_stream_background_begin(stream, NULL, NULL, NULL) < 0)
			_exit(2);
		atexit(check_profile_and_leave);
		pthread_create(&thread, NULL, outlive_main, NULL);
		pthread_exit(NULL);
	}
	wait(&status);
	ck_assert(WIFEXITED(status));
	ck_assert_int_eq(WEXITSTATUS(status), 42);
}

static int count_sample(const struct hwpmu_sample *sample, void *count)
{
	(void)sample;
	++*(int *)count;
	return 0;
}

TEST(an_endless_poll_in_time_order_gives_the_last_samples)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults", .period = 1,
		   .flags = HWPMU_LIVE_TIME_ORDER);
	int samples = 0;

	test_need_perf();
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	work_fault_pages(20);
	while (samples < 20)
		ASSERT_OK(hwpmu_stream_poll(stream, -1, count_sample, &samples, &err));
	hwpmu_stream_close(stream);
}
