/*
 * IBS and PEBS give the address of an instruction, and the stack of an interrupt that came a little
 * later. Functions may have returned meanwhile, and others been called. Their code shows which.
 */
#include "hardware/unit.h"
#include "symbol/unwind/code.h"
#include "symbol/unwind/walk.h"

/* How many calls may have been made meanwhile. */
#define MAX_NEW_FRAMES 12
#define MAX_SEARCHED_EXITS 64
/* Where nothing is known of functions, addresses this close count as in the same one. */
#define NEAR_BYTES 256

/* The sampled function goes on top of the frames from `kept` on. */
struct graft {
	bool is_found;
	uint32_t kept;
	uint64_t site; /* replaces the first kept location, unless it is 0 */
	uint64_t between; /* a function that has also returned, or 0 */
};

struct rewind {
	struct hwpmu_symbols *symbols;
	uint64_t sampled;
	struct hwp_body *body; /* of the sampled function */
	struct hwp_body *frames[MAX_NEW_FRAMES];
	uint32_t count;
	struct graft graft;
};

/* Of several calls, the last before `location` is likeliest. 0 if there is none. */
static uint64_t find_call(const struct hwp_body *from, uint64_t location, const struct hwp_body *to)
{
	uint64_t site = 0;

	for (size_t i = 0; from && i < from->exit_count; i++)
		if (from->exits[i].is_call && hwp_body_holds(to, from->exits[i].to) &&
		    (!site || from->exits[i].from <= location))
			site = from->exits[i].from;
	return site;
}

static bool is_same_function(const struct rewind *rewind, const struct hwp_body *body,
			     uint64_t location)
{
	if (!body && !rewind->body)
		return location - rewind->sampled + NEAR_BYTES < 2 * NEAR_BYTES;
	return hwp_body_holds(rewind->body, location);
}

static int read_body(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_body **out)
{
	int rc = hwp_body_at(symbols, location, out);

	return rc < 0 ? rc : hwp_body_read(symbols, *out);
}

/* Looks for the innermost frame that is the sampled function, or calls it. */
static int find_near_relative(struct rewind *rewind, const struct hwp_stack *stack)
{
	struct hwpmu_symbols *symbols = rewind->symbols;
	bool is_user = hwp_is_user_code(symbols, rewind->sampled);

	for (uint32_t i = 0; i < HWP_MIN(stack->count, MAX_NEW_FRAMES); i++) {
		uint64_t location = stack->locations[i], site;
		struct hwp_call call = { HWP_CALL_UNKNOWN };
		struct hwp_body *body;
		int rc;

		if (i && hwp_is_user_code(symbols, location) != is_user)
			break;
		rc = read_body(symbols, location, &body);
		if (rc == 0 && i + 1 < stack->count)
			rc = hwp_call_at(symbols, stack->locations[i + 1], &call);
		if (rc < 0)
			return rc;
		rewind->frames[rewind->count++] = body;
		site = find_call(body, location, rewind->body);
		if (is_same_function(rewind, body, location) ||
		    (call.kind == HWP_CALL_DIRECT && hwp_body_holds(rewind->body, call.target)) ||
		    (!site && (hwp_body_jumps_to(body, rewind->body) ||
			       hwp_body_jumps_to(rewind->body, body))))
			rewind->graft = (struct graft){ true, i + 1 };
		else if (site)
			rewind->graft = (struct graft){ true, i, site };
		if (rewind->graft.is_found)
			break;
	}
	return 0;
}

/* Looks for a callee of a frame that calls the sampled function, or jumps to it. */
static int find_through_callee(struct rewind *rewind, uint32_t frame)
{
	const struct hwp_body *from = rewind->frames[frame];

	if (!from || hwp_location_module(from->start) != hwp_location_module(rewind->sampled))
		return 0;
	for (size_t i = 0; i < HWP_MIN(from->exit_count, MAX_SEARCHED_EXITS); i++) {
		const struct hwp_exit *exit = &from->exits[i];
		struct hwp_body *callee = NULL;
		int rc = exit->is_call ? read_body(rewind->symbols, exit->to, &callee) : 0;
		uint64_t between = find_call(callee, UINT64_MAX, rewind->body);

		if (rc < 0)
			return rc;
		if (between || hwp_body_jumps_to(callee, rewind->body)) {
			rewind->graft = (struct graft){ true, frame, exit->from, between };
			break;
		}
	}
	return 0;
}

