/* Choosing a way to attach that fits the process's limits. */
#include <inttypes.h>

#include "os/cpu.h"
#include "stream/live/state.h"

/* Left to the host even when nothing else fits. */
#define SPARE_DESCRIPTORS 16
/* The stream's own two, and a cgroup's. */
#define FIXED_DESCRIPTORS 3

/* Below this, a faster rate would cut more stacks than it would find. */
#define LEAST_FASTER_COPY_BYTES (8 << 10)

struct tasks {
	uint64_t processes, threads;
};

static void add_attachments(const struct hwp_live *live, int cpu, uint64_t attachments,
			    uint64_t with_rings, struct hwp_cost *cost)
{
	for (size_t i = 0; i < live->event_count; i++) {
		const struct hwp_live_event *event = &live->events[i];

		if (!hwp_live_event_exists_on(event, cpu))
			continue;
		cost->descriptors += attachments;
		if (hwp_live_event_samples(event) || event->companion == HWP_COMPANION_COPIER)
			cost->sample_rings += with_rings;
		cost->tracker_rings += event->is_tracker ? with_rings : 0;
	}
}

static uint64_t tallies_per_thread(const struct hwp_live *live)
{
	uint64_t count = 0;

	for (size_t i = 0; i < live->event_count; i++)
		count += hwp_live_event_samples(&live->events[i]);
	return live->tallies_count_events ? count : 1;
}

static struct hwp_cost cost_of(const struct hwp_live *live, enum hwpmu_attach attach,
			       struct tasks tasks)
{
	struct hwp_cost cost = { .descriptors = FIXED_DESCRIPTORS, .processes = tasks.processes };
	uint64_t threads = tasks.threads;

	if (attach == HWPMU_ATTACH_THREAD) {
		add_attachments(live, -1, 1, 1, &cost);
	} else if (attach == HWPMU_ATTACH_PER_THREAD) {
		/* Locked memory is kept for as many threads again. */
		add_attachments(live, -1, threads, 2 * threads + 2, &cost);
		cost.rings_of_a_thread = cost.sample_rings / (2 * threads + 2);
		cost.descriptors += threads * tallies_per_thread(live);
	} else {
		HWP_FOR_EACH_CPU(cpu, &live->cpus)
			add_attachments(live, cpu, attach == HWPMU_ATTACH_INHERITED ? threads : 1,
					1, &cost);
	}
	return cost;
}

static bool tallies_can_count(const struct hwp_live *live)
{
	/* Hardware has few counters, and a tally would take one from the samples. */
	for (size_t i = 0; i < live->event_count; i++)
		if (hwp_live_event_samples(&live->events[i]) &&
		    live->events[i].attr.type != HWP_TYPE_SOFTWARE &&
		    live->events[i].attr.type != HWP_TYPE_TRACEPOINT)
			return false;
	return !live->cannot_count;
}

/* Inheriting misses nothing, so it is taken whenever it fits comfortably, or is no dearer. */
static enum hwpmu_attach choose_for_process(const struct hwp_live *live, struct tasks tasks,
					    uint64_t comfortable)
{
	struct hwp_cost inherited = cost_of(live, HWPMU_ATTACH_INHERITED, tasks);
	struct hwp_cost per_thread = cost_of(live, HWPMU_ATTACH_PER_THREAD, tasks);
	size_t least = live->least_ring_bytes;

	if ((live->opts.flags & HWPMU_LIVE_PER_THREAD) || !live->kernel.inherited_reads)
		return HWPMU_ATTACH_PER_THREAD;
	if (inherited.descriptors > HWP_MAX(comfortable, per_thread.descriptors))
		return HWPMU_ATTACH_PER_THREAD;
	if (hwp_live_locked_bytes(live, inherited, least) >
	    HWP_MAX(live->lockable, hwp_live_locked_bytes(live, per_thread, least)))
		return HWPMU_ATTACH_PER_THREAD;
	return HWPMU_ATTACH_INHERITED;
}

static int plan_for_process(struct hwp_live *live, uint64_t comfortable, struct tasks *tasks,
			    struct hwpmu_error *err)
{
	struct hwp_ids threads = { 0 };
	int processes = hwp_target_threads(live->stream->ctx, &live->target, &threads, err);

	*tasks = (struct tasks){ (uint64_t)HWP_MAX(processes, 0), threads.count };
	HWP_ARRAY_FREE(&threads);
	if (processes < 0)
		return processes;
	live->attach = choose_for_process(live, *tasks, comfortable);
	return 0;
}

static void use_companions(struct hwp_live *live, enum hwp_companion kind)
{
	for (size_t i = 0; i < live->event_count; i++) {
		struct hwp_live_event *event = &live->events[i];

		if (event->companion == HWP_COMPANION_FASTER)
			event->served->faster = kind == event->companion ? event : NULL;
		else if (event->companion == HWP_COMPANION_COPIER)
			event->served->copier = kind == event->companion ? event : NULL;
	}
}

bool hwp_live_drop_copier(struct hwp_live *live)
{
	bool had_copier = live->events[0].copier;

	if (had_copier)
		use_companions(live, HWP_COMPANION_NONE);
	return had_copier;
}

static bool faster_fits_rings(const struct hwp_live *live)
{
	const struct hwp_live_event *faster = live->events[0].faster;

	if (!faster || !(faster->attr.sample_type & HWPMU_FIELD_USER_STACK))
		return faster;
	return hwp_live_copy_bytes(faster, live->ring_bytes) >=
	       (live->fits_copies ? LEAST_FASTER_COPY_BYTES : faster->attr.sample_stack_user);
}

