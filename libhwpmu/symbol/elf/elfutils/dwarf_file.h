/* The insides of a file's debug information. */
#ifndef HWP_SYMBOL_ELF_ELFUTILS_DWARF_FILE_H
#define HWP_SYMBOL_ELF_ELFUTILS_DWARF_FILE_H

#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <dwarf.h>

#include "symbol/elf/line_table.h"

/* Only these are read. Locations, macros and indexes are often most of a file. */
enum hwp_debug_section {
	HWP_DEBUG_INFO,
	HWP_DEBUG_ABBREV,
	HWP_DEBUG_STR,
	HWP_DEBUG_STR_OFFSETS,
	HWP_DEBUG_RNGLISTS,
	HWP_DEBUG_RANGES,
	HWP_DEBUG_ADDR,
	HWP_DEBUG_LINE,
	HWP_DEBUG_LINE_STR,
	HWP_DEBUG_SECTIONS,
};

/* In order of their starts. They may overlap, where a linker left those of discarded code. */
struct hwp_die_ranges {
	struct hwp_die_range {
		uint64_t start, end;
		uint64_t reach; /* the highest end so far */
		Dwarf_Die die;
	} * items;
	size_t count, capacity;
};

struct hwp_dwarf_unit {
	Dwarf_Die die;
	struct hwp_line_table lines;
	struct hwp_die_ranges functions;
	bool has_functions, asked_for_split;
	struct hwp_dwarf *split;
	Dwarf_Die split_die;
};

struct hwp_static_die {
	uint64_t address;
	Dwarf_Die die;
};

struct hwp_dwarf {
	struct hwp_open_elf file;
	struct hwp_reader sections[HWP_DEBUG_SECTIONS];
	struct hwp_reader shared_link, package_index;
	uint64_t code_start, code_end;

	/* libdw sees only the sections above, through an ELF image that has nothing but headers. */
	struct hwp_elf_outline *outline;
	Elf *outline_elf;
	Dwarf *dwarf;

	struct hwp_dwarf *shared, *package;
	bool lacks_shared, damaged, indexed;
	struct hwp_die_ranges unit_ranges;
	struct hwp_map units; /* from an offset to a struct hwp_dwarf_unit */

	Dwarf_CU *last_listed; /* by hwp_dwarf_next_split() */
	bool has_statics;
	HWP_ARRAY(struct hwp_static_die) statics; /* by address */
	struct hwp_map types; /* from where an entry lies to its struct hwp_type */
};

/* All of these run inside hwp_elfutils_run(). Close `dwarf` after a failure too. */

/* dwarf_file.c */

/* `suffix` ends the names of the sections. */
int hwp_dwarf_read_sections(struct hwp_dwarf *dwarf, const struct hwp_elf_file *file,
			    const char *suffix);
int hwp_dwarf_begin(struct hwp_dwarf *dwarf);

/* units.c */

/* NULL when out of memory. */
struct hwp_dwarf_unit *hwp_dwarf_unit_of(struct hwp_dwarf *dwarf, Dwarf_Die *die);
/* The unit that has a line for the address, or NULL. */
int hwp_dwarf_unit_at(struct hwp_dwarf *dwarf, uint64_t address, struct hwp_dwarf_unit **out);
/* Leaves `*out` NULL if there is none. */
int hwp_dwarf_function_at(struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, uint64_t address,
			  uint64_t start, Dwarf_Die **out);
bool hwp_die_holds(const struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, Dwarf_Die *die,
		   uint64_t address);

/* split_ranges.c */

/* Calls `fn` for the code of an entry of a split unit until it returns false, and returns that. */
typedef bool (*hwp_range_fn)(uint64_t start, uint64_t end, void *user);
bool hwp_split_ranges(const struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, Dwarf_Die *die,
		      hwp_range_fn fn, void *user);

/* The table that a unit, or its split half, means by the index of an address. */
struct hwp_reader hwp_unit_addresses(const struct hwp_dwarf *dwarf, Dwarf_Die *unit,
				     uint8_t *address_size);

/* types.c */

/* The type of a variable, member or element, behind any typedefs and qualifiers. */
bool hwp_die_type(Dwarf_Die *die, Dwarf_Die *out);
bool hwp_die_size(Dwarf_Die *type, Dwarf_Word *out);
int hwp_dwarf_convert_type(struct hwp_dwarf *dwarf, Dwarf_Die *die, struct hwp_pool *pool,
			   const struct hwp_type **out);

#define HWP_MAX_DIE_NESTING 64

static inline const char *hwp_die_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline bool hwp_die_number(Dwarf_Die *die, unsigned name, Dwarf_Word *out)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), out) == 0;
}

#endif
#endif
