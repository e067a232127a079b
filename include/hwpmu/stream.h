/**
 * @file
 * Streams of samples, from the live kernel or from a perf.data recording.
 *
 * Callbacks run on the thread that delivers. A callback may read the stream's description and
 * statistics, and start, stop or wake it, but not deliver from it or close it.
 */
#ifndef HWPMU_STREAM_H
#define HWPMU_STREAM_H

#include <hwpmu/sample.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A source of samples. One thread uses it at a time, but for hwpmu_stream_wake(). */
struct hwpmu_stream;

/** Receives a borrowed sample. Non-zero stops delivery; the next call goes on after it. */
typedef int (*hwpmu_sample_fn)(const struct hwpmu_sample *sample, void *user);

/** Receives a borrowed record. Non-zero stops delivery; the next call goes on after it. */
typedef int (*hwpmu_record_fn)(const struct hwpmu_record *record, void *user);

/** The order of delivery. */
enum hwpmu_order {
	HWPMU_ORDER_DEFAULT = 0, /**< Time for a recording, arrival for a live stream. */
	/** As stored: the fastest, and in time order only within a ring. */
	HWPMU_ORDER_ARRIVAL = 1,
	HWPMU_ORDER_TIME = 2, /**< By time stamp. A live stream holds samples back for one pass. */
};

/** Bits of the `flags` of a live stream's options. */
enum hwpmu_live_flag {
	HWPMU_LIVE_STOPPED = 1 << 0, /**< Wait for hwpmu_stream_start(). */
	HWPMU_LIVE_USER_ONLY = 1 << 1, /**< Sample user space only. */
	HWPMU_LIVE_KERNEL_ONLY = 1 << 2, /**< Sample the kernel only. */
	HWPMU_LIVE_TIME_ORDER = 1 << 3, /**< Deliver in #HWPMU_ORDER_TIME. */
	HWPMU_LIVE_NO_RECORDS = 1 << 4, /**< Track no mappings or threads: cheaper, but no names. */
	HWPMU_LIVE_DATA_MAPS = 1 << 5, /**< Also report mappings that are not executable. */
	HWPMU_LIVE_PER_THREAD = 1 << 6, /**< Insist on #HWPMU_ATTACH_PER_THREAD for a process. */
	/**
	 * Take what whole stacks need: the call chain and, where hwpmu can unwind, the registers
	 * and a copy of the stack. By default the copy is 32 KiB, or less if the rings are small.
	 */
	HWPMU_LIVE_STACKS = 1 << 30,
};

/** How a live stream is attached to its target. */
enum hwpmu_attach {
	HWPMU_ATTACH_NONE = 0, /**< It is a recording. */
	HWPMU_ATTACH_THREAD = 1, /**< To one thread. */
	HWPMU_ATTACH_INHERITED = 2, /**< To each thread on each CPU; new threads inherit it. */
	HWPMU_ATTACH_PER_THREAD = 3, /**< To each thread once; new threads at the next delivery. */
	HWPMU_ATTACH_PER_CPU = 4, /**< To each CPU. */
};

/** The start of every live stream's options. */
#define HWPMU_SHARED_OPTIONS                                                                    \
	uint32_t size; /**< The size of this struct. */                                         \
	uint32_t flags; /**< #hwpmu_live_flag bits, whose names start with `HWPMU_LIVE_`. */    \
	uint64_t period; /**< Events between samples. Give this or `frequency`. */              \
	/** Samples a second; by default 1,000, or the kernel's limit if that is lower. */      \
	uint64_t frequency;                                                                     \
	uint64_t fields; /**< #hwpmu_field bits, besides IP, TID, TIME, PERIOD and ID. */       \
	/** Each ring's size, rounded up to 2^n pages; 512 KiB, or 128 KiB if per thread. */    \
	uint32_t ring_bytes;                                                                    \
	uint32_t max_descriptors; /**< The most to use; by default a share of the free ones. */ \
	uint32_t stack_bytes; /**< How much #HWPMU_FIELD_USER_STACK copies; 8 KiB. */           \
	uint32_t max_callchain; /**< The deepest call chain; the kernel's limit by default. */  \
	uint64_t regs_mask; /**< The registers to sample; the general ones by default. */       \
	struct hwpmu_target target; /**< What to sample; the calling process by default. */

