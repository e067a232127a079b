#include "os/process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/context.h"
#include "core/parse.h"
#include "os/sys_task.h"

#define MAX_STATUS_BYTES (1 << 20)
#define LINKS_OF_EMPTY_FOLDER 2
#define MAX_NAME_BYTES 127
#define MAX_MAPS_BYTES (256 << 20)

/* In glibc 2.32 and later. */
extern char libc_is_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

static int gone_if_missing(int rc)
{
	return rc == -ENOENT ? -ESRCH : rc;
}

/* With hidepid, proc/ denies that other users' tasks exist. */
static int gone_or_hidden(const struct hwp_proc *proc, int id, int rc)
{
	return rc == -ENOENT && !proc->is_copy && hwp_sys_task_exists(id) ? -EACCES
									  : gone_if_missing(rc);
}

static int find(const struct hwpmu_context *ctx, int id, struct hwp_proc *proc)
{
	int rc = hwp_proc_examine(ctx, proc);

	return rc < 0 ? rc : hwp_proc_number_of(proc, id);
}

static int to_sorted_ids(const struct hwp_proc *proc, struct hwp_ids *tasks)
{
	int rc = hwp_proc_to_ids(proc, tasks);

	if (proc->depth)
		hwp_ids_sort(tasks);
	return rc;
}

static bool never_had_a_second_thread(void)
{
	const char *flag = &libc_is_single_threaded;

	return flag && *flag;
}

static int list_own_threads(struct hwp_ids *out)
{
	struct hwp_proc proc = { 0 };
	struct stat folder;
	int rc = hwp_sys_stat("/proc/self/task", &folder);

	out->count = 0;
	/* Most programs open their first counter with one thread. The folder has a link for each.
	 */
	if ((rc == 0 && folder.st_nlink == LINKS_OF_EMPTY_FOLDER + 1) ||
	    (rc == -ENOENT && never_had_a_second_thread()))
		return HWP_PUSH(out, hwp_sys_gettid()) ? 0 : -ENOMEM;
	if (rc == 0)
		rc = hwp_list_numbers("/proc/self/task", out);
	if (rc == 0)
		rc = hwp_proc_examine(NULL, &proc);
	if (rc < 0)
		return rc == -ENOENT ? HWP_NO_PROC : rc;
	return to_sorted_ids(&proc, out);
}

int hwp_process_threads(const struct hwpmu_context *ctx, int pid, struct hwp_ids *out)
{
	struct hwp_proc proc;
	int rc;

	if (pid == hwp_sys_getpid() && !hwp_context_root(ctx)[0])
		return list_own_threads(out);
	out->count = 0;
	rc = find(ctx, pid, &proc);
	if (rc >= 0)
		rc = gone_or_hidden(&proc, pid, hwp_proc_list(&proc, rc, out));
	return rc < 0 ? rc : to_sorted_ids(&proc, out);
}

int hwp_process_list(const struct hwpmu_context *ctx, struct hwp_ids *out)
{
	struct hwp_proc proc;
	size_t kept = 0;
	int rc = hwp_proc_examine(ctx, &proc);

	out->count = 0;
	if (rc == 0)
		rc = hwp_proc_list(&proc, 0, out);
	if (rc < 0 || !proc.depth)
		return rc;
	/* A process in a namespace beside ours has an id too, which is not one of ours. */
	for (size_t i = 0; i < out->count; i++) {
		int id = hwp_proc_id_of(&proc, out->items[i]);

		rc = id < 0 ? id : hwp_proc_number_of(&proc, id);
		if (rc == out->items[i])
			out->items[kept++] = id;
		else if (rc < 0 && rc != -ESRCH && rc != -EACCES && rc != -EPERM)
			return rc;
	}
	out->count = kept;
	hwp_ids_sort(out);
	return 0;
}

static int read_of_thread(const struct hwp_proc *proc, int process, int thread, const char *name,
			  size_t limit, struct hwp_text *out)
{
	char below[48];

	snprintf(below, sizeof(below), "task/%d/%s", thread, name);
	return hwp_proc_read(proc, process, below, limit, out);
}

int hwp_process_thread_names(const struct hwpmu_context *ctx, int pid,
			     int (*fn)(int tid, const char *name, void *user), void *user)
{
	struct hwp_ids threads = { 0 };
	struct hwp_proc proc;
	int number = find(ctx, pid, &proc);
	int rc = number < 0 ? number
			    : gone_or_hidden(&proc, pid, hwp_proc_list(&proc, number, &threads));

	for (size_t i = 0; rc == 0 && i < threads.count; i++) {
		int tid = hwp_proc_id_of(&proc, threads.items[i]);
		struct hwp_text name = { 0 };

		rc = tid < 0 ? tid
			     : read_of_thread(&proc, number, threads.items[i], "comm",
					      MAX_NAME_BYTES, &name);
		if (rc == 0)
			rc = fn(tid, name.data ? hwp_trim(name.data) : "", user);
		else if (gone_if_missing(rc) == -ESRCH)
			rc = 0;
		hwp_text_free(&name);
	}
	HWP_ARRAY_FREE(&threads);
	return rc;
}

static int compare_ids(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

void hwp_ids_sort(struct hwp_ids *ids)
{
	if (ids->count)
		qsort(ids->items, ids->count, sizeof(*ids->items), compare_ids);
}

bool hwp_ids_has(const struct hwp_ids *ids, int id)
{
	return ids->count && bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids);
}

