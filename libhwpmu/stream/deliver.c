#include "stream/deliver.h"

#include "core/cancel.h"
#include "stream/dispatch.h"
#include "stream/save/writer.h"

#define EVENTS_AT_ONCE 64
#define NANOSECONDS_PER_MS 1000000

/* Rings wake us when half full; a slow event would keep a run's caller waiting for that. */
#define RUN_INTERVAL_MS 100

void hwp_stream_signal(struct hwpmu_stream *stream)
{
	const uint64_t one = 1;

	atomic_store(&stream->signalled, true);
	/* It fails only when the counter is full, and so readable. */
	if (hwp_stream_has_descriptors(stream))
		hwp_sys_write(stream->wake.fd, &one, sizeof(one));
}

void hwpmu_stream_wake(struct hwpmu_stream *stream)
{
	int saved_errno = errno;

	if (stream && hwp_owner_is_caller(&stream->owner)) {
		atomic_store(&stream->woken, true);
		hwp_stream_signal(stream);
	}
	errno = saved_errno;
}

static void take_event(struct hwpmu_stream *stream, const struct epoll_event *event)
{
	uint64_t signals;

	if (event->data.u64 == HWP_TAG_WAKE) {
		atomic_store(&stream->signalled, false);
		hwp_sys_read(hwp_held_fd(&stream->wake), &signals, sizeof(signals));
	} else if ((event->events & (EPOLLHUP | EPOLLERR)) && stream->source->ops->hung_up) {
		hwp_stream_lock(stream);
		stream->source->ops->hung_up(stream->source, event->data.u64);
		hwp_stream_unlock(stream);
	}
}

int hwp_await(struct hwpmu_stream *stream, int timeout_ms, struct hwpmu_error *err)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count;

	do {
		if (!hwp_stream_has_descriptors(stream))
			return hwp_fail_closed(err, "stream");
		count = hwp_sys_epoll_wait(stream->epoll.fd, events, EVENTS_AT_ONCE, timeout_ms);
		for (int i = 0; i < count; i++)
			take_event(stream, &events[i]);
		timeout_ms = 0;
	} while (count == EVENTS_AT_ONCE);
	return count < 0 ? hwp_fail_system(err, count, "the wait for samples ended") : 0;
}

static int pump(struct hwpmu_stream *stream, bool heeds_wake, struct hwpmu_error *err)
{
	struct hwp_source *source = stream->ordered ? stream->ordered : stream->source;

	while (!hwp_delivery_is_over(stream)) {
		struct hwp_span span;
		size_t used;
		int rc = source->ops->next(source, &span, err);

		if (rc == HWP_NEXT_ROUND) {
			if (stream->writer)
				hwp_writer_end_round(stream->writer);
			continue;
		}
		if (rc != HWP_NEXT_SPAN)
			return rc < 0		    ? rc
			       : rc == HWP_NEXT_END ? HWP_OUTCOME_ENDED
						    : HWP_OUTCOME_IDLE;
		rc = hwp_dispatch(stream, &span, &used, err);
		source->ops->consume(source, used);
		if (rc < 0)
			return rc;
		if (heeds_wake && atomic_load_explicit(&stream->woken, memory_order_relaxed))
			break;
	}
	return stream->delivery.halted ? HWP_OUTCOME_HALTED : HWP_OUTCOME_MORE;
}

static int discard(const struct hwpmu_sample *sample, void *user)
{
	(void)sample;
	(void)user;
	return 0;
}

int hwp_deliver(struct hwpmu_stream *stream, struct hwp_request *request, struct hwpmu_error *err)
{
	/* A callback may have cancellation points. */
	int cancel = hwp_cancel_defer();
	uint64_t before;
	int outcome;

	hwp_stream_lock(stream);
	before = stream->stats.samples;
	stream->delivery = (struct hwp_delivery){
		.fn = request->fn ? request->fn : discard,
		.user = request->user,
		.stop_at = request->budget ? before + request->budget : UINT64_MAX,
	};
	stream->delivering = stream->has_delivered = true;
	if (stream->source->ops->begin)
		stream->source->ops->begin(stream->source);
	outcome = pump(stream, request->heeds_wake, err);
	stream->delivering = false;
	for (struct hwp_observer *each = stream->observers; each; each = each->next)
		if (each->delivered)
			each->delivered(each);
	request->delivered += stream->stats.samples - before;
	if (outcome == HWP_OUTCOME_ENDED)
		stream->info.flags |= HWPMU_STREAM_ENDED;
	if (outcome < 0 && stream->label)
		hwp_error_prefix(err, "%s", stream->label);
	hwp_stream_unlock(stream);
	hwp_cancel_restore(cancel);
	return outcome;
}

