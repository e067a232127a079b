/*
 * What each thread and process was called, and when. Records may come before earlier samples, and
 * out of order among themselves, so each thread keeps its recent history.
 */
#ifndef HWP_PROFILE_COLLECT_THREADS_H
#define HWP_PROFILE_COLLECT_THREADS_H

#include "core/map.h"
#include "profile/collect/tally.h"

struct hwp_thread;

/* A zeroed one is empty. */
struct hwp_threads {
	struct hwp_map index; /* from a thread id to its place in `all` */
	HWP_ARRAY(struct hwp_thread) all;
	uint64_t records; /* how many it has taken */
	uint64_t records_at_sweep;
};

void hwp_threads_free(struct hwp_threads *threads);

/* Takes a record of any kind; false when out of memory. */
bool hwp_threads_record(struct hwp_threads *threads, const struct hwpmu_record *record);

/* Forgets the threads that had ended, and the names that were replaced, by the previous sweep. */
void hwp_threads_sweep(struct hwp_threads *threads);

/* Times from `from` up to and including `last`. */
struct hwp_span_of_time {
	uint64_t from, last;
};

/* Who had these ids at a time. `holds` gets the span in which that is so, until the next record. */
struct hwp_task hwp_threads_identify(struct hwp_threads *threads, uint32_t pid, uint32_t tid,
				     uint64_t time, struct hwp_span_of_time *holds);

/* Whether the task is one thread, which has not ended as far as the records say. */
bool hwp_threads_is_alive(const struct hwp_threads *threads, const struct hwp_task *task);

#endif
