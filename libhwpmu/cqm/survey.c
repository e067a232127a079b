/* Opening a survey, and reading and ranking its tenants. */
#include "cqm/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/opts.h"
#include "core/parse.h"
#include "counter/reading.h"
#include "cqm/monitor.h"

static int add_path(struct hwpmu_cqm_survey *survey, const char *path, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts);

	if (hwp_starts_with(path, HWP_CQM_RESCTRL))
		opts.existing = path;
	else
		opts.target.cgroup = path;
	return hwp_cqm_tenant_add(survey, &opts, true, err);
}

static int add_process(struct hwpmu_cqm_survey *survey, const char *text, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts);
	uint64_t pid;

	if (!hwp_parse_u64(text, 10, &pid) || !pid || pid > INT32_MAX)
		return hwp_fail_input(err, "'%s' is not the id of a process", text);
	opts.target.id = (int32_t)pid;
	return hwp_cqm_tenant_add(survey, &opts, true, err);
}

static int add_each(struct hwpmu_cqm_survey *survey, const char *list, const char *separators,
		    int (*add)(struct hwpmu_cqm_survey *, const char *, struct hwpmu_error *),
		    struct hwpmu_error *err)
{
	char *copy = hwp_strdup(list ? list : ""), *rest = copy;
	int rc = copy ? 0 : hwp_fail_memory(err);

	for (char *item; rc >= 0 && (item = strsep(&rest, separators));)
		if (*(item = hwp_trim(item)))
			rc = add(survey, item, err);
	hwp_free(copy);
	return rc;
}

/* On a monitor of its own, where it overlaps nobody. Its group keeps that monitor open. */
static int add_machine(struct hwpmu_cqm_survey *survey, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_cqm_monitor *monitor = NULL;
	struct hwp_cqm_tenant *machine = survey->machine = hwp_calloc(1, sizeof(*machine));
	int rc;

	if (!machine || !(machine->name = hwp_strdup("the whole machine")))
		return hwp_fail_memory(err);
	machine->shown.kind = HWPMU_CQM_KIND_MACHINE;
	rc = hwpmu_cqm_monitor_open(survey->ctx, NULL, &monitor, err);
	if (rc >= 0)
		rc = hwpmu_cqm_group(monitor, &opts, &machine->group, err);
	hwpmu_cqm_monitor_close(monitor);
	return rc;
}

static int check_any_is_measured(const struct hwpmu_cqm_survey *survey, struct hwpmu_error *err)
{
	bool any = false;

	for (size_t i = 0; i < survey->tenants.count; i++) {
		const struct hwp_cqm_tenant *tenant = survey->tenants.items[i];

		if (!tenant->group && tenant->is_named && tenant->problem.code == -ENOENT)
			return hwp_error_copy(err, &tenant->problem);
		any |= tenant->group != NULL;
	}
	if (any)
		return 0;
	if (survey->tenants.count)
		return hwp_error_copy(err, &survey->tenants.items[0]->problem);
	if (!survey->finds_tenants)
		return hwp_fail_input(err, "the list of cgroups or processes is empty");
	hwp_error_set(err, -ENOENT, HWPMU_REASON_EMPTY,
		      "no cgroup below /sys/fs/cgroup has threads");
	hwp_remedy(err,
		   "name the processes to compare; in a container, share the host's cgroup and "
		   "PID namespaces");
	return -ENOENT;
}

static void describe_unmeasured(struct hwpmu_cqm_survey *survey)
{
	struct hwpmu_value bytes = { .value = NAN, .scope = HWPMU_SCOPE_CGROUP, .unit = "bytes" };
	struct hwpmu_value rate;

	bytes.flags = survey->info.simulated ? HWPMU_VALUE_SIMULATED : 0;
	rate = bytes;
	rate.unit = "bytes/s";
	survey->unmeasured = (struct hwpmu_cqm_usage){ .domain = HWPMU_CQM_ALL_DOMAINS,
						       .occupancy = bytes,
						       .settled_occupancy = bytes,
						       .residue = bytes,
						       .total_bytes = bytes,
						       .total_delta = bytes,
						       .total_rate = rate,
						       .local_bytes = bytes,
						       .local_delta = bytes,
						       .local_rate = rate };
}

