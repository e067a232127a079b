/* The caller's handle on a group. */
#include <string.h>

#include "core/opts.h"
#include "core/text.h"
#include "cqm/monitor.h"

#define MAX_NAME_BYTES 4096

static struct hwpmu_cqm_monitor *monitor_of(const struct hwpmu_cqm *group)
{
	return group ? group->monitor : NULL;
}

/* Two targets under one label would be one series to Prometheus. */
static bool name_is_taken(const struct hwpmu_cqm *group)
{
	const struct hwpmu_cqm_monitor *monitor = group->monitor;

	for (size_t i = 0; i < monitor->handles.count; i++) {
		const struct hwpmu_cqm *other = monitor->handles.items[i];

		if (other->workload != group->workload && strcmp(other->name, group->name) == 0)
			return true;
	}
	return false;
}

static int choose_name(struct hwpmu_cqm *group, const char *wanted, struct hwpmu_error *err)
{
	group->name = wanted ? hwp_strdup(wanted) : hwp_cqm_target_label(&group->workload->target);
	while (group->name && name_is_taken(group)) {
		char *taken = group->name;

		if (wanted)
			return hwp_fail(err, -EEXIST, HWPMU_REASON_BAD_INPUT,
					"another target's group is already called \"%s\"", wanted);
		group->name = hwp_format("%s'", taken);
		hwp_free(taken);
	}
	return group->name ? 0 : hwp_fail_memory(err);
}

/* A view starts from the present, for a new handle as for a domain that has come online. */
static int add_views(struct hwpmu_cqm *group, struct hwpmu_error *err)
{
	const struct hwp_cqm_series *series = &group->workload->series;

	if (!HWP_RESERVE(&group->views, series->domains.count))
		return hwp_fail_memory(err);
	for (; group->views.count < series->domains.count; group->views.count++) {
		size_t index = group->views.count;
		struct hwp_cqm_view *view = &group->views.items[index];

		*view = (struct hwp_cqm_view){ .usage.domain =
						       group->monitor->backend->domain_ids[index] };
		hwp_cqm_view_mark(view, &series->domains.items[index]);
	}
	return 0;
}

static void free_group(struct hwpmu_cqm *group)
{
	if (group->workload)
		hwp_cqm_workload_put(group->monitor, group->workload);
	HWP_ARRAY_FREE(&group->views);
	hwp_free(group->name);
	hwp_free(group);
}

static int open_group(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts,
		      struct hwpmu_cqm **out, struct hwpmu_error *err)
{
	struct hwpmu_cqm *group = hwp_calloc(1, sizeof(*group));
	int rc;

	if (!group)
		return hwp_fail_memory(err);
	group->monitor = monitor;
	rc = hwp_cqm_workload_get(monitor, opts, &group->workload, err);
	if (rc >= 0)
		rc = choose_name(group, opts->name, err);
	if (rc >= 0)
		rc = add_views(group, err);
	if (rc >= 0 && !HWP_PUSH(&monitor->handles, group))
		rc = hwp_fail_memory(err);
	if (rc < 0) {
		free_group(group);
		return rc;
	}
	group->last_read = group->workload->sample_time;
	*out = group;
	return 0;
}

int hwpmu_cqm_group(struct hwpmu_cqm_monitor *monitor, const struct hwpmu_cqm_opts *opts,
		    struct hwpmu_cqm **out, struct hwpmu_error *err)
{
	struct hwpmu_cqm_opts copy;
	int rc;

