/* Putting the events that count only behind a certain leader, such as top-down metrics, there. */
#include <stdio.h>
#include <string.h>

#include "event/syntax.h"

struct arranger {
	const struct hwpmu_context *ctx;
	struct hwp_events *list;
	size_t first;
	unsigned next_item;
	struct hwp_event leader; /* as the present event needs it */
	struct hwpmu_error *err;
};

static const struct hwp_led_events *rule_for(const struct hwp_event *event)
{
	const struct hwp_led_events *rule = &hwp_driver_of(event->pmu)->led_events;
	bool is_generic =
		event->attr.type == HWP_TYPE_HARDWARE || event->attr.type == HWP_TYPE_HW_CACHE;

	return rule->leader && !is_generic && (event->attr.config & rule->mask) == rule->config
		       ? rule
		       : NULL;
}

/* The leader's filters are the ones that the hardware applies to all that it leads. */
static bool have_same_filters(const struct hwp_event *a, const struct hwp_event *b)
{
	return a->attr.exclude_user == b->attr.exclude_user &&
	       a->attr.exclude_kernel == b->attr.exclude_kernel &&
	       a->attr.exclude_host == b->attr.exclude_host &&
	       a->attr.exclude_guest == b->attr.exclude_guest;
}

static bool is_same_event(const struct hwp_event *a, const struct hwp_event *b)
{
	return a->attr.type == b->attr.type && a->attr.config == b->attr.config &&
	       strcmp(a->pmu, b->pmu) == 0;
}

static void copy_filters(struct hwp_event *to, const struct hwp_event *from)
{
	to->attr.exclude_user = from->attr.exclude_user;
	to->attr.exclude_kernel = from->attr.exclude_kernel;
	to->attr.exclude_hv = from->attr.exclude_hv;
	to->attr.exclude_idle = from->attr.exclude_idle;
	to->attr.exclude_host = from->attr.exclude_host;
	to->attr.exclude_guest = from->attr.exclude_guest;
	to->privilege_given = from->privilege_given;
	to->guests_given = from->guests_given;
}

static void name_leader(struct hwp_event *leader, const char *alias)
{
	const struct hwp_attr *attr = &leader->attr;
	bool privilege = leader->privilege_given, guests = leader->guests_given;

	snprintf(leader->name, sizeof(leader->name), "%s%s%s%s%s%s%s", alias,
		 privilege || guests ? ":" : "", privilege && !attr->exclude_user ? "u" : "",
		 privilege && !attr->exclude_kernel ? "k" : "",
		 privilege && !attr->exclude_hv ? "h" : "",
		 guests && !attr->exclude_guest ? "G" : "",
		 guests && !attr->exclude_host ? "H" : "");
}

/* Returns 1, or 0 if the PMU lists no such leader: then the encoding means something else. */
static int describe_leader(struct arranger *arranger, const struct hwp_event *led,
			   const char *alias)
{
	struct hwp_pmu pmu;
	char terms[256];
	int rc = hwp_pmu_open(arranger->ctx, led->pmu, &pmu, arranger->err);

	if (rc == 0)
		rc = hwp_pmu_read(&pmu, "events", alias, terms, sizeof(terms), arranger->err);
	if (rc <= 0)
		return rc;
	hwp_pmu_event(&pmu, "", &arranger->leader);
	copy_filters(&arranger->leader, led);
	name_leader(&arranger->leader, alias);
	rc = hwp_pmu_apply(&pmu, alias, &arranger->leader, arranger->err);
	return rc < 0 ? rc : 1;
}

static size_t group_start(const struct hwp_events *list, size_t at)
{
	while (list->items[at].joins_group)
		at--;
	return at;
}

static size_t group_end(const struct hwp_events *list, size_t at)
{
	while (++at < list->count && list->items[at].joins_group)
		;
	return at;
}

static size_t find_in_group(const struct hwp_events *list, size_t member,
			    const struct hwp_event *wanted)
{
	for (size_t i = group_start(list, member), end = group_end(list, member); i < end; i++)
		if (is_same_event(&list->items[i], wanted))
			return i;
	return SIZE_MAX;
}

/* Moves an event to just before the one that is now at `before`, and returns its new place. */
static size_t move_event(struct hwp_events *list, size_t from, size_t before)
{
	struct hwp_event *items = list->items, moved = items[from];
	size_t to = before - (from < before);

	if (from < to)
		memmove(&items[from], &items[from + 1], (to - from) * sizeof(moved));
	else
		memmove(&items[to + 1], &items[to], (from - to) * sizeof(moved));
	items[to] = moved;
	return to;
}

/* The kernel takes these from the leader only. */
static void hand_over_scheduling(struct hwp_event *from, struct hwp_event *to)
{
	to->attr.pinned |= from->attr.pinned;
	to->attr.exclusive |= from->attr.exclusive;
	from->attr.pinned = from->attr.exclusive = 0;
}

