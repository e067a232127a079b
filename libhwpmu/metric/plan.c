/*
 * A ratio is true only if its events count at the same times, so a metric's events are put in one
 * bundle: a group on each kind of core. Counters are few, so metrics share bundles where they have
 * events in common, and take in the events that the list names outside braces.
 */
#include "metric/plan.h"

#include <string.h>

#include "core/parse.h"
#include "event/syntax.h"

/* Events that take turns are only estimated, and in a short run may get no turn at all. */
static const struct usual_metric {
	char name[20];
	bool needs_free_counters;
	char stands_in_for[20];
} usual_metrics[] = {
	{ "ipc" },
	{ "branch_miss_rate" },
	{ "l3_miss_rate", true },
	{ "l3_mpki", true, "l3_miss_rate" },
	{ "l1d_miss_rate", true },
};

struct planner {
	struct hwp_metric_plan *plan;
	struct hwp_events *list;
	/* The present metric's events. Each one's item is its place in the metric's `inputs`. */
	struct hwp_events wanted;
	unsigned next_item;
	unsigned first_own_bundle, next_bundle; /* the earlier ones are the list's braces */
	struct hwpmu_error *err;
};

static void take_modifiers(struct hwp_event *event, const struct hwp_event *metric)
{
	struct hwp_attr *attr = &event->attr;

	attr->exclude_user = metric->attr.exclude_user;
	attr->exclude_kernel = metric->attr.exclude_kernel;
	attr->exclude_hv = metric->attr.exclude_hv;
	attr->exclude_idle = metric->attr.exclude_idle;
	attr->pinned = metric->attr.pinned;
	attr->exclusive = metric->attr.exclusive;
	if (metric->guests_given) {
		attr->exclude_guest = metric->attr.exclude_guest;
		attr->exclude_host = metric->attr.exclude_host;
	}
	event->privilege_given = metric->privilege_given;
	event->guests_given = metric->guests_given;
	event->weak_group = metric->weak_group;
}

static int want_input(struct planner *planner, struct hwp_planned_metric *metric,
		      const struct hwp_event *named, size_t variant, size_t input,
		      struct hwpmu_error *err)
{
	const struct hwp_variant *of = &metric->definition.variants[variant];
	struct hwp_events *wanted = &planner->wanted;
	size_t first = wanted->count;
	int rc = hwp_input_resolve(planner->plan->cores, of->core, of->inputs[input], wanted, err);

	for (size_t i = first; rc == 0 && i < wanted->count; i++) {
		struct hwp_event *event = &wanted->items[i];

		take_modifiers(event, named);
		hwp_copy_string(event->name, sizeof(event->name), metric->name);
		event->item = (unsigned)(variant * HWP_MAX_METRIC_INPUTS + input);
		event->has_instances = metric->definition.count > 1 || wanted->count - first > 1;
		metric->kinds[variant] = hwp_event_core_kind(event);
	}
	return rc;
}

static int want_inputs(struct planner *planner, struct hwp_planned_metric *metric,
		       const struct hwp_event *named, struct hwpmu_error *err)
{
	struct hwp_definition *definition = &metric->definition;
	int rc = hwp_metric_define(planner->plan->cores, hwp_metric_name_at(named->attr.config),
				   definition, err);

	planner->wanted.count = 0;
	for (size_t i = 0; rc == 0 && i < definition->count; i++)
		for (size_t at = 0; rc == 0 && at < definition->variants[i].formula.inputs.count;
		     at++)
			rc = want_input(planner, metric, named, i, at, err);
	if (rc < 0)
		hwp_error_prefix(err, "can't open %s", metric->name);
	return rc;
}

static bool is_same(const struct hwp_event *a, const struct hwp_event *b)
{
	return !a->is_metric && memcmp(&a->attr, &b->attr, sizeof(a->attr)) == 0 &&
	       strcmp(a->pmu, b->pmu) == 0 && a->privilege_given == b->privilege_given &&
	       a->guests_given == b->guests_given && a->has_instances == b->has_instances &&
	       a->scale == b->scale;
}

/* Bundle 0 has the events that are in no group. */
static struct hwp_event *find_in(const struct hwp_events *list, unsigned bundle,
				 const struct hwp_event *wanted)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].bundle == bundle && is_same(&list->items[i], wanted))
			return &list->items[i];
	return NULL;
}

