/* The runtime that a profile asks for Lua's frames, in a userdata. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "frames.h"
#include "native.h"
#include "regions.h"

#define TRIES 3

struct runtime {
	struct hwpmu_runtime public;
	uint32_t tid;
	uint64_t interpreter;
	bool gives_frames;
	struct hwp_lua_regions regions;
	struct hwp_lua_reader reader;
};

static void give_lua_frames(struct runtime *runtime, const struct hwpmu_sample *sample,
			    struct hwpmu_frames *out)
{
	if (!runtime->reader.state)
		out->note =
			"there are only native frames: hwpmu reads those of Lua 5.4 and LuaJIT 2.1 "
			"on 64-bit machines, in processes whose memory it may read";
	if (!runtime->reader.state || sample->tid != runtime->tid)
		return;
	out->interpreter = runtime->interpreter;
	for (int i = 0; i < TRIES; i++) {
		out->flags = HWPMU_FRAMES_APPROXIMATE;
		hwp_peeker_begin(&runtime->reader.peeker, (int)runtime->tid);
		if (hwp_lua_walk_frames(&runtime->reader, sample, out))
			return;
		out->count = 0;
	}
}

static void answer(const struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	struct runtime *runtime = user;

	hwp_lua_regions_give(&runtime->regions, sample->tid, out);
	if (runtime->gives_frames)
		give_lua_frames(runtime, sample, out);
}

/* A build may differ from what we know, so what we read is held against what Lua says. */
static bool reads_own_frames(lua_State *L, struct runtime *runtime)
{
	struct hwpmu_origin origin = { 0 };
	struct hwpmu_sample sample = { .tid = runtime->tid, .origin = &origin };
	struct hwpmu_frame frame;
	struct hwpmu_frames read = { &frame, 1 };
	lua_Debug caller;

	give_lua_frames(runtime, &sample, &read);
	return read.count && lua_getstack(L, 1, &caller) && lua_getinfo(L, "l", &caller) &&
	       (caller.currentline <= 0 || (int)frame.line == caller.currentline);
}

/* Where Lua is linked into a larger program, folding its binary would hide the program's own code.
 */
static uint64_t find_interpreter(void)
{
	void *function = (void *)lua_gettop;
	Dl_info binary;
	const char *slash;

	if (!dladdr(function, &binary))
		return 0;
	slash = strrchr(binary.dli_fname, '/');
	return strstr(slash ? slash : binary.dli_fname, "lua") ? (uintptr_t)function : 0;
}

static int free_runtime(lua_State *L)
{
	struct runtime **runtime = lua_touserdata(L, 1);

	if (*runtime) {
		hwp_lua_regions_free(&(*runtime)->regions);
		hwp_text_free(&(*runtime)->reader.source);
	}
	free(*runtime);
	*runtime = NULL;
	return 0;
}

void hwp_lua_runtime_attach(lua_State *L, struct hwpmu_profile_opts *opts, bool gives_frames)
{
	struct runtime **holder = lua_newuserdata(L, sizeof(*holder)), *runtime;

	*holder = NULL;
	lua_newtable(L);
	lua_pushcfunction(L, free_runtime);
	lua_setfield(L, -2, "__gc");
	lua_setmetatable(L, -2);
	runtime = *holder = calloc(1, sizeof(*runtime));
	if (!runtime) {
		luaL_error(L, "not enough memory");
		return;
	}
	runtime->public = (struct hwpmu_runtime){ sizeof(runtime->public), HWPMU_RUNTIME_UNLIKELY,
						  "Lua", answer, runtime };
	opts->runtime = &runtime->public;
	hwp_lua_regions_init(&runtime->regions);
	if (!gives_frames)
		return;
	runtime->gives_frames = true;
	runtime->tid = (uint32_t)hwp_sys_gettid();
	runtime->interpreter = find_interpreter();
	hwp_peeker_begin(&runtime->reader.peeker, (int)runtime->tid);
	runtime->reader.state = hwp_lua_locate_state(L, &runtime->reader.peeker);
	if (reads_own_frames(L, runtime))
		runtime->public.flags = 0;
	else
		runtime->reader.state = 0;
}

int hwp_lua_runtime_enter(lua_State *L)
{
	struct runtime **runtime = lua_touserdata(L, 1);

	luaL_argcheck(L, runtime && *runtime, 1, "a runtime expected");
	return hwp_lua_regions_enter(L, &(*runtime)->regions, hwp_lua_check_text(L, 2));
}
