/* Comparisons of hand-built recordings. */
#include <math.h>
#include <unistd.h>

#include <hwpmu/diff.h>

#include "fixture.h"
#include "profile/diff/pair.h"
#include "support/faults.h"

static struct hwpmu_error err;

#define DIFF(before, after, ...)                   \
	diff_of(before, after,                     \
		(struct hwpmu_profile_table_opts){ \
			.size = sizeof(struct hwpmu_profile_table_opts), __VA_ARGS__ })

static const struct hwpmu_diff *diff_of(struct hwpmu_profile *before, struct hwpmu_profile *after,
					struct hwpmu_profile_table_opts opts)
{
	static struct hwpmu_diff *kept[8];
	static size_t count;

	ck_assert_uint_lt(count, LENGTH(kept));
	ASSERT_OK(hwpmu_diff_open(before, after, &opts, &kept[count], &err));
	return kept[count++];
}

static void check_row(const struct hwpmu_diff_row *row, const char *symbol, double before,
		      double after, bool is_noise)
{
	ck_assert_ptr_nonnull(row);
	ck_assert_str_eq(row->symbol, symbol);
	ck_assert_double_eq_tol(row->before, before, 0.01);
	ck_assert_double_eq_tol(row->after, after, 0.01);
	ck_assert_double_eq_tol(row->change, after - before, 0.01);
	ck_assert_uint_eq(row->flags, is_noise ? HWPMU_CHANGE_WITHIN_NOISE : 0);
}

static struct recording of_period(uint64_t period, uint64_t fields)
{
	struct recording r = fixture_new(fields);

	r.events[0].period = period;
	fixture_map(&r);
	return r;
}

static struct hwpmu_profile *three_functions(uint64_t period, int alphas, int betas, int deltas)
{
	struct recording r = of_period(period, PERF_SAMPLE_CALLCHAIN);

	FIXTURE_STACK(&r, alphas, AT(alpha, 0), AT(main, 1));
	FIXTURE_STACK(&r, betas, AT(beta, 0), AT(main, 1));
	FIXTURE_STACK(&r, deltas, AT(delta, 0), AT(beta, 1), AT(main, 1));
	return FIXTURE_PROFILE(&r);
}

TEST(a_diff_ranks_by_events_and_not_by_share)
{
	/* The share of alpha falls from 83% to 64%, although it costs about the same. */
	struct hwpmu_profile *before = three_functions(1000, 1000, 100, 100);
	struct hwpmu_profile *after = three_functions(1000, 1010, 560, 0);
	const struct hwpmu_diff *diff = DIFF(before, after);

	check_row(hwpmu_diff_at(diff, 0), "beta", 100e3, 560e3, false);
	check_row(hwpmu_diff_at(diff, 1), "delta", 100e3, 0, false);
	check_row(hwpmu_diff_at(diff, 2), "alpha", 1000e3, 1010e3, true);
	ck_assert_ptr_null(hwpmu_diff_at(diff, 3));
	check_row(hwpmu_diff_total(diff), "[all]", 1200e3, 1570e3, false);
	ck_assert_double_eq_tol(hwpmu_diff_total(diff)->margin, 3000 * sqrt(1200 + 1570), 1);
	ck_assert_double_eq_tol(hwpmu_diff_at(diff, 2)->before_share, 1000.0 / 1200, 1e-9);

	diff = DIFF(before, after, .order = HWPMU_BY_TOTAL, .limit = 2);
	check_row(hwpmu_diff_at(diff, 0), "main", 1200e3, 1570e3, false);
	check_row(hwpmu_diff_at(diff, 1), "beta", 200e3, 560e3, false);
	ck_assert_ptr_null(hwpmu_diff_at(diff, 2));
}

TEST(a_diff_allows_for_different_rates)
{
	struct hwpmu_profile *slow = three_functions(100000, 40, 10, 0);
	struct hwpmu_profile *fast = three_functions(1000, 4000, 4000, 50);

	for (uint32_t order = HWPMU_BY_DEFAULT; order <= HWPMU_BY_COUNT; order++) {
		const struct hwpmu_diff *diff = DIFF(slow, fast, .order = order);

		check_row(hwpmu_diff_at(diff, 0), "beta", 1e6, 4e6, false);
		/* Half a period of the slow profile, which may well have missed it. */
		check_row(hwpmu_diff_at(diff, 1), "delta", 0, 50e3, true);
		check_row(hwpmu_diff_at(diff, 2), "alpha", 4e6, 4e6, true);
	}
}

