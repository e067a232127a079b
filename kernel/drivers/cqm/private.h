/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The CQM driver. A client is one perf event; clients with one target form a group, and groups
 * take turns with the RMIDs.
 *
 * perf's callbacks only tag CPUs. They cannot read a cache: they run with interrupts off, on one
 * CPU, and not at all for a sleeping task. A worker reads every domain and sets the events' counts.
 *
 * cqm->lock covers everything but struct cqm_cpu, which its own CPU changes with interrupts off.
 * The hot-plug callbacks take the lock, so its holder can rely on every domain's reader, and must
 * not take the hot-plug lock.
 */
#ifndef HWPMU_CQM_PRIVATE_H
#define HWPMU_CQM_PRIVATE_H

#include <linux/hashtable.h>
#include <linux/workqueue.h>

#include "../../hwpmu.h"
#include "../../portable/cqm_abi.h"
#include "../../portable/rmid_pool.h"
#include "cqm.h"

#define CQM_NO_COUNT HWP_RMID_UNREADABLE

struct cqm_target {
	enum hwp_turn_kind kind;
	struct cgroup_subsys_state *css;
	struct pid *pid; /* of a thread, or with `process` of a thread group */
	bool process;
	bool inherit;
	bool inherit_thread;
};

struct cqm_group {
	struct hwp_rmid_group slot; /* first: the pool knows a group by its turn */
	struct cqm_target target;
	struct list_head node;
	struct list_head clients;
	bool warm; /* `counts` were read after the warm-up */
	bool had_all_cpus;
	bool missed_lines; /* some of its loads went to another RMID */
	u64 counts[]; /* by domain, in hardware units, or CQM_NO_COUNT */
};

struct cqm_client {
	struct perf_event *event;
	struct cqm_group *group; /* NULL while it is on cqm->unbound, or if it was refused */
	struct list_head node;
	struct list_head running; /* in its CPU's list, from start to stop */
	struct hlist_node by_id;
};

struct cqm_cpu {
	struct list_head running;
	u32 rmid; /* what we last wrote */
	int domain; /* -1 while offline */
};

struct cqm_domain {
	u32 id;
	int reader; /* one of its online CPUs, or -1 */
};

struct cqm_settings {
	unsigned int refresh_ms;
	unsigned int slice_ms;
	unsigned int warmup_ms;
	unsigned int min_queue_ms;
	unsigned int max_recycle_threshold; /* bytes */
};

struct cqm {
	struct hwpmu_pmu pmu;
	const struct hwpmu_cqm_ops *ops;
	struct hwpmu_cqm_geometry geometry;
	struct cqm_cpu __percpu *cpus;
	int hotplug_state;

	struct mutex lock; /* see above */
	struct cqm_settings settings;
	struct hwp_rmid_pool pool;
	struct hwp_rmid *rmids;
	struct cqm_domain domains[CQM_MAX_DOMAINS];
	unsigned int domain_count;
	unsigned int domain_limit;
	u64 *counts; /* [domain][rmid], as last scanned */
	struct cpumask covered; /* scratch */
	struct list_head groups;
	struct list_head unbound;
	DECLARE_HASHTABLE(clients_by_id, 8);
	struct delayed_work tick_work;
	struct delayed_work bind_work;
	bool stood_down;
	atomic_t yielded; /* a CPU has seen resctrl, which may be gone before the worker looks */
};

/* A machine has one set of RMIDs, so there is one of these. */
extern struct cqm *hwpmu_cqm;

static inline u64 cqm_now(void)
{
	return ktime_to_ms(ktime_get());
}

/* cqm_cpu.c: registers and hot-plug */
int cqm_cpus_init(struct cqm *cqm);
void cqm_cpus_exit(struct cqm *cqm);
void cqm_retag_this_cpu(void *data);
void cqm_scan(struct cqm *cqm, u32 first_rmid, u32 count);
u64 cqm_count(const struct cqm *cqm, unsigned int domain, u32 rmid);
u64 cqm_residue(void *data, u32 rmid);

/* cqm_target.c: what an event measures */
extern const struct hwp_turn_ops cqm_target_ops;
bool cqm_target_get(struct cqm_target *target, struct perf_event *event);
void cqm_target_put(struct cqm_target *target);

/* cqm_group.c: membership and the worker. These take the lock. */
void cqm_groups_init(struct cqm *cqm);
void cqm_groups_exit(struct cqm *cqm);
int cqm_client_add(struct cqm *cqm, struct cqm_client *client);
void cqm_client_remove(struct cqm *cqm, struct cqm_client *client);
int cqm_refresh_event(struct cqm *cqm, u64 id);
void cqm_change_setting(struct cqm *cqm, unsigned int *setting, unsigned int value);

/* cqm_publish.c */
void cqm_collect(struct cqm *cqm, struct cqm_group *group, u64 now);
void cqm_publish(struct cqm *cqm, struct cqm_group *group, u64 now);
void cqm_publish_refusal(struct perf_event *event, int error);

/* cqm_sysfs.c */
extern const struct attribute_group *cqm_attribute_groups[];

#endif
