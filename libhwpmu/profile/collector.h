/* Adding samples to a tally. Calls must not overlap with the stream's deliveries. */
#ifndef HWP_PROFILE_COLLECTOR_H
#define HWP_PROFILE_COLLECTOR_H

#include "profile/regions.h"
#include "profile/source.h"
#include "symbol/locate.h"

struct hwp_collector {
	struct hwpmu_symbols *symbols;
	struct hwpmu_objects *objects;
	bool is_flat;
	struct hwp_source source;
	struct hwp_regions regions;
	struct hwp_tally tally;
	struct hwp_map site_of_location;
	HWP_ARRAY(uint64_t) locations; /* by site */
	uint64_t first_time, last_time;
	struct hwp_stack_key stack; /* of the present sample */
};

void hwp_collector_init(struct hwp_collector *collector);
void hwp_collector_free(struct hwp_collector *collector);

/* Forgets the samples, but not the regions that threads are in. */
void hwp_collector_reset(struct hwp_collector *collector);

int hwp_collector_add(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		      struct hwpmu_error *err);

/* Sees each record of the stream, after the resolver has. */
int hwp_collector_record(struct hwp_collector *collector, const struct hwpmu_record *record,
			 struct hwpmu_error *err);

/* Names the sites of a report that was just made from the tally. */
int hwp_collector_name(struct hwp_collector *collector, struct hwp_report *report,
		       enum hwp_detail detail, struct hwpmu_error *err);

/* The parts of hwp_collector_add(). They take the region and the site from `stack`. */
int hwp_collector_add_access(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint64_t period, uint64_t *latency, struct hwpmu_error *err);
int hwp_collector_add_branches(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			       struct hwpmu_error *err);

/* The location's site; HWP_NO_ID when out of memory. */
uint32_t hwp_collector_site(struct hwp_collector *collector, uint64_t location);

#endif
