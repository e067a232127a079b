#include "hv24x7/plan.h"

#include <math.h>
#include <string.h>

#include "core/parse.h"
#include "hv24x7/traffic.h"

#define VIRTUAL_DOMAINS                                                      \
	(1U << HWPMU_24X7_VCPU_HOME_CORE | 1U << HWPMU_24X7_VCPU_HOME_CHIP | \
	 1U << HWPMU_24X7_VCPU_HOME_NODE | 1U << HWPMU_24X7_VCPU_REMOTE_NODE)

#define LAST_SAMPLE "_LAST_SAMPLE"
#define SECONDS "delta-seconds"

/* The longest name that a counter keeps whole. */
#define ITEM_SIZE sizeof(((struct hwp_event *)0)->name)

struct planner {
	const struct hwp_24x7_machine *machine;
	const struct hwpmu_24x7_opts *opts;
	struct hwp_24x7_plan *plan;
	struct hwpmu_error *err;
};

struct list {
	const char *rest;
	char buffer[ITEM_SIZE];
	char *item;
};

/* Moves to the next item that is not blank. Returns 1, or 0 at the end. */
static int next_item(struct list *list, struct hwpmu_error *err)
{
	while (list->rest && *list->rest) {
		const char *start = hwp_skip_space(list->rest);
		size_t length = strcspn(start, ",\n");

		if (length >= sizeof(list->buffer))
			return hwp_fail_limit(err, "'%.40s...' is longer than %zu bytes", start,
					      sizeof(list->buffer) - 1);
		memcpy(list->buffer, start, length);
		list->buffer[length] = '\0';
		list->rest = start + length + (start[length] != '\0');
		list->item = hwp_trim(list->buffer);
		if (*list->item)
			return 1;
	}
	return 0;
}

/* Checks the whole text. `*out` is NaN if it does not have the name. */
static int find_constant(const char *constants, const char *name, double *out,
			 struct hwpmu_error *err)
{
	struct list list = { .rest = constants };
	int rc;

	*out = NAN;
	while ((rc = next_item(&list, err)) > 0) {
		char *equals = strchr(list.item, '=');
		double value;

		if (!equals || equals == list.item || !hwp_parse_double(equals + 1, &value))
			return hwp_fail_input(err,
					      "'%s' among the constants is not NAME=NUMBER, with a "
					      "point for decimals",
					      list.item);
		*equals = '\0';
		if (hwp_equal_nocase(hwp_trim(list.item), name))
			*out = value;
	}
	return rc;
}

enum hwpmu_scope hwp_24x7_scope(uint32_t domains)
{
	if (domains & VIRTUAL_DOMAINS)
		return HWPMU_SCOPE_PARTITION;
	return domains == 1U << HWPMU_24X7_CHIP ? HWPMU_SCOPE_CHIP : HWPMU_SCOPE_CORE;
}

/* Returns the bits of the domains in which the event is to be counted. */
static int choose_domains(const struct planner *planner, const char *name,
			  const struct hwp_24x7_counter *counter)
{
	const struct hwpmu_24x7_opts *opts = planner->opts;
	uint32_t domain = counter->named ? counter->named : opts->domain;

	if (opts->domain && domain != opts->domain)
		return hwp_fail_input(planner->err, "the name %s and the domain %s disagree", name,
				      hwpmu_24x7_domain_name(opts->domain));
	if (counter->home == HWPMU_24X7_CHIP && (opts->partition || domain > HWPMU_24X7_CHIP))
		return hwp_fail_input(planner->err,
				      "%s is counted for a whole chip, with every partition on it: "
				      "not for a core or a partition",
				      name);
	if (counter->home != HWPMU_24X7_CHIP && domain == HWPMU_24X7_CHIP)
		return hwp_fail_input(planner->err,
				      "%s is counted for a core or a virtual CPU, not for a chip",
				      name);
	if (opts->partition && domain == HWPMU_24X7_CORE)
		return hwp_fail_input(planner->err, "%s: a physical core belongs to no partition",
				      name);
	if (domain)
		return 1 << domain;
	return opts->partition || hwp_24x7_is_virtual(counter->home) ? (int)VIRTUAL_DOMAINS
								     : 1 << counter->home;
}

