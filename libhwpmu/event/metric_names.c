#include "event/metric_names.h"

#include "core/parse.h"

static const struct hwp_metric_name names[] = {
	{ "ipc", "instructions/cycle", false, "instructions finished in each cycle of the CPU" },
	{ "branch_miss_rate", "ratio", false, "the share of branches that were mispredicted" },
	{ "l1d_miss_rate", "ratio", false, "the share of data accesses that missed the L1 cache" },
	{ "l1i_miss_rate", "ratio", false,
	  "the share of instruction fetches that missed the L1 cache" },
	{ "l1i_mpki", "/1000 instructions", false,
	  "misses of the L1 instruction cache in 1,000 instructions" },
	{ "l2_miss_rate", "ratio", false, "the share of requests to the L2 cache that missed it" },
	{ "l3_miss_rate", "ratio", false,
	  "the share of requests to the last-level cache (L3, LLC) that missed it" },
	{ "l3_mpki", "/1000 instructions", false,
	  "misses of the last-level cache (L3, LLC) in 1,000 instructions" },
	{ "dtlb_miss_rate", "ratio", false,
	  "the share of data accesses that missed every level of the TLB" },
	{ "itlb_miss_rate", "ratio", false,
	  "the share of instruction fetches that missed every level of the TLB" },
	{ "itlb_mpki", "/1000 instructions", false,
	  "fetches that missed every level of the TLB, in 1,000 instructions" },
	{ "frontend_bound", "ratio", true,
	  "top-down: the share of slots lost to fetching and decoding" },
	{ "backend_bound", "ratio", true,
	  "top-down: the share of slots lost to waiting for data or execution units" },
	{ "bad_speculation", "ratio", true,
	  "top-down: the share of slots lost to work that was thrown away" },
	{ "retiring", "ratio", true, "top-down: the share of slots that did useful work" },
	{ "smt_contention", "ratio", true,
	  "top-down: the share of slots that went to the core's other thread" },
	{ "memory_bandwidth", "bytes/s", false,
	  "what the memory controllers read from and wrote to DRAM" },
	{ "memory_read_bandwidth", "bytes/s", false, "what the memory controllers read from DRAM" },
	{ "memory_write_bandwidth", "bytes/s", false, "what the memory controllers wrote to DRAM" },
	{ "power", "W", false,
	  "the power that the CPU packages draw, by their energy counters (RAPL)" },
	{ "memory_power", "W", false, "the power that DRAM draws, by its energy counters (RAPL)" },
};

const struct hwp_metric_name *hwp_metric_name_at(size_t index)
{
	return index < HWP_LENGTH(names) ? &names[index] : NULL;
}

static bool is_spelling_of(const char *given, const char *name)
{
	for (; *name; given++, name++)
		if (*name != (*given == '-' ? '_' : hwp_lower(*given)))
			return false;
	return !*given;
}

int hwp_metric_name_find(const char *name)
{
	for (size_t i = 0; i < HWP_LENGTH(names); i++)
		if (is_spelling_of(name, names[i].name))
			return (int)i;
	return -1;
}

void hwp_metric_names_offer(struct hwp_suggest *suggest)
{
	for (size_t i = 0; i < HWP_LENGTH(names); i++)
		hwp_suggest_offer(suggest, names[i].name);
}
