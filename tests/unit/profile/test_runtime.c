/* A runtime's frames among the native ones, and profiles of elapsed time. */
#include <stdatomic.h>
#include <unistd.h>

#include "helpers.h"
#include "os/sys.h"
#include "support/faults.h"
#include "support/work.h"

static struct hwpmu_error err;
static uint64_t anchor_of_caller;
static struct hwpmu_frames answer;

static void give_two_frames(const struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	(void)sample;
	(void)user;
	out->frames[0] = (struct hwpmu_frame){ "inner <b>", "/lib/a.toy", 3, HWPMU_FRAME_LIBRARY,
					       anchor_of_caller };
	out->frames[1] = (struct hwpmu_frame){ "outer", "/src/b.toy", 7, 0, anchor_of_caller };
	out->count = 2;
	out->flags = answer.flags;
	out->interpreter = answer.interpreter;
	out->note = answer.note;
}

static const struct hwpmu_runtime toy = { sizeof(toy), 0, "Toy", give_two_frames };

/* It stops the profile too, so that the anchor still holds for the last sample. */
static __attribute__((noinline)) void interpret(struct hwpmu_profile *profile, bool has_anchor)
{
	volatile int local = 0;

	anchor_of_caller = has_anchor ? (uintptr_t)&local : 0;
	ASSERT_OK(hwpmu_profile_start(profile, &err));
	usleep(100000);
	work_fault_pages(20);
	/* Frames that are read late don't count for a thread that waits, or stops the profile. */
	if (answer.flags & HWPMU_FRAMES_APPROXIMATE)
		work_spin(400);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
}

static struct hwpmu_profile *profile_toy(bool has_anchor)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults", .period = 1, .runtime = &toy,
		   .flags = HWPMU_PROFILE_STOPPED | HWPMU_PROFILE_USER_ONLY);
	struct hwpmu_profile *profile;

	test_need_perf();
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	interpret(profile, has_anchor);
	return profile;
}

#if defined(__x86_64__) || defined(__aarch64__)
TEST(frames_go_inside_the_native_frame_that_holds_their_anchor)
{
	struct hwpmu_profile *profile = profile_toy(true);
	const struct hwpmu_profile_table *lines;
	const char *stack = ";outer;inner <b>;work_";

	/* A sanitizer's own faults can fill the ring of copies for a moment. */
	for (int i = 0; i < 9 && !strstr(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED), stack);
	     i++)
		interpret(profile, true);
	lines = TABLE(profile, .kind = HWPMU_TABLE_LINES);
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED), stack);
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_SVG), "inner &lt;b&gt;");
	ck_assert_uint_ge(code_row(TABLE(profile), "work_touch_pages").samples, 20);
	ck_assert_uint_ge(code_row(lines, "inner <b>").samples, 20);
	ck_assert_uint_eq(code_row(lines, "outer").code.line, 7);
	ck_assert_str_eq(code_row(lines, "outer").code.module, "b.toy");
	hwpmu_profile_close(profile);
}
#endif

TEST_EACH(the_interpreters_frames_are_folded_but_stay_for_compilers, 2)
{
	struct hwpmu_profile *profile;

	answer.interpreter = (uintptr_t)work_fault_pages;
	profile = profile_toy(_i);
	ck_assert_uint_eq(code_row(TABLE(profile), "work_touch_pages").total_samples, 0);
	ck_assert_uint_ge(code_row(TABLE(profile), "inner <b>").samples, 20);
	/* It has no samples of its own, but ranks with the library that it calls. */
	ck_assert_uint_ge(code_row(TABLE(profile, .limit = 2), "outer").total_samples, 20);
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_BOLT_NO_BRANCHES),
			"work_touch_pages");
	hwpmu_profile_close(profile);
}

TEST(what_a_runtime_doubts_is_told)
{
	struct hwpmu_profile *profile;

	answer.flags = HWPMU_FRAMES_APPROXIMATE | HWPMU_FRAMES_CUT;
	answer.note = "the toy is broken";
	profile = profile_toy(false);
	ASSERT_CONTAINS(text_of(TABLE(profile)),
			"100% of the stacks with Toy frames are approximate");
	ASSERT_CONTAINS(text_of(TABLE(profile)), "the toy is broken");
	ck_assert_uint_ge(summary_of(profile).cut_stacks, 20);
	hwpmu_profile_close(profile);
}

static atomic_bool is_resting;

static void give_present_state(const struct hwpmu_sample *sample, struct hwpmu_frames *out,
			       void *user)
{
	(void)sample;
	(void)user;
	out->frames[out->count++] = (struct hwpmu_frame){ is_resting ? "rest" : "work" };
	out->flags = HWPMU_FRAMES_APPROXIMATE;
}