/** The end of every live stream's options, where later releases add those that all share. */
#define HWPMU_LATER_SHARED_OPTIONS

/** Options of hwpmu_open_sampler(). */
struct hwpmu_sampler_opts {
	HWPMU_SHARED_OPTIONS
	const char *event; /**< Events in perf's syntax, split by commas; "cpu-clock". */
	const void *reserved; /**< NULL. */
	HWPMU_LATER_SHARED_OPTIONS
};

/** Bits of hwpmu_replay_opts::flags. */
enum hwpmu_replay_flag {
	HWPMU_REPLAY_FD = 1 << 0, /**< Read `fd`, from where it stands, and not `path`. */
};

/** Options of hwpmu_open_replay(). */
struct hwpmu_replay_opts {
	uint32_t size; /**< The size of this struct. */
	uint32_t flags; /**< #hwpmu_replay_flag bits. */
	uint32_t order; /**< An #hwpmu_order. */
	int32_t fd; /**< A file or pipe, which stays the caller's. 0 needs #HWPMU_REPLAY_FD. */
	uint64_t max_buffer_bytes; /**< The most memory that ordering may hold; 128 MiB. */
	const char *path; /**< The recording. */
	const void *reserved; /**< NULL. */
};

/** Bits of hwpmu_stream_info::flags. */
enum hwpmu_stream_flag {
	HWPMU_STREAM_SIMULATED = 1 << 0, /**< Some of its events come from a simulated unit. */
	HWPMU_STREAM_ENDED = 1 << 1, /**< All is delivered, and no more comes without a restart. */
	HWPMU_STREAM_RING_SHRUNK = 1 << 2, /**< The rings are smaller than asked for. */
	HWPMU_STREAM_NARROWED = 1 << 3, /**< The kernel may not be sampled, so it is left out. */
};

/** What a stream is. The stream owns it. A pipe describes itself as it is read. */
struct hwpmu_stream_info {
	uint32_t flags; /**< #hwpmu_stream_flag bits. */
	uint32_t attach; /**< An #hwpmu_attach. */
	uint32_t scope; /**< The target's #hwpmu_scope; 0 for a recording. */
	uint32_t descriptors; /**< The descriptors that a live stream holds. */
	uint64_t ring_bytes; /**< The size of its smallest sample ring. */
	const struct hwpmu_machine *machine; /**< The machine that takes, or took, the samples. */
};

/** A PMU of the machine that a stream comes from. The stream owns it. */
struct hwpmu_stream_pmu {
	const char *name; /**< Its name. */
	const char *caps; /**< Its capabilities, as "name=value,..."; may be empty. */
	uint32_t type; /**< Its type number; UINT32_MAX if the recording does not say. */
	uint32_t reserved; /**< Zero. */
};

/** A binary that a recording lists. The stream owns it. */
struct hwpmu_build_id {
	const char *path; /**< Its path on the recorded machine. */
	uint32_t size; /**< The bytes used in `id`. Old recordings pad shorter ids to 20. */
	uint8_t id[20]; /**< Its build id. */
};

/** Bits of hwpmu_stream_stats::flags. */
enum hwpmu_stats_flag {
	HWPMU_STATS_COUNTED = 1 << 0, /**< `events` holds. */
	HWPMU_STATS_LOST_AT_LEAST = 1 << 1, /**< More may be missing than the totals say. */
	HWPMU_STATS_UNOBSERVED_ESTIMATED = 1 << 2, /**< `unobserved` is only an estimate. */
};

