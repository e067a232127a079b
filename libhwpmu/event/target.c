#include "event/target.h"

#include <string.h>

#include "core/context.h"
#include "core/opts.h"
#include "core/parse.h"
#include "event/clones.h"
#include "os/cgroup.h"
#include "os/cpu.h"
#include "os/family.h"

#define ATTACH_TRIES 16

static uint32_t inferred_scope(const struct hwpmu_target *given)
{
	if (given->scope)
		return given->scope;
	if (given->cgroup)
		return HWPMU_SCOPE_CGROUP;
	return given->cpus && !given->id && !given->pids ? HWPMU_SCOPE_CPUS : HWPMU_SCOPE_PROCESS;
}

int hwp_target_scope(const struct hwpmu_target *given, struct hwpmu_error *err)
{
	uint32_t scope = inferred_scope(given);
	const char *name = hwpmu_scope_name(scope);
	bool is_task = scope == HWPMU_SCOPE_THREAD || scope == HWPMU_SCOPE_PROCESS;

	if (hwp_check_flags("the target's flags", given->flags,
			    HWPMU_TARGET_CHILDREN | HWPMU_TARGET_ON_EXEC, err) < 0 ||
	    hwp_check_flags("the target's reserved space",
			    given->reserved[0] | given->reserved[HWP_LENGTH(given->reserved) - 1],
			    0, err) < 0)
		return -EINVAL;
	if (scope > HWPMU_SCOPE_MACHINE)
		return hwp_fail_input(err, "the scope %u (%s) can't be a target", scope, name);
	if (given->id < 0)
		return hwp_fail_input(err, "%d is not a thread or process id", given->id);
	if (given->pids && (given->id || scope != HWPMU_SCOPE_PROCESS))
		return hwp_fail_input(err,
				      "a list of processes goes with no id and no other scope");
	if (!is_task && (given->id || given->flags))
		return hwp_fail_input(err, "a %s target takes no id and no flags", name);
	if (scope == HWPMU_SCOPE_THREAD && (given->flags & HWPMU_TARGET_CHILDREN))
		return hwp_fail_input(err, "only a process target can follow children");
	if (!given->cgroup != (scope != HWPMU_SCOPE_CGROUP))
		return hwp_fail_input(err, "a %s target %s cgroup path", name,
				      given->cgroup ? "takes no" : "needs a");
	if (scope != HWPMU_SCOPE_CGROUP && !given->cpus != (scope != HWPMU_SCOPE_CPUS))
		return hwp_fail_input(err, "a %s target %s CPU list", name,
				      given->cpus ? "takes no" : "needs a");
	return (int)scope;
}

