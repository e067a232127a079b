/*
 * Go's table of functions, for a 64-bit program with two. "main.first" has 16 bytes at 0x1000, with
 * lines 7 and 5 of "/a.go" for 8 bytes each. "main.second" has the 32 after them, and no lines.
 */
#ifndef TESTS_SUPPORT_BUILDERS_GO_TABLE_H
#define TESTS_SUPPORT_BUILDERS_GO_TABLE_H

#include <stdbool.h>
#include <stdint.h>

/* As of Go 1.2, 1.16, 1.18 and 1.20. */
#define GO_TABLE_VERSIONS 4

struct go_table {
	uint8_t bytes[512];
	bool big_endian;
};

struct go_table go_table_build(int version, bool big_endian);

#endif
