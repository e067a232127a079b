/*
 * Profiles that rest on IBS: of an ordinary user, of other processes, and beside another profiler.
 * Machines: amd
 */
#include "amd.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_SAMPLES 5
#define AS_COMMAND "STOCK_AS_COMMAND"

static struct hwpmu_error err;
static struct hwpmu_profile *profile;
static struct hwpmu_stream *rival;
static struct hwpmu_profile_summary summary = { .size = sizeof(summary) };

static const char *notes(void)
{
	const char *kept;
	char *text;

	ASSERT_OK(hwpmu_profile_notes(profile, &text, &err));
	kept = test_format("%s", text);
	hwpmu_free(text);
	return kept;
}

static void stop(void)
{
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
}

static uint64_t samples_in(const char *symbol)
{
	struct hwpmu_profile_table *table;
	const struct hwpmu_code_row *row;
	uint64_t samples = 0;

	ASSERT_OK(hwpmu_profile_table_open(profile, NULL, &table, &err));
	for (size_t i = 0; (row = hwpmu_profile_table_code(table, i)); i++)
		samples += strcmp(row->code.symbol, symbol) == 0 ? row->samples : 0;
	hwpmu_profile_table_close(table);
	return samples;
}

static void start_rival(const char *cpus)
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = 10000000, .flags = HWPMU_LIVE_NO_RECORDS,
		   .target.cpus = cpus,
		   .target.scope = cpus ? HWPMU_SCOPE_CPUS : HWPMU_SCOPE_MACHINE);

	ASSERT_OK(hwpmu_open_ibs(NULL, &opts, &rival, &err));
}

static void finish(void)
{
	hwpmu_profile_close(profile);
	hwpmu_stream_close(rival);
}

static bool follows_tasks(void)
{
	return stock_kernel_since(6, 2);
}

STOCK_TEST_EACH(default_profile_is_precise_wherever_ibs_follows_the_task, STOCK_USERS - 1)
{
	bool is_precise = stock_become(_i) <= amd_ibs_paranoid() && follows_tasks();

	stock_pin(0);
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	amd_slow_work();
	stop();
	ck_assert_str_eq(summary.source, is_precise ? "cycles:pp" : "cycles");
	ck_assert_int_eq(!!(summary.flags & HWPMU_SUMMARY_PRECISE), is_precise);
	ck_assert_int_eq(stock_model_value("ibs_ops") > 0, is_precise);
	ck_assert_uint_ge(samples_in("amd_slow_work"), LEAST_SAMPLES);
	finish();
}

STOCK_TEST_IF(default_profile_does_without_ibs_while_it_is_held, 3, follows_tasks())
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .period = _i == 1 ? 1000000 : 0);

	stock_pin(0);
	start_rival(NULL);
	if (_i == 2)
		stock_become_user(amd_ibs_paranoid());
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	amd_slow_work();
	stop();
	ck_assert_str_eq(summary.source, "cycles");
	ASSERT_CONTAINS(notes(), "another profiler holds IBS");
	ck_assert_uint_ge(samples_in("amd_slow_work"), LEAST_SAMPLES);
	ck_assert_uint_eq(summary.lost, 0);
	finish();
}

/* The rival comes after the open, or holds only the CPU that the work then moves to. */
STOCK_TEST_IF(default_profile_goes_on_when_ibs_is_taken, 2, follows_tasks())
{
	stock_pin(0);
	if (_i)
		start_rival("1");
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	ck_assert_ptr_null(strstr(notes(), "holds IBS"));
	if (_i)
		stock_pin(1);
	else
		start_rival(NULL);
	for (int i = 0; i < 20 && !strstr(notes(), "went on without precision"); i++) {
		amd_fast_work();
		usleep(100000);
	}
	amd_slow_work();
	stop();
	ASSERT_CONTAINS(notes(), "went on without precision: another profiler holds IBS");
	ck_assert_uint_ge(samples_in("amd_slow_work"), LEAST_SAMPLES);
	ck_assert_uint_ge(summary.lost, LEAST_SAMPLES);
	finish();
}

