/* Counting a sample's taken branches, and the ranges of code that ran between them. */
#include <hwpmu/lbr.h>

#include "lbr/unit.h"
#include "profile/collect/collector.h"

/* Where the branch before landed. */
struct landing {
	uint64_t address;
	uint64_t location; /* 0 if that record was left out */
};

static bool count_edge(struct hwp_collector *collector, struct hwp_intern *edges, uint64_t from,
		       uint64_t to, bool is_measured, uint64_t cost)
{
	struct hwp_edge_key key = { .region = collector->stack.region };
	struct hwp_edge_sums *sums;

	key.from = hwp_collector_site(collector, from);
	key.to = hwp_collector_site(collector, to);
	if (key.from == HWP_NO_ID || key.to == HWP_NO_ID)
		return false;
	sums = hwp_intern_at(edges, &key, sizeof(key));
	if (!sums)
		return false;
	sums->count++;
	sums->measured += is_measured;
	sums->cost += cost;
	return true;
}

static bool count_range(struct hwp_collector *collector, struct landing start, struct landing end,
			uint32_t cycles)
{
	struct hwp_tally *tally = &collector->tally;

	if (hwp_location_module(start.location) != hwp_location_module(end.location))
		tally->summary.cross_module_ranges++;
	else if (start.address > end.address)
		tally->summary.reversed_ranges++;
	else if (count_edge(collector, &tally->ranges, start.location, end.location, cycles,
			    cycles))
		tally->summary.ranges++;
	else
		return false;
	return true;
}

/* Gives the location 0 to an address in no known mapping. */
static int locate(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		  struct landing *place, struct hwpmu_error *err)
{
	int rc = hwp_symbols_locate(collector->symbols, sample, place->address, &place->location,
				    err);

	if (rc == 0 &&
	    hwp_symbols_module(collector->symbols, place->location)->kind == HWPMU_MODULE_UNKNOWN)
		place->location = 0;
	return rc;
}

static int add_branch(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		      const struct hwpmu_branch *branch, struct landing *previous,
		      struct hwpmu_error *err)
{
	struct hwpmu_profile_summary *summary = &collector->tally.summary;
	struct landing start = *previous;
	struct landing from = { branch->from };
	struct landing to = { branch->to };
	HWPMU_OPTS(hwpmu_branch_info, info);
	int rc = hwpmu_branch_decode(branch, &info, err);

	if (rc == 0 && info.speculation == HWPMU_SPECULATION_WRONG_PATH) {
		summary->wrong_path_branches++;
		return 0;
	}
	previous->location = 0;
	if (!branch->from || !branch->to) {
		summary->empty_branches++;
		return rc;
	}
	if (rc == 0)
		rc = locate(collector, sample, &from, err);
	if (rc == 0)
		rc = locate(collector, sample, &to, err);
	if (rc < 0)
		return rc;
	*previous = to;
	if (start.location && from.location && !count_range(collector, start, from, info.cycles))
		return hwp_fail_memory(err);
	if (!from.location || !to.location)
		summary->unmapped_branches++;
	else if (count_edge(collector, &collector->tally.branches, from.location, to.location,
			    info.prediction != HWPMU_PREDICTION_UNKNOWN,
			    info.prediction == HWPMU_PREDICTION_WRONG))
		summary->branches++;
	else
		return hwp_fail_memory(err);
	return 0;
}

static bool is_same_branch(const struct hwpmu_branch *a, const struct hwpmu_branch *b)
{
	return a->from == b->from && a->to == b->to;
}

static bool repeats_among_older(const struct hwpmu_sample *sample)
{
	const struct hwpmu_branch *branches = sample->branches;

	for (uint32_t i = 2; i < sample->branch_count; i++)
		if (is_same_branch(&branches[i], branches) &&
		    is_same_branch(&branches[i - 1], branches))
			return true;
	return false;
}

static bool has_range(const struct hwp_collector *collector, uint64_t start, uint64_t end)
{
	const uint64_t *from = hwp_map_find(&collector->site_of_location, start);
	const uint64_t *to = hwp_map_find(&collector->site_of_location, end);
	struct hwp_edge_key key = { .region = collector->stack.region };

	if (!from || !to)
		return false;
	key.from = (uint32_t)*from;
	key.to = (uint32_t)*to;
	return hwp_intern_find(&collector->tally.ranges, &key, sizeof(key)) != HWP_NO_ID;
}

/*
 * Returns 1 if the newest entry is the CPU's copy of the one before. A loop of one branch looks
 * the same, but it also repeats in older entries, of this sample or another, and those are sound.
 */
static int newest_is_copy(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			  struct hwpmu_error *err)
{
	const struct hwpmu_branch *newest = sample->branches;
	struct landing from = { newest->from }, to = { newest->to };
	int rc;

	if (sample->branch_count < 2 || !newest->from || !is_same_branch(newest, newest + 1) ||
	    !hwp_lbr_may_repeat_newest(sample->origin->machine, sample->branch_count) ||
	    repeats_among_older(sample))
		return 0;
	rc = locate(collector, sample, &from, err);
	if (rc == 0)
		rc = locate(collector, sample, &to, err);
	return rc < 0 ? rc : !has_range(collector, to.location, from.location);
}

int hwp_collector_add_branches(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			       struct hwpmu_error *err)
{
	uint64_t filter = sample->origin->branch_filter;
	struct landing previous = { 0 };
	uint32_t copies;
	int rc;

	/* These are the calls that have yet to return, however long ago they were taken. */
	if ((filter & HWPMU_LBR_CALL_STACK) || !sample->branch_count)
		return 0;
	rc = newest_is_copy(collector, sample, err);
	copies = rc > 0;
	collector->tally.summary.repeated_branches += copies;
	for (uint32_t i = sample->branch_count; rc >= 0 && i-- > copies;) {
		rc = add_branch(collector, sample, &sample->branches[i], &previous, err);
		/* Between filtered records, other branches may have been taken. */
		if (!(filter & HWPMU_LBR_ANY))
			previous.location = 0;
	}
	return HWP_MIN(rc, 0);
}
