/* Scripted system calls that behave as Linux 6.12's hv_24x7 does, over scripted counters. */
#ifndef TESTS_HV24X7_STOCK_DRIVER_H
#define TESTS_HV24X7_STOCK_DRIVER_H

#include "fixtures.h"

#define STOCK_MAX_EVENTS 1024

struct stock_event {
	int fd; /* -1 once closed */
	int leader;
	int cpu;
	uint64_t config, config1;
	bool enabled;
	uint64_t hypervisor; /* what the hypervisor has counted since the open */
	uint64_t count;
	uint64_t time;
};

struct stock_driver {
	bool may_collect;
	unsigned chips, cores, virtual_cpus;
	int absent_core;
	struct stock_event events[STOCK_MAX_EVENTS];
	size_t event_count;
	uint64_t now;
};

extern struct stock_driver stock;

/* Takes over the system calls, as a machine like partition_tree()'s, with 2 virtual CPUs. */
void stock_install(void);

/* Advances one counter, in every event that is open on it. */
void stock_count(unsigned domain, unsigned index, uint64_t offset, uint64_t amount);
void stock_pass_seconds(double seconds);

size_t stock_open_events(void);
size_t stock_open_groups(void);
/* The open event with this encoding; the test fails without one. */
const struct stock_event *stock_find(uint64_t config, uint64_t config1);

#endif
