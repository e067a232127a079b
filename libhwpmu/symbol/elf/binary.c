/* Reading a binary in stages, each when it is first needed. */
#include <string.h>

#include "symbol/resolve/resolver.h"

/* Descriptors that a resolver may keep, for files that could go away. */
#define MAX_HELD_FILES 32
/* A table of this size takes about a millisecond. */
#define QUICK_SYMBOL_BYTES (64 << 10)
#define MAX_SEARCHES 16

const char *hwp_flaw_text(int rc)
{
	if (rc == -ENOEXEC)
		return "is damaged";
	if (rc == -ENOTSUP)
		return "is in a form that this build of hwpmu does not read";
	return rc == -EACCES ? "may not be read" : "was changed or removed meanwhile";
}

int hwp_binary_excuse(struct hwpmu_symbols *symbols, const struct hwp_module *module, int rc)
{
	if (rc == 0 || hwp_is_shortage(rc))
		return rc;
	return hwp_symbols_note(symbols, "part of %s can't be read: it %s", module->info.path,
				hwp_flaw_text(rc));
}

static void set_build_id(struct hwp_module *module, const struct hwp_build_id *id)
{
	if (!id->size)
		return;
	module->info.build_id_size = id->size;
	memcpy(module->info.build_id, id->bytes, sizeof(id->bytes));
}

/* Changes nothing unless it finds one. */
static int search(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	struct hwp_elf_file found;
	const char *path = NULL;
	int rc = hwp_find_binary(symbols, module, &found, &binary->flaw);

	if (rc == 0 && found.path && !(path = hwp_pool_intern(&module->texts, found.path)))
		rc = -ENOMEM;
	if (rc < 0 || !hwp_elf_exists(&found)) {
		hwp_elf_file_free(&found);
		return rc;
	}
	hwp_elf_file_free(&binary->file);
	binary->file = found;
	set_build_id(module, &found.build_id);
	module->info.local_path = path;
	return 0;
}

static void drop_functions(struct hwp_binary *binary)
{
	hwp_functions_free(&binary->functions);
	hwp_free(binary->go_bytes);
	binary->functions = (struct hwp_functions){ 0 };
	binary->go_table = (struct hwp_go_table){ 0 };
	binary->go_bytes = NULL;
	binary->has_own_functions = binary->lists_all = false;
}

static int add_functions(struct hwpmu_symbols *symbols, struct hwp_module *module,
			 const struct hwp_elf_file *file)
{
	int rc = hwp_elf_read_functions(file, &module->binary->functions);

	module->binary->lists_all |= rc == 0 && file->has_symtab;
	return hwp_binary_excuse(symbols, module, rc);
}

static int add_own_functions(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc = binary->has_own_functions ? 0 : add_functions(symbols, module, &binary->file);

	binary->has_own_functions = true;
	if (rc < 0)
		drop_functions(binary);
	return rc;
}

/* The system's own files seldom change, and are most of what any program maps. */
static bool may_go_away(const struct hwp_elf_file *file)
{
	return file->path && !hwp_starts_with(file->path, "/usr/") &&
	       !hwp_starts_with(file->path, "/lib");
}

static int hold(struct hwpmu_symbols *symbols, struct hwp_elf_file *file)
{
	int rc = 0;

	if (may_go_away(file) && symbols->held_files < MAX_HELD_FILES)
		rc = hwp_elf_hold(file);
	symbols->held_files += file->is_held;
	return rc == -ENOMEM ? rc : 0;
}

/* Makes sure of a running program's names, which may be asked for long after it has ended. */
static int secure(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	struct hwp_elf_file *file = &binary->file;
	int rc = 0;

	if (file->is_program && file->debug_link)
		rc = hwp_find_start_path(symbols, module);
	if (rc < 0 || !may_go_away(file))
		return rc;
	rc = hold(symbols, file);
	/* A descriptor is no help against a file that is overwritten. */
	if (rc == 0 && (!file->is_held || file->symbol_bytes <= QUICK_SYMBOL_BYTES))
		rc = add_own_functions(symbols, module);
	/* A container's files go with it. */
	if (rc == 0 && !file->has_dwarf && strcmp(file->path, module->info.path) != 0) {
		rc = hwp_binary_load_debug_file(symbols, module);
		if (rc == 0)
			rc = hold(symbols, &binary->debug_file);
	}
	return rc;
}

