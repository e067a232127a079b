/*
 * The ids that look-ups in the tally gave last time. A site mostly touches what it touched before,
 * so to try that first saves a hash and a cache miss. A guess is checked, so a stale one is
 * harmless.
 */
#ifndef HWP_PROFILE_COLLECT_GUESSES_H
#define HWP_PROFILE_COLLECT_GUESSES_H

#include "core/intern_inline.h"

#define HWP_GUESSES 4096

struct hwp_guesses {
	uint32_t ids[HWP_GUESSES];
};

/* As hwp_intern_add_fixed(). `number` is small, and mostly goes with this key. */
HWP_INLINE uint32_t hwp_intern_guess(struct hwp_intern *set, const void *key, size_t size,
				     struct hwp_guesses *guesses, uint32_t number)
{
	uint32_t *id = &guesses->ids[number % HWP_GUESSES];

	if (*id >= hwp_intern_count(set) || !hwp_same_key(hwp_fixed_key(set, *id, size), key, size))
		*id = hwp_intern_add_fixed(set, key, size);
	return *id;
}

#endif
