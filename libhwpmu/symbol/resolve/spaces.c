#include "symbol/resolve/spaces.h"

#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "core/pool.h"
#include "core/search.h"

/* How much of the past is kept, for samples that are delivered after later records. */
#define RECENT_REGIONS 2048
#define RECENT_EXITS 4096
/* A copy of code is recognised by what lay beneath it, so a quiet process keeps its past. */
#define NEW_REGIONS_TO_FORGET 32
/* Above the kernel's default limit; unmapping leaves no record, so regions could pile up. */
#define MAX_VISIBLE_REGIONS 65536
/* The oldest are the program and its libraries, which stay beyond that limit. */
#define FIRST_REGIONS 4096
#define MAX_ANCESTORS 64
#define NO_PARENT UINT32_MAX

/* A fork starts with its parent's mappings, and an exec with none. */
struct epoch {
	uint64_t begin;
	uint32_t parent;
};

struct hwp_space {
	uint32_t pid;
	bool wanted; /* since the last sweep */
	uint64_t exit_number, exited_at; /* the number is 0 if no exit was seen */
	uint64_t checked_at;
	struct hwp_times new_threads, ends_of_threads;
	uint64_t horizon; /* regions that were hidden by this time are forgotten */
	uint64_t needed_since; /* only while the past is being forgotten */
	size_t prune_at, forget_at;
	HWP_ARRAY(struct epoch) epochs; /* by time */
	HWP_ARRAY(struct hwp_region) regions; /* by birth */
};

/* Inserts into an array that has room, after the items whose `field` is not later. */
#define INSERT_IN_ORDER(array, field, item)                              \
	do {                                                             \
		size_t at = HWP_COUNT_UP_TO(array, field, (item).field); \
		memmove((array)->items + at + 1, (array)->items + at,    \
			((array)->count++ - at) * sizeof(item));         \
		(array)->items[at] = (item);                             \
	} while (0)

static struct hwp_space *space_of(struct hwp_spaces *spaces, uint32_t pid)
{
	struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, pid);

	if (space)
		return space;
	space = hwp_calloc(1, sizeof(*space));
	if (!space || !HWP_RESERVE(&spaces->all, spaces->all.count + 1) ||
	    !hwp_map_set(&spaces->by_pid, pid, (uintptr_t)space)) {
		hwp_free(space);
		return NULL;
	}
	space->pid = pid;
	space->ends_of_threads.first = UINT64_MAX;
	space->prune_at = 2 * RECENT_REGIONS;
	spaces->all.items[spaces->all.count++] = space;
	return space;
}

static void free_space(struct hwp_space *space)
{
	for (size_t i = 0; i < space->regions.count; i++)
		hwp_free(space->regions.items[i].path);
	HWP_ARRAY_FREE(&space->regions);
	HWP_ARRAY_FREE(&space->epochs);
	hwp_free(space);
}

static struct epoch epoch_at(const struct hwp_space *space, uint64_t time)
{
	size_t begun = HWP_COUNT_UP_TO(&space->epochs, begin, time);

	return begun ? space->epochs.items[begun - 1] : (struct epoch){ 0, NO_PARENT };
}

/* The addresses from one edge of a region up to the next edge of any. */
struct stretch {
	uint64_t start;
	size_t skip_to; /* its own index while uncovered; else all up to that index are covered */
};

/* In order, and followed by one more that is never covered. */
struct cover {
	struct stretch *items;
	size_t count;
};

static int compare_stretches(const void *a, const void *b)
{
	return hwp_order(((const struct stretch *)a)->start, ((const struct stretch *)b)->start);
}

/* An empty cover, which these regions can extend. Without memory it has no items. */
static struct cover cover_for(const struct hwp_region *regions, size_t count)
{
	struct cover cover = { hwp_calloc(2 * count + 1, sizeof(struct stretch)), 0 };

	if (!cover.items)
		return cover;
	for (size_t i = 0; i < count; i++) {
		cover.items[2 * i].start = regions[i].start;
		cover.items[2 * i + 1].start = regions[i].last + 1; /* an edge at 0 is harmless */
	}
	qsort(cover.items, 2 * count, sizeof(struct stretch), compare_stretches);
	for (size_t i = 0; i < 2 * count; i++)
		if (!cover.count || cover.items[i].start != cover.items[cover.count - 1].start)
			cover.items[cover.count++].start = cover.items[i].start;
	for (size_t i = 0; i <= cover.count; i++)
		cover.items[i].skip_to = i;
	return cover;
}

