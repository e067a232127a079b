/* Reading untrusted bytes. Past the end every read gives 0, and `failed` is set. */
#ifndef HWP_SYMBOL_UNWIND_CURSOR_H
#define HWP_SYMBOL_UNWIND_CURSOR_H

#include "core/compiler.h"

struct hwp_cursor {
	const uint8_t *at, *end;
	bool big_endian;
	bool failed;
};

/* Steps over `size` bytes, and gives a cursor for them alone. */
static inline struct hwp_cursor hwp_take_part(struct hwp_cursor *cursor, uint64_t size)
{
	struct hwp_cursor part = *cursor;

	if (size > (uint64_t)(cursor->end - cursor->at)) {
		cursor->at = cursor->end;
		cursor->failed = true;
		return *cursor;
	}
	part.end = cursor->at += size;
	return part;
}

static inline uint64_t hwp_take_unsigned(struct hwp_cursor *cursor, unsigned size)
{
	struct hwp_cursor part = hwp_take_part(cursor, size);
	uint64_t value = 0;

	for (unsigned i = 0; i < size && !part.failed; i++)
		value = value << 8 | part.at[part.big_endian ? i : size - 1 - i];
	return value;
}

static inline uint64_t hwp_sign_extend(uint64_t value, unsigned bits)
{
	return bits > 0 && bits < 64 && (value & HWP_BIT(bits - 1)) ? value | UINT64_MAX << bits
								    : value;
}

/* Signed numbers come in two's complement, so that sums of them wrap and never overflow. */
static inline uint64_t hwp_take_signed(struct hwp_cursor *cursor, unsigned size)
{
	return hwp_sign_extend(hwp_take_unsigned(cursor, size), 8 * size);
}

static inline uint64_t hwp_take_leb(struct hwp_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned bits = 0;

	do {
		byte = hwp_take_unsigned(cursor, 1);
		if (bits < 64) {
			value |= (byte & 0x7f) << bits;
			bits += 7;
		}
	} while (byte & 0x80);
	return is_signed ? hwp_sign_extend(value, bits) : value;
}

static inline uint64_t hwp_take_uleb(struct hwp_cursor *cursor)
{
	return hwp_take_leb(cursor, false);
}

static inline uint64_t hwp_take_sleb(struct hwp_cursor *cursor)
{
	return hwp_take_leb(cursor, true);
}

#endif
