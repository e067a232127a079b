#include <string.h>

#include "core/context.h"
#include "counter/counters.h"
#include "diagnose/open.h"
#include "diagnose/unit.h"
#include "event/open.h"
#include "hardware/unit.h"

int hwp_counters_begin(struct hwpmu_context *ctx, struct hwpmu_counters **out,
		       struct hwpmu_error *err)
{
	struct hwpmu_counters *counters = *out = hwp_calloc(1, sizeof(*counters));

	if (!counters)
		return hwp_fail_memory(err);
	counters->ctx = hwp_context_hold(ctx);
	hwp_forbid_direct_reads(counters);
	hwp_owner_claim(&counters->owner);
	counters->opener = pthread_self();
	return 0;
}

void hwp_counters_set_source(struct hwpmu_counters *counters,
			     const struct hwp_counter_source *source)
{
	counters->source = *source;
}

int hwp_counters_add_label(struct hwpmu_counters *counters, const char *name, const char *value,
			   struct hwpmu_error *err)
{
	char *copy;

	if (!value)
		return 0;
	if (counters->label_count == HWP_MAX_SHARED_LABELS)
		return hwp_fail_limit(err, "counters have at most %d labels",
				      HWP_MAX_SHARED_LABELS);
	copy = hwp_strdup(value);
	if (!copy)
		return hwp_fail_memory(err);
	counters->labels[counters->label_count++] = (struct hwpmu_label){ name, copy };
	return 0;
}

static void free_recipe(struct hwp_recipe *recipe)
{
	while (recipe) {
		struct hwp_recipe *next = recipe->next;

		hwp_formula_free(&recipe->formula);
		hwp_free(recipe);
		recipe = next;
	}
}

static struct hwp_recipe *make_recipe(const struct hwp_metric *metric)
{
	size_t inputs = metric->formula->inputs.count, steps = metric->formula->steps.count;
	struct hwp_recipe *recipe = hwp_calloc(1, sizeof(*recipe) + inputs * sizeof(int));

	if (!recipe || !HWP_RESERVE(&recipe->formula.steps, steps)) {
		hwp_free(recipe);
		return NULL;
	}
	for (size_t i = 0; i < steps; i++)
		recipe->formula.steps.items[i] = metric->formula->steps.items[i];
	recipe->formula.steps.count = steps;
	recipe->input_count = inputs;
	recipe->core_kind = metric->core_kind;
	memcpy(recipe->inputs, metric->inputs, inputs * sizeof(int));
	return recipe;
}

static int push_total(struct hwpmu_counters *counters, struct hwp_total *total, const char *name,
		      const char *unit, struct hwpmu_error *err)
{
	for (size_t i = 0; i < counters->totals.count; i++)
		total->is_repeat |= strcmp(counters->totals.items[i].name, name) == 0;
	total->first = HWP_NO_MEMBER;
	total->name = hwp_strdup(name);
	hwp_copy_string(total->unit, sizeof(total->unit), unit ? unit : "");
	memcpy(stpcpy(total->rate_unit, total->unit), "/s", sizeof("/s"));
	if (total->name && HWP_PUSH(&counters->totals, *total))
		return (int)counters->totals.count - 1;
	hwp_free(total->name);
	free_recipe(total->recipe);
	return hwp_fail_memory(err);
}

int hwp_counters_add_total(struct hwpmu_counters *counters, const struct hwp_event *event,
			   enum hwpmu_scope scope, struct hwpmu_error *err)
{
	struct hwp_total total = { .scale = event->scale > 0 ? event->scale : 1,
				   .scope = scope,
				   .is_level = event->is_level,
				   .side = hwp_clock_side(&event->attr, scope) };

	counters->splits_clocks |= total.side == HWP_CLOCK_USER || total.side == HWP_CLOCK_KERNEL;
	return push_total(counters, &total, event->name, event->unit, err);
}

int hwp_counters_add_metric(struct hwpmu_counters *counters, const struct hwp_metric *metric,
			    struct hwpmu_error *err)
{
	struct hwp_total total = { .scope = metric->scope,
				   .is_level = !metric->is_count,
				   .adds_up = metric->adds_up,
				   .is_estimate = metric->is_estimate };

