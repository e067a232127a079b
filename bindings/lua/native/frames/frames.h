/*
 * Lua's frames for a profile's samples. They are read by another thread while the state runs on,
 * through system calls that can't fault, so the interpreter needs neither a hook nor a signal.
 */
#ifndef HWP_LUA_FRAMES_H
#define HWP_LUA_FRAMES_H

#include <lua.h>

#include <hwpmu/runtime.h>

#include "core/text.h"
#include "os/peek.h"

/* LuaJIT's headers have 5.1's number. */
#define HWP_IS_LUAJIT (LUA_VERSION_NUM == 501)

struct hwp_lua_function {
	uint64_t prototype, chunk_name; /* their addresses */
	uint32_t first_line;
	uint64_t code, code_end;
	uint64_t sampled_position; /* in Lua 5.4, where a sample last found it; or 0 */
	char name[96], file[384];
};

struct hwp_lua_reader {
	struct hwp_peeker peeker;
	uint64_t state; /* the main thread; in LuaJIT, where the running one is noted */
	struct hwp_lua_function functions[1024];
	uint64_t register_votes[16]; /* in Lua 5.4, how often each pointed into running code */
	struct hwp_text source; /* of the file that was read last */
	char source_file[384];
};

/* walk_lua54.c and walk_luajit.c */

/* For hwp_lua_reader::state; 0 for a Lua whose insides we don't know. */
uint64_t hwp_lua_locate_state(lua_State *L, struct hwp_peeker *peeker);
/* False if the frames were changing, and made no sense. */
bool hwp_lua_walk_frames(struct hwp_lua_reader *reader, const struct hwpmu_sample *sample,
			 struct hwpmu_frames *out);

/* names.c */

/* `wanted` has all but the texts. NULL if they can't be read. */
const struct hwp_lua_function *hwp_lua_name_function(struct hwp_lua_reader *reader,
						     const struct hwp_lua_function *wanted);
/* Among the functions that have been named; or NULL. */
struct hwp_lua_function *hwp_lua_function_at(struct hwp_lua_reader *reader, uint64_t position);
/* False if there is no room for it. */
bool hwp_lua_add_frame(struct hwpmu_frames *out, const struct hwp_lua_function *function,
		       uint32_t line);

/* A position is that of the next instruction. */
static inline bool hwp_lua_holds(const struct hwp_lua_function *function, uint64_t position)
{
	return function && position > function->code && position <= function->code_end;
}

static inline uint32_t hwp_lua_peek_int(struct hwp_peeker *peeker, uint64_t address)
{
	uint32_t number;

	return hwp_peek(peeker, address, &number, sizeof(number)) ? number : 0;
}

static inline uint8_t hwp_lua_peek_byte(struct hwp_peeker *peeker, uint64_t address)
{
	uint8_t byte;

	return hwp_peek(peeker, address, &byte, sizeof(byte)) ? byte : 0;
}

#endif
