/* Finding the variable at a fixed address. DWARF has no index of those, so we make one. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

#include <stdlib.h>

#include "core/search.h"

struct unit {
	struct hwp_dwarf *dwarf;
	struct hwp_reader addresses;
	uint8_t address_size;
};

struct lookup {
	struct hwp_dwarf *dwarf;
	uint64_t address, size;
	struct hwp_pool *pool;
	const struct hwp_type **out;
};

/* libdw would look for a split unit's addresses in the wrong file. */
static bool read_address(const struct unit *unit, Dwarf_Die *variable, uint64_t *out)
{
	Dwarf_Attribute attribute;
	struct hwp_reader steps;
	Dwarf_Block block;
	uint64_t step;

	if (!dwarf_attr(variable, DW_AT_location, &attribute) ||
	    (attribute.form != DW_FORM_exprloc && attribute.form != DW_FORM_block1) ||
	    dwarf_formblock(&attribute, &block) != 0)
		return false;
	steps = (struct hwp_reader){ block.data, (size_t)block.length,
				     unit->dwarf->sections[HWP_DEBUG_INFO].big_endian };
	step = hwp_read_number(&steps, 1);
	if (step == DW_OP_addr)
		*out = hwp_read_number(&steps, unit->address_size);
	else if (step == DW_OP_addrx || step == DW_OP_GNU_addr_index)
		*out = hwp_number_at(unit->addresses,
				     hwp_read_varint(&steps, false) * unit->address_size,
				     unit->address_size);
	else
		return false;
	/* On Arm, clang addresses several variables from one base. */
	if (steps.size) {
		if (hwp_read_number(&steps, 1) != DW_OP_plus_uconst)
			return false;
		*out += hwp_read_varint(&steps, false);
	}
	return *out && !steps.size && !steps.failed;
}

static bool may_hold_statics(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block;
}

static bool add_statics(const struct unit *unit, Dwarf_Die *parent, int depth)
{
	struct hwp_static_die found;
	int rc = depth > HWP_MAX_DIE_NESTING ? 1 : dwarf_child(parent, &found.die);

	for (; rc == 0; rc = dwarf_siblingof(&found.die, &found.die)) {
		int tag = dwarf_tag(&found.die);

		if (tag == DW_TAG_variable && read_address(unit, &found.die, &found.address) &&
		    !HWP_PUSH(&unit->dwarf->statics, found))
			return false;
		if (may_hold_statics(tag) && !add_statics(unit, &found.die, depth + 1))
			return false;
	}
	unit->dwarf->damaged |= rc < 0;
	return true;
}

static int by_address(const void *left, const void *right)
{
	const struct hwp_static_die *a = left, *b = right;
	int order = hwp_order(a->address, b->address);

	return order ? order : hwp_order((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static bool index_statics(struct hwp_dwarf *dwarf)
{
	Dwarf_CU *at = NULL;
	Dwarf_Die die;

	while (dwarf_get_units(dwarf->dwarf, at, &at, NULL, NULL, &die, NULL) == 0) {
		struct unit unit = { dwarf };
		struct hwp_dwarf_unit *known;

		if (!die.addr)
			continue;
		known = hwp_map_pointer(&dwarf->units, dwarf_dieoffset(&die));
		unit.addresses = hwp_unit_addresses(dwarf, &die, &unit.address_size);
		if (!add_statics(&unit, known && known->split ? &known->split_die : &die, 0))
			return false;
	}
	if (dwarf->statics.count)
		qsort(dwarf->statics.items, dwarf->statics.count, sizeof(*dwarf->statics.items),
		      by_address);
	dwarf->has_statics = true;
	return true;
}

static int find_type(void *user)
{
	const struct lookup *lookup = user;
	struct hwp_dwarf *dwarf = lookup->dwarf;

	if (!dwarf->has_statics && !index_statics(dwarf))
		return -ENOMEM;
	/* An empty variable shares its address with the next, and so may one that was discarded. */
	for (size_t i = HWP_COUNT_UP_TO(&dwarf->statics, address, lookup->address);
	     i-- > 0 && dwarf->statics.items[i].address == lookup->address;) {
		Dwarf_Word size;
		Dwarf_Die type;

		if (hwp_die_type(&dwarf->statics.items[i].die, &type) &&
		    hwp_die_size(&type, &size) && size && size <= lookup->size)
			return hwp_dwarf_convert_type(dwarf, &type, lookup->pool, lookup->out);
	}
	return 0;
}

int hwp_dwarf_type_at(struct hwp_dwarf *dwarf, uint64_t address, uint64_t size,
		      struct hwp_pool *pool, const struct hwp_type **out)
{
	*out = NULL;
	if (dwarf->lacks_shared)
		return 0;
	return hwp_elfutils_run(find_type, &(struct lookup){ dwarf, address, size, pool, out });
}

#endif