TEST(a_diff_says_when_everything_changed_alike)
{
	struct hwpmu_profile *before = three_functions(1000, 500, 300, 0);

	ASSERT_CONTAINS(hwpmu_diff_note(DIFF(before, three_functions(1000, 990, 610, 0)), 0),
			"by about the same factor");
	ck_assert_ptr_null(hwpmu_diff_note(DIFF(before, three_functions(1000, 700, 900, 0)), 0));
}

TEST(a_diff_takes_one_empty_profile)
{
	struct hwpmu_profile *empty = three_functions(1000, 0, 0, 0);
	struct hwpmu_diff *diff;

	check_row(hwpmu_diff_at(DIFF(three_functions(1000, 50, 0, 0), empty), 0), "alpha", 50e3, 0,
		  false);
	ck_assert_int_eq(hwpmu_diff_open(empty, empty, NULL, &diff, &err), -ENODATA);
	ck_assert_int_eq(hwpmu_diff_open(empty, NULL, NULL, &diff, &err), -EINVAL);
	ck_assert_str_eq(err.message, "after: the profile is NULL");
}

TEST(lost_samples_do_not_pass_for_a_gain)
{
	struct recording r = of_period(1000, PERF_SAMPLE_CALLCHAIN);

	FIXTURE_STACK(&r, 500, AT(alpha, 0), AT(main, 1));
	recording_lost(&r, 100, 500);
	check_row(hwpmu_diff_at(DIFF(three_functions(1000, 1000, 0, 0), FIXTURE_PROFILE(&r)), 0),
		  "alpha", 1000e3, 500e3, true);
}

static struct hwpmu_profile *with_kernel(bool is_sampled)
{
	struct recording r = fixture_new(0);
	const uint64_t kernel = 0xffffffff81000000;

	r.events[0].exclude_kernel = !is_sampled;
	fixture_map(&r);
	for (int i = 0; i < 100; i++) {
		recording_sample(&r, getpid(), 100, AT(alpha, 0));
		if (!is_sampled)
			continue;
		recording_begin(&r, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
		recording_u64(&r, kernel);
		recording_u32(&r, getpid());
		recording_u32(&r, getpid());
		recording_u64(&r, 100);
		recording_u64(&r, 1000);
		recording_end(&r);
	}
	return FIXTURE_PROFILE(&r);
}

TEST(the_kernel_is_left_out_if_only_one_profile_has_it)
{
	struct hwpmu_profile *user = with_kernel(false), *both = with_kernel(true);
	const struct hwpmu_diff *diff = DIFF(user, both);

	check_row(hwpmu_diff_total(diff), "[all]", 100e3, 100e3, true);
	ck_assert_ptr_null(hwpmu_diff_at(diff, 1));
	ASSERT_CONTAINS(hwpmu_diff_note(diff, 0), "the kernel was not sampled before");
	check_row(hwpmu_diff_at(DIFF(user, both, .kind = HWPMU_TABLE_THREADS), 0), "[unknown]",
		  100e3, 100e3, true);
	check_row(hwpmu_diff_total(DIFF(both, both)), "[all]", 200e3, 200e3, true);
}

TEST(names_lose_what_one_build_added)
{
	static const char *const names[][2] = {
		{ "parse.isra.0", "parse" },
		{ "parse.part.0.constprop.12.cold", "parse" },
		{ "parse.cold.1", "parse" },
		{ "parse.lto_priv.3", "parse" },
		{ "parse.__uniq.2301.llvm.881", "parse" },
		{ "a::f(int) [clone .isra.0] [clone .cold]", "a::f(int)" },
		{ "a::f(int) (.llvm.12.cold.1)", "a::f(int)" },
		{ "core::fmt::write::h0123456789abcdef", "core::fmt::write" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "memcpy@plt" },
		{ "main._omp_fn.1" },
		{ "f(int) [clone ._omp_fn.1]" },
		{ "main.init.0" },
		{ "main.Tree.clone" },
		{ ".cold" },
		{ "[unknown]" },
		{ "f()" },
		{ "" },
	};

	for (size_t i = 0; i < LENGTH(names); i++)
		ck_assert_str_eq(
			test_format("%.*s", (int)hwp_stable_name_length(names[i][0]), names[i][0]),
			names[i][1] ? names[i][1] : names[i][0]);
}

TEST(names_of_variables_lose_their_numbers_and_addresses)
{
	ck_assert_uint_eq(hwp_stable_variable_length("buffer.12"), strlen("buffer"));
	ck_assert_uint_eq(hwp_stable_variable_length("sha256.lto_priv.0 (app@0x4040)"),
			  strlen("sha256"));
	ck_assert_uint_eq(hwp_stable_variable_length("f(int)::seen"), strlen("f(int)::seen"));
}

static int compare_sources(const char *before, const char *after)
{
	struct hwpmu_profile_summary summaries[2] = { 0 };
	const char *sources[] = { before, after };

	for (int i = 0; i < 2; i++) {
		hwp_copy_string(summaries[i].source, sizeof(summaries[i].source), sources[i]);
		hwp_copy_string(summaries[i].unit, sizeof(summaries[i].unit),
				strstr(sources[i], "clock") ? "nanoseconds" : "count");
		summaries[i].flags = strstr(sources[i], "wall") ? HWPMU_SUMMARY_WALL : 0;
	}
	return hwp_check_same_source(&summaries[0], &summaries[1], &err);
}

TEST(only_profiles_of_one_event_compare)
{
	static const char *const same[][2] = {
		{ "cpu-clock:u", "task-clock" },
		{ "cycles:ppp", "cpu-cycles:u" },
		{ "cycles:P", "cpu_atom/cycles:Pu/ + cpu_core/cycles/Pu" },
		{ "faults", "page-faults/period=1/" },
		{ "ibs_op//", "ibs_op/period=65536/pp" },
		{ "cpu/event=0x3c,period=9,umask=1/u", "cpu/event=0x3c,umask=1/" },
		{ "sched:sched_switch", "sched:sched_switch" },
	};
	static const char *const different[][2] = {
		{ "cpu-clock", "wall-clock" },
		{ "cycles", "instructions" },
		{ "ibs_op//", "ibs_fetch//" },
		{ "ibs_op//", "ibs_op/cnt_ctl=1/" },
		{ "cpu/event=0x3c/", "cpu/event=0xc0/" },
		{ "cpu/mem-loads/", "cpu/mem-loads/ + cpu/mem-stores/" },
		{ "sched:sched_switch", "sched:sched_wakeup" },
		{ "cycles", "cpu-clock" },
	};

	for (size_t i = 0; i < LENGTH(same); i++)
		ASSERT_OK(compare_sources(same[i][0], same[i][1]));
	for (size_t i = 0; i < LENGTH(different); i++)
		ck_assert_int_eq(compare_sources(different[i][0], different[i][1]), -EINVAL);
	ck_assert_str_eq(err.message, "the profiles measure different things: cycles before, and "
				      "cpu-clock (CPU time) after");
}

/* Loads of two fields, which take 4 and `latency` cycles. */
static struct hwpmu_profile *loads(uint64_t period, int count, uint64_t address, uint64_t latency)
{
	static const struct hwpmu_object_field fields[] = { { 0, 8, "key" }, { 8, 8, "next" } };
	HWPMU_OPTS(hwpmu_object, node, .name = "node", .address = address, .length = 16, .time = 1,
		   .fields = fields, .field_count = LENGTH(fields));
	struct recording r =
		of_period(period, PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);
	struct hwpmu_objects *objects;
	struct hwpmu_profile *profile;

