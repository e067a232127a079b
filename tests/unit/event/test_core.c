/* What the events of core PMUs get unasked: a leader, no guests, and no PMU that is offline. */
#include "machine.h"
#include "support/faults.h"
#include "support/machines.h"

#define FORMAT "format/event=config:0-7 format/umask=config:8-15 "
#define TOP_DOWN                                                                  \
	FORMAT "events/slots=event=0,umask=4 events/retiring=event=0,umask=0x80 " \
	       "events/backend=event=0,umask=0x83"

static struct hwpmu_error err;

static const char *ice_lake(void)
{
	const char *root = tree_new(2);

	machine_add_pmu(root, "cpu", 4, TOP_DOWN);
	return root;
}

static const char *alder_lake(void)
{
	const char *root = hybrid_tree();

	machine_add_pmu(root, "cpu_core", 4, TOP_DOWN);
	machine_add_pmu(root, "cpu_atom", 10, FORMAT "events/retiring=event=0xc2");
	return root;
}

/* Names with their item numbers; "+" joins the group before, and "*" reads its group. */
static const char *shape(const char *root, const char *text)
{
	const struct hwp_events *events = parse(root, text);
	const char *all = "";

	for (const struct hwp_event *e = events->items; e < events->items + events->count; e++)
		all = test_format("%s%s%s=%u%s%s", all,
				  e->joins_group ? "+"
				  : *all	 ? " "
						 : "",
				  e->name, e->item, e->reads_group ? "*" : "",
				  e->attr.pinned ? "D" : "");
	return all;
}

static const char *const regroupings[][2] = {
	{ "retiring", "slots=1+retiring=0" },
	{ "r8000", "slots=1+r8000=0" },
	{ "retiring,cycles,backend", "cycles=1 slots=3+retiring=0+backend=2" },
	{ "retiring,slots,backend", "slots=1+retiring=0+backend=2" },
	{ "{slots,retiring}", "slots=0+retiring=1" },
	{ "{cycles,retiring,slots}", "slots=2+cycles=0+retiring=1" },
	{ "{cycles,retiring},backend", "slots=3+cycles=0+retiring=1+backend=2" },
	{ "backend,{cycles,slots}", "slots=2+cycles=1+backend=0" },
	{ "slots,cycles,{retiring,backend}", "cycles=1 slots=0+retiring=2+backend=3" },
	{ "{retiring},{backend}", "slots=2+retiring=0 slots=3+backend=1" },
	{ "retiring,retiring", "slots=2+retiring=0 slots=3+retiring=1" },
	{ "retiring:u,backend:k", "slots:u=2+retiring:u=0 slots:k=3+backend:k=1" },
	{ "retiring:D", "slots=1D+retiring:D=0" },
	{ "{cycles,retiring}:D", "slots=2D+cycles=0+retiring=1" },
	{ "{cycles,retiring}:S", "slots=2+cycles=0*+retiring=1" },
	{ "{slots,retiring,cycles}:S", "slots=0+retiring=1+cycles=2*" },
	{ "{cycles,slots}", "cycles=0+slots=1" },
};

TEST_EACH(top_down_metrics_stand_behind_slots, LENGTH(regroupings))
{
	ck_assert_str_eq(shape(ice_lake(), regroupings[_i][0]), regroupings[_i][1]);
}

TEST(an_added_leader_has_the_encoding_of_sysfs_and_the_filters_of_its_metric)
{
	const struct hwp_event *slots = parse(ice_lake(), "backend:u")->items;

	ck_assert(slots->attr.type == 4 && slots->attr.config == 0x400 && slots->counts_only);
	ck_assert(slots->attr.exclude_kernel && !slots->attr.exclude_user);
}

TEST(only_a_pmu_that_lists_slots_gets_them)
{
	ck_assert_str_eq(shape(server_tree(), "r8000"), "r8000=0");
	ck_assert_str_eq(shape(alder_lake(), "retiring"), "retiring=0 slots=1+retiring=0");
	ck_assert_str_eq(parse(alder_lake(), "retiring")->items[1].pmu, "cpu_core");
}

TEST(metrics_of_one_group_cannot_differ_in_their_filters)
{
	struct hwp_events events = { 0 };

	ASSERT_FAILS(
		hwp_events_parse(context_of(ice_lake()), "{retiring:u,backend:k}", &events, &err),
		HWPMU_REASON_BAD_INPUT, "backend:k can't have other modifiers");
	HWP_ARRAY_FREE(&events);
}

TEST_EACH(a_pmu_whose_cpus_are_offline_is_skipped, 2)
{
	const char *root = alder_lake();
	const struct hwp_events *events;
	struct hwp_names cores;

	pmu_write(root, _i ? "cpu_core/cpus" : "cpu_atom/cpus", "\n");
	events = parse(root, "cycles");
	ck_assert(events->count == 1 && !events->items->has_instances);
	ck_assert_uint_eq(events->items->attr.config, (uint64_t)(_i ? 10 : 4) << 32);
	ck_assert_str_eq(shape(root, "retiring"), _i ? "retiring=0" : "slots=1+retiring=0");
	ASSERT_OK(hwp_pmu_cores(context_of(root), &cores, &err));
	ck_assert_uint_eq(cores.count, 1);
	ck_assert_str_eq(cores.items[0], _i ? "cpu_atom" : "cpu_core");
	hwp_names_free(&cores);
}

TEST(core_events_leave_guests_out_unless_told)
{
	static const struct {
		const char *text;
		bool no_guest, no_host;
	} cases[] = { { "cycles", 1, 0 },	{ "LLC-loads", 1, 0 }, { "r1c4", 1, 0 },
		      { "cpu/event=1/", 1, 0 }, { "mem-loads", 1, 0 }, { "cycles:H", 1, 0 },
		      { "cycles:G", 0, 1 },	{ "cycles:GH", 0, 0 }, { "{cycles:G}:H", 0, 0 },
		      { "task-clock", 0, 0 },	{ "energy-pkg", 0, 0 } };
	const char *root = server_tree();

	for (size_t i = 0; i < LENGTH(cases); i++) {
		const struct hwp_attr *attr = &parse(root, cases[i].text)->items->attr;

		ck_assert_msg(attr->exclude_guest == cases[i].no_guest &&
				      attr->exclude_host == cases[i].no_host,
			      "%s", cases[i].text);
	}
	ck_assert(parse(hybrid_tree(), "cpu_atom/config=1/")->items->attr.exclude_guest);
}

static int regrouping_scenario(void *ctx, struct hwpmu_error *failure)
{
	struct hwp_events events = { 0 };
	int rc = hwp_events_parse(ctx, "{cycles,retiring},backend:u", &events, failure);

	ck_assert(rc < 0 || events.count == 7);
	HWP_ARRAY_FREE(&events);
	return rc;
}

TEST(regrouping_survives_every_fault)
{
	inject_faults(regrouping_scenario, context_of(alder_lake()));
}
