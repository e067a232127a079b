/* A sample's stack as locations, from whatever the sample has: chain, copy or branch records. */
#include <hwpmu/lbr.h>

#include "symbol/unwind/code.h"
#include "symbol/unwind/walk.h"

/* The kernel's default for perf_event_max_stack. */
#define KERNEL_CHAIN_LIMIT 127

struct builder {
	struct hwpmu_symbols *symbols;
	const struct hwpmu_sample *sample;
	struct hwp_stack *stack;
	uint32_t pid;
	uint64_t time;
	uint32_t mode;
	uint64_t sampled; /* the location of the sample's own address, or 0 */
	uint32_t user_start; /* UINT32_MAX until there is a user part */
	bool lacks_innermost;
};

static uint32_t mode_of_marker(uint64_t marker)
{
	if (marker == HWPMU_CHAIN_USER)
		return HWPMU_MODE_USER;
	return marker == HWPMU_CHAIN_KERNEL ? HWPMU_MODE_KERNEL : HWPMU_MODE_HYPERVISOR;
}

static struct hwp_chain up_to_marker(const uint64_t *at, const uint64_t *end)
{
	struct hwp_chain part = { at };

	while (at + part.count < end && at[part.count] < HWPMU_CHAIN_MARKER)
		part.count++;
	return part;
}

/* Appends callers up to the next marker, and steps over them. */
HWP_INLINE int add_callers(struct builder *builder, const uint64_t **cursor, const uint64_t *end)
{
	struct hwpmu_symbols *symbols = builder->symbols;
	struct hwp_stack *stack = builder->stack;
	uint64_t *out = symbols->locations + stack->count;
	uint64_t start = 0, length = 0, shift = 0;
	const uint64_t *at = *cursor, time = builder->time;
	uint32_t pid = builder->pid;

	end = at + HWP_MIN((size_t)(end - at), HWP_MAX_STACK_DEPTH - stack->count);
	for (; at < end; at++, out++) {
		/* A return address may already belong to the next line, or function. */
		uint64_t address = *at - 1;
		const struct hwp_window *window;
		int rc;

		if (*at >= HWPMU_CHAIN_MARKER)
			break;
		if (HWP_LIKELY(address - start < length)) {
			*out = address + shift;
			continue;
		}
		rc = hwp_locate(symbols, pid, time, address, out);
		if (rc < 0)
			return rc;
		/* Most callers lie in the same mapping as their callee. */
		window = hwp_window_for(symbols, pid, address);
		if (!window->may_be_generated &&
		    hwp_window_holds(symbols, window, pid, time, address)) {
			start = window->start;
			length = window->span + 1;
			shift = window->shift;
		}
	}
	stack->count = (uint32_t)(out - symbols->locations);
	*cursor = at;
	return 0;
}

HWP_INLINE int add_address(struct builder *builder, uint64_t address)
{
	uint64_t *out = &builder->symbols->locations[builder->stack->count];

	if (builder->stack->count == HWP_MAX_STACK_DEPTH)
		return 0;
	if (!builder->stack->count++ && builder->sampled && address == builder->sample->ip) {
		*out = builder->sampled;
		builder->lacks_innermost = hwp_is_precise(builder->symbols, builder->sample);
		return 0;
	}
	return hwp_locate(builder->symbols, builder->pid, builder->time, address, out);
}

static HWP_NOINLINE int add_linked_callers(struct builder *builder, uint32_t mode,
					   struct hwp_chain *callers)
{
	const struct hwpmu_sample *sample = builder->sample;
	const char *arch = sample->origin->machine->arch;

	if (strncmp(arch, "ppc", 3) == 0 || strncmp(arch, "powerpc", 7) == 0)
		return hwp_add_power_callers(builder->symbols, sample, callers, builder->stack);
	if (mode == HWPMU_MODE_USER && hwp_processor_of(sample) == &hwp_arm64)
		return hwp_add_arm64_caller(builder->symbols, sample, *callers, builder->stack);
	return 0;
}

/* The user part of a kernel sample follows its address, even if the chain has no kernel part. */
HWP_INLINE void begin_user_part(struct builder *builder)
{
	if (builder->user_start != UINT32_MAX)
		return;
	if (!builder->stack->count && builder->sampled && builder->mode != HWPMU_MODE_USER)
		builder->symbols->locations[builder->stack->count++] = builder->sampled;
	builder->user_start = builder->stack->count;
}