bool hwp_24x7_is_last_sample(const char *name)
{
	return strcasestr(name, LAST_SAMPLE);
}

static int refuse_last_sample(const char *name, struct hwpmu_error *err)
{
	hwp_error_set(err, -EOPNOTSUPP, HWPMU_REASON_UNSUPPORTED,
		      "%s holds the latest period's value, and the kernel would give only how much "
		      "that changed",
		      name);
	hwp_remedy(err, "count the event without " LAST_SAMPLE);
	return -EOPNOTSUPP;
}

/* Returns its index. */
static int add_event(const struct planner *planner, const char *name, bool is_input)
{
	struct hwp_24x7_planned_event event = { .is_input = is_input };
	struct hwp_24x7_counter counter;
	int rc = hwp_24x7_resolve(planner->machine, name, &counter, planner->err);

	if (rc == 0 && hwp_24x7_is_last_sample(name))
		return refuse_last_sample(name, planner->err);
	if (rc == 0)
		rc = choose_domains(planner, name, &counter);
	if (rc < 0)
		return rc;
	hwp_copy_string(event.name, sizeof(event.name), name);
	event.offset = counter.offset;
	event.domains = (uint32_t)rc;
	if (!HWP_PUSH(&planner->plan->events, event))
		return hwp_fail_memory(planner->err);
	return (int)planner->plan->events.count - 1;
}

static int find_or_add_event(const struct planner *planner, const struct hwpmu_24x7_event *wanted)
{
	const struct hwpmu_24x7_catalog *catalog = planner->machine->catalog;

	for (size_t i = 0; i < planner->plan->events.count; i++)
		if (hwp_24x7_find_event(catalog, planner->plan->events.items[i].name) == wanted)
			return (int)i;
	return add_event(planner, wanted->name, true);
}

/* Leaves the constant NaN only if nothing supplies the input. */
static int bind_input(const struct planner *planner, const char *name, int *event, double *constant)
{
	const struct hwpmu_24x7_event *known = hwp_24x7_find_event(planner->machine->catalog, name);

	*event = known ? find_or_add_event(planner, known) : -1;
	if (known)
		return HWP_MIN(*event, 0);
	if (strcmp(name, SECONDS) == 0)
		return 0;
	return find_constant(planner->opts->constants, name, constant, planner->err);
}

static void keep_only_events(struct hwp_24x7_metric *metric, const double *constants)
{
	struct hwp_formula *formula = &metric->formula;

	for (size_t i = 0, kept = 0; kept < formula->inputs.count; i++) {
		bool is_time = strcmp(formula->inputs.items[kept], SECONDS) == 0;
		struct hwp_step step = { is_time ? HWP_PUSH_SECONDS : HWP_PUSH_NUMBER, 0,
					 constants[i] };

		if (metric->events[i] >= 0)
			metric->events[kept++] = metric->events[i];
		else
			hwp_formula_replace_input(formula, kept, step);
	}
}

static int bind_metric(const struct planner *planner, struct hwp_24x7_metric *metric)
{
	struct hwp_formula *formula = &metric->formula;
	double constants[HWP_FORMULA_MAX_INPUTS] = { 0 };
	const char *text = metric->traffic ? metric->traffic->expression : metric->name;
	int rc = hwp_24x7_compile(planner->machine->catalog, text, formula, planner->err);

	for (size_t i = 0; rc == 0 && i < formula->inputs.count; i++)
		rc = bind_input(planner, formula->inputs.items[i], &metric->events[i],
				&constants[i]);
	if (rc < 0)
		return rc;
	rc = hwp_24x7_check_inputs(formula, constants, metric->name, planner->err);
	if (rc < 0)
		hwp_remedy(planner->err, "give it among the constants, as NAME=NUMBER");
	else
		keep_only_events(metric, constants);
	return rc;
}

