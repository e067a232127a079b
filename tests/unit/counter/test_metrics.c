/* Metrics on a scripted kernel: their groups, their values and statuses, and their refusals. */
#include <inttypes.h>

#include "common.h"
#include "support/faults.h"
#include "support/machines.h"

#define TOPDOWN "frontend_bound,backend_bound,bad_speculation,retiring"
#define SLOT_EVENTS                                                                    \
	"events/slots=config=0x400 events/topdown-retiring=config=0x8000 "             \
	"events/topdown-bad-spec=config=0x8100 events/topdown-fe-bound=config=0x8200 " \
	"events/topdown-be-bound=config=0x8300"
#define SMALL_CORES 10

enum {
	CYCLES,
	INSTRUCTIONS
};

static struct hwpmu_error err;

static struct hwpmu_context *scripted(const char *root)
{
	static struct hwpmu_context *ctx;

	fake_perf_install();
	hwpmu_context_close(ctx);
	ctx = tree_context(root);
	return ctx;
}

static const char *zen(unsigned family, unsigned model)
{
	const char *root = machine_amd(family, model, "");

	machine_add_pmu(root, "cpu", 4, "caps/max_precise=0");
	return root;
}

static struct hwpmu_context *zen4(void)
{
	return scripted(zen(0x19, 0x11));
}

static struct hwpmu_context *alder_lake(void)
{
	const char *root = machine_intel(0x97, "");

	machine_add_pmu(root, "cpu_core", 4, "cpus=0 " SLOT_EVENTS);
	machine_add_pmu(root, "cpu_atom", SMALL_CORES, "cpus=1");
	return scripted(root);
}

static int try_open(struct hwpmu_context *ctx, const char *events, uint32_t flags)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .flags = flags,
		   .target = ON_THREAD);
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(ctx, &opts, &counters, &err);

	hwpmu_counters_close(counters);
	return rc;
}

static bool is_counter(const struct fake_event *event)
{
	return event->is_open && event->attr.type != HWP_TYPE_SOFTWARE;
}

static bool is_on_small_core(const struct fake_event *event)
{
	return event->attr.type == SMALL_CORES ||
	       (event->attr.type == HWP_TYPE_HARDWARE && event->attr.config >> 32 == SMALL_CORES);
}

static uint64_t config_of(const struct fake_event *event)
{
	return event->attr.type == HWP_TYPE_HARDWARE ? (uint32_t)event->attr.config
						     : event->attr.config;
}

/* Such as "{0 1} {8d1 81d0}". */
static const char *groups(void)
{
	const char *text = "";

	for (const struct fake_event *event = fake_perf.events;
	     event < fake_perf.events + fake_perf.count; event++)
		if (is_counter(event))
			text = test_format("%s%s%" PRIx64, text,
					   event->leader != event ? " "
					   : *text		  ? "} {"
								  : "{",
					   config_of(event));
	return test_format("%s}", text);
}

static void set_rate(bool on_small_core, uint64_t config, uint64_t per_second)
{
	size_t found = 0;

	for (struct fake_event *event = fake_perf.events;
	     event < fake_perf.events + fake_perf.count; event++) {
		if (is_counter(event) && is_on_small_core(event) == on_small_core &&
		    config_of(event) == config) {
			event->per_second = per_second;
			found++;
		}
	}
	ck_assert_uint_gt(found, 0);
}

static void set_shares(double large, double small)
{
	for (struct fake_event *event = fake_perf.events;
	     event < fake_perf.events + fake_perf.count; event++)
		if (is_counter(event))
			event->share = is_on_small_core(event) ? small : large;
}

static const char *verdict(struct hwpmu_counters *counters)
{
	struct hwpmu_reading *reading = reading_of(counters);
	const char *kept;
	char *text;

	ASSERT_OK(hwpmu_reading_text(&reading, 1, HWPMU_READING_TOPDOWN, &text, &err));
	kept = test_format("%s", text);
	hwpmu_free(text);
	return kept;
}

