/* Source lines and inlined frames. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

struct lookup {
	struct hwp_dwarf *dwarf;
	uint64_t address, start;
	struct hwp_source_frame *out;
	struct hwp_dwarf_unit *unit;
};

static const char *name_of(Dwarf_Die *die)
{
	const char *name = hwp_die_text(die, DW_AT_linkage_name);

	if (!name)
		name = hwp_die_text(die, DW_AT_MIPS_linkage_name);
	return name ? name : hwp_die_text(die, DW_AT_name);
}

static void set_place(struct hwp_source_frame *frame, struct hwp_dwarf_unit *unit, uint64_t number,
		      uint64_t line)
{
	const struct hwp_line_file *file =
		number < unit->lines.files.count ? &unit->lines.files.items[number] : NULL;

	if (!file || !file->name)
		return;
	frame->line = line <= INT32_MAX ? (uint32_t)line : 0;
	frame->md5 = file->md5;
	frame->path[2] = file->name;
	if (file->name[0] == '/')
		return;
	frame->path[1] = file->folder;
	if (!file->folder || file->folder[0] != '/')
		frame->path[0] = hwp_die_text(&unit->die, DW_AT_comp_dir);
}

static void set_call_site(struct hwp_source_frame *caller, struct hwp_dwarf_unit *unit,
			  Dwarf_Die *call)
{
	Dwarf_Word file, line;

	if (hwp_die_number(call, DW_AT_call_file, &file) &&
	    hwp_die_number(call, DW_AT_call_line, &line))
		set_place(caller, unit, file, line);
}

/* Finds the call that was inlined directly in `scope`, or in its blocks, and holds the address. */
static bool find_inlined(const struct lookup *lookup, Dwarf_Die *scope, int depth, Dwarf_Die *out)
{
	Dwarf_Die die;

	if (depth > HWP_MAX_DIE_NESTING || dwarf_child(scope, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine &&
		    hwp_die_holds(lookup->dwarf, lookup->unit, &die, lookup->address)) {
			*out = die;
			return true;
		}
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		     tag == DW_TAG_catch_block) &&
		    find_inlined(lookup, &die, depth + 1, out))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static int find_frames(void *user)
{
	struct lookup *lookup = user;
	struct hwp_source_frame *out = lookup->out;
	const struct hwp_line_row *row;
	Dwarf_Die *function = NULL, scope;
	int count = 1, rc = hwp_dwarf_unit_at(lookup->dwarf, lookup->address, &lookup->unit);

	if (rc == 0 && lookup->unit && !lookup->dwarf->lacks_shared)
		rc = hwp_dwarf_function_at(lookup->dwarf, lookup->unit, lookup->address,
					   lookup->start, &function);
	if (rc < 0 || !lookup->unit)
		return rc;
	out[0] = (struct hwp_source_frame){ function ? name_of(function) : NULL };
	while (function && count < HWP_MAX_INLINED && find_inlined(lookup, function, 0, &scope)) {
		function = &scope;
		set_call_site(&out[count - 1], lookup->unit, function);
		out[count++] = (struct hwp_source_frame){ name_of(function) };
	}
	row = hwp_line_table_find(&lookup->unit->lines, lookup->address);
	set_place(&out[count - 1], lookup->unit, row->file, row->line);
	return count;
}

int hwp_dwarf_frames(struct hwp_dwarf *dwarf, uint64_t address, uint64_t start,
		     struct hwp_source_frame out[HWP_MAX_INLINED])
{
	return hwp_elfutils_run(find_frames, &(struct lookup){ dwarf, address, start, out });
}

#endif
