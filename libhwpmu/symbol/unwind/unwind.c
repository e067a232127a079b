/* Unwinding the copy of the user stack that a sample holds. */
#include <string.h>

#include "symbol/resolver.h"

#define REGS_ABI_64 2

struct architecture {
	const char *name, *other_name;
	/* By DWARF's number, perf's. */
	uint8_t registers[HWP_MAX_REGISTERS];
	unsigned register_count;
	unsigned perf_pc;
	unsigned stack_pointer, frame_pointer;
	uint64_t address_mask; /* leaves out a return address's signature */
};

static const struct architecture architectures[] = {
	{
		.name = "x86_64",
		.other_name = "amd64",
		.registers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
		.register_count = 17,
		.perf_pc = 8,
		.stack_pointer = 7,
		.frame_pointer = 6,
		.address_mask = UINT64_MAX,
	},
	{
		.name = "aarch64",
		.other_name = "arm64",
		.registers = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
			       16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
		.register_count = 32,
		.perf_pc = 32,
		.stack_pointer = 31,
		.frame_pointer = 29,
		.address_mask = HWP_BIT(48) - 1,
	},
};

static const struct architecture *architecture_of(const struct hwpmu_sample *sample)
{
	const char *name = sample->origin->machine->arch;

	for (size_t i = 0; i < HWP_LENGTH(architectures); i++)
		if (strcmp(name, architectures[i].name) == 0 ||
		    strcmp(name, architectures[i].other_name) == 0)
			return &architectures[i];
	return NULL;
}

static bool read_register(const struct hwpmu_sample *sample, unsigned number, uint64_t *out)
{
	uint64_t mask = sample->origin->user_regs_mask;
	unsigned place = (unsigned)__builtin_popcountll(mask & (HWP_BIT(number) - 1));

	if (!(mask & HWP_BIT(number)) || place >= sample->user_regs_count)
		return false;
	*out = sample->user_regs[place];
	return true;
}

static bool read_frame(const struct hwpmu_sample *sample, const struct architecture *cpu,
		       struct hwp_frame *frame)
{
	*frame = (struct hwp_frame){ .interrupted = true };
	for (unsigned i = 0; i < cpu->register_count; i++)
		if (read_register(sample, cpu->registers[i], &frame->registers[i]))
			frame->known |= HWP_BIT(i);
	return read_register(sample, cpu->perf_pc, &frame->pc) &&
	       (frame->known & HWP_BIT(cpu->stack_pointer));
}

bool hwp_can_unwind(const struct hwpmu_sample *sample)
{
	const struct architecture *cpu = architecture_of(sample);
	struct hwp_frame frame;

	return cpu && (sample->fields & HWPMU_FIELD_USER_REGS) &&
	       sample->user_regs_abi == REGS_ABI_64 &&
	       !hwp_mode_is_foreign(sample->misc & HWPMU_MISC_MODE) &&
	       read_frame(sample, cpu, &frame);
}

/* For generated code, which has no rules. On both machines the return address follows the link. */
static enum hwp_step follow_frame_pointer(const struct architecture *cpu,
					  const struct hwp_stack_copy *copy,
					  struct hwp_frame *frame)
{
	uint64_t *link = &frame->registers[cpu->frame_pointer];
	uint64_t here = *link;

	if (!(frame->known & HWP_BIT(cpu->frame_pointer)) ||
	    here < frame->registers[cpu->stack_pointer] || !hwp_stack_read(copy, here, link) ||
	    !hwp_stack_read(copy, here + sizeof(here), &frame->pc))
		return HWP_STEP_FAILED;
	frame->registers[cpu->stack_pointer] = here + 2 * sizeof(here);
	frame->known = HWP_BIT(cpu->frame_pointer) | HWP_BIT(cpu->stack_pointer);
	frame->interrupted = false;
	return frame->pc ? HWP_STEP_DONE : HWP_STEP_FAILED;
}

