/* What stands between the slashes of "pmu/alias,term=value/". */
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "event/syntax.h"
#include "event/vendor.h"

#define MAX_TERMS 64
#define TERMS_SIZE 1024

struct term {
	char *name;
	char *value; /* NULL without "=" */
};

struct terms {
	char text[TERMS_SIZE];
	struct term items[MAX_TERMS];
	size_t count;
};

char *hwp_find_unquoted(char *text, const char *stops)
{
	for (bool quoted = false; *text && (quoted || !strchr(stops, *text)); text++)
		quoted ^= *text == '\'';
	return text;
}

static const struct term *find_term(const struct terms *terms, const char *name)
{
	for (size_t i = 0; i < terms->count; i++)
		if (hwp_equal_nocase(terms->items[i].name, name))
			return &terms->items[i];
	return NULL;
}

static int add_term(struct terms *terms, char *text, struct hwpmu_error *err)
{
	char *equals = strchr(text, '=');
	struct term term = { 0 };

	if (equals) {
		*equals = '\0';
		term.value = hwp_trim(equals + 1);
	}
	term.name = hwp_trim(text);
	if (!*term.name)
		return equals ? hwp_fail_input(err, "a term has no name before its '='") : 0;
	if (find_term(terms, term.name))
		return hwp_fail_input(err, "the term '%s' is given twice", term.name);
	if (terms->count == MAX_TERMS)
		return hwp_fail_limit(err, "an event has at most %d terms", MAX_TERMS);
	terms->items[terms->count++] = term;
	return 0;
}

static int split_terms(const char *text, struct terms *out, struct hwpmu_error *err)
{
	int rc = 0;

	out->count = 0;
	if (!hwp_copy_string(out->text, sizeof(out->text), text))
		return hwp_fail_limit(err, "the terms are longer than %d bytes", TERMS_SIZE - 1);
	for (char *at = out->text; rc == 0 && *at;) {
		char *end = hwp_find_unquoted(at, ",");
		char *next = end + (*end != '\0');

		*end = '\0';
		rc = add_term(out, at, err);
		at = next;
	}
	return rc;
}

static int term_number(const struct term *term, uint64_t *out, struct hwpmu_error *err)
{
	*out = 1;
	if (!term->value || hwp_parse_u64(term->value, 0, out))
		return 0;
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
		      "the value '%s' of '%s' is not a whole number of at most 64 bits",
		      term->value, term->name);
	hwp_remedy(err, "write it in decimal, or in hexadecimal after 0x");
	return -EINVAL;
}

static int apply_name(const char *value, struct hwp_event *event, struct hwpmu_error *err)
{
	size_t length = strlen(value);

	if (length >= 2 && value[0] == '\'' && value[length - 1] == '\'') {
		value++;
		length -= 2;
	}
	if (!length || length >= sizeof(event->name))
		return hwp_fail_input(err, "a name has 1 to %zu bytes", sizeof(event->name) - 1);
	hwp_copy_string(event->name, length + 1, value);
	return 0;
}

enum common {
	CONFIG,
	CONFIG1,
	CONFIG2,
	CONFIG3,
	PERIOD,
	FREQ,
	NAME,
	NOT_COMMON
};

static enum common common_kind(const char *name)
{
	static const char names[][8] = { "config", "config1", "config2", "config3",
					 "period", "freq",    "name" };
	enum common kind = CONFIG;

	while (kind < NOT_COMMON && !hwp_equal_nocase(name, names[kind]))
		kind++;
	return kind;
}

static int apply_common(const struct term *term, struct hwp_event *event, struct hwpmu_error *err)
{
	enum common kind = common_kind(term->name);
	uint64_t number;

	if (kind == NOT_COMMON)
		return hwp_fail_input(err,
				      "this event has no term '%s'; it takes name, period, freq "
				      "and config to config3",
				      term->name);
	if (!term->value)
		return hwp_fail_input(err, "the term '%s' needs a value", term->name);
	if (kind == NAME)
		return apply_name(term->value, event, err);
	if (term_number(term, &number, err) < 0)
		return -EINVAL;
	if (kind <= CONFIG3) {
		hwp_field_store(&(struct hwp_field){ kind, UINT64_MAX }, number, &event->attr);
		return 0;
	}
	event->attr.sample_period = number;
	event->attr.freq = kind == FREQ && number;
	event->counts_only = !number;
	return 0;
}

