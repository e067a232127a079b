/* Opening a list of events on a target. */
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/opts.h"
#include "counter/planned.h"
#include "diagnose/unit.h"
#include "event/target.h"
#include "os/cpu.h"
#include "os/timer_event.h"

/* Software events outside braces share groups of this size, since they never compete. */
#define MAX_POOLED 64
#define USUAL_EVENTS                                              \
	"task-clock,context-switches,cpu-migrations,page-faults," \
	"cycles,instructions,branches,branch-misses"
#define KNOWN_FLAGS \
	(HWPMU_COUNTERS_NO_RDPMC | HWPMU_COUNTERS_SKIP_REFUSED | HWPMU_COUNTERS_USUAL_METRICS)

struct opener {
	struct hwpmu_counters *counters;
	struct hwp_events events;
	struct hwp_metric_plan plan;
	struct hwp_target target;
	struct hwp_cpuset online; /* read only if an event needs it */
	size_t first_part; /* of the place that is being opened */
	bool may_rdpmc;
	bool skips_refused;
	bool keeps_apart; /* software events outside braces */
};

static bool is_pooled(const struct hwp_event *event)
{
	return hwp_event_is_software(event) && !event->in_braces && !event->attr.pinned &&
	       !event->attr.exclusive;
}

static bool is_on_core_pmu(const struct hwp_event *event)
{
	uint32_t type = event->attr.type;

	return event->has_cpus || type == HWP_TYPE_HARDWARE || type == HWP_TYPE_HW_CACHE ||
	       type == HWP_TYPE_RAW;
}

static bool belongs_at(const struct hwp_event *event, int cpu)
{
	return cpu < 0 || !(event->is_shared || event->has_cpus) ||
	       hwp_cpuset_has(&event->cpus, cpu);
}

/* The events of one place share a part, so that it has its own value of each metric. */
static int find_part(const struct opener *opener, const struct hwpmu_label *labels, size_t count)
{
	for (size_t i = opener->first_part;
	     opener->events.has_metrics && i < opener->counters->parts.count; i++) {
		const struct hwp_part *part = &opener->counters->parts.items[i];

		if (part->label_count == count &&
		    (!count || strcmp(part->labels[count - 1].value, labels[count - 1].value) == 0))
			return (int)i;
	}
	return -1;
}

static int add_part(struct opener *opener, const struct hwp_event *event, struct hwp_place place,
		    struct hwpmu_error *err)
{
	enum hwpmu_scope scope = opener->target.scope;
	struct hwpmu_label labels[HWP_MAX_PART_LABELS];
	size_t count = 0;
	char number[16];
	int found;

	if (scope != HWPMU_SCOPE_THREAD) {
		bool is_thread = scope == HWPMU_SCOPE_PROCESS;

		snprintf(number, sizeof(number), "%d", is_thread ? place.pid : place.cpu);
		labels[count++] = (struct hwpmu_label){ is_thread ? "thread" : "cpu", number };
	}
	if (scope == HWPMU_SCOPE_PROCESS) {
		labels[count++] = (struct hwpmu_label){ "includes", "later threads" };
		scope = HWPMU_SCOPE_THREAD;
	} else if (scope == HWPMU_SCOPE_MACHINE) {
		scope = event->is_shared ? HWPMU_SCOPE_UNIT : HWPMU_SCOPE_CPUS;
	}
	if (event->is_shared || event->has_instances)
		labels[count++] = (struct hwpmu_label){ "pmu", event->pmu };
	found = find_part(opener, labels, count);
	return found >= 0 ? found
			  : hwp_counters_add_part(opener->counters, labels, count, scope, err);
}

static bool is_on_every_cpu(const struct opener *opener, const struct hwp_event *event)
{
	HWP_FOR_EACH_CPU(cpu, &opener->online)
		if (!hwp_cpuset_has(&event->cpus, cpu))
			return false;
	return true;
}

