#include "profile/collect/tally.h"

void hwp_tally_init(struct hwp_tally *tally)
{
	*tally = (struct hwp_tally){
		.summary.size = sizeof(tally->summary),
		.stacks = HWP_INTERN_OF(struct hwp_stack_sums),
		.task_stacks = HWP_INTERN_OF(struct hwp_stack_sums),
		.accesses = HWP_INTERN_OF(struct hwp_access_sums),
		.latencies = HWP_INTERN_OF(uint64_t),
		.cache_lines = HWP_INTERN_OF(struct hwp_cache_line),
		.touches = HWP_INTERN_OF(struct hwp_touch_sums),
		.branches = HWP_INTERN_OF(struct hwp_edge_sums),
		.ranges = HWP_INTERN_OF(struct hwp_edge_sums),
		.outcomes = HWP_INTERN_OF(struct hwp_outcome_sums),
	};
}

bool hwp_tally_freeze(struct hwp_tally *copy, const struct hwp_tally *tally)
{
	hwp_tally_init(copy);
	copy->summary = tally->summary;
	copy->began_ns = tally->began_ns;
	copy->exact_samples = tally->exact_samples;
	copy->first_period = tally->first_period;
	copy->squared_periods = tally->squared_periods;
	copy->periods_vary = tally->periods_vary;
	copy->has_fetches = tally->has_fetches;
	copy->hides_modified = tally->hides_modified;
	copy->unlisted_modified = tally->unlisted_modified;
	return hwp_intern_freeze(&copy->stacks, &tally->stacks) &&
	       hwp_intern_freeze(&copy->tasks, &tally->tasks) &&
	       hwp_intern_freeze(&copy->task_stacks, &tally->task_stacks) &&
	       hwp_intern_freeze(&copy->data_names, &tally->data_names) &&
	       hwp_intern_freeze(&copy->accesses, &tally->accesses) &&
	       hwp_intern_freeze(&copy->latencies, &tally->latencies) &&
	       hwp_intern_freeze(&copy->outcomes, &tally->outcomes) &&
	       hwp_intern_freeze(&copy->objects, &tally->objects) &&
	       hwp_intern_freeze(&copy->cache_lines, &tally->cache_lines) &&
	       hwp_intern_freeze(&copy->touches, &tally->touches) &&
	       hwp_intern_freeze(&copy->branches, &tally->branches) &&
	       hwp_intern_freeze(&copy->ranges, &tally->ranges);
}

void hwp_tally_clear(struct hwp_tally *tally)
{
	hwp_intern_clear(&tally->stacks);
	hwp_intern_clear(&tally->tasks);
	hwp_intern_clear(&tally->task_stacks);
	hwp_intern_clear(&tally->data_names);
	hwp_intern_clear(&tally->accesses);
	hwp_intern_clear(&tally->latencies);
	hwp_intern_clear(&tally->objects);
	hwp_intern_clear(&tally->cache_lines);
	hwp_intern_clear(&tally->touches);
	hwp_intern_clear(&tally->branches);
	hwp_intern_clear(&tally->ranges);
	hwp_intern_clear(&tally->outcomes);
	hwp_tally_init(tally);
}
