/*
 * A runtime's signal comes with each hardware sample, before the thread goes on.
 * Machines: amd icelake alderlake
 */
#include "amd.h"

#include <signal.h>
#include <time.h>

#define MOST_SIGNALS 4096

static struct hwpmu_error err;
static volatile uint32_t line;
static volatile int signal_count;
static struct {
	uint64_t time;
	uint32_t line;
} signals[MOST_SIGNALS];
static int slow_samples, fast_samples, wrong_samples;

static void keep_line(int number)
{
	struct timespec now;

	(void)number;
	clock_gettime(CLOCK_MONOTONIC, &now);
	signals[signal_count].time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	signals[signal_count].line = line;
	signal_count += signal_count < MOST_SIGNALS - 1;
}

static void check_line(const struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	bool is_slow = amd_is_in(amd_slow_work, sample->ip);
	bool is_fast = amd_is_in(amd_fast_work, sample->ip);
	int first = 0;

	(void)out;
	(void)user;
	while (first < signal_count && signals[first].time < sample->time)
		first++;
	/* Without a signal yet, the thread has not moved. */
	wrong_samples += (is_slow || is_fast) &&
			 (first < signal_count ? signals[first].line : line) != (is_slow ? 1 : 2);
	slow_samples += is_slow;
	fast_samples += is_fast;
}

STOCK_TEST_EACH(each_sample_meets_the_line_that_ran, 2)
{
	HWPMU_OPTS(hwpmu_runtime, runtime, .flags = HWPMU_RUNTIME_SIGTRAP, .name = "Toy",
		   .frames = check_line);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .runtime = &runtime);
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	struct hwpmu_profile *profile;

	if (_i)
		stock_become_user(2);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = keep_line }, NULL);
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	for (int i = 0; i < 3; i++) {
		line = 1;
		amd_slow_work();
		line = 2;
		amd_fast_work();
	}
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	ck_assert(_i || !stock_kernel_since(6, 2) || (summary.flags & HWPMU_SUMMARY_PRECISE));
	ck_assert_int_ge(slow_samples, 5);
	ck_assert_int_ge(fast_samples, 5);
	ck_assert_int_ge(signal_count, slow_samples + fast_samples);
	ck_assert_int_eq(wrong_samples, 0);
	hwpmu_profile_close(profile);
}
