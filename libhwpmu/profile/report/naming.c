/* Copying the resolver's names into a report, so that it stands on its own. */
#include <stdio.h>

#include <hwpmu/runtime.h>

#include "profile/collect/collector.h"
#include "symbol/resolve/resolver.h"

struct namer {
	struct hwpmu_symbols *symbols;
	struct hwp_report *report;
	enum hwp_detail detail;
	struct hwp_map module_ids; /* from the address of a resolver's module to the report's id */
	struct hwp_intern binaries; /* the key of each of the report's modules */
};

/* The resolver may know one binary several times: by process, by path or by what it was told. */
struct binary_key {
	uint32_t kind;
	uint32_t name;
	uint32_t build_id;
	uint32_t path; /* like what follows, only for want of a build id */
	uint64_t text_address;
	uint64_t text_length;
};

/* One instruction, in whichever copy of its code. */
struct instruction_key {
	uint32_t module;
	uint32_t function; /* of generated code, in which `address` is then an offset */
	uint32_t line;
	uint32_t has_address;
	uint64_t address;
};

static enum hwp_code_kind kind_of(const struct hwpmu_module *module)
{
	switch (module->kind) {
	case HWPMU_MODULE_FILE:
		return HWP_CODE_FILE;
	case HWPMU_MODULE_VDSO:
		return HWP_CODE_VDSO;
	case HWPMU_MODULE_KERNEL:
		return HWP_CODE_KERNEL;
	case HWPMU_MODULE_JIT:
		return HWP_CODE_GENERATED;
	default:
		return HWP_CODE_UNMAPPED;
	}
}

static struct hwp_segment text_segment(const struct namer *namer, uint64_t location)
{
	const struct hwp_segment *segment;

	for (size_t i = 0; (segment = hwp_symbols_segment(namer->symbols, location, i)); i++)
		if (segment->executable)
			return *segment;
	return (struct hwp_segment){ 0 };
}

static bool name_module(struct hwp_report *report, const struct hwpmu_module *module,
			struct hwp_report_module *named)
{
	char build_id[2 * sizeof(module->build_id) + 1] = "";
	char label[272];

	for (size_t i = 0; i < module->build_id_size; i++)
		snprintf(build_id + 2 * i, 3, "%02x", module->build_id[i]);
	snprintf(label, sizeof(label), module->name[0] == '[' ? "%s" : "[%s]", module->name);
	return hwp_report_intern(report, module->path, &named->path) &&
	       hwp_report_intern(report, module->name, &named->name) &&
	       hwp_report_intern(report, label, &named->label) &&
	       hwp_report_intern(report, build_id, &named->build_id);
}

static bool keep_path(struct hwp_report *report, struct hwp_named_file *file)
{
	return !file->path || (file->path = hwp_pool_intern(&report->paths, file->path));
}

/* Returns the module's id; HWP_NO_ID when out of memory. */
static uint32_t add_module(struct namer *namer, uint64_t location,
			   const struct hwpmu_module *module)
{
	struct hwp_report *report = namer->report;
	struct hwp_segment text = text_segment(namer, location);
	struct hwp_report_module named = { .kind = kind_of(module),
					   .is_readable = module->local_path != NULL,
					   .text_address = text.address,
					   .origin = hwp_symbols_origin(namer->symbols, location) };
	struct binary_key key;
	uint32_t id;

	if (!name_module(report, module, &named) || !keep_path(report, &named.origin.file) ||
	    !keep_path(report, &named.origin.debug_file))
		return HWP_NO_ID;
	key = (struct binary_key){ named.kind, named.name, named.build_id };
	if (!module->build_id_size) {
		key.path = named.path;
		key.text_address = text.address;
		key.text_length = text.length;
	}
	id = hwp_intern_add(&namer->binaries, &key, sizeof(key));
	if (id == HWP_NO_ID || (id == report->modules.count && !HWP_PUSH(&report->modules, named)))
		return HWP_NO_ID;
	if (named.is_readable && !report->modules.items[id].is_readable)
		report->modules.items[id] = named;
	return hwp_map_set(&namer->module_ids, (uintptr_t)module, id) ? id : HWP_NO_ID;
}