static int start(struct hwpmu_cqm_survey *survey, const struct hwpmu_cqm_survey_opts *opts,
		 struct hwpmu_error *err)
{
	/* No wait makes an occupancy whole, so a warm-up would only delay the first result. */
	HWPMU_OPTS(hwpmu_cqm_monitor_opts, turns, .max_ids = opts->max_ids, .warmup_ms = 1,
		   .flags = HWPMU_CQM_ROTATE | HWPMU_CQM_TICK_THREAD);
	int rc = hwpmu_cqm_monitor_open(survey->ctx, &turns, &survey->monitor, err);

	survey->info.size = sizeof(survey->info);
	survey->finds_tenants = !opts->cgroups && !opts->pids;
	if (rc >= 0)
		rc = hwpmu_cqm_monitor_get_info(survey->monitor, &survey->info, err);
	if (rc >= 0)
		rc = add_each(survey, opts->cgroups, "\n", add_path, err);
	if (rc >= 0)
		rc = add_each(survey, opts->pids, ",\n", add_process, err);
	if (rc >= 0)
		rc = hwp_cqm_census(survey, err);
	if (rc >= 0)
		rc = check_any_is_measured(survey, err);
	if (rc >= 0 && survey->info.source == HWPMU_CQM_SOURCE_RESCTRL)
		rc = add_machine(survey, err);
	for (size_t i = 0; i < survey->tenants.count; i++)
		survey->tenants.items[i]->is_new = false;
	describe_unmeasured(survey);
	return rc;
}

int hwpmu_cqm_survey_open(struct hwpmu_context *ctx, const struct hwpmu_cqm_survey_opts *given,
			  struct hwpmu_cqm_survey **out, struct hwpmu_error *err)
{
	struct hwpmu_cqm_survey_opts opts;
	struct hwpmu_cqm_survey *survey;
	int rc;

	if (!out)
		return hwp_fail_input(err, "out is NULL");
	*out = NULL;
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc < 0)
		return rc;
	survey = hwp_calloc(1, sizeof(*survey));
	if (!survey)
		return hwp_fail_memory(err);
	survey->ctx = hwp_context_hold(ctx);
	rc = start(survey, &opts, err);
	if (rc < 0)
		hwpmu_cqm_survey_close(survey);
	else
		*out = survey;
	return HWP_MIN(rc, 0);
}

void hwpmu_cqm_survey_close(struct hwpmu_cqm_survey *survey)
{
	if (!survey)
		return;
	for (size_t i = 0; i < survey->tenants.count; i++)
		hwp_cqm_tenant_free(survey->tenants.items[i]);
	HWP_ARRAY_FREE(&survey->tenants);
	hwp_cqm_tenant_free(survey->machine);
	hwpmu_cqm_monitor_close(survey->monitor);
	hwpmu_context_close(survey->ctx);
	hwp_free(survey);
}

const struct hwpmu_cqm_usage *hwp_cqm_tenant_usage(const struct hwpmu_cqm_survey *survey,
						   const struct hwp_cqm_tenant *tenant,
						   int32_t domain)
{
	const struct hwpmu_cqm_usage *part;

	if (domain == HWPMU_CQM_ALL_DOMAINS)
		return tenant->shown.usage;
	for (size_t i = 0; (part = hwpmu_cqm_domain(tenant->group, i)); i++)
		if (part->domain == domain)
			return part;
	return &survey->unmeasured;
}

const struct hwpmu_value *hwp_cqm_held(const struct hwpmu_cqm_usage *usage)
{
	return usage->settled_occupancy.status ? &usage->settled_occupancy : &usage->occupancy;
}

static int compare_values(const struct hwpmu_value *a, const struct hwpmu_value *b)
{
	double first = a->status ? a->value : -1, second = b->status ? b->value : -1;

	return (first < second) - (first > second);
}

