/**
 * @file
 * What every part of hwpmu shares: options, errors, the context and targets.
 *
 * A call returns zero or a count, else a negative errno.
 *
 * Each handle's type says how threads may use it. Separate handles are independent, and no other
 * thread may be using one while it is closed. A call that takes no handle but the context, such as
 * a decoder or most opens, is safe from any thread. A forked child may only close the handles that
 * it inherited.
 */
#ifndef HWPMU_BASE_H
#define HWPMU_BASE_H

#include <stddef.h>
#include <stdint.h>

#include <hwpmu/mix_ups.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The version of these headers. */
#define HWPMU_VERSION "1.0.0"

#ifndef HWPMU_API
/** Marks an exported function. */
#define HWPMU_API __attribute__((visibility("default")))
#endif

/**
 * Declares `struct type name` with its size set, the given fields, and zero (the default)
 * elsewhere. It also declares the structs that a call fills in. It warns of a constant in the
 * wrong field, such as `.flags = HWPMU_IBS_L3_MISS_ONLY`.
 */
#define HWPMU_OPTS(type, name, ...) \
	struct type name = { .size = HWPMU_SIZE_(type, __VA_ARGS__), __VA_ARGS__ }

/** Why a call failed. The numbers are stable; later versions may add more. */
enum hwpmu_reason {
	HWPMU_REASON_NONE = 0, /**< Nothing failed. */
	HWPMU_REASON_BAD_INPUT = 1, /**< An argument or option is wrong. */
	HWPMU_REASON_BAD_DATA = 2, /**< A file or record is damaged, or of another format. */
	HWPMU_REASON_TRUNCATED = 3, /**< The data ends early; what came before it holds. */
	HWPMU_REASON_NOT_FOUND = 4, /**< No such file, event, process or group. */
	HWPMU_REASON_LIMIT = 5, /**< A limit of the library or of the process was reached. */
	HWPMU_REASON_NO_MEMORY = 6, /**< An allocation failed. */
	HWPMU_REASON_NO_HARDWARE = 7, /**< This machine lacks the unit. */
	HWPMU_REASON_OTHER_VENDOR = 8, /**< Only another vendor's machines have the unit. */
	HWPMU_REASON_HYPERVISOR = 9, /**< A hypervisor hides the unit. */
	HWPMU_REASON_FIRMWARE = 10, /**< The unit is switched off in firmware. */
	HWPMU_REASON_OLD_KERNEL = 11, /**< The kernel is too old, or built without the feature. */
	HWPMU_REASON_MODULE_MISSING = 12, /**< A kernel module is not loaded. */
	HWPMU_REASON_NOT_MOUNTED = 13, /**< A file system, such as resctrl, is not mounted. */
	HWPMU_REASON_PARANOID = 14, /**< perf_event_paranoid forbids it. */
	HWPMU_REASON_CAPABILITY = 15, /**< The process lacks a capability. */
	HWPMU_REASON_SECCOMP = 16, /**< A seccomp filter blocks the system call. */
	HWPMU_REASON_LOCKED_MEMORY = 17, /**< The locked-memory limit is too low. */
	HWPMU_REASON_DENIED = 18, /**< Refused for another reason of permission. */
	HWPMU_REASON_BUSY = 19, /**< In use; a later try may work. */
	HWPMU_REASON_EXHAUSTED = 20, /**< No id or counter is left. */
	HWPMU_REASON_DRAINING = 21, /**< No id is free yet, but freed ones are on their way back. */
	HWPMU_REASON_CONFLICT = 22, /**< It can't be measured together with something else. */
	HWPMU_REASON_UNSUPPORTED = 23, /**< The unit or the kernel can't do what was asked. */
	HWPMU_REASON_NOT_BUILT = 24, /**< The library was built without the feature. */
	HWPMU_REASON_CHANGED = 25, /**< The source changed since it was opened. */
	HWPMU_REASON_FORKED = 26, /**< The handle belongs to the parent process. */
	HWPMU_REASON_BAD_STATE = 27, /**< The handle can't do this now. */
	HWPMU_REASON_EMPTY = 28, /**< There is nothing to give. */
	HWPMU_REASON_SYSTEM = 29, /**< Another system call failed; see the code. */
};

