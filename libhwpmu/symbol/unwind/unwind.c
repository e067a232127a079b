/* Unwinding the copy of the user stack that a sample holds, and going on where it ends. */
#include <errno.h>

#include "symbol/unwind/code.h"
#include "symbol/unwind/walk.h"

/* Registers that belong to another instruction hardly ever lead to so many calls in a row. */
#define DOUBTED_STEPS 3

enum outcome {
	GOES_ON,
	WHOLE,
	CUT,
	NEEDS_REGISTERS,
};

HWP_INLINE bool push(struct hwp_walk *walk, uint64_t location)
{
	if (walk->stack->count == HWP_MAX_STACK_DEPTH)
		return false;
	walk->symbols->stack_pointers[walk->stack->count] = walk->frame.sp;
	walk->symbols->locations[walk->stack->count++] = location;
	return true;
}

/* An unknown frame stands for those that are missing, so that no false call appears. */
static int push_gap(struct hwp_walk *walk)
{
	uint64_t location;
	int rc = hwp_locate_nowhere(walk->symbols, 0, &location);

	if (rc == 0)
		push(walk, location);
	walk->has_gap = true;
	return rc;
}

/* 1 if there is code at the caller's address, and with `is_doubted` a call before it. */
HWP_INLINE int locate_caller(struct hwp_walk *walk, const struct hwp_frame *caller, bool is_doubted,
			     uint64_t *location)
{
	int rc = hwp_locate(walk->symbols, walk->pid, walk->time, caller->pc - !caller->interrupted,
			    location);

	if (rc < 0)
		return rc;
	if (is_doubted && !caller->interrupted)
		return hwp_is_return_site(walk->symbols, *location);
	return hwp_is_user_code(walk->symbols, *location);
}

HWP_INLINE enum outcome enter(struct hwp_walk *walk, const struct hwp_frame *caller,
			      uint64_t location)
{
	walk->frame = *caller;
	walk->location = location;
	return push(walk, location) ? GOES_ON : CUT;
}

/*
 * The kernel's callers from the frame's own link on. Following the links through the copy tells
 * which entry came from where, so that equal addresses in a recursion can't mislead.
 */
static struct hwp_chain rest_of_chain(const struct hwp_walk *walk)
{
	struct hwp_chain rest = walk->callers;

	for (uint64_t link = walk->first_fp, pc; rest.count; rest.entries++, rest.count--) {
		if (link == walk->frame.fp)
			return rest;
		if (!hwp_stack_read(&walk->copy, link + HWP_WORD, &pc) ||
		    ((pc ^ *rest.entries) & walk->cpu->address_mask) ||
		    !hwp_stack_read(&walk->copy, link, &link))
			break;
	}
	return (struct hwp_chain){ 0 };
}

/* 1 if the function keeps no frame pointer there, so that a chain leaves out its caller. */
static int is_unlinked(struct hwp_walk *walk)
{
	struct hwp_rule rule;
	int rc = hwp_rule_at(walk->symbols, walk->location, &rule);

	if (rc < 0)
		return rc;
	return rule.kind == HWP_RULE_FROM_SP &&
	       (!walk->cpu->link_register || rule.saved_fp + 1 != rule.return_address);
}

/* Gives how many callers it added. */
static int join_chain(struct hwp_walk *walk, bool skips_frames)
{
	struct hwp_chain rest = rest_of_chain(walk);
	int added = 0;

	for (; (size_t)added < rest.count; added++) {
		struct hwp_frame caller = { rest.entries[added] & walk->cpu->address_mask };
		uint64_t location;
		int rc = locate_caller(walk, &caller, true, &location);

		if (rc <= 0)
			return rc < 0 ? rc : added;
		rc = added ? is_unlinked(walk) : skips_frames;
		if (rc > 0)
			rc = push_gap(walk);
		if (rc < 0)
			return rc;
		if (enter(walk, &caller, location) == CUT)
			break;
	}
	return added;
}

static int finish(struct hwp_walk *walk)
{
	int rc = hwp_starts_thread(walk->symbols, walk->location);

	return rc < 0 ? rc : rc ? WHOLE : CUT;
}

/* These give an enum outcome or a negative errno. CUT leaves the walk as it was. */

