/* Reading a binary in stages, each when it is first needed. */
#include <string.h>

#include "symbol/resolver.h"

static bool exists(const struct hwp_elf_file *file)
{
	return file->path || file->image;
}

int hwp_binary_excuse(struct hwpmu_symbols *symbols, const struct hwp_module *module, int rc)
{
	if (rc == 0 || hwp_is_shortage(rc))
		return rc;
	return hwp_symbols_note(symbols, "part of %s can't be read: it %s", module->info.path,
				rc == -ENOEXEC ? "is damaged" : "was changed or removed meanwhile");
}

static void set_build_id(struct hwp_module *module, const struct hwp_build_id *id)
{
	if (!id->size)
		return;
	module->info.build_id_size = id->size;
	memcpy(module->info.build_id, id->bytes, sizeof(id->bytes));
}

int hwp_binary_find(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc;

	if (binary->searched)
		return 0;
	rc = hwp_provenance_update(symbols);
	if (rc == 0 && !module->info.build_id_size) {
		struct hwp_build_id listed = hwp_provenance_build_id(symbols, module->info.path);

		set_build_id(module, &listed);
	}
	if (rc == 0)
		rc = hwp_find_binary(symbols, module, &binary->file);
	if (rc < 0)
		return rc;
	set_build_id(module, &binary->file.build_id);
	module->info.local_path = binary->file.path;
	binary->searched = true;
	return 0;
}

int hwp_binary_load_debug_file(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	const struct hwp_elf_file *file = &binary->file;
	int rc = hwp_binary_find(symbols, module);

	if (rc == 0 && !binary->tried_debug_file)
		rc = hwp_find_debug_file(symbols, &file->build_id, file->path, file->debug_link,
					 &binary->debug_file);
	binary->tried_debug_file = rc == 0;
	return rc;
}

static int read_functions(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_binary_excuse(symbols, module,
				   hwp_elf_read_functions(&binary->file, &binary->functions));

	if (rc == 0 && !binary->file.has_symtab)
		rc = hwp_binary_load_debug_file(symbols, module);
	if (rc == 0 && binary->debug_file.has_symtab)
		rc = hwp_binary_excuse(
			symbols, module,
			hwp_elf_read_functions(&binary->debug_file, &binary->functions));
	hwp_functions_sort(&binary->functions);
	return rc;
}

int hwp_binary_load(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	int rc;

	if (binary->loaded)
		return 0;
	rc = hwp_binary_find(symbols, module);
	if (rc == 0 && exists(&binary->file))
		rc = read_functions(symbols, module);
	if (rc < 0)
		hwp_functions_free(&binary->functions);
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
	rc = hwp_find_debug_file(symbols, &id, file->path, link, &shared_file);
	if (rc == 0 && exists(&shared_file))
		rc = hwp_dwarf_open(&shared_file, &shared);
	else if (rc == 0)
		rc = hwp_symbols_note(symbols, "%s has no source lines: %s was not found",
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
	int rc = 0;

	if (binary->tried_dwarf)
		return 0;
	if (!file->has_dwarf) {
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
	hwp_functions_free(&binary->functions);
	hwp_elf_file_free(&binary->debug_file);
	hwp_elf_file_free(&binary->file);
	*binary = (struct hwp_binary){ 0 };
}