/* The doubt is part of the name, so that every table and export keeps it apart and shows it. */
static bool name_function(struct hwp_report *report, const struct hwpmu_symbol *symbol,
			  uint32_t *id)
{
	char *doubted;
	bool ok;

	*id = HWP_STRING_UNKNOWN;
	if (!symbol->function || !*symbol->function)
		return true;
	if (!(symbol->flags & HWPMU_SYMBOL_AMBIGUOUS))
		return hwp_report_intern(report, symbol->function, id);
	doubted = hwp_format("%s [ambiguous]", symbol->function);
	ok = doubted && hwp_report_intern(report, doubted, id);
	hwp_free(doubted);
	return ok;
}

static bool add_frame(struct hwp_report *report, const struct hwpmu_symbol *symbol)
{
	struct hwp_report_frame frame = { .line = symbol->line };

	return name_function(report, symbol, &frame.function) &&
	       hwp_report_intern(report, symbol->file, &frame.file) &&
	       HWP_PUSH(&report->frames, frame);
}

static bool add_site(struct namer *namer, uint64_t location, const struct hwpmu_symbol *symbol)
{
	struct hwp_report *report = namer->report;
	const uint64_t *module = hwp_map_find(&namer->module_ids, (uintptr_t)symbol->module);
	struct hwp_report_site site = {
		.module = module ? (uint32_t)*module : add_module(namer, location, symbol->module),
		.first_frame = (uint32_t)report->frames.count,
		.is_library = hwp_is_system_library(symbol->module->name),
		.has_address = !(symbol->flags & HWPMU_SYMBOL_FILE_OFFSET),
		.address = symbol->address,
		.function_address = symbol->start,
	};
	const char *linkage_name = NULL;

	if (site.module == HWP_NO_ID)
		return false;
	for (; symbol; symbol = symbol->inlined_into, site.frame_count++) {
		if (!add_frame(report, symbol))
			return false;
		linkage_name = symbol->mangled;
	}
	if (namer->detail == HWP_DETAIL_ALL) {
		site.local_rank = hwp_symbols_local_rank(namer->symbols, location);
		if (!hwp_report_intern(report, linkage_name, &site.linkage_name))
			return false;
	}
	return HWP_PUSH(&report->sites, site);
}

/* Returns the id of the module that stands for a source file; HWP_NO_ID when out of memory. */
static uint32_t add_script(struct namer *namer, const char *file)
{
	struct hwp_report *report = namer->report;
	struct hwpmu_module module = { .path = file, .name = hwp_file_name(file) };
	struct hwp_report_module named = { .kind = HWP_CODE_INTERPRETED };
	struct binary_key key = { named.kind };
	uint32_t id;

	if (!hwp_report_intern(report, file, &key.path))
		return HWP_NO_ID;
	id = hwp_intern_add(&namer->binaries, &key, sizeof(key));
	if (id == report->modules.count &&
	    (!name_module(report, &module, &named) || !HWP_PUSH(&report->modules, named)))
		return HWP_NO_ID;
	return id;
}

static bool add_runtime_site(struct namer *namer, const struct hwp_runtime_place *place)
{
	struct hwp_report *report = namer->report;
	struct hwpmu_symbol symbol = { .function = place->texts,
				       .file = hwp_place_file(place),
				       .line = place->line };
	struct hwp_report_site site = { .module = add_script(namer, symbol.file),
					.first_frame = (uint32_t)report->frames.count,
					.frame_count = 1,
					.is_library = place->flags & HWPMU_FRAME_LIBRARY };

	return site.module != HWP_NO_ID && add_frame(report, &symbol) &&
	       HWP_PUSH(&report->sites, site);
}