/** A call or an option that an error's texts name. The numbers are stable; more may come. */
enum hwpmu_term {
	HWPMU_TERM_NONE = 0, /**< Ends the mentions. */
	HWPMU_TERM_EVENT_LIST = 1, /**< The way to list events. */
	HWPMU_TERM_OPEN_SAMPLER = 2, /**< The way to sample an event. */
	HWPMU_TERM_OPEN_LBR = 3, /**< The way to sample branch records. */
	HWPMU_TERM_OPEN_MEMORY = 4, /**< The way to sample memory accesses. */
	HWPMU_TERM_DEBUG_LOG = 5, /**< The way to see what is sent to the kernel. */
	HWPMU_TERM_EVENT = 6, /**< A profile's choice of event. */
	HWPMU_TERM_FORMAT = 7, /**< An export's format. */
	HWPMU_TERM_SEARCH_PATH = 8, /**< The folders with binaries and debug files. */
	HWPMU_TERM_USER_ONLY = 9, /**< Leaving the kernel out of a profile. */
	HWPMU_TERM_STACKS = 10, /**< Asking a stream for whole stacks. */
	HWPMU_TERM_FIELD_ADDR = 11, /**< Asking for data addresses. */
	HWPMU_TERM_FIELD_CALLCHAIN = 12, /**< Asking for call chains. */
	HWPMU_TERM_FIELD_USER_REGS = 13, /**< Asking for the user's registers. */
	HWPMU_TERM_FIELD_USER_STACK = 14, /**< Asking for copies of the stack. */
	HWPMU_TERM_IBS_OP = 15, /**< IBS's op unit. */
	HWPMU_TERM_IBS_FETCH = 16, /**< IBS's fetch unit. */
	HWPMU_TERM_LBR_CALLS = 17, /**< Recording every kind of call. */
	HWPMU_TERM_CQM_ROTATE = 18, /**< Letting cache groups take turns. */
	HWPMU_TERM_CQM_TAKE = 19, /**< Taking threads from another cache group. */
	HWPMU_TERM_METRIC_LIST = 20, /**< The list of metrics. */
};

/** One of an error's two texts. */
enum hwpmu_error_text {
	HWPMU_IN_MESSAGE = 1, /**< hwpmu_error::message. */
	HWPMU_IN_REMEDY = 2, /**< hwpmu_error::remedy. */
};

/**
 * Where an error names a call or an option in C's words, so that a binding can put in its own.
 * Its size is fixed.
 */
struct hwpmu_mention {
	uint16_t term; /**< An #hwpmu_term. */
	uint16_t text; /**< An #hwpmu_error_text. */
	uint16_t start; /**< The first byte of those words. */
	uint16_t length; /**< Their bytes. */
};

/**
 * A failure. It is optional in every call, needs no initialising, and is set only on failure.
 * Its size is fixed.
 */
struct hwpmu_error {
	int32_t code; /**< The negative errno that the call returned. */
	uint32_t reason; /**< An #hwpmu_reason. */
	char message[512]; /**< What is wrong, naming the thing at fault. */
	char remedy[384]; /**< The smallest thing that would mend it; may be empty. */
	struct hwpmu_mention mentions[4]; /**< In the order of each text, and then zeroes. */
	uint32_t cause_start; /**< The message's first byte after words such as "can't open X: ". */
	uint8_t reserved[84]; /**< Zero. */
};

