/* From a location to its names. */
#include <string.h>

#include "symbol/resolve/resolver.h"

static int set_name(struct hwpmu_symbols *symbols, struct hwpmu_symbol *symbol, const char *name)
{
	struct hwp_text text = { 0 };
	bool failed;

	symbol->mangled = symbol->function = name;
	if (!name || (symbols->flags & HWPMU_SYMBOLS_MANGLED))
		return 0;
	if (hwp_demangle(&symbols->demangler, name, &text) && !text.failed)
		symbol->function = hwp_pool_intern(&symbols->of_locations, text.data);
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
	const char *name =
		frame->name ? hwp_pool_intern(&symbols->of_locations, frame->name) : NULL;

	return frame->name && !name ? -ENOMEM : set_name(symbols, symbol, name);
}

static int set_place(struct hwpmu_symbols *symbols, struct hwpmu_symbol *symbol,
		     const struct hwp_source_frame *frame)
{
	struct hwp_text path = { 0 };
	bool failed;

	for (size_t i = 0; i < HWP_LENGTH(frame->path); i++)
		if (frame->path[i])
			hwp_text_printf(&path, "%s%s", path.length ? "/" : "", frame->path[i]);
	symbol->line = frame->line;
	symbol->file = path.length ? hwp_pool_intern(&symbols->of_locations, path.data) : NULL;
	failed = path.failed || (path.length && !symbol->file);
	hwp_text_free(&path);
	return failed ? -ENOMEM : 0;
}

static int join_split_unit(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			   uint64_t address)
{
	struct hwp_split_unit split;
	int rc = hwp_dwarf_find_split(module->binary->dwarf, address, &split);

	return rc <= 0 ? rc : hwp_binary_join_split(symbols, module, &split);
}

/* Returns how many there are. */
static int find_source_frames(struct hwpmu_symbols *symbols, struct hwp_module *module,
			      const struct hwpmu_symbol *symbol, struct hwp_source_frame *frames)
{
	struct hwp_binary *binary = module->binary;
	int rc = hwp_binary_load_dwarf(symbols, module);

	if (rc == 0 && binary->dwarf) {
		rc = join_split_unit(symbols, module, symbol->address);
		if (rc == 0)
			rc = hwp_dwarf_frames(binary->dwarf, symbol->address, symbol->start,
					      frames);
		if (rc < 0)
			hwp_binary_drop_dwarf(binary);
		else if (hwp_dwarf_is_damaged(binary->dwarf) &&
			 hwp_symbols_note(symbols,
					  "some of the DWARF of %s can't be read, so lines or "
					  "inlined frames are missing",
					  module->info.path) < 0)
			rc = -ENOMEM;
	}
	if (rc)
		return rc;
	*frames = (struct hwp_source_frame){ 0 };
	frames->path[0] = hwp_go_table_line(&binary->go_table, symbol->address, &frames->line);
	return frames->path[0] != NULL;
}

/* With `lines`, makes `symbol`, which is the real function, the innermost frame at its address. */
static int add_source_frames(struct hwpmu_symbols *symbols, struct hwp_module *module, bool lines,
			     struct hwpmu_symbol *symbol)
{
	struct hwp_source_frame frames[HWP_MAX_INLINED];
	int count = find_source_frames(symbols, module, symbol, frames);
	int rc = HWP_MIN(count, 0);

	if (count > 0 && !symbol->function)
		rc = set_frame_name(symbols, symbol, &frames[0]);
	for (int i = 0; rc == 0 && lines && i < count; i++) {
		if (i) {
			struct hwpmu_symbol *caller =
				hwp_pool_take(&symbols->of_locations, sizeof(*caller));

			if (!caller)
				return -ENOMEM;
			*caller = *symbol;
			symbol->inlined_into = caller;
			rc = set_frame_name(symbols, symbol, &frames[i]);
		}
		if (rc == 0)
			rc = set_place(symbols, symbol, &frames[i]);
	}
	return rc;
}

