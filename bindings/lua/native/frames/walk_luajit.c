/* The frames of LuaJIT 2.1 with 64-bit references, which installs no header of its insides. */
#include "frames.h"

#if HWP_IS_LUAJIT

#include "symbol/unwind/frame.h"

#define MOST_CALLS 4096
#define MOST_GLOBAL_BYTES 640
#define POINTER_MASK (HWP_BIT(47) - 1)
#define SLOT UINT64_C(8)

enum {
	OBJECT_TYPE = 9,
	STATE_GLOBAL = 16,
	STATE_BASE = 32,
	STATE_STACK_END = 48,
	STATE_STACK = 56,
	STATE_NATIVE_FRAME = 80,
	/* After the running coroutine, in the global state. */
	TRACE_BASE = 8,
	FUNCTION_BUILTIN = 10,
	FUNCTION_CODE = 32,
	PROTOTYPE_INSTRUCTIONS = 12,
	PROTOTYPE_SOURCE = 64,
	PROTOTYPE_FIRST_LINE = 72,
	PROTOTYPE_LINE_COUNT = 76,
	PROTOTYPE_LINES = 80,
	PROTOTYPE_BYTES = 104,
	STRING_TEXT = 24,
	INSTRUCTION_BYTES = 4,
};

enum {
	TYPE_PROTOTYPE = 7,
	TYPE_FUNCTION = 8,
	LINK_CONTINUATION = 2,
	LINK_VARARG = 3,
};

/* The interpreter's registers in perf's numbering, and where it saves its position for a call. */
#if defined(__aarch64__)
enum {
	BASE_REGISTER = 19,
	POSITION_REGISTER = 21,
	SAVED_POSITION = 8,
};
#else
enum {
	BASE_REGISTER = 3,
	POSITION_REGISTER = 1,
	SAVED_POSITION = 24,
};
#endif

static int search_global_state(lua_State *L)
{
	struct hwp_peeker *peeker = lua_touserdata(L, 1);
	uint64_t *found = lua_touserdata(L, 2);
	uint64_t global = hwp_peek_word(peeker, (uintptr_t)L + STATE_GLOBAL);

	/* From the end, since the collector's lists come first, and may hold it too. */
	for (uint64_t at = MOST_GLOBAL_BYTES; global && at && !*found; at -= SLOT)
		if (hwp_peek_word(peeker, global + at) == (uintptr_t)L &&
		    !hwp_peek_word(peeker, global + at + TRACE_BASE))
			*found = global + at;
	return 0;
}

/* Versions differ in where they note the running coroutine, so a new one looks for itself. */
uint64_t hwp_lua_locate_state(lua_State *L, struct hwp_peeker *peeker)
{
	lua_State *coroutine = lua_newthread(L);
	uint64_t found = 0;

	lua_pushcfunction(coroutine, search_global_state);
	lua_pushlightuserdata(coroutine, peeker);
	lua_pushlightuserdata(coroutine, &found);
	lua_resume(coroutine, 2);
	lua_pop(L, 1);
	/* A call in the caller's coroutine notes that one again. */
	lua_pushcfunction(L, lua_gettop);
	lua_call(L, 0, 0);
	return found;
}

/* False if there is no function below this base. One that is not Lua's gives NULL. */
static bool find_function(struct hwp_lua_reader *reader, uint64_t base,
			  const struct hwp_lua_function **out)
{
	struct hwp_peeker *peeker = &reader->peeker;
	uint64_t function = hwp_peek_word(peeker, base - 2 * SLOT) & POINTER_MASK;
	struct hwp_lua_function wanted = { 0 };

	*out = NULL;
	if (hwp_lua_peek_byte(peeker, function + OBJECT_TYPE) != TYPE_FUNCTION)
		return false;
	if (hwp_lua_peek_byte(peeker, function + FUNCTION_BUILTIN))
		return true;
	wanted.code = hwp_peek_word(peeker, function + FUNCTION_CODE);
	wanted.prototype = wanted.code - PROTOTYPE_BYTES;
	if (hwp_lua_peek_byte(peeker, wanted.prototype + OBJECT_TYPE) != TYPE_PROTOTYPE)
		return false;
	wanted.chunk_name =
		hwp_peek_word(peeker, wanted.prototype + PROTOTYPE_SOURCE) + STRING_TEXT;
	wanted.first_line = hwp_lua_peek_int(peeker, wanted.prototype + PROTOTYPE_FIRST_LINE);
	wanted.code_end =
		wanted.code +
		(uint64_t)INSTRUCTION_BYTES *
			hwp_lua_peek_int(peeker, wanted.prototype + PROTOTYPE_INSTRUCTIONS);
	/* Built-in functions that are written in Lua have no lines. */
	if (wanted.first_line == UINT32_MAX)
		return true;
	*out = hwp_lua_name_function(reader, &wanted);
	return *out;
}

