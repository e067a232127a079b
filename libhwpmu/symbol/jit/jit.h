#ifndef HWP_SYMBOL_JIT_JIT_H
#define HWP_SYMBOL_JIT_JIT_H

#include "symbol/jit/code_writer.h"
#include "symbol/registry/registry.h"

struct hwpmu_jit {
	struct hwp_registry registry;
	struct hwp_code_table table;
	struct hwp_code_writer writer;
	const struct hwp_code *last_located; /* often described next */

	/*
	 * The texts that hwpmu_jit_find() gives out must last. At first they are the table's own,
	 * whose pool is kept at the next sweep. After that they are copies.
	 */
	bool has_lent_texts;
	struct hwp_pool lent, copies;
};

/* For its readers; each takes the lock. The first gives the offset of an address, if code held it.
 */
bool hwp_jit_locate(struct hwpmu_jit *jit, uint64_t address, uint64_t time, uint64_t *offset);
/* Calls `fn` with the code at an offset, if there is any. The code holds only during the call. */
int hwp_jit_visit(struct hwpmu_jit *jit, uint64_t offset,
		  int (*fn)(const struct hwp_code *code, void *user), void *user);
/* For a reader that holds no location. Offsets may mean other code afterwards. */
void hwp_jit_renumber(struct hwpmu_jit *jit);

#endif