/* With `user`, it stops at the user part, and gives that. */
HWP_INLINE int add_chain(struct builder *builder, struct hwp_chain chain, struct hwp_chain *user)
{
	const uint64_t *at = chain.entries, *end = at + chain.count;
	const struct hwpmu_sample *sample = builder->sample;
	bool has_link_register = sample->origin->machine->arch[0] != 'x';
	uint32_t mode = builder->mode;
	int rc = 0;

	while (rc == 0 && at < end && builder->stack->count < HWP_MAX_STACK_DEPTH) {
		if (*at >= HWPMU_CHAIN_MARKER) {
			mode = mode_of_marker(*at++);
			continue;
		}
		/* The thread may have entered the kernel after the sampled instruction. */
		if (hwp_mode_is_foreign(mode) ||
		    (mode == HWPMU_MODE_KERNEL && builder->mode == HWPMU_MODE_USER &&
		     builder->sampled && *at != sample->ip)) {
			at += up_to_marker(at, end).count;
			continue;
		}
		if (!builder->stack->count && *at == sample->ip)
			builder->mode = mode;
		if (mode == HWPMU_MODE_USER && user) {
			*user = up_to_marker(at, end);
			break;
		}
		if (mode == HWPMU_MODE_USER)
			begin_user_part(builder);
		rc = add_address(builder, *at++);
		if (rc == 0 && has_link_register) {
			struct hwp_chain callers = up_to_marker(at, end);

			rc = add_linked_callers(builder, mode, &callers);
			at = callers.entries;
		}
		if (rc == 0)
			rc = add_callers(builder, &at, end);
		if (builder->user_start == UINT32_MAX &&
		    builder->stack->count >= KERNEL_CHAIN_LIMIT)
			builder->stack->flags |= HWPMU_STACK_CUT;
	}
	return rc;
}

/* Code without frame pointers leads the kernel to words that are no return addresses. */
HWP_INLINE int end_chain(struct builder *builder)
{
	struct hwp_stack *stack = builder->stack;
	int rc;

	if (builder->user_start >= stack->count)
		return 0;
	while (stack->count > builder->user_start + 1 &&
	       !hwp_is_user_code(builder->symbols, stack->locations[stack->count - 1]))
		stack->count--;
	rc = hwp_starts_thread(builder->symbols, stack->locations[stack->count - 1]);
	if (rc == 0)
		stack->flags |= HWPMU_STACK_CUT;
	return HWP_MIN(rc, 0);
}

static bool has_call_records(const struct hwpmu_sample *sample)
{
	return (sample->fields & HWPMU_FIELD_BRANCHES) && sample->branch_count &&
	       (sample->origin->branch_filter & HWPMU_LBR_CALL_STACK);
}

/* In its call-stack mode, LBR holds the calls that have not returned. */
static int add_call_records(struct builder *builder, struct hwp_chain user)
{
	const struct hwpmu_sample *sample = builder->sample;
	uint64_t innermost = user.count ? user.entries[0] : sample->branches[0].to;
	struct hwp_body *body = NULL;
	int rc = 0;

	if (builder->mode == HWPMU_MODE_USER && builder->sampled) {
		rc = hwp_body_at(builder->symbols, builder->sampled, &body);
		if (!body || !user.count)
			innermost = sample->ip;
	}
	if (rc == 0)
		rc = add_address(builder, innermost);
	builder->lacks_innermost = false;
	for (uint32_t i = 0; rc == 0 && i < sample->branch_count; i++)
		if (sample->branches[i].from && !(sample->branches[i].from >> 63))
			rc = add_address(builder, sample->branches[i].from);
	return rc < 0 ? rc : end_chain(builder);
}