TEST(a_metric_is_one_value_in_the_place_where_it_was_named)
{
	struct hwpmu_counters *counters = started(zen4(), "faults,IPC,cs", ON_THREAD);
	struct hwpmu_value values[8];

	set_rate(false, CYCLES, 4000);
	set_rate(false, INSTRUCTIONS, 6000);
	fake_perf_pass(FAKE_SECOND);
	ck_assert_int_eq(hwpmu_counters_read(counters, values, LENGTH(values), &err), 3);
	ASSERT_VALUE(values[1], "exact", 1.5);
	ck_assert_str_eq(values[1].unit, "instructions/cycle");
	ck_assert_str_eq(hwpmu_counters_name(counters, 1), "IPC");
	ck_assert_ptr_null(hwpmu_counters_name(counters, 3));
	ck_assert_ptr_null(hwpmu_reading_row(reading_of(counters), 3));
}

TEST(a_readings_rate_is_the_metric_since_the_last)
{
	struct hwpmu_counters *counters = started(zen4(), "ipc", ON_THREAD);
	const struct hwpmu_row *row;

	set_rate(false, CYCLES, 1000);
	set_rate(false, INSTRUCTIONS, 1000);
	fake_perf_pass(FAKE_SECOND);
	reading_of(counters);
	set_rate(false, INSTRUCTIONS, 3000);
	fake_perf_pass(FAKE_SECOND);
	row = hwpmu_reading_find(reading_of(counters), "ipc");
	ASSERT_VALUE(row->value, "exact", 2);
	ASSERT_VALUE(row->rate, "exact", 3);
	ck_assert_uint_eq(row->flags, HWPMU_ROW_GAUGE);
}

static const struct {
	const char *events, *groups;
} groupings[] = {
	{ "ipc", "{1 0}" },
	{ "cycles,branches,instructions,ipc", "{0 1} {4}" },
	{ "{cycles,instructions,branches},ipc", "{0 1 4}" },
	{ "{cycles,branches},ipc", "{0 4} {1 0}" },
	{ "{ipc,branch_miss_rate,cycles}", "{0 1 5 4}" },
	{ "cycles:u,ipc", "{0} {1 0}" },
	{ "ipc,ipc", "{1 0}" },
	{ "ipc,branch_miss_rate", "{1 0} {5 4}" },
	{ "l1d_miss_rate,dtlb_miss_rate", "{df43 729 f045}" },
	{ TOPDOWN, "{1000001a0 0 100001ea0 7aa c1}" },
	/* The watchdog may hold the sixth counter. */
	{ TOPDOWN ",smt_contention", "{1000001a0 0 100001ea0 7aa c1} {1000060a0 0}" },
};

TEST_EACH(events_that_a_metric_divides_are_grouped_and_shared, LENGTH(groupings))
{
	opened(zen4(), groupings[_i].events, ON_THREAD);
	ck_assert_str_eq(groups(), groupings[_i].groups);
}

TEST(modifiers_reach_a_metrics_events)
{
	struct hwpmu_counters *counters = started(zen4(), "{ipc:u,branches}:D", ON_THREAD);
	const struct fake_event *events = fake_perf.events;

	ck_assert_str_eq(groups(), "{4 1 0}");
	ck_assert(events[0].attr.pinned && !events[1].attr.pinned && !events[2].attr.pinned);
	ck_assert(!events[0].attr.exclude_kernel && events[1].attr.exclude_kernel &&
		  events[2].attr.exclude_kernel);
	ck_assert_uint_eq(value_at(counters, 0).flags, HWPMU_VALUE_USER_ONLY);
}

