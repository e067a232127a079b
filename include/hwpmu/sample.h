/**
 * @file
 * What a stream delivers: samples, and the records that describe the program around them.
 *
 * The library owns these structs and may append fields. They are borrowed until the callback
 * returns; hwpmu_sample_copy() keeps one.
 */
#ifndef HWPMU_SAMPLE_H
#define HWPMU_SAMPLE_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The fields of a sample. The bits are those of the kernel's PERF_SAMPLE constants. */
enum hwpmu_field {
	HWPMU_FIELD_IP = 1 << 0, /**< `ip` */
	HWPMU_FIELD_TID = 1 << 1, /**< `pid`, `tid` */
	HWPMU_FIELD_TIME = 1 << 2, /**< `time` */
	HWPMU_FIELD_ADDR = 1 << 3, /**< `addr` */
	HWPMU_FIELD_READ = 1 << 4, /**< `counts`, `time_enabled`, `time_running` */
	HWPMU_FIELD_CALLCHAIN = 1 << 5, /**< `callchain` */
	HWPMU_FIELD_ID = 1 << 6, /**< `id` */
	HWPMU_FIELD_CPU = 1 << 7, /**< `cpu` */
	HWPMU_FIELD_PERIOD = 1 << 8, /**< `period` */
	HWPMU_FIELD_STREAM_ID = 1 << 9, /**< `stream_id` */
	HWPMU_FIELD_RAW = 1 << 10, /**< `raw` */
	HWPMU_FIELD_BRANCHES = 1 << 11, /**< `branches`, `branch_index`, `branch_counters` */
	HWPMU_FIELD_USER_REGS = 1 << 12, /**< `user_regs` */
	HWPMU_FIELD_USER_STACK = 1 << 13, /**< `user_stack` */
	HWPMU_FIELD_WEIGHT = 1 << 14, /**< `weight` */
	HWPMU_FIELD_DATA_SRC = 1 << 15, /**< `data_src` */
	HWPMU_FIELD_IDENTIFIER = 1 << 16, /**< `id`, stored first; it sets #HWPMU_FIELD_ID too. */
	HWPMU_FIELD_TRANSACTION = 1 << 17, /**< `transaction` */
	HWPMU_FIELD_INTR_REGS = 1 << 18, /**< `intr_regs` */
	HWPMU_FIELD_PHYS_ADDR = 1 << 19, /**< `phys_addr` */
	HWPMU_FIELD_AUX = 1 << 20, /**< `aux` */
	HWPMU_FIELD_CGROUP = 1 << 21, /**< `cgroup` */
	HWPMU_FIELD_DATA_PAGE_SIZE = 1 << 22, /**< `data_page_size` */
	HWPMU_FIELD_CODE_PAGE_SIZE = 1 << 23, /**< `code_page_size` */
	/** `weight`, `weight2`, `weight3`; it sets #HWPMU_FIELD_WEIGHT too. */
	HWPMU_FIELD_WEIGHT_STRUCT = 1 << 24,
};

/** Where the CPU was running. */
enum hwpmu_mode {
	HWPMU_MODE_UNKNOWN = 0, /**< The kernel did not say. */
	HWPMU_MODE_KERNEL = 1, /**< In the kernel. */
	HWPMU_MODE_USER = 2, /**< In user space. */
	HWPMU_MODE_HYPERVISOR = 3, /**< In the hypervisor. */
	HWPMU_MODE_GUEST_KERNEL = 4, /**< In a guest's kernel. */
	HWPMU_MODE_GUEST_USER = 5, /**< In a guest's user space. */
};

/** The bits of hwpmu_sample::misc. */
enum hwpmu_sample_misc {
	HWPMU_MISC_MODE = 7, /**< These bits hold an #hwpmu_mode. */
	HWPMU_MISC_EXACT_IP = 1 << 14, /**< `ip` is the very instruction that caused the sample. */
};

/** Entries of a call chain from this value up are not addresses: they mark a change of mode. */
#define HWPMU_CHAIN_MARKER 0xfffffffffffff001ULL
/** The marker before the kernel's part of a call chain. */
#define HWPMU_CHAIN_KERNEL 0xffffffffffffff80ULL
/** The marker before the user part of a call chain. */
#define HWPMU_CHAIN_USER 0xfffffffffffffe00ULL

/** Who made a CPU. */
enum hwpmu_vendor {
	HWPMU_VENDOR_UNKNOWN = 0, /**< Not known, or none of these. */
	HWPMU_VENDOR_INTEL = 1, /**< Intel. */
	HWPMU_VENDOR_AMD = 2, /**< AMD. */
	HWPMU_VENDOR_HYGON = 3, /**< Hygon. */
	HWPMU_VENDOR_ARM = 4, /**< Any Arm CPU. */
	HWPMU_VENDOR_IBM = 5, /**< POWER. */
};

