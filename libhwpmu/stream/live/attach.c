/* Opening the attachments that cover the target. */
#include "diagnose/open.h"
#include "stream/live/state.h"

static int open_thread_attachment(struct hwp_live *live, int tid, int cpu, struct hwpmu_error *err)
{
	int rc = hwp_attachment_open(live, (struct hwp_place){ tid, cpu }, err);

	return rc == -ESRCH ? 0 : rc;
}

static int open_tally(struct hwp_live *live, uint32_t index, int tid, struct hwpmu_error *err)
{
	const struct hwp_live_event *event = &live->events[index];
	bool counts = live->tallies_count_events;
	struct hwp_attr attr = {
		.type = counts ? event->attr.type : HWP_TYPE_SOFTWARE,
		.config = counts ? event->attr.config : HWP_SW_DUMMY,
		.read_format = HWP_FORMAT_TIME_ENABLED | HWP_FORMAT_TIME_RUNNING,
		.disabled = 1,
		.inherit = 1,
		.inherit_thread = live->kernel.inherit_thread &&
				  !(live->target.flags & HWPMU_TARGET_CHILDREN),
		.enable_on_exec = (live->target.flags & HWPMU_TARGET_ON_EXEC) != 0,
		.exclude_user = counts && event->attr.exclude_user,
		.exclude_kernel = !counts || event->attr.exclude_kernel,
		.exclude_hv = !counts || event->attr.exclude_hv,
	};
	struct hwp_place place = { tid, -1 };
	struct hwp_tally tally = {
		hwp_hold_event(hwp_perf_open(live->stream->ctx, &attr, place, -1)), index
	};

	if (tally.held.fd == -ESRCH)
		return 0;
	if (tally.held.fd < 0)
		return hwp_diagnose_open(live->stream->ctx, &event->event, &attr, place,
					 tally.held.fd, err);
	if (!HWP_PUSH(&live->tallies, tally)) {
		hwp_held_close(&tally.held);
		return hwp_fail_memory(err);
	}
	live->stream->info.descriptors++;
	return 0;
}

static void close_tallies(void *user)
{
	struct hwp_live *live = user;

	for (size_t i = 0; i < live->tallies.count; i++)
		hwp_held_close(&live->tallies.items[i].held);
	live->stream->info.descriptors -= (uint32_t)live->tallies.count;
	live->tallies.count = 0;
}

static int open_tallies(const struct hwp_ids *threads, void *user, struct hwpmu_error *err)
{
	struct hwp_live *live = user;
	int rc = 0;

	for (uint32_t event = 0; rc == 0 && event < live->event_count; event++) {
		if (!hwp_live_event_samples(&live->events[event]))
			continue;
		for (size_t i = 0; rc == 0 && i < threads->count; i++)
			rc = open_tally(live, event, threads->items[i], err);
		if (!live->tallies_count_events)
			break;
	}
	return rc;
}

static void close_attachments(void *user)
{
	struct hwp_live *live = user;

	while (live->attachments.count)
		hwp_attachment_close(live, live->attachments.count - 1, false);
}

static int open_on_each_cpu(const struct hwp_ids *threads, void *user, struct hwpmu_error *err)
{
	struct hwp_live *live = user;
	int rc = 0;

	for (size_t i = 0; i < threads->count; i++)
		HWP_FOR_EACH_CPU(cpu, &live->cpus)
			if ((rc = open_thread_attachment(live, threads->items[i], cpu, err)) < 0)
				return rc;
	return rc;
}

static int open_each_thread(struct hwp_live *live, const struct hwp_ids *threads,
			    struct hwpmu_error *err)
{
	for (size_t i = 0; i < threads->count; i++) {
		struct hwpmu_error why;

		if (open_thread_attachment(live, threads->items[i], -1, &why) == 0)
			continue;
		if (live->takes_what_fits && live->ring_was_refused && live->attachments.count)
			return hwp_live_postpone_thread(live, &why, err);
		return hwp_error_copy(err, &why);
	}
	return 0;
}

static int attach_per_thread(struct hwp_live *live, struct hwpmu_error *err)
{
	const struct hwp_thread_attacher tallies = { open_tallies, close_tallies, live,
						     .awaits_clones = true };
	struct hwp_ids threads = { 0 };
	int rc = hwp_target_threads(live->stream->ctx, &live->target, &threads, err);

	if (rc >= 0)
		rc = open_each_thread(live, &threads, err);
	HWP_ARRAY_FREE(&threads);
	/* After the attachments, which settle the privilege that the tallies must match. */
	if (rc == 0)
		rc = hwp_attach_threads(live->stream->ctx, &live->target, &tallies, err);
	live->tallies_are_exact =
		rc == 1 && live->tallies_count_events && live->kernel.inherit_thread;
	return HWP_MIN(rc, 0);
}

