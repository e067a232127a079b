/* Reading untrusted bytes in either order. Past the end, a reader fails and gives zeroes. */
#ifndef HWP_SYMBOL_ELF_READER_H
#define HWP_SYMBOL_ELF_READER_H

#include <string.h>

#include "core/compiler.h"

struct hwp_reader {
	const uint8_t *bytes;
	size_t size; /* what is left */
	bool big_endian, failed;
};

static inline void hwp_read_fail(struct hwp_reader *reader)
{
	reader->size = 0;
	reader->failed = true;
}

/* Steps over bytes, and gives a reader of them. */
static inline struct hwp_reader hwp_read_part(struct hwp_reader *reader, uint64_t size)
{
	struct hwp_reader part;

	if (size > reader->size) {
		hwp_read_fail(reader);
		return *reader;
	}
	part = *reader;
	part.size = (size_t)size;
	if (size)
		reader->bytes += size;
	reader->size -= (size_t)size;
	return part;
}

static inline struct hwp_reader hwp_reader_at(struct hwp_reader reader, uint64_t offset)
{
	hwp_read_part(&reader, offset);
	return reader;
}

static inline uint64_t hwp_read_number(struct hwp_reader *reader, size_t size)
{
	struct hwp_reader part = hwp_read_part(reader, size);
	uint64_t number = 0;

	for (size_t i = 0; i < part.size; i++)
		number = number << 8 | part.bytes[part.big_endian ? i : part.size - 1 - i];
	return number;
}

static inline uint64_t hwp_number_at(struct hwp_reader reader, uint64_t offset, size_t size)
{
	reader = hwp_reader_at(reader, offset);
	return hwp_read_number(&reader, size);
}

/* LEB128: seven bits to a byte. */
static inline uint64_t hwp_read_varint(struct hwp_reader *reader, bool is_signed)
{
	uint64_t number = 0, byte, shift = 0;

	do {
		byte = hwp_read_number(reader, 1);
		if (shift < 64)
			number |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && (byte & 0x40) && shift < 64 ? number | UINT64_MAX << shift : number;
}

/* NULL if it does not end. */
static inline const char *hwp_read_text(struct hwp_reader *reader)
{
	const uint8_t *end = reader->size ? memchr(reader->bytes, 0, reader->size) : NULL;

	if (!end) {
		hwp_read_fail(reader);
		return NULL;
	}
	return (const char *)hwp_read_part(reader, (size_t)(end - reader->bytes) + 1).bytes;
}

static inline const char *hwp_text_at(struct hwp_reader reader, uint64_t offset)
{
	reader = hwp_reader_at(reader, offset);
	return hwp_read_text(&reader);
}

#endif
