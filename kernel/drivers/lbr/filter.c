// SPDX-License-Identifier: MIT OR GPL-2.0
/* Gives an event the branches that it asked for: by the hardware's filter, then in software. */
#include "unit.h"

#define WANT(name) PERF_SAMPLE_BRANCH_##name

#define WANT_KINDS                                                                     \
	(WANT(ANY) | WANT(ANY_CALL) | WANT(ANY_RETURN) | WANT(IND_CALL) | WANT(COND) | \
	 WANT(IND_JUMP) | WANT(CALL))
#define WANT_FIELDS \
	(WANT(NO_FLAGS) | WANT(NO_CYCLES) | WANT(TYPE_SAVE) | WANT(PRIV_SAVE) | WANT(HW_INDEX))

/* One class of branch that the hardware can tell apart, and the requests that include it. */
struct class_of_branch {
	u64 wanted_by;
	u64 select_bit;
	u64 ctl_bit;
};

static const struct class_of_branch classes[] = {
	{ WANT(KERNEL), LBR_SELECT_KERNEL, LBR_CTL_KERNEL },
	{ WANT(USER), LBR_SELECT_USER, LBR_CTL_USER },
	{ WANT(ANY) | WANT(COND), LBR_SELECT_CONDITIONAL, LBR_CTL_CONDITIONAL },
	{ WANT(ANY), LBR_SELECT_JUMP, LBR_CTL_JUMP },
	{ WANT(ANY) | WANT(IND_JUMP), LBR_SELECT_INDIRECT_JUMP, LBR_CTL_INDIRECT_JUMP },
	{ WANT(ANY) | WANT(ANY_CALL) | WANT(CALL) | WANT(CALL_STACK), LBR_SELECT_CALL,
	  LBR_CTL_CALL },
	{ WANT(ANY) | WANT(ANY_CALL) | WANT(IND_CALL) | WANT(CALL_STACK), LBR_SELECT_INDIRECT_CALL,
	  LBR_CTL_INDIRECT_CALL },
	{ WANT(ANY) | WANT(ANY_RETURN) | WANT(CALL_STACK), LBR_SELECT_RETURN, LBR_CTL_RETURN },
	{ WANT(ANY) | WANT(ANY_CALL) | WANT(ANY_RETURN), LBR_SELECT_FAR, LBR_CTL_OTHER },
};

static int check_request(const struct hwpmu_lbr_layout *layout, u64 wanted)
{
	if (wanted & ~(WANT_KINDS | WANT_FIELDS | WANT(CALL_STACK) | WANT(PLM_ALL)))
		return -EOPNOTSUPP;
	if (wanted & WANT(CALL_STACK)) {
		if (!layout->call_stack)
			return -EOPNOTSUPP;
		return wanted & WANT_KINDS ? -EINVAL : 0;
	}
	if (!(wanted & WANT_KINDS))
		return -EINVAL;
	/* Without a filter, only decoding the instructions would tell the kinds apart. */
	return layout->select_msr || (wanted & WANT(ANY)) ? 0 : -EOPNOTSUPP;
}

int hwpmu_lbr_filter(const struct hwpmu_lbr_layout *layout, u64 wanted, u64 *select)
{
	bool arch = layout->kind == HWPMU_LBR_ARCH;
	int i;

	*select = 0;
	if (wanted & WANT(CALL_STACK))
		*select = arch ? LBR_CTL_CALL_STACK : LBR_SELECT_CALL_STACK;
	for (i = 0; i < ARRAY_SIZE(classes); i++) {
		if (wanted & classes[i].wanted_by)
			*select |= arch ? classes[i].ctl_bit : 0;
		else
			*select |= arch ? 0 : classes[i].select_bit;
	}
	return check_request(layout, wanted);
}

/* The hardware judges a branch by where it ends, so a return to user code shows its origin. */
static bool in_wanted_mode(u64 wanted, const struct perf_branch_entry *entry)
{
	bool from_kernel = (s64)entry->from < 0, to_kernel = (s64)entry->to < 0;

	if (!(wanted & WANT(KERNEL)) && (from_kernel || to_kernel))
		return false;
	return to_kernel || (wanted & WANT(USER));
}

void hwpmu_lbr_trim(u64 wanted, struct perf_branch_stack *stack)
{
	u64 i, kept = 0;

	for (i = 0; i < stack->nr; i++) {
		struct perf_branch_entry entry = stack->entries[i];

		if (wanted & WANT(NO_FLAGS))
			entry.mispred = entry.predicted = entry.in_tx = entry.abort = 0;
		if (wanted & WANT(NO_CYCLES))
			entry.cycles = 0;
		if (wanted & WANT(PRIV_SAVE))
			entry.priv = (s64)entry.to < 0 ? PERF_BR_PRIV_KERNEL : PERF_BR_PRIV_USER;
		if (in_wanted_mode(wanted, &entry))
			stack->entries[kept++] = entry;
	}
	stack->nr = kept;
}
