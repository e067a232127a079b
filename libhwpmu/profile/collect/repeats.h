/*
 * A recording's samples, most of which repeat an earlier one's address and call chain. Those go
 * straight to their stack, without a look-up for each frame.
 */
#ifndef HWP_PROFILE_COLLECT_REPEATS_H
#define HWP_PROFILE_COLLECT_REPEATS_H

#include <hwpmu/sample.h>

#include "core/array.h"
#include "core/error.h"

struct hwp_collector;

/* A zeroed one is empty. */
struct hwp_repeats {
	struct hwp_repeat *slots;
	HWP_ARRAY(uint64_t) chains;
};

/* Whether a sample's stack follows from its address and its chain alone. */
static inline bool hwp_may_repeat(const struct hwpmu_sample *sample)
{
	const uint64_t needed = HWPMU_FIELD_IP | HWPMU_FIELD_TID;
	const uint64_t others = HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK |
				HWPMU_FIELD_INTR_REGS | HWPMU_FIELD_BRANCHES;

	return (sample->fields & (needed | others)) == needed;
}

/* As hwp_collector_add(), for such a sample that has no extras and is in no region. */
int hwp_collector_add_repeatable(struct hwp_collector *collector, const struct hwpmu_sample *sample,
				 struct hwpmu_error *err);

void hwp_repeats_clear(struct hwp_repeats *repeats);

#endif
