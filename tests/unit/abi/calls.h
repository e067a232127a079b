/* For each struct that starts with its size, one call that takes it. */
#ifndef TESTS_ABI_CALLS_H
#define TESTS_ABI_CALLS_H

#include "support/test.h"

struct sized_call {
	const char *name;
	size_t size, alignment;
	const void *example; /* input that works; NULL for a struct that the call fills in */
	int (*call)(void *sized);
};

#define SIZED_CALL_COUNT 37

extern const struct sized_call sized_calls[SIZED_CALL_COUNT];
extern struct hwpmu_error err;

/* Makes the machine, and the handles that the calls use. */
void sized_calls_prepare(void);

#endif
