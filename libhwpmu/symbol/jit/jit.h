#ifndef HWP_SYMBOL_JIT_JIT_H
#define HWP_SYMBOL_JIT_JIT_H

#include "symbol/jit/code_writer.h"
#include "symbol/registry/registry.h"

struct hwpmu_jit {
	struct hwp_registry registry;
	struct hwp_code_table table;
	struct hwp_code_writer writer;
};

/*
 * For its readers; each takes the lock. The first gives 1 and the code at an address, 0 if there
 * was none, or -ENOMEM. The reader holds that code from then on, and can read it without the lock.
 */
int hwp_jit_locate(struct hwpmu_jit *jit, const struct hwp_registry_reader *reader,
		   uint64_t address, uint64_t time, const struct hwp_code **out);
/* For the offset of code that the caller holds. */
const struct hwp_code *hwp_jit_code_at(struct hwpmu_jit *jit, uint64_t offset);
/* For a reader that gives up all its locations and symbols. Harmless if it has not joined. */
void hwp_jit_let_go(struct hwpmu_jit *jit, const struct hwp_registry_reader *reader);
/* Whether code that starts at `address` was there at `time`. */
bool hwp_jit_had_code(struct hwpmu_jit *jit, uint64_t address, uint64_t time);

#endif
