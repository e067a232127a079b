#include "profile/collect/session.h"

#include "core/context.h"
#include "os/clock.h"
#include "os/perf.h"
#include "profile/collect/session_state.h"
#include "symbol/resolve/relay.h"

static int read_stream_totals(struct hwp_session *session, struct hwpmu_error *err)
{
	int rc = hwp_account_update(&session->account, session->stream, &session->collector.source,
				    hwp_backlog_get_losses(&session->backlog), err);
	const char *note;

	session->why_frames_are_late = hwp_stream_why_no_signals(session->stream);
	for (size_t i = 0; rc == 0 && (note = hwpmu_stream_note(session->stream, i)); i++)
		if (hwp_intern_string(&session->notes, note) == HWP_NO_ID)
			return hwp_fail_memory(err);
	return rc;
}

static void finish_recording_or_warn(struct hwp_session *session)
{
	struct hwpmu_error why;

	if (hwp_session_finish_recording(session, &why) < 0)
		hwp_log(session->collector.symbols->ctx, HWPMU_LOG_WARNING, "%s", why.message);
}

static void on_closing(struct hwp_observer *observer)
{
	struct hwp_session *session = (struct hwp_session *)observer;

	if (session->is_running && hwp_owner_is_caller(&session->owner)) {
		hwp_account_stop(&session->account, session->stream);
		hwp_backlog_end(&session->backlog, &session->failure);
		session->is_running = false;
		if (read_stream_totals(session, NULL) < 0)
			session->flags |= HWPMU_SUMMARY_LOST_AT_LEAST;
		finish_recording_or_warn(session);
	}
	if (session->resolver)
		session->resolver->closing(session->resolver);
	session->stream = NULL;
}

static int read_recording(struct hwp_session *session, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = session->stream;
	struct hwpmu_error why;
	int64_t count = hwpmu_stream_run(stream, hwp_session_take_recorded, session, &why);
	int rc;

	if (session->failure.code)
		return hwp_error_copy(err, &session->failure);
	if (count < 0 && why.reason != HWPMU_REASON_TRUNCATED)
		return hwp_error_copy(err, &why);
	if (count >= 0 && !(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_ENDED))
		return hwp_fail(err, -EINTR, HWPMU_REASON_SYSTEM,
				"reading the recording was interrupted before its end");
	if (count < 0)
		session->flags |= HWPMU_SUMMARY_TRUNCATED;
	session->account.now.duration_ns =
		session->collector.last_time - session->collector.first_time;
	rc = hwp_session_choose_event(session, err);
	if (rc == 0)
		rc = read_stream_totals(session, err);
	if (rc == 0)
		rc = hwp_session_end_playback(session, err);
	hwp_stream_unobserve(stream, &session->observer);
	session->stream = NULL;
	return rc;
}

static int start_stream(struct hwp_session *session, struct hwpmu_error *err)
{
	int rc =
		hwpmu_stream_background_begin(session->stream, hwp_session_take_live, session, err);

	if (rc < 0 || hwp_stream_starts_at_exec(session->stream))
		return rc;
	rc = hwpmu_stream_start(session->stream, err);
	if (rc < 0) {
		hwpmu_stream_stop(session->stream, NULL);
		hwpmu_stream_background_end(session->stream, NULL);
	}
	return rc;
}

static int start_threads(struct hwp_session *session, struct hwpmu_error *err)
{
	int rc;

	if (!session->collector.tally.began_ns)
		session->collector.tally.began_ns = hwp_time_of_day();
	rc = hwp_backlog_begin(&session->backlog, err);
	if (rc < 0)
		return rc;
	hwp_stream_leave_out_thread(session->stream, rc);
	hwp_account_start(&session->account, session->stream);
	session->started_at = hwp_sys_now();
	hwp_late_reads_clear(&session->runtime.late_reads);
	hwp_waits_start(&session->waits);
	hwp_session_resume_recording(session);
	rc = start_stream(session, err);
	if (rc < 0) {
		session->waits.is_running = false;
		session->account.running_since = 0;
		hwp_backlog_end(&session->backlog, NULL);
		return rc;
	}
	session->is_running = true;
	return 0;
}

static int start(struct hwp_session *session, struct hwpmu_error *err)
{
	int shield, rc;

	if (!session->stream)
		return hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_STATE,
				"the profile has no live stream to start");
	rc = session->recorder ? hwp_recorder_check(session->recorder, err) : 0;
	if (rc < 0 || session->is_running)
		return rc;
	/* Or our threads would take the caller's begun period with them: see live/spawners.c. */
	shield = hwp_perf_open_dummy(0);
	hwp_symbols_pause(session->collector.symbols, false);
	rc = start_threads(session, err);
	if (rc < 0)
		hwp_symbols_pause(session->collector.symbols, true);
	hwp_sys_close(shield);
	return rc;
}