TEST(a_metric_is_as_good_as_its_worst_input)
{
	struct hwpmu_counters *counters =
		started(zen4(), "ipc,branch_miss_rate,l2_miss_rate", ON_THREAD);

	for (size_t i = 0; i < 6; i++)
		fake_perf.events[i].per_second = i % 2 ? 4000 : 1000;
	fake_perf.events[2].share = 0.25;
	fake_perf.events[4].share = 0;
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "exact", 0.25);
	ASSERT_VALUE(value_at(counters, 1), "estimated", 0.25);
	ck_assert_double_eq(value_at(counters, 1).coverage, 0.25);
	ASSERT_ABSENT(value_at(counters, 2));
	ASSERT_CONTAINS(hwpmu_value_cause(value_at(counters, 2).flags), "no turn");
}

TEST(a_rate_of_nothing_is_not_zero)
{
	struct hwpmu_counters *counters = started(zen4(), "branch_miss_rate", ON_THREAD);

	fake_perf_pass(FAKE_SECOND);
	ASSERT_ABSENT(value_at(counters, 0));
}

static int count_by_cpu(struct fake_event *event)
{
	event->per_second = event->attr.config == CYCLES ? (event->cpu ? 3000 : 1000) : 3000;
	return 0;
}

TEST(each_cpu_has_its_own_value_and_the_whole_is_no_mean_of_them)
{
	struct hwpmu_context *ctx = zen4();
	struct hwpmu_counters *counters;
	struct hwpmu_reading *reading;

	fake_perf.on_open = count_by_cpu;
	counters = started(ctx, "ipc", ON_MACHINE);
	fake_perf_pass(FAKE_SECOND);
	reading = reading_of(counters);
	ASSERT_VALUE(part_of(reading, "ipc", "cpu", "0")->value, "exact", 3);
	ASSERT_VALUE(part_of(reading, "ipc", "cpu", "1")->value, "exact", 1);
	ASSERT_VALUE(hwpmu_reading_find(reading, "ipc")->value, "exact", 1.5);
}

/* In a second, a large core has 8,000 slots and retires in 2,000; a small one 5,000 and 4,000. */
static struct hwpmu_counters *retiring_on_both_kinds(struct hwpmu_target target)
{
	struct hwpmu_counters *counters = started(alder_lake(), "retiring", target);

	set_rate(false, 0x400, 8000);
	set_rate(false, 0x8000, 2000);
	if (!target.cpus) {
		set_rate(true, CYCLES, 1000);
		set_rate(true, 0xc2, 4000);
	}
	return counters;
}

static const struct {
	double large, small, retiring;
	const char *status;
} migrations[] = {
	{ 1, 0, 0.25, "exact" },
	{ 0, 1, 0.8, "exact" },
	{ 0.5, 0.5, 6000.0 / 13000, "exact" },
	{ 0.25, 0.25, 6000.0 / 13000, "estimated" },
};

TEST_EACH(a_hybrid_cpus_cores_weigh_by_their_slots, LENGTH(migrations))
{
	struct hwpmu_counters *counters = retiring_on_both_kinds(ON_THREAD);

	set_shares(migrations[_i].large, migrations[_i].small);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), migrations[_i].status, migrations[_i].retiring);
	ck_assert_uint_eq(value_at(counters, 0).flags, 0);
	if (migrations[_i].small > 0)
		ASSERT_VALUE(part_of(reading_of(counters), "retiring", "pmu", "cpu_atom")->value,
			     migrations[_i].status, 0.8);
}

TEST(a_target_may_have_one_kind_of_core_only)
{
	struct hwpmu_counters *counters = retiring_on_both_kinds(
		(struct hwpmu_target){ .scope = HWPMU_SCOPE_CPUS, .cpus = "0" });

	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "exact", 0.25);
}

TEST(slots_lead_one_group_for_all_of_top_down)
{
	opened(alder_lake(), TOPDOWN ",cycles", ON_THREAD);
	ck_assert_str_eq(groups(), "{0 71 74 c2} {400 8200 10ad 8300 8100 8000} {0}");
}

