/* From the name of an event, or of a PMU, to an event on each PMU that it stands for. */
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "event/metric_names.h"
#include "event/syntax.h"
#include "event/vendor.h"

#define TEXT_SIZE 2048

static int push(struct hwp_events *out, struct hwp_event *event, struct hwpmu_error *err)
{
	if (out->count >= HWP_MAX_EVENTS)
		return hwp_fail_limit(err, "a list has at most %d events, with their instances",
				      HWP_MAX_EVENTS);
	if (strcmp(event->pmu, "software") == 0)
		hwp_generic_unit(event);
	return HWP_PUSH(out, *event) ? 0 : hwp_fail_memory(err);
}

static int push_with_terms(struct hwp_events *out, struct hwp_event *event, const char *terms,
			   struct hwpmu_error *err)
{
	int rc = terms ? hwp_terms_apply_common(terms, event, err) : 0;

	return rc < 0 ? rc : push(out, event, err);
}

/* Large frames are kept out of line, so that software events touch little of the stack. */
HWP_NOINLINE static int add_on_core(const struct hwpmu_context *ctx, const char *core,
				    bool is_hybrid, const struct hwp_attr *generic,
				    const char *terms, struct hwp_events *out,
				    struct hwpmu_error *err)
{
	struct hwp_event event;
	struct hwp_pmu pmu;
	int rc = hwp_pmu_open(ctx, core, &pmu, err);

	if (rc < 0)
		return rc;
	hwp_pmu_event(&pmu, "", &event);
	event.attr.type = generic->type;
	event.attr.config = generic->config;
	if (is_hybrid && generic->type == HWP_TYPE_RAW)
		event.attr.type = pmu.type;
	else if (is_hybrid)
		event.attr.config |= (uint64_t)pmu.type << HWP_PMU_TYPE_SHIFT;
	return push_with_terms(out, &event, terms, err);
}

static int add_generic(const struct hwpmu_context *ctx, struct hwp_event *event, const char *terms,
		       struct hwp_events *out, struct hwpmu_error *err)
{
	struct hwp_names cores;
	int rc;

	if (event->attr.type == HWP_TYPE_SOFTWARE) {
		hwp_copy_string(event->pmu, sizeof(event->pmu), "software");
		return push_with_terms(out, event, terms, err);
	}
	rc = hwp_pmu_all_cores(ctx, &cores, err);
	/* Without a core PMU the open fails, and its diagnosis says why. */
	if (rc == 0 && !cores.count)
		rc = push_with_terms(out, event, terms, err);
	for (size_t i = 0; rc == 0 && i < cores.count; i++)
		rc = add_on_core(ctx, cores.items[i], cores.count > 1, &event->attr, terms, out,
				 err);
	hwp_names_free(&cores);
	return rc;
}

static int add_on_pmu(const struct hwpmu_context *ctx, const char *name, const char *terms,
		      struct hwp_events *out, struct hwpmu_error *err)
{
	struct hwp_event event;
	struct hwp_pmu pmu;
	int rc = hwp_pmu_open(ctx, name, &pmu, err);

	if (rc < 0)
		return rc;
	hwp_pmu_event(&pmu, "", &event);
	rc = hwp_pmu_apply(&pmu, terms, &event, err);
	return rc < 0 ? rc : push(out, &event, err);
}

static int offer(const char *name, void *suggest)
{
	hwp_suggest_offer(suggest, name);
	return 0;
}

/* Enough of a PMU to read its folders. */
static struct hwp_pmu unopened(const struct hwpmu_context *ctx, const char *name)
{
	struct hwp_pmu pmu = { .ctx = ctx };

	hwp_copy_string(pmu.name, sizeof(pmu.name), name);
	return pmu;
}

