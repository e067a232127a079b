/**
 * @file
 * A registry of generated code, for runtimes that want their functions named in profiles.
 *
 * Times are nanoseconds of CLOCK_MONOTONIC, like those of live samples, and 0 means now. The
 * registry remembers what held each address when, so code keeps its samples after its address is
 * reused.
 *
 * It frees retired code that no sample can refer to; the manual's page on JIT code says when.
 */
#ifndef HWPMU_JIT_H
#define HWPMU_JIT_H

#include <hwpmu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A registry of generated code. Any number of threads may use it at once, though not from a signal
 * handler.
 */
struct hwpmu_jit;

/** Bits of hwpmu_jit_opts::flags. */
enum hwpmu_jit_flag {
	HWPMU_JIT_WRITE_PERF_MAP = 1 << 0, /**< Also append to `perf-PID.map`, for other tools. */
	HWPMU_JIT_WRITE_JITDUMP = 1 << 1, /**< Also write `jit-PID.dump`, for `perf inject`. */
};

/** Options of hwpmu_jit_open(). */
struct hwpmu_jit_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_jit_flag bits. */
	uint32_t pid; /**< The process that runs the code; the caller by default. */
	uint32_t reserved; /**< Zero. */
	const char *folder; /**< Where the files go; "/tmp", where perf looks for a map. */
};

/** A row of a line table: it holds from `offset` up to the next row. Its size is fixed. */
struct hwpmu_jit_line {
	uint32_t offset; /**< From the start of the code. */
	uint32_t line; /**< The source line; 0 for none. */
	const char *file; /**< The source file; NULL for that of the code. */
};

/** Code to register. All that it points to is copied. */
struct hwpmu_jit_code {
	uint32_t size; /**< The size of this struct. */
	uint32_t line_count; /**< The length of `lines`; at most 2^24. */
	uint64_t address; /**< Where the code runs. */
	uint64_t length; /**< Its bytes; below 4 GiB. */
	uint64_t time; /**< Since when. */
	const char *name; /**< Its name, of at most 65,535 bytes. */
	const char *file; /**< Its source file; optional. */
	const struct hwpmu_jit_line *lines; /**< Its line table, in any order; optional. */
	const void *reserved; /**< NULL. */
};

/**
 * What hwpmu_jit_find() found. The texts last as long as the registry, unless the match is given to
 * hwpmu_jit_release_match().
 */
struct hwpmu_jit_match {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t line; /**< The source line at the address; 0 if unknown. */
	uint64_t address; /**< Where the code started at that time. */
	uint64_t length; /**< Its bytes. */
	const char *name; /**< Its name. */
	const char *file; /**< The source file at the address; NULL if unknown. */
};

/**
 * Opens an empty registry. Give it to a profile or a resolver through their options.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL.
 * @param[out] out The registry, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -ENOMEM, or the error of creating a file.
 */
HWPMU_API int hwpmu_jit_open(struct hwpmu_context *ctx, const struct hwpmu_jit_opts *opts,
			     struct hwpmu_jit **out, struct hwpmu_error *err);

/**
 * Registers code; do so before it runs. It retires older code that it overlaps; but where it lies
 * wholly inside other code, it only hides that part.
 * @return 0; -EINVAL, -E2BIG past a limit, -EPERM in a forked child, or -ENOMEM. After an error of
 *	writing a file the code is registered, and that file gets no more.
 */
HWPMU_API int hwpmu_jit_add(struct hwpmu_jit *jit, const struct hwpmu_jit_code *code,
			    struct hwpmu_error *err);

/**
 * Says that the code which starts at `from` starts at `to` since `time`.
 * @return 0, -ENOENT if no code starts there, or an error as for hwpmu_jit_add().
 */
HWPMU_API int hwpmu_jit_move(struct hwpmu_jit *jit, uint64_t from, uint64_t to, uint64_t time,
			     struct hwpmu_error *err);

/**
 * Says that the code which starts at `address` is gone since `time`. Earlier samples keep it.
 * @return 0, -ENOENT if no code starts there, -EINVAL, or -EPERM in a forked child.
 */
HWPMU_API int hwpmu_jit_retire(struct hwpmu_jit *jit, uint64_t address, uint64_t time,
			       struct hwpmu_error *err);

/**
 * Registers the code in a perf map or a jitdump file. A map's last line needs no newline; a
 * jitdump's half-written end is left out. Resolvers find such files by themselves, and follow them
 * as they grow; this is for finished ones under other names.
 * @return How many pieces of code it held; -EBADMSG for another format or for damage, before which
 *	all is registered; -E2BIG past a limit; -ENOMEM; or the error of reading it.
 */
HWPMU_API int hwpmu_jit_load(struct hwpmu_jit *jit, const char *path, struct hwpmu_error *err);

/**
 * Finds the code that held `address` at `time`.
 * @return 1 with `out` filled in, 0 if none did or it has been freed, -EINVAL, or -EPERM
 *	in a forked child.
 */
HWPMU_API int hwpmu_jit_find(struct hwpmu_jit *jit, uint64_t address, uint64_t time,
			     struct hwpmu_jit_match *out, struct hwpmu_error *err);

/**
 * Gives back the texts of a match, and sets them to NULL, so that they can be freed with their
 * code. Of a match and its copies, release only one. A match without texts is left as it is.
 * @return 0; -EINVAL, as for the match of another registry; or -EPERM in a forked child.
 */
HWPMU_API int hwpmu_jit_release_match(struct hwpmu_jit *jit, struct hwpmu_jit_match *match,
				      struct hwpmu_error *err);

/** Releases a registry, or nothing for NULL. Profiles and resolvers that use it keep it alive. */
HWPMU_API void hwpmu_jit_close(struct hwpmu_jit *jit);

#ifdef __cplusplus
}
#endif

#endif