/** What a target covers, or what a value was measured over. */
enum hwpmu_scope {
	HWPMU_SCOPE_DEFAULT = 0, /**< Inferred: see #hwpmu_target. */
	HWPMU_SCOPE_THREAD = 1, /**< One thread. */
	HWPMU_SCOPE_PROCESS = 2, /**< A process: its present threads, and those yet to come. */
	HWPMU_SCOPE_CGROUP = 3, /**< A cgroup with its descendants. */
	HWPMU_SCOPE_CPUS = 4, /**< Whatever runs on some CPUs. */
	HWPMU_SCOPE_MACHINE = 5, /**< The whole machine. */
	HWPMU_SCOPE_UNIT = 6, /**< Values only: one shared unit, such as an IOMMU or a cache. */
	HWPMU_SCOPE_DEVICE = 7, /**< Values only: one device's traffic. */
	HWPMU_SCOPE_CHIP = 8, /**< Values only: a chip, with every partition on it. */
	HWPMU_SCOPE_CORE = 9, /**< Values only: a physical core. */
	HWPMU_SCOPE_PARTITION = 10, /**< Values only: a partition, or virtual CPUs of one. */
};

/** Bits of hwpmu_target::flags. */
enum hwpmu_target_flag {
	/** Also follow a process's descendants: those that it has, and those yet to come. */
	HWPMU_TARGET_CHILDREN = 1 << 0,
	/** Begin at the target's next exec, for a command that is forked and waiting. */
	HWPMU_TARGET_ON_EXEC = 1 << 1,
};

/**
 * What to measure. Its size is fixed, since options embed it.
 *
 * With no scope it is the cgroup if one is given, else the CPUs if given without an id, else the
 * process; so all zero means the calling process.
 */
struct hwpmu_target {
	uint32_t scope; /**< An #hwpmu_scope, up to #HWPMU_SCOPE_MACHINE. */
	int32_t id; /**< The thread or process id; 0 for the caller's. */
	const char *cgroup; /**< A path as in /proc/PID/cgroup, or a full path into the mount. */
	const char *cpus; /**< A list such as "0-3,8", for CPUs or to narrow a cgroup. */
	uint32_t flags; /**< #hwpmu_target_flag bits. */
	uint32_t reserved[3 - sizeof(char *) / 4]; /**< Zero. */
	/**
	 * Several other processes, such as "12,34", in place of `id`. Except in cache monitoring,
	 * this needs #HWPMU_TARGET_CHILDREN.
	 */
	const char *pids;
};

/** How much a log line matters. */
enum hwpmu_log_level {
	HWPMU_LOG_WARNING = 1, /**< A fallback, or a narrower measurement than was asked for. */
	HWPMU_LOG_DEBUG = 2, /**< Detail, such as the attributes sent to the kernel. */
};

/** Receives one finished line, on whichever thread did the work. `level` is an #hwpmu_log_level. */
typedef void (*hwpmu_log_fn)(uint32_t level, const char *text, void *user);

/**
 * Where the library reads the machine from, and where it logs. NULL is the default context. It
 * never changes, so any number of threads may share it.
 */
struct hwpmu_context;

/** Options of hwpmu_context_open(). */
struct hwpmu_context_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t log_level; /**< The most detailed #hwpmu_log_level wanted; warnings by default. */
	const char *root; /**< The folder that holds `sys/` and `proc/`; "/" by default. */
	hwpmu_log_fn log; /**< Receives log lines; by default there are none. */
	void *log_user; /**< Passed to `log`. */
};

/**
 * Makes a context.
 * @param opts Options, or NULL.
 * @param[out] out The context, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0, -EINVAL for bad options, or -ENOMEM.
 */
HWPMU_API int hwpmu_context_open(const struct hwpmu_context_opts *opts, struct hwpmu_context **out,
				 struct hwpmu_error *err);

/** Releases a context, or nothing for NULL. Handles opened from it keep it, and its log, alive. */
HWPMU_API void hwpmu_context_close(struct hwpmu_context *ctx);

/** The running library's version, as static text. */
HWPMU_API const char *hwpmu_version(void);

/** An #hwpmu_reason as static text, such as "no_hardware", or "unknown". */
HWPMU_API const char *hwpmu_reason_name(uint32_t reason);

/** An #hwpmu_scope as static text, such as "process", or "unknown". */
HWPMU_API const char *hwpmu_scope_name(uint32_t scope);

/** Frees text that the library allocated for the caller, or nothing for NULL. */
HWPMU_API void hwpmu_free(void *text);

#ifdef __cplusplus
}
#endif

#endif
