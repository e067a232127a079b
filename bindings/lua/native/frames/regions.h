/*
 * The regions that coroutines are in. Lua tells nobody of a yield, so each sample looks which of
 * them are suspended. Until one is, the library's own log of the thread's regions is exact.
 */
#ifndef HWP_LUA_REGIONS_H
#define HWP_LUA_REGIONS_H

#include <pthread.h>
#include <stdbool.h>

#include <lua.h>

#include <hwpmu/runtime.h>

#include "core/text.h"

/* One more than the library takes, so that it can say so. */
#define HWP_LUA_MOST_NESTED 65

struct hwp_lua_region {
	struct hwp_lua_regions *owner; /* NULL once it has ended */
	struct hwp_lua_region *previous, *next;
	lua_State *coroutine; /* NULL for the main one, which can't yield */
	const char *name;
};

struct hwp_lua_regions {
	pthread_mutex_t lock;
	int pid;
	uint32_t tid; /* which last began one */
	bool has_yielded;
	struct hwp_lua_region open; /* a ring: the main coroutine's, then the rest, oldest first */
	struct hwp_text copies;
	const char *names[HWP_LUA_MOST_NESTED]; /* into `copies` */
};

void hwp_lua_regions_init(struct hwp_lua_regions *regions);
void hwp_lua_regions_free(struct hwp_lua_regions *regions);

/* Returns what region_enter() gives to Lua. */
int hwp_lua_regions_enter(lua_State *L, struct hwp_lua_regions *regions, const char *name);

/* On any thread. */
void hwp_lua_regions_give(struct hwp_lua_regions *regions, uint32_t tid, struct hwpmu_frames *out);

#endif
