/*
 * Opening debug information. libdw is handed sections, and never a file: it would read sections
 * that we have no use for, pass over those that it can't unpack, and open other files unchecked.
 */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

#include <stdio.h>

static const char section_names[HWP_DEBUG_SECTIONS][20] = {
	".debug_info",	 ".debug_abbrev", ".debug_str",	 ".debug_str_offsets", ".debug_rnglists",
	".debug_ranges", ".debug_addr",	  ".debug_line", ".debug_line_str",
};

/* The first section is empty by rule, and the last holds the names. */
struct hwp_elf_outline {
	Elf64_Ehdr header;
	Elf64_Shdr sections[1 + HWP_DEBUG_SECTIONS + 1];
	char names[sizeof(section_names)];
};

static bool to_file_order(void *items, size_t size, Elf_Type type, unsigned order)
{
	Elf_Data data = { .d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size };

	return elf64_xlatetof(&data, &data, order) != NULL;
}

static bool draw_outline(const struct hwp_dwarf *dwarf, struct hwp_elf_outline *outline)
{
	uint8_t order = dwarf->sections[HWP_DEBUG_INFO].big_endian ? ELFDATA2MSB : ELFDATA2LSB;

	outline->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct hwp_elf_outline, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = HWP_LENGTH(outline->sections),
		.e_shstrndx = HWP_LENGTH(outline->sections) - 1,
	};
	for (size_t i = 0; i < HWP_DEBUG_SECTIONS; i++)
		outline->sections[1 + i] =
			(Elf64_Shdr){ .sh_name = (uint32_t)(i * sizeof(*section_names)),
				      .sh_type = SHT_PROGBITS,
				      .sh_size = 1 };
	outline->sections[1 + HWP_DEBUG_SECTIONS] =
		(Elf64_Shdr){ .sh_name = sizeof(section_names) - 1,
			      .sh_type = SHT_STRTAB,
			      .sh_offset = offsetof(struct hwp_elf_outline, names),
			      .sh_size = sizeof(section_names) };
	memcpy(outline->names, section_names, sizeof(section_names));
	return to_file_order(&outline->header, sizeof(outline->header), ELF_T_EHDR, order) &&
	       to_file_order(outline->sections, sizeof(outline->sections), ELF_T_SHDR, order);
}

static bool lend(Elf_Data *data, struct hwp_reader section)
{
	if (!data)
		return false;
	data->d_buf = (void *)(uintptr_t)section.bytes;
	data->d_size = section.size;
	return true;
}

int hwp_dwarf_begin(struct hwp_dwarf *dwarf)
{
	dwarf->outline = hwp_calloc(1, sizeof(*dwarf->outline));
	if (!dwarf->outline)
		return -ENOMEM;
	if (draw_outline(dwarf, dwarf->outline))
		dwarf->outline_elf = elf_memory((char *)dwarf->outline, sizeof(*dwarf->outline));
	for (size_t i = 0; i < HWP_DEBUG_SECTIONS; i++) {
		Elf_Scn *section = elf_getscn(dwarf->outline_elf, 1 + i);

		/* libdw refuses a file with only texts, as dwz may write. It reads no lines for us.
		 */
		if (i == HWP_DEBUG_LINE && !dwarf->sections[i].size)
			continue;
		/* Which of the two it asks for depends on its version. */
		if (!lend(elf_getdata(section, NULL), dwarf->sections[i]) ||
		    !lend(elf_rawdata(section, NULL), dwarf->sections[i]))
			return -ENOEXEC;
	}
	dwarf->dwarf = dwarf_begin_elf(dwarf->outline_elf, DWARF_C_READ, NULL);
	if (!dwarf->dwarf)
		return -ENOEXEC;
	hwp_elfutils_guard_dwarf(dwarf->dwarf);
	return 0;
}

static int read_section(struct hwp_dwarf *dwarf, const char *name, const char *suffix,
			struct hwp_reader *out)
{
	struct hwp_elf_section section;
	char whole_name[32];
	int rc;

	snprintf(whole_name, sizeof(whole_name), "%.20s%.8s", name, suffix);
	rc = hwp_elf_read_section(&dwarf->file, whole_name, &section);
	*out = (struct hwp_reader){ section.bytes, section.size,
				    hwp_elf_is_big_endian(dwarf->file.elf) };
	return rc;
}

