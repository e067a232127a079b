/*
 * A table of generated code. Code that a sample was located in gets offsets of an imaginary file,
 * so that an offset tells both which code ran and where in it.
 */
#ifndef HWP_SYMBOL_JIT_CODE_H
#define HWP_SYMBOL_JIT_CODE_H

#include <hwpmu/jit.h>

#include "core/error.h"
#include "core/pool.h"
#include "symbol/registry/registry.h"
#include "symbol/registry/shared.h"

#define HWP_MAX_CODE_LINES (1 << 24)

/* It and its texts last until a sweep frees it, which never happens while it is held. */
struct hwp_code {
	uint64_t address, length;
	uint64_t held_by; /* a bit for each resolver that may have a location or a symbol in it */
	uint64_t offset; /* while it is held */
	uint64_t serial; /* kept by a move */
	uint64_t dumped_at; /* the offset of its bytes in a jitdump; or 0 */
	/* While a jitdump's is held: its samples' times, and how far the file went at the last. */
	uint64_t first_sampled, last_sampled, known_until;
	const char *name;
	const char *file;
	const struct hwpmu_jit_line *lines; /* by offset, each with its file */
	uint32_t line_count;
	bool reused; /* it overlaps older code of another function */
	bool name_is_plain; /* it has no tier to leave out */
	bool is_loaded;
};

struct hwp_held_code {
	uint64_t offset;
	struct hwp_code *code;
};

/* A zeroed one is empty. */
struct hwp_code_table {
	struct hwp_timeline timeline;
	struct hwp_shared_set texts;
	HWP_ARRAY(struct hwp_held_code) held; /* by offset */
	uint64_t next_offset, next_serial;
	bool is_loading; /* what is added comes from a finished file */
};

/* Both check their input, and take the time as it is. `out` is optional. */
int hwp_code_add(struct hwp_code_table *table, const struct hwpmu_jit_code *given,
		 const struct hwp_code **out, struct hwpmu_error *err);
int hwp_code_move(struct hwp_code_table *table, uint64_t from, uint64_t to, uint64_t time,
		  const struct hwp_code **out, struct hwpmu_error *err);

static inline struct hwp_code *hwp_code_find(const struct hwp_code_table *table, uint64_t address,
					     uint64_t time)
{
	const struct hwp_lifetime_span *span = hwp_timeline_find(&table->timeline, address, time);

	return span ? span->item : NULL;
}

/* Gives the code its offset, and keeps it for the holders. 1; 0 without room; or -ENOMEM. */
int hwp_code_hold(struct hwp_code_table *table, struct hwp_code *code, uint64_t holders);
/* Their offsets may mean other code afterwards. */
void hwp_code_let_go(struct hwp_code_table *table, uint64_t holders);
const struct hwp_code *hwp_code_at_offset(const struct hwp_code_table *table, uint64_t offset);

/* The file and the line that hold at an address inside the code. */
struct hwpmu_jit_line hwp_code_line(const struct hwp_code *code, uint64_t address);

/* A text of a table lasts while it has a reference. */
struct hwp_shared_text {
	struct hwp_shared_block shared;
	char text[];
};

static inline struct hwp_shared_block *hwp_code_text_block(const char *text)
{
	return (struct hwp_shared_block *)((uintptr_t)text -
					   offsetof(struct hwp_shared_text, text));
}

/* These two pass over NULL. */
static inline const char *hwp_code_keep_text(const char *text)
{
	if (text)
		hwp_code_text_block(text)->references++;
	return text;
}

void hwp_code_drop_text(struct hwp_code_table *table, const char *text);

/* Frees the code that is neither held nor needed, as hwp_timeline_sweep() does. */
void hwp_code_sweep(struct hwp_code_table *table, hwp_needed_fn is_needed, void *user);

void hwp_code_table_free(struct hwp_code_table *table);

#endif
