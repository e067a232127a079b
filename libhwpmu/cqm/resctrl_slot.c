/* The folders behind one target: making, finding and removing them. */
#include <string.h>
#include <sys/file.h>

#include "core/context.h"
#include "cqm/resctrl.h"

/* The kernel looks at limbo once a second, so a freed id is away for about this long at least. */
#define LIMBO_NS UINT64_C(1000000000)

static uint32_t ids_draining(struct hwp_resctrl *resctrl)
{
	uint64_t now = hwp_sys_now();
	size_t kept = 0;

	for (size_t i = 0; i < resctrl->release_times.count; i++)
		if (now - resctrl->release_times.items[i] < LIMBO_NS)
			resctrl->release_times.items[kept++] = resctrl->release_times.items[i];
	resctrl->release_times.count = kept;
	return (uint32_t)kept;
}

/* Ids in limbo are of no use to other tools either, so rotation counts them against its budget. */
static int check_budget(struct hwp_resctrl *resctrl, struct hwpmu_error *err)
{
	if (resctrl->ids_held + ids_draining(resctrl) < resctrl->backend.id_budget)
		return 0;
	return hwp_cqm_over_budget(&resctrl->backend, err);
}

static int explain_mkdir(const struct hwp_resctrl *resctrl, int code, const char *path,
			 struct hwpmu_error *err)
{
	char status[128];

	if (code != -ENOSPC && code != -EBUSY)
		return hwp_resctrl_refused(resctrl, code, "create", path, err);
	hwp_resctrl_last_status(resctrl, status, sizeof(status));
	if (code == -EBUSY) {
		hwp_error_set(err, -EAGAIN, HWPMU_REASON_DRAINING,
			      "no monitoring id is free yet: freed ones still have lines in the "
			      "cache (resctrl says \"%s\")",
			      status);
		hwp_remedy(err, "try again in a second or two, or raise the recycling threshold");
		return -EAGAIN;
	}
	if (strstr(status, "CLOSID")) {
		hwp_error_set(err, code, HWPMU_REASON_EXHAUSTED,
			      "no control id is left (resctrl says \"%s\")", status);
		hwp_remedy(err, "remove a control group that is no longer needed");
		return code;
	}
	hwp_error_set(err, code, HWPMU_REASON_EXHAUSTED,
		      "no monitoring id is left, of %u (resctrl says \"%s\")", resctrl->backend.ids,
		      status);
	hwp_remedy(err, "close a group, read an existing one, or turn rotation on");
	return code;
}

static int reclaim(const struct hwpmu_cqm_entry *entry, void *resctrl)
{
	hwp_resctrl_reclaim(resctrl, entry);
	return 0;
}

static int make_folder(struct hwp_resctrl *resctrl, const char *group, struct hwpmu_error *err)
{
	uint32_t reclaimed = resctrl->reclaimed;
	struct hwp_path path;
	int rc = hwp_sys_mkdir(hwp_resctrl_path(&path, resctrl, group, ""), 0755);

	if (rc == -ENOSPC)
		hwp_resctrl_walk(resctrl, reclaim, resctrl, NULL);
	if (resctrl->reclaimed != reclaimed)
		rc = hwp_sys_mkdir(path.text, 0755);
	return rc < 0 ? explain_mkdir(resctrl, rc, path.text, err) : 0;
}

static void free_part(struct hwp_resctrl *resctrl, struct hwp_resctrl_part *part)
{
	hwp_resctrl_close_counters(resctrl, part);
	HWP_ARRAY_FREE(&part->history);
	hwp_names_free(&part->children);
	hwp_folder_watch_close(&part->brief_children);
	hwp_free(part->path);
	hwp_free(part->control);
}

int hwp_resctrl_part_under(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			   const char *control, struct hwpmu_error *err)
{
	struct hwp_resctrl_part part = { 0 };
	int rc;

	for (size_t i = 0; i < slot->parts.count; i++)
		if (strcmp(slot->parts.items[i].control, control) == 0)
			return (int)i;
	rc = check_budget(resctrl, err);
	if (rc < 0)
		return rc;
	part.path = hwp_resctrl_new_path(resctrl, control);
	part.control = hwp_strdup(control);
	if (part.path && part.control && HWP_RESERVE(&slot->parts, slot->parts.count + 1))
		rc = make_folder(resctrl, part.path, err);
	else
		rc = hwp_fail_memory(err);
	if (rc < 0) {
		free_part(resctrl, &part);
		return rc;
	}
	resctrl->ids_held++;
	slot->parts.items[slot->parts.count] = part;
	return (int)slot->parts.count++;
}

void hwp_resctrl_part_forget(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			     size_t index)
{
	struct hwp_resctrl_part *part = &slot->parts.items[index];

	resctrl->ids_held -= part->control != NULL;
	free_part(resctrl, part);
	*part = slot->parts.items[--slot->parts.count];
	slot->slot.restarts++;
}

static bool has_part(const struct hwp_resctrl_slot *slot, const char *group)
{
	for (size_t i = 0; i < slot->parts.count; i++)
		if (strcmp(slot->parts.items[i].path, group) == 0)
			return true;
	return false;
}

static int borrow_part(struct hwp_resctrl_slot *slot, const char *group, struct hwpmu_error *err)
{
	struct hwp_resctrl_part part = { 0 };

	if (has_part(slot, group))
		return 0;
	part.path = hwp_strdup(group);
	if (part.path && HWP_PUSH(&slot->parts, part))
		return 0;
	hwp_free(part.path);
	return hwp_fail_memory(err);
}

