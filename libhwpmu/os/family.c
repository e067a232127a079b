#include "os/family.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/map.h"
#include "core/parse.h"
#include "os/file.h"

#define MAX_CHILDREN_BYTES (32 << 20)
#define MAX_STAT_BYTES 4096

/* The places of fields in /proc/PID/stat, counted from the state. */
enum {
	STAT_PARENT = 1,
	STAT_USER_TIME = 11,
	STAT_SYSTEM_TIME,
	STAT_CHILDREN_USER_TIME,
	STAT_CHILDREN_SYSTEM_TIME,
	STAT_FIELDS,
};

/* It goes by the numbers of proc/. */
struct search {
	const struct hwp_proc *proc;
	struct hwp_ids *found;
	struct hwp_map is_found;
};

static int unless_out_of_reach(int rc)
{
	return rc == -ENOENT || rc == -ESRCH || rc == -EACCES || rc == -EPERM ? 0 : rc;
}

/* Fields that are no plain numbers, and all those of a process that is gone, are zero. */
static int read_stat(const struct hwp_proc *proc, int number, uint64_t fields[STAT_FIELDS])
{
	struct hwp_text stat = { 0 };
	int rc = hwp_proc_read(proc, number, "stat", MAX_STAT_BYTES, &stat);
	/* The name before the state may hold any character. */
	const char *at = rc == 0 && stat.data ? strrchr(stat.data, ')') : NULL;

	memset(fields, 0, STAT_FIELDS * sizeof(*fields));
	for (size_t i = 0; at && i < STAT_FIELDS && (at = strchr(at, ' ')); i++) {
		at++;
		hwp_scan_u64(&at, 10, &fields[i]);
	}
	hwp_text_free(&stat);
	return unless_out_of_reach(rc);
}

static int add_process(struct search *search, uint64_t pid)
{
	if (pid > INT_MAX || hwp_map_find(&search->is_found, pid))
		return 0;
	return hwp_map_set(&search->is_found, pid, 0) && HWP_PUSH(search->found, (int)pid)
		       ? 0
		       : -ENOMEM;
}

static int add_children_of_thread(struct search *search, int pid, int tid)
{
	struct hwp_text list = { 0 };
	uint64_t child;
	char name[32];
	int rc;

	snprintf(name, sizeof(name), "task/%d/children", tid);
	rc = hwp_proc_read(search->proc, pid, name, MAX_CHILDREN_BYTES, &list);
	for (const char *at = list.data; rc == 0 && at && hwp_scan_u64(&at, 10, &child);
	     at = hwp_skip_space(at))
		rc = add_process(search, child);
	hwp_text_free(&list);
	return unless_out_of_reach(rc);
}

static int follow_lists_of_children(struct search *search)
{
	struct hwp_ids threads = { 0 };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < search->found->count; i++) {
		int pid = search->found->items[i];

		rc = unless_out_of_reach(hwp_proc_list(search->proc, pid, &threads));
		for (size_t at = 0; rc == 0 && at < threads.count; at++)
			rc = add_children_of_thread(search, pid, threads.items[at]);
	}
	HWP_ARRAY_FREE(&threads);
	return rc;
}

/* Slower, since it reads every process of the machine. */
static int follow_parents(struct search *search)
{
	struct hwp_ids all = { 0 }, parents = { 0 };
	int rc = unless_out_of_reach(hwp_proc_list(search->proc, 0, &all));
	size_t known = 0;

	for (size_t i = 0; rc == 0 && i < all.count; i++) {
		uint64_t fields[STAT_FIELDS];

		rc = read_stat(search->proc, all.items[i], fields);
		if (rc == 0 && !HWP_PUSH(&parents, (int)fields[STAT_PARENT]))
			rc = -ENOMEM;
	}
	while (rc == 0 && known < search->found->count) {
		known = search->found->count;
		for (size_t i = 0; rc == 0 && i < parents.count; i++)
			if (hwp_map_find(&search->is_found, (uint64_t)parents.items[i]))
				rc = add_process(search, (uint64_t)all.items[i]);
	}
	HWP_ARRAY_FREE(&all);
	HWP_ARRAY_FREE(&parents);
	return rc;
}

