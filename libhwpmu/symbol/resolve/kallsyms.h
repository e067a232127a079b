#ifndef HWP_SYMBOL_RESOLVE_KALLSYMS_H
#define HWP_SYMBOL_RESOLVE_KALLSYMS_H

#include "symbol/elf/functions.h"
#include "symbol/resolve/spaces.h"

/* Where the kernel's landmarks are, by which a recording says where it was loaded. */
struct hwp_kernel_marks {
	uint64_t text, stext;
};

/* Both give a negative errno. The table stays empty where the addresses are hidden. */
int hwp_kallsyms_read(const char *path, struct hwp_functions *functions,
		      struct hwp_kernel_marks *marks);
int hwp_kernel_build_id(const struct hwpmu_context *ctx, struct hwp_build_id *out);

#endif
