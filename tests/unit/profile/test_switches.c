/* Profiles of a host that switches all its perf events with prctl(). */
#include <sys/prctl.h>

#include "helpers.h"
#include "support/work.h"

#define MILLISECOND 1000000

static struct hwpmu_error err;

static uint64_t accounted_ms(struct hwpmu_profile *profile)
{
	struct hwpmu_profile_summary summary = summary_of(profile);

	return (summary.events + summary.unsampled_events) / MILLISECOND;
}

TEST_EACH(a_disable_hides_nothing_from_a_profile, 2)
{
	struct hwpmu_profile *profile;

	profile = PROFILE_FAULTS(.target.scope = _i ? HWPMU_SCOPE_THREAD : HWPMU_SCOPE_PROCESS);
	work_fault_pages(20);
	ck_assert_int_eq(prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0), 0);
	work_fault_pages(30);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_eq(touches(profile, NULL), 50);
	hwpmu_profile_close(profile);
}

TEST(an_enable_does_not_start_a_stopped_profile)
{
	struct hwpmu_profile *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_STOPPED);

	ck_assert_int_eq(prctl(PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0), 0);
	work_fault_pages(30);
	ASSERT_OK(hwpmu_profile_start(profile, &err));
	work_fault_pages(20);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_eq(touches(profile, NULL), 20);
	hwpmu_profile_close(profile);
}

/* The events of the caller's own stream are the caller's, and do stop. */
TEST_EACH(time_with_a_given_stream_switched_off_is_not_sampled, 2)
{
	HWPMU_OPTS(hwpmu_sampler_opts, sampler, .event = "cpu-clock",
		   .target.scope = _i ? HWPMU_SCOPE_THREAD : HWPMU_SCOPE_PROCESS);
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	struct hwpmu_profile *profile;
	char *notes;

	test_need_perf();
	ASSERT_OK(hwpmu_open_sampler(NULL, &sampler, &opts.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	/* A start is repeated once, at a delivery 50 ms later. */
	work_spin(60);
	ck_assert_uint_gt(accounted_ms(profile), 30);
	ck_assert_int_eq(prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0), 0);
	work_spin(400);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_lt(summary_of(profile).events / MILLISECOND, 200);
	ck_assert_uint_gt(accounted_ms(profile), 400);
	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	ASSERT_CONTAINS(notes, "prctl() had switched the events off");
	hwpmu_free(notes);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}
