/*
 * Fitting events to a unit that tags one instruction at a time, whether they name it or the core
 * PMU hands them to it. A trial on the calling thread shows what this kernel lets this user do.
 */
#include "diagnose/open.h"
#include "diagnose/unit.h"
#include "event/pmu.h"
#include "stream/live/state.h"

/* So long that the trial takes no sample. */
#define TRIAL_PERIOD (UINT64_C(1) << 26)
/* Events of one task take turns at least every 10 ms. */
#define LONGEST_TURNS_NS (25 * UINT64_C(1000000))
#define MOST_TRIAL_READS 250000

struct fitting {
	struct hwp_live *live;
	struct hwp_live_event *event;
	const struct hwp_tagging *tagging;
	struct hwp_pmu pmu;
	bool is_handed_over;
	bool has_filter;
	struct hwpmu_error *err;
};

/* Returns 1, or 0 if no such unit serves the event. */
static int find_unit(struct fitting *f)
{
	const struct hwp_live_event *event = f->event;
	const char *name = event->event.pmu;
	struct hwpmu_error failure;
	struct hwp_field field;
	int rc;

	f->is_handed_over = event->attr.precise_ip && hwp_pmu_has_quirk(name, HWP_QUIRK_CORE);
	if (f->is_handed_over)
		name = hwp_pmu_for_precise_events();
	f->tagging = hwp_driver_of(name)->tagging;
	if (!f->tagging || event->event.counts_only)
		return 0;
	rc = hwp_pmu_open(f->live->stream->ctx, name, &f->pmu, &failure);
	if (rc < 0)
		return rc == -ENOENT ? 0 : hwp_error_copy(f->err, &failure);
	rc = hwp_pmu_field(&f->pmu, f->tagging->filter_field, &field, f->err);
	f->has_filter = rc > 0;
	return rc < 0 ? rc : 1;
}

/* Its caller would take less precision, and has no use for the unit at any price. */
static bool can_do_without(const struct fitting *f)
{
	return f->is_handed_over && (f->event->event.precise_max || f->live->wants_standby);
}

static int open_trial(const struct fitting *f, struct hwp_place place, bool user_only)
{
	struct hwp_attr attr = { .type = f->pmu.type,
				 .sample_period = TRIAL_PERIOD,
				 .read_format = HWP_FORMAT_TIME_ENABLED | HWP_FORMAT_TIME_RUNNING,
				 .disabled = place.pid < 0,
				 .exclude_kernel = user_only };
	int rc = user_only ? hwp_pmu_set(&f->pmu, f->tagging->filter_field, 1, &attr, NULL) : 0;

	return rc < 0 ? rc : hwp_perf_open(f->live->stream->ctx, &attr, place, -1);
}

/* Whether the trial stays off the unit for `patience_ns` of this thread's time. */
static bool gets_no_turn(int fd, uint64_t patience_ns)
{
	struct {
		uint64_t count, enabled_ns, running_ns, spare[2];
	} totals;

	for (int i = 0; i < MOST_TRIAL_READS; i++) {
		if (hwp_sys_read(fd, &totals, sizeof(totals)) < (ssize_t)(3 * sizeof(uint64_t)) ||
		    totals.running_ns || !totals.enabled_ns)
			return false;
		if (totals.enabled_ns > patience_ns)
			break;
	}
	return true;
}

/* For a user whom the kernel denies before its driver is asked. */
static bool kernel_predates_tasks(const struct fitting *f)
{
	return !f->has_filter &&
	       hwp_linux_is_before(f->live->stream->ctx, f->tagging->follows_tasks_since);
}

static int sample_whole_cpus(const struct fitting *f, const char *why)
{
	f->live->why_whole_cpus = why;
	return 0;
}

static int meet_lack_of_tasks(const struct fitting *f)
{
	if (!can_do_without(f))
		return sample_whole_cpus(f, f->tagging->no_tasks.message);
	/* The open itself lowers the highest precision until it is accepted. */
	return f->event->event.precise_max
		       ? 0
		       : hwp_fail_cause(f->err, -EOPNOTSUPP, f->tagging->no_tasks);
}

/* Events of whole CPUs go before those of tasks, but take turns among themselves. */
static int meet_rival(const struct fitting *f)
{
	struct hwp_live_event *event = f->event;
	const char *what = f->tagging->busy.message;
	struct hwp_cpuset online;
	int fd;

	if (f->is_handed_over && event->event.precise_max) {
		event->attr.precise_ip = 0;
		return hwp_stream_add_note(f->live->stream, 0, f->err, "%s is not precise: %s",
					   event->event.name, what);
	}
	if (can_do_without(f))
		return hwp_fail_cause(f->err, -EBUSY, f->tagging->busy);
	fd = hwp_cpus_online(f->live->stream->ctx, &online, f->err);
	if (fd < 0)
		return fd;
	fd = open_trial(f, (struct hwp_place){ -1, hwp_cpuset_next(&online, 0) }, false);
	hwp_sys_close(fd);
	return fd < 0 ? hwp_fail_cause(f->err, -EBUSY, f->tagging->busy)
		      : sample_whole_cpus(f, what);
}

static int try_on_task(const struct fitting *f)
{
	const struct hwp_place self = { 0, -1 };
	struct hwp_live_event *event = f->event;
	int fd = open_trial(f, self, false);
	bool is_starved;

	if (fd == -EACCES && f->has_filter) {
		if (event->may_narrow)
			hwp_live_narrow(event);
		fd = open_trial(f, self, true);
	}
	if (fd == -EINVAL || (fd == -EACCES && kernel_predates_tasks(f)))
		return meet_lack_of_tasks(f);
	if (fd == -ENOMEM || fd == -EMFILE)
		return hwp_diagnose_open(f->live->stream->ctx, &event->event, &event->attr, self,
					 fd, f->err);
	/* The open itself meets any other refusal, and explains it. */
	if (fd < 0)
		return 0;
	is_starved = gets_no_turn(fd, can_do_without(f) ? 0 : LONGEST_TURNS_NS);
	hwp_sys_close(fd);
	return is_starved ? meet_rival(f) : 0;
}

static int filter_privilege(const struct fitting *f)
{
	struct hwp_live_event *event = f->event;
	struct hwp_attr *attr = &event->attr;

	if (f->is_handed_over &&
	    (!attr->precise_ip || (event->event.precise_max && !f->has_filter)))
		return 0;
	event->may_narrow = false;
	attr->exclude_hv = 0;
	if (!attr->exclude_kernel && !attr->exclude_user)
		return 0;
	if (!f->has_filter)
		return hwp_fail_cause(f->err, -EOPNOTSUPP, f->tagging->no_filter);
	event->counts_excluded = true;
	return hwp_pmu_set(&f->pmu, f->tagging->filter_field, 1, attr, f->err);
}

int hwp_live_fit_to_tagging(struct hwp_live *live, struct hwp_live_event *event,
			    struct hwpmu_error *err)
{
	struct fitting fitting = { .live = live, .event = event, .err = err };
	int rc = find_unit(&fitting);

	if (rc <= 0)
		return rc;
	event->may_starve = fitting.is_handed_over;
	rc = hwp_target_is_task(&live->target) ? try_on_task(&fitting) : 0;
	return rc < 0 ? rc : filter_privilege(&fitting);
}