/* Halves the way as it goes, so that no long one is walked often. */
static size_t next_uncovered(struct stretch *items, size_t at)
{
	while (items[at].skip_to != at) {
		items[at].skip_to = items[items[at].skip_to].skip_to;
		at = items[at].skip_to;
	}
	return at;
}

enum showing {
	SHOWS_NOWHERE,
	SHOWS_IN_PART,
	SHOWS_WHOLE,
};

/* Gives how much of the region was uncovered until now. */
static enum showing extend_cover(struct cover *cover, const struct hwp_region *region)
{
	size_t first = HWP_COUNT_UP_TO(cover, start, region->start) - 1;
	size_t end = HWP_COUNT_UP_TO(cover, start, region->last), added = 0;

	for (size_t at = first; (at = next_uncovered(cover->items, at)) < end; added++)
		cover->items[at].skip_to = at + 1;
	return !added ? SHOWS_NOWHERE : added < end - first ? SHOWS_IN_PART : SHOWS_WHOLE;
}

/* Past the limit, what hid a part of a region may be gone, so only a whole one can stay. */
static bool may_stay(enum showing showing, size_t older, size_t newer_kept)
{
	if (newer_kept < MAX_VISIBLE_REGIONS)
		return showing != SHOWS_NOWHERE;
	return older < FIRST_REGIONS && showing == SHOWS_WHOLE;
}

/* Of the first `old` regions, keeps those that could still be seen after them. */
static bool prune(struct hwp_space *space, size_t old)
{
	struct hwp_region *regions = space->regions.items;
	size_t first_kept = old;
	struct cover cover = cover_for(regions, old);
	uint64_t begin;

	if (!cover.items)
		return false;
	space->horizon = HWP_MAX(space->horizon, regions[old - 1].born);
	begin = epoch_at(space, space->horizon).begin;
	for (size_t i = old; i-- > 0;) {
		if (regions[i].born >= begin &&
		    may_stay(extend_cover(&cover, &regions[i]), i, old - first_kept))
			regions[--first_kept] = regions[i];
		else
			hwp_free(regions[i].path);
	}
	hwp_free(cover.items);
	space->regions.count -= first_kept;
	memmove(regions, regions + first_kept, space->regions.count * sizeof(*regions));
	space->prune_at = space->regions.count + HWP_MAX(space->regions.count / 2, RECENT_REGIONS);
	return true;
}

static void forget_old_epochs(struct hwp_space *space)
{
	size_t begun = HWP_COUNT_UP_TO(&space->epochs, begin, space->horizon);

	if (begun < 2)
		return;
	space->epochs.count -= begun - 1;
	memmove(space->epochs.items, space->epochs.items + begun - 1,
		space->epochs.count * sizeof(struct epoch));
}

static bool hides_code(const struct hwp_space *space, const struct hwp_region *data)
{
	for (size_t i = 0; i < space->regions.count; i++) {
		const struct hwp_region *region = &space->regions.items[i];

		if (region->path && region->start <= data->last && region->last >= data->start)
			return true;
	}
	return false;
}

static bool insert_region(struct hwp_spaces *spaces, struct hwp_space *space,
			  struct hwp_region region)
{
	INSERT_IN_ORDER(&space->regions, born, region);
	spaces->generation++;
	return space->regions.count < space->prune_at ||
	       prune(space, space->regions.count - RECENT_REGIONS);
}

static bool add_region(struct hwp_spaces *spaces, const struct hwpmu_record *record,
		       const struct hwp_region *seen)
{
	bool is_kernel = record->flags & HWPMU_RECORD_IS_KERNEL;
	struct hwp_space *space = space_of(spaces, is_kernel ? HWP_KERNEL_PID : record->pid);
	struct hwp_region region = {
		.born = record->time,
		.start = record->address,
		.last = record->address + HWP_MIN(record->length - 1, UINT64_MAX - record->address),
		.offset = record->offset,
		.inode = record->inode,
		.build_id.size = HWP_MIN(record->build_id_size, sizeof(record->build_id)),
		.version = seen->version,
		.overwritten = seen->overwritten,
		.unheard = !record->time || (record->flags & HWPMU_RECORD_IS_SYNTHETIC),
		.is_shared = record->flags & HWPMU_RECORD_IS_SHARED,
		.is_inaccessible = record->flags & HWPMU_RECORD_IS_INACCESSIBLE,
	};

	if (!space || !HWP_RESERVE(&space->regions, space->regions.count + 1))
		return false;
	/* Old versions of perf start the kernel at 0, and give its real start as the offset. */
	if (is_kernel && region.offset > region.start && region.offset <= region.last)
		region.start = region.offset;
	/* Old kernels give its address as the offset. */
	if (strcmp(record->name, "[vdso]") == 0)
		region.offset = 0;
	if (is_kernel || spaces->is_of_data || !(record->flags & HWPMU_RECORD_IS_DATA)) {
		region.path = hwp_strdup(record->name);
		if (!region.path)
			return false;
	} else if (!hides_code(space, &region)) {
		return true;
	}
	memcpy(region.build_id.bytes, record->build_id, region.build_id.size);
	return insert_region(spaces, space, region);
}

