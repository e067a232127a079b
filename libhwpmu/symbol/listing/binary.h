/* Going back to a binary for its machine code, after its samples were named. */
#ifndef HWP_SYMBOL_LISTING_BINARY_H
#define HWP_SYMBOL_LISTING_BINARY_H

#include <hwpmu/symbol.h>

#include "core/array.h"
#include "core/pool.h"
#include "symbol/resolve/spaces.h"

/* A file that names were read from, with what tells it from its successors. */
struct hwp_named_file {
	const char *path; /* NULL for none */
	struct hwp_build_id build_id;
	uint64_t stamp; /* from its inode, size and times */
};

struct hwp_binary_origin {
	struct hwp_named_file file, debug_file;
	bool is_vdso;
	bool is_unproven; /* a copy from the search path, with no build id to check it by */
	const char *flaw; /* static; why there is no file, or NULL */
	uint64_t recorded_at; /* in nanoseconds since 1970; 0 if live or unknown */
};

/* For a location that was described. The resolver owns the paths. */
struct hwp_binary_origin hwp_symbols_origin(const struct hwpmu_symbols *symbols, uint64_t location);

struct hwp_dwarf;

/* What tells whether a source file is what was compiled. A zeroed one tells nothing. */
struct hwp_build_proof {
	uint64_t written, replaced; /* the file was not, after these times */
	char md5[33]; /* of its text, in hexadecimal; Clang gives it, and GCC does not */
	/* Where to find the file's marks, while the binary is open; `dwarf` may be NULL. */
	struct hwp_dwarf *dwarf;
	uint64_t address, function;
};

struct hwp_reopened {
	struct hwpmu_symbols *symbols;
	struct hwp_module *module;
	struct hwp_build_proof built; /* without a checksum */
};

/* The calls below give a bare negative errno. */

/* -ESTALE if the file is not the same any more. Close it after a failure too. */
int hwp_reopened_open(struct hwp_reopened *binary, const struct hwp_binary_origin *origin);
void hwp_reopened_close(struct hwp_reopened *binary);

/* `address` is the binary's own. Leaves `*out` NULL outside its code. */
int hwp_reopened_describe(struct hwp_reopened *binary, uint64_t address, bool lines,
			  const struct hwpmu_symbol **out);

/* For the source file of an address that was just described with its lines. */
int hwp_reopened_proof(const struct hwp_reopened *binary, const struct hwpmu_symbol *symbol,
		       struct hwp_build_proof *out);

struct hwp_instruction {
	uint64_t address;
	const char *text;
};

struct hwp_instructions {
	struct hwp_instruction *items;
	size_t count, capacity;
};

/* objdump.c */

/*
 * Fills in the instructions from `start` to `end`, with their texts in the pool. Gives -ENOENT if
 * no disassembler is installed, -ENOEXEC if none of them could do it, and -ESTALE.
 */
int hwp_disassemble(struct hwp_reopened *binary, uint64_t start, uint64_t end, bool intel_syntax,
		    struct hwp_pool *texts, struct hwp_instructions *out);

#endif
