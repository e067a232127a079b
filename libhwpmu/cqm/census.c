/*
 * Who is on the machine now, and which group measures each. A thread counts in only one group, so
 * where a container's runtime has made one for it, that is the one to read.
 */
#include <string.h>

#include "cqm/monitor.h"
#include "cqm/survey.h"
#include "os/process.h"

/* A group that another program made. */
struct foreign {
	char *path;
	struct hwp_id_set threads;
	bool is_control;
	bool is_hwpmus;
	bool has_cpus; /* so it also counts whoever runs there */
	bool is_borrowed;
};

struct census {
	struct hwpmu_cqm_survey *survey;
	HWP_ARRAY(struct foreign) groups;
	struct hwpmu_error *err;
	int rc; /* of the listing's callback */
};

/* How a group's members differ from a tenant's threads. */
struct misfit {
	bool has_absentees, has_strays;
};

static int read_threads(const struct census *census, const char *group, struct hwp_id_set *out)
{
	struct hwp_path path;
	int rc = hwp_id_set_read_threads(
		out, hwp_path(&path, census->survey->ctx, HWP_CQM_RESCTRL "/%s/tasks", group),
		NULL);

	if (rc >= 0 || rc == -ENOENT || rc == -ENODEV || rc == -EACCES)
		return 0;
	return hwp_fail_system(census->err, rc, "can't read %s", path.text);
}

static bool has_cpus(const struct census *census, const char *group)
{
	struct hwp_path path;
	char list[8];
	int length = hwp_file_read_line(
		hwp_path(&path, census->survey->ctx, HWP_CQM_RESCTRL "/%s/cpus_list", group), list,
		sizeof(list));

	return length > 0 || length == -EFBIG;
}

static int note_group(const struct hwpmu_cqm_entry *entry, void *user)
{
	struct census *census = user;
	struct foreign *group;

	if (entry->owner == HWPMU_CQM_OWNER_SELF || entry->owner == HWPMU_CQM_OWNER_DEAD ||
	    strcmp(entry->path, "/") == 0)
		return 0;
	if (!HWP_PUSH(&census->groups, (struct foreign){ 0 }))
		return census->rc = hwp_fail_memory(census->err);
	group = &census->groups.items[census->groups.count - 1];
	group->path = hwp_strdup(entry->path);
	group->is_control = entry->is_control;
	group->is_hwpmus = entry->owner == HWPMU_CQM_OWNER_LIVE;
	group->has_cpus = has_cpus(census, entry->path);
	census->rc = group->path ? read_threads(census, entry->path, &group->threads)
				 : hwp_fail_memory(census->err);
	return census->rc;
}

/* The group was listed before the threads. A second listing forgives those that came or went. */
static int compare(const struct census *census, const struct foreign *group,
		   const struct hwp_cqm_tenant *tenant, const struct hwp_id_set *threads,
		   struct misfit *out)
{
	struct hwp_id_set later = { 0 }, absent = { 0 };
	int rc = 0;

	*out = (struct misfit){ .has_strays = group->has_cpus };
	if (hwp_id_set_equal(&group->threads, threads))
		return 0;
	rc = read_threads(census, group->path, &later);
	if (rc >= 0 && hwp_id_set_merge(&absent, threads) < 0)
		rc = hwp_fail_memory(census->err);
	hwp_id_set_subtract(&absent, &group->threads);
	hwp_id_set_subtract(&absent, &later);
	hwp_id_set_intersect(&later, &group->threads);
	hwp_id_set_subtract(&later, threads);
	out->has_absentees = absent.count && hwp_cqm_any_lives(&tenant->target, &absent);
	out->has_strays |= later.count && hwp_cqm_any_lives(&tenant->target, &later);
	hwp_id_set_free(&later);
	hwp_id_set_free(&absent);
	return rc;
}

static struct foreign *find_group(const struct census *census, const char *path)
{
	for (size_t i = 0; path && i < census->groups.count; i++)
		if (strcmp(census->groups.items[i].path, path) == 0)
			return &census->groups.items[i];
	return NULL;
}

/* Goes on with the borrowed group while it has any of the threads, and marks what it misses. */
static int keep_borrowing(const struct census *census, struct hwp_cqm_tenant *tenant,
			  const struct hwp_id_set *threads)
{
	struct foreign *group = find_group(census, tenant->borrowed);
	struct misfit misfit;
	int rc;

	if (!group || (threads->count && !hwp_id_set_common(&group->threads, threads))) {
		hwp_cqm_tenant_release(tenant);
		return 0;
	}
	group->is_borrowed = true;
	rc = compare(census, group, tenant, threads, &misfit);
	if (rc >= 0)
		hwp_cqm_group_doubt(tenant->group,
				    (misfit.has_absentees ? HWP_CQM_SAMPLE_ABSENTEES : 0) |
					    (misfit.has_strays ? HWP_CQM_SAMPLE_STRAYS : 0),
				    group->is_hwpmus || misfit.has_absentees);
	return rc;
}

