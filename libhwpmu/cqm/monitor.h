/*
 * A monitor has workloads, one for each distinct target, and handles, of which several may share a
 * workload. Its lock is for the sake of its own thread; all hwp_ functions here expect it held.
 */
#ifndef HWP_CQM_MONITOR_H
#define HWP_CQM_MONITOR_H

#include "cqm/series.h"
#include "os/owner.h"
#include "portable/turns.h"

#define HWP_CQM_MILLISECOND UINT64_C(1000000)

struct hwp_cqm_workload {
	struct hwp_turn turn; /* first, so that the turn leads back to its workload */
	struct hwp_cqm_target target;
	struct hwp_cqm_series series;
	struct hwp_cqm_slot *slot; /* NULL while it waits */
	uint32_t handles;
	uint32_t restarts; /* the slot's, at the last sample */
	uint32_t doubts; /* hwp_cqm_sample_flag, for the next sample */
	uint64_t sample_time;
	uint64_t refused_since; /* when the machine began to have no id for it; else 0 */
	bool takes_turns;
	bool unsure_of_members; /* the last attempt to follow them failed */
	bool lacks_lines; /* a member has run uncounted at some time */
	bool has_strays_lines;
};

struct hwpmu_cqm {
	struct hwpmu_cqm_monitor *monitor;
	struct hwp_cqm_workload *workload;
	char *name;
	bool has_read;
	uint64_t last_read;
	struct hwpmu_cqm_usage sum;
	HWP_ARRAY(struct hwp_cqm_view) views;
};

struct hwpmu_cqm_monitor {
	struct hwpmu_context *ctx;
	struct hwpmu_cqm_monitor_opts opts;
	struct hwp_owner owner;
	struct hwp_cqm_backend *backend;
	struct hwp_turns turns;
	HWP_ARRAY(struct hwp_cqm_workload *) workloads;
	HWP_ARRAY(struct hwpmu_cqm *) handles; /* in the order of opening */
	HWP_ARRAY(struct hwp_cqm_count) counts; /* room for one sample */
	uint64_t last_upkeep;
	bool crowded; /* when the backend was last asked */
	bool closed; /* by the caller; it lives on until its last handle is closed */
	/* What the turn-taking's callbacks can't return. */
	struct hwpmu_error refusal; /* why the last attempt at an id failed */
	struct hwpmu_error failure; /* the first real failure since it was cleared */
	pthread_mutex_t lock;
	pthread_cond_t wake;
	pthread_t thread;
	bool has_thread;
	bool stopping;
};

static inline bool hwp_cqm_rotates(const struct hwpmu_cqm_monitor *monitor)
{
	return monitor->opts.flags & HWPMU_CQM_ROTATE;
}

/* monitor.c */

/* Takes the lock, unless the monitor is NULL or a parent process's. */
int hwp_cqm_enter(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err);
/* Drops the lock, and returns `rc`. */
int hwp_cqm_leave(struct hwpmu_cqm_monitor *monitor, int rc);
/* The same pair for closing. If the first gives false, touch nothing. The second may free all. */
bool hwp_cqm_enter_to_close(struct hwpmu_cqm_monitor *monitor);
void hwp_cqm_leave_after_close(struct hwpmu_cqm_monitor *monitor);

/* tick.c */

/* Follows members and domains, and with `rotate` changes turns. Returns how many turns began. */
int hwp_cqm_upkeep(struct hwpmu_cqm_monitor *monitor, bool rotate, struct hwpmu_error *err);
/* Before a read of these workloads: does the upkeep if it is overdue, or if one of them needs it.
 */
void hwp_cqm_catch_up(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *const *workloads,
		      size_t count);
/* These two are called without the lock. */
int hwp_cqm_thread_start(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err);
void hwp_cqm_thread_stop(struct hwpmu_cqm_monitor *monitor);

/* workload.c */

void hwp_cqm_turns_init(struct hwpmu_cqm_monitor *monitor);
/* Finds or starts the workload for these options, and counts one more handle. */
int hwp_cqm_workload_get(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts,
			 struct hwp_cqm_workload **out, struct hwpmu_error *err);
void hwp_cqm_workload_put(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload);
/* Reads the counters into the series, if the workload has an id. */
int hwp_cqm_workload_sample(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
			    struct hwpmu_error *err);
/*
 * Enrols its members, or makes it wait if they now overlap another workload's. With `asked`, the
 * caller has only just changed them, so no count is the worse for it.
 */
int hwp_cqm_workload_follow(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
			    bool asked, struct hwpmu_error *err);
/* Asks the backend whether the machine is crowded, and tells every workload. */
void hwp_cqm_check_crowding(struct hwpmu_cqm_monitor *monitor);
/* Fails if it overlaps a workload that has an id. */
int hwp_cqm_workload_check_overlap(const struct hwpmu_cqm_monitor *monitor,
				   const struct hwp_cqm_workload *workload,
				   struct hwpmu_error *err);
/* All but `elapsed_ns`. */
struct hwp_cqm_standing hwp_cqm_workload_standing(const struct hwpmu_cqm_monitor *monitor,
						  const struct hwp_cqm_workload *workload);

/* group.c */

int hwp_cqm_group_read(struct hwpmu_cqm *group, struct hwpmu_error *err);
/* What the caller knows of an existing group's members, as hwp_cqm_sample_flag bits. It locks. */
void hwp_cqm_group_doubt(struct hwpmu_cqm *group, uint32_t doubts, bool lacks_lines);

/* table.c */

void hwp_cqm_add_rows(struct hwpmu_reading *reading, const char *name, uint32_t features,
		      const struct hwpmu_cqm_usage *usage);

#endif
