/*
 * Call-frame information, as .eh_frame and .debug_frame hold it: pure functions of bytes. libdw
 * can't serve here: it takes one table for each file, and keeps the entries of discarded functions.
 */
#ifndef HWP_SYMBOL_UNWIND_CFI_H
#define HWP_SYMBOL_UNWIND_CFI_H

#include "symbol/unwind/cursor.h"

#define HWP_MAX_REGISTERS 32

struct hwp_cfi_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	uint8_t word_size;
	bool big_endian;
	bool is_debug_frame;
};

/* The description of one function, with what it shares with others. */
struct hwp_cfi_entry {
	uint64_t start, length;
	const struct hwp_cfi_section *section;
	struct hwp_cursor common, own; /* instructions */
	uint64_t code_factor, data_factor, return_register;
	uint8_t encoding;
	bool is_signal_frame;
};

enum hwp_cfi_found {
	HWP_CFI_FUNCTION,
	HWP_CFI_OTHER,
	HWP_CFI_DAMAGED,
};

/* Reads the entry at `*offset`, and steps over it. */
enum hwp_cfi_found hwp_cfi_read_entry(const struct hwp_cfi_section *section, size_t *offset,
				      struct hwp_cfi_entry *out);

/* The sorted table of .eh_frame_hdr. */
struct hwp_cfi_header {
	uint64_t frames_address;
	uint64_t address;
	struct hwp_cursor table;
	size_t count; /* 0 if it has no table that can be searched */
};

void hwp_cfi_read_header(const struct hwp_cfi_section *section, struct hwp_cfi_header *out);
/* The address of the last entry whose function starts at or before `address`, or 0. */
uint64_t hwp_cfi_search_header(const struct hwp_cfi_header *header, uint64_t address);

/* The CFA, or canonical frame address, is the stack pointer as it was before the call. */
enum hwp_cfi_how {
	HWP_CFI_UNCHANGED,
	HWP_CFI_UNDEFINED,
	HWP_CFI_AT_OFFSET, /* from the CFA */
	HWP_CFI_IS_OFFSET,
	HWP_CFI_IN_REGISTER,
	HWP_CFI_AT_EXPRESSION,
	HWP_CFI_IS_EXPRESSION,
};

struct hwp_cfi_column {
	uint64_t operand; /* for an expression, its offset in the section */
	uint8_t how;
};

/* How to find the caller's registers, at one instruction. */
struct hwp_cfi_row {
	struct hwp_cfi_column cfa; /* HWP_CFI_IS_OFFSET from `cfa_register`, or an expression */
	uint64_t cfa_register;
	struct hwp_cfi_column return_address;
	struct hwp_cfi_column registers[HWP_MAX_REGISTERS];
};

/* False if the entry's instructions are damaged. */
bool hwp_cfi_find_row(const struct hwp_cfi_entry *entry, uint64_t address, struct hwp_cfi_row *out);

#endif
