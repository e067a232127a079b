/*
 * The processes that belong to a target, where its samples are picked out of those of whole CPUs.
 * Rings are read in no common order, and ids are used again, so each belongs for a span of time.
 */
#ifndef HWP_STREAM_LINEAGE_H
#define HWP_STREAM_LINEAGE_H

#include <hwpmu/sample.h>

#include "core/array.h"
#include "core/map.h"

#define HWP_NOT_YET UINT64_MAX

struct hwp_relative {
	uint32_t pid;
	bool has_exited;
	uint64_t since; /* HWP_NOT_YET before the exec that it waits for */
	uint64_t until; /* when a stranger got its id, or HWP_NOT_YET */
};

/* A zeroed one is empty. */
struct hwp_lineage {
	HWP_ARRAY(struct hwp_relative) relatives;
	struct hwp_map places; /* from a pid to its index */
	bool takes_children;
};

/* False when out of memory. */
bool hwp_lineage_add(struct hwp_lineage *lineage, uint32_t pid, uint64_t since);

/* Takes in a fork or an exec, in time order. Returns 1 for a new relative, 0, or -ENOMEM. */
int hwp_lineage_learn(struct hwp_lineage *lineage, const struct hwpmu_record *record);

/* Those that wait for an exec belong from `time` on. */
void hwp_lineage_stop_waiting(struct hwp_lineage *lineage, uint64_t time);

bool hwp_lineage_has(const struct hwp_lineage *lineage, uint32_t pid, uint64_t time);
void hwp_lineage_free(struct hwp_lineage *lineage);

#endif
