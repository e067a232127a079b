#include "profile/collect/repeats.h"

#include "profile/collect/collector.h"

#define SLOT_BITS 14
/* Past this, all is forgotten. */
#define MOST_CHAIN_WORDS (1 << 18)

struct hwp_repeat {
	uint64_t ip;
	uint32_t pid, origin;
	uint32_t chain_at; /* in `chains` */
	uint16_t chain_count, misc;
	struct hwp_stack_lease lease;
	uint32_t stack, sampled;
	uint32_t candidate; /* a hash that was seen once; it gets the slot if it comes again */
	uint16_t tag; /* of its own hash; zero in an empty slot */
	bool is_cut;
	bool is_unleased; /* a lone address that may mean other code at any time */
};

void hwp_repeats_clear(struct hwp_repeats *repeats)
{
	hwp_free(repeats->slots);
	repeats->slots = NULL;
	HWP_ARRAY_FREE(&repeats->chains);
}

static bool has_chain(const struct hwp_collector *collector, const struct hwpmu_sample *sample)
{
	return !collector->is_flat && (sample->fields & HWPMU_FIELD_CALLCHAIN);
}

static uint32_t hash_of(const struct hwpmu_sample *sample, uint32_t count)
{
	uint64_t hash = sample->ip + ((uint64_t)sample->pid << 40);

	for (uint32_t i = 0; i < count; i++)
		hash = (hash << 7 | hash >> 57) + sample->callchain[i];
	return (uint32_t)hwp_hash(hash);
}

static uint16_t tag_of(uint32_t hash)
{
	return (uint16_t)hash | 1;
}

/* With a second choice, two busy chains seldom take a slot from each other again and again. */
static struct hwp_repeat *slot_for(const struct hwp_repeats *repeats, uint32_t hash)
{
	uint32_t at = hash >> (32 - SLOT_BITS);
	uint16_t tag = repeats->slots[at].tag;

	if (HWP_LIKELY(tag == tag_of(hash) || !tag))
		return &repeats->slots[at];
	return &repeats->slots[at ^ 1];
}

static bool is_repeat(const struct hwp_repeats *repeats, const struct hwp_repeat *slot,
		      const struct hwpmu_sample *sample, uint32_t count)
{
	return slot->ip == sample->ip && slot->pid == sample->pid && slot->misc == sample->misc &&
	       slot->origin == sample->origin->index && slot->chain_count == count &&
	       (!count || memcmp(repeats->chains.items + slot->chain_at, sample->callchain,
				 count * sizeof(uint64_t)) == 0);
}

/* Of the sample that was just added. False when out of memory. */
static bool remember(struct hwp_collector *collector, struct hwp_repeat *slot,
		     const struct hwpmu_sample *sample, uint32_t count)
{
	struct hwp_repeats *repeats = &collector->repeats;
	size_t at = count <= slot->chain_count ? slot->chain_at : repeats->chains.count;
	struct hwp_stack_lease lease;
	bool is_leased = hwp_symbols_lease_stack(collector->symbols, sample, count, &lease);

	if (!is_leased && has_chain(collector, sample))
		return true;
	if (at + count > MOST_CHAIN_WORDS) {
		hwp_repeats_clear(repeats);
		return true;
	}
	if (!HWP_RESERVE(&repeats->chains, at + count))
		return false;
	if (count)
		memcpy(repeats->chains.items + at, sample->callchain, count * sizeof(uint64_t));
	repeats->chains.count = HWP_MAX(repeats->chains.count, at + count);
	*slot = (struct hwp_repeat){ .ip = sample->ip,
				     .pid = sample->pid,
				     .origin = sample->origin->index,
				     .chain_at = (uint32_t)at,
				     .chain_count = (uint16_t)count,
				     .misc = (uint16_t)sample->misc,
				     .lease = lease,
				     .stack = collector->stack_id,
				     .sampled = collector->stack.sampled,
				     .tag = tag_of(slot->candidate),
				     .is_cut = collector->is_cut,
				     .is_unleased = !is_leased };
	return true;
}

static HWP_NOINLINE int add_anew(struct hwp_collector *collector, const struct hwpmu_sample *sample,
				 uint32_t count, uint32_t hash, struct hwpmu_error *err)
{
	static const struct hwp_sample_extras none;
	struct hwp_repeats *repeats = &collector->repeats;
	int rc = hwp_collector_add(collector, sample, &none, err);
	struct hwp_repeat *slot;

	if (rc < 0 || !collector->depth)
		return rc;
	if (!repeats->slots)
		repeats->slots = hwp_calloc(HWP_BIT(SLOT_BITS), sizeof(*slot));
	if (!repeats->slots)
		return hwp_fail_memory(err);
	slot = slot_for(repeats, hash);
	if (slot->candidate != hash)
		slot->candidate = hash;
	else if (!remember(collector, slot, sample, count))
		return hwp_fail_memory(err);
	return rc;
}

static int count_again(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		       const struct hwp_repeat *slot, struct hwpmu_error *err)
{
	collector->accessing_site = collector->stack.sampled = slot->sampled;
	collector->is_cut = slot->is_cut;
	return hwp_collector_count_again(collector, sample, slot->stack, err);
}

/* The address is located each time, but its stack stays as long as its location does. */
static HWP_NOINLINE int add_unleased(struct hwp_collector *collector,
				     const struct hwpmu_sample *sample, struct hwp_repeat *slot,
				     struct hwpmu_error *err)
{
	uint64_t location;
	int rc = hwp_symbols_locate(collector->symbols, sample, sample->ip, &location, err);

	if (rc < 0)
		return rc;
	if (location == collector->locations.items[slot->sampled])
		return count_again(collector, sample, slot, err);
	rc = hwp_collector_count_at(collector, sample, location, err);
	if (rc < 0)
		return rc;
	slot->sampled = collector->stack.sampled;
	slot->stack = collector->stack_id;
	return rc;
}

int hwp_collector_add_repeatable(struct hwp_collector *collector, const struct hwpmu_sample *sample,
				 struct hwpmu_error *err)
{
	const struct hwp_repeats *repeats = &collector->repeats;
	uint32_t count = has_chain(collector, sample) ? sample->callchain_count : 0;
	uint32_t hash = hash_of(sample, count);
	struct hwp_repeat *slot = repeats->slots ? slot_for(repeats, hash) : NULL;

	if (!slot || !is_repeat(repeats, slot, sample, count))
		return add_anew(collector, sample, count, hash, err);
	if (slot->is_unleased)
		return add_unleased(collector, sample, slot, err);
	if (!hwp_symbols_use_lease(collector->symbols, sample, &slot->lease))
		return add_anew(collector, sample, count, hash, err);
	return count_again(collector, sample, slot, err);
}