	for (int i = 0; i < 2 * count; i++) {
		recording_begin(&r, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		recording_u64(&r, i % 2 ? AT(beta, 0) : AT(alpha, 0));
		recording_u32(&r, getpid());
		recording_u32(&r, getpid());
		recording_u64(&r, 100);
		recording_u64(&r, address + (i % 2 ? 8 : 0));
		recording_u64(&r, period);
		recording_u64(&r, i % 2 ? latency : 4);
		recording_u64(&r,
			      PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L2));
		recording_end(&r);
	}
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &node, &err));
	profile = FIXTURE_PROFILE(&r, .objects = objects);
	hwpmu_objects_close(objects);
	return profile;
}

TEST(data_compares_by_latency_at_any_rate_and_address)
{
	struct hwpmu_profile *before = loads(1000, 200, 0x100000, 20);
	struct hwpmu_profile *after = loads(2000, 100, 0x200000, 90);
	const struct hwpmu_diff *diff = DIFF(before, after, .kind = HWPMU_TABLE_FIELDS);

	check_row(hwpmu_diff_at(diff, 0), "node.next", 200e3 * 20, 200e3 * 90, false);
	check_row(hwpmu_diff_at(diff, 1), "node.key", 200e3 * 4, 200e3 * 4, true);
	ck_assert_str_eq(hwpmu_diff_at(diff, 0)->unit, "cycles of latency");
	diff = DIFF(before, after, .kind = HWPMU_TABLE_ACCESSES);
	ck_assert_str_eq(hwpmu_diff_at(diff, 0)->code.symbol, "beta");
	diff = DIFF(before, after, .kind = HWPMU_TABLE_OBJECTS, .order = HWPMU_BY_COUNT);
	check_row(hwpmu_diff_at(diff, 0), "node", 400e3, 400e3, true);
}

