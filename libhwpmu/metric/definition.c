#include "metric/definition.h"

#include <string.h>

#include "core/parse.h"
#include "diagnose/unit.h"
#include "event/syntax.h"
#include "hardware/host.h"

/* NOLINTNEXTLINE(misc-no-recursion): the table's terms nest three deep */
static void write_out(uint32_t traits, const char *formula, struct hwp_text *text)
{
	while (*formula) {
		size_t length = HWP_MAX(hwp_length_before(formula, " (),"), 1);
		char word[sizeof(((struct hwp_input *)0)->name)];
		const char *term;

		hwp_copy_string(word, HWP_MIN(sizeof(word), length + 1), formula);
		formula += length;
		term = hwp_metric_formula(traits, word);
		if (!term) {
			hwp_text_puts(text, word);
		} else if (strchr(term, ' ')) {
			hwp_text_puts(text, "(");
			write_out(traits, term, text);
			hwp_text_puts(text, ")");
		} else {
			write_out(traits, term, text);
		}
	}
}

static int bind_inputs(struct hwp_variant *variant, struct hwpmu_error *err)
{
	struct hwp_formula *formula = &variant->formula;

	for (size_t i = 0; i < formula->inputs.count;) {
		const char *name = formula->inputs.items[i];
		const struct hwp_input *input = hwp_metric_input(variant->core->traits, name);

		if (strcmp(name, "seconds") == 0)
			hwp_formula_replace_input(formula, i,
						  (struct hwp_step){ HWP_PUSH_SECONDS });
		else if (input && i < HWP_MAX_METRIC_INPUTS)
			variant->inputs[i++] = input;
		else
			return hwp_fail_data(err, "the table of metrics has no place for %s", name);
	}
	return 0;
}

static int define_variant(struct hwp_variant *variant, const char *formula, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };
	int rc;

	write_out(variant->core->traits, formula, &text);
	rc = hwp_text_finish(&text, &variant->text, err);
	if (rc == 0)
		rc = hwp_formula_compile(variant->text, NULL, NULL, &variant->formula, err);
	return rc < 0 ? rc : bind_inputs(variant, err);
}

HWP_NOINLINE static int refuse_undefined(const struct hwp_cores *cores, const struct hwp_core *core,
					 struct hwpmu_error *err)
{
	struct hwpmu_error no_pmu;
	bool lacks_pmu = !core->pmu[0] &&
			 hwp_diagnose_missing(cores->ctx, HWP_UNIT_CORE, &no_pmu) == -ENODEV;

	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "no events that give it are known for this CPU (%s%s%s)%s%.200s",
		      cores->cpu_name, cores->count > 1 ? ", on " : "",
		      cores->count > 1 ? core->pmu : "", lacks_pmu ? "; besides, " : "",
		      lacks_pmu ? no_pmu.message : "");
	hwp_remedy(err, HWP_TERM_METRIC_LIST " lists the metrics that it has");
	return -EOPNOTSUPP;
}

int hwp_metric_define(const struct hwp_cores *cores, const struct hwp_metric_name *name,
		      struct hwp_definition *out, struct hwpmu_error *err)
{
	*out = (struct hwp_definition){ .name = name };
	while (out->count < cores->count && !out->is_shared) {
		const struct hwp_core *core = &cores->items[out->count];
		struct hwp_variant *variant = &out->variants[out->count++];
		const char *formula = hwp_metric_formula(core->traits, name->name);
		int rc;

		variant->core = core;
		rc = formula ? define_variant(variant, formula, err)
			     : refuse_undefined(cores, core, err);
		if (rc < 0)
			return rc;
		for (size_t i = 0; i < variant->formula.inputs.count; i++)
			out->is_estimate |= variant->inputs[i]->is_rough;
		out->is_shared = variant->inputs[0] && variant->inputs[0]->pmu[0];
	}
	return 0;
}

void hwp_definition_free(struct hwp_definition *definition)
{
	for (size_t i = 0; i < definition->count; i++) {
		hwp_free(definition->variants[i].text);
		hwp_formula_free(&definition->variants[i].formula);
	}
	definition->count = 0;
}

static bool is_config(const struct hwp_input *input)
{
	return hwp_starts_with(input->spelling, "0x");
}

static bool is_generic(const struct hwp_input *input)
{
	struct hwp_attr unused;

	return hwp_generic_find(input->spelling, &unused);
}

static int refuse_unlisted(const struct hwp_pmu *pmu, const struct hwp_input *input,
			   struct hwpmu_error *err)
{
	hwp_error_set(
		err, -ENODEV, HWPMU_REASON_UNSUPPORTED,
		"the PMU %s has no event %s: the hardware lacks it, a hypervisor hides it, or "
		"the kernel is too old",
		pmu->name, input->spelling);
	hwp_remedy(err, HWP_TERM_METRIC_LIST " tells which metrics are available");
	return -ENODEV;
}

