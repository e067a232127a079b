/* Delivery on a thread of the stream's own. */
#include "core/cancel.h"
#include "os/clock.h"
#include "diagnose/thread.h"
#include "os/sys_task.h"
#include "os/thread.h"
#include "stream/deliver.h"

#define INTERVAL_MS 100
#define ORPHAN_INTERVAL_NS (200 * UINT64_C(1000000))

/* Call it with the lock held. */
static int deliver_once(struct hwpmu_stream *stream, uint64_t budget)
{
	struct hwp_background *background = &stream->background;
	struct hwp_request request = { background->fn, background->user, .budget = budget };
	int outcome;

	if (background->finished)
		return HWP_OUTCOME_HALTED;
	outcome = hwp_deliver(stream, &request, &background->failure);
	background->finished = outcome < 0 || outcome == HWP_OUTCOME_HALTED;
	return outcome;
}

static bool is_orphaned(uint64_t *checked_at)
{
	uint64_t now = hwp_sys_now();

	if (now - *checked_at < ORPHAN_INTERVAL_NS)
		return false;
	*checked_at = now;
	return hwp_thread_is_orphaned();
}

static void *deliver_in_background(void *argument)
{
	struct hwpmu_stream *stream = argument;
	struct hwp_background *background = &stream->background;
	uint64_t checked_at = hwp_sys_now();
	uint64_t counted_ns;
	int wait_ms = 0;
	bool done = false;

	hwp_thread_name_self("stream");
	if (!stream->label)
		hwp_sys_take_short_turns();
	hwp_stream_lock(stream);
	if (!stream->label)
		stream->filter.drop_tid = (uint32_t)hwp_sys_gettid();
	hwp_stream_unlock(stream);
	counted_ns = hwp_thread_cpu_ns();
	sem_post(&background->began);

	while (!done) {
		struct hwpmu_error err;
		int waited = hwp_await(stream, wait_ms, &err);
		bool ending = atomic_load(&background->ending) || is_orphaned(&checked_at);
		int outcome;

		hwp_stream_lock(stream);
		/* Stopping and continuing a process interrupts the wait, blocked signals or not. */
		if (waited < 0 && waited != -EINTR && !background->finished) {
			background->failure = err;
			background->finished = true;
		}
		outcome = deliver_once(stream, stream->label ? HWP_REPLAY_BATCH : 0);
		done = background->finished || (ending && outcome != HWP_OUTCOME_MORE);
		wait_ms = stream->longest_wait_ms ? stream->longest_wait_ms : INTERVAL_MS;
		hwp_stream_unlock(stream);
		hwp_stream_discount_thread(stream, &counted_ns);
		if (outcome == HWP_OUTCOME_MORE)
			wait_ms = 0;
	}
	hwp_stream_lock(stream);
	for (struct hwp_observer *each = stream->observers; each; each = each->next)
		if (each->background_ended)
			each->background_ended(each);
	hwp_stream_unlock(stream);
	return NULL;
}

int hwpmu_stream_background_begin(struct hwpmu_stream *stream, hwpmu_sample_fn fn, void *user,
				  struct hwpmu_error *err)
{
	int rc = hwp_check_deliverable(stream, err);

	if (rc < 0)
		return rc;
	stream->background = (struct hwp_background){ .fn = fn, .user = user, .running = true };
	sem_init(&stream->background.began, 0, 0);
	rc = hwp_sys_thread_create(&stream->background.thread, deliver_in_background, stream);
	if (rc < 0) {
		stream->background.running = false;
		return hwp_diagnose_thread("the delivering thread", rc, err);
	}
	/* Until the thread has told its id, a flush would let its samples through. */
	while (HWP_UNCANCELLED(sem_wait(&stream->background.began)) < 0 && errno == EINTR)
		;
	return 0;
}

/* Takes the lock, unless the stream has no background thread, or this is one of its callbacks. */
static int enter(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc = hwp_stream_check(stream, err);

	if (rc < 0)
		return rc;
	if (!stream->background.running)
		return hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_STATE,
				"the stream has no background thread");
	hwp_stream_lock(stream);
	if (!stream->delivering)
		return 0;
	hwp_stream_unlock(stream);
	return hwp_fail(err, -EBUSY, HWPMU_REASON_BAD_STATE,
			"a callback can't wait for its own delivery; return non-zero to stop it");
}

static int report_failure(const struct hwp_background *background, struct hwpmu_error *err)
{
	return background->failure.code ? hwp_error_copy(err, &background->failure) : 0;
}

int hwp_stream_flush(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc = enter(stream, err);

	if (rc < 0)
		return rc;
	deliver_once(stream, 0);
	/* Time order holds samples back for one pass. */
	if (stream->ordered && !stream->label)
		deliver_once(stream, 0);
	rc = report_failure(&stream->background, err);
	hwp_stream_unlock(stream);
	return rc;
}

int hwpmu_stream_background_end(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	int rc = enter(stream, err);

	if (rc < 0)
		return rc;
	hwp_stream_unlock(stream);
	atomic_store(&stream->background.ending, true);
	hwp_stream_signal(stream);
	hwp_thread_join(stream->background.thread);
	stream->background.running = false;
	return report_failure(&stream->background, err);
}
