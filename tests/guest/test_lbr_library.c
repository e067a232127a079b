/* hwpmu_lbr_stack() and hwpmu_open_lbr() on the simulated unit. */
#include <errno.h>

#include "raw_event.h"
#include "sampling_support.h"

#define SIMULATED HWPMU_LBR_SIMULATED
#define CALL_STACK HWPMU_LBR_HAS_CALL_STACK
#define FORMAT HWPMU_LBR_HAS_FORMAT

static const struct {
	const char *parameters;
	uint32_t flags, kind, depth, format, tos, from, to, info, select, stride;
} layouts[] = {
	{ "units=lbr lbr_cpu=core2", FORMAT, HWPMU_LBR_KIND_LEGACY, 4, 2, 0x1c9, 0x40, 0x60, 0, 0,
	  1 },
	{ "units=lbr lbr_cpu=skylake", FORMAT | CALL_STACK, HWPMU_LBR_KIND_LEGACY, 32, 5, 0x1c9,
	  0x680, 0x6c0, 0xdc0, 0x1c8, 1 },
	{ "units=lbr lbr_cpu=arch lbr_depth=64", CALL_STACK, HWPMU_LBR_KIND_ARCH, 64, 0, 0, 0x1500,
	  0x1600, 0x1200, 0x14ce, 1 },
	{ "units=lbr lbr_cpu=zen4", 0, HWPMU_LBR_KIND_AMD_V2, 16, 0, 0, 0xc0010300, 0xc0010301, 0,
	  0xc000010e, 2 },
	{ "units=lbr lbr_cpu=zen3", 0, HWPMU_LBR_KIND_AMD_BRS, 16, 0, 0, 0xc0010300, 0xc0010301, 0,
	  0, 2 },
};

START_TEST(any_user_gets_the_layout_from_the_module)
{
	struct hwpmu_lbr_layout lbr = { .size = sizeof(lbr) };
	struct hwpmu_error err;

	guest_sim_load(layouts[_i].parameters);
	guest_become_nobody();
	ASSERT_OK(hwpmu_lbr_stack(NULL, &lbr, &err));
	ck_assert_uint_eq(lbr.source, HWPMU_LBR_SOURCE_MODULE);
	ck_assert_uint_eq(lbr.flags, layouts[_i].flags | SIMULATED);
	ck_assert_uint_eq(lbr.kind, layouts[_i].kind);
	ck_assert_uint_eq(lbr.depth, layouts[_i].depth);
	ck_assert_uint_eq(lbr.format, layouts[_i].format);
	ck_assert_uint_eq(lbr.tos_msr, layouts[_i].tos);
	ck_assert_uint_eq(lbr.from_msr, layouts[_i].from);
	ck_assert_uint_eq(lbr.to_msr, layouts[_i].to);
	ck_assert_uint_eq(lbr.info_msr, layouts[_i].info);
	ck_assert_uint_eq(lbr.select_msr, layouts[_i].select);
	ck_assert_uint_eq(lbr.stride, layouts[_i].stride);
}
END_TEST

START_TEST(without_an_lbr_both_calls_fail)
{
	struct hwpmu_lbr_layout lbr = { .size = sizeof(lbr) };
	struct hwpmu_stream *stream;

	guest_sim_load("units=lbr lbr_cpu=none");
	ck_assert_int_eq(hwpmu_lbr_stack(NULL, &lbr, NULL), -ENODEV);
	ck_assert_int_eq(hwpmu_open_lbr(NULL, NULL, &stream, NULL), -ENODEV);
}
END_TEST

#define SCRIPT                                                    \
	"branch call 0x401000 0x402000 cycles=7\n"                \
	"branch cond 0x402010 0x402100 cycles=3 mispredicted=1\n" \
	"branch far 0x402104 0xffffffff81000000 cycles=60\n"      \
	"branch jump 0x402200 0x402300 wrong_path=1"