static int search_first(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	int rc = hwp_provenance_update(symbols);

	if (rc == 0 && !module->info.build_id_size) {
		struct hwp_build_id listed = hwp_provenance_build_id(symbols, module->info.path);

		set_build_id(module, &listed);
	}
	if (rc == 0)
		rc = search(symbols, module);
	if (rc < 0)
		return rc;
	module->binary->searches++;
	return symbols->provenance.live ? secure(symbols, module) : 0;
}

int hwp_binary_find(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	return module->binary->searches ? 0 : search_first(symbols, module);
}

int hwp_binary_find_through(struct hwpmu_symbols *symbols, struct hwp_module *module,
			    const struct hwp_module *way)
{
	struct hwp_binary *binary = module->binary;

	if (hwp_elf_exists(&binary->file) || binary->loaded || binary->searches == MAX_SEARCHES)
		return 0;
	module->pid = way->pid;
	module->region = way->region;
	module->region.path = NULL;
	return search_first(symbols, module);
}

/* A file that was replaced since it was found may still be reached through its process. */
static int find_for_reading(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	const struct hwp_elf_file *file = &module->binary->file;
	int rc = hwp_binary_find(symbols, module);

	if (rc < 0 || !symbols->provenance.live || !file->path)
		return rc;
	rc = hwp_elf_check(file);
	return rc == 0 || hwp_is_shortage(rc) ? rc : search(symbols, module);
}

int hwp_binary_load_debug_file(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_binary_find(symbols, module);

	if (rc < 0 || binary->tried_debug_file || !hwp_elf_exists(&binary->file))
		return rc;
	rc = hwp_find_debug_file(symbols, module, &binary->debug_file);
	binary->tried_debug_file = rc >= 0;
	return HWP_MIN(rc, 0);
}

static int add_mini_debug(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_elf_file inner;
	int rc = hwp_elf_inspect_mini_debug(&module->binary->file, &inner);

	rc = rc == 0 ? add_functions(symbols, module, &inner)
		     : hwp_binary_excuse(symbols, module, rc);
	hwp_elf_file_free(&inner);
	return rc;
}

static int add_go_table(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_elf_read_go_table(&binary->file, &binary->go_table, &binary->go_bytes);

	if (rc == 0 && !binary->lists_all &&
	    !hwp_go_table_add_functions(&binary->go_table, &binary->functions))
		rc = -ENOMEM;
	return hwp_binary_excuse(symbols, module, rc);
}

static int read_functions(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	const struct hwp_elf_file *file = &binary->file, *debug_file = &binary->debug_file;
	int rc = add_own_functions(symbols, module);

	/* `strip -x` leaves a table with only some of the functions. */
	if (rc == 0 && !(file->has_symtab && file->has_dwarf))
		rc = hwp_binary_load_debug_file(symbols, module);
	if (rc == 0 && debug_file->has_symtab)
		rc = add_functions(symbols, module, debug_file);
	else if (rc == 0 && file->has_mini_debug)
		rc = add_mini_debug(symbols, module);
	if (rc == 0 && file->is_go &&
	    !(binary->lists_all && (file->has_dwarf || debug_file->has_dwarf)))
		rc = add_go_table(symbols, module);
	hwp_functions_sort(&binary->functions);
	return rc;
}

int hwp_binary_load(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc;

	if (binary->loaded)
		return 0;
	rc = find_for_reading(symbols, module);
	if (rc == 0 && hwp_elf_exists(&binary->file))
		rc = read_functions(symbols, module);
	else if (rc == 0)
		rc = hwp_symbols_note(symbols, "%s has no names: %s; put a copy in the search path",
				      module->info.path, binary->flaw);
	if (rc < 0)
		drop_functions(binary);
	binary->loaded = rc == 0;
	return rc;
}

