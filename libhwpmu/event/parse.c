/* Lists and groups of events. */
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "core/suggest.h"
#include "event/syntax.h"

struct parser {
	const struct hwpmu_context *ctx;
	struct hwp_events *out;
	struct hwpmu_error *err;
	char *at;
	unsigned item;
};

/* HEAD[/TERMS/][[:]MODIFIERS] */
struct pieces {
	char *head, *terms;
	const char *modifiers;
};

static char *skip_space(char *text)
{
	return text + (hwp_skip_space(text) - text);
}

/* The slash that opens the terms, or the event's end. A breakpoint's length has a slash too. */
static char *find_terms(char *event)
{
	char *slash = event + hwp_length_before(event, "/,{}");

	if (*slash == '/' && hwp_breakpoint_text(event)) {
		char next = *hwp_skip_space(slash + 1);

		if (next >= '0' && next <= '9')
			slash += 1 + hwp_length_before(slash + 1, "/,{}");
	}
	return slash;
}

static char *find_end(char *event)
{
	char *at = find_terms(event);

	if (*at == '/')
		at = hwp_find_unquoted(at + 1, "/");
	return at + hwp_length_before(at, ",{}");
}

/* Tells the last colon of "cycles:u" from those of "sched:sched_switch" and "mem:0x10:w". */
static bool starts_modifiers(char *head, char *colon)
{
	const char *letters = hwp_skip_space(colon + 1);
	char name[64];
	struct hwp_attr unused;

	if (hwp_breakpoint_text(head))
		return colon != strchr(head, ':') && !strchr("rwx", hwp_lower(*letters));
	if (hwp_modifiers_valid(letters) || colon != strchr(head, ':'))
		return true;
	hwp_copy_string(name, HWP_MIN(sizeof(name), (size_t)(colon - head) + 1), head);
	/* A dot is in a vendor's name, and in no tracepoint's system. */
	return strchr(name, '.') || hwp_generic_find(hwp_trim(name), &unused);
}

static int split_event(char *text, struct pieces *out, struct hwpmu_error *err)
{
	char *slash = find_terms(text), *colon = strrchr(text, ':');

	*out = (struct pieces){ .modifiers = "" };
	if (*slash == '/') {
		char *end = hwp_find_unquoted(slash + 1, "/");

		if (!*end)
			return hwp_fail_input(err, "the closing '/' or quote is missing");
		*slash = *end = '\0';
		out->terms = slash + 1;
		end = skip_space(end + 1);
		out->modifiers = end + (*end == ':');
	} else if (colon && starts_modifiers(text, colon)) {
		*colon = '\0';
		out->modifiers = colon + 1;
	}
	out->head = hwp_trim(text);
	return *out->head ? 0 : hwp_fail_input(err, "it names no event or PMU");
}

/* One that was named alone stays, so that its open can say why it fails. */
static void drop_offline_instances(struct hwp_events *list, size_t first)
{
	for (size_t i = list->count; list->count - first > 1 && i-- > first;)
		if (hwp_event_lacks_cpus(&list->items[i]))
			memmove(&list->items[i], &list->items[i + 1],
				(--list->count - i) * sizeof(*list->items));
}

static int add_instances(struct parser *parser, const struct pieces *pieces, const char *name)
{
	struct hwp_events *out = parser->out;
	size_t first = out->count;
	int rc = hwp_event_resolve(parser->ctx, pieces->head, pieces->terms, out, parser->err);

	if (rc == 0)
		drop_offline_instances(out, first);
	for (size_t i = first; rc == 0 && i < out->count; i++) {
		struct hwp_event *event = &out->items[i];

		event->item = parser->item;
		event->has_instances = out->count - first > 1;
		if (!event->name[0])
			hwp_copy_string(event->name, sizeof(event->name), name);
		if (*pieces->modifiers)
			rc = hwp_modifiers_apply(pieces->modifiers, event, parser->err);
	}
	parser->item++;
	return rc;
}

/* Each is an item of its own, as if the list had named them one by one. */
HWP_NOINLINE static int add_matching_tracepoints(struct parser *parser, struct pieces pieces,
						 const char *name)
{
	const char *suffix = name + strlen(pieces.head);
	struct hwp_names found = { 0 };
	int rc = hwp_tracepoints_match(parser->ctx, pieces.head, &found, parser->err);

	if (rc == 0 && !found.count) {
		rc = hwp_fail(parser->err, -ENOENT, HWPMU_REASON_NOT_FOUND,
			      "no tracepoint matches '%s'", pieces.head);
		hwp_remedy(parser->err,
			   "a pattern is SYSTEM:NAME, as in sched:* or *:sys_enter_open*");
	}
	for (size_t i = 0; rc == 0 && i < found.count; i++) {
		char own_name[sizeof(parser->out->items->name)];

		pieces.head = found.items[i];
		snprintf(own_name, sizeof(own_name), "%s%s", pieces.head, suffix);
		rc = add_instances(parser, &pieces, own_name);
	}
	hwp_names_free(&found);
	return rc;
}

static int refuse_table(const char *name, struct hwpmu_error *err)
{
	hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
		      "'::' chooses a table in libpfm4, but here the CPU chooses it");
	hwp_remedy(err, "write %s", strstr(name, "::") + 2);
	return -EINVAL;
}

