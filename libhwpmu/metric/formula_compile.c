/* IBM documents 24x7's formulas as postfix, and all published ones are infix. Both are read. */
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "metric/formula.h"

#define NAME_SIZE 296

struct compiler {
	hwp_formula_lookup *lookup;
	const void *user;
	struct hwp_formula *formula;
	struct hwpmu_error *err;
	const char *text;
	const char *at;
	unsigned nesting;
};

static const struct word {
	const char *text;
	enum hwp_operation operation;
	unsigned takes;
	unsigned leaves;
} words[] = {
	{ "+", HWP_ADD, 2, 1 },		{ "-", HWP_SUBTRACT, 2, 1 },
	{ "*", HWP_MULTIPLY, 2, 1 },	{ "/", HWP_DIVIDE, 2, 1 },
	{ "mod", HWP_MODULO, 2, 1 },	{ "rem", HWP_FLOOR_DIVIDE, 2, 1 },
	{ "x^y", HWP_POWER, 2, 1 },	{ "sqr", HWP_SQUARE_ROOT, 1, 1 },
	{ "swp", HWP_SWAP, 2, 2 },	{ "rot", HWP_ROTATE, 1, 1 },
	{ "dup", HWP_DUPLICATE, 1, 2 },
};

static int compile_text(const struct compiler *outer, const char *text);
static int compile_sum(struct compiler *compiler);

static int fail_syntax(const struct compiler *compiler, const char *what)
{
	return hwp_fail_input(compiler->err, "%s at character %td of the formula '%.300s'", what,
			      compiler->at - compiler->text + 1, compiler->text);
}

static int fail_nesting(const struct compiler *compiler)
{
	return hwp_fail_limit(compiler->err,
			      "the formula '%.300s' refers to itself, or is nested over %d deep",
			      compiler->text, HWP_FORMULA_MAX_NESTING);
}

static int emit(struct compiler *compiler, struct hwp_step step)
{
	if (compiler->formula->steps.count == HWP_FORMULA_MAX_STEPS)
		return hwp_fail_limit(compiler->err, "the formula has over %d steps",
				      HWP_FORMULA_MAX_STEPS);
	return HWP_PUSH(&compiler->formula->steps, step) ? 0 : hwp_fail_memory(compiler->err);
}

static int emit_input(struct compiler *compiler, const char *name)
{
	struct hwp_formula *formula = compiler->formula;
	uint32_t input = 0;

	while (input < formula->inputs.count && strcmp(formula->inputs.items[input], name) != 0)
		input++;
	if (input == HWP_FORMULA_MAX_INPUTS)
		return hwp_fail_limit(compiler->err, "the formula has over %d inputs",
				      HWP_FORMULA_MAX_INPUTS);
	if (input == formula->inputs.count) {
		char *copy = hwp_strdup(name);

		if (!copy || !HWP_PUSH(&formula->inputs, copy)) {
			hwp_free(copy);
			return hwp_fail_memory(compiler->err);
		}
	}
	return emit(compiler, (struct hwp_step){ HWP_PUSH_INPUT, input, 0 });
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
	return (hwp_lower(c) >= 'a' && hwp_lower(c) <= 'z') || c == '_' || (c & 0x80);
}

