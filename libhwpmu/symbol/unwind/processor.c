#include "symbol/unwind/frame.h"

#define REGS_ABI_64 2

const struct hwp_processor hwp_x86_64 = {
	.perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.register_count = 17,
	.perf_pc = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.address_mask = UINT64_MAX,
};

const struct hwp_processor hwp_arm64 = {
	.perf_numbers = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
			  16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
	.register_count = 32,
	.perf_pc = 32,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.link_register = 30,
	.address_mask = HWP_BIT(48) - 1,
};

const struct hwp_processor *hwp_processor_of(const struct hwpmu_sample *sample)
{
	const char *name = sample->origin->machine->arch;

	if (strcmp(name, "x86_64") == 0 || strcmp(name, "amd64") == 0)
		return &hwp_x86_64;
	return strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? &hwp_arm64 : NULL;
}

bool hwp_user_register(const struct hwpmu_sample *sample, unsigned perf_number, uint64_t *out)
{
	uint64_t mask = sample->origin->user_regs_mask;
	unsigned place = (unsigned)__builtin_popcountll(mask & (HWP_BIT(perf_number) - 1));

	if (!(sample->fields & HWPMU_FIELD_USER_REGS) || sample->user_regs_abi != REGS_ABI_64 ||
	    !(mask & HWP_BIT(perf_number)) || place >= sample->user_regs_count)
		return false;
	*out = sample->user_regs[place];
	return true;
}

void hwp_read_user_registers(const struct hwpmu_sample *sample, const struct hwp_processor *cpu,
			     struct hwp_registers *out)
{
	uint64_t values[64], left = sample->origin->user_regs_mask, given = 0;

	for (uint32_t i = 0; left && i < sample->user_regs_count; i++, left &= left - 1) {
		values[__builtin_ctzll(left)] = sample->user_regs[i];
		given |= left & -left;
	}
	out->known = 0;
	for (unsigned i = 0; i < cpu->register_count; i++) {
		bool is_given = given & HWP_BIT(cpu->perf_numbers[i]);

		out->values[i] = is_given ? values[cpu->perf_numbers[i]] : 0;
		out->known |= is_given ? HWP_BIT(i) : 0;
	}
}