static HWP_NOINLINE int build_beyond_chain(struct builder *builder, struct hwp_chain chain)
{
	const struct hwpmu_sample *sample = builder->sample;
	struct hwp_unwound unwound = { 0 };
	struct hwp_chain user = { 0 };
	struct hwp_stack *stack = builder->stack;
	int rc = add_chain(builder, chain, &user);

	if (rc < 0)
		return rc;
	begin_user_part(builder);
	if (sample->fields & HWPMU_FIELD_USER_STACK)
		rc = hwp_unwind(builder->symbols, sample, user, stack, &unwound);
	if (rc < 0)
		return rc;
	if (unwound.is_unwound) {
		stack->flags |= HWPMU_STACK_UNWOUND | (unwound.is_cut ? HWPMU_STACK_CUT : 0);
		builder->lacks_innermost |= unwound.lacks_innermost;
		return 0;
	}
	if (has_call_records(sample))
		return add_call_records(builder, user);
	if (user.count) {
		/* From its marker, unless the chain has none. */
		user.entries -= user.entries > chain.entries;
		user.count = (size_t)(chain.entries + chain.count - user.entries);
		rc = add_chain(builder, user, NULL);
	} else if (!stack->count && builder->sampled) {
		rc = add_address(builder, sample->ip);
	}
	return rc < 0 ? rc : end_chain(builder);
}

/* In exec and exit a thread has no user stack any more, so none of it is missing. */
static HWP_NOINLINE int check_for_leaving(struct builder *builder)
{
	const struct hwpmu_sample *sample = builder->sample;
	struct hwp_stack *stack = builder->stack;
	uint64_t location = stack->locations[builder->user_start];
	int rc = 1;

	if ((sample->fields & HWPMU_FIELD_USER_STACK) && sample->user_stack_size &&
	    hwp_is_user_code(builder->symbols, location))
		return 0;
	if (hwp_is_user_code(builder->symbols, location))
		rc = hwp_leaves_program(builder->symbols, location);
	else
		stack->count--;
	if (rc > 0)
		stack->flags &= ~(uint32_t)HWPMU_STACK_CUT;
	return HWP_MIN(rc, 0);
}

static int build(struct builder *builder)
{
	const struct hwpmu_sample *sample = builder->sample;
	static const uint64_t no_entries[1];
	struct hwp_chain chain = { no_entries };
	struct hwp_stack *stack = builder->stack;
	int rc;

	if ((sample->fields & HWPMU_FIELD_CALLCHAIN) && sample->callchain_count)
		chain = (struct hwp_chain){ sample->callchain, sample->callchain_count };
	if (((sample->fields & HWPMU_FIELD_USER_STACK) || has_call_records(sample)) &&
	    !hwp_mode_is_foreign(builder->mode)) {
		rc = build_beyond_chain(builder, chain);
	} else {
		rc = add_chain(builder, chain, NULL);
		if (!stack->count && builder->sampled) {
			builder->symbols->locations[stack->count++] = builder->sampled;
			builder->user_start = builder->mode == HWPMU_MODE_USER ? 0 : UINT32_MAX;
		}
		if (rc == 0)
			rc = end_chain(builder);
	}
	if (rc == 0 && (stack->flags & HWPMU_STACK_CUT) && builder->user_start &&
	    builder->user_start + 1 == stack->count)
		rc = check_for_leaving(builder);
	if (rc == 0 && builder->sampled &&
	    (builder->lacks_innermost || stack->locations[0] != builder->sampled))
		rc = hwp_rewind_stack(builder->symbols, builder->sampled, builder->lacks_innermost,
				      stack);
	return rc;
}

int hwp_symbols_locate_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			     struct hwp_stack *out, struct hwpmu_error *err)
{
	struct builder builder = {
		.symbols = symbols,
		.sample = sample,
		.stack = out,
		.pid = hwp_sample_pid(sample),
		.time = hwp_sample_time(sample),
		.mode = sample->misc & HWPMU_MISC_MODE,
		.user_start = UINT32_MAX,
	};
	int rc;

	*out = (struct hwp_stack){ symbols->locations };
	if (sample->fields & HWPMU_FIELD_IP) {
		rc = hwp_symbols_locate(symbols, sample, sample->ip, symbols->locations, err);
		if (rc < 0)
			return rc;
		builder.sampled = symbols->locations[0];
	}
	if (!(sample->fields & (HWPMU_FIELD_CALLCHAIN | HWPMU_FIELD_USER_STACK)) &&
	    !has_call_records(sample)) {
		out->count = builder.sampled != 0;
		return 0;
	}
	/* The host's frames, if there are any, follow a guest's address. */
	if (hwp_mode_is_foreign(builder.mode)) {
		out->count = builder.sampled != 0;
		builder.sampled = 0;
	}
	rc = build(&builder);
	return rc < 0 ? hwp_symbols_explain(rc, err) : 0;
}
