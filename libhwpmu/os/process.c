#include "os/process.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/parse.h"
#include "os/file.h"

#define MAX_STATUS_BYTES (1 << 20)
#define MAX_MAPS_BYTES (256 << 20)

static int gone_if_missing(int rc)
{
	return rc == -ENOENT ? -ESRCH : rc;
}

static int list_numbers(const char *folder, struct hwp_ids *out)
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

int hwp_process_threads(const struct hwpmu_context *ctx, int pid, struct hwp_ids *out)
{
	struct hwp_path path;

	return gone_if_missing(list_numbers(hwp_path(&path, ctx, "/proc/%d/task", pid), out));
}

int hwp_process_list(const struct hwpmu_context *ctx, struct hwp_ids *out)
{
	struct hwp_path path;

	return list_numbers(hwp_path(&path, ctx, "/proc"), out);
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
	struct hwp_path path;
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/%d/status", tid), MAX_STATUS_BYTES,
				   &status);

	if (rc == 0) {
		const char *at = strstr(status.data, key);
		uint64_t pid;

		at = at ? hwp_skip_space(at + strlen(key)) : "";
		rc = hwp_scan_u64(&at, 10, &pid) && pid <= INT_MAX ? (int)pid : -EBADMSG;
	}
	hwp_text_free(&status);
	return gone_if_missing(rc);
}

static int thread_has_exited(const struct hwpmu_context *ctx, int pid, int tid)
{
	struct hwp_text status = { 0 };
	struct hwp_path path;
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/%d/task/%d/status", pid, tid),
				   MAX_STATUS_BYTES, &status);

	if (rc == 0)
		rc = strstr(status.data, "\nState:\tZ") || strstr(status.data, "\nState:\tX");
	hwp_text_free(&status);
	return gone_if_missing(rc) == -ESRCH ? 1 : rc;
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
		rc = list_numbers("/proc/thread-self/fd", &in_use);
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
static int read_maps_of_any_thread(const struct hwpmu_context *ctx, int pid, struct hwp_text *maps)
{
	struct hwp_ids threads = { 0 };
	struct hwp_path path;
	int rc = hwp_process_threads(ctx, pid, &threads);

	for (size_t i = 0; (rc == 0 || rc == -ESRCH) && !maps->length && i < threads.count; i++) {
		if (threads.items[i] == pid)
			continue;
		hwp_text_free(maps);
		hwp_path(&path, ctx, "/proc/%d/task/%d/maps", pid, threads.items[i]);
		rc = gone_if_missing(hwp_file_read_all(path.text, MAX_MAPS_BYTES, maps));
	}
	HWP_ARRAY_FREE(&threads);
	return rc == -ESRCH ? 0 : rc;
}

int hwp_process_mappings(const struct hwpmu_context *ctx, int pid,
			 int (*fn)(const struct hwp_mapping *mapping, void *user), void *user)
{
	struct hwp_text maps = { 0 };
	struct hwp_path path;
	int rc = hwp_file_read_all(hwp_path(&path, ctx, "/proc/%d/maps", pid), MAX_MAPS_BYTES,
				   &maps);
	char *rest;

	rc = gone_if_missing(rc);
	if (rc == -ESRCH || (rc == 0 && !maps.length)) {
		int other = read_maps_of_any_thread(ctx, pid, &maps);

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
