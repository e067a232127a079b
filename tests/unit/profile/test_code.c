/* Tables of code, and the choice of events, on hand-built recordings. */
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"
#include "support/tree.h"

static struct hwpmu_error err;

static struct recording some_stacks(void)
{
	struct recording r = fixture_new(PERF_SAMPLE_CALLCHAIN);

	fixture_map(&r);
	FIXTURE_STACK(&r, 4, AT(alpha, 0), AT(delta, 8));
	FIXTURE_STACK(&r, 1, AT(alpha, 4), AT(beta, 8), AT(beta, 12), AT(delta, 8));
	FIXTURE_STACK(&r, 3, AT(beta, 4), AT(delta, 12));
	FIXTURE_STACK(&r, 1, IN_LIBRARY + 1, AT(delta, 8));
	FIXTURE_STACK(&r, 1, IN_LIBRARY + 2, AT(delta, 8));
	return r;
}

TEST(self_and_total_with_recursion_counted_once)
{
	struct recording r = some_stacks();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_profile_table *table =
		TABLE(profile, .order = HWPMU_BY_TOTAL, .limit = 2);

	ASSERT_CONTAINS(EXPORT(profile), "source: cycles, 10 samples, 0 lost");
	ASSERT_CONTAINS(EXPORT(profile), " self   total  samples  function   module\n"
					 "50.0%   50.0%        5  alpha      test_profile\n"
					 "30.0%   40.0%        3  beta       test_profile\n"
					 "20.0%   20.0%        2  [unknown]  libgone.so\n"
					 " 0.0%  100.0%        0  delta      test_profile\n");
	ASSERT_CONTAINS(EXPORT(profile), "note: ");
	ck_assert_str_eq(hwpmu_profile_table_code(table, 0)->code.symbol, "delta");
	ck_assert_uint_eq(hwpmu_profile_table_code(table, 1)->total_events, 5000);
	ck_assert_ptr_null(hwpmu_profile_table_code(table, 2));
	ck_assert_ptr_null(hwpmu_profile_table_data(table, 0));
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED),
			 "[cut stack];delta;[libgone.so] 2\n"
			 "[cut stack];delta;alpha 4\n"
			 "[cut stack];delta;beta 3\n"
			 "[cut stack];delta;beta;beta;alpha 1\n");
}

TEST(a_flat_profile_ignores_callers)
{
	struct recording r = some_stacks();

	ck_assert_str_eq(EXPORT(FIXTURE_PROFILE(&r, .flags = HWPMU_PROFILE_FLAT),
				.format = HWPMU_FORMAT_FOLDED),
			 "[libgone.so] 2\nalpha 5\nbeta 3\n");
}

TEST(a_table_outlives_its_profile)
{
	struct recording r = some_stacks();
	const struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	ASSERT_OK(fixture_open(fixture_save(&r), (struct hwpmu_profile_opts){ 0 }, &profile, &err));
	table = TABLE(profile, .kind = HWPMU_TABLE_LINES);
	hwpmu_profile_close(profile);
	ASSERT_CONTAINS(text_of(table), "alpha");
	ck_assert_str_eq(hwpmu_profile_table_code(table, 0)->code.module, "test_profile");
}

TEST(shares_follow_periods)
{
	struct recording r = fixture_new(0);
	struct hwpmu_profile *profile;

	fixture_map(&r);
	for (int i = 0; i < 3; i++)
		recording_sample(&r, getpid(), 100 + i, AT(alpha, 0));
	r.events[0].period = 9000;
	recording_sample(&r, getpid(), 150, AT(beta, 0));
	profile = FIXTURE_PROFILE(&r);
	ck_assert_double_eq(hwpmu_profile_table_code(TABLE(profile), 0)->share, 0.75);
	ck_assert_double_eq(
		hwpmu_profile_table_code(TABLE(profile, .order = HWPMU_BY_COUNT), 0)->share, 0.25);
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED), "alpha 3000\nbeta 9000\n");
	ck_assert_str_eq(
		EXPORT(profile, .format = HWPMU_FORMAT_FOLDED, .weight = HWPMU_WEIGHT_SAMPLES),
		"alpha 3\nbeta 1\n");
	ck_assert_uint_eq(summary_of(profile).duration_ns, 50);
}

TEST(a_stack_beyond_the_limit_is_counted_as_cut)
{
	struct recording r = fixture_new(PERF_SAMPLE_CALLCHAIN);
	uint64_t chain[1100];

	for (size_t i = 0; i < LENGTH(chain); i++)
		chain[i] = AT(alpha, 4);
	fixture_map(&r);
	fixture_stack(&r, 2, chain, LENGTH(chain));
	ASSERT_CONTAINS(EXPORT(FIXTURE_PROFILE(&r)), "2 samples, 0 lost, 2 with cut stacks");
}

