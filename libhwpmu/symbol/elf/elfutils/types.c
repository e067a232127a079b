/* From DWARF's types to ours. */
#include "symbol/elf/elfutils/dwarf_file.h"

#if HWP_HAVE_ELFUTILS

#define MAX_TYPE_NESTING 32
#define MAX_DIMENSIONS 8
#define MAX_MEMBERS 65535
#define UNKNOWN_SIZE UINT64_MAX

struct converter {
	struct hwp_dwarf *dwarf;
	struct hwp_pool *pool;
	int depth;
	bool failed;
};

/* Without `type`, members are only counted. */
struct members {
	struct hwp_type *type;
	size_t count, room;
	bool of_union;
};

static const struct hwp_type *convert(struct converter *converter, Dwarf_Die *die);

bool hwp_die_type(Dwarf_Die *die, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), out) ||
	    dwarf_peel_type(out, out) != 0)
		return false;
	/* A type that has a unit of its own leaves only its signature here. */
	return !dwarf_attr(out, DW_AT_signature, &attribute) || dwarf_formref_die(&attribute, out);
}

static struct hwp_type *new_type(struct converter *converter, size_t members)
{
	struct hwp_type *type = hwp_pool_take(
		converter->pool, sizeof(struct hwp_type) + members * sizeof(struct hwp_member));

	converter->failed |= !type;
	return type;
}

/* 0 if it is not known. */
static uint64_t length_of(Dwarf_Die *dimension)
{
	Dwarf_Word number;

	if (hwp_die_number(dimension, DW_AT_count, &number))
		return number;
	return hwp_die_number(dimension, DW_AT_upper_bound, &number) ? number + 1 : 0;
}

/* Outermost first. An array that is not stored row by row, as Fortran's, counts as flat. */
static size_t read_dimensions(Dwarf_Die *array, uint64_t lengths[MAX_DIMENSIONS])
{
	size_t count = 0;
	Dwarf_Die die;

	if (dwarf_arrayorder(array) == DW_ORD_col_major || dwarf_child(array, &die) != 0)
		return 1;
	do {
		if (count == MAX_DIMENSIONS)
			return 1;
		lengths[count++] = length_of(&die);
	} while (dwarf_siblingof(&die, &die) == 0);
	return count;
}

/* libdw can't size an array whose elements' type has a unit of its own. */
bool hwp_die_size(Dwarf_Die *type, Dwarf_Word *out)
{
	Dwarf_Die at = *type, dimension;
	uint64_t count = 1;

	for (int depth = 0; dwarf_aggregate_size(&at, out) != 0; depth++) {
		if (depth == MAX_TYPE_NESTING || dwarf_tag(&at) != DW_TAG_array_type)
			return false;
		for (int rc = dwarf_child(&at, &dimension); rc == 0;
		     rc = dwarf_siblingof(&dimension, &dimension))
			count *= length_of(&dimension);
		if (!count || !hwp_die_type(&at, &at))
			return false;
	}
	*out *= count;
	return true;
}

static const struct hwp_type *convert_array(struct converter *converter, Dwarf_Die *array)
{
	uint64_t lengths[MAX_DIMENSIONS] = { 0 };
	const struct hwp_type *type;
	Dwarf_Die element;
	Dwarf_Word stride;

	if (!hwp_die_type(array, &element) || !hwp_die_size(&element, &stride))
		return NULL;
	type = convert(converter, &element);
	for (size_t i = read_dimensions(array, lengths); i-- > 0; stride *= lengths[i]) {
		struct hwp_type *outer = stride ? new_type(converter, 0) : NULL;

		if (!outer)
			return NULL;
		outer->stride = stride;
		outer->element = type;
		type = outer;
	}
	return type;
}

/* False for what has no fixed place in the object: static members and virtual bases. */
static bool place_member(Dwarf_Die *die, Dwarf_Die *type, struct hwp_member *member)
{
	Dwarf_Word offset = 0, size, first_bit, bits;

	if (dwarf_hasattr(die, DW_AT_declaration) ||
	    (dwarf_hasattr(die, DW_AT_data_member_location) &&
	     !hwp_die_number(die, DW_AT_data_member_location, &offset)))
		return false;
	if (hwp_die_number(die, DW_AT_data_bit_offset, &first_bit) &&
	    hwp_die_number(die, DW_AT_bit_size, &bits)) {
		offset = first_bit / 8;
		size = (first_bit % 8 + bits + 7) / 8;
	} else if (!hwp_die_size(type, &size)) {
		size = UNKNOWN_SIZE;
	}
	member->offset = offset;
	member->size = size;
	return true;
}