static bool add_epoch(struct hwp_spaces *spaces, uint32_t pid, struct epoch epoch)
{
	struct hwp_space *space = space_of(spaces, pid);

	if (!space || !HWP_RESERVE(&space->epochs, space->epochs.count + 1))
		return false;
	INSERT_IN_ORDER(&space->epochs, begin, epoch);
	forget_old_epochs(space);
	spaces->generation++;
	return true;
}

static bool has_ended(const struct hwp_space *space)
{
	return space->exit_number && space->exited_at >= epoch_at(space, UINT64_MAX).begin;
}

static bool is_recent(const struct hwp_spaces *spaces, const struct hwp_space *space,
		      uint64_t since)
{
	return !has_ended(space) ||
	       (spaces->exits - space->exit_number < RECENT_EXITS && space->exited_at >= since);
}

static void want_ancestors(const struct hwp_spaces *spaces, const struct hwp_space *space)
{
	struct epoch epoch = epoch_at(space, UINT64_MAX);

	for (int depth = 0; depth < MAX_ANCESTORS && epoch.parent != NO_PARENT; depth++) {
		struct hwp_space *parent = hwp_map_pointer(&spaces->by_pid, epoch.parent);

		if (!parent)
			return;
		parent->wanted = true;
		epoch = epoch_at(parent, epoch.begin);
	}
}

/* Forgets processes that ended long ago, unless samples or descendants still need them. */
static void sweep(struct hwp_spaces *spaces, uint64_t since)
{
	size_t kept = 0;

	for (size_t i = 0; i < spaces->all.count; i++)
		if (is_recent(spaces, spaces->all.items[i], since))
			want_ancestors(spaces, spaces->all.items[i]);
	for (size_t i = 0; i < spaces->all.count; i++) {
		struct hwp_space *space = spaces->all.items[i];

		if (space->wanted || is_recent(spaces, space, since)) {
			space->wanted = false;
			spaces->all.items[kept++] = space;
		} else {
			hwp_map_remove(&spaces->by_pid, space->pid);
			free_space(space);
		}
	}
	spaces->all.count = kept;
	spaces->generation++;
}

static bool add_exit(struct hwp_spaces *spaces, const struct hwpmu_record *record)
{
	struct hwp_space *space = space_of(spaces, record->pid);

	if (!space)
		return false;
	space->exit_number = ++spaces->exits;
	space->exited_at = HWP_MAX(space->exited_at, record->time);
	if (spaces->exits % RECENT_EXITS == 0)
		sweep(spaces, 0);
	return true;
}

static bool add_end_of_thread(struct hwp_spaces *spaces, const struct hwpmu_record *record)
{
	struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, record->pid);

	if (space && spaces->is_of_data) {
		space->ends_of_threads.first = HWP_MIN(space->ends_of_threads.first, record->time);
		space->ends_of_threads.last = HWP_MAX(space->ends_of_threads.last, record->time);
		spaces->generation++;
	}
	return true;
}

bool hwp_spaces_map(struct hwp_spaces *spaces, const struct hwpmu_record *record,
		    const struct hwp_region *seen)
{
	return !record->length || add_region(spaces, record, seen);
}

bool hwp_spaces_hide(struct hwp_spaces *spaces, const struct hwpmu_record *record)
{
	struct hwp_space *space = space_of(spaces, record->pid);

	return space && HWP_RESERVE(&space->regions, space->regions.count + 1) &&
	       insert_region(spaces, space,
			     (struct hwp_region){ .born = record->time,
						  .start = record->address,
						  .last = record->address + (record->length - 1) });
}

