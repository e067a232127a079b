/* The state of a thread as it is unwound, on a 64-bit, little-endian machine. */
#ifndef HWP_SYMBOL_UNWIND_FRAME_H
#define HWP_SYMBOL_UNWIND_FRAME_H

#include <endian.h>
#include <string.h>

#include <hwpmu/sample.h>

#include "symbol/unwind/cfi.h"

#define HWP_WORD UINT64_C(8)

/* Registers have DWARF's numbers, unless they say otherwise. */
struct hwp_processor {
	uint8_t perf_numbers[HWP_MAX_REGISTERS];
	unsigned register_count;
	unsigned perf_pc;
	unsigned stack_pointer, frame_pointer;
	unsigned link_register; /* 0 where a call pushes its return address */
	uint64_t address_mask; /* leaves out a return address's signature */
};

extern const struct hwp_processor hwp_x86_64, hwp_arm64;

/* NULL for a machine whose stacks we don't unwind. */
const struct hwp_processor *hwp_processor_of(const struct hwpmu_sample *sample);

/* False if the sample lacks it, or is not of a 64-bit task. */
bool hwp_user_register(const struct hwpmu_sample *sample, unsigned perf_number, uint64_t *out);

/* What nearly every step needs. */
struct hwp_frame {
	uint64_t pc, sp;
	uint64_t fp; /* 0 if it is not known */
	bool interrupted; /* `pc` is the next instruction to run, and no return address */
	bool sp_is_bound; /* the stack pointer is `sp`, or somewhere above it */
};

struct hwp_registers {
	uint64_t known; /* a bit for each */
	uint64_t values[HWP_MAX_REGISTERS];
};

void hwp_read_user_registers(const struct hwpmu_sample *sample, const struct hwp_processor *cpu,
			     struct hwp_registers *out);

/* The copy of a stack that a sample holds. */
struct hwp_stack_copy {
	const uint8_t *bytes;
	uint64_t start, size;
};

HWP_INLINE bool hwp_stack_read(const struct hwp_stack_copy *stack, uint64_t address, uint64_t *out)
{
	uint64_t offset = address - stack->start, word;

	if (offset >= stack->size || stack->size - offset < sizeof(word))
		return false;
	memcpy(&word, stack->bytes + offset, sizeof(word));
	*out = le64toh(word);
	return true;
}

enum hwp_step {
	HWP_STEP_DONE,
	HWP_STEP_OUTERMOST,
	HWP_STEP_NO_RULE,
	HWP_STEP_PAST_COPY,
	/* Likewise, and the frame pointer is known to lead to the very caller. */
	HWP_STEP_PAST_COPY_LINKED,
	HWP_STEP_LACKS_REGISTER,
	HWP_STEP_FAILED,
};

/* Applies any row. On success `registers` become the caller's. */
enum hwp_step hwp_apply_row(const struct hwp_processor *cpu, const struct hwp_cfi_entry *entry,
			    const struct hwp_cfi_row *row, const struct hwp_stack_copy *stack,
			    const struct hwp_frame *frame, struct hwp_registers *registers,
			    struct hwp_frame *caller);

#endif