static int check_rate(const struct terms *terms, struct hwpmu_error *err)
{
	if (find_term(terms, "period") && find_term(terms, "freq"))
		return hwp_fail_input(err, "give a period or a freq, but not both");
	return 0;
}

int hwp_terms_apply_common(const char *text, struct hwp_event *event, struct hwpmu_error *err)
{
	struct terms terms;
	int rc = split_terms(text, &terms, err);

	for (size_t i = 0; rc == 0 && i < terms.count; i++)
		rc = apply_common(&terms.items[i], event, err);
	return rc < 0 ? rc : check_rate(&terms, err);
}

static int apply_term(const struct hwp_pmu *pmu, const struct term *term, struct hwp_event *event,
		      struct hwpmu_error *err)
{
	uint64_t number;

	if (common_kind(term->name) != NOT_COMMON)
		return apply_common(term, event, err);
	if (term_number(term, &number, err) < 0)
		return -EINVAL;
	return hwp_pmu_set(pmu, term->name, number, &event->attr, err);
}

int hwp_terms_apply_after_event(const struct hwp_pmu *pmu, const char *text,
				struct hwp_event *event, struct hwpmu_error *err)
{
	struct terms terms;
	int rc = split_terms(text, &terms, err);

	for (size_t i = 0; rc == 0 && i < terms.count; i++)
		rc = apply_term(pmu, &terms.items[i], event, err);
	return rc < 0 ? rc : check_rate(&terms, err);
}

static int read_detail(const struct hwp_pmu *pmu, const char *alias, const char *suffix, char *line,
		       size_t size, struct hwpmu_error *err)
{
	char name[TERMS_SIZE + 16];

	snprintf(name, sizeof(name), "%s.%s", alias, suffix);
	return hwp_pmu_read(pmu, "events", name, line, size, err);
}

int hwp_alias_details(const struct hwp_pmu *pmu, const char *alias, struct hwp_event *event,
		      struct hwpmu_error *err)
{
	char line[128];
	int rc = read_detail(pmu, alias, "scale", line, sizeof(line), err);

	if (rc > 0 && (!hwp_parse_double(line, &event->scale) || event->scale <= 0))
		return hwp_fail_data(err, "the scale of %s/%s/ is '%s', not a positive number",
				     pmu->name, alias, line);
	if (rc >= 0)
		rc = read_detail(pmu, alias, "unit", event->unit, sizeof(event->unit), err);
	if (rc >= 0)
		rc = read_detail(pmu, alias, "snapshot", line, sizeof(line), err);
	event->is_level = rc > 0 && strcmp(line, "0") != 0;
	return rc < 0 ? rc : 0;
}

static int refuse_parameter(const struct hwp_pmu *pmu, const char *alias, const char *parameter,
			    struct hwpmu_error *err)
{
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
		      "the event %s needs a value for its parameter '%s'", alias, parameter);
	hwp_remedy(err, "write %s/%s,%s=NUMBER/", pmu->name, alias, parameter);
	return -EINVAL;
}

static int apply_alias(const struct hwp_pmu *pmu, const char *alias, const char *definition,
		       const struct terms *given, struct hwp_event *event, struct hwpmu_error *err)
{
	struct terms terms;
	int rc = split_terms(definition, &terms, err);

	for (size_t i = 0; rc == 0 && i < terms.count; i++) {
		const struct term *term = &terms.items[i];

		if (!term->value || strcmp(term->value, "?") != 0)
			rc = apply_term(pmu, term, event, err);
		else if (!find_term(given, term->name))
			return refuse_parameter(pmu, alias, term->name, err);
	}
	if (rc < 0) {
		hwp_error_prefix(err, "sysfs defines %s as '%s'", alias, definition);
		return rc;
	}
	return hwp_alias_details(pmu, alias, event, err);
}

/* Returns 1 if the PMU takes this generic or raw name. */
static int apply_generic(const struct hwp_pmu *pmu, const char *name, struct hwp_event *event,
			 struct hwpmu_error *err)
{
	struct hwp_attr generic;
	struct hwp_names cores;
	bool is_core = false;
	int rc;

