/*
 * Threads that start many short tasks. When a CPU goes from a thread to its child, the kernel saves
 * work by swapping their events, and the part of a period that the parent had run dies with the
 * child. A parent that works in short bursts would then never be sampled. An event that is not
 * inherited prevents the swap. It makes switches dearer, so only such threads get one.
 */
#include "stream/live/state.h"

static struct hwp_spawner *find_spawner(struct hwp_live *live, uint32_t tid)
{
	for (size_t i = 0; i < HWP_LENGTH(live->spawners); i++)
		if (live->spawners[i].tid == tid)
			return &live->spawners[i];
	return NULL;
}

static void release(struct hwp_live *live, struct hwp_spawner *spawner)
{
	if (spawner->is_shielded) {
		hwp_held_close(&spawner->shield);
		live->stream->info.descriptors--;
	}
	*spawner = (struct hwp_spawner){ 0 };
}

/* The one that has started fewest gives way. */
static void count_fork(struct hwp_live *live, uint32_t parent)
{
	struct hwp_spawner *spawner = find_spawner(live, parent);

	if (!spawner) {
		spawner = live->spawners;
		for (size_t i = 1; i < HWP_LENGTH(live->spawners); i++)
			if (live->spawners[i].forks < spawner->forks)
				spawner = &live->spawners[i];
		release(live, spawner);
		spawner->tid = parent;
	}
	spawner->forks++;
}

void hwp_live_see_task(struct hwp_live *live, const struct hwpmu_record *record)
{
	struct hwp_spawner *spawner;

	if (record->kind == HWPMU_RECORD_FORK && record->parent_tid)
		count_fork(live, record->parent_tid);
	if (record->kind == HWPMU_RECORD_EXIT && (spawner = find_spawner(live, record->tid)))
		release(live, spawner);
}

/* A refusal is no failure: what the thread then misses is counted as not sampled. */
void hwp_live_shield_spawners(struct hwp_live *live)
{
	for (size_t i = 0; i < HWP_LENGTH(live->spawners); i++) {
		struct hwp_spawner *spawner = &live->spawners[i];

		if (spawner->is_shielded || spawner->forks < HWP_MANY_TASKS ||
		    live->stream->info.descriptors >= live->descriptor_budget)
			continue;
		spawner->shield = hwp_hold_event(hwp_perf_open_dummy((int)spawner->tid));
		spawner->is_shielded = spawner->shield.fd >= 0;
		live->stream->info.descriptors += spawner->is_shielded;
		if (!spawner->is_shielded)
			release(live, spawner);
	}
}

void hwp_live_release_spawners(struct hwp_live *live)
{
	for (size_t i = 0; i < HWP_LENGTH(live->spawners); i++)
		release(live, &live->spawners[i]);
}
