/* What a profile lacks, in its tables and exports: unsampled events, and the callers of cut stacks.
 */
#include <unistd.h>

#include "fixture.h"
#include "profile/profile.h"
#include "support/faults.h"

static struct hwpmu_error err;

/* A snapshot of the recording, as if a live session had found so many events unsampled. */
static struct hwpmu_profile *with_unsampled(struct recording *r, uint64_t events)
{
	static struct hwpmu_profile *kept[4];
	static size_t count;
	struct hwp_report *report;

	ASSERT_OK(hwpmu_profile_snapshot(FIXTURE_PROFILE(r), 0, &kept[count], &err));
	ASSERT_OK(hwp_profile_report(kept[count], HWP_DETAIL_ALL, &report, &err));
	report->tally.summary.unsampled_events = events;
	hwp_report_release(report);
	return kept[count++];
}

/* Each sample has a period of 1,000. */
static struct recording in_alpha(int samples)
{
	struct recording r = fixture_new(PERF_SAMPLE_CALLCHAIN);

	fixture_map(&r);
	FIXTURE_STACK(&r, samples, AT(alpha, 4), AT(main, 4));
	return r;
}

static const uint32_t code_kinds[] = {
	HWPMU_TABLE_FUNCTIONS, HWPMU_TABLE_LINES,   HWPMU_TABLE_REGIONS,
	HWPMU_TABLE_PROCESSES, HWPMU_TABLE_THREADS, HWPMU_TABLE_MODULES,
};

TEST_EACH(what_was_not_sampled_has_a_row, LENGTH(code_kinds))
{
	struct recording r = in_alpha(2);
	const struct hwpmu_profile_table *table =
		TABLE(with_unsampled(&r, 6000), .kind = code_kinds[_i], .order = HWPMU_BY_COUNT);
	const struct hwpmu_code_row *first = hwpmu_profile_table_code(table, 0);

	ck_assert_str_eq(first->code.symbol, "[not sampled]");
	ck_assert(first->samples == 0 && first->events == 6000);
	ck_assert(first->share == 0.75 && first->total_share == 0.75);
	ck_assert(hwpmu_profile_table_code(table, 1)->share == 0.25);
	ASSERT_CONTAINS(text_of(table), "0 lost, 75.0% not sampled\n"
					"totals are lower bounds: 75.0% was not sampled\n");
}

TEST(lost_samples_are_not_counted_twice_in_folded_stacks)
{
	struct recording r = in_alpha(2);
	struct hwpmu_profile *profile;

	recording_lost(&r, 200, 1);
	profile = with_unsampled(&r, 6000);
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED),
			 "[not sampled] 5\nmain;alpha 2\n[lost] 1\n");
	ck_assert_str_eq(
		EXPORT(profile, .format = HWPMU_FORMAT_FOLDED, .weight = HWPMU_WEIGHT_EVENTS),
		"[not sampled] 5000\nmain;alpha 2000\n[lost] 1000\n");
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_SVG),
			"<title>[not sampled]\n6 samples, 75.0%");
}

TEST(a_profile_without_samples_still_shows_its_weight)
{
	HWPMU_OPTS(hwpmu_export_opts, pprof, .format = HWPMU_FORMAT_PPROF);
	HWPMU_OPTS(hwpmu_export_opts, bolt, .format = HWPMU_FORMAT_BOLT_NO_BRANCHES);
	struct recording r = in_alpha(0);
	struct hwpmu_profile *profile = with_unsampled(&r, 700);
	char *bytes;

	ck_assert(code_row(TABLE(profile), "[not sampled]").share == 1);
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED), "[not sampled] 700\n");
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_SVG, .weight = HWPMU_WEIGHT_SAMPLES),
			"<title>[not sampled]\n");
	ck_assert_int_eq(hwpmu_profile_export(profile, &pprof, &bytes, NULL, &err),
			 HWP_HAVE_ZLIB ? 0 : -EOPNOTSUPP);
	hwpmu_free(bytes);
	ASSERT_FAILS(hwpmu_profile_export(profile, &bolt, &bytes, NULL, &err), HWPMU_REASON_EMPTY,
		     "no samples");
}

