/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Shared by the parts of the 24x7 driver. */
#ifndef HWPMU_24X7_H
#define HWPMU_24X7_H

#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "hypervisor.h"

/* The answers to so many requests fit the result buffer, even with two elements each. */
#define HWPMU_24X7_MAX_BATCH 64

struct hwpmu_24x7_listing;

/* The place of one counter. */
struct hwpmu_24x7_address {
	u32 offset;
	u16 index;
	u16 partition;
	u8 domain;
};

struct hwpmu_24x7_query {
	struct hwpmu_24x7_address address;
	u64 value;
};

/* The reads that one group read has gathered on a CPU. */
struct hwpmu_24x7_batch {
	struct perf_event *events[HWPMU_24X7_MAX_BATCH];
	struct hwpmu_24x7_query queries[HWPMU_24X7_MAX_BATCH];
	unsigned int count;
	bool gathering;
	int error;
	bool has_broken; /* a counter has broken here since the PMU was last enabled */
};

struct hwpmu_24x7 {
	struct hwpmu_pmu pmu;
	const struct hwpmu_24x7_ops *ops;
	struct hwpmu_24x7_platform platform;
	unsigned int cpu; /* the one in the cpumask file */
	struct hlist_node hotplug_node;
	int hotplug_state;
	struct hwpmu_24x7_batch __percpu *batch;
	struct work_struct refresh_work;
	struct irq_work ask_for_refresh; /* for callbacks, which may hold the scheduler's lock */

	raw_spinlock_t buffer_lock;
	void *requests;
	void *results;

	struct mutex listing_lock;
	struct hwpmu_24x7_listing *listing; /* what events/ shows, or NULL */
	u64 listed_version; /* events/ has no offset from any other catalog */
	bool registered; /* false until the PMU has its folder, and again before it loses it */

	struct mutex retire_lock; /* keeps an event alive while it is being retired */
	raw_spinlock_t started_lock;
	struct list_head started;
};

static inline struct hwpmu_24x7 *hwpmu_24x7_of(struct pmu *pmu)
{
	return container_of(pmu, struct hwpmu_24x7, pmu.pmu);
}

/* 24x7.c: brings events/ up to date, and fails the events of older catalogs. May sleep. */
void hwpmu_24x7_refresh(struct hwpmu_24x7 *hv);

/* 24x7_request.c: reads up to HWPMU_24X7_MAX_BATCH counters in one call, from any context but NMI.
 */
int hwpmu_24x7_query(struct hwpmu_24x7 *hv, struct hwpmu_24x7_query *queries, unsigned int count,
		     u64 *catalog_version);

/* 24x7_event.c */
void hwpmu_24x7_set_callbacks(struct pmu *pmu);
void hwpmu_24x7_retire_events(struct hwpmu_24x7 *hv, u64 catalog_version);

/* 24x7_listing.c. The last two need listing_lock. */
int hwpmu_24x7_read_header(struct hwpmu_24x7 *hv, struct hwp_24x7_header *header);
struct hwpmu_24x7_listing *hwpmu_24x7_listing_fetch(struct hwpmu_24x7 *hv);
void hwpmu_24x7_listing_free(struct hwpmu_24x7_listing *listing);
u64 hwpmu_24x7_listing_version(const struct hwpmu_24x7_listing *listing);
int hwpmu_24x7_publish(struct hwpmu_24x7 *hv, struct hwpmu_24x7_listing *listing);
void hwpmu_24x7_withdraw(struct hwpmu_24x7 *hv);

/* 24x7_sysfs.c: the files that no catalog adds or removes. */
extern const struct attribute_group *hwpmu_24x7_groups[];

#endif
