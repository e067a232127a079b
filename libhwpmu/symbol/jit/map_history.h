/*
 * The lines of a perf map, with when each appeared. A map has no times of its own, so that is all
 * there is to tell which of the lines for an address a sample belongs to.
 */
#ifndef HWP_SYMBOL_JIT_MAP_HISTORY_H
#define HWP_SYMBOL_JIT_MAP_HISTORY_H

#include <hwpmu/jit.h>

#include "core/pool.h"
#include "symbol/registry/timeline.h"

#define HWP_MISSES 16

struct hwp_map_line {
	uint64_t address, length;
	uint64_t number; /* from 1, in the order of reading */
	uint64_t cut_by; /* the first later line that took a part at its edge; or 0 */
	size_t rewrites; /* how many there had been when the file last listed it */
	bool overlapped;
	bool may_be_old; /* of an earlier process or program */
	char name[];
};

/* A change of the file. A zeroed one with `by` at UINT64_MAX is of an unknown time. */
struct hwp_map_change {
	uint64_t after, by; /* it was made between these */
	uint64_t last_write; /* its last write was no earlier */
	bool is_rewrite; /* it replaced all that the file had */
	bool is_doubtful; /* another program may have made it */
};

/* Lines that appeared together. */
struct hwp_map_batch {
	uint64_t after, last_write, by;
	uint64_t previous_write; /* a writer that is late may have held them since then */
	uint64_t end; /* the number of its last line */
	uint64_t change_end; /* likewise, of its whole change */
	bool is_doubtful;
};

struct hwp_map_answer {
	const struct hwp_map_line *line; /* NULL if there is none */
	bool in_doubt;
};

/* Offsets of an imaginary file, which stand for a line's addresses and for when they ran. */
struct hwp_map_alias {
	uint64_t offset;
	uint64_t time, last_time; /* of its first sample, and of its latest */
	const struct hwp_map_line *line;
	bool in_doubt;
	bool is_settled; /* later lines can't change the answer, unless they are late */
};

/* Times that may still be asked about, in rising order. */
struct hwp_asked_times {
	struct hwp_asked_time {
		uint64_t time;
	} * items;
	size_t count, capacity;
};

/* A zeroed one is empty. */
struct hwp_map_history {
	struct hwp_timeline lines; /* each is born at its number */
	uint64_t count;
	size_t batches_to_sweep_at;
	bool is_late; /* its writer lists code some time after that began to run */
	uint64_t prompt_lines; /* how many came before the change that showed this */
	bool lacks_lines; /* they are in its writer's buffer, or were lost with it */
	uint64_t lacks_since; /* their code is no older */
	HWP_ARRAY(struct hwp_map_batch) batches;
	HWP_ARRAY(struct hwp_map_rewrite { uint64_t by; }) rewrites;
	uint64_t misses[HWP_MISSES], miss_count; /* recent addresses that had no line */

	/* While a change is read. */
	struct hwp_map_change change;
	uint64_t count_before;
	bool last_is_new;

	HWP_ARRAY(struct hwp_map_alias) aliases;
	struct hwp_map alias_index;
	uint64_t next_offset;
};

/* Lines are added between these two. Both the first and the addition are false without memory. */
bool hwp_history_begin(struct hwp_map_history *history, const struct hwp_map_change *change);
bool hwp_history_add(struct hwp_map_history *history, const struct hwpmu_jit_code *code);
/* `whole` if the file ended with the last line. */
void hwp_history_end(struct hwp_map_history *history, bool whole);

/* The line for an address that had none when it was sampled. */
struct hwp_map_answer hwp_history_first(const struct hwp_map_history *history, uint64_t address);
bool hwp_history_came_after(const struct hwp_map_history *history, const struct hwp_map_line *line,
			    uint64_t time);

/*
 * Gives 1 and an offset that stands for the address at that time, 0 without a line, or a negative
 * errno. UINT64_MAX is an unknown time.
 */
int hwp_history_locate(struct hwp_map_history *history, uint64_t address, uint64_t time,
		       uint64_t *offset);
/* The best answer by now for such an offset, and its address. */
struct hwp_map_answer hwp_history_describe(const struct hwp_map_history *history, uint64_t offset,
					   uint64_t *address);
bool hwp_history_is_settled(const struct hwp_map_history *history, uint64_t offset);
/* For when no such offset is held any more. */
void hwp_history_forget_offsets(struct hwp_map_history *history);

static inline bool hwp_history_wants_sweep(const struct hwp_map_history *history)
{
	return history->count && (hwp_timeline_wants_sweep(&history->lines) ||
				  history->batches.count >= history->batches_to_sweep_at);
}

/*
 * Frees the lines that can't be the answer for any of these times, nor for a time after the last.
 * No offset may be held.
 */
void hwp_history_sweep(struct hwp_map_history *history, const struct hwp_asked_times *times);

void hwp_history_free(struct hwp_map_history *history);

#endif