/* The language's own names hold a hyphen, which is otherwise a minus. A name may end in %. */
static size_t name_length(const char *text)
{
	size_t length = hwp_starts_with(text, "delta-") ? strlen("delta-") : 0;

	while ((is_letter(text[length]) || is_digit(text[length]) || text[length] == '.') &&
	       hwp_skip_space(text + length) == text + length)
		length++;
	return length + (text[length] == '%');
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than HWP_FORMULA_MAX_NESTING */
static int compile_name(struct compiler *compiler)
{
	size_t length = name_length(compiler->at);
	const char *text;
	char name[NAME_SIZE];

	if (length >= sizeof(name))
		return fail_syntax(compiler, "a name is too long");
	memcpy(name, compiler->at, length);
	name[length] = '\0';
	compiler->at += length;

	text = compiler->lookup ? compiler->lookup(compiler->user, name) : NULL;
	return text ? compile_text(compiler, text) : emit_input(compiler, name);
}

static int compile_operand(struct compiler *compiler)
{
	struct hwp_step step = { .operation = HWP_PUSH_NUMBER };

	if (is_letter(*compiler->at))
		return compile_name(compiler);
	if (!hwp_scan_double(&compiler->at, &step.number))
		return fail_syntax(compiler, "expected a name or a number");
	return emit(compiler, step);
}

/* Steps over the next character if it is one of `choices`, and returns it; else 0. */
static char accept(struct compiler *compiler, const char *choices)
{
	compiler->at = hwp_skip_space(compiler->at);
	if (!*compiler->at || !strchr(choices, *compiler->at))
		return 0;
	return *compiler->at++;
}

static int emit_operation(struct compiler *compiler, enum hwp_operation operation)
{
	return emit(compiler, (struct hwp_step){ .operation = operation });
}

static int compile_before(struct compiler *compiler, const char *end, const char *complaint)
{
	int rc = compile_sum(compiler);

	return rc < 0 || accept(compiler, end) ? rc : fail_syntax(compiler, complaint);
}

static int compile_bracket(struct compiler *compiler)
{
	return compile_before(compiler, ")", "expected an operator or ')'");
}

static int compile_max(struct compiler *compiler)
{
	int rc;

	compiler->at += strlen("max(");
	rc = compile_before(compiler, ",", "expected an operator or ','");
	if (rc == 0)
		rc = compile_bracket(compiler);
	return rc < 0 ? rc : emit_operation(compiler, HWP_GREATER);
}

static int compile_factor(struct compiler *compiler)
{
	char opening = accept(compiler, "(-");
	int rc;

	if (!opening && !hwp_starts_with(compiler->at, "max("))
		return compile_operand(compiler);
	if (++compiler->nesting > HWP_FORMULA_MAX_NESTING)
		return fail_nesting(compiler);
	if (opening == '-')
		rc = compile_factor(compiler);
	else
		rc = opening ? compile_bracket(compiler) : compile_max(compiler);
	compiler->nesting--;
	return rc == 0 && opening == '-' ? emit_operation(compiler, HWP_NEGATE) : rc;
}

static int compile_product(struct compiler *compiler)
{
	int rc = compile_factor(compiler);
	char sign;

	while (rc == 0 && (sign = accept(compiler, "*/"))) {
		rc = compile_factor(compiler);
		if (rc == 0)
			rc = emit_operation(compiler, sign == '*' ? HWP_MULTIPLY : HWP_DIVIDE);
	}
	return rc;
}

static int compile_sum(struct compiler *compiler)
{
	int rc = compile_product(compiler);
	char sign;

	while (rc == 0 && (sign = accept(compiler, "+-"))) {
		rc = compile_product(compiler);
		if (rc == 0)
			rc = emit_operation(compiler, sign == '+' ? HWP_ADD : HWP_SUBTRACT);
	}
	return rc;
}

static int compile_infix(struct compiler *compiler)
{
	int rc = compile_sum(compiler);

	if (rc == 0 && *compiler->at)
		return fail_syntax(compiler, "expected an operator");
	return rc;
}

static const char *word_end(const char *text)
{
	while (*text && hwp_skip_space(text) == text)
		text++;
	return text;
}

static const struct word *find_word(const char *text)
{
	size_t length = (size_t)(word_end(text) - text);

	for (size_t i = 0; i < HWP_LENGTH(words); i++)
		if (strlen(words[i].text) == length && memcmp(words[i].text, text, length) == 0)
			return &words[i];
	return NULL;
}

/* `depth` is how many values this formula has on the stack. */
static int compile_postfix_word(struct compiler *compiler, uint32_t *depth)
{
	const struct word *word = find_word(compiler->at);
	const char *end = word_end(compiler->at);
	int rc;

	if (word) {
		if (*depth < word->takes)
			return fail_syntax(compiler, "an operator lacks an operand");
		*depth = *depth - word->takes + word->leaves;
		compiler->at = end;
		return emit(compiler, (struct hwp_step){ word->operation, *depth, 0 });
	}
	++*depth;
	rc = compile_operand(compiler);
	if (rc == 0 && compiler->at != end)
		return fail_syntax(compiler, "expected a space");
	return rc;
}

static int compile_postfix(struct compiler *compiler)
{
	uint32_t depth = 0;

	while (*(compiler->at = hwp_skip_space(compiler->at))) {
		int rc = compile_postfix_word(compiler, &depth);

		if (rc < 0)
			return rc;
	}
	return depth == 1 ? 0 : fail_syntax(compiler, "operands are left over");
}

/* No infix formula ends in an operator, and every postfix one but a lone operand does. */
static bool is_postfix(const char *text)
{
	const char *last = text;

	for (text = hwp_skip_space(text); *text; text = hwp_skip_space(word_end(text)))
		last = text;
	return find_word(last) != NULL;
}

static int compile_text(const struct compiler *outer, const char *text)
{
	struct compiler compiler = *outer;

	compiler.text = compiler.at = text;
	if (++compiler.nesting > HWP_FORMULA_MAX_NESTING)
		return fail_nesting(&compiler);
	return is_postfix(text) ? compile_postfix(&compiler) : compile_infix(&compiler);
}
/* NOLINTEND(misc-no-recursion) */

int hwp_formula_compile(const char *text, hwp_formula_lookup *lookup, const void *user,
			struct hwp_formula *out, struct hwpmu_error *err)
{
	struct compiler compiler = { .lookup = lookup, .user = user, .formula = out, .err = err };

	return compile_text(&compiler, text);
}

void hwp_formula_replace_input(struct hwp_formula *formula, size_t input, struct hwp_step step)
{
	char **name = &formula->inputs.items[input];

	for (size_t i = 0; i < formula->steps.count; i++) {
		struct hwp_step *old = &formula->steps.items[i];

		if (old->operation == HWP_PUSH_INPUT && old->argument == input)
			*old = step;
		else if (old->operation == HWP_PUSH_INPUT && old->argument > input)
			old->argument--;
	}
	hwp_free(*name);
	memmove(name, name + 1, (--formula->inputs.count - input) * sizeof(*name));
}

void hwp_formula_free(struct hwp_formula *formula)
{
	for (size_t i = 0; i < formula->inputs.count; i++)
		hwp_free(formula->inputs.items[i]);
	HWP_ARRAY_FREE(&formula->inputs);
	HWP_ARRAY_FREE(&formula->steps);
}
