// SPDX-License-Identifier: GPL-2.0
/* AMD's instruction-based sampling. Unless told to decode, each op is a load or a store. */
#include "model.h"

#include <linux/uaccess.h>
#include <asm/apic.h>
#include <asm/insn.h>

#define MSR_FIRST 0xc0011030

enum {
	FETCH_CONTROL,
	FETCH_ADDRESS,
	FETCH_PHYSICAL,
	OP_CONTROL,
	OP_ADDRESS,
	OP_DATA,
	OP_DATA2,
	OP_DATA3,
	DATA_ADDRESS,
	DATA_PHYSICAL,
	CONTROL,
	BRANCH_TARGET,
	REGISTERS = 16
};

#define CONTROL_LVT_VALID BIT(8)
#define FETCH_ENABLE BIT_ULL(48)
#define FETCH_VALID BIT_ULL(49)
#define FETCH_COMPLETE BIT_ULL(50)
#define FETCH_L1_MISS BIT_ULL(51)
#define FETCH_PHYSICAL_VALID BIT_ULL(52)
#define FETCH_L1_TLB_MISS BIT_ULL(55)
#define FETCH_L2_TLB_MISS BIT_ULL(56)
#define FETCH_L2_MISS BIT_ULL(58)
#define FETCH_L3_MISS_ONLY BIT_ULL(59)
#define FETCH_L3_MISS BIT_ULL(61)
#define FETCH_SETTINGS (0xffff | FETCH_ENABLE | BIT_ULL(57) | FETCH_L3_MISS_ONLY)
#define OP_L3_MISS_ONLY BIT(16)
#define OP_ENABLE BIT(17)
#define OP_VALID BIT(18)
#define OP_LATENCY_FILTER BIT_ULL(63)
#define OP_LEAST_LATENCY(control) ((((control) >> 59 & 0xf) + 1) * 128)
#define DATA_MISPREDICTED BIT_ULL(36)
#define DATA_BRANCH BIT_ULL(37)
#define DATA2_REMOTE BIT(4)
#define DATA2_OWNED BIT(5)
#define DATA3_LOAD BIT(0)
#define DATA3_STORE BIT(1)
#define DATA3_L1_TLB_MISS BIT(2)
#define DATA3_L2_TLB_MISS BIT(3)
#define DATA3_L1_MISS BIT(7)
#define DATA3_ADDRESSES_VALID (BIT(17) | BIT(18))
#define DATA3_L2_MISS BIT(20)
#define DATA3_EIGHT_BYTES (4 << 22)
#define SOURCE_DRAM 3
#define OPCODE_LEA 0x8d

/* What work.c does not say of an access. `ibs_tlb` is how many levels of the TLB it misses. */
MODEL_KNOB(ibs_store, 0);
MODEL_KNOB(ibs_tlb, 0);
MODEL_KNOB(ibs_remote, 0);
/* While 1, an op is a conditional branch, a load or neither, as its instruction is. */
MODEL_KNOB(ibs_decode, 0);
/* So often is such a branch mispredicted; 0 for never. */
MODEL_KNOB(ibs_mispredict_every, 0);
/* As `level`, `latency` and `ibs_tlb`, for instruction fetches. */
MODEL_KNOB(fetch_level, MODEL_L1);
MODEL_KNOB(fetch_latency, 12);
MODEL_KNOB(fetch_tlb, 0);
MODEL_TALLY(ibs_ops);
MODEL_TALLY(ibs_fetches);

static struct ibs {
	u64 reg[REGISTERS], fetch_since, op_since, branches;
} units[NR_CPUS];

static void ibs_cpuid(u32 leaf, u32 subleaf, struct model_leaf *answer)
{
	if (leaf == 0x80000001)
		answer->ecx |= BIT(10);
	if (leaf == 0x8000001b)
		answer->eax = model_machine.zen >= 5   ? 0x81bff
			      : model_machine.zen == 4 ? 0xbff
						       : 0x3ff;
}

static bool ibs_msr(u32 msr, u64 *value, bool write)
{
	u32 index = msr - MSR_FIRST;
	struct ibs *ibs;

	if (index >= REGISTERS)
		return false;
	ibs = model_here(units);
	ibs->reg[CONTROL] = CONTROL_LVT_VALID;
	if (write && index == FETCH_CONTROL)
		ibs->fetch_since = sched_clock();
	if (write && index == OP_CONTROL)
		ibs->op_since = sched_clock();
	return model_access(&ibs->reg[index], value, write);
}

static u64 fetch_misses(u64 level, u64 tlb_misses)
{
	return (level > MODEL_L1 ? FETCH_L1_MISS : 0) | (level > MODEL_L2 ? FETCH_L2_MISS : 0) |
	       (level > MODEL_L3 && model_machine.zen >= 4 ? FETCH_L3_MISS : 0) |
	       (tlb_misses > 0 ? FETCH_L1_TLB_MISS : 0) | (tlb_misses > 1 ? FETCH_L2_TLB_MISS : 0);
}