static int add_metric(const struct planner *planner, const char *name,
		      const struct hwpmu_24x7_formula *formula)
{
	/* Some of IBM's rates have no unit, and say so in their names only. */
	struct hwp_24x7_metric metric = { .is_rate = strstr(formula->unit, "/s") ||
						     strstr(formula->name, "_PERSEC") };

	if (formula == hwp_24x7_find_traffic(planner->machine->catalog, name))
		metric.traffic = formula;
	hwp_copy_string(metric.name, sizeof(metric.name), name);
	hwp_copy_string(metric.unit, sizeof(metric.unit), formula->unit);
	return HWP_PUSH(&planner->plan->metrics, metric) ? 0 : hwp_fail_memory(planner->err);
}

static int refuse_traffic(const char *name, struct hwpmu_error *err)
{
	hwp_error_set(
		err, -ENOENT, HWPMU_REASON_NOT_FOUND,
		"%s needs the memory controllers' events of POWER8, POWER9 or POWER10, and this "
		"machine's catalog has none of these sets",
		name);
	hwp_remedy(err, "search the catalog for \"MCS\", and name its events");
	return -ENOENT;
}

static int add_name(const struct planner *planner, const char *name)
{
	const struct hwpmu_24x7_catalog *catalog = planner->machine->catalog;
	const struct hwpmu_24x7_formula *formula = NULL;
	int rc;

	if (planner->plan->events.count + planner->plan->metrics.count == HWP_24X7_MAX_NAMES)
		return hwp_fail_limit(planner->err, "24x7 counters take at most %d names",
				      HWP_24X7_MAX_NAMES);
	if (catalog && !hwp_24x7_find_event(catalog, name))
		formula = hwp_24x7_find_formula(catalog, name);
	if (!formula && hwp_24x7_is_traffic(name) &&
	    !(formula = hwp_24x7_find_traffic(catalog, name)))
		return refuse_traffic(name, planner->err);
	rc = formula ? add_metric(planner, name, formula) : add_event(planner, name, false);
	if (rc == -ENOENT && strpbrk(name, "/="))
		hwp_remedy(planner->err,
			   "give bare names, and choose chips or cores by the indexes; "
			   "perf's syntax is for ordinary counters");
	return HWP_MIN(rc, 0);
}

static int check_indexes_have_one_meaning(const struct planner *planner)
{
	const struct hwp_24x7_planned_event *events = planner->plan->events.items;

	for (size_t i = 1; planner->opts->indexes && i < planner->plan->events.count; i++)
		if (hwp_24x7_scope(events[i].domains) != hwp_24x7_scope(events[0].domains))
			return hwp_fail_input(
				planner->err,
				"one list of indexes can't serve both %.150s, of a %s, "
				"and %.150s, of a %s",
				events[0].name, hwpmu_scope_name(hwp_24x7_scope(events[0].domains)),
				events[i].name,
				hwpmu_scope_name(hwp_24x7_scope(events[i].domains)));
	return 0;
}

int hwp_24x7_plan(const struct hwp_24x7_machine *machine, const struct hwpmu_24x7_opts *opts,
		  struct hwp_24x7_plan *plan, struct hwpmu_error *err)
{
	struct planner planner = { machine, opts, plan, err };
	struct list names = { .rest = opts->events ? opts->events : HWP_24X7_TRAFFIC_NAMES };
	double unused;
	int rc = find_constant(opts->constants, "", &unused, err);

	while (rc == 0 && (rc = next_item(&names, err)) > 0)
		rc = add_name(&planner, names.item);
	for (size_t i = 0; rc == 0 && i < plan->metrics.count; i++)
		rc = bind_metric(&planner, &plan->metrics.items[i]);
	if (rc < 0)
		return rc;
	if (!plan->events.count)
		return hwp_fail_input(err, "no 24x7 event is named, nor a formula that counts one");
	return check_indexes_have_one_meaning(&planner);
}

void hwp_24x7_plan_free(struct hwp_24x7_plan *plan)
{
	for (size_t i = 0; i < plan->metrics.count; i++)
		hwp_formula_free(&plan->metrics.items[i].formula);
	HWP_ARRAY_FREE(&plan->metrics);
	HWP_ARRAY_FREE(&plan->events);
}
