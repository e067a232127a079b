/* Numbers, texts and errors on their way between C and Lua. */
#include <string.h>

#include "native.h"

#define HAS_INTEGERS (LUA_VERSION_NUM >= 503)
#define BOX "hwpmu.box"
#define UNBOX "hwpmu.unbox"
#define WORDING "hwpmu.wording"
#define LUAJIT_CDATA 10
/* Below this, a double holds every whole number and is the rounding of no other. */
#define EXACT_LIMIT (1ULL << 53)

#if HAS_INTEGERS
_Static_assert(sizeof(lua_Integer) == sizeof(uint64_t), "hwpmu needs a Lua with 64-bit integers");
#endif

int hwp_lua_set_boxing(lua_State *L)
{
	lua_settop(L, 2);
	lua_setfield(L, LUA_REGISTRYINDEX, UNBOX);
	lua_setfield(L, LUA_REGISTRYINDEX, BOX);
	return 0;
}

void hwp_lua_push_signed(lua_State *L, int64_t value)
{
	if (HAS_INTEGERS)
		lua_pushinteger(L, (lua_Integer)value);
	else
		lua_pushnumber(L, (lua_Number)value);
}

void hwp_lua_push_u64(lua_State *L, uint64_t value)
{
	if (HAS_INTEGERS || value < EXACT_LIMIT) {
		hwp_lua_push_signed(L, (int64_t)value);
		return;
	}
	lua_getfield(L, LUA_REGISTRYINDEX, BOX);
	lua_pushlstring(L, (const char *)&value, sizeof(value));
	lua_call(L, 1, 1);
}

static int refuse(lua_State *L, int index, const char *wanted)
{
	const char *given = luaL_typename(L, index);

	if (lua_type(L, index) == LUA_TNUMBER) {
		lua_pushvalue(L, index);
		given = lua_tostring(L, -1);
	}
	lua_pushfstring(L, "%s expected, got %s", wanted, given);
	return lua_error(L);
}

static uint64_t unbox(lua_State *L, int index)
{
	uint64_t value;

	lua_getfield(L, LUA_REGISTRYINDEX, UNBOX);
	lua_pushvalue(L, index);
	lua_call(L, 1, 1);
	memcpy(&value, lua_tostring(L, -1), sizeof(value));
	lua_pop(L, 1);
	return value;
}

/* A large float is refused: it may have been rounded on its way here. */
static bool to_integer(lua_State *L, int index, int64_t *out)
{
	lua_Number number;

	if (!HAS_INTEGERS && lua_type(L, index) == LUAJIT_CDATA) {
		*out = (int64_t)unbox(L, index);
		return true;
	}
	if (lua_type(L, index) != LUA_TNUMBER)
		return false;
#if HAS_INTEGERS
	if (lua_isinteger(L, index)) {
		*out = lua_tointeger(L, index);
		return true;
	}
#endif
	number = lua_tonumber(L, index);
	if (!(number > -(lua_Number)EXACT_LIMIT && number < (lua_Number)EXACT_LIMIT))
		return false;
	*out = (int64_t)number;
	return (lua_Number)*out == number;
}

uint64_t hwp_lua_check_u64(lua_State *L, int index)
{
	int64_t value = 0;

	if (lua_islightuserdata(L, index))
		return (uintptr_t)lua_touserdata(L, index);
	if (!to_integer(L, index, &value))
		refuse(L, index, "exact whole number");
	return (uint64_t)value;
}

int64_t hwp_lua_check_range(lua_State *L, int index, int64_t least, int64_t most)
{
	int64_t value = 0;

	if (!to_integer(L, index, &value))
		refuse(L, index, "whole number");
	if (value < least || value > most) {
		hwp_lua_push_signed(L, value < least ? least : most);
		refuse(L, index,
		       lua_pushfstring(L, "at %s %s", value < least ? "least" : "most",
				       lua_tostring(L, -1)));
	}
	return value;
}

const char *hwp_lua_check_text(lua_State *L, int index)
{
	const char *text;
	size_t length;

	if (lua_isnil(L, index))
		return NULL;
	if (lua_type(L, index) != LUA_TSTRING)
		refuse(L, index, "string");
	text = lua_tolstring(L, index, &length);
	if (strlen(text) != length) {
		lua_pushliteral(L, "string contains a NUL byte");
		lua_error(L);
	}
	return text;
}

void hwp_lua_anchor(lua_State *L, int owner)
{
#if HAS_INTEGERS
	lua_pushvalue(L, owner);
	lua_setuservalue(L, -2);
#else
	lua_createtable(L, 1, 0);
	lua_pushvalue(L, owner);
	lua_rawseti(L, -2, 1);
	lua_setfenv(L, -2);
#endif
}

int hwp_lua_error_metatable(lua_State *L)
{
	luaL_newmetatable(L, "hwpmu.Error");
	return 1;
}

int hwp_lua_set_wording(lua_State *L)
{
	lua_settop(L, 1);
	lua_setfield(L, LUA_REGISTRYINDEX, WORDING);
	return 0;
}

/* Leaves the text, with Lua's words in the place of the mentions that it has words for. */
static void push_text(lua_State *L, const struct hwpmu_error *err, enum hwpmu_error_text which)
{
	const char *text = which == HWPMU_IN_REMEDY ? err->remedy : err->message;
	size_t done = 0;

	lua_getfield(L, LUA_REGISTRYINDEX, WORDING);
	lua_pushliteral(L, "");
	for (size_t i = 0; i < sizeof(err->mentions) / sizeof(*err->mentions); i++) {
		const struct hwpmu_mention *mention = &err->mentions[i];

		if (mention->text != which)
			continue;
		lua_pushlstring(L, text + done, mention->start - done);
		lua_rawgeti(L, -3, mention->term);
		if (lua_isnil(L, -1)) {
			lua_pop(L, 1);
			lua_pushlstring(L, text + mention->start, mention->length);
		}
		lua_concat(L, 3);
		done = (size_t)mention->start + mention->length;
	}
	lua_pushstring(L, text + done);
	lua_concat(L, 2);
	lua_remove(L, -2);
}

void hwp_lua_push_error(lua_State *L, const struct hwpmu_error *err)
{
	lua_createtable(L, 0, 4);
	lua_pushinteger(L, -err->code);
	lua_setfield(L, -2, "errno");
	lua_pushstring(L, hwpmu_reason_name(err->reason));
	lua_setfield(L, -2, "reason");
	push_text(L, err, HWPMU_IN_MESSAGE);
	lua_setfield(L, -2, "message");
	push_text(L, err, HWPMU_IN_REMEDY);
	lua_setfield(L, -2, "remedy");
	hwp_lua_error_metatable(L);
	lua_setmetatable(L, -2);
}

int hwp_lua_fail(lua_State *L, const struct hwpmu_error *err)
{
	lua_pushnil(L);
	hwp_lua_push_error(L, err);
	return 2;
}
