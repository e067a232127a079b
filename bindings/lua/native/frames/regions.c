#include "regions.h"

#include "frames.h"
#include "native.h"
#include "profile/collect/regions.h"

#define METATABLE "hwpmu.Region"

void hwp_lua_regions_init(struct hwp_lua_regions *regions)
{
	*regions = (struct hwp_lua_regions){ PTHREAD_MUTEX_INITIALIZER, hwp_sys_getpid() };
	regions->open.previous = regions->open.next = &regions->open;
}

void hwp_lua_regions_free(struct hwp_lua_regions *regions)
{
	for (struct hwp_lua_region *at = regions->open.next; at != &regions->open; at = at->next)
		at->owner = NULL;
	hwp_text_free(&regions->copies);
}

/* A forked child has no reader, and may have inherited the lock from one. */
static void lock(struct hwp_lua_regions *regions)
{
	if (regions->pid != hwp_sys_getpid())
		regions->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&regions->lock);
}

/* Each of Lua's calls here reads one field of the coroutine, so another thread may make them. */
static bool is_running(const struct hwp_lua_region *region)
{
	lua_Debug call;

	if (!region->coroutine)
		return true;
	/* coroutine.close() leaves no status, and no calls. LuaJIT has no such function. */
	return lua_status(region->coroutine) == 0 &&
	       (HWP_IS_LUAJIT || lua_getstack(region->coroutine, 0, &call));
}

static bool has_yielded(struct hwp_lua_regions *regions)
{
	for (const struct hwp_lua_region *at = regions->open.next;
	     !regions->has_yielded && at != &regions->open; at = at->next)
		regions->has_yielded = !is_running(at);
	return regions->has_yielded;
}

/* It is the finalizer too, for a coroutine that is never resumed. */
int hwp_lua_region_leave(lua_State *L)
{
	struct hwp_lua_region *region = lua_touserdata(L, 1);
	struct hwp_lua_regions *regions = region ? region->owner : NULL;

	if (!regions)
		return 0;
	lock(regions);
	lua_pushboolean(L, !has_yielded(regions));
	region->previous->next = region->next;
	region->next->previous = region->previous;
	region->owner = NULL;
	pthread_mutex_unlock(&regions->lock);
	return 1;
}

/* It keeps its coroutine until it is finalized. */
static struct hwp_lua_region *push_region(lua_State *L, const char *name)
{
	size_t name_bytes = strlen(name) + 1;
	bool is_main = lua_pushthread(L);
	struct hwp_lua_region *region = lua_newuserdata(L, sizeof(*region) + name_bytes);

	*region = (struct hwp_lua_region){ .coroutine = is_main ? NULL : L,
					   .name = memcpy(region + 1, name, name_bytes) };
	hwp_lua_anchor(L, lua_gettop(L) - 1);
	if (luaL_newmetatable(L, METATABLE)) {
		lua_pushcfunction(L, hwp_lua_region_leave);
		lua_setfield(L, -2, "__gc");
	}
	lua_setmetatable(L, -2);
	return region;
}

static void link_region(struct hwp_lua_regions *regions, struct hwp_lua_region *region)
{
	struct hwp_lua_region *next = region->coroutine ? &regions->open : regions->open.next;

	while (next != &regions->open && !next->coroutine)
		next = next->next;
	region->owner = regions;
	region->next = next;
	region->previous = next->previous;
	next->previous->next = region;
	next->previous = region;
}

int hwp_lua_regions_enter(lua_State *L, struct hwp_lua_regions *regions, const char *name)
{
	struct hwp_lua_region *region;
	struct hwpmu_error err;

	if (hwp_regions_check_name(name, &err) < 0)
		return hwp_lua_fail(L, &err);
	region = push_region(L, name);
	lock(regions);
	link_region(regions, region);
	regions->tid = (uint32_t)hwp_sys_gettid();
	lua_pushboolean(L, !has_yielded(regions));
	pthread_mutex_unlock(&regions->lock);
	return 2;
}

/* The regions may end before the library has read their names. */
static uint32_t copy_running(struct hwp_lua_regions *regions)
{
	uint32_t count = 0;

	regions->copies.length = 0;
	regions->copies.failed = false;
	for (const struct hwp_lua_region *at = regions->open.next;
	     at != &regions->open && count < HWP_LUA_MOST_NESTED; at = at->next)
		if (is_running(at)) {
			hwp_text_add(&regions->copies, at->name, strlen(at->name) + 1);
			count++;
		}
	return regions->copies.failed ? 0 : count;
}

void hwp_lua_regions_give(struct hwp_lua_regions *regions, uint32_t tid, struct hwpmu_frames *out)
{
	const char *name;

	pthread_mutex_lock(&regions->lock);
	if (tid == regions->tid && has_yielded(regions)) {
		out->regions = regions->names;
		out->region_count = copy_running(regions);
		out->flags = HWPMU_FRAMES_APPROXIMATE;
		out->note = "regions are approximate, since a coroutine has yielded inside one: "
			    "they were read a moment after each sample";
	}
	pthread_mutex_unlock(&regions->lock);
	name = regions->copies.data;
	for (uint32_t i = 0; i < out->region_count; i++, name += strlen(name) + 1)
		regions->names[i] = name;
}