static int try_caller(struct hwp_walk *walk, const struct hwp_frame *caller, bool skips_frames)
{
	uint64_t location;
	int rc = locate_caller(walk, caller, true, &location);

	if (rc <= 0)
		return rc < 0 ? rc : CUT;
	rc = skips_frames ? push_gap(walk) : 0;
	return rc < 0 ? rc : (int)enter(walk, caller, location);
}

static int try_search(struct hwp_walk *walk, uint64_t end, bool knows_callee)
{
	struct hwp_search search = { end, knows_callee };
	struct hwp_frame caller;
	int step = hwp_step_by_search(walk, &search, &caller);

	if (step != HWP_STEP_DONE)
		return step < 0 ? step : CUT;
	return try_caller(walk, &caller, search.skips_frames);
}

/* 1 unless the call at a location is known to lead to another function than the frame's. */
static int may_have_called(struct hwp_walk *walk, uint64_t location)
{
	struct hwp_call call;
	int rc = hwp_call_at(walk->symbols, location, &call);

	if (rc < 0 || call.kind != HWP_CALL_DIRECT)
		return rc < 0 ? rc : 1;
	return hwp_call_may_reach(walk->symbols, &call, walk->location);
}

static HWP_NOINLINE int is_first_caller(struct hwp_walk *walk, const struct hwp_frame *caller,
					uint64_t location)
{
	int rc = may_have_called(walk, location);

	return rc > 0 ? hwp_may_be_live(walk, caller, location) : rc;
}

/* 1 if the frame pointer leads to a call of some other function, so that it is a caller's. */
static int link_is_inherited(struct hwp_walk *walk, const struct hwp_frame *caller)
{
	uint64_t location;
	int rc = locate_caller(walk, caller, false, &location);

	if (rc <= 0)
		return rc;
	rc = may_have_called(walk, location);
	return rc < 0 ? rc : !rc;
}

static int follow_link(struct hwp_walk *walk, struct hwp_rule rule, bool skips_frames)
{
	struct hwp_frame caller;
	enum hwp_step step = hwp_step_by_frame_pointer(walk, &caller);
	int rc;

	if (step == HWP_STEP_PAST_COPY_LINKED) {
		rc = join_chain(walk, skips_frames);
		walk->has_joined = rc > 0;
		return rc < 0 ? rc : CUT;
	}
	if (step != HWP_STEP_DONE)
		return CUT;
	rc = rule.kind == HWP_RULE_PROLOGUE ? link_is_inherited(walk, &caller) : 0;
	if (rc > 0 && (rc = try_search(walk, walk->frame.fp, true)) != CUT)
		return rc;
	return rc < 0 ? rc : try_caller(walk, &caller, skips_frames);
}

/* Goes on from a frame whose rule led nowhere, by the best means that is left. */
static HWP_NOINLINE int recover(struct hwp_walk *walk, struct hwp_rule rule, int step)
{
	struct hwp_frame caller;
	bool trusts_link;
	int rc = CUT;

	if (step == HWP_STEP_NO_RULE)
		step = hwp_step_by_guess(walk, rule, &caller);
	if (step < 0)
		return step;
	if (step == HWP_STEP_DONE)
		return try_caller(walk, &caller, false);
	if (step == HWP_STEP_OUTERMOST)
		return WHOLE;
	if (step == HWP_STEP_LACKS_REGISTER && !walk->keeps_registers)
		return NEEDS_REGISTERS;
	if (step == HWP_STEP_FAILED && walk->doubted_steps)
		return CUT;
	trusts_link = step == HWP_STEP_NO_RULE || step == HWP_STEP_PAST_COPY_LINKED;
	if (trusts_link)
		rc = follow_link(walk, rule, false);
	/* A blocked thread does not show its frame pointer. */
	if (rc == CUT && !walk->has_joined &&
	    (step == HWP_STEP_NO_RULE || step >= HWP_STEP_LACKS_REGISTER ||
	     (trusts_link && !walk->frame.fp)))
		rc = try_search(walk, UINT64_MAX, true);
	if (rc == CUT && !trusts_link)
		rc = follow_link(walk, rule, true);
	return rc == CUT ? finish(walk) : rc;
}

