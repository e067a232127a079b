#include "stream/lineage.h"

#include <errno.h>

static struct hwp_relative *find(const struct hwp_lineage *lineage, uint32_t pid)
{
	const uint64_t *place = hwp_map_find(&lineage->places, pid);

	return place ? &lineage->relatives.items[*place] : NULL;
}

bool hwp_lineage_add(struct hwp_lineage *lineage, uint32_t pid, uint64_t since)
{
	struct hwp_relative added = { .pid = pid, .since = since, .until = HWP_NOT_YET };
	struct hwp_relative *known = find(lineage, pid);

	if (known) {
		/* Samples of the relative that had the id last may still be waiting. */
		if (known->until == HWP_NOT_YET)
			added.since = HWP_MIN(known->since, since);
		*known = added;
		return true;
	}
	return HWP_RESERVE(&lineage->relatives, lineage->relatives.count + 1) &&
	       hwp_map_set(&lineage->places, pid, lineage->relatives.count) &&
	       HWP_PUSH(&lineage->relatives, added);
}

int hwp_lineage_learn(struct hwp_lineage *lineage, const struct hwpmu_record *record)
{
	struct hwp_relative *known = find(lineage, record->pid);
	const struct hwp_relative *parent;

	if (known && known->until != HWP_NOT_YET)
		known = NULL;
	if (known && (record->flags & HWPMU_RECORD_IS_EXEC))
		known->since = HWP_MIN(known->since, record->time);
	/* A new thread has its process's id twice, and a process outside our namespace has 0. */
	if (record->kind != HWPMU_RECORD_FORK || record->pid != record->tid || !record->pid)
		return 0;
	parent = lineage->takes_children ? find(lineage, record->parent_pid) : NULL;
	if (parent && parent->until == HWP_NOT_YET)
		return hwp_lineage_add(lineage, record->pid, HWP_MAX(parent->since, record->time))
			       ? 1
			       : -ENOMEM;
	if (known) {
		known->until = record->time;
		known->has_exited = true;
	}
	return 0;
}

void hwp_lineage_stop_waiting(struct hwp_lineage *lineage, uint64_t time)
{
	for (size_t i = 0; i < lineage->relatives.count; i++)
		if (lineage->relatives.items[i].since == HWP_NOT_YET)
			lineage->relatives.items[i].since = time;
}

bool hwp_lineage_has(const struct hwp_lineage *lineage, uint32_t pid, uint64_t time)
{
	const struct hwp_relative *relative = find(lineage, pid);

	return relative && time >= relative->since && time < relative->until;
}

void hwp_lineage_free(struct hwp_lineage *lineage)
{
	HWP_ARRAY_FREE(&lineage->relatives);
	hwp_map_free(&lineage->places);
}
