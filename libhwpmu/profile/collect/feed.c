/* The way of a stream's samples and records to a session's collector. */
#include "profile/collect/session_state.h"
#include "profile/record/playback.h"
#include "symbol/resolve/relay.h"

/* How often a running profile lets its resolver forget, with a registry and without one. */
#define MARK_INTERVAL_NS UINT64_C(50000000)
#define RARE_MARK_INTERVAL_NS UINT64_C(10000000000)

int hwp_session_choose_event(struct hwp_session *session, struct hwpmu_error *err)
{
	if (session->collector.source.unit)
		return 0;
	return hwp_source_choose(&session->collector.source, session->stream, session->wanted_event,
				 err);
}

static int collect(struct hwp_session *session, const struct hwpmu_sample *sample,
		   const struct hwp_sample_extras *extras, struct hwpmu_error *err)
{
	struct hwpmu_sample without_copy;

	/* A wait has no chain of frame pointers to go by. */
	if (!session->ignores_copies || !(sample->fields & HWPMU_FIELD_USER_STACK) || extras->state)
		return hwp_collector_add(&session->collector, sample, extras, err);
	without_copy = *sample;
	without_copy.fields &= ~(uint64_t)HWPMU_FIELD_USER_STACK;
	return hwp_collector_add(&session->collector, &without_copy, extras, err);
}

static int take_sample(void *user, const struct hwpmu_sample *sample,
		       const struct hwp_sample_extras *extras, struct hwpmu_error *err)
{
	struct hwp_session *session = user;
	int rc = collect(session, sample, extras, err);

	if (rc >= 0 && session->recorder)
		hwp_recorder_add_sample(session->recorder, sample, extras);
	return rc;
}

static bool is_playback(const struct hwp_session *session)
{
	return hwp_stream_annex(session->stream)->length;
}

static int take_record(void *user, const struct hwpmu_record *record, struct hwpmu_error *err)
{
	struct hwp_session *session = user;
	int rc;

	if (session->resolver && record->kind == HWP_RECORD_MARK) {
		hwp_symbols_advance(session->collector.symbols, record->time, true);
		hwp_regions_trim_if_due(&session->collector.regions, record->time);
		return 0;
	}
	if (session->recorder && record->kind == HWP_RECORD_CHECKPOINT) {
		hwp_recorder_checkpoint(session->recorder);
		return 0;
	}
	if (session->recorder)
		hwp_recorder_add_record(session->recorder, record);
	rc = session->resolver ? session->resolver->record(session->resolver, record, err) : 0;
	if (rc == 0 && (session->resolver || is_playback(session)) &&
	    !hwp_account_record(&session->account, record))
		rc = hwp_fail_memory(err);
	return rc < 0 ? rc : hwp_collector_record(&session->collector, record, err);
}

static void discount_worker(void *user, uint64_t *counted_ns)
{
	hwp_stream_discount_thread(((struct hwp_session *)user)->stream, counted_ns);
}

/* A pipe names its events late, so a recording's event is chosen at its first sample. */
int hwp_session_take_recorded(const struct hwpmu_sample *sample, void *user)
{
	static const struct hwp_sample_extras none;
	struct hwp_session *session = user;

	if (session->failure.code || hwp_session_choose_event(session, &session->failure) < 0)
		return 1;
	if ((sample->fields & HWPMU_FIELD_AUX) && is_playback(session))
		return hwp_playback_add(&session->annex, session->stream, sample,
					&session->failure) < 0;
	if (hwp_may_repeat(sample) && !is_playback(session))
		return hwp_collector_add_repeatable(&session->collector, sample,
						    &session->failure) < 0;
	return collect(session, sample, &none, &session->failure) < 0;
}

static enum hwp_stillness stillness_of(struct hwp_session *session,
				       const struct hwpmu_sample *sample)
{
	if (sample->tid == atomic_load(&session->caller))
		return HWP_HAS_MOVED;
	return hwp_stream_sends_signals(session->stream) &&
			       sample->pid == session->collector.regions.pid
		       ? HWP_WAS_SIGNALLED
		       : HWP_MAY_HAVE_MOVED;
}

