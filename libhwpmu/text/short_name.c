#include "text/short_name.h"

#include <string.h>

#include <hwpmu/profile.h>

#include "core/parse.h"

#define ELLIPSIS "\xe2\x80\xa6"
/* Arguments such as <double> tell instances apart, and take little room. */
#define LONGEST_KEPT_ARGUMENTS 8
/* Past this, the parameters go too. */
#define LONGEST_WITH_PARAMETERS 100

static bool is_word_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

/* The length of "operator<<" or the like at `at`; 0 for anything else. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const longest_first[] = {
		"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">",
	};
	const size_t keyword = strlen("operator");

	if (*at != 'o' || !hwp_starts_with(at, "operator") || (at > name && is_word_letter(at[-1])))
		return 0;
	for (size_t i = 0; i < HWP_LENGTH(longest_first); i++)
		if (hwp_starts_with(at + keyword, longest_first[i]))
			return keyword + strlen(longest_first[i]);
	return keyword + strspn(at + keyword, "+-*/%^&|~!=,");
}

/*
 * The '>' that closes the '<' at `open`; NULL if there is none. Angle brackets may also compare or
 * shift, but only within other brackets or between two parentheses.
 */
static const char *closing_angle(const char *name, const char *open)
{
	size_t angles = 1;
	size_t others = 0;

	for (const char *at = open + 1; *at; at++) {
		size_t length = operator_length(name, at);
		size_t signs = at[-1] == ')' ? strspn(at, "<>=") : 0;

		if (length) {
			at += length - 1;
		} else if (signs && at[signs] == '(' && (*at == '<' || at[1] == '=')) {
			at += signs - 1;
		} else if (strchr("([{", *at)) {
			others++;
		} else if (strchr(")]}", *at)) {
			if (!others--)
				return NULL;
		} else if (!others && *at == '<') {
			angles++;
		} else if (!others && *at == '>' && at[-1] != '-' && !--angles) {
			return at;
		}
	}
	return NULL;
}

static bool has_path(const char *at, const char *end)
{
	for (; at < end; at++)
		if (at[0] == ':' && at[1] == ':')
			return true;
	return false;
}

/*
 * After "::" come Rust's arguments, but also its <impl Trait for Type>, GCC's <lambda(int)>,
 * Python's <listcomp> and Java's <init>.
 */
static bool may_be_arguments(const char *name, const char *open, const char *operator_end)
{
	if (open == name)
		return false;
	if (open == operator_end || is_word_letter(open[-1]) || open[-1] == ']')
		return true;
	if (open[-1] == ' ')
		return open - 1 == operator_end;
	return open - name >= 2 && open[-1] == ':' && open[-2] == ':' &&
	       !hwp_starts_with(open, "<impl ") && !hwp_starts_with(open, "<lambda(");
}

/* Returns whether it dropped any. */
static bool drop_arguments(struct hwp_text *text, const char *name)
{
	const char *operator_end = NULL;
	const char *copied = name;
	const char *at = name;

	while (*at) {
		size_t length = operator_length(name, at);
		const char *close;

		if (length) {
			operator_end = at += length;
			continue;
		}
		if (*at != '<' || !may_be_arguments(name, at, operator_end)) {
			at++;
			continue;
		}
		close = closing_angle(name, at);
		if (!close)
			break;
		if (close - at - 1 > LONGEST_KEPT_ARGUMENTS &&
		    (at[-1] != ':' || has_path(at, close))) {
			hwp_text_add(text, copied, (size_t)(at + 1 - copied));
			hwp_text_puts(text, ELLIPSIS);
			copied = close;
		}
		at = close + 1;
	}
	hwp_text_puts(text, copied);
	return copied != name;
}

static const char *closing_parenthesis(const char *open)
{
	size_t depth = 0;

	for (const char *at = open; *at; at++) {
		depth += *at == '(';
		if (*at == ')' && !--depth)
			return at;
	}
	return NULL;
}

static void drop_parameters(struct hwp_text *text, const char *name)
{
	const char *copied = name;
	const char *close;

	for (const char *at = strchr(name, '('); at && (close = closing_parenthesis(at));
	     at = strchr(close, '(')) {
		if (close - at - 1 > LONGEST_KEPT_ARGUMENTS &&
		    !hwp_starts_with(at, "(anonymous namespace)")) {
			hwp_text_add(text, copied, (size_t)(at + 1 - copied));
			hwp_text_puts(text, ELLIPSIS);
			copied = close;
		}
	}
	hwp_text_puts(text, copied);
}

/* Other languages have parentheses too, as in a script's path, but no pointers or references. */
static bool has_cxx_parameters(const char *name)
{
	const char *open = strchr(name, '(');

	return open && strstr(name, "::") && (strstr(open, "*,") || strstr(open, "&,"));
}

void hwp_shorten_name(struct hwp_text *text, const char *name)
{
	struct hwp_text shorter = { 0 };
	bool is_template = drop_arguments(&shorter, name);

	if (shorter.failed)
		text->failed = true;
	else if (shorter.length > LONGEST_WITH_PARAMETERS &&
		 (is_template || has_cxx_parameters(name)))
		drop_parameters(text, shorter.data);
	else
		hwp_text_puts(text, shorter.data);
	hwp_text_free(&shorter);
}

int hwpmu_short_name(const char *name, char **out, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };

	if (out)
		*out = NULL;
	if (!name || !out)
		return hwp_fail_input(err, "shortening needs a name, and a place for the result");
	hwp_shorten_name(&text, name);
	return hwp_text_finish(&text, out, err);
}