/* Such a leader can't sample, so with S the first member that can does it. */
static void hand_over_sampling(struct hwp_events *list, size_t start)
{
	struct hwp_event *leader = &list->items[start];

	leader->counts_only = true;
	for (size_t i = start + 1; leader->reads_group && i < group_end(list, start); i++) {
		struct hwp_event *member = &list->items[i];

		if (rule_for(member))
			continue;
		member->reads_group = true;
		member->counts_only = leader->reads_group = false;
	}
}

static void put_in_front(struct hwp_events *list, size_t leader, size_t start)
{
	if (leader != start) {
		start = move_event(list, leader, start);
		list->items[start].joins_group = false;
		list->items[start + 1].joins_group = true;
		hand_over_scheduling(&list->items[start + 1], &list->items[start]);
	}
	hand_over_sampling(list, start);
}

/* A second leader would take turns with the first, so one that the list has is shared. */
static size_t find_leader_elsewhere(const struct arranger *arranger, size_t led)
{
	const struct hwp_events *list = arranger->list;
	const struct hwp_event *event = &list->items[led];

	for (size_t i = arranger->first; i < list->count; i++) {
		const struct hwp_event *other = &list->items[i];

		if (!is_same_event(other, &arranger->leader) || !have_same_filters(other, event))
			continue;
		if (event->in_braces ? !other->joins_group && group_end(list, i) == i + 1
				     : find_in_group(list, i, event) == SIZE_MAX)
			return i;
	}
	return SIZE_MAX;
}

static int add_leader(struct arranger *arranger)
{
	if (arranger->list->count >= HWP_MAX_EVENTS)
		return hwp_fail_limit(arranger->err,
				      "a list has at most %d events, with their leaders",
				      HWP_MAX_EVENTS);
	arranger->leader.item = arranger->next_item++;
	return HWP_PUSH(arranger->list, arranger->leader) ? 0 : hwp_fail_memory(arranger->err);
}

static void join_group(struct hwp_events *list, size_t led, size_t leader)
{
	size_t start = group_start(list, leader);

	hand_over_scheduling(&list->items[led], &list->items[start]);
	put_in_front(list, leader, start);
	led = move_event(list, led, group_end(list, start));
	list->items[led].joins_group = true;
}

static int give_leader(struct arranger *arranger, size_t led)
{
	struct hwp_events *list = arranger->list;
	size_t leader = find_in_group(list, led, &arranger->leader);

	if (leader != SIZE_MAX && !have_same_filters(&list->items[leader], &list->items[led])) {
		hwp_error_set(arranger->err, -EINVAL, HWPMU_REASON_BAD_INPUT,
			      "%s can't have other modifiers than its group's leader, %s",
			      list->items[led].name, list->items[leader].name);
		hwp_remedy(arranger->err, "give them the same ones, or leave the braces out");
		return -EINVAL;
	}
	if (leader == SIZE_MAX)
		leader = find_leader_elsewhere(arranger, led);
	if (leader == SIZE_MAX) {
		int rc = add_leader(arranger);

		if (rc < 0)
			return rc;
		leader = list->count - 1;
	}
	list->items[led].needs_leader = true;
	if (list->items[led].in_braces)
		put_in_front(list, leader, group_start(list, led));
	else
		join_group(list, led, leader);
	return 0;
}

static int arrange(struct arranger *arranger, bool in_braces)
{
	for (size_t i = arranger->first; i < arranger->list->count;) {
		const struct hwp_event *event = &arranger->list->items[i];
		const struct hwp_led_events *rule =
			event->in_braces == in_braces && !event->needs_leader ? rule_for(event)
									      : NULL;
		int rc = rule ? describe_leader(arranger, event, rule->leader) : 0;

		if (rc == 0) {
			i++;
			continue;
		}
		if (rc > 0)
			rc = give_leader(arranger, i);
		if (rc < 0)
			return rc;
		/* Another event may have moved up to this place. */
	}
	return 0;
}

HWP_NOINLINE static int arrange_all(const struct hwpmu_context *ctx, struct hwp_events *list,
				    size_t first, unsigned next_item, struct hwpmu_error *err)
{
	struct arranger arranger = { ctx, list, first, next_item, .err = err };
	int rc = arrange(&arranger, true);

	return rc < 0 ? rc : arrange(&arranger, false);
}

int hwp_events_add_leaders(const struct hwpmu_context *ctx, struct hwp_events *list, size_t first,
			   unsigned next_item, struct hwpmu_error *err)
{
	for (size_t i = first; i < list->count; i++)
		if (!hwp_event_is_software(&list->items[i]) && rule_for(&list->items[i]))
			return arrange_all(ctx, list, first, next_item, err);
	return 0;
}
