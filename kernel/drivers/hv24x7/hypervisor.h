/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the 24x7 driver asks of a hypervisor, and the buffers that the two exchange. */
#ifndef HWPMU_24X7_HYPERVISOR_H
#define HWPMU_24X7_HYPERVISOR_H

#include "../../hwpmu.h"
#include "../../portable/hv24x7_catalog.h"

#define HWPMU_24X7_BUFFER_SIZE 4096U
#define HWPMU_24X7_OWN_PARTITION 0xffffU
#define HWPMU_24X7_ALL_THREAD_GROUPS 0xffU

/* Version 1 is POWER8's. Version 2 appends to requests and to result elements. */
#define HWPMU_24X7_REQUEST_SIZE(version) ((version) == 1 ? 16U : 32U)
#define HWPMU_24X7_ELEMENT_HEAD_SIZE(version) ((version) == 1 ? 8U : 16U)

/* The request buffer: this, then `count` requests. */
struct hwpmu_24x7_request_head {
	u8 version;
	u8 count;
	u8 reserved[14];
};

struct hwpmu_24x7_request {
	u8 domain;
	u8 reserved;
	__be16 data_size;
	__be32 offset;
	__be16 first_partition;
	__be16 max_partitions;
	__be16 first_index;
	__be16 max_indexes;
	/* Version 2 only. */
	u8 first_thread_group;
	u8 max_thread_groups;
};

/* The result buffer: this, then `count` results, each followed by its elements. */
struct hwpmu_24x7_result_head {
	u8 version;
	u8 count;
	u8 reserved;
	u8 failing_request;
	__be32 detail;
	__be64 machine_configuration;
	__be64 catalog_version;
	u8 reserved2[8];
};

struct hwpmu_24x7_result {
	u8 request;
	u8 complete;
	__be16 element_count;
	__be16 data_size;
	u8 reserved[2];
};

/* An element is this head, padded to HWPMU_24X7_ELEMENT_HEAD_SIZE, and then its data. */
struct hwpmu_24x7_element {
	__be16 partition;
	__be16 index;
	__be32 partition_configuration;
	/* Version 2 only. */
	u8 thread_group;
};

struct hwpmu_24x7_platform {
	u8 version; /* of the request interface */
	bool smt8; /* under version 2, a core then answers in two halves */
	u16 sockets;
	u16 chips_per_socket;
	u16 cores_per_chip;
};

/* Calls return 0 or a negative errno. None of them sleeps. */
struct hwpmu_24x7_ops {
	void (*describe)(struct hwpmu_24x7_platform *platform);
	/* Whether this partition may read chips, cores and other partitions. */
	bool (*may_collect)(void);
	/* Fails unless `version` is the current one, or 0. */
	int (*catalog_page)(void *page, u64 version, u32 index);
	/* Both buffers have HWPMU_24X7_BUFFER_SIZE bytes. */
	int (*get_data)(const void *requests, void *results);
};

/* Tells the driver to look at the catalog again, as after a partition has moved. May sleep. */
void hwpmu_24x7_catalog_changed(struct hwpmu_device *device);

#endif