/* Backwards, since a control group is listed before its monitor groups, and includes them. */
static int borrow_if_any_fits(const struct census *census, struct hwp_cqm_tenant *tenant,
			      const struct hwp_id_set *threads)
{
	for (size_t i = census->groups.count; i-- > 0;) {
		struct foreign *group = &census->groups.items[i];
		struct misfit misfit;
		int rc;

		/* A control group leaves our own group its members. */
		if ((group->is_control && tenant->group) ||
		    !hwp_id_set_common(&group->threads, threads))
			continue;
		rc = compare(census, group, tenant, threads, &misfit);
		if (rc < 0)
			return rc;
		if (misfit.has_absentees || misfit.has_strays)
			continue;
		group->is_borrowed = true;
		return hwp_cqm_tenant_open(census->survey, tenant, group->path, census->err);
	}
	return 0;
}

static void note_command(struct hwp_cqm_tenant *tenant, const struct hwp_id_set *threads)
{
	const struct hwpmu_context *ctx = tenant->target.ctx;
	int id = threads->count ? hwp_proc_find(ctx, (uint32_t)threads->ids[0]) : -ESRCH;
	struct hwp_path path;

	if (id < 0 || hwp_file_read_line(hwp_path(&path, ctx, "/proc/%d/comm", id), tenant->command,
					 sizeof(tenant->command)) < 0)
		tenant->command[0] = '\0';
}

static int serve_threads(const struct census *census, struct hwp_cqm_tenant *tenant)
{
	struct hwp_id_set threads = { 0 };
	uint32_t hidden;
	int rc = hwp_cqm_target_threads(&tenant->target, &threads, &hidden, census->err);

	note_command(tenant, &threads);
	tenant->is_seen &= threads.count || hidden;
	if (rc >= 0 && tenant->borrowed)
		rc = keep_borrowing(census, tenant, &threads);
	if (rc >= 0 && !tenant->borrowed)
		rc = borrow_if_any_fits(census, tenant, &threads);
	if (rc >= 0 && !tenant->group && (tenant->is_seen || tenant->is_named))
		rc = hwp_cqm_tenant_open(census->survey, tenant, NULL, census->err);
	hwp_id_set_free(&threads);
	return rc;
}

static int serve_group(const struct census *census, struct hwp_cqm_tenant *tenant)
{
	const struct foreign *group = find_group(census, tenant->target.path);
	int rc = 0;

	if (group)
		note_command(tenant, &group->threads);
	if (!tenant->group && (tenant->is_seen || tenant->is_named))
		rc = hwp_cqm_tenant_open(census->survey, tenant, NULL, census->err);
	if (tenant->group && group && group->is_hwpmus)
		hwp_cqm_group_doubt(tenant->group, 0, true);
	return rc;
}

static int add_cgroups(const struct census *census)
{
	struct hwp_names cgroups;
	int rc = hwp_cqm_find_cgroups(census->survey->ctx, &cgroups, census->err);

	for (size_t i = 0; rc >= 0 && i < cgroups.count; i++) {
		HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.cgroup = cgroups.items[i]);

		rc = hwp_cqm_tenant_add(census->survey, &opts, false, census->err);
		/* Only a cgroup that has just been removed gives these. */
		if (rc == -ENOENT || rc == -EINVAL)
			rc = 0;
	}
	hwp_names_free(&cgroups);
	return rc;
}

/* Their threads are in no other row. */
static int add_unborrowed_groups(const struct census *census)
{
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < census->groups.count; i++) {
		const struct foreign *group = &census->groups.items[i];
		HWPMU_OPTS(hwpmu_cqm_opts, opts, .existing = group->path);

		if (!group->is_control && !group->is_borrowed &&
		    (group->threads.count || group->has_cpus))
			rc = hwp_cqm_tenant_add(census->survey, &opts, false, census->err);
	}
	return rc;
}

static int serve_all(const struct census *census, bool of_groups)
{
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < census->survey->tenants.count; i++) {
		struct hwp_cqm_tenant *tenant = census->survey->tenants.items[i];

		if ((tenant->target.kind == HWP_CQM_EXISTING) == of_groups)
			rc = of_groups ? serve_group(census, tenant)
				       : serve_threads(census, tenant);
	}
	return rc;
}

static void drop_unseen(struct hwpmu_cqm_survey *survey)
{
	size_t kept = 0;

	for (size_t i = 0; i < survey->tenants.count; i++) {
		struct hwp_cqm_tenant *tenant = survey->tenants.items[i];

		if (tenant->is_seen || tenant->is_named)
			survey->tenants.items[kept++] = tenant;
		else
			hwp_cqm_tenant_free(tenant);
	}
	survey->tenants.count = kept;
}

int hwp_cqm_census(struct hwpmu_cqm_survey *survey, struct hwpmu_error *err)
{
	struct census census = { .survey = survey, .err = err };
	int rc = hwpmu_cqm_monitor_iter(survey->monitor, note_group, &census, err);

	if (rc >= 0)
		rc = census.rc;
	for (size_t i = 0; i < survey->tenants.count; i++)
		survey->tenants.items[i]->is_seen = false;
	if (rc >= 0 && survey->finds_tenants)
		rc = add_cgroups(&census);
	if (rc >= 0)
		rc = serve_all(&census, false);
	if (rc >= 0 && survey->finds_tenants)
		rc = add_unborrowed_groups(&census);
	if (rc >= 0)
		rc = serve_all(&census, true);
	if (rc >= 0)
		drop_unseen(survey);
	for (size_t i = 0; i < census.groups.count; i++) {
		hwp_free(census.groups.items[i].path);
		hwp_id_set_free(&census.groups.items[i].threads);
	}
	HWP_ARRAY_FREE(&census.groups);
	return rc;
}
