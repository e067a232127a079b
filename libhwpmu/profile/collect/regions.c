#include "profile/collect/regions.h"

#include "core/search.h"
#include "os/sys.h"
#include "os/sys_task.h"

#define MAX_DEPTH 64
#define MAX_REGIONS 65536
#define MAX_NAME 1024
#define MOVES_BETWEEN_TRIMS 16384
/* A sample reaches its ring a little after its time. */
#define LATE_SAMPLE_NS (10 * UINT64_C(1000000))

struct path_key {
	uint32_t parent;
	uint32_t name;
};

struct move {
	uint64_t time;
	uint32_t region;
};

struct hwp_thread_moves {
	uint32_t tid;
	uint32_t depth;
	/* It has room for the ends of all open regions, so that ending one can't fail. */
	HWP_ARRAY(struct move) moves;
};

void hwp_regions_init(struct hwp_regions *regions)
{
	*regions = (struct hwp_regions){ .lock = PTHREAD_MUTEX_INITIALIZER,
					 .pid = (uint32_t)hwp_sys_getpid() };
}

void hwp_regions_free(struct hwp_regions *regions)
{
	for (size_t i = 0; i < regions->threads.count; i++)
		HWP_ARRAY_FREE(&regions->threads.items[i].moves);
	HWP_ARRAY_FREE(&regions->threads);
	hwp_map_free(&regions->thread_index);
	hwp_intern_clear(&regions->names);
	hwp_intern_clear(&regions->paths);
}

static struct hwp_thread_moves *find_thread(struct hwp_regions *regions, uint32_t tid)
{
	uint64_t *index = hwp_map_find(&regions->thread_index, tid);

	return index ? &regions->threads.items[*index] : NULL;
}

static struct hwp_thread_moves *add_thread(struct hwp_regions *regions, uint32_t tid)
{
	struct hwp_thread_moves *thread = find_thread(regions, tid);
	size_t index = regions->threads.count;

	if (thread)
		return thread;
	if (!HWP_RESERVE(&regions->threads, index + 1) ||
	    !hwp_map_set(&regions->thread_index, tid, index))
		return NULL;
	regions->threads.items[regions->threads.count++] = (struct hwp_thread_moves){ .tid = tid };
	return &regions->threads.items[index];
}

static uint32_t current_region(const struct hwp_thread_moves *thread)
{
	return thread->depth ? thread->moves.items[thread->moves.count - 1].region
			     : HWP_REGION_NONE;
}

static int log_move(struct hwp_regions *regions, struct hwp_thread_moves *thread, uint32_t region,
		    uint64_t time)
{
	thread->moves.items[thread->moves.count++] = (struct move){ time, region };
	return ++regions->recent_moves >= MOVES_BETWEEN_TRIMS;
}

/* Returns the region's id. */
static int find_region(struct hwp_regions *regions, uint32_t parent, const char *name,
		       struct hwpmu_error *err)
{
	struct path_key key = { parent, hwp_intern_find(&regions->names, name, strlen(name) + 1) };
	uint32_t id = hwp_intern_find(&regions->paths, &key, sizeof(key));

	if (id != HWP_NO_ID)
		return (int)id + 1;
	/* A recording has those from between all the resets of its profile. */
	if (hwp_intern_count(&regions->paths) == MAX_REGIONS && regions->threads.count) {
		hwp_error_set(err, -E2BIG, HWPMU_REASON_LIMIT,
			      "no room for the region \"%s\": a profile holds %d", name,
			      MAX_REGIONS);
		hwp_remedy(err, "Use fewer names, or take a snapshot with a reset now and then.");
		return -E2BIG;
	}
	key.name = hwp_intern_string(&regions->names, name);
	if (key.name != HWP_NO_ID)
		id = hwp_intern_add(&regions->paths, &key, sizeof(key));
	return id == HWP_NO_ID ? hwp_fail_memory(err) : (int)id + 1;
}

static int refuse_depth(const char *name, struct hwpmu_error *err)
{
	hwp_error_set(err, -E2BIG, HWPMU_REASON_LIMIT,
		      "the region \"%s\" would be nested more than %d deep", name, MAX_DEPTH);
	hwp_remedy(err, "End each region that the thread begins.");
	return -E2BIG;
}

