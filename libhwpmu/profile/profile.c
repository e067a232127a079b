/* The public handle: a session, or the report that a snapshot took of one. */
#include "profile/profile.h"

#include <pthread.h>

#include <hwpmu/runtime.h>

#include "core/opts.h"
#include "event/target.h"
#include "profile/collect/session.h"
#include "profile/collect/source.h"

struct hwpmu_profile {
	struct hwp_session *session;
	struct hwp_report *snapshot;
};

#define KNOWN_FLAGS                                                                 \
	(HWPMU_PROFILE_STOPPED | HWPMU_PROFILE_USER_ONLY | HWPMU_PROFILE_FLAT |     \
	 HWPMU_PROFILE_UNWIND | HWPMU_PROFILE_FRAME_POINTERS | HWPMU_PROFILE_WALL | \
	 HWPMU_PROFILE_PARKED | HWPMU_PROFILE_MEMORY)

/* The first option that is set, of those that a stream has settled already. */
static const char *sampling_option(const struct hwpmu_profile_opts *opts)
{
	const struct hwpmu_target *target = &opts->target;

	if (opts->period || opts->frequency)
		return opts->period ? "period" : "frequency";
	if (opts->ring_bytes || opts->stack_bytes)
		return opts->ring_bytes ? "ring_bytes" : "stack_bytes";
	if (target->scope || target->id || target->pids || target->cgroup || target->cpus ||
	    target->flags)
		return "target";
	return opts->flags & HWPMU_PROFILE_USER_ONLY ? HWP_TERM_USER_ONLY : NULL;
}

static int check_wall(const struct hwpmu_profile_opts *opts, struct hwpmu_error *err)
{
	int scope;

	if (!(opts->flags & HWPMU_PROFILE_WALL))
		return opts->flags & HWPMU_PROFILE_PARKED
			       ? hwp_fail_input(err, "only a profile of elapsed time has parked "
						     "threads to show")
			       : 0;
	if (opts->event || opts->stream || opts->objects)
		return hwp_fail_input(err, "a profile of elapsed time takes no %s",
				      opts->event    ? "event"
				      : opts->stream ? "stream"
						     : "objects");
	if (opts->flags & HWPMU_PROFILE_MEMORY)
		return hwp_fail_input(err, "a profile of elapsed time has no memory accesses");
	scope = hwp_target_scope(&opts->target, err);
	if (scope < 0 || scope == HWPMU_SCOPE_THREAD || scope == HWPMU_SCOPE_PROCESS)
		return HWP_MIN(scope, 0);
	return hwp_fail_input(err,
			      "elapsed time is profiled for a process or a thread, and not for "
			      "the scope \"%s\"",
			      hwpmu_scope_name((uint32_t)scope));
}

/* Makes the options point to the copy. */
static int read_runtime(struct hwpmu_profile_opts *opts, struct hwpmu_runtime *copy,
			struct hwpmu_error *err)
{
	int rc;

	if (!opts->runtime)
		return 0;
	rc = HWP_OPTS_READ(copy, opts->runtime, err);
	opts->runtime = copy;
	if (rc < 0)
		return rc;
	if (!copy->frames || !copy->name)
		return hwp_fail_input(err, "a runtime needs a name and a callback");
	return hwp_check_flags("the runtime's flags", copy->flags,
			       HWPMU_RUNTIME_SIGTRAP | HWPMU_RUNTIME_UNLIKELY, err);
}

static int read_opts(struct hwpmu_profile_opts *opts, const struct hwpmu_profile_opts *given,
		     struct hwpmu_error *err)
{
	int rc = HWP_OPTS_READ(opts, given, err);
	bool unwinds;

	if (rc == 0)
		rc = hwp_check_flags("flags", opts->flags, KNOWN_FLAGS, err);
	if (rc == 0)
		rc = check_wall(opts, err);
	if (rc < 0)
		return rc;
	unwinds = opts->flags & HWPMU_PROFILE_UNWIND;
	if (unwinds && (opts->flags & HWPMU_PROFILE_FLAT))
		return hwp_fail_input(err, "a flat profile has no callers to unwind");
	if (unwinds && (opts->flags & HWPMU_PROFILE_FRAME_POINTERS))
		return hwp_fail_input(err, "ask for unwinding or for frame pointers, and not both");
	if (opts->stream && sampling_option(opts))
		return hwp_fail_input(err, "%s can't be set for a stream that is open already",
				      sampling_option(opts));
	if (opts->record && opts->stream &&
	    hwpmu_stream_describe(opts->stream)->attach == HWPMU_ATTACH_NONE)
		return hwp_fail_input(err, "only a live profile can be recorded");
	if (opts->stream && unwinds && !hwp_source_copies_stacks(opts->stream))
		return hwp_fail_input(err, "unwinding needs a stream with " HWP_TERM_STACKS
					   ", or with " HWP_TERM_FIELD_USER_REGS
					   " and " HWP_TERM_FIELD_USER_STACK);
	if (opts->stack_bytes &&
	    (opts->flags & (HWPMU_PROFILE_FLAT | HWPMU_PROFILE_FRAME_POINTERS)))
		return hwp_fail_input(err,
				      "stack_bytes is of no use: a profile copies no stacks if "
				      "it is flat, or goes by frame pointers");
	return 0;
}

