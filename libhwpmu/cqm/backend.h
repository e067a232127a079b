/*
 * What a source of cache monitoring provides. Sharing, conflicts, turns, sums, rates and gaps are
 * handled above this interface, which is called with the monitor's lock held.
 */
#ifndef HWP_CQM_BACKEND_H
#define HWP_CQM_BACKEND_H

#include <hwpmu/cqm.h>

#include "cqm/target.h"

/* Each event's bit in hwpmu_cqm_feature is 1 << event. */
enum hwp_cqm_event {
	HWP_CQM_OCCUPANCY,
	HWP_CQM_TOTAL,
	HWP_CQM_LOCAL,
	HWP_CQM_EVENTS
};

/* One counter of one domain. */
struct hwp_cqm_count {
	uint64_t bytes;
	uint32_t status; /* hwpmu_status; it arrives as not measured, with all else zero */
	uint32_t notes; /* hwpmu_cqm_note */
	/* Traffic only: what it has gained since the last sample may be from any time before. */
	bool undated;
	/* Set only by a backend that rotates, and only for occupancy. */
	uint64_t age_ns;
	double coverage;
};

/* The backend's hold on a target, usually with an id. It starts the backend's own struct. */
struct hwp_cqm_slot {
	uint32_t members;
	uint32_t missed;
	uint32_t restarts; /* raised whenever the counts cease to continue the earlier ones */
	bool lacks_lines; /* members have loaded lines that its ids are not charged with */
	/* What `follow` has found, until the caller clears it. */
	bool had_absentees; /* members that ran uncounted */
	bool had_strays; /* tasks that were counted, and were no members */
	/* The same for tasks that no list showed. These are never the caller's own doing. */
	bool had_brief_absentees;
	bool had_brief_strays;
	bool was_unwatched; /* there may have been either */
};

struct hwp_cqm_backend;

/* Functions that return int give 0, or a negative errno with `err` filled. */
struct hwp_cqm_backend_ops {
	/* Fails with -ENOSPC, -EAGAIN (draining) or -EDQUOT (budget) when there is no id now. */
	int (*attach)(struct hwp_cqm_backend *backend, const struct hwp_cqm_target *target,
		      struct hwp_cqm_slot **out, struct hwpmu_error *err);
	/* Brings the slot in line with the target's members. Called at each tick, add and remove.
	 */
	int (*follow)(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *slot,
		      const struct hwp_cqm_target *target, struct hwpmu_error *err);
	/* Before a read: whether `follow` may have work to do. It moves nobody. */
	bool (*is_behind)(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *slot,
			  const struct hwp_cqm_target *target);
	/* Optional. Whether the machine may have more groups than bandwidth counters. */
	bool (*is_crowded)(struct hwp_cqm_backend *backend);
	/* Fills counts[domain index * HWP_CQM_EVENTS + event] for the events that it has. */
	int (*sample)(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *slot,
		      struct hwp_cqm_count *counts, struct hwpmu_error *err);
	/* With `inherited`, in a forked child, it drops only memory and descriptors. */
	void (*detach)(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *slot, bool inherited);
	/* Sets threshold, ids_in_use, ids_held, reclaimed and descriptors, where it knows them. */
	int (*describe)(struct hwp_cqm_backend *backend, struct hwpmu_cqm_info *info,
			struct hwpmu_error *err);
	int (*set_threshold)(struct hwp_cqm_backend *backend, uint64_t bytes,
			     struct hwpmu_error *err);
	/* Optional. Appends domains that have come online; known ones keep their indexes. */
	int (*find_domains)(struct hwp_cqm_backend *backend, struct hwpmu_error *err);
	/* Optional. A negative result of `fn` ends the listing, and is returned as it is. */
	int (*list)(struct hwp_cqm_backend *backend, hwpmu_cqm_entry_fn fn, void *user,
		    struct hwpmu_error *err);
	void (*close)(struct hwp_cqm_backend *backend);
};

/* It starts the backend's own struct. */
struct hwp_cqm_backend {
	const struct hwp_cqm_backend_ops *ops;
	uint32_t source; /* hwpmu_cqm_source */
	uint32_t features; /* hwpmu_cqm_feature */
	uint32_t ids;
	uint32_t id_budget; /* at least 1 */
	uint32_t domain_count;
	int32_t *domain_ids;
	bool simulated;
	/* It takes turns by itself, so a monitor with rotation attaches every target at once. */
	bool rotates;
};

static inline bool hwp_cqm_lacks_id(int code)
{
	return code == -ENOSPC || code == -EAGAIN || code == -EDQUOT;
}

static inline int hwp_cqm_over_budget(const struct hwp_cqm_backend *backend,
				      struct hwpmu_error *err)
{
	hwp_error_set(err, -EDQUOT, HWPMU_REASON_EXHAUSTED,
		      "the monitor has spent its budget of %u monitoring ids", backend->id_budget);
	hwp_remedy(err, "close a group, raise max_ids, or turn rotation on");
	return -EDQUOT;
}

/*
 * Each gives -ENODEV, without touching `err`, if its source is absent. `opts` is complete, with all
 * defaults filled in but max_ids. The context outlives the backend.
 */
int hwp_cqm_resctrl_open(struct hwpmu_context *ctx, const struct hwpmu_cqm_monitor_opts *opts,
			 struct hwp_cqm_backend **out, struct hwpmu_error *err);
int hwp_cqm_module_open(struct hwpmu_context *ctx, const struct hwpmu_cqm_monitor_opts *opts,
			struct hwp_cqm_backend **out, struct hwpmu_error *err);

#endif
