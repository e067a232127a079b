/* Counting misses, latencies and mispredictions for the very instruction that was sampled. */
#include <hwpmu/ibs.h>
#include <hwpmu/memory.h>

#include "core/intern_inline.h"
#include "profile/collect/collector.h"

/* NULL when out of memory. */
HWP_INLINE struct hwp_outcome_sums *sums_of_sample(struct hwp_collector *collector)
{
	struct hwp_outcome_key key = { collector->stack.region, collector->stack.sampled };
	uint32_t id = hwp_intern_guess(&collector->tally.outcomes, &key, sizeof(key),
				       &collector->outcome_guesses, key.site);

	return id == HWP_NO_ID ? NULL : hwp_intern_value(&collector->tally.outcomes, id);
}

static void count(struct hwp_outcome_sums *sums, enum hwp_outcome outcome, bool is_known,
		  uint64_t amount)
{
	sums->known[outcome] += is_known;
	sums->sums[outcome] += is_known ? amount : 0;
}

/* A cache is only asked after a miss of the one before, so hits say nothing of the next. */
static void count_caches(struct hwp_outcome_sums *sums, const struct hwpmu_memory_access *access)
{
	bool was_served = access->level != HWPMU_LEVEL_UNKNOWN && access->level != HWPMU_LEVEL_IO &&
			  access->level != HWPMU_LEVEL_UNCACHED;
	bool missed_l1 = access->missed >= HWPMU_LEVEL_L1,
	     missed_l2 = access->missed >= HWPMU_LEVEL_L2;
	bool missed_l3 = access->missed >= HWPMU_LEVEL_L3;

	count(sums, HWP_OUTCOME_L1_MISS, missed_l1 || was_served, missed_l1);
	count(sums, HWP_OUTCOME_L2_MISS, missed_l2 || (missed_l1 && was_served), missed_l2);
	count(sums, HWP_OUTCOME_L3_MISS, missed_l3 || (missed_l2 && was_served), missed_l3);
}

/* An op that lacks its own address is sampled with that of the interrupt. */
static bool is_misplaced(const struct hwpmu_sample *sample, const struct hwpmu_ibs_op *op)
{
	return op && !(op->fields & HWPMU_IBS_OP_HAS_IP) && !(sample->misc & HWPMU_MISC_EXACT_IP);
}

bool hwp_collector_add_outcome(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			       const struct hwpmu_ibs_op *op,
			       const struct hwpmu_memory_access *access)
{
	struct hwp_outcome_sums *sums;
	uint32_t tlb = access->tlb;

	if (is_misplaced(sample, op))
		return true;
	sums = sums_of_sample(collector);
	if (!sums)
		return false;
	sums->accesses++;
	count_caches(sums, access);
	count(sums, HWP_OUTCOME_TLB_MISS, tlb != HWPMU_TLB_UNKNOWN, tlb == HWPMU_TLB_MISS);
	count(sums, HWP_OUTCOME_LATENCY, access->latency, access->latency);
	return true;
}

static bool add_fetch(struct hwp_collector *collector, const struct hwpmu_ibs_fetch *fetch)
{
	static const uint32_t flags[] = {
		[HWP_OUTCOME_L1_MISS] = HWPMU_IBS_FETCH_L1_MISS,
		[HWP_OUTCOME_L2_MISS] = HWPMU_IBS_FETCH_L2_MISS,
		[HWP_OUTCOME_L3_MISS] = HWPMU_IBS_FETCH_L3_MISS,
		[HWP_OUTCOME_L1_TLB_MISS] = HWPMU_IBS_FETCH_L1_TLB_MISS,
		[HWP_OUTCOME_TLB_MISS] = HWPMU_IBS_FETCH_L2_TLB_MISS,
		[HWP_OUTCOME_OP_CACHE_MISS] = HWPMU_IBS_FETCH_OP_CACHE_MISS,
	};
	struct hwp_outcome_sums *sums = sums_of_sample(collector);

	if (!sums)
		return false;
	collector->tally.has_fetches = true;
	sums->accesses++;
	for (size_t i = 0; i < HWP_LENGTH(flags); i++)
		count(sums, i, fetch->known_flags & flags[i], !!(fetch->flags & flags[i]));
	count(sums, HWP_OUTCOME_LATENCY, fetch->fields & HWPMU_IBS_FETCH_HAS_LATENCY,
	      fetch->latency);
	return true;
}

static bool add_branch(struct hwp_collector *collector, const struct hwpmu_ibs_op *op)
{
	struct hwp_outcome_sums *sums = sums_of_sample(collector);

	if (!sums)
		return false;
	sums->branches++;
	count(sums, HWP_OUTCOME_MISPREDICTION, op->known_flags & HWPMU_IBS_OP_MISPREDICTED,
	      !!(op->flags & HWPMU_IBS_OP_MISPREDICTED));
	return true;
}

bool hwp_collector_add_registers(struct hwp_collector *collector, const struct hwpmu_sample *sample,
				 const struct hwpmu_ibs_op *op)
{
	if (op)
		return !(op->flags & HWPMU_IBS_OP_BRANCH) || is_misplaced(sample, op) ||
		       add_branch(collector, op);

	HWPMU_OPTS(hwpmu_ibs_fetch, fetch);

	return hwpmu_ibs_fetch_decode(sample, &fetch, NULL) != 1 || add_fetch(collector, &fetch);
}
