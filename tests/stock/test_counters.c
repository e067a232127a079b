/*
 * The core's counters give what the model was told to count.
 * Machines: x86
 */
#include "stock.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#define EVENTS "{cycles,instructions},branches,branch-misses"
#define MULTIPLEXED 20
#define CLOSE_READS 20

static struct hwpmu_error err;

static struct hwpmu_counters *start_counting(const char *events, uint32_t flags)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .flags = flags,
		   .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	return counters;
}

/* The library turns to rdpmc only for reads that follow one another closely. */
static void read_often(struct hwpmu_counters *counters, struct hwpmu_value *values, size_t count)
{
	int rc = 0;

	for (int i = 0; rc >= 0 && i < CLOSE_READS; i++)
		rc = hwpmu_counters_read(counters, values, count, &err);
	ASSERT_OK(rc);
}

/* Far quicker to emulate than a loop that asks the time. */
static void spin(long rounds)
{
	while (rounds--)
		__asm__ volatile("");
}

/* More than 32 bits hold, so that a lost upper half shows. */
static const uint64_t round_of_work[] = { 9000000001, 5000000003, 700005, 1007 };

static void do_a_round(void)
{
	stock_model("cycles=%" PRIu64 " instructions=%" PRIu64 " branches=%" PRIu64
		    " branch_misses=%" PRIu64,
		    round_of_work[0], round_of_work[1], round_of_work[2], round_of_work[3]);
}

static void expect_rounds(struct hwpmu_counters *counters, uint64_t rounds, bool user_only)
{
	struct hwpmu_value values[LENGTH(round_of_work)];

	read_often(counters, values, LENGTH(values));
	for (size_t i = 0; i < LENGTH(values); i++) {
		ck_assert_uint_eq(values[i].count, rounds * round_of_work[i]);
		ck_assert_str_eq(hwpmu_status_name(values[i].status), "exact");
		ck_assert_int_eq(!!(values[i].flags & HWPMU_VALUE_USER_ONLY), user_only);
	}
}

/* On a hybrid machine the thread moves between the kinds of core. */
static void count_on_each_cpu(uint32_t flags, bool user_only)
{
	struct hwpmu_counters *counters = start_counting(EVENTS, flags);

	for (int round = 1; round <= 4; round++) {
		stock_pin(round % 2);
		do_a_round();
		expect_rounds(counters, round, user_only);
	}
	ASSERT_OK(hwpmu_counters_stop(counters, &err));
	do_a_round();
	expect_rounds(counters, 4, user_only);
	hwpmu_counters_close(counters);
}

/* Debian's level 3 allows nothing; test_doctor.c has that. */
STOCK_TEST_EACH(system_calls_read_exact_counts, STOCK_USERS - 1)
{
	int paranoid = stock_become(_i);

	stock_model("clock=0");
	count_on_each_cpu(HWPMU_COUNTERS_NO_RDPMC, paranoid == 2);
	ck_assert_uint_eq(stock_model_value("user_rdpmcs"), 0);
}

STOCK_TEST_EACH(rdpmc_reads_exact_counts, STOCK_USERS - 1)
{
	int paranoid = stock_become(_i);

	stock_model("clock=0");
	count_on_each_cpu(0, paranoid == 2);
	ck_assert_uint_ge(stock_model_value("user_rdpmcs"), 4 * LENGTH(round_of_work));
}

static void allow_rdpmc(bool allowed)
{
	stock_shell("for file in " STOCK_PMU_DIR "/cpu*/rdpmc; do echo %d >$file; done", allowed);
}

STOCK_TEST(rdpmc_is_not_used_where_it_is_switched_off)
{
	stock_model("clock=0");
	allow_rdpmc(false);
	count_on_each_cpu(0, false);
	allow_rdpmc(true);
	ck_assert_uint_eq(stock_model_value("user_rdpmcs"), 0);
}

/* Open events still say that it is on, and the instruction would raise SIGSEGV. */
STOCK_TEST(rdpmc_is_given_up_once_it_is_switched_off)
{
	struct hwpmu_counters *counters;

	stock_model("clock=0");
	counters = start_counting(EVENTS, 0);
	do_a_round();
	for (int i = 0; i < 5; i++)
		expect_rounds(counters, 1, false);
	ck_assert_uint_gt(stock_model_value("user_rdpmcs"), 0);
	allow_rdpmc(false);
	usleep(10000);
	do_a_round();
	expect_rounds(counters, 2, false);
	allow_rdpmc(true);
	hwpmu_counters_close(counters);
}

