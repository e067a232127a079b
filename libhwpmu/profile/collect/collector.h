/* Adding samples to a tally. Calls must not overlap with the stream's deliveries. */
#ifndef HWP_PROFILE_COLLECT_COLLECTOR_H
#define HWP_PROFILE_COLLECT_COLLECTOR_H

#include <hwpmu/ibs.h>
#include <hwpmu/memory.h>

#include "profile/collect/extras.h"
#include "profile/collect/guesses.h"
#include "profile/collect/regions.h"
#include "profile/collect/repeats.h"
#include "profile/collect/sharing.h"
#include "profile/collect/source.h"
#include "profile/collect/threads.h"
#include "symbol/resolve/locate.h"

/* With an id in `runtime_places`, a location that the resolver never gives. */
#define HWP_RUNTIME_LOCATION HWP_BIT(63)

/* Saves most samples the search for their task. */
struct hwp_recent_task {
	uint32_t pid, tid;
	uint32_t id;
	uint64_t epoch;
	struct hwp_span_of_time holds;
};

struct hwp_collector {
	struct hwpmu_symbols *symbols;
	struct hwpmu_objects *objects;
	bool is_flat;
	struct hwp_source source;
	struct hwp_regions regions;
	struct hwp_threads threads;
	struct hwp_tally tally;
	uint32_t tasks_after_merge;
	uint64_t task_epoch; /* rises whenever `recent_tasks` may have gone stale */
	struct hwp_recent_task recent_tasks[256];
	struct hwp_map site_of_location;
	HWP_ARRAY(uint64_t) locations; /* by site */
	struct hwp_intern runtime_places; /* each key is a struct hwp_runtime_place */
	struct hwp_known_place known_places[HWP_KNOWN_PLACES];
	struct hwp_sharing sharing;
	struct hwp_repeats repeats;
	struct hwp_guesses access_guesses, outcome_guesses, task_stack_guesses;
	uint64_t first_time, last_time;
	struct hwp_stack_key stack; /* of the present sample */
	uint32_t depth; /* of that stack; 0 if the sample was left out */
	uint32_t stack_id; /* in the tally, once it is counted */
	bool is_cut;
	uint32_t accessing_site; /* that its memory access is charged to */
	struct hwp_data_place accessed; /* what that touched */
	uint32_t accessed_width; /* by its instruction, if the sample does not say; or 0 */
	bool has_accessed; /* a recording's sample comes with those two */
};

void hwp_collector_init(struct hwp_collector *collector);
void hwp_collector_free(struct hwp_collector *collector);

/* Forgets the samples, and whatever only those until `time`, which are all in, could refer to. */
void hwp_collector_reset(struct hwp_collector *collector, uint64_t time);

int hwp_collector_add(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		      const struct hwp_sample_extras *extras, struct hwpmu_error *err);

/* Its halves, for a caller that fills in the stack itself. False if the sample is left out. */
bool hwp_collector_begin_sample(struct hwp_collector *collector, const struct hwpmu_sample *sample);
int hwp_collector_count(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			const struct hwp_sample_extras *extras, struct hwpmu_error *err);

/* Counts a sample without extras for a stack that is there; `stack` need have no callers. */
int hwp_collector_count_again(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			      uint32_t stack_id, struct hwpmu_error *err);

/* Counts a sample without extras or callers, which is at this location. */
int hwp_collector_count_at(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			   uint64_t location, struct hwpmu_error *err);

static inline uint64_t hwp_period_of(const struct hwpmu_sample *sample)
{
	uint64_t period =
		sample->fields & HWPMU_FIELD_PERIOD ? sample->period : sample->origin->period;

	return HWP_MAX(period, 1);
}

/* Sees each record of the stream, after the resolver has. */
int hwp_collector_record(struct hwp_collector *collector, const struct hwpmu_record *record,
			 struct hwpmu_error *err);

/* Names the sites of a report that was just made from the tally. */
int hwp_collector_name(struct hwp_collector *collector, struct hwp_report *report,
		       enum hwp_detail detail, struct hwpmu_error *err);

/* The parts of hwp_collector_add(). They take the region from `stack`. */
int hwp_collector_add_access(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint64_t period, uint64_t *latency, struct hwpmu_error *err);
/* For a sample with raw data: its access, and what IBS's registers say of a branch or a fetch. */
int hwp_collector_add_raw(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			  uint64_t period, uint64_t *latency, struct hwpmu_error *err);
int hwp_collector_add_branches(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			       struct hwpmu_error *err);

/* These count for the sampled instruction, and give false when out of memory. `op` may be NULL. */
bool hwp_collector_add_outcome(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			       const struct hwpmu_ibs_op *op,
			       const struct hwpmu_memory_access *access);
bool hwp_collector_add_registers(struct hwp_collector *collector, const struct hwpmu_sample *sample,
				 const struct hwpmu_ibs_op *op);

/* Fills in the sites of `stack`, and returns their number; 0 if the runtime has none for it. */
int hwp_collector_merge(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			const struct hwp_stack *native, const struct hwp_sample_extras *extras,
			struct hwpmu_error *err);

/* A site that only has a short name; HWP_NO_ID when out of memory. */
uint32_t hwp_collector_label_site(struct hwp_collector *collector, const char *label);

/* The sums of the sample's task in a stack; NULL when out of memory. */
struct hwp_stack_sums *hwp_collector_task_sums(struct hwp_collector *collector,
					       const struct hwpmu_sample *sample, uint32_t stack);

/* The location's site; HWP_NO_ID when out of memory. */
uint32_t hwp_collector_site(struct hwp_collector *collector, uint64_t location);

#endif
