#include "symbol/elf/type.h"

#include <inttypes.h>

#include "core/map.h"

static bool covers(const struct hwp_member *member, uint64_t offset)
{
	return offset >= member->offset && offset - member->offset < member->size;
}

/* NULL in padding, and where members overlap. */
static const struct hwp_member *only_member(const struct hwp_type *type, uint64_t offset)
{
	const struct hwp_member *found = NULL;

	for (size_t i = 0; i < type->member_count; i++) {
		if (!covers(&type->members[i], offset))
			continue;
		if (found)
			return NULL;
		found = &type->members[i];
	}
	return found;
}

uint64_t hwp_type_field_key(const struct hwp_type *type, uint64_t offset)
{
	uint64_t key = 0;

	while (type) {
		const struct hwp_member *member;

		if (type->stride) {
			offset %= type->stride;
			type = type->element;
			continue;
		}
		member = only_member(type, offset);
		if (!member)
			return hwp_hash(key + offset + 1);
		key = hwp_hash(key + (uintptr_t)member);
		offset -= member->offset;
		type = member->type;
	}
	return key;
}

struct path {
	struct hwp_text *out;
	bool has_indexes, has_name;
	unsigned arrays; /* that were passed since the last name */
};

static void add_names(struct path *path, const struct hwp_type *type, uint64_t offset)
{
	const char *separator = path->has_name ? "." : "";

	for (size_t i = 0; i < type->member_count; i++) {
		if (!covers(&type->members[i], offset) || !*type->members[i].name)
			continue;
		for (; path->arrays; path->arrays--)
			hwp_text_puts(path->out, "[]");
		hwp_text_puts(path->out, separator);
		hwp_text_puts(path->out, type->members[i].name);
		separator = "|";
		path->has_name = true;
	}
}

static void print(struct path path, const struct hwp_type *type, uint64_t offset)
{
	while (type) {
		const struct hwp_member *member;

		if (type->stride) {
			if (path.has_indexes)
				hwp_text_printf(path.out, "[%" PRIu64 "]", offset / type->stride);
			else
				path.arrays += path.has_name;
			offset %= type->stride;
			type = type->element;
			continue;
		}
		add_names(&path, type, offset);
		member = only_member(type, offset);
		if (!member)
			return;
		offset -= member->offset;
		type = member->type;
	}
}

void hwp_type_print_field(const struct hwp_type *type, uint64_t offset, struct hwp_text *out)
{
	print((struct path){ out }, type, offset);
}

void hwp_type_print_path(const struct hwp_type *type, uint64_t offset, struct hwp_text *out)
{
	print((struct path){ out, .has_indexes = true, .has_name = true }, type, offset);
}
