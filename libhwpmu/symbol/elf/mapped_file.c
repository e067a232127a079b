/* The ways to a file that a process mapped, and whether it still holds what it held then. */
#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "os/clock.h"
#include "os/file_time.h"
#include "os/proc.h"
#include "symbol/resolve/resolver.h"

#define DELETED " (deleted)"
#define MAX_COMMAND_BYTES (1 << 20)
/* A time further ahead than this comes from another machine's clock, and tells nothing. */
#define MAX_NS_AHEAD UINT64_C(1000000000)

int hwp_length_without_deleted(const char *path)
{
	size_t length = strnlen(path, HWP_PATH_MAX);

	if (length > strlen(DELETED) && strcmp(path + length - strlen(DELETED), DELETED) == 0)
		length -= strlen(DELETED);
	return (int)length;
}

bool hwp_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
		"/memfd:", "[heap",	"[stack",	  "[anon",
	};

	for (size_t i = 0; i < HWP_LENGTH(prefixes); i++)
		if (hwp_starts_with(path, prefixes[i]))
			return true;
	return !path[0];
}

static int each_descriptor(const struct hwpmu_symbols *symbols, int process, const char *name,
			   struct hwp_path *path, hwp_route_fn fn, void *user)
{
	char *target = hwp_malloc(HWP_PATH_MAX);
	struct hwp_names numbers = { 0 };
	int rc = -ENOMEM;

	if (target)
		rc = hwp_dir_list(hwp_path(path, symbols->ctx, "/proc/%d/fd", process), &numbers);
	for (size_t i = 0; rc == 0 && i < numbers.count; i++) {
		hwp_path(path, symbols->ctx, "/proc/%d/fd/%s", process, numbers.items[i]);
		rc = hwp_sys_readlink(path->text, target, HWP_PATH_MAX);
		if (rc == 0 && strncmp(target, name, (size_t)hwp_length_without_deleted(name)) == 0)
			rc = fn(path->text, HWP_ROUTE_PROCESS, user);
		else if (!hwp_is_shortage(rc))
			rc = 0;
	}
	hwp_names_free(&numbers);
	hwp_free(target);
	return rc > 0 || hwp_is_shortage(rc) ? rc : 0;
}

int hwp_each_route(const struct hwpmu_symbols *symbols, uint32_t pid,
		   const struct hwp_region *region, const char *name, enum hwp_file_route last,
		   hwp_route_fn fn, void *user)
{
	const struct hwpmu_context *ctx = symbols->ctx;
	int length = hwp_length_without_deleted(name);
	/* What has the name of a deleted file is another, unless a build id says otherwise. */
	bool by_name = !name[length] || region->build_id.size || !symbols->provenance.live;
	struct hwp_path path;
	int rc, process;

	hwp_copy_string(path.text, (size_t)HWP_MIN(length + 1, HWP_PATH_MAX), name);
	rc = by_name ? fn(path.text, HWP_ROUTE_NAME, user) : 0;
	if (rc || !symbols->provenance.live)
		return rc;
	process = hwp_proc_find(ctx, pid);
	if (process < 0)
		return hwp_is_shortage(process) ? process : 0;
	if (by_name)
		rc = fn(hwp_path(&path, ctx, "/proc/%d/root%.*s", process, length, name),
			HWP_ROUTE_ROOT, user);
	if (rc || last < HWP_ROUTE_PROCESS)
		return rc;
	/* The first needs privilege. The others need only the right to see the mappings. */
	rc = fn(hwp_path(&path, ctx, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process,
			 region->start, region->last + 1),
		HWP_ROUTE_PROCESS, user);
	if (!rc)
		rc = fn(hwp_path(&path, ctx, "/proc/%d/exe", process), HWP_ROUTE_PROCESS, user);
	return rc ? rc : each_descriptor(symbols, process, name, &path, fn, user);
}

static bool is_after_mapping(const struct hwpmu_symbols *symbols, const struct hwp_region *region,
			     struct timespec time)
{
	uint64_t now = hwp_sys_now(), wall = hwp_time_of_day();
	uint64_t mapped_at = HWP_MAX(region->born, symbols->opened_at);
	uint64_t age = symbols->provenance.monotonic ? now - HWP_MIN(mapped_at, now) : 0;

	return hwp_nanoseconds(time) + age > wall && hwp_nanoseconds(time) < wall + MAX_NS_AHEAD;
}

bool hwp_was_overwritten(const struct hwpmu_symbols *symbols, const struct hwp_region *region,
			 const struct stat *status, enum hwp_file_route route)
{
	struct hwp_file_version now = hwp_file_version_of(status);
	/* A file that is reached through its process may have been renamed or deleted. */
	bool by_name = route != HWP_ROUTE_PROCESS;

	if (!symbols->provenance.live)
		return symbols->provenance.written_at &&
		       hwp_nanoseconds(status->st_mtim) > symbols->provenance.written_at;
	if (region->overwritten)
		return true;
	if (region->version.content)
		return by_name ? !hwp_same_version(&region->version, &now)
			       : region->version.content != now.content;
	return is_after_mapping(symbols, region, by_name ? status->st_ctim : status->st_mtim);
}

