/* The hand-written part of hwpmu.native, for Lua 5.4 and LuaJIT alike. */
#ifndef HWP_LUA_NATIVE_H
#define HWP_LUA_NATIVE_H

#include <limits.h>
#include <stdbool.h>

#include <lauxlib.h>
#include <lua.h>

#include <hwpmu/hwpmu.h>

#include "queue.h"

/* values.c. The checks raise a Lua error, so call them before anything needs cleaning up. */

/* set_boxing(box, unbox): how LuaJIT turns eight bytes into a cdata, and back. */
int hwp_lua_set_boxing(lua_State *L);
void hwp_lua_push_u64(lua_State *L, uint64_t value);
void hwp_lua_push_signed(lua_State *L, int64_t value);
uint64_t hwp_lua_check_u64(lua_State *L, int index);
int64_t hwp_lua_check_range(lua_State *L, int index, int64_t least, int64_t most);
/* NULL for nil. */
const char *hwp_lua_check_text(lua_State *L, int index);
/* Makes the userdata on top of the stack keep the value at `owner` alive. */
void hwp_lua_anchor(lua_State *L, int owner);
int hwp_lua_error_metatable(lua_State *L);
void hwp_lua_push_error(lua_State *L, const struct hwpmu_error *err);
/* set_wording(table): Lua's words for each hwpmu_term. */
int hwp_lua_set_wording(lua_State *L);
/* Pushes nil and the error, and returns 2. */
int hwp_lua_fail(lua_State *L, const struct hwpmu_error *err);

/* walk.c: calls a Lua function for each item of a walk, and lets no error cross the library. */

typedef void (*hwp_lua_push_fn)(lua_State *L, const void *item, void *type);

struct hwp_lua_walk {
	lua_State *L;
	hwp_lua_push_fn push;
	void *type;
	const void *item;
	/* Places on the stack. `error` is 0 until there is one. */
	int function;
	int visitor;
	int error;
};

/* The caller has set `function`. */
void hwp_lua_walk_begin(lua_State *L, struct hwp_lua_walk *walk, hwp_lua_push_fn push, void *type);
int hwp_lua_walk_visit(struct hwp_lua_walk *walk, const void *item);
/* Raises the function's error, if it had one. */
void hwp_lua_walk_end(const struct hwp_lua_walk *walk);

/* log.c: holds the lines that any thread logs until Lua's own asks for them. */

/* Pushes a buffer, which must outlive the context and all that is opened from it. */
void hwp_lua_log_attach(lua_State *L, struct hwpmu_context_opts *opts);
/* log_take(buffer) gives the lines, each a digit, a text and a NUL; and how many did not fit. */
int hwp_lua_log_take(lua_State *L);

/* frames/runtime.c */

/* Pushes what tells a profile of this thread. Finalizers end the later-made profile first. */
void hwp_lua_runtime_attach(lua_State *L, struct hwpmu_profile_opts *opts, bool gives_frames);
/*
 * region_enter(runtime, name) gives a region of the running coroutine, and whether the library
 * must be told of it too; or nil and an error.
 */
int hwp_lua_runtime_enter(lua_State *L);

/* frames/regions.c */

/* region_leave(region) gives whether the library must be told too. */
int hwp_lua_region_leave(lua_State *L);

/* sample.c */

/* Pushes a table with those of the sample's numbers that are present. */
void hwp_lua_push_sample(lua_State *L, const struct hwpmu_sample *sample);
void hwp_lua_sample_free(void *sample);

#endif
