/* The frames of Lua 5.4. It installs no header of its insides, so these are its offsets. */
#include "frames.h"

#if !HWP_IS_LUAJIT

#include "symbol/unwind/frame.h"

#define MOST_COROUTINES 32
#define MOST_CALLS 4096
#define MOST_INSTRUCTIONS (1 << 20)

/* The registers that last through a call, in perf's numbering. */
#if defined(__aarch64__)
static const uint8_t lasting_registers[] = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 };
#else
static const uint8_t lasting_registers[] = { 1, 6, 20, 21, 22, 23 };
#endif

enum {
	OBJECT_TAG = 8,
	STATE_STATUS = 10,
	STATE_CALL = 32,
	CALL_FUNCTION = 0,
	CALL_PREVIOUS = 16,
	CALL_POSITION = 32,
	VALUE_TAG = 8,
	VALUE_BYTES = 16,
	CLOSURE_PROTOTYPE = 24,
	CLOSURE_FIRST_VALUE = 32,
	PROTOTYPE_INSTRUCTIONS = 24,
	PROTOTYPE_FIRST_LINE = 44,
	PROTOTYPE_CODE = 64,
	PROTOTYPE_LINE_STEPS = 88,
	PROTOTYPE_WHOLE_LINES = 96,
	PROTOTYPE_SOURCE = 112,
	STRING_TEXT = 24,
	INSTRUCTION_BYTES = 4,
	WHOLE_LINE_BYTES = 8,
	WHOLE_LINE_NUMBER = 4,
};

enum {
	TAG_PROTOTYPE = 0x0a,
	TAG_LUA_CLOSURE = 0x46,
	TAG_C_CLOSURE = 0x66,
	TAG_COROUTINE = 0x48,
	STEP_TO_WHOLE_LINE = 0x80,
};

uint64_t hwp_lua_locate_state(lua_State *L, struct hwp_peeker *peeker)
{
	uint64_t main;

	(void)peeker;
	lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
	main = (uintptr_t)lua_tothread(L, -1);
	lua_pop(L, 1);
	return LUA_VERSION_NUM == 504 && sizeof(void *) == 8 ? main : 0;
}

static uint64_t object_in(struct hwp_peeker *peeker, uint64_t value, uint8_t tag)
{
	return hwp_lua_peek_byte(peeker, value + VALUE_TAG) == tag ? hwp_peek_word(peeker, value)
								   : 0;
}

/* coroutine.resume has it as its first argument, and a wrapper as its first upvalue. */
static uint64_t coroutine_resumed_by(struct hwp_peeker *peeker, uint64_t state)
{
	uint64_t call = hwp_peek_word(peeker, state + STATE_CALL);
	uint64_t function = hwp_peek_word(peeker, call + CALL_FUNCTION);
	uint64_t wrapper = object_in(peeker, function, TAG_C_CLOSURE), found;

	if (object_in(peeker, function, TAG_LUA_CLOSURE))
		return 0;
	found = object_in(peeker, wrapper ? wrapper + CLOSURE_FIRST_VALUE : function + VALUE_BYTES,
			  TAG_COROUTINE);
	return found && hwp_lua_peek_byte(peeker, found + STATE_STATUS) == LUA_OK ? found : 0;
}

static uint32_t line_at(struct hwp_peeker *peeker, const struct hwp_lua_function *function,
			uint64_t position)
{
	uint64_t steps = hwp_peek_word(peeker, function->prototype + PROTOTYPE_LINE_STEPS);
	uint64_t whole = hwp_peek_word(peeker, function->prototype + PROTOTYPE_WHOLE_LINES);
	uint64_t count = (position - function->code) / INSTRUCTION_BYTES;
	uint32_t line = function->first_line;

	if (!steps || position > function->code_end || count > MOST_INSTRUCTIONS)
		return line;
	for (uint64_t i = 0; i < HWP_MAX(count, 1); i++) {
		uint8_t step = hwp_lua_peek_byte(peeker, steps + i);

		if (step != STEP_TO_WHOLE_LINE) {
			line += (uint32_t)(int8_t)step;
			continue;
		}
		line = hwp_lua_peek_int(peeker, whole + WHOLE_LINE_NUMBER);
		whole += WHOLE_LINE_BYTES;
	}
	return line;
}