static int look_for_group(const struct hwp_resctrl *resctrl, const char *group)
{
	struct hwp_path path;
	struct stat status;

	return hwp_sys_stat(hwp_resctrl_path(&path, resctrl, group, "mon_data"), &status);
}

static int borrow_existing(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			   const char *group, struct hwpmu_error *err)
{
	int rc = look_for_group(resctrl, group);

	if (rc == -ENOENT || rc == -ENOTDIR) {
		hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "resctrl has no group \"%s\"",
			      group);
		hwp_remedy(err,
			   "give a path such as mon_groups/NAME, CONTROL/mon_groups/NAME or /");
		return -ENOENT;
	}
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't look at the resctrl group \"%s\"", group);
	return borrow_part(slot, group, err);
}

struct borrowing {
	struct hwp_resctrl_slot *slot;
	struct hwpmu_error *err;
};

static int borrow_control_group(const struct hwpmu_cqm_entry *entry, void *user)
{
	const struct borrowing *borrowing = user;

	return entry->is_control ? borrow_part(borrowing->slot, entry->path, borrowing->err) : 0;
}

/* The machine is the sum of its control groups, each of which includes its monitor groups. */
static int borrow_machine(struct hwp_resctrl *resctrl, struct hwp_resctrl_slot *slot,
			  struct hwpmu_error *err)
{
	for (size_t i = slot->parts.count; i-- > 0;)
		if (hwp_resctrl_has_gone(look_for_group(resctrl, slot->parts.items[i].path)))
			hwp_resctrl_part_forget(resctrl, slot, i);
	return hwp_resctrl_list(&resctrl->backend, borrow_control_group,
				&(struct borrowing){ slot, err }, err);
}

int hwp_resctrl_attach(struct hwp_cqm_backend *backend, const struct hwp_cqm_target *target,
		       struct hwp_cqm_slot **out, struct hwpmu_error *err)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	struct hwp_resctrl_slot *slot = hwp_calloc(1, sizeof(*slot));
	int rc;

	if (!slot)
		return hwp_fail_memory(err);
	if (target->kind == HWP_CQM_EXISTING) {
		rc = borrow_existing(resctrl, slot, target->path, err);
	} else if (target->kind == HWP_CQM_MACHINE) {
		rc = borrow_machine(resctrl, slot, err);
	} else {
		rc = check_budget(resctrl, err);
		if (rc >= 0)
			rc = hwp_resctrl_exits_begin(resctrl, slot, target, err);
		if (rc >= 0)
			rc = hwp_resctrl_enrol(resctrl, slot, target, true, err);
		/* The counts begin only now. */
		slot->slot.had_brief_absentees = slot->slot.had_brief_strays = false;
		slot->slot.was_unwatched = false;
	}
	if (rc < 0)
		hwp_resctrl_detach(backend, &slot->slot, false);
	else
		*out = &slot->slot;
	return rc;
}

int hwp_resctrl_follow(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		       const struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);

	if (target->kind == HWP_CQM_EXISTING)
		return 0;
	if (target->kind == HWP_CQM_MACHINE)
		return borrow_machine(resctrl, hwp_resctrl_slot_of(base), err);
	return hwp_resctrl_enrol(resctrl, hwp_resctrl_slot_of(base), target, false, err);
}

static int is_new_control_group(const struct hwpmu_cqm_entry *entry, void *slot)
{
	return entry->is_control && !has_part(slot, entry->path);
}

bool hwp_resctrl_is_behind(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
			   const struct hwp_cqm_target *target)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	struct hwp_resctrl_slot *slot = hwp_resctrl_slot_of(base);

	if (target->kind == HWP_CQM_EXISTING)
		return false;
	if (target->kind != HWP_CQM_MACHINE)
		return hwp_resctrl_members_changed(resctrl, slot, target);
	for (size_t i = 0; i < slot->parts.count; i++)
		if (look_for_group(resctrl, slot->parts.items[i].path) < 0)
			return true;
	return hwp_resctrl_walk(resctrl, is_new_control_group, slot, NULL) != 0;
}

static void remove_folder(struct hwp_resctrl *resctrl, const char *group)
{
	/* A group left behind does more harm than a removal without the lock. */
	int lock = hwp_resctrl_lock(resctrl, LOCK_EX, NULL);
	struct hwp_path path;
	int rc = hwp_sys_rmdir(hwp_resctrl_path(&path, resctrl, group, ""));

	hwp_resctrl_unlock(lock);
	if (rc < 0 && !hwp_resctrl_has_gone(rc))
		hwp_log(resctrl->ctx, HWPMU_LOG_WARNING, "can't remove %s (errno %d)", path.text,
			-rc);
	if (resctrl->opts.flags & HWPMU_CQM_ROTATE)
		(void)HWP_PUSH(&resctrl->release_times, hwp_sys_now());
}

void hwp_resctrl_detach(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base, bool inherited)
{
	struct hwp_resctrl *resctrl = hwp_resctrl_of(backend);
	struct hwp_resctrl_slot *slot = hwp_resctrl_slot_of(base);

	hwp_resctrl_exits_end(resctrl, slot);
	for (size_t i = slot->parts.count; i-- > 0;) {
		struct hwp_resctrl_part *part = &slot->parts.items[i];

		/* First, so that taking the lock finds a descriptor free. */
		hwp_resctrl_close_counters(resctrl, part);
		if (part->control && !inherited)
			remove_folder(resctrl, part->path);
		hwp_resctrl_part_forget(resctrl, slot, i);
	}
	HWP_ARRAY_FREE(&slot->parts);
	hwp_free(slot);
}
