#ifndef HWP_SYMBOL_JIT_JIT_H
#define HWP_SYMBOL_JIT_JIT_H

#include "symbol/jit/code_writer.h"
#include "symbol/registry.h"

struct hwpmu_jit {
	struct hwp_registry registry;
	struct hwp_code_table table;
	struct hwp_code_writer writer;
};

/* These two take the lock. */
const struct hwp_code *hwp_jit_code_at(struct hwpmu_jit *jit, uint64_t address, uint64_t time);
const struct hwp_code *hwp_jit_code_at_offset(struct hwpmu_jit *jit, uint64_t offset);

#endif