static int enter(struct hwp_regions *regions, uint32_t tid, const char *name,
		 struct hwpmu_error *err)
{
	struct hwp_thread_moves *thread = add_thread(regions, tid);
	int region;

	if (!thread || !HWP_RESERVE(&thread->moves, thread->moves.count + thread->depth + 2))
		return hwp_fail_memory(err);
	if (thread->depth == MAX_DEPTH)
		return refuse_depth(name, err);
	region = find_region(regions, current_region(thread), name, err);
	if (region < 0)
		return region;
	thread->depth++;
	atomic_store(&regions->used, true);
	return log_move(regions, thread, (uint32_t)region, hwp_sys_now());
}

int hwp_regions_check_name(const char *name, struct hwpmu_error *err)
{
	if (!name || !*name)
		return hwp_fail_input(err, "a region needs a name");
	if (strnlen(name, MAX_NAME + 1) > MAX_NAME)
		return hwp_fail_limit(err, "a region's name may have %d bytes", MAX_NAME);
	return 0;
}

int hwp_regions_begin(struct hwp_regions *regions, const char *name, struct hwpmu_error *err)
{
	uint32_t tid = (uint32_t)hwp_sys_gettid();
	int rc = hwp_regions_check_name(name, err);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&regions->lock);
	rc = enter(regions, tid, name, err);
	pthread_mutex_unlock(&regions->lock);
	return rc;
}

int hwp_regions_end(struct hwp_regions *regions, struct hwpmu_error *err)
{
	uint64_t now = hwp_sys_now();
	uint32_t tid = (uint32_t)hwp_sys_gettid();
	struct hwp_thread_moves *thread;
	int rc;

	pthread_mutex_lock(&regions->lock);
	thread = find_thread(regions, tid);
	if (thread && thread->depth) {
		const struct path_key *key =
			hwp_intern_key(&regions->paths, current_region(thread) - 1);

		thread->depth--;
		rc = log_move(regions, thread, key->parent, now);
	} else {
		rc = hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_STATE, "thread %u is in no region",
			      tid);
	}
	pthread_mutex_unlock(&regions->lock);
	return rc;
}

static int place(struct hwp_regions *regions, uint32_t tid, uint64_t time, const char *const *names,
		 uint32_t count, struct hwpmu_error *err)
{
	struct hwp_thread_moves *thread = add_thread(regions, tid);
	uint32_t region = HWP_REGION_NONE, depth = 0;
	int rc = 0;

	if (!thread || !HWP_RESERVE(&thread->moves, thread->moves.count + MAX_DEPTH + 2))
		return hwp_fail_memory(err);
	for (; depth < count; depth++) {
		rc = hwp_regions_check_name(names[depth], err);
		if (rc == 0)
			rc = depth < MAX_DEPTH ? find_region(regions, region, names[depth], err)
					       : refuse_depth(names[depth], err);
		if (rc < 0)
			break;
		region = (uint32_t)rc;
	}
	if (region != current_region(thread)) {
		if (thread->moves.count)
			time = HWP_MAX(time, thread->moves.items[thread->moves.count - 1].time);
		thread->depth = depth;
		atomic_store(&regions->used, true);
		log_move(regions, thread, region, time);
	}
	return HWP_MIN(rc, 0);
}

int hwp_regions_place(struct hwp_regions *regions, uint32_t tid, uint64_t time,
		      const char *const *names, uint32_t count, struct hwpmu_error *err)
{
	int rc;

	pthread_mutex_lock(&regions->lock);
	rc = place(regions, tid, time, names, count, err);
	pthread_mutex_unlock(&regions->lock);
	return rc;
}

void hwp_regions_thread_exited(struct hwp_regions *regions, uint32_t tid, uint64_t time)
{
	struct hwp_thread_moves *thread;

	pthread_mutex_lock(&regions->lock);
	thread = find_thread(regions, tid);
	if (thread && thread->depth && thread->moves.items[thread->moves.count - 1].time <= time) {
		thread->depth = 0;
		log_move(regions, thread, HWP_REGION_NONE, time);
	}
	pthread_mutex_unlock(&regions->lock);
}