static bool is_folder(const char *path)
{
	struct stat status;

	return hwp_sys_stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int hwp_cgroup_find(const struct hwpmu_context *ctx, const char *name, struct hwp_path *out,
		    struct hwpmu_error *err)
{
	/* Where version 1 has the perf controller, version 2 can't. */
	static const char *const mounts[] = { "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
					      "/sys/fs/cgroup" };
	const char *below = name + strspn(name, "/");
	size_t mount = 0;
	int rc;

	if (!name[0])
		return hwp_fail_input(err, "the cgroup's path is empty; the root's is \"/\"");
	if (hwp_starts_with(name, "/sys/fs/cgroup")) {
		hwp_path(out, ctx, "%s", name);
	} else if (name[0] == '/' && *below &&
		   hwp_file_exists(hwp_path(out, NULL, "%s/cgroup.procs", name))) {
		hwp_path(out, NULL, "%s", name);
	} else {
		while (mount + 1 < HWP_LENGTH(mounts) &&
		       !is_folder(hwp_path(out, ctx, "%s", mounts[mount])))
			mount++;
		rc = hwp_cgroup_locate(ctx, mounts[mount], name, out);
		if (rc < 0)
			return hwp_fail_system(err, rc, "can't look for the cgroup %s", name);
	}
	if (is_folder(out->text))
		return 0;
	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no cgroup at %s", out->text);
	hwp_remedy(err, "give the path as /proc/PID/cgroup shows it");
	return -ENOENT;
}

/* These two stay out of line, so that a task's target touches no new page of stack. */
static HWP_NOINLINE int resolve_cpus(const struct hwpmu_context *ctx, const char *list,
				     struct hwp_cpuset *out, struct hwpmu_error *err)
{
	struct hwp_cpuset online;
	int rc = hwp_cpus_online(ctx, list ? &online : out, err);

	if (rc < 0 || !list)
		return rc;
	rc = hwp_cpuset_parse(list, out, err);
	if (rc < 0)
		return rc;
	if (hwp_cpuset_next(out, 0) < 0)
		return hwp_fail_input(err, "the target's CPU list is empty");
	HWP_FOR_EACH_CPU(cpu, out)
		if (!hwp_cpuset_has(&online, cpu))
			return hwp_fail(err, -ENODEV, HWPMU_REASON_NOT_FOUND,
					"CPU %d is not online", cpu);
	return 0;
}

static int resolve_task(const struct hwpmu_context *ctx, int id, struct hwp_target *out,
			struct hwpmu_error *err)
{
	out->pid = id ? hwp_process_of_thread(ctx, id) : hwp_sys_getpid();
	if (out->pid < 0)
		return hwp_fail_system(err, out->pid, "can't find %s %d",
				       hwpmu_scope_name(out->scope), id);
	if (out->scope == HWPMU_SCOPE_THREAD)
		out->tid = id ? id : hwp_sys_gettid();
	else if (id && id != out->pid)
		return hwp_fail_input(err, "%d is a thread of process %d, and not a process", id,
				      out->pid);
	return 0;
}

int hwp_target_parse_pids(const char *pids, struct hwp_ids *out, struct hwpmu_error *err)
{
	const char *at = pids;

	do {
		uint64_t pid = 0;

		at = hwp_skip_space(at);
		if (!hwp_scan_u64(&at, 10, &pid) || !pid || pid > INT32_MAX ||
		    (*(at = hwp_skip_space(at)) && *at != ','))
			return hwp_fail_input(
				err, "\"%s\" is not a list of process ids, such as 12,34", pids);
		if (!hwp_ids_has(out, (int)pid) && !HWP_PUSH(out, (int)pid))
			return hwp_fail_memory(err);
		hwp_ids_sort(out);
	} while (*at++);
	return 0;
}

static HWP_NOINLINE int resolve_list(const struct hwpmu_context *ctx, const char *pids,
				     struct hwp_target *out, struct hwpmu_error *err)
{
	int rc = hwp_target_parse_pids(pids, &out->listed, err);

	if (rc == 0 && out->flags != HWPMU_TARGET_CHILDREN)
		rc = hwp_fail_input(err, "a list of processes needs the option `children`, and "
					 "can't wait for an exec");
	if (rc == 0 && hwp_ids_has(&out->listed, hwp_sys_getpid()))
		rc = hwp_fail_input(err, "a list of processes can't hold the calling one, %d",
				    hwp_sys_getpid());
	for (size_t i = out->listed.count; rc == 0 && i--;)
		rc = resolve_task(ctx, out->listed.items[i], out, err);
	if (rc < 0)
		HWP_ARRAY_FREE(&out->listed);
	return rc;
}

static HWP_NOINLINE int open_cgroup(const struct hwpmu_context *ctx, const char *name, int *out,
				    struct hwpmu_error *err)
{
	struct hwp_path path;
	int rc = hwp_cgroup_find(ctx, name, &path, err);

	if (rc < 0)
		return rc;
	rc = hwp_sys_open(path.text, O_RDONLY | O_DIRECTORY, 0);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't open the cgroup %s", path.text);
	*out = rc;
	return 0;
}

int hwp_target_resolve(const struct hwpmu_context *ctx, const struct hwpmu_target *given,
		       struct hwp_target *out, struct hwpmu_error *err)
{
	int rc = hwp_target_scope(given, err);

	*out = (struct hwp_target){ .flags = given->flags, .cgroup_fd = -1 };
	if (rc < 0)
		return rc;
	out->scope = (enum hwpmu_scope)rc;
	if (given->pids)
		return resolve_list(ctx, given->pids, out, err);
	if (hwp_target_is_task(out))
		return resolve_task(ctx, given->id, out, err);
	rc = resolve_cpus(ctx, given->cpus, &out->cpus, err);
	if (rc < 0 || !given->cgroup)
		return rc;
	return open_cgroup(ctx, given->cgroup, &out->cgroup_fd, err);
}

void hwp_target_close_cgroup(struct hwp_target *target)
{
	hwp_sys_close(target->cgroup_fd);
	target->cgroup_fd = -1;
}

void hwp_target_release(struct hwp_target *target)
{
	hwp_target_close_cgroup(target);
	HWP_ARRAY_FREE(&target->listed);
}

bool hwp_target_add_named(const struct hwp_target *target, struct hwp_ids *out)
{
	bool ok = HWP_PUSH(out, target->pid);

	for (size_t i = 1; ok && i < target->listed.count; i++)
		ok = HWP_PUSH(out, target->listed.items[i]);
	return ok;
}

int hwp_target_processes(const struct hwpmu_context *ctx, struct hwp_target *target,
			 struct hwp_ids *out)
{
	size_t kept = 0;
	int rc;

	out->count = 0;
	rc = hwp_target_add_named(target, out) ? 0 : -ENOMEM;
	if (rc == 0 && hwp_target_has_descendants(target))
		rc = hwp_family_add_descendants(ctx, out);
	for (size_t i = 0; i < out->count; i++)
		if (out->items[i] == target->pid || hwp_ids_has(&target->listed, out->items[i]) ||
		    !hwp_perf_is_forbidden(out->items[i]))
			out->items[kept++] = out->items[i];
	target->forbidden = out->count - kept;
	out->count = kept;
	return rc;
}

static void leave_out(struct hwp_ids *threads, int tid)
{
	size_t kept = 0;

	for (size_t i = 0; i < threads->count; i++)
		if (threads->items[i] != tid)
			threads->items[kept++] = threads->items[i];
	threads->count = kept;
}

int hwp_target_threads(const struct hwpmu_context *ctx, struct hwp_target *target,
		       struct hwp_ids *out, struct hwpmu_error *err)
{
	struct hwp_ids processes = { 0 };
	int rc = hwp_target_has_many_processes(target)
			 ? hwp_target_processes(ctx, target, &processes)
			 : 0;
	size_t count = HWP_MAX(processes.count, 1);

	if (rc == 0)
		rc = count > 1 ? hwp_family_threads(ctx, &processes, out)
			       : hwp_process_threads(ctx, target->pid, out);
	HWP_ARRAY_FREE(&processes);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list the threads of process %d",
				       target->pid);
	if (target->waiting_tid)
		leave_out(out, hwp_sys_gettid());
	/* Those whose threads /proc hides. */
	target->forbidden += (size_t)rc;
	return (int)count;
}

