/* Listing the metrics. */
#include <hwpmu/metric.h>

#include <string.h>

#include "metric/definition.h"

static void print_formula(const struct hwp_definition *definition, struct hwp_text *text)
{
	const struct hwp_variant *variants = definition->variants;
	bool differ = false;

	for (size_t i = 1; i < definition->count; i++)
		differ |= strcmp(variants[i].text, variants[0].text) != 0;
	if (!differ)
		hwp_text_puts(text, variants[0].text);
	for (size_t i = 0; differ && i < definition->count; i++)
		hwp_text_printf(text, "%s%s: %s", i ? "; " : "", variants[i].core->pmu,
				variants[i].text);
}

static bool has_item(const char *list, const char *item)
{
	size_t length = strlen(item);

	for (const char *at = list; at && (at = strstr(at, item)); at++)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ','))
			return true;
	return false;
}

static void print_events(const struct hwp_variant *variant, bool is_hybrid, struct hwp_text *text)
{
	for (size_t i = 0; i < variant->formula.inputs.count; i++) {
		struct hwp_text event = { 0 };

		hwp_input_print(variant->core, is_hybrid, variant->inputs[i], &event);
		text->failed |= event.failed;
		if (!text->failed && !has_item(text->data, event.data))
			hwp_text_printf(text, "%s%s", text->length ? ", " : "", event.data);
		hwp_text_free(&event);
	}
}

/* 1 if the machine shows every input. */
static int is_available(const struct hwp_cores *cores, const struct hwp_definition *definition,
			struct hwpmu_error *err)
{
	struct hwp_events events = { 0 };
	struct hwpmu_error failure;
	int rc = 0;

	for (size_t i = 0; i < definition->count; i++) {
		const struct hwp_variant *variant = &definition->variants[i];

		for (size_t at = 0; rc == 0 && at < variant->formula.inputs.count; at++)
			rc = hwp_input_resolve(cores, variant->core, variant->inputs[at], &events,
					       &failure);
	}
	HWP_ARRAY_FREE(&events);
	if (rc < 0)
		return hwp_metric_is_lacking(rc) ? 0 : hwp_error_copy(err, &failure);
	return definition->is_shared || cores->items[0].pmu[0];
}

/* Returns 1 if the callback asks to stop. */
static int give(const struct hwp_cores *cores, const struct hwp_definition *definition,
		hwpmu_metric_fn fn, void *user, struct hwpmu_error *err)
{
	struct hwp_text formula = { 0 }, events = { 0 };
	int rc = is_available(cores, definition, err);

	print_formula(definition, &formula);
	for (size_t i = 0; i < definition->count; i++)
		print_events(&definition->variants[i], definition->count > 1, &events);
	if (rc >= 0 && (formula.failed || events.failed))
		rc = hwp_fail_memory(err);
	if (rc >= 0) {
		const struct hwpmu_metric metric = {
			.name = definition->name->name,
			.unit = definition->name->unit,
			.description = definition->name->description,
			.formula = formula.data,
			.events = events.data,
			.flags = (rc ? HWPMU_METRIC_AVAILABLE : 0) |
				 (definition->is_shared ? HWPMU_METRIC_SHARED : 0) |
				 (definition->name->is_topdown ? HWPMU_METRIC_TOPDOWN : 0),
		};

		rc = fn(&metric, user) != 0;
	}
	hwp_text_free(&formula);
	hwp_text_free(&events);
	return rc;
}

int hwpmu_metric_iter(struct hwpmu_context *ctx, hwpmu_metric_fn fn, void *user,
		      struct hwpmu_error *err)
{
	const struct hwp_metric_name *name;
	struct hwp_cores cores;
	int rc, given = 0;

	if (!fn)
		return hwp_fail_input(err, "the callback is NULL");
	rc = hwp_cores_read(ctx, &cores, err);
	for (size_t i = 0; rc == 0 && (name = hwp_metric_name_at(i)); i++) {
		struct hwp_definition definition;
		struct hwpmu_error failure;

		rc = hwp_metric_define(&cores, name, &definition, &failure);
		given += rc == 0;
		if (rc == 0)
			rc = give(&cores, &definition, fn, user, err);
		else
			rc = hwp_metric_is_lacking(rc) ? 0 : hwp_error_copy(err, &failure);
		hwp_definition_free(&definition);
	}
	return rc < 0 ? rc : given;
}