/* Companions are extras, which never decide the way of attaching. */
static void plan_companions_and_rings(struct hwp_live *live, struct tasks tasks,
				      uint64_t comfortable)
{
	bool wants_faster = live->adapts_rate && live->attach == HWPMU_ATTACH_INHERITED;
	struct hwp_cost cost;

	use_companions(live, wants_faster ? HWP_COMPANION_FASTER : HWP_COMPANION_COPIER);
	cost = cost_of(live, live->attach, tasks);
	hwp_live_size_rings(live, cost);
	if (cost.descriptors <= comfortable && (!wants_faster || faster_fits_rings(live)))
		return;
	use_companions(live, HWP_COMPANION_NONE);
	hwp_live_size_rings(live, cost_of(live, live->attach, tasks));
}

static void plan_standby(struct hwp_live *live, struct tasks tasks, uint64_t comfortable)
{
	for (size_t i = 0; i < live->event_count; i++)
		if (live->events[i].companion == HWP_COMPANION_STANDBY)
			live->events->standby = &live->events[i];
	if (cost_of(live, live->attach, tasks).descriptors > comfortable)
		live->events->standby = NULL;
}

static void use_signallers(struct hwp_live *live, bool are_used)
{
	for (size_t i = 0; i < live->event_count; i++)
		if (live->events[i].companion == HWP_COMPANION_SIGNALLER)
			live->events[i].served->signaller = are_used ? &live->events[i] : NULL;
}

static void plan_signallers(struct hwp_live *live, struct tasks tasks, uint64_t comfortable)
{
	use_signallers(live, true);
	if (!live->events->signaller ||
	    cost_of(live, live->attach, tasks).descriptors <= comfortable)
		return;
	use_signallers(live, false);
	live->stream->why_no_signals = "the limit on open files (ulimit -n) was near";
}

static int refuse_descriptors(const struct hwp_live *live, uint64_t needed, uint64_t threads,
			      uint64_t unused, struct hwpmu_error *err)
{
	uint64_t asked = live->opts.max_descriptors;
	bool by_option = asked && asked == live->descriptor_budget;
	/* A higher limit also leaves the host more to spare. */
	uint64_t with_spare = needed + (asked ? 0 : HWP_MIN(needed, SPARE_DESCRIPTORS));
	bool of_threads =
		live->attach == HWPMU_ATTACH_INHERITED || live->attach == HWPMU_ATTACH_PER_THREAD;

	hwp_error_set(err, -EMFILE, HWPMU_REASON_LIMIT,
		      "sampling %" PRIu64 " %s takes %" PRIu64 " descriptors, and %s %" PRIu64,
		      live->attach == HWPMU_ATTACH_PER_CPU ? hwp_cpuset_count(&live->cpus)
							   : threads,
		      live->attach == HWPMU_ATTACH_PER_CPU ? "CPUs"
		      : of_threads			   ? "threads"
							   : "thread",
		      needed, by_option ? "max_descriptors is" : "this process can spare",
		      live->descriptor_budget);
	hwp_remedy(err, "raise %s by %" PRIu64 ", or sample less",
		   by_option ? "max_descriptors" : "the limit on open files (ulimit -n)",
		   with_spare - (by_option ? asked : unused));
	return -EMFILE;
}

static int choose_way(struct hwp_live *live, struct hwpmu_error *err)
{
	uint64_t unused, comfortable, needed, asked = live->opts.max_descriptors;
	int rc = hwp_descriptors_free(&unused);
	struct tasks tasks = { 1, 1 };

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't count this process's descriptors");
	unused += FIXED_DESCRIPTORS;
	live->descriptor_budget =
		asked ? HWP_MIN(asked, unused) : unused - HWP_MIN(unused / 2, SPARE_DESCRIPTORS);
	comfortable = HWP_MIN(live->descriptor_budget, asked ? asked : unused / 4 * 3);
	live->comfortable_descriptors = comfortable;
	use_companions(live, HWP_COMPANION_NONE);
	live->events->standby = NULL;
	use_signallers(live, false);
	if (live->why_whole_cpus || !hwp_target_is_task(&live->target))
		live->attach = HWPMU_ATTACH_PER_CPU;
	else if (live->target.scope == HWPMU_SCOPE_THREAD)
		live->attach = HWPMU_ATTACH_THREAD;
	else
		rc = plan_for_process(live, comfortable, &tasks, err);
	if (rc == 0 && tasks.processes > 1 &&
	    cost_of(live, live->attach, tasks).descriptors > live->descriptor_budget) {
		live->target.skips_descendants = true;
		rc = plan_for_process(live, comfortable, &tasks, err);
	}
	if (rc < 0)
		return rc;
	needed = cost_of(live, live->attach, tasks).descriptors;
	if (needed > live->descriptor_budget)
		return refuse_descriptors(live, needed, tasks.threads, unused, err);
	plan_companions_and_rings(live, tasks, comfortable);
	plan_standby(live, tasks, comfortable);
	plan_signallers(live, tasks, comfortable);
	return 0;
}

int hwp_live_plan(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_cpuset online;
	int rc = hwp_cpus_online(live->stream->ctx, &online, err);

	if (rc == 0)
		rc = hwp_live_find_ring_limits(live, hwp_cpuset_count(&online), err);
	if (rc < 0)
		return rc;
	live->cpus = hwp_target_is_task(&live->target) ? online : live->target.cpus;
	live->has_listed_cpus = live->opts.target.cpus != NULL;
	live->tallies_count_events = tallies_can_count(live);
	live->stream->description.cpus_online = hwp_cpuset_count(&online);
	HWP_FOR_EACH_CPU(cpu, &online)
		live->stream->description.cpus_possible = (uint32_t)cpu + 1;
	return choose_way(live, err);
}