/* 1 if the function has a call whose target its code does not show. */
static int has_open_call(const struct rewind *rewind, const struct hwp_body *body)
{
	if (!body || !body->is_read || body->calls_indirectly)
		return 1;
	for (size_t i = 0; i < body->exit_count; i++) {
		struct hwp_call call;
		int rc = hwp_call_at(rewind->symbols, body->exits[i].from, &call);

		if (rc < 0 || call.kind == HWP_CALL_STUB)
			return rc < 0 ? rc : 1;
	}
	return 0;
}

/* Tries the two innermost frames, as it is rare for more to be new. */
static int find_far_relative(struct rewind *rewind)
{
	uint32_t count = HWP_MIN(rewind->count, 2);
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && !rewind->graft.is_found && i < count; i++)
		rc = find_through_callee(rewind, i);
	for (uint32_t i = 0; rc == 0 && !rewind->graft.is_found && i < count; i++) {
		rc = has_open_call(rewind, rewind->frames[i]);
		rewind->graft = (struct graft){ rc > 0, i };
	}
	if (rc == 0 && !rewind->graft.is_found)
		rewind->graft.kept = count > 1 && !hwp_body_has_calls(rewind->frames[0]);
	return HWP_MIN(rc, 0);
}

static void apply_graft(const struct rewind *rewind, struct hwp_stack *stack)
{
	const struct graft *graft = &rewind->graft;
	uint64_t *locations = rewind->symbols->locations;
	uint32_t added = graft->between ? 2 : 1, count = stack->count - graft->kept;

	if (count > HWP_MAX_STACK_DEPTH - added) {
		count = HWP_MAX_STACK_DEPTH - added;
		stack->flags |= HWPMU_STACK_CUT;
	}
	memmove(locations + added, locations + graft->kept, count * sizeof(*locations));
	if (graft->site)
		locations[added] = graft->site;
	locations[added - 1] = graft->between;
	locations[0] = rewind->sampled;
	stack->count = added + count;
}

/* 1 if the call in the next frame shows that the interrupt came in another function. */
static int find_innermost(struct rewind *rewind, struct hwp_stack *stack)
{
	uint64_t *locations = rewind->symbols->locations;
	struct hwp_call call;
	int rc = stack->count > 1 ? hwp_call_at(rewind->symbols, locations[1], &call) : 0;

	if (rc < 0 || stack->count < 2 || !call.target)
		return rc;
	if (call.kind == HWP_CALL_DIRECT)
		rc = hwp_call_may_reach(rewind->symbols, &call, rewind->sampled);
	else
		rc = !hwp_body_holds(rewind->body, locations[1]);
	if (rc == 0)
		locations[0] = call.target;
	return rc < 0 ? rc : !rc;
}

int hwp_rewind_stack(struct hwpmu_symbols *symbols, uint64_t sampled, bool lacks_innermost,
		     struct hwp_stack *stack)
{
	struct rewind rewind = { symbols, sampled };
	int rc;

	if (lacks_innermost)
		symbols->locations[0] = sampled;
	if (lacks_innermost && hwp_module_of(symbols, sampled)->backing != HWP_BACKED_BY_BINARY)
		return 0;
	rc = hwp_body_at(symbols, sampled, &rewind.body);
	if (rc < 0 || (lacks_innermost && (rc = find_innermost(&rewind, stack)) <= 0))
		return rc;
	if (hwp_body_holds(rewind.body, stack->locations[0])) {
		symbols->locations[0] = sampled;
		return 0;
	}
	rc = hwp_body_read(symbols, rewind.body);
	if (rc == 0)
		rc = find_near_relative(&rewind, stack);
	if (rc == 0 && !rewind.graft.is_found)
		rc = find_far_relative(&rewind);
	if (rc == 0)
		apply_graft(&rewind, stack);
	return rc;
}

enum hwp_stack_timing hwp_learn_stack_timing(struct hwp_unwinder *unwinder,
					     const struct hwpmu_origin *origin)
{
	bool is_late = hwp_pmu_has_quirk(origin->pmu, HWP_QUIRK_LATE_STACK);
	enum hwp_stack_timing timing = is_late ? HWP_STACK_LATE : HWP_STACK_ON_TIME;

	unwinder->timings[origin->index % HWP_MAX_ORIGINS] = (uint8_t)timing;
	return timing;
}
