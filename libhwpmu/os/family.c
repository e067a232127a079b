#include "os/family.h"

#include <errno.h>
#include <limits.h>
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

struct search {
	const struct hwpmu_context *ctx;
	struct hwp_ids *found;
	struct hwp_map is_found;
};

static int unless_out_of_reach(int rc)
{
	return rc == -ENOENT || rc == -ESRCH || rc == -EACCES || rc == -EPERM ? 0 : rc;
}

/* Fields that are no plain numbers, and all those of a process that is gone, are zero. */
static int read_stat(const struct hwpmu_context *ctx, int pid, uint64_t fields[STAT_FIELDS])
{
	struct hwp_text stat = { 0 };
	struct hwp_path path;
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/%d/stat", pid), MAX_STAT_BYTES,
				   &stat);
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
	struct hwp_path path;
	int rc = hwp_file_read_all(
		hwp_path(&path, search->ctx, "/proc/%d/task/%d/children", pid, tid),
		MAX_CHILDREN_BYTES, &list);
	uint64_t child;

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

		rc = unless_out_of_reach(hwp_process_threads(search->ctx, pid, &threads));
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
	int rc = unless_out_of_reach(hwp_process_list(search->ctx, &all));
	size_t known = 0;

	for (size_t i = 0; rc == 0 && i < all.count; i++) {
		uint64_t fields[STAT_FIELDS];

		rc = read_stat(search->ctx, all.items[i], fields);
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
static bool kernel_lists_children(const struct hwpmu_context *ctx)
{
	struct hwp_path path;

	return hwp_file_exists(hwp_path(&path, ctx, "/proc/thread-self/children"));
}

int hwp_family_add_descendants(const struct hwpmu_context *ctx, struct hwp_ids *processes)
{
	struct hwp_ids found = { 0 };
	struct search search = { ctx, &found };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < processes->count; i++)
		rc = add_process(&search, (uint64_t)processes->items[i]);
	if (rc == 0)
		rc = kernel_lists_children(ctx) ? follow_lists_of_children(&search)
						: follow_parents(&search);
	hwp_map_free(&search.is_found);
	HWP_ARRAY_FREE(processes);
	*processes = found;
	hwp_ids_sort(processes);
	return rc;
}

int hwp_family_threads(const struct hwpmu_context *ctx, const struct hwp_ids *processes,
		       struct hwp_ids *out)
{
	struct hwp_ids threads = { 0 };
	int rc = 0;

	out->count = 0;
	for (size_t i = 0; rc == 0 && i < processes->count; i++) {
		rc = unless_out_of_reach(hwp_process_threads(ctx, processes->items[i], &threads));
		for (size_t at = 0; rc == 0 && at < threads.count; at++)
			rc = HWP_PUSH(out, threads.items[at]) ? 0 : -ENOMEM;
	}
	HWP_ARRAY_FREE(&threads);
	hwp_ids_sort(out);
	return rc;
}

int hwp_family_descendants_cpu_ns(const struct hwpmu_context *ctx, int pid, uint64_t *out)
{
	struct hwp_ids family = { 0 };
	int rc = HWP_PUSH(&family, pid) ? hwp_family_add_descendants(ctx, &family) : -ENOMEM;
	uint64_t ticks = 0;

	for (size_t i = 0; rc == 0 && i < family.count; i++) {
		uint64_t fields[STAT_FIELDS];

		rc = read_stat(ctx, family.items[i], fields);
		ticks += fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_SYSTEM_TIME];
		if (family.items[i] != pid)
			ticks += fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME];
	}
	HWP_ARRAY_FREE(&family);
	*out = ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
	return rc;
}
