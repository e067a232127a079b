/* Which threads a target has at the moment. Any of them may exit while we look. */
#include "cqm/target.h"
#include "os/file.h"
#include "os/process.h"

#define MAX_CGROUPS 65536
#define MAX_CGROUP_FILE_BYTES ((size_t)1 << 20)

static bool has_gone(int rc)
{
	return rc == -ENOENT || rc == -ESRCH || rc == -ENODEV;
}

static int push_if_folder(struct hwp_names *folders, const char *path)
{
	struct stat status;
	int rc = hwp_sys_stat(path, &status);
	char *copy;

	if (rc < 0 || !S_ISDIR(status.st_mode))
		return has_gone(rc) ? 0 : rc;
	if (folders->count == MAX_CGROUPS)
		return -EFBIG;
	copy = hwp_strdup(path);
	if (copy && HWP_PUSH(folders, copy))
		return 0;
	hwp_free(copy);
	return -ENOMEM;
}

int hwp_cqm_child_cgroups(struct hwp_names *folders, const char *folder)
{
	struct hwp_names names;
	struct hwp_path path;
	struct stat status;
	int rc = hwp_sys_stat(folder, &status);

	/* Two links mean no children, which spares most cgroups a stat of some fifty files. */
	if (rc < 0 || status.st_nlink == 2)
		return rc;
	rc = hwp_dir_list(folder, &names);
	for (size_t i = 0; rc >= 0 && i < names.count; i++)
		rc = push_if_folder(folders,
				    hwp_path(&path, NULL, "%s/%s", folder, names.items[i]));
	hwp_names_free(&names);
	return rc;
}

static int cgroup_threads(const struct hwp_cqm_target *target, struct hwp_id_set *threads,
			  uint32_t *hidden, struct hwpmu_error *err)
{
	struct hwp_names folders = { 0 };
	struct hwp_path list;
	int rc = push_if_folder(&folders, target->cgroup_directory);

	for (size_t i = 0; rc >= 0 && i < folders.count; i++) {
		hwp_path(&list, NULL, "%s/%s", folders.items[i], target->thread_list);
		rc = hwp_id_set_read_threads(threads, list.text, hidden);
		if (rc >= 0 || has_gone(rc))
			rc = hwp_cqm_child_cgroups(&folders, folders.items[i]);
		if (has_gone(rc))
			rc = 0;
	}
	hwp_names_free(&folders);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't list the threads of %s",
				       target->cgroup_directory);
	return 0;
}

static int process_threads(const struct hwp_cqm_target *target, int32_t pid,
			   struct hwp_id_set *threads, struct hwpmu_error *err)
{
	struct hwp_ids found = { 0 };
	int rc = hwp_process_threads(target->ctx, pid, &found);

	if (rc >= 0)
		rc = hwp_id_set_merge(threads, &(struct hwp_id_set){ found.items, found.count });
	HWP_ARRAY_FREE(&found);
	if (rc < 0 && !has_gone(rc))
		return hwp_fail_system(err, rc, "can't list the threads of process %d", pid);
	return 0;
}

int hwp_cqm_target_threads(const struct hwp_cqm_target *target, struct hwp_id_set *threads,
			   uint32_t *hidden, struct hwpmu_error *err)
{
	int rc = 0;

	*hidden = 0;
	if (target->kind == HWP_CQM_CGROUP)
		return cgroup_threads(target, threads, hidden, err);
	if (hwp_id_set_merge(threads, &target->threads) < 0)
		return hwp_fail_memory(err);
	for (size_t i = 0; rc >= 0 && i < target->processes.count; i++)
		rc = process_threads(target, target->processes.ids[i], threads, err);
	return rc;
}

static int note_task(const struct hwpmu_context *ctx, int32_t id, struct hwp_id_set *owners,
		     struct hwp_text *cgroups)
{
	int pid = hwp_process_of_thread(ctx, id);
	struct hwp_path path;
	int rc;

	if (pid < 0)
		return pid;
	if (owners && hwp_id_set_add(owners, pid) < 0)
		return -ENOMEM;
	rc = hwp_proc_find(ctx, (uint32_t)id);
	if (rc >= 0)
		rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/%d/cgroup", rc),
				       MAX_CGROUP_FILE_BYTES, cgroups);
	/* A kernel without cgroups has no such file. */
	return rc == -ENOENT ? 0 : rc;
}

static int note_tasks(const struct hwpmu_context *ctx, struct hwp_id_set *tasks,
		      struct hwp_id_set *owners, struct hwp_text *cgroups, struct hwpmu_error *err)
{
	for (size_t i = tasks->count; i-- > 0;) {
		int32_t id = tasks->ids[i];
		int rc = note_task(ctx, id, owners, cgroups);

		if (has_gone(rc))
			hwp_id_set_remove(tasks, id);
		else if (rc < 0)
			return hwp_fail_system(err, rc, "can't look up task %d", id);
	}
	return 0;
}

static int refresh_tasks(struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	struct hwp_id_set owners = { 0 };
	struct hwp_text cgroups = { 0 };
	int rc = note_tasks(target->ctx, &target->processes, NULL, &cgroups, err);

	if (rc >= 0)
		rc = note_tasks(target->ctx, &target->threads, &owners, &cgroups, err);
	if (rc < 0) {
		hwp_id_set_free(&owners);
		hwp_text_free(&cgroups);
		return rc;
	}
	hwp_id_set_free(&target->thread_owners);
	hwp_free(target->member_cgroups);
	target->thread_owners = owners;
	target->member_cgroups = cgroups.data;
	target->gone = !target->processes.count && !target->threads.count;
	return 0;
}

int hwp_cqm_target_refresh(struct hwp_cqm_target *target, struct hwpmu_error *err)
{
	struct stat status;

	if (target->kind == HWP_CQM_CGROUP)
		target->gone = has_gone(hwp_sys_stat(target->cgroup_directory, &status));
	return target->kind == HWP_CQM_TASKS ? refresh_tasks(target, err) : 0;
}