static int refuse_name(const struct hwp_vendor *vendor, const struct hwp_names *pmus,
		       const char *name, bool may_be_pmu, struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };

	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "this machine has no %s '%s'",
		      may_be_pmu ? "PMU or event" : "event", name);
	hwp_generic_each(offer, &suggest);
	if (!may_be_pmu)
		hwp_metric_names_offer(&suggest);
	for (size_t i = 0; i < pmus->count; i++) {
		struct hwp_pmu pmu = unopened(vendor->ctx, pmus->items[i]);

		if (may_be_pmu)
			hwp_suggest_offer(&suggest, pmu.name);
		hwp_pmu_offer(&pmu, "events", &suggest);
	}
	if (may_be_pmu && !strchr(name, '.') ? !hwp_suggest_remedy(&suggest, err)
					     : !hwp_vendor_explain(vendor, NULL, &suggest, err))
		hwp_remedy(err,
			   HWP_TERM_EVENT_LIST " lists the events; give any other by its fields, "
					       "as in cpu/event=0x3c,umask=1/");
	return -ENOENT;
}

/* Counts of unlike units must not be added up under one name. */
static int check_alike(const char *alias, const struct hwp_event *a, const struct hwp_event *b,
		       struct hwpmu_error *err)
{
	size_t length = hwp_pmu_family_length(a->pmu);

	if ((a->has_cpus && b->has_cpus) ||
	    (length == hwp_pmu_family_length(b->pmu) && strncmp(a->pmu, b->pmu, length) == 0))
		return 0;
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT, "both %s and %s have an event '%s'",
		      a->pmu, b->pmu, alias);
	hwp_remedy(err, "name the PMU, as in %.*s/%s/", (int)length, a->pmu, alias);
	return -EINVAL;
}

struct vendors_name {
	const struct hwpmu_context *ctx;
	const char *terms;
	struct hwp_events *out;
	struct hwpmu_error *err;
};

static int add_vendors_event_on(const char *name, const struct hwp_vendor_event *found,
				const struct vendors_name *wanted)
{
	struct hwp_event event;
	struct hwp_pmu pmu;
	int rc = hwp_pmu_open(wanted->ctx, name, &pmu, wanted->err);

	if (rc < 0)
		return rc;
	hwp_pmu_event(&pmu, "", &event);
	hwp_vendor_event_store(found, &event.attr);
	if (wanted->terms)
		rc = hwp_terms_apply_after_event(&pmu, wanted->terms, &event, wanted->err);
	return rc < 0 ? rc : push(wanted->out, &event, wanted->err);
}

static int add_vendors_event(const struct hwp_vendor_event *found, void *user)
{
	const struct vendors_name *wanted = user;
	struct hwp_names pmus;
	int rc;

	if (!*found->pmu) {
		struct hwp_event event = { .attr.type = HWP_TYPE_RAW, .scale = 1 };

		hwp_vendor_event_store(found, &event.attr);
		rc = push_with_terms(wanted->out, &event, wanted->terms, wanted->err);
		/* Both tables of a hybrid CPU may have it. */
		return rc < 0 ? rc : 1;
	}
	rc = hwp_pmu_instances(wanted->ctx, found->pmu, &pmus, wanted->err);
	for (size_t i = 0; rc == 0 && i < pmus.count; i++)
		rc = add_vendors_event_on(pmus.items[i], found, wanted);
	hwp_names_free(&pmus);
	return rc;
}

/* It refuses an unknown name only if it is given the PMUs, among whose events to suggest. */
HWP_NOINLINE static int add_by_vendors_name(const char *name, struct vendors_name wanted,
					    const struct hwp_names *pmus)
{
	size_t first = wanted.out->count;
	struct hwp_vendor vendor;
	int rc = hwp_vendor_open(wanted.ctx, &vendor, wanted.err);

	if (rc == 0)
		rc = hwp_vendor_find(&vendor, name, add_vendors_event, &wanted, wanted.err);
	if (rc == 0 && pmus && wanted.out->count == first) {
		hwp_copy_string(wanted.out->missing_pmu, sizeof(wanted.out->missing_pmu),
				wanted.terms ? name : "");
		rc = refuse_name(&vendor, pmus, name, wanted.terms != NULL, wanted.err);
	}
	hwp_vendor_close(&vendor);
	return HWP_MIN(rc, 0);
}

