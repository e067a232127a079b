/* The last resort: looking through the copy for a return address from which rules lead on. */
#include "symbol/unwind/code.h"
#include "symbol/unwind/walk.h"

#define MAX_TRIALS 32
#define MAX_PUSHED 6
/* Stale frames lead into live ones soon, so only the first calls of a trial need checking. */
#define CHECKED_CALLS 4

/* What a walk by rules from a candidate comes to. */
struct trial {
	bool holds;
	bool is_called_indirectly;
};

static int run_trial(struct hwp_walk *walk, struct trial *trial)
{
	for (uint32_t depth = 0; depth < HWP_MAX_STACK_DEPTH; depth++) {
		uint64_t callee = walk->location;
		struct hwp_frame caller;
		struct hwp_rule rule;
		struct hwp_call call;
		int rc = hwp_rule_at(walk->symbols, callee, &rule);

		if (rc == 0)
			rc = hwp_step_by_rule(walk, rule, &caller);
		if (rc == HWP_STEP_NO_RULE)
			rc = hwp_step_by_guess(walk, rule, &caller);
		/* The root may be out of reach, and then several true calls must do. */
		if (rc == HWP_STEP_OUTERMOST || rc == HWP_STEP_LACKS_REGISTER)
			trial->holds = depth > 0 || rc == HWP_STEP_LACKS_REGISTER;
		else if (rc == HWP_STEP_PAST_COPY || rc == HWP_STEP_PAST_COPY_LINKED)
			trial->holds = depth >= CHECKED_CALLS;
		if (rc != HWP_STEP_DONE)
			return HWP_MIN(rc, 0);
		walk->frame = caller;
		rc = hwp_locate_word(walk, caller.pc + caller.interrupted, &walk->location);
		if (rc < 0 || !walk->location)
			return rc;
		if (depth >= CHECKED_CALLS || caller.interrupted)
			continue;
		rc = hwp_call_at(walk->symbols, walk->location, &call);
		if (rc == 0)
			rc = call.kind == HWP_CALL_NONE
				     ? hwp_is_return_site(walk->symbols, walk->location)
				     : hwp_call_may_reach(walk->symbols, &call, callee);
		if (rc <= 0)
			return rc;
		if (!depth)
			trial->is_called_indirectly = call.kind != HWP_CALL_DIRECT;
	}
	return 0;
}

/* The frame pointer is either untouched, or among the registers that were pushed first. */
static int try_candidate(const struct hwp_walk *walk, uint64_t location, struct hwp_frame *caller,
			 struct trial *trial)
{
	int rc = 0;

	for (uint64_t pushed = 0; rc == 0 && !trial->holds && pushed <= MAX_PUSHED; pushed++) {
		struct hwp_walk attempt;

		if (pushed && (!hwp_stack_read(&walk->copy, caller->sp - (pushed + 1) * HWP_WORD,
					       &caller->fp) ||
			       caller->fp - caller->sp >= walk->copy.size))
			continue;
		attempt = *walk;
		attempt.frame = *caller;
		attempt.location = location;
		attempt.registers.known = 0;
		attempt.keeps_registers = false;
		rc = hwp_may_be_live(walk, caller, location);
		if (rc > 0)
			rc = run_trial(&attempt, trial);
	}
	return rc;
}

/*
 * Whether a call explains the walk's frame. An earlier callee's stale frame reaches the root too,
 * if the same call through a pointer once led there.
 */
static int explains_frame(struct hwp_walk *walk, const struct hwp_call *call,
			  const struct trial *trial)
{
	bool is_binary =
		hwp_module_of(walk->symbols, walk->location)->backing == HWP_BACKED_BY_BINARY;
	struct hwp_body *called;
	int rc;

	if (call->kind == HWP_CALL_STUB)
		return is_binary && !trial->is_called_indirectly;
	if (is_binary || call->kind != HWP_CALL_DIRECT)
		return hwp_call_may_reach(walk->symbols, call, walk->location);
	/* An interpreter may jump into the code that it generated. */
	rc = hwp_body_at(walk->symbols, call->target, &called);
	if (rc == 0)
		rc = hwp_body_read(walk->symbols, called);
	return rc < 0 ? rc : called && called->jumps_indirectly && called->calls_indirectly;
}

/* 1 if the word in that slot is the return address of a live frame. */
static int try_slot(struct hwp_walk *walk, struct hwp_search *search, uint64_t slot,
		    uint64_t location, struct hwp_frame *caller)
{
	struct trial trial = { 0 };
	struct hwp_call call;
	struct hwp_rule rule;
	int rc = hwp_call_at(walk->symbols, location, &call);

	if (rc < 0 || call.kind == HWP_CALL_NONE)
		return rc;
	if (walk->cpu->link_register) {
		hwp_stack_read(&walk->copy, slot - HWP_WORD, &caller->fp);
		caller->sp_is_bound = true;
	}
	rc = hwp_rule_at(walk->symbols, location, &rule);
	if (rc == 0 && rule.kind != HWP_RULE_NONE) {
		search->trials++;
		rc = try_candidate(walk, location, caller, &trial);
	}
	if (rc < 0 || !trial.holds) {
		/* It may be a live frame that can't be followed either. */
		search->skips_frames |= rule.kind >= HWP_RULE_PROLOGUE;
		return rc;
	}
	rc = search->knows_callee ? explains_frame(walk, &call, &trial) : 1;
	if (rc > 0 && call.kind == HWP_CALL_DIRECT && search->knows_callee &&
	    hwp_module_of(walk->symbols, walk->location)->backing == HWP_BACKED_BY_BINARY)
		search->skips_frames = false;
	if (rc != 0)
		return rc;
	/* The call may have led to one of the frames that were passed over. */
	if (search->skips_frames && call.kind == HWP_CALL_DIRECT) {
		rc = hwp_rule_at(walk->symbols, call.target, &rule);
		if (rc < 0 || rule.kind >= HWP_RULE_PROLOGUE)
			return rc < 0 ? rc : 1;
	}
	search->skips_frames = true;
	return 0;
}

int hwp_step_by_search(struct hwp_walk *walk, struct hwp_search *search, struct hwp_frame *caller)
{
	uint64_t word, location;
	int rc = 0;

	for (uint64_t slot = walk->frame.sp;
	     rc == 0 && slot < search->end && search->trials < MAX_TRIALS &&
	     hwp_stack_read(&walk->copy, slot, &word);
	     slot += HWP_WORD) {
		word &= walk->cpu->address_mask;
		rc = hwp_locate_word(walk, word, &location);
		if (rc < 0 || !location)
			continue;
		*caller = (struct hwp_frame){ word, slot + HWP_WORD, walk->frame.fp };
		rc = try_slot(walk, search, slot, location, caller);
	}
	if (rc <= 0)
		return rc < 0 ? rc : HWP_STEP_FAILED;
	walk->registers.known = 0;
	return HWP_STEP_DONE;
}
