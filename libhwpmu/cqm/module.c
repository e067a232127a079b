/* Cache monitoring on the module's hwpmu_cqm PMU. The driver owns the ids and runs the turns. */
#include <inttypes.h>
#include <stdio.h>

#include "core/context.h"
#include "core/error.h"
#include "core/parse.h"
#include "cqm/module_events.h"
#include "os/file.h"

#define MAX_DOMAINS 128

/* The driver has a group for each process or thread. Distinct tasks never overlap, so they add up.
 */
struct slot {
	struct hwp_cqm_slot base;
	HWP_ARRAY(struct hwp_cqm_events) parts;
	/* For a cgroup that was empty when it was attached. */
	uint64_t attached; /* as hwp_cqm_uptime() gives it */
	struct hwp_id_set young; /* its threads at the last look, all started since */
};

static struct hwp_cqm_pmu *pmu_of(struct hwp_cqm_backend *backend)
{
	return (struct hwp_cqm_pmu *)backend;
}

static int read_number(const struct hwpmu_context *ctx, const char *name, uint64_t *out,
		       struct hwpmu_error *err)
{
	struct hwp_path path;
	int rc = hwp_file_read_u64(hwp_path(&path, ctx, HWP_CQM_PMU_DIR "/%s", name), out);

	return rc < 0 ? hwp_fail_system(err, rc, "can't read %s", path.text) : 0;
}

static int add_part(struct hwp_cqm_pmu *pmu, struct slot *slot, enum hwp_cqm_scope scope, int id,
		    struct hwpmu_error *err)
{
	struct hwp_cqm_events part = { .scope = scope,
				       .id = id,
				       .cgroup = hwp_hold_file(scope == HWP_CQM_SCOPE_CPUS ? id
											   : -1) };
	int rc;

	if (!pmu->may_wait && pmu->groups >= pmu->backend.id_budget &&
	    pmu->backend.id_budget < pmu->backend.ids)
		rc = hwp_cqm_over_budget(&pmu->backend, err);
	else
		rc = hwp_cqm_events_open(pmu, &part, err);
	if (rc == 0 && !HWP_PUSH(&slot->parts, part))
		rc = hwp_fail_memory(err);
	if (rc < 0)
		hwp_cqm_events_close(&part);
	else
		pmu->groups++;
	return rc;
}

static void drop_part(struct hwp_cqm_pmu *pmu, struct slot *slot, size_t index)
{
	hwp_cqm_events_close(&slot->parts.items[index]);
	slot->parts.items[index] = slot->parts.items[--slot->parts.count];
	pmu->groups--;
}

static bool has_part(const struct slot *slot, enum hwp_cqm_scope scope, int id)
{
	for (size_t i = 0; i < slot->parts.count; i++)
		if (slot->parts.items[i].scope == scope && slot->parts.items[i].id == id)
			return true;
	return false;
}

/* 1 or 0, or a negative errno. A thread needs no part of its own if its process has one. */
static int wants_part(const struct hwp_cqm_target *target, enum hwp_cqm_scope scope, int id,
		      struct hwpmu_error *err)
{
	if (scope == HWP_CQM_SCOPE_PROCESS)
		return hwp_id_set_has(&target->processes, id);
	if (!hwp_id_set_has(&target->threads, id))
		return 0;
	if (!target->processes.count)
		return 1;
	int owner = hwp_process_of_thread(target->ctx, id);
	if (owner < 0 && owner != -ESRCH)
		return hwp_fail_system(err, owner, "can't find the process of thread %d", id);
	return owner > 0 && !hwp_id_set_has(&target->processes, owner);
}

static int drop_former_members(struct hwp_cqm_pmu *pmu, struct slot *slot,
			       const struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	for (size_t i = slot->parts.count; i-- > 0;) {
		int rc = wants_part(target, slot->parts.items[i].scope, slot->parts.items[i].id,
				    err);

		if (rc < 0)
			return rc;
		if (rc == 0)
			drop_part(pmu, slot, i);
	}
	return 0;
}

