#include "core/intern_inline.h"

static void place(struct hwp_intern *set, uint32_t id)
{
	size_t mask = set->slot_count - 1;
	size_t at = set->entries.items[id].hash & mask;

	while (set->slots[at])
		at = (at + 1) & mask;
	set->slots[at] = id + 1;
}

/* Each collision costs a mispredicted branch, so a set that fits a cache anyway is kept sparse. */
static bool is_crowded(const struct hwp_intern *set)
{
	const size_t most_sparse_slots = 1 << 16;

	return hwp_intern_count(set) >=
	       set->slot_count / (set->slot_count < most_sparse_slots ? 8 : 2);
}

static bool grow_slots(struct hwp_intern *set)
{
	size_t count = set->slot_count ? set->slot_count * 2 : 64;
	uint32_t *slots = hwp_calloc(count, sizeof(*slots));

	if (!slots)
		return false;
	hwp_free(set->slots);
	set->slots = slots;
	set->slot_count = count;
	for (uint32_t id = 0; id < hwp_intern_count(set); id++)
		place(set, id);
	return true;
}

static HWP_NOINLINE uint32_t append(struct hwp_intern *set, const void *key, size_t size,
				    uint32_t hash)
{
	size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	size_t first_word = set->key_words.count;
	uint32_t id = hwp_intern_count(set);

	if (id >= INT32_MAX || (is_crowded(set) && !grow_slots(set)) ||
	    !HWP_RESERVE(&set->entries, (size_t)id + 1) ||
	    !HWP_RESERVE(&set->key_words, first_word + words) ||
	    !HWP_RESERVE(&set->values, set->values.count + set->value_size))
		return HWP_NO_ID;
	memcpy(set->key_words.items + first_word, key, size);
	set->key_words.count += words;
	if (set->value_size)
		memset(hwp_intern_value(set, id), 0, set->value_size);
	set->values.count += set->value_size;
	set->entries.items[set->entries.count++] =
		(struct hwp_intern_entry){ first_word, (uint32_t)size, hash };
	place(set, id);
	return id;
}

HWP_INLINE uint32_t find(const struct hwp_intern *set, const void *key, size_t size, uint32_t hash)
{
	size_t mask = set->slot_count - 1;

	for (size_t at = hash & mask; set->slots && set->slots[at]; at = (at + 1) & mask) {
		uint32_t id = set->slots[at] - 1;
		const struct hwp_intern_entry *entry = &set->entries.items[id];

		if (entry->hash == hash && entry->size == size &&
		    hwp_same_key(hwp_intern_key(set, id), key, size))
			return id;
	}
	return HWP_NO_ID;
}

uint32_t hwp_intern_find(const struct hwp_intern *set, const void *key, size_t size)
{
	return find(set, key, size, hwp_hash_key(key, size));
}

uint32_t hwp_intern_add(struct hwp_intern *set, const void *key, size_t size)
{
	uint32_t hash = hwp_hash_key(key, size);
	uint32_t id = find(set, key, size, hash);

	return id != HWP_NO_ID ? id : append(set, key, size, hash);
}

bool hwp_intern_freeze(struct hwp_intern *copy, const struct hwp_intern *set)
{
	*copy = (struct hwp_intern){ .value_size = set->value_size };
	if (!set->entries.count)
		return true;
	if (!HWP_RESERVE(&copy->entries, set->entries.count) ||
	    !HWP_RESERVE(&copy->key_words, set->key_words.count) ||
	    !HWP_RESERVE(&copy->values, set->values.count)) {
		hwp_intern_clear(copy);
		return false;
	}
	copy->entries.count = set->entries.count;
	copy->key_words.count = set->key_words.count;
	copy->values.count = set->values.count;
	memcpy(copy->entries.items, set->entries.items,
	       set->entries.count * sizeof(*set->entries.items));
	memcpy(copy->key_words.items, set->key_words.items,
	       set->key_words.count * sizeof(uint64_t));
	if (set->values.count)
		memcpy(copy->values.items, set->values.items, set->values.count);
	return true;
}

void hwp_intern_clear(struct hwp_intern *set)
{
	hwp_free(set->entries.items);
	hwp_free(set->key_words.items);
	hwp_free(set->values.items);
	hwp_free(set->slots);
	*set = (struct hwp_intern){ .value_size = set->value_size };
}