static bool tag_fetch(struct ibs *ibs, const struct pt_regs *regs)
{
	u64 control = ibs->reg[FETCH_CONTROL], count = control & 0xffff;
	u64 level = model_get(&model_fetch_level, regs);

	if ((control & (FETCH_ENABLE | FETCH_VALID)) != FETCH_ENABLE ||
	    sched_clock() - ibs->fetch_since < count << 4)
		return false;
	if ((control & FETCH_L3_MISS_ONLY) && level < MODEL_DRAM)
		return false;
	ibs->reg[FETCH_CONTROL] = (control & FETCH_SETTINGS) | count << 16 |
				  model_get(&model_fetch_latency, regs) << 32 | FETCH_VALID |
				  FETCH_COMPLETE | FETCH_PHYSICAL_VALID |
				  fetch_misses(level, model_get(&model_fetch_tlb, regs));
	ibs->reg[FETCH_ADDRESS] = regs->ip;
	ibs->reg[FETCH_PHYSICAL] = 0x1234000 | (regs->ip & 0xfff);
	model_ibs_fetches.value++;
	return true;
}

static void describe_access(u64 *reg, struct model_load load, const struct pt_regs *regs)
{
	u64 tlb_misses = model_get(&model_ibs_tlb, regs);
	u64 local_cache = model_machine.zen >= 4 ? 1 : 2;

	reg[OP_DATA] = (load.latency + 2) << 16 | 2;
	reg[OP_DATA2] = load.level == MODEL_DRAM ? SOURCE_DRAM
			: load.level == MODEL_L3 ? local_cache
						 : 0;
	/* Zen 3 does not give the line's state. */
	if (load.level == MODEL_L3 && !load.modified && model_machine.zen != 3)
		reg[OP_DATA2] |= DATA2_OWNED;
	if (model_get(&model_ibs_remote, regs))
		reg[OP_DATA2] |= DATA2_REMOTE;
	reg[OP_DATA3] = (model_get(&model_ibs_store, regs) ? DATA3_STORE : DATA3_LOAD) |
			(tlb_misses > 0 ? DATA3_L1_TLB_MISS : 0) |
			(tlb_misses > 1 ? DATA3_L2_TLB_MISS : 0) | DATA3_ADDRESSES_VALID |
			DATA3_EIGHT_BYTES;
	if (load.level > MODEL_L1)
		reg[OP_DATA3] |= DATA3_L1_MISS | load.latency << 32;
	if (load.level > MODEL_L2)
		reg[OP_DATA3] |= DATA3_L2_MISS;
	reg[DATA_ADDRESS] = load.address;
	reg[DATA_PHYSICAL] = 0x5678000 | (load.address & 0xfff);
}

/* Takes the access back from an instruction that has no operand in memory. */
static void follow_instruction(struct ibs *ibs, const struct pt_regs *regs)
{
	u64 every = model_get(&model_ibs_mispredict_every, regs);
	u8 code[MAX_INSN_SIZE];
	struct insn insn;

	if (!user_mode((struct pt_regs *)regs) ||
	    copy_from_user_nofault(code, (void __user *)regs->ip, sizeof(code)) ||
	    insn_decode(&insn, code, sizeof(code), INSN_MODE_64))
		return;
	if (insn.modrm.nbytes && X86_MODRM_MOD(insn.modrm.value) != 3 &&
	    insn.opcode.bytes[0] != OPCODE_LEA)
		return;
	ibs->reg[OP_DATA2] = ibs->reg[OP_DATA3] = 0;
	if (code[0] >> 4 == 7 || (code[0] == 0x0f && code[1] >> 4 == 8))
		ibs->reg[OP_DATA] |=
			DATA_BRANCH |
			(every && ibs->branches++ % every == 0 ? DATA_MISPREDICTED : 0);
}

static bool tag_op(struct ibs *ibs, const struct pt_regs *regs)
{
	u64 control = ibs->reg[OP_CONTROL];
	u64 period = (control & 0xffff) << 4 | (control & 0x7f00000);
	struct model_load load;

	if ((control & (OP_ENABLE | OP_VALID)) != OP_ENABLE ||
	    sched_clock() - ibs->op_since < period)
		return false;
	load = model_next_load(regs);
	if (((control & OP_L3_MISS_ONLY) && load.level < MODEL_DRAM) ||
	    ((control & OP_LATENCY_FILTER) && load.latency <= OP_LEAST_LATENCY(control)))
		return false;
	ibs->reg[OP_CONTROL] |= OP_VALID;
	ibs->reg[OP_ADDRESS] = regs->ip;
	describe_access(ibs->reg, load, regs);
	if (model_get(&model_ibs_decode, regs))
		follow_instruction(ibs, regs);
	model_ibs_ops.value++;
	return true;
}

static bool ibs_tick(struct pt_regs *regs)
{
	bool fetched = tag_fetch(model_here(units), regs);

	return tag_op(model_here(units), regs) || fetched;
}

const struct model_unit ibs_unit = {
	.vendors = MODEL_AMD,
	.cpuid = ibs_cpuid,
	.msr = ibs_msr,
	.tick = ibs_tick,
};

/* The emulator's APIC has no extended LVT entries, and the driver wants to find one masked. */
static u32 read_apic(u32 reg)
{
	return reg >= APIC_EILVTn(0) ? APIC_LVT_MASKED : native_apic_mem_read(reg);
}

static void write_apic(u32 reg, u32 value)
{
	if (reg < APIC_EILVTn(0))
		native_apic_mem_write(reg, value);
}

static int __init add_extended_lvt(void)
{
#ifdef apic_update_callback
	apic_update_callback(read, read_apic);
	apic_update_callback(write, write_apic);
#else
	apic->read = read_apic;
	apic->write = write_apic;
#endif
	return 0;
}
arch_initcall(add_extended_lvt);
