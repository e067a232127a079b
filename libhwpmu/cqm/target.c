/* From the caller's options to a target, and how two targets overlap. */
#include "cqm/target.h"

#include <string.h>

#include "core/context.h"
#include "core/parse.h"
#include "event/target.h"
#include "os/cpu.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define RESCTRL_MOUNT "/sys/fs/resctrl"

/* What follows `ancestor` in the path, without a first slash; NULL if the path is not below it. */
static const char *below(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	if (strncmp(path, ancestor, length) != 0 || (length && path[length] && path[length] != '/'))
		return NULL;
	return path + length + strspn(path + length, "/");
}

/* One spelling for each path, so that equal targets compare equal. */
static int set_path(struct hwp_cqm_target *target, const char *path, struct hwpmu_error *err)
{
	struct hwp_text clean = { 0 };

	hwp_text_puts(&clean, "");
	for (const char *name = path; *name; name += strspn(name, "/")) {
		size_t length = strcspn(name, "/");

		if (length == 2 && hwp_starts_with(name, "..")) {
			hwp_text_free(&clean);
			return hwp_fail_input(err, "the path \"%s\" may not contain \"..\"", path);
		}
		if (length > 1 || (length == 1 && name[0] != '.')) {
			hwp_text_puts(&clean, clean.length ? "/" : "");
			hwp_text_add(&clean, name, length);
		}
		name += length;
	}
	return hwp_text_finish(&clean, &target->path, err);
}

static int trim_into(struct hwp_path *copy, const char *text, const char **out,
		     struct hwpmu_error *err)
{
	if (!hwp_copy_string(copy->text, sizeof(copy->text), text))
		return hwp_fail_limit(err, "the path is longer than %d bytes", HWP_PATH_MAX - 1);
	*out = hwp_trim(copy->text);
	return 0;
}

/* The path of a cgroup's folder from the mount of its hierarchy. */
static const char *path_in_hierarchy(const char *folder, bool version_1)
{
	const char *mount = strstr(folder, CGROUP_MOUNT);
	const char *path = mount ? below(mount, CGROUP_MOUNT) : NULL;

	if (!path)
		return folder;
	return version_1 || below(path, "unified") ? path + strcspn(path, "/") : path;
}

static int find_thread_list(struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	static const char *const lists[] = { "cgroup.threads", "tasks" };
	const char *folder = target->cgroup_directory;
	struct hwp_path path;
	struct stat status;

	for (size_t i = 0; i < HWP_LENGTH(lists); i++) {
		int rc = hwp_sys_stat(hwp_path(&path, NULL, "%s/%s", folder, lists[i]), &status);

		target->thread_list = lists[i];
		if (rc != -ENOENT)
			return rc < 0 ? hwp_fail_system(err, rc, "can't read %s", path.text) : 0;
	}
	return hwp_fail_input(err, "%s is not a cgroup: it has neither cgroup.threads nor tasks",
			      folder);
}

static int init_cgroup(struct hwp_cqm_target *target, const struct hwpmu_target *given,
		       struct hwpmu_error *err)
{
	struct hwp_path copy, folder;
	const char *name;
	bool version_1;
	int rc;

	target->kind = HWP_CQM_CGROUP;
	if (given->cpus)
		return hwp_fail(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
				"cache monitoring can't narrow a cgroup to some CPUs");
	rc = trim_into(&copy, given->cgroup, &name, err);
	if (rc < 0)
		return rc;
	rc = hwp_cgroup_find(target->ctx, name, &folder, err);
	if (rc < 0)
		return rc;
	target->cgroup_directory = hwp_strdup(folder.text);
	if (!target->cgroup_directory)
		return hwp_fail_memory(err);
	rc = find_thread_list(target, err);
	if (rc < 0)
		return rc;
	version_1 = strcmp(target->thread_list, "tasks") == 0;
	rc = hwp_cgroup_find(target->ctx, "/", &folder, err);
	if (rc < 0 && rc != -ENOENT)
		return rc;
	name = rc < 0 ? "" : path_in_hierarchy(folder.text, version_1);
	target->namespace_root = hwp_strdup(name + strspn(name, "/"));
	if (!target->namespace_root)
		return hwp_fail_memory(err);
	return set_path(target, path_in_hierarchy(target->cgroup_directory, version_1), err);
}

static int init_existing(struct hwp_cqm_target *target, const struct hwpmu_cqm_opts *opts,
			 struct hwpmu_error *err)
{
	const struct hwpmu_target *given = &opts->target;
	const char *path, *relative;
	struct hwp_path copy;
	int rc;

