/*
 * AMD's LbrExtV2 gives the scripted branch, and which of its records were mispredicted.
 * Machines: amd
 */
#include "amd.h"

#define DEPTH 16
#define JUMP_IF_NOT_ZERO 0x75

static struct hwpmu_error err;
static struct hwpmu_stream *stream;
static struct {
	unsigned records, wrong;
} slow, fast;

/* The loop's branch, from the code's own bytes. */
static struct hwpmu_branch branch_of(void (*work)(void))
{
	const uint8_t *code = memchr((const void *)(uintptr_t)work, JUMP_IF_NOT_ZERO, 32);

	ck_assert_ptr_nonnull(code);
	return (struct hwpmu_branch){ (uintptr_t)code, (uintptr_t)(code + 2 + (int8_t)code[1]) };
}

static void script(void (*work)(void), int mispredict_every)
{
	amd_script(work, "branch_from=%#" PRIx64 " branch_to=%#" PRIx64 " mispredict_every=%d",
		   branch_of(work).from, branch_of(work).to, mispredict_every);
}

static void open_as(int user, const struct hwpmu_lbr_opts *opts)
{
	int paranoid = stock_become(user);

	if (paranoid == 3) {
		ASSERT_FAILS(hwpmu_open_lbr(NULL, opts, &stream, &err), HWPMU_REASON_PARANOID,
			     "is 3");
		stock_apply_remedy(err.remedy, "sysctl");
	}
	script(amd_slow_work, 4);
	script(amd_fast_work, 0);
	ASSERT_OK(hwpmu_open_lbr(NULL, opts, &stream, &err));
	ck_assert_int_eq(!!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED),
			 paranoid >= 2);
}

static int check_branches(const struct hwpmu_sample *sample, void *user)
{
	void (*work)(void) = amd_is_in(amd_slow_work, sample->ip) ? amd_slow_work : amd_fast_work;
	__typeof__(slow) *tally = work == amd_slow_work ? &slow : &fast;

	(void)user;
	if (!amd_is_in(work, sample->ip))
		return 0;
	ck_assert_uint_eq(sample->branch_count, DEPTH);
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		HWPMU_OPTS(hwpmu_branch_info, info);

		ck_assert_uint_eq(sample->branches[i].from, branch_of(work).from);
		ck_assert_uint_eq(sample->branches[i].to, branch_of(work).to);
		ASSERT_OK(hwpmu_branch_decode(&sample->branches[i], &info, &err));
		ck_assert_uint_eq(info.type, HWPMU_BRANCH_CONDITIONAL);
		ck_assert_uint_ne(info.prediction, HWPMU_PREDICTION_UNKNOWN);
		tally->records++;
		tally->wrong += info.prediction == HWPMU_PREDICTION_WRONG;
	}
	return 0;
}

STOCK_TEST_IF(records_have_the_branch_and_its_mispredictions, STOCK_USERS, !stock_is("zen3"))
{
	open_as(_i, NULL);
	amd_slow_work();
	amd_fast_work();
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_drain(stream, 0, check_branches, NULL, &err));
	ck_assert(slow.records && fast.records);
	ck_assert_uint_eq(slow.wrong * 4, slow.records);
	ck_assert_uint_eq(fast.wrong, 0);
	hwpmu_stream_close(stream);
}

STOCK_TEST_IF(a_profile_names_the_mispredicted_branch, 2, !stock_is("zen3"))
{
	HWPMU_OPTS(hwpmu_profile_table_opts, by_branch, .kind = HWPMU_TABLE_BRANCHES);
	HWPMU_OPTS(hwpmu_lbr_opts, stopped, .flags = HWPMU_LIVE_STOPPED);
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	const struct hwpmu_branch_row *row;
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;
	double rates[2] = { -1, -1 };

	open_as(_i ? STOCK_USERS - 2 : 0, &stopped);
	opts.stream = stream;
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	amd_slow_work();
	amd_fast_work();
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_table_open(profile, &by_branch, &table, &err));
	for (size_t i = 0; (row = hwpmu_profile_table_branch(table, i)); i++) {
		if (strcmp(row->from.symbol, "amd_slow_work") == 0)
			rates[0] = row->misprediction_rate;
		if (strcmp(row->from.symbol, "amd_fast_work") == 0)
			rates[1] = row->misprediction_rate;
	}
	ck_assert_msg(rates[0] == 0.25 && rates[1] == 0, "rates of %g and %g", rates[0], rates[1]);
	hwpmu_profile_table_close(table);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(stream);
}

STOCK_TEST_IF(the_layout_is_that_of_lbr_ext_v2, 1, !stock_is("zen3"))
{
	HWPMU_OPTS(hwpmu_lbr_layout, layout);

	ASSERT_OK(hwpmu_lbr_stack(NULL, &layout, &err));
	ck_assert_uint_eq(layout.kind, HWPMU_LBR_KIND_AMD_V2);
	ck_assert_uint_eq(layout.depth, DEPTH);
	ck_assert_uint_eq(layout.from_msr, 0xc0010300);
}

/* The kernel is built without its branch sampling. */
STOCK_TEST_IF(zen_3_is_told_what_its_kernel_lacks, 1, stock_is("zen3"))
{
	ASSERT_FAILS(hwpmu_open_lbr(NULL, NULL, &stream, &err), HWPMU_REASON_OLD_KERNEL, "BRS");
}