/* Such a runtime is asked at most once a millisecond, and so mostly during a rest. */
TEST(time_on_a_cpu_is_not_charged_to_the_wait_that_follows)
{
	HWPMU_OPTS(hwpmu_runtime, runtime, .flags = HWPMU_RUNTIME_UNLIKELY, .name = "Toy",
		   .frames = give_present_state);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "cpu-clock", .period = 200000,
		   .runtime = &runtime, .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_profile *profile;

	test_need_perf();
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	for (int i = 0; i < 150; i++) {
		is_resting = false;
		for (uint64_t end = hwp_sys_now() + 600000; hwp_sys_now() < end;)
			;
		is_resting = true;
		usleep(4000);
	}
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_gt(code_row(TABLE(profile), "work").total_samples, 0);
	ck_assert_uint_lt(code_row(TABLE(profile), "rest").total_samples,
			  summary_of(profile).samples / 2);
	hwpmu_profile_close(profile);
}

TEST(no_signal_comes_without_a_handler)
{
	HWPMU_OPTS(hwpmu_runtime, runtime, .flags = HWPMU_RUNTIME_SIGTRAP, .name = "Toy",
		   .frames = give_two_frames);
	struct hwpmu_profile *profile = PROFILE_FAULTS(.runtime = &runtime);

	work_fault_pages(20);
	ck_assert_uint_ge(summary_of(profile).samples, 20);
	hwpmu_profile_close(profile);
}

TEST(options_that_do_not_fit_are_named)
{
	HWPMU_OPTS(hwpmu_runtime, nameless, .frames = give_two_frames);
	HWPMU_OPTS(hwpmu_profile_opts, bad_runtime, .runtime = &nameless);
	HWPMU_OPTS(hwpmu_profile_opts, event, .flags = HWPMU_PROFILE_WALL, .event = "cycles");
	HWPMU_OPTS(hwpmu_profile_opts, parked, .flags = HWPMU_PROFILE_PARKED);
	HWPMU_OPTS(hwpmu_profile_opts, machine, .flags = HWPMU_PROFILE_WALL,
		   .target.scope = HWPMU_SCOPE_MACHINE);
	struct hwpmu_profile *profile;

	ASSERT_FAILS(hwpmu_profile_open(NULL, &bad_runtime, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "a name");
	ASSERT_FAILS(hwpmu_profile_open(NULL, &event, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "no event");
	ASSERT_FAILS(hwpmu_profile_open(NULL, &parked, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "elapsed time");
	ASSERT_FAILS(hwpmu_profile_open(NULL, &machine, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "a process or a thread");
}

static uint64_t blocked_ns(struct hwpmu_profile *profile)
{
	const struct hwpmu_profile_table *table = TABLE(profile, .kind = HWPMU_TABLE_PROCESSES);
	const struct hwpmu_code_row *row;
	uint64_t time = 0;

	for (size_t i = 0; (row = hwpmu_profile_table_code(table, i)); i++)
		time += row->blocked_events;
	return time;
}

TEST(waits_count_only_while_the_profile_runs_and_once)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_WALL,
		   .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_profile *profile, *first;

	test_need_perf();
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	usleep(300000);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	usleep(300000);
	ASSERT_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &first, &err));
	ASSERT_OK(hwpmu_profile_start(profile, &err));
	usleep(200000);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_gt(blocked_ns(first), 200000000);
	ck_assert_uint_le(blocked_ns(first), summary_of(first).duration_ns);
	ck_assert_uint_gt(blocked_ns(profile), 100000000);
	ck_assert_uint_le(blocked_ns(profile), summary_of(profile).duration_ns);
	hwpmu_profile_close(first);
	hwpmu_profile_close(profile);
}

static int wall_scenario(void *user, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_WALL | HWPMU_PROFILE_FLAT,
		   .runtime = &toy, .ring_bytes = 1 << 16);
	struct hwpmu_profile *profile;
	int rc = hwpmu_profile_open(NULL, &opts, &profile, failure);

	(void)user;
	if (rc == 0) {
		usleep(3000);
		rc = hwpmu_profile_stop(profile, failure);
	}
	hwpmu_profile_close(profile);
	return rc;
}

TEST(a_profile_of_waits_survives_every_fault)
{
	test_need_perf();
	inject_faults(wall_scenario, NULL);
}

static void give_regions(const struct hwpmu_sample *sample, struct hwpmu_frames *out, void *user)
{
	(void)sample;
	out->regions = user;
	out->region_count = 3;
}

TEST(a_runtimes_regions_replace_the_threads_as_far_as_their_names_are_good)
{
	static const char *names[] = { "serve", "request", "" };
	HWPMU_OPTS(hwpmu_runtime, runtime, .name = "Toy", .frames = give_regions, .user = names);
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults", .runtime = &runtime,
		   .flags = HWPMU_PROFILE_STOPPED | HWPMU_PROFILE_USER_ONLY | HWPMU_PROFILE_FLAT);
	struct hwpmu_profile *profile;

	test_need_perf();
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	ASSERT_OK(hwpmu_profile_region_begin(profile, "suspended", &err));
	interpret(profile, false);
	ck_assert_uint_ge(
		code_row(TABLE(profile, .region = "serve/request"), "work_touch_pages").samples,
		20);
	ck_assert_uint_eq(
		code_row(TABLE(profile, .kind = HWPMU_TABLE_REGIONS), "suspended").total_samples,
		0);
	ASSERT_CONTAINS(text_of(TABLE(profile)), "a region needs a name");
	hwpmu_profile_close(profile);
}
