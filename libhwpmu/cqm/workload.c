/* A target's life in a monitor: sharing, getting and giving up an id, and being sampled. */
#include <string.h>

#include "cqm/monitor.h"

/* How long a freed id may take to come back before others are freed in its place. */
#define PATIENCE_NS (3000 * HWP_CQM_MILLISECOND)

static const struct hwp_cqm_target *target_of(const struct hwp_turn *turn)
{
	return &((const struct hwp_cqm_workload *)turn)->target;
}

static bool is_inherited(const struct hwpmu_cqm_monitor *monitor)
{
	return !hwp_owner_is_caller(&monitor->owner);
}

static bool add_new_domains(const struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_series *series)
{
	/* A domain that comes online later has had traffic that we did not see. */
	bool late = series->domains.count > 0;
	struct hwp_cqm_domain_series domain = { .traffic = { { .dropped = late },
							     { .dropped = late } } };

	while (series->domains.count < monitor->backend->domain_count)
		if (!HWP_PUSH(&series->domains, domain))
			return false;
	return true;
}

static bool is_warming(const struct hwpmu_cqm_monitor *monitor,
		       const struct hwp_cqm_workload *workload, uint64_t now)
{
	return workload->takes_turns &&
	       hwp_turn_trust(&monitor->turns, &workload->turn, now) == HWP_TURN_WARMING;
}

void hwp_cqm_check_crowding(struct hwpmu_cqm_monitor *monitor)
{
	struct hwp_cqm_backend *backend = monitor->backend;

	monitor->crowded = backend->ops->is_crowded && backend->ops->is_crowded(backend);
	for (size_t i = 0; monitor->crowded && i < monitor->workloads.count; i++)
		monitor->workloads.items[i]->doubts |= HWP_CQM_SAMPLE_CROWDED;
}

/* Takes over what the slot has found out about its members; with `asked`, they changed just now. */
static void note_members(struct hwp_cqm_workload *workload, bool asked)
{
	struct hwp_cqm_slot *slot = workload->slot;

	if (slot->missed || slot->had_brief_absentees || (slot->had_absentees && !asked))
		workload->doubts |= HWP_CQM_SAMPLE_ABSENTEES;
	if (slot->had_brief_strays || (slot->had_strays && !asked)) {
		workload->doubts |= HWP_CQM_SAMPLE_STRAYS;
		workload->has_strays_lines = true;
	}
	if (slot->was_unwatched)
		workload->doubts |= HWP_CQM_SAMPLE_UNWATCHED;
	workload->lacks_lines |= slot->lacks_lines || slot->missed || slot->had_brief_absentees ||
				 slot->was_unwatched;
	slot->had_absentees = slot->had_strays = false;
	slot->had_brief_absentees = slot->had_brief_strays = slot->was_unwatched = false;
}

static int take_sample(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
		       uint32_t flags, struct hwpmu_error *err)
{
	struct hwp_cqm_backend *backend = monitor->backend;
	size_t counts = (size_t)backend->domain_count * HWP_CQM_EVENTS;
	uint64_t now = hwp_sys_now();
	int rc;

	if (!add_new_domains(monitor, &workload->series) || !HWP_RESERVE(&monitor->counts, counts))
		return hwp_fail_memory(err);
	workload->sample_time = now;
	if (!workload->slot)
		return 0;
	memset(monitor->counts.items, 0, counts * sizeof(*monitor->counts.items));
	rc = backend->ops->sample(backend, workload->slot, monitor->counts.items, err);
	if (rc < 0)
		return rc;
	if (workload->restarts != workload->slot->restarts)
		flags |= HWP_CQM_SAMPLE_RESTARTED;
	if (is_warming(monitor, workload, now))
		flags |= HWP_CQM_SAMPLE_WARMING;
	workload->restarts = workload->slot->restarts;
	note_members(workload, false);
	hwp_cqm_series_record(&workload->series, monitor->counts.items, flags | workload->doubts,
			      now);
	/* What holds now also holds at the start of the next interval. */
	workload->doubts = (monitor->crowded ? HWP_CQM_SAMPLE_CROWDED : 0) |
			   (workload->slot->missed ? HWP_CQM_SAMPLE_ABSENTEES : 0);
	return 0;
}

