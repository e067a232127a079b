/* Joining a unit to its other half, in a .dwo file or a .dwp package. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

struct joining {
	struct hwp_dwarf *dwarf;
	struct hwp_dwarf_unit *unit;
	const struct hwp_elf_file *file;
	struct hwp_dwarf *opened; /* until someone owns it */
	uint64_t address;
	struct hwp_split_unit *out;
};

/* 0 unless the unit is of that type. */
static uint64_t id_of(Dwarf_CU *unit, uint8_t wanted_type)
{
	uint64_t id = 0;
	uint8_t type = 0;

	dwarf_cu_info(unit, NULL, &type, NULL, NULL, &id, NULL, NULL);
	return type == wanted_type ? id : 0;
}

static int take_opened(struct joining *joining)
{
	uint64_t id = id_of(joining->unit->die.cu, DW_UT_skeleton);
	int rc = hwp_dwarf_begin(joining->opened);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (rc == 0 &&
	       dwarf_get_units(joining->opened->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0) {
		if (!die.addr || id_of(unit, DW_UT_split_compile) != id)
			continue;
		joining->unit->split = joining->opened;
		joining->unit->split_die = die;
		joining->opened = NULL;
		return 1;
	}
	return rc == -ENOMEM ? rc : 0;
}

/* What a column of a package's index stands for. Version 2 is GNU's, for DWARF 4. */
static enum hwp_debug_section section_of(uint64_t column, bool is_version_2)
{
	switch (column) {
	case DW_SECT_INFO:
		return HWP_DEBUG_INFO;
	case DW_SECT_ABBREV:
		return HWP_DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return HWP_DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return is_version_2 ? HWP_DEBUG_SECTIONS : HWP_DEBUG_RNGLISTS;
	default:
		return HWP_DEBUG_SECTIONS;
	}
}

/* Gives `out` a unit's share of each section; false if the package lacks it. */
static bool cut_from_package(const struct hwp_dwarf *package, uint64_t id, struct hwp_dwarf *out)
{
	struct hwp_reader index = package->package_index;
	bool is_version_2 = hwp_read_number(&index, 4) == 2;
	uint64_t columns = hwp_read_number(&index, 4), units = hwp_read_number(&index, 4);
	uint64_t slots = hwp_read_number(&index, 4), row = 0;
	struct hwp_reader ids = hwp_read_part(&index, 8 * slots);
	struct hwp_reader rows = hwp_read_part(&index, 4 * slots);
	struct hwp_reader kinds = hwp_read_part(&index, 4 * columns);

	for (uint64_t slot = 0; !row && ids.size; slot++)
		if (hwp_read_number(&ids, 8) == id)
			row = hwp_number_at(rows, 4 * slot, 4);
	if (!row || row > units)
		return false;
	out->sections[HWP_DEBUG_STR] = package->sections[HWP_DEBUG_STR];
	/* A table of offsets is followed by one of sizes. */
	for (uint64_t cell = (row - 1) * columns; kinds.size; cell++) {
		enum hwp_debug_section kind = section_of(hwp_read_number(&kinds, 4), is_version_2);
		struct hwp_reader rest;

		if (kind == HWP_DEBUG_SECTIONS)
			continue;
		rest = hwp_reader_at(package->sections[kind], hwp_number_at(index, 4 * cell, 4));
		out->sections[kind] =
			hwp_read_part(&rest, hwp_number_at(index, 4 * (units * columns + cell), 4));
	}
	return true;
}

static int take_from_package(struct joining *joining)
{
	joining->opened = hwp_calloc(1, sizeof(*joining->opened));
	if (!joining->opened)
		return -ENOMEM;
	if (!cut_from_package(joining->dwarf->package, id_of(joining->unit->die.cu, DW_UT_skeleton),
			      joining->opened))
		return 0;
	return take_opened(joining);
}

/* 1 if the unit's other half has yet to be found. */
static int ask_about_unit(struct joining *joining)
{
	struct hwp_split_unit *out = joining->out;
	struct hwp_dwarf_unit *unit = joining->unit;
	int rc;

	if (unit->asked_for_split)
		return 0;
	unit->asked_for_split = true;
	*out = (struct hwp_split_unit){ hwp_die_text(&unit->die, DW_AT_comp_dir),
					hwp_die_text(&unit->die, DW_AT_dwo_name), unit };
	if (!out->name)
		out->name = hwp_die_text(&unit->die, DW_AT_GNU_dwo_name);
	if (!out->name || !id_of(unit->die.cu, DW_UT_skeleton))
		return 0;
	rc = joining->dwarf->package ? take_from_package(joining) : 0;
	return rc < 0 ? rc : !rc;
}

static int find_split(void *user)
{
	struct joining *joining = user;
	int rc = hwp_dwarf_unit_at(joining->dwarf, joining->address, &joining->unit);

	return rc < 0 || !joining->unit ? rc : ask_about_unit(joining);
}

int hwp_dwarf_find_split(struct hwp_dwarf *dwarf, uint64_t address, struct hwp_split_unit *out)
{
	struct joining joining = { dwarf, .address = address, .out = out };
	int rc = hwp_elfutils_run(find_split, &joining);

	hwp_dwarf_close(joining.opened);
	return rc;
}

static int next_split(void *user)
{
	struct joining *joining = user;
	struct hwp_dwarf *dwarf = joining->dwarf;
	Dwarf_CU *next;
	Dwarf_Die die;
	int rc = 0;

	while (rc == 0 && dwarf_get_units(dwarf->dwarf, dwarf->last_listed, &next, NULL, NULL, &die,
					  NULL) == 0) {
		dwarf->last_listed = next;
		if (!die.addr || !id_of(next, DW_UT_skeleton))
			continue;
		hwp_dwarf_close(joining->opened);
		joining->opened = NULL;
		joining->unit = hwp_dwarf_unit_of(dwarf, &die);
		rc = joining->unit ? ask_about_unit(joining) : -ENOMEM;
	}
	return rc;
}

int hwp_dwarf_next_split(struct hwp_dwarf *dwarf, struct hwp_split_unit *out)
{
	struct joining joining = { dwarf, .out = out };
	int rc = hwp_elfutils_run(next_split, &joining);

	hwp_dwarf_close(joining.opened);
	return rc;
}

static int join_split(void *user)
{
	struct joining *joining = user;
	struct hwp_dwarf *dwarf = joining->dwarf, *opened = hwp_calloc(1, sizeof(*opened));
	int rc = opened ? 0 : -ENOMEM;

	joining->opened = opened;
	if (rc == 0)
		rc = hwp_dwarf_read_sections(opened, joining->file, ".dwo");
	if (rc < 0 || !opened->package_index.size)
		return rc < 0 ? rc : take_opened(joining);
	if (dwarf->package)
		return 0;
	dwarf->package = opened;
	rc = take_from_package(joining);
	/* It may be another build's, and the right one further on. */
	if (rc == 0) {
		hwp_dwarf_close(dwarf->package);
		dwarf->package = NULL;
	}
	return rc;
}

int hwp_dwarf_join_split(struct hwp_dwarf *dwarf, const struct hwp_split_unit *split,
			 const struct hwp_elf_file *file)
{
	struct joining joining = { dwarf, split->unit, file };
	int rc = hwp_elfutils_run(join_split, &joining);

	hwp_dwarf_close(joining.opened);
	return rc;
}

#endif