static void stop_waits(struct hwp_session *session)
{
	hwp_stream_lock(session->stream);
	hwp_waits_flush(&session->waits);
	session->waits.is_running = false;
	hwp_stream_unlock(session->stream);
}

static int stop(struct hwp_session *session, bool is_closing, struct hwpmu_error *err)
{
	struct hwpmu_error why;
	int stopped, rc;

	if (!session->is_running)
		return 0;
	atomic_store(&session->caller, (uint32_t)hwp_sys_gettid());
	if (session->flags & HWPMU_SUMMARY_WALL)
		stop_waits(session);
	stopped = hwpmu_stream_stop(session->stream, err);
	hwp_account_stop(&session->account, session->stream);
	session->is_running = false;
	rc = hwpmu_stream_background_end(session->stream, stopped < 0 ? NULL : err);
	atomic_store(&session->caller, 0);
	if (stopped < 0)
		rc = stopped;
	if (hwp_backlog_end(&session->backlog, &why) < 0)
		rc = hwp_error_copy(err, &why);
	hwp_symbols_advance(session->collector.symbols, hwp_sys_now() - IN_FLIGHT_NS, true);
	hwp_symbols_pause(session->collector.symbols, true);
	if (rc == 0)
		rc = read_stream_totals(session, err);
	else
		read_stream_totals(session, NULL);
	if (rc < 0)
		session->flags |= HWPMU_SUMMARY_LOST_AT_LEAST;
	if (rc == 0 && !is_closing)
		return hwp_session_finish_recording(session, err);
	finish_recording_or_warn(session);
	return rc;
}

static int attach(struct hwp_session *session, struct hwpmu_stream *stream,
		  const struct hwpmu_profile_opts *opts, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_symbols_opts, names, .search_path = opts->search_path,
		   .kallsyms = opts->kallsyms, .jit = opts->jit);
	int rc = hwp_stream_observe(stream, &session->observer, err);

	if (rc < 0)
		return rc;
	session->stream = stream;
	session->collector.objects = hwp_objects_hold(opts->objects);
	session->ignores_copies = opts->flags & HWPMU_PROFILE_FRAME_POINTERS;
	session->collector.is_flat = opts->flags & HWPMU_PROFILE_FLAT;
	rc = hwpmu_symbols_open(stream, &names, &session->collector.symbols, err);
	if (rc < 0)
		return rc;
	hwp_symbols_read_objects(session->collector.symbols, opts->objects);
	hwp_symbols_follow_data(session->collector.symbols);
	return 0;
}

static bool is_other_process(const struct hwpmu_target *target)
{
	return target->pids || (target->id && target->scope != HWPMU_SCOPE_THREAD &&
				target->id != hwp_sys_getpid());
}

static int open_waits(struct hwp_session *session, const struct hwpmu_profile_opts *opts,
		      struct hwpmu_error *err)
{
	session->flags |= HWPMU_SUMMARY_WALL;
	session->waits.backlog = &session->backlog;
	session->waits.runtime = &session->runtime;
	return hwp_waits_open(&session->waits, session->stream, opts, err);
}

static int begin(struct hwp_session *session, struct hwpmu_context *ctx,
		 const struct hwpmu_profile_opts *opts, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = opts->stream;
	int rc = stream ? 0 : hwp_source_open(ctx, opts, &stream, err);

	session->owns_stream = !opts->stream;
	session->wanted_event = opts->stream ? opts->event : NULL;
	if (rc == 0)
		rc = attach(session, stream, opts, err);
	if (session->owns_stream && !session->stream)
		hwpmu_stream_close(stream);
	if (rc < 0)
		return rc;
	if (hwpmu_stream_describe(stream)->attach == HWPMU_ATTACH_NONE)
		return read_recording(session, err);
	session->resolver = hwp_symbols_take_over(session->collector.symbols);
	session->takes_regions = !is_other_process(&opts->target);
	rc = hwp_session_choose_event(session, err);
	if (rc == 0 && !hwp_runtime_init(&session->runtime, opts->runtime,
					 &session->collector.regions, hwp_stream_context(stream)))
		rc = hwp_fail_memory(err);
	if (rc == 0 && (opts->flags & HWPMU_PROFILE_WALL))
		rc = open_waits(session, opts, err);
	if (rc == 0 && opts->record)
		rc = hwp_recorder_open(stream, &session->collector, session->flags, opts->record,
				       &session->recorder, err);
	if (rc < 0)
		return rc;
	if (!(opts->flags & HWPMU_PROFILE_STOPPED))
		return start(session, err);
	rc = hwpmu_stream_stop(stream, err);
	hwp_symbols_pause(session->collector.symbols, true);
	return rc;
}