/* Keeps the move that was in force at `time`. False if nothing of interest is left. */
static bool trim_thread(struct hwp_thread_moves *thread, uint64_t time)
{
	size_t old = HWP_COUNT_UP_TO(&thread->moves, time, time);

	if (old == thread->moves.count && !thread->depth)
		return false;
	if (old > 1) {
		thread->moves.count -= old - 1;
		memmove(thread->moves.items, thread->moves.items + old - 1,
			thread->moves.count * sizeof(struct move));
	}
	return true;
}

/* A stopped profile does not hear of a thread that ends inside a region. */
static void end_if_gone(struct hwp_regions *regions, struct hwp_thread_moves *thread, uint64_t time)
{
	if (!thread->depth || thread->moves.items[thread->moves.count - 1].time > time ||
	    hwp_sys_task_exists((int)thread->tid))
		return;
	thread->depth = 0;
	log_move(regions, thread, HWP_REGION_NONE, hwp_sys_now());
}

static void trim_until(struct hwp_regions *regions, uint64_t time)
{
	size_t kept = 0;

	for (size_t i = 0; i < regions->threads.count; i++) {
		struct hwp_thread_moves *thread = &regions->threads.items[i];
		uint64_t *index = hwp_map_find(&regions->thread_index, thread->tid);

		end_if_gone(regions, thread, time);
		if (index && trim_thread(thread, time)) {
			*index = kept;
			regions->threads.items[kept++] = *thread;
		} else {
			hwp_map_remove(&regions->thread_index, thread->tid);
			HWP_ARRAY_FREE(&thread->moves);
		}
	}
	regions->threads.count = kept;
}

static void trim(struct hwp_regions *regions)
{
	trim_until(regions, regions->last_trim_time);
	regions->recent_moves = 0;
	regions->last_trim_time = hwp_sys_now();
}

void hwp_regions_trim(struct hwp_regions *regions)
{
	pthread_mutex_lock(&regions->lock);
	trim(regions);
	pthread_mutex_unlock(&regions->lock);
}

void hwp_regions_trim_if_due(struct hwp_regions *regions, uint64_t time)
{
	pthread_mutex_lock(&regions->lock);
	if (regions->recent_moves >= MOVES_BETWEEN_TRIMS && regions->last_trim_time <= time)
		trim(regions);
	pthread_mutex_unlock(&regions->lock);
}

struct renumbering {
	const struct hwp_regions *old;
	struct hwp_intern names, paths;
	uint32_t *new_ids; /* by old id; 0 until it is kept */
};

/* Its parents come first, as their ids must. False when out of memory. */
static bool keep_region(struct renumbering *kept, uint32_t id)
{
	const struct path_key *old;
	struct path_key key;

	if (id == HWP_REGION_NONE || kept->new_ids[id])
		return true;
	old = hwp_intern_key(&kept->old->paths, id - 1);
	if (!keep_region(kept, old->parent))
		return false;
	key.parent = kept->new_ids[old->parent];
	key.name = hwp_intern_string(&kept->names, hwp_intern_key(&kept->old->names, old->name));
	if (key.name != HWP_NO_ID)
		kept->new_ids[id] = hwp_intern_add(&kept->paths, &key, sizeof(key)) + 1;
	return kept->new_ids[id] != 0;
}

/* Without the memory for it, all stays until the next time. */
static void renumber(struct hwp_regions *regions)
{
	struct renumbering kept = { regions };
	bool ok;

	kept.new_ids = hwp_calloc(hwp_intern_count(&regions->paths) + 1, sizeof(*kept.new_ids));
	ok = kept.new_ids != NULL;
	for (size_t i = 0; i < regions->threads.count; i++) {
		const struct hwp_thread_moves *thread = &regions->threads.items[i];

		for (size_t at = 0; ok && at < thread->moves.count; at++)
			ok = keep_region(&kept, thread->moves.items[at].region);
	}
	for (size_t i = 0; ok && i < regions->threads.count; i++) {
		struct hwp_thread_moves *thread = &regions->threads.items[i];

		for (size_t at = 0; at < thread->moves.count; at++)
			thread->moves.items[at].region =
				kept.new_ids[thread->moves.items[at].region];
	}
	hwp_intern_clear(ok ? &regions->names : &kept.names);
	hwp_intern_clear(ok ? &regions->paths : &kept.paths);
	if (ok) {
		regions->names = kept.names;
		regions->paths = kept.paths;
	}
	hwp_free(kept.new_ids);
}

