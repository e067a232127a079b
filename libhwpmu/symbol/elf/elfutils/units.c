/* Which unit and function an address lies in. .debug_aranges is not used: clang writes none. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

#include <stdlib.h>

#include "core/search.h"

static bool each_range(const struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, Dwarf_Die *die,
		       hwp_range_fn fn, void *user)
{
	Dwarf_Addr base, start, end;

	if (unit && unit->split)
		return hwp_split_ranges(dwarf, unit, die, fn, user);
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (!fn(start, end, user))
			return false;
	return true;
}

static bool misses(uint64_t start, uint64_t end, void *address)
{
	return *(uint64_t *)address < start || *(uint64_t *)address >= end;
}

bool hwp_die_holds(const struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, Dwarf_Die *die,
		   uint64_t address)
{
	return !each_range(dwarf, unit, die, misses, &address);
}

struct listing {
	const struct hwp_dwarf *dwarf;
	struct hwp_die_ranges *ranges;
	Dwarf_Die *die;
};

static bool add_range(uint64_t start, uint64_t end, void *user)
{
	const struct listing *listing = user;
	struct hwp_die_range range = { start, end, .die = *listing->die };

	/* Linkers put the code that they discard at 0, 1 or -1. */
	if (start < listing->dwarf->code_start || start >= HWP_MIN(end, listing->dwarf->code_end))
		return true;
	return HWP_PUSH(listing->ranges, range);
}

/* Of the units that claim one copy of a function, the linker kept the first. */
static int compare_ranges(const void *left, const void *right)
{
	const struct hwp_die_range *a = left, *b = right;
	int order = hwp_order(a->start, b->start);

	return order ? order : hwp_order((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static void sort_ranges(struct hwp_die_ranges *ranges)
{
	uint64_t reach = 0;

	if (ranges->count)
		qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
	for (size_t i = 0; i < ranges->count; i++)
		ranges->items[i].reach = reach = HWP_MAX(reach, ranges->items[i].end);
}

/* Goes down from index `*left` to the next range that holds the address. */
static struct hwp_die_range *next_holder(const struct hwp_die_ranges *ranges, uint64_t address,
					 size_t *left)
{
	while (*left && address < ranges->items[*left - 1].reach)
		if (address < ranges->items[--*left].end)
			return &ranges->items[*left];
	return NULL;
}

static int read_lines(struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit)
{
	struct hwp_line_source source = { .texts = dwarf->sections[HWP_DEBUG_STR],
					  .line_texts = dwarf->sections[HWP_DEBUG_LINE_STR],
					  .code_start = dwarf->code_start,
					  .code_end = dwarf->code_end };
	Dwarf_Word offset;
	int rc = -ENOEXEC;

	if (!dwarf_hasattr(&unit->die, DW_AT_stmt_list))
		return 0;
	if (hwp_die_number(&unit->die, DW_AT_stmt_list, &offset)) {
		source.program = hwp_reader_at(dwarf->sections[HWP_DEBUG_LINE], offset);
		rc = hwp_line_table_read(&source, &unit->lines);
	}
	dwarf->damaged |= rc == -ENOEXEC;
	return rc == -ENOMEM ? rc : 0;
}

struct hwp_dwarf_unit *hwp_dwarf_unit_of(struct hwp_dwarf *dwarf, Dwarf_Die *die)
{
	uint64_t key = dwarf_dieoffset(die);
	struct hwp_dwarf_unit *unit = hwp_map_pointer(&dwarf->units, key);

	if (unit)
		return unit;
	unit = hwp_calloc(1, sizeof(*unit));
	/* The map takes it first, since libdw may not return. */
	if (!unit || !hwp_map_set(&dwarf->units, key, (uintptr_t)unit)) {
		hwp_free(unit);
		return NULL;
	}
	unit->die = *die;
	return read_lines(dwarf, unit) == 0 ? unit : NULL;
}

static bool index_unit(struct hwp_dwarf *dwarf, Dwarf_Die *die)
{
	struct listing listing = { dwarf, &dwarf->unit_ranges, die };
	struct hwp_dwarf_unit *unit;

	if (dwarf_hasattr(die, DW_AT_ranges) || dwarf_hasattr(die, DW_AT_high_pc))
		return each_range(dwarf, NULL, die, add_range, &listing);
	if (dwarf_tag(die) != DW_TAG_compile_unit)
		return true;
	/* A unit need not say where its code is. */
	unit = hwp_dwarf_unit_of(dwarf, die);
	for (size_t i = 0; unit && i < unit->lines.sequences.count; i++)
		if (!add_range(unit->lines.sequences.items[i].start,
			       unit->lines.sequences.items[i].end, &listing))
			return false;
	return unit != NULL;
}

static bool index_units(struct hwp_dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	int result;

	while ((result = dwarf_get_units(dwarf->dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0) {
		dwarf->damaged |= !die.addr || dwarf_tag(&die) == DW_TAG_invalid;
		if (die.addr && !index_unit(dwarf, &die))
			return false;
	}
	sort_ranges(&dwarf->unit_ranges);
	dwarf->damaged |= result < 0;
	dwarf->indexed = true;
	return true;
}

/*
 * A range may count from the start of a discarded section, and so lie over other code. The line
 * table tells, since each of its sequences starts where its section does.
 */
int hwp_dwarf_unit_at(struct hwp_dwarf *dwarf, uint64_t address, struct hwp_dwarf_unit **out)
{
	struct hwp_die_range *range;
	size_t left;

	*out = NULL;
	if (!dwarf->indexed && !index_units(dwarf))
		return -ENOMEM;
	left = HWP_COUNT_UP_TO(&dwarf->unit_ranges, start, address);
	while (!*out && (range = next_holder(&dwarf->unit_ranges, address, &left))) {
		struct hwp_dwarf_unit *unit = hwp_dwarf_unit_of(dwarf, &range->die);

		if (!unit)
			return -ENOMEM;
		if (hwp_line_table_find(&unit->lines, address))
			*out = unit;
	}
	return 0;
}

static bool add_functions(struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, Dwarf_Die *parent,
			  int depth)
{
	Dwarf_Die die;
	struct listing listing = { dwarf, &unit->functions, &die };
	int result = depth > HWP_MAX_DIE_NESTING ? 1 : dwarf_child(parent, &die);

	for (; result == 0; result = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    !each_range(dwarf, unit, &die, add_range, &listing))
			return false;
		/* Functions also lie in namespaces, in types, and in other functions. */
		if (!add_functions(dwarf, unit, &die, depth + 1))
			return false;
	}
	dwarf->damaged |= result < 0;
	return true;
}

int hwp_dwarf_function_at(struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, uint64_t address,
			  uint64_t start, Dwarf_Die **out)
{
	struct hwp_die_range *range;
	size_t left, holders = 0;

	*out = NULL;
	if (!unit->has_functions) {
		if (!add_functions(dwarf, unit, unit->split ? &unit->split_die : &unit->die, 0))
			return -ENOMEM;
		sort_ranges(&unit->functions);
		unit->has_functions = true;
	}
	/* gold leaves a discarded function at its offset in its section. The symbol decides. */
	left = HWP_COUNT_UP_TO(&unit->functions, start, address);
	for (uint64_t last = 0; (range = next_holder(&unit->functions, address, &left));
	     last = range->start) {
		if (range->start == start) {
			*out = &range->die;
			return 0;
		}
		if (range->start != last)
			*out = holders++ ? NULL : &range->die;
	}
	return 0;
}

#endif