static int load_rules(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_binary_load(symbols, module);

	if (rc == 0 && !binary->rules.tried && (binary->file.path || binary->file.image))
		rc = hwp_binary_excuse(symbols, module,
				       hwp_cfi_open(&binary->file, &binary->rules.cfi));
	binary->rules.tried = rc == 0;
	return rc;
}

void hwp_unwind_rules_free(struct hwp_unwind_rules *rules)
{
	hwp_cfi_close(rules->cfi);
	*rules = (struct hwp_unwind_rules){ 0 };
}

void hwp_unwinder_free(struct hwp_unwinder *unwinder)
{
	hwp_map_free(&unwinder->outermost);
}

/* An enum hwp_step, or a negative errno. */
static int step(struct hwpmu_symbols *symbols, const struct architecture *cpu,
		const struct hwp_stack_copy *copy, uint64_t location, struct hwp_frame *frame)
{
	struct hwp_module *module = hwp_module_of(symbols, location);
	int result = HWP_STEP_NO_RULE;
	uint64_t address;

	if (module->role == HWP_ROLE_BINARY) {
		int rc = load_rules(symbols, module);

		if (rc == -ENOMEM)
			return rc;
		/* A guess in a binary that we can't read could skip callers unnoticed. */
		if (rc < 0 || !module->binary->rules.cfi ||
		    !hwp_binary_address(module->binary, hwp_location_offset(location), &address))
			return HWP_STEP_FAILED;
		result = hwp_cfi_step(module->binary->rules.cfi, address, copy, frame);
		if (result < 0)
			hwp_unwind_rules_free(&module->binary->rules);
	}
	return result == HWP_STEP_NO_RULE ? (int)follow_frame_pointer(cpu, copy, frame) : result;
}

/* Appends a frame, unless it is the sample's own. 0 if no code is there. */
static int add_frame(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
		     const struct hwp_frame *frame, bool is_first, struct hwp_stack *stack,
		     uint64_t *location)
{
	int rc = hwp_locate(symbols, hwp_sample_pid(sample), hwp_sample_time(sample),
			    frame->pc - !frame->interrupted, location);
	enum hwp_role role;

	if (rc < 0)
		return rc;
	role = hwp_module_of(symbols, *location)->role;
	if (is_first && stack->count && (sample->misc & HWPMU_MISC_MODE) == HWPMU_MODE_USER)
		return 1;
	if (stack->count == HWP_MAX_STACK_DEPTH ||
	    (!is_first && (role == HWP_ROLE_NOWHERE || role == HWP_ROLE_KERNEL)))
		return 0;
	symbols->locations[stack->count++] = *location;
	return 1;
}

int hwp_unwind(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
	       struct hwp_stack *stack)
{
	const struct architecture *cpu = architecture_of(sample);
	struct hwp_stack_copy copy = { sample->user_stack, 0, sample->user_stack_size };
	struct hwp_frame frame;
	int rc = HWP_STEP_DONE;

	if (!cpu || !read_frame(sample, cpu, &frame))
		return 0;
	copy.stack_pointer = cpu->stack_pointer;
	copy.start = frame.registers[cpu->stack_pointer];
	for (bool is_first = true; rc == HWP_STEP_DONE; is_first = false) {
		uint64_t pc = frame.pc, sp = frame.registers[cpu->stack_pointer], location;

		rc = add_frame(symbols, sample, &frame, is_first, stack, &location);
		if (rc < 0)
			return rc;
		rc = rc ? step(symbols, cpu, &copy, location, &frame) : HWP_STEP_FAILED;
		frame.pc &= cpu->address_mask;
		if (rc == HWP_STEP_DONE && !frame.pc)
			rc = HWP_STEP_OUTERMOST;
		if (rc == HWP_STEP_DONE && frame.pc == pc &&
		    frame.registers[cpu->stack_pointer] == sp)
			rc = HWP_STEP_FAILED;
	}
	stack->flags = HWPMU_STACK_UNWOUND | (rc == HWP_STEP_OUTERMOST ? 0 : HWPMU_STACK_CUT);
	return HWP_MIN(rc, 0);
}
