/* A library that is overwritten in place changes in the memory of its processes, with no record. */
#include <string.h>

#include "os/file_time.h"
#include "os/process_view.h"
#include "symbol/resolve/resolver.h"

/* The kernel lets nobody write to a running program, and a copy in the search path is not mapped.
 */
static bool may_be_overwritten(const struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	const char *path = module->binary ? module->binary->file.path : NULL;

	return symbols->provenance.live && path && !module->binary->file.is_program &&
	       (strcmp(path, module->info.path) == 0 || strstr(path, "/proc/"));
}

/* 1 if the file has been written to since the last look, else 0. */
static int was_written(const struct hwp_binary *binary, struct stat *status)
{
	const struct hwp_elf_file *file = &binary->file;
	struct hwp_file_version then = binary->watch.version, now;
	int rc = hwp_sys_stat(file->path, status);
	bool by_name = rc == 0 && hwp_same_file(status, &file->status);

	if (!by_name && rc != -ENOMEM)
		rc = file->is_held ? hwp_sys_fstat(hwp_held_fd(&file->held), status) : -ENOENT;
	if (rc < 0)
		return rc == -ENOMEM ? rc : 0;
	if (!then.content)
		then = hwp_file_version_of(&file->status);
	now = hwp_file_version_of(status);
	return by_name ? !hwp_same_version(&then, &now) : then.content != now.content;
}

/* 1 if it has only been touched, or given the same build again. */
static int is_same_build(const struct hwp_elf_file *file)
{
	struct hwp_elf_file fresh;
	int rc = hwp_elf_inspect(file->path, &fresh);
	bool is_same = rc == 0 && hwp_same_file(&fresh.status, &file->status) &&
		       hwp_same_build_id(&fresh.build_id, &file->build_id);

	hwp_elf_file_free(&fresh);
	return rc == -ENOMEM ? rc : is_same;
}

static int find_successor(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_module *module,
			  const struct stat *status)
{
	struct hwp_file_watch *watch = &module->binary->watch;
	int64_t written_by = hwp_moment_of_stamp(status->st_ctim).latest;
	struct hwp_region region = { .born = hwp_sys_now(),
				     .start = module->region.start,
				     .last = module->region.last,
				     .offset = module->region.offset,
				     .inode = status->st_ino,
				     .path = (char *)(uintptr_t)module->info.path,
				     .version = hwp_file_version_of(status) };
	struct hwp_module *successor;
	int rc;

	/* A file server has a clock of its own. */
	watch->written_by = written_by > (int64_t)watch->intact_at
				    ? HWP_MIN((uint64_t)written_by, region.born)
				    : region.born;
	rc = hwp_module_for_file(symbols, pid, &region, &successor);
	if (rc < 0)
		watch->written_by = 0;
	else
		watch->successor = successor;
	return rc;
}

int hwp_watch_file(struct hwpmu_symbols *symbols, uint32_t pid, struct hwp_module *module,
		   uint64_t time)
{
	struct hwp_file_watch *watch = &module->binary->watch;
	uint64_t now = watch->successor ? 0 : hwp_time_to_look(watch->intact_at, time);
	struct stat status;
	int rc = now ? was_written(module->binary, &status) : 0;

	if (rc > 0) {
		rc = is_same_build(&module->binary->file);
		if (rc == 0)
			return find_successor(symbols, pid, module, &status);
		if (rc > 0)
			watch->version = hwp_file_version_of(&status);
	}
	if (rc >= 0 && now)
		watch->intact_at = now;
	return HWP_MIN(rc, 0);
}

int hwp_follow_overwrites(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
			  struct hwp_module **module, struct hwp_extent *extent)
{
	while (may_be_overwritten(symbols, *module)) {
		const struct hwp_file_watch *watch = &(*module)->binary->watch;
		const char *path = (*module)->info.path;
		int rc = hwp_watch_file(symbols, pid, *module, time);

		if (rc < 0 || !watch->successor)
			return rc < 0 ? rc : 1;
		if (time <= watch->intact_at) {
			extent->until = HWP_MIN(extent->until, watch->intact_at);
			return 0;
		}
		/* The stamp dates only the last write, and there may have been others. */
		if (time <= watch->written_by) {
			extent->from = HWP_MAX(extent->from, watch->intact_at + 1);
			extent->until = HWP_MIN(extent->until, watch->written_by);
			*module = NULL;
			return hwp_symbols_note(symbols,
						"%s was overwritten in place, so its samples from "
						"around then have no names",
						path);
		}
		extent->from = HWP_MAX(extent->from, watch->written_by + 1);
		*module = watch->successor;
	}
	return 0;
}
