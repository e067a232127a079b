/*
 * Which region each thread was in, and when. Threads log their moves, since a sample is read long
 * after it was taken. Every call is safe from any thread.
 */
#ifndef HWP_PROFILE_COLLECT_REGIONS_H
#define HWP_PROFILE_COLLECT_REGIONS_H

#include <pthread.h>

#include "core/map.h"
#include "profile/report/report.h"

struct hwp_thread_moves;

struct hwp_regions {
	pthread_mutex_t lock;
	atomic_bool used;
	uint32_t pid; /* of the threads; a worker may get the id of one that ended unseen */
	struct hwp_intern names;
	struct hwp_intern paths; /* the key at N is the parent and name of region N + 1 */
	struct hwp_map thread_index; /* from a thread id to its place in `threads` */
	HWP_ARRAY(struct hwp_thread_moves) threads;
	size_t recent_moves;
	uint64_t last_trim_time, last_reset_time;
};

void hwp_regions_init(struct hwp_regions *regions);
void hwp_regions_free(struct hwp_regions *regions);

/* These move the calling thread. They return 1 when it is time to trim the logs. */
int hwp_regions_begin(struct hwp_regions *regions, const char *name, struct hwpmu_error *err);
int hwp_regions_end(struct hwp_regions *regions, struct hwpmu_error *err);

/* Puts a thread in these regions from `time` on; on a failure, in the outer ones that it can. */
int hwp_regions_place(struct hwp_regions *regions, uint32_t tid, uint64_t time,
		      const char *const *names, uint32_t count, struct hwpmu_error *err);

int hwp_regions_check_name(const char *name, struct hwpmu_error *err);

/* So that the next thread with this id does not find itself in a region. */
void hwp_regions_thread_exited(struct hwp_regions *regions, uint32_t tid, uint64_t time);

/* Forgets the moves before the previous trim. Deliver the pending samples first. */
void hwp_regions_trim(struct hwp_regions *regions);
/* The same for moves that no thread made itself. The samples until `time` were all taken in. */
void hwp_regions_trim_if_due(struct hwp_regions *regions, uint64_t time);

/*
 * Forgets the regions that no later sample can be in, and gives the others new ids. The samples
 * until `time` were all taken in, and nothing keeps an id.
 */
void hwp_regions_reset(struct hwp_regions *regions, uint64_t time);

uint32_t hwp_regions_at(struct hwp_regions *regions, uint32_t pid, uint32_t tid, uint64_t time);

/* Calls `fn` with the name of each region on the way to this one, outermost first. */
void hwp_regions_walk(struct hwp_regions *regions, uint32_t region,
		      void (*fn)(const char *name, void *user), void *user);
/* The reverse, for a recording: moves on to an inner region. Gives 0, -EBADMSG or -ENOMEM. */
int hwp_regions_descend(struct hwp_regions *regions, uint32_t *region, const char *name);

/* Fills in the report's regions; false when out of memory. */
bool hwp_regions_name(struct hwp_regions *regions, struct hwp_report *report);

#endif
