/* A session's insides, shared by its life cycle and by what feeds it. */
#ifndef HWP_PROFILE_COLLECT_SESSION_STATE_H
#define HWP_PROFILE_COLLECT_SESSION_STATE_H

#include "os/owner.h"
#include "profile/collect/account.h"
#include "profile/collect/collector.h"
#include "profile/collect/waits.h"
#include "profile/record/annex.h"
#include "profile/record/recorder.h"
#include "stream/observe.h"

/* A sample gets its time a little before it can be read from its ring. */
#define IN_FLIGHT_NS UINT64_C(100000000)

/* Kinds of record that only the backlog has. All samples from before a mark's time precede it. */
#define HWP_RECORD_MARK UINT32_MAX
#define HWP_RECORD_CHECKPOINT (UINT32_MAX - 1)

struct hwp_session {
	struct hwp_observer observer; /* first, so that its callbacks find the session */
	struct hwp_owner owner;
	/* Keeps the region calls of other threads off the stream while it is being worked on. */
	pthread_mutex_t control;
	struct hwpmu_stream *stream; /* NULL once a recording is read, or the stream is closed */
	bool owns_stream;
	bool takes_regions;
	bool is_running;
	bool ignores_copies; /* of the stack */
	const char *wanted_event; /* only while opening */
	struct hwpmu_error failure; /* what ended the draining, if its code is set */
	uint32_t flags; /* hwpmu_summary_flag bits */
	struct hwp_account account;
	struct hwp_backlog backlog;
	struct hwp_observer *resolver; /* for a live stream, whose records go by the backlog */
	uint64_t started_at;
	uint64_t marked_at[2]; /* when the last mark and the one before it were made */
	struct hwp_intern notes;
	struct hwp_asked_runtime runtime;
	struct hwp_waits waits;
	_Atomic uint32_t caller; /* the thread that is stopping or reading the profile, or 0 */
	const char *why_frames_are_late; /* or NULL */
	struct hwp_recorder *recorder; /* or NULL */
	struct hwp_account interim; /* for it; the stream's lock guards this and the next two */
	uint64_t checkpoint_at, checkpoints;
	struct hwp_annex annex; /* of the recording that is being read */
	struct hwp_collector collector;
};

/* feed.c */

/* Sets up the observer, but for its closing, and the backlog. */
void hwp_session_connect(struct hwp_session *session);
int hwp_session_choose_event(struct hwp_session *session, struct hwpmu_error *err);
/* The stream's callbacks, whose `user` is the session. */
int hwp_session_take_recorded(const struct hwpmu_sample *sample, void *user);
int hwp_session_take_live(const struct hwpmu_sample *sample, void *user);

/* recording.c */

/* For a session with a recorder: when it starts, and after each delivery. */
void hwp_session_resume_recording(struct hwp_session *session);
void hwp_session_checkpoint_if_due(struct hwp_session *session);
/* Completes the file of a session that has just stopped, if it has one. */
int hwp_session_finish_recording(struct hwp_session *session, struct hwpmu_error *err);

/* Takes over the totals and notes of a profile's recording that has been read. */
int hwp_session_end_playback(struct hwp_session *session, struct hwpmu_error *err);

#endif