static int note_stripped(struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	size_t count = symbols->notes.count;
	int rc = hwp_symbols_note(symbols,
				  "%s is stripped, so only its %s have names; install its "
				  "debug file, or put that in the search path",
				  module->info.path,
				  module->binary->go_table.count ? "Go functions and exports"
								 : "exports");

	if (rc < 0 || symbols->notes.count == count || module->binary->go_table.count)
		return rc;
	return hwp_symbols_mark_stripped(symbols, module->info.name);
}

static int explain_no_name(struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	const struct hwp_binary *binary = module->binary;

	if (module->info.kind != HWPMU_MODULE_FILE || binary->lists_all)
		return 0;
	if (binary->file.image)
		return hwp_symbols_note(symbols,
					"%s was read from memory, so only its exports have names: "
					"%s; put a copy in the search path",
					module->info.path, binary->flaw);
	/* Its table could not be read, and that has a note. */
	if (binary->file.has_symtab || binary->debug_file.has_symtab)
		return 0;
	return note_stripped(symbols, module);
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
	/* DWARF has names too, for a binary that kept it and lost its symbols. */
	if (rc == 0 && (lines || (!symbol->function && !binary->lists_all)))
		rc = add_source_frames(symbols, module, lines, symbol);
	return rc < 0 || symbol->function ? rc : explain_no_name(symbols, module);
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

int hwp_describe_from_files(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			    struct hwpmu_symbol *symbol)
{
	struct hwp_module *module = hwp_module_of(symbols, location);

	*symbol = (struct hwpmu_symbol){ .address = module->base + hwp_location_offset(location),
					 .module = &module->info };
	if (module->backing == HWP_BACKED_BY_BINARY)
		return describe_binary(symbols, module, lines, symbol);
	if (module->backing == HWP_BACKED_BY_KERNEL)
		return describe_kernel(symbols, module, symbol);
	return hwp_describe_generated(symbols, module, lines, symbol);
}

static HWP_NOINLINE int describe_and_keep(struct hwpmu_symbols *symbols, uint64_t location,
					  bool lines, const struct hwpmu_symbol *known,
					  const struct hwpmu_symbol **out)
{
	struct hwpmu_symbol fresh, *kept;
	const struct hwpmu_symbol *recorded = hwp_map_pointer(&symbols->recorded_names, location);
	int rc = recorded ? hwp_describe_recorded(symbols, location, lines, recorded, &fresh)
			  : hwp_describe_from_files(symbols, location, lines, &fresh);

	if (rc < 0)
		return rc;
	if (known && known->function == fresh.function && known->flags == fresh.flags) {
		*out = known;
		return 0;
	}
	kept = hwp_pool_take(hwp_module_of(symbols, location)->info.kind == HWPMU_MODULE_JIT
				     ? &symbols->generated.symbols
				     : &symbols->of_locations,
			     sizeof(*kept));
	if (!kept || !hwp_map_set(&symbols->described[lines], location, (uintptr_t)kept))
		return -ENOMEM;
	*kept = fresh;
	*out = kept;
	return 0;
}

/* The files of a running program still grow. */
static bool may_be_renamed(const struct hwp_module *module)
{
	return hwp_module_is_anonymous(module) || module->source;
}

int hwp_describe(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
		 const struct hwpmu_symbol **out)
{
	const struct hwpmu_symbol *known = hwp_map_pointer(&symbols->described[lines], location);

	if (!known ||
	    (symbols->provenance.live && may_be_renamed(hwp_module_of(symbols, location))))
		return describe_and_keep(symbols, location, lines, known, out);
	*out = known;
	return 0;
}

int hwp_symbols_describe(struct hwpmu_symbols *symbols, uint64_t location, bool lines,
			 const struct hwpmu_symbol **out, struct hwpmu_error *err)
{
	return hwp_symbols_explain(hwp_describe(symbols, location, lines, out), err);
}
