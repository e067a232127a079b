/* How a variable is laid out, as far as that names its bytes. NULL is a type without parts. */
#ifndef HWP_SYMBOL_ELF_TYPE_H
#define HWP_SYMBOL_ELF_TYPE_H

#include "core/text.h"

struct hwp_member {
	uint64_t offset, size;
	const char *name; /* empty for the array inside a library's wrapper, such as std::array */
	const struct hwp_type *type;
};

/* An array if it has a stride. Members may overlap, and those of base classes are among them. */
struct hwp_type {
	uint64_t stride;
	const struct hwp_type *element;
	size_t member_count;
	struct hwp_member members[];
};

/* Offsets with the same key have the same field. A field has few keys, however large it is. */
uint64_t hwp_type_field_key(const struct hwp_type *type, uint64_t offset);

/* Appends the field at an offset, such as "slots[].key". Overlapping ones are joined by '|'. */
void hwp_type_print_field(const struct hwp_type *type, uint64_t offset, struct hwp_text *out);

/* Appends what follows the variable's name in source code, such as "[2].slots[7].key". */
void hwp_type_print_path(const struct hwp_type *type, uint64_t offset, struct hwp_text *out);

#endif
