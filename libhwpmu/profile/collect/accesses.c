/* Counting a sample's memory access, or its page fault, for the object that it fell in. */
#include "core/intern_inline.h"
#include "memory/access.h"
#include "profile/collect/collector.h"

/* Latencies keep this many leading bits, so a bar's middle is within 1% of all that it holds. */
#define LATENCY_BITS 7

static uint64_t round_latency(uint32_t cycles)
{
	int dropped = 32 - __builtin_clz(cycles) - LATENCY_BITS;

	if (dropped <= 0)
		return cycles;
	return (cycles >> dropped << dropped) + HWP_BIT(dropped - 1);
}

static enum hwp_memory_tier level_of(const struct hwpmu_memory_access *access)
{
	switch (access->level) {
	case HWPMU_LEVEL_UNKNOWN:
		/* To leave out the misses alone would make every object look as if it hit L1. */
		return access->missed ? HWP_LEVEL_OTHER : HWP_LEVEL_UNKNOWN;
	case HWPMU_LEVEL_L0:
	case HWPMU_LEVEL_L1:
		return HWP_LEVEL_L1;
	case HWPMU_LEVEL_L2:
		return HWP_LEVEL_L2;
	case HWPMU_LEVEL_L3:
		return HWP_LEVEL_L3;
	case HWPMU_LEVEL_DRAM:
		return HWP_LEVEL_RAM;
	default:
		return HWP_LEVEL_OTHER;
	}
}

/* Returns the access's id; HWP_NO_ID when out of memory. */
static uint32_t find_access(struct hwp_collector *collector, const struct hwp_data_place *place)
{
	struct hwp_access_key key = { collector->stack.region, place->object, place->field,
				      collector->accessing_site };

	return hwp_intern_guess(&collector->tally.accesses, &key, sizeof(key),
				&collector->access_guesses, key.site);
}

static bool count_latency(struct hwp_tally *tally, uint32_t access, uint32_t cycles)
{
	struct hwp_latency_key key = { access, round_latency(cycles) };
	uint32_t id = hwp_intern_add_fixed(&tally->latencies, &key, sizeof(key));

	if (id == HWP_NO_ID)
		return false;
	++*(uint64_t *)hwp_intern_value(&tally->latencies, id);
	return true;
}

static void count_access(struct hwp_access_sums *sums, const struct hwpmu_memory_access *access,
			 uint64_t period)
{
	sums->samples++;
	sums->events += period;
	sums->loads += !!(access->flags & HWPMU_MEMORY_LOAD);
	sums->stores += !!(access->flags & HWPMU_MEMORY_STORE);
	sums->levels[level_of(access)]++;
	sums->tlb_samples += access->tlb != HWPMU_TLB_UNKNOWN;
	sums->tlb_misses += access->tlb == HWPMU_TLB_MISS;
	sums->latency_samples += access->latency != 0;
	sums->latency += access->latency;
	sums->longest_latency = HWP_MAX(sums->longest_latency, access->latency);
}

static bool is_addressed(const struct hwp_collector *collector, const struct hwpmu_sample *sample)
{
	return collector->source.roles.items[sample->origin->index] == HWP_EVENT_ADDRESSED;
}

static int find_accessed(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			 const struct hwpmu_memory_access *access, struct hwpmu_error *err)
{
	int width =
		access->width || !access->flags ? 0 : hwp_collector_access_width(collector, sample);
	int rc = width < 0 ? hwp_fail_memory(err)
			   : hwp_collector_place_data(collector, sample, access->address,
						      &collector->accessed, err);

	collector->accessed_width = (uint32_t)width;
	collector->has_accessed = rc >= 0;
	return rc;
}

static int add_access(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		      const struct hwpmu_ibs_op *op, uint64_t period, uint64_t *latency,
		      struct hwpmu_error *err)
{
	struct hwp_tally *tally = &collector->tally;
	struct hwpmu_memory_access access;
	struct hwp_data_place *place = &collector->accessed;
	uint32_t id;
	int rc;

	if (is_addressed(collector, sample))
		access = (struct hwpmu_memory_access){ .address = sample->fields & HWPMU_FIELD_ADDR
									  ? sample->addr
									  : 0 };
	else if (!hwp_memory_access_of(sample, op, &access))
		return 0;
	else if (!hwp_collector_add_outcome(collector, sample, op, &access))
		return hwp_fail_memory(err);
	*latency += access.latency;
	if (!access.address)
		return 0;
	rc = collector->has_accessed ? 0 : find_accessed(collector, sample, &access, err);
	if (rc < 0)
		return rc;
	access.width = access.width ? access.width : collector->accessed_width;
	id = find_access(collector, place);
	if (id == HWP_NO_ID || (access.latency && !count_latency(tally, id, access.latency)))
		return hwp_fail_memory(err);
	count_access(hwp_intern_value(&tally->accesses, id), &access, period);
	tally->summary.data_samples++;
	if (access.flags && !hwp_collector_add_touch(collector, sample, &access, place, id))
		return hwp_fail_memory(err);
	return 0;
}

int hwp_collector_add_access(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint64_t period, uint64_t *latency, struct hwpmu_error *err)
{
	return add_access(collector, sample, NULL, period, latency, err);
}

int hwp_collector_add_raw(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			  uint64_t period, uint64_t *latency, struct hwpmu_error *err)
{
	struct hwpmu_ibs_op op;
	int found, rc = 0;

	op.size = sizeof(op);
	found = hwpmu_ibs_op_decode(sample, &op, NULL);
	if (found >= 0 || is_addressed(collector, sample))
		rc = add_access(collector, sample, found > 0 ? &op : NULL, period, latency, err);
	if (!hwp_collector_add_registers(collector, sample, found > 0 ? &op : NULL))
		return hwp_fail_memory(err);
	return rc;
}
