/* Opening events and metrics on IOMMUs. */
#include <stdio.h>
#include <string.h>

#include "core/opts.h"
#include "core/parse.h"
#include "counter/counters.h"
#include "iommu/iommu.h"

#define MAX_VALUES 128
#define NAME_SIZE 64

struct name {
	char text[NAME_SIZE];
	bool awaits_opening; /* an event, and no metric */
};

struct opener {
	struct hwpmu_counters *counters;
	struct hwp_iommus iommus;
	struct hwp_iommu_filter filter;
	enum hwpmu_scope scope, part_scope;
	HWP_ARRAY(struct name) names; /* of the values, in order */
};

static int index_of(const struct opener *opener, const char *name)
{
	for (size_t i = 0; i < opener->names.count; i++)
		if (hwp_equal_nocase(opener->names.items[i].text, name))
			return (int)i;
	return -1;
}

static int add_name(struct opener *opener, const char *text, struct hwpmu_error *err)
{
	struct name name = { 0 };

	if (!hwp_copy_string(name.text, sizeof(name.text), text) ||
	    opener->names.count == MAX_VALUES)
		return hwp_fail_limit(err, "a list has at most %d IOMMU events, of %d bytes each",
				      MAX_VALUES, NAME_SIZE - 1);
	return HWP_PUSH(&opener->names, name) ? 0 : hwp_fail_memory(err);
}

static int list_named(struct opener *opener, const char *events, struct hwpmu_error *err)
{
	char *copy = hwp_strdup(events), *rest = copy;
	int rc = copy ? 0 : hwp_fail_memory(err);

	for (char *name; rc == 0 && (name = strsep(&rest, ","));) {
		name = hwp_trim(name);
		if (!*name)
			rc = hwp_fail_input(err, "an event is missing in '%s'", events);
		else if (index_of(opener, name) >= 0)
			rc = hwp_fail_input(err, "%s is named twice", name);
		else
			rc = add_name(opener, name, err);
	}
	hwp_free(copy);
	return rc;
}

/* 1 if every unit has the event, else 0. */
static int all_have(const struct opener *opener, const char *name, struct hwpmu_error *err)
{
	char definition[256];
	int rc = 1;

	for (size_t i = 0; rc > 0 && i < opener->iommus.count; i++)
		rc = hwp_pmu_read(&opener->iommus.items[i], "events", name, definition,
				  sizeof(definition), err);
	return rc;
}

static int list_if_countable(struct opener *opener, const char *name, struct hwpmu_error *err)
{
	const struct hwp_iommu_vendor *vendor = opener->iommus.vendor;
	const struct hwp_iommu_metric *metric = hwp_iommu_metric_find(vendor, name);
	struct hwp_formula formula = { 0 };
	int rc = metric ? hwp_iommu_metric_compile(vendor, metric, &formula, err)
			: all_have(opener, name, err);

	if (metric && rc == 0)
		rc = 1;
	for (size_t i = 0; rc > 0 && i < formula.inputs.count; i++)
		rc = all_have(opener, formula.inputs.items[i], err);
	hwp_formula_free(&formula);
	return rc > 0 ? add_name(opener, name, err) : rc;
}

/* Intel's IOMMUs each say which events they have. */
static int list_defaults(struct opener *opener, struct hwpmu_error *err)
{
	const char *const names[] = { opener->iommus.vendor->requests, "tlb_miss_rate",
				      "dte_miss_rate" };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < HWP_LENGTH(names); i++)
		rc = list_if_countable(opener, names[i], err);
	return rc < 0 || opener->names.count ? rc : add_name(opener, names[0], err);
}

static int refuse_event(const struct opener *opener, const struct hwp_pmu *pmu, const char *name,
			struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };

	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "%s has no event or metric '%s'",
		      pmu->name, name);
	hwp_pmu_offer(pmu, "events", &suggest);
	hwp_iommu_metric_offer(opener->iommus.vendor, &suggest);
	if (!hwp_suggest_remedy(&suggest, err))
		hwp_remedy(err, "its events are in " HWP_PMU_FOLDER "/%s/events", pmu->name);
	hwp_suggest_commas(name, err);
	return -ENOENT;
}

