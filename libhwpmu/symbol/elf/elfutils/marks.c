/* The places in a source file where the compiler saw code and names. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

struct search {
	struct hwp_dwarf *dwarf;
	uint64_t address, start;
	struct hwp_source_marks *out;
	struct hwp_dwarf_unit *unit;
	uint64_t file;
};

static bool is_same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

/* A table may list a file twice. */
static bool is_in_file(const struct search *search, uint64_t file)
{
	const struct hwp_line_file *files = search->unit->lines.files.items;

	return file < search->unit->lines.files.count &&
	       is_same_text(files[file].name, files[search->file].name) &&
	       is_same_text(files[file].folder, files[search->file].folder);
}

/* The number of a file means something else in another unit. */
static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) != 0 ||
	    attribute.cu != die->cu)
		return UINT64_MAX;
	return number;
}

static bool add_name(const struct search *search, Dwarf_Die *die)
{
	Dwarf_Word line = number_of(die, DW_AT_decl_line);
	Dwarf_Word column = number_of(die, DW_AT_decl_column);
	struct hwp_source_mark mark = { (uint32_t)line, (uint32_t)column,
					hwp_die_text(die, DW_AT_name) };

	if (!mark.name || line > INT32_MAX || column > INT32_MAX ||
	    dwarf_hasattr_integrate(die, DW_AT_artificial) ||
	    !is_in_file(search, number_of(die, DW_AT_decl_file)))
		return true;
	return HWP_PUSH(search->out, mark);
}

static bool add_names(const struct search *search, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;

	if (!add_name(search, scope))
		return false;
	if (depth > HWP_MAX_DIE_NESTING || dwarf_child(scope, &die) != 0)
		return true;
	do {
		int tag = dwarf_tag(&die);

		if ((tag == DW_TAG_formal_parameter || tag == DW_TAG_variable ||
		     tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    !add_names(search, &die, depth + 1))
			return false;
	} while (dwarf_siblingof(&die, &die) == 0);
	return true;
}

static int find_marks(void *user)
{
	struct search *search = user;
	const struct hwp_line_table *table;
	Dwarf_Die *function = NULL;
	int rc = hwp_dwarf_unit_at(search->dwarf, search->address, &search->unit);

	if (rc < 0 || !search->unit)
		return rc;
	table = &search->unit->lines;
	search->file = hwp_line_table_find(table, search->address)->file;
	if (search->file >= table->files.count)
		return 0;
	if (!search->dwarf->lacks_shared)
		rc = hwp_dwarf_function_at(search->dwarf, search->unit, search->address,
					   search->start, &function);
	if (function && !add_names(search, function, 0))
		return -ENOMEM;
	for (size_t i = 0; rc == 0 && i < table->rows.count; i++) {
		const struct hwp_line_row *row = &table->rows.items[i];

		if (row->line && is_in_file(search, row->file) &&
		    !HWP_PUSH(search->out, ((struct hwp_source_mark){ row->line, row->column })))
			rc = -ENOMEM;
	}
	return rc;
}

int hwp_dwarf_marks(struct hwp_dwarf *dwarf, uint64_t address, uint64_t start,
		    struct hwp_source_marks *out)
{
	return hwp_elfutils_run(find_marks, &(struct search){ dwarf, address, start, out });
}

#endif
