/*
 * The state of an x86-64 thread before each instruction of a function, with its true callers. These
 * come from watching calls and returns, and owe nothing to any unwinder.
 */
#ifndef TESTS_UNIT_UNWIND_TRACE_H
#define TESTS_UNIT_UNWIND_TRACE_H

#include "rig.h"

#define TRACE_MAX_DEPTH 64
#define TRACE_COPY_BYTES 32768

/* As perf numbers them. */
enum {
	PERF_BP = 6,
	PERF_SP,
	PERF_IP,
	PERF_REGISTERS = 24,
};

struct moment {
	uint64_t registers[PERF_REGISTERS];
	uint8_t *copy;
	uint32_t copy_size;
	uint64_t chain[128]; /* as the kernel would follow frame pointers */
	uint32_t chain_count;
	uint64_t callers[TRACE_MAX_DEPTH]; /* return addresses; that of the traced function first */
	uint32_t depth;
};

struct trace {
	struct hwpmu_symbols *symbols;
	struct moment *moments;
	size_t count;
};

/* Skips on other machines. */
struct trace trace_function(const char *fixture, const char *name);
void trace_free(struct trace *trace);

/* A sample with all that the kernel would give at that moment. */
struct hwpmu_sample trace_sample(const struct moment *moment);

/* Tells a resolver of the code that this process has mapped. */
int trace_map_code(struct hwpmu_symbols *symbols, struct hwpmu_error *err);

#endif
