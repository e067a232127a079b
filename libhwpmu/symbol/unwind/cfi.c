/* One step of unwinding: libdw finds a frame's rules, and this applies them to a stack's copy. */
#include "symbol/unwind/cfi.h"

#include "symbol/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <dwarf.h>
#include <stdlib.h>

#define CACHED_RULES 512
#define MAX_OPERANDS 32

struct hwp_cfi {
	struct hwp_open_elf file;
	Dwarf_CFI *eh_frame;
	struct hwp_dwarf *dwarf; /* only for a file with a .debug_frame */
	struct cached_rules {
		uint64_t address;
		Dwarf_Frame *rules; /* allocated by libdw */
	} cache[CACHED_RULES];
};

struct opening {
	const struct hwp_elf_file *file;
	struct hwp_cfi *cfi;
};

static int begin_eh_frame(void *user)
{
	const struct opening *opening = user;
	struct hwp_cfi *cfi = opening->cfi;
	int rc = hwp_elf_open(opening->file, &cfi->file);

	if (rc == 0) {
		cfi->eh_frame = dwarf_getcfi_elf(cfi->file.elf);
		hwp_elf_detach(&cfi->file);
	}
	return rc;
}

int hwp_cfi_open(const struct hwp_elf_file *file, struct hwp_cfi **out)
{
	struct hwp_cfi *cfi = hwp_calloc(1, sizeof(*cfi));
	int rc = cfi ? hwp_elfutils_run(begin_eh_frame, &(struct opening){ file, cfi }) : -ENOMEM;

	*out = NULL;
	if (rc == 0 && file->has_debug_frame)
		rc = hwp_dwarf_open(file, &cfi->dwarf);
	if (rc < 0)
		hwp_cfi_close(cfi);
	else
		*out = cfi;
	return rc;
}

void hwp_cfi_close(struct hwp_cfi *cfi)
{
	if (!cfi)
		return;
	for (size_t i = 0; i < CACHED_RULES; i++)
		free(cfi->cache[i].rules);
	dwarf_cfi_end(cfi->eh_frame);
	hwp_dwarf_close(cfi->dwarf);
	hwp_elf_close(&cfi->file);
	hwp_free(cfi);
}

static Dwarf_Frame *rules_at(struct hwp_cfi *cfi, uint64_t address)
{
	struct cached_rules *slot = &cfi->cache[hwp_hash(address) % CACHED_RULES];
	Dwarf_Frame *rules;

	if (slot->rules && slot->address == address)
		return slot->rules;
	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &rules) != 0 &&
	    (!cfi->dwarf ||
	     dwarf_cfi_addrframe(dwarf_getcfi(cfi->dwarf->dwarf), address, &rules) != 0))
		return NULL;
	free(slot->rules);
	*slot = (struct cached_rules){ address, rules };
	return rules;
}

/* Runs DWARF expressions, as far as compilers, linkers and C libraries use them for frames. */
struct machine {
	const struct hwp_frame *frame;
	const struct hwp_stack_copy *stack;
	uint64_t cfa;
	uint64_t operands[MAX_OPERANDS];
	size_t depth;
	bool is_value; /* the result is not the address of the value */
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

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	return number < HWP_MAX_REGISTERS && (machine->frame->known & HWP_BIT(number)) &&
	       push(machine, machine->frame->registers[number] + offset);
}

static bool run_binary(struct machine *machine, uint8_t operation)
{
	uint64_t left, right;

	if (!pop(machine, &right) || !pop(machine, &left))
		return false;
	switch (operation) {
	case DW_OP_plus:
		return push(machine, left + right);
	case DW_OP_minus:
		return push(machine, left - right);
	case DW_OP_mul:
		return push(machine, left * right);
	case DW_OP_and:
		return push(machine, left & right);
	case DW_OP_or:
		return push(machine, left | right);
	case DW_OP_shl:
		return right < 64 && push(machine, left << right);
	case DW_OP_shr:
		return right < 64 && push(machine, left >> right);
	case DW_OP_ge:
		return push(machine, (int64_t)left >= (int64_t)right);
	case DW_OP_lt:
		return push(machine, (int64_t)left < (int64_t)right);
	default:
		return false;
	}
}

