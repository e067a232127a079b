/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The simulated hypervisor: its state, which scripts change and hypervisor calls read. */
#ifndef HWPMU_SIM_24X7_H
#define HWPMU_SIM_24X7_H

#include "../drivers/hv24x7/hypervisor.h"
#include "sim.h"

#define SIM_24X7_MAX_COUNTERS 1024
#define SIM_24X7_MAX_ABSENT 64
/* Partitions are numbered from 1, and the guest is the first. */
#define SIM_24X7_THIS_PARTITION 1

/* A chip or core (partition 0), or a partition's virtual CPU. */
struct sim_24x7_place {
	u16 domain;
	u16 index;
	u16 partition;
};

struct sim_24x7_counter {
	struct sim_24x7_place place;
	u32 offset;
	u64 value; /* at since_ns */
	u64 per_second;
	u64 since_ns;
};

struct sim_24x7 {
	struct hwpmu_24x7_platform platform;
	u16 virtual_cpus;
	u16 partitions;

	raw_spinlock_t lock; /* everything below */
	bool may_collect;
	u8 *catalog;
	u32 catalog_pages;
	struct sim_24x7_counter counters[SIM_24X7_MAX_COUNTERS];
	unsigned int counter_count;
	struct sim_24x7_place absent[SIM_24X7_MAX_ABSENT];
	unsigned int absent_count;
	u64 calls_to_fail;
	u64 pages_until_update; /* 0: never */
	u64 call_ns; /* every counter of one call is read at this instant */
	u64 data_calls;
	u64 page_calls;
};

extern struct sim_24x7 *sim_24x7;
extern const struct hwpmu_24x7_ops sim_24x7_ops;

/* 24x7_calls.c. These need the lock. */
bool sim_24x7_place_exists(const struct sim_24x7_place *place);
struct sim_24x7_counter *sim_24x7_find_counter(const struct sim_24x7_place *place, u32 offset);
u64 sim_24x7_counter_value(const struct sim_24x7_counter *counter, u64 now_ns);

/* 24x7_catalog.c */
#define SIM_24X7_BUILT_IN_PAGES 2
void sim_24x7_write_built_in_catalog(u8 *catalog);
/* The number of pages, or a refusal. */
int sim_24x7_check_catalog(const u8 *catalog, size_t size);
u64 sim_24x7_catalog_version(const u8 *catalog);
void sim_24x7_set_catalog_version(u8 *catalog, u64 version);

#endif
