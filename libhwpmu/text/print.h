/* Printing numbers for people, and names from anywhere so that they stay text. */
#ifndef HWP_TEXT_PRINT_H
#define HWP_TEXT_PRINT_H

#include "core/text.h"

/* Control characters and bytes that are not UTF-8 become U+FFFD. */
enum hwp_syntax {
	HWP_SYNTAX_PLAIN,
	HWP_SYNTAX_XML,
	HWP_SYNTAX_FOLDED,
	HWP_SYNTAX_ESCAPED, /* They become \xNN instead, which tells such names apart. */
};

void hwp_print_name(struct hwp_text *text, const char *name, enum hwp_syntax syntax);

/* At most `width` characters, the last of which is an ellipsis if the name was cut. */
void hwp_print_name_within(struct hwp_text *text, const char *name, size_t width,
			   enum hwp_syntax syntax);

/* The characters that hwp_print_name() shows. */
size_t hwp_name_width(const char *name);

/* With commas between the thousands. */
void hwp_print_count(struct hwp_text *text, uint64_t count);
void hwp_print_percent(struct hwp_text *text, double share);

/* A percentage that never rounds something to nothing, or a part to the whole. It is not XML. */
void hwp_print_part(struct hwp_text *text, double share);

const char *hwp_file_name(const char *path);

#endif
