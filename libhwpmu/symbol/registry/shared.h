/* A set of blocks, such as names, that are kept once each for as long as something refers to them.
 */
#ifndef HWP_SYMBOL_REGISTRY_SHARED_H
#define HWP_SYMBOL_REGISTRY_SHARED_H

#include "core/compiler.h"

/* The start of an allocated block. */
struct hwp_shared_block {
	struct hwp_shared_block *next; /* in its bucket */
	uint64_t hash;
	uint64_t references;
};

/* A zeroed one is empty. */
struct hwp_shared_set {
	struct hwp_shared_block **buckets;
	size_t bucket_count, count;
};

/* The first of a chain that has all the blocks with this hash, among others. */
static inline struct hwp_shared_block *hwp_shared_chain(const struct hwp_shared_set *set,
							uint64_t hash)
{
	return set->buckets ? set->buckets[hash & (set->bucket_count - 1)] : NULL;
}

/* Takes over a block, and gives it one reference. Without memory it frees it, and gives false. */
bool hwp_shared_add(struct hwp_shared_set *set, struct hwp_shared_block *block, uint64_t hash);
bool hwp_shared_is_in(const struct hwp_shared_set *set, const struct hwp_shared_block *block);
/* Drops a reference, and frees the block with the last. */
void hwp_shared_drop(struct hwp_shared_set *set, struct hwp_shared_block *block);
/* Frees all blocks, whatever refers to them. */
void hwp_shared_free(struct hwp_shared_set *set);

#endif