/* Event N has 10^N samples. */
static const char *hybrid_recording(void)
{
	static const char *const names[] = { "cpu_core/cycles/", "cpu_atom/cycles/", "branches:u" };
	struct recording r = { .event_count = LENGTH(names) };

	for (size_t i = 0; i < LENGTH(names); i++)
		r.events[i] = (struct recording_event){
			.name = names[i],
			.config =
				i < 2 ? (uint64_t)(4 + i) << 32 : PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
			.period = 1,
			.sample_type = BASIC_FIELDS | PERF_SAMPLE_IDENTIFIER,
		};
	fixture_map(&r);
	for (int i = 0; i < 111; i++) {
		recording_begin_sample(&r, (i >= 1) + (i >= 11), getpid(), 100, AT(alpha, 0));
		recording_end(&r);
	}
	return fixture_save(&r);
}

static const struct {
	const char *wanted, *source;
	uint64_t samples;
} choices[] = {
	{ NULL, "cpu_core/cycles/ + cpu_atom/cycles/", 11 },
	{ "CYCLES", "cpu_core/cycles/ + cpu_atom/cycles/", 11 },
	{ "cpu_atom/cycles/", "cpu_atom/cycles/", 10 },
	{ "branches", "branches:u", 100 },
};

TEST_EACH(different_events_are_never_added_up, LENGTH(choices))
{
	struct hwpmu_profile_opts opts = { .event = choices[_i].wanted };
	struct hwpmu_profile_summary summary;
	struct hwpmu_profile *profile;

	ASSERT_OK(fixture_open(hybrid_recording(), opts, &profile, &err));
	summary = summary_of(profile);
	ck_assert_str_eq(summary.source, choices[_i].source);
	ck_assert_uint_eq(summary.samples, choices[_i].samples);
	ck_assert_uint_eq(summary.other_samples, 111 - choices[_i].samples);
	hwpmu_profile_close(profile);
}

TEST(what_a_recording_cannot_do_is_refused)
{
	const char *path = hybrid_recording();
	struct hwpmu_profile *profile;

	ASSERT_FAILS(fixture_open(path, (struct hwpmu_profile_opts){ .event = "misses" }, &profile,
				  &err),
		     HWPMU_REASON_NOT_FOUND, "misses");
	ASSERT_CONTAINS(err.remedy, "cpu_atom/cycles/, branches:u");
	ASSERT_FAILS(fixture_open(path, (struct hwpmu_profile_opts){ .period = 5 }, &profile, &err),
		     HWPMU_REASON_BAD_INPUT, "period");
	ASSERT_FAILS(fixture_open(path,
				  (struct hwpmu_profile_opts){ .flags = HWPMU_PROFILE_UNWIND },
				  &profile, &err),
		     HWPMU_REASON_BAD_INPUT, "USER_STACK");
	ASSERT_OK(fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, &err));
	ASSERT_FAILS(hwpmu_profile_start(profile, &err), HWPMU_REASON_BAD_STATE, "live");
	ASSERT_FAILS(hwpmu_profile_region_begin(profile, "a", &err), HWPMU_REASON_BAD_STATE,
		     "live");
	hwpmu_profile_close(profile);
}

static int wake_stream(const struct hwpmu_record *record, void *stream)
{
	(void)record;
	hwpmu_stream_wake(stream);
	return 0;
}

TEST(an_interrupted_recording_gives_no_short_profile)
{
	HWPMU_OPTS(hwpmu_replay_opts, replay);
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	struct recording r = fixture_new(0);
	struct hwpmu_profile *profile;

	fixture_map(&r);
	for (int i = 0; i < 100000; i++)
		recording_sample(&r, 1, 100 + i, AT(alpha, 0));
	replay.path = fixture_save(&r);
	ASSERT_OK(hwpmu_open_replay(NULL, &replay, &opts.stream, &err));
	hwpmu_stream_on_record(opts.stream, wake_stream, opts.stream);
	ck_assert_int_eq(hwpmu_profile_open(NULL, &opts, &profile, &err), -EINTR);
	ck_assert_ptr_null(profile);
	hwpmu_stream_close(opts.stream);
}

TEST(a_truncated_recording_keeps_its_samples_and_says_so)
{
	struct recording r = some_stacks();
	struct hwpmu_profile *profile;
	const char *path;
	struct stat file;

	r.pipe_form = true;
	path = fixture_save(&r);
	ck_assert(stat(path, &file) == 0 && truncate(path, file.st_size - 4) == 0);
	ASSERT_OK(fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, &err));
	ck_assert_uint_eq(summary_of(profile).samples, 9);
	ASSERT_CONTAINS(EXPORT(profile), "from a truncated recording");
	hwpmu_profile_close(profile);
}

TEST(another_machines_kernel_is_named_from_a_copy_of_its_table)
{
	const uint64_t text = UINT64_C(0xffffffff81000000);
	struct recording r = fixture_new(0);
	const char *folder = test_folder();
	const struct hwpmu_profile_table *table;

	tree_write(folder, "kallsyms",
		   "ffffffff81000000 T far_entry\nffffffff81000100 T far_fault\n"
		   "ffffffff81000200 T _etext\n");
	for (int i = 0; i < 4; i++)
		recording_sample(&r, 1, 100, text + (i ? 0x108 : 8));
	table = TABLE(FIXTURE_PROFILE(&r, .kallsyms = test_format("%s/kallsyms", folder)));
	ck_assert_uint_eq(code_row(table, "far_entry").samples, 1);
	ck_assert_uint_eq(code_row(table, "far_fault").samples, 3);
}
