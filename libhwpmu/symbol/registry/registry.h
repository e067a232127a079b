/* What the registries of code and of data share: references, a lock, and checks of input. */
#ifndef HWP_SYMBOL_REGISTRY_REGISTRY_H
#define HWP_SYMBOL_REGISTRY_REGISTRY_H

#include <stdatomic.h>

#include "os/owner.h"

#define HWP_MAX_NAME_BYTES 65535

/* What a resolver may still ask of a registry. A zeroed one may ask anything. */
struct hwp_needs {
	uint64_t samples_from; /* it has had all earlier samples */
	uint64_t locations_from; /* and holds no location of a sample before this */
};

struct hwp_registry_reader {
	struct hwp_needs needs;
	struct hwp_registry *registry; /* NULL unless it has joined one */
	struct hwp_registry_reader *next;
};

struct hwp_registry {
	pthread_mutex_t lock;
	atomic_uint references;
	struct hwp_owner owner;
	struct hwpmu_context *ctx;
	uint32_t pid; /* whose addresses it holds */

	struct hwp_registry_reader *readers;
	size_t sweep_at; /* the count of entries at which to look for some to free */
	/* While it has no readers. */
	bool keeps_history; /* it was given times, so it may be meant for a recording */
	uint64_t additions, last_mark, mark_before;
};

void hwp_registry_init(struct hwp_registry *registry, struct hwpmu_context *ctx, uint32_t pid);

/*
 * Drops a reference. True if the caller must now free its own parts, and then call the next one.
 * A forked child keeps the memory if another thread was changing it at the fork.
 */
bool hwp_registry_release(struct hwp_registry *registry);
void hwp_registry_destroy(struct hwp_registry *registry);

/* These three take the lock. Leaving is harmless for a reader that has not joined. */
void hwp_registry_join(struct hwp_registry_reader *reader, struct hwp_registry *registry);
void hwp_registry_advance(struct hwp_registry_reader *reader, uint64_t time, bool holds_locations);
void hwp_registry_leave(struct hwp_registry_reader *reader);

/* The rest needs the lock. This one takes the time that the user gave, and gives the real one. */
uint64_t hwp_registry_count_addition(struct hwp_registry *registry, uint64_t time);
/* What anyone may still ask of it. */
struct hwp_needs hwp_registry_needs(const struct hwp_registry *registry);

static inline bool hwp_registry_wants_sweep(const struct hwp_registry *registry, size_t entries)
{
	return entries >= registry->sweep_at;
}

void hwp_registry_swept(struct hwp_registry *registry, size_t entries);

/* Refuses NULL and a forked child. `what` is such as "JIT registry". */
int hwp_registry_check(const struct hwp_registry *registry, const char *what,
		       struct hwpmu_error *err);

int hwp_check_name(const char *what, const char *name, struct hwpmu_error *err);
int hwp_check_range(const char *name, uint64_t address, uint64_t length, struct hwpmu_error *err);

/* Sets the error for a range that is not there; `what` is "code" or "object". */
int hwp_fail_not_registered(const char *what, uint64_t address, struct hwpmu_error *err);

static inline uint64_t hwp_time_or_now(uint64_t time)
{
	return time ? time : hwp_sys_now();
}

#endif
