/* Wildcards in tracepoints, and the search for events. */
#include "machine.h"
#include "support/faults.h"

static struct hwpmu_error err;
static char seen[4096];

static const char *traced_tree(void)
{
	static const char *const files[][2] = {
		{ "enable", "0" },
		{ "sched/enable", "0" },
		{ "sched/sched_switch/id", "316" },
		{ "sched/sched_wakeup/id", "318" },
		{ "sched/sched_waking/id", "319" },
		{ "ftrace/bprint/format", "" },
		{ "irq/irq_wake/id", "7" },
	};
	const char *root = hybrid_tree();

	for (size_t i = 0; i < LENGTH(files); i++)
		tree_write(root, test_format("sys/kernel/tracing/events/%s", files[i][0]),
			   files[i][1]);
	pmu_write(root, "amd_iommu_0/type", "12\n");
	pmu_write(root, "amd_iommu_0/events/mem_trans_total", "csource=5\n");
	return root;
}

static const char *const expansions[][2] = {
	{ "sched:*", "sched:sched_switch=316 sched:sched_wakeup=318 sched:sched_waking=319 " },
	{ " *:*WAKE* ", "irq:irq_wake=7 sched:sched_wakeup=318 " },
	{ "sched:sched_wak[i]ng:k", "sched:sched_waking:k=319 " },
	{ "i??:*/period=5/,cs", "irq:irq_wake/period=5/=7 cs=3 " },
	{ "{sched:*wak*}", "sched:sched_wakeup=318 +sched:sched_waking=319 " },
};

TEST_EACH(each_matching_tracepoint_is_an_event_of_its_own, LENGTH(expansions))
{
	const struct hwp_events *list = parse(traced_tree(), expansions[_i][0]);
	const char *all = "";

	for (size_t i = 0; i < list->count; i++) {
		const struct hwp_event *event = &list->items[i];

		all = test_format("%s%s%s=%d ", all, event->joins_group ? "+" : "", event->name,
				  (int)event->attr.config);
		ck_assert(event->item == i && !event->has_instances);
		ck_assert_uint_eq(event->attr.exclude_user, strstr(event->name, ":k") != NULL);
		ck_assert_uint_eq(event->attr.sample_period, strchr(event->name, '/') ? 5 : 0);
	}
	ck_assert_str_eq(all, expansions[_i][1]);
}

TEST(a_pattern_that_matches_nothing_is_refused)
{
	struct hwp_events list = { 0 };

	ASSERT_FAILS(hwp_events_parse(context_of(traced_tree()), "ftrace:*", &list, &err),
		     HWPMU_REASON_NOT_FOUND, "no tracepoint matches 'ftrace:*'");
	ASSERT_FAILS(hwp_events_parse(context_of(hybrid_tree()), "sched:*", &list, &err),
		     HWPMU_REASON_NOT_MOUNTED, "tracefs");
}

static int note(const struct hwpmu_named_event *event, void *stop)
{
	snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), "%s ", event->name);
	return stop != NULL;
}

static const char *const searches[][2] = {
	{ "WAKE", "irq:irq_wake sched:sched_wakeup " },
	{ " sched\twak*g ", "sched:sched_waking " },
	{ "mispredicted", "branch-misses " },
	{ "major_faults", "major-faults " },
	{ "iommu total", "amd_iommu_0/mem_trans_total/ " },
	{ "core sched", "" },
};

TEST_EACH(a_search_finds_what_has_every_word, LENGTH(searches))
{
	ASSERT_OK(hwpmu_event_search(context_of(traced_tree()), searches[_i][0], note, NULL, &err));
	ck_assert_str_eq(seen, searches[_i][1]);
}

TEST(a_search_stops_on_request_and_has_limits)
{
	struct hwpmu_context *ctx = context_of(traced_tree());

	ck_assert_int_eq(hwpmu_event_search(ctx, NULL, note, seen, &err), 1);
	ck_assert_int_eq(hwpmu_event_search(ctx, "sched:", note, seen, &err), 1);
	ASSERT_FAILS(hwpmu_event_search(ctx, test_format("%300d", 0), NULL, NULL, &err),
		     HWPMU_REASON_BAD_INPUT, "callback");
	ASSERT_FAILS(hwpmu_event_search(ctx, test_format("%0300d", 0), note, NULL, &err),
		     HWPMU_REASON_LIMIT, "too long");
	ASSERT_FAILS(hwpmu_event_search(ctx, "a b c d e f g h i j k l m n o p q", note, NULL, &err),
		     HWPMU_REASON_LIMIT, "16 words");
}

static int expand_and_search(void *ctx, struct hwpmu_error *failure)
{
	struct hwp_events list = { 0 };
	int rc = hwp_events_parse(ctx, "*:*wak*", &list, failure);

	ck_assert(rc < 0 || list.count == 3);
	HWP_ARRAY_FREE(&list);
	seen[0] = '\0';
	if (rc == 0)
		rc = hwpmu_event_search(ctx, "wak", note, NULL, failure);
	ck_assert(rc < 0 || rc == 3);
	return HWP_MIN(rc, 0);
}

TEST(patterns_and_searches_survive_faults)
{
	inject_faults(expand_and_search, context_of(traced_tree()));
}