static int walk_on(struct hwp_walk *walk)
{
	int outcome = GOES_ON;

	while (outcome == GOES_ON) {
		struct hwp_frame caller;
		struct hwp_rule rule;
		uint64_t location;
		int step, rc = hwp_rule_at(walk->symbols, walk->location, &rule);

		if (rc < 0)
			return rc;
		step = hwp_step_by_rule(walk, rule, &caller);
		if (step == HWP_STEP_DONE && caller.pc) {
			rc = locate_caller(walk, &caller, walk->doubted_steps, &location);
			if (rc > 0 && walk->doubted_steps && walk->stack->count == walk->first + 1)
				rc = is_first_caller(walk, &caller, location);
			if (rc < 0)
				return rc;
			step = rc ? HWP_STEP_DONE : HWP_STEP_FAILED;
		} else if (step == HWP_STEP_DONE) {
			/* Some threads and coroutines end so, but a zero may also be just that. */
			bool is_first = walk->stack->count == walk->first + 1;

			step = is_first || walk->doubted_steps ? HWP_STEP_FAILED
							       : HWP_STEP_OUTERMOST;
		}
		outcome = step == HWP_STEP_DONE ? (int)enter(walk, &caller, location)
						: recover(walk, rule, step);
		walk->doubted_steps -= walk->doubted_steps && outcome == GOES_ON;
	}
	return outcome;
}

/* The system call that ends a signal handler is the last instruction that its rules cover. */
static HWP_NOINLINE int look_for_signal_return(struct hwp_walk *walk)
{
	struct hwp_rule rule = { HWP_RULE_NONE };
	int rc = 0;

	if (hwp_location_offset(walk->location))
		rc = hwp_rule_at(walk->symbols, walk->location - 1, &rule);
	walk->location -= rule.kind == HWP_RULE_SIGNAL;
	return rc;
}

static int begin(struct hwp_walk *walk, const struct hwpmu_sample *sample, uint64_t pc)
{
	const struct hwp_processor *cpu = walk->cpu;
	struct hwp_rule rule = { HWP_RULE_NONE };
	int rc = hwp_locate(walk->symbols, walk->pid, walk->time, pc, &walk->location);

	if (rc == 0)
		rc = hwp_rule_at(walk->symbols, walk->location, &rule);
	if (rc == 0 && rule.kind >= HWP_RULE_PROLOGUE && walk->first)
		rc = look_for_signal_return(walk);
	if (rc < 0)
		return rc;
	walk->registers.known = 0;
	if (rule.kind > HWP_RULE_FROM_FP || cpu->link_register || walk->keeps_registers)
		hwp_read_user_registers(sample, cpu, &walk->registers);
	walk->frame = (struct hwp_frame){ pc, walk->copy.start, walk->first_fp, true };
	walk->stack->count = walk->first;
	walk->has_gap = walk->has_joined = false;
	return push(walk, walk->location) ? GOES_ON : CUT;
}

/* Nearly all rules need only two registers. For the rest, the walk is made again with all. */
static int walk_from(struct hwp_walk *walk, const struct hwpmu_sample *sample, uint64_t pc,
		     uint32_t doubted_steps)
{
	int outcome = NEEDS_REGISTERS;

	for (walk->keeps_registers = false; outcome == NEEDS_REGISTERS;
	     walk->keeps_registers = true) {
		walk->doubted_steps = doubted_steps;
		outcome = begin(walk, sample, pc);
		if (outcome == GOES_ON)
			outcome = walk_on(walk);
	}
	return outcome;
}

static int has_rule(struct hwp_walk *walk, uint64_t pc)
{
	struct hwp_rule rule = { HWP_RULE_NONE };
	uint64_t location;
	int rc = hwp_locate(walk->symbols, walk->pid, walk->time, pc, &location);

	if (rc == 0)
		rc = hwp_rule_at(walk->symbols, location, &rule);
	return rc < 0 ? rc : rule.kind <= HWP_RULE_FROM_FP;
}

/* Whether the kernel's chain started from another frame pointer than the sample's. */
static bool contradicts_chain(const struct hwp_walk *walk)
{
	uint64_t pc;

	return hwp_stack_read(&walk->copy, walk->first_fp + HWP_WORD, &pc) && walk->callers.count &&
	       pc != walk->callers.entries[0];
}

