/* Listing PMUs and their events. A step returns 1 once the callback asks to stop. */
#include "event/list.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/parse.h"
#include "event/syntax.h"
#include "event/vendor.h"

#define LINE_SIZE 1024

static int describe_folder(const struct hwp_pmu *pmu, const char *folder, const char *separator,
			   char **out, struct hwpmu_error *err)
{
	struct hwp_text text = { 0 };
	struct hwp_names names;
	char line[LINE_SIZE];
	int rc = hwp_pmu_list(pmu, folder, &names, err);

	for (size_t i = 0; rc >= 0 && i < names.count; i++) {
		rc = hwp_pmu_read(pmu, folder, names.items[i], line, sizeof(line), err);
		hwp_text_printf(&text, "%s%s=%s", i ? separator : "", names.items[i], line);
	}
	hwp_names_free(&names);
	if (rc >= 0)
		return hwp_text_finish(&text, out, err);
	hwp_text_free(&text);
	return rc;
}

const char *hwp_pmu_feature(const char *pmu)
{
	const struct hwp_driver *driver = hwp_driver_of(pmu);

	for (size_t unit = 0; unit < HWP_UNIT_COUNT; unit++)
		for (size_t i = 0; i < HWP_MAX_UNIT_DRIVERS; i++)
			if (driver == &hwp_units[unit]->drivers[i])
				return hwp_units[unit]->name;
	return "";
}

static int give_pmu(const struct hwp_pmu *pmu, hwpmu_pmu_info_fn fn, void *user,
		    struct hwpmu_error *err)
{
	char *cpus = NULL, *fields = NULL, *caps = NULL;
	struct hwp_text text = { 0 };
	int rc;

	hwp_cpuset_print(&pmu->cpus, &text);
	rc = hwp_text_finish(&text, &cpus, err);
	if (rc == 0)
		rc = describe_folder(pmu, "format", " ", &fields, err);
	if (rc == 0)
		rc = describe_folder(pmu, "caps", ",", &caps, err);
	if (rc == 0) {
		struct hwpmu_pmu_info info = { .name = pmu->name,
					       .cpus = cpus,
					       .fields = fields,
					       .caps = caps,
					       .type = pmu->type,
					       .feature = hwp_pmu_feature(pmu->name),
					       .flags =
						       (pmu->is_shared ? HWPMU_PMU_SHARED : 0) |
						       (pmu->simulated ? HWPMU_PMU_SIMULATED : 0) };

		rc = fn(&info, user) != 0;
	}
	hwp_free(cpus);
	hwp_free(fields);
	hwp_free(caps);
	return rc;
}

int hwpmu_pmu_iter(struct hwpmu_context *ctx, hwpmu_pmu_info_fn fn, void *user,
		   struct hwpmu_error *err)
{
	struct hwp_names names;
	size_t given = 0;
	int rc;

	if (!fn)
		return hwp_fail_input(err, "the callback is NULL");
	rc = hwp_pmu_names(ctx, &names, err);
	while (rc == 0 && given < names.count) {
		struct hwp_pmu pmu;

		rc = hwp_pmu_open(ctx, names.items[given++], &pmu, err);
		if (rc == 0)
			rc = give_pmu(&pmu, fn, user, err);
	}
	hwp_names_free(&names);
	return rc < 0 ? rc : (int)given;
}

struct walk {
	struct hwpmu_context *ctx;
	hwpmu_named_event_fn fn;
	void *user;
	struct hwpmu_error *err;
	const struct hwp_names *pmus;
	bool has_core_pmu;
	bool is_search;
	int given;
};

static int give_named(struct walk *walk, const struct hwpmu_named_event *named)
{
	walk->given++;
	return walk->fn(named, walk->user) != 0;
}

static int give_event(struct walk *walk, const char *name, const struct hwp_event *event,
		      const char *terms, const char *description)
{
	return give_named(walk, &(struct hwpmu_named_event){ name, event->pmu, terms, event->unit,
							     event->scale, description });
}

static int give_generic(const char *name, void *user)
{
	struct hwp_event event = { .scale = 1 };
	struct walk *walk = user;

	hwp_generic_find(name, &event.attr);
	hwp_generic_unit(&event);
	if (event.attr.type == HWP_TYPE_SOFTWARE)
		hwp_copy_string(event.pmu, sizeof(event.pmu), "software");
	else if (!walk->has_core_pmu)
		return 0;
	return give_event(walk, name, &event, "", hwp_generic_description(&event.attr));
}

static int give_generics(struct walk *walk, bool with_hardware)
{
	struct hwp_names cores = { 0 };
	int rc = with_hardware ? hwp_pmu_cores(walk->ctx, &cores, walk->err) : 0;

	walk->has_core_pmu = cores.count > 0;
	hwp_names_free(&cores);
	return rc < 0 ? rc : hwp_generic_each(give_generic, walk);
}

static int give_alias(struct walk *walk, const struct hwp_pmu *pmu, const char *alias)
{
	char name[LINE_SIZE], terms[LINE_SIZE];
	struct hwp_event event;
	int rc = hwp_pmu_read(pmu, "events", alias, terms, sizeof(terms), walk->err);

	hwp_pmu_event(pmu, alias, &event);
	if (rc >= 0)
		rc = hwp_alias_details(pmu, alias, &event, walk->err);
	snprintf(name, sizeof(name), "%s/%s/", pmu->name, alias);
	return rc < 0 ? rc : give_event(walk, name, &event, terms, "");
}