/** A stream's totals so far. What happened is samples + lost + unobserved + filtered. */
struct hwpmu_stream_stats {
	uint32_t size; /**< The size of this struct, set by the caller. */
	uint32_t flags; /**< #hwpmu_stats_flag bits. */
	uint64_t samples; /**< Samples delivered. */
	uint64_t lost; /**< Samples that the kernel or the hardware dropped. */
	/** Samples missed by threads not yet attached, or while an event waited for a counter. */
	uint64_t unobserved;
	uint64_t filtered; /**< Samples left out on purpose, such as the background thread's. */
	uint64_t unobserved_ns; /**< The CPU time of new threads before they were attached. */
	uint64_t events; /**< The events that a live stream's target caused, sampled or not. */
	/** How often the kernel paused sampling; `lost` leaves these gaps out. */
	uint64_t throttles;
	/** Dropped records of mappings and threads; names may be missing. */
	uint64_t lost_records;
	uint64_t out_of_order; /**< Samples that came too late to be put in time order. */
};

/**
 * Opens a live stream and, unless told otherwise, starts it.
 * @param ctx A context, or NULL.
 * @param opts Options, or NULL to sample this process's CPU time.
 * @param[out] out The stream, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -ENOENT for an unknown event, -EMFILE if descriptors don't
 *	suffice, or the kernel's refusal with its cause.
 */
HWPMU_API int hwpmu_open_sampler(struct hwpmu_context *ctx, const struct hwpmu_sampler_opts *opts,
				 struct hwpmu_stream **out, struct hwpmu_error *err);

/**
 * Opens a perf.data recording. For a pipe, it waits for the description of the events.
 * @param ctx A context, or NULL.
 * @param opts Options, with a path or a descriptor.
 * @param[out] out The stream, to be closed by the caller; NULL on failure.
 * @param[out] err Optional.
 * @return 0; -EINVAL for bad options, -EBADMSG for what is not a sound perf.data, -ENODATA if it
 *	ends in its header, -E2BIG past a limit, -EINTR if a signal ended the wait for a pipe,
 *	which may be repeated if no byte had come, or the error of reading it.
 */
HWPMU_API int hwpmu_open_replay(struct hwpmu_context *ctx, const struct hwpmu_replay_opts *opts,
				struct hwpmu_stream **out, struct hwpmu_error *err);

/**
 * Delivers until the source ends, a callback stops it, or hwpmu_stream_wake() is called. A live
 * stream ends when its target exits or it is stopped.
 * @param stream The stream.
 * @param fn,user The callback, or NULL to discard the samples, and its argument.
 * @param[out] err Optional.
 * @return The samples delivered; -EINTR if a signal came first, -EBUSY during another delivery,
 *	-ENODATA after the last whole sample of a truncated recording, -EBADMSG at damage.
 */
HWPMU_API int64_t hwpmu_stream_run(struct hwpmu_stream *stream, hwpmu_sample_fn fn, void *user,
				   struct hwpmu_error *err);

/**
 * Delivers what is there; if nothing is, waits for a ring to fill up to half, a wake, or the
 * timeout, and delivers what has come. A recording gives its next batch.
 * @param stream The stream.
 * @param timeout_ms The longest wait; negative for no limit.
 * @param fn,user As for hwpmu_stream_run().
 * @param[out] err Optional.
 * @return The samples delivered, which may be 0, or an error as for hwpmu_stream_run().
 */
HWPMU_API int64_t hwpmu_stream_poll(struct hwpmu_stream *stream, int32_t timeout_ms,
				    hwpmu_sample_fn fn, void *user, struct hwpmu_error *err);

/**
 * Delivers what is there, without waiting.
 * @param stream The stream.
 * @param budget The most samples to deliver; 0 for no limit.
 * @param fn,user As for hwpmu_stream_run().
 * @param[out] err Optional.
 * @return The samples delivered, or an error as for hwpmu_stream_run().
 */
HWPMU_API int64_t hwpmu_stream_drain(struct hwpmu_stream *stream, uint64_t budget,
				     hwpmu_sample_fn fn, void *user, struct hwpmu_error *err);