	target->kind = HWP_CQM_EXISTING;
	target->scope = HWPMU_SCOPE_UNIT;
	if (given->scope || given->id || given->pids || given->cgroup || given->cpus || opts->flags)
		return hwp_fail_input(
			err, "an existing group is only read: it takes no target or flags");
	rc = trim_into(&copy, opts->existing, &path, err);
	if (rc < 0)
		return rc;
	relative = below(path, RESCTRL_MOUNT);
	return set_path(target, relative ? relative : path, err);
}

static int init_cpus(struct hwp_cqm_target *target, const struct hwpmu_target *given,
		     struct hwpmu_error *err)
{
	struct hwp_target resolved;
	int rc = hwp_target_resolve(target->ctx, given, &resolved, err);

	target->kind = HWP_CQM_CPUS;
	if (rc < 0)
		return rc;
	rc = hwp_id_set_add_cpus(&target->cpus, &resolved.cpus);
	hwp_target_release(&resolved);
	return rc < 0 ? hwp_fail_memory(err) : 0;
}

static int init_task(struct hwp_cqm_target *target, int32_t id, struct hwpmu_error *err)
{
	struct hwp_id_set *set;
	int rc;

	target->kind = HWP_CQM_TASKS;
	rc = hwp_cqm_target_locate(target, target->scope, &id, &set, err);
	if (rc < 0)
		return rc;
	if (hwp_id_set_add(set, id) < 0)
		return hwp_fail_memory(err);
	return hwp_cqm_target_refresh(target, err);
}

static int init_processes(struct hwp_cqm_target *target, const char *pids, struct hwpmu_error *err)
{
	struct hwp_ids listed = { 0 };
	int rc = hwp_target_parse_pids(pids, &listed, err);

	for (size_t i = 0; rc >= 0 && i < listed.count; i++)
		rc = init_task(target, listed.items[i], err);
	HWP_ARRAY_FREE(&listed);
	return rc;
}

int hwp_cqm_target_init(struct hwp_cqm_target *target, struct hwpmu_context *ctx,
			const struct hwpmu_cqm_opts *opts, struct hwpmu_error *err)
{
	int scope = hwp_target_scope(&opts->target, err);

	*target = (struct hwp_cqm_target){ .ctx = ctx, .take = opts->flags & HWPMU_CQM_TAKE };
	if (scope < 0)
		return scope;
	if (opts->target.flags) {
		hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
			      "cache monitoring can't follow children or wait for an exec");
		hwp_remedy(err, "run the command in a cgroup, and monitor that");
		return -EOPNOTSUPP;
	}
	if (opts->existing)
		return init_existing(target, opts, err);
	target->scope = (enum hwpmu_scope)scope;
	switch (scope) {
	case HWPMU_SCOPE_CGROUP:
		return init_cgroup(target, &opts->target, err);
	case HWPMU_SCOPE_CPUS:
		return init_cpus(target, &opts->target, err);
	case HWPMU_SCOPE_MACHINE:
		target->kind = HWP_CQM_MACHINE;
		return 0;
	default:
		return opts->target.pids ? init_processes(target, opts->target.pids, err)
					 : init_task(target, opts->target.id, err);
	}
}

void hwp_cqm_target_free(struct hwp_cqm_target *target)
{
	hwp_free(target->path);
	hwp_free(target->namespace_root);
	hwp_free(target->cgroup_directory);
	hwp_free(target->member_cgroups);
	hwp_id_set_free(&target->cpus);
	hwp_id_set_free(&target->processes);
	hwp_id_set_free(&target->threads);
	hwp_id_set_free(&target->thread_owners);
}

static char *label_ids(const char *noun, const struct hwp_id_set *ids)
{
	char *list = hwp_id_set_format(ids);
	char *label = list ? hwp_format("%s %s", noun, list) : NULL;

	hwp_free(list);
	return label;
}

char *hwp_cqm_target_label(const struct hwp_cqm_target *target)
{
	switch (target->kind) {
	case HWP_CQM_TASKS:
		return target->processes.count ? label_ids("process", &target->processes)
					       : label_ids("thread", &target->threads);
	case HWP_CQM_CPUS:
		return label_ids("cpus", &target->cpus);
	case HWP_CQM_MACHINE:
		return hwp_strdup("machine");
	default:
		return hwp_strdup(target->path[0] ? target->path : "/");
	}
}

