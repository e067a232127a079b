/*
 * Events of whole CPUs are not inherited and wait for no exec. Where they stand in for a task's,
 * the forks and execs in the trackers' rings tell whose samples to keep.
 */
#include <stdlib.h>

#include "stream/decode_record.h"
#include "stream/live/state.h"

/* Of a fork, or of a thread's name, with the longest trailer. */
#define MOST_RECORD_WORDS 16

struct births {
	struct hwpmu_record *items;
	size_t count, capacity;
};

int hwp_live_list_relatives(struct hwp_live *live, struct hwpmu_error *err)
{
	uint64_t since = live->target.flags & HWPMU_TARGET_ON_EXEC ? HWP_NOT_YET : 0;
	struct hwp_ids processes = { 0 };
	int rc = hwp_target_processes(live->stream->ctx, &live->target, &processes);

	live->lineage.takes_children = live->target.flags & HWPMU_TARGET_CHILDREN;
	for (size_t i = 0; rc == 0 && i < processes.count; i++)
		rc = hwp_lineage_add(&live->lineage, (uint32_t)processes.items[i], since) ? 0
											  : -ENOMEM;
	HWP_ARRAY_FREE(&processes);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list the children of process %d",
				       live->target.pid);
	live->stream->filter.lineage = &live->lineage;
	return 0;
}

static bool read_birth(const struct hwp_live *live, const struct hwp_channel *channel,
		       uint64_t position, struct hwp_header header, struct hwpmu_record *out)
{
	hwp_word words[MOST_RECORD_WORDS];

	if ((header.type != HWP_REC_FORK && header.type != HWP_REC_COMM) ||
	    header.size > sizeof(words))
		return false;
	for (size_t i = 0; i < header.size / sizeof(*words); i++)
		words[i] = hwp_ring_word(&channel->ring, position, i);
	if (!hwp_decode_record(&live->events[channel->event].origin->layout, words, out))
		return false;
	out->name = "";
	out->time += (uint64_t)live->clock_offset;
	return true;
}

/* Reads ahead of the delivery. */
static bool gather(const struct hwp_live *live, struct hwp_channel *channel, uint64_t now,
		   struct births *births)
{
	struct hwp_ring *ring = &channel->ring;
	uint64_t head = hwp_ring_head(ring), at = ring->summed;
	struct hwp_header header;

	if ((int64_t)(at - ring->tail) < 0)
		at = ring->tail;
	for (; hwp_ring_peek(ring, at, head, &header); at += header.size) {
		struct hwpmu_record record;

		if (!read_birth(live, channel, at, header, &record))
			continue;
		/* Its parent's own birth may be in a ring that was read a moment too soon. */
		if (record.time > now && (int64_t)(at - ring->head) >= 0)
			break;
		if (!HWP_PUSH(births, record))
			return false;
	}
	ring->summed = at;
	return true;
}

static int compare_times(const void *first, const void *second)
{
	const struct hwpmu_record *a = first, *b = second;

	return (a->time > b->time) - (a->time < b->time);
}

int hwp_live_learn_relatives(struct hwp_live *live, struct hwpmu_error *err)
{
	struct births births = { 0 };
	uint64_t now = hwp_sys_now();
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < live->rings.count; i++)
		if (live->events[live->rings.items[i]->event].is_tracker)
			rc = gather(live, live->rings.items[i], now, &births) ? 0 : -ENOMEM;
	if (rc == 0 && births.count)
		qsort(births.items, births.count, sizeof(*births.items), compare_times);
	for (size_t i = 0; rc >= 0 && i < births.count; i++) {
		rc = hwp_lineage_learn(&live->lineage, &births.items[i]);
		live->target_is_gone &= rc == 0;
	}
	HWP_ARRAY_FREE(&births);
	if (rc >= 0)
		return 0;
	/* Nothing is delivered after a failure, so the next pass can read them again. */
	for (size_t i = 0; i < live->rings.count; i++)
		if (live->events[live->rings.items[i]->event].is_tracker)
			live->rings.items[i]->ring.summed = live->rings.items[i]->ring.tail;
	return hwp_fail_memory(err);
}

int hwp_live_relatives_have_exited(struct hwp_live *live)
{
	/* Or children that came and went since the last pass would cost another. */
	if (hwp_live_learn_relatives(live, NULL) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < live->lineage.relatives.count; i++) {
		struct hwp_relative *relative = &live->lineage.relatives.items[i];
		int rc = relative->has_exited
				 ? 1
				 : hwp_process_has_exited(live->stream->ctx, (int)relative->pid,
							  live->target.tid);

		if (rc <= 0)
			return rc;
		relative->has_exited = true;
	}
	return 1;
}
