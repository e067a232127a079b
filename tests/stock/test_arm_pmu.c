/*
 * Counters and samples on Linux's own driver for Arm's PMU. QEMU counts each instruction, and takes
 * one cycle for it.
 *
 * Machines: arm64
 * Programs: hwpmu-selftest
 */
#include "stock.h"

#define ROUNDS 2000000
/* The library's own instructions between a start and a read. */
#define OVERHEAD 5000
/* The PMU has six counters besides that of cycles. */
#define NINE_EVENTS                                                                   \
	"instructions:u,instructions:u,instructions:u,instructions:u,instructions:u," \
	"instructions:u,instructions:u,instructions:u,instructions:u"

static struct hwpmu_error err;

/* Two instructions a round. */
__attribute__((noinline)) static void loop(uint64_t rounds)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(rounds) : : "cc");
#else
	ck_abort_msg("%" PRIu64 " rounds need arm64", rounds);
#endif
}

static int try_open(const char *events, uint32_t scope, struct hwpmu_counters **out)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .target.scope = scope);

	return hwpmu_counters_open(NULL, &opts, out, &err);
}

static void count_loop(const char *events, uint32_t scope, uint64_t rounds,
		       struct hwpmu_value *values, int count)
{
	struct hwpmu_counters *counters;

	ASSERT_OK(try_open(events, scope, &counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	loop(rounds);
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	ck_assert_int_eq(hwpmu_counters_read(counters, values, count, &err), count);
	hwpmu_counters_close(counters);
}

static void expect_loop(struct hwpmu_value value, double most_extra)
{
	ck_assert_uint_eq(value.status, HWPMU_STATUS_EXACT);
	ck_assert_double_ge(value.value, 2 * ROUNDS);
	ck_assert_double_le(value.value, 2 * ROUNDS + most_extra);
}

static int keep_finding(const struct hwpmu_finding *finding, void *user)
{
	*(struct hwpmu_finding *)user = (struct hwpmu_finding){
		.flags = finding->flags,
		.reason = finding->reason,
		.remedy = test_format("%s", finding->remedy),
	};
	return 0;
}

static struct hwpmu_finding ask_doctor(uint32_t feature)
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts, .features = feature);
	struct hwpmu_finding finding = { .remedy = "" };

	ASSERT_OK(hwpmu_doctor(NULL, &opts, keep_finding, &finding, &err));
	return finding;
}

/* At level 3 it follows the doctor's advice. Gives whether the kernel is hidden from it. */
static bool become(int user)
{
	int level = stock_become(user);

	if (level == 3) {
		struct hwpmu_finding finding = ask_doctor(HWPMU_FEATURE_CORE);

		ck_assert_uint_eq(finding.reason, HWPMU_REASON_PARANOID);
		stock_apply_remedy(finding.remedy, "sysctl");
	}
	return level >= 2;
}

STOCK_TEST_EACH(a_loop_has_its_number_of_instructions, STOCK_USERS)
{
	bool is_user_only = become(_i);
	struct hwpmu_value values[4];

	count_loop("{cycles:u,instructions:u},armv8_pmuv3/inst_retired/u,instructions",
		   HWPMU_SCOPE_THREAD, ROUNDS, values, 4);
	for (int i = 0; i < 3; i++)
		expect_loop(values[i], OVERHEAD);
	ck_assert_int_eq(!!(values[3].flags & HWPMU_VALUE_USER_ONLY), is_user_only);
	expect_loop(values[3], is_user_only ? OVERHEAD : ROUNDS);
	if (!is_user_only)
		ck_assert_double_gt(values[3].value, values[1].value + OVERHEAD);
}

STOCK_TEST_EACH(events_that_take_turns_are_scaled, 2)
{
	const uint64_t rounds = 25 * ROUNDS;
	struct hwpmu_value values[9];
	double counters = 0;

	if (_i)
		stock_become_user(2);
	count_loop(NINE_EVENTS, HWPMU_SCOPE_PROCESS, rounds, values, 9);
	for (int i = 0; i < 9; i++) {
		ck_assert_uint_eq(values[i].status, HWPMU_STATUS_ESTIMATED);
		ck_assert_double_eq_tol(values[i].value / (2.0 * (double)rounds), 1, 0.03);
		counters += values[i].coverage;
	}
	ck_assert_double_eq_tol(counters, 6, 0.1);
}

STOCK_TEST(a_group_that_can_never_fit_is_refused)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	ASSERT_FAILS(try_open("{" NINE_EVENTS "}", HWPMU_SCOPE_THREAD, &counters),
		     HWPMU_REASON_UNSUPPORTED, "group");
	ASSERT_CONTAINS(err.remedy, "split the group");
	count_loop("instructions:u", HWPMU_SCOPE_THREAD, ROUNDS, &value, 1);
	expect_loop(value, OVERHEAD);
	ASSERT_FAILS(try_open("branches", HWPMU_SCOPE_THREAD, &counters), HWPMU_REASON_UNSUPPORTED,
		     "does not have that event");
}

/* From level 1 to 3, first with the remedy's level and then with its capability. */
STOCK_TEST_EACH(the_whole_machine_counts_after_the_remedy, 6)
{
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	stock_become_user(1 + _i / 2);
	ASSERT_FAILS(try_open("instructions:u", HWPMU_SCOPE_MACHINE, &counters),
		     HWPMU_REASON_PARANOID, "perf_event_paranoid");
	stock_apply_remedy(err.remedy, _i % 2 ? "CAP_" : "sysctl");
	count_loop("instructions:u", HWPMU_SCOPE_MACHINE, ROUNDS, &value, 1);
	expect_loop(value, OVERHEAD);
}

STOCK_TEST_EACH(the_default_profile_is_of_cycles_and_not_precise, STOCK_USERS)
{
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	bool is_user_only = become(_i);
	const struct hwpmu_code_row *top;
	struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	loop(15 * ROUNDS);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	ck_assert_str_eq(summary.source, "cycles");
	ck_assert_uint_eq(summary.flags, is_user_only ? HWPMU_SUMMARY_USER_ONLY : 0);
	ck_assert_uint_eq(summary.lost, 0);
	ASSERT_OK(hwpmu_profile_table_open(profile, NULL, &table, &err));
	top = hwpmu_profile_table_code(table, 0);
	ck_assert_str_eq(top->code.symbol, "loop");
	ck_assert_double_eq_tol((double)top->events / (30.0 * ROUNDS), 1, 0.2);
}

STOCK_TEST_EACH(the_doctor_and_the_self_test_agree_with_the_machine, STOCK_USERS)
{
	uint32_t flags = HWPMU_FINDING_AVAILABLE | (become(_i) ? HWPMU_FINDING_USER_ONLY : 0);
	const char *report;

	ck_assert_uint_eq(ask_doctor(HWPMU_FEATURE_TIMER).flags, flags);
	ck_assert_uint_eq(ask_doctor(HWPMU_FEATURE_CORE).flags, flags);
	ck_assert_uint_eq(ask_doctor(HWPMU_FEATURE_LBR).reason, HWPMU_REASON_NO_HARDWARE);
	ck_assert_uint_eq(ask_doctor(HWPMU_FEATURE_MEMORY).reason, HWPMU_REASON_NO_HARDWARE);
	ck_assert_uint_eq(ask_doctor(HWPMU_FEATURE_IBS).reason, HWPMU_REASON_OTHER_VENDOR);
	report = stock_shell("hwpmu-selftest %s", _i ? "core" : "");
	ASSERT_CONTAINS(report, "core.count       pass");
	ASSERT_CONTAINS(report, " passed, 0 failed, 0 inconclusive");
}
