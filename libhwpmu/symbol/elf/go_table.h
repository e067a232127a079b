/* The table of functions and lines that Go's runtime needs, and that stripping leaves in place. */
#ifndef HWP_SYMBOL_ELF_GO_TABLE_H
#define HWP_SYMBOL_ELF_GO_TABLE_H

#include "symbol/elf/functions.h"
#include "symbol/elf/reader.h"

/* Named after the release that brought each. Go 1.20 changed nothing that is read here. */
enum hwp_go_layout {
	HWP_GO_1_2 = 1,
	HWP_GO_1_16,
	HWP_GO_1_18,
};

/* It borrows its bytes. A zeroed one is empty. */
struct hwp_go_table {
	enum hwp_go_layout layout;
	size_t word_bytes, instruction_bytes, count;
	uint64_t text_start; /* from 1.18 on, addresses count from here; 0 if the table omits it */
	struct hwp_reader index, records, names, units, files, values;
};

/* False unless the bytes start with a table, of either byte order. They may go on past its end. */
bool hwp_go_table_open(const uint8_t *bytes, size_t size, struct hwp_go_table *out);

/* Where function `index` starts; with `count`, where the last one ends. */
uint64_t hwp_go_table_address(const struct hwp_go_table *table, size_t index);

/* False when out of memory. */
bool hwp_go_table_add_functions(const struct hwp_go_table *table, struct hwp_functions *functions);

/* The source file at an address, or NULL. */
const char *hwp_go_table_line(const struct hwp_go_table *table, uint64_t address, uint32_t *line);

#endif
