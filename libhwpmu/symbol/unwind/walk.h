/* A walk up the copy of a user stack, shared by the files that take its steps. */
#ifndef HWP_SYMBOL_UNWIND_WALK_H
#define HWP_SYMBOL_UNWIND_WALK_H

#include "stream/precision.h"
#include "symbol/unwind/rules.h"

/* A stretch of the kernel's call chain, without markers. */
struct hwp_chain {
	const uint64_t *entries;
	size_t count;
};

struct hwp_walk {
	struct hwpmu_symbols *symbols;
	const struct hwp_processor *cpu;
	uint32_t pid;
	uint64_t time;
	struct hwp_stack_copy copy;
	struct hwp_chain callers; /* as the kernel found them, from `first_fp` */
	uint64_t first_fp;

	struct hwp_frame frame;
	uint64_t location; /* of `frame` */
	struct hwp_registers registers; /* most steps forget them */
	bool keeps_registers;
	uint32_t doubted_steps; /* so many of the first must find an address that follows a call */

	struct hwp_stack *stack;
	uint32_t first; /* where its user part starts */
	bool has_gap, has_joined;
};

static inline bool hwp_is_user_code(const struct hwpmu_symbols *symbols, uint64_t location)
{
	enum hwp_backing backing = hwp_module_of(symbols, location)->backing;

	return backing != HWP_BACKED_BY_NOTHING && backing != HWP_BACKED_BY_KERNEL;
}

/* Steps give an enum hwp_step or -ENOMEM. They fill in `caller` and leave the frame as it is. */

/* step.c */

int hwp_step_slowly(struct hwp_walk *walk, struct hwp_rule rule, struct hwp_frame *caller);
enum hwp_step hwp_step_by_frame_pointer(struct hwp_walk *walk, struct hwp_frame *caller);

HWP_INLINE enum hwp_step hwp_step_from_cfa(struct hwp_walk *walk, struct hwp_rule rule,
					   uint64_t cfa, struct hwp_frame *caller)
{
	const struct hwp_frame *frame = &walk->frame;
	uint64_t return_slot = cfa + (uint64_t)rule.return_address * HWP_WORD;
	uint64_t fp_slot = cfa + (uint64_t)rule.saved_fp * HWP_WORD;

	*caller = (struct hwp_frame){ .sp = cfa, .fp = frame->fp };
	if (HWP_UNLIKELY(!rule.return_address || return_slot < frame->sp)) {
		bool is_in_register = walk->cpu->link_register && frame->interrupted &&
				      (walk->registers.known & HWP_BIT(walk->cpu->link_register));

		if (!is_in_register || cfa < frame->sp)
			return return_slot == frame->fp + HWP_WORD && return_slot < walk->copy.start
				       ? HWP_STEP_PAST_COPY_LINKED
				       : HWP_STEP_FAILED;
		caller->pc = walk->registers.values[walk->cpu->link_register];
	} else if (!hwp_stack_read(&walk->copy, return_slot, &caller->pc)) {
		return return_slot == frame->fp + HWP_WORD ? HWP_STEP_PAST_COPY_LINKED
							   : HWP_STEP_PAST_COPY;
	}
	/* An epilogue has already popped what lies below the stack pointer. */
	if (rule.saved_fp && fp_slot >= frame->sp &&
	    !hwp_stack_read(&walk->copy, fp_slot, &caller->fp))
		caller->fp = 0;
	caller->pc &= walk->cpu->address_mask;
	walk->registers.known = 0;
	return HWP_STEP_DONE;
}

HWP_INLINE int hwp_step_by_rule(struct hwp_walk *walk, struct hwp_rule rule,
				struct hwp_frame *caller)
{
	const struct hwp_frame *frame = &walk->frame;
	uint64_t base = rule.kind == HWP_RULE_FROM_SP ? frame->sp : frame->fp;

	if (HWP_UNLIKELY(rule.kind > HWP_RULE_FROM_FP || walk->keeps_registers ||
			 frame->sp_is_bound))
		return hwp_step_slowly(walk, rule, caller);
	return hwp_step_from_cfa(walk, rule, base + rule.cfa * HWP_WORD, caller);
}

/* guess.c: for code without rules. */

/*
 * The location of the call before what may be a return address, or 0. Most words are none, and
 * must neither make modules nor start a look at /proc.
 */
int hwp_locate_word(struct hwp_walk *walk, uint64_t word, uint64_t *location);
/* 1 if a return address may lead to the location, 0 if not, or -ENOMEM. */
int hwp_is_return_site(struct hwpmu_symbols *symbols, uint64_t location);
/* Likewise, 0 if a caller's return address is shown to be left over from an earlier call. */
int hwp_may_be_live(const struct hwp_walk *walk, const struct hwp_frame *caller, uint64_t location);
int hwp_step_by_guess(struct hwp_walk *walk, struct hwp_rule rule, struct hwp_frame *caller);

/* search.c */

struct hwp_search {
	uint64_t end; /* of the addresses to look at */
	bool knows_callee; /* the frame is surely the one that the registers belong to */
	bool skips_frames; /* the result: there may be frames before the caller */
	unsigned trials;
};

/* Searches the copy for a caller from which rules lead to the root. */
int hwp_step_by_search(struct hwp_walk *walk, struct hwp_search *search, struct hwp_frame *caller);

/* unwind.c */

struct hwp_unwound {
	bool is_unwound; /* else nothing was added, and the chain must serve */
	bool is_cut;
	bool lacks_innermost; /* see hwp_rewind_stack() */
};

/* Appends the user part of a stack from the sample's copy. `chain` is that of its call chain. */
int hwp_unwind(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
	       struct hwp_chain chain, struct hwp_stack *stack, struct hwp_unwound *out);

/* precise.c */

/* Looks at the origin's PMU, and keeps the answer. */
enum hwp_stack_timing hwp_learn_stack_timing(struct hwp_unwinder *unwinder,
					     const struct hwpmu_origin *origin);

HWP_INLINE bool hwp_has_late_stack(struct hwpmu_symbols *symbols, const struct hwpmu_origin *origin)
{
	struct hwp_unwinder *unwinder = &symbols->unwinder;
	enum hwp_stack_timing timing = unwinder->timings[origin->index % HWP_MAX_ORIGINS];

	if (HWP_LIKELY(timing == HWP_STACK_ON_TIME))
		return false;
	return timing == HWP_STACK_LATE ||
	       hwp_learn_stack_timing(unwinder, origin) == HWP_STACK_LATE;
}

/* Whether the sample's address may be that of an earlier instruction than its stack's. */
HWP_INLINE bool hwp_is_precise(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample)
{
	return (sample->misc & HWPMU_MISC_EXACT_IP) || hwp_has_constant_skid(sample->origin) ||
	       hwp_has_late_stack(symbols, sample->origin);
}

/*
 * Makes a stack start at `sampled`, though it is that of a later moment. With `lacks_innermost` its
 * first location stands in for one that the sample does not give.
 */
int hwp_rewind_stack(struct hwpmu_symbols *symbols, uint64_t sampled, bool lacks_innermost,
		     struct hwp_stack *stack);

/* link_register.c */

/* These append a chain's innermost callers after its first location. */
/* Steps over the entries that it has dealt with. */
int hwp_add_power_callers(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			  struct hwp_chain *callers, struct hwp_stack *stack);
int hwp_add_arm64_caller(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			 struct hwp_chain callers, struct hwp_stack *stack);

#endif
