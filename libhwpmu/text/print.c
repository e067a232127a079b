#include "text/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "text/utf8.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define ELLIPSIS "\xe2\x80\xa6"

/* The bytes of the printable character at `name`; 0 if there is none. */
static inline size_t printable_length(const char *name)
{
	uint32_t code = (uint8_t)*name;
	size_t length;

	if (code < 0x80)
		return code >= ' ' && code != 0x7f;
	length = hwp_utf8_decode(name, &code);
	/* More control characters, the ends of lines and paragraphs, and two that XML forbids. */
	if (code < 0xa0 || code == 0x2028 || code == 0x2029 || code == 0xfffe || code == 0xffff)
		return 0;
	/* These would reorder the numbers that follow on the line. */
	if ((code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return 0;
	return length;
}

static const char *escape(char c, enum hwp_syntax syntax)
{
	if (syntax == HWP_SYNTAX_FOLDED && c == ';')
		return ":";
	if (syntax != HWP_SYNTAX_XML)
		return NULL;
	switch (c) {
	case '<':
		return "&lt;";
	case '>':
		return "&gt;";
	case '&':
		return "&amp;";
	case '"':
		return "&quot;";
	default:
		return NULL;
	}
}

static void print_characters(struct hwp_text *text, const char *name, size_t count,
			     enum hwp_syntax syntax)
{
	for (; *name && count; count--) {
		size_t length = printable_length(name);
		const char *instead = length ? escape(*name, syntax) : REPLACEMENT;

		if (!instead)
			hwp_text_add(text, name, length);
		else if (syntax == HWP_SYNTAX_ESCAPED)
			hwp_text_printf(text, "\\x%02x", (uint8_t)*name);
		else
			hwp_text_puts(text, instead);
		name += HWP_MAX(length, 1);
	}
}

void hwp_print_name(struct hwp_text *text, const char *name, enum hwp_syntax syntax)
{
	print_characters(text, name, SIZE_MAX, syntax);
}

void hwp_print_name_within(struct hwp_text *text, const char *name, size_t width,
			   enum hwp_syntax syntax)
{
	if (hwp_name_width(name) <= width) {
		hwp_print_name(text, name, syntax);
	} else if (width) {
		print_characters(text, name, width - 1, syntax);
		hwp_text_puts(text, ELLIPSIS);
	}
}

size_t hwp_name_width(const char *name)
{
	size_t width = 0;

	for (; *name; width++) {
		size_t length = printable_length(name);

		name += HWP_MAX(length, 1);
	}
	return width;
}

void hwp_print_count(struct hwp_text *text, uint64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			hwp_text_puts(text, ",");
		hwp_text_add(text, &digits[i], 1);
	}
}

void hwp_print_percent(struct hwp_text *text, double share)
{
	hwp_text_double(text, 100 * share, 1);
	hwp_text_puts(text, "%");
}

void hwp_print_part(struct hwp_text *text, double share)
{
	if (share > 0 && share < 0.001)
		hwp_text_puts(text, "<0.1%");
	else if (share > 0.999 && share < 1)
		hwp_text_puts(text, ">99.9%");
	else
		hwp_print_percent(text, share);
}

const char *hwp_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
