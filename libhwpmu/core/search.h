#ifndef HWP_CORE_SEARCH_H
#define HWP_CORE_SEARCH_H

#include "core/compiler.h"

/* How many items of an array, which is sorted by a 64-bit field, have it at most `key`. */
#define HWP_COUNT_UP_TO(array, field, key)                                       \
	hwp_count_up_to((array)->items, (array)->count, sizeof(*(array)->items), \
			offsetof(__typeof__(*(array)->items), field), key)

static inline size_t hwp_count_up_to(const void *items, size_t count, size_t item_size,
				     size_t field_offset, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;
		const void *field = (const char *)items + middle * item_size + field_offset;

		if (*(const uint64_t *)field <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* For qsort's comparisons. */
static inline int hwp_order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

#endif
