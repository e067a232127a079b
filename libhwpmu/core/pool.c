#include "core/pool.h"

#include <string.h>

#include "core/alloc.h"

#define MIN_BLOCK_BYTES 1024
#define MAX_BLOCK_BYTES (256 << 10)
#define ALIGNMENT sizeof(uint64_t)

struct hwp_pool_block {
	struct hwp_pool_block *older;
	uint64_t memory[];
};

static bool add_block(struct hwp_pool *pool, size_t wanted)
{
	size_t usual = HWP_MIN(MIN_BLOCK_BYTES + pool->total, MAX_BLOCK_BYTES);
	size_t size = HWP_MAX(usual, wanted);
	struct hwp_pool_block *block = hwp_calloc(1, sizeof(*block) + size);

	if (!block)
		return false;
	block->older = pool->blocks;
	pool->blocks = block;
	pool->next = (char *)block->memory;
	pool->left = size;
	pool->total += size;
	return true;
}

void *hwp_pool_take(struct hwp_pool *pool, size_t size)
{
	void *memory;

	size = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
	if ((!pool->next || size > pool->left) && !add_block(pool, size))
		return NULL;
	memory = pool->next;
	pool->next += size;
	pool->left -= size;
	return memory;
}

char *hwp_pool_copy(struct hwp_pool *pool, const char *text, size_t length)
{
	char *copy = hwp_pool_take(pool, length + 1);

	return copy ? memcpy(copy, text, length) : NULL;
}

uint64_t hwp_hash_text(uint64_t seed, const char *text)
{
	size_t length = strlen(text);
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		seed = hwp_hash(seed ^ word) + 1;
	}
	for (; *text; text++)
		seed = (seed ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
	return hwp_hash(seed + 1);
}

const char *hwp_pool_intern(struct hwp_pool *pool, const char *text)
{
	uint64_t key = hwp_hash_text(0, text);
	const char *copy = hwp_map_pointer(&pool->interned, key);

	if (copy && strcmp(copy, text) == 0)
		return copy;
	copy = hwp_pool_copy(pool, text, strlen(text));
	return copy && hwp_map_set(&pool->interned, key, (uintptr_t)copy) ? copy : NULL;
}

void hwp_pool_free(struct hwp_pool *pool)
{
	while (pool->blocks) {
		struct hwp_pool_block *block = pool->blocks;

		pool->blocks = block->older;
		hwp_free(block);
	}
	hwp_map_free(&pool->interned);
	*pool = (struct hwp_pool){ 0 };
}
