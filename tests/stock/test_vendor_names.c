/*
 * Vendors' event names, by libpfm4's own detection of the CPU.
 * Machines: zen3 zen4 icelake sapphirerapids
 * Libraries: libpfm.so.4
 */
#include "stock.h"

static struct hwpmu_error err;

static const char *branches_and_misses(void)
{
	if (stock_is("amd"))
		return "retired_branch_instructions,RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED";
	return "br_inst_retired.all_branches,BR_MISP_RETIRED.ALL_BRANCHES";
}

STOCK_TEST(names_count_their_events)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = branches_and_misses(),
		   .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_counters *counters;
	struct hwpmu_value values[2];

	stock_become_user(2);
	stock_model("clock=0");
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	for (int cpu = 0; cpu < 2; cpu++) {
		stock_pin(cpu);
		stock_model("branches=5000 branch_misses=%d other_events=77", 100 + cpu);
	}
	ck_assert_int_eq(hwpmu_counters_read(counters, values, 2, &err), 2);
	ck_assert_uint_eq(values[0].count, 10000);
	ck_assert_uint_eq(values[1].count, 201);
	ck_assert_str_eq(hwpmu_status_name(values[1].status), "exact");
	hwpmu_counters_close(counters);
}
