// SPDX-License-Identifier: MIT OR GPL-2.0
/* Describes a sampled load or store in perf's vendor-neutral terms, as `perf mem` expects. */
#include "unit.h"

#define HIT(level, number) \
	(PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) | PERF_MEM_S(LVLNUM, number))
#define REMOTE(hops) (PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(HOPS, hops))
#define UNKNOWN_LEVEL (PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA))

#define SOURCE_IO 7

struct source {
	u64 level;
	u64 level_on_remote_node; /* 0 if the remote-node bit does not apply */
	bool is_peer_cache;
};

static const struct source sources_before_zen4[8] = {
	[2] = { HIT(L3, ANY_CACHE) | PERF_MEM_S(LVL, REM_CCE1) | PERF_MEM_S(HOPS, 0), 0, true },
	[3] = { HIT(LOC_RAM, RAM), HIT(REM_RAM1, RAM) | REMOTE(1) },
	[4] = { HIT(REM_CCE2, ANY_CACHE) | REMOTE(1) },
	[SOURCE_IO] = { HIT(IO, IO) },
};

static const struct source sources_since_zen4[32] = {
	[1] = { HIT(L3, L3), 0, true },
	[2] = { HIT(REM_CCE1, ANY_CACHE) | REMOTE(0), 0, true },
	[3] = { HIT(LOC_RAM, RAM), HIT(REM_RAM1, RAM) | REMOTE(1) },
	[5] = { HIT(REM_CCE2, ANY_CACHE) | REMOTE(1), 0, true },
	[6] = { PERF_MEM_S(LVLNUM, PMEM), PERF_MEM_S(LVLNUM, PMEM) | REMOTE(1) },
	[SOURCE_IO] = { HIT(IO, IO) },
	[8] = { PERF_MEM_S(LVLNUM, CXL), PERF_MEM_S(LVLNUM, CXL) | REMOTE(1) },
};

static u64 level_and_snoop(u32 caps, u64 data2, u64 data3)
{
	const struct source *table = caps & IBS_CAP_ZEN4 ? sources_since_zen4 : sources_before_zen4;
	unsigned int code = hwpmu_ibs_source(caps, data2);
	const struct source *source = &table[code];
	u64 snoop = PERF_MEM_S(SNOOP, NA);

	if ((data3 & OP_DATA3_UNCACHED) && code != SOURCE_IO)
		return snoop | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, UNC);
	if (!(data3 & OP_DATA3_L1_MISS))
		return snoop | HIT(L1, L1);
	if (!(data3 & OP_DATA3_L2_MISS))
		return snoop | HIT(L2, L2);
	if (!(data3 & OP_DATA3_LOAD) || !source->level)
		return snoop | (data3 & OP_DATA3_FILL_BUFFER ? HIT(LFB, LFB) : UNKNOWN_LEVEL);
	if (source->is_peer_cache && !(data2 & OP_DATA2_LINE_OWNED))
		snoop = PERF_MEM_S(SNOOP, HITM);
	if ((data2 & OP_DATA2_REMOTE_NODE) && source->level_on_remote_node)
		return snoop | source->level_on_remote_node;
	return snoop | source->level;
}

static u64 translation(u32 caps, u64 data3)
{
	u64 needed = OP_DATA3_LINEAR_VALID;

	if (caps & IBS_CAP_PAGE_SIZE)
		needed |= OP_DATA3_PHYSICAL_VALID;
	if (needed & ~data3)
		return PERF_MEM_S(TLB, NA);
	if (!(data3 & OP_DATA3_L1_TLB_MISS))
		return PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, HIT);
	return PERF_MEM_S(TLB, L2) |
	       (data3 & OP_DATA3_L2_TLB_MISS ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT));
}

static void add_weight(const u64 *regs, u64 sample_type, struct perf_sample_data *data)
{
	data->weight.full = FIELD_GET(OP_DATA3_MISS_LATENCY, regs[IBS_REG_OP_DATA3]);
	if (sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		data->weight.var2_w = FIELD_GET(OP_DATA_TAG_TO_RETIRE, regs[IBS_REG_OP_DATA]);
	data->sample_flags |= PERF_SAMPLE_WEIGHT_TYPE;
}

void hwpmu_ibs_add_memory(u32 caps, const u64 *regs, u64 sample_type, struct perf_sample_data *data)
{
	u64 data3 = regs[IBS_REG_OP_DATA3];

	if (!(data3 & (OP_DATA3_LOAD | OP_DATA3_STORE)))
		return;
	data->data_src.val =
		level_and_snoop(caps, regs[IBS_REG_OP_DATA2], data3) | translation(caps, data3);
	data->data_src.mem_op = data3 & OP_DATA3_LOAD ? PERF_MEM_OP_LOAD : PERF_MEM_OP_STORE;
	data->data_src.mem_lock = data3 & OP_DATA3_LOCKED ? PERF_MEM_LOCK_LOCKED : PERF_MEM_LOCK_NA;
	data->sample_flags |= PERF_SAMPLE_DATA_SRC;

	if ((data3 & OP_DATA3_LOAD) && (data3 & OP_DATA3_L1_MISS))
		add_weight(regs, sample_type, data);
	if (data3 & OP_DATA3_LINEAR_VALID) {
		data->addr = regs[IBS_REG_DC_LINEAR];
		data->sample_flags |= PERF_SAMPLE_ADDR;
	}
	if (data3 & OP_DATA3_PHYSICAL_VALID) {
		data->phys_addr = regs[IBS_REG_DC_PHYSICAL];
		data->sample_flags |= PERF_SAMPLE_PHYS_ADDR;
	}
}
