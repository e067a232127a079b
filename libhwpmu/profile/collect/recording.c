/* A session's dealings with the recording that it writes, or reads. */
#include "profile/collect/session_state.h"
#include "profile/record/playback.h"

#define CHECKPOINT_INTERVAL_NS UINT64_C(250000000)
/* The totals cost a read of every event. */
#define CHECKPOINTS_FOR_TOTALS 4

void hwp_session_resume_recording(struct hwp_session *session)
{
	session->interim = (struct hwp_account){ .now = session->account.now,
						 .running_since = session->account.running_since };
	session->checkpoint_at = session->started_at;
	session->checkpoints = 0;
}

void hwp_session_checkpoint_if_due(struct hwp_session *session)
{
	uint64_t now = hwp_sys_now();

	if (now - session->checkpoint_at < CHECKPOINT_INTERVAL_NS)
		return;
	session->checkpoint_at = now;
	if (session->checkpoints++ % CHECKPOINTS_FOR_TOTALS == 0 &&
	    hwp_account_update(&session->interim, session->stream, &session->collector.source,
			       hwp_backlog_get_losses(&session->backlog), NULL) == 0)
		hwp_recorder_set_totals(session->recorder, &session->interim);
	hwp_backlog_add_record(&session->backlog,
			       &(struct hwpmu_record){ .kind = HWP_RECORD_CHECKPOINT, .name = "" });
}

int hwp_session_finish_recording(struct hwp_session *session, struct hwpmu_error *err)
{
	struct hwp_report *on_threads;
	struct hwp_tally nothing;
	int rc;

	if (!session->recorder)
		return 0;
	hwp_tally_init(&nothing);
	on_threads = hwp_report_new(&nothing);
	hwp_recorder_set_totals(session->recorder, &session->account);
	if (on_threads &&
	    hwp_runtime_add_notes(&session->runtime, session->why_frames_are_late, on_threads) &&
	    hwp_waits_add_notes(&session->waits, on_threads))
		rc = hwp_recorder_finish(session->recorder, session->flags, &session->notes,
					 on_threads, err);
	else
		rc = hwp_fail_memory(err);
	hwp_report_release(on_threads);
	return rc;
}

static bool copy_notes(struct hwp_intern *to, const struct hwp_intern *from)
{
	for (uint32_t id = 0; id < hwp_intern_count(from); id++)
		if (hwp_intern_string(to, hwp_intern_key(from, id)) == HWP_NO_ID)
			return false;
	return true;
}

int hwp_session_end_playback(struct hwp_session *session, struct hwpmu_error *err)
{
	struct hwp_annex *annex = &session->annex;
	int rc = hwp_playback_catch_up(annex, session->stream, err);

	if (rc < 0 || !annex->bytes_read)
		return rc;
	session->flags |= hwp_playback_totals(annex, &session->account);
	if (!copy_notes(&session->notes, &annex->notes) ||
	    !copy_notes(&session->runtime.notes, &annex->notes_on_threads))
		return hwp_fail_memory(err);
	hwp_annex_free(annex);
	return 0;
}
