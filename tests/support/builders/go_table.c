#include "support/builders/go_table.h"

#include <string.h>

/* Where each part lies. */
enum {
	NAMES = 128,
	UNITS = 160,
	FILES = 176,
	VALUES = 192,
	INDEX = 224,
	RECORDS = 288,
	RECORD_BYTES = 64,
};

static size_t put(struct go_table *table, size_t at, uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		table->bytes[at + (table->big_endian ? size - 1 - i : i)] =
			(uint8_t)(number >> 8 * i);
	return at + size;
}

struct go_table go_table_build(int version, bool big_endian)
{
	static const uint32_t magics[] = { 0xfffffffb, 0xfffffffa, 0xfffffff0, 0xfffffff1 };
	static const size_t parts[] = { NAMES, UNITS, FILES, VALUES, INDEX };
	/* Changes from -1, each with its length: file 1; then lines 7 and 5. */
	static const uint8_t values[] = { 0, 4, 16, 0, 16, 8, 3, 8, 0 };
	struct go_table table = { .big_endian = big_endian };
	/* In the first version all offsets count from the start, and later from their own part. */
	size_t from_start = version == 0, size = version < 2 ? 8 : 4;
	uint64_t text = version < 2 ? 0x1000 : 0;
	size_t at = put(&table, 8, 2, 8);

	put(&table, 0, magics[version], 4);
	table.bytes[6] = 1;
	table.bytes[7] = 8;
	if (version > 0) {
		at = put(&table, at, 1, 8);
		at = version > 1 ? put(&table, at, 0x1000, 8) : at;
		for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
			at = put(&table, at, parts[i], 8);
		at = INDEX;
	}
	for (size_t i = 0; i < 2; i++) {
		size_t record = RECORDS + i * RECORD_BYTES;

		at = put(&table, at, text + 16 * i, size);
		at = put(&table, at, from_start ? record : record - INDEX, size);
		put(&table, put(&table, record, text + 16 * i, size),
		    from_start * NAMES + i * sizeof("main.first"), 4);
	}
	put(&table, put(&table, at, text + 48, size), from_start * UNITS, 4);
	put(&table, RECORDS + size + 16, from_start * VALUES + 1, 4);
	put(&table, RECORDS + size + 20, from_start * VALUES + 4, 4);
	put(&table, UNITS + 4, from_start * FILES + 1, 4);
	memcpy(table.bytes + NAMES, "main.first\0main.second", sizeof("main.first\0main.second"));
	memcpy(table.bytes + FILES + 1, "/a.go", sizeof("/a.go"));
	memcpy(table.bytes + VALUES, values, sizeof(values));
	return table;
}