void hwp_regions_reset(struct hwp_regions *regions, uint64_t time)
{
	if (!atomic_load(&regions->used))
		return;
	pthread_mutex_lock(&regions->lock);
	trim_until(regions, HWP_MAX(regions->last_reset_time, time - LATE_SAMPLE_NS));
	regions->last_reset_time = time;
	renumber(regions);
	pthread_mutex_unlock(&regions->lock);
}

uint32_t hwp_regions_at(struct hwp_regions *regions, uint32_t pid, uint32_t tid, uint64_t time)
{
	const struct hwp_thread_moves *thread;
	uint32_t region = HWP_REGION_NONE;
	size_t count;

	if (!atomic_load(&regions->used) || pid != regions->pid)
		return region;
	pthread_mutex_lock(&regions->lock);
	thread = find_thread(regions, tid);
	count = thread ? HWP_COUNT_UP_TO(&thread->moves, time, time) : 0;
	if (count)
		region = thread->moves.items[count - 1].region;
	pthread_mutex_unlock(&regions->lock);
	return region;
}

static const struct path_key *key_of(const struct hwp_regions *regions, uint32_t region)
{
	return hwp_intern_key(&regions->paths, region - 1);
}

void hwp_regions_walk(struct hwp_regions *regions, uint32_t region,
		      void (*fn)(const char *name, void *user), void *user)
{
	uint32_t names[MAX_DEPTH];
	size_t depth = 0;

	if (region == HWP_REGION_NONE)
		return;
	pthread_mutex_lock(&regions->lock);
	for (; region != HWP_REGION_NONE; region = key_of(regions, region)->parent)
		names[depth++] = key_of(regions, region)->name;
	while (depth--)
		fn(hwp_intern_key(&regions->names, names[depth]), user);
	pthread_mutex_unlock(&regions->lock);
}

int hwp_regions_descend(struct hwp_regions *regions, uint32_t *region, const char *name)
{
	size_t depth = 0;
	int rc;

	for (uint32_t at = *region; at != HWP_REGION_NONE; at = key_of(regions, at)->parent)
		depth++;
	if (depth == MAX_DEPTH || !*name || strnlen(name, MAX_NAME + 1) > MAX_NAME)
		return -EBADMSG;
	rc = find_region(regions, *region, name, NULL);
	if (rc > 0)
		*region = (uint32_t)rc;
	return HWP_MIN(rc, 0);
}

static bool name_region(struct hwp_report *report, uint32_t parent, const char *name)
{
	struct hwp_report_region region = { .parent = parent };
	struct hwp_text path = { 0 };
	bool ok;

	if (parent != HWP_REGION_NONE)
		hwp_text_printf(&path, "%s/",
				hwp_report_string(report, report->regions.items[parent].path));
	hwp_text_puts(&path, name);
	ok = !path.failed && hwp_report_intern(report, name, &region.name) &&
	     hwp_report_intern(report, path.data, &region.path) &&
	     HWP_PUSH(&report->regions, region);
	hwp_text_free(&path);
	return ok;
}

bool hwp_regions_name(struct hwp_regions *regions, struct hwp_report *report)
{
	bool ok = name_region(report, HWP_REGION_NONE, "[none]");

	pthread_mutex_lock(&regions->lock);
	for (uint32_t id = 0; ok && id < hwp_intern_count(&regions->paths); id++) {
		const struct path_key *key = hwp_intern_key(&regions->paths, id);

		ok = name_region(report, key->parent, hwp_intern_key(&regions->names, key->name));
	}
	pthread_mutex_unlock(&regions->lock);
	return ok;
}
