/*
 * The default profile finds known work, under its callers.
 * Machines: x86
 */
#include "stock.h"

#include <fcntl.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, noipa))
#define ROUNDS 300000
#define TURNS 12

static struct hwpmu_error err;

SEPARATE static void heavy(void)
{
	for (long i = 0; i < 3 * ROUNDS; i++)
		__asm__ volatile("");
}

SEPARATE static void light(void)
{
	for (long i = 0; i < ROUNDS; i++)
		__asm__ volatile("");
}

SEPARATE static int compare(const void *a, const void *b)
{
	for (int i = 0; i < TURNS; i++) {
		heavy();
		light();
	}
	return a < b;
}

/* The C library has no frame pointers, so only unwinding gets past it. */
SEPARATE static void *sort_on_cpu(void *cpu)
{
	int pair[2] = { 0 };

	stock_pin(*(int *)cpu);
	qsort(pair, LENGTH(pair), sizeof(*pair), compare);
	return NULL;
}

SEPARATE static void read_zeroes(void)
{
	static char buffer[1 << 16];
	int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	for (int i = 0; i < 400; i++)
		ck_assert_int_gt(read(fd, buffer, sizeof(buffer)), 0);
	close(fd);
}

struct result {
	struct hwpmu_profile_summary summary;
	const char *folded, *notes;
};

static struct result finish(struct hwpmu_profile *profile)
{
	HWPMU_OPTS(hwpmu_export_opts, opts, .format = HWPMU_FORMAT_FOLDED,
		   .weight = HWPMU_WEIGHT_SAMPLES);
	struct result result = { .summary.size = sizeof(result.summary) };
	char *text;

	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &result.summary, &err));
	ASSERT_OK(hwpmu_profile_export(profile, &opts, &text, NULL, &err));
	result.folded = test_format("%s", text);
	hwpmu_free(text);
	ASSERT_OK(hwpmu_profile_notes(profile, &text, &err));
	result.notes = test_format("%s", text);
	hwpmu_free(text);
	hwpmu_profile_close(profile);
	return result;
}

/* The samples of the stacks that have `outer`, and `inner` below it. */
static double samples_in(const struct result *result, const char *outer, const char *inner)
{
	char *rest = (char *)test_format("%s", result->folded), *line;
	double samples = 0;

	while ((line = strsep(&rest, "\n"))) {
		const char *below = strstr(line, outer);

		if (below && strstr(below, inner))
			samples += strtod(strrchr(line, ' '), NULL);
	}
	return samples;
}

/* One thread that was there before, and one that is new, on a CPU each. */
STOCK_TEST_EACH(default_profile_has_the_work_and_its_stacks, STOCK_USERS)
{
	int paranoid = stock_become(_i), cpus[] = { 0, 1 };
	double in_heavy, in_light, in_thread;
	struct hwpmu_profile *profile;
	struct result result;
	pthread_t thread;

	if (paranoid == 3) {
		ASSERT_FAILS(hwpmu_profile_open(NULL, NULL, &profile, &err), HWPMU_REASON_PARANOID,
			     "perf_event_paranoid is 3");
		stock_apply_remedy(err.remedy, "sysctl");
		paranoid = 2;
		ck_assert_str_eq(stock_read("/proc/sys/kernel/perf_event_paranoid"), "2");
	}
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	sort_on_cpu(&cpus[0]);
	ck_assert_int_eq(pthread_create(&thread, NULL, sort_on_cpu, &cpus[1]), 0);
	pthread_join(thread, NULL);
	result = finish(profile);

	ck_assert_msg(!strstr(result.summary.source, "clock"), "%s", result.summary.source);
	ck_assert_int_eq(!!(result.summary.flags & HWPMU_SUMMARY_USER_ONLY), paranoid == 2);
	ck_assert(!(result.summary.flags & HWPMU_SUMMARY_SIMULATED));
	in_heavy = samples_in(&result, ";sort_on_cpu;", ";compare;heavy");
	in_light = samples_in(&result, ";sort_on_cpu;", ";compare;light");
	in_thread = in_heavy - samples_in(&result, ";main;", ";compare;heavy");
	ck_assert_msg(in_heavy >= 50, "%s%.3000s", result.notes, result.folded);
	ck_assert_double_eq(in_heavy, samples_in(&result, "", "heavy"));
	ck_assert_double_eq_tol(in_heavy / (in_heavy + in_light), 0.75, 0.15);
	/* The emulated reader is slow, and may lose samples. It must say so. */
	ck_assert_double_eq_tol(in_thread, in_heavy / 2,
				in_heavy / 5 + (double)result.summary.lost);
}

