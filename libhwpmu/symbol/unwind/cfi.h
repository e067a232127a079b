/* Call-frame information: the rules that lead from a frame to its caller's. */
#ifndef HWP_SYMBOL_UNWIND_CFI_H
#define HWP_SYMBOL_UNWIND_CFI_H

#include "symbol/elf_file.h"

struct hwp_cfi;

int hwp_cfi_open(const struct hwp_elf_file *file, struct hwp_cfi **out);
void hwp_cfi_close(struct hwp_cfi *cfi);

#define HWP_MAX_REGISTERS 32

/* A frame of a 64-bit, little-endian thread. Registers have DWARF's numbers. */
struct hwp_frame {
	uint64_t pc;
	uint64_t registers[HWP_MAX_REGISTERS];
	uint64_t known; /* a bit for each register */
	bool interrupted; /* `pc` is the next instruction to run, and no return address */
};

/* The copy of a stack that a sample holds. */
struct hwp_stack_copy {
	const uint8_t *bytes;
	uint64_t start, size;
	unsigned stack_pointer; /* which register that is */
};

enum hwp_step {
	HWP_STEP_DONE,
	HWP_STEP_OUTERMOST,
	HWP_STEP_NO_RULE,
	HWP_STEP_FAILED,
};

/*
 * Replaces a frame, which is at `address` of the binary, with its caller's. Returns an enum
 * hwp_step, or -ENOMEM, after which `cfi` is good only for closing.
 */
int hwp_cfi_step(struct hwp_cfi *cfi, uint64_t address, const struct hwp_stack_copy *stack,
		 struct hwp_frame *frame);

static inline bool hwp_stack_read(const struct hwp_stack_copy *stack, uint64_t address,
				  uint64_t *out)
{
	uint64_t offset = address - stack->start;

	if (offset > stack->size || stack->size - offset < sizeof(*out))
		return false;
	*out = 0;
	for (size_t i = sizeof(*out); i-- > 0;)
		*out = *out << 8 | stack->bytes[offset + i];
	return true;
}

#endif