TEST(events_that_would_never_fit_take_turns)
{
	const char *root = machine_intel(0x55, "");

	machine_add_pmu(root, "cpu", 4, "caps/max_precise=3");
	tree_write(root, "sys/devices/system/cpu/smt/active", "1");
	opened(scripted(root), "backend_bound", ON_THREAD);
	ck_assert_str_eq(groups(), "{0} {23c} {13c} {19c} {10e} {10d}");
}

static int with_two_counters(struct fake_event *event)
{
	size_t length = 0;

	for (const struct fake_event *other = fake_perf.events; other < event; other++)
		length += other->is_open && other->leader == event->leader;
	return length < 2 || event->attr.type == HWP_TYPE_SOFTWARE ? 0 : -EINVAL;
}

TEST(a_guest_with_few_counters_gets_smaller_groups_unless_braces_forbid_it)
{
	struct hwpmu_context *ctx = zen4();

	fake_perf.on_open = with_two_counters;
	ASSERT_FAILS(try_open(ctx, "{ipc,branch_miss_rate}", 0), HWPMU_REASON_UNSUPPORTED,
		     "can't open branch_miss_rate: it does not fit in its group: the 2 events");
	ASSERT_CONTAINS(err.remedy, "braces");
	opened(ctx, "bad_speculation", ON_THREAD);
	ck_assert_str_eq(groups(), "{7aa c1} {0}");
}

static struct hwpmu_context *server(void)
{
	const char *root = machine_intel(0x8f, "");
	const char *imc =
		"cpumask=0,1 events/cas_count_read=config=0xcf05 "
		"events/cas_count_read.scale=6.103515625e-5 events/cas_count_read.unit=MiB "
		"events/cas_count_write=config=0xf005 "
		"events/cas_count_write.scale=6.103515625e-5 events/cas_count_write.unit=MiB";

	machine_add_pmu(root, "cpu", 4, "caps/max_precise=3");
	machine_add_pmu(root, "uncore_imc_0", 20, imc);
	machine_add_pmu(root, "uncore_imc_1", 21, imc);
	machine_add_pmu(root, "uncore_imc_free_running_0", 22, "cpumask=0,1");
	machine_add_pmu(root, "power", 23,
			"cpumask=0,1 events/energy-pkg=config=2 events/energy-pkg.unit=Joules "
			"events/energy-pkg.scale=2.3283064365386962890625e-10");
	return scripted(root);
}

TEST(bandwidth_and_power_add_up_over_controllers_and_sockets)
{
	struct hwpmu_counters *counters =
		started(server(), "memory_read_bandwidth,memory_bandwidth,power", ON_MACHINE);

	set_rate(false, 0xcf05, 1000);
	set_rate(false, 0xf005, 500);
	set_rate(false, 2, UINT64_C(3) << 30);
	fake_perf_pass(2 * FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "exact", 4 * 1000 * 64);
	ASSERT_VALUE(value_at(counters, 1), "exact", 4 * 1500 * 64);
	ASSERT_VALUE(value_at(counters, 2), "exact", 2 * 0.75);
	ASSERT_VALUE(
		part_of(reading_of(counters), "memory_bandwidth", "pmu", "uncore_imc_1")->value,
		"exact", 1500 * 64);
}

TEST(bandwidth_from_the_fabric_is_an_estimate)
{
	const char *root = zen(0x19, 1);
	struct hwpmu_counters *counters;

	machine_add_pmu(root, "amd_df", 20, "cpumask=0");
	counters = started(scripted(root), "memory_bandwidth", ON_MACHINE);
	set_rate(false, 0x3807, 1000);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "estimated", 1000 * 64);
}

TEST_EACH(top_down_is_an_estimate_where_two_threads_share_uncounted_slots, 2)
{
	const char *root = machine_intel(0x55, "");
	struct hwpmu_counters *counters;

	machine_add_pmu(root, "cpu", 4, "caps/max_precise=3");
	tree_write(root, "sys/devices/system/cpu/smt/active", _i ? "1" : "0");
	counters = started(scripted(root), "retiring", ON_THREAD);
	set_rate(false, CYCLES, 1000);
	set_rate(false, 0x2c2, 1000);
	if (_i)
		set_rate(false, 0x13c, 10);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), _i ? "estimated" : "exact", _i ? 0.5 : 0.25);
}

