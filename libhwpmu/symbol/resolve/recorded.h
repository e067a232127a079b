/* Handing what a live resolver knows to the one that later reads its recording. */
#ifndef HWP_SYMBOL_RESOLVE_RECORDED_H
#define HWP_SYMBOL_RESOLVE_RECORDED_H

#include "symbol/resolve/resolver.h"

/* A location's address is its offset plus `base`. */
struct hwp_recorded_module {
	uint32_t kind; /* an hwpmu_module_kind */
	const char *path;
	uint64_t base, inode;
	struct hwp_build_id build_id;
};

/* recording.c, for the live one. */

struct hwp_recorded_module hwp_module_to_record(const struct hwpmu_module *info);

/* Saves most calls below their search. A zeroed one is empty. */
struct hwp_address_cache {
	struct hwp_window windows[256];
};

/* Where a sample's process has a location that is not generated code; 0 if that is not known. */
uint64_t hwp_symbols_address(struct hwpmu_symbols *symbols, struct hwp_address_cache *cache,
			     const struct hwpmu_sample *sample, uint64_t location);

/* For generated code, gives 1 and what is known so far, without settling on that. Else 0. */
int hwp_symbols_peek(struct hwpmu_symbols *symbols, uint64_t location, struct hwpmu_symbol *out);

/* The mapping by which perf finds this boot's kernel: 1, or 0 if its addresses are hidden. */
int hwp_kernel_mapping(const struct hwpmu_context *ctx, struct hwpmu_record *out);

/* recorded.c, for the reader. These give a bare errno. */

int hwp_recorded_add_module(struct hwpmu_symbols *symbols, const struct hwp_recorded_module *module,
			    struct hwp_module **out);

/* The frames, innermost first, and their texts must lie in the resolver's `pool`. */
int hwp_recorded_set_name(struct hwpmu_symbols *symbols, uint64_t location,
			  const struct hwpmu_symbol *symbol);

#endif
