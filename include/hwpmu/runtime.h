/**
 * @file
 * How an interpreter or a JIT hands in its own frames, so that a profile shows them among the
 * native ones.
 */
#ifndef HWPMU_RUNTIME_H
#define HWPMU_RUNTIME_H

#include <hwpmu/sample.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of hwpmu_frame::flags. */
enum hwpmu_frame_flag {
	/** It is not the user's code. Waits and accesses are charged to a caller that is. */
	HWPMU_FRAME_LIBRARY = 1 << 0,
};

/** A call in a runtime's own language. Its size is fixed. */
struct hwpmu_frame {
	const char *function; /**< Its name. */
	const char *file; /**< Its source file, or NULL. */
	uint32_t line; /**< The line that it is at, or 0. */
	uint32_t flags; /**< #hwpmu_frame_flag bits. */
	/**
	 * The frame address, or that of a local variable, of the native function that runs it,
	 * which gives its place in the stack. With 0, it and its callers replace the native frames
	 * from the first one in the interpreter, or after the first one in generated code.
	 */
	uint64_t anchor;
};

/** Bits of hwpmu_frames::flags. */
enum hwpmu_frames_flag {
	/**
	 * The thread may have moved on since the sample. If it has left its CPU, the profile takes
	 * its last frames from when it ran, or none.
	 */
	HWPMU_FRAMES_APPROXIMATE = 1 << 0,
	HWPMU_FRAMES_CUT = 1 << 1, /**< The outer frames are missing. */
};

/** A runtime's answer for one sample. All but the first two fields start out zero. */
struct hwpmu_frames {
	struct hwpmu_frame *frames; /**< Room for the frames, innermost first. */
	uint32_t capacity; /**< How many fit. */
	uint32_t count; /**< How many there are. With none, the native stack stays as it is. */
	uint32_t flags; /**< #hwpmu_frames_flag bits. */
	uint32_t region_count; /**< How many `regions` there are. */
	/**
	 * The address of any code in the interpreter's binary, in the sampled process. The native
	 * frames of that binary are folded into the frames that they serve. 0 keeps them.
	 */
	uint64_t interpreter;
	const char *note; /**< A sentence for the profile's notes, or NULL. */
	/**
	 * If not NULL, the names of the regions that the thread is in now, outermost first. They
	 * replace those that it began, until the next such answer. This is for tasks that switch
	 * without telling the runtime. The array must hold until the next call, as the texts do.
	 */
	const char *const *regions;
};

/**
 * Gives the frames of a sample's thread. It is called soon after the sample, or during a wait, on
 * any thread but for one sample at a time. It must be quick, and must not call the profile. The
 * texts must hold until the next call.
 */
typedef void (*hwpmu_frames_fn)(const struct hwpmu_sample *sample, struct hwpmu_frames *out,
				void *user);

/**
 * Where a clock's samples raise signals, but the user may not sample the kernel, a runtime may know
 * where its threads spent time there. It is asked often, as for frames, until it returns 0. To
 * return 1, it sets the sample's `tid`, `time` and `period`, in nanoseconds, and gives the frames.
 */
typedef int (*hwpmu_kernel_time_fn)(struct hwpmu_sample *sample, struct hwpmu_frames *out,
				    void *user);

/** The `si_perf_data` of the signals that #HWPMU_RUNTIME_SIGTRAP asks for. */
#define HWPMU_SIGTRAP_DATA 0x6877706d

/** Bits of hwpmu_runtime::flags. */
enum hwpmu_runtime_flag {
	/**
	 * Where it can, have the kernel raise SIGTRAP in a sampled thread of this process before
	 * the thread goes on, so that a handler can keep the frames for the callback. No system
	 * call is interrupted. The handler is the runtime's to install, and it must stay for good,
	 * since a signal may be pending after the profile is closed. A target with its children
	 * gets no signals.
	 */
	HWPMU_RUNTIME_SIGTRAP = 1 << 0,
	/** The target may well not use it, so don't wake for each sample. Answers come later. */
	HWPMU_RUNTIME_UNLIKELY = 1 << 1,
};

/** A runtime, for hwpmu_profile_opts::runtime. */
struct hwpmu_runtime {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_runtime_flag bits. */
	const char *name; /**< For the notes, such as "Python". It is copied. */
	hwpmu_frames_fn frames; /**< The callback. */
	void *user; /**< The last argument of the callbacks, which must outlive the profile. */
	hwpmu_kernel_time_fn kernel_time; /**< Optional. */
};

#ifdef __cplusplus
}
#endif

#endif