/* Ties a task's event on one PMU of a hybrid CPU to the same event on the others. */
static void join_peers(struct opener *opener, const struct hwp_event *event, size_t first)
{
	struct hwp_member *members = opener->counters->members.items;
	size_t added = opener->counters->members.count - 1;

	members[added].misses_cores = !event->has_instances && !is_on_every_cpu(opener, event);
	for (size_t i = first; i < added; i++) {
		if (members[i].total != members[added].total)
			continue;
		members[added].peer = members[i].peer;
		members[i].peer = added;
		opener->counters->has_peers = true;
		return;
	}
}

/* Whether the failure is this event's own, so that the others may do without it. */
static bool may_skip(const struct opener *opener, int code, bool joins)
{
	bool may_be_race = joins && opener->target.scope == HWPMU_SCOPE_PROCESS &&
			   hwp_may_be_thread_race(code);

	return opener->skips_refused && code != -ESRCH && !hwp_is_shortage(code) && !may_be_race;
}

static int keep_refusal(struct hwp_total *total, const struct hwpmu_error *failure,
			struct hwpmu_error *err)
{
	total->refusal = hwp_malloc(sizeof(*failure));
	if (!total->refusal)
		return hwp_fail_memory(err);
	*total->refusal = *failure;
	return 0;
}

/* Returns 1 if the event is now the last member, and 0 if it is left out. */
static int add_event(struct opener *opener, const struct hwp_event *event, struct hwp_place place,
		     bool joins, struct hwpmu_error *err)
{
	const struct hwp_target *target = &opener->target;
	struct hwp_total *total = &opener->counters->totals.items[event->item];
	struct hwpmu_error failure;
	struct hwp_count count = { .event = event,
				   .place = place,
				   .total = (int)event->item,
				   .joins_group = joins,
				   .inherit = target->scope == HWPMU_SCOPE_PROCESS,
				   .inherit_processes = target->flags & HWPMU_TARGET_CHILDREN,
				   .on_exec = target->flags & HWPMU_TARGET_ON_EXEC };
	int rc;

	if (total->refusal)
		return 0;
	count.part = add_part(opener, event, place, err);
	if (count.part < 0)
		return count.part;
	rc = hwp_counters_add_event(opener->counters, &count, &failure);
	if (rc >= 0)
		return 1;
	return may_skip(opener, rc, joins) ? keep_refusal(total, &failure, err)
					   : hwp_error_copy(err, &failure);
}

static int add_pooled(struct opener *opener, struct hwp_place place, struct hwpmu_error *err)
{
	size_t pooled = 0;
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < opener->events.count; i++) {
		const struct hwp_event *event = &opener->events.items[i];

		if (!is_pooled(event))
			continue;
		rc = add_event(opener, event, place,
			       pooled % MAX_POOLED != 0 && !opener->keeps_apart, err);
		pooled += rc > 0;
	}
	return rc;
}

static int open_at(struct opener *opener, struct hwp_place place, struct hwpmu_error *err)
{
	size_t first = opener->counters->members.count,
	       first_group = opener->counters->groups.count;
	bool has_leader = false;
	int rc;

	opener->first_part = opener->counters->parts.count;
	rc = add_pooled(opener, place, err);
	for (size_t i = 0; rc >= 0 && i < opener->events.count; i++) {
		const struct hwp_event *event = &opener->events.items[i];

		has_leader &= event->joins_group;
		if (is_pooled(event) || !belongs_at(event, place.cpu))
			continue;
		rc = add_event(opener, event, place, has_leader, err);
		if (rc <= 0)
			continue;
		has_leader = true;
		opener->counters->members.items[opener->counters->members.count - 1].has_register =
			is_on_core_pmu(event) && !event->needs_leader;
		if (place.cpu < 0 && event->has_cpus)
			join_peers(opener, event, first);
	}
	if (rc >= 0 && place.cpu < 0 && opener->events.has_metrics)
		hwp_counters_join_bundles(opener->counters, first_group);
	return rc < 0 ? rc : 0;
}

static const struct hwpmu_error *first_refusal(const struct hwpmu_counters *counters)
{
	for (size_t i = 0; i < counters->totals.count; i++)
		if (counters->totals.items[i].refusal)
			return counters->totals.items[i].refusal;
	return NULL;
}

