/* The addresses of a split unit lie in the binary, and libdw follows only links that it made. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

struct context {
	const struct hwp_dwarf *dwarf;
	struct hwp_dwarf_unit *unit;
	struct hwp_reader addresses;
	Dwarf_Addr base;
	Dwarf_Half version;
	uint8_t address_size, offset_size;
	hwp_range_fn fn;
	void *user;
};

/* An attribute's bytes, which libdw would try to interpret. */
static struct hwp_reader value_of(const struct hwp_dwarf *dwarf, Dwarf_Die *die, unsigned name,
				  unsigned *form)
{
	struct hwp_reader info = dwarf->sections[HWP_DEBUG_INFO];
	Dwarf_Attribute attribute;

	*form = dwarf_attr(die, name, &attribute) ? attribute.form : 0;
	return hwp_reader_at(info, *form ? (uint64_t)(attribute.valp - info.bytes) : UINT64_MAX);
}

static uint64_t skeleton_offset(const struct context *context, unsigned name)
{
	unsigned form;
	struct hwp_reader value = value_of(context->dwarf, &context->unit->die, name, &form);

	return hwp_read_number(&value, context->offset_size);
}

static uint64_t address_at(const struct context *context, uint64_t index)
{
	return hwp_number_at(context->addresses, index * context->address_size,
			     context->address_size);
}

static uint64_t read_address(const struct context *context, struct hwp_reader *reader)
{
	return address_at(context, hwp_read_varint(reader, false));
}

/* False for a form that is no address. */
static bool address_in(const struct context *context, struct hwp_reader value, unsigned form,
		       uint64_t *out)
{
	if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index)
		*out = read_address(context, &value);
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		*out = address_at(context, hwp_read_number(&value, 1 + form - DW_FORM_addrx1));
	else
		return false;
	return true;
}

static bool walk_pairs(struct context *context, uint64_t offset)
{
	struct hwp_reader list =
		hwp_reader_at(context->dwarf->sections[HWP_DEBUG_RANGES],
			      skeleton_offset(context, DW_AT_GNU_ranges_base) + offset);
	uint64_t sets_base = context->address_size == 4 ? UINT32_MAX : UINT64_MAX;

	for (;;) {
		uint64_t start = hwp_read_number(&list, context->address_size);
		uint64_t end = hwp_read_number(&list, context->address_size);

		if (list.failed || (!start && !end))
			return true;
		if (start == sets_base)
			context->base = end;
		else if (!context->fn(context->base + start, context->base + end, context->user))
			return false;
	}
}

static bool walk_list(struct context *context, struct hwp_reader list)
{
	for (;;) {
		uint64_t start, end;

		switch (hwp_read_number(&list, 1)) {
		case DW_RLE_base_addressx:
			context->base = read_address(context, &list);
			continue;
		case DW_RLE_startx_endx:
			start = read_address(context, &list);
			end = read_address(context, &list);
			break;
		case DW_RLE_startx_length:
			start = read_address(context, &list);
			end = start + hwp_read_varint(&list, false);
			break;
		case DW_RLE_offset_pair:
			start = context->base + hwp_read_varint(&list, false);
			end = context->base + hwp_read_varint(&list, false);
			break;
		default:
			return true;
		}
		if (!list.failed && !context->fn(start, end, context->user))
			return false;
	}
}

static bool walk_ranges(struct context *context, struct hwp_reader value, unsigned form)
{
	struct hwp_reader lists = context->unit->split->sections[HWP_DEBUG_RNGLISTS];
	size_t size = context->offset_size;
	uint64_t offset;

	if (dwarf_lowpc(&context->unit->die, &context->base) != 0)
		context->base = 0;
	if (form == DW_FORM_rnglistx) {
		/* The offsets come after the header, and count from there. */
		lists = hwp_reader_at(lists, size == 8 ? 20 : 12);
		offset = hwp_number_at(lists, hwp_read_varint(&value, false) * size, size);
	} else {
		offset = hwp_read_number(&value, size);
	}
	return context->version < 5 ? walk_pairs(context, offset)
				    : walk_list(context, hwp_reader_at(lists, offset));
}

struct hwp_reader hwp_unit_addresses(const struct hwp_dwarf *dwarf, Dwarf_Die *unit,
				     uint8_t *address_size)
{
	uint8_t offset_size = 0;
	Dwarf_Half version = 0;
	struct hwp_reader base;
	unsigned form;

	dwarf_cu_info(unit->cu, &version, NULL, NULL, NULL, NULL, address_size, &offset_size);
	base = value_of(dwarf, unit, version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, &form);
	return hwp_reader_at(dwarf->sections[HWP_DEBUG_ADDR], hwp_read_number(&base, offset_size));
}

bool hwp_split_ranges(const struct hwp_dwarf *dwarf, struct hwp_dwarf_unit *unit, Dwarf_Die *die,
		      hwp_range_fn fn, void *user)
{
	struct context context = { dwarf, unit, .fn = fn, .user = user };
	struct hwp_reader value;
	uint64_t start, end;
	unsigned form;

	if (dwarf_cu_info(unit->die.cu, &context.version, NULL, NULL, NULL, NULL,
			  &context.address_size, &context.offset_size) != 0)
		return true;
	context.addresses = hwp_unit_addresses(dwarf, &unit->die, &context.address_size);
	value = value_of(unit->split, die, DW_AT_ranges, &form);
	if (form)
		return walk_ranges(&context, value, form);
	value = value_of(unit->split, die, DW_AT_low_pc, &form);
	if (!address_in(&context, value, form, &start))
		return true;
	value = value_of(unit->split, die, DW_AT_high_pc, &form);
	if (address_in(&context, value, form, &end))
		return fn(start, end, user);
	return !hwp_die_number(die, DW_AT_high_pc, &end) || fn(start, start + end, user);
}

#endif
