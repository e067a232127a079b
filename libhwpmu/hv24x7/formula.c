#include "hv24x7/formula.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/parse.h"

/* A formula may have the name of the event that it scales. */
static const char *look_up(const void *catalog, const char *name)
{
	const struct hwpmu_24x7_formula *formula = hwp_24x7_find_formula(catalog, name);

	return formula && !hwp_24x7_find_event(catalog, name) ? formula->expression : NULL;
}

int hwp_24x7_compile(const struct hwpmu_24x7_catalog *catalog, const char *text,
		     struct hwp_formula *out, struct hwpmu_error *err)
{
	const struct hwpmu_24x7_formula *formula = hwp_24x7_find_formula(catalog, text);

	return hwp_formula_compile(formula ? formula->expression : text, look_up, catalog, out,
				   err);
}

int hwp_24x7_check_inputs(const struct hwp_formula *program, const double *inputs,
			  const char *formula, struct hwpmu_error *err)
{
	char missing[sizeof(err->message) / 2] = "";

	for (size_t i = 0; i < program->inputs.count; i++) {
		size_t used = strlen(missing);

		if (isnan(inputs[i]))
			snprintf(missing + used, sizeof(missing) - used, "%s%s", used ? ", " : "",
				 program->inputs.items[i]);
	}
	if (!missing[0])
		return 0;
	return hwp_fail(err, -ENOENT, HWPMU_REASON_NOT_FOUND,
			"the formula '%.200s' has no value for %s", formula, missing);
}

static double given_value(const char *name, const char *const *names, const double *values,
			  size_t count)
{
	double found = NAN;

	for (size_t i = 0; i < count; i++) {
		if (names[i] && strcmp(names[i], name) == 0)
			return values[i];
		if (names[i] && hwp_equal_nocase(names[i], name))
			found = values[i];
	}
	return found;
}

/* A misspelt formula reads as an expression of one unknown input. */
static void advise(const struct hwpmu_24x7_catalog *catalog, const struct hwp_formula *program,
		   struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = program->inputs.items[0] };

	for (size_t i = 0; program->steps.count == 1 && i < catalog->formulas.count; i++)
		hwp_suggest_offer(&suggest, catalog->formulas.items[i].name);
	if (!hwp_suggest_remedy(&suggest, err))
		hwp_remedy(err, "give a value for each; the catalog itself defines no constants");
}

static int evaluate(const struct hwpmu_24x7_catalog *catalog, const struct hwp_formula *program,
		    const char *formula, const double *inputs, double *out, struct hwpmu_error *err)
{
	int rc = hwp_24x7_check_inputs(program, inputs, formula, err);

	if (rc < 0) {
		advise(catalog, program, err);
		return rc;
	}
	*out = hwp_formula_run(program, inputs, NAN);
	if (isnan(*out))
		return hwp_fail(
			err, -EDOM, HWPMU_REASON_EMPTY,
			"the formula '%.200s' has no result for these inputs: it divides by "
			"zero, overflows or takes a negative number's root",
			formula);
	return 0;
}

int hwpmu_24x7_catalog_evaluate(const struct hwpmu_24x7_catalog *catalog, const char *formula,
				const char *const *names, const double *values, size_t count,
				double *out, struct hwpmu_error *err)
{
	struct hwp_formula program = { 0 };
	double inputs[HWP_FORMULA_MAX_INPUTS] = { 0 };
	int rc;

	if (out)
		*out = NAN;
	if (!catalog || !formula || !out || (count && (!names || !values)))
		return hwp_fail_input(err,
				      "evaluating needs a catalog, a formula, its inputs and out");

	rc = hwp_24x7_compile(catalog, formula, &program, err);
	for (size_t i = 0; i < program.inputs.count; i++)
		inputs[i] = given_value(program.inputs.items[i], names, values, count);
	if (rc == 0)
		rc = evaluate(catalog, &program, formula, inputs, out, err);
	hwp_formula_free(&program);
	return rc;
}
