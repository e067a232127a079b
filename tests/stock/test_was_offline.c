/*
 * CPUs that come and go leave no count that passes for whole.
 * Machines: zen4 icelake alderlake
 * Kernels: newest
 */
#include "intel_support.h"

#include <sched.h>

static struct hwpmu_error err;

enum change {
	NONE,
	ARRIVES,
	ARRIVES_AND_LEAVES,
	LEAVES_AND_RETURNS,
	CHANGES
};

static void prepare(enum change change)
{
	stock_pin(0);
	if (change == ARRIVES || change == ARRIVES_AND_LEAVES)
		stock_set_online(1, false);
}

static void work_through(enum change change)
{
	if (change == LEAVES_AND_RETURNS)
		stock_set_online(1, false);
	stock_set_online(1, true);
	work_on(1);
	stock_pin(0);
	if (change == ARRIVES_AND_LEAVES)
		stock_set_online(1, false);
}

static int ignore(const struct hwpmu_sample *sample, void *user)
{
	(void)sample;
	(void)user;
	return 0;
}

static struct hwpmu_stream_stats finish(struct hwpmu_stream *stream, const char **notes)
{
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	const char *note;

	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_drain(stream, 0, ignore, NULL, &err));
	ASSERT_OK(hwpmu_stream_get_stats(stream, &stats, &err));
	*notes = "";
	for (size_t i = 0; (note = hwpmu_stream_note(stream, i)); i++)
		*notes = test_format("%s%s\n", *notes, note);
	hwpmu_stream_close(stream);
	return stats;
}

STOCK_TEST_IF(counts_of_a_cgroup_or_the_machine_are_partial, 2 * CHANGES, !stock_is("hybrid"))
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cpu-clock");
	enum change change = _i / 2;
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	if (_i % 2)
		opts.target.cgroup = "/";
	else
		opts.target.scope = HWPMU_SCOPE_MACHINE;
	prepare(change);
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	work_through(change);
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_str_eq(hwpmu_status_name(value.status), change ? "partial" : "exact");
}

STOCK_TEST_IF(a_cpu_that_stays_offline_raises_no_doubt, 1, !stock_is("hybrid"))
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cpu-clock",
		   .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	prepare(ARRIVES);
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	work_on(0);
	stock_write("/sys/devices/system/cpu/cpu0/uevent", "change");
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_str_eq(hwpmu_status_name(value.status), "exact");
}

/* The counts follow a task anywhere, but a setuid child on the new CPU would pass unseen. */
STOCK_TEST_IF(counts_with_children_are_unchecked, 2, !stock_is("hybrid"))
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "task-clock",
		   .target.flags = _i ? HWPMU_TARGET_CHILDREN : 0);
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	prepare(ARRIVES);
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	work_through(ARRIVES);
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert_uint_eq(value.flags, _i ? HWPMU_VALUE_UNCHECKED : 0);
}

STOCK_TEST_IF(a_stream_of_the_machine_has_lost_at_least, CHANGES, !stock_is("hybrid"))
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_stream *stream;
	const char *notes;

	prepare(_i);
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	work_through(_i);
	ck_assert_uint_eq(finish(stream, &notes).flags & ~HWPMU_STATS_UNOBSERVED_ESTIMATED,
			  _i ? HWPMU_STATS_LOST_AT_LEAST : HWPMU_STATS_COUNTED);
	if (_i)
		ASSERT_CONTAINS(notes, _i == LEAVES_AND_RETURNS ? "went offline" : "came online");
}

/* The work takes about 30 samples. */
STOCK_TEST_IF(a_stream_of_a_process_accounts_for_all, CHANGES, !stock_is("hybrid"))
{
	bool is_missed = _i == ARRIVES || _i == ARRIVES_AND_LEAVES;
	struct hwpmu_stream_stats stats;
	struct hwpmu_stream *stream;
	const char *notes;

	prepare(_i);
	ASSERT_OK(hwpmu_open_sampler(NULL, NULL, &stream, &err));
	work_through(_i);
	stats = finish(stream, &notes);
	ck_assert_uint_ge(is_missed ? stats.unobserved : stats.samples, 25);
	ck_assert_int_eq(!(stats.flags & HWPMU_STATS_COUNTED), is_missed);
}

/* Leaves CPU 1 in the state in which Linux drops the records of such events. */
static void sample_and_cycle_cpu(const struct hwpmu_sampler_opts *opts)
{
	struct hwpmu_stream *stream;

	ASSERT_OK(hwpmu_open_sampler(NULL, opts, &stream, &err));
	sample_work(stream, 2, ignore, NULL);
	stock_pin(0);
	stock_set_online(1, false);
	stock_set_online(1, true);
}

static void allow_both_cpus(void)
{
	cpu_set_t both;

	CPU_ZERO(&both);
	CPU_SET(0, &both);
	CPU_SET(1, &both);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(both), &both), 0);
}

/* As root; as a user; and as a user whose threads may not go to that CPU during the open. */
STOCK_TEST_IF(a_precise_profile_works_after_a_cpu_was_offline, 3, stock_is("intel"))
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "cycles:pp", .flags = HWPMU_LIVE_STACKS);
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	struct hwpmu_profile *profile;
	char *notes;

	sample_and_cycle_cpu(&opts);
	if (_i)
		stock_become_user(2);
	if (_i == 1)
		allow_both_cpus();
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	work_on(1);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ASSERT_OK(hwpmu_profile_get_summary(profile, &summary, &err));
	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	ck_assert_msg(!strstr(notes, "has been offline") == (_i < 2), "%s", notes);
	if (_i == 2)
		ck_assert_msg(!strstr(notes, "after their last sample"), "%s", notes);
	ck_assert_uint_ge(_i < 2 ? summary.samples : summary.lost, 20);
}

STOCK_TEST_IF(precise_samples_that_are_dropped_later_are_accounted_for, 2, stock_is("intel"))
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "cycles:pp", .fields = HWPMU_FIELD_INTR_REGS,
		   .period = _i ? 1000000 : 0);
	struct hwpmu_stream_stats stats;
	struct hwpmu_stream *stream;
	const char *notes;

	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	work_on(1);
	stock_pin(0);
	work_through(LEAVES_AND_RETURNS);
	stats = finish(stream, &notes);
	if (_i)
		ck_assert_uint_eq(stats.flags & ~HWPMU_STATS_UNOBSERVED_ESTIMATED,
				  HWPMU_STATS_LOST_AT_LEAST);
	else
		ck_assert_uint_ge(stats.unobserved, 20);
	ASSERT_CONTAINS(notes, "has been offline");
}

STOCK_TEST_IF(the_events_of_a_throttled_stream_are_not_counted, 1, !stock_is("hybrid"))
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "cycles", .period = 100000, ON_THIS_THREAD);
	struct hwpmu_stream_stats stats;
	struct hwpmu_stream *stream;
	const char *notes;

	stock_set_sample_limit(500);
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	work_on(0);
	stats = finish(stream, &notes);
	ck_assert_uint_gt(stats.throttles, 0);
	ck_assert(!(stats.flags & HWPMU_STATS_COUNTED));
}
