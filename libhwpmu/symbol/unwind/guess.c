/* Callers of code that has no rules. Each guess must be borne out by the code that it leads to. */
#include <errno.h>

#include "symbol/unwind/code.h"
#include "symbol/unwind/walk.h"

#define LOWEST_CODE 0x10000
#define MAX_STUB_BYTES 16

int hwp_locate_word(struct hwp_walk *walk, uint64_t word, uint64_t *location)
{
	struct hwp_extent extent = { 0, UINT64_MAX, 0, UINT64_MAX };

	*location = 0;
	if (word < LOWEST_CODE || word >> 56 || word - walk->copy.start < walk->copy.size ||
	    !hwp_spaces_find(&walk->symbols->spaces, walk->pid, walk->time, word - 1, &extent))
		return 0;
	return hwp_locate(walk->symbols, walk->pid, walk->time, word - 1, location);
}

int hwp_is_return_site(struct hwpmu_symbols *symbols, uint64_t location)
{
	struct hwp_call call;
	struct hwp_rule rule;
	int rc;

	if (!hwp_is_user_code(symbols, location))
		return 0;
	rc = hwp_call_at(symbols, location, &call);
	if (rc < 0 || call.kind != HWP_CALL_NONE)
		return rc < 0 ? rc : 1;
	/* These are planted, by the kernel or by a runtime. */
	rc = hwp_rule_at(symbols, location, &rule);
	if (rc < 0)
		return rc;
	return rule.kind == HWP_RULE_SIGNAL || rule.kind == HWP_RULE_OUTERMOST ||
	       rule.kind == HWP_RULE_GO;
}

/*
 * A frame pointer leads on from any copy of a return address. But a function's calls leave theirs
 * only below its frame, so the highest is the live one.
 */
int hwp_may_be_live(const struct hwp_walk *walk, const struct hwp_frame *caller, uint64_t location)
{
	struct hwp_body *body = NULL;
	struct hwp_rule rule;
	uint64_t word;
	int rc = hwp_rule_at(walk->symbols, location, &rule);

	if (rc == 0 && rule.kind == HWP_RULE_FROM_FP)
		rc = hwp_body_at(walk->symbols, location, &body);
	for (uint64_t slot = caller->sp;
	     rc == 0 && body && slot < caller->fp && hwp_stack_read(&walk->copy, slot, &word);
	     slot += HWP_WORD) {
		uint64_t other = location + (word - caller->pc);
		struct hwp_call call = { HWP_CALL_NONE };

		if (hwp_body_holds(body, other))
			rc = hwp_call_at(walk->symbols, other, &call);
		if (rc == 0 && call.kind != HWP_CALL_NONE)
			return 0;
	}
	return rc < 0 ? rc : 1;
}

/* 1 if the call before `word` may have led to the walk's frame. */
static int may_be_caller(struct hwp_walk *walk, uint64_t word)
{
	struct hwp_body *body = NULL;
	struct hwp_call call;
	uint64_t location;
	int rc = hwp_locate_word(walk, word, &location);

	if (rc < 0 || !location)
		return rc;
	rc = hwp_call_at(walk->symbols, location, &call);
	if (rc == 0)
		rc = hwp_body_at(walk->symbols, walk->location, &body);
	if (rc < 0)
		return rc;
	/* With no bounds there was no prologue to read, so only a direct call counts. */
	if (!body && call.kind != HWP_CALL_DIRECT)
		return call.target && walk->location - call.target < MAX_STUB_BYTES;
	return hwp_call_may_reach(walk->symbols, &call, walk->location);
}

static int try_frame(struct hwp_walk *walk, struct hwp_rule rule, uint64_t base,
		     struct hwp_frame *caller)
{
	uint64_t cfa = base + rule.cfa * HWP_WORD, word;
	int rc;

	if (base < walk->frame.sp)
		return HWP_STEP_NO_RULE;
	if (!hwp_stack_read(&walk->copy, cfa - HWP_WORD, &word))
		return base - walk->frame.sp < INT32_MAX ? HWP_STEP_PAST_COPY : HWP_STEP_NO_RULE;
	rc = may_be_caller(walk, word);
	if (rc <= 0)
		return rc < 0 ? rc : HWP_STEP_NO_RULE;
	return hwp_step_from_cfa(walk, rule, cfa, caller);
}

static bool is_kept_over_calls(unsigned number)
{
	const unsigned rbx = 3, r12 = 12, r15 = 15;

	return number == rbx || (number >= r12 && number <= r15);
}

