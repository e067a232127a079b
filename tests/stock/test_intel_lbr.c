/*
 * Scripted branches arrive whole, from legacy and architectural LBR.
 * Machines: intel
 */
#include "intel_support.h"

#define DEPTH 32
#define TEST_CYCLES 30
#define JUMP_CYCLES 7

/* Real instructions, since the driver decodes the source of each legacy record. */
__asm__(".text\n"
	".type scripted_loop, @function\n"
	"scripted_loop: dec %rdi\n"
	"test_from: jnz test_to\n"
	"ret\n"
	"test_to: nop\n"
	"jump_from: jmp scripted_loop\n"
	".size scripted_loop, . - scripted_loop\n");
extern const char scripted_loop[], test_from[], test_to[], jump_from[];

static struct hwpmu_error err;

static void script_the_loop(void)
{
	stock_model("branch_from=%p branch_to=%p branch_cycles=%d mispredict_every=1 jump_from=%p "
		    "jump_to=%p jump_cycles=%d",
		    test_from, test_to, TEST_CYCLES, jump_from, scripted_loop, JUMP_CYCLES);
}

static bool is_scripted(const struct hwpmu_branch *branch, bool is_jump)
{
	HWPMU_OPTS(hwpmu_branch_info, info);

	if (hwpmu_branch_decode(branch, &info, NULL) < 0)
		return false;
	if (is_jump)
		return branch->from == (uintptr_t)jump_from &&
		       branch->to == (uintptr_t)scripted_loop && info.cycles == JUMP_CYCLES &&
		       info.prediction == HWPMU_PREDICTION_RIGHT && info.type == HWPMU_BRANCH_JUMP;
	return branch->from == (uintptr_t)test_from && branch->to == (uintptr_t)test_to &&
	       info.cycles == TEST_CYCLES && info.prediction == HWPMU_PREDICTION_WRONG &&
	       info.type == HWPMU_BRANCH_CONDITIONAL;
}

static int check_stack(const struct hwpmu_sample *sample, void *by_cpu)
{
	uint32_t age = 0;

	while (age < sample->branch_count && is_scripted(&sample->branches[age], age % 2))
		age++;
	ck_assert_msg(age == DEPTH, "%u of %u records are as scripted", age, sample->branch_count);
	ck_assert_str_eq(sample->origin->pmu, core_pmu_of((int)sample->cpu));
	((int *)by_cpu)[sample->cpu]++;
	return 0;
}

STOCK_TEST_EACH(records_decode_as_scripted, STOCK_USERS)
{
	HWPMU_OPTS(hwpmu_lbr_opts, opts, .fields = HWPMU_FIELD_CPU);
	int paranoid = stock_become(_i), by_cpu[2] = { 0 };
	struct hwpmu_stream *stream;

	script_the_loop();
	OPEN_AT_LEVEL(paranoid, hwpmu_open_lbr(NULL, &opts, &stream, &err));
	ck_assert_int_eq(!!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_NARROWED),
			 paranoid >= 2);
	sample_work(stream, 2, check_stack, by_cpu);
	ck_assert(by_cpu[0] && by_cpu[1]);
}

/* These come from the PEBS record, and not from the registers. */
STOCK_TEST(records_come_with_precise_samples)
{
	HWPMU_OPTS(hwpmu_lbr_opts, opts, .event = "cycles:upp", .fields = HWPMU_FIELD_CPU);
	struct hwpmu_stream *stream;
	int by_cpu[2] = { 0 };

	script_the_loop();
	ASSERT_OK(hwpmu_open_lbr(NULL, &opts, &stream, &err));
	sample_work(stream, 2, check_stack, by_cpu);
	ck_assert(by_cpu[0] && by_cpu[1] && stock_model_value("pebs_records"));
}

/* The registers' numbers are those of Intel's manual. */
STOCK_TEST(the_layout_is_known_to_any_user)
{
	HWPMU_OPTS(hwpmu_lbr_layout, layout);
	bool is_legacy = stock_is("icelake");

	stock_become_user(3);
	ASSERT_OK(hwpmu_lbr_stack(NULL, &layout, &err));
	ck_assert_uint_eq(layout.kind, is_legacy ? HWPMU_LBR_KIND_LEGACY : HWPMU_LBR_KIND_ARCH);
	ck_assert_uint_eq(layout.depth, DEPTH);
	ck_assert_uint_eq(layout.from_msr, is_legacy ? 0x680 : 0x1500);
	ck_assert_uint_eq(layout.to_msr, is_legacy ? 0x6c0 : 0x1600);
	ck_assert_uint_eq(layout.info_msr, is_legacy ? 0xdc0 : 0x1200);
	ck_assert_uint_eq(layout.tos_msr, is_legacy ? 0x1c9 : 0);
	ck_assert_uint_eq(layout.format, is_legacy ? 5 : 0);
}

static const struct hwpmu_profile_table *table_of(struct hwpmu_profile *profile, uint32_t kind,
						  uint32_t order)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = kind, .order = order);
	struct hwpmu_profile_table *table;

	ASSERT_OK(hwpmu_profile_table_open(profile, &opts, &table, &err));
	ck_assert_ptr_nonnull(hwpmu_profile_table_branch(table, 1));
	ck_assert_ptr_null(hwpmu_profile_table_branch(table, 2));
	return table;
}

STOCK_TEST_EACH(a_profile_ranks_the_scripted_branches, 2)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	const struct hwpmu_profile_table *table;
	const struct hwpmu_branch_row *row;
	struct hwpmu_profile *profile;

	if (_i)
		stock_become_user(2);
	script_the_loop();
	ASSERT_OK(hwpmu_open_lbr(NULL, NULL, &opts.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	work_on(_i);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));

	table = table_of(profile, HWPMU_TABLE_BRANCHES, HWPMU_BY_MISPREDICTIONS);
	row = hwpmu_profile_table_branch(table, 0);
	ck_assert_str_eq(row->from.symbol, "scripted_loop");
	ck_assert_int_eq(row->to.address - row->from.address, test_to - test_from);
	ck_assert_uint_eq(row->count, summary.samples * DEPTH / 2);
	ck_assert_double_eq(row->misprediction_rate, 1);
	ck_assert_double_eq(hwpmu_profile_table_branch(table, 1)->misprediction_rate, 0);

	table = table_of(profile, HWPMU_TABLE_RANGES, HWPMU_BY_CYCLES);
	row = hwpmu_profile_table_branch(table, 0);
	ck_assert_int_eq(row->to.address - row->from.address, test_from - scripted_loop);
	ck_assert_double_eq(row->mean_cycles, TEST_CYCLES);
	ck_assert_double_eq(hwpmu_profile_table_branch(table, 1)->mean_cycles, JUMP_CYCLES);
}
