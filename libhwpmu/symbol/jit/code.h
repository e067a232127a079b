/*
 * A table of generated code. Each placing of code at an address gets the next offsets of an
 * imaginary file, so that an offset tells both which code ran and where in it.
 */
#ifndef HWP_SYMBOL_JIT_CODE_H
#define HWP_SYMBOL_JIT_CODE_H

#include <hwpmu/jit.h>

#include "core/error.h"
#include "core/pool.h"
#include "symbol/registry/registry.h"
#include "symbol/registry/timeline.h"

#define HWP_MAX_CODE_LINES (1 << 24)

/* It lasts until its table is swept or freed. */
struct hwp_code {
	uint64_t address, length;
	uint64_t offset;
	uint64_t serial; /* kept by a move */
	const char *name;
	const char *file;
	const struct hwpmu_jit_line *lines; /* by offset, each with its file */
	uint32_t line_count;
	bool reused; /* it overlaps older code of another function */
	bool was_located; /* a resolver may hold a location in it */
	bool has_lasting_name; /* which outlives a sweep */
};

/* A zeroed one is empty. */
struct hwp_code_table {
	struct hwp_timeline timeline;
	struct hwp_pool pool;
	HWP_ARRAY(const struct hwp_code *) by_offset;
	uint64_t next_offset, next_serial;
};

/* Both check their input, and take the time as it is. `out` is optional. */
int hwp_code_add(struct hwp_code_table *table, const struct hwpmu_jit_code *given,
		 const struct hwp_code **out, struct hwpmu_error *err);
int hwp_code_move(struct hwp_code_table *table, uint64_t from, uint64_t to, uint64_t time,
		  const struct hwp_code **out, struct hwpmu_error *err);

static inline struct hwp_code *hwp_code_find(const struct hwp_code_table *table, uint64_t address,
					     uint64_t time)
{
	const struct hwp_span *span = hwp_timeline_find(&table->timeline, address, time);

	return span ? span->item : NULL;
}

const struct hwp_code *hwp_code_at_offset(const struct hwp_code_table *table, uint64_t offset);

/* The file and the line that hold at an address inside the code. */
struct hwpmu_jit_line hwp_code_line(const struct hwp_code *code, uint64_t address);

/*
 * Frees the code that is not needed, if that is worth moving the rest. With `renumber`, the offsets
 * start again. With `old_pool`, the texts stay there. Without memory it changes nothing.
 */
void hwp_code_sweep(struct hwp_code_table *table, struct hwp_needs needs, bool renumber,
		    struct hwp_pool *old_pool);

void hwp_code_table_free(struct hwp_code_table *table);

#endif