/* Intel's slots and their shares have registers of their own. */
static bool takes_counter(const struct hwp_event *event)
{
	const struct hwp_led_events *rule = &hwp_driver_of(event->pmu)->led_events;

	return !rule->leader || event->attr.type == HWP_TYPE_HARDWARE ||
	       (event->attr.config & 0xff);
}

/* The counters that a bundle of `list` takes on one kind of core, with the wanted events. */
static unsigned size_with_wanted(const struct planner *planner, const struct hwp_events *list,
				 unsigned bundle, const struct hwp_core *core)
{
	const struct hwp_events *wanted = &planner->wanted;
	unsigned size = 0;

	for (const struct hwp_event *event = list->items; event < list->items + list->count;
	     event++)
		size += event->bundle == bundle && strcmp(event->pmu, core->pmu) == 0 &&
			takes_counter(event);
	for (const struct hwp_event *event = wanted->items; event < wanted->items + wanted->count;
	     event++)
		size += strcmp(event->pmu, core->pmu) == 0 && takes_counter(event) &&
			!find_in(list, bundle, event);
	return size;
}

static bool fits(const struct planner *planner, unsigned bundle)
{
	const struct hwp_cores *cores = planner->plan->cores;

	for (size_t i = 0; i < cores->count; i++)
		if (size_with_wanted(planner, planner->list, bundle, &cores->items[i]) >
		    hwp_safe_group_size(cores->items[i].traits))
			return false;
	return true;
}

static unsigned choose_bundle(struct planner *planner)
{
	const struct hwp_events *wanted = &planner->wanted;
	size_t most = 0;
	unsigned best = 0;

	for (unsigned bundle = 1; bundle < planner->next_bundle; bundle++) {
		size_t shared = 0;

		for (size_t i = 0; i < wanted->count; i++)
			shared += find_in(planner->list, bundle, &wanted->items[i]) != NULL;
		if (shared == wanted->count)
			return bundle;
		if (shared > most && bundle >= planner->first_own_bundle && fits(planner, bundle)) {
			most = shared;
			best = bundle;
		}
	}
	if (best)
		return best;
	/* Too large a group would never run. Apart, the events take turns, and are estimated. */
	return fits(planner, planner->next_bundle) ? planner->next_bundle++ : 0;
}

/* Returns the item that counts it. */
static int place_event(struct planner *planner, const struct hwp_event *wanted, unsigned bundle,
		       unsigned new_item)
{
	struct hwp_events *list = planner->list;
	struct hwp_event *event = find_in(list, bundle, wanted);
	bool is_own = bundle >= planner->first_own_bundle;

	if (!event && is_own) {
		event = find_in(list, 0, wanted);
		/* Another metric counts on an unnamed one's being apart. */
		if (event && event->item >= planner->plan->named_items)
			event = NULL;
	}
	if (!event) {
		if (list->count >= HWP_MAX_EVENTS)
			return hwp_fail_limit(
				planner->err,
				"a list has at most %d events, with those of its metrics",
				HWP_MAX_EVENTS);
		if (!HWP_PUSH(list, *wanted))
			return hwp_fail_memory(planner->err);
		event = &list->items[list->count - 1];
		event->item = new_item;
		planner->next_item = new_item + 1;
	}
	event->bundle = bundle;
	/* A guest may have fewer counters than its CPU. */
	event->weak_group |= is_own && !event->has_instances;
	return (int)event->item;
}

static int place_core_events(struct planner *planner, struct hwp_planned_metric *metric,
			     unsigned braces)
{
	unsigned bundle = braces ? braces : choose_bundle(planner);

	for (size_t i = 0; i < planner->wanted.count; i++) {
		const struct hwp_event *wanted = &planner->wanted.items[i];
		int item = place_event(planner, wanted, bundle, planner->next_item);

		if (item < 0)
			return item;
		metric->inputs[wanted->item / HWP_MAX_METRIC_INPUTS]
			      [wanted->item % HWP_MAX_METRIC_INPUTS] = item;
	}
	return 0;
}

