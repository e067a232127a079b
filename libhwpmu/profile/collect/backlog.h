/*
 * Samples and records that have left their rings, and the thread that takes them in. A ring holds
 * few samples with stacks, so its reader must never wait for a binary to be read or a table to be
 * made. It only copies them here.
 */
#ifndef HWP_PROFILE_COLLECT_BACKLOG_H
#define HWP_PROFILE_COLLECT_BACKLOG_H

#include <pthread.h>

#include <hwpmu/sample.h>

#include "core/error.h"
#include "profile/collect/extras.h"

/* Takes in what has waited. A negative errno ends the work. */
struct hwp_backlog_sink {
	int (*sample)(void *user, const struct hwpmu_sample *sample,
		      const struct hwp_sample_extras *extras, struct hwpmu_error *err);
	int (*record)(void *user, const struct hwpmu_record *record, struct hwpmu_error *err);
	void *user;
	/* Optional: the thread has done some work. The counter of its CPU time starts at 0. */
	void (*worked)(void *user, uint64_t *counted_ns);
};

/* The samples for which there was no room. */
struct hwp_backlog_losses {
	uint64_t samples, events;
	uint64_t shortened; /* kept, but with less of their stack */
};

struct hwp_backlog_chunk;

struct hwp_backlog {
	struct hwp_backlog_sink sink;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t changed;
	pthread_t thread;
	int tid;
	struct hwp_backlog_chunk *first, *last, *spare;
	size_t bytes, spare_bytes; /* of the chunks in use, wherever they are; and of the others */
	uint64_t woken_at;
	unsigned waiting_holders;
	bool has_records, is_due, is_held, is_ending;
	struct hwp_backlog_losses losses;
	struct hwpmu_error failure; /* if its code is set */
};

void hwp_backlog_init(struct hwp_backlog *backlog, struct hwp_backlog_sink sink);

/* Starts the thread, and returns its id. */
int hwp_backlog_begin(struct hwp_backlog *backlog, struct hwpmu_error *err);
/* Has the thread take in the rest, and end. */
void hwp_backlog_let_end(struct hwp_backlog *backlog);
/* Does that, and joins it. Gives the failure that ended its work. */
int hwp_backlog_end(struct hwp_backlog *backlog, struct hwpmu_error *err);

/*
 * These give false once the work has failed. A sample's stream must outlast the thread. In a hurry,
 * only the top of its stack is kept.
 */
bool hwp_backlog_add_sample(struct hwp_backlog *backlog, const struct hwpmu_sample *sample,
			    const struct hwp_sample_extras *extras, bool in_a_hurry);
bool hwp_backlog_add_record(struct hwp_backlog *backlog, const struct hwpmu_record *record);
/* Wakes the thread, if what was added is worth it. */
void hwp_backlog_announce(struct hwp_backlog *backlog);

struct hwp_backlog_losses hwp_backlog_get_losses(struct hwp_backlog *backlog);

/* Keeps the thread out of the sink. Adding goes on meanwhile. */
void hwp_backlog_hold(struct hwp_backlog *backlog);
void hwp_backlog_release(struct hwp_backlog *backlog);

/* For the holder: removes all that waits now, and later gives that to the sink. */
struct hwp_backlog_chunk *hwp_backlog_remove(struct hwp_backlog *backlog);
int hwp_backlog_take_in(struct hwp_backlog *backlog, struct hwp_backlog_chunk *removed,
			struct hwpmu_error *err);

#endif
