/*
 * The events are those of AMD's programming references, Intel's lists of events and Arm's
 * architecture; top-down follows each vendor's method. A formula of the cores ends in a division,
 * whose divisor weighs the kinds of core of a hybrid CPU against each other.
 */
#include "hardware/metrics/table.h"

#include <string.h>

#include "core/parse.h"

#define ZEN4_ON (HWP_ZEN4 | HWP_ZEN5)
#define ZEN3_ON (HWP_ZEN3 | ZEN4_ON)
#define ZEN (HWP_ZEN2 | ZEN3_ON)
#define LAKES (HWP_BROADWELL | HWP_SKYLAKE)
#define COVES (HWP_SUNNY_COVE | HWP_GOLDEN_COVE | HWP_LION_COVE)
#define MONTS (HWP_GRACEMONT | HWP_CRESTMONT | HWP_SKYMONT)
#define INTEL (LAKES | COVES | MONTS)
#define NEOVERSE_2 (HWP_NEOVERSE_N2 | HWP_NEOVERSE_V2)
#define NEOVERSE_3 (HWP_NEOVERSE_N3 | HWP_NEOVERSE_V3)
#define NEOVERSE (HWP_NEOVERSE_V1 | NEOVERSE_2 | NEOVERSE_3)
#define INTEL_MEMORY \
	(HWP_MEMORY_CAS | HWP_MEMORY_SUBCHANNELS | HWP_MEMORY_CLIENT | HWP_MEMORY_FREE_RUNNING)

