/* Adding values up, with their statuses. */
#ifndef HWP_COUNTER_SUM_H
#define HWP_COUNTER_SUM_H

#include "counter/counters.h"

struct hwp_sum {
	struct hwpmu_value value;
	double covered, weight;
	bool lacks_part;
};

static inline uint64_t hwp_round_to_count(double estimate)
{
	return estimate < 0x1p64 ? (uint64_t)(estimate + 0.5) : UINT64_MAX;
}

/* `weight` is for the coverage only. */
void hwp_sum_add(struct hwp_sum *sum, const struct hwpmu_value *part, double weight);
struct hwpmu_value hwp_sum_finish(struct hwp_sum *sum, const struct hwp_total *total);

/* The sum of a total's members on one kind of core, or of all for 0. */
struct hwpmu_value hwp_sum_of_members(const struct hwpmu_counters *counters,
				      const struct hwp_total *total, unsigned core_kind,
				      enum hwp_since since);

#endif
