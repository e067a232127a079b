/**
 * @file
 * Branch records: sampling them, decoding them, and the layout of their registers.
 *
 * The decoders are pure functions.
 */
#ifndef HWPMU_LBR_H
#define HWPMU_LBR_H

#include <hwpmu/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of hwpmu_lbr_opts::kinds. They are those of the kernel's branch_sample_type. */
enum hwpmu_lbr_filter {
	HWPMU_LBR_ANY = 1 << 3, /**< Every taken branch. */
	HWPMU_LBR_CALLS = 1 << 4, /**< Calls of any kind, system calls too. */
	HWPMU_LBR_RETURNS = 1 << 5, /**< Returns of any kind. */
	HWPMU_LBR_INDIRECT_CALLS = 1 << 6, /**< Indirect calls. */
	HWPMU_LBR_CONDITIONAL = 1 << 10, /**< Conditional branches. */
	HWPMU_LBR_CALL_STACK = 1 << 11, /**< Calls that have not returned; alone, in user space. */
	HWPMU_LBR_INDIRECT_JUMPS = 1 << 12, /**< Indirect jumps. */
	HWPMU_LBR_DIRECT_CALLS = 1 << 13, /**< Direct calls. */
};

/** Bits of hwpmu_lbr_opts::options. */
enum hwpmu_lbr_option {
	/** Don't ask for branch types, which the kernel finds on most CPUs by reading the code. */
	HWPMU_LBR_NO_TYPES = 1 << 0,
};

/**
 * Options of hwpmu_open_lbr(). The flags for user space and the kernel filter branches too.
 * Samples always have #HWPMU_FIELD_BRANCHES.
 */
struct hwpmu_lbr_opts {
	HWPMU_SHARED_OPTIONS
	uint32_t kinds; /**< #hwpmu_lbr_filter bits; any by default. */
	uint32_t options; /**< #hwpmu_lbr_option bits. */
	const char *event; /**< What triggers a sample; by default, what suits the CPU. */
	const void *reserved; /**< NULL. */
	HWPMU_LATER_SHARED_OPTIONS
};

/** How a branch was predicted. */
enum hwpmu_prediction {
	HWPMU_PREDICTION_UNKNOWN = 0, /**< The hardware does not say. */
	HWPMU_PREDICTION_RIGHT = 1, /**< It was predicted. */
	HWPMU_PREDICTION_WRONG = 2, /**< It was mispredicted. */
};

/** What a branch is. Numbers from 19 to 23 are the architecture's own; more may be added. */
enum hwpmu_branch_type {
	HWPMU_BRANCH_UNKNOWN = 0, /**< Not recorded. */
	HWPMU_BRANCH_CONDITIONAL = 1, /**< A conditional jump. */
	HWPMU_BRANCH_JUMP = 2, /**< An unconditional jump. */
	HWPMU_BRANCH_INDIRECT_JUMP = 3, /**< An indirect jump. */
	HWPMU_BRANCH_CALL = 4, /**< A direct call. */
	HWPMU_BRANCH_INDIRECT_CALL = 5, /**< An indirect call. */
	HWPMU_BRANCH_RETURN = 6, /**< A return. */
	HWPMU_BRANCH_SYSCALL = 7, /**< A system call. */
	HWPMU_BRANCH_SYSRET = 8, /**< A return from one. */
	HWPMU_BRANCH_CONDITIONAL_CALL = 9, /**< A conditional call. */
	HWPMU_BRANCH_CONDITIONAL_RETURN = 10, /**< A conditional return. */
	HWPMU_BRANCH_EXCEPTION_RETURN = 11, /**< A return from an exception. */
	HWPMU_BRANCH_INTERRUPT = 12, /**< An interrupt. */
	HWPMU_BRANCH_SYSTEM_ERROR = 13, /**< A system error. */
	HWPMU_BRANCH_NO_TRANSACTION = 14, /**< A branch outside a transaction. */
	HWPMU_BRANCH_ALIGNMENT_FAULT = 16, /**< An alignment fault. */
	HWPMU_BRANCH_DATA_FAULT = 17, /**< A data fault. */
	HWPMU_BRANCH_INSTRUCTION_FAULT = 18, /**< An instruction fault. */
};

/** Whether a branch ran ahead of its condition. */
enum hwpmu_speculation {
	HWPMU_SPECULATION_UNKNOWN = 0, /**< The hardware does not say. */
	HWPMU_SPECULATION_WRONG_PATH = 1, /**< It did, and was undone: the program never took it. */
	HWPMU_SPECULATION_NONE = 2, /**< It did not. */
	HWPMU_SPECULATION_RIGHT_PATH = 3, /**< It did, and stood. */
};

/** Bits of hwpmu_branch_info::flags. */
enum hwpmu_branch_flag {
	HWPMU_BRANCH_IN_TRANSACTION = 1 << 0, /**< It was inside a hardware transaction. */
	HWPMU_BRANCH_ABORT = 1 << 1, /**< It is a transaction's abort. */
};

/** A branch's flags, decoded. In each field, zero means that the hardware does not say. */
struct hwpmu_branch_info {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t flags; /**< #hwpmu_branch_flag bits. */
	uint32_t prediction; /**< An #hwpmu_prediction. */
	uint32_t cycles; /**< Core cycles since the branch before; it stops at 65,535. */
	uint32_t type; /**< An #hwpmu_branch_type. */
	uint32_t speculation; /**< An #hwpmu_speculation. */
	uint32_t mode; /**< The target's privilege, as an #hwpmu_mode. */
	uint32_t reserved; /**< Zero. */
};

