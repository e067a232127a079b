/* What is sent to the kernel, and what becomes of its refusals. */
#include "common.h"

#include "support/faults.h"

static struct fake_event *const event = fake_perf.events;

static int try_open(struct hwpmu_context *ctx, const char *events, struct hwpmu_target target,
		    struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = events, .target = target);
	struct hwpmu_counters *counters;
	int rc = hwpmu_counters_open(ctx, &opts, &counters, err);

	ck_assert((rc < 0) == !counters);
	hwpmu_counters_close(counters);
	return rc;
}

TEST(software_events_share_one_read_that_allocates_nothing)
{
	struct hwpmu_counters *counters =
		started(plain_machine(), "task-clock,faults,cs", ON_THREAD);
	long allocations = allocation_fault.calls;

	fake_perf.reads = 0;
	event[2].per_second = 5;
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 2), "exact", 5);
	ck_assert_uint_eq(fake_perf.reads, 1);
	ck_assert_uint_eq(fake_perf.ioctls, 1);
	ck_assert_int_eq(allocation_fault.calls, allocations);
	ck_assert_str_eq(hwpmu_counters_name(counters, 1), "faults");
	ck_assert_ptr_null(hwpmu_counters_name(counters, 3));
}

TEST(hardware_events_share_a_group_only_in_braces)
{
	struct hwpmu_counters *counters =
		started(plain_machine(), "r1,faults,r2,{r3,r4},cs", ON_PROCESS);
	static const int leaders[] = { 0, 0, 2, 3, 4, 4 }, places[] = { 2, 0, 3, 4, 5, 1 };

	for (size_t i = 0; i < LENGTH(leaders); i++) {
		ck_assert_ptr_eq(event[i].leader, &event[leaders[i]]);
		ck_assert(event[i].attr.inherit && event[i].attr.inherit_thread);
		event[i].per_second = 10 + i;
	}
	fake_perf_pass(FAKE_SECOND);
	for (size_t i = 0; i < LENGTH(places); i++)
		ASSERT_VALUE(value_at(counters, i), "exact", 10 + places[i]);
}

TEST(a_short_array_is_not_overrun)
{
	struct hwpmu_counters *counters = started(plain_machine(), "faults,cs", ON_THREAD);
	struct hwpmu_value values[2] = { [1].count = 77 };

	ck_assert_int_eq(hwpmu_counters_read(counters, values, 1, NULL), 2);
	ck_assert_uint_eq(values[1].count, 77);
	ck_assert_int_eq(hwpmu_counters_read(counters, NULL, 0, NULL), 2);
	ck_assert_int_eq(hwpmu_counters_read(counters, NULL, 2, NULL), -EINVAL);
	ck_assert_int_eq(hwpmu_counters_read(NULL, values, 2, NULL), -EINVAL);
}

TEST(each_cpu_gets_the_event_of_its_own_pmu)
{
	struct hwpmu_context *ctx = hybrid_machine();
	struct hwpmu_error err;

	opened(ctx, "r1", (struct hwpmu_target){ .cpus = "7-8" });
	ck_assert_uint_eq(fake_perf.count, 2);
	ck_assert(event[0].cpu == 7 && event[0].pid == -1 && event[0].attr.type == 4);
	ck_assert(event[1].cpu == 8 && event[1].attr.type == 10);
	ASSERT_FAILS(try_open(ctx, "cpu_atom/r1/", (struct hwpmu_target){ .cpus = "0" }, &err),
		     HWPMU_REASON_NO_HARDWARE, "cpu_atom/r1/");
}