TEST(no_region_is_given_what_was_not_sampled)
{
	struct recording r = in_alpha(2);
	struct hwpmu_profile *profile = with_unsampled(&r, 6000);
	const struct hwpmu_profile_table *table = TABLE(profile, .region = "[none]");

	ck_assert(code_row(table, "alpha").share == 1);
	ck_assert_ptr_null(code_row(table, "[not sampled]").code.symbol);
	ck_assert_str_eq(hwpmu_profile_table_caveat(table),
			 "shares are of the samples alone: 75.0% of the profile was not sampled");
	ck_assert_str_eq(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED, .region = "[none]"),
			 "main;alpha 2\n");
}

/* One sample with a data address, and with `_i` one without. */
TEST_EACH(data_has_that_row_only_if_every_event_has_an_address, 2)
{
	struct recording r = fixture_new(PERF_SAMPLE_ADDR);
	const struct hwpmu_profile_table *table;

	r.events[0].type = PERF_TYPE_SOFTWARE;
	r.events[0].config = PERF_COUNT_SW_PAGE_FAULTS;
	for (int i = 0; i <= _i; i++) {
		recording_begin(&r, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		recording_u64(&r, UNMAPPED);
		recording_u32(&r, 7);
		recording_u32(&r, 7);
		recording_u64(&r, 100);
		recording_u64(&r, i ? 0 : 0x9000);
		recording_u64(&r, 1000);
		recording_end(&r);
	}
	table = TABLE(with_unsampled(&r, 3000), .kind = HWPMU_TABLE_OBJECTS);
	ck_assert(data_row(table, "[unattributed]", "")->share == (_i ? 1 : 0.25));
	ck_assert(_i || data_row(table, "[not sampled]", "")->share == 0.75);
	ASSERT_CONTAINS(hwpmu_profile_table_caveat(table), _i ? "samples alone" : "lower bounds");
}

/* Whole stacks in alpha, and one in beta that is deeper than a profile keeps. */
static struct recording with_one_cut_stack(int whole)
{
	static uint64_t chain[HWP_MAX_STACK + 1];
	struct recording r = in_alpha(whole);

	for (size_t i = 0; i < LENGTH(chain); i++)
		chain[i] = AT(beta, 4);
	fixture_stack(&r, 1, chain, LENGTH(chain));
	return r;
}

TEST(a_cut_stack_stands_on_a_frame_of_its_own)
{
	struct recording r = with_one_cut_stack(3);
	struct hwpmu_profile *profile = FIXTURE_PROFILE(&r);
	const char *folded = EXPORT(profile, .format = HWPMU_FORMAT_FOLDED);

	ck_assert_ptr_eq(strstr(folded, "[cut stack];beta;beta;"), folded);
	ASSERT_CONTAINS(folded, ";beta 1\nmain;alpha 3\n");
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_SVG),
			"data-depth=\"1\"><title>[cut stack]\n1 samples, 25.0%");
	ck_assert_str_eq(hwpmu_profile_table_caveat(TABLE(profile)),
			 "totals are lower bounds: 25.0% is in cut stacks");
	ck_assert_ptr_null(hwpmu_profile_table_caveat(TABLE(profile, .kind = HWPMU_TABLE_THREADS)));
}

TEST(small_gaps_get_no_caveat)
{
	struct recording r = with_one_cut_stack(499);
	const struct hwpmu_profile_table *table = TABLE(with_unsampled(&r, 1000));

	ck_assert_ptr_null(hwpmu_profile_table_caveat(table));
	ck_assert_ptr_null(strstr(text_of(table), "lower bounds"));
}

static int gaps_scenario(void *profile, struct hwpmu_error *failure)
{
	char *text = NULL;
	int rc = 0;

	for (uint32_t format = HWPMU_FORMAT_TEXT; rc == 0 && format <= HWPMU_FORMAT_SVG; format++) {
		HWPMU_OPTS(hwpmu_export_opts, opts, .format = format);

		if (format == HWPMU_FORMAT_PPROF && !HWP_HAVE_ZLIB)
			continue;
		rc = hwpmu_profile_export(profile, &opts, &text, NULL, failure);
		ck_assert(rc < 0 || format == HWPMU_FORMAT_PPROF || strstr(text, "[not sampled]"));
		ck_assert(rc < 0 || format != HWPMU_FORMAT_TEXT || strstr(text, "lower bounds"));
		hwpmu_free(text);
	}
	return rc;
}

TEST(exports_with_gaps_survive_every_fault)
{
	struct recording r = in_alpha(2);

	inject_faults(gaps_scenario, with_unsampled(&r, 6000));
}
