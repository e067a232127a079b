#include "hardware/event_tables.h"

#include <string.h>

#include "core/parse.h"

/* Each table's name has a space on both sides. */
#define BROADWELL " bdw bdw_ep "
#define ICE_LAKE " icl icx "
#define ALDER_LAKE " adl_glc "
#define SAPPHIRE_RAPIDS " spr emr "
#define GRANITE_RAPIDS " gnr "
#define GOLDEN_COVE_ON ALDER_LAKE SAPPHIRE_RAPIDS GRANITE_RAPIDS

/* Where libpfm4, up to the one in PAPI 7.2, differs from Intel's lists and counts something else.
 */
static const struct {
	const char *tables; /* NULL for all */
	const char *event;
	uint32_t config, config1;
} corrections[] = {
	/* These have fixed counters, for which not every kernel knows libpfm4's codes. */
	{ NULL, "inst_retired.any", 0x00c0 },
	{ NULL, "cpu_clk_unhalted.thread", 0x003c },
	{ NULL, "cpu_clk_unhalted.core", 0x003c },
	{ NULL, "cpu_clk_unhalted.ref_tsc", 0x0300 },
	{ BROADWELL, "l2_rqsts.code_rd_hit", 0xc424 },
	{ BROADWELL, "l2_rqsts.demand_data_rd_hit", 0xc124 },
	{ BROADWELL, "l2_rqsts.rfo_hit", 0xc224 },
	{ BROADWELL, "l2_rqsts.l2_pf_hit", 0xd024 },
	{ BROADWELL, "l2_rqsts.l2_pf_miss", 0x3024 },
	{ ICE_LAKE, "mem_load_misc_retired.uc", 0x04d4 },
	{ ICE_LAKE GOLDEN_COVE_ON, "topdown.backend_bound_slots", 0x02a4 },
	{ ICE_LAKE GOLDEN_COVE_ON, "topdown.br_mispredict_slots", 0x08a4 },
	{ GOLDEN_COVE_ON, "topdown.bad_spec_slots", 0x04a4 },
	{ GOLDEN_COVE_ON, "topdown.memory_bound_slots", 0x10a4 },
	{ GOLDEN_COVE_ON, "mem_trans_retired.store_sample", 0x02cd },
	{ GOLDEN_COVE_ON, "int_misc.unknown_branch_cycles", 0x40ad, 7 },
	{ GOLDEN_COVE_ON, "uops_retired.ms", 0x04c2, 8 },
	{ SAPPHIRE_RAPIDS, "arith.idiv_active", 0x010008b0 },
	{ SAPPHIRE_RAPIDS, "arith.int_divider_active", 0x010008b0 },
	{ SAPPHIRE_RAPIDS GRANITE_RAPIDS, "exe.amx_busy", 0x02b7 },
	{ GRANITE_RAPIDS, "frontend_retired.misp_ant", 0x02c6, 9 },
	{ ALDER_LAKE, "inst_retired.prec_dist", 0x0100 },
	{ ALDER_LAKE, "mem_trans_retired.load_latency_gt_512", 0x01cd, 512 },
	{ ALDER_LAKE, "cpu_clk_unhalted.distributed", 0x02ec },
	{ ALDER_LAKE, "cpu_clk_unhalted.c01", 0x10ec },
	{ ALDER_LAKE, "cpu_clk_unhalted.c02", 0x20ec },
	{ ALDER_LAKE, "cpu_clk_unhalted.c0_wait", 0x70ec },
	{ ALDER_LAKE, "cpu_clk_unhalted.pause", 0x40ec },
	{ ALDER_LAKE, "cpu_clk_unhalted.pause_inst", 0x010440ec },
};

static bool is_among(const char *name, const char *tables)
{
	for (const char *at = tables; (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[strlen(name)] == ' ')
			return true;
	return false;
}

void hwp_event_table_correct(const char *name, const char *event, uint64_t *config,
			     uint64_t *config1)
{
	for (size_t i = 0; i < HWP_LENGTH(corrections); i++) {
		if (hwp_equal_nocase(event, corrections[i].event) &&
		    (!corrections[i].tables || is_among(name, corrections[i].tables))) {
			*config = corrections[i].config;
			*config1 = corrections[i].config1;
		}
	}
}

bool hwp_event_table_is_architectural(const char *name)
{
	return strcmp(name, "ix86arch") == 0;
}

bool hwp_event_table_lacks_scales(const char *name)
{
	return strstr(name, "rapl") != NULL;
}

enum hwp_core_kind hwp_event_table_core_kind(const char *description)
{
	if (strcasestr(description, "(E-Core)"))
		return HWP_CORE_SMALL;
	return strcasestr(description, "(P-Core)") ? HWP_CORE_LARGE : HWP_CORE_ANY;
}

enum hwp_core_kind hwp_pmu_core_kind(const char *pmu)
{
	if (strcmp(pmu, "cpu_atom") == 0)
		return HWP_CORE_SMALL;
	return strcmp(pmu, "cpu_core") == 0 || strcmp(pmu, "cpu") == 0 ? HWP_CORE_LARGE
								       : HWP_CORE_ANY;
}
