/* Chains of machines whose calls leave the return address in a register, and not on the stack. */
#include "symbol/unwind/code.h"
#include "symbol/unwind/walk.h"

/* What is known of the innermost function, and of where the link register points. */
struct link {
	uint64_t location; /* 0 if that is not code */
	struct hwp_rule rule;
	bool is_known; /* the bounds of the function */
	bool is_in_function; /* as it is once a call has returned */
};

static int examine(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
		   const struct hwp_stack *stack, uint64_t address, struct link *out)
{
	uint64_t innermost = stack->locations[stack->count - 1];
	struct hwp_body *body = NULL;
	int rc = hwp_rule_at(symbols, innermost, &out->rule);

	out->location = 0;
	out->is_known = out->is_in_function = false;
	if (rc < 0 || !address)
		return rc;
	rc = hwp_locate(symbols, hwp_sample_pid(sample), hwp_sample_time(sample), address - 1,
			&out->location);
	if (rc == 0)
		rc = hwp_body_at(symbols, innermost, &body);
	if (rc < 0)
		return rc;
	out->is_known = body != NULL;
	out->is_in_function = hwp_body_holds(body, out->location);
	if (hwp_is_user_code(symbols, out->location) != hwp_is_user_code(symbols, innermost))
		out->location = 0;
	return 0;
}

static void push(struct hwpmu_symbols *symbols, struct hwp_stack *stack, uint64_t location)
{
	if (location && stack->count < HWP_MAX_STACK_DEPTH)
		symbols->locations[stack->count++] = location;
}

static int push_gap(struct hwpmu_symbols *symbols, struct hwp_stack *stack)
{
	uint64_t location;
	int rc = hwp_locate_nowhere(symbols, 0, &location);

	if (rc == 0)
		push(symbols, stack, location);
	stack->flags |= HWPMU_STACK_CUT;
	return rc;
}

/*
 * The kernel gives the link register, and then the slot in which the function saves it, as it can't
 * tell which holds the caller. It zeroes either if it is no code, or the second if they are equal.
 */
int hwp_add_power_callers(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			  struct hwp_chain *callers, struct hwp_stack *stack)
{
	uint64_t saved = callers->count > 1 ? callers->entries[1] : 0;
	bool uses_link, uses_saved = saved != 0;
	struct link link;
	size_t skipped;
	int rc = callers->count ? examine(symbols, sample, stack, callers->entries[0], &link) : 0;

	if (rc < 0 || !callers->count)
		return rc;
	if (link.rule.kind != HWP_RULE_FROM_SP) {
		uses_link = !saved || (!link.is_in_function && callers->entries[0] != saved);
	} else if (link.rule.cfa) {
		/* With a frame of its own, the slot is the function's, and stale until it is set.
		 */
		uses_link = !link.rule.return_address || !saved;
		uses_saved &= !uses_link;
	} else {
		uses_link = !link.rule.return_address || !link.is_in_function;
		/* An epilogue has given up its frame, and has not yet loaded the register. */
		rc = uses_link ? 0 : push_gap(symbols, stack);
	}
	if (uses_link)
		push(symbols, stack, link.location);
	skipped = uses_saved ? 1 : HWP_MIN(callers->count, 2);
	*callers = (struct hwp_chain){ callers->entries + skipped, callers->count - skipped };
	return rc;
}

/* The kernel gives only saved return addresses, so a leaf's caller is in the sample's registers. */
int hwp_add_arm64_caller(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			 struct hwp_chain callers, struct hwp_stack *stack)
{
	struct link link;
	uint64_t address;
	bool is_caller;
	int rc;

	if (!hwp_user_register(sample, hwp_arm64.link_register, &address))
		return 0;
	address &= hwp_arm64.address_mask;
	rc = examine(symbols, sample, stack, address, &link);
	if (rc < 0)
		return rc;
	if (link.rule.kind <= HWP_RULE_FROM_FP && !link.rule.return_address)
		is_caller = true;
	else if (link.rule.kind == HWP_RULE_GO)
		is_caller = link.rule.cfa;
	else
		is_caller = !link.is_in_function && link.rule.kind != HWP_RULE_OUTERMOST &&
			    (!callers.count || callers.entries[0] != address) && link.is_known;
	if (is_caller)
		push(symbols, stack, link.location);
	return 0;
}
