/**
 * @file
 * Cache monitoring: how much of the last-level cache a cgroup, a process or a CPU fills, and how
 * much memory bandwidth it uses.
 *
 * A forked child may only close a monitor and its groups, which leaves the parent's groups alone;
 * other calls fail there.
 */
#ifndef HWPMU_CQM_H
#define HWPMU_CQM_H

#include <hwpmu/base.h>
#include <hwpmu/reading.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Owns what groups share: the monitoring ids, the budgets and the rotation. One thread at a time
 * uses a monitor and all its groups.
 */
struct hwpmu_cqm_monitor;

/** A cache-monitoring group. For threads, it counts as one handle with its monitor. */
struct hwpmu_cqm;

/** Flags of hwpmu_cqm_monitor_opts. */
enum hwpmu_cqm_monitor_flag {
	/** Groups that lack an id, or that overlap, take turns instead of failing to open. */
	HWPMU_CQM_ROTATE = 1 << 0,
	/** Start a thread, with all signals blocked, that calls hwpmu_cqm_monitor_tick(). */
	HWPMU_CQM_TICK_THREAD = 1 << 1,
};

/** Options of hwpmu_cqm_monitor_open(). Zero means the default. */
struct hwpmu_cqm_monitor_opts {
	uint32_t size; /**< sizeof this struct. */
	uint32_t flags; /**< Any of #hwpmu_cqm_monitor_flag. */
	/** The most ids to use. Default: no limit; with rotation, 3/4 of those unused at first. */
	uint32_t max_ids;
	/** The most counter files to keep open. Default: a quarter of RLIMIT_NOFILE. */
	uint32_t max_descriptors;
	uint32_t turn_ms; /**< The shortest turn. Default: 2000. */
	/** How long a group with a new id is warming up. Default: 0; with rotation, half a turn. */
	uint32_t warmup_ms;
	uint32_t tick_ms; /**< The period of the thread. Default: a quarter of a turn. */
	/** How long to wait for another program's lock on resctrl. Default: 5000. */
	uint32_t lock_timeout_ms;
};

/** Flags of hwpmu_cqm_opts. */
enum hwpmu_cqm_flag {
	/** Take members even from other tools' groups. They are not handed back. */
	HWPMU_CQM_TAKE = 1 << 0,
};

/** Options of hwpmu_cqm_group(). Zero means the default, and nothing is borrowed. */
struct hwpmu_cqm_opts {
	uint32_t size; /**< sizeof this struct. */
	uint32_t flags; /**< Any of #hwpmu_cqm_flag. */
	/** By default the calling process. It takes no flags, and CPUs can't narrow a cgroup. */
	struct hwpmu_target target;
	/**
	 * Instead of a target, a group to read, by its path under resctrl: "mon_groups/pod7", "/".
	 */
	const char *existing;
	const char *name; /**< The group's label in readings. Default: made from the target. */
};

/** Why values of a hwpmu_cqm_usage are missing, or less than exact. */
enum hwpmu_cqm_note {
	HWPMU_CQM_NOTE_UNAVAILABLE = 1 << 0, /**< The hardware is not tracking this group now. */
	HWPMU_CQM_NOTE_ERROR = 1 << 1, /**< A counter reported an error, or made no sense. */
	HWPMU_CQM_NOTE_UNASSIGNED = 1 << 2, /**< The group has no bandwidth counter assigned. */
	HWPMU_CQM_NOTE_GONE = 1 << 3, /**< The domain is offline, or the target has gone. */
	HWPMU_CQM_NOTE_GAP = 1 << 4, /**< Since the last read a counter went back or dropped out. */
	HWPMU_CQM_NOTE_MEMBERS = 1 << 5, /**< Members are missing, or changed unseen. */
	HWPMU_CQM_NOTE_WAITING = 1 << 6, /**< The group is waiting for its turn. */
	/** There are more groups than the hardware tracks the traffic of, or were since the last
	 * read. */
	HWPMU_CQM_NOTE_CROWDED = 1 << 7,
};

/** The domain of a hwpmu_cqm_usage that is the sum over all domains. */
#define HWPMU_CQM_ALL_DOMAINS (-1)

