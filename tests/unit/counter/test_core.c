/* Counters on a scripted core PMU that is as choosy as the kernel's. */
#include "common.h"
#include "support/machines.h"

#define SLOTS 0x400

static struct hwpmu_error err;

static int open_fails(struct hwpmu_context *ctx, const char *events)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .target = ON_THREAD);
	struct hwpmu_counters *counters;

	return hwpmu_counters_open(ctx, &opts, &counters, &err);
}

static int with_mediated_guest(struct fake_event *event)
{
	event->per_second = 1000;
	return event->attr.type == HWP_TYPE_SOFTWARE || event->attr.exclude_guest ? 0 : -EOPNOTSUPP;
}

static int without_guest_filter(struct fake_event *event)
{
	event->per_second = 1000;
	return event->attr.exclude_guest ? -EINVAL : 0;
}

TEST_EACH(counters_leave_guests_out_or_take_them_in_as_the_pmu_demands, 2)
{
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;

	fake_perf.on_open = _i ? with_mediated_guest : without_guest_filter;
	counters = started(ctx, "{cycles,instructions},msr/config=0/", ON_THREAD);
	fake_perf_pass(FAKE_SECOND);
	for (size_t i = 0; i < 3; i++)
		ASSERT_VALUE(value_at(counters, i), "exact", 1000);
}

TEST(a_choice_of_guests_or_host_is_never_given_up)
{
	struct hwpmu_context *ctx = plain_machine();

	fake_perf.on_open = with_mediated_guest;
	ASSERT_FAILS(open_fails(ctx, "cycles:GH"), HWPMU_REASON_BUSY, "mediated PMU");
	fake_perf.on_open = without_guest_filter;
	ASSERT_FAILS(open_fails(ctx, "cycles:H"), HWPMU_REASON_UNSUPPORTED, "cycles:H");
}

static int without_small_cores(struct fake_event *event)
{
	event->per_second = 1000;
	return event->attr.config >> 32 == 10 ? -ENOMEM : 0;
}

static struct hwpmu_context *machine_with(const char *pmu, const char *files, bool is_hybrid)
{
	static struct hwpmu_context *ctx;
	const char *root = tree_new(2);

	machine_add_pmu(root, pmu, 4, files);
	if (is_hybrid)
		machine_add_pmu(root, "cpu_atom", 10, "cpus=");
	ctx = tree_context(root);
	fake_perf_install();
	return ctx;
}

TEST(cycles_count_while_the_small_cores_are_offline)
{
	struct hwpmu_context *ctx = machine_with("cpu_core", "cpus=0-1", true);
	HWPMU_OPTS(hwpmu_doctor_opts, core, .features = HWPMU_FEATURE_CORE);
	struct hwpmu_counters *counters;

	fake_perf.on_open = without_small_cores;
	ck_assert_int_eq(hwpmu_doctor(ctx, &core, NULL, NULL, &err), 1);
	ASSERT_FAILS(open_fails(ctx, "cpu_atom/cycles/"), HWPMU_REASON_NO_HARDWARE,
		     "every CPU of cpu_atom is offline");
	counters = started(ctx, "cycles", ON_THREAD);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "exact", 1000);
}

static int with_top_down(struct fake_event *event)
{
	event->per_second = event->attr.config;
	return event->attr.config >= 0x8000 && event->leader->attr.config != SLOTS ? -EINVAL : 0;
}

TEST(top_down_metrics_keep_their_places_and_slots_come_last)
{
	struct hwpmu_context *ctx = machine_with("cpu", "events/slots=config=0x400", false);
	struct hwpmu_counters *counters;

	fake_perf.on_open = with_top_down;
	counters = started(ctx, "r8300,r3c,r8000", ON_THREAD);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "exact", 0x8300);
	ASSERT_VALUE(value_at(counters, 1), "exact", 0x3c);
	ASSERT_VALUE(value_at(counters, 2), "exact", 0x8000);
	ASSERT_VALUE(value_at(counters, 3), "exact", SLOTS);
	ck_assert_str_eq(hwpmu_counters_name(counters, 3), "slots");
}
