/* The values of metrics, from those of their inputs. */
#include <math.h>

#include "counter/sum.h"

/* The inputs of one recipe, as far as they have been taken in. */
struct inputs {
	double numbers[HWP_FORMULA_MAX_INPUTS];
	double seconds;
	bool are_idle; /* all zero */
};

/* What the inputs of a metric have in common. */
struct worst {
	struct hwpmu_value value;
	bool lacks_input;
};

static struct worst no_inputs_yet(const struct hwp_total *total)
{
	return (struct worst){
		.value = { .coverage = 1, .scope = total->scope, .unit = total->unit }
	};
}

/* Exact, estimated and partial are numbered from better to worse. */
static void take_input(struct inputs *inputs, size_t index, const struct hwpmu_value *value,
		       struct worst *worst)
{
	inputs->numbers[index] = value->value;
	inputs->are_idle = (inputs->are_idle || index == 0) && value->value == 0;
	worst->lacks_input |= value->status == HWPMU_STATUS_NOT_MEASURED;
	worst->value.status = HWP_MAX(worst->value.status, value->status);
	worst->value.coverage = HWP_MIN(worst->value.coverage, value->coverage);
	worst->value.flags |= value->flags;
}

static struct hwpmu_value conclude(const struct hwp_total *total, enum hwp_since since,
				   const struct worst *worst, double number, double seconds)
{
	struct hwpmu_value value = worst->value;

	value.value = worst->lacks_input ? NAN : number;
	if (!total->is_level && value.value >= 0)
		value.count = hwp_round_to_count(value.value);
	if (!total->is_level && since == HWP_SINCE_READING) {
		value.value /= seconds;
		value.unit = total->rate_unit;
	}
	if (total->is_estimate && value.status == HWPMU_STATUS_EXACT)
		value.status = HWPMU_STATUS_ESTIMATED;
	if (!isfinite(value.value)) {
		value.value = NAN;
		value.status = HWPMU_STATUS_NOT_MEASURED;
	}
	return value;
}

static const struct hwp_member *find_member(const struct hwpmu_counters *counters,
					    const struct hwp_recipe *recipe, size_t input,
					    size_t part)
{
	const struct hwp_part *within = &counters->parts.items[part];

	for (size_t i = within->first_member; i < within->end_member; i++) {
		const struct hwp_member *member = &counters->members.items[i];

		if (member->part == part && member->total == (size_t)recipe->inputs[input] &&
		    hwp_member_is_on(member, recipe->core_kind))
			return member;
	}
	return NULL;
}

static bool apply_to_part(const struct hwpmu_counters *counters, const struct hwp_total *total,
			  const struct hwp_recipe *recipe, size_t part, enum hwp_since since,
			  struct hwpmu_value *out)
{
	struct worst worst = no_inputs_yet(total);
	struct inputs inputs = { 0 };

	for (size_t i = 0; i < recipe->input_count; i++) {
		const struct hwp_member *member = find_member(counters, recipe, i, part);

		if (!member)
			return false;
		take_input(&inputs, i, &member->values[since], &worst);
		inputs.seconds =
			HWP_MAX(inputs.seconds, hwp_member_seconds(counters, member, since));
	}
	*out = conclude(total, since, &worst,
			hwp_formula_run(&recipe->formula, inputs.numbers, inputs.seconds),
			inputs.seconds);
	out->scope = counters->parts.items[part].scope;
	return true;
}

bool hwp_metric_of_part(const struct hwpmu_counters *counters, const struct hwp_total *total,
			size_t part, enum hwp_since since, struct hwpmu_value *out)
{
	for (const struct hwp_recipe *recipe = total->recipe; recipe; recipe = recipe->next)
		if (apply_to_part(counters, total, recipe, part, since, out))
			return true;
	return false;
}

static struct hwpmu_value add_parts(const struct hwpmu_counters *counters,
				    const struct hwp_total *total, enum hwp_since since)
{
	struct hwp_sum sum = { .value.flags = counters->misses_parts ? HWPMU_VALUE_MISSES_TASKS : 0,
			       .lacks_part = counters->misses_parts };
	struct hwpmu_value value;

	for (size_t part = 0; part < counters->parts.count; part++)
		if (hwp_metric_of_part(counters, total, part, since, &value))
			hwp_sum_add(&sum, &value, 1);
	return hwp_sum_finish(&sum, total);
}

/* False if the target has no core of the recipe's kind. */
static bool take_totals(const struct hwpmu_counters *counters, const struct hwp_recipe *recipe,
			enum hwp_since since, struct inputs *inputs, struct worst *worst)
{
	const struct hwp_member *members = counters->members.items;

	for (size_t i = 0; i < recipe->input_count; i++) {
		const struct hwp_total *input = &counters->totals.items[recipe->inputs[i]];
		struct hwpmu_value value =
			hwp_sum_of_members(counters, input, recipe->core_kind, since);
		bool is_there = input->refusal;

		for (size_t at = input->first; at != HWP_NO_MEMBER; at = members[at].next) {
			if (!hwp_member_is_on(&members[at], recipe->core_kind))
				continue;
			inputs->seconds = HWP_MAX(
				inputs->seconds, hwp_member_seconds(counters, &members[at], since));
			is_there = true;
		}
		if (!is_there)
			return false;
		take_input(inputs, i, &value, worst);
	}
	return true;
}

static struct hwpmu_value apply_to_totals(const struct hwpmu_counters *counters,
					  const struct hwp_total *total, enum hwp_since since)
{
	struct worst worst = no_inputs_yet(total);
	struct inputs inputs = { 0 };

	worst.lacks_input |= !take_totals(counters, total->recipe, since, &inputs, &worst);
	return conclude(total, since, &worst,
			hwp_formula_run(&total->recipe->formula, inputs.numbers, inputs.seconds),
			inputs.seconds);
}

/* On a hybrid CPU: the sum of the formulas' dividends over the sum of their divisors. */
static struct hwpmu_value blend_cores(const struct hwpmu_counters *counters,
				      const struct hwp_total *total, enum hwp_since since)
{
	struct worst worst = no_inputs_yet(total);
	double dividend = 0, divisor = 0;

	for (const struct hwp_recipe *recipe = total->recipe; recipe; recipe = recipe->next) {
		struct inputs inputs = { 0 };
		double fraction[2];

		if (!take_totals(counters, recipe, since, &inputs, &worst) || inputs.are_idle)
			continue;
		hwp_formula_run_to_fraction(&recipe->formula, inputs.numbers, fraction);
		dividend += fraction[0];
		divisor += fraction[1];
	}
	return conclude(total, since, &worst, divisor > 0 ? dividend / divisor : NAN, 0);
}

struct hwpmu_value hwp_metric_of_whole(const struct hwpmu_counters *counters,
				       const struct hwp_total *total, enum hwp_since since)
{
	if (total->adds_up)
		return add_parts(counters, total, since);
	return total->recipe->next ? blend_cores(counters, total, since)
				   : apply_to_totals(counters, total, since);
}