int hwp_check_deliverable(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc < 0)
		return rc;
	if (stream->background.running || stream->delivering)
		return hwp_fail(err, -EBUSY, HWPMU_REASON_BAD_STATE, "the stream is delivering %s",
				stream->background.running ? "in the background" : "already");
	return 0;
}

/* Clears what made the descriptor readable, then delivers. */
static int wait_and_deliver(struct hwpmu_stream *stream, int timeout_ms,
			    struct hwp_request *request, struct hwpmu_error *err)
{
	int rc = hwp_await(stream, timeout_ms, err);

	return rc < 0 ? rc : hwp_deliver(stream, request, err);
}

static int64_t conclude(struct hwpmu_stream *stream, int outcome, const struct hwp_request *request)
{
	/* An event loop must come back for what is left. */
	if (outcome != HWP_OUTCOME_IDLE)
		hwp_stream_signal(stream);
	return outcome < 0 ? outcome : (int64_t)request->delivered;
}

int64_t hwpmu_stream_drain(struct hwpmu_stream *stream, uint64_t budget, hwpmu_sample_fn fn,
			   void *user, struct hwpmu_error *err)
{
	struct hwp_request request = { .fn = fn, .user = user, .budget = budget };
	int rc = hwp_check_deliverable(stream, err);

	if (rc < 0)
		return rc;
	/* A thread that drains its own ring can't have exited, so it needs no system call. */
	if (stream->samples_opener && pthread_equal(stream->opener, pthread_self()) &&
	    !atomic_load(&stream->signalled)) {
		rc = hwp_deliver(stream, &request, err);
		if (rc != HWP_OUTCOME_IDLE || request.delivered)
			return conclude(stream, rc, &request);
	}
	return conclude(stream, wait_and_deliver(stream, 0, &request, err), &request);
}

static int milliseconds_until(uint64_t deadline)
{
	uint64_t now = hwp_sys_now();

	return now < deadline ? (int)((deadline - now - 1) / NANOSECONDS_PER_MS + 1) : 0;
}

int64_t hwpmu_stream_poll(struct hwpmu_stream *stream, int32_t timeout_ms, hwpmu_sample_fn fn,
			  void *user, struct hwpmu_error *err)
{
	uint64_t deadline = hwp_sys_now() + (uint64_t)HWP_MAX(timeout_ms, 0) * NANOSECONDS_PER_MS;
	struct hwp_request request = { .fn = fn, .user = user };
	int outcome = hwp_check_deliverable(stream, err);
	int wait_ms = 0;

	if (outcome < 0)
		return outcome;
	request.budget = stream->label ? HWP_REPLAY_BATCH : 0;
	do {
		outcome = wait_and_deliver(stream, wait_ms, &request, err);
		wait_ms = timeout_ms < 0 ? -1 : milliseconds_until(deadline);
		/* Samples that are held back for their order need another pass, and no ring's call.
		 */
		if (stream->ordered && !stream->label && (wait_ms < 0 || wait_ms > RUN_INTERVAL_MS))
			wait_ms = RUN_INTERVAL_MS;
	} while (!atomic_exchange(&stream->woken, false) && outcome == HWP_OUTCOME_IDLE &&
		 !request.delivered && wait_ms);
	return conclude(stream, outcome, &request);
}

int64_t hwpmu_stream_run(struct hwpmu_stream *stream, hwpmu_sample_fn fn, void *user,
			 struct hwpmu_error *err)
{
	struct hwp_request request = { .fn = fn, .user = user };
	int outcome = hwp_check_deliverable(stream, err);
	int wait_ms = 0;

	if (outcome < 0)
		return outcome;
	/* A live stream's pass is short, and should be whole; a recording's is the whole file. */
	request.heeds_wake = stream->label != NULL;
	do {
		outcome = wait_and_deliver(stream, wait_ms, &request, err);
		wait_ms = RUN_INTERVAL_MS;
	} while (!atomic_exchange(&stream->woken, false) && outcome == HWP_OUTCOME_IDLE);
	return conclude(stream, outcome, &request);
}