int hwp_cqm_compare_usage(const struct hwpmu_cqm_usage *a, const struct hwpmu_cqm_usage *b)
{
	int order = compare_values(hwp_cqm_held(a), hwp_cqm_held(b));

	return order ? order : compare_values(&a->total_rate, &b->total_rate);
}

static int by_rank(const void *first, const void *second)
{
	const struct hwp_cqm_tenant *a = *(struct hwp_cqm_tenant *const *)first;
	const struct hwp_cqm_tenant *b = *(struct hwp_cqm_tenant *const *)second;
	int order = hwp_cqm_compare_usage(a->shown.usage, b->shown.usage);

	return order ? order : strcmp(a->name, b->name);
}

static int read_tenant(const struct hwpmu_cqm_survey *survey, struct hwp_cqm_tenant *tenant,
		       struct hwpmu_error *err)
{
	struct hwpmu_cqm_tenant *shown = &tenant->shown;
	bool has_counted = tenant->group && !tenant->is_new;

	tenant->is_new = false;
	shown->name = tenant->name;
	shown->command = tenant->command;
	shown->existing = tenant->borrowed;
	shown->problem = tenant->group ? NULL : tenant->problem.message;
	shown->remedy = tenant->group ? NULL : tenant->problem.remedy;
	shown->usage = &survey->unmeasured;
	return has_counted ? hwpmu_cqm_read(tenant->group, &shown->usage, err) : 0;
}

static int read_tenants(struct hwpmu_cqm_survey *survey, struct hwpmu_error *err)
{
	int rc = hwp_cqm_census(survey, err);

	for (size_t i = 0; rc >= 0 && i < survey->tenants.count; i++)
		rc = read_tenant(survey, survey->tenants.items[i], err);
	if (rc >= 0 && survey->machine)
		rc = read_tenant(survey, survey->machine, err);
	if (rc >= 0)
		rc = hwpmu_cqm_monitor_get_info(survey->monitor, &survey->info, err);
	survey->has_read = rc >= 0;
	if (rc >= 0 && survey->tenants.count)
		qsort((void *)survey->tenants.items, survey->tenants.count,
		      sizeof(*survey->tenants.items), by_rank);
	return rc;
}

int hwpmu_cqm_survey_reading(struct hwpmu_cqm_survey *survey, struct hwpmu_reading **out,
			     struct hwpmu_error *err)
{
	struct hwpmu_reading *reading;
	int rc;

	if (out)
		*out = NULL;
	if (!survey || !out)
		return hwp_fail_input(err, "the survey or the place for its reading is NULL");
	rc = read_tenants(survey, err);
	if (rc < 0)
		return rc;
	reading = hwp_reading_begin(hwp_sys_now());
	for (size_t i = 0; i < survey->tenants.count; i++) {
		const struct hwp_cqm_tenant *tenant = survey->tenants.items[i];
		const struct hwpmu_cqm_usage *usage = tenant->shown.usage;

		for (size_t next = 0; usage; usage = hwpmu_cqm_domain(tenant->group, next++))
			hwp_cqm_add_rows(reading, tenant->name, survey->info.features, usage);
	}
	return hwp_reading_finish(reading, out, err);
}

static const struct hwp_cqm_tenant *tenant_at(const struct hwpmu_cqm_survey *survey, size_t index)
{
	if (!survey || !survey->has_read || index > survey->tenants.count)
		return NULL;
	return index < survey->tenants.count ? survey->tenants.items[index] : survey->machine;
}

const struct hwpmu_cqm_tenant *hwpmu_cqm_survey_tenant(const struct hwpmu_cqm_survey *survey,
						       size_t index)
{
	const struct hwp_cqm_tenant *tenant = tenant_at(survey, index);

	return tenant ? &tenant->shown : NULL;
}

const struct hwpmu_cqm_usage *hwpmu_cqm_survey_domain(const struct hwpmu_cqm_survey *survey,
						      size_t tenant, size_t index)
{
	const struct hwp_cqm_tenant *found = tenant_at(survey, tenant);

	return found ? hwpmu_cqm_domain(found->group, index) : NULL;
}