	if (!metric->formula->inputs.count)
		return hwp_fail_limit(err, "the metric %s must have 1 to %d inputs", metric->name,
				      HWP_FORMULA_MAX_INPUTS);
	total.recipe = make_recipe(metric);
	if (!total.recipe)
		return hwp_fail_memory(err);
	return push_total(counters, &total, metric->name, metric->unit, err);
}

int hwp_counters_add_variant(struct hwpmu_counters *counters, const struct hwp_metric *metric,
			     struct hwpmu_error *err)
{
	struct hwp_total *total = &counters->totals.items[counters->totals.count - 1];
	struct hwp_recipe *recipe = make_recipe(metric);

	if (!recipe)
		return hwp_fail_memory(err);
	recipe->next = total->recipe;
	total->recipe = recipe;
	return 0;
}

int hwp_counters_add_part(struct hwpmu_counters *counters, const struct hwpmu_label *labels,
			  size_t label_count, enum hwpmu_scope scope, struct hwpmu_error *err)
{
	struct hwp_part part = { .scope = scope, .label_count = label_count };

	if (label_count > HWP_MAX_PART_LABELS)
		return hwp_fail_limit(err, "a part has at most %d labels", HWP_MAX_PART_LABELS);
	for (size_t i = 0; i < label_count; i++) {
		part.labels[i].name = labels[i].name;
		hwp_copy_string(part.labels[i].value, sizeof(part.labels[i].value),
				labels[i].value);
	}
	return HWP_PUSH(&counters->parts, part) ? (int)counters->parts.count - 1
						: hwp_fail_memory(err);
}

/* The clocks run on in the kernel, whatever the attribute says. */
static bool leaves_out_kernel(const struct hwp_attr *attr)
{
	return attr->exclude_kernel && !hwp_attr_is_clock(attr);
}

static bool may_narrow(const struct hwp_count *count)
{
	const struct hwp_event *event = count->event;
	bool knows_privilege = event->attr.type <= HWP_TYPE_BREAKPOINT || event->has_cpus;

	return knows_privilege && !event->privilege_given && !hwp_attr_needs_kernel(&event->attr) &&
	       count->place.pid >= 0 && !count->place.is_cgroup;
}

static struct hwp_attr counting_attr(const struct hwpmu_counters *counters,
				     const struct hwp_count *count, bool leads)
{
	struct hwp_attr attr = count->event->attr;

	attr.sample_period = attr.freq = 0;
	attr.read_format = HWP_FORMAT_GROUP | HWP_FORMAT_ID | HWP_FORMAT_TIME_ENABLED |
			   HWP_FORMAT_TIME_RUNNING;
	attr.disabled = leads;
	attr.enable_on_exec = leads && count->on_exec;
	attr.inherit = count->inherit;
	attr.inherit_thread =
		count->inherit && !count->inherit_processes && !counters->inherits_processes;
	if (counters->user_only && may_narrow(count))
		attr.exclude_kernel = attr.exclude_hv = 1;
	return attr;
}

/* Gives up, for good, what this kernel or this user can't have; false if nothing is left to. */
static bool drop_refused_feature(struct hwpmu_counters *counters, const struct hwp_count *count,
				 const struct hwp_attr *attr, int code)
{
	if (code == -EACCES && !counters->user_only && may_narrow(count)) {
		counters->user_only = true;
		return true;
	}
	if (code == -EINVAL && attr->inherit_thread && !counters->members.count) {
		counters->inherits_processes = true;
		return true;
	}
	return false;
}

static int open_event(struct hwpmu_counters *counters, const struct hwp_count *count, int group_fd,
		      struct hwp_attr *attr)
{
	int fd;

	do {
		*attr = counting_attr(counters, count, group_fd < 0);
		fd = hwp_event_open(counters->ctx, count->event, attr, count->place, group_fd);
	} while (fd < 0 && drop_refused_feature(counters, count, attr, fd));
	return fd;
}

static void adopt_quirks(struct hwp_group *group, const struct hwp_driver *driver)
{
	group->read_stopped |= !!(driver->quirks & HWP_QUIRK_READ_STOPPED);
	group->counts_while_stopped |= !!(driver->quirks & HWP_QUIRK_COUNTS_WHILE_STOPPED);
	if (driver->max_per_ns)
		group->max_per_ns = driver->max_per_ns;
}

