/* The stream's insides, shared by the files of this folder. */
#ifndef HWP_STREAM_STREAM_H
#define HWP_STREAM_STREAM_H

#include <semaphore.h>
#include <stdatomic.h>

#include "os/held.h"
#include "os/owner.h"
#include "stream/decode_sample.h"
#include "stream/lineage.h"
#include "stream/observe.h"
#include "stream/source.h"

/* The epoll tag of the stream's own descriptor; sources use any other. */
#define HWP_TAG_WAKE UINT64_MAX

/* The delivery under way. */
struct hwp_delivery {
	hwpmu_sample_fn fn;
	void *user;
	uint64_t stop_at; /* the total of samples at which its budget is spent */
	bool halted; /* by a callback */
};

struct hwp_background {
	pthread_t thread;
	sem_t began;
	hwpmu_sample_fn fn;
	void *user;
	struct hwpmu_error failure;
	atomic_bool ending;
	bool running;
	bool finished; /* its callback stopped it, or it failed */
};

/* Samples to leave out. Zero keeps all. */
struct hwp_filter {
	uint32_t drop_tid, drop_helper_tid, only_pid, only_tid;
	const struct hwp_lineage *lineage; /* if set, it decides in place of `only_pid` */
	bool drops_task_records; /* they were taken for the lineage alone */
};

static inline bool hwp_is_our_thread(const struct hwp_filter *filter, uint32_t tid)
{
	return tid && (tid == filter->drop_tid || tid == filter->drop_helper_tid);
}

/* Losses, by how we learn of them. */
struct hwp_losses {
	uint64_t in_rings; /* LOST records, which can't tell of the last ones */
	uint64_t in_hardware;
	uint64_t other_records;
	bool have_totals; /* each origin's `lost` holds, and replaces the records' sum */
};

struct hwpmu_stream {
	struct hwp_delivery delivery;
	struct hwpmu_stream_stats stats;
	struct hwp_losses losses;
	struct hwp_coverage coverage;
	int childless_process;
	atomic_uint_least64_t own_cpu_ns; /* of our threads, while the stream was sampling */
	struct hwp_filter filter;
	struct hwpmu_stream_info info;
	struct hwp_description description;
	struct hwp_source *source;
	struct hwp_source *ordered; /* the source in time order, or NULL */
	struct hwp_writer *writer;
	struct hwp_observer *observers;
	hwpmu_record_fn on_record;
	void *record_user;
	HWP_ARRAY(const char *) notes;
	const char *label; /* what messages call a recording; NULL when live */
	uint64_t created_at, written_at;
	struct hwpmu_context *ctx;
	struct hwp_owner owner;
	struct hwp_background background;
	pthread_mutex_t lock;
	struct hwp_held epoll, wake; /* see hwp_stream_has_descriptors() */
	atomic_bool is_sampling;
	atomic_bool woken;
	atomic_bool signalled; /* `wake` may be readable */
	pthread_t opener;
	bool samples_opener; /* and no other thread */
	const char *why_no_signals; /* the last reason why they were wanted and not sent */
	bool sends_signals, is_prompt;
	int longest_wait_ms; /* of the background thread; 0 for the usual */
	bool is_behind; /* the ring that is being read is more than half full */
	bool delivering, has_delivered;
	bool starts_at_exec; /* until it is started or stopped on request */
	struct hwp_decode_space *space;
};

/* A stream without a source. Close it with hwpmu_stream_close(). */
int hwp_stream_new(struct hwpmu_context *ctx, struct hwpmu_stream **out, struct hwpmu_error *err);

/* Refuses NULL, and a stream that a forked child inherited. */
int hwp_stream_check(const struct hwpmu_stream *stream, struct hwpmu_error *err);

/* Whether `epoll` and `wake` are still ours. Each has only a small mark, so both must fit. */
bool hwp_stream_has_descriptors(const struct hwpmu_stream *stream);

/* Changes the epoll set, if it is still ours. */
int hwp_stream_watch(const struct hwpmu_stream *stream, int fd, uint64_t tag);
void hwp_stream_unwatch(const struct hwpmu_stream *stream, int fd);

/* Makes the stream's descriptor readable, without waking it. */
void hwp_stream_signal(struct hwpmu_stream *stream);

/* Brings `stats` up to date. */
int hwp_stream_count(struct hwpmu_stream *stream, struct hwpmu_error *err);

#endif
