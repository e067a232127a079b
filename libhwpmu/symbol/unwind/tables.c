#include "symbol/unwind/tables.h"

#include <errno.h>
#include <stdlib.h>

struct hwp_indexed_entry {
	uint64_t start;
	size_t offset;
};

uint64_t hwp_code_location(const struct hwp_module *module, uint64_t address)
{
	const struct hwp_elf_file *file = &module->binary->file;

	for (size_t i = 0; i < file->segments.count; i++) {
		const struct hwp_segment *segment = &file->segments.items[i];
		uint64_t offset = segment->offset + (address - segment->address);

		if (segment->executable && address - segment->address < segment->length &&
		    offset <= HWP_OFFSET_MASK)
			return hwp_location(module, offset);
	}
	return 0;
}

static int note_unreadable(struct hwpmu_symbols *symbols, const struct hwp_module *module, int rc)
{
	const char *why = "the file was changed or removed meanwhile";

	if (rc == 0 || hwp_is_shortage(rc))
		return rc;
	if (rc == -ENOEXEC)
		why = "they are damaged";
	else if (rc == -ENOTSUP)
		why = "this build of hwpmu lacks their compression";
	return hwp_symbols_note(symbols, "some unwind rules of %s can't be read: %s",
				module->info.path, why);
}

static int open_tables(struct hwpmu_symbols *symbols, struct hwp_module *module)
{
	struct hwp_binary *binary = module->binary;
	struct hwp_frame_tables *tables = hwp_calloc(1, sizeof(*tables));
	int rc = tables ? hwp_frame_sections_read(&binary->file, HWP_FRAMES_EH, &tables->sections)
			: -ENOMEM;

	rc = note_unreadable(symbols, module, rc);
	if (rc < 0) {
		hwp_free(tables);
		return rc;
	}
	if (tables->sections.header.size)
		hwp_cfi_read_header(&tables->sections.header, &tables->header);
	binary->rules.tables = tables;
	return 0;
}

int hwp_find_place(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_place *out)
{
	struct hwp_module *module = hwp_module_of(symbols, location);
	int rc;

	if (module->backing != HWP_BACKED_BY_BINARY)
		return 0;
	rc = hwp_binary_find(symbols, module);
	if (rc < 0 ||
	    !hwp_binary_address(module->binary, hwp_location_offset(location), &out->address))
		return rc;
	if (!module->binary->rules.tables)
		rc = open_tables(symbols, module);
	out->module = module;
	out->tables = module->binary->rules.tables;
	return rc < 0 ? rc : 1;
}

static int read_debug_frame(struct hwpmu_symbols *symbols, const struct hwp_place *place,
			    enum hwp_frames_source source)
{
	struct hwp_binary *binary = place->module->binary;
	const struct hwp_elf_file *file = &binary->file;
	int rc = 0;

	if (source == HWP_FRAMES_DEBUG_FILE) {
		rc = hwp_binary_load_debug_file(symbols, place->module);
		file = &binary->debug_file;
	}
	if (rc == 0 && file->has_debug_frame)
		rc = hwp_frame_sections_read(file, source, &place->tables->sections);
	rc = note_unreadable(symbols, place->module, rc);
	place->tables->indexes[source].is_read = rc == 0;
	return rc;
}

static int compare_starts(const void *a, const void *b)
{
	const struct hwp_indexed_entry *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static int build_index(struct hwpmu_symbols *symbols, const struct hwp_module *module,
		       const struct hwp_cfi_section *section, struct hwp_frame_index *index)
{
	bool is_damaged = false;

	index->count = 0;
	for (size_t next = 0; next < section->size;) {
		struct hwp_indexed_entry indexed = { .offset = next };
		struct hwp_cfi_entry entry;
		enum hwp_cfi_found found = hwp_cfi_read_entry(section, &next, &entry);

		is_damaged |= found == HWP_CFI_DAMAGED;
		/* A linker leaves the entry of a function that it discarded, and starts it at 0. */
		if (found != HWP_CFI_FUNCTION || !entry.start || !entry.length ||
		    !hwp_code_location(module, entry.start))
			continue;
		indexed.start = entry.start;
		if (!HWP_PUSH(index, indexed))
			return -ENOMEM;
	}
	if (index->count)
		qsort(index->items, index->count, sizeof(*index->items), compare_starts);
	if (is_damaged && note_unreadable(symbols, module, -ENOEXEC) < 0)
		return -ENOMEM;
	index->is_built = true;
	return 0;
}

static bool covers(const struct hwp_cfi_section *section, size_t offset, uint64_t address,
		   struct hwp_cfi_entry *out)
{
	return hwp_cfi_read_entry(section, &offset, out) == HWP_CFI_FUNCTION &&
	       address - out->start < out->length;
}

static int search_index(struct hwpmu_symbols *symbols, const struct hwp_place *place,
			enum hwp_frames_source source, struct hwp_cfi_entry *out)
{
	const struct hwp_cfi_section *section = &place->tables->sections.frames[source];
	struct hwp_frame_index *index = &place->tables->indexes[source];
	size_t low = 0, high;
	int rc = 0;

	if (source >= HWP_FRAMES_DEBUG && !index->is_read)
		rc = read_debug_frame(symbols, place, source);
	if (rc == 0 && !index->is_built)
		rc = build_index(symbols, place->module, section, index);
	if (rc < 0)
		return rc;
	for (high = index->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (index->items[middle].start <= place->address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && covers(section, index->items[low - 1].offset, place->address, out);
}

int hwp_find_cfi_entry(struct hwpmu_symbols *symbols, const struct hwp_place *place,
		       struct hwp_cfi_entry *out)
{
	const struct hwp_frame_tables *tables = place->tables;
	const struct hwp_cfi_section *frames = &tables->sections.frames[HWP_FRAMES_EH];
	uint64_t listed = hwp_cfi_search_header(&tables->header, place->address);
	size_t offset = (size_t)(listed - frames->address);
	bool header_suffices = tables->header.count && !listed;
	int rc = 0;

	if (listed && listed - frames->address < frames->size) {
		header_suffices = hwp_cfi_read_entry(frames, &offset, out) == HWP_CFI_FUNCTION;
		if (header_suffices && place->address - out->start < out->length)
			return 1;
	}
	for (unsigned source = header_suffices ? HWP_FRAMES_EH + 1 : HWP_FRAMES_EH;
	     rc == 0 && source < HWP_FRAMES_SOURCES; source++)
		rc = search_index(symbols, place, source, out);
	return rc;
}

int hwp_find_cfi_row(struct hwpmu_symbols *symbols, const struct hwp_place *place,
		     struct hwp_cfi_entry *entry, struct hwp_cfi_row *row)
{
	int rc = hwp_find_cfi_entry(symbols, place, entry);

	if (rc <= 0 || hwp_cfi_find_row(entry, place->address, row))
		return rc;
	return note_unreadable(symbols, place->module, -ENOEXEC);
}

void hwp_unwind_rules_free(struct hwp_unwind_rules *rules)
{
	if (rules->tables) {
		for (size_t i = 0; i < HWP_FRAMES_SOURCES; i++)
			HWP_ARRAY_FREE(&rules->tables->indexes[i]);
		hwp_frame_sections_free(&rules->tables->sections);
	}
	hwp_free(rules->tables);
	*rules = (struct hwp_unwind_rules){ 0 };
}
