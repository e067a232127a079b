#include "os/proc.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>

#include "core/context.h"
#include "core/parse.h"
#include "os/namespace.h"
#include "os/sys_task.h"

#define MAX_STATUS_BYTES (1 << 20)
#define MAX_LEVELS 33
#define GET_PARENT_NAMESPACE _IO(0xb7, 2)

/* A task's id in each of its namespaces, from that of proc/ inwards. */
struct levels {
	int ids[MAX_LEVELS];
	unsigned count;
};

int hwp_list_numbers(const char *folder, struct hwp_ids *out)
{
	struct hwp_names names;
	int rc = hwp_dir_list(folder, &names);

	out->count = 0;
	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		uint64_t id;

		if (hwp_parse_u64(names.items[i], 10, &id) && id <= INT_MAX &&
		    !HWP_PUSH(out, (int)id))
			rc = -ENOMEM;
	}
	hwp_names_free(&names);
	return rc;
}

/* Those that hold a path stay out of line, so that only one is on the stack at a time. */
HWP_NOINLINE int hwp_proc_list(const struct hwp_proc *proc, int number, struct hwp_ids *out)
{
	struct hwp_path path;

	return hwp_list_numbers(number ? hwp_path(&path, proc->ctx, "/proc/%d/task", number)
				       : hwp_path(&path, proc->ctx, "/proc"),
				out);
}

HWP_NOINLINE int hwp_proc_read(const struct hwp_proc *proc, int number, const char *name,
			       size_t limit, struct hwp_text *out)
{
	struct hwp_path path;

	return hwp_file_read_all(hwp_path(&path, proc->ctx, "/proc/%d/%s", number, name), limit,
				 out);
}

static int read_levels(const char *path, const char *key, struct levels *out)
{
	struct hwp_text text = { 0 };
	int rc = hwp_file_read_all(path, MAX_STATUS_BYTES, &text);
	const char *at = rc == 0 && text.data ? strstr(text.data, key) : NULL;
	uint64_t id;

	out->count = 0;
	for (at = at ? at + strlen(key) : ""; out->count < MAX_LEVELS && *at++ == '\t';) {
		if (!hwp_scan_u64(&at, 10, &id) || id > INT_MAX)
			break;
		out->ids[out->count++] = (int)id;
	}
	hwp_text_free(&text);
	return rc;
}

/* For a number of 0, the caller's process. */
static HWP_NOINLINE int levels_of(const struct hwp_proc *proc, int number, struct levels *out)
{
	struct hwp_path path;

	return read_levels(number ? hwp_path(&path, proc->ctx, "/proc/%d/status", number)
				  : hwp_path(&path, proc->ctx, "/proc/self/status"),
			   "\nNSpid:", out);
}

/* The kernel's proc/ has the link "self" even for a caller to whom it leads nowhere. */
static HWP_NOINLINE int examine_without_self(struct hwp_proc *proc)
{
	struct hwp_path path;
	int fd;

	if (!hwp_context_root(proc->ctx)[0])
		return HWP_NO_PROC;
	fd = hwp_sys_open(hwp_path(&path, proc->ctx, "/proc/self/."), O_PATH, 0);
	if (fd == -ENOENT) {
		fd = hwp_sys_open(hwp_path(&path, proc->ctx, "/proc/self"), O_PATH | O_NOFOLLOW, 0);
		if (fd >= 0) {
			hwp_sys_close(fd);
			return HWP_NO_PROC;
		}
	}
	hwp_sys_close(fd);
	proc->is_copy = true;
	return fd >= 0 || fd == -ENOENT ? 0 : fd;
}

int hwp_proc_examine(const struct hwpmu_context *ctx, struct hwp_proc *out)
{
	int64_t ours = hwp_namespace_of(ctx, 0, "pid");
	struct levels levels;
	int rc;

	*out = (struct hwp_proc){ .ctx = ctx };
	/* The usual cases are told without a descriptor. */
	if (ours == HWP_FIRST_PID_NAMESPACE ||
	    (ours > 0 && ours == hwp_namespace_of(ctx, 1, "pid")))
		return 0;
	rc = ours == -ENOMEM ? -ENOMEM : levels_of(out, 0, &levels);
	if (rc == -ENOENT)
		return examine_without_self(out);
	if (rc == 0 && levels.count)
		out->depth = levels.count - 1;
	return rc;
}

int hwp_proc_id_of(const struct hwp_proc *proc, int number)
{
	struct levels levels;
	int rc;

	if (!proc->depth)
		return number;
	rc = number > 0 ? levels_of(proc, number, &levels) : -ESRCH;
	if (rc < 0)
		return rc == -ENOENT ? -ESRCH : rc;
	return levels.count > proc->depth && levels.ids[proc->depth] ? levels.ids[proc->depth]
								     : -ESRCH;
}