static int attach_threads(const struct hwp_ids *threads, void *user, struct hwpmu_error *err)
{
	struct opener *opener = user;
	struct hwpmu_counters *counters = opener->counters;
	struct hwpmu_error failure;

	for (size_t i = 0; i < threads->count; i++) {
		size_t members = counters->members.count, parts = counters->parts.count;
		size_t groups = counters->groups.count;
		int rc = open_at(opener, (struct hwp_place){ threads->items[i], -1 }, &failure);

		if (rc == 0)
			rc = hwp_counters_guard_thread(counters, threads->items[i], groups,
						       &failure);
		if (rc == -ESRCH)
			hwp_counters_cut(counters, members, parts);
		else if (rc < 0)
			return hwp_error_copy(err, &failure);
	}
	if (!counters->members.count && first_refusal(counters))
		return hwp_error_copy(err, first_refusal(counters));
	if (!counters->members.count)
		return hwp_fail(err, -ESRCH, HWPMU_REASON_NOT_FOUND, "process %d has exited",
				opener->target.pid);
	hwp_counters_watch_execs(counters, threads);
	return 0;
}

static void detach_threads(void *user)
{
	struct hwpmu_counters *counters = ((struct opener *)user)->counters;

	hwp_counters_cut(counters, 0, 0);
	hwp_counters_drop_guards(counters);
	counters->inherits_processes = false;
}

static int open_on_process(struct opener *opener, struct hwpmu_error *err)
{
	const struct hwp_thread_attacher attacher = { attach_threads, detach_threads, opener,
						      .awaits_clones = true };
	int rc = hwp_attach_threads(opener->counters->ctx, &opener->target, &attacher, err);

	/* A thread that inherits half a group makes it unreadable, so have no needless groups. */
	if ((rc == 0 || hwp_may_be_thread_race(rc)) && opener->events.count > 1) {
		detach_threads(opener);
		opener->keeps_apart = true;
		rc = hwp_attach_threads(opener->counters->ctx, &opener->target, &attacher, err);
	}
	opener->counters->misses_parts = rc == 0 || opener->target.forbidden;
	return rc;
}

static const struct hwp_event *find_item(const struct hwp_events *events, unsigned item)
{
	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].item == item)
			return &events->items[i];
	return NULL;
}

static int open_on_thread(struct opener *opener, struct hwpmu_error *err)
{
	struct hwpmu_counters *counters = opener->counters;
	int rc = open_at(opener, (struct hwp_place){ opener->target.tid, -1 }, err);

	for (size_t i = 0; rc == 0 && opener->may_rdpmc && i < counters->groups.count; i++) {
		struct hwp_group *group = &counters->groups.items[i];
		bool in_registers = true;

		for (size_t at = 0; at < group->length; at++)
			in_registers &= counters->members.items[group->first + at].has_register;
		if (in_registers && opener->target.tid == hwp_sys_gettid())
			hwp_group_map(
				counters, group,
				&find_item(&opener->events,
					   (unsigned)counters->members.items[group->first].total)
					 ->attr);
	}
	if (rc == 0)
		hwp_counters_watch_execs(counters, &(struct hwp_ids){ &opener->target.tid, 1 });
	return rc;
}

static int open_on_cpus(struct opener *opener, struct hwpmu_error *err)
{
	int cgroup_fd = opener->target.cgroup_fd, rc = 0;

	HWP_FOR_EACH_CPU(cpu, &opener->target.cpus) {
		const struct hwp_place place = { cgroup_fd, cpu, cgroup_fd >= 0 };

		if (place.is_cgroup)
			rc = hwp_counters_keep_cgroup_clock(opener->counters, place, err);
		if (rc == 0)
			rc = open_at(opener, place, err);
		if (rc < 0)
			break;
	}
	return rc;
}

static int refuse_shared(const struct hwp_event *event, enum hwpmu_scope scope,
			 struct hwpmu_error *err)
{
	hwp_error_set(
		err, -EINVAL, HWPMU_REASON_UNSUPPORTED,
		"%s can't be counted with the scope '%s': its PMU, %s, is shared by the whole "
		"machine, and does not know whose work it counts",
		event->name, hwpmu_scope_name(scope), event->pmu);
	hwp_remedy(err, "give the target the scope 'machine'");
	return -EINVAL;
}