/* Each sample has `depth` records, of which the first `wrong` in beta were mispredicted. */
static struct hwpmu_profile *branches(uint64_t period, int samples, int depth, int wrong)
{
	struct recording r = of_period(period, PERF_SAMPLE_BRANCH_STACK);

	while (samples--) {
		recording_begin_sample(&r, 0, getpid(), 100, AT(alpha, 0));
		recording_u64(&r, depth);
		for (int i = 0; i < depth; i++) {
			recording_u64(&r, i % 2 ? AT(beta, 8) : AT(alpha, 8));
			recording_u64(&r, i % 2 ? AT(alpha, 0) : AT(beta, 0));
			recording_u64(&r, i % 2 && i / 2 < wrong ? 1 : 2);
		}
		recording_end(&r);
	}
	return FIXTURE_PROFILE(&r);
}

TEST(branches_compare_at_any_rate_and_depth)
{
	struct hwpmu_profile *before = branches(1000, 100, 16, 1);
	struct hwpmu_profile *after = branches(2000, 50, 32, 12);
	const struct hwpmu_diff *diff = DIFF(before, after, .kind = HWPMU_TABLE_BRANCHES);

	check_row(hwpmu_diff_total(diff), "[all]", 1600, 1600, true);
	diff = DIFF(before, after, .kind = HWPMU_TABLE_BRANCHES, .order = HWPMU_BY_MISPREDICTIONS);
	check_row(hwpmu_diff_at(diff, 0), "beta", 100, 600, false);
	ck_assert_str_eq(hwpmu_diff_at(diff, 0)->to.symbol, "alpha");
	diff = DIFF(before, branches(500, 200, 16, 1), .kind = HWPMU_TABLE_RANGES);
	check_row(hwpmu_diff_total(diff), "[all]", 1500, 1500, true);
	ASSERT_CONTAINS(hwpmu_diff_note(diff, 0), "each counts for 0.50");
}

TEST(a_diff_exports_stacks_with_both_amounts)
{
	struct hwpmu_profile *before = three_functions(10, 100, 0, 50);
	struct hwpmu_profile *after = three_functions(20, 50, 70, 0);
	HWPMU_OPTS(hwpmu_export_opts, opts, .format = HWPMU_FORMAT_FOLDED);
	char *text;

	ASSERT_OK(hwpmu_diff_export(before, after, &opts, &text, &err));
	ck_assert_str_eq(text, "main;alpha 1000 1000\nmain;beta 0 1400\nmain;beta;delta 500 0\n");
	hwpmu_free(text);
	opts.format = HWPMU_FORMAT_PPROF;
	ck_assert_int_eq(hwpmu_diff_export(before, after, &opts, &text, &err), -EOPNOTSUPP);
	opts.format = HWPMU_FORMAT_SVG;
	ck_assert_int_eq(hwpmu_diff_export(before, with_kernel(false), &opts, &text, &err),
			 -ENODATA);
	ASSERT_CONTAINS(err.message, "after has no callers");
}

static int diff_scenario(void *user, struct hwpmu_error *failure)
{
	static const uint32_t kinds[] = { HWPMU_TABLE_LINES, HWPMU_TABLE_THREADS };
	struct hwpmu_profile **profiles = user;
	HWPMU_OPTS(hwpmu_export_opts, folded, .format = HWPMU_FORMAT_FOLDED);
	char *text = NULL;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < LENGTH(kinds); i++) {
		HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = kinds[i]);
		struct hwpmu_diff *diff;

		rc = hwpmu_diff_open(profiles[0], profiles[1], &opts, &diff, failure);
		if (rc == 0) {
			ck_assert(hwpmu_diff_total(diff)->change == 20e3);
			rc = hwpmu_diff_text(diff, &text, failure);
			hwpmu_free(text);
		}
		hwpmu_diff_close(diff);
	}
	if (rc == 0) {
		rc = hwpmu_diff_export(profiles[0], profiles[1], &folded, &text, failure);
		hwpmu_free(text);
	}
	return rc < 0 ? rc : hwpmu_diff_save(profiles[0], profiles[1], "a.svg", NULL, failure);
}

TEST(a_diff_survives_every_fault)
{
	struct hwpmu_profile *profiles[2];

	ck_assert_int_eq(chdir(test_folder()), 0);
	ASSERT_OK(hwpmu_profile_snapshot(three_functions(1000, 9, 1, 0), 0, &profiles[0], &err));
	ASSERT_OK(hwpmu_profile_snapshot(three_functions(1000, 9, 20, 1), 0, &profiles[1], &err));
	inject_faults(diff_scenario, profiles);
	hwpmu_profile_close(profiles[0]);
	hwpmu_profile_close(profiles[1]);
}
