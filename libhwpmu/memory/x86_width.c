#include "memory/x86_width.h"

#include <stdbool.h>
#include <string.h>

#define MOST_PREFIXES 14

/* In the order of their codes in VEX and EVEX. */
enum selector {
	PLAIN,
	BY_66,
	BY_F3,
	BY_F2,
};

struct instruction {
	enum selector selector; /* the prefix that chooses among an opcode's vector forms */
	bool is_short, is_long; /* 16 or 64 bits, in place of 32 */
	uint32_t vector_bytes;
	uint8_t opcode, modrm;
};

static uint32_t operand_bytes(const struct instruction *it)
{
	return it->is_long ? 8 : it->is_short ? 2 : 4;
}

/* The lowest bit of most integer opcodes chooses between a byte and the operand size. */
static uint32_t byte_or_operand(const struct instruction *it)
{
	return it->opcode & 1 ? operand_bytes(it) : 1;
}

static uint32_t one_byte_width(const struct instruction *it)
{
	switch (it->opcode) {
	case 0x00 ... 0x3f: /* add, or, adc, sbb, and, sub, xor, cmp */
		return (it->opcode & 7) < 4 ? byte_or_operand(it) : 0;
	case 0x63: /* movsxd */
		return it->is_long ? 4 : 0;
	case 0x69: /* imul */
	case 0x6b:
	case 0x80 ... 0x8b: /* the above with a constant; test, xchg, mov */
	case 0xc0 ... 0xc1: /* shifts */
	case 0xd0 ... 0xd3:
	case 0xc6 ... 0xc7: /* mov */
	case 0xf6 ... 0xf7: /* test, not, neg, mul, div */
		return byte_or_operand(it);
	case 0xfe ... 0xff: /* inc, dec */
		return (it->modrm >> 3 & 7) < 2 ? byte_or_operand(it) : 0;
	default:
		return 0;
	}
}

static uint32_t vector_width(const struct instruction *it)
{
	bool is_packed = it->selector <= BY_66;

	switch (it->opcode) {
	case 0x10 ... 0x11: /* movups, movss and their kin */
	case 0x2b: /* movntps */
	case 0x51: /* sqrt */
	case 0x58 ... 0x59: /* add, mul */
	case 0x5c ... 0x5f: /* sub, min, div, max */
		return is_packed ? it->vector_bytes : it->selector == BY_F3 ? 4 : 8;
	case 0x12 ... 0x13: /* movlps */
	case 0x16 ... 0x17: /* movhps */
		return is_packed ? 8 : 0;
	case 0x28 ... 0x29: /* movaps */
	case 0x54 ... 0x57: /* and, or, xor */
		return it->vector_bytes;
	case 0x2e ... 0x2f: /* comiss */
		return it->selector == BY_66 ? 8 : 4;
	case 0x6e: /* movd, movq */
	case 0x7e:
		return it->is_long || it->selector == BY_F3 ? 8 : 4;
	case 0xd6: /* movq */
		return 8;
	case 0x6f: /* movdqa, movdqu */
	case 0x7f:
	case 0x64 ... 0x66: /* comparisons of integers */
	case 0x74 ... 0x76:
	case 0xd4 ... 0xd5: /* their arithmetic */
	case 0xd8 ... 0xdf:
	case 0xe7 ... 0xf0: /* with movntdq and lddqu */
	case 0xf8 ... 0xfe:
		return it->selector == PLAIN ? 8 : it->vector_bytes;
	default:
		return 0;
	}
}

static uint32_t two_byte_width(const struct instruction *it)
{
	switch (it->opcode) {
	case 0x40 ... 0x4f: /* cmov */
	case 0xaf: /* imul */
	case 0xc3: /* movnti */
		return operand_bytes(it);
	case 0xb0 ... 0xb1: /* cmpxchg */
	case 0xc0 ... 0xc1: /* xadd */
		return byte_or_operand(it);
	case 0xb6 ... 0xb7: /* movzx */
	case 0xbe ... 0xbf: /* movsx */
		return 1 + (it->opcode & 1);
	case 0xc7: /* cmpxchg8b, cmpxchg16b */
		return (it->modrm >> 3 & 7) != 1 ? 0 : it->is_long ? 16 : 8;
	default:
		return vector_width(it);
	}
}

static uint32_t width_at(const uint8_t *opcode, struct instruction it,
			 uint32_t (*width_of)(const struct instruction *))
{
	it.opcode = opcode[0];
	it.modrm = opcode[1];
	return it.modrm >> 6 == 3 ? 0 : width_of(&it);
}

/* `fields` is the last byte of VEX, or the third of EVEX. */
static struct instruction vector_form(uint8_t fields, bool has_w, unsigned length)
{
	return (struct instruction){ .selector = (enum selector)(fields & 3),
				     .is_long = has_w && (fields & 0x80),
				     .vector_bytes = 16U << length };
}

static uint32_t evex_width(const uint8_t *code)
{
	bool is_masked_or_broadcast = code[3] & 0x17;

	if ((code[1] & 7) != 1 || is_masked_or_broadcast)
		return 0;
	return width_at(code + 4, vector_form(code[2], true, code[3] >> 5 & 3), vector_width);
}

uint32_t hwp_x86_access_width(const uint8_t code[HWP_X86_CODE_BYTES])
{
	static const uint8_t prefixes[] = { 0x66, 0xf2, 0xf3, 0xf0, 0x67, 0x26,
					    0x2e, 0x36, 0x3e, 0x64, 0x65 };
	struct instruction it = { .vector_bytes = 16 };
	const uint8_t *at = code;

	for (; at < code + MOST_PREFIXES && memchr(prefixes, *at, sizeof(prefixes)); at++) {
		it.is_short |= *at == 0x66;
		if (*at == 0xf2 || *at == 0xf3)
			it.selector = *at == 0xf2 ? BY_F2 : BY_F3;
	}
	if (it.is_short && it.selector == PLAIN)
		it.selector = BY_66;
	if ((*at & 0xf0) == 0x40) /* REX */
		it.is_long = *at++ & 8;
	switch (*at) {
	case 0x0f:
		return width_at(at + 1, it, two_byte_width);
	case 0xc5:
		return width_at(at + 2, vector_form(at[1], false, at[1] >> 2 & 1), vector_width);
	case 0xc4:
		if ((at[1] & 0x1f) != 1)
			return 0;
		return width_at(at + 3, vector_form(at[2], true, at[2] >> 2 & 1), vector_width);
	case 0x62:
		return evex_width(at);
	default:
		return width_at(at, it, one_byte_width);
	}
}