static int add_total(struct opener *opener, const struct hwp_event *event, struct hwpmu_error *err)
{
	enum hwpmu_scope scope = opener->target.scope;
	int rc = 0;

	if (event->is_shared && scope != HWPMU_SCOPE_MACHINE)
		return refuse_shared(event, scope, err);
	if (event->has_cpus && hwp_cpuset_next(&opener->online, 0) < 0)
		rc = hwp_cpus_online(opener->counters->ctx, &opener->online, err);
	return rc < 0 ? rc
		      : hwp_counters_add_total(opener->counters, event,
					       event->is_shared ? HWPMU_SCOPE_UNIT : scope, err);
}

static int add_totals(struct opener *opener, struct hwpmu_error *err)
{
	struct hwpmu_counters *counters = opener->counters;
	struct hwp_metric_plan *plan = &opener->plan;
	size_t metrics = 0;
	int rc = 0;

	for (unsigned item = 0; rc >= 0; item++) {
		const struct hwp_event *event = find_item(&opener->events, item);

		if (event)
			rc = add_total(opener, event, err);
		else if (metrics < plan->metrics.count)
			rc = hwp_counters_add_planned(counters, &plan->metrics.items[metrics++],
						      opener->target.scope, err);
		else
			break;
	}
	if (rc >= 0 && metrics)
		counters->hidden_totals = counters->totals.count - plan->named_items;
	return rc;
}

static int add_labels(struct opener *opener, const struct hwpmu_counters_opts *opts,
		      struct hwpmu_error *err)
{
	const struct hwpmu_target *given = &opts->target;
	struct hwpmu_counters *counters = opener->counters;
	int rc = hwp_counters_add_label(counters, "group", opts->name, err);
	char id[16];

	if (rc == 0)
		rc = hwp_counters_add_label(counters, "cgroup", given->cgroup, err);
	if (rc == 0)
		rc = hwp_counters_add_label(counters, "cpus", given->cpus, err);
	if (rc == 0)
		rc = hwp_counters_add_label(counters, "process", given->pids, err);
	if (rc < 0 || !given->id)
		return rc;
	snprintf(id, sizeof(id), "%d", given->id);
	return hwp_counters_add_label(counters, hwpmu_scope_name(opener->target.scope), id, err);
}

/* The times of a whole CPU's events show that it has been offline, but those of a cgroup don't. */
static int watch_cpus(struct opener *opener, bool are_listed, struct hwpmu_error *err)
{
	unsigned changes = opener->target.cgroup_fd >= 0 ? HWP_CPU_LEFT : 0;
	int rc = 0;

	for (size_t i = 0; !are_listed && i < opener->events.count; i++)
		changes |= opener->events.items[i].is_shared ? 0 : HWP_CPU_ARRIVED;
	for (size_t i = 0; rc == 0 && !are_listed && !changes && i < opener->events.count; i++)
		rc = hwp_counters_note_shared(opener->counters, &opener->events.items[i], err);
	hwp_cpu_watch_begin(opener->counters->ctx, &opener->counters->cpu_watch,
			    &opener->target.cpus,
			    opener->counters->shared_pmus.count ? HWP_CPU_ARRIVED : changes);
	return rc;
}

static int open_on_target(struct opener *opener, const struct hwpmu_counters_opts *opts,
			  struct hwpmu_error *err)
{
	const struct hwp_target *target = &opener->target;
	struct hwpmu_counters *counters = opener->counters;
	int rc = add_totals(opener, err);

