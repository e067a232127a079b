/* Reads the first instructions of an x86-64 function, as far as they are of a few plain kinds. */
#include "symbol/unwind/code.h"

/* As instructions number them. */
enum {
	RSP = 4,
	RBP = 5,
};

enum {
	REX = 0x40,
	PUSH = 0x50,
	ARITHMETIC_32 = 0x81,
	ARITHMETIC_8 = 0x83,
	STORE = 0x89,
	LOAD_CONSTANT = 0xb8,
	SUBTRACT = 5, /* in the register field of the two arithmetic groups */
};

struct operands {
	unsigned reg, base;
	bool in_memory, is_indexed;
	uint64_t displacement;
};

static struct operands take_operands(struct hwp_cursor *code, unsigned rex)
{
	unsigned byte = (unsigned)hwp_take_unsigned(code, 1), mode = byte >> 6;
	struct operands operands = { (byte >> 3 & 7) | (rex & 4) << 1, byte & 7, mode != 3 };

	if (operands.in_memory && operands.base == RSP) {
		byte = (unsigned)hwp_take_unsigned(code, 1);
		operands.base = byte & 7;
		operands.is_indexed = (byte >> 3 & 7) != RSP || (rex & 2);
	}
	if (mode == 1 || mode == 2 || (mode == 0 && operands.base == RBP))
		operands.displacement = hwp_take_signed(code, mode == 1 ? 1 : 4);
	operands.base |= (rex & 1) << 3;
	return operands;
}

/* Moves, loads of an address, tests and arithmetic between two operands. */
static bool has_two_operands(unsigned opcode)
{
	return (opcode < 0x40 && (opcode & 7) < 4) || (opcode >= 0x84 && opcode <= 0x8b) ||
	       opcode == 0x8d || opcode == 0x63;
}

static bool follow_two_operands(struct hwp_prologue *prologue, unsigned opcode,
				struct operands operands)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15 };
	bool is_on_stack = operands.in_memory && operands.base == RSP && !operands.is_indexed;

	if (opcode == STORE && operands.reg == RSP && !operands.in_memory)
		prologue->keeper = dwarf_numbers[operands.base];
	if (opcode == STORE && operands.reg == RBP && is_on_stack && !prologue->saved_fp &&
	    operands.displacement < prologue->size)
		prologue->saved_fp = prologue->size - operands.displacement;
	return operands.reg != RSP && (operands.in_memory || operands.base != RSP);
}

/* False at an instruction after which nothing can be said. */
static bool follow(struct hwp_prologue *prologue, struct hwp_cursor *code)
{
	unsigned opcode = (unsigned)hwp_take_unsigned(code, 1), rex = 0;
	struct operands operands;
	uint64_t constant;

	if (opcode == 0xf3) /* endbr64 */
		return hwp_take_unsigned(code, 3) == 0xfa1e0f;
	if (opcode == 0xc5) /* vzeroupper */
		return hwp_take_unsigned(code, 2) == 0x77f8;
	if ((opcode & 0xf0) == REX) {
		rex = opcode;
		opcode = (unsigned)hwp_take_unsigned(code, 1);
	}
	if ((opcode & ~7u) == PUSH) {
		prologue->size += 8;
		if (opcode == PUSH + RBP && !(rex & 1) && !prologue->saved_fp)
			prologue->saved_fp = prologue->size;
		return true;
	}
	if ((opcode & ~7u) == LOAD_CONSTANT)
		return !hwp_take_part(code, rex & 8 ? 8 : 4).failed;
	operands = take_operands(code, rex);
	if (has_two_operands(opcode))
		return !code->failed && follow_two_operands(prologue, opcode, operands);
	if (opcode != ARITHMETIC_8 && opcode != ARITHMETIC_32)
		return false;
	constant = hwp_take_signed(code, opcode == ARITHMETIC_8 ? 1 : 4);
	if (operands.in_memory || operands.base != RSP)
		return true;
	if ((operands.reg & 7) != SUBTRACT || constant > INT32_MAX)
		return false;
	prologue->size += constant;
	return true;
}

struct hwp_prologue hwp_read_prologue(const uint8_t *code, size_t size)
{
	struct hwp_cursor cursor = { code, code + size };
	struct hwp_prologue prologue = { .keeper = -1 };

	while (cursor.at < cursor.end && follow(&prologue, &cursor))
		;
	return prologue;
}