static bool is_out_of_reach(int64_t rc)
{
	return rc == -ENOENT || rc == -ESRCH || rc == -EACCES || rc == -EPERM;
}

int hwp_proc_to_ids(const struct hwp_proc *proc, struct hwp_ids *tasks)
{
	size_t kept = 0;

	for (size_t i = 0; i < tasks->count; i++) {
		int id = hwp_proc_id_of(proc, tasks->items[i]);

		if (id >= 0)
			tasks->items[kept++] = id;
		else if (!is_out_of_reach(id))
			return id;
	}
	tasks->count = kept;
	return 0;
}

/* A pidfd's entry in proc/ gives the task's number there. 0 if this kernel can't tell. */
static HWP_NOINLINE int ask_for_number(const struct hwp_proc *proc, int id)
{
	int fd = hwp_sys_pidfd_open(id, false), rc;
	struct levels levels;
	struct hwp_path path;

	if (fd == -EINVAL || fd == -ENOENT)
		fd = hwp_sys_pidfd_open(id, true);
	if (fd < 0)
		return fd == -ESRCH || fd == -ENOMEM || fd == -EMFILE || fd == -ENFILE ? fd : 0;
	rc = read_levels(hwp_path(&path, proc->ctx, "/proc/thread-self/fdinfo/%d", fd),
			 "\nPid:", &levels);
	hwp_sys_close(fd);
	if (rc < 0)
		return is_out_of_reach(rc) ? 0 : rc;
	return levels.count ? levels.ids[0] : 0;
}

/* Whether a process is in our namespace or below it: 1, 0 or an error. */
static HWP_NOINLINE int is_within(const struct hwp_proc *proc, int number, int64_t ours)
{
	int64_t theirs = hwp_namespace_of(proc->ctx, number, "pid");
	struct hwp_path path;
	int fd, parent;

	if (theirs < 0 || theirs == ours || theirs == HWP_FIRST_PID_NAMESPACE)
		return theirs < 0 ? (int)theirs : theirs == ours;
	fd = hwp_sys_open(hwp_path(&path, proc->ctx, "/proc/%d/ns/pid", number), O_RDONLY, 0);
	if (fd < 0)
		return fd;
	/* The kernel refuses to give one that is outside ours. */
	parent = hwp_sys_ioctl(fd, GET_PARENT_NAMESPACE, 0);
	hwp_sys_close(parent);
	hwp_sys_close(fd);
	return parent >= 0 ? 1 : parent == -ENOTTY ? 0 : parent;
}

/* The number of the process's thread that has this id, or 0. */
static int search_process(const struct hwp_proc *proc, int number, int64_t ours, int id)
{
	struct hwp_ids threads = { 0 };
	int rc = is_within(proc, number, ours);

	if (rc > 0)
		rc = hwp_proc_list(proc, number, &threads);
	for (size_t i = 0; rc == 0 && i < threads.count; i++) {
		int found = hwp_proc_id_of(proc, threads.items[i]);

		if (found == id || (found < 0 && !is_out_of_reach(found)))
			rc = found == id ? threads.items[i] : found;
	}
	HWP_ARRAY_FREE(&threads);
	return is_out_of_reach(rc) ? 0 : rc;
}

static int search_for_number(const struct hwp_proc *proc, int id)
{
	int64_t ours = hwp_namespace_of(proc->ctx, 0, "pid");
	struct hwp_ids all = { 0 };
	int rc;

	if (!hwp_sys_task_exists(id))
		return -ESRCH;
	rc = ours < 0 ? (int)ours : hwp_proc_list(proc, 0, &all);
	for (size_t i = all.count; rc == 0 && i--;)
		rc = search_process(proc, all.items[i], ours, id);
	HWP_ARRAY_FREE(&all);
	return rc ? rc : hwp_sys_task_exists(id) ? -EACCES : -ESRCH;
}

int hwp_proc_number_of(const struct hwp_proc *proc, int id)
{
	struct levels levels;
	int rc;

	if (id <= 0)
		return -ESRCH;
	if (!proc->depth)
		return id;
	if (id == hwp_sys_getpid()) {
		rc = levels_of(proc, 0, &levels);
		return rc < 0 ? rc : levels.count ? levels.ids[0] : -EBADMSG;
	}
	rc = ask_for_number(proc, id);
	return rc ? rc : search_for_number(proc, id);
}

int hwp_proc_find(const struct hwpmu_context *ctx, uint32_t id)
{
	struct hwp_proc proc;
	int rc = id <= INT_MAX ? hwp_proc_examine(ctx, &proc) : -ESRCH;

	return rc < 0 ? rc : hwp_proc_number_of(&proc, (int)id);
}
