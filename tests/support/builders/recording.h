/*
 * Builds perf.data files byte by byte, in either byte order, from the format's documentation and
 * with none of the library's code.
 */
#ifndef TESTS_BUILDERS_RECORDING_H
#define TESTS_BUILDERS_RECORDING_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
	uint8_t *data;
	size_t size, capacity;
};

struct recording_event {
	const char *name;
	const char *pmu; /* optional */
	uint32_t type;
	uint64_t config, period;
	/* For several events, each needs PERF_SAMPLE_IDENTIFIER. The Nth has the id N + 1. */
	uint64_t sample_type;
	uint64_t read_format, branch_sample_type, regs_mask;
	bool exclude_kernel;
	unsigned precise_ip;
};

/* Set the first fields, then add records. Other records than samples get event 0's trailer. */
struct recording {
	bool big_endian;
	bool pipe_form;
	bool has_parts; /* it is the index of a folder, as with --threads */
	bool old_magic; /* "PERFFILE" */
	uint32_t attr_size; /* 128 by default */
	const char *arch, *cpu_id; /* optional */
	struct recording_event events[4];
	size_t event_count;

	struct bytes data;
	size_t record_start;
};

/* A record is begin, any numbers and bytes, and end, which pads it and sets its size. */
void recording_begin(struct recording *r, uint32_t type, uint16_t misc);
void recording_u32(struct recording *r, uint32_t number);
void recording_u64(struct recording *r, uint64_t number);
void recording_bytes(struct recording *r, const void *bytes, size_t size);
void recording_trailer(struct recording *r, uint32_t pid, uint64_t time);
void recording_end(struct recording *r);

/* Begins a user-mode sample with its fields up to the period; add the rest, and end it. */
void recording_begin_sample(struct recording *r, size_t event, uint32_t pid, uint64_t time,
			    uint64_t ip);

/* Whole records. */
void recording_sample(struct recording *r, uint32_t pid, uint64_t time, uint64_t ip);
void recording_mmap(struct recording *r, uint32_t pid, uint64_t time, uint64_t address,
		    uint64_t length, uint64_t offset, const char *path);
void recording_comm(struct recording *r, uint32_t pid, uint64_t time, const char *name);
void recording_lost(struct recording *r, uint64_t time, uint64_t count);
void recording_round(struct recording *r);

/* Both free the records. The caller frees the bytes' data. */
struct bytes recording_finish(struct recording *r);
void recording_save(struct recording *r, const char *path);

#endif
