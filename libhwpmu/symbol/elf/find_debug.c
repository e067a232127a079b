/* Where a binary's debug data may be, as gdb has it, and which of those files are its own. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "os/process_view.h"
#include "os/proc.h"
#include "symbol/resolve/resolver.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_SYMLINKS 8

struct search {
	struct hwpmu_symbols *symbols;
	const struct hwp_module *module;
	/* 1 to take the file, else 0. It may set `flaw`. */
	int (*judge)(struct search *search);
	struct hwp_build_id id;
	bool has_checksum;
	struct hwp_dwarf *dwarf;
	const struct hwp_split_unit *split;

	char *root; /* of a live process, which may be in a container */
	struct hwp_path path; /* the one being tried */
	struct hwp_elf_file file;
	int rc; /* 1 once it is found */
	const char *flaw;
	char *refused; /* the first file that had one */
};

static void try_path(struct search *search, const char *path)
{
	const char *first_flaw = search->flaw;
	int rc;

	if (search->rc)
		return;
	rc = hwp_elf_inspect(path, &search->file);
	if (rc == 0)
		rc = search->judge(search);
	if (rc == -ENOEXEC || rc == -ENOTSUP || rc == -EACCES)
		search->flaw = hwp_flaw_text(rc);
	if (rc > 0 || hwp_is_shortage(rc))
		search->rc = rc;
	/* Most folders that may not be entered hold nothing of ours. */
	if (first_flaw || (rc == -EACCES && !hwp_file_exists(path)))
		search->flaw = first_flaw;
	else if (search->flaw && !(search->refused = hwp_strdup(path)))
		search->rc = -ENOMEM;
	if (search->rc != 1)
		hwp_elf_file_free(&search->file);
}

static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)HWP_MIN(slash - path, HWP_PATH_MAX) : 0;
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* The search path, then the system's folder here and in the process's root. */
static void try_stores(struct search *search, const char *folder, int length, const char *name)
{
	const struct hwp_names *stores = &search->symbols->folders;

	for (size_t i = 0; i < stores->count; i++)
		try_path(search, hwp_path(&search->path, NULL, "%s%.*s/%s", stores->items[i],
					  length, folder, name));
	for (size_t i = 0; i < stores->count; i++)
		try_path(search, hwp_path(&search->path, NULL, "%s" SYSTEM_FOLDER "%.*s/%s",
					  stores->items[i], length, folder, name));
	try_path(search,
		 hwp_path(&search->path, NULL, SYSTEM_FOLDER "%.*s/%s", length, folder, name));
	if (search->root)
		try_path(search, hwp_path(&search->path, NULL, "%s" SYSTEM_FOLDER "%.*s/%s",
					  search->root, length, folder, name));
}

static void try_by_id(struct search *search)
{
	static const char *const endings[] = { ".debug", "/debug" };
	char name[HWP_ID_PATH_BYTES + sizeof(".debug")];

	for (size_t i = 0; search->id.size && i < HWP_LENGTH(endings); i++) {
		hwp_build_id_path(&search->id, name);
		memcpy(name + strlen(name), endings[i], sizeof(".debug"));
		try_stores(search, "", 0, name);
	}
}

static void try_beside(struct search *search, const char *root, const char *path, const char *name)
{
	try_path(search,
		 hwp_path(&search->path, NULL, "%s%.*s/%s", root, folder_length(path), path, name));
	try_path(search, hwp_path(&search->path, NULL, "%s%.*s/.debug/%s", root,
				  folder_length(path), path, name));
}

/* Also beside each file that `path` is a symbolic link to. */
static void try_near(struct search *search, const char *path, const char *name)
{
	char *target = hwp_malloc(HWP_PATH_MAX), *current = hwp_strdup(path);
	int rc = target && current ? 0 : -ENOMEM;

	for (int i = 0; rc == 0 && i < MAX_SYMLINKS; i++) {
		char *next;

		try_beside(search, "", current, name);
		if (strcmp(current, search->module->info.path) != 0 && current[0] == '/')
			try_stores(search, current, folder_length(current), name);
		rc = hwp_sys_readlink(current, target, HWP_PATH_MAX);
		if (rc < 0)
			break;
		next = target[0] == '/'
			       ? hwp_strdup(target)
			       : hwp_format("%.*s/%s", folder_length(current), current, target);
		hwp_free(current);
		current = next;
		rc = next ? 0 : -ENOMEM;
	}
	if (rc == -ENOMEM && !search->rc)
		search->rc = rc;
	hwp_free(current);
	hwp_free(target);
}

