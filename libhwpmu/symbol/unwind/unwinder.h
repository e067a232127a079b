/* What a resolver keeps in order to find callers. */
#ifndef HWP_SYMBOL_UNWIND_UNWINDER_H
#define HWP_SYMBOL_UNWIND_UNWINDER_H

#include "core/map.h"
#include "symbol/unwind/cfi.h"

struct hwp_module;

struct hwp_unwinder {
	struct hwp_map outermost; /* from a location to an enum of stack.c */
};

/* Those of one binary. */
struct hwp_unwind_rules {
	struct hwp_cfi *cfi;
	bool tried;
};

void hwp_unwinder_free(struct hwp_unwinder *unwinder);
/* The next use loads them afresh. */
void hwp_unwind_rules_free(struct hwp_unwind_rules *rules);

/* Whether the sample has what unwinding needs, and comes from a machine that we can unwind. */
bool hwp_can_unwind(const struct hwpmu_sample *sample);
/* Appends the user part of a sample's stack, and sets the flags. */
int hwp_unwind(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
	       struct hwp_stack *stack);

#endif