/* The registers have 48 bits. */
STOCK_TEST_EACH(counts_outgrow_the_registers, 2)
{
	const uint64_t step = (UINT64_C(1) << 45) + 1;
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	stock_model("clock=0");
	stock_pin(0);
	counters = start_counting("branches", _i ? HWPMU_COUNTERS_NO_RDPMC : 0);
	for (uint64_t steps = 1; steps <= 20; steps++) {
		stock_model("branches=%" PRIu64, step);
		spin(100000);
		read_often(counters, &value, 1);
		ck_assert_uint_eq(value.count, steps * step);
	}
	hwpmu_counters_close(counters);
}

STOCK_TEST(another_process_on_the_cpu_is_not_counted)
{
	struct hwpmu_counters *counters;
	pid_t child;

	stock_model("clock=0");
	stock_pin(0);
	counters = start_counting(EVENTS, 0);
	do_a_round();
	child = fork();
	if (child == 0) {
		do_a_round();
		_exit(EXIT_SUCCESS);
	}
	test_wait_for_success(child);
	expect_rounds(counters, 1, false);
	hwpmu_counters_close(counters);
}

static double cpu_nanoseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* The model has a branch every 8 ns, and a miss every 64. No CPU has 20 counters. */
STOCK_TEST_EACH(multiplexed_counts_are_scaled_to_the_whole_time, 4)
{
	struct hwpmu_value values[MULTIPLEXED];
	const char *events = "branches,branch-misses";
	struct hwpmu_counters *counters;
	double spent, counters_in_use = 0;

	for (int i = 2; i < MULTIPLEXED; i += 2)
		events = test_format("%s,branches,branch-misses", events);
	if (_i & 1)
		stock_become_user(2);
	stock_pin(_i >> 1 & 1);
	counters = start_counting(events, _i == 0 || _i == 3 ? HWPMU_COUNTERS_NO_RDPMC : 0);
	spent = -cpu_nanoseconds();
	spin(20000000);
	spent += cpu_nanoseconds();
	ASSERT_OK(hwpmu_counters_read(counters, values, MULTIPLEXED, &err));
	for (int i = 0; i < MULTIPLEXED; i++) {
		ck_assert_str_eq(hwpmu_status_name(values[i].status), "estimated");
		ck_assert_double_eq_tol(values[i].value * (i % 2 ? 64 : 8) / spent, 1, 0.1);
		counters_in_use += values[i].coverage;
	}
	ck_assert_double_eq_tol(counters_in_use,
				stock_is("amd") || (stock_is("hybrid") && _i & 2) ? 6 : 8, 0.5);
	hwpmu_counters_close(counters);
}

/* The kernel's clock of a cgroup jumps by the time for which the cgroup had no event. */
STOCK_TEST_EACH(a_cgroup_that_runs_at_the_start_is_not_scaled_by_its_past, 3)
{
	const char *events = _i ? "branches" : "cpu-clock";
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target.cgroup = "counted");
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	for (int i = 1; _i == 2 && i < MULTIPLEXED; i++)
		events = test_format("%s,branches", events);
	opts.events = events;
	stock_model("clock=1");
	stock_pin(0);
	stock_shell("cd /sys/fs/cgroup; mkdir -p counted; echo %d >counted/cgroup.procs", getpid());
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	for (int round = 0; round < 2; round++) {
		clock_t before;
		double truth;

		sleep(1);
		ASSERT_OK(hwpmu_counters_start(counters, &err));
		before = clock();
		spin(_i == 2 ? 15000000 : 3000000);
		truth = (double)(clock() - before) * 1000 / (_i ? 8 : 1);
		ASSERT_OK(hwpmu_counters_stop(counters, &err));
		ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
		ck_assert_double_eq_tol(value.value / truth, 1, _i == 2 ? 0.25 : 0.02);
		/* On Linux 6.1, a count that is right may still be called an estimate. */
		if (_i == 2 || stock_kernel_since(6, 12))
			ck_assert_str_eq(hwpmu_status_name(value.status),
					 _i == 2 ? "estimated" : "exact");
	}
	hwpmu_counters_close(counters);
}
