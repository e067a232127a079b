/* The general step: any row of call-frame information, with every register and expressions. */
#include "symbol/unwind/frame.h"

#define MAX_OPERANDS 16

/* DWARF's operations, as far as compilers, linkers and hand-written code use them for frames. */
enum operation {
	DEREF = 0x06,
	CONST1U = 0x08,
	CONST8S = 0x0f,
	CONSTU,
	CONSTS,
	DUP,
	DROP,
	AND = 0x1a,
	MINUS = 0x1c,
	MUL = 0x1e,
	OR = 0x21,
	PLUS,
	PLUS_UCONST,
	SHL,
	SHR,
	GE = 0x2a,
	LT = 0x2d,
	LIT0 = 0x30,
	BREG0 = 0x70,
	BREGX = 0x92,
};

struct machine {
	const struct hwp_cfi_section *section;
	const struct hwp_registers *registers;
	const struct hwp_stack_copy *stack;
	uint64_t cfa;
	uint64_t operands[MAX_OPERANDS];
	size_t depth;
	enum hwp_step failure;
};

static bool push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_OPERANDS)
		return false;
	machine->operands[machine->depth++] = value;
	return true;
}

static bool pop(struct machine *machine, uint64_t *out)
{
	if (!machine->depth)
		return false;
	*out = machine->operands[--machine->depth];
	return true;
}

static bool read_register(struct machine *machine, uint64_t number, uint64_t *out)
{
	if (number >= HWP_MAX_REGISTERS || !(machine->registers->known & HWP_BIT(number))) {
		machine->failure = HWP_STEP_LACKS_REGISTER;
		return false;
	}
	*out = machine->registers->values[number];
	return true;
}

static bool read_memory(struct machine *machine, uint64_t address, uint64_t *out)
{
	if (hwp_stack_read(machine->stack, address, out))
		return true;
	machine->failure = HWP_STEP_PAST_COPY;
	return false;
}

static bool run_binary(struct machine *machine, unsigned operation)
{
	uint64_t left, right;

	if (!pop(machine, &right) || !pop(machine, &left))
		return false;
	switch (operation) {
	case PLUS:
		return push(machine, left + right);
	case MINUS:
		return push(machine, left - right);
	case MUL:
		return push(machine, left * right);
	case AND:
		return push(machine, left & right);
	case OR:
		return push(machine, left | right);
	case SHL:
		return right < 64 && push(machine, left << right);
	case SHR:
		return right < 64 && push(machine, left >> right);
	case GE:
		return push(machine, (int64_t)left >= (int64_t)right);
	case LT:
		return push(machine, (int64_t)left < (int64_t)right);
	default:
		return false;
	}
}

static bool run_operation(struct machine *machine, struct hwp_cursor *code)
{
	unsigned operation = *code->at++;
	uint64_t top;

	if (operation - LIT0 < 32)
		return push(machine, operation - LIT0);
	if (operation - BREG0 < 32 || operation == BREGX)
		return read_register(machine,
				     operation == BREGX ? hwp_take_uleb(code) : operation - BREG0,
				     &top) &&
		       push(machine, top + hwp_take_sleb(code));
	if (operation >= CONST1U && operation <= CONST8S) {
		unsigned size = 1u << (operation - CONST1U) / 2;

		return push(machine, operation & 1 ? hwp_take_signed(code, size)
						   : hwp_take_unsigned(code, size));
	}
	switch (operation) {
	case CONSTU:
	case CONSTS:
		return push(machine, hwp_take_leb(code, operation == CONSTS));
	case PLUS_UCONST:
		return pop(machine, &top) && push(machine, top + hwp_take_uleb(code));
	case DEREF:
		return pop(machine, &top) && read_memory(machine, top, &top) && push(machine, top);
	case DUP:
		return machine->depth && push(machine, machine->operands[machine->depth - 1]);
	case DROP:
		return pop(machine, &top);
	default:
		return run_binary(machine, operation);
	}
}

static bool evaluate(struct machine *machine, uint64_t offset, uint64_t *out)
{
	const struct hwp_cfi_section *section = machine->section;
	struct hwp_cursor rest = { section->bytes, section->bytes + section->size }, code;

	hwp_take_part(&rest, offset);
	code = hwp_take_part(&rest, hwp_take_uleb(&rest));
	machine->operands[0] = machine->cfa;
	machine->depth = 1;
	while (code.at < code.end)
		if (!run_operation(machine, &code))
			return false;
	return !code.failed && pop(machine, out);
}