/* dwz moves what several debug files have in common to one more file. */
static int attach_shared_file(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			      const struct hwp_elf_file *file, struct hwp_dwarf *dwarf)
{
	struct hwp_build_id id = { 0 };
	const char *link = hwp_dwarf_shared_file(dwarf, &id);
	struct hwp_elf_file shared_file;
	struct hwp_dwarf *shared = NULL;
	int rc;

	if (!link)
		return 0;
	rc = hwp_find_shared_file(symbols, module, file, link, &id, &shared_file);
	if (rc > 0)
		rc = hwp_dwarf_open(&shared_file, &shared);
	else if (rc == 0)
		rc = hwp_symbols_note(symbols, "%s has no inlined frames: %s was not found",
				      module->info.path, link);
	if (shared)
		hwp_dwarf_set_shared(dwarf, shared);
	hwp_elf_file_free(&shared_file);
	return rc;
}

int hwp_binary_load_dwarf(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	const struct hwp_elf_file *file = &binary->file;
	int rc;

	if (binary->tried_dwarf)
		return 0;
	rc = find_for_reading(symbols, module);
	if (rc == 0 && !file->has_dwarf) {
		rc = hwp_binary_load_debug_file(symbols, module);
		file = &binary->debug_file;
	}
	if (rc == 0 && file->has_dwarf)
		rc = hwp_dwarf_open(file, &binary->dwarf);
	if (binary->dwarf)
		rc = attach_shared_file(symbols, module, file, binary->dwarf);
	rc = hwp_binary_excuse(symbols, module, rc);
	binary->tried_dwarf = true;
	if (rc < 0)
		hwp_binary_drop_dwarf(binary);
	return rc;
}

int hwp_binary_join_split(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			  const struct hwp_split_unit *split)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_find_split_file(symbols, module, split);

	if (rc || binary->lacks_split)
		return HWP_MIN(rc, 0);
	rc = hwp_symbols_note(symbols, "%s lacks inlined frames: %s was not found",
			      module->info.path, split->name);
	binary->lacks_split = rc == 0;
	return rc;
}

void hwp_binary_drop_dwarf(struct hwp_binary *binary)
{
	hwp_dwarf_close(binary->dwarf);
	binary->dwarf = NULL;
	binary->tried_dwarf = false;
}

bool hwp_binary_address(const struct hwp_binary *binary, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < binary->file.segments.count; i++) {
		const struct hwp_segment *segment = &binary->file.segments.items[i];

		if (offset - segment->offset < segment->length) {
			*address = segment->address + (offset - segment->offset);
			return true;
		}
	}
	return false;
}

const struct hwp_segment *hwp_symbols_segment(const struct hwpmu_symbols *symbols,
					      uint64_t location, size_t index)
{
	const struct hwp_binary *binary = hwp_module_of(symbols, location)->binary;

	if (!binary || index >= binary->file.segments.count)
		return NULL;
	return &binary->file.segments.items[index];
}

uint32_t hwp_symbols_local_rank(const struct hwpmu_symbols *symbols, uint64_t location)
{
	const struct hwp_binary *binary = hwp_module_of(symbols, location)->binary;
	const struct hwp_function *function;
	uint32_t rank = 0;
	uint64_t address;

	if (!binary || !hwp_binary_address(binary, hwp_location_offset(location), &address))
		return 0;
	function = hwp_functions_find(&binary->functions, address);
	if (!function || function->binding != HWP_BINDING_LOCAL)
		return 0;
	for (const struct hwp_function *at = binary->functions.list.items; at <= function; at++)
		rank += at->binding == HWP_BINDING_LOCAL && strcmp(at->name, function->name) == 0;
	return rank;
}

void hwp_binary_free(struct hwp_binary *binary)
{
	hwp_unwind_rules_free(&binary->rules);
	hwp_dwarf_close(binary->dwarf);
	hwp_variables_free(&binary->variables);
	drop_functions(binary);
	hwp_elf_file_free(&binary->debug_file);
	hwp_elf_file_free(&binary->file);
	*binary = (struct hwp_binary){ 0 };
}