/* Sums need no group, and these drivers accept groups that can never run. Instances share an item.
 */
static int place_shared_events(struct planner *planner, struct hwp_planned_metric *metric)
{
	const struct hwp_event *wanted = planner->wanted.items;
	unsigned new_item = 0;

	for (size_t i = 0; i < planner->wanted.count; i++) {
		int item;

		if (i == 0 || wanted[i].item != wanted[i - 1].item)
			new_item = planner->next_item;
		item = place_event(planner, &wanted[i], 0, new_item);
		if (item < 0)
			return item;
		metric->inputs[0][wanted[i].item] = item;
	}
	return 0;
}

static int refuse(struct planner *planner, struct hwp_planned_metric *metric,
		  const struct hwpmu_error *why)
{
	hwp_definition_free(&metric->definition);
	metric->refusal = hwp_malloc(sizeof(*why));
	if (!metric->refusal)
		return hwp_fail_memory(planner->err);
	*metric->refusal = *why;
	return 0;
}

static int plan_metric(struct planner *planner, const struct hwp_event *named, bool skips_lacking)
{
	struct hwp_metric_plan *plan = planner->plan;
	struct hwp_planned_metric *metric;
	struct hwpmu_error failure;
	int rc;

	if (named->attr.precise_ip || named->precise_max || named->reads_group)
		return hwp_fail_input(
			planner->err,
			"%s is a metric, and the modifiers p, P and S are for sampling",
			named->name);
	if (!HWP_PUSH(&plan->metrics, (struct hwp_planned_metric){ .item = named->item }))
		return hwp_fail_memory(planner->err);
	metric = &plan->metrics.items[plan->metrics.count - 1];
	hwp_copy_string(metric->name, sizeof(metric->name), named->name);
	rc = want_inputs(planner, metric, named, &failure);
	if (rc < 0 && skips_lacking && hwp_metric_is_lacking(rc))
		return refuse(planner, metric, &failure);
	if (rc < 0)
		return hwp_error_copy(planner->err, &failure);
	return metric->definition.is_shared ? place_shared_events(planner, metric)
					    : place_core_events(planner, metric, named->bundle);
}

/* Returns 1 if the machine has the metric's events, which are then the wanted ones. */
static int try_inputs(struct planner *planner, const struct hwp_event *named)
{
	struct hwp_planned_metric trial = { 0 };
	struct hwpmu_error failure;
	int rc = want_inputs(planner, &trial, named, &failure);

	hwp_definition_free(&trial.definition);
	if (rc < 0)
		return hwp_metric_is_lacking(rc) ? 0 : hwp_error_copy(planner->err, &failure);
	return 1;
}

static int count_wanted(struct planner *planner, struct hwp_events *counted)
{
	for (size_t i = 0; i < planner->wanted.count; i++)
		if (!find_in(counted, 0, &planner->wanted.items[i]) &&
		    !HWP_PUSH(counted, planner->wanted.items[i]))
			return hwp_fail_memory(planner->err);
	return 0;
}

/* Gathers what the list counts by itself, with the events of its metrics, as if in no group. */
static int count_named(struct planner *planner, struct hwp_events *counted)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < planner->list->count; i++) {
		struct hwp_event event = planner->list->items[i];

		event.bundle = 0;
		if (event.is_metric) {
			rc = try_inputs(planner, &event);
			rc = rc > 0 ? count_wanted(planner, counted) : rc;
		} else if (!find_in(counted, 0, &event) && !HWP_PUSH(counted, event)) {
			rc = hwp_fail_memory(planner->err);
		}
	}
	return rc;
}

static bool is_named(const struct hwp_events *list, const char *metric)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].is_metric && strcmp(list->items[i].name, metric) == 0)
			return true;
	return false;
}

static bool has_free_counters(const struct planner *planner, const struct hwp_events *counted)
{
	const struct hwp_cores *cores = planner->plan->cores;

	for (const struct hwp_core *core = cores->items; core < cores->items + cores->count; core++)
		if (size_with_wanted(planner, counted, 0, core) > hwp_free_counters(core->traits))
			return false;
	return true;
}