static bool find_cfa(struct machine *machine, const struct hwp_processor *cpu,
		     const struct hwp_cfi_row *row, const struct hwp_frame *frame)
{
	const struct hwp_cfi_column *saved_fp = &row->registers[cpu->frame_pointer];
	uint64_t base;

	if (row->cfa.how == HWP_CFI_IS_EXPRESSION)
		return evaluate(machine, row->cfa.operand, &machine->cfa);
	if (frame->sp_is_bound && row->cfa_register == cpu->stack_pointer &&
	    saved_fp->how == HWP_CFI_AT_OFFSET) {
		machine->cfa = frame->fp - saved_fp->operand;
		return true;
	}
	if (!read_register(machine, row->cfa_register, &base))
		return false;
	machine->cfa = base + row->cfa.operand;
	return true;
}

static bool recover(struct machine *machine, const struct hwp_cfi_column *column, uint64_t number,
		    uint64_t *out)
{
	uint64_t address = machine->cfa + column->operand;

	switch (column->how) {
	case HWP_CFI_UNCHANGED:
		return read_register(machine, number, out);
	case HWP_CFI_IN_REGISTER:
		return read_register(machine, column->operand, out);
	case HWP_CFI_IS_OFFSET:
		*out = address;
		return true;
	case HWP_CFI_IS_EXPRESSION:
		return evaluate(machine, column->operand, out);
	case HWP_CFI_AT_EXPRESSION:
		return evaluate(machine, column->operand, &address) &&
		       read_memory(machine, address, out);
	case HWP_CFI_AT_OFFSET:
		/* An epilogue has already popped what lies just below the stack pointer. */
		if (machine->stack->start - address - 1 < 16 * HWP_WORD)
			return read_register(machine, number, out);
		return read_memory(machine, address, out);
	default:
		return false;
	}
}

/* GCC goes on saying that a realigned frame's link is at the frame pointer, after popping it. */
static bool has_popped_link(struct machine *machine, const struct hwp_cfi_column *column,
			    const struct hwp_frame *frame)
{
	uint64_t address;

	return frame->interrupted && column->how == HWP_CFI_AT_EXPRESSION &&
	       evaluate(machine, column->operand, &address) && address == frame->fp &&
	       (address < frame->sp || address >= machine->cfa);
}

static void set_register(struct hwp_registers *registers, unsigned number, uint64_t value,
			 bool is_known)
{
	registers->values[number] = value;
	registers->known = (registers->known & ~HWP_BIT(number)) | (uint64_t)is_known << number;
}

enum hwp_step hwp_apply_row(const struct hwp_processor *cpu, const struct hwp_cfi_entry *entry,
			    const struct hwp_cfi_row *row, const struct hwp_stack_copy *stack,
			    const struct hwp_frame *frame, struct hwp_registers *registers,
			    struct hwp_frame *caller)
{
	struct machine machine = { entry->section, registers, stack, .failure = HWP_STEP_FAILED };
	struct hwp_registers restored = { 0 };
	uint64_t pc;

	if (row->return_address.how == HWP_CFI_UNDEFINED)
		return HWP_STEP_OUTERMOST;
	set_register(registers, cpu->stack_pointer, frame->sp, !frame->sp_is_bound);
	set_register(registers, cpu->frame_pointer, frame->fp, frame->fp);
	if (!find_cfa(&machine, cpu, row, frame) ||
	    !recover(&machine, &row->return_address, entry->return_register, &pc)) {
		bool is_linked = row->return_address.how == HWP_CFI_AT_OFFSET &&
				 machine.cfa + row->return_address.operand == frame->fp + HWP_WORD;

		return machine.failure == HWP_STEP_PAST_COPY && is_linked
			       ? HWP_STEP_PAST_COPY_LINKED
			       : machine.failure;
	}
	for (unsigned i = 0; i < cpu->register_count; i++)
		if (recover(&machine, &row->registers[i], i, &restored.values[i]))
			restored.known |= HWP_BIT(i);
	if (has_popped_link(&machine, &row->registers[cpu->frame_pointer], frame))
		set_register(&restored, cpu->frame_pointer, frame->fp, true);
	if (row->registers[cpu->stack_pointer].how == HWP_CFI_UNCHANGED ||
	    !(restored.known & HWP_BIT(cpu->stack_pointer)))
		set_register(&restored, cpu->stack_pointer, machine.cfa, true);
	if (entry->return_register < HWP_MAX_REGISTERS)
		set_register(&restored, (unsigned)entry->return_register, pc, !cpu->link_register);
	*registers = restored;
	*caller = (struct hwp_frame){
		.pc = pc & cpu->address_mask,
		.sp = restored.values[cpu->stack_pointer],
		.fp = restored.values[cpu->frame_pointer],
		.interrupted = entry->is_signal_frame,
	};
	return caller->pc == frame->pc && caller->sp == frame->sp ? HWP_STEP_FAILED : HWP_STEP_DONE;
}
