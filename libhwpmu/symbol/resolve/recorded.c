/* The names that a recording brings along. Local files only fill their gaps. */
#include "symbol/resolve/recorded.h"

#include <string.h>

int hwp_recorded_add_module(struct hwpmu_symbols *symbols, const struct hwp_recorded_module *module,
			    struct hwp_module **out)
{
	bool is_binary = module->kind == HWPMU_MODULE_FILE || module->kind == HWPMU_MODULE_VDSO;
	struct hwp_module wanted = {
		.info = { .path = module->path, .kind = module->kind },
		.backing = is_binary				 ? HWP_BACKED_BY_BINARY
			   : module->kind == HWPMU_MODULE_KERNEL ? HWP_BACKED_BY_KERNEL
								 : HWP_BACKED_BY_NOTHING,
		.base = is_binary ? 0 : module->base,
		.region = { .inode = module->inode, .build_id = module->build_id },
		.recorded_as = (uint32_t)symbols->modules.count + 1,
	};

	return hwp_module_get(symbols, &wanted, out);
}

int hwp_recorded_set_name(struct hwpmu_symbols *symbols, uint64_t location,
			  const struct hwpmu_symbol *symbol)
{
	for (size_t i = 0; i < HWP_LENGTH(symbols->described); i++)
		hwp_map_remove(&symbols->described[i], location);
	return hwp_map_set(&symbols->recorded_names, location, (uintptr_t)symbol) ? 0 : -ENOMEM;
}

/* 1 if there is a local file that is sure to fit. Tables of instructions and exports read it too.
 */
static int has_local_file(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	int rc;

	if (module->backing != HWP_BACKED_BY_BINARY)
		return module->backing == HWP_BACKED_BY_KERNEL && symbols->kallsyms;
	rc = hwp_binary_find(symbols, module);
	if (rc < 0 || !hwp_elf_exists(&module->binary->file))
		return rc;
	rc = hwp_binary_load(symbols, module);
	return rc < 0 ? rc : module->region.build_id.size > 0;
}

/* Those of the recorder on why this module lacks names. */
static void drop_notes(struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	const char *subject =
		module->backing == HWP_BACKED_BY_KERNEL ? "the kernel" : module->info.path;
	size_t kept = 0;

	for (size_t i = 0; i < symbols->notes.count; i++) {
		const char *note = symbols->notes.items[i];

		if (!hwp_starts_with(note, subject) || note[strlen(subject)] != ' ')
			symbols->notes.items[kept++] = note;
	}
	symbols->notes.count = kept;
}

int hwp_describe_recorded(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			  const struct hwpmu_symbol *recorded, struct hwpmu_symbol *symbol)
{
	struct hwp_module *module = hwp_module_of(symbols, location);
	size_t notes = symbols->notes.count;
	struct hwpmu_symbol local = { 0 };
	int rc = has_local_file(symbols, module);

	if (rc > 0 && (!recorded->function || (lines && !recorded->line)))
		rc = hwp_describe_from_files(symbols, location, lines, &local);
	symbols->notes.count = notes;
	if (rc < 0)
		return rc;
	if (local.function && (!recorded->function || local.line)) {
		if (!recorded->function)
			drop_notes(symbols, module);
		*symbol = local;
		return 0;
	}
	while (!lines && recorded->inlined_into)
		recorded = recorded->inlined_into;
	*symbol = *recorded;
	if (!lines) {
		symbol->file = NULL;
		symbol->line = 0;
	}
	return 0;
}