/** What a group uses of one cache domain, or of all. The library owns it, and may append fields. */
struct hwpmu_cqm_usage {
	int32_t domain; /**< The cache's id (not a socket number), or #HWPMU_CQM_ALL_DOMAINS. */
	uint32_t notes; /**< Any of #hwpmu_cqm_note. */
	uint32_t members; /**< Threads or CPUs enrolled; 0 for the machine and existing groups. */
	uint32_t missed; /**< Threads or CPUs that should be counted and are not. */
	/** Bytes of cache held now; #HWPMU_VALUE_LOWER_BOUND if the work ran before it was counted.
	 */
	struct hwpmu_value occupancy;
	/** The same, but during a warm-up the last turn's stale result: rank groups by this. */
	struct hwpmu_value settled_occupancy;
	/** The occupancy the id had when the group got it: the most that can be others' lines. */
	struct hwpmu_value residue;
	struct hwpmu_value total_bytes; /**< Memory traffic seen so far. It never decreases. */
	/** Its bytes since this handle's last read, or its open. */
	struct hwpmu_value total_delta;
	struct hwpmu_value total_rate; /**< Its bytes per second over that time. */
	struct hwpmu_value local_bytes; /**< As #total_bytes, for the local NUMA node's memory. */
	struct hwpmu_value local_delta; /**< As #total_delta, for local memory. */
	struct hwpmu_value local_rate; /**< As #total_rate, for local memory. */
};

/** What a machine's cache monitoring has. */
enum hwpmu_cqm_feature {
	HWPMU_CQM_HAS_OCCUPANCY = 1 << 0, /**< Cache occupancy. */
	HWPMU_CQM_HAS_TOTAL_BANDWIDTH = 1 << 1, /**< Total memory bandwidth. */
	HWPMU_CQM_HAS_LOCAL_BANDWIDTH = 1 << 2, /**< Local memory bandwidth. */
	HWPMU_CQM_HAS_ASSIGNED_COUNTERS = 1 << 3, /**< Only groups with a counter have bandwidth. */
};

/** Where readings come from. */
enum hwpmu_cqm_source {
	HWPMU_CQM_SOURCE_RESCTRL = 1, /**< The resctrl filesystem. */
	HWPMU_CQM_SOURCE_MODULE = 2, /**< The hwpmu module's hwpmu_cqm PMU. */
};

/** The state of a monitor and of the machine, filled by hwpmu_cqm_monitor_get_info(). */
struct hwpmu_cqm_info {
	uint32_t size; /**< Set by the caller to sizeof this struct. */
	uint32_t source; /**< One of #hwpmu_cqm_source. */
	uint32_t features; /**< Any of #hwpmu_cqm_feature. */
	uint32_t simulated; /**< 1 if readings come from a model or from a copy of the files. */
	uint32_t domains; /**< How many cache domains there are. */
	uint32_t ids; /**< Monitoring ids of the machine; on Arm, of each control group. */
	uint32_t ids_in_use; /**< Ids held by anyone's groups, the root included. */
	uint32_t ids_held; /**< Ids held by this monitor. */
	uint32_t id_budget; /**< The most that it will hold; UINT32_MAX for no limit. */
	uint32_t waiting; /**< Targets that are waiting for a turn. */
	uint32_t reclaimed; /**< Groups of dead hwpmu monitors that this one has removed. */
	uint32_t descriptors; /**< Counter files that it keeps open. */
	uint64_t threshold; /**< A freed id is reused once it holds fewer bytes in every domain. */
};

/** Who made a group. */
enum hwpmu_cqm_owner {
	HWPMU_CQM_OWNER_OTHER_TOOL = 1, /**< Not hwpmu. */
	HWPMU_CQM_OWNER_SELF = 2, /**< This monitor. */
	HWPMU_CQM_OWNER_LIVE = 3, /**< Another hwpmu monitor that is still open. */
	HWPMU_CQM_OWNER_DEAD = 4, /**< An hwpmu monitor whose process has gone. */
};

/** A group that exists on the machine. The library owns it, and may append fields. */
struct hwpmu_cqm_entry {
	uint64_t pid_namespace; /**< The inode number of an hwpmu owner's PID namespace, or 0. */
	int32_t pid; /**< An hwpmu owner's process id in that namespace, or 0. */
	uint32_t owner; /**< One of #hwpmu_cqm_owner. */
	/** 1 for a control group, whose counts include its monitor groups'. */
	uint32_t is_control;
	uint32_t reserved; /**< Zero. */
	const char *path; /**< What to give as hwpmu_cqm_opts::existing. */
};

/** Receives an entry, borrowed until it returns. Non-zero ends the listing. */
typedef int (*hwpmu_cqm_entry_fn)(const struct hwpmu_cqm_entry *entry, void *user);

/**
 * Opens a monitor on resctrl where it is mounted, else on the module's PMU, and removes the groups
 * that dead hwpmu monitors left behind. Close it with hwpmu_cqm_monitor_close().
 * @return 0, or a negative errno; @p err says why the machine has no cache monitoring.
 */
HWPMU_API int hwpmu_cqm_monitor_open(struct hwpmu_context *ctx,
				     const struct hwpmu_cqm_monitor_opts *opts,
				     struct hwpmu_cqm_monitor **out, struct hwpmu_error *err);

