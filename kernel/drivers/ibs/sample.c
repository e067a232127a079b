// SPDX-License-Identifier: MIT OR GPL-2.0
/* Turns the IBS registers into a sample in the stock layout, holding only what its owner may see.
 */
#include "unit.h"

#define MAX_RAW_REGISTERS 9

/* The payload of PERF_SAMPLE_RAW. */
struct raw_sample {
	u32 caps;
	u64 regs[MAX_RAW_REGISTERS];
} __packed;

/* In the order of the payload. The control register comes before them. */
struct sample_register {
	enum hwpmu_ibs_register reg;
	u32 needed_caps;
};

static const struct sample_register fetch_registers[] = {
	{ IBS_REG_FETCH_LINEAR },
	{ IBS_REG_FETCH_PHYSICAL },
	{ IBS_REG_FETCH_EXTENDED, IBS_CAP_FETCH_EXTENDED },
	{ IBS_REG_COUNT },
};

static const struct sample_register op_registers[] = {
	{ IBS_REG_OP_RIP },
	{ IBS_REG_OP_DATA },
	{ IBS_REG_OP_DATA2 },
	{ IBS_REG_OP_DATA3 },
	{ IBS_REG_DC_LINEAR },
	{ IBS_REG_DC_PHYSICAL },
	{ IBS_REG_BRANCH_TARGET, IBS_CAP_BRANCH_TARGET },
	{ IBS_REG_OP_DATA4, IBS_CAP_OP_DATA4 },
	{ IBS_REG_COUNT },
};

static bool is_kernel_address(u64 address)
{
	return (s64)address < 0;
}

static const struct sample_register *registers_of(const struct ibs_unit *unit)
{
	return unit->is_op ? op_registers : fetch_registers;
}

static void read_registers(const struct ibs_unit *unit, u64 *regs)
{
	const struct sample_register *entry;

	for (entry = registers_of(unit); entry->reg != IBS_REG_COUNT; entry++) {
		if (!(entry->needed_caps & ~unit->caps))
			regs[entry->reg] = ibs_read(unit, entry->reg);
	}
}

/* Returns the payload's size. */
static u32 pack_registers(const struct ibs_unit *unit, const u64 *regs, struct raw_sample *raw)
{
	const struct sample_register *entry;
	int count = 0;

	raw->caps = unit->caps;
	raw->regs[count++] = regs[unit->ctl];
	for (entry = registers_of(unit); entry->reg != IBS_REG_COUNT; entry++) {
		if (!(entry->needed_caps & ~unit->caps))
			raw->regs[count++] = regs[entry->reg];
	}
	return sizeof(raw->caps) + count * sizeof(u64);
}

/* The sampled instruction's address, or 0 if the hardware does not vouch for it. */
static u64 sampled_address(const struct ibs_unit *unit, const u64 *regs)
{
	if (!unit->is_op)
		return regs[IBS_REG_FETCH_LINEAR];
	if ((unit->caps & IBS_CAP_RIP_INVALID) && (regs[IBS_REG_OP_DATA] & OP_DATA_RIP_INVALID))
		return 0;
	return regs[IBS_REG_OP_RIP];
}

/* A register that is not valid keeps its value from an earlier sample, perhaps another task's. */
static void hide_stale_addresses(const struct ibs_unit *unit, u64 *regs)
{
	if (!sampled_address(unit, regs))
		regs[IBS_REG_OP_RIP] = 0;
	if (!(regs[IBS_REG_OP_DATA3] & OP_DATA3_LINEAR_VALID))
		regs[IBS_REG_DC_LINEAR] = 0;
	if (!(regs[IBS_REG_OP_DATA] & OP_DATA_BRANCH))
		regs[IBS_REG_BRANCH_TARGET] = 0;
}

static void hide_physical_addresses(u64 *regs)
{
	regs[IBS_REG_OP_DATA3] &= ~OP_DATA3_PHYSICAL_VALID;
	regs[IBS_REG_DC_PHYSICAL] = 0;
	regs[IBS_REG_FETCH_CTL] &= ~FETCH_CTL_PHYSICAL_VALID;
	regs[IBS_REG_FETCH_PHYSICAL] = 0;
}

static bool is_wanted(const struct ibs_unit *unit, const struct perf_event *event, const u64 *regs)
{
	u64 address = sampled_address(unit, regs);
	u64 latency = event->attr.config1;

	/* Erratum 1197 */
	if (!unit->is_op && !address)
		return false;
	/* The hardware's threshold is rounded down to a multiple of 128. */
	if (latency && !hwpmu_ibs_is_slow_load(regs[IBS_REG_OP_DATA3], latency))
		return false;
	if (event->attr.exclude_user && address && !is_kernel_address(address))
		return false;
	return !event->attr.exclude_kernel ||
	       !(is_kernel_address(address) || is_kernel_address(regs[IBS_REG_DC_LINEAR]) ||
		 is_kernel_address(regs[IBS_REG_BRANCH_TARGET]));
}

void hwpmu_ibs_sample(const struct ibs_unit *unit, struct perf_event *event, u64 ctl,
		      struct perf_sample_data *data, struct pt_regs *interrupted)
{
	struct pt_regs cpu_state = *interrupted;
	struct perf_raw_record record = {};
	u64 regs[IBS_REG_COUNT] = {};
	struct raw_sample raw;
	u64 address;

	regs[unit->ctl] = ctl;
	read_registers(unit, regs);
	if (event->attr.exclude_kernel)
		hide_stale_addresses(unit, regs);
	if (!hwpmu_sampling_privileged(event))
		hide_physical_addresses(regs);
	if (!is_wanted(unit, event, regs))
		return;

	address = sampled_address(unit, regs);
	cpu_state.flags &= ~PERF_EFLAGS_EXACT;
	if (address && is_kernel_address(address) != user_mode(&cpu_state)) {
		cpu_state.ip = address;
		cpu_state.flags |= PERF_EFLAGS_EXACT;
	}
	record.frag.data = &raw;
	record.frag.size = pack_registers(unit, regs, &raw);
	hwpmu_sampling_add_raw(event, data, &record);
	if (unit->is_op)
		hwpmu_ibs_add_memory(unit->caps, regs, event->attr.sample_type, data);
	hwpmu_sampling_deliver(event, data, &cpu_state);
}