static bool has_newcomer(const struct hwp_ids *before, const struct hwp_ids *after)
{
	for (size_t i = 0; i < after->count; i++)
		if (!hwp_ids_has(before, after->items[i]))
			return true;
	return false;
}

/* Lists the threads again once those on their way have arrived; returns 0 if that took too long. */
static HWP_NOINLINE int list_after_clones(const struct hwpmu_context *ctx,
					  struct hwp_target *target, const struct hwp_ids *before,
					  struct hwp_ids *after, struct hwpmu_error *err)
{
	int rc = hwp_await_clones(ctx, before, target->flags & HWPMU_TARGET_CHILDREN);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't watch the threads of process %d",
				       target->pid);
	return rc ? hwp_target_threads(ctx, target, after, err) : 0;
}

static bool is_caller_alone(const struct hwp_target *target, const struct hwp_ids *threads)
{
	int caller = target->waiting_tid ? target->waiting_tid : hwp_sys_gettid();

	return threads->count == 1 && threads->items[0] == caller;
}

int hwp_attach_threads(const struct hwpmu_context *ctx, struct hwp_target *target,
		       const struct hwp_thread_attacher *attacher, struct hwpmu_error *err)
{
	struct hwp_ids before = { 0 }, after = { 0 };
	bool settled = false;
	int rc = 0;

	for (int try = 0; rc >= 0 && !settled && try < ATTACH_TRIES; try++) {
		if (try)
			attacher->undo(attacher->user);
		rc = hwp_target_threads(ctx, target, &before, err);
		if (rc >= 0)
			rc = attacher->attach(&before, attacher->user, err);
		if (hwp_may_be_thread_race(rc) && try + 1 < ATTACH_TRIES) {
			rc = 0;
			continue;
		}
		if (rc == 0)
			rc = hwp_target_threads(ctx, target, &after, err);
		settled = !has_newcomer(&before, &after);
		if (rc < 0 || !settled || !attacher->awaits_clones ||
		    is_caller_alone(target, &before))
			continue;
		rc = list_after_clones(ctx, target, &before, &after, err);
		settled = rc > 0 && !has_newcomer(&before, &after);
		if (rc == 0)
			break;
	}
	HWP_ARRAY_FREE(&before);
	HWP_ARRAY_FREE(&after);
	return rc < 0 ? rc : settled;
}