/* clang-format off */
static const struct {
	uint32_t traits;
	char name[24];
	char text[132];
} formulas[] = {
	{ HWP_ANY_CPU, "ipc", "instructions / cycles" },
	{ HWP_ARM, "branch_miss_rate", "br_mis_pred_retired / br_retired" },
	{ HWP_ANY_CPU, "branch_miss_rate", "branch_misses / branches" },

	/* Caches and TLBs. */
	{ ZEN, "l1d_miss_rate", "demand_fills / ls_dispatch.all" },
	{ HWP_BROADWELL | MONTS, "l1d_miss_rate", "mem_load_uops_retired.l1_miss / loads" },
	{ INTEL, "l1d_miss_rate", "mem_load_retired.l1_miss / loads" },
	{ HWP_ARM, "l1d_miss_rate", "l1d_cache_refill / l1d_cache" },
	{ HWP_BROADWELL | MONTS, "loads", "mem_uops_retired.all_loads" },
	{ INTEL, "loads", "mem_inst_retired.all_loads" },

	{ ZEN | LAKES | HWP_SUNNY_COVE | MONTS | HWP_ARM, "l1i_miss_rate", "l1i_misses / l1i_accesses" },
	{ ZEN | INTEL | HWP_ARM, "l1i_mpki", "1000 * l1i_misses / instructions" },
	{ HWP_ZEN2, "l1i_misses", "l2_cache_req_stat.ic_access_in_l2" },
	{ ZEN3_ON, "l1i_misses", "ic_tag_hit_miss.instruction_cache_miss" },
	{ HWP_BROADWELL | MONTS, "l1i_misses", "icache.misses" },
	{ HWP_SKYLAKE | HWP_SUNNY_COVE, "l1i_misses", "icache_64b.iftag_miss" },
	{ COVES, "l1i_misses", "l2_rqsts.all_code_rd" },
	{ HWP_ARM, "l1i_misses", "l1i_cache_refill" },
	{ HWP_ZEN2, "l1i_accesses", "itlb_accesses" },
	{ ZEN3_ON, "l1i_accesses", "ic_tag_hit_miss.all_instruction_cache_accesses" },
	{ HWP_BROADWELL, "l1i_accesses", "icache.hit + icache.misses" },
	{ HWP_SKYLAKE | HWP_SUNNY_COVE, "l1i_accesses", "icache_64b.iftag_hit + icache_64b.iftag_miss" },
	{ MONTS, "l1i_accesses", "icache.accesses" },
	{ HWP_ARM, "l1i_accesses", "l1i_cache" },

	{ ZEN, "l2_miss_rate", "l2_cache_req_stat.ic_dc_miss_in_l2 / l2_request_g1.all_no_prefetch" },
	{ HWP_BROADWELL | MONTS, "l2_miss_rate", "mem_load_uops_retired.l2_miss / mem_load_uops_retired.l1_miss" },
	{ INTEL, "l2_miss_rate", "mem_load_retired.l2_miss / mem_load_retired.l1_miss" },
	{ HWP_ARM, "l2_miss_rate", "l2d_cache_refill / l2d_cache" },

	/* AMD's L3 has a PMU of its own, but that can't follow a task. */
	{ ZEN | INTEL | HWP_ARM, "l3_miss_rate", "l3_misses / l3_accesses" },
	{ ZEN | INTEL | HWP_ARM, "l3_mpki", "1000 * l3_misses / instructions" },
	{ ZEN, "l3_misses", "demand_fills_from_beyond_ccx" },
	{ INTEL, "l3_misses", "longest_lat_cache.miss" },
	{ HWP_ARM, "l3_misses", "ll_cache_miss_rd" },
	{ ZEN, "l3_accesses", "demand_fills_from_beyond_l2" },
	{ INTEL, "l3_accesses", "longest_lat_cache.reference" },
	{ HWP_ARM, "l3_accesses", "ll_cache_rd" },

	{ ZEN, "dtlb_miss_rate", "ls_l1_d_tlb_miss.all_l2_miss / ls_dispatch.all" },
	{ HWP_BROADWELL | MONTS, "dtlb_miss_rate", "mem_uops_retired.stlb_miss_loads / loads" },
	{ INTEL, "dtlb_miss_rate", "mem_inst_retired.stlb_miss_loads / loads" },
	{ HWP_ARM, "dtlb_miss_rate", "dtlb_walk / l1d_tlb" },

	{ ZEN | HWP_ARM, "itlb_miss_rate", "itlb_misses / itlb_accesses" },
	{ ZEN | INTEL | HWP_ARM, "itlb_mpki", "1000 * itlb_misses / instructions" },
	{ ZEN, "itlb_misses", "bp_l1_tlb_miss_l2_tlb_miss.all" },
	{ INTEL, "itlb_misses", "itlb_misses.walk_completed" },
	{ HWP_ARM, "itlb_misses", "itlb_walk" },
	{ ZEN, "itlb_accesses", "bp_l1_tlb_fetch_hit.all + bp_l1_tlb_miss_l2_tlb_hit + itlb_misses" },
	{ HWP_ARM, "itlb_accesses", "l1i_tlb" },

	/* Top-down. A slot is the chance to start one operation in one cycle. */
	{ HWP_SHARES_SLOTS, "all_slots", "2 * cycles * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)" },
	{ LAKES, "all_slots", "4 * cycles" },
	{ HWP_GRACEMONT | HWP_NEOVERSE_N2 | HWP_NEOVERSE_N3, "all_slots", "5 * cycles" },
	{ HWP_ZEN4 | HWP_CRESTMONT, "all_slots", "6 * cycles" },
	{ HWP_ZEN5 | HWP_SKYMONT | HWP_NEOVERSE_V1 | HWP_NEOVERSE_V2, "all_slots", "8 * cycles" },
	{ HWP_NEOVERSE_V3, "all_slots", "10 * cycles" },

	{ ZEN4_ON, "frontend_bound", "de_no_dispatch_per_slot.no_ops_from_frontend / all_slots" },
	{ ZEN4_ON, "backend_bound", "de_no_dispatch_per_slot.backend_stalls / all_slots" },
	{ ZEN4_ON, "bad_speculation", "max(de_src_op_disp.all - ex_ret_ops, 0) / all_slots" },
	{ ZEN4_ON, "retiring", "ex_ret_ops / all_slots" },
	{ ZEN4_ON, "smt_contention", "de_no_dispatch_per_slot.smt_contention / all_slots" },

	{ LAKES, "frontend_bound", "idq_uops_not_delivered.core / all_slots" },
	{ LAKES, "backend_bound", "max(all_slots - idq_uops_not_delivered.core - spent_slots, 0) / all_slots" },
	{ LAKES, "bad_speculation", "max(spent_slots - uops_retired.retire_slots, 0) / all_slots" },
	{ LAKES, "retiring", "uops_retired.retire_slots / all_slots" },
	{ LAKES, "spent_slots", "uops_issued.any + 4 * int_misc.recovery_cycles" },

	{ HWP_LION_COVE, "frontend_bound", "topdown_fe_bound / slots" },
	{ COVES, "frontend_bound", "max(topdown_fe_bound - int_misc.uop_dropping, 0) / slots" },
	{ HWP_SUNNY_COVE, "backend_bound", "(topdown_be_bound + 5 * int_misc.clears_count) / slots" },
	{ COVES, "backend_bound", "topdown_be_bound / slots" },
	{ HWP_SUNNY_COVE, "bad_speculation", "max(topdown_bad_spec + int_misc.uop_dropping - 5 * int_misc.clears_count, 0) / slots" },
	{ HWP_GOLDEN_COVE, "bad_speculation", "(topdown_bad_spec + int_misc.uop_dropping) / slots" },
	{ HWP_LION_COVE, "bad_speculation", "topdown_bad_spec / slots" },
	{ COVES, "retiring", "topdown_retiring / slots" },

	{ MONTS, "frontend_bound", "topdown_fe_bound.all / all_slots" },
	{ MONTS, "backend_bound", "topdown_be_bound.all / all_slots" },
	{ HWP_GRACEMONT, "bad_speculation", "max(all_slots - topdown_fe_bound.all - topdown_be_bound.all - topdown_retiring.all, 0) / all_slots" },
	{ MONTS, "bad_speculation", "topdown_bad_speculation.all / all_slots" },
	{ MONTS, "retiring", "topdown_retiring.all / all_slots" },

	{ NEOVERSE, "frontend_bound", "max(frontend_stalls - frontend_flushes, 0) / all_slots" },
	{ NEOVERSE_2, "backend_bound", "max(stall_slot_backend - 3 * br_mis_pred * width, 0) / all_slots" },
	{ NEOVERSE, "backend_bound", "stall_slot_backend / all_slots" },
	{ NEOVERSE, "bad_speculation", "max((1 - op_retired / op_spec) * (all_slots - stalls) + flushes, 0) / all_slots" },
	{ NEOVERSE, "retiring", "op_retired / op_spec * (all_slots - stalls) / all_slots" },
	{ HWP_MISCOUNTS_STALLS, "stalls", "stall_slot - cycles" },
	{ NEOVERSE, "stalls", "stall_slot" },
	{ HWP_MISCOUNTS_STALLS, "frontend_stalls", "stall_slot_frontend - cycles" },
	{ NEOVERSE, "frontend_stalls", "stall_slot_frontend" },
	{ NEOVERSE_2, "frontend_flushes", "br_mis_pred * width" },
	{ NEOVERSE, "frontend_flushes", "flushes" },
	{ NEOVERSE_3, "flushes", "stall_frontend_flush * width" },
	{ NEOVERSE, "flushes", "4 * br_mis_pred * width" },
	{ HWP_NEOVERSE_N2 | HWP_NEOVERSE_N3, "width", "5" },
	{ HWP_NEOVERSE_V1 | HWP_NEOVERSE_V2, "width", "8" },
	{ HWP_NEOVERSE_V3, "width", "10" },

	/* Memory and power. A command moves 64 bytes; the kernel's own events are in MiB. */
	{ ZEN4_ON, "memory_bandwidth", "64 * umc_cas_cmd.all / seconds" },
	{ HWP_MEMORY_FABRIC, "memory_bandwidth", "64 * (dram_0 + dram_1 + dram_2 + dram_3 + dram_4 + dram_5 + dram_6 + dram_7) / seconds" },
	{ INTEL_MEMORY, "memory_bandwidth", "(bytes_read + bytes_written) / seconds" },
	{ ZEN4_ON | INTEL_MEMORY, "memory_read_bandwidth", "bytes_read / seconds" },
	{ ZEN4_ON | INTEL_MEMORY, "memory_write_bandwidth", "bytes_written / seconds" },
	{ ZEN4_ON, "bytes_read", "64 * umc_cas_cmd.rd" },
	{ ZEN4_ON, "bytes_written", "64 * umc_cas_cmd.wr" },
	{ HWP_MEMORY_SUBCHANNELS, "bytes_read", "64 * (unc_m_cas_count_sch0.rd + unc_m_cas_count_sch1.rd)" },
	{ HWP_MEMORY_SUBCHANNELS, "bytes_written", "64 * (unc_m_cas_count_sch0.wr + unc_m_cas_count_sch1.wr)" },
	{ INTEL_MEMORY, "bytes_read", "1048576 * mib_read" },
	{ INTEL_MEMORY, "bytes_written", "1048576 * mib_written" },
	{ HWP_X86, "power", "energy_pkg / seconds" },
	{ HWP_X86, "memory_power", "energy_ram / seconds" },
};

