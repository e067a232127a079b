/* What a resolver keeps in order to find callers. */
#ifndef HWP_SYMBOL_UNWIND_UNWINDER_H
#define HWP_SYMBOL_UNWIND_UNWINDER_H

#include "core/map.h"
#include "stream/description.h"

/* When a PMU takes a sample's stack, compared with its address. */
enum hwp_stack_timing {
	HWP_STACK_TIMING_UNKNOWN,
	HWP_STACK_ON_TIME,
	HWP_STACK_LATE,
};

/* What has been learnt about locations, and about the stream's origins. */
struct hwp_unwinder {
	struct hwp_map rules; /* to a struct hwp_rule */
	struct hwp_map endings; /* to an enum of ending.c */
	struct hwp_map calls; /* to a struct hwp_call, packed */
	struct hwp_map functions; /* to a struct hwp_body, for any location in it */
	uint8_t timings[HWP_MAX_ORIGINS]; /* an enum hwp_stack_timing for each origin */
};

/* Those of one binary. */
struct hwp_unwind_rules {
	struct hwp_frame_tables *tables;
	bool checked_for_python, is_python;
};

void hwp_unwinder_free(struct hwp_unwinder *unwinder);
/* The next use loads them afresh. */
void hwp_unwind_rules_free(struct hwp_unwind_rules *rules);

#endif
