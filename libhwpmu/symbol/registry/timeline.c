/*
 * A span is listed in the cells of the finest grid whose cells are at least as long as it, so a
 * lookup visits one cell of each grid in use. When much of a cell's list is dead, the list is kept
 * as a page of its past and the living move on to a new one: reuse of an address stays cheap.
 */
#include "symbol/registry/timeline.h"

#include "core/search.h"

#define FINEST_SHIFT 8
#define SHIFT_PER_LEVEL 4
#define LEVELS 14
#define LEVEL_BITS 4
#define MIN_PAGE_TO_TURN 6
#define MAX_PAGES_TO_AMEND 4
#define MIN_ADDITIONS_PER_SWEEP 1024

/* A span in a cell. Its extent there, in 256ths of the cell, spares most visits to the span. */
struct entry {
	uint32_t id;
	uint8_t first, width;
};

/* The spans that live at some time from `since` up to the next page, oldest first. */
struct page {
	uint64_t since;
	HWP_ARRAY(struct entry) entries;
};

struct hwp_timeline_cell {
	struct page present;
	HWP_ARRAY(struct page) past;
	/* The index of a twin for spans that come too late to add to every page since; or 0. */
	size_t twin;
};

static unsigned shift_of(unsigned level)
{
	return FINEST_SHIFT + level * SHIFT_PER_LEVEL;
}

static uint64_t last_of(const struct hwp_lifetime_span *span)
{
	return span->start + (span->length - 1);
}

static bool lives_at(const struct hwp_lifetime_span *span, uint64_t time)
{
	return span->born <= time && time < span->died;
}

HWP_INLINE struct hwp_timeline_cell *cell_at(const struct hwp_timeline *timeline, unsigned level,
					     uint64_t column)
{
	const uint64_t *index = hwp_map_find(&timeline->cell_index, column << LEVEL_BITS | level);

	return index ? &timeline->cells.items[*index] : NULL;
}

HWP_INLINE struct hwp_timeline_cell *twin_of(const struct hwp_timeline *timeline,
					     const struct hwp_timeline_cell *cell)
{
	return HWP_UNLIKELY(cell->twin) ? &timeline->cells.items[cell->twin] : NULL;
}

HWP_INLINE struct page *page_at(struct hwp_timeline_cell *cell, uint64_t time)
{
	if (HWP_LIKELY(time >= cell->present.since))
		return &cell->present;
	return &cell->past.items[HWP_COUNT_UP_TO(&cell->past, since, time) - 1];
}

HWP_INLINE uint8_t place_in_cell(unsigned level, uint64_t address)
{
	return (uint8_t)(address >> (shift_of(level) - FINEST_SHIFT));
}

HWP_INLINE bool is_newer(const struct hwp_lifetime_span *span,
			 const struct hwp_lifetime_span *other)
{
	return !other || span->born > other->born || (span->born == other->born && span > other);
}

HWP_INLINE struct hwp_lifetime_span *find_in_page(struct hwp_lifetime_span *spans,
						  const struct page *page, uint8_t place,
						  uint64_t address, uint64_t time, bool at_start)
{
	const struct entry *first = page->entries.items;

	if (!first)
		return NULL;
	for (const struct entry *entry = first + page->entries.count; entry > first;) {
		struct hwp_lifetime_span *span;

		entry--;
		if (HWP_LIKELY((uint8_t)(place - entry->first) > entry->width))
			continue;
		span = &spans[entry->id];
		if (address - span->start < (at_start ? 1 : span->length) && lives_at(span, time))
			return span;
	}
	return NULL;
}

HWP_INLINE struct hwp_lifetime_span *find(const struct hwp_timeline *timeline, uint64_t address,
					  uint64_t time, bool at_start)
{
	struct hwp_lifetime_span *best = NULL;

	time = HWP_MIN(time, HWP_LATEST);
	for (uint32_t levels = timeline->levels; levels; levels &= levels - 1) {
		unsigned level = (unsigned)__builtin_ctz(levels);
		struct hwp_timeline_cell *cell =
			cell_at(timeline, level, address >> shift_of(level));

		for (; cell; cell = twin_of(timeline, cell)) {
			struct hwp_lifetime_span *span = find_in_page(
				timeline->spans.items, page_at(cell, time),
				place_in_cell(level, address), address, time, at_start);

			if (span && is_newer(span, best))
				best = span;
		}
	}
	return best;
}

struct hwp_lifetime_span *hwp_timeline_find(const struct hwp_timeline *timeline, uint64_t address,
					    uint64_t time)
{
	return find(timeline, address, time, false);
}

struct hwp_lifetime_span *hwp_timeline_find_start(const struct hwp_timeline *timeline,
						  uint64_t start, uint64_t time)
{
	return find(timeline, start, time, true);
}

static bool is_too_late(const struct hwp_timeline_cell *cell, uint64_t born)
{
	return cell->past.count > MAX_PAGES_TO_AMEND &&
	       born < cell->past.items[cell->past.count - MAX_PAGES_TO_AMEND].since;
}