static int name_sites(struct namer *namer, const struct hwp_collector *collector,
		      struct hwpmu_error *err)
{
	for (size_t site = 0; site < collector->locations.count; site++) {
		uint64_t location = collector->locations.items[site];
		const struct hwpmu_symbol *symbol;
		int rc;

		if (location & HWP_RUNTIME_LOCATION) {
			if (!add_runtime_site(namer, hwp_intern_key(&collector->runtime_places,
								    (uint32_t)location)))
				return hwp_fail_memory(err);
			continue;
		}
		rc = hwp_symbols_describe(namer->symbols, location,
					  namer->detail >= HWP_DETAIL_LINES, &symbol, err);
		if (rc < 0)
			return rc;
		if (!add_site(namer, location, symbol))
			return hwp_fail_memory(err);
	}
	return 0;
}

static struct instruction_key instruction_of(const struct hwp_report *report, uint32_t id)
{
	const struct hwp_report_site *site = &report->sites.items[id];
	uint32_t function = hwp_report_frame(report, id, site->frame_count - 1)->function;
	struct instruction_key key = { .module = site->module,
				       .has_address = site->has_address,
				       .address = site->address };
	enum hwp_code_kind kind = hwp_report_module_of(report, id)->kind;

	if (kind == HWP_CODE_INTERPRETED ||
	    (kind == HWP_CODE_GENERATED && function != HWP_STRING_UNKNOWN)) {
		key.function = function;
		key.line = hwp_report_frame(report, id, 0)->line;
		key.address -= site->function_address;
	}
	return key;
}

static bool find_alike_sites(struct hwp_report *report)
{
	struct hwp_intern instructions = HWP_INTERN_OF(uint32_t);
	bool ok = true;

	for (uint32_t id = 0; ok && id < report->sites.count; id++) {
		struct instruction_key key = instruction_of(report, id);
		uint32_t known = hwp_intern_count(&instructions);
		uint32_t *first = hwp_intern_at(&instructions, &key, sizeof(key));

		ok = first;
		if (ok && hwp_intern_count(&instructions) > known)
			*first = id;
		if (ok)
			report->sites.items[id].first_alike = *first;
	}
	hwp_intern_clear(&instructions);
	return ok;
}

static bool add_notes(const struct hwpmu_symbols *symbols, struct hwp_report *report)
{
	struct hwp_text joined = { 0 };
	const char *note, *last_stripped = NULL;
	size_t count = 0;
	bool ok = true;

	hwp_text_puts(&joined, "each of these is stripped, so only its exports have names; install "
			       "its debug file, or put that in the search path");
	for (size_t i = 0; ok && (note = hwpmu_symbols_note(symbols, i)); i++) {
		const char *name = hwp_symbols_stripped_in(symbols, note);

		if (name) {
			hwp_text_printf(&joined, "%s %s", count++ ? "," : ":", name);
			last_stripped = note;
		} else {
			ok = hwp_report_add_note(report, note);
		}
	}
	if (ok && count)
		ok = !joined.failed &&
		     hwp_report_add_note(report, count > 1 ? joined.data : last_stripped);
	hwp_text_free(&joined);
	return ok;
}

int hwp_collector_name(struct hwp_collector *collector, struct hwp_report *report,
		       enum hwp_detail detail, struct hwpmu_error *err)
{
	struct namer namer = { collector->symbols, report, detail };
	int rc = name_sites(&namer, collector, err);

	hwp_map_free(&namer.module_ids);
	hwp_intern_clear(&namer.binaries);
	if (rc == 0 &&
	    (!find_alike_sites(report) || !hwp_regions_name(&collector->regions, report)))
		return hwp_fail_memory(err);
	return rc < 0 || add_notes(collector->symbols, report) ? rc : hwp_fail_memory(err);
}