/* Only with CONFIG_PROC_CHILDREN. */
static HWP_NOINLINE bool kernel_lists_children(const struct hwpmu_context *ctx)
{
	struct hwp_path path;

	return hwp_file_exists(hwp_path(&path, ctx, "/proc/thread-self/children"));
}

/* Gives the numbers of those processes that still exist, and after them their descendants'. */
static int find_family(const struct hwp_proc *proc, const struct hwp_ids *processes,
		       struct hwp_ids *found, size_t *ancestors)
{
	struct search search = { proc, found };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < processes->count; i++) {
		int number = hwp_proc_number_of(proc, processes->items[i]);

		rc = number < 0 ? unless_out_of_reach(number)
				: add_process(&search, (uint64_t)number);
	}
	*ancestors = found->count;
	if (rc == 0)
		rc = kernel_lists_children(proc->ctx) ? follow_lists_of_children(&search)
						      : follow_parents(&search);
	hwp_map_free(&search.is_found);
	return rc;
}

static void drop_repeats(struct hwp_ids *sorted)
{
	size_t kept = 0;

	for (size_t i = 0; i < sorted->count; i++)
		if (!kept || sorted->items[i] != sorted->items[kept - 1])
			sorted->items[kept++] = sorted->items[i];
	sorted->count = kept;
}

int hwp_family_add_descendants(const struct hwpmu_context *ctx, struct hwp_ids *processes)
{
	struct hwp_ids found = { 0 };
	struct hwp_proc proc;
	size_t ancestors = 0;
	int rc = hwp_proc_examine(ctx, &proc);

	if (rc == 0)
		rc = find_family(&proc, processes, &found, &ancestors);
	for (size_t i = ancestors; rc == 0 && i < found.count; i++) {
		int pid = hwp_proc_id_of(&proc, found.items[i]);

		if (pid < 0)
			rc = unless_out_of_reach(pid);
		else if (!HWP_PUSH(processes, pid))
			rc = -ENOMEM;
	}
	HWP_ARRAY_FREE(&found);
	hwp_ids_sort(processes);
	drop_repeats(processes);
	return rc;
}

int hwp_family_threads(const struct hwpmu_context *ctx, const struct hwp_ids *processes,
		       struct hwp_ids *out)
{
	struct hwp_ids threads = { 0 };
	int rc = 0, hidden = 0;

	out->count = 0;
	for (size_t i = 0; rc == 0 && i < processes->count; i++) {
		rc = hwp_process_threads(ctx, processes->items[i], &threads);
		if (rc == -EACCES || rc == -EPERM) {
			hidden++;
			rc = HWP_PUSH(out, processes->items[i]) ? 0 : -ENOMEM;
			continue;
		}
		for (size_t at = 0; rc == 0 && at < threads.count; at++)
			rc = HWP_PUSH(out, threads.items[at]) ? 0 : -ENOMEM;
		rc = unless_out_of_reach(rc);
	}
	HWP_ARRAY_FREE(&threads);
	hwp_ids_sort(out);
	return rc < 0 ? rc : hidden;
}

int hwp_family_descendants_cpu_ns(const struct hwpmu_context *ctx, int pid, uint64_t *out)
{
	struct hwp_ids family = { 0 };
	struct hwp_proc proc;
	size_t ancestors = 0;
	uint64_t ticks = 0;
	int rc = hwp_proc_examine(ctx, &proc);

	if (rc == 0)
		rc = find_family(&proc, &(struct hwp_ids){ &pid, 1 }, &family, &ancestors);
	for (size_t i = 0; rc == 0 && i < family.count; i++) {
		uint64_t fields[STAT_FIELDS];

		rc = read_stat(&proc, family.items[i], fields);
		ticks += fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_SYSTEM_TIME];
		if (i >= ancestors)
			ticks += fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME];
	}
	HWP_ARRAY_FREE(&family);
	*out = ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
	return rc;
}