static int add_if_possible(struct planner *planner, const struct usual_metric *usual,
			   struct hwp_events *counted)
{
	struct hwp_event named = { .is_metric = true,
				   .item = planner->next_item,
				   .attr.config = (uint64_t)hwp_metric_name_find(usual->name) };
	int rc;

	if (is_named(planner->list, usual->name) || is_named(planner->list, usual->stands_in_for))
		return 0;
	rc = try_inputs(planner, &named);
	if (rc <= 0 || (usual->needs_free_counters && !has_free_counters(planner, counted)))
		return HWP_MIN(rc, 0);
	hwp_copy_string(named.name, sizeof(named.name), usual->name);
	if (!HWP_PUSH(planner->list, named))
		return hwp_fail_memory(planner->err);
	planner->next_item++;
	return count_wanted(planner, counted);
}

static int add_usual(struct planner *planner)
{
	struct hwp_events counted = { 0 };
	int rc;

	if (!planner->plan->cores->items[0].pmu[0])
		return 0;
	rc = count_named(planner, &counted);
	for (size_t i = 0; rc == 0 && i < HWP_LENGTH(usual_metrics); i++)
		rc = add_if_possible(planner, &usual_metrics[i], &counted);
	HWP_ARRAY_FREE(&counted);
	return rc;
}

static void drop_metrics(struct hwp_events *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		if (!list->items[i].is_metric)
			list->items[kept++] = list->items[i];
	list->count = kept;
}

/* Moves the events of the bundle that begins at `first` together, and returns how many they are. */
static size_t gather(struct hwp_events *list, size_t first)
{
	struct hwp_event *events = list->items;
	size_t end = first + 1;

	for (size_t i = end; i < list->count; i++) {
		struct hwp_event member;

		if (events[i].bundle != events[first].bundle)
			continue;
		member = events[i];
		memmove(&events[end + 1], &events[end], (i - end) * sizeof(member));
		events[end++] = member;
	}
	return end - first;
}

static void link_bundles(struct hwp_events *list)
{
	for (size_t first = 0, count; first < list->count; first += count) {
		count = list->items[first].bundle ? gather(list, first) : 1;
		if (list->items[first].bundle)
			hwp_events_link_group(&list->items[first], count);
	}
}

static int plan_all(struct planner *planner, unsigned flags)
{
	struct hwp_events *list = planner->list;
	int rc = 0;

	for (size_t i = 0; i < list->count; i++) {
		planner->next_item = HWP_MAX(planner->next_item, list->items[i].item + 1);
		planner->next_bundle = HWP_MAX(planner->next_bundle, list->items[i].bundle + 1);
	}
	planner->first_own_bundle = planner->next_bundle;
	if (flags & HWP_PLAN_ADD_USUAL)
		rc = add_usual(planner);
	planner->plan->named_items = planner->next_item;
	for (size_t i = 0; rc == 0 && i < list->count; i++) {
		const struct hwp_event named = list->items[i];

		if (named.is_metric)
			rc = plan_metric(planner, &named, flags & HWP_PLAN_SKIP_LACKING);
	}
	if (rc < 0)
		return rc;
	drop_metrics(list);
	link_bundles(list);
	return hwp_events_add_leaders(planner->plan->cores->ctx, list, 0, planner->next_item,
				      planner->err);
}

int hwp_metrics_plan(const struct hwpmu_context *ctx, struct hwp_events *list, unsigned flags,
		     struct hwp_metric_plan *plan, struct hwpmu_error *err)
{
	struct planner planner = { .plan = plan, .list = list, .next_bundle = 1, .err = err };
	int rc;

	plan->cores = hwp_malloc(sizeof(*plan->cores));
	if (!plan->cores)
		return hwp_fail_memory(err);
	rc = hwp_cores_read(ctx, plan->cores, err);
	if (rc == 0)
		rc = plan_all(&planner, flags);
	HWP_ARRAY_FREE(&planner.wanted);
	return rc;
}

void hwp_metric_plan_free(struct hwp_metric_plan *plan)
{
	for (size_t i = 0; i < plan->metrics.count; i++) {
		hwp_definition_free(&plan->metrics.items[i].definition);
		hwp_free(plan->metrics.items[i].refusal);
	}
	HWP_ARRAY_FREE(&plan->metrics);
	hwp_free(plan->cores);
}