/** The machine that took the samples: for a recording, not the one that reads it. */
struct hwpmu_machine {
	uint32_t vendor; /**< An #hwpmu_vendor. */
	uint32_t family; /**< The x86 family; 0 if unknown. */
	uint32_t model; /**< The x86 model. */
	uint32_t stepping; /**< The x86 stepping. */
	const char *arch; /**< As uname gives it; empty if unknown, like the other texts. */
	const char *cpu_id; /**< In perf's form, such as "AuthenticAMD,25,17,0". */
	const char *cpu_name; /**< The CPU's marketing name. */
	const char *kernel; /**< The kernel's release. */
};

/** Bits of hwpmu_origin::flags. */
enum hwpmu_origin_flag {
	HWPMU_ORIGIN_SIMULATED = 1 << 0, /**< The unit is simulated. */
	HWPMU_ORIGIN_NO_USER = 1 << 1, /**< User space is not sampled. */
	HWPMU_ORIGIN_NO_KERNEL = 1 << 2, /**< The kernel is not sampled. */
	HWPMU_ORIGIN_OTHER_ENDIAN = 1 << 3, /**< `raw`, `user_stack` and `aux` are other-endian. */
	HWPMU_ORIGIN_MONOTONIC = 1 << 4, /**< Times are on CLOCK_MONOTONIC. */
	HWPMU_ORIGIN_NO_SAMPLES = 1 << 5, /**< It only counts, or only carries records. */
};

/** The event that produced a sample. Its stream owns it. */
struct hwpmu_origin {
	char pmu[64]; /**< The PMU's name; empty if a recording does not say. */
	uint32_t index; /**< Its place among the stream's origins. */
	uint32_t flags; /**< #hwpmu_origin_flag bits. */
	uint32_t type; /**< The PMU's type number. */
	uint32_t precise; /**< The precision asked of the hardware, from 0 to 3. */
	uint64_t config; /**< The event's encoding. */
	uint64_t config1; /**< More of the encoding. */
	uint64_t config2; /**< More of the encoding. */
	uint64_t config3; /**< More of the encoding. */
	uint64_t fields; /**< The #hwpmu_field bits of its samples. */
	uint64_t period; /**< Events between samples; 0 when sampling by frequency. */
	uint64_t frequency; /**< Samples a second; 0 when sampling by period. */
	uint64_t branch_filter; /**< The kernel's branch_sample_type. */
	uint64_t user_regs_mask; /**< Which registers `user_regs` holds, in perf's numbering. */
	uint64_t intr_regs_mask; /**< The same for `intr_regs`. */
	const char *name; /**< The event's name. */
	const struct hwpmu_machine *machine; /**< Where it ran. */
};

/** One taken branch. Its size is fixed. hwpmu/lbr.h decodes the flags. */
struct hwpmu_branch {
	uint64_t from; /**< The branch instruction. */
	uint64_t to; /**< Its target. */
	uint64_t flags; /**< The kernel's flags, always at their little-endian bit positions. */
};

/** A counter's value at a sample. Its size is fixed. */
struct hwpmu_sample_count {
	uint64_t value; /**< The count since the event was opened, not scaled. */
	uint64_t id; /**< The kernel's id of the event; 0 if not recorded. */
	uint64_t lost; /**< The samples that it has lost so far; 0 if not recorded. */
};

/** One sample. A field whose bit is clear in `fields` is absent, and its content means nothing. */
struct hwpmu_sample {
	uint64_t fields; /**< #hwpmu_field bits. */
	uint64_t ip; /**< The instruction's address. */
	uint32_t pid; /**< The process. */
	uint32_t tid; /**< The thread. */
	uint64_t time; /**< Nanoseconds; of CLOCK_MONOTONIC in a live stream. */
	uint64_t addr; /**< The data address. */
	uint64_t period; /**< The events that this sample stands for. */
	uint64_t id; /**< The kernel's id of the event, shared with its inherited copies. */
	uint64_t stream_id; /**< The id of the very copy that fired. */
	uint32_t cpu; /**< The CPU. */
	uint32_t misc; /**< #hwpmu_sample_misc bits; always present. */
	uint64_t weight; /**< The cost, usually a latency in cycles. */
	uint32_t weight2; /**< A second cost, whose meaning the vendor sets. */
	uint32_t weight3; /**< A third. */
	uint64_t data_src; /**< The kernel's data source; hwpmu/memory.h decodes it. */
	uint64_t transaction; /**< Why a transaction aborted. */
	uint64_t phys_addr; /**< The physical data address; 0 if the kernel had none. */
	uint64_t cgroup; /**< The cgroup's id. */
	uint64_t data_page_size; /**< Of the page at `addr`; 0 if unmapped. */
	uint64_t code_page_size; /**< Of the page at `ip`; 0 if unmapped. */
	/** Nanoseconds for which `counts` were enabled; 0 if not recorded. */
	uint64_t time_enabled;
	uint64_t time_running; /**< Nanoseconds for which they ran; 0 if not recorded. */
	uint64_t branch_index; /**< The hardware's top of stack; UINT64_MAX if unknown. */
	uint32_t callchain_count; /**< The length of `callchain`. */
	uint32_t branch_count; /**< The length of `branches`. */
	uint32_t raw_size; /**< The bytes at `raw`, with the kernel's padding. */
	uint32_t count_count; /**< The length of `counts`. */
	uint32_t user_regs_count; /**< The length of `user_regs`; 0 in a kernel thread. */
	uint32_t user_regs_abi; /**< 1 for a 32-bit task, 2 for a 64-bit one. */
	uint32_t intr_regs_count; /**< The length of `intr_regs`. */
	uint32_t intr_regs_abi; /**< As `user_regs_abi`. */
	uint32_t user_stack_size; /**< The bytes at `user_stack`. */
	uint32_t aux_size; /**< The bytes at `aux`. */
	const struct hwpmu_origin *origin; /**< The event that produced it; never NULL. */
	const uint64_t *callchain; /**< Innermost first, with markers: see #HWPMU_CHAIN_MARKER. */
	const struct hwpmu_branch *branches; /**< Newest first. */
	const uint64_t *branch_counters; /**< A word for each branch, or NULL. */
	const uint8_t *raw; /**< The unit's own bytes. */
	const struct hwpmu_sample_count *counts; /**< The counters of its group, leader first. */
	const uint64_t *user_regs; /**< The registers in the origin's mask, lowest bit first. */
	const uint64_t *intr_regs; /**< The same, at the interrupt. */
	const uint8_t *user_stack; /**< The stack, from its pointer up. */
	const uint8_t *aux; /**< A snapshot of a hardware trace. */
};

