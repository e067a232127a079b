/*
 * The compiler may have read the preprocessor's output, as with distcc or -save-temps. That keeps
 * the column of a line's first token, but not those after a macro, a comment or a run of spaces.
 * And any word that is not known may be a macro, which can declare any name.
 */
#include "symbol/listing/source_fit.h"

#include <errno.h>
#include <string.h>

#include "core/parse.h"

static bool is_listed(const char *list, const char *word, size_t length)
{
	for (const char *at = list; *at; at += strcspn(at, " ") + 1)
		if (strncmp(at, word, length) == 0 && at[length] == ' ')
			return true;
	return false;
}

bool hwp_source_is_c(const char *path)
{
	const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');

	return dot && is_listed("c h cc hh cpp hpp cxx hxx c++ h++ C H tcc inl ipp ", dot + 1,
				strlen(dot + 1));
}

bool hwp_source_may_be_code(const char *text)
{
	const char *comment_end = hwp_starts_with(text, "/*") ? strstr(text, "*/") : NULL;

	return *text && !hwp_starts_with(text, "//") && (!comment_end || comment_end[2]);
}

static bool is_in_word(char c)
{
	return (c >= '0' && c <= '9') || (hwp_lower(c) >= 'a' && hwp_lower(c) <= 'z') || c == '_' ||
	       c == '$' || (c & 0x80);
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_in_word(text[length]))
		length++;
	return length;
}

/* The names come first among the marks. */
static bool may_be_macro(const struct hwp_source_marks *marks, const char *word, size_t length)
{
	if (is_listed("break case char const continue do double else float for goto if int long "
		      "return short sizeof static struct switch unsigned void while ",
		      word, length))
		return false;
	for (size_t i = 0; i < marks->count && marks->items[i].name; i++)
		if (strncmp(marks->items[i].name, word, length) == 0 &&
		    !marks->items[i].name[length])
			return false;
	return true;
}

/* GCC's preprocessor puts a system header's macro one column early. */
static bool starts_with_macro(const struct hwp_source_marks *marks, const char *text)
{
	return word_length(text) && may_be_macro(marks, text, word_length(text));
}

static bool may_start_token(const struct hwp_source_marks *marks, const char *text, size_t offset)
{
	for (size_t at = 0; at < offset;) {
		size_t length = word_length(text + at);

		if (!text[at])
			return false;
		if (length ? may_be_macro(marks, text + at, length)
			   : strchr("\"'\\/#", text[at]) || hwp_starts_with(text + at, "  "))
			return true;
		at += HWP_MAX(length, 1);
		if (at > offset)
			return false;
	}
	if (text[offset] != ' ')
		return text[offset];
	return text[offset + 1] == ' ' || starts_with_macro(marks, text + offset + 1);
}

static bool is_continued(const struct hwp_source_lines *lines, uint32_t line)
{
	const char *before = line > 1 ? lines->items[line - 2].text : "";

	return *before && before[strlen(before) - 1] == '\\';
}

static bool code_fits(const struct hwp_source_lines *lines, const struct hwp_source_marks *marks,
		      const struct hwp_source_mark *mark)
{
	const struct hwp_source_line *line;

	if (mark->line > lines->count)
		return false;
	line = &lines->items[mark->line - 1];
	if (!hwp_source_may_be_code(line->text))
		return false;
	if (!mark->column || is_continued(lines, mark->line))
		return true;
	if (mark->column == line->indent)
		return mark->column > 1 || starts_with_macro(marks, line->text);
	return mark->column > line->indent &&
	       may_start_token(marks, line->text, mark->column - 1 - line->indent);
}

static bool has_word_at(const char *text, size_t at, const char *word, size_t length)
{
	return strncmp(text + at, word, length) == 0 && !is_in_word(text[at + length]) &&
	       (!at || !is_in_word(text[at - 1]));
}

static bool has_word(const char *text, const char *word, size_t length)
{
	for (size_t at = 0; text[at]; at++)
		if (has_word_at(text, at, word, length))
			return true;
	return false;
}

/* A declaration starts with its type. */
static bool may_declare(const struct hwp_source_line *line, const struct hwp_source_mark *mark,
			size_t length)
{
	size_t at = mark->column - 1 - line->indent;

	return mark->column > line->indent + 1 && strnlen(line->text, at) == at &&
	       has_word_at(line->text, at, mark->name, length);
}

/* 1 if two names that are not on their lines are at their columns, equally far from those lines. */
static int have_names_moved(const struct hwp_source_lines *lines,
			    const struct hwp_source_marks *marks)
{
	const struct hwp_source_mark **by_distance =
		(const struct hwp_source_mark **)hwp_calloc(2 * lines->count + 1, sizeof(void *));
	bool have_moved = false;

	if (!by_distance)
		return -ENOMEM;
	for (size_t i = 0; !have_moved && i < marks->count && marks->items[i].name; i++) {
		const struct hwp_source_mark *mark = &marks->items[i];
		size_t length = word_length(mark->name);

		if (!length || !mark->line || mark->line > lines->count ||
		    has_word(lines->items[mark->line - 1].text, mark->name, length))
			continue;
		for (size_t line = 0; line < lines->count; line++) {
			const struct hwp_source_mark **other =
				&by_distance[lines->count + line - mark->line];

			if (!may_declare(&lines->items[line], mark, length))
				continue;
			have_moved |= *other && strcmp((*other)->name, mark->name) != 0;
			*other = mark;
		}
	}
	hwp_free((void *)by_distance);
	return have_moved;
}

int hwp_source_fits(const struct hwp_source_lines *lines, const struct hwp_source_marks *marks)
{
	int rc;

	for (size_t i = 0; i < marks->count; i++)
		if (!marks->items[i].name && !code_fits(lines, marks, &marks->items[i]))
			return 0;
	rc = have_names_moved(lines, marks);
	return rc < 0 ? rc : !rc;
}
