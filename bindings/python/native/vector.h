/* A growing array of one column's items, some of which may be absent. It needs no GIL. */
#ifndef HWPMU_PYTHON_VECTOR_H
#define HWPMU_PYTHON_VECTOR_H

#include "native.h"

struct vector {
	char format; /* as in the struct module: Q, q, I, i, B or ? */
	bool is_written; /* with more than zeroes, so it needs pages */
	size_t item_size;
	size_t count;
	size_t capacity;
	size_t absent_count;
	uint8_t *items; /* zero beyond the count */
	size_t mapped; /* the bytes of their mapping; 0 while they are few, and come from malloc */
	uint8_t *present; /* a bit for each item; NULL while none is absent */
};

void vector_init(struct vector *vector, char format);
void vector_free(struct vector *vector);

/* These return false when memory runs out. */
bool vector_reserve(struct vector *vector, size_t more);
bool vector_mark_absent(struct vector *vector, size_t index);
/* Appends absent items up to this count. A large vector of only those takes no memory. */
bool vector_skip_to(struct vector *vector, size_t count);

/* Moves the items into (format, items, present or None, absent count). It needs the GIL. */
PyObject *vector_finish(struct vector *vector);

static inline bool vector_push(struct vector *vector, uint64_t value)
{
	if (vector->count == vector->capacity && !vector_reserve(vector, 1))
		return false;
	if (!value) {
		vector->count++;
		return true;
	}
	vector->is_written = true;
	if (vector->item_size == sizeof(uint64_t))
		((uint64_t *)vector->items)[vector->count] = value;
	else if (vector->item_size == sizeof(uint32_t))
		((uint32_t *)vector->items)[vector->count] = (uint32_t)value;
	else
		vector->items[vector->count] = 1;
	vector->count++;
	return true;
}

static inline bool vector_push_if(struct vector *vector, bool is_present, uint64_t value)
{
	return vector_push(vector, value) &&
	       (is_present || vector_mark_absent(vector, vector->count - 1));
}

#endif
