/* The perf maps and jitdump files of other runtimes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "symbol/resolver.h"

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool is_jitdump_name(const char *name)
{
	uint64_t pid;

	if (!hwp_starts_with(name, "jit-"))
		return false;
	name += strlen("jit-");
	return hwp_scan_u64(&name, 10, &pid) && strcmp(name, ".dump") == 0;
}

/* Finds or adds a process's jitdump of that path, or for NULL its perf map. */
static struct hwp_code_source *source_of(struct hwpmu_symbols *symbols, uint32_t pid,
					 const char *mapped_path)
{
	struct hwp_code_source *newest = hwp_map_pointer(&symbols->generated.sources, pid);
	const char *path = mapped_path ? hwp_pool_intern(&symbols->pool, mapped_path) : NULL;
	struct hwp_code_source *source;

	if (mapped_path && !path)
		return NULL;
	for (source = newest; source; source = source->older)
		if (source->mapped_path == path)
			return source;
	source = hwp_pool_take(&symbols->pool, sizeof(*source));
	if (!source || !hwp_map_set(&symbols->generated.sources, pid, (uintptr_t)source))
		return NULL;
	source->mapped_path = path;
	source->pid = pid;
	source->reader.table = &source->table;
	source->reader.ignore_times = !symbols->provenance.monotonic;
	source->older = newest;
	return source;
}

int hwp_sources_record(struct hwpmu_symbols *symbols, uint32_t pid, const char *mapped_path)
{
	if ((symbols->flags & HWPMU_SYMBOLS_NO_JIT_FILES) ||
	    !is_jitdump_name(base_name(mapped_path)))
		return 0;
	return source_of(symbols, pid, mapped_path) ? 0 : -ENOMEM;
}

int hwp_sources_observe(struct hwpmu_symbols *symbols, const struct hwpmu_record *record)
{
	if (record->kind != HWPMU_RECORD_MAP)
		return 0;
	return hwp_sources_record(symbols, record->pid, record->name);
}

bool hwp_sources_has_jitdump(const struct hwpmu_symbols *symbols, uint32_t pid)
{
	const struct hwp_code_source *source = hwp_map_pointer(&symbols->generated.sources, pid);

	while (source && !source->mapped_path)
		source = source->older;
	return source != NULL;
}

/* Takes the path if it is a file. Anyone may plant one in /tmp, so its owner matters there. */
static int try_path(struct hwpmu_symbols *symbols, struct hwp_code_source *source, const char *path,
		    bool any_owner)
{
	uid_t user = hwp_sys_geteuid();
	struct stat status;
	int rc;

	if (source->path)
		return 0;
	rc = hwp_sys_stat(path, &status);
	if (rc < 0 || !S_ISREG(status.st_mode))
		return hwp_is_shortage(rc) ? rc : 0;
	if (!any_owner && user != 0 && status.st_uid != user && status.st_uid != 0)
		return hwp_symbols_note(symbols, "%s belongs to another user, so it is not used",
					path);
	source->path = hwp_pool_intern(&symbols->pool, path);
	return source->path ? 0 : -ENOMEM;
}

static int find_file(struct hwpmu_symbols *symbols, struct hwp_code_source *source)
{
	char map_path[sizeof("/tmp/perf-4294967295.map")];
	const char *usual = source->mapped_path ? source->mapped_path : map_path;
	struct hwp_path path;
	int rc = hwp_provenance_update(symbols);

	snprintf(map_path, sizeof(map_path), "/tmp/perf-%" PRIu32 ".map", source->pid);
	for (size_t i = 0; rc == 0 && i < symbols->folders.count; i++) {
		const char *folder = symbols->folders.items[i];

		rc = try_path(symbols, source, hwp_path(&path, NULL, "%s%s", folder, usual), true);
		hwp_path(&path, NULL, "%s/%s", folder, base_name(usual));
		if (rc == 0)
			rc = try_path(symbols, source, path.text, true);
	}
	if (rc == 0 && symbols->provenance.live) {
		hwp_path(&path, symbols->ctx, "/proc/%" PRIu32 "/root%s", source->pid, usual);
		/* Only for another mount namespace: this path ends with the process. */
		if (!hwp_file_exists(usual))
			rc = try_path(symbols, source, path.text, false);
	}
	if (rc == 0 && hwp_provenance_is_local(symbols))
		rc = try_path(symbols, source, usual, false);
	return rc;
}

static int note_flaws(struct hwpmu_symbols *symbols, const struct hwp_code_source *source)
{
	const struct hwp_code_reader *reader = &source->reader;
	int rc = 0;

	if (reader->bad_lines)
		rc = hwp_symbols_note(
			symbols,
			"%s has lines that are not \"START LENGTH NAME\", from line %" PRIu64,
			source->path, reader->first_bad_line);
	if (rc == 0 && reader->unfinished && !symbols->provenance.live)
		rc = hwp_symbols_note(symbols, "%s ends in %s, which is left out", source->path,
				      reader->is_jitdump ? "half a record"
							 : "a line without a newline");
	if (rc == 0 && reader->is_jitdump && reader->ignore_times)
		rc = hwp_symbols_note(
			symbols,
			"%s is not on the samples' clock, so reused addresses get their "
			"last name; record with `perf record -k mono`",
			source->path);
	return rc;
}