bool hwp_spaces_record(struct hwp_spaces *spaces, const struct hwpmu_record *record)
{
	switch (record->kind) {
	case HWPMU_RECORD_MAP:
		return hwp_spaces_map(spaces, record, &(struct hwp_region){ 0 });
	case HWPMU_RECORD_NAME:
		return !(record->flags & HWPMU_RECORD_IS_EXEC) ||
		       add_epoch(spaces, record->pid, (struct epoch){ record->time, NO_PARENT });
	case HWPMU_RECORD_FORK:
		return record->pid == record->parent_pid ||
		       (record->flags & HWPMU_RECORD_IS_SYNTHETIC) ||
		       add_epoch(spaces, record->pid,
				 (struct epoch){ record->time, record->parent_pid });
	case HWPMU_RECORD_EXIT:
		return record->pid == record->tid ? add_exit(spaces, record)
						  : add_end_of_thread(spaces, record);
	default:
		return true;
	}
}

static const struct hwp_region *find_region(const struct hwp_space *space, uint64_t begin,
					    uint64_t time, uint64_t address,
					    struct hwp_extent *extent)
{
	for (size_t i = space->regions.count; i-- > 0 && space->regions.items[i].born >= begin;) {
		const struct hwp_region *region = &space->regions.items[i];

		if (region->last < address) {
			extent->start = HWP_MAX(extent->start, region->last + 1);
		} else if (region->start > address) {
			extent->last = HWP_MIN(extent->last, region->start - 1);
		} else if (region->born > time) {
			extent->until = HWP_MIN(extent->until, region->born - 1);
		} else {
			extent->start = HWP_MAX(extent->start, region->start);
			extent->last = HWP_MIN(extent->last, region->last);
			extent->from = HWP_MAX(extent->from, region->born);
			return region;
		}
	}
	return NULL;
}

/* Looks in one process; on a miss, `epoch` says whom it inherited from. */
static const struct hwp_region *find_own(const struct hwp_space *space, uint64_t time,
					 uint64_t address, struct hwp_extent *extent,
					 struct epoch *epoch)
{
	/* Before the horizon, only what was unchanged up to it is still known. */
	uint64_t known = HWP_MAX(time, space->horizon);
	size_t begun = HWP_COUNT_UP_TO(&space->epochs, begin, known);
	const struct hwp_region *region;

	*epoch = epoch_at(space, known);
	extent->from = HWP_MAX(extent->from, epoch->begin);
	if (begun < space->epochs.count)
		extent->until = HWP_MIN(extent->until, space->epochs.items[begun].begin - 1);
	region = find_region(space, epoch->begin, known, address, extent);
	if (extent->from <= time)
		return region;
	extent->from = extent->until = time;
	epoch->parent = NO_PARENT;
	return NULL;
}

const struct hwp_region *hwp_spaces_find(struct hwp_spaces *spaces, uint32_t pid, uint64_t time,
					 uint64_t address, struct hwp_extent *extent)
{
	for (int depth = 0; depth <= MAX_ANCESTORS; depth++) {
		struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, pid);
		struct hwp_extent found = { extent->start, extent->last, 0, UINT64_MAX };
		const struct hwp_region *region;
		struct epoch epoch;

		if (!space)
			break;
		space->wanted = true;
		region = find_own(space, time, address, &found, &epoch);
		extent->start = found.start;
		extent->last = found.last;
		/* An ancestor is asked about the moment of the fork, whatever the time. */
		if (depth == 0) {
			extent->from = HWP_MAX(extent->from, found.from);
			extent->until = HWP_MIN(extent->until, found.until);
		}
		if (region)
			return region->path ? region : NULL;
		if (epoch.parent == NO_PARENT)
			break;
		pid = epoch.parent;
		time = epoch.begin;
	}
	return NULL;
}

uint64_t hwp_spaces_address_of(struct hwp_spaces *spaces, uint32_t pid, uint64_t time,
			       bool (*holds)(const struct hwp_region *, const struct hwp_module *),
			       const struct hwp_module *module, uint64_t offset,
			       struct hwp_extent *extent)
{
	struct epoch epoch = { time, pid };

	for (int depth = 0; depth <= MAX_ANCESTORS && epoch.parent != NO_PARENT; depth++) {
		const struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, epoch.parent);

		if (!space)
			break;
		for (size_t i = space->regions.count; i--;) {
			const struct hwp_region *region = &space->regions.items[i];
			uint64_t address = region->start + (offset - region->offset);

			*extent = (struct hwp_extent){ 0, UINT64_MAX, 0, UINT64_MAX };
			if (holds(region, module) &&
			    offset - region->offset <= region->last - region->start &&
			    hwp_spaces_find(spaces, pid, time, address, extent) == region)
				return address;
		}
		epoch = epoch_at(space, HWP_MAX(epoch.begin, space->horizon));
	}
	return 0;
}

