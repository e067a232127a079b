/* A sample's stack as locations, and whether it reaches the start of its thread. */
#include <string.h>

#include "core/parse.h"
#include "symbol/resolver.h"

enum ending {
	ENDS_EARLY,
	ENDS_AT_ROOT,
	/* The C library's own start-up functions have names only in its debug file. */
	ENDS_UNNAMED_IN_LIBC,
};

static bool is_root_name(const char *name)
{
	static const char *const roots[] = {
		"main",		  "_start",	     "__libc_start_call_main",
		"start_thread",	  "clone",	     "clone3",
		"__clone",	  "__clone3",	     "__GI___clone",
		"__GI___clone3",  "thread_start",    "_dl_start",
		"_dl_start_user", "__start_context", "libc_start_main_stage2",
	};

	for (size_t i = 0; i < HWP_LENGTH(roots); i++)
		if (strcmp(name, roots[i]) == 0)
			return true;
	return hwp_starts_with(name, "__libc_start_main") ||
	       hwp_starts_with(name, "runtime.goexit");
}

static bool is_libc(const struct hwpmu_module *module)
{
	return hwp_starts_with(module->name, "libc.so") ||
	       hwp_starts_with(module->name, "libc-2.") ||
	       hwp_starts_with(module->name, "libpthread") ||
	       hwp_starts_with(module->name, "ld-musl");
}

static HWP_NOINLINE int learn_ending(struct hwpmu_symbols *symbols, uint64_t location)
{
	struct hwp_module *module = hwp_module_of(symbols, location);
	const struct hwp_function *function = NULL;
	enum ending ending = ENDS_EARLY;
	uint64_t address;
	int rc = hwp_binary_load(symbols, module);

	/* A lack of descriptors must not end a profile. */
	if (rc < 0)
		return rc == -ENOMEM ? rc : ENDS_AT_ROOT;
	if (hwp_binary_address(module->binary, hwp_location_offset(location), &address))
		function = hwp_functions_find(&module->binary->functions, address);
	if (function && is_root_name(function->name))
		ending = ENDS_AT_ROOT;
	else if (!function && is_libc(&module->info))
		ending = ENDS_UNNAMED_IN_LIBC;
	return hwp_map_set(&symbols->unwinder.outermost, location, ending) ? (int)ending : -ENOMEM;
}

/* 1 if a chain of frame pointers stops before the start of its thread. */
static int ends_early(struct hwpmu_symbols *symbols, const struct hwp_stack *stack)
{
	uint64_t last = stack->locations[stack->count - 1];
	const uint64_t *known = hwp_map_find(&symbols->unwinder.outermost, last);
	int ending = ENDS_EARLY;

	if (known)
		ending = (int)*known;
	else if (hwp_module_of(symbols, last)->role == HWP_ROLE_BINARY)
		ending = learn_ending(symbols, last);
	if (ending == ENDS_UNNAMED_IN_LIBC)
		return stack->count < 2 ||
		       hwp_module_of(symbols, stack->locations[stack->count - 2])->role ==
			       HWP_ROLE_KERNEL;
	return ending < 0 ? ending : ending == ENDS_EARLY;
}

/* Code without frame pointers leads the kernel to words that are no return addresses. */
static void drop_garbage(const struct hwpmu_symbols *symbols, struct hwp_stack *stack,
			 uint32_t user_start)
{
	while (stack->count > user_start + 1) {
		enum hwp_role role =
			hwp_module_of(symbols, stack->locations[stack->count - 1])->role;

		if (role != HWP_ROLE_NOWHERE && role != HWP_ROLE_KERNEL)
			return;
		stack->count--;
	}
}

static uint32_t mode_of_marker(uint64_t marker)
{
	if (marker == HWPMU_CHAIN_USER)
		return HWPMU_MODE_USER;
	return marker == HWPMU_CHAIN_KERNEL ? HWPMU_MODE_KERNEL : HWPMU_MODE_HYPERVISOR;
}

/* Appends callers up to the next marker, and steps over them. */
HWP_INLINE int add_callers(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			   const uint64_t **cursor, const uint64_t *end, struct hwp_stack *stack)
{
	uint64_t *out = symbols->locations + stack->count;
	uint64_t start = 0, length = 0, shift = 0;
	const uint64_t *at = *cursor;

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

/* Appends the chain after the sample's own address; `user_start` is where its user part starts. */
static int add_chain(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
		     bool skip_user, struct hwp_stack *stack, uint32_t *user_start)
{
	const uint64_t *at = sample->callchain, *end = at + sample->callchain_count;
	uint32_t own_mode = sample->misc & HWPMU_MISC_MODE, mode = own_mode;
	uint32_t pid = hwp_sample_pid(sample);
	uint64_t time = hwp_sample_time(sample);
	bool first = stack->count > 0;
	int rc = 0;

	while (rc == 0 && at < end && stack->count < HWP_MAX_STACK_DEPTH) {
		if (*at >= HWPMU_CHAIN_MARKER) {
			mode = mode_of_marker(*at++);
			continue;
		}
		if (hwp_mode_is_foreign(mode) || (skip_user && mode == HWPMU_MODE_USER)) {
			at++;
			continue;
		}
		if (mode == HWPMU_MODE_USER && *user_start == UINT32_MAX)
			*user_start = stack->count;
		/* The chain repeats the sample's address, or has a less precise one. */
		if (!first || (mode != own_mode && *at != sample->ip))
			rc = hwp_locate(symbols, pid, time, *at,
					&symbols->locations[stack->count++]);
		first = false;
		at++;
		if (rc == 0)
			rc = add_callers(symbols, pid, time, &at, end, stack);
	}
	return rc;
}

static int build(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
		 struct hwp_stack *stack)
{
	bool is_user = (sample->misc & HWPMU_MISC_MODE) == HWPMU_MODE_USER;
	bool unwinds = (sample->fields & HWPMU_FIELD_USER_STACK) && hwp_can_unwind(sample);
	uint32_t user_start = is_user ? 0 : UINT32_MAX;
	int rc = 0;

	if (sample->fields & HWPMU_FIELD_CALLCHAIN)
		rc = add_chain(symbols, sample, unwinds, stack, &user_start);
	if (rc == 0 && unwinds)
		return hwp_unwind(symbols, sample, stack);
	if (rc < 0 || !(sample->fields & HWPMU_FIELD_CALLCHAIN) || user_start >= stack->count)
		return rc;
	drop_garbage(symbols, stack, user_start);
	rc = ends_early(symbols, stack);
	if (rc > 0)
		stack->flags |= HWPMU_STACK_CUT;
	return HWP_MIN(rc, 0);
}

int hwp_symbols_locate_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
			     struct hwp_stack *out, struct hwpmu_error *err)
{
	int rc;

	*out = (struct hwp_stack){ symbols->locations };
	if (sample->fields & HWPMU_FIELD_IP) {
		rc = hwp_symbols_locate(symbols, sample, sample->ip, symbols->locations, err);
		if (rc < 0)
			return rc;
		out->count = 1;
	}
	if (!(sample->fields & (HWPMU_FIELD_CALLCHAIN | HWPMU_FIELD_USER_STACK)))
		return 0;
	rc = build(symbols, sample, out);
	return rc < 0 ? hwp_symbols_explain(rc, err) : 0;
}