int hwp_session_take_live(const struct hwpmu_sample *sample, void *user)
{
	struct hwp_session *session = user;
	struct hwp_sample_extras extras = { 0 };

	hwp_runtime_ask(&session->runtime, sample, stillness_of(session, sample), &extras);
	extras.queued_ns = hwp_waits_take_queued(&session->waits, sample);
	return !hwp_backlog_add_sample(&session->backlog, sample, &extras,
				       hwp_stream_is_behind(session->stream));
}

static int on_record(struct hwp_observer *observer, const struct hwpmu_record *record,
		     struct hwpmu_error *err)
{
	struct hwp_session *session = (struct hwp_session *)observer;

	if (!session->resolver)
		return take_record(session, record, err);
	if (!hwp_waits_record(&session->waits, record))
		return hwp_fail_memory(err);
	/* The backlog keeps the true cause, which is reported in place of this one. */
	return hwp_backlog_add_record(&session->backlog, record) ? 0 : hwp_fail_memory(err);
}

/* Time order holds samples back for one delivery, so a mark vouches for the last but one. */
static void mark_if_due(struct hwp_session *session)
{
	bool has_registry = session->collector.objects || session->collector.symbols->jit;
	uint64_t now = hwp_sys_now(), delivered = session->marked_at[1];

	if (now - session->marked_at[0] < (has_registry ? MARK_INTERVAL_NS : RARE_MARK_INTERVAL_NS))
		return;
	session->marked_at[1] = session->marked_at[0];
	session->marked_at[0] = now;
	if (delivered > IN_FLIGHT_NS)
		hwp_backlog_add_record(&session->backlog,
				       &(struct hwpmu_record){ .kind = HWP_RECORD_MARK,
							       .time = delivered - IN_FLIGHT_NS,
							       .name = "" });
}

static void take_kernel_time(struct hwp_session *session)
{
	const struct hwpmu_stream_info *info = hwpmu_stream_describe(session->stream);
	struct hwpmu_sample sample = {
		.fields = HWPMU_FIELD_TID | HWPMU_FIELD_TIME | HWPMU_FIELD_PERIOD,
		.pid = session->collector.regions.pid,
		.origin = hwpmu_stream_origin(session->stream, 0),
	};
	struct hwp_sample_extras extras;

	if (!hwp_stream_sends_signals(session->stream) || !(info->flags & HWPMU_STREAM_NARROWED) ||
	    info->scope != HWPMU_SCOPE_PROCESS ||
	    strcmp(session->collector.source.unit, "nanoseconds") != 0)
		return;
	while (hwp_runtime_ask_kernel_time(&session->runtime, &sample, &extras))
		if (sample.time >= session->started_at)
			(void)hwp_backlog_add_sample(&session->backlog, &sample, &extras, false);
}

/* Returns the milliseconds within which the next delivery is wanted; 0 if there is no hurry. */
static int look_at_threads(struct hwp_session *session)
{
	int wait_ms = session->waits.is_running ? hwp_waits_look(&session->waits) : 0;

	return hwp_runtime_is_chasing(&session->runtime, hwp_sys_now()) &&
			       !hwp_stream_wakes_at_each_sample(session->stream)
		       ? 1
		       : wait_ms;
}

static void on_delivered(struct hwp_observer *observer)
{
	struct hwp_session *session = (struct hwp_session *)observer;

	if (!session->resolver)
		return;
	take_kernel_time(session);
	hwp_stream_limit_wait(session->stream, look_at_threads(session));
	mark_if_due(session);
	if (session->recorder)
		hwp_session_checkpoint_if_due(session);
	hwp_backlog_announce(&session->backlog);
}

static void on_background_ended(struct hwp_observer *observer)
{
	hwp_backlog_let_end(&((struct hwp_session *)observer)->backlog);
}

void hwp_session_connect(struct hwp_session *session)
{
	session->observer = (struct hwp_observer){ .record = on_record,
						   .delivered = on_delivered,
						   .background_ended = on_background_ended };
	session->annex.collector = &session->collector;
	hwp_backlog_init(&session->backlog, (struct hwp_backlog_sink){ take_sample, take_record,
								       session, discount_worker });
}
