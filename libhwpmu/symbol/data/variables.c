/* A binary's variables: their symbols are read at the first need, and a type at its first hit. */
#include <string.h>

#include "symbol/resolve/resolver.h"

/* A variable that is no larger seldom has fields. */
#define WORD_BYTES 8

/* The system's libraries always lack something, and no one rebuilds them. */
static bool deserves_notes(const struct hwp_module *module)
{
	return module->binary->file.is_program ||
	       (!hwp_starts_with(module->info.path, "/usr/lib") &&
		!hwp_starts_with(module->info.path, "/lib"));
}

static int add_symbols(struct hwpmu_symbols *symbols, struct hwp_module *module,
		       const struct hwp_elf_file *file)
{
	struct hwp_variables *variables = &module->binary->variables;
	int rc = hwp_elf_read_variables(file, &variables->symbols);

	variables->lists_all |= file->has_symtab;
	return hwp_binary_excuse(symbols, module, rc);
}

static int load(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	struct hwp_variables *variables = &binary->variables;
	int rc = add_symbols(symbols, module, &binary->file);

	if (rc == 0 && !(binary->file.has_symtab && binary->file.has_dwarf))
		rc = hwp_binary_load_debug_file(symbols, module);
	if (rc == 0 && binary->debug_file.has_symtab)
		rc = add_symbols(symbols, module, &binary->debug_file);
	if (rc == 0 && !variables->lists_all && deserves_notes(module))
		rc = hwp_symbols_note(
			symbols,
			"%s is stripped, so only the variables that it exports have "
			"names; install its debug file, or put that in the search path",
			module->info.path);
	hwp_functions_sort(&variables->symbols);
	variables->described = hwp_calloc(variables->symbols.list.count + 1, sizeof(void *));
	if (rc == 0 && !variables->described)
		rc = -ENOMEM;
	if (rc < 0)
		hwp_variables_free(variables);
	variables->loaded = rc == 0;
	return rc;
}

/* Compilers add ".0" to a function's static variable, and such suffixes as they optimize. */
static size_t length_in_source(const char *name)
{
	for (const char *dot = strchr(name + 1, '.'); dot; dot = strchr(dot + 1, '.'))
		if ((dot[1] >= '0' && dot[1] <= '9') || hwp_starts_with(dot, ".lto_priv.") ||
		    hwp_starts_with(dot, ".llvm."))
			return (size_t)(dot - name);
	return strlen(name);
}

/* NULL when out of memory. */
static const char *readable_name(struct hwpmu_symbols *symbols, struct hwp_pool *pool,
				 const char *symbol)
{
	/* The older names of Rust have dots of their own. */
	size_t length = strchr(symbol, '$') ? strlen(symbol) : length_in_source(symbol);
	const char *name = hwp_pool_copy(pool, symbol, length);
	struct hwp_text text = { 0 };

	if (name && hwp_demangle(&symbols->demangler, name, &text) && !text.failed)
		name = hwp_pool_copy(pool, text.data, text.length);
	if (text.failed)
		name = NULL;
	hwp_text_free(&text);
	return name;
}

/* Nothing tells which unit has a variable, so all are needed. */
static int join_split_units(struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	struct hwp_split_unit split;
	int rc;

	while ((rc = hwp_dwarf_next_split(module->binary->dwarf, &split)) > 0) {
		rc = hwp_binary_join_split(symbols, module, &split);
		if (rc < 0)
			break;
	}
	return rc;
}

static int find_type(struct hwpmu_symbols *symbols, struct hwp_module *module,
		     const struct hwp_function *symbol, const struct hwp_type **out)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_binary_load_dwarf(symbols, module);

	if (rc < 0)
		return rc;
	if (!binary->dwarf) {
		if (symbol->length <= WORD_BYTES || !binary->variables.lists_all ||
		    binary->file.has_dwarf || !deserves_notes(module))
			return 0;
		return hwp_symbols_note(symbols,
					"%s has no debug information, so its variables have no "
					"fields; build it with -g",
					module->info.path);
	}
	rc = join_split_units(symbols, module);
	if (rc == 0)
		rc = hwp_dwarf_type_at(binary->dwarf, symbol->start, symbol->length,
				       &binary->variables.symbols.names, out);
	if (rc < 0)
		hwp_binary_drop_dwarf(binary);
	return rc;
}

static HWP_NOINLINE int describe(struct hwpmu_symbols *symbols, struct hwp_module *module,
				 const struct hwp_function *symbol, bool is_fault,
				 const struct hwp_variable **out)
{
	struct hwp_pool *pool = &module->binary->variables.symbols.names;
	struct hwp_variable found = { symbol->start }, *kept;
	/* Every start faults on libc's data, whose first field is not worth reading its DWARF. */
	int rc = is_fault && !deserves_notes(module)
			 ? 0
			 : find_type(symbols, module, symbol, &found.type);

	if (rc < 0)
		return rc;
	found.name = readable_name(symbols, pool, symbol->name);
	kept = found.name ? hwp_pool_take(pool, sizeof(*kept)) : NULL;
	if (!kept)
		return -ENOMEM;
	*kept = found;
	*out = kept;
	return 0;
}

int hwp_variable_at(struct hwpmu_symbols *symbols, struct hwp_module *module, uint64_t address,
		    bool is_fault, const struct hwp_variable **out)
{
	struct hwp_variables *variables = &module->binary->variables;
	int rc = variables->loaded ? 0 : load(symbols, module);
	const struct hwp_function *symbol = hwp_functions_find(&variables->symbols, address);
	const struct hwp_variable **described;

	*out = NULL;
	if (rc < 0 || !symbol)
		return rc;
	described = &variables->described[symbol - variables->symbols.list.items];
	if (!*described)
		rc = describe(symbols, module, symbol, is_fault, described);
	*out = *described;
	return rc;
}

void hwp_variables_free(struct hwp_variables *variables)
{
	hwp_functions_free(&variables->symbols);
	hwp_free(variables->described);
	*variables = (struct hwp_variables){ 0 };
}
