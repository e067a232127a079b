/*
 * What samples add up to. A site is a place in code that was seen; all else refers to sites by id,
 * so that nothing is named until someone asks.
 */
#ifndef HWP_PROFILE_COLLECT_TALLY_H
#define HWP_PROFILE_COLLECT_TALLY_H

#include <hwpmu/profile.h>

#include "core/intern.h"
#include "profile/collect/outcomes.h"

#define HWP_MAX_STACK 1024

enum hwp_thread_state {
	HWP_STATE_RUNNING,
	HWP_STATE_BLOCKED,
	HWP_STATE_QUEUED, /* it waits for a CPU */
};

/* Beside the state, in a stack's traits. */
enum {
	HWP_STATE_MASK = 3,
	HWP_TRAIT_CUT = 1 << 2, /* it lacks its outer frames */
	HWP_TRAIT_APPROXIMATE = 1 << 3, /* in its runtime's frames */
};

struct hwp_stack_key {
	uint32_t region;
	uint32_t traits; /* one whole word, since the hash would have to wait for smaller stores */
	uint32_t sampled; /* the site of the very instruction, which `sites` may have folded */
	uint32_t sites[HWP_MAX_STACK]; /* innermost first; the key ends after the last */
};

struct hwp_stack_sums {
	uint64_t samples;
	uint64_t events;
	uint64_t latency;
};

static inline void hwp_stack_sums_add(struct hwp_stack_sums *total,
				      const struct hwp_stack_sums *more)
{
	total->samples += more->samples;
	total->events += more->events;
	total->latency += more->latency;
}

/* The kernel's limit, with the NUL. */
#define HWP_TASK_NAME_SIZE 16

struct hwp_task_name {
	uint64_t born; /* tells apart those that had the same id */
	char text[HWP_TASK_NAME_SIZE]; /* padded with NULs; empty if unknown */
};

/* A thread, while it and its process had these names. An id is 0 if unknown, or for a group. */
struct hwp_task {
	uint32_t pid;
	uint32_t tid;
	struct hwp_task_name process;
	struct hwp_task_name thread;
};

/* One task's part of a stack; its value is a struct hwp_stack_sums. */
struct hwp_task_stack_key {
	uint32_t task;
	uint32_t stack;
};

/* A registered object, a variable or a kind of mapping. Its texts are ids in `data_names`. */
struct hwp_object_key {
	uint32_t name;
	uint32_t module; /* empty unless it is a variable */
	uint64_t address; /* in that module */
};

/* The accesses of one instruction to one field. */
struct hwp_access_key {
	uint32_t region;
	uint32_t object; /* in `objects`; HWP_NO_ID if unattributed */
	uint32_t field; /* in `data_names`, likewise */
	uint32_t site;
};

enum hwp_memory_tier {
	HWP_LEVEL_L1,
	HWP_LEVEL_L2,
	HWP_LEVEL_L3,
	HWP_LEVEL_RAM,
	HWP_LEVEL_OTHER,
	HWP_LEVEL_UNKNOWN,
	HWP_LEVELS,
};

struct hwp_access_sums {
	uint64_t samples;
	uint64_t events;
	uint64_t loads;
	uint64_t stores;
	uint64_t levels[HWP_LEVELS];
	uint64_t tlb_samples;
	uint64_t tlb_misses;
	uint64_t latency_samples;
	uint64_t latency;
	uint64_t longest_latency;
};

/* A bar of a sparse histogram; its value is a uint64_t count. */
struct hwp_latency_key {
	uint64_t access;
	uint64_t cycles;
};

/* A line that cores contend for, by what is the same in each process that maps it. */
struct hwp_cache_line_key {
	uint64_t space;
	uint64_t position;
};

/* Where it was first seen. */
struct hwp_cache_line {
	uint64_t address;
	uint32_t pid;
};

/* The accesses of one instruction, in one thread, to some bytes of such a line. */
struct hwp_touch_key {
	uint32_t access; /* in `accesses` */
	uint32_t line; /* in `cache_lines` */
	uint32_t tid;
	uint32_t bytes; /* the offset, below the width; one whole word, for the hash's sake */
};

#define HWP_TOUCH_WIDTH_SHIFT 16

struct hwp_touch_sums {
	uint32_t path; /* what follows the object's name there, in `data_names` */
	uint64_t samples;
	uint64_t loads;
	uint64_t stores;
	uint64_t modified; /* loads that found the line so; the rest is of those */
	uint64_t remote;
	uint64_t latency_samples;
	uint64_t latency;
};

/* A taken branch, or a range. */
struct hwp_edge_key {
	uint32_t region;
	uint32_t from;
	uint32_t to;
};

struct hwp_edge_sums {
	uint64_t count;
	uint64_t measured; /* the records that say what `cost` sums */
	uint64_t cost; /* a branch's mispredictions, or a range's cycles */
};

struct hwp_tally {
	struct hwpmu_profile_summary summary;
	uint64_t began_ns; /* the time of day when sampling began, since 1970; 0 if unknown */
	uint64_t exact_samples; /* with HWPMU_MISC_EXACT_IP */
	uint64_t placed_events; /* not sampled by the kernel, but given a stack by a runtime */
	uint64_t first_period;
	double squared_periods; /* their sum, but for waits; it tells the noise of sampling */
	bool periods_vary;
	bool has_fetches; /* so the outcomes are those of fetching code */
	bool hides_modified; /* the machine's samples may not say that a line was */
	uint32_t line_bytes; /* 0 until the first memory access */
	uint64_t unlisted_modified; /* loads for which `touches` had no more room */
	struct hwp_intern stacks;
	struct hwp_intern tasks;
	struct hwp_intern task_stacks;
	struct hwp_intern data_names;
	struct hwp_intern objects;
	struct hwp_intern accesses;
	struct hwp_intern latencies;
	struct hwp_intern cache_lines;
	struct hwp_intern touches;
	struct hwp_intern branches;
	struct hwp_intern ranges;
	struct hwp_intern outcomes;
};

void hwp_tally_init(struct hwp_tally *tally);

/* False when out of memory; the copy must be cleared either way. */
bool hwp_tally_freeze(struct hwp_tally *copy, const struct hwp_tally *tally);

/* Leaves the tally as hwp_tally_init() does. */
void hwp_tally_clear(struct hwp_tally *tally);

static inline size_t hwp_stack_key_size(size_t depth)
{
	return offsetof(struct hwp_stack_key, sites) + depth * sizeof(uint32_t);
}

struct hwp_tally_stack {
	uint32_t region;
	bool is_cut, is_approximate;
	enum hwp_thread_state state;
	uint32_t sampled;
	size_t depth;
	const uint32_t *sites;
	const struct hwp_stack_sums *sums;
};

static inline struct hwp_tally_stack hwp_tally_stack(const struct hwp_tally *tally, uint32_t id)
{
	const struct hwp_stack_key *key = hwp_intern_key(&tally->stacks, id);
	size_t site_bytes = hwp_intern_key_size(&tally->stacks, id) - hwp_stack_key_size(0);

	return (struct hwp_tally_stack){
		.region = key->region,
		.is_cut = key->traits & HWP_TRAIT_CUT,
		.is_approximate = key->traits & HWP_TRAIT_APPROXIMATE,
		.state = key->traits & HWP_STATE_MASK,
		.sampled = key->sampled,
		.depth = site_bytes / sizeof(*key->sites),
		.sites = key->sites,
		.sums = hwp_intern_value(&tally->stacks, id),
	};
}

#endif