static int add_event(struct parser *parser, char *text, const char *name)
{
	struct pieces pieces;
	int rc = split_event(text, &pieces, parser->err);

	if (rc < 0)
		return rc;
	if (!pieces.terms && strchr(pieces.head, ':') && !hwp_breakpoint_text(pieces.head) &&
	    strstr(name, "::"))
		return refuse_table(name, parser->err);
	if (pieces.head[hwp_length_before(pieces.head, "*?[")] && strchr(pieces.head, ':') &&
	    !hwp_breakpoint_text(pieces.head))
		return add_matching_tracepoints(parser, pieces, name);
	return add_instances(parser, &pieces, name);
}

static int parse_event(struct parser *parser)
{
	char *start = skip_space(parser->at), *end = find_end(start), stop = *end;
	char name[sizeof(parser->out->items->name)];
	int rc;

	if (end == start)
		return hwp_fail_input(parser->err, "an event is missing %s%.40s%s",
				      stop ? "before '" : "at the end of the list", end,
				      stop ? "'" : "");
	*end = '\0';
	if (hwp_copy_string(name, sizeof(name), hwp_trim(start)))
		rc = add_event(parser, start, name);
	else
		rc = hwp_fail_limit(parser->err, "it is longer than %zu bytes", sizeof(name) - 1);
	if (rc < 0) {
		hwp_error_prefix(parser->err, "event '%.120s'", name);
		hwp_suggest_commas(name, parser->err);
	}
	*end = stop;
	parser->at = end;
	return rc;
}

static bool can_share_group(const struct hwp_event *a, const struct hwp_event *b)
{
	return strcmp(a->pmu, b->pmu) == 0 ||
	       (hwp_event_is_software(a) && hwp_event_is_software(b));
}

/* The kernel keeps a group on one PMU, so a group over instances becomes one for each. */
static void sort_by_pmu(struct hwp_event *events, size_t count)
{
	for (size_t leader = 0, next = 1; leader < count; leader = next++) {
		events[leader].joins_group = false;
		for (size_t i = next; i < count; i++) {
			struct hwp_event member;

			if (!can_share_group(&events[leader], &events[i]))
				continue;
			member = events[i];
			memmove(&events[next + 1], &events[next], (i - next) * sizeof(member));
			events[next++] = member;
		}
	}
}

void hwp_events_link_group(struct hwp_event *events, size_t count)
{
	struct hwp_event *leader = events;
	bool has_instances = false;

	for (size_t i = 0; i < count; i++) {
		events[i].in_braces = true;
		events[i].joins_group = i > 0;
		has_instances |= events[i].has_instances;
	}
	if (has_instances)
		sort_by_pmu(events, count);
	for (struct hwp_event *event = events; event < events + count; event++) {
		if (!event->joins_group) {
			leader = event;
			continue;
		}
		/* The kernel takes these from the leader only. */
		event->attr.pinned = event->attr.exclusive = 0;
		event->reads_group = false;
		event->counts_only |= leader->reads_group;
	}
}

static int parse_group_modifiers(struct parser *parser, size_t first)
{
	char *letters = skip_space(parser->at), *end = letters + hwp_length_before(letters, ","),
	     stop = *end;
	int rc = 0;

	*end = '\0';
	letters = hwp_trim(letters + (*letters == ':'));
	for (size_t i = first; rc == 0 && i < parser->out->count; i++)
		rc = hwp_modifiers_apply(letters, &parser->out->items[i], parser->err);
	*end = stop;
	parser->at = end;
	return rc;
}

static int parse_group(struct parser *parser)
{
	size_t first = parser->out->count;
	int rc;

	do {
		parser->at = skip_space(parser->at + 1);
		if (*parser->at == '{')
			return hwp_fail_input(parser->err, "a group can't hold another group");
		rc = parse_event(parser);
	} while (rc == 0 && *parser->at == ',');
	if (rc < 0)
		return rc;
	if (*parser->at++ != '}')
		return hwp_fail_input(parser->err, "a group lacks its closing '}'");
	rc = parse_group_modifiers(parser, first);
	for (size_t i = first; i < parser->out->count; i++)
		parser->out->items[i].bundle = parser->out->items[first].item + 1;
	if (rc == 0 && !parser->out->has_metrics)
		hwp_events_link_group(parser->out->items + first, parser->out->count - first);
	return rc;
}

static int parse_list(struct parser *parser)
{
	for (;; parser->at++) {
		int rc;

		parser->at = skip_space(parser->at);
		rc = *parser->at == '{' ? parse_group(parser) : parse_event(parser);
		if (rc < 0 || !*parser->at)
			return rc;
		if (*parser->at != ',')
			return hwp_fail_input(parser->err, "expected a comma before '%.40s'",
					      parser->at);
	}
}

int hwp_events_parse(const struct hwpmu_context *ctx, const char *text, struct hwp_events *out,
		     struct hwpmu_error *err)
{
	struct parser parser = { .ctx = ctx, .out = out, .err = err };
	size_t first = out->count;
	char *copy;
	int rc;

	if (!text || !*hwp_skip_space(text))
		return hwp_fail_input(err, "no event is named");
	if (strnlen(text, HWP_MAX_EVENT_TEXT + 1) > HWP_MAX_EVENT_TEXT)
		return hwp_fail_limit(err, "an event list has at most %d bytes",
				      HWP_MAX_EVENT_TEXT);
	for (size_t i = 0; i < out->count; i++)
		parser.item = HWP_MAX(parser.item, out->items[i].item + 1);
	parser.at = copy = hwp_strdup(text);
	if (!copy)
		return hwp_fail_memory(err);
	rc = parse_list(&parser);
	hwp_free(copy);
	return rc < 0 || out->has_metrics
		       ? rc
		       : hwp_events_add_leaders(ctx, out, first, parser.item, err);
}