int hwp_cqm_workload_sample(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
			    struct hwpmu_error *err)
{
	return take_sample(monitor, workload, 0, err);
}

static void detach(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload)
{
	if (workload->slot)
		monitor->backend->ops->detach(monitor->backend, workload->slot,
					      is_inherited(monitor));
	workload->slot = NULL;
	hwp_cqm_series_pause(&workload->series);
}

static int attach(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
		  struct hwpmu_error *err)
{
	struct hwp_cqm_backend *backend = monitor->backend;
	int rc = backend->ops->attach(backend, &workload->target, &workload->slot, err);
	/* The module's ids come and go out of sight, so its first value says nothing of residue. */
	uint32_t flags = backend->rotates ? 0 : HWP_CQM_SAMPLE_FIRST;

	if (rc < 0) {
		workload->slot = NULL;
		return rc;
	}
	workload->unsure_of_members = false;
	note_members(workload, true);
	if (!monitor->crowded)
		hwp_cqm_check_crowding(monitor);
	workload->doubts |= monitor->crowded ? HWP_CQM_SAMPLE_CROWDED : 0;
	rc = take_sample(monitor, workload, flags | HWP_CQM_SAMPLE_WARMING, err);
	if (rc < 0)
		detach(monitor, workload);
	return rc;
}

/* On Arm one control group may have no id while others do: it must not block the queue for ever. */
static bool has_waited_too_long(struct hwp_cqm_workload *workload, int code)
{
	uint64_t now = hwp_sys_now();

	if (code == -ENOSPC && !workload->refused_since)
		workload->refused_since = now;
	if (code == -ENOSPC && now - workload->refused_since <= 3 * PATIENCE_NS)
		return false;
	workload->refused_since = 0;
	return code == -ENOSPC;
}

static enum hwp_turn_grant acquire(void *owner, struct hwp_turn *turn)
{
	struct hwp_cqm_workload *workload = (struct hwp_cqm_workload *)turn;
	struct hwpmu_cqm_monitor *monitor = owner;
	int rc = attach(monitor, workload, &monitor->refusal);

	if (has_waited_too_long(workload, rc))
		return HWP_TURN_FAILED;
	if (rc >= 0)
		return HWP_TURN_GRANTED;
	if (hwp_cqm_lacks_id(rc))
		return HWP_TURN_NO_ID;
	if (!monitor->failure.code)
		monitor->failure = monitor->refusal;
	return HWP_TURN_FAILED;
}

static void release(void *owner, struct hwp_turn *turn)
{
	struct hwp_cqm_workload *workload = (struct hwp_cqm_workload *)turn;

	/* If the last sample fails, the one before it stands, with its own age. */
	if (workload->handles)
		take_sample(owner, workload, 0, NULL);
	detach(owner, workload);
}

static bool same(void *owner, const struct hwp_turn *a, const struct hwp_turn *b)
{
	(void)owner;
	return hwp_cqm_target_same(target_of(a), target_of(b));
}

static bool intersect(void *owner, const struct hwp_turn *a, const struct hwp_turn *b)
{
	(void)owner;
	return hwp_cqm_target_intersects(target_of(a), target_of(b));
}

static bool contains(void *owner, const struct hwp_turn *cgroup, const struct hwp_turn *inner)
{
	(void)owner;
	return hwp_cqm_target_contains(target_of(cgroup), target_of(inner));
}

void hwp_cqm_turns_init(struct hwpmu_cqm_monitor *monitor)
{
	static const struct hwp_turn_ops ops = { .same = same,
						 .intersect = intersect,
						 .contains = contains,
						 .acquire = acquire,
						 .release = release };
	const struct hwpmu_cqm_monitor_opts *opts = &monitor->opts;
	struct hwp_turn_policy policy = {
		.budget = monitor->backend->id_budget,
		.steal_limit = monitor->backend->id_budget,
		.slice =
			hwp_cqm_rotates(monitor) ? opts->turn_ms * HWP_CQM_MILLISECOND : UINT64_MAX,
		.warmup = opts->warmup_ms * HWP_CQM_MILLISECOND,
		.patience = PATIENCE_NS,
	};

	hwp_turns_init(&monitor->turns, &ops, monitor, &policy);
}