/* From the first word of the copy that is a return address in use. */
static int walk_from_search(struct hwp_walk *walk, const struct hwpmu_sample *sample, uint64_t pc,
			    bool *is_found)
{
	int outcome;

	walk->keeps_registers = true;
	walk->doubted_steps = 0;
	outcome = begin(walk, sample, pc);
	if (outcome == GOES_ON)
		outcome = try_search(walk, UINT64_MAX, false);
	*is_found = outcome == GOES_ON;
	return *is_found ? walk_on(walk) : outcome;
}

/*
 * The registers of a precise sample are the interrupt's, but for the instruction pointer, which
 * only the chain then gives. Newer PEBS gives instead those just after the sampled instruction,
 * which may have been a push or a pop of one or two bytes. The walk shows which it is.
 */
static int walk_precise(struct hwp_walk *walk, const struct hwpmu_sample *sample,
			struct hwp_chain chain, struct hwp_unwound *out)
{
	const uint64_t starts[] = { chain.count ? chain.entries[0] : sample->ip, sample->ip,
				    sample->ip + 1, sample->ip + 2 };
	bool knows_interrupt = starts[0] != sample->ip;
	bool is_late = hwp_has_late_stack(walk->symbols, sample->origin), is_found;
	/* Words left by calls that have returned can lead some way too, but not to the end. */
	const uint64_t *plausible = NULL;
	int outcome;

	if (is_late && knows_interrupt)
		return walk_from(walk, sample, starts[0], 0);
	for (size_t i = !knows_interrupt || contradicts_chain(walk);
	     i < (is_late ? 2 : HWP_LENGTH(starts)); i++) {
		outcome = i > 1 ? has_rule(walk, starts[i]) : 1;
		if (outcome == 0)
			break;
		if (outcome > 0)
			outcome = walk_from(walk, sample, starts[i], DOUBTED_STEPS);
		out->lacks_innermost = i > 0;
		if (outcome < 0 || (!walk->has_gap && outcome == WHOLE))
			return outcome;
		if (!plausible && !walk->has_gap && !walk->doubted_steps)
			plausible = &starts[i];
	}
	out->lacks_innermost = true;
	outcome = walk_from_search(walk, sample, starts[0], &is_found);
	if (plausible && outcome >= 0 && (outcome != WHOLE || walk->has_gap)) {
		out->lacks_innermost = plausible > starts;
		return walk_from(walk, sample, *plausible, DOUBTED_STEPS);
	}
	out->is_unwound = is_found || chain.count < 2;
	return outcome;
}

int hwp_unwind(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
	       struct hwp_chain chain, struct hwp_stack *stack, struct hwp_unwound *out)
{
	const struct hwp_processor *cpu = hwp_processor_of(sample);
	struct hwp_walk walk;
	uint64_t pc;
	int outcome;

	*out = (struct hwp_unwound){ 0 };
	walk.copy = (struct hwp_stack_copy){ sample->user_stack, 0, sample->user_stack_size };
	if (!cpu || (!walk.copy.size && chain.count) ||
	    !hwp_user_register(sample, cpu->perf_pc, &pc) ||
	    !hwp_user_register(sample, cpu->perf_numbers[cpu->stack_pointer], &walk.copy.start))
		return 0;
	if (!hwp_user_register(sample, cpu->perf_numbers[cpu->frame_pointer], &walk.first_fp))
		walk.first_fp = 0;
	walk.symbols = symbols;
	walk.cpu = cpu;
	walk.pid = hwp_sample_pid(sample);
	walk.time = hwp_sample_time(sample);
	walk.callers =
		chain.count ? (struct hwp_chain){ chain.entries + 1, chain.count - 1 } : chain;
	walk.stack = stack;
	walk.first = stack->count;
	out->is_unwound = true;
	if (!walk.first && (sample->fields & HWPMU_FIELD_IP) && pc == sample->ip &&
	    (hwp_is_precise(symbols, sample) || (chain.count && chain.entries[0] != pc)))
		outcome = walk_precise(&walk, sample, chain, out);
	else
		outcome = walk_from(&walk, sample, pc, 0);
	if (!out->is_unwound)
		stack->count = walk.first;
	stack->stack_pointers = symbols->stack_pointers + walk.first;
	stack->pointer_count = stack->count - walk.first;
	out->is_cut = outcome != WHOLE || walk.has_gap;
	return HWP_MIN(outcome, 0);
}