/** The kinds of record. Later versions may add more: skip those that you don't know. */
enum hwpmu_record_kind {
	HWPMU_RECORD_MAP = 1, /**< `name` was mapped at `address`. */
	HWPMU_RECORD_NAME = 2, /**< A thread is now called `name`. */
	HWPMU_RECORD_FORK = 3, /**< A thread or process began. */
	HWPMU_RECORD_EXIT = 4, /**< A thread ended. */
	HWPMU_RECORD_LOST = 5, /**< `count` samples, or other records, were lost. */
	HWPMU_RECORD_THROTTLE = 6, /**< The kernel paused an event that fired too often. */
	HWPMU_RECORD_UNTHROTTLE = 7, /**< It resumed the event. */
	HWPMU_RECORD_SWITCH = 8, /**< A thread came on to a CPU, or left it. Recordings only. */
};

/** Bits of hwpmu_record::flags. */
enum hwpmu_record_flag {
	/** The name changed by an exec, which drops all mappings. */
	HWPMU_RECORD_IS_EXEC = 1 << 0,
	HWPMU_RECORD_IS_DATA = 1 << 1, /**< The mapping is not executable. */
	HWPMU_RECORD_IS_KERNEL = 1 << 2, /**< The mapping is the kernel's, or a module's. */
	HWPMU_RECORD_IS_OUT = 1 << 3, /**< The thread left the CPU. */
	HWPMU_RECORD_NOT_SAMPLES = 1 << 4, /**< What was lost is records other than samples. */
	HWPMU_RECORD_IS_SYNTHETIC = 1 << 5, /**< The fork only lists a thread that already ran. */
	HWPMU_RECORD_IS_SHARED = 1 << 6, /**< Other processes may map the same memory. */
	HWPMU_RECORD_IS_INACCESSIBLE = 1 << 7, /**< The mapping only reserves addresses. */
};

/** Something other than a sample. Fields that its kind does not use are zero. */
struct hwpmu_record {
	uint32_t kind; /**< An #hwpmu_record_kind. */
	uint32_t flags; /**< #hwpmu_record_flag bits. */
	uint64_t time; /**< On the samples' clock; 0 for what held before the stream began. */
	uint32_t pid; /**< The process; UINT32_MAX for the kernel, or if unknown. */
	uint32_t tid; /**< The thread; UINT32_MAX if unknown. */
	uint32_t parent_pid; /**< The parent process, in a fork or exit. */
	uint32_t parent_tid; /**< The parent thread. */
	uint64_t address; /**< The start of a mapping. */
	uint64_t length; /**< Its length. */
	uint64_t offset; /**< Its offset in the file. */
	uint64_t inode; /**< The file's inode; 0 if unknown. */
	uint64_t count; /**< How many were lost. */
	uint32_t build_id_size; /**< The bytes used in `build_id`; 0 if unknown. */
	uint8_t build_id[20]; /**< The mapped file's build id. */
	const char *name; /**< The mapped file, or the thread's name; never NULL. */
};

/**
 * Copies a sample with all that it points to, its origin too, so that it outlives its stream. It
 * may be called from a callback.
 * @param sample The sample.
 * @param[out] out The copy, to be freed with hwpmu_sample_free(); NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL or -ENOMEM.
 */
HWPMU_API int hwpmu_sample_copy(const struct hwpmu_sample *sample, struct hwpmu_sample **out,
				struct hwpmu_error *err);

/** Frees a copy, or nothing for NULL. */
HWPMU_API void hwpmu_sample_free(struct hwpmu_sample *sample);

#ifdef __cplusplus
}
#endif

#endif