/* The first instruction has no entry. */
static uint32_t line_at(struct hwp_peeker *peeker, const struct hwp_lua_function *function,
			uint64_t position)
{
	uint64_t lines = hwp_peek_word(peeker, function->prototype + PROTOTYPE_LINES);
	uint32_t count = hwp_lua_peek_int(peeker, function->prototype + PROTOTYPE_LINE_COUNT);
	uint64_t index = (position - function->code) / INSTRUCTION_BYTES - 2;
	uint16_t two = 0;

	if (!lines || !hwp_lua_holds(function, position - INSTRUCTION_BYTES) ||
	    !hwp_lua_holds(function, position))
		return function->first_line;
	if (count <= UINT8_MAX)
		return function->first_line + hwp_lua_peek_byte(peeker, lines + index);
	if (count > UINT16_MAX)
		return function->first_line + hwp_lua_peek_int(peeker, lines + 4 * index);
	hwp_peek(peeker, lines + 2 * index, &two, sizeof(two));
	return function->first_line + two;
}

struct cursor {
	uint64_t base, position;
	bool is_repeat; /* a function with variable arguments has two frames */
};

static struct cursor caller_of(struct hwp_peeker *peeker, struct cursor at)
{
	uint64_t link = hwp_peek_word(peeker, at.base - SLOT);
	uint64_t kind = link % SLOT;

	/* A Lua caller's link is its position, and its call tells how far up the callee lies. */
	if (link % INSTRUCTION_BYTES == 0) {
		uint64_t slots = hwp_lua_peek_int(peeker, link - INSTRUCTION_BYTES) >> 8 & 0xff;

		return (struct cursor){ at.base - (slots + 2) * SLOT, link };
	}
	return (struct cursor){ at.base - (link - kind),
				kind == LINK_CONTINUATION
					? hwp_peek_word(peeker, at.base - 3 * SLOT)
					: 0,
				kind == LINK_VARARG };
}

/* The interpreter keeps its base and position in registers, and saves them only for some calls. */
static struct cursor find_innermost(struct hwp_lua_reader *reader,
				    const struct hwpmu_sample *sample, uint64_t state,
				    struct hwpmu_frames *out)
{
	struct hwp_peeker *peeker = &reader->peeker;
	uint64_t native = hwp_peek_word(peeker, state + STATE_NATIVE_FRAME) & ~UINT64_C(3);
	const struct hwp_lua_function *function;
	struct cursor at = { 0 };

	if (hwp_user_register(sample, BASE_REGISTER, &at.base) &&
	    hwp_user_register(sample, POSITION_REGISTER, &at.position) &&
	    at.base > hwp_peek_word(peeker, state + STATE_STACK) &&
	    at.base < hwp_peek_word(peeker, state + STATE_STACK_END)) {
		bool has_function = find_function(reader, at.base, &function);

		if (hwp_lua_holds(function, at.position))
			return at;
		/* A short function has returned by now, but its position still names it. */
		function = has_function ? hwp_lua_function_at(reader, at.position) : NULL;
		if (function) {
			hwp_lua_add_frame(out, function, line_at(peeker, function, at.position));
			at.is_repeat = true;
			return at;
		}
	}
	at = (struct cursor){ hwp_peek_word(peeker, reader->state + TRACE_BASE) };
	if (at.base)
		return at;
	return (struct cursor){ hwp_peek_word(peeker, state + STATE_BASE),
				hwp_peek_word(peeker, native + SAVED_POSITION) };
}

bool hwp_lua_walk_frames(struct hwp_lua_reader *reader, const struct hwpmu_sample *sample,
			 struct hwpmu_frames *out)
{
	struct hwp_peeker *peeker = &reader->peeker;
	uint64_t state = hwp_peek_word(peeker, reader->state);
	uint64_t bottom = hwp_peek_word(peeker, state + STATE_STACK) + 2 * SLOT;
	struct cursor at = find_innermost(reader, sample, state, out);

	for (int i = 0; at.base > bottom && i < MOST_CALLS; i++) {
		const struct hwp_lua_function *function;

		if (!find_function(reader, at.base, &function))
			return false;
		if (function && !at.is_repeat &&
		    !hwp_lua_add_frame(out, function, line_at(peeker, function, at.position)))
			break;
		at = caller_of(peeker, at);
	}
	return true;
}

#endif
