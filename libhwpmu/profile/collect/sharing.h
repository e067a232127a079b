/*
 * Counting who touches the cache lines that cores contend for. A line is followed from the first
 * load that finds it modified elsewhere. Until then its accesses wait among the most recent ones,
 * so a program that misses all over its memory costs no more than one that does not.
 */
#ifndef HWP_PROFILE_COLLECT_SHARING_H
#define HWP_PROFILE_COLLECT_SHARING_H

#include <hwpmu/memory.h>

#include "core/map.h"
#include "profile/collect/objects.h"

/* A zeroed one is empty. */
struct hwp_sharing {
	HWP_ARRAY(struct hwp_waiting_touch) waiting; /* a ring, once it is full */
	uint64_t count; /* of all that ever waited; each has its number, from 1 */
	struct hwp_map widths; /* of the instructions at sites */
	uint64_t *newest; /* by the hash of a line: the number of the last that had it */
};

/* For a sample that does not say: the width of its instruction's access, or 0; or -ENOMEM. */
int hwp_collector_access_width(struct hwp_collector *collector, const struct hwpmu_sample *sample);

/* `access_id` is in the tally's `accesses`. False when out of memory. */
bool hwp_collector_add_touch(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     const struct hwpmu_memory_access *access,
			     const struct hwp_data_place *place, uint32_t access_id);

/* Leaves it empty. */
void hwp_sharing_clear(struct hwp_sharing *sharing);

#endif