static int add_new_members(struct hwp_cqm_pmu *pmu, struct slot *slot,
			   const struct hwp_cqm_target *target, enum hwp_cqm_scope scope,
			   struct hwpmu_error *err)
{
	const struct hwp_id_set *ids =
		scope == HWP_CQM_SCOPE_PROCESS ? &target->processes : &target->threads;

	for (size_t i = 0; i < ids->count; i++) {
		int id = ids->ids[i];
		int rc = has_part(slot, scope, id) ? 0 : wants_part(target, scope, id, err);

		if (rc > 0)
			rc = add_part(pmu, slot, scope, id, err);
		if (rc < 0 && rc != -ESRCH)
			return rc;
	}
	return 0;
}

/* A task that is moved into a cgroup brings lines that its former id is charged with. */
static void look_for_older_work(struct slot *slot, const struct hwp_cqm_target *target,
				struct hwp_id_set *threads)
{
	struct hwp_id_set known = slot->young;

	slot->young = (struct hwp_id_set){ 0 };
	/* Without memory for the copy, they are all looked at again. */
	(void)hwp_id_set_merge(&slot->young, threads);
	hwp_id_set_subtract(threads, &known);
	hwp_id_set_free(&known);
	slot->base.lacks_lines = hwp_cqm_any_is_older(target, threads, slot->attached);
}

/* The kernel enrols newcomers by itself, so the members are simply the threads that there are. */
static int count_members(struct slot *slot, const struct hwp_cqm_target *target,
			 struct hwpmu_error *err)
{
	struct hwp_id_set threads = { 0 };
	uint32_t hidden = 0;
	int rc = 0;

	if (target->kind != HWP_CQM_MACHINE)
		rc = hwp_cqm_target_threads(target, &threads, &hidden, err);
	if (rc >= 0)
		slot->base.members = (uint32_t)threads.count + hidden;
	slot->base.lacks_lines |= hidden > 0;
	if (rc >= 0 && !slot->base.lacks_lines)
		look_for_older_work(slot, target, &threads);
	hwp_id_set_free(&threads);
	return rc < 0 ? rc : 0;
}

static int follow(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		  const struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	struct hwp_cqm_pmu *pmu = pmu_of(backend);
	struct slot *slot = (struct slot *)base;
	int rc = 0;

	if (target->kind == HWP_CQM_TASKS) {
		rc = drop_former_members(pmu, slot, target, err);
		if (rc == 0)
			rc = add_new_members(pmu, slot, target, HWP_CQM_SCOPE_PROCESS, err);
		if (rc == 0)
			rc = add_new_members(pmu, slot, target, HWP_CQM_SCOPE_THREAD, err);
	}
	for (size_t i = 0; rc == 0 && i < slot->parts.count; i++)
		rc = hwp_cqm_events_follow(pmu, &slot->parts.items[i], err);
	return rc < 0 ? rc : count_members(slot, target, err);
}

static bool is_behind(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		      const struct hwp_cqm_target *target)
{
	(void)backend;
	return !base->lacks_lines && count_members((struct slot *)base, target, NULL) < 0;
}

static void detach(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base, bool inherited)
{
	struct slot *slot = (struct slot *)base;

	(void)inherited; /* an event lasts until its last descriptor is closed */
	while (slot->parts.count)
		drop_part(pmu_of(backend), slot, slot->parts.count - 1);
	HWP_ARRAY_FREE(&slot->parts);
	hwp_id_set_free(&slot->young);
	hwp_free(slot);
}

static int add_first_part(struct hwp_cqm_pmu *pmu, struct slot *slot,
			  const struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	if (target->kind == HWP_CQM_TASKS)
		return 0;
	if (target->kind == HWP_CQM_MACHINE)
		return add_part(pmu, slot, HWP_CQM_SCOPE_CPUS, -1, err);
	if (target->kind != HWP_CQM_CGROUP) {
		hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_NOT_MOUNTED,
			      "%s need resctrl; hwpmu_cqm measures tasks, cgroups and the machine",
			      target->kind == HWP_CQM_CPUS ? "groups of CPUs" : "existing groups");
		hwp_remedy(err, "mount -t resctrl resctrl /sys/fs/resctrl");
		return -EOPNOTSUPP;
	}
	int fd = hwp_sys_open(target->cgroup_directory, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return hwp_fail_system(err, fd, "can't open %s", target->cgroup_directory);
	return add_part(pmu, slot, HWP_CQM_SCOPE_CPUS, fd, err);
}

