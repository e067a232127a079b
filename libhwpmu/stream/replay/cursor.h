/* Reading a recording's headers. A read past the end gives zeroes, and marks the cursor. */
#ifndef HWP_STREAM_REPLAY_CURSOR_H
#define HWP_STREAM_REPLAY_CURSOR_H

#include <string.h>

#include "core/compiler.h"

struct hwp_record_cursor {
	const uint8_t *at;
	size_t left;
	bool swapped;
	bool overrun;
};

/* NULL past the end. */
static inline const uint8_t *hwp_take_bytes(struct hwp_record_cursor *cursor, uint64_t size)
{
	const uint8_t *first = cursor->at;

	if (cursor->overrun || size > cursor->left) {
		cursor->overrun = true;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= (size_t)size;
	return first;
}

static inline uint64_t hwp_take_number(struct hwp_record_cursor *cursor, size_t size)
{
	const uint8_t *bytes = hwp_take_bytes(cursor, size);
	bool big_endian = HWP_BIG_ENDIAN != cursor->swapped;
	uint64_t number = 0;

	for (size_t i = 0; bytes && i < size; i++)
		number = number << 8 | bytes[big_endian ? i : size - 1 - i];
	return number;
}

static inline uint16_t hwp_take_u16(struct hwp_record_cursor *cursor)
{
	return (uint16_t)hwp_take_number(cursor, sizeof(uint16_t));
}

static inline uint32_t hwp_take_u32(struct hwp_record_cursor *cursor)
{
	return (uint32_t)hwp_take_number(cursor, sizeof(uint32_t));
}

static inline uint64_t hwp_take_u64(struct hwp_record_cursor *cursor)
{
	return hwp_take_number(cursor, sizeof(uint64_t));
}

/* A length, then that many bytes with a NUL among them. */
static inline const char *hwp_take_string(struct hwp_record_cursor *cursor)
{
	uint32_t size = hwp_take_u32(cursor);
	const char *text = (const char *)hwp_take_bytes(cursor, size);

	if (text && size && !memchr(text, '\0', size))
		cursor->overrun = true;
	return text && size && !cursor->overrun ? text : "";
}

#endif