static int step_by_prologue(struct hwp_walk *walk, struct hwp_rule rule, struct hwp_frame *caller)
{
	int step = HWP_STEP_NO_RULE;

	if (rule.keeper == walk->cpu->frame_pointer)
		step = try_frame(walk, rule, walk->frame.fp, caller);
	else if (rule.keeper != HWP_NO_KEEPER && (walk->registers.known & HWP_BIT(rule.keeper)))
		step = try_frame(walk, rule, walk->registers.values[rule.keeper], caller);
	else if (is_kept_over_calls(rule.keeper) && !walk->keeps_registers)
		return HWP_STEP_LACKS_REGISTER;
	/* A function that has made a call has a frame, even if its prologue was not understood. */
	if (step == HWP_STEP_NO_RULE && (rule.cfa > 1 || walk->frame.interrupted))
		step = try_frame(walk, rule, walk->frame.sp, caller);
	return step;
}

static int step_by_link_register(struct hwp_walk *walk, struct hwp_frame *caller)
{
	const struct hwp_processor *cpu = walk->cpu;
	uint64_t link = walk->registers.values[cpu->link_register] & cpu->address_mask;
	uint64_t location, saved = 0;
	struct hwp_body *body = NULL;
	int rc;

	hwp_stack_read(&walk->copy, walk->frame.fp + HWP_WORD, &saved);
	if (!walk->frame.interrupted || !(walk->registers.known & HWP_BIT(cpu->link_register)) ||
	    link == (saved & cpu->address_mask))
		return HWP_STEP_NO_RULE;
	rc = hwp_locate_word(walk, link, &location);
	if (rc == 0)
		rc = hwp_body_at(walk->symbols, walk->location, &body);
	/* After a call has returned, the register points into the function itself. */
	if (rc == 0 && !hwp_body_holds(body, location))
		rc = may_be_caller(walk, link);
	if (rc <= 0)
		return rc < 0 ? rc : HWP_STEP_NO_RULE;
	rc = hwp_step_from_cfa(walk, (struct hwp_rule){ 0 }, walk->frame.sp, caller);
	caller->sp_is_bound = true;
	return rc;
}

static int is_python(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc;

	if (binary->rules.checked_for_python)
		return binary->rules.is_python;
	rc = hwp_binary_load(symbols, module);
	if (rc < 0)
		return rc == -ENOMEM ? rc : 0;
	for (size_t i = 0; i < binary->functions.list.count; i++)
		if (strcmp(binary->functions.list.items[i].name, "_PyEval_EvalFrameDefault") == 0)
			binary->rules.is_python = true;
	binary->rules.checked_for_python = true;
	return binary->rules.is_python;
}

/* CPython's trampolines on x86-64 take one word of stack, and leave the frame pointer alone. */
static int step_over_trampoline(struct hwp_walk *walk, struct hwp_frame *caller)
{
	struct hwp_rule rule = { .return_address = -1 };

	for (rule.cfa = walk->frame.interrupted ? 1 : 2; rule.cfa <= 2; rule.cfa++) {
		uint64_t cfa = walk->frame.sp + rule.cfa * HWP_WORD, word = 0, location;
		struct hwp_call call = { HWP_CALL_NONE };
		int rc;

		hwp_stack_read(&walk->copy, cfa - HWP_WORD, &word);
		rc = hwp_locate_word(walk, word, &location);
		if (rc == 0 && location)
			rc = hwp_call_at(walk->symbols, location, &call);
		if (rc == 0 && call.kind == HWP_CALL_INDIRECT)
			rc = is_python(walk->symbols, hwp_module_of(walk->symbols, location));
		if (rc)
			return rc < 0 ? rc : (int)hwp_step_from_cfa(walk, rule, cfa, caller);
	}
	return HWP_STEP_NO_RULE;
}

int hwp_step_by_guess(struct hwp_walk *walk, struct hwp_rule rule, struct hwp_frame *caller)
{
	if (walk->cpu->link_register)
		return step_by_link_register(walk, caller);
	if (rule.kind == HWP_RULE_PROLOGUE)
		return step_by_prologue(walk, rule, caller);
	if (hwp_module_of(walk->symbols, walk->location)->backing != HWP_BACKED_BY_BINARY &&
	    walk->frame.fp != walk->frame.sp)
		return step_over_trampoline(walk, caller);
	return HWP_STEP_NO_RULE;
}