static struct hwp_timeline_cell *make_cell(struct hwp_timeline *timeline, unsigned level,
					   uint64_t column, uint64_t born)
{
	size_t index = timeline->cells.count;
	struct hwp_timeline_cell *cell;

	if (!HWP_RESERVE(&timeline->cells, index + 1))
		return NULL;
	cell = cell_at(timeline, level, column);
	while (cell && cell->twin && is_too_late(cell, born))
		cell = twin_of(timeline, cell);
	if (cell && !is_too_late(cell, born))
		return cell;
	if (cell)
		cell->twin = index;
	else if (!hwp_map_set(&timeline->cell_index, column << LEVEL_BITS | level, index))
		return NULL;
	timeline->cells.items[timeline->cells.count++] = (struct hwp_timeline_cell){ 0 };
	return &timeline->cells.items[index];
}

/* Starts a new page at `time`, if that leaves at least a third of the spans behind. */
static bool turn_page(const struct hwp_timeline *timeline, struct hwp_timeline_cell *cell,
		      uint64_t time)
{
	const struct hwp_lifetime_span *spans = timeline->spans.items;
	struct page *old = &cell->present;
	struct page fresh = { .since = time };
	size_t living = 0;

	for (size_t i = 0; i < old->entries.count; i++)
		living += spans[old->entries.items[i].id].died > time;
	if (living > old->entries.count * 2 / 3)
		return true;
	if (!HWP_RESERVE(&cell->past, cell->past.count + 1))
		return false;
	fresh.entries.capacity = living + living / 2 + 2;
	fresh.entries.items = hwp_malloc(fresh.entries.capacity * sizeof(struct entry));
	if (!fresh.entries.items)
		return false;
	for (size_t i = 0; i < old->entries.count; i++)
		if (spans[old->entries.items[i].id].died > time)
			fresh.entries.items[fresh.entries.count++] = old->entries.items[i];
	if (time > old->since)
		cell->past.items[cell->past.count++] = *old;
	else
		HWP_ARRAY_FREE(&old->entries);
	cell->present = fresh;
	return true;
}

static bool list_in_page(const struct hwp_lifetime_span *spans, struct page *page,
			 struct entry entry)
{
	size_t at = page->entries.count;

	if (!HWP_RESERVE(&page->entries, at + 1))
		return false;
	for (; at && spans[page->entries.items[at - 1].id].born > spans[entry.id].born; at--)
		page->entries.items[at] = page->entries.items[at - 1];
	page->entries.items[at] = entry;
	page->entries.count++;
	return true;
}

static bool list_in_cell(const struct hwp_timeline *timeline, struct hwp_timeline_cell *cell,
			 struct entry entry)
{
	uint64_t born = timeline->spans.items[entry.id].born;
	struct page *present = &cell->present;

	if (born < present->since) {
		for (struct page *page = page_at(cell, born);
		     page < cell->past.items + cell->past.count; page++)
			if (!list_in_page(timeline->spans.items, page, entry))
				return false;
	} else if (present->entries.count >= MIN_PAGE_TO_TURN &&
		   present->entries.count == present->entries.capacity &&
		   !turn_page(timeline, cell, born)) {
		return false;
	}
	return list_in_page(timeline->spans.items, present, entry);
}

static struct entry entry_for(const struct hwp_lifetime_span *span, uint32_t id, unsigned level,
			      uint64_t column)
{
	uint64_t start = column << shift_of(level), last = start + (HWP_BIT(shift_of(level)) - 1);
	uint8_t first = place_in_cell(level, HWP_MAX(span->start, start));

	return (struct entry){
		id, first, (uint8_t)(place_in_cell(level, HWP_MIN(last_of(span), last)) - first)
	};
}

static bool list_in_grid(struct hwp_timeline *timeline, uint32_t id)
{
	const struct hwp_lifetime_span *span = &timeline->spans.items[id];
	unsigned level = 0;

	while (level < LEVELS - 1 && span->length > HWP_BIT(shift_of(level)))
		level++;
	timeline->levels |= 1U << level;
	timeline->highest = HWP_MAX(timeline->highest, last_of(span));
	for (uint64_t column = span->start >> shift_of(level);
	     column <= last_of(span) >> shift_of(level); column++) {
		struct hwp_timeline_cell *cell = make_cell(timeline, level, column, span->born);

		if (!cell || !list_in_cell(timeline, cell, entry_for(span, id, level, column)))
			return false;
	}
	return true;
}

static bool holds(const struct hwp_lifetime_span *outer, const struct hwp_lifetime_span *inner)
{
	return outer->start <= inner->start && last_of(outer) >= last_of(inner);
}

static void displace(const struct hwp_timeline *timeline, struct hwp_lifetime_span *older,
		     const struct hwp_lifetime_span *newer, hwp_overlap_fn overlap)
{
	if (older->start > last_of(newer) || last_of(older) < newer->start || older == newer ||
	    !lives_at(older, newer->born))
		return;
	if (overlap)
		overlap(older, newer->item);
	if (holds(newer, older) ||
	    (!holds(older, newer) && older->born < newer->born && !timeline->keeps_overlapped))
		older->died = newer->born;
}