bool hwp_was_written_while_recorded(const struct hwpmu_symbols *symbols,
				    const struct hwp_region *region, const struct stat *status)
{
	const struct hwp_provenance *known = &symbols->provenance;
	uint64_t mapped_by = region->born ? region->born : known->first_time;
	int64_t slack = known->live ? -1 : hwp_clock_slack(symbols, mapped_by);

	/* perf's usual clock may be far from ours, so the write must also postdate its file. */
	if (!known->monotonic &&
	    (!known->created_at || hwp_nanoseconds(status->st_mtim) <= known->created_at))
		return false;
	return slack >= 0 && hwp_nanoseconds(status->st_mtim) <= known->written_at &&
	       hwp_moment_of_stamp(status->st_mtim).earliest - slack > (int64_t)mapped_by;
}

struct sighting {
	const struct hwpmu_symbols *symbols;
	struct hwp_region *region;
};

static int look_at(const char *path, enum hwp_file_route route, void *user)
{
	const struct sighting *sighting = user;
	struct hwp_region *region = sighting->region;
	struct stat status;
	int rc = hwp_sys_stat(path, &status);

	if (rc < 0 || status.st_ino != region->inode)
		return rc == -ENOMEM ? rc : 0;
	region->overwritten = hwp_was_overwritten(sighting->symbols, region, &status, route);
	if (!region->overwritten)
		region->version = hwp_file_version_of(&status);
	return 1;
}

int hwp_take_version(const struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region,
		     enum hwp_file_route last)
{
	int rc = 0;

	if (symbols->provenance.live && region->path && region->path[0] == '/' && region->inode &&
	    !region->build_id.size && !region->version.content && !region->overwritten)
		rc = hwp_each_route(symbols, pid, region, region->path, last, look_at,
				    &(struct sighting){ symbols, region });
	/* Without a descriptor, the version is taken when the file is opened. */
	return rc == -ENOMEM ? rc : 0;
}

static int read_magic(const char *path, enum hwp_file_route route, void *user)
{
	const struct hwp_region *region = user;
	char magic[SELFMAG] = "";
	struct stat status;
	int fd, rc = hwp_sys_stat(path, &status);

	(void)route;
	if (rc < 0 || status.st_ino != region->inode || !S_ISREG(status.st_mode))
		return hwp_is_shortage(rc) ? rc : 0;
	fd = hwp_sys_open(path, O_RDONLY | O_NONBLOCK, 0);
	rc = fd < 0 ? fd : (int)hwp_sys_pread(fd, magic, sizeof(magic), 0);
	hwp_sys_close(fd);
	if (rc < 0)
		return hwp_is_shortage(rc) ? rc : 0;
	return memcmp(magic, ELFMAG, SELFMAG) == 0 ? HWP_CONTENT_ELF : HWP_CONTENT_OTHER;
}

int hwp_peek_at_file(const struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_region *region)
{
	return hwp_each_route(symbols, pid, region, region->path, HWP_ROUTE_PROCESS, read_magic,
			      region);
}

int hwp_find_start_path(const struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	const char **out = &module->binary->start_path;
	uint32_t pid = module->pid;
	struct hwp_text words = { 0 };
	struct hwp_path link, folder = { "" };
	int process = hwp_proc_find(symbols->ctx, pid);
	int rc = process < 0 ? process
			     : hwp_file_read_all(
				       hwp_path(&link, symbols->ctx, "/proc/%d/cmdline", process),
				       MAX_COMMAND_BYTES, &words);
	bool is_path = rc == 0 && words.length && strchr(words.data, '/');

	*out = NULL;
	if (is_path && words.data[0] != '/')
		rc = hwp_sys_readlink(hwp_path(&link, symbols->ctx, "/proc/%d/cwd", process),
				      folder.text, sizeof(folder.text));
	if (is_path && rc == 0) {
		char *whole =
			hwp_format("%s%s%s", folder.text, folder.text[0] ? "/" : "", words.data);

		*out = whole ? hwp_pool_intern(&module->texts, whole) : NULL;
		rc = *out ? 0 : -ENOMEM;
		hwp_free(whole);
	}
	hwp_text_free(&words);
	return hwp_is_shortage(rc) ? rc : 0;
}

int hwp_add_mapping(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	struct hwp_region seen = { .born = record->time,
				   .inode = record->inode,
				   .build_id.size = record->build_id_size,
				   .path = (char *)(uintptr_t)record->name };
	int rc = 0;

	/* The sooner the file is looked at, the less can have happened to it. */
	if (!(record->flags & HWPMU_RECORD_IS_DATA) && !hwp_path_is_anonymous(record->name))
		rc = hwp_take_version(symbols, record->pid, &seen, HWP_ROUTE_ROOT);
	return rc < 0 || hwp_spaces_map(&symbols->spaces, record, &seen) ? rc : -ENOMEM;
}
