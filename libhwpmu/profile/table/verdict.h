/* Telling false sharing from true, by which threads touch which bytes of a cache line. */
#ifndef HWP_PROFILE_TABLE_VERDICT_H
#define HWP_PROFILE_TABLE_VERDICT_H

#include "profile/collect/tally.h"

struct hwp_touch {
	const struct hwp_access_key *access;
	const struct hwp_touch_sums *sums;
	uint32_t line, tid;
	uint32_t offset, width; /* which is 1 if it is not known */
	enum hwpmu_sharing sharing; /* why its loads found the line modified; never mixed */
};

/* Sets the `sharing` of all touches of one line, among which those of a thread are adjacent. */
void hwp_judge_touches(struct hwp_touch *touches, size_t count);

/* For a line, from how many of its loads found it modified for each reason. */
enum hwpmu_sharing hwp_verdict(uint64_t modified, uint64_t falsely, uint64_t truly);

#endif
