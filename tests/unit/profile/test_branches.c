/* Tables of branches and ranges, and the compilers' exports, on hand-built records. */
#include <inttypes.h>
#include <unistd.h>

#include "fixture.h"
#include "support/faults.h"

#define WRONG 1
#define RIGHT 2
#define CYCLES(count) ((count) << 4)
#define WRONG_PATH (1 << 24)

static struct hwpmu_error err;

/* Oldest first, as they ran. */
#define ADD_BRANCHES(r, ...)                                    \
	add_branches(r, (struct hwpmu_branch[]){ __VA_ARGS__ }, \
		     LENGTH(((struct hwpmu_branch[]){ __VA_ARGS__ })))

static void add_branches(struct recording *r, const struct hwpmu_branch *branches, size_t count)
{
	recording_begin_sample(r, 0, getpid(), 100, AT(alpha, 0));
	recording_u64(r, count);
	while (count--) {
		recording_u64(r, branches[count].from);
		recording_u64(r, branches[count].to);
		recording_u64(r, branches[count].flags);
	}
	recording_end(r);
}

static void add_unsound_branches(struct recording *r)
{
	ADD_BRANCHES(r, { AT(delta, 0), AT(delta, 12) }, { AT(delta, 4), AT(delta, 8) });
	ADD_BRANCHES(r, { AT(delta, 0), IN_LIBRARY }, { AT(delta, 4), AT(delta, 8) });
	ADD_BRANCHES(r, { AT(delta, 4), AT(delta, 8) }, { 0, 0 }, { AT(delta, 12), UNMAPPED });
}

static struct recording some_branches(void)
{
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);

	fixture_map(&r);
	for (int i = 0; i < 4; i++)
		ADD_BRANCHES(&r, { AT(alpha, 8), AT(alpha, 0), RIGHT | CYCLES(999) },
			     { AT(alpha, 8), AT(alpha, 0), RIGHT | CYCLES(2) },
			     { AT(alpha, 4), AT(delta, 0), WRONG_PATH },
			     { AT(alpha, 12), AT(beta, 0), (i ? WRONG : RIGHT) | CYCLES(30) });
	add_unsound_branches(&r);
	return r;
}

TEST(branches_rank_by_count_and_by_mispredictions)
{
	struct recording r = some_branches();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const struct hwpmu_profile_table *table = TABLE(profile, .kind = HWPMU_TABLE_BRANCHES);
	const struct hwpmu_branch_row *row = hwpmu_profile_table_branch(table, 0);

	ck_assert(row->count == 8 && row->mispredictions == 0);
	ck_assert_uint_eq(row->from.address - row->to.address, 8);
	ck_assert_double_eq(row->share, 8.0 / 17);
	ck_assert_double_nan(hwpmu_profile_table_branch(table, 2)->mispredictions);
	row = hwpmu_profile_table_branch(
		TABLE(profile, .kind = HWPMU_TABLE_BRANCHES, .order = HWPMU_BY_MISPREDICTIONS), 0);
	ck_assert(row->count == 4 && row->mispredictions == 3 && row->misprediction_rate == 0.75);
	ck_assert_str_eq(row->to.symbol, "beta");
}

TEST(a_range_has_the_cycles_of_the_branch_that_ends_it)
{
	struct recording r = some_branches();
	const struct hwpmu_profile_table *table =
		TABLE(FIXTURE_PROFILE(&r), .kind = HWPMU_TABLE_RANGES);
	const struct hwpmu_branch_row *row = hwpmu_profile_table_branch(table, 0);

	ck_assert(row->count == 4 && row->cycles == 120 && row->mean_cycles == 30);
	ck_assert_uint_eq(row->to.address - row->from.address, 12);
	ck_assert_double_eq(hwpmu_profile_table_branch(table, 1)->cycles, 8);
	ck_assert_ptr_null(hwpmu_profile_table_branch(table, 2));
}

