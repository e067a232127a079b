/* Looking into a running task without stopping it. */
#ifndef HWP_OS_PEEK_H
#define HWP_OS_PEEK_H

#include "os/proc.h"

/*
 * Copies memory of a task's process, up to the first page that is not mapped. Gives how many bytes
 * that were, or an errno.
 */
ssize_t hwp_peek_memory(int id, uint64_t address, void *buffer, size_t size);

#define HWP_PEEKED_BLOCKS 8
#define HWP_PEEKED_BLOCK_BYTES 2048

/* For following pointers: what lies close together is read by one call, and so at one moment. */
struct hwp_peeker {
	int id;
	unsigned count;
	uint64_t starts[HWP_PEEKED_BLOCKS];
	uint8_t blocks[HWP_PEEKED_BLOCKS][HWP_PEEKED_BLOCK_BYTES];
};

/* Turns to a task, and forgets what was read. */
static inline void hwp_peeker_begin(struct hwp_peeker *peeker, int id)
{
	peeker->id = id;
	peeker->count = 0;
}

/* False unless all of it could be read. */
bool hwp_peek(struct hwp_peeker *peeker, uint64_t address, void *buffer, size_t size);

/* 0 if it could not be read. */
static inline uint64_t hwp_peek_word(struct hwp_peeker *peeker, uint64_t address)
{
	uint64_t word;

	return hwp_peek(peeker, address, &word, sizeof(word)) ? word : 0;
}

/* What the scheduler has counted for a thread. A wait for a CPU counts once it is over. */
struct hwp_schedule {
	uint64_t running_ns, queued_ns, turns;
};

/* These take the thread's number in proc/. */
int hwp_peek_schedule(const struct hwpmu_context *ctx, int number, struct hwp_schedule *out);

struct hwp_departures {
	uint64_t count; /* how often the thread has left a CPU */
	bool is_blocked; /* and not just stopped, as by a debugger */
};

int hwp_peek_departures(const struct hwpmu_context *ctx, int number, struct hwp_departures *out);

struct hwp_resting_place {
	bool awaits_notice; /* from another thread, and not a mutex */
	uint64_t sp, pc; /* 0 if we may not know */
};

/* 1 if the thread is blocked, and 0 if it runs or waits for a CPU. */
int hwp_peek_resting_place(const struct hwpmu_context *ctx, int number,
			   struct hwp_resting_place *out);

#endif