static int locate_task(struct hwp_cqm_target *target, uint32_t scope, int32_t *id,
		       struct hwp_id_set **set, struct hwpmu_error *err)
{
	bool whole = scope == HWPMU_SCOPE_PROCESS;
	int pid;

	*set = whole ? &target->processes : &target->threads;
	if (*id == 0)
		*id = whole ? hwp_sys_getpid() : hwp_sys_gettid();
	if (hwp_id_set_has(*set, *id))
		return 0;
	pid = hwp_process_of_thread(target->ctx, *id);
	if (pid < 0)
		return hwp_fail_system(err, pid, "can't find %s %d", hwpmu_scope_name(scope), *id);
	if (whole)
		*id = pid;
	return 0;
}

static int locate_cpu(struct hwp_cqm_target *target, int32_t cpu, struct hwp_id_set **set,
		      struct hwpmu_error *err)
{
	struct hwp_cpuset online;
	int rc = hwp_cpus_online(target->ctx, &online, err);

	*set = &target->cpus;
	if (rc >= 0 && !hwp_cpuset_has(&online, cpu) && !hwp_id_set_has(*set, cpu))
		return hwp_fail(err, -ENODEV, HWPMU_REASON_NOT_FOUND, "CPU %d is not online", cpu);
	return rc;
}

int hwp_cqm_target_locate(struct hwp_cqm_target *target, uint32_t scope, int32_t *id,
			  struct hwp_id_set **set, struct hwpmu_error *err)
{
	bool task = scope == HWPMU_SCOPE_PROCESS || scope == HWPMU_SCOPE_THREAD;

	if (*id < 0)
		return hwp_fail_input(err, "the member's id, %d, is negative", *id);
	if (task && target->kind == HWP_CQM_TASKS)
		return locate_task(target, scope, id, set, err);
	if (scope == HWPMU_SCOPE_CPUS && target->kind == HWP_CQM_CPUS)
		return locate_cpu(target, *id, set, err);
	return hwp_fail_input(err, "only tasks can join or leave a group of tasks, and only CPUs a "
				   "group of CPUs");
}

bool hwp_cqm_target_same(const struct hwp_cqm_target *a, const struct hwp_cqm_target *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->path)
		return strcmp(a->path, b->path) == 0;
	return hwp_id_set_equal(&a->cpus, &b->cpus) &&
	       hwp_id_set_equal(&a->processes, &b->processes) &&
	       hwp_id_set_equal(&a->threads, &b->threads);
}

bool hwp_cqm_target_intersects(const struct hwp_cqm_target *a, const struct hwp_cqm_target *b)
{
	return hwp_id_set_common(&a->cpus, &b->cpus) ||
	       hwp_id_set_common(&a->processes, &b->processes) ||
	       hwp_id_set_common(&a->threads, &b->threads) ||
	       hwp_id_set_common(&a->processes, &b->thread_owners) ||
	       hwp_id_set_common(&a->thread_owners, &b->processes);
}

/* `shown` is the rest of a line, from the slash that stands for our cgroup namespace's root. */
static bool is_shown_below(const char *shown, const struct hwp_cqm_target *cgroup)
{
	const char *root = cgroup->namespace_root;
	size_t length = strlen(root);
	struct hwp_path whole;

	for (; hwp_starts_with(shown, "/..") && strchr("/\n", shown[3]); shown += 3)
		while (length && root[--length] != '/')
			continue;
	hwp_path(&whole, NULL, "%.*s%.*s", (int)length, root, (int)strcspn(shown, "\n"), shown);
	return below(whole.text + strspn(whole.text, "/"), cgroup->path);
}

/* Lines of /proc/PID/cgroup are "NUMBER:CONTROLLERS:/PATH". */
static bool any_line_below(const char *lines, const struct hwp_cqm_target *cgroup)
{
	for (const char *path = strstr(lines, ":/"); path; path = strstr(path, ":/")) {
		if (is_shown_below(path + 1, cgroup))
			return true;
		path += strcspn(path, "\n");
	}
	return false;
}

bool hwp_cqm_target_contains(const struct hwp_cqm_target *cgroup,
			     const struct hwp_cqm_target *inner)
{
	if (inner->kind == HWP_CQM_CGROUP)
		return below(inner->path, cgroup->path);
	if (!cgroup->path[0])
		return !inner->gone;
	return inner->member_cgroups && any_line_below(inner->member_cgroups, cgroup);
}
