/* Formulas over named inputs, compiled to steps on a stack. */
#ifndef HWP_METRIC_FORMULA_H
#define HWP_METRIC_FORMULA_H

#include "core/array.h"
#include "core/error.h"

/* These count what other formulas bring in, too. */
#define HWP_FORMULA_MAX_STEPS 512
#define HWP_FORMULA_MAX_INPUTS 64
/* Of brackets, signs and formulas inside each other. */
#define HWP_FORMULA_MAX_NESTING 32

enum hwp_operation {
	HWP_PUSH_NUMBER,
	HWP_PUSH_INPUT,
	HWP_PUSH_SECONDS,
	HWP_ADD,
	HWP_SUBTRACT,
	HWP_MULTIPLY,
	HWP_DIVIDE,
	HWP_MODULO,
	HWP_FLOOR_DIVIDE,
	HWP_POWER,
	HWP_GREATER,
	HWP_SQUARE_ROOT,
	HWP_NEGATE,
	HWP_SWAP,
	HWP_ROTATE,
	HWP_DUPLICATE,
};

struct hwp_step {
	enum hwp_operation operation;
	uint32_t argument; /* which input to push, or how many values to rotate */
	double number;
};

/* A zeroed one is empty. Compiling has made sure that no step lacks an operand. */
struct hwp_formula {
	HWP_ARRAY(struct hwp_step) steps;
	HWP_ARRAY(char *) inputs; /* the names that are not formulas, each once, as they come */
};

/* Gives the formula that a name stands for, or NULL if the name is an input. */
typedef const char *hwp_formula_lookup(const void *user, const char *name);

/*
 * Takes + - * /, brackets and max(A, B), or IBM's postfix. A name has letters, digits, '_' and '.'.
 * `lookup` is optional. Free the formula after a failure too.
 */
int hwp_formula_compile(const char *text, hwp_formula_lookup *lookup, const void *user,
			struct hwp_formula *out, struct hwpmu_error *err);
void hwp_formula_free(struct hwp_formula *formula);

/* Puts a number, or the seconds, in the place of an input. The later inputs move down by one. */
void hwp_formula_replace_input(struct hwp_formula *formula, size_t input, struct hwp_step step);

/* `inputs` go with the formula's names. NaN if any step has no finite result. */
double hwp_formula_run(const struct hwp_formula *formula, const double *inputs, double seconds);
/* For a formula that ends in a division and needs no seconds: gives the dividend and the divisor.
 */
void hwp_formula_run_to_fraction(const struct hwp_formula *formula, const double *inputs,
				 double out[2]);

#endif
