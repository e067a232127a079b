/*
 * Tasks that exit before any list has shown that they were counted wrongly. A new task inherits its
 * parent's group, so births tell who is counted, and an exit tells whether it was a member.
 */
#include "cqm/resctrl.h"
#include "cqm/task_log.h"
#include "os/proc.h"

static void add(struct hwp_resctrl_slot *slot, struct hwp_id_set *set, int32_t tid)
{
	slot->slot.was_unwatched |= hwp_id_set_add(set, tid) < 0;
}

static void replace(struct hwp_resctrl_slot *slot, struct hwp_id_set *set,
		    const struct hwp_id_set *ids)
{
	set->count = 0;
	slot->slot.was_unwatched |= hwp_id_set_merge(set, ids) < 0;
}

static bool is_named(const struct hwp_resctrl_exits *exits, const struct hwp_task_record *record)
{
	return hwp_id_set_has(&exits->processes, record->pid) ||
	       hwp_id_set_has(&exits->threads, record->tid);
}

static void take_birth(struct hwp_resctrl_slot *slot, const struct hwp_task_record *record)
{
	struct hwp_resctrl_exits *exits = &slot->exits;

	if (hwp_id_set_has(&exits->counted, record->parent_tid)) {
		add(slot, &exits->counted, record->tid);
		add(slot, &exits->born, record->tid);
		slot->slot.had_brief_strays |= !exits->of_cgroup && !is_named(exits, record);
	} else {
		/* Its id may have been a counted task's. */
		hwp_id_set_remove(&exits->counted, record->tid);
		hwp_id_set_remove(&exits->born, record->tid);
	}
}

/* Its id stays: a thread that execs takes its leader's, and a setuid exec shows as an exit. */
static void take_exit(struct hwp_resctrl_slot *slot, const struct hwp_task_record *record)
{
	struct hwp_resctrl_exits *exits = &slot->exits;
	bool was_counted = hwp_id_set_has(&exits->counted, record->tid);
	bool was_member = exits->of_cgroup ? hwp_id_set_remove(&exits->ended_inside, record->tid)
					   : is_named(exits, record);

	slot->slot.had_brief_absentees |= was_member && !was_counted;
	slot->slot.had_brief_strays |= was_counted && !was_member;
}

static void take_record(const struct hwp_task_record *record, void *user)
{
	const struct hwp_resctrl *resctrl = user;

	for (size_t i = 0; i < resctrl->watched.count; i++) {
		struct hwp_resctrl_slot *slot = resctrl->watched.items[i];

		if (!slot->exits.is_logged)
			continue;
		if (record->watcher == slot)
			add(slot, &slot->exits.ended_inside, record->tid);
		else if (!record->watcher)
			(record->is_birth ? take_birth : take_exit)(slot, record);
	}
}

/* There is one log for all slots, so each of them learns from it. */
static void drain(struct hwp_resctrl *resctrl)
{
	bool is_broken = resctrl->task_log && hwp_task_log_is_broken(resctrl->task_log);

	if (is_broken) {
		hwp_task_log_close(resctrl->task_log);
		resctrl->task_log = NULL;
	}
	if (resctrl->task_log && hwp_task_log_drain(resctrl->task_log, take_record, resctrl))
		return;
	for (size_t i = 0; i < resctrl->watched.count; i++) {
		struct hwp_resctrl_slot *slot = resctrl->watched.items[i];

		slot->slot.was_unwatched = true;
		slot->exits.is_logged &= !is_broken;
	}
}

/* A service that restarts gets a new cgroup of the same name. 0 if there is none. */
HWP_NOINLINE static uint64_t cgroup_inode(const struct hwp_cqm_target *target)
{
	struct stat status;

	return target->cgroup_directory && hwp_sys_stat(target->cgroup_directory, &status) == 0
		       ? status.st_ino
		       : 0;
}

static void keep_logged(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			const struct hwp_cqm_target *target)
{
	struct hwp_resctrl_exits *exits = &slot->exits;
	uint64_t inode = cgroup_inode(target);

	if (exits->is_logged && (!inode || inode == exits->cgroup_inode))
		return;
	slot->slot.was_unwatched = true;
	exits->is_logged = false;
	exits->cgroup_inode = inode;
	exits->ended_inside.count = 0;
	if (!resctrl->task_log)
		resctrl->task_log = hwp_task_log_open(resctrl->ctx);
	if (!resctrl->task_log)
		return;
	hwp_task_log_unwatch(resctrl->task_log, slot);
	if (exits->of_cgroup &&
	    !hwp_task_log_watch(resctrl->task_log, target->cgroup_directory, slot))
		return;
	/* An exit from before now would seem to be outside the cgroup. */
	drain(resctrl);
	exits->is_logged = resctrl->task_log;
}

int hwp_resctrl_exits_begin(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			    const struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	struct hwp_proc proc = { 0 };
	int rc;

	if (target->kind == HWP_CQM_CPUS)
		return 0;
	rc = hwp_proc_examine(resctrl->ctx, &proc);
	if (rc < 0 && rc != HWP_NO_PROC)
		return hwp_fail_system(err, rc, "can't look at proc/");
	/* The kernel knows nothing of a made-up machine's tasks. */
	if (proc.is_copy)
		return 0;
	if (!HWP_PUSH(&resctrl->watched, slot))
		return hwp_fail_memory(err);
	slot->exits.has_begun = true;
	slot->exits.of_cgroup = target->kind == HWP_CQM_CGROUP;
	keep_logged(resctrl, slot, target);
	return 0;
}

void hwp_resctrl_exits_check(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			     const struct hwp_cqm_target *target, const struct hwp_id_set *listed)
{
	struct hwp_resctrl_exits *exits = &slot->exits;

	if (!exits->has_begun)
		return;
	slot->slot.was_unwatched |= hwp_id_set_merge(&exits->counted, listed) < 0;
	drain(resctrl);
	keep_logged(resctrl, slot, target);
	/* Whoever else was counted has been moved out, or its exit has just been seen. */
	replace(slot, &exits->counted, listed);
	slot->slot.was_unwatched |= hwp_id_set_merge(&exits->counted, &exits->born) < 0;
	exits->born.count = 0;
	replace(slot, &exits->processes, &target->processes);
	replace(slot, &exits->threads, &target->threads);
}

void hwp_resctrl_exits_end(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot)
{
	struct hwp_resctrl_exits *exits = &slot->exits;

	for (size_t i = resctrl->watched.count; i-- > 0;)
		if (resctrl->watched.items[i] == slot)
			resctrl->watched.items[i] =
				resctrl->watched.items[--resctrl->watched.count];
	if (resctrl->task_log)
		hwp_task_log_unwatch(resctrl->task_log, slot);
	hwp_id_set_free(&exits->counted);
	hwp_id_set_free(&exits->born);
	hwp_id_set_free(&exits->ended_inside);
	hwp_id_set_free(&exits->processes);
	hwp_id_set_free(&exits->threads);
}
