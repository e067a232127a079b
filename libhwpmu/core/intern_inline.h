/* Look-ups for hot paths: with a key of a constant size, they compile to no loop and no call. */
#ifndef HWP_CORE_INTERN_INLINE_H
#define HWP_CORE_INTERN_INLINE_H

#include "core/intern.h"

/*
 * Keys are read in 32-bit words, as they were just written. A wider load would have to wait for
 * those stores to reach the cache.
 */
HWP_INLINE uint32_t hwp_word_at(const char *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

HWP_INLINE uint32_t hwp_hash_key(const char *key, size_t size)
{
	const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = size;
	size_t at = 0;

#pragma GCC unroll 4
	for (; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t))
		hash = ((hash << 32 | hash >> 32) ^ hwp_word_at(key + at)) * multiplier;
	for (; at < size; at++)
		hash = (hash ^ (uint8_t)key[at]) * multiplier;
	return (uint32_t)(hash >> 32);
}

HWP_INLINE bool hwp_same_key(const char *a, const char *b, size_t size)
{
	size_t at = 0;

#pragma GCC unroll 4
	for (; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t))
		if (hwp_word_at(a + at) != hwp_word_at(b + at))
			return false;
	return at == size || memcmp(a + at, b + at, size - at) == 0;
}

/* For a set whose keys all have this size, so that an id tells where its key lies. */
HWP_INLINE const char *hwp_fixed_key(const struct hwp_intern *set, uint32_t id, size_t size)
{
	const size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

	return (const char *)(set->key_words.items + id * words);
}

HWP_INLINE uint32_t hwp_intern_find_fixed(const struct hwp_intern *set, const void *key,
					  size_t size)
{
	size_t mask = set->slot_count - 1;

	for (size_t at = hwp_hash_key(key, size) & mask; set->slots && set->slots[at];
	     at = (at + 1) & mask) {
		uint32_t id = set->slots[at] - 1;

		if (hwp_same_key(hwp_fixed_key(set, id, size), key, size))
			return id;
	}
	return HWP_NO_ID;
}

HWP_INLINE uint32_t hwp_intern_add_fixed(struct hwp_intern *set, const void *key, size_t size)
{
	uint32_t id = hwp_intern_find_fixed(set, key, size);

	return HWP_LIKELY(id != HWP_NO_ID) ? id : hwp_intern_add(set, key, size);
}

#endif
