#include "vector.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define FIRST_CAPACITY 256
#define MOST_FROM_MALLOC (512 << 10)
/* A mapped vector takes so much at a time, which is still in the cache when it is filled. */
#define STEP_BYTES (128 << 10)

void vector_init(struct vector *vector, char format)
{
	*vector = (struct vector){ .format = format, .item_size = 1 };
	if (format == 'Q' || format == 'q')
		vector->item_size = sizeof(uint64_t);
	else if (format == 'I' || format == 'i')
		vector->item_size = sizeof(uint32_t);
}

void vector_free(struct vector *vector)
{
	buffer_free_bytes(vector->items, vector->mapped);
	free(vector->present);
	vector_init(vector, vector->format);
}

static bool grow_bitmap(struct vector *vector, size_t capacity)
{
	size_t used = vector->present ? vector->capacity / 8 : 0;
	uint8_t *present = realloc(vector->present, capacity / 8);

	if (!present)
		return false;
	memset(present + used, 0xff, capacity / 8 - used);
	vector->present = present;
	return true;
}

static bool grow_mapping(struct vector *vector, size_t size)
{
	uint8_t *items = vector->mapped
				 ? mremap(vector->items, vector->mapped, size, MREMAP_MAYMOVE)
				 : mmap(NULL, size, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (items == MAP_FAILED)
		return false;
	if (!vector->mapped) {
		if (vector->is_written) {
			madvise(items, vector->count * vector->item_size, MADV_POPULATE_WRITE);
			memcpy(items, vector->items, vector->count * vector->item_size);
		}
		free(vector->items);
	}
	vector->items = items;
	vector->mapped = size;
	return true;
}

static bool grow_items(struct vector *vector, size_t size)
{
	size_t old_size = vector->capacity * vector->item_size;
	uint8_t *items;

	if (size > MOST_FROM_MALLOC) {
		if (size > vector->mapped && !grow_mapping(vector, 2 * size))
			return false;
		/*
		 * Page faults are most of a large column's cost, and this spares their traps. Huge
		 * pages are faster at best, but three times slower where a host must supply them.
		 */
		if (vector->is_written)
			madvise(vector->items + old_size, size - old_size, MADV_POPULATE_WRITE);
		return true;
	}
	items = realloc(vector->items, size);
	if (!items)
		return false;
	memset(items + old_size, 0, size - old_size);
	vector->items = items;
	return true;
}

bool vector_reserve(struct vector *vector, size_t more)
{
	size_t capacity = vector->capacity ? vector->capacity : FIRST_CAPACITY;

	if (more > PTRDIFF_MAX / 4 / vector->item_size - vector->count)
		return false;
	while (capacity - vector->count < more)
		capacity += Py_MIN(capacity, STEP_BYTES / vector->item_size);
	if (capacity == vector->capacity)
		return true;
	if (!grow_items(vector, capacity * vector->item_size))
		return false;
	if (vector->present && !grow_bitmap(vector, capacity))
		return false;
	vector->capacity = capacity;
	return true;
}

bool vector_mark_absent(struct vector *vector, size_t index)
{
	if (!vector->present && !grow_bitmap(vector, vector->capacity))
		return false;
	vector->present[index / 8] &= (uint8_t) ~(1U << index % 8);
	vector->absent_count++;
	return true;
}

bool vector_skip_to(struct vector *vector, size_t count)
{
	if (!vector_reserve(vector, count - vector->count))
		return false;
	while (vector->count < count) {
		size_t bytes =
			vector->present && vector->count % 8 == 0 ? (count - vector->count) / 8 : 0;

		if (bytes) {
			memset(vector->present + vector->count / 8, 0, bytes);
			vector->count += 8 * bytes;
			vector->absent_count += 8 * bytes;
		} else if (!vector_mark_absent(vector, vector->count++)) {
			return false;
		}
	}
	return true;
}

PyObject *vector_finish(struct vector *vector)
{
	struct vector full = *vector;
	PyObject *items = buffer_adopt_mapped(full.items, full.count * full.item_size, full.mapped);
	PyObject *present = full.present ? buffer_adopt(full.present, (full.count + 7) / 8)
					 : Py_NewRef(Py_None);

	vector_init(vector, full.format);
	return Py_BuildValue("CNNn", full.format, items, present, (Py_ssize_t)full.absent_count);
}