	if (!out)
		return hwp_fail_input(err, "out is NULL");
	*out = NULL;
	rc = HWP_OPTS_READ(&copy, opts, err);
	if (rc >= 0)
		rc = hwp_check_flags("flags", copy.flags, HWPMU_CQM_TAKE, err);
	if (rc >= 0 && copy.name && strnlen(copy.name, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
		rc = hwp_fail_limit(err, "the name is longer than %d bytes", MAX_NAME_BYTES);
	if (rc >= 0)
		rc = hwp_cqm_enter(monitor, err);
	return rc < 0 ? rc : hwp_cqm_leave(monitor, open_group(monitor, &copy, out, err));
}

void hwpmu_cqm_close(struct hwpmu_cqm *group)
{
	struct hwpmu_cqm_monitor *monitor = monitor_of(group);
	size_t kept = 0;

	if (!monitor || !hwp_cqm_enter_to_close(monitor))
		return;
	for (size_t i = 0; i < monitor->handles.count; i++)
		if (monitor->handles.items[i] != group)
			monitor->handles.items[kept++] = monitor->handles.items[i];
	monitor->handles.count = kept;
	free_group(group);
	hwp_cqm_leave_after_close(monitor);
}

const char *hwpmu_cqm_name(const struct hwpmu_cqm *group)
{
	return group ? group->name : NULL;
}

static int apply_members(struct hwpmu_cqm *group, bool grown, struct hwpmu_error *err)
{
	struct hwpmu_cqm_monitor *monitor = group->monitor;
	int rc = hwp_cqm_target_refresh(&group->workload->target, err);

	if (rc >= 0 && grown && !hwp_cqm_rotates(monitor))
		rc = hwp_cqm_workload_check_overlap(monitor, group->workload, err);
	return rc < 0 ? rc : hwp_cqm_workload_follow(monitor, group->workload, true, err);
}

static int change_member(struct hwpmu_cqm *group, uint32_t scope, int32_t id, bool add,
			 struct hwpmu_error *err)
{
	struct hwp_id_set *set;
	int rc;

	/* What others have done to the members must not pass for a part of this change. */
	hwp_cqm_catch_up(group->monitor, &group->workload, 1);
	rc = hwp_cqm_target_locate(&group->workload->target, scope, &id, &set, err);
	if (!add && (rc == -ESRCH || (rc >= 0 && !hwp_id_set_has(set, id))))
		return hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
				"%d is not a member of the group \"%s\"", id, group->name);
	if (rc < 0 || (add && hwp_id_set_has(set, id)))
		return rc;
	if (group->workload->handles > 1)
		return hwp_fail(err, -EBUSY, HWPMU_REASON_BUSY,
				"another handle shares the target of \"%s\"", group->name);
	if (!add)
		hwp_id_set_remove(set, id);
	else if (hwp_id_set_add(set, id) < 0)
		return hwp_fail_memory(err);
	rc = apply_members(group, add, err);
	if (rc >= 0)
		return 0;
	/* Putting one back can't fail: the set has kept the room. */
	if (add)
		hwp_id_set_remove(set, id);
	else
		hwp_id_set_add(set, id);
	apply_members(group, false, NULL);
	return rc;
}

int hwpmu_cqm_add(struct hwpmu_cqm *group, uint32_t scope, int32_t id, struct hwpmu_error *err)
{
	int rc = hwp_cqm_enter(monitor_of(group), err);

	return rc < 0 ? rc
		      : hwp_cqm_leave(group->monitor, change_member(group, scope, id, true, err));
}

int hwpmu_cqm_remove(struct hwpmu_cqm *group, uint32_t scope, int32_t id, struct hwpmu_error *err)
{
	int rc = hwp_cqm_enter(monitor_of(group), err);

	return rc < 0 ? rc
		      : hwp_cqm_leave(group->monitor, change_member(group, scope, id, false, err));
}

int hwp_cqm_group_read(struct hwpmu_cqm *group, struct hwpmu_error *err)
{
	struct hwp_cqm_standing standing;
	int rc = hwp_cqm_workload_sample(group->monitor, group->workload, err);

	if (rc >= 0)
		rc = add_views(group, err);
	if (rc < 0)
		return rc;
	standing = hwp_cqm_workload_standing(group->monitor, group->workload);
	standing.elapsed_ns = standing.now - group->last_read;
	hwp_cqm_series_view(&group->workload->series, &standing, group->views.items, &group->sum);
	group->last_read = standing.now;
	group->has_read = true;
	return 0;
}

void hwp_cqm_group_doubt(struct hwpmu_cqm *group, uint32_t doubts, bool lacks_lines)
{
	if (hwp_cqm_enter(group->monitor, NULL) < 0)
		return;
	group->workload->doubts |= doubts;
	group->workload->lacks_lines |= lacks_lines;
	group->workload->has_strays_lines |= (doubts & HWP_CQM_SAMPLE_STRAYS) != 0;
	hwp_cqm_leave(group->monitor, 0);
}

int hwpmu_cqm_read(struct hwpmu_cqm *group, const struct hwpmu_cqm_usage **out,
		   struct hwpmu_error *err)
{
	int rc;

	if (!out)
		return hwp_fail_input(err, "out is NULL");
	*out = NULL;
	rc = hwp_cqm_enter(monitor_of(group), err);
	if (rc < 0)
		return rc;
	hwp_cqm_catch_up(group->monitor, &group->workload, 1);
	rc = hwp_cqm_group_read(group, err);
	if (rc >= 0)
		*out = &group->sum;
	return hwp_cqm_leave(group->monitor, rc);
}

const struct hwpmu_cqm_usage *hwpmu_cqm_domain(const struct hwpmu_cqm *group, size_t index)
{
	if (!group || !group->has_read || index >= group->views.count)
		return NULL;
	return &group->views.items[index].usage;
}