static int give_aliases(struct walk *walk, const char *name)
{
	struct hwp_names aliases = { 0 };
	struct hwp_pmu pmu;
	int rc = hwp_pmu_open(walk->ctx, name, &pmu, walk->err);

	if (rc == 0)
		rc = hwp_pmu_list(&pmu, "events", &aliases, walk->err);
	for (size_t i = 0; rc == 0 && i < aliases.count; i++)
		rc = give_alias(walk, &pmu, aliases.items[i]);
	hwp_names_free(&aliases);
	return rc;
}

static int give_vendors_event(const struct hwp_vendor_event *event, void *user)
{
	struct walk *walk = user;
	struct hwpmu_named_event named = { event->name, event->pmu, .unit = "", .scale = 1,
					   .description = event->description };
	bool is_wanted = walk->is_search;
	char terms[96];
	int length;

	for (size_t i = 0; !is_wanted && i < walk->pmus->count; i++)
		is_wanted = hwp_vendor_event_is_on(event, walk->pmus->items[i]);
	if (!is_wanted)
		return 0;
	length = sprintf(terms, "config=0x%" PRIx64, event->code.config);
	if (event->code.config1)
		length += sprintf(terms + length, ",config1=0x%" PRIx64, event->code.config1);
	if (event->code.config2)
		sprintf(terms + length, ",config2=0x%" PRIx64, event->code.config2);
	named.terms = terms;
	return give_named(walk, &named);
}

static void warn(const struct walk *walk, const struct hwpmu_error *cause)
{
	hwp_log(walk->ctx, HWPMU_LOG_WARNING, "%s%s%s", cause->message, *cause->remedy ? "; " : "",
		cause->remedy);
}

static int give_vendors_events(struct walk *walk)
{
	struct hwp_vendor vendor;
	int rc = hwp_vendor_open(walk->ctx, &vendor, walk->err);

	if (rc == 0 && walk->is_search && vendor.absence.code)
		warn(walk, &vendor.absence);
	if (rc == 0)
		rc = hwp_vendor_each(&vendor, give_vendors_event, walk, walk->err);
	hwp_vendor_close(&vendor);
	return rc;
}

static int give_tracepoints(struct walk *walk)
{
	const struct hwp_event event = { .pmu = "tracepoint", .scale = 1 };
	struct hwp_names names = { 0 };
	struct hwpmu_error cause;
	int rc = hwp_tracepoints_match(walk->ctx, "*:*", &names, &cause);

	for (size_t i = 0; rc == 0 && i < names.count; i++)
		rc = give_event(walk, names.items[i], &event, "", "");
	hwp_names_free(&names);
	if (rc != -ENOENT && rc != -EACCES)
		return rc < 0 ? hwp_error_copy(walk->err, &cause) : rc;
	warn(walk, &cause);
	return 0;
}

static int give_events_of_pmus(struct walk *walk)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < walk->pmus->count; i++)
		rc = give_aliases(walk, walk->pmus->items[i]);
	return rc ? rc : give_vendors_events(walk);
}

int hwp_event_each_of_any_kind(struct hwpmu_context *ctx, hwpmu_named_event_fn fn, void *user,
			       struct hwpmu_error *err)
{
	struct hwp_names names;
	struct walk walk = { ctx, fn, user, err, &names, .is_search = true };
	int rc = hwp_pmu_names(ctx, &names, err);

	if (rc == 0)
		rc = give_generics(&walk, true);
	if (rc == 0 && !walk.has_core_pmu)
		hwp_log(ctx, HWPMU_LOG_WARNING,
			"this machine shows no core counters, so the CPU's events can't be "
			"counted");
	if (rc == 0)
		rc = give_events_of_pmus(&walk);
	if (rc == 0)
		rc = give_tracepoints(&walk);
	hwp_names_free(&names);
	return HWP_MIN(rc, 0);
}

static int refuse_pmu(struct hwpmu_context *ctx, const char *name, struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };
	struct hwp_names names;

	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "there is no PMU '%s'", name);
	hwp_pmu_names(ctx, &names, NULL);
	for (size_t i = 0; i < names.count; i++)
		hwp_suggest_offer(&suggest, names.items[i]);
	hwp_suggest_remedy(&suggest, err);
	hwp_names_free(&names);
	return -ENOENT;
}

int hwpmu_event_iter(struct hwpmu_context *ctx, const char *pmu, hwpmu_named_event_fn fn,
		     void *user, struct hwpmu_error *err)
{
	struct hwp_names names;
	struct walk walk = { ctx, fn, user, err, &names };
	char wanted[LINE_SIZE];
	int rc;

	if (!fn)
		return hwp_fail_input(err, "the callback is NULL");
	hwp_copy_string(wanted, sizeof(wanted), pmu ? pmu : "");
	rc = pmu ? hwp_pmu_instances(ctx, hwp_trim(wanted), &names, err)
		 : hwp_pmu_names(ctx, &names, err);
	if (rc == 0 && pmu && !names.count)
		rc = refuse_pmu(ctx, pmu, err);
	else if (rc == 0 && (!pmu || strcmp(names.items[0], "software") == 0))
		rc = give_generics(&walk, !pmu);
	if (rc == 0)
		rc = give_events_of_pmus(&walk);
	hwp_names_free(&names);
	return rc < 0 ? rc : walk.given;
}
