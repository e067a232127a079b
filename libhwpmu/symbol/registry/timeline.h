/*
 * Address ranges with lifetimes, added in any order. Where several hold an address at one time,
 * the one born last counts. A zeroed timeline is empty.
 */
#ifndef HWP_SYMBOL_REGISTRY_TIMELINE_H
#define HWP_SYMBOL_REGISTRY_TIMELINE_H

#include "core/array.h"
#include "core/map.h"

/* The latest time that can be asked about; the one after it means never. */
#define HWP_LATEST (UINT64_MAX - 1)

struct hwp_lifetime_span {
	uint64_t start, length;
	uint64_t born, died;
	void *item; /* NULL in one whose addition failed, and which never lives */
};

struct hwp_timeline {
	HWP_ARRAY(struct hwp_lifetime_span) spans;
	HWP_ARRAY(struct hwp_timeline_cell) cells;
	struct hwp_map cell_index;
	size_t sweep_at; /* the count of spans at which a sweep is due */
	uint64_t highest; /* address of any span */
	uint32_t levels; /* a bit for each size of cell in use */
	bool keeps_overlapped; /* a new span ends only those that it covers wholly */
};

/* Sees a living span that a new one overlaps. */
typedef void (*hwp_overlap_fn)(const struct hwp_lifetime_span *older, void *new_item);

/*
 * Adds a span, which is not empty and does not wrap, and ends those that it overlaps, unless it
 * lies inside them. Of those born at the same time, it ends only what it covers wholly. `overlap`
 * is optional. False when out of memory.
 */
bool hwp_timeline_add(struct hwp_timeline *timeline, uint64_t start, uint64_t length, uint64_t born,
		      void *item, hwp_overlap_fn overlap);

/* Both give NULL, or a pointer that holds until the next addition. To end a span, lower `died`. */
struct hwp_lifetime_span *hwp_timeline_find(const struct hwp_timeline *timeline, uint64_t address,
					    uint64_t time);
struct hwp_lifetime_span *hwp_timeline_find_start(const struct hwp_timeline *timeline,
						  uint64_t start, uint64_t time);

typedef bool (*hwp_needed_fn)(const struct hwp_lifetime_span *span, void *user);
typedef void (*hwp_release_fn)(void *item, void *user);

/* Whether it has grown enough since the last sweep to pay for another. */
static inline bool hwp_timeline_wants_sweep(const struct hwp_timeline *timeline)
{
	return timeline->spans.count >= timeline->sweep_at;
}

/*
 * Removes the spans that are not needed, if that is worth listing the rest anew and there is memory
 * for it. `is_needed` may search the timeline.
 */
void hwp_timeline_sweep(struct hwp_timeline *timeline, hwp_needed_fn is_needed,
			hwp_release_fn release, void *user);

/* `release` is optional. */
void hwp_timeline_free(struct hwp_timeline *timeline, hwp_release_fn release, void *user);

#endif