static const struct hwp_lua_function *function_of(struct hwp_lua_reader *reader, uint64_t closure)
{
	struct hwp_peeker *peeker = &reader->peeker;
	uint64_t prototype = hwp_peek_word(peeker, closure + CLOSURE_PROTOTYPE);
	uint64_t source = hwp_peek_word(peeker, prototype + PROTOTYPE_SOURCE);
	struct hwp_lua_function wanted = {
		.prototype = prototype,
		/* A stripped function has no source. The byte here is no mark of a file's name. */
		.chunk_name = source ? source + STRING_TEXT : prototype + OBJECT_TAG,
		.first_line = hwp_lua_peek_int(peeker, prototype + PROTOTYPE_FIRST_LINE),
		.code = hwp_peek_word(peeker, prototype + PROTOTYPE_CODE),
	};

	if (hwp_lua_peek_byte(peeker, prototype + OBJECT_TAG) != TAG_PROTOTYPE)
		return NULL;
	wanted.code_end =
		wanted.code + (uint64_t)INSTRUCTION_BYTES *
				      hwp_lua_peek_int(peeker, prototype + PROTOTYPE_INSTRUCTIONS);
	return hwp_lua_name_function(reader, &wanted);
}

/* The compiler chose the register for the position, so it is the one that mostly points to code. */
static uint64_t position_in_register(struct hwp_lua_reader *reader,
				     const struct hwpmu_sample *sample,
				     const struct hwp_lua_function *running)
{
	uint64_t position = 0, most_votes = 0, value;

	for (size_t i = 0; i < HWP_LENGTH(lasting_registers); i++) {
		if (!hwp_user_register(sample, lasting_registers[i], &value))
			continue;
		reader->register_votes[i] += hwp_lua_holds(running, value);
		if (reader->register_votes[i] > most_votes) {
			most_votes = reader->register_votes[i];
			position = value;
		}
	}
	return position;
}

/* The interpreter saves its position only for calls and for steps that can fail. */
static uint64_t innermost_position(struct hwp_lua_reader *reader, const struct hwpmu_sample *sample,
				   const struct hwp_lua_function *running, uint64_t saved)
{
	uint64_t position = position_in_register(reader, sample, running);
	struct hwp_lua_function *sampled = hwp_lua_holds(running, position)
						   ? &reader->functions[running - reader->functions]
						   : hwp_lua_function_at(reader, position);

	if (!sampled)
		return saved;
	sampled->sampled_position = position;
	/* If another function runs by now, its own last sample is as good as this one. */
	return running->sampled_position ? running->sampled_position : saved;
}

static bool walk_coroutine(struct hwp_lua_reader *reader, const struct hwpmu_sample *sample,
			   uint64_t state, struct hwpmu_frames *out)
{
	struct hwp_peeker *peeker = &reader->peeker;
	uint64_t call = hwp_peek_word(peeker, state + STATE_CALL);

	for (int i = 0; call && i < MOST_CALLS; i++) {
		uint64_t slot = hwp_peek_word(peeker, call + CALL_FUNCTION);
		uint64_t position = hwp_peek_word(peeker, call + CALL_POSITION);
		uint64_t closure = object_in(peeker, slot, TAG_LUA_CLOSURE);
		const struct hwp_lua_function *function =
			closure ? function_of(reader, closure) : NULL;

		call = hwp_peek_word(peeker, call + CALL_PREVIOUS);
		if (closure && !function)
			return false;
		if (function && !out->count)
			position = innermost_position(reader, sample, function, position);
		if (function &&
		    !hwp_lua_add_frame(out, function, line_at(peeker, function, position)))
			break;
	}
	return true;
}

static bool is_among(const uint64_t *states, size_t count, uint64_t state)
{
	while (count && states[count - 1] != state)
		count--;
	return count;
}

bool hwp_lua_walk_frames(struct hwp_lua_reader *reader, const struct hwpmu_sample *sample,
			 struct hwpmu_frames *out)
{
	uint64_t states[MOST_COROUTINES], next = reader->state;
	size_t count = 0;

	while (next && count < MOST_COROUTINES && !is_among(states, count, next)) {
		states[count++] = next;
		next = coroutine_resumed_by(&reader->peeker, next);
	}
	while (count)
		if (!walk_coroutine(reader, sample, states[--count], out))
			return false;
	return true;
}

#endif
