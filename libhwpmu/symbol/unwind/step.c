/* The steps that are too rare to be inline. */
#include <errno.h>

#include "symbol/unwind/tables.h"
#include "symbol/unwind/walk.h"

#define X86_RESULT_REGISTER 0

/* On both machines the return address follows the saved frame pointer. */
enum hwp_step hwp_step_by_frame_pointer(struct hwp_walk *walk, struct hwp_frame *caller)
{
	const struct hwp_frame *frame = &walk->frame;

	if (!frame->fp || frame->fp % HWP_WORD)
		return HWP_STEP_FAILED;
	*caller = (struct hwp_frame){
		.sp = frame->fp + 2 * HWP_WORD,
		/* Arm's frames may have their link anywhere. */
		.sp_is_bound = walk->cpu->link_register,
	};
	if (!hwp_stack_read(&walk->copy, frame->fp, &caller->fp) ||
	    !hwp_stack_read(&walk->copy, frame->fp + HWP_WORD, &caller->pc))
		return HWP_STEP_PAST_COPY_LINKED;
	if (frame->fp < frame->sp || !caller->pc)
		return HWP_STEP_FAILED;
	caller->pc &= walk->cpu->address_mask;
	walk->registers.known = 0;
	return HWP_STEP_DONE;
}

/*
 * Go keeps frame pointers, which also lead from one of its stacks to another. Only an interrupted
 * function may lack one: a leaf, or any in its first and last instructions.
 */
static enum hwp_step step_in_go(struct hwp_walk *walk, struct hwp_rule rule,
				struct hwp_frame *caller)
{
	const struct hwp_frame *frame = &walk->frame;
	uint64_t cfa = frame->sp + rule.cfa * HWP_WORD;

	if (!frame->interrupted || !rule.cfa || frame->fp + 2 * HWP_WORD == cfa)
		return frame->fp ? hwp_step_by_frame_pointer(walk, caller) : HWP_STEP_OUTERMOST;
	if (walk->cpu->link_register)
		return hwp_step_from_cfa(walk, (struct hwp_rule){ 0 }, frame->sp, caller);
	rule.return_address = -1;
	/* Its assembly may use the register for something else, once it is saved. */
	rule.saved_fp = rule.cfa > 1 && frame->fp - cfa > UINT16_MAX ? -2 : 0;
	return hwp_step_from_cfa(walk, rule, cfa, caller);
}

static HWP_NOINLINE int step_by_row(struct hwp_walk *walk, struct hwp_frame *caller)
{
	struct hwp_cfi_entry entry;
	struct hwp_place place;
	struct hwp_cfi_row row;
	int rc = hwp_find_place(walk->symbols, walk->location, &place);

	if (rc > 0)
		rc = hwp_find_cfi_row(walk->symbols, &place, &entry, &row);
	if (rc <= 0)
		return rc == -ENOMEM ? rc : HWP_STEP_FAILED;
	return hwp_apply_row(walk->cpu, &entry, &row, &walk->copy, &walk->frame, &walk->registers,
			     caller);
}

int hwp_step_slowly(struct hwp_walk *walk, struct hwp_rule rule, struct hwp_frame *caller)
{
	const struct hwp_registers *registers = &walk->registers;

	switch (rule.kind) {
	case HWP_RULE_OUTERMOST:
		return HWP_STEP_OUTERMOST;
	case HWP_RULE_GO:
		return step_in_go(walk, rule, caller);
	case HWP_RULE_CLONE:
		if ((registers->known & HWP_BIT(X86_RESULT_REGISTER)) &&
		    !registers->values[X86_RESULT_REGISTER])
			return HWP_STEP_OUTERMOST;
		return hwp_step_from_cfa(walk, rule, walk->frame.sp + HWP_WORD, caller);
	case HWP_RULE_PROLOGUE:
	case HWP_RULE_NONE:
		return HWP_STEP_NO_RULE;
	default:
		return step_by_row(walk, caller);
	}
}
