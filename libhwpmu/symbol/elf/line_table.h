/*
 * One unit's part of .debug_line, in DWARF 2 to 5. libdw is no use here: it mixes the rows of
 * discarded code with those of the code at the same addresses, and takes over 200 KiB of stack.
 */
#ifndef HWP_SYMBOL_ELF_LINE_TABLE_H
#define HWP_SYMBOL_ELF_LINE_TABLE_H

#include "core/array.h"
#include "symbol/elf/reader.h"

struct hwp_line_source {
	struct hwp_reader program; /* from the unit's offset on */
	struct hwp_reader texts, line_texts; /* .debug_str and .debug_line_str */
	uint64_t code_start, code_end; /* what starts elsewhere was discarded by the linker */
};

#define HWP_LINE_FILE_BITS 20
#define HWP_LINE_COLUMN_BITS 12

struct hwp_line_row {
	uint64_t address;
	uint32_t line;
	uint32_t file : HWP_LINE_FILE_BITS;
	uint32_t column : HWP_LINE_COLUMN_BITS; /* 0 if unknown */
};

struct hwp_line_file {
	const char *folder; /* NULL for the unit's own */
	const char *name;
	const uint8_t *md5; /* of its text: 16 bytes, or NULL */
};

struct hwp_line_sequence {
	uint64_t start, end;
	size_t first_row, row_count;
};

/* The texts are the source's. A zeroed table is empty. */
struct hwp_line_table {
	HWP_ARRAY(struct hwp_line_file) files;
	HWP_ARRAY(struct hwp_line_sequence) sequences;
	HWP_ARRAY(struct hwp_line_row) rows;
};

/* Gives -ENOMEM, or -ENOEXEC if it is damaged; what came before the damage can be used. */
int hwp_line_table_read(const struct hwp_line_source *source, struct hwp_line_table *table);
const struct hwp_line_row *hwp_line_table_find(const struct hwp_line_table *table,
					       uint64_t address);
void hwp_line_table_free(struct hwp_line_table *table);

#endif
