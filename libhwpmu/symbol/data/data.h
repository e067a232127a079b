/*
 * Names for data addresses: the variable of a binary, or else the mapping. As with locations, calls
 * on one resolver must not overlap, and what they give holds until it gives up its locations.
 */
#ifndef HWP_SYMBOL_DATA_DATA_H
#define HWP_SYMBOL_DATA_DATA_H

#include <hwpmu/symbol.h>

#include "symbol/elf/type.h"

struct hwp_datum {
	/* NULL if nothing is known. No two variables share this pointer. */
	const char *name;
	bool is_doubtful; /* a block may have been moved to its place */
	/* These four are zero unless it is a variable. */
	const char *module;
	uint64_t address; /* as objdump shows it */
	const struct hwp_type *type;
	uint64_t offset;
	/* These two are the same wherever this very byte is mapped, in any process. */
	uint64_t space, position;
};

/* Makes the resolver keep the mappings of data. Call it before the stream delivers. */
void hwp_symbols_follow_data(struct hwpmu_symbols *symbols);

int hwp_symbols_find_data(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			  uint64_t address, struct hwp_datum *out, struct hwpmu_error *err);

#endif
