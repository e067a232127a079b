#include "profile/collect/sharing.h"

#include "core/intern_inline.h"
#include "memory/lines.h"
#include "profile/collect/collector.h"

#define MAX_WAITING 65536
#define BUCKETS 16384
/* About 50 MiB. */
#define MAX_TOUCHES (1 << 19)

#define IS_WRITE (HWPMU_MEMORY_STORE | HWPMU_MEMORY_LOCKED)
#define IS_MODIFIED_LOAD (HWPMU_MEMORY_LOAD | HWPMU_MEMORY_MODIFIED)

struct hwp_waiting_touch {
	struct hwp_data_place place;
	uint32_t access, tid;
	uint16_t width, flags;
	uint64_t older; /* the number of the one before it in its bucket */
};

static struct hwp_cache_line_key line_of(const struct hwp_tally *tally,
					 const struct hwp_data_place *place)
{
	return (struct hwp_cache_line_key){ place->space,
					    place->position & ~(uint64_t)(tally->line_bytes - 1) };
}

static size_t bucket_of(struct hwp_cache_line_key line)
{
	return hwp_hash(line.position + line.space) % BUCKETS;
}

static bool is_full(const struct hwp_tally *tally)
{
	return hwp_intern_count(&tally->touches) >= MAX_TOUCHES;
}

/* Leaves `*out` NULL if there is no more room. False when out of memory. */
static bool count_touch(struct hwp_tally *tally, uint32_t line,
			const struct hwp_waiting_touch *touch, struct hwp_touch_sums **out)
{
	uint32_t offset = (uint32_t)touch->place.position & (tally->line_bytes - 1);
	uint32_t width = HWP_MIN((uint32_t)HWP_MAX(touch->width, 1), tally->line_bytes - offset);
	struct hwp_touch_key key = { touch->access, line, touch->tid,
				     width << HWP_TOUCH_WIDTH_SHIFT | offset };
	uint32_t id = hwp_intern_find_fixed(&tally->touches, &key, sizeof(key)), path;
	struct hwp_touch_sums *sums;

	*out = NULL;
	if (id != HWP_NO_ID) {
		sums = hwp_intern_value(&tally->touches, id);
	} else if (is_full(tally)) {
		return true;
	} else {
		path = hwp_data_place_path(tally, &touch->place);
		sums = path == HWP_NO_ID ? NULL : hwp_intern_at(&tally->touches, &key, sizeof(key));
		if (!sums)
			return false;
		sums->path = path;
	}
	sums->samples++;
	sums->loads += !!(touch->flags & HWPMU_MEMORY_LOAD);
	sums->stores += !!(touch->flags & IS_WRITE);
	*out = sums;
	return true;
}

static bool wait_for_contention(struct hwp_sharing *sharing, struct hwp_cache_line_key line,
				struct hwp_waiting_touch *touch)
{
	uint64_t *newest;

	if (!sharing->newest && !(sharing->newest = hwp_calloc(BUCKETS, sizeof(*newest))))
		return false;
	newest = &sharing->newest[bucket_of(line)];
	touch->older = *newest;
	if (sharing->count >= MAX_WAITING)
		sharing->waiting.items[sharing->count % MAX_WAITING] = *touch;
	else if (!HWP_PUSH(&sharing->waiting, *touch))
		return false;
	*newest = ++sharing->count;
	return true;
}

static bool take_in_waiting(struct hwp_collector *collector, struct hwp_cache_line_key line,
			    uint32_t id)
{
	const struct hwp_sharing *sharing = &collector->sharing;
	uint64_t number = sharing->newest ? sharing->newest[bucket_of(line)] : 0;

	while (number && sharing->count - number < MAX_WAITING) {
		const struct hwp_waiting_touch *touch =
			&sharing->waiting.items[(number - 1) % MAX_WAITING];
		struct hwp_cache_line_key its = line_of(&collector->tally, &touch->place);
		struct hwp_touch_sums *ignored;

		if (its.space == line.space && its.position == line.position &&
		    !count_touch(&collector->tally, id, touch, &ignored))
			return false;
		number = touch->older;
	}
	return true;
}