static int add_on_pmu(const struct hwpmu_context *ctx, const char *name,
		      const struct hwp_input *input, struct hwp_events *out,
		      struct hwpmu_error *err)
{
	struct hwp_event event;
	struct hwp_pmu pmu;
	char terms[256];
	uint64_t config;
	int rc = hwp_pmu_open(ctx, name, &pmu, err);

	if (rc < 0)
		return rc;
	hwp_pmu_event(&pmu, "", &event);
	if (is_config(input) && hwp_parse_u64(input->spelling, 16, &config)) {
		event.attr.config = config;
	} else {
		rc = hwp_pmu_read(&pmu, "events", input->spelling, terms, sizeof(terms), err);
		if (rc <= 0)
			return rc < 0 ? rc : refuse_unlisted(&pmu, input, err);
		rc = hwp_pmu_apply(&pmu, input->spelling, &event, err);
	}
	return rc < 0 || HWP_PUSH(out, event) ? HWP_MIN(rc, 0) : hwp_fail_memory(err);
}

static int add_generic(const struct hwpmu_context *ctx, const struct hwp_core *core,
		       const struct hwp_input *input, struct hwp_events *out,
		       struct hwpmu_error *err)
{
	size_t first = out->count, kept = first;
	int rc = hwp_event_resolve(ctx, input->spelling, NULL, out, err);

	for (size_t i = first; i < out->count; i++)
		if (kept == first && (!core->pmu[0] || strcmp(out->items[i].pmu, core->pmu) == 0))
			out->items[kept++] = out->items[i];
	out->count = kept;
	if (rc == 0 && kept == first)
		return hwp_fail(err, -ENODEV, HWPMU_REASON_CHANGED, "the PMU %s has gone",
				core->pmu);
	return rc;
}

HWP_NOINLINE static int refuse_missing_pmu(const struct hwpmu_context *ctx, const char *pmu,
					   struct hwpmu_error *err)
{
	struct hwp_host host;
	int rc = hwp_host_read(ctx, &host, err);

	if (rc < 0)
		return rc;
	if (host.is_guest) {
		hwp_error_set(err, -ENODEV, HWPMU_REASON_HYPERVISOR,
			      "the hypervisor hides the PMU %s from this guest", pmu);
		hwp_remedy(err, "measure on the host");
	} else {
		hwp_error_set(err, -ENODEV, HWPMU_REASON_MODULE_MISSING,
			      "the kernel shows no PMU %s", pmu);
		hwp_remedy(
			err,
			"load its driver (modprobe %s), or use a kernel that is newer than the CPU",
			hwp_metric_driver(pmu));
	}
	return -ENODEV;
}

static int add_shared(const struct hwpmu_context *ctx, const struct hwp_input *input,
		      struct hwp_events *out, struct hwpmu_error *err)
{
	struct hwp_names pmus = { 0 };
	int rc = hwp_pmu_instances(ctx, input->pmu, &pmus, err);

	if (rc == 0 && !pmus.count)
		rc = refuse_missing_pmu(ctx, input->pmu, err);
	for (size_t i = 0; rc == 0 && i < pmus.count; i++)
		rc = add_on_pmu(ctx, pmus.items[i], input, out, err);
	hwp_names_free(&pmus);
	return rc;
}

int hwp_input_resolve(const struct hwp_cores *cores, const struct hwp_core *core,
		      const struct hwp_input *input, struct hwp_events *out,
		      struct hwpmu_error *err)
{
	if (input->pmu[0])
		return add_shared(cores->ctx, input, out, err);
	/* A container may lack sysfs, and yet count. */
	if (is_generic(input))
		return add_generic(cores->ctx, core, input, out, err);
	if (!core->pmu[0])
		return hwp_diagnose_missing(cores->ctx, HWP_UNIT_CORE, err);
	return add_on_pmu(cores->ctx, core->pmu, input, out, err);
}

void hwp_input_print(const struct hwp_core *core, bool is_hybrid, const struct hwp_input *input,
		     struct hwp_text *text)
{
	const char *pmu = input->pmu[0] ? input->pmu : core->pmu;

	if (is_config(input) && !is_hybrid && !input->pmu[0])
		hwp_text_printf(text, "r%s/name=%s/", input->spelling + strlen("0x"), input->name);
	else if (is_config(input))
		hwp_text_printf(text, "%s/config=%s,name=%s/", pmu, input->spelling, input->name);
	else if (is_generic(input) || !*pmu)
		hwp_text_puts(text, input->spelling);
	else if (strcmp(input->spelling, input->name) == 0)
		hwp_text_printf(text, "%s/%s/", pmu, input->spelling);
	else
		hwp_text_printf(text, "%s/%s,name=%s/", pmu, input->spelling, input->name);
}
