/* What the hardware said of the samples of one instruction. */
#ifndef HWP_PROFILE_COLLECT_OUTCOMES_H
#define HWP_PROFILE_COLLECT_OUTCOMES_H

#include <stdint.h>

enum hwp_outcome {
	HWP_OUTCOME_L1_MISS,
	HWP_OUTCOME_L2_MISS,
	HWP_OUTCOME_L3_MISS,
	HWP_OUTCOME_L1_TLB_MISS,
	HWP_OUTCOME_TLB_MISS,
	HWP_OUTCOME_OP_CACHE_MISS,
	HWP_OUTCOME_LATENCY,
	HWP_OUTCOME_MISPREDICTION,
	HWP_OUTCOMES,
};

struct hwp_outcome_key {
	uint32_t region;
	uint32_t site;
};

struct hwp_outcome_sums {
	uint64_t accesses; /* loads, stores or fetches */
	uint64_t branches;
	uint64_t known[HWP_OUTCOMES]; /* the samples that say what `sums` adds up */
	uint64_t sums[HWP_OUTCOMES];
};

#endif
