#include "text/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define ELLIPSIS "\xe2\x80\xa6"

static bool is_printable(uint32_t code)
{
	bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool is_surrogate = code >= 0xd800 && code < 0xe000;
	bool ends_line = code == 0x2028 || code == 0x2029;

	return !is_control && !is_surrogate && !ends_line && code != 0xfffe && code != 0xffff &&
	       code <= 0x10ffff;
}

/* The bytes of the printable character at `name`; 0 if there is none. */
static size_t printable_length(const char *name)
{
	static const uint32_t lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)name;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7fU >> length);

	if (bytes[0] < 0x80)
		return is_printable(bytes[0]);
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	return code >= lowest[length] && is_printable(code) ? length : 0;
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

		if (instead)
			hwp_text_puts(text, instead);
		else
			hwp_text_add(text, name, length);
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

const char *hwp_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