static void displace_in_cell(struct hwp_timeline *timeline, unsigned level, uint64_t column,
			     const struct hwp_lifetime_span *newer, hwp_overlap_fn overlap)
{
	struct hwp_timeline_cell *cell = cell_at(timeline, level, column);

	for (; cell; cell = twin_of(timeline, cell)) {
		const struct entry extent = entry_for(newer, 0, level, column);
		const struct page *page = page_at(cell, newer->born);

		for (size_t i = 0; i < page->entries.count; i++) {
			const struct entry *entry = &page->entries.items[i];

			if (entry->first <= extent.first + extent.width &&
			    extent.first <= entry->first + entry->width)
				displace(timeline, &timeline->spans.items[entry->id], newer,
					 overlap);
		}
	}
}

static void displace_all(struct hwp_timeline *timeline, const struct hwp_lifetime_span *newer,
			 hwp_overlap_fn overlap)
{
	struct hwp_lifetime_span *spans = timeline->spans.items;

	/* A vast span crosses more cells than there are spans. */
	if (newer->length >> shift_of((unsigned)__builtin_ctz(timeline->levels)) >
	    timeline->spans.count) {
		for (size_t i = 0; i < timeline->spans.count; i++)
			displace(timeline, &spans[i], newer, overlap);
		return;
	}
	for (uint32_t levels = timeline->levels; levels; levels &= levels - 1) {
		unsigned level = (unsigned)__builtin_ctz(levels);

		for (uint64_t column = newer->start >> shift_of(level);
		     column <= last_of(newer) >> shift_of(level); column++)
			displace_in_cell(timeline, level, column, newer, overlap);
	}
}

bool hwp_timeline_add(struct hwp_timeline *timeline, uint64_t start, uint64_t length, uint64_t born,
		      void *item, hwp_overlap_fn overlap)
{
	struct hwp_lifetime_span span = { start, length, HWP_MIN(born, HWP_LATEST), UINT64_MAX,
					  item };
	size_t id = timeline->spans.count;
	/* As most generated code is, which then displaces nothing. */
	bool is_above_all = start > timeline->highest;

	if (id == UINT32_MAX || !HWP_PUSH(&timeline->spans, span))
		return false;
	if (!list_in_grid(timeline, (uint32_t)id)) {
		/* Some cells may list it already. */
		timeline->spans.items[id].died = 0;
		timeline->spans.items[id].item = NULL;
		return false;
	}
	if (!is_above_all)
		displace_all(timeline, &timeline->spans.items[id], overlap);
	return true;
}

static bool copy_needed(struct hwp_timeline *to, const struct hwp_timeline *from,
			const bool *needed)
{
	for (size_t i = 0; i < from->spans.count; i++)
		if (needed[i] && !(HWP_PUSH(&to->spans, from->spans.items[i]) &&
				   list_in_grid(to, (uint32_t)to->spans.count - 1)))
			return false;
	return true;
}

void hwp_timeline_sweep(struct hwp_timeline *timeline, hwp_needed_fn is_needed,
			hwp_release_fn release, void *user)
{
	struct hwp_timeline kept = { .keeps_overlapped = timeline->keeps_overlapped };
	struct hwp_lifetime_span *spans = timeline->spans.items;
	size_t count = timeline->spans.count, staying = 0;
	bool *needed = count ? hwp_calloc(count, sizeof(*needed)) : NULL;

	for (size_t i = 0; needed && i < count; i++) {
		needed[i] = spans[i].item && is_needed(&spans[i], user);
		staying += needed[i];
	}
	if (needed && staying < count - count / 8 && copy_needed(&kept, timeline, needed)) {
		for (size_t i = 0; i < count; i++)
			if (needed[i])
				spans[i].item = NULL;
		hwp_timeline_free(timeline, release, user);
		*timeline = kept;
		count = staying;
	} else {
		hwp_timeline_free(&kept, NULL, NULL);
	}
	hwp_free(needed);
	timeline->sweep_at = count + HWP_MAX(count / 2, MIN_ADDITIONS_PER_SWEEP);
}

void hwp_timeline_free(struct hwp_timeline *timeline, hwp_release_fn release, void *user)
{
	for (size_t i = 0; release && i < timeline->spans.count; i++)
		if (timeline->spans.items[i].item)
			release(timeline->spans.items[i].item, user);
	for (size_t i = 0; i < timeline->cells.count; i++) {
		struct hwp_timeline_cell *cell = &timeline->cells.items[i];

		for (size_t page = 0; page < cell->past.count; page++)
			HWP_ARRAY_FREE(&cell->past.items[page].entries);
		HWP_ARRAY_FREE(&cell->past);
		HWP_ARRAY_FREE(&cell->present.entries);
	}
	HWP_ARRAY_FREE(&timeline->cells);
	HWP_ARRAY_FREE(&timeline->spans);
	hwp_map_free(&timeline->cell_index);
	timeline->levels = 0;
	timeline->highest = 0;
}