bool hwp_spaces_replaced(struct hwp_spaces *spaces, uint32_t pid, uint64_t address, uint64_t time)
{
	struct hwp_extent ignored = { 0, UINT64_MAX, 0, UINT64_MAX };
	const struct hwp_region *latest =
		hwp_spaces_find(spaces, pid, UINT64_MAX, address, &ignored);

	return latest && latest->born > time;
}

uint64_t hwp_spaces_running_since(const struct hwp_spaces *spaces, uint32_t pid)
{
	const struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, pid);

	if (!space)
		return 0;
	return has_ended(space) ? UINT64_MAX : epoch_at(space, UINT64_MAX).begin;
}

struct hwp_times hwp_spaces_births(const struct hwp_spaces *spaces, uint32_t pid, uint64_t time,
				   bool (*is_wanted)(const struct hwp_region *, uint64_t),
				   uint64_t argument)
{
	struct hwp_times births = { UINT64_MAX };
	struct epoch epoch = { time, pid };

	for (int depth = 0; depth <= MAX_ANCESTORS && epoch.parent != NO_PARENT; depth++) {
		const struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, epoch.parent);
		uint64_t until = epoch.begin;

		if (!space)
			break;
		epoch = epoch_at(space, until);
		births.is_partial |= space->horizon > epoch.begin;
		for (size_t i = space->regions.count;
		     i-- && space->regions.items[i].born >= epoch.begin;) {
			const struct hwp_region *region = &space->regions.items[i];

			if ((depth && region->born > until) || !is_wanted(region, argument))
				continue;
			births.first = HWP_MIN(births.first, region->born);
			births.last =
				HWP_MAX(births.last, region->born <= until ? region->born : 0);
		}
	}
	return births;
}

struct hwp_times hwp_spaces_ends_of_threads(const struct hwp_spaces *spaces, uint32_t pid)
{
	const struct hwp_space *space = hwp_map_pointer(&spaces->by_pid, pid);

	return space ? space->ends_of_threads : (struct hwp_times){ UINT64_MAX };
}

uint64_t *hwp_spaces_checked_at(struct hwp_spaces *spaces, uint32_t pid)
{
	struct hwp_space *space = space_of(spaces, pid);

	return space ? &space->checked_at : NULL;
}

struct hwp_times *hwp_spaces_new_threads(struct hwp_spaces *spaces, uint32_t pid)
{
	struct hwp_space *space = space_of(spaces, pid);

	return space ? &space->new_threads : NULL;
}

static void find_earliest_forks(const struct hwp_spaces *spaces, uint64_t time)
{
	for (size_t i = 0; i < spaces->all.count; i++)
		spaces->all.items[i]->needed_since = time;
	for (size_t i = 0; i < spaces->all.count; i++) {
		const struct hwp_space *space = spaces->all.items[i];

		for (size_t at = 0; at < space->epochs.count; at++) {
			struct epoch epoch = space->epochs.items[at];
			struct hwp_space *parent = hwp_map_pointer(&spaces->by_pid, epoch.parent);

			if (parent && epoch.parent != NO_PARENT)
				parent->needed_since = HWP_MIN(parent->needed_since, epoch.begin);
		}
	}
}

void hwp_spaces_forget(struct hwp_spaces *spaces, uint64_t time)
{
	sweep(spaces, time);
	/* A child looks up what its parent had at the fork. */
	find_earliest_forks(spaces, time);
	for (size_t i = 0; i < spaces->all.count; i++) {
		struct hwp_space *space = spaces->all.items[i];
		size_t old = HWP_COUNT_UP_TO(&space->regions, born, space->needed_since);

		if (space->regions.count < space->forget_at)
			continue;
		/* Without the memory for it, all stays until the next time. */
		if (space->forget_at && old && prune(space, old))
			forget_old_epochs(space);
		/* Each time goes through all regions, so the more there are, the longer the wait.
		 */
		space->forget_at = space->regions.count +
				   HWP_MAX(space->regions.count / 4, NEW_REGIONS_TO_FORGET);
	}
}

void hwp_spaces_each_module(const struct hwp_spaces *spaces, void (*fn)(struct hwp_module *))
{
	for (size_t i = 0; i < spaces->all.count; i++)
		for (size_t at = 0; at < spaces->all.items[i]->regions.count; at++)
			fn(spaces->all.items[i]->regions.items[at].module);
}

void hwp_spaces_free(struct hwp_spaces *spaces)
{
	for (size_t i = 0; i < spaces->all.count; i++)
		free_space(spaces->all.items[i]);
	HWP_ARRAY_FREE(&spaces->all);
	hwp_map_free(&spaces->by_pid);
}