TEST(what_a_machine_lacks_has_a_cause_and_a_remedy)
{
	struct hwpmu_context *ctx = server();

	ASSERT_FAILS(try_open(ctx, "power", 0), HWPMU_REASON_UNSUPPORTED,
		     "power can't be counted with the scope 'thread'");
	ASSERT_FAILS(try_open(ctx, "memory_power", 0), HWPMU_REASON_UNSUPPORTED,
		     "has no event energy-ram");
	ASSERT_FAILS(try_open(ctx, "retiring", 0), HWPMU_REASON_UNSUPPORTED,
		     "has no event topdown-retiring");
	ASSERT_FAILS(try_open(ctx, "branch_mis_rate", 0), HWPMU_REASON_NOT_FOUND,
		     "branch_mis_rate");
	ASSERT_CONTAINS(err.remedy, "branch_miss_rate");
	ASSERT_FAILS(try_open(ctx, "ipc:pp", 0), HWPMU_REASON_BAD_INPUT, "for sampling");
	ASSERT_FAILS(try_open(zen4(), "memory_bandwidth", 0), HWPMU_REASON_MODULE_MISSING,
		     "amd_umc");
	ASSERT_CONTAINS(err.remedy, "modprobe amd-uncore");
	ASSERT_FAILS(try_open(scripted(zen(0x19, 1)), "retiring", HWPMU_COUNTERS_SKIP_REFUSED),
		     HWPMU_REASON_UNSUPPORTED, "(family 25, model 1)");
	ASSERT_CONTAINS(err.remedy, "hwpmu_metric_iter()");
	ASSERT_FAILS(try_open(scripted(machine_amd(0x19, 0x11, "hypervisor")), "retiring", 0),
		     HWPMU_REASON_HYPERVISOR, "can't open retiring");
}

static int without_instructions(struct fake_event *event)
{
	event->per_second = 1000;
	return event->attr.type == HWP_TYPE_HARDWARE && event->attr.config == INSTRUCTIONS ? -ENOENT
											   : 0;
}

TEST(metrics_that_are_refused_can_be_left_out)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "retiring,ipc,branch_miss_rate",
		   .target = ON_THREAD, .flags = HWPMU_COUNTERS_SKIP_REFUSED);
	struct hwpmu_context *ctx = scripted(zen(0x19, 1));
	struct hwpmu_counters *counters;

	fake_perf.on_open = without_instructions;
	ASSERT_OK(hwpmu_counters_open(ctx, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	fake_perf_pass(FAKE_SECOND);
	for (size_t i = 0; i < 2; i++) {
		ASSERT_ABSENT(value_at(counters, i));
		ck_assert_uint_eq(value_at(counters, i).flags, HWPMU_VALUE_REFUSED);
		ASSERT_FAILS(hwpmu_counters_check(counters, i, &err), HWPMU_REASON_UNSUPPORTED,
			     i ? "can't open ipc" : "can't open retiring");
	}
	ASSERT_VALUE(value_at(counters, 2), "exact", 1);
	hwpmu_counters_close(counters);
}

TEST_EACH(the_usual_metrics_are_those_that_the_machine_has, 3)
{
	static const char *const expected[] = { " ipc branch_miss_rate l3_mpki",
						" ipc branch_miss_rate", "" };
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target = ON_THREAD,
		   .flags = HWPMU_COUNTERS_USUAL_METRICS);
	const char *root = _i == 2 ? machine_amd(0x19, 0x11, "") : zen(_i ? 0x15 : 0x19, 0x11),
		   *names = "", *name;
	struct hwpmu_counters *counters;

	ASSERT_OK(hwpmu_counters_open(scripted(root), &opts, &counters, &err));
	for (size_t i = 8; (name = hwpmu_counters_name(counters, i)); i++)
		names = test_format("%s %s", names, name);
	ck_assert_str_eq(names, expected[_i]);
	hwpmu_counters_close(counters);
}