	if (rc >= 0)
		rc = add_labels(opener, opts, err);
	if (rc >= 0 && !hwp_target_is_task(target))
		rc = watch_cpus(opener, opts->target.cpus, err);
	if (rc < 0)
		return rc;
	counters->pid = target->pid;
	counters->tid = target->tid;
	counters->has_children = target->flags & HWPMU_TARGET_CHILDREN;
	counters->has_more_pids = target->listed.count > 1;
	counters->begins_at_exec = target->flags & HWPMU_TARGET_ON_EXEC;
	if (target->scope == HWPMU_SCOPE_THREAD)
		rc = open_on_thread(opener, err);
	else if (target->scope == HWPMU_SCOPE_PROCESS)
		rc = open_on_process(opener, err);
	else
		rc = open_on_cpus(opener, err);
	if (rc >= 0 && !counters->members.count && first_refusal(counters))
		return hwp_error_copy(err, first_refusal(counters));
	if (rc >= 0 && opener->plan.metrics.count)
		rc = hwp_counters_pass_refusals_on(counters, err);
	return rc < 0 ? rc : hwp_counters_set_tripwire(counters, err);
}

static int parse_events(struct hwpmu_context *ctx, const struct hwpmu_counters_opts *opts,
			struct opener *opener, struct hwpmu_error *err)
{
	struct hwp_events *events = &opener->events;
	bool adds_usual = opts->flags & HWPMU_COUNTERS_USUAL_METRICS;
	int rc, cause = 0;

	events->takes_metrics = true;
	events->has_metrics = adds_usual;
	opener->skips_refused = !opts->events || (opts->flags & HWPMU_COUNTERS_SKIP_REFUSED);
	rc = hwp_events_parse(ctx, opts->events ? opts->events : USUAL_EVENTS, events, err);
	if (rc < 0 && events->missing_pmu[0])
		cause = hwp_diagnose_missing_pmu(ctx, events->missing_pmu, err);
	if (rc == 0 && events->has_metrics)
		rc = hwp_metrics_plan(ctx, events,
				      (opener->skips_refused ? HWP_PLAN_SKIP_LACKING : 0) |
					      (adds_usual ? HWP_PLAN_ADD_USUAL : 0),
				      &opener->plan, err);
	return cause ? cause : rc;
}

static void report_fallbacks(const struct hwpmu_counters *counters)
{
	uint32_t flags = 0;

	for (size_t i = 0; i < counters->members.count; i++)
		flags |= counters->members.items[i].flags;
	if (counters->user_only && (flags & HWPMU_VALUE_USER_ONLY))
		hwp_log(counters->ctx, HWPMU_LOG_WARNING,
			"counting user space only, as this user may not measure the kernel");
	if (counters->inherits_processes)
		hwp_log(counters->ctx, HWPMU_LOG_WARNING,
			"child processes are counted too: following threads alone needs Linux "
			"5.13");
	if (counters->misses_parts)
		hwp_log(counters->ctx, HWPMU_LOG_WARNING,
			"some threads may be missing: they kept starting while the counters were "
			"opened, or their process may not be measured");
}

int hwpmu_counters_open(struct hwpmu_context *ctx, const struct hwpmu_counters_opts *given,
			struct hwpmu_counters **out, struct hwpmu_error *err)
{
	struct opener opener = { .target.cgroup_fd = -1 };
	struct hwpmu_counters_opts opts;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the place for the counters is NULL");
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc >= 0)
		rc = hwp_check_flags("the flags", opts.flags, KNOWN_FLAGS, err);
	if (rc >= 0)
		rc = parse_events(ctx, &opts, &opener, err);
	if (rc >= 0)
		rc = hwp_target_resolve(ctx, &opts.target, &opener.target, err);
	if (rc >= 0)
		rc = hwp_counters_begin(ctx, &opener.counters, err);
	if (rc >= 0) {
		opener.may_rdpmc = !(opts.flags & HWPMU_COUNTERS_NO_RDPMC);
		rc = open_on_target(&opener, &opts, err);
	}
	hwp_target_release(&opener.target);
	HWP_ARRAY_FREE(&opener.events);
	if (opener.plan.cores)
		hwp_metric_plan_free(&opener.plan);
	rc = hwp_counters_finish(opener.counters, rc, out, err);
	if (rc < 0)
		return rc;
	report_fallbacks(*out);
	if ((*out)->begins_at_exec) {
		hwp_clocks_read_accounts(*out);
		hwp_counters_zero(*out, hwp_sys_now());
	}
	return 0;
}