static bool run_operation(struct machine *machine, const Dwarf_Op *op)
{
	uint64_t top;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(machine, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(machine, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	switch (op->atom) {
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(machine, op->number, 0);
	case DW_OP_stack_value:
		machine->is_value = true;
		return true;
	case DW_OP_call_frame_cfa:
		return push(machine, machine->cfa);
	case DW_OP_plus_uconst:
		return pop(machine, &top) && push(machine, top + op->number);
	case DW_OP_deref:
		return pop(machine, &top) && hwp_stack_read(machine->stack, top, &top) &&
		       push(machine, top);
	case DW_OP_drop:
		return pop(machine, &top);
	default:
		return run_binary(machine, op->atom);
	}
}

static bool run(struct machine *machine, const Dwarf_Op *ops, size_t count, uint64_t *out)
{
	machine->depth = 0;
	machine->is_value = false;
	for (size_t i = 0; i < count; i++)
		if (!run_operation(machine, &ops[i]))
			return false;
	return pop(machine, out);
}

/* Sets a register of the caller, which starts as a copy of the callee. False if it has no rule. */
static bool restore(struct machine *machine, Dwarf_Frame *rules, int number,
		    struct hwp_frame *caller)
{
	uint64_t *value = &caller->registers[number];
	Dwarf_Op space[3], *ops;
	uint64_t result;
	size_t count;

	if (dwarf_frame_register(rules, number, space, &ops, &count) != 0)
		return false;
	/* Some versions of libdw call rbx undefined by default, so no rule counts as no change. */
	if (!count)
		return !ops;
	if (!run(machine, ops, count, &result)) {
		caller->known &= ~HWP_BIT(number);
		return true;
	}
	/* An epilogue has already popped what lies below the stack pointer. */
	if (!machine->is_value && result < machine->stack->start)
		return true;
	*value = result;
	if (machine->is_value || hwp_stack_read(machine->stack, result, value))
		caller->known |= HWP_BIT(number);
	else
		caller->known &= ~HWP_BIT(number);
	return true;
}

struct step {
	struct hwp_cfi *cfi;
	uint64_t address;
	const struct hwp_stack_copy *stack;
	struct hwp_frame *frame;
};

static int take_step(void *user)
{
	const struct step *step = user;
	struct hwp_frame *frame = step->frame;
	struct machine machine = { .frame = frame, .stack = step->stack };
	Dwarf_Frame *rules = rules_at(step->cfi, step->address);
	struct hwp_frame caller = *frame;
	int return_register;
	Dwarf_Op *ops;
	size_t count;

	if (!rules)
		return HWP_STEP_NO_RULE;
	return_register = dwarf_frame_info(rules, NULL, NULL, &caller.interrupted);
	if (return_register < 0 || return_register >= HWP_MAX_REGISTERS ||
	    dwarf_frame_cfa(rules, &ops, &count) != 0 || !run(&machine, ops, count, &machine.cfa))
		return HWP_STEP_FAILED;
	if (!restore(&machine, rules, return_register, &caller))
		return HWP_STEP_OUTERMOST;
	if (!(caller.known & HWP_BIT(return_register)))
		return HWP_STEP_FAILED;
	caller.pc = caller.registers[return_register];
	caller.registers[step->stack->stack_pointer] = machine.cfa;
	for (int number = 0; number < return_register; number++)
		restore(&machine, rules, number, &caller);
	*frame = caller;
	return HWP_STEP_DONE;
}

int hwp_cfi_step(struct hwp_cfi *cfi, uint64_t address, const struct hwp_stack_copy *stack,
		 struct hwp_frame *frame)
{
	return hwp_elfutils_run(take_step, &(struct step){ cfi, address, stack, frame });
}

#else

#include <errno.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

int hwp_cfi_open(const struct hwp_elf_file *file, struct hwp_cfi **out)
{
	return -ENOTSUP;
}

void hwp_cfi_close(struct hwp_cfi *cfi)
{
}

int hwp_cfi_step(struct hwp_cfi *cfi, uint64_t address, const struct hwp_stack_copy *stack,
		 struct hwp_frame *frame)
{
	return HWP_STEP_FAILED;
}

#endif
