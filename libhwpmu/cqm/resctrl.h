/* What the parts of the resctrl backend share. Groups are named by their path under the mount. */
#ifndef HWP_CQM_RESCTRL_H
#define HWP_CQM_RESCTRL_H

#include "cqm/backend.h"
#include "os/held.h"
#include "os/file.h"
#include "os/folder_watch.h"

/* A counter's path under mon_data. */
struct hwp_resctrl_file {
	char name[40];
};

struct hwp_resctrl {
	struct hwp_cqm_backend backend;
	struct hwpmu_context *ctx;
	struct hwpmu_cqm_monitor_opts opts;
	HWP_ARRAY(struct hwp_resctrl_file) counter_files; /* laid out as counts are */
	/* Who we are. While `presence` is open, it locks the byte at offset `token`. */
	struct hwp_held presence;
	uint64_t token;
	uint64_t pid_namespace;
	uint64_t groups_made;
	uint32_t ids_held;
	uint32_t reclaimed;
	uint32_t descriptors;
	uint32_t counter_pool; /* see hwp_cqm_counter_pool() */
	HWP_ARRAY(uint64_t) release_times; /* of ids that are surely still in limbo */
	struct hwp_task_log *task_log; /* NULL before it is needed, or if it can't be had */
	HWP_ARRAY(struct hwp_resctrl_slot *) watched; /* those whose `exits` have begun */
};

/* What a part's counters have shown in one domain, to tell what "Unavailable" means there. */
struct hwp_resctrl_history {
	uint64_t occupancy; /* at the last sample */
	bool sampled;
	bool has_run; /* its occupancy says so */
	bool has_counted[HWP_CQM_EVENTS];
	bool was_idle[HWP_CQM_EVENTS]; /* the word has been taken for zero */
};

/* One folder. A target has one under each control group in which it has members. */
struct hwp_resctrl_part {
	char *path;
	char *control; /* the parent's path, if we made the folder; else NULL */
	struct hwp_held_list counter_fds; /* laid out as counts are; not all are kept */
	HWP_ARRAY(struct hwp_resctrl_history) history; /* for each domain */
	struct hwp_names children; /* of a control group, just before its last sample */
	struct hwp_folder_watch brief_children; /* for those that come and go between samples */
};

/* What it takes to judge a task's exit. */
struct hwp_resctrl_exits {
	bool has_begun;
	bool is_logged;
	bool of_cgroup;
	uint64_t cgroup_inode;
	struct hwp_id_set counted; /* threads in the slot's folders, now or since the last check */
	struct hwp_id_set born; /* those of them that are newer than that check */
	struct hwp_id_set ended_inside; /* the cgroup, before the machine's record of that */
	struct hwp_id_set processes, threads; /* the target's, at the last check */
};

struct hwp_resctrl_slot {
	struct hwp_cqm_slot slot;
	struct hwp_resctrl_exits exits;
	HWP_ARRAY(struct hwp_resctrl_part) parts;
};

static inline struct hwp_resctrl *hwp_resctrl_of(struct hwp_cqm_backend *backend)
{
	return (struct hwp_resctrl *)backend;
}

static inline struct hwp_resctrl_slot *hwp_resctrl_slot_of(struct hwp_cqm_slot *slot)
{
	return (struct hwp_resctrl_slot *)slot;
}

/* What calls give for a group or a domain that has been removed. */
static inline bool hwp_resctrl_has_gone(int64_t rc)
{
	return rc == -ENOENT || rc == -ENODEV;
}

/* resctrl_mount.c */

/* The full path of a group's file; either name may be empty. */
const char *hwp_resctrl_path(struct hwp_path *path, const struct hwp_resctrl *resctrl,
			     const char *group, const char *file);
/* Takes the mount's lock, LOCK_SH or LOCK_EX. Returns the descriptor to unlock with. */
int hwp_resctrl_lock(const struct hwp_resctrl *resctrl, int mode, struct hwpmu_error *err);
void hwp_resctrl_unlock(int lock);
/* The last line of info/last_cmd_status; empty if it says "ok" or can't be read. */
void hwp_resctrl_last_status(const struct hwp_resctrl *resctrl, char *line, size_t size);
/* Sets the error for a refused change to `path`, and returns `code`. */
int hwp_resctrl_refused(const struct hwp_resctrl *resctrl, int code, const char *action,
			const char *path, struct hwpmu_error *err);

/* resctrl_groups.c: these take no lock, unless they say so. Whoever changes groups holds it. */

int hwp_resctrl_identify(struct hwp_resctrl *resctrl, struct hwpmu_error *err);
/* The path for our next group under a control group, to be freed; NULL without memory. */
char *hwp_resctrl_new_path(struct hwp_resctrl *resctrl, const char *control);
/* Gives each control group, the root as "", then its monitor groups. Returns what ended it. */
int hwp_resctrl_walk(struct hwp_resctrl *resctrl, hwpmu_cqm_entry_fn fn, void *user,
		     struct hwpmu_error *err);
/* Locks and walks. */
int hwp_resctrl_list(struct hwp_cqm_backend *backend, hwpmu_cqm_entry_fn fn, void *user,
		     struct hwpmu_error *err);
/* Removes the group if its owner is dead and we may. Returns whether it did. */
bool hwp_resctrl_reclaim(struct hwp_resctrl *resctrl, const struct hwpmu_cqm_entry *entry);

/* resctrl_slot.c */

int hwp_resctrl_attach(struct hwp_cqm_backend *backend, const struct hwp_cqm_target *target,
		       struct hwp_cqm_slot **out, struct hwpmu_error *err);
int hwp_resctrl_follow(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		       const struct hwp_cqm_target *target, struct hwpmu_error *err);
bool hwp_resctrl_is_behind(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
			   const struct hwp_cqm_target *target);
void hwp_resctrl_detach(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base, bool inherited);
/* The index of the slot's part under this control group, made if need be, with the lock held. */
int hwp_resctrl_part_under(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			   const char *control, struct hwpmu_error *err);
/* Drops a part whose folder is no longer there. */
void hwp_resctrl_part_forget(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			     size_t index);

/* resctrl_members.c */

/* With `first`, it is a failure if there are members and none could be enrolled. */
int hwp_resctrl_enrol(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
		      const struct hwp_cqm_target *target, bool first, struct hwpmu_error *err);
/* Whether the members differ from what that last found, or it can't be told. It takes no lock. */
bool hwp_resctrl_members_changed(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
				 const struct hwp_cqm_target *target);

/* resctrl_exits.c */

int hwp_resctrl_exits_begin(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			    const struct hwp_cqm_target *target, struct hwpmu_error *err);
/* Call it right after `listed` was read from the slot's folders. It may mark any slot. */
void hwp_resctrl_exits_check(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			     const struct hwp_cqm_target *target, const struct hwp_id_set *listed);
void hwp_resctrl_exits_end(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot);

/* resctrl_counters.c */

int hwp_resctrl_sample(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		       struct hwp_cqm_count *counts, struct hwpmu_error *err);
void hwp_resctrl_close_counters(struct hwp_resctrl *resctrl, struct hwp_resctrl_part *part);

#endif