TEST(a_cgroup_that_left_a_cpu_idle_is_still_exact)
{
	struct hwpmu_counters *counters =
		started(plain_machine(), "faults", (struct hwpmu_target){ .cgroup = "db" });
	const struct hwpmu_row *row;

	ck_assert_uint_eq(fake_perf.count, 4);
	ck_assert(event[3].flags & HWP_OPEN_PID_CGROUP);
	event[0].per_second = 9;
	event[1].is_offline = true;
	fake_perf_pass(FAKE_SECOND);
	row = hwpmu_reading_row(reading_of(counters), 0);
	ASSERT_VALUE(row->value, "exact", 9);
	ck_assert_uint_eq(row->value.scope, HWPMU_SCOPE_CGROUP);
	ck_assert_str_eq(row->labels[0].value, "db");
}

static int refuse_kernel(struct fake_event *new)
{
	return new->attr.exclude_kernel ? 0 : -EACCES;
}

static int has_none(int capability)
{
	(void)capability;
	return 0;
}

TEST(events_are_narrowed_to_user_space_only_where_that_is_true)
{
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	fake_perf.on_open = refuse_kernel;
	fake_sys.has_capability = has_none;
	counters = started(ctx, "task-clock,faults", ON_THREAD);
	ck_assert_uint_eq(value_at(counters, 0).flags, 0);
	ck_assert_uint_eq(value_at(counters, 1).flags, HWPMU_VALUE_USER_ONLY);
	ASSERT_FAILS(try_open(ctx, "faults:uk", ON_THREAD, &err), HWPMU_REASON_PARANOID,
		     "faults:uk");
	ASSERT_FAILS(try_open(ctx, "msr//", ON_THREAD, &err), HWPMU_REASON_PARANOID, "msr");
	ASSERT_FAILS(try_open(ctx, "faults,cs", ON_THREAD, &err), HWPMU_REASON_PARANOID, "open cs");
}

TEST(the_usual_events_count_as_far_as_they_may)
{
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	fake_perf.on_open = refuse_kernel;
	fake_sys.has_capability = has_none;
	counters = started(ctx, NULL, ON_PROCESS);
	event[1].per_second = 7;
	fake_perf_pass(FAKE_SECOND);
	ck_assert_str_eq(hwpmu_counters_name(counters, 3), "page-faults");
	ASSERT_VALUE(value_at(counters, 3), "exact", 7);
	ASSERT_OK(hwpmu_counters_check(counters, 3, &err));
	ASSERT_ABSENT(value_at(counters, 1));
	ASSERT_ABSENT(hwpmu_reading_find(reading_of(counters), "context-switches")->rate);
	ck_assert_uint_eq(value_at(counters, 1).flags, HWPMU_VALUE_REFUSED);
	ASSERT_FAILS(hwpmu_counters_check(counters, 1, &err), HWPMU_REASON_PARANOID,
		     "context-switches");
	ASSERT_FAILS(hwpmu_counters_check(counters, 8, &err), HWPMU_REASON_BAD_INPUT, "index 8");
}

TEST(a_refused_leader_hands_its_group_on_and_all_refused_is_a_failure)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "{cs,r1,r2}", .target = ON_THREAD,
		   .flags = HWPMU_COUNTERS_SKIP_REFUSED);
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	fake_perf.on_open = refuse_kernel;
	fake_sys.has_capability = has_none;
	ASSERT_OK(hwpmu_counters_open(ctx, &opts, &counters, &err));
	ck_assert_ptr_eq(event[1].leader, &event[0]);
	hwpmu_counters_close(counters);
	opts.events = "cs,migrations";
	ASSERT_FAILS(hwpmu_counters_open(ctx, &opts, &counters, &err), HWPMU_REASON_PARANOID,
		     "open cs");
}

static int refuse_new_features(struct fake_event *new)
{
	return new->attr.inherit_thread ? -EINVAL : 0;
}

static void keep_line(uint32_t level, const char *text, void *line)
{
	ck_assert_uint_eq(level, HWPMU_LOG_WARNING);
	snprintf(line, 256, "%s", text);
}