/* The counters are those of the vendors' manuals, with two threads and less the watchdog's. */
static const struct {
	unsigned intel_model; /* 0 for Zen 4 */
	const char *events;
	size_t counters;
	const char *added;
} crowds[] = {
	{ 0, NULL, 5, "ipc branch_miss_rate l3_mpki" },
	{ 0, "ipc,l2_miss_rate", 6, "branch_miss_rate" },
	{ 0x55, NULL, 5, "ipc branch_miss_rate l3_mpki" },
	{ 0xbe, NULL, 7, "ipc branch_miss_rate l3_miss_rate" },
	{ 0x8f, NULL, 9, "ipc branch_miss_rate l3_miss_rate l1d_miss_rate" },
	{ 0x97, NULL, 7, "ipc branch_miss_rate l3_miss_rate" },
};

static struct hwpmu_context *intel(unsigned model)
{
	const char *root;

	if (model == 0x97)
		return alder_lake();
	root = machine_intel(model, "");
	machine_add_pmu(root, "cpu", 4, "caps/max_precise=3");
	return scripted(root);
}

TEST_EACH(the_usual_metrics_of_caches_make_no_event_take_turns, LENGTH(crowds))
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .target = ON_THREAD, .events = crowds[_i].events,
		   .flags = HWPMU_COUNTERS_USUAL_METRICS);
	unsigned model = crowds[_i].intel_model;
	struct hwpmu_counters *counters;
	const char *names = "", *name;
	size_t used[2] = { 0 };

	ASSERT_OK(hwpmu_counters_open(model ? intel(model) : zen4(), &opts, &counters, &err));
	for (size_t i = opts.events ? 2 : 8; (name = hwpmu_counters_name(counters, i)); i++)
		names = test_format("%s %s", names, name);
	ck_assert_str_eq(names + 1, crowds[_i].added);
	for (size_t i = 0; i < fake_perf.count; i++)
		used[is_on_small_core(&fake_perf.events[i])] += is_counter(&fake_perf.events[i]);
	ck_assert_uint_le(used[0], crowds[_i].counters);
	ck_assert_uint_le(used[1], crowds[_i].counters);
	hwpmu_counters_close(counters);
}

static const struct {
	uint64_t config, per_second;
	const char *finding, *advice;
} bounds[] = {
	{ 0x1000001a0, 4200, "the front end", "l1i_mpki" },
	{ 0x100001ea0, 4200, "the back end", "hwpmu profile --memory" },
	{ 0x7aa, 4200, "bad speculation", "hwpmu profile --branches" },
	{ 0xc1, 4200, "its own instructions", "'hwpmu profile'" },
};

TEST_EACH(the_verdict_names_the_largest_share_and_what_to_run, LENGTH(bounds))
{
	struct hwpmu_counters *counters = started(zen4(), TOPDOWN, ON_THREAD);

	ASSERT_CONTAINS(verdict(counters), "no verdict");
	set_rate(false, CYCLES, 1000);
	set_rate(false, bounds[_i].config, bounds[_i].per_second);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_CONTAINS(verdict(counters), bounds[_i].finding);
	ASSERT_CONTAINS(verdict(counters), " 70% of the slots; next");
	ASSERT_CONTAINS(verdict(counters), bounds[_i].advice);
}

TEST(slots_that_the_four_shares_leave_went_to_the_other_thread)
{
	struct hwpmu_counters *counters = started(zen4(), TOPDOWN, ON_THREAD);

	set_rate(false, CYCLES, 1000);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_CONTAINS(verdict(counters), "no verdict");
	set_rate(false, 0xc1, 4800);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_CONTAINS(verdict(counters), "other thread, which takes 60%");
}