static int keep_member(struct hwpmu_counters *counters, const struct hwp_count *count,
		       const struct hwp_attr *attr, int fd)
{
	size_t index = counters->members.count++;
	struct hwp_group *group;

	if (attr->disabled) {
		counters->groups.items[counters->groups.count] =
			(struct hwp_group){ .first = index,
					    .peer = counters->groups.count,
					    .bundle = count->event->bundle,
					    .always_runs = count->place.pid < 0 };
		counters->groups.count++;
	}
	group = &counters->groups.items[counters->groups.count - 1];
	group->length++;
	adopt_quirks(group, hwp_driver_of(count->event->pmu));
	/* Counters that can't be stopped are the firmware's, and the driver reads a copy. */
	group->is_periodic |= group->counts_while_stopped && !count->event->simulated;
	counters->members.items[index] = (struct hwp_member){
		.event = hwp_hold_event(fd),
		.never_competes =
			hwp_event_is_software(count->event) || attr->type == HWP_TYPE_BREAKPOINT,
		.roams = count->event->has_cpus,
		.core_kind = hwp_event_core_kind(count->event),
		.is_level = count->event->is_level,
		.group = counters->groups.count - 1,
		.total = (size_t)count->total,
		.part = (size_t)count->part,
		.peer = index,
		.flags = (count->event->simulated ? HWPMU_VALUE_SIMULATED : 0) |
			 (leaves_out_kernel(attr) ? HWPMU_VALUE_USER_ONLY : 0),
	};
	return (int)index;
}

static int check_countable(const struct hwpmu_counters *counters, const struct hwp_event *event,
			   struct hwpmu_error *err)
{
	const struct hwp_driver *driver = hwp_driver_of(event->pmu);
	struct hwp_cause cause;

	if (!driver->why_miscounted || event->simulated)
		return 0;
	cause = driver->why_miscounted(counters->ctx, event->pmu, &event->attr);
	return cause.message ? hwp_fail_cause(err, -EOPNOTSUPP, cause) : 0;
}

/* The kernel has only EINVAL for that. */
static bool is_one_too_many(struct hwpmu_counters *counters, const struct hwp_count *count)
{
	const struct hwp_group *group = &counters->groups.items[counters->groups.count - 1];
	bool has_rival = false;
	struct hwp_attr attr;
	int fd;

	for (size_t i = 0; i < group->length; i++)
		has_rival |= !counters->members.items[group->first + i].never_competes;
	if (!has_rival || hwp_event_is_software(count->event))
		return false;
	fd = open_event(counters, count, -1, &attr);
	hwp_sys_close(fd);
	return fd >= 0;
}

static int refuse_large_group(const struct hwpmu_counters *counters, const struct hwp_event *event,
			      struct hwpmu_error *err)
{
	hwp_error_set(err, -EINVAL, HWPMU_REASON_UNSUPPORTED,
		      "it does not fit in its group: the %zu events before it leave it no counter, "
		      "or are another PMU's",
		      counters->groups.items[counters->groups.count - 1].length);
	hwp_remedy(err, "split the group, or leave the braces out, so that the events take turns");
	hwp_error_prefix(err, "can't open %s", event->name);
	return -EINVAL;
}

int hwp_counters_add_event(struct hwpmu_counters *counters, const struct hwp_count *count,
			   struct hwpmu_error *err)
{
	size_t groups = counters->groups.count;
	bool joins = count->joins_group && groups;
	int leader =
		joins ? counters->members.items[counters->groups.items[groups - 1].first].event.fd
		      : -1;
	struct hwp_attr attr;
	int fd = check_countable(counters, count->event, err);

	if (fd < 0)
		return fd;
	if (!HWP_RESERVE(&counters->members, counters->members.count + 1) ||
	    !HWP_RESERVE(&counters->groups, groups + 1))
		return hwp_fail_memory(err);
	fd = open_event(counters, count, leader, &attr);
	if (fd == -EINVAL && joins && count->event->weak_group)
		fd = open_event(counters, count, -1, &attr);
	if (fd >= 0)
		return keep_member(counters, count, &attr, fd);
	if (fd == -EINVAL && joins && is_one_too_many(counters, count))
		return refuse_large_group(counters, count->event, err);
	hwp_diagnose_open(counters->ctx, count->event, &attr, count->place, fd, err);
	return fd;
}