/** Closes a monitor. Its open groups stay usable, and keep it alive. NULL is harmless. */
HWPMU_API void hwpmu_cqm_monitor_close(struct hwpmu_cqm_monitor *monitor);

/**
 * Enrols the newcomers of every group and, with rotation, ends and starts turns. Call it a few
 * times in each turn, or about once a second without rotation.
 * @return How many turns began, or the first failure's negative errno; the rest is done regardless.
 */
HWPMU_API int hwpmu_cqm_monitor_tick(struct hwpmu_cqm_monitor *monitor, struct hwpmu_error *err);

/**
 * Describes the monitor and the machine, the recycling threshold included.
 * @return 0, or a negative errno.
 */
HWPMU_API int hwpmu_cqm_monitor_get_info(struct hwpmu_cqm_monitor *monitor,
					 struct hwpmu_cqm_info *out, struct hwpmu_error *err);

/**
 * Sets the recycling threshold, which the kernel rounds down. It applies to the whole machine and
 * outlasts the monitor.
 * @return 0; -EINVAL if it is 0 or exceeds the cache; or another negative errno.
 */
HWPMU_API int hwpmu_cqm_monitor_set_threshold(struct hwpmu_cqm_monitor *monitor, uint64_t bytes,
					      struct hwpmu_error *err);

/**
 * Calls @p fn for each group on the machine, until it returns non-zero. No lock is held meanwhile,
 * so @p fn may open groups.
 * @return How many entries it gave, or a negative errno.
 */
HWPMU_API int hwpmu_cqm_monitor_iter(struct hwpmu_cqm_monitor *monitor, hwpmu_cqm_entry_fn fn,
				     void *user, struct hwpmu_error *err);

/**
 * Reads every open group, as hwpmu_cqm_read() does, into one table with a row for each group,
 * domain and quantity. The caller frees it with hwpmu_reading_close().
 * @return 0, or a negative errno.
 */
HWPMU_API int hwpmu_cqm_monitor_reading(struct hwpmu_cqm_monitor *monitor,
					struct hwpmu_reading **out, struct hwpmu_error *err);

/**
 * Opens a cache-monitoring group. Requests for the same target share one monitoring id. Close it
 * with hwpmu_cqm_close(). A failure leaves nothing behind.
 * @return 0, or a negative errno: -ENOSPC if no id is left; -EAGAIN if freed ids are still
 *	draining; -EDQUOT if the monitor's budget is spent; -EBUSY if the target overlaps an open
 *	group (none of these with rotation); -EBUSY if other tools' groups hold all its members;
 *	-ENOENT or -ESRCH if the target does not exist; -EEXIST if another target has the name;
 *	-EACCES or -EPERM without the privilege.
 */
HWPMU_API int hwpmu_cqm_group(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts,
			      struct hwpmu_cqm **out, struct hwpmu_error *err);

/** Closes a group. Its target's last handle removes what was made for it. NULL is harmless. */
HWPMU_API void hwpmu_cqm_close(struct hwpmu_cqm *group);

/** The group's label, borrowed until the group is closed. */
HWPMU_API const char *hwpmu_cqm_name(const struct hwpmu_cqm *group);

/**
 * Adds a process or a thread to a group of tasks, or a CPU to a group of CPUs. A failure changes
 * nothing.
 * @param group The group.
 * @param scope #HWPMU_SCOPE_PROCESS, #HWPMU_SCOPE_THREAD or #HWPMU_SCOPE_CPUS.
 * @param id The member; for a process or a thread, 0 is the caller.
 * @param err Optional.
 * @return 0, or a negative errno: -EINVAL for another kind of group; -ESRCH; -EBUSY if another
 *	handle shares the target or if, without rotation, the group would overlap another.
 */
HWPMU_API int hwpmu_cqm_add(struct hwpmu_cqm *group, uint32_t scope, int32_t id,
			    struct hwpmu_error *err);

/**
 * Removes a member, named as it was added. Its lines count until they are evicted.
 * @return 0; -ENOENT if it is not a member; or as hwpmu_cqm_add().
 */
HWPMU_API int hwpmu_cqm_remove(struct hwpmu_cqm *group, uint32_t scope, int32_t id,
			       struct hwpmu_error *err);

/**
 * Reads the group, and gives the sum over all domains, borrowed until the group is next read or is
 * closed. Members that have come, gone or been moved since the last tick are dealt with first.
 * @return 0, or a negative errno. A counter without a number is no failure: its value says so.
 */
HWPMU_API int hwpmu_cqm_read(struct hwpmu_cqm *group, const struct hwpmu_cqm_usage **out,
			     struct hwpmu_error *err);