/* `near` is the file that gives the name. */
static void try_by_name(struct search *search, const struct hwp_elf_file *near, const char *name)
{
	const char *mapped = search->module->info.path;

	try_stores(search, "", 0, name);
	if (name[0] == '/') {
		try_path(search, name);
		if (search->root)
			try_path(search, hwp_path(&search->path, NULL, "%s%s", search->root, name));
		return;
	}
	if (near->path)
		try_near(search, near->path, name);
	if (mapped[0] != '/')
		return;
	if (!near->path || strcmp(near->path, mapped) != 0)
		try_beside(search, "", mapped, name);
	if (search->root)
		try_beside(search, search->root, mapped, name);
	try_stores(search, mapped, folder_length(mapped), name);
	/* Where /lib is a link to /usr/lib, packages may still know it by the old name. */
	if (hwp_starts_with(mapped, "/usr/"))
		try_stores(search, mapped + strlen("/usr"), folder_length(mapped + strlen("/usr")),
			   name);
	if (search->module->binary->start_path)
		try_near(search, search->module->binary->start_path, name);
}

/* Files that were moved together no longer lie where one of them says. */
static void try_by_any_name(struct search *search, const struct hwp_elf_file *near,
			    const char *name)
{
	try_by_name(search, near, name);
	if (last_part(name) != name)
		try_by_name(search, near, last_part(name));
}

static void begin_search(struct search *search)
{
	struct hwp_path root;
	int process;

	if (!search->symbols->provenance.live)
		return;
	process = hwp_proc_find(search->symbols->ctx, search->module->pid);
	if (hwp_is_shortage(process))
		search->rc = process;
	if (process < 0)
		return;
	search->root = hwp_strdup(hwp_path(&root, search->symbols->ctx, "/proc/%d/root", process));
	if (!search->root)
		search->rc = -ENOMEM;
}

static int end_search(struct search *search, struct hwp_elf_file *out)
{
	int rc = search->rc;

	if (rc == 0 && search->refused)
		rc = hwp_symbols_note(search->symbols, "%s is not used for %s: it %s",
				      search->refused, search->module->info.path, search->flaw);
	*out = search->file;
	hwp_free(search->refused);
	hwp_free(search->root);
	return rc;
}

static int judge_debug_file(struct search *search)
{
	const struct hwp_elf_file *file = &search->file, *binary = &search->module->binary->file;
	uint32_t checksum;
	int rc;

	/* A binary may have the very name that it gives for its debug file. */
	if (hwp_same_file(&file->status, &binary->status) ||
	    (file->segments.count && !file->has_dwarf && !file->has_symtab &&
	     !file->has_debug_frame))
		return 0;
	if (hwp_same_build_id(&search->id, &file->build_id))
		return 1;
	if (!search->has_checksum || (search->id.size && file->build_id.size)) {
		search->flaw = "has another build id";
		return 0;
	}
	rc = hwp_elf_checksum(file, &checksum);
	if (rc < 0 || checksum == binary->debug_checksum)
		return rc < 0 ? rc : 1;
	search->flaw = "has another checksum";
	return 0;
}

int hwp_find_debug_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			struct hwp_elf_file *out)
{
	const struct hwp_elf_file *binary = &module->binary->file;
	struct search search = { symbols, module, judge_debug_file, binary->build_id };

	begin_search(&search);
	try_by_id(&search);
	search.has_checksum = true;
	if (binary->debug_link)
		try_by_any_name(&search, binary, binary->debug_link);
	return end_search(&search, out);
}

int hwp_find_shared_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			 const struct hwp_elf_file *near, const char *name,
			 const struct hwp_build_id *id, struct hwp_elf_file *out)
{
	struct search search = { symbols, module, judge_debug_file, *id };

	begin_search(&search);
	try_by_id(&search);
	try_by_any_name(&search, near, name);
	return end_search(&search, out);
}

static int judge_split_file(struct search *search)
{
	int rc = hwp_dwarf_join_split(search->dwarf, search->split, &search->file);

	if (rc == 0)
		search->flaw = "is from another build";
	return rc;
}

int hwp_find_split_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			const struct hwp_split_unit *split)
{
	const struct hwp_binary *binary = module->binary;
	struct search search = { symbols, module, judge_split_file, .dwarf = binary->dwarf,
				 .split = split };
	const char *name = module->info.name;
	char *package = hwp_format("%.*s.dwp", hwp_length_without_deleted(name), name);
	char *whole = hwp_format("%s/%s", split->folder ? split->folder : "", split->name);
	struct hwp_elf_file found;
	int rc;

	begin_search(&search);
	if (package && whole) {
		if (split->name[0] != '/' && split->folder)
			try_by_name(&search, &binary->file, whole);
		try_by_any_name(&search, &binary->file, split->name);
		try_by_name(&search, &binary->file, package);
		if (binary->debug_file.path)
			try_by_name(&search, &binary->debug_file, package);
	} else {
		search.rc = -ENOMEM;
	}
	rc = end_search(&search, &found);
	hwp_elf_file_free(&found);
	hwp_free(package);
	hwp_free(whole);
	return rc;
}