/* libdw hands out texts without looking for their ends. */
static void drop_unended_text(struct hwp_reader *texts)
{
	while (texts->size && texts->bytes[texts->size - 1])
		texts->size--;
}

static void find_code(struct hwp_dwarf *dwarf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	dwarf->code_start = UINT64_MAX;
	while ((section = elf_nextscn(dwarf->file.elf, section))) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    !header.sh_size)
			continue;
		dwarf->code_start = HWP_MIN(dwarf->code_start, header.sh_addr);
		dwarf->code_end = HWP_MAX(dwarf->code_end, header.sh_addr + header.sh_size);
	}
}

int hwp_dwarf_read_sections(struct hwp_dwarf *dwarf, const struct hwp_elf_file *file,
			    const char *suffix)
{
	GElf_Shdr header;
	int rc = hwp_elf_open(file, &dwarf->file);

	for (size_t i = 0; rc == 0 && i < HWP_DEBUG_SECTIONS; i++)
		rc = read_section(dwarf, section_names[i], suffix, &dwarf->sections[i]);
	if (rc == 0)
		rc = read_section(dwarf, ".debug_cu_index", "", &dwarf->package_index);
	if (rc == 0)
		rc = read_section(dwarf, ".gnu_debugaltlink", "", &dwarf->shared_link);
	if (rc < 0)
		return rc;
	drop_unended_text(&dwarf->sections[HWP_DEBUG_STR]);
	drop_unended_text(&dwarf->sections[HWP_DEBUG_LINE_STR]);
	find_code(dwarf);
	/* libdw follows references to a .debug_sup file into the wrong one. */
	dwarf->damaged = hwp_elf_section(dwarf->file.elf, ".debug_sup", &header) != NULL;
	dwarf->lacks_shared = dwarf->shared_link.size || dwarf->damaged;
	hwp_elf_detach(&dwarf->file);
	return 0;
}

struct opening {
	const struct hwp_elf_file *file;
	struct hwp_dwarf *dwarf;
};

static int open_dwarf(void *user)
{
	const struct opening *opening = user;
	int rc = hwp_dwarf_read_sections(opening->dwarf, opening->file, "");

	return rc < 0 ? rc : hwp_dwarf_begin(opening->dwarf);
}

int hwp_dwarf_open(const struct hwp_elf_file *file, struct hwp_dwarf **out)
{
	struct hwp_dwarf *dwarf = hwp_calloc(1, sizeof(*dwarf));
	int rc = dwarf ? hwp_elfutils_run(open_dwarf, &(struct opening){ file, dwarf }) : -ENOMEM;

	*out = rc == 0 ? dwarf : NULL;
	if (rc < 0)
		hwp_dwarf_close(dwarf);
	return rc;
}

const char *hwp_dwarf_shared_file(struct hwp_dwarf *dwarf, struct hwp_build_id *id)
{
	struct hwp_reader link = dwarf->shared_link;
	const char *name = hwp_read_text(&link);

	if (!name || !link.size)
		return NULL;
	id->size = (uint32_t)HWP_MIN(link.size, sizeof(id->bytes));
	memcpy(id->bytes, link.bytes, id->size);
	return name;
}

void hwp_dwarf_set_shared(struct hwp_dwarf *dwarf, struct hwp_dwarf *shared)
{
	dwarf->shared = shared;
	dwarf->lacks_shared = false;
	dwarf_setalt(dwarf->dwarf, shared->dwarf);
}

bool hwp_dwarf_is_damaged(const struct hwp_dwarf *dwarf)
{
	return dwarf->damaged;
}

static void free_unit(struct hwp_dwarf_unit *unit)
{
	hwp_line_table_free(&unit->lines);
	HWP_ARRAY_FREE(&unit->functions);
	hwp_dwarf_close(unit->split);
	hwp_free(unit);
}

void hwp_dwarf_close(struct hwp_dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->units.capacity; i++)
		if (dwarf->units.slots[i].used)
			free_unit((void *)(uintptr_t)dwarf->units.slots[i].value);
	hwp_map_free(&dwarf->units);
	HWP_ARRAY_FREE(&dwarf->unit_ranges);
	HWP_ARRAY_FREE(&dwarf->statics);
	hwp_map_free(&dwarf->types);
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->outline_elf);
	hwp_free(dwarf->outline);
	hwp_dwarf_close(dwarf->shared);
	hwp_dwarf_close(dwarf->package);
	hwp_elf_close(&dwarf->file);
	hwp_free(dwarf);
}

#endif