/* Returns the line's id; HWP_NO_ID when out of memory. */
static HWP_NOINLINE uint32_t follow_line(struct hwp_collector *collector,
					 const struct hwpmu_sample *sample, uint64_t address,
					 struct hwp_cache_line_key line)
{
	struct hwp_tally *tally = &collector->tally;
	uint32_t id = hwp_intern_add(&tally->cache_lines, &line, sizeof(line));

	if (id == HWP_NO_ID)
		return id;
	*(struct hwp_cache_line *)hwp_intern_value(&tally->cache_lines, id) =
		(struct hwp_cache_line){ address & ~(uint64_t)(tally->line_bytes - 1),
					 sample->fields & HWPMU_FIELD_TID ? sample->pid : 0 };
	return take_in_waiting(collector, line, id) ? id : HWP_NO_ID;
}

int hwp_collector_access_width(struct hwp_collector *collector, const struct hwpmu_sample *sample)
{
	uint32_t site = collector->stack.sampled;
	uint64_t location = collector->locations.items[site];
	const uint64_t *known;
	int width;

	if (!(sample->misc & HWPMU_MISC_EXACT_IP) || (location & HWP_RUNTIME_LOCATION))
		return 0;
	if ((known = hwp_map_find(&collector->sharing.widths, site)))
		return (int)*known;
	width = hwp_symbols_access_width(collector->symbols, location);
	if (width < 0)
		return width == -ENOMEM ? width : 0;
	return hwp_map_set(&collector->sharing.widths, site, (uint64_t)width) ? width : -ENOMEM;
}

static void count_modified(struct hwp_touch_sums *sums, const struct hwpmu_memory_access *access)
{
	sums->modified++;
	sums->remote += access->locality == HWPMU_LOCALITY_REMOTE;
	sums->latency_samples += access->latency != 0;
	sums->latency += access->latency;
}

bool hwp_collector_add_touch(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     const struct hwpmu_memory_access *access,
			     const struct hwp_data_place *place, uint32_t access_id)
{
	struct hwp_tally *tally = &collector->tally;
	bool is_modified = (access->flags & IS_MODIFIED_LOAD) == IS_MODIFIED_LOAD;
	struct hwp_waiting_touch touch = {
		*place,
		.access = access_id,
		.tid = sample->fields & HWPMU_FIELD_TID ? sample->tid : 0,
		.width = (uint16_t)access->width,
		.flags = (uint16_t)access->flags,
	};
	struct hwp_touch_sums *sums = NULL;
	struct hwp_cache_line_key line;
	uint32_t id;

	if (!tally->line_bytes) {
		tally->line_bytes = hwp_memory_line_bytes(sample->origin->machine);
		tally->hides_modified = hwp_memory_hides_modified(sample->origin->machine);
	}
	line = line_of(tally, place);
	id = hwp_intern_find_fixed(&tally->cache_lines, &line, sizeof(line));
	if (id == HWP_NO_ID && !is_modified)
		return wait_for_contention(&collector->sharing, line, &touch);
	if (id == HWP_NO_ID && !is_full(tally)) {
		id = follow_line(collector, sample, access->address, line);
		if (id == HWP_NO_ID)
			return false;
	}
	if (id != HWP_NO_ID && !count_touch(tally, id, &touch, &sums))
		return false;
	if (is_modified && sums)
		count_modified(sums, access);
	else
		tally->unlisted_modified += is_modified;
	return true;
}

void hwp_sharing_clear(struct hwp_sharing *sharing)
{
	HWP_ARRAY_FREE(&sharing->waiting);
	hwp_free(sharing->newest);
	hwp_map_free(&sharing->widths);
	*sharing = (struct hwp_sharing){ 0 };
}
