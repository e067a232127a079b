/* For each location, one small rule that leads to the caller's frame. */
#ifndef HWP_SYMBOL_UNWIND_RULES_H
#define HWP_SYMBOL_UNWIND_RULES_H

#include "symbol/resolve/resolver.h"
#include "symbol/unwind/frame.h"

enum hwp_rule_kind {
	HWP_RULE_FROM_SP, /* the CFA is `cfa` above the stack pointer */
	HWP_RULE_FROM_FP,
	HWP_RULE_GENERAL, /* the row does not fit in a rule */
	HWP_RULE_SIGNAL, /* likewise, and the kernel made the frame */
	HWP_RULE_OUTERMOST,
	HWP_RULE_GO, /* as FROM_SP, unless the frame pointer is known to be set */
	HWP_RULE_CLONE, /* the new thread is outermost; its maker has an empty frame */
	/* From here on the binary has no rule. */
	HWP_RULE_PROLOGUE, /* a guess like FROM_SP, or from the register `keeper` */
	HWP_RULE_NONE,
};

#define HWP_NO_KEEPER UINT8_MAX

/* Distances are in words. */
struct hwp_rule {
	uint8_t kind;
	uint8_t keeper;
	uint16_t cfa;
	int16_t saved_fp, return_address; /* from the CFA; 0 if it is still in its register */
};

/* 0 or -ENOMEM. */
int hwp_learn_rule(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_rule *out);

HWP_INLINE int hwp_rule_at(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_rule *out)
{
	const uint64_t *known = hwp_map_find(&symbols->unwinder.rules, location);

	if (HWP_UNLIKELY(!known))
		return hwp_learn_rule(symbols, location, out);
	memcpy(out, known, sizeof(*out));
	return 0;
}

/* ending.c */

bool hwp_is_libc(const struct hwp_module *module);

/* These give 1, 0 or -ENOMEM. */
/* Whether a stack that ends at this caller, or at this only user frame, is whole. */
int hwp_starts_thread(struct hwpmu_symbols *symbols, uint64_t location);
/* Whether the kernel takes away the stack of a thread that makes the system call there. */
int hwp_leaves_program(struct hwpmu_symbols *symbols, uint64_t location);

#endif
