/* A collector that is fed by a stream: the part of a profile that a snapshot lacks. */
#ifndef HWP_PROFILE_COLLECT_SESSION_H
#define HWP_PROFILE_COLLECT_SESSION_H

#include "profile/report/report.h"

struct hwp_session;

/* The options are checked already. */
int hwp_session_open(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
		     struct hwp_session **out, struct hwpmu_error *err);
void hwp_session_close(struct hwp_session *session);

/* Refuses a forked child; the calls below take it that this was done. */
int hwp_session_check_owner(const struct hwp_session *session, struct hwpmu_error *err);

int hwp_session_start(struct hwp_session *session, struct hwpmu_error *err);
int hwp_session_stop(struct hwp_session *session, struct hwpmu_error *err);
int hwp_session_summary(struct hwp_session *session, struct hwpmu_profile_summary *out,
			struct hwpmu_error *err);

/* With `reset` the samples move to the report, unless it fails. */
int hwp_session_report(struct hwp_session *session, enum hwp_detail detail, bool reset,
		       struct hwp_report **out, struct hwpmu_error *err);

/* These two are safe from any thread. */
int hwp_session_begin_region(struct hwp_session *session, const char *name,
			     struct hwpmu_error *err);
int hwp_session_end_region(struct hwp_session *session, struct hwpmu_error *err);

#endif
