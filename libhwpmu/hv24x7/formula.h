/* The catalog's formulas. */
#ifndef HWP_HV24X7_FORMULA_H
#define HWP_HV24X7_FORMULA_H

#include "hv24x7/catalog.h"
#include "metric/formula.h"

/* `text` is a formula's name or an expression. Free `out` after a failure too. */
int hwp_24x7_compile(const struct hwpmu_24x7_catalog *catalog, const char *text,
		     struct hwp_formula *out, struct hwpmu_error *err);

/* 0, or -ENOENT with the name of every input that is NaN. */
int hwp_24x7_check_inputs(const struct hwp_formula *program, const double *inputs,
			  const char *formula, struct hwpmu_error *err);

#endif