int hwp_cqm_workload_check_overlap(const struct hwpmu_cqm_monitor *monitor,
				   const struct hwp_cqm_workload *workload, struct hwpmu_error *err)
{
	const struct hwp_turn *rival = hwp_turns_find_conflict(&monitor->turns, &workload->turn);

	for (size_t i = 0; rival && i < monitor->handles.count; i++) {
		const struct hwpmu_cqm *group = monitor->handles.items[i];

		if (&group->workload->turn != rival)
			continue;
		hwp_error_set(err, -EBUSY, HWPMU_REASON_CONFLICT,
			      "the target overlaps the open group \"%s\", and a thread counts in "
			      "only one group at a time",
			      group->name);
		hwp_remedy(err, "close that group, or turn rotation on so that they take turns");
		return -EBUSY;
	}
	return 0;
}

static int explain_refusal(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
			   enum hwp_turn_grant grant, struct hwpmu_error *err)
{
	int rc = hwp_cqm_workload_check_overlap(monitor, workload, err);

	if (rc < 0)
		return rc;
	if (grant == HWP_TURN_OVER_BUDGET)
		return hwp_cqm_over_budget(monitor->backend, err);
	if (monitor->refusal.code)
		return hwp_error_copy(err, &monitor->refusal);
	return hwp_fail(err, -EBUSY, HWPMU_REASON_CONFLICT,
			"the target overlaps an open group that is waiting for an id");
}

static int join_turns(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
		      struct hwpmu_error *err)
{
	static const enum hwp_turn_kind kinds[] = { [HWP_CQM_TASKS] = HWP_TURN_TASKS,
						    [HWP_CQM_CGROUP] = HWP_TURN_CGROUP,
						    [HWP_CQM_CPUS] = HWP_TURN_CPUS,
						    [HWP_CQM_MACHINE] = HWP_TURN_MACHINE };
	uint64_t now = hwp_sys_now();
	enum hwp_turn_grant grant;

	workload->takes_turns = true;
	workload->turn.kind = kinds[workload->target.kind];
	monitor->refusal.code = 0;
	grant = hwp_turns_join(&monitor->turns, &workload->turn, now);
	if (hwp_cqm_rotates(monitor))
		return grant == HWP_TURN_FAILED ? hwp_error_copy(err, &monitor->refusal) : 0;
	/* Without rotation, a group waits only because its members moved into another's. */
	if (grant == HWP_TURN_QUEUED)
		hwp_turns_tick(&monitor->turns, now);
	return workload->slot ? 0 : explain_refusal(monitor, workload, grant, err);
}

static void free_workload(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload)
{
	if (workload->takes_turns)
		hwp_turns_leave(&monitor->turns, &workload->turn);
	detach(monitor, workload);
	hwp_cqm_target_free(&workload->target);
	HWP_ARRAY_FREE(&workload->series.domains);
	hwp_free(workload);
}

static int start(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
		 struct hwpmu_error *err)
{
	enum hwp_cqm_kind kind = workload->target.kind;
	int rc;

	if (!HWP_RESERVE(&monitor->workloads, monitor->workloads.count + 1) ||
	    !add_new_domains(monitor, &workload->series))
		return hwp_fail_memory(err);
	workload->series.borrowed = kind == HWP_CQM_EXISTING || kind == HWP_CQM_MACHINE;
	workload->sample_time = hwp_sys_now();
	if (kind == HWP_CQM_EXISTING || (hwp_cqm_rotates(monitor) && monitor->backend->rotates))
		rc = attach(monitor, workload, err);
	else
		rc = join_turns(monitor, workload, err);
	if (rc >= 0)
		monitor->workloads.items[monitor->workloads.count++] = workload;
	return rc;
}

static struct hwp_cqm_workload *find_same(const struct hwpmu_cqm_monitor *monitor,
					  const struct hwp_cqm_target *target)
{
	for (size_t i = 0; i < monitor->workloads.count; i++)
		if (hwp_cqm_target_same(&monitor->workloads.items[i]->target, target))
			return monitor->workloads.items[i];
	return NULL;
}

/* The new handle starts from this sample, so whatever went wrong before is not its concern. */
static int share(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
		 struct hwpmu_error *err)
{
	hwp_cqm_catch_up(monitor, &workload, 1);
	return take_sample(monitor, workload, 0, err);
}