static void link_members(struct hwpmu_counters *counters)
{
	counters->is_simple = counters->groups.count == 1 && !counters->source.check &&
			      !counters->hidden_totals && !counters->misses_parts &&
			      !counters->witnesses.count &&
			      counters->members.count == counters->totals.count &&
			      counters->members.count <= HWP_MAX_DIRECT;
	for (size_t i = counters->members.count; i-- > 0;) {
		struct hwp_member *member = &counters->members.items[i];
		const struct hwp_group *group = &counters->groups.items[member->group];
		struct hwp_total *total = &counters->totals.items[member->total];
		struct hwp_part *part = &counters->parts.items[member->part];

		part->first_member = i;
		part->end_member = HWP_MAX(part->end_member, i + 1);
		member->next = total->first;
		total->first = i;
		member->exact = (struct hwpmu_value){ .coverage = 1,
						      .status = HWPMU_STATUS_EXACT,
						      .scope = total->scope,
						      .flags = member->flags,
						      .unit = total->unit };
		counters->is_simple &= member->total == i && total->scale == 1 && !total->side &&
				       !total->refusal && !member->is_level &&
				       !group->always_runs && !group->is_mapped &&
				       !group->read_stopped;
	}
}

static void move_leaders_high(struct hwpmu_counters *counters)
{
	for (size_t i = 0; i < counters->groups.count; i++) {
		struct hwp_group *group = &counters->groups.items[i];

		group->has_high_fd =
			hwp_held_move_high(&counters->members.items[group->first].event);
	}
}

static int complete(struct hwpmu_counters *counters, struct hwpmu_error *err)
{
	size_t longest = 0;

	move_leaders_high(counters);
	link_members(counters);
	for (size_t i = 0; i < hwp_counters_shown(counters); i++) {
		const struct hwp_total *total = &counters->totals.items[i];

		if (total->first == HWP_NO_MEMBER && !total->recipe && !total->refusal)
			return hwp_fail(err, -ENODEV, HWPMU_REASON_NO_HARDWARE,
					"none of the target's CPUs has the PMU of %s", total->name);
	}
	for (size_t i = 0; i < counters->groups.count; i++)
		longest = HWP_MAX(longest, counters->groups.items[i].length);
	counters->buffer = hwp_calloc(1, hwp_group_counts_size(longest));
	return counters->buffer ? 0 : hwp_fail_memory(err);
}

int hwp_counters_finish(struct hwpmu_counters *counters, int rc, struct hwpmu_counters **out,
			struct hwpmu_error *err)
{
	if (rc >= 0)
		rc = complete(counters, err);
	*out = rc < 0 ? NULL : counters;
	if (rc < 0)
		hwpmu_counters_close(counters);
	return rc;
}

void hwp_counters_cut(struct hwpmu_counters *counters, size_t members, size_t parts)
{
	/* A child has none of the parent's control pages, and may have reused their addresses. */
	bool unmap = hwp_owner_is_caller(&counters->owner);

	while (counters->members.count > members) {
		struct hwp_member *member = &counters->members.items[--counters->members.count];

		if (member->page && unmap)
			hwp_sys_munmap(member->page, hwp_sys_page_size());
		hwp_held_close(&member->event);
		if (--counters->groups.items[member->group].length == 0)
			counters->groups.count--;
	}
	counters->parts.count = parts;
}

void hwpmu_counters_close(struct hwpmu_counters *counters)
{
	if (!counters)
		return;
	hwp_counters_cut(counters, 0, 0);
	hwp_counters_drop_guards(counters);
	hwp_tripwire_close(&counters->tripwire);
	if (counters->source.release)
		counters->source.release(counters->source.state);
	for (size_t i = 0; i < counters->totals.count; i++) {
		hwp_free(counters->totals.items[i].name);
		hwp_free(counters->totals.items[i].refusal);
		free_recipe(counters->totals.items[i].recipe);
	}
	for (size_t i = 0; i < counters->label_count; i++)
		hwp_free(counters->labels[i].value);
	HWP_ARRAY_FREE(&counters->members);
	HWP_ARRAY_FREE(&counters->groups);
	HWP_ARRAY_FREE(&counters->totals);
	HWP_ARRAY_FREE(&counters->parts);
	HWP_ARRAY_FREE(&counters->witnesses);
	HWP_ARRAY_FREE(&counters->shared_pmus);
	hwp_free(counters->buffer);
	hwp_owner_release(&counters->owner);
	hwpmu_context_close(counters->ctx);
	hwp_free(counters);
}