static void close_session(void *session)
{
	hwp_session_close(session);
}

/* The thread may be cancelled while it waits for more of a recording. */
static int begin_or_close(struct hwp_session *session, struct hwpmu_context *ctx,
			  const struct hwpmu_profile_opts *opts, struct hwpmu_error *err)
{
	volatile int rc;

	pthread_cleanup_push(close_session, session);
	rc = begin(session, ctx, opts, err);
	session->wanted_event = NULL;
	pthread_cleanup_pop(rc < 0);
	return rc;
}

int hwp_session_open(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
		     struct hwp_session **out, struct hwpmu_error *err)
{
	struct hwp_session *session = hwp_calloc(1, sizeof(*session));
	int rc;

	if (!session)
		return hwp_fail_memory(err);
	hwp_session_connect(session);
	session->observer.closing = on_closing;
	session->control = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	hwp_owner_claim(&session->owner);
	hwp_collector_init(&session->collector);
	rc = begin_or_close(session, ctx, opts, err);
	if (rc >= 0)
		*out = session;
	return rc;
}

static bool is_held(pthread_mutex_t *mutex)
{
	return pthread_mutex_trylock(mutex) != 0 || pthread_mutex_unlock(mutex) != 0;
}

/* A fork may catch another thread halfway through growing a table, which then can't be freed. */
static bool may_be_torn(struct hwp_session *session)
{
	return session->is_running || is_held(&session->control) ||
	       is_held(&session->collector.regions.lock);
}

void hwp_session_close(struct hwp_session *session)
{
	bool is_inherited;

	if (!session)
		return;
	is_inherited = !hwp_owner_is_caller(&session->owner);
	if (!is_inherited)
		stop(session, true, NULL);
	if (session->stream && session->owns_stream)
		hwpmu_stream_close(session->stream);
	else if (session->stream)
		hwp_stream_unobserve(session->stream, &session->observer);
	hwp_owner_release(&session->owner);
	if (is_inherited && may_be_torn(session))
		return;
	hwp_recorder_close(session->recorder, is_inherited);
	hwp_annex_free(&session->annex);
	hwp_collector_free(&session->collector);
	hwp_account_free(&session->account);
	hwp_runtime_free(&session->runtime);
	hwp_waits_free(&session->waits);
	hwp_intern_clear(&session->notes);
	hwp_free(session);
}

int hwp_session_check_owner(const struct hwp_session *session, struct hwpmu_error *err)
{
	if (hwp_owner_is_caller(&session->owner))
		return 0;
	return hwp_owner_refuse(&session->owner, "profile", err);
}

int hwp_session_start(struct hwp_session *session, struct hwpmu_error *err)
{
	int rc;

	pthread_mutex_lock(&session->control);
	rc = start(session, err);
	pthread_mutex_unlock(&session->control);
	return rc;
}

int hwp_session_stop(struct hwp_session *session, struct hwpmu_error *err)
{
	int rc;

	pthread_mutex_lock(&session->control);
	rc = stop(session, false, err);
	pthread_mutex_unlock(&session->control);
	return rc;
}

static void complete_summary(struct hwp_session *session)
{
	struct hwp_tally *tally = &session->collector.tally;

	tally->summary.flags = session->flags;
	hwp_source_summarize(&session->collector.source, tally->exact_samples, &tally->summary);
	hwp_account_summarize(&session->account, tally->placed_events, &tally->summary);
}

/* Takes in all samples so far, and the totals that go with them. Hold the backlog. */
static int catch_up(struct hwp_session *session, bool with_totals, struct hwpmu_error *err)
{
	struct hwp_backlog_chunk *waiting;
	struct hwpmu_error why;
	int rc;

	hwp_stream_lock(session->stream);
	atomic_store(&session->caller, (uint32_t)hwp_sys_gettid());
	rc = hwp_stream_flush(session->stream, err);
	atomic_store(&session->caller, 0);
	hwp_waits_flush(&session->waits);
	if (rc == 0 && with_totals)
		rc = read_stream_totals(session, err);
	waiting = hwp_backlog_remove(&session->backlog);
	hwp_stream_unlock(session->stream);
	return hwp_backlog_take_in(&session->backlog, waiting, &why) < 0 ? hwp_error_copy(err, &why)
									 : rc;
}

