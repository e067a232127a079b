#include "symbol/registry/shared.h"

#include "core/alloc.h"

#define MIN_BUCKETS 64

static void link_block(struct hwp_shared_set *set, struct hwp_shared_block *block)
{
	struct hwp_shared_block **bucket = &set->buckets[block->hash & (set->bucket_count - 1)];

	block->next = *bucket;
	*bucket = block;
}

static bool grow(struct hwp_shared_set *set)
{
	struct hwp_shared_set grown = { .bucket_count = HWP_MAX(2 * set->bucket_count, MIN_BUCKETS),
					.count = set->count };

	grown.buckets = hwp_calloc(grown.bucket_count, sizeof(*grown.buckets));
	if (!grown.buckets)
		return false;
	for (size_t i = 0; i < set->bucket_count; i++) {
		for (struct hwp_shared_block *block = set->buckets[i], *next; block; block = next) {
			next = block->next;
			link_block(&grown, block);
		}
	}
	hwp_free(set->buckets);
	*set = grown;
	return true;
}

bool hwp_shared_add(struct hwp_shared_set *set, struct hwp_shared_block *block, uint64_t hash)
{
	if (set->count == set->bucket_count && !grow(set)) {
		hwp_free(block);
		return false;
	}
	*block = (struct hwp_shared_block){ .hash = hash, .references = 1 };
	link_block(set, block);
	set->count++;
	return true;
}

bool hwp_shared_is_in(const struct hwp_shared_set *set, const struct hwp_shared_block *block)
{
	const struct hwp_shared_block *each = hwp_shared_chain(set, block->hash);

	while (each && each != block)
		each = each->next;
	return each != NULL;
}

void hwp_shared_drop(struct hwp_shared_set *set, struct hwp_shared_block *block)
{
	struct hwp_shared_block **link;

	if (--block->references)
		return;
	for (link = &set->buckets[block->hash & (set->bucket_count - 1)]; *link != block;)
		link = &(*link)->next;
	*link = block->next;
	set->count--;
	hwp_free(block);
}

void hwp_shared_free(struct hwp_shared_set *set)
{
	for (size_t i = 0; i < set->bucket_count; i++) {
		for (struct hwp_shared_block *block = set->buckets[i], *next; block; block = next) {
			next = block->next;
			hwp_free(block);
		}
	}
	hwp_free(set->buckets);
	*set = (struct hwp_shared_set){ 0 };
}