static void add_member(struct members *members, struct hwp_member member)
{
	if (members->count == members->room)
		return;
	if (members->type)
		members->type->members[members->count] = member;
	members->count++;
}

/* Such names belong to the insides of std::atomic or pthread_mutex_t, which tell a user nothing. */
static bool is_reserved(const char *name)
{
	return name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

static void add_insides(struct members *members, struct hwp_member outer)
{
	if (outer.type->stride && !members->of_union)
		add_member(members, outer);
	for (size_t i = 0; i < outer.type->member_count; i++) {
		struct hwp_member inner = outer.type->members[i];

		inner.offset += outer.offset;
		add_member(members, inner);
	}
}

static void read_member(struct converter *converter, Dwarf_Die *die, struct members *members)
{
	struct hwp_member member = { .name = "" };
	const char *name = hwp_die_text(die, DW_AT_name);
	Dwarf_Die type;

	if (!hwp_die_type(die, &type) || !place_member(die, &type, &member))
		return;
	member.type = convert(converter, &type);
	if (!name || is_reserved(name)) {
		if (member.type)
			add_insides(members, member);
		return;
	}
	if (members->type)
		member.name = hwp_pool_intern(converter->pool, name);
	converter->failed |= !member.name;
	add_member(members, member);
}

static void read_members(struct converter *converter, Dwarf_Die *parent, struct members *members)
{
	Dwarf_Die die;

	members->of_union = dwarf_tag(parent) == DW_TAG_union_type;
	for (int rc = dwarf_child(parent, &die); rc == 0; rc = dwarf_siblingof(&die, &die))
		if (dwarf_tag(&die) == DW_TAG_member || dwarf_tag(&die) == DW_TAG_inheritance)
			read_member(converter, &die, members);
}

/* A class that this unit only declares reaches up to the next member. */
static void bound_unknown_sizes(struct hwp_type *type)
{
	for (size_t i = 1; i < type->member_count; i++) {
		struct hwp_member *member = &type->members[i - 1];

		if (member->size == UNKNOWN_SIZE && type->members[i].offset > member->offset)
			member->size = type->members[i].offset - member->offset;
	}
}

static const struct hwp_type *convert_struct(struct converter *converter, Dwarf_Die *die)
{
	struct members counted = { .room = MAX_MEMBERS }, members = { 0 };

	read_members(converter, die, &counted);
	members.room = counted.count;
	members.type = counted.count ? new_type(converter, counted.count) : NULL;
	if (!members.type)
		return NULL;
	read_members(converter, die, &members);
	members.type->member_count = members.count;
	bound_unknown_sizes(members.type);
	return members.type;
}

static const struct hwp_type *convert(struct converter *converter, Dwarf_Die *die)
{
	struct hwp_map *known = &converter->dwarf->types;
	uint64_t key = (uintptr_t)die->addr;
	const struct hwp_type *type = NULL;
	int tag = dwarf_tag(die);

	if (converter->failed || converter->depth == MAX_TYPE_NESTING || hwp_map_find(known, key))
		return hwp_map_pointer(known, key);
	/* Damaged DWARF may have a type inside itself, which then finds this. */
	if (!hwp_map_set(known, key, 0)) {
		converter->failed = true;
		return NULL;
	}
	converter->depth++;
	if (tag == DW_TAG_array_type)
		type = convert_array(converter, die);
	else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		 tag == DW_TAG_union_type)
		type = convert_struct(converter, die);
	converter->depth--;
	*hwp_map_find(known, key) = (uintptr_t)type;
	return type;
}

int hwp_dwarf_convert_type(struct hwp_dwarf *dwarf, Dwarf_Die *die, struct hwp_pool *pool,
			   const struct hwp_type **out)
{
	struct converter converter = { dwarf, pool };
	const struct hwp_type *type = convert(&converter, die);

	*out = converter.failed ? NULL : type;
	return converter.failed ? -ENOMEM : 0;
}

#endif