static int encode(const struct opener *opener, const struct hwp_pmu *pmu, const char *name,
		  struct hwp_event *out, struct hwpmu_error *err)
{
	char spelling[NAME_SIZE], definition[256];
	int rc;

	hwp_copy_string(spelling, sizeof(spelling), name);
	rc = hwp_pmu_find(pmu, "events", spelling, definition, sizeof(definition), err);
	if (rc <= 0)
		return rc < 0 ? rc : refuse_event(opener, pmu, name, err);
	hwp_pmu_event(pmu, spelling, out);
	rc = hwp_pmu_apply(pmu, spelling, out, err);
	return rc < 0 ? rc
		      : hwp_iommu_filter_apply(opener->iommus.vendor, &opener->filter, pmu,
					       &out->attr, err);
}

static int add_total(struct opener *opener, struct name *name, struct hwpmu_error *err)
{
	struct hwp_event event;
	int rc = encode(opener, opener->iommus.items, name->text, &event, err);

	name->awaits_opening = true;
	return rc < 0 ? rc : hwp_counters_add_total(opener->counters, &event, opener->scope, err);
}

/* The index of the event that must count together with this one, or -1. */
static int partner_of(const struct opener *opener, const char *name)
{
	const char *const *endings = opener->iommus.vendor->paired_endings;
	const char *ending = strrchr(name, '_');
	char partner[NAME_SIZE + 16];

	for (size_t i = 0; ending && endings[0] && i < 2; i++) {
		snprintf(partner, sizeof(partner), "%.*s%s", (int)(ending - name), name,
			 endings[!i]);
		if (hwp_equal_nocase(ending, endings[i]))
			return index_of(opener, partner);
	}
	return -1;
}

static int open_event(struct opener *opener, int index, size_t unit, bool joins_group,
		      struct hwpmu_error *err)
{
	struct name *name = &opener->names.items[index];
	struct hwp_event event;
	struct hwp_count count = { .event = &event,
				   .place.pid = -1,
				   .total = index,
				   .part = (int)unit,
				   .joins_group = joins_group };
	struct hwpmu_iommu iommu;
	int rc = encode(opener, &opener->iommus.items[unit], name->text, &event, err);

	hwp_iommu_describe(&opener->iommus.items[unit], &iommu);
	count.place.cpu = (int)iommu.cpu;
	name->awaits_opening = false;
	return rc < 0 ? rc : hwp_counters_add_event(opener->counters, &count, err);
}

/* No group is more than a pair: one that is larger than the unit would open, and never run. */
static int open_events(struct opener *opener, struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < opener->names.count; i++) {
		int partner = partner_of(opener, opener->names.items[i].text);

		if (!opener->names.items[i].awaits_opening)
			continue;
		for (size_t unit = 0; rc >= 0 && unit < opener->iommus.count; unit++) {
			rc = open_event(opener, (int)i, unit, false, err);
			if (rc >= 0 && partner >= 0)
				rc = open_event(opener, partner, unit, true, err);
		}
	}
	return rc;
}

/* Inputs that are not named go on the end of the list. */
static int add_metric(struct opener *opener, const struct hwp_iommu_metric *known,
		      struct hwpmu_error *err)
{
	struct hwp_formula formula = { 0 };
	int inputs[HWP_FORMULA_MAX_INPUTS];
	const struct hwp_metric metric = { .name = known->name,
					   .unit = known->unit,
					   .scope = opener->scope,
					   .formula = &formula,
					   .inputs = inputs,
					   .is_count = !*known->unit };
	int rc = hwp_iommu_metric_compile(opener->iommus.vendor, known, &formula, err);

	for (size_t i = 0; rc == 0 && i < formula.inputs.count; i++) {
		if (index_of(opener, formula.inputs.items[i]) < 0)
			rc = add_name(opener, formula.inputs.items[i], err);
		inputs[i] = index_of(opener, formula.inputs.items[i]);
	}
	if (rc == 0)
		rc = hwp_counters_add_metric(opener->counters, &metric, err);
	hwp_formula_free(&formula);
	return rc;
}