/* Brings the tally up to date and keeps it still until thaw(), which must follow even a failure. */
static int freeze(struct hwp_session *session, struct hwpmu_error *err)
{
	int rc = 0;

	pthread_mutex_lock(&session->control);
	if (session->is_running) {
		hwp_backlog_hold(&session->backlog);
		rc = catch_up(session, true, err);
	}
	if (session->failure.code)
		rc = hwp_error_copy(err, &session->failure);
	complete_summary(session);
	return rc;
}

static void thaw(struct hwp_session *session)
{
	if (session->is_running)
		hwp_backlog_release(&session->backlog);
	pthread_mutex_unlock(&session->control);
}

int hwp_session_summary(struct hwp_session *session, struct hwpmu_profile_summary *out,
			struct hwpmu_error *err)
{
	int rc = freeze(session, err);

	*out = session->collector.tally.summary;
	thaw(session);
	return rc;
}

/* The stream's thread goes on with these while the tally is frozen. */
static bool add_notes_on_threads(struct hwp_session *session, struct hwp_report *report, bool reset)
{
	bool ok;

	if (session->is_running)
		hwp_stream_lock(session->stream);
	ok = hwp_runtime_add_notes(&session->runtime, session->why_frames_are_late, report) &&
	     hwp_waits_add_notes(&session->waits, report);
	if (ok && reset) {
		session->runtime.answers = session->runtime.approximate_answers =
			session->runtime.late_answers = 0;
		hwp_late_reads_clear(&session->runtime.late_reads);
		hwp_waits_reset(&session->waits);
	}
	if (session->is_running)
		hwp_stream_unlock(session->stream);
	return ok;
}

static int fill_report(struct hwp_session *session, struct hwp_report *report,
		       enum hwp_detail detail, struct hwpmu_error *err)
{
	for (uint32_t id = 0; id < hwp_intern_count(&session->notes); id++)
		if (!hwp_report_add_note(report, hwp_intern_key(&session->notes, id)))
			return hwp_fail_memory(err);
	if (session->is_running)
		hwp_account_update_children(&session->account, session->stream);
	if (!hwp_account_add_notes(&session->account, report))
		return hwp_fail_memory(err);
	return hwp_collector_name(&session->collector, report, detail, err);
}

int hwp_session_report(struct hwp_session *session, enum hwp_detail detail, bool reset,
		       struct hwp_report **out, struct hwpmu_error *err)
{
	uint64_t now = hwp_sys_now();
	int rc = freeze(session, err);
	struct hwp_report *report = rc < 0 ? NULL : hwp_report_new(&session->collector.tally);

	if (rc == 0)
		rc = report ? fill_report(session, report, detail, err) : hwp_fail_memory(err);
	if (rc == 0 && !add_notes_on_threads(session, report, reset))
		rc = hwp_fail_memory(err);
	if (rc == 0 && reset) {
		if (session->recorder)
			hwp_recorder_settle(session->recorder);
		hwp_collector_reset(&session->collector, now);
		hwp_account_reset(&session->account);
		session->collector.tally.began_ns = session->is_running ? hwp_time_of_day() : 0;
	}
	if (rc == 0 && session->resolver)
		hwp_symbols_advance(session->collector.symbols, now - HWP_MIN(now, IN_FLIGHT_NS),
				    !reset);
	thaw(session);
	if (rc < 0)
		hwp_report_release(report);
	else
		*out = report;
	return rc;
}

/*
 * Samples may wait in a ring for seconds, while threads log millions of moves. So whichever thread
 * fills the logs takes the samples in, unless it would have to wait.
 */
static int trim_if_due(struct hwp_session *session, int rc)
{
	if (rc <= 0)
		return rc;
	if (pthread_mutex_trylock(&session->control) != 0)
		return 0;
	if (session->is_running) {
		hwp_backlog_hold(&session->backlog);
		if (catch_up(session, false, NULL) < 0)
			session->flags |= HWPMU_SUMMARY_LOST_AT_LEAST;
		hwp_backlog_release(&session->backlog);
	}
	hwp_regions_trim(&session->collector.regions);
	pthread_mutex_unlock(&session->control);
	return 0;
}

int hwp_session_begin_region(struct hwp_session *session, const char *name, struct hwpmu_error *err)
{
	if (!session->takes_regions)
		return hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_STATE,
				"regions need a live profile of the calling process");
	return trim_if_due(session, hwp_regions_begin(&session->collector.regions, name, err));
}

int hwp_session_end_region(struct hwp_session *session, struct hwpmu_error *err)
{
	return trim_if_due(session, hwp_regions_end(&session->collector.regions, err));
}