static int attach(struct hwp_cqm_backend *backend, const struct hwp_cqm_target *target,
		  struct hwp_cqm_slot **out, struct hwpmu_error *err)
{
	struct slot *slot = hwp_calloc(1, sizeof(*slot));

	if (!slot)
		return hwp_fail_memory(err);
	slot->base.lacks_lines = target->kind != HWP_CQM_CGROUP;
	int rc = add_first_part(pmu_of(backend), slot, target, err);
	if (rc == 0)
		rc = follow(backend, &slot->base, target, err);
	slot->base.lacks_lines |= slot->base.members > 0;
	if (!slot->base.lacks_lines)
		slot->attached = hwp_cqm_uptime(target);
	if (rc == 0 && !slot->parts.count)
		rc = hwp_fail(err, -ESRCH, HWPMU_REASON_NOT_FOUND,
			      "all the group's tasks have exited");
	if (rc < 0) {
		detach(backend, &slot->base, false);
		return rc;
	}
	*out = &slot->base;
	return 0;
}

static int sample(struct hwp_cqm_backend *backend, struct hwp_cqm_slot *base,
		  struct hwp_cqm_count *counts, struct hwpmu_error *err)
{
	struct slot *slot = (struct slot *)base;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < slot->parts.count; i++)
		rc = hwp_cqm_events_sample(pmu_of(backend), &slot->parts.items[i], i == 0, counts,
					   err);
	for (size_t domain = 0; !slot->parts.count && domain < backend->domain_count; domain++)
		counts[domain * HWP_CQM_EVENTS + HWP_CQM_OCCUPANCY].notes = HWPMU_CQM_NOTE_GONE;
	return rc;
}

static int describe(struct hwp_cqm_backend *backend, struct hwpmu_cqm_info *info,
		    struct hwpmu_error *err)
{
	const struct hwp_cqm_pmu *pmu = pmu_of(backend);
	uint64_t held = 0;
	uint64_t waiting = 0;
	int rc = read_number(pmu->ctx, "max_recycle_threshold", &info->threshold, err);

	if (rc == 0)
		rc = read_number(pmu->ctx, "rmids_held", &held, err);
	if (rc == 0)
		rc = read_number(pmu->ctx, "groups_waiting", &waiting, err);
	info->ids_in_use = (uint32_t)held + 1;
	info->ids_held = pmu->groups < held ? pmu->groups : (uint32_t)held;
	info->waiting = (uint32_t)waiting;
	return rc;
}

static int set_threshold(struct hwp_cqm_backend *backend, uint64_t bytes, struct hwpmu_error *err)
{
	struct hwp_path path;
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, bytes);
	hwp_path(&path, pmu_of(backend)->ctx, HWP_CQM_PMU_DIR "/max_recycle_threshold");
	int rc = hwp_file_write(path.text, text);
	if (rc == -EINVAL)
		return hwp_fail_input(err, "a threshold of %s bytes is more than the cache holds",
				      text);
	return rc < 0 ? hwp_fail_system(err, rc, "can't write %s", path.text) : 0;
}

/* The driver only ever appends to its list. */
static int find_domains(struct hwp_cqm_backend *backend, struct hwpmu_error *err)
{
	char line[MAX_DOMAINS * sizeof("4294967295")];
	struct hwp_path path;
	const char *cursor = line;
	uint32_t count = 0;
	uint64_t id;

	hwp_path(&path, pmu_of(backend)->ctx, HWP_CQM_PMU_DIR "/domains");
	int rc = hwp_file_read_line(path.text, line, sizeof(line));
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	while (count < MAX_DOMAINS && hwp_scan_u64(&cursor, 10, &id) && id <= INT32_MAX) {
		if (count++ >= backend->domain_count)
			backend->domain_ids[count - 1] = (int32_t)id;
		if (!*cursor && count >= backend->domain_count) {
			backend->domain_count = count;
			return 0;
		}
		if (*cursor++ != ',')
			break;
	}
	return hwp_fail_data(err, "%s is not a list of 1 to %d cache ids", path.text, MAX_DOMAINS);
}