TEST(an_old_kernel_follows_children_too_and_says_so)
{
	char line[256] = "";
	HWPMU_OPTS(hwpmu_context_opts, opts, .log = keep_line, .log_user = line);
	struct hwpmu_context *ctx;

	fake_perf_install();
	fake_perf.on_open = refuse_new_features;
	ck_assert_int_eq(hwpmu_context_open(&opts, &ctx, NULL), 0);
	opened(ctx, "faults,cs", ON_PROCESS);
	ck_assert(event[1].attr.inherit);
	ASSERT_CONTAINS(line, "child processes");
	hwpmu_context_close(ctx);
}

static int refuse_third_member(struct fake_event *new)
{
	return new - new->leader >= 2 ? -EINVAL : 0;
}

TEST(only_a_weak_group_is_split)
{
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_error err;

	fake_perf.on_open = refuse_third_member;
	ASSERT_FAILS(try_open(ctx, "{r1,r2,r3}", ON_PROCESS, &err), HWPMU_REASON_UNSUPPORTED, "r3");
	opened(ctx, "{r1,r2,r3}:W", ON_PROCESS);
	ck_assert_ptr_eq(event[2].leader, &event[2]);
}

TEST(wrong_options_are_refused)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "cs", .flags = 8);
	struct hwpmu_context *ctx = plain_machine();
	struct hwpmu_counters *counters;
	struct hwpmu_error err;

	ASSERT_FAILS(try_open(ctx, "", ON_PROCESS, &err), HWPMU_REASON_BAD_INPUT, "no event");
	ASSERT_FAILS(hwpmu_counters_open(ctx, &opts, &counters, &err), HWPMU_REASON_BAD_INPUT,
		     "flags");
	ASSERT_FAILS(try_open(ctx, "energy", ON_PROCESS, &err), HWPMU_REASON_UNSUPPORTED, "shared");
	ck_assert_int_eq(try_open(ctx, "amd_iommu/tlb_inv/", ON_MACHINE, &err), -ENODEV);
	ASSERT_CONTAINS(err.message, "IOMMU");
}

static int measure_and_render(void *ctx, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "faults,cs,{cycles,r1}", .name = "job");
	struct hwpmu_reading *reading = NULL;
	struct hwpmu_counters *counters;
	char *text = NULL;
	int rc = hwpmu_counters_open(ctx, &opts, &counters, err);

	if (rc == 0)
		rc = hwpmu_counters_start(counters, err);
	event[0].per_second = 42;
	fake_perf_pass(FAKE_SECOND);
	if (rc == 0)
		rc = hwpmu_counters_stop(counters, err);
	if (rc == 0)
		rc = hwpmu_counters_reading(counters, &reading, err);
	for (uint32_t format = 0; rc == 0 && format <= HWPMU_READING_PROMETHEUS; format++) {
		rc = hwpmu_reading_text(&reading, 1, format, &text, err);
		ck_assert(rc < 0 || strstr(text, " 42"));
		hwpmu_free(text);
	}
	hwpmu_reading_close(reading);
	hwpmu_counters_close(counters);
	return rc;
}

TEST(counting_survives_faults)
{
	inject_faults(measure_and_render, hybrid_machine());
}

TEST(a_failed_start_leaves_no_stale_number)
{
	struct hwpmu_counters *counters = opened(plain_machine(), "r1,r2", ON_PROCESS);

	event[0].per_second = 100;
	fake_perf.ioctl_ns = FAKE_SECOND;
	system_fault.fail_at = system_fault.calls + 2;
	ck_assert_int_eq(hwpmu_counters_start(counters, NULL), -EIO);
	ck_assert(!event[0].is_enabled);
	ASSERT_ABSENT(value_at(counters, 0));
	fake_perf.ioctl_ns = 0;
	ck_assert_int_eq(hwpmu_counters_start(counters, NULL), 0);
	fake_perf_pass(FAKE_SECOND);
	ASSERT_VALUE(value_at(counters, 0), "exact", 100);
}