struct expected_branch {
	uint64_t from, to;
	uint32_t prediction, cycles, type, speculation;
};

#define RIGHT HWPMU_PREDICTION_RIGHT
#define WRONG HWPMU_PREDICTION_WRONG

/* Newest first; each list ends with an empty entry. */
static const struct {
	const char *parameters;
	uint32_t kinds;
	bool unprivileged;
	struct expected_branch branches[5];
} stacks[] = {
	{ "units=lbr",
	  0,
	  false,
	  { { 0x402104, 0xffffffff81000000, RIGHT, 60, 0, 0 },
	    { 0x402010, 0x402100, WRONG, 3, 0, 0 },
	    { 0x401000, 0x402000, RIGHT, 7, 0, 0 } } },
	{ "units=lbr lbr_cpu=arch",
	  0,
	  true,
	  { { 0x402010, 0x402100, WRONG, 3, HWPMU_BRANCH_CONDITIONAL, 0 },
	    { 0x401000, 0x402000, RIGHT, 7, HWPMU_BRANCH_CALL, 0 } } },
	{ "units=lbr lbr_cpu=zen4",
	  0,
	  true,
	  { { 0x402200, 0x402300, RIGHT, 0, 0, HWPMU_SPECULATION_WRONG_PATH },
	    { 0x402010, 0x402100, WRONG, 0, 0, HWPMU_SPECULATION_NONE },
	    { 0x401000, 0x402000, RIGHT, 0, 0, HWPMU_SPECULATION_NONE } } },
	{ "units=lbr", HWPMU_LBR_CONDITIONAL, false, { { 0x402010, 0x402100, WRONG, 3, 0, 0 } } },
	{ "units=lbr", HWPMU_LBR_CALL_STACK, false, { { 0x401000, 0x402000, RIGHT, 7, 0, 0 } } },
};

static void check_stack(const struct hwpmu_sample *sample, void *user)
{
	const int index = *(const int *)user;
	const struct expected_branch *expected = stacks[index].branches;
	uint32_t i = 0;

	ck_assert(!stacks[index].unprivileged || !is_kernel_address(sample->ip));
	for (; expected[i].from && i < sample->branch_count; i++) {
		struct hwpmu_branch_info info = { .size = sizeof(info) };
		const struct hwpmu_branch *branch = &sample->branches[i];

		if (hwpmu_branch_decode(branch, &info, NULL) < 0 ||
		    branch->from != expected[i].from || branch->to != expected[i].to ||
		    info.prediction != expected[i].prediction ||
		    info.cycles != expected[i].cycles || info.type != expected[i].type ||
		    info.speculation != expected[i].speculation)
			ck_abort_msg("entry %u is not the scripted one", i);
	}
	ck_assert_msg(!expected[i].from && i == sample->branch_count, "%u branches",
		      sample->branch_count);
}

START_TEST(scripted_branches_come_out_in_every_sample)
{
	HWPMU_OPTS(hwpmu_lbr_opts, opts, .kinds = stacks[_i].kinds);
	struct hwpmu_stream *stream;
	struct hwpmu_error err;
	int index = _i;

	guest_sim_load(stacks[_i].parameters);
	guest_sim("lbr", SCRIPT);
	if (stacks[_i].unprivileged) {
		guest_write("/proc/sys/kernel/perf_event_paranoid", "2");
		guest_become_nobody();
	}
	ASSERT_OK(hwpmu_open_lbr(NULL, &opts, &stream, &err));
	guest_check_samples(stream, check_stack, &index);
	hwpmu_stream_close(stream);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("library");

	GUEST_ADD_LOOP(tests, any_user_gets_the_layout_from_the_module, layouts);
	tcase_add_test(tests, without_an_lbr_both_calls_fail);
	GUEST_ADD_LOOP(tests, scripted_branches_come_out_in_every_sample, stacks);
	return guest_run("lbr_library", tests);
}