static void close_pmu(struct hwp_cqm_backend *backend)
{
	hwp_held_close(&pmu_of(backend)->refresh);
	hwp_free(backend->domain_ids);
	hwp_free(backend);
}

static const struct hwp_cqm_backend_ops ops = {
	.attach = attach,
	.follow = follow,
	.is_behind = is_behind,
	.sample = sample,
	.detach = detach,
	.describe = describe,
	.set_threshold = set_threshold,
	.find_domains = find_domains,
	.close = close_pmu,
};

static int open_refresh(struct hwp_cqm_pmu *pmu, struct hwpmu_error *err)
{
	struct hwp_path path;
	int fd = hwp_sys_open(hwp_path(&path, pmu->ctx, HWP_CQM_PMU_DIR "/refresh"), O_WRONLY, 0);

	if (fd >= 0)
		pmu->refresh = hwp_hold_file(fd);
	else if (fd != -EACCES && fd != -EPERM && fd != -EROFS)
		return hwp_fail_system(err, fd, "can't open %s", path.text);
	return 0;
}

/* Only a file that is certainly absent may make simulated values pass for real ones. */
static int check_simulated(struct hwp_cqm_pmu *pmu, struct hwpmu_error *err)
{
	struct hwp_path path;
	struct stat status;
	int rc =
		hwp_sys_stat(hwp_path(&path, pmu->ctx, HWP_CQM_PMU_DIR "/caps/simulated"), &status);

	if (rc < 0 && rc != -ENOENT)
		return hwp_fail_system(err, rc, "can't look for %s", path.text);
	pmu->backend.simulated = rc == 0;
	return 0;
}

static int read_pmu(struct hwp_cqm_pmu *pmu, uint32_t max_ids, struct hwpmu_error *err)
{
	struct hwp_cqm_backend *backend = &pmu->backend;
	uint64_t ids = 0;
	int rc = read_number(pmu->ctx, "num_rmids", &ids, err);

	if (rc < 0)
		return rc;
	if (ids < 2 || ids > UINT32_MAX)
		return hwp_fail_data(err, "hwpmu_cqm claims %" PRIu64 " monitoring ids", ids);
	backend->ids = (uint32_t)ids;
	backend->id_budget = max_ids && max_ids < ids ? max_ids : backend->ids;
	backend->domain_ids = hwp_calloc(MAX_DOMAINS, sizeof(*backend->domain_ids));
	if (!backend->domain_ids)
		return hwp_fail_memory(err);
	rc = find_domains(backend, err);
	if (rc == 0)
		rc = check_simulated(pmu, err);
	return rc < 0 ? rc : open_refresh(pmu, err);
}

int hwp_cqm_module_open(struct hwpmu_context *ctx, const struct hwpmu_cqm_monitor_opts *opts,
			struct hwp_cqm_backend **out, struct hwpmu_error *err)
{
	struct hwp_path path;
	uint64_t type;
	int rc = hwp_file_read_u64(hwp_path(&path, ctx, HWP_CQM_PMU_DIR "/type"), &type);

	if (rc == -ENOENT)
		return -ENODEV;
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	struct hwp_cqm_pmu *pmu = hwp_malloc(sizeof(*pmu));
	if (!pmu)
		return hwp_fail_memory(err);
	*pmu = (struct hwp_cqm_pmu){
		.backend = { .ops = &ops,
			     .source = HWPMU_CQM_SOURCE_MODULE,
			     .features = HWPMU_CQM_HAS_OCCUPANCY,
			     .rotates = true },
		.ctx = ctx,
		.type = (uint32_t)type,
		.refresh = HWP_NOT_HELD,
		.may_wait = opts->flags & HWPMU_CQM_ROTATE,
		.warms_up = opts->warmup_ms > 0,
	};
	rc = read_pmu(pmu, opts->max_ids, err);
	if (rc < 0) {
		close_pmu(&pmu->backend);
		return rc;
	}
	*out = &pmu->backend;
	return 0;
}