TEST(a_verdict_needs_all_four_shares)
{
	struct hwpmu_reading *reading = reading_of(started(zen4(), "backend_bound", ON_THREAD));
	char *text;

	ASSERT_FAILS(hwpmu_reading_text(&reading, 1, HWPMU_READING_TOPDOWN, &text, &err),
		     HWPMU_REASON_BAD_INPUT, "no frontend_bound");
}

static int open_its_events(const struct hwpmu_metric *metric, void *ctx)
{
	if (metric->flags & HWPMU_METRIC_AVAILABLE) {
		ASSERT_OK(try_open(ctx, metric->name, 0));
		ASSERT_OK(try_open(ctx, metric->events, 0));
	} else {
		ck_assert(metric->flags & HWPMU_METRIC_SHARED);
	}
	return 0;
}

TEST_EACH(a_listed_metric_and_its_events_open, 2)
{
	struct hwpmu_context *ctx = _i ? alder_lake() : zen4();

	ck_assert_int_eq(hwpmu_metric_iter(ctx, open_its_events, ctx, &err), _i ? 18 : 21);
}

static int count_by_encoding(struct fake_event *event)
{
	event->per_second =
		config_of(event) == CYCLES ? 40000 : 1000 + 2 * (config_of(event) % 997);
	if (is_on_small_core(event))
		event->per_second *= 3;
	event->share = event->attr.type == HWP_TYPE_SOFTWARE ? 1 : 0.5;
	return 0;
}

static double value_in(struct hwpmu_context *ctx, const char *events, size_t index)
{
	struct hwpmu_counters *counters = started(ctx, events, ON_THREAD);

	fake_perf_pass(FAKE_SECOND);
	return value_at(counters, index).value;
}

TEST_EACH(a_value_does_not_depend_on_what_else_is_counted, 2)
{
	static const char *const names[] = {
		"ipc",		"cycles",	  "instructions", "faults",   "l1d_miss_rate",
		"l2_miss_rate", "dtlb_miss_rate", "itlb_mpki",	  "retiring", "bad_speculation",
		"rc2"
	};
	struct hwpmu_context *ctx = _i ? alder_lake() : zen4();

	fake_perf.on_open = count_by_encoding;
	for (size_t i = 0; i < LENGTH(names); i++) {
		double alone = value_in(ctx, names[i], 0);

		ck_assert_double_gt(alone, 0);
		for (size_t other = 0; other < LENGTH(names); other++) {
			const char *a = names[i], *b = names[other],
				   *c = names[(i + other) % LENGTH(names)];

			ck_assert_double_eq_tol(value_in(ctx, test_format("%s,%s,%s", b, c, a), 2),
						alone, 1e-9);
			ck_assert_double_eq_tol(
				value_in(ctx, test_format("%s,{%s,%s}", a, b, c), 0), alone, 1e-9);
			ck_assert_double_eq_tol(
				value_in(ctx, test_format("{%s,%s},%s", b, a, c), 1), alone, 1e-9);
		}
	}
}

static int ignore(const struct hwpmu_metric *metric, void *unused)
{
	(void)unused;
	ck_assert(*metric->formula && *metric->events);
	return strcmp(metric->name, "l1i_mpki") == 0;
}

static int list_and_count(void *ctx, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cycles,ipc,retiring,l1i_miss_rate",
		   .target = ON_THREAD, .flags = HWPMU_COUNTERS_SKIP_REFUSED);
	struct hwpmu_counters *counters = NULL;
	int rc = hwpmu_metric_iter(ctx, ignore, NULL, failure);

	if (rc >= 0)
		rc = hwpmu_counters_open(ctx, &opts, &counters, failure);
	hwpmu_counters_close(counters);
	return rc;
}

TEST(metrics_survive_faults)
{
	inject_faults(list_and_count, alder_lake());
}
