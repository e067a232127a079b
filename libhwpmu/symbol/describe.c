/* From a location to its names. */
#include <string.h>

#include "symbol/resolver.h"

static int set_name(struct hwpmu_symbols *symbols, struct hwpmu_symbol *symbol, const char *name)
{
	struct hwp_text text = { 0 };
	bool failed;

	symbol->mangled = symbol->function = name;
	if (!name || (symbols->flags & HWPMU_SYMBOLS_MANGLED))
		return 0;
	if (hwp_demangle(&symbols->demangler, name, &text) && !text.failed)
		symbol->function = hwp_pool_intern(&symbols->pool, text.data);
	failed = text.failed || !symbol->function;
	hwp_text_free(&text);
	if (failed)
		return -ENOMEM;
	if (symbols->demangler.searched && !symbols->demangler.cxx)
		return hwp_symbols_note(symbols,
					"C++ names stay mangled: libstdc++ is not installed");
	return 0;
}

static int set_function(struct hwpmu_symbols *symbols, struct hwpmu_symbol *symbol,
			const struct hwp_function *function)
{
	if (!function)
		return 0;
	symbol->start = function->start;
	symbol->length = function->length;
	return set_name(symbols, symbol, function->name);
}

/* A frame's texts are copied, since a later failure may drop the debug information. */
static int set_frame_name(struct hwpmu_symbols *symbols, struct hwpmu_symbol *symbol,
			  const struct hwp_source_frame *frame)
{
	const char *name = frame->name ? hwp_pool_intern(&symbols->pool, frame->name) : NULL;

	return frame->name && !name ? -ENOMEM : set_name(symbols, symbol, name);
}

static int set_place(struct hwpmu_symbols *symbols, struct hwpmu_symbol *symbol,
		     const struct hwp_source_frame *frame)
{
	char *joined = frame->folder ? hwp_format("%s/%s", frame->folder, frame->file) : NULL;
	const char *path = frame->folder ? joined : frame->file;

	symbol->line = frame->line;
	symbol->file = path ? hwp_pool_intern(&symbols->pool, path) : NULL;
	hwp_free(joined);
	return frame->file && !symbol->file ? -ENOMEM : 0;
}

/* Makes `symbol`, which is the real function, the innermost of the frames at its address. */
static int add_source_frames(struct hwpmu_symbols *symbols, struct hwp_binary *binary,
			     struct hwpmu_symbol *symbol)
{
	struct hwp_source_frame frames[HWP_MAX_INLINED];
	int count = hwp_dwarf_frames(binary->dwarf, symbol->address, frames);
	int rc = HWP_MIN(count, 0);

	if (rc < 0)
		hwp_binary_drop_dwarf(binary);
	for (int i = 0; rc == 0 && i < count; i++) {
		if (i) {
			struct hwpmu_symbol *caller =
				hwp_pool_take(&symbols->pool, sizeof(*caller));

			if (!caller)
				return -ENOMEM;
			*caller = *symbol;
			symbol->inlined_into = caller;
		}
		if (i || !symbol->function)
			rc = set_frame_name(symbols, symbol, &frames[i]);
		if (rc == 0)
			rc = set_place(symbols, symbol, &frames[i]);
	}
	return rc;
}

static int describe_binary(struct hwpmu_symbols *symbols, struct hwp_module *module, bool lines,
			   struct hwpmu_symbol *symbol)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_binary_load(symbols, module);

	if (rc < 0)
		return rc;
	if (!hwp_binary_address(binary, symbol->address, &symbol->address)) {
		symbol->flags |= HWPMU_SYMBOL_FILE_OFFSET;
		return 0;
	}
	rc = set_function(symbols, symbol, hwp_functions_find(&binary->functions, symbol->address));
	if (rc == 0 && lines)
		rc = hwp_binary_load_dwarf(symbols, module);
	if (rc == 0 && lines && binary->dwarf)
		rc = add_source_frames(symbols, binary, symbol);
	if (rc == 0 && !symbol->function && module->info.kind == HWPMU_MODULE_FILE &&
	    !binary->file.has_symtab && !binary->debug_file.has_symtab)
		rc = hwp_symbols_note(symbols,
				      "%s is stripped, so only its exports have names; install its "
				      "debug file, or put that in the search path",
				      module->info.path);
	return rc;
}

static int describe_kernel(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			   struct hwpmu_symbol *symbol)
{
	const struct hwp_function *function;
	int rc = hwp_kernel_find(symbols, symbol->address, &function);

	if (rc < 0 || !function)
		return rc;
	/* A live stream has no records of kernel modules, but the table says whose a function is.
	 */
	if (function->owner && strcmp(module->info.path, "[kernel]") == 0) {
		struct hwp_module wanted = *module, *owner;

		wanted.info.path = function->owner;
		rc = hwp_module_get(symbols, &wanted, &owner);
		if (rc < 0)
			return rc;
		symbol->module = &owner->info;
	}
	rc = set_function(symbols, symbol, function);
	symbol->start -= symbols->kernel.slide;
	return rc;
}

static int describe_afresh(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			   struct hwpmu_symbol *symbol)
{
	struct hwp_module *module = hwp_module_of(symbols, location);

	*symbol = (struct hwpmu_symbol){ .address = module->base + hwp_location_offset(location),
					 .module = &module->info };
	if (module->role == HWP_ROLE_BINARY)
		return describe_binary(symbols, module, lines, symbol);
	if (module->role == HWP_ROLE_KERNEL)
		return describe_kernel(symbols, module, symbol);
	return hwp_describe_generated(symbols, module, lines, symbol);
}

static HWP_NOINLINE int describe_and_keep(struct hwpmu_symbols *symbols, uint64_t location,
					  bool lines, const struct hwpmu_symbol *known,
					  const struct hwpmu_symbol **out)
{
	struct hwpmu_symbol fresh, *kept;
	int rc = describe_afresh(symbols, location, lines, &fresh);

	if (rc < 0)
		return rc;
	if (known && known->function == fresh.function) {
		*out = known;
		return 0;
	}
	kept = hwp_pool_take(&symbols->pool, sizeof(*kept));
	if (!kept || !hwp_map_set(&symbols->described[lines], location, (uintptr_t)kept))
		return -ENOMEM;
	*kept = fresh;
	*out = kept;
	return 0;
}

int hwp_describe(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
		 const struct hwpmu_symbol **out)
{
	const struct hwpmu_symbol *known = hwp_map_pointer(&symbols->described[lines], location);

	/* The files of a running program still grow. */
	if (!known ||
	    (symbols->provenance.live && hwp_module_is_anonymous(hwp_module_of(symbols, location))))
		return describe_and_keep(symbols, location, lines, known, out);
	*out = known;
	return 0;
}

int hwp_symbols_describe(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			 const struct hwpmu_symbol **out, struct hwpmu_error *err)
{
	return hwp_symbols_explain(hwp_describe(symbols, location, lines, out), err);
}