int hwp_cqm_workload_get(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts,
			 struct hwp_cqm_workload **out, struct hwpmu_error *err)
{
	struct hwp_cqm_workload *fresh = hwp_calloc(1, sizeof(*fresh));
	struct hwp_cqm_workload *shared = NULL;
	int rc;

	if (!fresh)
		return hwp_fail_memory(err);
	rc = hwp_cqm_target_init(&fresh->target, monitor->ctx, opts, err);
	if (rc >= 0)
		shared = find_same(monitor, &fresh->target);
	if (rc >= 0)
		rc = shared ? share(monitor, shared, err) : start(monitor, fresh, err);
	if (rc < 0 || shared)
		free_workload(monitor, fresh);
	if (rc < 0)
		return rc;
	*out = shared ? shared : fresh;
	(*out)->target.take |= (opts->flags & HWPMU_CQM_TAKE) != 0;
	(*out)->handles++;
	return 0;
}

void hwp_cqm_workload_put(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload)
{
	size_t index = 0;

	if (--workload->handles)
		return;
	while (monitor->workloads.items[index] != workload)
		index++;
	monitor->workloads.items[index] = monitor->workloads.items[--monitor->workloads.count];
	free_workload(monitor, workload);
}

int hwp_cqm_workload_follow(struct hwpmu_cqm_monitor *monitor, struct hwp_cqm_workload *workload,
			    bool asked, struct hwpmu_error *err)
{
	struct hwp_cqm_backend *backend = monitor->backend;
	int rc = 0;

	/* Tasks can wander into a monitored cgroup; it is they who then give way, not the cgroup.
	 */
	if (workload->takes_turns && workload->target.kind != HWP_CQM_CGROUP)
		hwp_turns_recheck(&monitor->turns, &workload->turn, hwp_sys_now());
	if (workload->slot) {
		rc = backend->ops->follow(backend, workload->slot, &workload->target, err);
		note_members(workload, asked);
	}
	workload->unsure_of_members = rc < 0;
	workload->doubts |= rc < 0 ? HWP_CQM_SAMPLE_ABSENTEES : 0;
	return rc;
}

static void stand_in_turns(const struct hwpmu_cqm_monitor *monitor,
			   const struct hwp_cqm_workload *workload,
			   struct hwp_cqm_standing *standing)
{
	const struct hwp_turn *turn = &workload->turn;
	uint64_t now = standing->now;
	uint64_t held = hwp_turn_time_held(turn, now);

	standing->warming = is_warming(monitor, workload, now);
	standing->has_waited = turn->grants > 1 || held < now - turn->joined;
	if (!standing->has_waited)
		return;
	standing->best = HWPMU_STATUS_ESTIMATED;
	if (now > turn->joined)
		standing->coverage = (double)held / (double)(now - turn->joined);
}

struct hwp_cqm_standing hwp_cqm_workload_standing(const struct hwpmu_cqm_monitor *monitor,
						  const struct hwp_cqm_workload *workload)
{
	const struct hwp_cqm_slot *slot = workload->slot;
	struct hwp_cqm_standing standing = {
		.now = workload->sample_time,
		.coverage = 1,
		.best = HWPMU_STATUS_EXACT,
		.scope = workload->target.scope,
		.value_flags = monitor->backend->simulated ? HWPMU_VALUE_SIMULATED : 0,
		.notes = workload->target.gone ? HWPMU_CQM_NOTE_GONE : 0,
		.waiting = !slot,
		.lacks_lines = workload->lacks_lines,
		.has_strays_lines = workload->has_strays_lines,
	};

	if (workload->takes_turns)
		stand_in_turns(monitor, workload, &standing);
	if (!slot) {
		standing.notes |= HWPMU_CQM_NOTE_WAITING;
		return standing;
	}
	standing.members = slot->members;
	standing.missed = slot->missed;
	/* The lines of a folder that has been removed are in no count. */
	standing.lacks_lines |= slot->restarts && workload->target.kind != HWP_CQM_EXISTING;
	if (slot->missed || workload->unsure_of_members) {
		standing.best = HWPMU_STATUS_PARTIAL;
		standing.notes |= HWPMU_CQM_NOTE_MEMBERS;
	}
	return standing;
}