/* Sound ranges are mixed with reversed and cross-module ones, and only the sound are exported. */
TEST(unsound_records_are_counted_and_left_out)
{
	struct recording r = some_branches();
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	uint64_t start = code_row(TABLE(profile), "alpha").code.address;
	const char *bolt = EXPORT(profile, .format = HWPMU_FORMAT_BOLT, .module = "test_profile");

	ASSERT_CONTAINS(text_of(TABLE(profile, .kind = HWPMU_TABLE_RANGES)),
			"17 branches kept, 1 empty, 1 unmapped, 0 repeated, 4 only speculated; "
			"8 ranges kept, 1 reversed, 1 across modules\n");
	ck_assert_str_eq(strchr(bolt, 'F'),
			 test_format("F %" PRIx64 " %" PRIx64 " 4\nF %" PRIx64 " %" PRIx64 " 4\n",
				     start, start + 8, start, start + 12));
	ASSERT_CONTAINS(bolt, " 4 3\n");
}

/* A recording looks fine but holds no usable range: that is an error, not an empty file. */
TEST_EACH(an_export_of_unsound_records_alone_fails_and_says_why, 2)
{
	const char *path = test_format("%s/app.%s", test_folder(), _i ? "preagg" : "profgen");
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);

	fixture_map(&r);
	add_unsound_branches(&r);
	ASSERT_FAILS(hwpmu_profile_save(FIXTURE_PROFILE(&r), path, NULL, &err), HWPMU_REASON_EMPTY,
		     "1 are reversed, 1 cross modules");
	ck_assert_int_ne(access(path, F_OK), 0);
}

TEST(filtered_records_make_no_ranges_and_call_stacks_no_branches)
{
	struct recording calls = some_branches();
	struct recording stacks = some_branches();
	struct hwpmu_profile_summary summary;

	calls.events[0].branch_sample_type = PERF_SAMPLE_BRANCH_ANY_CALL;
	stacks.events[0].branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
	summary = summary_of(FIXTURE_PROFILE(&calls));
	ck_assert(summary.branches == 17 && summary.ranges == 0);
	ck_assert_uint_eq(summary_of(FIXTURE_PROFILE(&stacks)).branches, 0);
}

TEST(what_the_records_do_not_say_is_not_ranked)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = HWPMU_TABLE_BRANCHES,
		   .order = HWPMU_BY_MISPREDICTIONS);
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);
	struct hwpmu_profile_table *table;

	fixture_map(&r);
	add_unsound_branches(&r);
	ASSERT_FAILS(hwpmu_profile_table_open(FIXTURE_PROFILE(&r), &opts, &table, &err),
		     HWPMU_REASON_EMPTY, "nothing of mispredictions");
}

TEST(an_export_needs_its_binary)
{
	HWPMU_OPTS(hwpmu_export_opts, opts, .format = HWPMU_FORMAT_BOLT);
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);
	struct hwpmu_profile *profile;
	char *text;

	fixture_map(&r);
	ADD_BRANCHES(&r, { IN_LIBRARY + 8, IN_LIBRARY }, { IN_LIBRARY + 8, IN_LIBRARY });
	profile = FIXTURE_PROFILE(&r);
	ASSERT_FAILS(hwpmu_profile_export(profile, &opts, &text, NULL, &err),
		     HWPMU_REASON_NOT_FOUND, "/nowhere/libgone.so");
	opts.module = "libgon.so";
	ASSERT_FAILS(hwpmu_profile_export(profile, &opts, &text, NULL, &err),
		     HWPMU_REASON_NOT_FOUND, "libgon.so");
	ASSERT_CONTAINS(err.remedy, "libgone.so");
}

static int export_and_rank(struct hwpmu_profile *profile, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, ranges, .kind = HWPMU_TABLE_RANGES);
	HWPMU_OPTS(hwpmu_export_opts, opts, .format = HWPMU_FORMAT_BOLT);
	struct hwpmu_profile_table *table;
	int rc = hwpmu_profile_table_open(profile, &ranges, &table, failure);

	ck_assert(rc < 0 || hwpmu_profile_table_branch(table, 0)->cycles == 120);
	hwpmu_profile_table_close(table);
	for (; rc == 0 && opts.format <= HWPMU_FORMAT_AUTOFDO; opts.format++) {
		char *text;

		rc = hwpmu_profile_export(profile, &opts, &text, NULL, failure);
		hwpmu_free(text);
	}
	return rc;
}

static int branch_scenario(void *path, struct hwpmu_error *failure)
{
	struct hwpmu_profile *profile;
	int rc = fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, failure);

	if (rc == 0)
		rc = export_and_rank(profile, failure);
	hwpmu_profile_close(profile);
	return rc;
}