/**
 * Starts a thread that delivers, with all signals blocked. Its own samples are filtered out.
 * @param stream The stream.
 * @param fn,user The callback, which runs on that thread, and its argument.
 * @param[out] err Optional.
 * @return 0, -EBUSY if the stream is delivering already, or the error of starting a thread.
 */
HWPMU_API int hwpmu_stream_background_begin(struct hwpmu_stream *stream, hwpmu_sample_fn fn,
					    void *user, struct hwpmu_error *err);

/**
 * Lets the background thread deliver what is there (all of a recording file), and joins it.
 * @return 0, -EINVAL if there is no such thread, or the error that ended its delivery.
 */
HWPMU_API int hwpmu_stream_background_end(struct hwpmu_stream *stream, struct hwpmu_error *err);

/**
 * Starts or restarts sampling; does nothing for a recording.
 * @return 0 or the kernel's error.
 */
HWPMU_API int hwpmu_stream_start(struct hwpmu_stream *stream, struct hwpmu_error *err);

/**
 * Stops sampling; what was taken can still be delivered.
 * @return 0 or the kernel's error.
 */
HWPMU_API int hwpmu_stream_stop(struct hwpmu_stream *stream, struct hwpmu_error *err);

/** Ends the present wait or run, or else the next. Safe from any thread and signal handler. */
HWPMU_API void hwpmu_stream_wake(struct hwpmu_stream *stream);

/**
 * A descriptor for an event loop, owned by the stream. It is readable when hwpmu_stream_drain() has
 * work: a ring is half full, or the stream was woken or has ended. Drain on a timer as well, to see
 * samples sooner.
 */
HWPMU_API int hwpmu_stream_fd(const struct hwpmu_stream *stream);

/** Sends records to `fn` during delivery, in turn with the samples; NULL ends that. */
HWPMU_API void hwpmu_stream_on_record(struct hwpmu_stream *stream, hwpmu_record_fn fn, void *user);

/**
 * Also writes all that is delivered to a perf.data file. Call it before the first delivery. The
 * file replaces `path` at hwpmu_stream_save_end(), or else when the stream is closed.
 * @return 0, -EBUSY if delivery or saving has begun, or the error of creating the file.
 */
HWPMU_API int hwpmu_stream_save_begin(struct hwpmu_stream *stream, const char *path,
				      struct hwpmu_error *err);

/**
 * Completes the file. After a failure, what was at its path is untouched.
 * @return 0, -EINVAL if nothing is being saved, or the first error of writing.
 */
HWPMU_API int hwpmu_stream_save_end(struct hwpmu_stream *stream, struct hwpmu_error *err);

/**
 * Fills in the totals.
 * @return 0, -EINVAL for a bad size, or the error of reading a counter.
 */
HWPMU_API int hwpmu_stream_get_stats(struct hwpmu_stream *stream, struct hwpmu_stream_stats *out,
				     struct hwpmu_error *err);

/** The description, which the stream owns and keeps up to date. */
HWPMU_API const struct hwpmu_stream_info *hwpmu_stream_describe(const struct hwpmu_stream *stream);

/** The stream's event at `index`, or NULL past the last. The stream owns it. */
HWPMU_API const struct hwpmu_origin *hwpmu_stream_origin(const struct hwpmu_stream *stream,
							 size_t index);

/**
 * A recording's PMU at `index`, or one that a live stream uses; NULL past the last. The stream owns
 * it.
 */
HWPMU_API const struct hwpmu_stream_pmu *hwpmu_stream_pmu_at(const struct hwpmu_stream *stream,
							     size_t index);

/** The recording's binary at `index`, or NULL past the last. The stream owns it. */
HWPMU_API const struct hwpmu_build_id *hwpmu_stream_build_id(const struct hwpmu_stream *stream,
							     size_t index);

/** A sentence, owned by the stream, for each fallback or adjustment; NULL past the last. */
HWPMU_API const char *hwpmu_stream_note(const struct hwpmu_stream *stream, size_t index);

/** Closes a stream, or nothing for NULL. In a forked child it leaves the parent's events alone. */
HWPMU_API void hwpmu_stream_close(struct hwpmu_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
