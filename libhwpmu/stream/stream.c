/* The handle: its life, its description and its totals. */
#include "stream/stream.h"

#include <string.h>

#include "core/context.h"
#include "core/opts.h"
#include "os/clock.h"
#include "stream/save/writer.h"

static int open_descriptors(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc;

	stream->epoll = hwp_hold_file(hwp_sys_epoll_create());
	if (stream->epoll.fd >= 0)
		stream->wake = hwp_hold_file(hwp_sys_eventfd());
	rc = stream->epoll.fd < 0 ? stream->epoll.fd : stream->wake.fd;
	if (rc >= 0)
		rc = hwp_stream_watch(stream, stream->wake.fd, HWP_TAG_WAKE);
	return rc < 0 ? hwp_fail_system(err, rc, "can't make the stream's descriptor") : 0;
}

bool hwp_stream_has_descriptors(const struct hwpmu_stream *stream)
{
	return hwp_held_fd(&stream->epoll) >= 0 && hwp_held_fd(&stream->wake) >= 0;
}

int hwp_stream_watch(const struct hwpmu_stream *stream, int fd, uint64_t tag)
{
	return hwp_sys_epoll_ctl(hwp_held_fd(&stream->epoll), EPOLL_CTL_ADD, fd, EPOLLIN, tag);
}

void hwp_stream_unwatch(const struct hwpmu_stream *stream, int fd)
{
	hwp_sys_epoll_ctl(hwp_held_fd(&stream->epoll), EPOLL_CTL_DEL, fd, 0, 0);
}

static void close_descriptors(struct hwpmu_stream *stream)
{
	if (stream->wake.fd >= 0 && !hwp_stream_has_descriptors(stream))
		return;
	hwp_held_close(&stream->epoll);
	hwp_held_close(&stream->wake);
}

int hwp_stream_new(struct hwpmu_context *ctx, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = hwp_calloc(1, sizeof(*stream));
	pthread_mutexattr_t recursive;
	int rc;

	if (!stream)
		return hwp_fail_memory(err);
	stream->ctx = hwp_context_hold(ctx);
	stream->epoll = stream->wake = HWP_NOT_HELD;
	stream->coverage.cpu_ns = HWP_UNKNOWN_TIME;
	stream->info.machine = &stream->description.machine;
	hwp_description_init(&stream->description);
	hwp_owner_claim(&stream->owner);
	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&stream->lock, &recursive);
	pthread_mutexattr_destroy(&recursive);

	stream->space = hwp_malloc(sizeof(*stream->space));
	rc = stream->space ? open_descriptors(stream, err) : hwp_fail_memory(err);
	if (rc < 0) {
		hwpmu_stream_close(stream);
		return rc;
	}
	*out = stream;
	return 0;
}

/* A thread that was at work during the fork left the child's copy half changed. */
static bool is_consistent_in_child(struct hwpmu_stream *stream)
{
	return pthread_mutex_trylock(&stream->lock) == 0 &&
	       pthread_mutex_unlock(&stream->lock) == 0;
}

static void finish_work(struct hwpmu_stream *stream)
{
	struct hwpmu_error err;

	if (stream->background.running)
		hwpmu_stream_background_end(stream, NULL);
	if (stream->writer && hwpmu_stream_save_end(stream, &err) < 0)
		hwp_log(stream->ctx, HWPMU_LOG_WARNING, "%s", err.message);
}

void hwpmu_stream_close(struct hwpmu_stream *stream)
{
	bool inherited;

	if (!stream)
		return;
	inherited = !hwp_owner_is_caller(&stream->owner);
	if (inherited && !is_consistent_in_child(stream))
		return;
	if (inherited)
		hwp_writer_forget(stream->writer);
	else
		finish_work(stream);
	while (stream->observers) {
		struct hwp_observer *observer = stream->observers;

		stream->observers = observer->next;
		observer->closing(observer);
	}
	if (stream->ordered)
		stream->ordered->ops->close(stream->ordered, inherited);
	if (stream->source)
		stream->source->ops->close(stream->source, inherited);
	close_descriptors(stream);
	hwp_description_free(&stream->description);
	HWP_ARRAY_FREE(&stream->notes);
	hwp_free(stream->space);
	pthread_mutex_destroy(&stream->lock);
	hwp_owner_release(&stream->owner);
	hwpmu_context_close(stream->ctx);
	hwp_free(stream);
}