/* libpfm4 and PAPI write EVENT:VARIANT, which looks like a tracepoint. */
HWP_NOINLINE static int add_with_colon(const struct hwpmu_context *ctx, const char *head,
				       const char *terms, struct hwp_events *out,
				       struct hwpmu_error *err)
{
	struct hwp_event event = { .scale = 1 };
	struct hwpmu_error as_tracepoint;
	size_t first = out->count;
	int rc = hwp_tracepoint_encode(ctx, head, &event, &as_tracepoint);

	if (rc == 0)
		return push_with_terms(out, &event, terms, err);
	if (rc != -ENOENT && rc != -EACCES)
		return hwp_error_copy(err, &as_tracepoint);
	rc = add_by_vendors_name(head, (struct vendors_name){ ctx, terms, out, err }, NULL);
	return rc == 0 && out->count == first ? hwp_error_copy(err, &as_tracepoint) : rc;
}

HWP_NOINLINE static int add_metric(int index, struct hwp_events *out, struct hwpmu_error *err)
{
	struct hwp_event event = { .attr.config = (uint64_t)index, .scale = 1, .is_metric = true };

	if (!out->takes_metrics) {
		hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
			      "it is a metric, which follows from several events, and can only be "
			      "counted");
		hwp_remedy(err, "choose one of its events; " HWP_TERM_METRIC_LIST " gives them");
		return -EINVAL;
	}
	out->has_metrics = true;
	return push(out, &event, err);
}

static int add_alias(const struct hwpmu_context *ctx, const char *alias, const char *terms,
		     struct hwp_events *out, struct hwpmu_error *err)
{
	char text[TEXT_SIZE], spelling[TEXT_SIZE], definition[TEXT_SIZE];
	size_t first = out->count;
	struct hwp_names pmus;
	int rc = hwp_pmu_names(ctx, &pmus, err);

	snprintf(text, sizeof(text), "%s,%s", alias, terms ? terms : "");
	hwp_copy_string(spelling, sizeof(spelling), alias);
	for (size_t i = 0; rc == 0 && i < pmus.count; i++) {
		struct hwp_pmu pmu = unopened(ctx, pmus.items[i]);

		rc = hwp_pmu_find(&pmu, "events", spelling, definition, sizeof(definition), err);
		if (rc > 0)
			rc = add_on_pmu(ctx, pmu.name, text, out, err);
	}
	if (rc == 0 && out->count == first && !terms && hwp_metric_name_find(alias) >= 0)
		rc = add_metric(hwp_metric_name_find(alias), out, err);
	if (rc == 0 && out->count == first)
		rc = add_by_vendors_name(alias, (struct vendors_name){ ctx, terms, out, err },
					 &pmus);
	for (size_t i = first + 1; rc == 0 && i < out->count; i++)
		rc = check_alike(alias, &out->items[first], &out->items[i], err);
	hwp_names_free(&pmus);
	return rc;
}

HWP_NOINLINE static int add_from_sysfs(const struct hwpmu_context *ctx, const char *head,
				       const char *terms, struct hwp_events *out,
				       struct hwpmu_error *err)
{
	struct hwp_names pmus = { 0 };
	int rc = terms ? hwp_pmu_instances(ctx, head, &pmus, err) : 0;

	if (rc == 0 && !pmus.count)
		rc = add_alias(ctx, head, terms, out, err);
	for (size_t i = 0; rc == 0 && i < pmus.count; i++)
		rc = add_on_pmu(ctx, pmus.items[i], terms, out, err);
	hwp_names_free(&pmus);
	return rc;
}

int hwp_event_resolve(const struct hwpmu_context *ctx, const char *head, const char *terms,
		      struct hwp_events *out, struct hwpmu_error *err)
{
	const char *address = hwp_breakpoint_text(head);
	struct hwp_event event = { .scale = 1 };
	int rc;

	if (hwp_generic_find(head, &event.attr))
		return add_generic(ctx, &event, terms, out, err);
	if (!address && strchr(head, ':'))
		return add_with_colon(ctx, head, terms, out, err);
	if (!address)
		return add_from_sysfs(ctx, head, terms, out, err);
	rc = hwp_breakpoint_encode(address, &event, err);
	return rc < 0 ? rc : push_with_terms(out, &event, terms, err);
}