STOCK_TEST(root_sees_the_kernel_under_its_callers)
{
	struct hwpmu_profile *profile;
	struct result result;

	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	read_zeroes();
	result = finish(profile);
	ck_assert_msg(samples_in(&result, ";read_zeroes;", ";vfs_read") >= 20, "%.3000s",
		      result.folded);
	ck_assert_double_eq(samples_in(&result, ";read_zeroes;", ";vfs_read"),
			    samples_in(&result, "", ";vfs_read"));
}

/* A kernel that finds its interrupts slow does this by itself. */
STOCK_TEST(default_profile_keeps_within_a_lowered_limit)
{
	struct hwpmu_profile *profile;
	struct result result;
	int cpu = 0;

	stock_set_sample_limit(500);
	stock_become_user(2);
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	sort_on_cpu(&cpu);
	result = finish(profile);
	ck_assert_msg(!strstr(result.summary.source, "clock"), "%s", result.summary.source);
	ck_assert_msg(samples_in(&result, ";sort_on_cpu;", ";compare;heavy") >= 10, "%.3000s",
		      result.folded);
}

/* By the hardware and by a clock. The scheduler knows how long the work took on each CPU. */
STOCK_TEST_EACH(work_on_a_cpu_that_came_online_is_not_sampled_and_says_so, 2)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = _i ? "cpu-clock" : NULL);
	struct hwpmu_profile *profile;
	struct result result;
	double times[2];

	stock_set_online(1, false);
	stock_pin(0); /* for the profile's own threads */
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	stock_set_online(1, true);
	for (int cpu = 0; cpu < 2; cpu++) {
		clock_t before = clock();

		sort_on_cpu(&cpu);
		times[cpu] = (double)(clock() - before);
	}
	result = finish(profile);
	ck_assert_double_eq_tol(
		(double)result.summary.unsampled_events /
			(double)(result.summary.unsampled_events + result.summary.events),
		times[1] / (times[0] + times[1]), 0.08);
	ASSERT_CONTAINS(result.notes, "not sampled: what ran on a CPU that came online");
	ASSERT_CONTAINS(result.notes, "a CPU came online after the open and is not sampled");
	ck_assert_msg(!strstr(result.notes, "wait for a counter"), "%s", result.notes);
	ck_assert_msg(!strstr(result.notes, "another profiler"), "%s", result.notes);
}

STOCK_TEST(the_machine_lacks_a_cpu_that_came_online_and_says_so)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE);
	HWPMU_OPTS(hwpmu_counters_opts, counting, .events = "cpu-clock",
		   .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_counters *counters;
	struct hwpmu_profile *profile;
	struct hwpmu_value value;

	stock_set_online(1, false);
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	ASSERT_OK(hwpmu_counters_open(NULL, &counting, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.status, HWPMU_STATUS_EXACT);
	stock_set_online(1, true);
	usleep(20000);
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.status, HWPMU_STATUS_PARTIAL);
	ASSERT_CONTAINS(hwpmu_value_cause(value.flags), "a CPU came online");
	hwpmu_counters_close(counters);
	ASSERT_CONTAINS(finish(profile).notes, "what ran there is missing");
}