/* A PMU lists a name only if it has the event, where a config would count zero or nonsense. */
static const struct hwp_input inputs[] = {
	{ HWP_ANY_CPU, "cycles", "cycles" },
	{ HWP_ANY_CPU, "instructions", "instructions" },
	{ HWP_ANY_CPU, "branches", "branches" },
	{ HWP_ANY_CPU, "branch_misses", "branch-misses" },

	{ ZEN, "ls_dispatch.all", "0x0729" },
	{ HWP_ZEN2, "demand_fills", "0x5b43" },
	{ HWP_ZEN2, "demand_fills_from_beyond_l2", "0x5a43" },
	{ HWP_ZEN2, "demand_fills_from_beyond_ccx", "0x5843" },
	{ HWP_ZEN3, "demand_fills", "0x5f43" },
	{ HWP_ZEN3, "demand_fills_from_beyond_l2", "0x5e43" },
	{ HWP_ZEN3, "demand_fills_from_beyond_ccx", "0x5c43" },
	{ ZEN4_ON, "demand_fills", "0xdf43" },
	{ ZEN4_ON, "demand_fills_from_beyond_l2", "0xde43" },
	{ ZEN4_ON, "demand_fills_from_beyond_ccx", "0xdc43" },
	{ ZEN, "ls_l1_d_tlb_miss.all_l2_miss", "0xf045" },
	{ HWP_ZEN5, "l2_request_g1.all_no_prefetch", "0xf160" },
	{ ZEN, "l2_request_g1.all_no_prefetch", "0xf960" },
	{ ZEN, "l2_cache_req_stat.ic_access_in_l2", "0x0764" },
	{ ZEN, "l2_cache_req_stat.ic_dc_miss_in_l2", "0x0964" },
	{ ZEN, "bp_l1_tlb_miss_l2_tlb_hit", "0x0084" },
	{ ZEN4_ON, "bp_l1_tlb_miss_l2_tlb_miss.all", "0x0f85" },
	{ ZEN, "bp_l1_tlb_miss_l2_tlb_miss.all", "0xff85" },
	{ ZEN4_ON, "bp_l1_tlb_fetch_hit.all", "0x0794" },
	{ ZEN, "bp_l1_tlb_fetch_hit.all", "0xff94" },
	{ ZEN3_ON, "ic_tag_hit_miss.instruction_cache_miss", "0x10000188e" },
	{ ZEN3_ON, "ic_tag_hit_miss.all_instruction_cache_accesses", "0x100001f8e" },
	{ ZEN4_ON, "de_no_dispatch_per_slot.no_ops_from_frontend", "0x1000001a0" },
	{ ZEN4_ON, "de_no_dispatch_per_slot.backend_stalls", "0x100001ea0" },
	{ ZEN4_ON, "de_no_dispatch_per_slot.smt_contention", "0x1000060a0" },
	{ ZEN4_ON, "de_src_op_disp.all", "0x07aa" },
	{ ZEN4_ON, "ex_ret_ops", "0x00c1" },

	{ INTEL, "mem_inst_retired.all_loads", "0x81d0" },
	{ INTEL, "mem_uops_retired.all_loads", "0x81d0" },
	{ INTEL, "mem_inst_retired.stlb_miss_loads", "0x11d0" },
	{ INTEL, "mem_uops_retired.stlb_miss_loads", "0x11d0" },
	{ INTEL, "mem_load_retired.l1_miss", "0x08d1" },
	{ INTEL, "mem_load_retired.l2_miss", "0x10d1" },
	{ HWP_CRESTMONT | HWP_SKYMONT, "mem_load_uops_retired.l1_miss", "0x40d1" },
	{ HWP_CRESTMONT | HWP_SKYMONT, "mem_load_uops_retired.l2_miss", "0x80d1" },
	{ INTEL, "mem_load_uops_retired.l1_miss", "0x08d1" },
	{ INTEL, "mem_load_uops_retired.l2_miss", "0x10d1" },
	{ INTEL, "longest_lat_cache.miss", "0x412e" },
	{ INTEL, "longest_lat_cache.reference", "0x4f2e" },
	{ INTEL, "icache.hit", "0x0180" },
	{ INTEL, "icache.misses", "0x0280" },
	{ INTEL, "icache.accesses", "0x0380" },
	{ INTEL, "icache_64b.iftag_hit", "0x0183" },
	{ INTEL, "icache_64b.iftag_miss", "0x0283" },
	{ INTEL, "l2_rqsts.all_code_rd", "0xe424" },
	{ HWP_GOLDEN_COVE | HWP_LION_COVE, "itlb_misses.walk_completed", "0x0e11" },
	{ INTEL, "itlb_misses.walk_completed", "0x0e85" },
	{ LAKES, "cpu_clk_unhalted.ref_xclk", "0x013c" },
	{ LAKES, "cpu_clk_unhalted.one_thread_active", "0x023c", "", true },
	{ LAKES, "idq_uops_not_delivered.core", "0x019c" },
	{ LAKES, "uops_issued.any", "0x010e" },
	{ LAKES, "uops_retired.retire_slots", "0x02c2" },
	{ HWP_BROADWELL, "int_misc.recovery_cycles", "0x100030d" },
	{ HWP_SKYLAKE, "int_misc.recovery_cycles", "0x010d" },
	{ HWP_SUNNY_COVE, "int_misc.clears_count", "0x104010d" },
	{ HWP_SUNNY_COVE, "int_misc.uop_dropping", "0x100d" },
	{ HWP_GOLDEN_COVE, "int_misc.uop_dropping", "0x10ad" },
	{ COVES, "slots", "slots" },
	{ COVES, "topdown_fe_bound", "topdown-fe-bound" },
	{ COVES, "topdown_be_bound", "topdown-be-bound" },
	{ COVES, "topdown_bad_spec", "topdown-bad-spec" },
	{ COVES, "topdown_retiring", "topdown-retiring" },
	{ HWP_SKYMONT, "topdown_fe_bound.all", "0x019c" },
	{ MONTS, "topdown_fe_bound.all", "0x0071" },
	{ HWP_SKYMONT, "topdown_be_bound.all", "0x02a4" },
	{ MONTS, "topdown_be_bound.all", "0x0074" },
	{ MONTS, "topdown_bad_speculation.all", "0x0073" },
	{ HWP_GRACEMONT, "topdown_retiring.all", "0x00c2" },
	{ HWP_CRESTMONT, "topdown_retiring.all", "0x0072" },
	{ HWP_SKYMONT, "topdown_retiring.all", "0x02c2" },

	{ HWP_ARM, "br_retired", "br_retired" },
	{ HWP_ARM, "br_mis_pred", "br_mis_pred" },
	{ HWP_ARM, "br_mis_pred_retired", "br_mis_pred_retired" },
	{ HWP_ARM, "l1d_cache", "l1d_cache" },
	{ HWP_ARM, "l1d_cache_refill", "l1d_cache_refill" },
	{ HWP_ARM, "l1i_cache", "l1i_cache" },
	{ HWP_ARM, "l1i_cache_refill", "l1i_cache_refill" },
	{ HWP_ARM, "l2d_cache", "l2d_cache" },
	{ HWP_ARM, "l2d_cache_refill", "l2d_cache_refill" },
	{ HWP_ARM, "ll_cache_rd", "ll_cache_rd" },
	{ HWP_ARM, "ll_cache_miss_rd", "ll_cache_miss_rd" },
	{ HWP_ARM, "l1d_tlb", "l1d_tlb" },
	{ HWP_ARM, "l1i_tlb", "l1i_tlb" },
	{ HWP_ARM, "dtlb_walk", "dtlb_walk" },
	{ HWP_ARM, "itlb_walk", "itlb_walk" },
	{ NEOVERSE, "op_retired", "0x003a" },
	{ NEOVERSE, "op_spec", "0x003b" },
	{ NEOVERSE, "stall_slot_backend", "0x003d" },
	{ NEOVERSE, "stall_slot_frontend", "0x003e" },
	{ NEOVERSE, "stall_slot", "0x003f" },
	{ NEOVERSE_3, "stall_frontend_flush", "0x8162" },

	{ ZEN4_ON, "umc_cas_cmd.all", "0x00a", "amd_umc" },
	{ ZEN4_ON, "umc_cas_cmd.rd", "0x10a", "amd_umc" },
	{ ZEN4_ON, "umc_cas_cmd.wr", "0x20a", "amd_umc" },
	{ HWP_MEMORY_FABRIC, "dram_0", "0x3807", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_1", "0x3847", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_2", "0x3887", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_3", "0x38c7", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_4", "0x100003807", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_5", "0x100003847", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_6", "0x100003887", "amd_df", true },
	{ HWP_MEMORY_FABRIC, "dram_7", "0x1000038c7", "amd_df", true },
	{ HWP_MEMORY_SUBCHANNELS, "unc_m_cas_count_sch0.rd", "0xcf05", "uncore_imc" },
	{ HWP_MEMORY_SUBCHANNELS, "unc_m_cas_count_sch0.wr", "0xf005", "uncore_imc" },
	{ HWP_MEMORY_SUBCHANNELS, "unc_m_cas_count_sch1.rd", "0xcf06", "uncore_imc" },
	{ HWP_MEMORY_SUBCHANNELS, "unc_m_cas_count_sch1.wr", "0xf006", "uncore_imc" },
	{ HWP_MEMORY_CAS, "mib_read", "cas_count_read", "uncore_imc" },
	{ HWP_MEMORY_CAS, "mib_written", "cas_count_write", "uncore_imc" },
	{ HWP_MEMORY_CLIENT, "mib_read", "data_reads", "uncore_imc" },
	{ HWP_MEMORY_CLIENT, "mib_written", "data_writes", "uncore_imc" },
	{ HWP_MEMORY_FREE_RUNNING, "mib_read", "data_read", "uncore_imc_free_running" },
	{ HWP_MEMORY_FREE_RUNNING, "mib_written", "data_write", "uncore_imc_free_running" },
	{ HWP_X86, "energy_pkg", "energy-pkg", "power" },
	{ HWP_X86, "energy_ram", "energy-ram", "power" },
};
/* clang-format on */

const char *hwp_metric_formula(uint32_t traits, const char *name)
{
	for (size_t i = 0; i < HWP_LENGTH(formulas); i++)
		if ((formulas[i].traits & traits) && strcmp(formulas[i].name, name) == 0)
			return formulas[i].text;
	return NULL;
}

const struct hwp_input *hwp_metric_input(uint32_t traits, const char *name)
{
	for (size_t i = 0; i < HWP_LENGTH(inputs); i++)
		if ((inputs[i].traits & traits) && strcmp(inputs[i].name, name) == 0)
			return &inputs[i];
	return NULL;
}

const char *hwp_metric_driver(const char *pmu)
{
	if (hwp_starts_with(pmu, "amd"))
		return "amd-uncore";
	return hwp_starts_with(pmu, "uncore") ? "intel-uncore" : "rapl";
}