static int read_file(struct hwpmu_symbols *symbols, struct hwp_code_source *source)
{
	struct hwpmu_error err;
	int rc = source->path ? 0 : find_file(symbols, source);

	if (rc < 0 || (!source->path && !source->mapped_path))
		return rc;
	if (!source->path)
		return hwp_symbols_note(
			symbols, "the jitdump %s was not found; add its folder to the search path",
			source->mapped_path);
	rc = hwp_code_read(&source->reader, source->path, &err);
	if (rc == 0 || hwp_is_shortage(rc))
		return rc < 0 ? rc : note_flaws(symbols, source);
	source->broken = true;
	return hwp_symbols_note(symbols, "%s", err.message);
}

/* Reads on, if the file may have grown since it was read and before `time`. */
static int refresh(struct hwpmu_symbols *symbols, struct hwp_code_source *source, uint64_t time)
{
	uint64_t now;
	int rc;

	if (source->broken ||
	    (source->ever_read && (!symbols->provenance.live || time <= source->read_at)))
		return 0;
	now = hwp_sys_now();
	rc = read_file(symbols, source);
	if (rc == 0) {
		source->ever_read = true;
		source->read_at = now;
	}
	return rc;
}

static int locate_code(struct hwpmu_symbols *symbols, struct hwp_code_source *source,
		       uint64_t offset, uint64_t *location)
{
	if (!source->module) {
		struct hwp_module wanted = { .info = { .path = "[jit]", .kind = HWPMU_MODULE_JIT },
					     .role = HWP_ROLE_CODE,
					     .source = source };
		int rc = hwp_module_get(symbols, &wanted, &source->module);

		if (rc < 0)
			return rc;
	}
	*location = hwp_location(source->module, offset);
	return 0;
}

/* Moves a location to a module that is named from the files as they are when it is described. */
static int defer(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t address, uint64_t *location)
{
	struct hwp_module wanted = { .info = { .path = "[jit]", .kind = HWPMU_MODULE_JIT },
				     .role = HWP_ROLE_AWAITED,
				     .pid = pid,
				     .base = address & ~HWP_OFFSET_MASK };
	struct hwp_module *module;
	int rc = hwp_module_get(symbols, &wanted, &module);

	if (rc == 0)
		*location = hwp_location(module, address & HWP_OFFSET_MASK);
	return rc;
}

int hwp_sources_locate(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       uint64_t *location)
{
	struct hwp_code_source *source = hwp_map_pointer(&symbols->generated.sources, pid);
	bool is_anonymous = hwp_module_of(symbols, *location)->role == HWP_ROLE_ANONYMOUS;
	bool awaited = false;

	for (; source; source = source->older) {
		const struct hwp_code *code;
		int rc;

		if (!source->mapped_path)
			continue;
		rc = refresh(symbols, source, time);
		/* A profile goes on without a descriptor to spare; the names can come later. */
		if (rc == -ENOMEM)
			return rc;
		code = hwp_code_find(&source->table, address, time);
		if (code)
			return locate_code(symbols, source,
					   code->offset + (address - code->address), location);
		awaited |= rc < 0 || (symbols->provenance.live && time > source->reader.latest);
	}
	return awaited && is_anonymous ? defer(symbols, pid, address, location) : 0;
}

int hwp_sources_find(struct hwpmu_symbols *symbols, const struct hwp_module *module,
		     uint64_t address, const struct hwp_code **out)
{
	struct hwp_code_source *source;
	uint32_t pid = module->pid;

	*out = NULL;
	if (symbols->flags & HWPMU_SYMBOLS_NO_JIT_FILES)
		return 0;
	if (!source_of(symbols, pid, NULL))
		return -ENOMEM;
	for (source = hwp_map_pointer(&symbols->generated.sources, pid); source;
	     source = source->older) {
		const struct hwp_code *code;
		int rc;

		if (source->mapped_path && module->role != HWP_ROLE_AWAITED)
			continue;
		rc = refresh(symbols, source, symbols->generated.latest_sample);
		code = hwp_code_find(&source->table, address, HWP_LATEST);
		/* A writer that buffers may have added it long after the sample. */
		if (rc == 0 && !code && source->path && !*out) {
			rc = refresh(symbols, source, UINT64_MAX);
			code = hwp_code_find(&source->table, address, HWP_LATEST);
		}
		if (rc < 0)
			return rc;
		if (code && (!*out || source->mapped_path))
			*out = code;
	}
	return 0;
}

void hwp_sources_free(struct hwpmu_symbols *symbols)
{
	for (size_t i = 0; i < symbols->generated.sources.capacity; i++) {
		const struct hwp_map_slot *slot = &symbols->generated.sources.slots[i];
		struct hwp_code_source *source = slot->used ? (void *)(uintptr_t)slot->value : NULL;

		for (; source; source = source->older) {
			hwp_code_reader_free(&source->reader);
			hwp_code_table_free(&source->table);
		}
	}
	hwp_map_free(&symbols->generated.sources);
}