	if (!hwp_generic_find(name, &generic))
		return 0;
	if (generic.type == HWP_TYPE_RAW || generic.type == pmu->type) {
		event->attr.config = generic.config;
		return 1;
	}
	rc = hwp_pmu_all_cores(pmu->ctx, &cores, err);
	for (size_t i = 0; i < cores.count; i++)
		is_core |= strcmp(cores.items[i], pmu->name) == 0;
	if (is_core && generic.type != HWP_TYPE_SOFTWARE) {
		event->attr.type = generic.type;
		event->attr.config = generic.config;
		if (cores.count > 1)
			event->attr.config |= (uint64_t)pmu->type << HWP_PMU_TYPE_SHIFT;
		rc = 1;
	}
	hwp_names_free(&cores);
	return rc;
}

static int refuse_event(const struct hwp_pmu *pmu, const struct hwp_vendor *vendor,
			const char *name, struct hwpmu_error *err)
{
	struct hwp_suggest suggest = { .wanted = name };

	hwp_error_set(err, -ENOENT, HWPMU_REASON_NOT_FOUND, "the PMU %s has no event or field '%s'",
		      pmu->name, name);
	hwp_pmu_offer(pmu, "events", &suggest);
	hwp_pmu_offer(pmu, "format", &suggest);
	if (!hwp_vendor_explain(vendor, pmu->name, &suggest, err))
		hwp_remedy(err, "its events are in " HWP_PMU_FOLDER "/%s/events", pmu->name);
	return -ENOENT;
}

static int store_if_on_its_pmu(const struct hwp_vendor_event *found, void *user)
{
	struct hwp_event *event = user;

	if (!hwp_vendor_event_is_on(found, event->pmu))
		return 0;
	hwp_vendor_event_store(found, &event->attr);
	return 1;
}

HWP_NOINLINE static int apply_vendors_name(const struct hwp_pmu *pmu, const char *name,
					   struct hwp_event *event, struct hwpmu_error *err)
{
	struct hwp_vendor vendor;
	int rc = hwp_vendor_open(pmu->ctx, &vendor, err);

	if (rc == 0)
		rc = hwp_vendor_find(&vendor, name, store_if_on_its_pmu, event, err);
	if (rc == 0)
		rc = refuse_event(pmu, &vendor, name, err);
	hwp_vendor_close(&vendor);
	return rc;
}

static int apply_event(const struct hwp_pmu *pmu, char *name, const struct terms *given,
		       struct hwp_event *event, struct hwpmu_error *err)
{
	char definition[TERMS_SIZE];
	int rc = hwp_pmu_find(pmu, "events", name, definition, sizeof(definition), err);

	if (rc > 0)
		return apply_alias(pmu, name, definition, given, event, err);
	if (rc == 0)
		rc = apply_generic(pmu, name, event, err);
	if (rc == 0)
		rc = apply_vendors_name(pmu, name, event, err);
	return rc < 0 ? rc : 0;
}

/* Returns 1 for a term that names an event, alone or as "event=NAME". */
static int names_event(const struct hwp_pmu *pmu, const struct term *term, struct hwpmu_error *err)
{
	struct hwp_field field;
	int rc;

	if (term->value)
		return hwp_equal_nocase(term->name, "event") && hwp_lower(term->value[0]) >= 'a' &&
		       hwp_lower(term->value[0]) <= 'z';
	if (common_kind(term->name) != NOT_COMMON)
		return 0;
	rc = hwp_pmu_field(pmu, term->name, &field, err);
	return rc < 0 ? rc : !rc;
}

int hwp_pmu_apply(const struct hwp_pmu *pmu, const char *text, struct hwp_event *event,
		  struct hwpmu_error *err)
{
	const struct term *named = NULL;
	struct terms terms;
	int rc = split_terms(text, &terms, err);

	/* The event goes first, so that the other terms replace its fields in any order. */
	for (size_t i = 0; rc == 0 && i < terms.count; i++) {
		const struct term *term = &terms.items[i];

		rc = names_event(pmu, term, err);
		if (rc <= 0)
			continue;
		rc = apply_event(pmu, term->value ? term->value : term->name, &terms, event, err);
		if (rc == 0 && named)
			return hwp_fail_input(err,
					      "'%s' and '%s' are both events; give each its own "
					      "slashes",
					      named->name, term->name);
		named = term;
	}
	for (size_t i = 0; rc == 0 && i < terms.count; i++)
		if (&terms.items[i] != named)
			rc = apply_term(pmu, &terms.items[i], event, err);
	return rc < 0 ? rc : check_rate(&terms, err);
}
