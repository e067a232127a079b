/*
 * What machine code tells about calls: evidence where no rule speaks. Calls that give an int give
 * a negative errno only for a shortage.
 */
#ifndef HWP_SYMBOL_UNWIND_CODE_H
#define HWP_SYMBOL_UNWIND_CODE_H

#include "symbol/unwind/tables.h"

/* Fills what can't be read with zeroes, and gives how many bytes could be. */
int hwp_read_code(struct hwpmu_symbols *symbols, uint64_t location, uint8_t *out, size_t size);

enum hwp_call_kind {
	HWP_CALL_UNKNOWN, /* the code can't be read */
	HWP_CALL_NONE,
	HWP_CALL_DIRECT,
	HWP_CALL_STUB, /* direct, to a stub of the PLT */
	HWP_CALL_INDIRECT,
};

struct hwp_call {
	enum hwp_call_kind kind;
	uint64_t target; /* a location, or 0 */
};

/* The call whose last byte is at a location. */
int hwp_call_at(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_call *out);

/* A function's code. */
struct hwp_body {
	uint64_t start, length; /* as locations */
	/* The rest is filled in by hwp_body_read(). */
	bool tried, is_read, calls_indirectly, jumps_indirectly, ends_in_jump;
	size_t exit_count;
	const struct hwp_exit {
		uint64_t from, to;
		bool is_call;
	} * exits; /* its direct calls, and jumps to other functions */
};

/* NULL if the function's bounds are not known. A binary's functions are the same pointer. */
int hwp_body_at(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_body **out);
int hwp_body_read(struct hwpmu_symbols *symbols, struct hwp_body *body);

static inline bool hwp_body_holds(const struct hwp_body *body, uint64_t location)
{
	return body && location - body->start < body->length;
}

bool hwp_body_has_calls(const struct hwp_body *body);
/* Whether a function that was read jumps into another: a tail call, or its cold part. */
bool hwp_body_jumps_to(const struct hwp_body *from, const struct hwp_body *to);

/* 1 unless `call` is known to lead to another function than that of `callee`. */
int hwp_call_may_reach(struct hwpmu_symbols *symbols, const struct hwp_call *call, uint64_t callee);

/* The function's name, or "". */
int hwp_name_at(struct hwpmu_symbols *symbols, uint64_t location, const char **out);

/* prologue.c */

/* What an x86-64 function has done to the stack, by the instructions that it starts with. */
struct hwp_prologue {
	uint64_t size; /* from the stack pointer to the return address */
	uint64_t saved_fp; /* how far below the return address; 0 if it is not saved */
	int keeper; /* a register that was given the stack pointer at `size`, or -1 */
};

struct hwp_prologue hwp_read_prologue(const uint8_t *code, size_t size);

#endif