int hwp_process_of_thread(const struct hwpmu_context *ctx, int tid)
{
	static const char key[] = "\nTgid:";
	struct hwp_text status = { 0 };
	struct hwp_proc proc;
	int rc;

	if (!hwp_context_root(ctx)[0] && (tid == hwp_sys_getpid() || tid == hwp_sys_gettid()))
		return hwp_sys_getpid();
	rc = find(ctx, tid, &proc);
	if (rc >= 0)
		rc = hwp_proc_read(&proc, rc, "status", MAX_STATUS_BYTES, &status);
	if (rc == 0) {
		const char *at = strstr(status.data, key);
		uint64_t pid;

		at = at ? hwp_skip_space(at + strlen(key)) : "";
		rc = hwp_scan_u64(&at, 10, &pid) && pid <= INT_MAX ? hwp_proc_id_of(&proc, (int)pid)
								   : -EBADMSG;
	}
	hwp_text_free(&status);
	return gone_or_hidden(&proc, tid, rc);
}

static int thread_has_exited(const struct hwpmu_context *ctx, int pid, int tid)
{
	struct hwp_text status = { 0 };
	struct hwp_proc proc;
	int process = find(ctx, pid, &proc);
	int rc = process < 0 || tid == pid ? process : hwp_proc_number_of(&proc, tid);

	if (rc >= 0)
		rc = read_of_thread(&proc, process, rc, "status", MAX_STATUS_BYTES, &status);
	if (rc == 0)
		rc = strstr(status.data, "\nState:\tZ") || strstr(status.data, "\nState:\tX");
	hwp_text_free(&status);
	rc = gone_or_hidden(&proc, tid, rc);
	if (rc == -EACCES || rc == -EPERM || rc == HWP_NO_PROC)
		return !hwp_sys_task_exists(tid);
	return rc == -ESRCH ? 1 : rc;
}

int hwp_process_has_exited(const struct hwpmu_context *ctx, int pid, int tid)
{
	struct hwp_ids threads = { 0 };
	int rc = thread_has_exited(ctx, pid, tid ? tid : pid);

	if (rc != 1 || tid)
		return rc;
	/* The first thread stays listed, while others may go on. */
	rc = hwp_process_threads(ctx, pid, &threads);
	if (rc == 0)
		rc = threads.count <= 1;
	HWP_ARRAY_FREE(&threads);
	return rc == -ESRCH ? 1 : rc;
}

int hwp_descriptors_free(uint64_t *out)
{
	struct hwp_ids in_use = { 0 };
	uint64_t limit;
	int rc = hwp_sys_getrlimit(RLIMIT_NOFILE, &limit);

	/* The real /proc, whatever the root: the descriptors are real too. */
	if (rc == 0)
		rc = hwp_list_numbers("/proc/thread-self/fd", &in_use);
	if (rc == -ENOENT)
		rc = 0;
	if (rc == 0)
		*out = limit - HWP_MIN(limit, in_use.count);
	HWP_ARRAY_FREE(&in_use);
	return rc;
}

static bool scan_field(const char **at, unsigned base, uint64_t *out, char separator)
{
	return hwp_scan_u64(at, base, out) && *(*at)++ == separator;
}

static bool parse_mapping(const char *at, struct hwp_mapping *out)
{
	uint64_t major, minor;

	if (!scan_field(&at, 16, &out->start, '-') || !scan_field(&at, 16, &out->end, ' ') ||
	    strnlen(at, 5) < 5)
		return false;
	out->protection = (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) |
			  (at[2] == 'x' ? PROT_EXEC : 0);
	out->shared = at[3] == 's';
	at += 5;
	if (!scan_field(&at, 16, &out->offset, ' ') || !scan_field(&at, 16, &major, ':') ||
	    !scan_field(&at, 16, &minor, ' ') || !hwp_scan_u64(&at, 10, &out->inode))
		return false;
	out->major = (uint32_t)major;
	out->minor = (uint32_t)minor;
	out->path = at + strspn(at, " ");
	return out->end > out->start;
}

/* Once the first thread has exited, only the others show the process's mappings. */
static int read_maps_of_any_thread(const struct hwp_proc *proc, int number, struct hwp_text *maps)
{
	struct hwp_ids threads = { 0 };
	int rc = gone_if_missing(hwp_proc_list(proc, number, &threads));

	for (size_t i = 0; (rc == 0 || rc == -ESRCH) && !maps->length && i < threads.count; i++) {
		if (threads.items[i] == number)
			continue;
		hwp_text_free(maps);
		rc = gone_if_missing(read_of_thread(proc, number, threads.items[i], "maps",
						    MAX_MAPS_BYTES, maps));
	}
	HWP_ARRAY_FREE(&threads);
	return rc == -ESRCH ? 0 : rc;
}

int hwp_process_mappings(const struct hwpmu_context *ctx, int pid,
			 int (*fn)(const struct hwp_mapping *mapping, void *user), void *user)
{
	struct hwp_text maps = { 0 };
	struct hwp_proc proc;
	int rc, number = find(ctx, pid, &proc);
	char *rest;

	if (number < 0)
		return number;
	rc = gone_or_hidden(&proc, pid,
			    hwp_proc_read(&proc, number, "maps", MAX_MAPS_BYTES, &maps));
	if (rc == -ESRCH || (rc == 0 && !maps.length)) {
		int other = read_maps_of_any_thread(&proc, number, &maps);

		rc = other < 0 || maps.length ? other : rc;
	}
	rest = maps.data;
	while (rc == 0 && rest) {
		struct hwp_mapping mapping;

		if (parse_mapping(strsep(&rest, "\n"), &mapping))
			rc = fn(&mapping, user);
	}
	hwp_text_free(&maps);
	return rc;
}
