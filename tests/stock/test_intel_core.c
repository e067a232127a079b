/*
 * Top-down events, and hybrid CPUs.
 * Machines: intel
 * Programs: chcpu
 */
#include "intel_support.h"

static struct hwpmu_error err;

static int open_counters(const char *events, struct hwpmu_counters **out)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, ON_THIS_THREAD);

	return hwpmu_counters_open(NULL, &opts, out, &err);
}

/* The model has four slots in a cycle. */
STOCK_TEST_EACH(top_down_events_count_without_a_group, STOCK_USERS)
{
	static const uint64_t expected[] = { 408000, 255000, 340000, 68000, 204000, 1020000 };
	struct hwpmu_value values[LENGTH(expected)];
	struct hwpmu_counters *counters;
	int paranoid = stock_become(_i);

	stock_model("clock=0 metrics=0x66331155");
	stock_pin(0);
	OPEN_AT_LEVEL(paranoid, open_counters("topdown-be-bound,cycles,topdown-retiring,"
					      "topdown-bad-spec,topdown-fe-bound",
					      &counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	for (uint64_t round = 1; round <= 3; round++) {
		stock_model("cycles=255000");
		ck_assert_int_eq(hwpmu_counters_read(counters, values, LENGTH(values), &err),
				 LENGTH(values));
		for (size_t i = 0; i < LENGTH(values); i++) {
			ck_assert_uint_eq(values[i].count, round * expected[i]);
			ck_assert_str_eq(hwpmu_status_name(values[i].status), "exact");
		}
	}
	ck_assert_str_eq(hwpmu_counters_name(counters, 5), "slots");
	hwpmu_counters_close(counters);
}

static int keep_retiring_share(const struct hwpmu_sample *sample, void *share)
{
	ck_assert_uint_eq(sample->count_count, 3);
	*(double *)share = (double)sample->counts[2].value / (double)sample->counts[0].value;
	return 0;
}

STOCK_TEST(top_down_events_are_read_with_samples_as_the_remedy_says)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "topdown-retiring", ON_THIS_THREAD);
	struct hwpmu_stream *stream;
	double share = 0;

	stock_model("metrics=0x66331155");
	stock_pin(0);
	ASSERT_FAILS(hwpmu_open_sampler(NULL, &opts, &stream, &err), HWPMU_REASON_UNSUPPORTED,
		     "can only be counted");
	opts.event = test_format("%s", strchr(err.remedy, '{'));
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	sample_work(stream, 1, keep_retiring_share, &share);
	ck_assert_double_eq_tol(share, 0x55 / 255.0, 0.01);
}

static int count_by_cpu(const struct hwpmu_sample *sample, void *by_cpu)
{
	ck_assert_str_eq(sample->origin->pmu, core_pmu_of((int)sample->cpu));
	((int *)by_cpu)[sample->cpu]++;
	return 0;
}

static void sample_cycles(int paranoid, int cpus)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "cycles", .fields = HWPMU_FIELD_CPU);
	struct hwpmu_stream *stream;
	int by_cpu[2] = { 0 };

	OPEN_AT_LEVEL(paranoid, hwpmu_open_sampler(NULL, &opts, &stream, &err));
	sample_work(stream, cpus, count_by_cpu, by_cpu);
	ck_assert(by_cpu[0] && by_cpu[cpus - 1]);
}

STOCK_TEST_IF(each_kind_of_core_samples_and_counts_its_part, STOCK_USERS, stock_is("hybrid"))
{
	struct hwpmu_counters *counters;
	struct hwpmu_value values[3];

	sample_cycles(stock_become(_i), 2);
	stock_model("clock=0");
	ASSERT_OK(open_counters("cycles,cpu_core/cycles/,cpu_atom/cycles/", &counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_pin(1);
	stock_model("cycles=700");
	stock_pin(0);
	stock_model("cycles=5000");
	ASSERT_OK(hwpmu_counters_read(counters, values, 3, &err));
	ck_assert(values[0].count == 5700 && values[1].count == 5000 && values[2].count == 700);
	ck_assert_str_eq(hwpmu_status_name(values[0].status), "exact");
	ck_assert_str_eq(hwpmu_status_name(values[2].status), "partial");
	hwpmu_counters_close(counters);
}

STOCK_TEST_IF(all_works_while_the_small_cores_are_offline, STOCK_USERS, stock_is("hybrid"))
{
	HWPMU_OPTS(hwpmu_doctor_opts, opts,
		   .features = HWPMU_FEATURE_CORE | HWPMU_FEATURE_LBR | HWPMU_FEATURE_MEMORY);
	struct hwpmu_counters *counters;
	struct hwpmu_value value;

	stock_set_online(1, false);
	sample_cycles(stock_become(_i), 1);
	ck_assert_int_eq(hwpmu_doctor(NULL, &opts, NULL, NULL, &err), 3);
	stock_model("clock=0");
	ASSERT_OK(open_counters("cycles", &counters));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stock_model("cycles=5000");
	ASSERT_OK(hwpmu_counters_read(counters, &value, 1, &err));
	ck_assert(value.count == 5000 && value.status == HWPMU_STATUS_EXACT);
	hwpmu_counters_close(counters);

	ASSERT_FAILS(open_counters("cpu_atom/cycles/", &counters), HWPMU_REASON_NO_HARDWARE,
		     "every CPU of cpu_atom is offline");
	ASSERT_CONTAINS(err.remedy, "bring one online (chcpu -e NUMBER)");
	stock_as_root("chcpu -e 1");
	ASSERT_OK(open_counters("cpu_atom/cycles/", &counters));
	hwpmu_counters_close(counters);
}