/** The kinds of branch-record hardware that have registers. */
enum hwpmu_lbr_kind {
	HWPMU_LBR_KIND_LEGACY = 1, /**< Intel's model-specific LBR: a ring, with a top of stack. */
	HWPMU_LBR_KIND_ARCH = 2, /**< Intel's architectural LBR. */
	HWPMU_LBR_KIND_AMD_V2 = 3, /**< AMD's LbrExtV2, from Zen 4. */
	HWPMU_LBR_KIND_AMD_BRS = 4, /**< AMD's branch sampling, on Zen 3. */
};

/** Where a layout came from. */
enum hwpmu_lbr_source {
	HWPMU_LBR_SOURCE_MODULE = 1, /**< The hwpmu module, which asked the hardware. */
	HWPMU_LBR_SOURCE_MODEL = 2, /**< The depth in sysfs, with the CPU's model and features. */
};

/** Bits of hwpmu_lbr_layout::flags. */
enum hwpmu_lbr_layout_flag {
	HWPMU_LBR_HAS_CALL_STACK = 1 << 0, /**< It has a call-stack mode. */
	HWPMU_LBR_HAS_FORMAT = 1 << 1, /**< `format` holds. */
	HWPMU_LBR_FORMAT_EXPECTED = 1 << 2, /**< `format` is the model's usual one, not read. */
	HWPMU_LBR_SIMULATED = 1 << 3, /**< The unit is simulated. */
	HWPMU_LBR_REPEATS_ABORTS = 1 << 4, /**< It logs a transaction's abort twice, as Haswell. */
	HWPMU_LBR_LACKS_PREDICTION = 1 << 5, /**< Architectural LBR without mispredict bits. */
	HWPMU_LBR_LACKS_TYPE = 1 << 6, /**< Architectural LBR without branch types. */
};

/** The branch-record registers. Entry i is at `from_msr + i * stride`; 0 means no such register. */
struct hwpmu_lbr_layout {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t flags; /**< #hwpmu_lbr_layout_flag bits. */
	uint32_t kind; /**< An #hwpmu_lbr_kind. */
	uint32_t source; /**< An #hwpmu_lbr_source. */
	uint32_t depth; /**< The number of entries; never 0. */
	uint32_t format; /**< Legacy LBR's record format, from 0 to 7. */
	uint32_t tos_msr; /**< The top of stack. */
	uint32_t from_msr; /**< The first source. */
	uint32_t to_msr; /**< The first target. */
	uint32_t info_msr; /**< The first word of flags. */
	uint32_t select_msr; /**< The filter: LBR_SELECT, or LBR_CTL on architectural LBR. */
	uint32_t stride; /**< The step from an entry's register to the next entry's. */
};

/** A saved set of branch-record registers, each array in the order of the registers' numbers. */
struct hwpmu_lbr_registers {
	uint32_t size; /**< The size of this struct. */
	uint32_t count; /**< The length of each array, which must be the layout's depth. */
	uint64_t tos; /**< The top-of-stack register, where there is one. */
	uint64_t select; /**< The filter register, which tells of call-stack mode; or 0. */
	const uint64_t *from; /**< The FROM registers. */
	const uint64_t *to; /**< The TO registers; NULL will do for format 0. */
	const uint64_t *info; /**< The INFO registers; with NULL, what they tell is absent. */
	const void *reserved; /**< NULL. */
};

/**
 * Opens a live stream of samples with branch records and, unless told otherwise, starts it.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL for all of this process's branches.
 * @param[out] out The stream, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -ENODEV without branch records, -EOPNOTSUPP for what this
 *	unit can't do, or an error as for hwpmu_open_sampler().
 */
HWPMU_API int hwpmu_open_lbr(struct hwpmu_context *ctx, const struct hwpmu_lbr_opts *opts,
			     struct hwpmu_stream **out, struct hwpmu_error *err);

/**
 * Decodes a branch's flags, and ignores bits that it doesn't know.
 * @return 0 or -EINVAL.
 */
HWPMU_API int hwpmu_branch_decode(const struct hwpmu_branch *branch, struct hwpmu_branch_info *out,
				  struct hwpmu_error *err);

/** An #hwpmu_branch_type as static text, such as "indirect_call", or "unknown". */
HWPMU_API const char *hwpmu_branch_type_name(uint32_t type);

/**
 * Fills in the LBR stack's depth, registers and record format. It needs no privilege.
 * @param ctx A context, or NULL.
 * @param[out] out The layout, with its size set by the caller.
 * @param[out] err Optional.
 * @return 0; -ENODEV without branch records, -EOPNOTSUPP if their registers are not known, -EBADMSG
 *	for a damaged sysfs file, or -EINVAL.
 */
HWPMU_API int hwpmu_lbr_stack(struct hwpmu_context *ctx, struct hwpmu_lbr_layout *out,
			      struct hwpmu_error *err);

/**
 * Turns saved registers into branches, newest first, leaving out empty and voided entries.
 * @param layout Their layout; its kind, depth, format and flags are used.
 * @param registers Their values.
 * @param[out] out,capacity Room for the branches; the oldest are dropped if they don't fit.
 * @param[out] err Optional.
 * @return The branches written; -EINVAL for bad input, or -EOPNOTSUPP for BRS or an unknown format.
 */
HWPMU_API int hwpmu_lbr_decode_registers(const struct hwpmu_lbr_layout *layout,
					 const struct hwpmu_lbr_registers *registers,
					 struct hwpmu_branch *out, size_t capacity,
					 struct hwpmu_error *err);

#ifdef __cplusplus
}
#endif

#endif