/** The last read's usage of the domain at `index`, borrowed like the sum; NULL past the last. */
HWPMU_API const struct hwpmu_cqm_usage *hwpmu_cqm_domain(const struct hwpmu_cqm *group,
							 size_t index);

/**
 * Who fills the cache: a group for each of a machine's tenants, which are its containers and other
 * cgroups. One thread uses it at a time.
 */
struct hwpmu_cqm_survey;

/** Options of hwpmu_cqm_survey_open(). With neither list, the survey finds the tenants itself. */
struct hwpmu_cqm_survey_opts {
	uint32_t size; /**< sizeof this struct. */
	uint32_t max_ids; /**< The most ids to use. Default: 3/4 of those unused at first. */
	/** Cgroups, one on each line. A path in /sys/fs/resctrl names an existing group. */
	const char *cgroups;
	const char *pids; /**< Ids of processes, separated by commas. */
};

/** What a tenant is. */
enum hwpmu_cqm_kind {
	HWPMU_CQM_KIND_CGROUP = 1, /**< A cgroup, with its descendants. */
	HWPMU_CQM_KIND_CONTAINER = 2, /**< A cgroup that is named as runtimes name containers. */
	HWPMU_CQM_KIND_PROCESS = 3, /**< A process. */
	HWPMU_CQM_KIND_GROUP = 4, /**< Another tool's group, which is no one cgroup's. */
	HWPMU_CQM_KIND_MACHINE = 5, /**< The whole machine, which includes all the others. */
};

/** One row of a survey. The library owns it, and may append fields. */
struct hwpmu_cqm_tenant {
	uint32_t kind; /**< One of #hwpmu_cqm_kind. */
	uint32_t reserved; /**< Zero. */
	/** Its label in readings: a container's name or short id, or else its path. */
	const char *name;
	const char *cgroup; /**< Its cgroup's path, or NULL. */
	const char *command; /**< The name of its thread with the lowest id, or "". */
	const char *existing; /**< The other program's group that is read for it, or NULL. */
	const char *problem; /**< Why it is not monitored, or NULL. */
	const char *remedy; /**< What would mend that, or NULL. */
	/** The sum over all domains; not measured if it has a problem, or was only just found. */
	const struct hwpmu_cqm_usage *usage;
};

/**
 * Opens a survey. It reads a group that another program has made for a tenant, and makes the rest.
 * It has a monitor of its own, with rotation and a tick thread. Close it with
 * hwpmu_cqm_survey_close().
 * @return 0, even if some tenants can't be monitored; -ENOENT or -ESRCH if there is none, or one
 *	that was named does not exist; or an error of hwpmu_cqm_monitor_open() or hwpmu_cqm_group().
 */
HWPMU_API int hwpmu_cqm_survey_open(struct hwpmu_context *ctx,
				    const struct hwpmu_cqm_survey_opts *opts,
				    struct hwpmu_cqm_survey **out, struct hwpmu_error *err);

/** Closes a survey, and removes the groups that it made. NULL is harmless. */
HWPMU_API void hwpmu_cqm_survey_close(struct hwpmu_cqm_survey *survey);

/**
 * Looks for tenants that have come or gone, reads all, and ranks them by occupancy. The reading has
 * the rows of hwpmu_cqm_monitor_reading() for each but the machine. The caller frees it with
 * hwpmu_reading_close().
 * @return 0, or a negative errno.
 */
HWPMU_API int hwpmu_cqm_survey_reading(struct hwpmu_cqm_survey *survey, struct hwpmu_reading **out,
				       struct hwpmu_error *err);

/**
 * The last reading's tenant of this rank, borrowed until the next; NULL past the last. On resctrl,
 * the machine follows the others.
 */
HWPMU_API const struct hwpmu_cqm_tenant *
hwpmu_cqm_survey_tenant(const struct hwpmu_cqm_survey *survey, size_t index);

/** The usage of the domain at `index` by the tenant of that rank, borrowed alike; or NULL. */
HWPMU_API const struct hwpmu_cqm_usage *
hwpmu_cqm_survey_domain(const struct hwpmu_cqm_survey *survey, size_t tenant, size_t index);

/**
 * Renders the last reading as a ranked table, with notes on what is not exact or not monitored.
 * @param survey The survey.
 * @param domain The id of the one cache domain to show and rank by, or #HWPMU_CQM_ALL_DOMAINS.
 * @param[out] out The text, to be freed with hwpmu_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL before the first reading; -ENOENT for an unknown domain; or -ENOMEM.
 */
HWPMU_API int hwpmu_cqm_survey_text(const struct hwpmu_cqm_survey *survey, int32_t domain,
				    char **out, struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
