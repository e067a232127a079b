/**
 * @file
 * Names for addresses: module, function, source line and inlined frames, as the mappings stood at
 * a sample's time.
 *
 * A resolver follows one stream, and stays usable after that is closed. It reads local files only,
 * and never one that is known to differ from what was mapped.
 */
#ifndef HWPMU_SYMBOL_H
#define HWPMU_SYMBOL_H

#include <hwpmu/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A resolver of addresses. For threads, it counts as one handle with its stream: use it from the
 * stream's callbacks, or between deliveries.
 */
struct hwpmu_symbols;

struct hwpmu_jit;

/** Bits of hwpmu_symbols_opts::flags. */
enum hwpmu_symbols_flag {
	HWPMU_SYMBOLS_LINES = 1 << 0, /**< Also find source lines and inlined frames. */
	HWPMU_SYMBOLS_MANGLED = 1 << 1, /**< Leave C++ and Rust names as the linker has them. */
	HWPMU_SYMBOLS_NO_JIT_FILES = 1 << 2, /**< Read no perf maps and no jitdump files. */
};

/** Options of hwpmu_symbols_open(). */
struct hwpmu_symbols_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_symbols_flag bits. */
	/** Folders, split by colons, with binaries, debug files, perf maps and jitdump files. */
	const char *search_path;
	const char *kallsyms; /**< A copy of the recorded machine's /proc/kallsyms. */
	struct hwpmu_jit *jit; /**< A registry of generated code, which the resolver keeps alive. */
};

/** What holds the code at an address. Later versions may add more. */
enum hwpmu_module_kind {
	HWPMU_MODULE_UNKNOWN = 0, /**< Nothing is known to be mapped there. */
	HWPMU_MODULE_FILE = 1, /**< A program or a shared library. */
	HWPMU_MODULE_VDSO = 2, /**< The kernel's code in user space. */
	HWPMU_MODULE_KERNEL = 3, /**< The kernel, or one of its modules. */
	HWPMU_MODULE_JIT = 4, /**< Generated code, or other executable memory without a file. */
};

/** A binary, or what stands in for one. Its resolver owns it. */
struct hwpmu_module {
	const char *path; /**< As it was mapped, or such as "[kernel]", "[jit]" and "[unknown]". */
	const char *name; /**< The last part of `path`. */
	const char *local_path; /**< The file that was read for it; NULL if none was. */
	uint32_t kind; /**< An #hwpmu_module_kind. */
	uint32_t build_id_size; /**< The bytes used in `build_id`; 0 if unknown. */
	uint8_t build_id[24]; /**< Its build id, of which at most 20 bytes are kept. */
};

/** Bits of hwpmu_symbol::flags. */
enum hwpmu_symbol_flag {
	/** The binary could not be read, so `address` is an offset in its file. */
	HWPMU_SYMBOL_FILE_OFFSET = 1 << 0,
	/** Other code had this address too, or may have, and nothing tells which one ran. */
	HWPMU_SYMBOL_AMBIGUOUS = 1 << 1,
};

/** One frame at an address. Its resolver owns it, and keeps it until it is closed or forgets. */
struct hwpmu_symbol {
	/** In a binary, the address that objdump shows; else that at run time. */
	uint64_t address;
	uint64_t start; /**< Where the enclosing real function starts, likewise; 0 if unknown. */
	uint64_t length; /**< That function's length; 0 if unknown. */
	uint32_t flags; /**< #hwpmu_symbol_flag bits. */
	uint32_t line; /**< The source line; 0 if unknown. */
	const char *function; /**< The function's name; NULL if unknown. */
	const char *mangled; /**< The same, as the linker has it; NULL if unknown. */
	const char *file; /**< The source file; NULL if unknown. */
	const struct hwpmu_module *module; /**< Never NULL. */
	/** The frame that this one was inlined into; NULL for the real function. */
	const struct hwpmu_symbol *inlined_into;
};

/** Bits of hwpmu_stack::flags. */
enum hwpmu_stack_flag {
	HWPMU_STACK_CUT = 1 << 0, /**< Its outer frames are missing. */
	HWPMU_STACK_UNWOUND = 1 << 1, /**< Its user part comes from DWARF unwinding. */
};

/** A sample's stack. Its resolver owns it, until the next hwpmu_symbols_stack(). */
struct hwpmu_stack {
	uint32_t flags; /**< #hwpmu_stack_flag bits. */
	uint32_t count; /**< The length of `frames`. */
	/**
	 * Innermost first, with inlined frames in their places. A caller's address is in its call.
	 */
	const struct hwpmu_symbol *const *frames;
};

/**
 * Opens a resolver on a stream that has not delivered yet.
 * @param stream The stream, live or recorded.
 * @param opts Options, or NULL.
 * @param[out] out The resolver, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -ENOENT for a missing folder or file in them, -EBUSY if
 *	delivery has begun, -EOPNOTSUPP in a build without elfutils, or -ENOMEM.
 */
HWPMU_API int hwpmu_symbols_open(struct hwpmu_stream *stream, const struct hwpmu_symbols_opts *opts,
				 struct hwpmu_symbols **out, struct hwpmu_error *err);

/**
 * Names a code address. One that has no name is no failure: its `function` is NULL. The resolver
 * owns the frames.
 * @param symbols The resolver.
 * @param pid,time Those of the sample; UINT64_MAX for the latest time.
 * @param address An address in that process or in the kernel.
 * @param[out] out The innermost frame there; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL, -EPERM in a forked child, -ENOMEM, or -EMFILE.
 */
HWPMU_API int hwpmu_symbols_resolve(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
				    uint64_t address, const struct hwpmu_symbol **out,
				    struct hwpmu_error *err);

/**
 * Names a sample's stack. It unwinds by DWARF if the sample has #HWPMU_FIELD_USER_REGS and
 * #HWPMU_FIELD_USER_STACK, else takes the call chain, else `ip` alone. The resolver owns the stack,
 * until the next such call.
 * @param symbols The resolver.
 * @param sample A sample of its stream.
 * @param[out] out The stack; NULL on failure.
 * @param[out] err Optional.
 * @return 0, or an error as for hwpmu_symbols_resolve().
 */
HWPMU_API int hwpmu_symbols_stack(struct hwpmu_symbols *symbols, const struct hwpmu_sample *sample,
				  const struct hwpmu_stack **out, struct hwpmu_error *err);

/**
 * Frees what only samples from before a time could need, so that a resolver on a live stream can
 * run for months. All frames, modules and notes that it has given out become invalid. For a
 * recording it does nothing.
 * @param symbols The resolver.
 * @param time No earlier sample will be named from now on.
 * @param[out] err Optional.
 * @return 0; -EINVAL, or -EPERM in a forked child.
 */
HWPMU_API int hwpmu_symbols_forget(struct hwpmu_symbols *symbols, uint64_t time,
				   struct hwpmu_error *err);

/** A sentence, owned by the resolver, for each reason why names are missing; NULL past the last. */
HWPMU_API const char *hwpmu_symbols_note(const struct hwpmu_symbols *symbols, size_t index);

/** Closes a resolver, before or after its stream, or nothing for NULL. */
HWPMU_API void hwpmu_symbols_close(struct hwpmu_symbols *symbols);

#ifdef __cplusplus
}
#endif

#endif
