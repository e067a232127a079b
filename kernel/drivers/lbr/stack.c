// SPDX-License-Identifier: MIT OR GPL-2.0
/* Reads the LBR registers, in each record format, into perf's branch entries. */
#include "unit.h"

struct record {
	u64 from, to, info;
};

static u64 read_register(const struct lbr_unit *unit, u32 first_msr, u32 slot)
{
	u64 value;

	if (!first_msr || unit->ops->read_msr(first_msr + slot * unit->layout.msr_stride, &value))
		return 0;
	return value;
}

static void decode_prediction(u64 word, struct perf_branch_entry *entry)
{
	entry->mispred = !!(word & LBR_MISPREDICTED);
	entry->predicted = !entry->mispred;
}

static void decode_transaction(u64 word, struct perf_branch_entry *entry)
{
	entry->in_tx = !!(word & LBR_IN_TRANSACTION);
	entry->abort = !!(word & LBR_ABORTED);
}

static void decode_legacy(u32 format, const struct record *record, struct perf_branch_entry *entry)
{
	switch (format) {
	case LBR_32_BIT:
		entry->from = lower_32_bits(record->from);
		entry->to = upper_32_bits(record->from);
		break;
	case LBR_FLAGS_CYCLES:
		entry->to = sign_extend64(record->to, 47);
		entry->cycles = FIELD_GET(LBR_TO_CYCLE_COUNT, record->to);
		fallthrough;
	case LBR_FLAGS:
		entry->from = sign_extend64(record->from, 62);
		decode_prediction(record->from, entry);
		break;
	case LBR_FLAGS_TSX:
		entry->from = sign_extend64(record->from, 60);
		decode_prediction(record->from, entry);
		decode_transaction(record->from, entry);
		break;
	case LBR_INFO_TSX:
		decode_transaction(record->info, entry);
		fallthrough;
	case LBR_INFO:
		decode_prediction(record->info, entry);
		entry->cycles = FIELD_GET(LBR_INFO_CYCLE_COUNT, record->info);
		break;
	}
}

static void decode_arch(const struct record *record, struct perf_branch_entry *entry)
{
	static const u8 types[16] = { PERF_BR_COND,	PERF_BR_IND,  PERF_BR_UNCOND,
				      PERF_BR_IND_CALL, PERF_BR_CALL, PERF_BR_RET };

	decode_prediction(record->info, entry);
	decode_transaction(record->info, entry);
	if (record->info & LBR_INFO_CYCLES_VALID)
		entry->cycles = FIELD_GET(LBR_INFO_CYCLE_COUNT, record->info);
	entry->type = types[FIELD_GET(LBR_INFO_TYPE, record->info)];
}

static bool decode_amd(const struct record *record, struct perf_branch_entry *entry)
{
	bool valid = record->to & LBR_AMD_TO_VALID;
	bool speculative = record->to & LBR_AMD_TO_SPECULATIVE;

	entry->from = sign_extend64(record->from, 57);
	entry->to = sign_extend64(record->to, 57);
	decode_prediction(record->from, entry);
	if (!valid)
		entry->spec = PERF_BR_SPEC_WRONG_PATH;
	else
		entry->spec =
			speculative ? PERF_BR_SPEC_CORRECT_PATH : PERF_BR_NON_SPEC_CORRECT_PATH;
	return (valid || speculative) && !(record->to & LBR_AMD_TO_DISCARD);
}

/* Returns false for a slot that holds no branch. */
static bool read_entry(const struct lbr_unit *unit, u32 slot, struct perf_branch_entry *entry)
{
	const struct hwpmu_lbr_layout *layout = &unit->layout;
	const struct record record = {
		.from = read_register(unit, layout->from_msr, slot),
		.to = read_register(unit, layout->to_msr, slot),
		.info = read_register(unit, layout->info_msr, slot),
	};

	memset(entry, 0, sizeof(*entry));
	entry->from = record.from;
	entry->to = record.to;
	if (layout->kind == HWPMU_LBR_AMD_V2)
		return decode_amd(&record, entry);
	if (layout->kind == HWPMU_LBR_ARCH)
		decode_arch(&record, entry);
	else
		decode_legacy(layout->format, &record, entry);
	return record.from;
}

void hwpmu_lbr_read_stack(const struct lbr_unit *unit, struct perf_branch_stack *out)
{
	bool is_ring = unit->layout.kind == HWPMU_LBR_LEGACY;
	u32 depth = unit->layout.depth;
	u32 top = (u32)read_register(unit, unit->layout.tos_msr, 0) % depth;
	u32 i;

	out->hw_idx = top;
	out->nr = 0;
	for (i = 0; i < depth; i++) {
		if (read_entry(unit, is_ring ? (top + depth - i) % depth : i,
			       &out->entries[out->nr]))
			out->nr++;
	}
}

void hwpmu_lbr_clear_stack(const struct lbr_unit *unit)
{
	const struct hwpmu_lbr_layout *layout = &unit->layout;
	void (*write_msr)(u32 msr, u64 value) = unit->ops->sampling->write_msr;
	u32 offset;

	for (offset = 0; offset < layout->depth * layout->msr_stride;
	     offset += layout->msr_stride) {
		write_msr(layout->from_msr + offset, 0);
		write_msr(layout->to_msr + offset, 0);
		if (layout->info_msr)
			write_msr(layout->info_msr + offset, 0);
	}
}