int hwp_stream_check(const struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	if (!stream)
		return hwp_fail_input(err, "the stream is NULL");
	if (!hwp_owner_is_caller(&stream->owner))
		return hwp_owner_refuse(&stream->owner, "stream", err);
	return 0;
}

/* A child has no background thread to keep out, and may have inherited the lock taken. */
void hwp_stream_lock(struct hwpmu_stream *stream)
{
	if (hwp_owner_is_caller(&stream->owner))
		pthread_mutex_lock(&stream->lock);
}

void hwp_stream_unlock(struct hwpmu_stream *stream)
{
	if (hwp_owner_is_caller(&stream->owner))
		pthread_mutex_unlock(&stream->lock);
}

static int enable(struct hwpmu_stream *stream, bool on, struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc < 0 || !stream->source->ops->enable)
		return rc;
	hwp_stream_lock(stream);
	stream->starts_at_exec = false;
	rc = stream->source->ops->enable(stream->source, on, err);
	if (on)
		stream->info.flags &= ~(uint32_t)HWPMU_STREAM_ENDED;
	hwp_stream_unlock(stream);
	/* Whoever waits must see the last samples, or the new start. */
	hwp_stream_signal(stream);
	return rc;
}

bool hwp_stream_starts_at_exec(const struct hwpmu_stream *stream)
{
	return stream->starts_at_exec;
}

int hwpmu_stream_start(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	return enable(stream, true, err);
}

int hwpmu_stream_stop(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	return enable(stream, false, err);
}

int hwp_stream_count(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	const struct hwp_losses *losses = &stream->losses;
	struct hwpmu_stream_stats *stats = &stream->stats;
	int rc = stream->source->ops->count ? stream->source->ops->count(stream->source, err) : 0;

	stats->lost = losses->in_hardware + (losses->have_totals ? 0 : losses->in_rings);
	stats->lost_records = losses->have_totals ? 0 : losses->other_records;
	for (size_t i = 0; losses->have_totals && i < stream->description.origins.count; i++) {
		const struct hwp_origin *origin = stream->description.origins.items[i];

		if (origin->info.flags & HWPMU_ORIGIN_NO_SAMPLES)
			stats->lost_records += origin->lost;
		else
			stats->lost += origin->lost;
	}
	return rc;
}

int hwpmu_stream_get_stats(struct hwpmu_stream *stream, struct hwpmu_stream_stats *out,
			   struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc < 0)
		return rc;
	hwp_stream_lock(stream);
	rc = hwp_stream_count(stream, err);
	if (rc == 0)
		rc = HWP_OUT_WRITE(out, &stream->stats, err);
	hwp_stream_unlock(stream);
	return rc;
}

struct hwp_coverage hwp_stream_coverage(const struct hwpmu_stream *stream)
{
	return stream->coverage;
}

uint64_t hwp_stream_unsampled_events(const struct hwpmu_stream *stream, size_t origin)
{
	return stream->description.origins.items[origin]->unsampled_events;
}

const struct hwp_text *hwp_stream_annex(const struct hwpmu_stream *stream)
{
	return &stream->description.annex;
}

int hwp_stream_childless_process(const struct hwpmu_stream *stream)
{
	return stream->childless_process;
}

bool hwp_stream_is_behind(const struct hwpmu_stream *stream)
{
	return stream->is_behind;
}

void hwp_stream_discount_thread(struct hwpmu_stream *stream, uint64_t *counted_ns)
{
	uint64_t now = hwp_thread_cpu_ns();

	if (atomic_load(&stream->is_sampling))
		atomic_fetch_add(&stream->own_cpu_ns, now - *counted_ns);
	*counted_ns = now;
}

void hwp_stream_leave_out_thread(struct hwpmu_stream *stream, int tid)
{
	hwp_stream_lock(stream);
	stream->filter.drop_helper_tid = (uint32_t)tid;
	hwp_stream_unlock(stream);
}

bool hwp_stream_owns_thread(const struct hwpmu_stream *stream, uint32_t tid)
{
	return hwp_is_our_thread(&stream->filter, tid);
}

void hwp_stream_limit_wait(struct hwpmu_stream *stream, int milliseconds)
{
	stream->longest_wait_ms = milliseconds;
}

bool hwp_stream_wakes_at_each_sample(const struct hwpmu_stream *stream)
{
	return stream->is_prompt && !stream->sends_signals;
}

