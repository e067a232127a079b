/* Memory that never moves, and is freed all at once. A zeroed pool is empty. */
#ifndef HWP_CORE_POOL_H
#define HWP_CORE_POOL_H

#include "core/map.h"

struct hwp_pool {
	struct hwp_pool_block *blocks;
	char *next;
	size_t left;
	size_t total;
	struct hwp_map interned;
};

/* All three give NULL when out of memory. The memory is zeroed. */
void *hwp_pool_take(struct hwp_pool *pool, size_t size);
char *hwp_pool_copy(struct hwp_pool *pool, const char *text, size_t length);
/* Shares one copy among equal texts. */
const char *hwp_pool_intern(struct hwp_pool *pool, const char *text);

void hwp_pool_free(struct hwp_pool *pool);

uint64_t hwp_hash_text(uint64_t seed, const char *text);

/* For maps whose values are pointers. */
static inline void *hwp_map_pointer(const struct hwp_map *map, uint64_t key)
{
	const uint64_t *value = hwp_map_find(map, key);

	return value ? (void *)(uintptr_t)*value : NULL;
}

#endif