static int allocate(struct hwpmu_profile **out, struct hwpmu_error *err)
{
	if (!out)
		return hwp_fail_input(err, "a profile needs a place for its handle");
	*out = hwp_calloc(1, sizeof(**out));
	return *out ? 0 : hwp_fail_memory(err);
}

static int close_if_failed(int rc, struct hwpmu_profile **out)
{
	if (rc < 0 && out) {
		hwpmu_profile_close(*out);
		*out = NULL;
	}
	return rc;
}

static void close_cancelled(void *out)
{
	close_if_failed(-ECANCELED, out);
}

/* The thread may be cancelled while it waits for more of a recording. */
static int open_session(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *opts,
			struct hwpmu_profile **out, struct hwpmu_error *err)
{
	volatile int rc;

	pthread_cleanup_push(close_cancelled, out);
	rc = hwp_session_open(ctx, opts, &(*out)->session, err);
	pthread_cleanup_pop(false);
	return rc;
}

int hwpmu_profile_open(struct hwpmu_context *ctx, const struct hwpmu_profile_opts *given,
		       struct hwpmu_profile **out, struct hwpmu_error *err)
{
	struct hwpmu_profile_opts opts;
	struct hwpmu_runtime runtime;
	int rc = allocate(out, err);

	if (rc == 0)
		rc = read_opts(&opts, given, err);
	if (rc == 0)
		rc = read_runtime(&opts, &runtime, err);
	if (rc == 0)
		rc = open_session(ctx, &opts, out, err);
	return close_if_failed(rc, out);
}

void hwpmu_profile_close(struct hwpmu_profile *profile)
{
	if (!profile)
		return;
	hwp_session_close(profile->session);
	hwp_report_release(profile->snapshot);
	hwp_free(profile);
}

static int check(const struct hwpmu_profile *profile, struct hwpmu_error *err)
{
	if (!profile)
		return hwp_fail_input(err, "the profile is NULL");
	return profile->session ? hwp_session_check_owner(profile->session, err) : 0;
}

static int check_changeable(const struct hwpmu_profile *profile, struct hwpmu_error *err)
{
	if (profile && !profile->session)
		return hwp_fail(err, -EINVAL, HWPMU_REASON_BAD_STATE, "a snapshot never changes");
	return check(profile, err);
}

int hwpmu_profile_start(struct hwpmu_profile *profile, struct hwpmu_error *err)
{
	int rc = check_changeable(profile, err);

	return rc < 0 ? rc : hwp_session_start(profile->session, err);
}

int hwpmu_profile_stop(struct hwpmu_profile *profile, struct hwpmu_error *err)
{
	int rc = check(profile, err);

	return rc < 0 || !profile->session ? rc : hwp_session_stop(profile->session, err);
}

int hwp_profile_report(struct hwpmu_profile *profile, enum hwp_detail detail,
		       struct hwp_report **out, struct hwpmu_error *err)
{
	int rc = check(profile, err);

	if (rc < 0)
		return rc;
	if (profile->session)
		return hwp_session_report(profile->session, detail, false, out, err);
	*out = hwp_report_hold(profile->snapshot);
	return 0;
}

int hwpmu_profile_snapshot(struct hwpmu_profile *profile, uint32_t flags,
			   struct hwpmu_profile **out, struct hwpmu_error *err)
{
	int rc = allocate(out, err);

	if (rc == 0)
		rc = hwp_check_flags("flags", flags, HWPMU_SNAPSHOT_RESET, err);
	if (rc == 0 && (flags & HWPMU_SNAPSHOT_RESET)) {
		rc = check_changeable(profile, err);
		if (rc == 0)
			rc = hwp_session_report(profile->session, HWP_DETAIL_ALL, true,
						&(*out)->snapshot, err);
	} else if (rc == 0) {
		rc = hwp_profile_report(profile, HWP_DETAIL_ALL, &(*out)->snapshot, err);
	}
	return close_if_failed(rc, out);
}

int hwpmu_profile_get_summary(struct hwpmu_profile *profile, struct hwpmu_profile_summary *out,
			      struct hwpmu_error *err)
{
	struct hwpmu_profile_summary summary;
	int rc = check(profile, err);

	if (rc < 0)
		return rc;
	if (!profile->session)
		return HWP_OUT_WRITE(out, &profile->snapshot->tally.summary, err);
	rc = hwp_session_summary(profile->session, &summary, err);
	return rc < 0 ? rc : HWP_OUT_WRITE(out, &summary, err);
}

int hwpmu_profile_notes(struct hwpmu_profile *profile, char **out, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };
	struct hwp_report *report;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the notes need a place for their text");
	*out = NULL;
	rc = hwp_profile_report(profile, HWP_DETAIL_FUNCTIONS, &report, err);
	if (rc < 0)
		return rc;
	hwp_report_print_notes(report, "", &text);
	hwp_report_release(report);
	return hwp_text_finish(&text, out, err);
}

int hwpmu_profile_region_begin(struct hwpmu_profile *profile, const char *name,
			       struct hwpmu_error *err)
{
	int rc = check_changeable(profile, err);

	return rc < 0 ? rc : hwp_session_begin_region(profile->session, name, err);
}

int hwpmu_profile_region_end(struct hwpmu_profile *profile, struct hwpmu_error *err)
{
	int rc = check_changeable(profile, err);

	return rc < 0 ? rc : hwp_session_end_region(profile->session, err);
}