bool hwp_stream_sends_signals(const struct hwpmu_stream *stream)
{
	return stream->sends_signals;
}

const char *hwp_stream_why_no_signals(const struct hwpmu_stream *stream)
{
	return stream->why_no_signals;
}

int hwp_stream_add_note(struct hwpmu_stream *stream, uint32_t flags, struct hwpmu_error *err,
			const char *format, ...)
{
	struct hwp_text text = { 0 };
	const char *note = NULL;
	va_list args;
	int rc;

	stream->info.flags |= flags;
	va_start(args, format);
	hwp_text_vprintf(&text, format, args);
	va_end(args);
	rc = text.failed
		     ? hwp_fail_memory(err)
		     : hwp_describe_text(&stream->description, text.data, text.length, &note, err);
	hwp_text_free(&text);
	if (rc < 0)
		return rc;
	hwp_log(stream->ctx, HWPMU_LOG_WARNING, "%s", note);
	return HWP_PUSH(&stream->notes, note) ? 0 : hwp_fail_memory(err);
}

int hwp_stream_observe(struct hwpmu_stream *stream, struct hwp_observer *observer,
		       struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc < 0)
		return rc;
	if (stream->background.running || stream->has_delivered) {
		hwp_error_set(err, -EBUSY, HWPMU_REASON_BAD_STATE,
			      "the stream has begun to deliver, so its first mappings are gone");
		hwp_remedy(err, "attach to the stream right after opening it");
		return -EBUSY;
	}
	observer->next = stream->observers;
	stream->observers = observer;
	return 0;
}

void hwp_stream_unobserve(struct hwpmu_stream *stream, struct hwp_observer *observer)
{
	struct hwp_observer **link = &stream->observers;

	hwp_stream_lock(stream);
	while (*link && *link != observer)
		link = &(*link)->next;
	if (*link)
		*link = observer->next;
	hwp_stream_unlock(stream);
}

void hwpmu_stream_on_record(struct hwpmu_stream *stream, hwpmu_record_fn fn, void *user)
{
	if (!stream)
		return;
	hwp_stream_lock(stream);
	stream->on_record = fn;
	stream->record_user = user;
	hwp_stream_unlock(stream);
}

struct hwpmu_context *hwp_stream_context(const struct hwpmu_stream *stream)
{
	return stream->ctx;
}

uint64_t hwp_stream_created_at(const struct hwpmu_stream *stream)
{
	return stream->created_at;
}

uint64_t hwp_stream_written_at(const struct hwpmu_stream *stream)
{
	return stream->written_at;
}

int hwpmu_stream_fd(const struct hwpmu_stream *stream)
{
	if (!stream)
		return -EINVAL;
	return hwp_stream_has_descriptors(stream) ? stream->epoll.fd : -EBADF;
}

const struct hwpmu_stream_info *hwpmu_stream_describe(const struct hwpmu_stream *stream)
{
	return stream ? &stream->info : NULL;
}

/* The lock keeps a background thread from moving the array meanwhile. */
#define RETURN_ITEM(stream, array, index)                                                     \
	do {                                                                                  \
		const void *item;                                                             \
                                                                                              \
		if (!(stream))                                                                \
			return NULL;                                                          \
		hwp_stream_lock((struct hwpmu_stream *)(stream));                             \
		item = (index) < (stream)->array.count ? (stream)->array.items[index] : NULL; \
		hwp_stream_unlock((struct hwpmu_stream *)(stream));                           \
		return item;                                                                  \
	} while (0)

static const struct hwp_origin *origin_at(const struct hwpmu_stream *stream, size_t index)
{
	RETURN_ITEM(stream, description.origins, index);
}

const struct hwpmu_origin *hwpmu_stream_origin(const struct hwpmu_stream *stream, size_t index)
{
	const struct hwp_origin *origin = origin_at(stream, index);

	return origin ? &origin->info : NULL;
}

const struct hwpmu_stream_pmu *hwpmu_stream_pmu_at(const struct hwpmu_stream *stream, size_t index)
{
	RETURN_ITEM(stream, description.pmus, index);
}

const struct hwpmu_build_id *hwpmu_stream_build_id(const struct hwpmu_stream *stream, size_t index)
{
	RETURN_ITEM(stream, description.build_ids, index);
}

const char *hwpmu_stream_note(const struct hwpmu_stream *stream, size_t index)
{
	RETURN_ITEM(stream, notes, index);
}
