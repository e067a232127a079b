/* One tenant of a survey: its name, and its group. */
#include <string.h>

#include "cqm/monitor.h"
#include "cqm/survey.h"

static bool name_is_taken(const struct hwpmu_cqm_survey *survey, const char *name)
{
	for (size_t i = 0; i < survey->tenants.count; i++)
		if (strcmp(survey->tenants.items[i]->name, name) == 0)
			return true;
	return false;
}

/* Readings tell tenants apart by their names, and no two have the same full path. */
static char *name_cgroup(const struct hwpmu_cqm_survey *survey, struct hwp_cqm_tenant *tenant)
{
	const char *path = tenant->target.path;
	struct hwp_text name = { 0 };
	int rc = hwp_cqm_container_name(survey->ctx, path, &name);

	tenant->shown.kind = rc > 0 ? HWPMU_CQM_KIND_CONTAINER : HWPMU_CQM_KIND_CGROUP;
	tenant->shown.cgroup = *path ? path : "/";
	if (!name.length)
		hwp_text_puts(&name, tenant->shown.cgroup);
	if (rc >= 0 && !name.failed && !name_is_taken(survey, name.data))
		return name.data;
	hwp_text_free(&name);
	return rc < 0 ? NULL : hwp_format("/%s", path);
}

static char *choose_name(const struct hwpmu_cqm_survey *survey, struct hwp_cqm_tenant *tenant)
{
	switch (tenant->target.kind) {
	case HWP_CQM_CGROUP:
		return name_cgroup(survey, tenant);
	case HWP_CQM_EXISTING:
		tenant->shown.kind = HWPMU_CQM_KIND_GROUP;
		return hwp_format(HWP_CQM_RESCTRL "/%s", tenant->target.path);
	default:
		tenant->shown.kind = HWPMU_CQM_KIND_PROCESS;
		return hwp_cqm_target_label(&tenant->target);
	}
}

static bool see_again(const struct hwpmu_cqm_survey *survey, const struct hwp_cqm_target *target)
{
	for (size_t i = 0; i < survey->tenants.count; i++) {
		if (hwp_cqm_target_same(&survey->tenants.items[i]->target, target)) {
			survey->tenants.items[i]->is_seen = true;
			return true;
		}
	}
	return false;
}

int hwp_cqm_tenant_add(struct hwpmu_cqm_survey *survey, const struct hwpmu_cqm_opts *opts,
		       bool is_named, struct hwpmu_error *err)
{
	const char *locator = opts->existing ? opts->existing : opts->target.cgroup;
	struct hwp_cqm_tenant *tenant = hwp_calloc(1, sizeof(*tenant));
	int rc;

	if (!tenant)
		return hwp_fail_memory(err);
	rc = hwp_cqm_target_init(&tenant->target, survey->ctx, opts, err);
	if (rc >= 0 && !see_again(survey, &tenant->target)) {
		tenant->is_named = is_named;
		tenant->is_seen = true;
		tenant->pid = opts->target.id;
		tenant->locator = locator ? hwp_strdup(locator) : NULL;
		tenant->name = choose_name(survey, tenant);
		if (tenant->name && (tenant->locator || !locator) &&
		    HWP_PUSH(&survey->tenants, tenant))
			return 0;
		rc = hwp_fail_memory(err);
	}
	hwp_cqm_tenant_free(tenant);
	return rc;
}

int hwp_cqm_tenant_open(struct hwpmu_cqm_survey *survey, struct hwp_cqm_tenant *tenant,
			const char *existing, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .existing = existing);
	int rc;

	hwp_cqm_tenant_release(tenant);
	if (tenant->target.kind == HWP_CQM_EXISTING)
		opts.existing = tenant->locator;
	if (!opts.existing) {
		opts.target.cgroup = tenant->locator;
		opts.target.id = tenant->pid;
	} else if (!(tenant->borrowed = hwp_strdup(existing ? existing : tenant->target.path))) {
		return hwp_fail_memory(err);
	}
	rc = hwpmu_cqm_group(survey->monitor, &opts, &tenant->group, &tenant->problem);
	tenant->is_new = rc >= 0;
	if (rc >= 0) {
		/* Its series in Prometheus stay the same, whoever made the group. */
		tenant->group->workload->target.scope = tenant->target.scope;
		return 0;
	}
	hwp_cqm_tenant_release(tenant);
	/* A survey never takes another tool's members. */
	if (rc == -EBUSY)
		hwp_remedy(&tenant->problem, "survey that group, by its path in " HWP_CQM_RESCTRL);
	return rc == -ENOMEM ? hwp_fail_memory(err) : 0;
}

void hwp_cqm_tenant_release(struct hwp_cqm_tenant *tenant)
{
	hwpmu_cqm_close(tenant->group);
	hwp_free(tenant->borrowed);
	tenant->group = NULL;
	tenant->borrowed = NULL;
}

void hwp_cqm_tenant_free(struct hwp_cqm_tenant *tenant)
{
	if (!tenant)
		return;
	hwp_cqm_tenant_release(tenant);
	hwp_cqm_target_free(&tenant->target);
	hwp_free(tenant->locator);
	hwp_free(tenant->name);
	hwp_free(tenant);
}
