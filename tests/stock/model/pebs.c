// SPDX-License-Identifier: GPL-2.0
/* Intel's adaptive PEBS, format 4. */
#include "intel.h"

#include <asm/intel_ds.h>
#include <asm/tsc.h>

#define MSR_ENABLE 0x3f1
#define MSR_DATA_CONFIG 0x3f2
#define MSR_LATENCY_THRESHOLD 0x3f6
#define MSR_FRONTEND 0x3f7
#define MSR_DEBUG_STORE 0x600

#define GROUP_MEMORY BIT(0)
#define GROUP_REGISTERS BIT(1)
#define GROUP_XMM BIT(2)
#define GROUP_BRANCHES BIT(3)
/* What the whole instruction takes beyond its load, so that a mix-up of the two shows. */
#define CYCLES_BESIDE_LOAD 5
#define SOURCE_MODIFIED 7
#define BASIC_WORDS 4
#define XMM_WORDS 32
#define LONGEST_RECORD 1280
#define FIRST_FIXED_BIT 32
#define FIRST_FIXED_RESET 8

MODEL_TALLY(pebs_records);
/* The load-latency filter that was last set. */
MODEL_TALLY(pebs_threshold);

static struct pebs {
	u64 enable, data_config, latency_threshold, frontend, store;
} units[NR_CPUS];

static void pebs_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 1) {
		answer->ecx |= BIT(2);
		answer->edx |= BIT(21);
	}
}

static bool pebs_msr(u32 msr, u64 *value, bool write)
{
	switch (msr) {
	case MSR_ENABLE:
		return model_access(&model_here(units)->enable, value, write);
	case MSR_DATA_CONFIG:
		return model_access(&model_here(units)->data_config, value, write);
	case MSR_LATENCY_THRESHOLD:
		if (write)
			model_pebs_threshold.value = *value;
		return model_access(&model_here(units)->latency_threshold, value, write);
	case MSR_FRONTEND:
		return model_access(&model_here(units)->frontend, value, write);
	case MSR_DEBUG_STORE:
		return model_access(&model_here(units)->store, value, write);
	}
	return false;
}

bool pebs_is_enabled(unsigned int bit)
{
	return model_here(units)->store && (model_here(units)->enable & BIT_ULL(bit));
}

static u64 *put_memory(u64 *at, struct model_load load)
{
	static const u8 sources[] = {
		[MODEL_L1] = 1, [MODEL_L2] = 3, [MODEL_L3] = 4, [MODEL_DRAM] = 0xa
	};
	bool two_latencies = model_machine.model != MODEL_ICELAKE;

	*at++ = load.address;
	if (load.level == MODEL_L3 && load.modified)
		*at++ = SOURCE_MODIFIED;
	else
		*at++ = load.level < ARRAY_SIZE(sources) ? sources[load.level] : 0;
	*at++ = two_latencies ? load.latency << 32 | (load.latency + CYCLES_BESIDE_LOAD)
			      : load.latency;
	*at++ = 0;
	return at;
}

static u64 *put_registers(u64 *at, const struct pt_regs *r)
{
	const u64 words[] = {
		r->flags, r->ip, r->ax, r->cx,	r->dx,	r->bx,	r->sp,	r->bp,	r->si,
		r->di,	  r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15
	};

	memcpy(at, words, sizeof(words));
	return at + ARRAY_SIZE(words);
}

static u64 *put_branches(u64 *at, unsigned int count)
{
	for (unsigned int age = 0; age < count; age++) {
		struct lbr_slot entry = lbr_slot(age);

		*at++ = entry.from;
		*at++ = entry.to;
		*at++ = entry.info;
	}
	return at;
}

bool pebs_record(unsigned int bit, bool adaptive, const struct pt_regs *regs, u64 *count)
{
	struct debug_store *store = (struct debug_store *)model_here(units)->store;
	u64 groups = adaptive ? model_here(units)->data_config : 0;
	u64 *record = (u64 *)store->pebs_index, *at = record + BASIC_WORDS;
	unsigned int reset =
		bit < FIRST_FIXED_BIT ? bit : FIRST_FIXED_RESET + bit - FIRST_FIXED_BIT;

	if (store->pebs_index + LONGEST_RECORD > store->pebs_absolute_maximum)
		return true;
	if (groups & GROUP_MEMORY)
		at = put_memory(at, model_next_load(regs));
	if (groups & GROUP_REGISTERS)
		at = put_registers(at, regs);
	if (groups & GROUP_XMM)
		at = (u64 *)memset(at, 0, XMM_WORDS * sizeof(*at)) + XMM_WORDS;
	if (groups & GROUP_BRANCHES)
		at = put_branches(at, (groups >> 24 & 31) + 1);
	record[0] = (u64)(at - record) * sizeof(*at) << 48 | groups;
	record[1] = regs->ip;
	record[2] = BIT_ULL(bit);
	record[3] = rdtsc();
	store->pebs_index = (u64)at;
	*count = store->pebs_event_reset[reset] & MODEL_COUNTER_MASK;
	model_pebs_records.value++;
	return store->pebs_index >= store->pebs_interrupt_threshold;
}

const struct model_unit pebs_unit = {
	.vendors = MODEL_INTEL,
	.cpuid = pebs_cpuid,
	.msr = pebs_msr,
};