TEST(branches_survive_every_fault)
{
	struct recording r = some_branches();

	inject_faults(branch_scenario, (void *)fixture_save(&r));
}

#define SKYLAKE "GenuineIntel,6,85,4"
#define FORWARD(cycles)                                            \
	{                                                          \
		AT(delta, 4), AT(delta, 8), RIGHT | CYCLES(cycles) \
	}
#define BACK(cycles)                                                \
	{                                                           \
		AT(delta, 12), AT(delta, 0), RIGHT | CYCLES(cycles) \
	}

static struct recording recording_from(const char *cpu_id)
{
	struct recording r = fixture_new(PERF_SAMPLE_BRANCH_STACK);

	r.arch = "x86_64";
	r.cpu_id = cpu_id;
	fixture_map(&r);
	return r;
}

/* The jump at 4 is always taken, so no run goes from 0 to 12. */
TEST_EACH(a_newest_record_that_skylake_repeats_counts_once, 2)
{
	struct recording r = recording_from(_i ? SKYLAKE : "GenuineIntel,6,158,13");
	struct hwpmu_profile *profile;
	uint64_t at;

	ADD_BRANCHES(&r, FORWARD(1), BACK(2), FORWARD(3), BACK(2), BACK(50));
	ADD_BRANCHES(&r, FORWARD(1), BACK(2), FORWARD(3), FORWARD(50));
	profile = FIXTURE_PROFILE(&r);
	at = hwpmu_profile_table_branch(TABLE(profile, .kind = HWPMU_TABLE_BRANCHES), 0)
		     ->from.address -
	     4;
	ASSERT_CONTAINS(text_of(TABLE(profile, .kind = HWPMU_TABLE_RANGES)),
			"7 branches kept, 0 empty, 0 unmapped, 2 repeated, 0 only speculated; "
			"5 ranges kept, 0 reversed");
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_BOLT),
			 test_format("B %" PRIx64 " %" PRIx64 " 4 0\nB %" PRIx64 " %" PRIx64
				     " 3 0\nF %" PRIx64 " %" PRIx64 " 3\nF %" PRIx64 " %" PRIx64
				     " 2\n",
				     at + 4, at + 8, at + 12, at, at + 8, at + 12, at, at + 4));
	ck_assert_int_eq(strncmp(EXPORT(profile, .format = HWPMU_FORMAT_AUTOFDO), "2\n", 2), 0);
	ck_assert_double_eq(
		hwpmu_profile_table_branch(TABLE(profile, .kind = HWPMU_TABLE_RANGES), 0)->cycles,
		6);
}

TEST(a_loop_of_one_branch_repeats_rightly_on_skylake)
{
	struct recording r = recording_from(SKYLAKE);
	struct hwpmu_profile_summary summary;

	ADD_BRANCHES(&r, BACK(2), BACK(2), FORWARD(1), BACK(2), BACK(2));
	ADD_BRANCHES(&r, BACK(2), BACK(2), BACK(2));
	ADD_BRANCHES(&r, FORWARD(1), BACK(2), BACK(2));
	summary = summary_of(FIXTURE_PROFILE(&r));
	ck_assert(summary.branches == 11 && summary.ranges == 8 && !summary.repeated_branches);
}

TEST_EACH(other_cpus_are_believed_when_they_repeat_a_record, 3)
{
	static const char *const cpus[] = { "GenuineIntel,6,42,7", "GenuineIntel,6,143,8",
					    "AuthenticAMD,25,17,0" };
	struct recording r = recording_from(cpus[_i]);

	ADD_BRANCHES(&r, FORWARD(1), BACK(2), BACK(2));
	ck_assert_uint_eq(summary_of(FIXTURE_PROFILE(&r)).branches, 3);
}

TEST(a_stack_as_deep_as_skylakes_is_mended_where_the_cpu_is_unknown)
{
	struct recording r = recording_from(NULL);
	struct hwpmu_branch branches[32];

	for (size_t i = 0; i < LENGTH(branches); i++)
		branches[i] = i % 2 && i < 31 ? (struct hwpmu_branch)FORWARD(1)
					      : (struct hwpmu_branch)BACK(1);
	add_branches(&r, branches, LENGTH(branches));
	ck_assert_uint_eq(summary_of(FIXTURE_PROFILE(&r)).repeated_branches, 1);
}