static int add_values(struct opener *opener, struct hwpmu_error *err)
{
	size_t named = opener->names.count;
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < opener->iommus.count; i++) {
		const struct hwpmu_label label = { "pmu", opener->iommus.items[i].name };

		rc = hwp_counters_add_part(opener->counters, &label, 1, opener->part_scope, err);
	}
	for (size_t i = 0; rc >= 0 && i < opener->names.count; i++) {
		const char *name = opener->names.items[i].text;
		const struct hwp_iommu_metric *metric =
			hwp_iommu_metric_find(opener->iommus.vendor, name);

		rc = metric ? add_metric(opener, metric, err)
			    : add_total(opener, &opener->names.items[i], err);
		if (rc >= 0)
			opener->counters->totals.items[i].is_input = i >= named;
	}
	return rc < 0 ? rc : open_events(opener, err);
}

static int select_device(struct opener *opener, const char *device, struct hwpmu_error *err)
{
	struct hwp_iommu_match *match = &opener->filter.matches[HWP_IOMMU_DEVID];
	struct hwpmu_iommu found;
	int rc;

	if (match->has_value)
		return hwp_fail_input(err, "give a device or the filter's devid, but not both");
	rc = hwp_iommus_select_device(&opener->iommus, device, &found, err);
	if (rc == 0)
		rc = hwp_iommu_check_own_id(opener->iommus.items->ctx, found.pci_address, err);
	if (rc < 0)
		return rc;
	match->has_value = true;
	match->value = found.device_id;
	hwp_iommu_warn_if_bypassed(opener->iommus.items->ctx, found.pci_address);
	return hwp_counters_add_label(opener->counters, "device", found.pci_address, err);
}

static int select_iommus(struct opener *opener, const struct hwpmu_iommu_opts *opts,
			 struct hwpmu_error *err)
{
	const struct hwp_iommu_match *device = &opener->filter.matches[HWP_IOMMU_DEVID];
	int rc = opts->device ? select_device(opener, opts->device, err) : 0;

	if (rc == 0 && opts->iommu) {
		rc = hwp_iommus_select(&opener->iommus, opts->iommu, err);
		if (rc < 0 && opts->device)
			return hwp_fail_input(err, "the device %s is served by %s, and not by %s",
					      opts->device, opener->iommus.items->name,
					      opts->iommu);
	}
	opener->part_scope =
		device->has_value && !device->has_mask ? HWPMU_SCOPE_DEVICE : HWPMU_SCOPE_UNIT;
	opener->scope = opener->part_scope;
	if (opener->scope == HWPMU_SCOPE_UNIT && !opts->iommu && !opts->device)
		opener->scope = HWPMU_SCOPE_MACHINE;
	if (rc == 0 && opts->iommu)
		rc = hwp_counters_add_label(opener->counters, "iommu", opener->iommus.items->name,
					    err);
	return rc;
}

static int build(struct opener *opener, const struct hwpmu_iommu_opts *opts,
		 struct hwpmu_error *err)
{
	int rc = hwp_counters_add_label(opener->counters, "group", opts->name, err);

	if (rc == 0)
		rc = hwp_iommu_filter_parse(opts->filter, &opener->filter, err);
	if (rc == 0)
		rc = select_iommus(opener, opts, err);
	if (rc == 0)
		rc = hwp_counters_add_label(opener->counters, "filter", opts->filter, err);
	if (rc == 0)
		rc = opts->events ? list_named(opener, opts->events, err)
				  : list_defaults(opener, err);
	return rc < 0 ? rc : add_values(opener, err);
}

int hwpmu_iommu_counters_open(struct hwpmu_context *ctx, const struct hwpmu_iommu_opts *given,
			      struct hwpmu_counters **out, struct hwpmu_error *err)
{
	struct opener opener = { 0 };
	struct hwpmu_iommu_opts opts;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the place for the counters is NULL");
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc >= 0)
		rc = hwp_check_flags("the flags", opts.flags, 0, err);
	if (rc >= 0)
		rc = hwp_iommus_list(ctx, &opener.iommus, err);
	if (rc >= 0)
		rc = hwp_counters_begin(ctx, &opener.counters, err);
	if (rc >= 0)
		rc = build(&opener, &opts, err);
	HWP_ARRAY_FREE(&opener.iommus);
	HWP_ARRAY_FREE(&opener.names);
	return hwp_counters_finish(opener.counters, rc, out, err);
}
