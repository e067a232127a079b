/* Gives each distinct key a dense id, in order of arrival, and a zeroed value of a fixed size. */
#ifndef HWP_CORE_INTERN_H
#define HWP_CORE_INTERN_H

#include <string.h>

#include "core/array.h"

#define HWP_NO_ID UINT32_MAX

struct hwp_intern_entry {
	size_t first_word;
	uint32_t size;
	uint32_t hash;
};

/* Pointers to keys and values hold until the next key is added. Keys must have no padding. */
struct hwp_intern {
	size_t value_size;
	HWP_ARRAY(struct hwp_intern_entry) entries;
	HWP_ARRAY(uint64_t) key_words;
	HWP_ARRAY(char) values;
	uint32_t *slots; /* an id plus one, or zero */
	size_t slot_count;
};

#define HWP_INTERN_OF(type) ((struct hwp_intern){ .value_size = sizeof(type) })

/* The key's id; HWP_NO_ID when out of memory. */
uint32_t hwp_intern_add(struct hwp_intern *set, const void *key, size_t size);

/* The key's id; HWP_NO_ID if it was never added. */
uint32_t hwp_intern_find(const struct hwp_intern *set, const void *key, size_t size);

/* A copy to read by id, to which nothing may be added. False when out of memory. */
bool hwp_intern_freeze(struct hwp_intern *copy, const struct hwp_intern *set);

/* Leaves the set empty, and ready for use. */
void hwp_intern_clear(struct hwp_intern *set);

static inline uint32_t hwp_intern_count(const struct hwp_intern *set)
{
	return (uint32_t)set->entries.count;
}

static inline const void *hwp_intern_key(const struct hwp_intern *set, uint32_t id)
{
	return set->key_words.items + set->entries.items[id].first_word;
}

static inline size_t hwp_intern_key_size(const struct hwp_intern *set, uint32_t id)
{
	return set->entries.items[id].size;
}

static inline void *hwp_intern_value(const struct hwp_intern *set, uint32_t id)
{
	return set->values.items + id * set->value_size;
}

/* The key's value; NULL when out of memory. */
static inline void *hwp_intern_at(struct hwp_intern *set, const void *key, size_t size)
{
	uint32_t id = hwp_intern_add(set, key, size);

	return id == HWP_NO_ID ? NULL : hwp_intern_value(set, id);
}

/* NULL counts as empty. */
static inline uint32_t hwp_intern_string(struct hwp_intern *set, const char *string)
{
	return string ? hwp_intern_add(set, string, strlen(string) + 1)
		      : hwp_intern_add(set, "", 1);
}

#endif
