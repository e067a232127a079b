/* The functions of a binary or of the kernel, by address. A zeroed table is empty. */
#ifndef HWP_SYMBOL_ELF_FUNCTIONS_H
#define HWP_SYMBOL_ELF_FUNCTIONS_H

#include "core/array.h"
#include "core/pool.h"

/* From the least to the most preferred among names for one address. */
enum hwp_symbol_binding {
	HWP_BINDING_WEAK,
	HWP_BINDING_LOCAL,
	HWP_BINDING_GLOBAL,
};

struct hwp_function {
	uint64_t start, length;
	const char *name;
	const char *owner; /* the kernel module that holds it, or NULL */
	uint8_t binding;
	bool open_ended; /* `length` is only a bound: it ends where the next one starts */
};

struct hwp_functions {
	HWP_ARRAY(struct hwp_function) list;
	struct hwp_pool names;
};

/* Copies the first `name_length` bytes of the name; false when out of memory. */
bool hwp_functions_add(struct hwp_functions *functions, struct hwp_function function,
		       size_t name_length);

/* Call it after adding, and before finding. Leaves one name for each address. */
void hwp_functions_sort(struct hwp_functions *functions);

const struct hwp_function *hwp_functions_find(const struct hwp_functions *functions,
					      uint64_t address);
void hwp_functions_free(struct hwp_functions *functions);

#endif
