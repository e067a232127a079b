/* What the registries of code and of data share: references, a lock, and checks of input. */
#ifndef HWP_SYMBOL_REGISTRY_REGISTRY_H
#define HWP_SYMBOL_REGISTRY_REGISTRY_H

#include <stdatomic.h>

#include "os/owner.h"
#include "symbol/registry/timeline.h"

#define HWP_MAX_NAME_BYTES 65535

/* While nothing waits for samples, what was retired stays for at least 8 * 16,384 additions. */
#define HWP_RECENT_MARKS 9
#define HWP_ADDITIONS_PER_MARK 16384

/* A resolver that uses a registry. */
struct hwp_registry_reader {
	uint64_t from, until; /* the samples that it may still ask about */
	bool is_finished; /* its stream is closed */
	uint64_t bit; /* for marking what it holds; past 63 readers, the rest share one */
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
	uint64_t opened_at;
	uint64_t additions;
	uint64_t marks[HWP_RECENT_MARKS]; /* when the last multiples of additions came, in a ring */
};

void hwp_registry_init(struct hwp_registry *registry, struct hwpmu_context *ctx, uint32_t pid);

/*
 * Drops a reference. True if the caller must now free its own parts, and then call the next one.
 * A forked child keeps the memory if another thread was changing it at the fork.
 */
bool hwp_registry_release(struct hwp_registry *registry);
void hwp_registry_destroy(struct hwp_registry *registry);

/* These take the lock. All but the first do nothing for a reader that has not joined. */
void hwp_registry_join(struct hwp_registry_reader *reader, struct hwp_registry *registry);
/* It has had all the samples from before `time`. */
void hwp_registry_advance(struct hwp_registry_reader *reader, uint64_t time);
/* It will get no sample from after `time`; UINT64_MAX takes that back. */
void hwp_registry_limit(struct hwp_registry_reader *reader, uint64_t time, bool is_finished);
void hwp_registry_leave(struct hwp_registry_reader *reader);

/* False also in a forked child, which may have inherited the lock held. */
static inline bool hwp_registry_has_joined(const struct hwp_registry_reader *reader)
{
	return reader->registry && hwp_owner_is_caller(&reader->registry->owner);
}

/* The rest needs the lock. This one takes the time that the user gave, and gives the real one. */
uint64_t hwp_registry_count_addition(struct hwp_registry *registry, uint64_t time);
/* The bits that mark what the other readers hold. */
uint64_t hwp_registry_other_bits(const struct hwp_registry_reader *reader);

/* Which samples may still be named, as of one sweep. */
struct hwp_sample_needs {
	struct hwp_registry *registry;
	uint64_t now;
	bool awaits_recording; /* no reader tells which samples will come */
};

struct hwp_sample_needs hwp_registry_needs(struct hwp_registry *registry);
/* `is_loaded` if it comes from a finished file. */
bool hwp_span_is_needed(const struct hwp_sample_needs *needs, const struct hwp_lifetime_span *span,
			bool is_loaded);

/* Checks a match that the user gives back, and that must have `size` bytes. */
int hwp_check_match(const void *match, size_t size, struct hwpmu_error *err);
int hwp_fail_foreign_match(struct hwpmu_error *err);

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