STOCK_TEST_IF(ibs_that_is_held_is_busy_until_a_remedy_is_applied, 2, follows_tasks())
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "ibs_op//", .period = 262144,
		   .flags = HWPMU_PROFILE_FLAT);

	start_rival(NULL);
	stock_become_user(amd_ibs_paranoid());
	ASSERT_FAILS(hwpmu_profile_open(NULL, &opts, &profile, &err), HWPMU_REASON_BUSY,
		     "holds IBS");
	if (_i) {
		stock_apply_remedy(err.remedy, "CAP_");
	} else {
		ASSERT_CONTAINS(err.remedy, "stop the other profiler");
		ASSERT_OK(hwpmu_stream_stop(rival, &err));
	}
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	amd_slow_work();
	amd_slow_work();
	stop();
	ck_assert_uint_ge(samples_in("amd_slow_work"), LEAST_SAMPLES);
	ck_assert_int_eq(summary.lost >= LEAST_SAMPLES, _i);
	finish();
}

STOCK_TEST_IF(a_stream_that_is_starved_later_counts_what_it_missed, 1, follows_tasks())
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "ibs_op//", .period = 1000000,
		   .flags = HWPMU_PROFILE_FLAT);

	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	start_rival(NULL);
	for (int i = 0; i < 3; i++)
		amd_slow_work();
	stop();
	ck_assert_uint_eq(samples_in("amd_slow_work"), 0);
	ck_assert_uint_ge(summary.lost, LEAST_SAMPLES);
	ASSERT_CONTAINS(notes(), "had to wait");
	finish();
}

STOCK_TEST_IF(two_streams_of_one_task_take_turns, 1, follows_tasks())
{
	HWPMU_OPTS(hwpmu_ibs_opts, opts, .period = 262144);
	struct hwpmu_stream *streams[2];

	for (int i = 0; i < 2; i++) {
		ASSERT_OK(hwpmu_open_ibs(NULL, &opts, &streams[i], &err));
		ck_assert_uint_eq(hwpmu_stream_describe(streams[i])->attach,
				  HWPMU_ATTACH_INHERITED);
	}
	amd_slow_work();
	amd_slow_work();
	for (int i = 0; i < 2; i++) {
		ck_assert_int_ge(hwpmu_stream_drain(streams[i], 0, NULL, NULL, &err),
				 LEAST_SAMPLES);
		hwpmu_stream_close(streams[i]);
	}
}

__attribute__((noinline, noipa)) static void unwanted_work(void)
{
	for (long i = 0; i < 1500000; i++)
		__asm__ volatile("");
}

static void work_with_a_child(void)
{
	pid_t child = fork();

	if (!child) {
		for (int i = 0; i < 4; i++)
			amd_fast_work();
		_exit(0);
	}
	waitpid(child, NULL, 0);
	for (int i = 0; i < 4; i++)
		amd_slow_work();
	_exit(0);
}

__attribute__((constructor(101))) static void run_as_command(void)
{
	if (getenv(AS_COMMAND))
		work_with_a_child();
}

/* A process that has capabilities in reserve hides its mappings from its own user. */
static void become_user_for_good(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	stock_become_user(amd_ibs_paranoid());
	ck_assert_int_eq(syscall(SYS_capset, &header, none), 0);
}

/* With the options of `hwpmu profile --memory`, for a command and for a running process. */
STOCK_TEST_EACH(a_memory_profile_of_another_process_has_its_children_and_no_stranger, 4)
{
	bool is_command = _i % 2;
	HWPMU_OPTS(hwpmu_profile_opts, opts,
		   .target.flags = HWPMU_TARGET_CHILDREN | (is_command ? HWPMU_TARGET_ON_EXEC : 0));
	int gate[2];
	char byte;

	stock_pin(0);
	if (_i / 2)
		become_user_for_good();
	ck_assert_int_eq(pipe(gate), 0);
	opts.target.id = fork();
	if (!opts.target.id) {
		if (read(gate[0], &byte, 1) == 1 && !is_command)
			work_with_a_child();
		unwanted_work();
		setenv(AS_COMMAND, "1", 1);
		execl("/proc/self/exe", "command", NULL);
		_exit(1);
	}
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &opts.objects, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	unwanted_work();
	ck_assert_int_eq(write(gate[1], "", 1), 1);
	test_wait_for_success(opts.target.id);
	stop();
	ck_assert_str_eq(summary.source, "ibs_op");
	ck_assert_uint_ge(summary.data_samples, 2 * LEAST_SAMPLES);
	ck_assert_uint_ge(samples_in("amd_slow_work"), LEAST_SAMPLES);
	ck_assert_uint_ge(samples_in("amd_fast_work"), LEAST_SAMPLES);
	ck_assert_uint_eq(samples_in("unwanted_work"), 0);
	finish();
	hwpmu_objects_close(opts.objects);
}
