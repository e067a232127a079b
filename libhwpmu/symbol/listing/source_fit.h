/* Whether a text of C or C++ has its code and its names where the compiler saw them. */
#ifndef HWP_SYMBOL_LISTING_SOURCE_FIT_H
#define HWP_SYMBOL_LISTING_SOURCE_FIT_H

#include "symbol/elf/elf_file.h"

struct hwp_source_lines {
	struct hwp_source_line {
		const char *text; /* without the space around it */
		size_t indent; /* in bytes */
	} * items;
	size_t count, capacity;
};

/* By its name. A grammar, for example, has the columns of the C that was made from it. */
bool hwp_source_is_c(const char *path);

/* False for a line that is blank, or only a comment. */
bool hwp_source_may_be_code(const char *text);

/* 1 if it has; 0 if it was edited; or -ENOMEM. */
int hwp_source_fits(const struct hwp_source_lines *lines, const struct hwp_source_marks *marks);

#endif
