/* Evaluating compiled formulas. */
#include <math.h>
#include <string.h>

#include "metric/formula.h"

struct stack {
	double values[HWP_FORMULA_MAX_STEPS];
	size_t depth;
};

static void push(struct stack *stack, double value)
{
	stack->values[stack->depth++] = value;
}

static double pop(struct stack *stack)
{
	return stack->values[--stack->depth];
}

/* As in IBM's description, x is the top of the stack and y the value below it. */
static double combine(enum hwp_operation operation, double y, double x)
{
	switch (operation) {
	case HWP_ADD:
		return y + x;
	case HWP_SUBTRACT:
		return y - x;
	case HWP_MULTIPLY:
		return y * x;
	case HWP_POWER:
		return pow(x, y);
	case HWP_GREATER:
		return HWP_MAX(x, y);
	default:
		break;
	}
	/* The host may have made a division by zero trap. */
	if (x == 0)
		return NAN;
	if (operation == HWP_MODULO)
		return fmod(y, x);
	return operation == HWP_FLOOR_DIVIDE ? floor(y / x) : y / x;
}

/* Moves the top value to below the `count` - 1 under it. */
static void rotate(struct stack *stack, size_t count)
{
	double *lowest = &stack->values[stack->depth - count];
	double top = stack->values[stack->depth - 1];

	memmove(lowest + 1, lowest, (count - 1) * sizeof(*lowest));
	*lowest = top;
}

static void run_step(struct stack *stack, const struct hwp_step *step, const double *inputs,
		     double seconds)
{
	double x;

	switch (step->operation) {
	case HWP_PUSH_NUMBER:
		push(stack, step->number);
		break;
	case HWP_PUSH_INPUT:
		push(stack, inputs[step->argument]);
		break;
	case HWP_PUSH_SECONDS:
		push(stack, seconds);
		break;
	case HWP_SQUARE_ROOT:
		x = pop(stack);
		push(stack, x < 0 ? NAN : sqrt(x));
		break;
	case HWP_NEGATE:
		push(stack, -pop(stack));
		break;
	case HWP_SWAP:
		rotate(stack, 2);
		break;
	case HWP_ROTATE:
		rotate(stack, step->argument);
		break;
	case HWP_DUPLICATE:
		push(stack, stack->values[stack->depth - 1]);
		break;
	default:
		x = pop(stack);
		push(stack, combine(step->operation, pop(stack), x));
	}
}

/* False if a step has no finite result. */
static bool run_steps(struct stack *stack, const struct hwp_step *steps, size_t count,
		      const double *inputs, double seconds)
{
	for (size_t i = 0; i < count; i++) {
		run_step(stack, &steps[i], inputs, seconds);
		if (!isfinite(stack->values[stack->depth - 1]))
			return false;
	}
	return true;
}

double hwp_formula_run(const struct hwp_formula *formula, const double *inputs, double seconds)
{
	struct stack stack = { 0 };

	return run_steps(&stack, formula->steps.items, formula->steps.count, inputs, seconds)
		       ? stack.values[0]
		       : NAN;
}

void hwp_formula_run_to_fraction(const struct hwp_formula *formula, const double *inputs,
				 double out[2])
{
	struct stack stack = { 0 };
	bool is_finite =
		run_steps(&stack, formula->steps.items, formula->steps.count - 1, inputs, NAN);

	out[0] = is_finite ? stack.values[0] : NAN;
	out[1] = is_finite ? stack.values[1] : NAN;
}