static bool has_group(const struct hwp_live *live)
{
	for (size_t i = 0; i < live->event_count; i++)
		if (live->events[i].event.joins_group)
			return true;
	return false;
}

static int attach_inherited(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_thread_attacher attachments = { open_on_each_cpu, close_attachments, live,
						   .awaits_clones = true };
	int rc = hwp_attach_threads(live->stream->ctx, &live->target, &attachments, err);

	/* The other way would miss every short thread, and this at most one that is on its way. */
	if (rc == 0) {
		close_attachments(live);
		attachments.awaits_clones = false;
		rc = hwp_attach_threads(live->stream->ctx, &live->target, &attachments, err);
		live->may_miss_a_thread = rc > 0;
	}
	if (rc != 0 && !(hwp_may_be_thread_race(rc) && has_group(live)))
		return HWP_MIN(rc, 0);
	/* Threads came too fast to be sure of each, and the other way can tell what it misses. */
	close_attachments(live);
	live->opts.flags |= HWPMU_LIVE_PER_THREAD;
	rc = hwp_live_plan(live, err);
	if (rc < 0)
		return rc;
	hwp_live_fit_attrs(live);
	return attach_per_thread(live, err);
}

static int attach_per_cpu(struct hwp_live *live, struct hwpmu_error *err)
{
	int cgroup_fd = live->target.cgroup_fd;

	HWP_FOR_EACH_CPU(cpu, &live->cpus) {
		int rc = hwp_attachment_open(
			live, (struct hwp_place){ cgroup_fd, cpu, cgroup_fd >= 0 }, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static int attach_once(struct hwp_live *live, struct hwpmu_error *err)
{
	switch (live->attach) {
	case HWPMU_ATTACH_THREAD:
		return hwp_attachment_open(live, (struct hwp_place){ live->target.tid, -1 }, err);
	case HWPMU_ATTACH_INHERITED:
		return attach_inherited(live, err);
	case HWPMU_ATTACH_PER_THREAD:
		return attach_per_thread(live, err);
	default:
		return attach_per_cpu(live, err);
	}
}

static int check_each_event_opened(const struct hwp_live *live, struct hwpmu_error *err)
{
	bool any_samples = false;

	if (!live->attachments.count)
		return hwp_fail_system(err, -ESRCH, "process %d has exited", live->target.pid);
	for (size_t i = 0; i < live->event_count; i++)
		any_samples |=
			live->events[i].has_opened && hwp_live_event_samples(&live->events[i]);
	if (!any_samples)
		return hwp_fail(err, -ENODEV, HWPMU_REASON_NOT_FOUND,
				"%s exists on none of the target's CPUs",
				live->events[0].event.name);
	return 0;
}

/* After a refused ring; false if nothing is left to give up. */
static bool ask_for_less(struct hwp_live *live)
{
	if (!live->ring_was_refused || live->takes_what_fits)
		return false;
	if (hwp_live_shrink_rings(live) || hwp_live_drop_copier(live))
		return true;
	live->takes_what_fits = live->attach == HWPMU_ATTACH_PER_THREAD;
	return live->takes_what_fits;
}

/* A task's events outlast their CPU's absence, and those of a whole CPU do not. */
static void watch_cpus(struct hwp_live *live)
{
	unsigned changes = live->has_listed_cpus ? 0 : HWP_CPU_ARRIVED;

	if (live->attach == HWPMU_ATTACH_PER_CPU)
		changes |= HWP_CPU_LEFT;
	if (live->attach == HWPMU_ATTACH_PER_CPU || live->attach == HWPMU_ATTACH_INHERITED)
		hwp_cpu_watch_begin(live->stream->ctx, &live->cpu_watch, &live->cpus, changes);
}

int hwp_live_attach(struct hwp_live *live, bool is_on_own_thread, struct hwpmu_error *err)
{
	struct hwpmu_error failure;
	int rc;

	hwp_live_fit_attrs(live);
	while ((rc = attach_once(live, &failure)) < 0 && ask_for_less(live))
		hwp_live_detach(live, false);
	if (rc < 0)
		return hwp_error_copy(err, &failure);
	hwp_listeners_open(live);
	watch_cpus(live);
	hwp_live_prime_pebs(live, is_on_own_thread);
	/* Only the first threads wait for the exec. */
	for (size_t i = 0; i < live->event_count; i++)
		live->events[i].attr.enable_on_exec = 0;
	return check_each_event_opened(live, err);
}

void hwp_live_detach(struct hwp_live *live, bool inherited)
{
	while (live->attachments.count)
		hwp_attachment_close(live, live->attachments.count - 1, inherited);
	close_tallies(live);
}
