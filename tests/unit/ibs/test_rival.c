/* Another program samples whole CPUs with IBS, which keeps it from every task's events. */
#include "stand_in.h"
#include "support/work.h"

#define PAGES 50

static struct hwpmu_error err;
static struct hwpmu_context *ctx;
static struct hwpmu_profile *profile;

static bool has_note(const char *part)
{
	char *notes;
	bool is_there;

	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	is_there = strstr(notes, part);
	hwpmu_free(notes);
	return is_there;
}

static void assert_faults_are_sampled(void)
{
	HWPMU_OPTS(hwpmu_profile_summary, summary);

	work_fault_pages(PAGES);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	ck_assert_uint_ge(summary.samples, PAGES);
	hwpmu_profile_close(profile);
	hwpmu_context_close(ctx);
}

TEST(default_profile_does_without_precision)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT);

	ctx = stand_in_boot();
	stand_in.is_held = true;
	ASSERT_OK(hwpmu_profile_open(ctx, &opts, &profile, &err));
	ck_assert(has_note("cycles stands in for precise cycles: another profiler holds IBS"));
	assert_faults_are_sampled();
}

TEST_EACH(default_profile_goes_on_when_the_rival_comes_later, 2)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT,
		   .target.scope = _i ? HWPMU_SCOPE_THREAD : HWPMU_SCOPE_PROCESS);
	HWPMU_OPTS(hwpmu_profile_summary, summary);

	ctx = stand_in_boot();
	ASSERT_OK(hwpmu_profile_open(ctx, &opts, &profile, &err));
	work_spin(300);
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	ck_assert(!summary.samples && !has_note("holds IBS"));
	stand_in.is_held = true;
	for (int i = 0; i < 500 && !has_note("went on without precision"); i++)
		work_spin(20);
	ck_assert(has_note("went on without precision: another profiler holds IBS"));
	assert_faults_are_sampled();
}

TEST(ibs_itself_takes_turns_on_whole_cpus)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT, .event = "ibs_op//",
		   .ring_bytes = 2 << 20);

	ctx = stand_in_boot();
	stand_in.is_held = true;
	ASSERT_OK(hwpmu_profile_open(ctx, &opts, &profile, &err));
	ck_assert(has_note("holds IBS, which serves one at a time, so every CPU is sampled"));
	assert_faults_are_sampled();
}

TEST(ibs_is_busy_for_whoever_may_not_take_turns)
{
	struct hwpmu_stream *stream;

	ctx = stand_in_boot();
	stand_in.is_held = stand_in.denies_whole_cpus = true;
	ASSERT_FAILS(hwpmu_open_ibs(ctx, NULL, &stream, &err), HWPMU_REASON_BUSY, "holds IBS");
	ASSERT_CONTAINS(err.remedy, "CAP_PERFMON");
	hwpmu_context_close(ctx);
}

TEST(highest_precision_is_none)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT, .event = "cycles:P");

	ctx = stand_in_boot();
	stand_in.is_held = true;
	ASSERT_OK(hwpmu_profile_open(ctx, &opts, &profile, &err));
	ck_assert(has_note("cycles:P is not precise"));
	assert_faults_are_sampled();
}
