/*
 * The remedies that are about neither rights nor one unit: each mends what it is printed for.
 * Machines: alderlake zen4
 */
#include "stock.h"

#include <sys/resource.h>
#include <unistd.h>

static struct hwpmu_error err;

static int count(const char *events, uint32_t scope)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .target.scope = scope);
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(NULL, &opts, &counters, &err);

	hwpmu_counters_close(counters);
	return rc;
}

static int sample(struct hwpmu_sampler_opts opts)
{
	struct hwpmu_stream *stream;
	int rc;

	opts.size = sizeof(opts);
	rc = hwpmu_open_sampler(NULL, &opts, &stream, &err);
	hwpmu_stream_close(stream);
	return rc;
}

#define SAMPLE(...) sample((struct hwpmu_sampler_opts){ __VA_ARGS__ })

STOCK_TEST(a_sampler_opens_once_the_limit_on_files_is_raised_as_told)
{
	const char *amount;
	struct rlimit limit;
	int lowest = dup(0);

	close(lowest);
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = (rlim_t)lowest + 3;
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	ck_assert_int_lt(SAMPLE(.event = "cpu-clock,page-faults,task-clock"), 0);
	ASSERT_CONTAINS(err.remedy, "(ulimit -n) by ");
	amount = strstr(err.remedy, " by ") + strlen(" by ");
	limit.rlim_cur += strtoul(amount, NULL, 10);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	ASSERT_OK(SAMPLE(.event = "cpu-clock,page-faults,task-clock"));
}

STOCK_TEST(the_named_chain_depth_is_enough)
{
	const struct hwpmu_sampler_opts deep = { .event = "cpu-clock",
						 .fields = HWPMU_FIELD_CALLCHAIN,
						 .max_callchain = 200 };

	ASSERT_FAILS(sample(deep), HWPMU_REASON_LIMIT, "chain depth");
	stock_apply_remedy(err.remedy, "sysctl");
	ASSERT_OK(sample(deep));
	stock_write("/proc/sys/kernel/perf_event_max_stack", "127");
}

STOCK_TEST_IF(too_much_precision_gives_way_to_the_named_modifier, 1, stock_is("amd"))
{
	ck_assert_int_lt(SAMPLE(.event = "instructions:ppp"), 0);
	ASSERT_CONTAINS(err.remedy, "with :P");
	ASSERT_OK(SAMPLE(.event = "instructions:P"));
}

STOCK_TEST_IF(a_shared_pmu_counts_over_the_machine_as_told, 1, stock_is("amd"))
{
	const char *event = "amd_iommu_0/mem_trans_total/";

	ck_assert_int_lt(count(event, HWPMU_SCOPE_THREAD), 0);
	ASSERT_CONTAINS(err.remedy, "the scope 'machine'");
	ASSERT_OK(count(event, HWPMU_SCOPE_MACHINE));
}
