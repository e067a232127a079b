/* Profiles of this process. Page faults make the expected counts exact. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "helpers.h"
#include "profile/profile.h"
#include "stream/observe.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/sanitizer.h"
#include "support/work.h"

static struct hwpmu_error err;

/* Brings the code in, so that only the pages of data fault later. */
static void warm_up(void)
{
	work_fault_pages(1);
}

TEST(the_default_source_is_named_and_a_fallback_explained)
{
	struct hwpmu_profile_summary summary;
	struct hwpmu_profile *profile;
	char *notes;

	test_need_perf();
	ASSERT_OK(hwpmu_profile_open(NULL, NULL, &profile, &err));
	work_spin(200);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	summary = summary_of(profile);
	ck_assert_str_eq(hwpmu_profile_table_code(TABLE(profile), 0)->code.symbol, "work_spin");
	ck_assert_uint_ge(summary.duration_ns, 199000000);
	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	if (strcmp(summary.source, "cpu-clock") == 0) {
		ASSERT_CONTAINS(notes, "cpu-clock stands in for cycles: ");
		ck_assert_str_eq(summary.unit, "nanoseconds");
	} else {
		ASSERT_CONTAINS(summary.source, "cycles");
	}
	hwpmu_free(notes);
	hwpmu_profile_close(profile);
}

/* Loop 0 lets the profile open its stream, and loop 1 gives it one. */
TEST_EACH(a_command_is_profiled_from_its_exec, 2)
{
	enum {
		PAGES_BEFORE = 2000
	};
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	HWPMU_OPTS(hwpmu_sampler_opts, sampler, .event = "page-faults", .period = 1,
		   .target.flags = HWPMU_TARGET_ON_EXEC);
	struct hwpmu_profile_summary summary;
	struct hwpmu_profile *profile;
	int gate[2];
	char byte;

	test_need_perf();
	ck_assert_int_eq(pipe(gate), 0);
	sampler.target.id = fork();
	if (sampler.target.id == 0) {
		close(gate[1]);
		if (read(gate[0], &byte, 1) == 0) {
			work_fault_pages(PAGES_BEFORE);
			execlp("true", "true", NULL);
		}
		_exit(1);
	}
	if (_i) {
		ASSERT_OK(hwpmu_open_sampler(NULL, &sampler, &opts.stream, &err));
	} else {
		opts.event = sampler.event;
		opts.period = sampler.period;
		opts.target = sampler.target;
	}
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	close(gate[0]);
	close(gate[1]);
	test_wait_for_success(sampler.target.id);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	summary = summary_of(profile);
	ck_assert_uint_gt(summary.samples, 0);
	ck_assert_uint_lt(summary.samples + summary.lost, PAGES_BEFORE);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}

static unsigned best_precision;

/* A core PMU whose cycles are the kernel's clock. */
static int open_on_pretend_pmu(struct hwp_attr *attr, int pid, int cpu, int group,
			       unsigned long flags)
{
	struct hwp_attr real = *attr;

	if (attr->precise_ip > best_precision)
		return -EOPNOTSUPP;
	if (attr->type == HWP_TYPE_HARDWARE) {
		real.type = HWP_TYPE_SOFTWARE;
		real.config = HWP_SW_CPU_CLOCK;
		real.precise_ip = 0;
	}
	return real_sys.perf_event_open(&real, pid, cpu, group, flags);
}

TEST_EACH(hardware_is_preferred_and_precise_hardware_most, 2)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_STOPPED);
	struct hwpmu_profile *profile;

	test_need_perf();
	best_precision = _i ? 2 : 0;
	fake_sys.perf_event_open = open_on_pretend_pmu;
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	ASSERT_CONTAINS(summary_of(profile).source, _i ? "cycles:pp" : "cycles");
	/* Like Arm's driver, this one accepts the request and gives ordinary samples. */
	ASSERT_OK(hwpmu_profile_start(profile, &err));
	while (!summary_of(profile).samples)
		work_spin(5);
	ck_assert_str_eq(summary_of(profile).source, "cycles");
	ck_assert(!(summary_of(profile).flags & HWPMU_SUMMARY_PRECISE));
	hwpmu_profile_close(profile);
}

TEST(only_what_lies_between_start_and_stop_counts)
{
	struct hwpmu_profile *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_STOPPED);

	work_fault_pages(7);
	ck_assert_ptr_null(hwpmu_profile_table_code(TABLE(profile), 0));
	for (int round = 0; round < 2; round++) {
		ASSERT_OK(hwpmu_profile_start(profile, &err));
		ASSERT_OK(hwpmu_profile_start(profile, &err));
		work_fault_pages(100);
		ASSERT_OK(hwpmu_profile_stop(profile, &err));
		ASSERT_OK(hwpmu_profile_stop(profile, &err));
		work_fault_pages(7);
	}
	ck_assert_uint_eq(touches(profile, NULL), 200);
	hwpmu_profile_close(profile);
}

/* A runtime asks for its hottest code while it goes on running. */
TEST(snapshots_stand_still_while_the_profile_goes_on)
{
	struct hwpmu_profile *profile, *first, *second, *third;

	warm_up();
	profile = PROFILE_FAULTS(.ring_bytes = 2 << 20, .flags = HWPMU_PROFILE_FLAT);
	work_fault_pages(100);
	ASSERT_OK(hwpmu_profile_snapshot(profile, 0, &first, &err));
	work_fault_pages(20);
	ASSERT_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &second, &err));
	work_fault_pages(3);
	ASSERT_OK(hwpmu_profile_snapshot(profile, 0, &third, &err));
	hwpmu_profile_close(profile);

	ck_assert_uint_eq(touches(first, NULL), 100);
	ck_assert_uint_eq(touches(second, NULL), 120);
	ck_assert_uint_eq(touches(third, NULL), 3);
	ASSERT_FAILS(hwpmu_profile_start(first, &err), HWPMU_REASON_BAD_STATE, "never changes");
	hwpmu_profile_close(first);
	hwpmu_profile_close(second);
	hwpmu_profile_close(third);
}

TEST_HEAVY(memory_grows_with_stacks_and_not_with_samples, 1)
{
	struct hwpmu_profile *profile;
	struct hwp_report *report;

	warm_up();
	profile = PROFILE_FAULTS();
	for (int round = 0; round < 60; round++) {
		work_fault_pages(500);
		summary_of(profile);
	}
	ASSERT_OK(hwp_profile_report(profile, HWP_DETAIL_FUNCTIONS, &report, &err));
	ck_assert_uint_ge(report->tally.summary.samples, 30000);
	ck_assert_uint_lt(hwp_intern_count(&report->tally.stacks), 1000);
	hwp_report_release(report);
	hwpmu_profile_close(profile);
}

/* That thread faults on its own stack and on the rings, and is in no region. */
TEST(the_draining_thread_is_left_out)
{
	struct hwpmu_profile *profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_STOPPED);

	ASSERT_OK(hwpmu_profile_region_begin(profile, "all of this thread", &err));
	ASSERT_OK(hwpmu_profile_start(profile, &err));
	for (int round = 0; round < 4; round++) {
		work_fault_pages(1000);
		usleep(100000);
	}
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_eq(
		code_row(TABLE(profile, .kind = HWPMU_TABLE_REGIONS), "all of this thread").samples,
		summary_of(profile).samples);
	hwpmu_profile_close(profile);
}

static int compare_slowly(const void *a, const void *b)
{
	work_fault_pages(1);
	return *(const int *)a - *(const int *)b;
}

__attribute__((noinline)) static int smallest(void)
{
	int numbers[] = { 5, 3, 8, 1, 9, 2 };

	qsort(numbers, LENGTH(numbers), sizeof(int), compare_slowly);
	return numbers[0];
}

TEST(unwinding_finds_the_callers_of_a_library_without_frame_pointers)
{
	const struct hwpmu_profile_table *table;
	struct hwpmu_profile *profile;

#if !defined(__x86_64__) && !defined(__aarch64__)
	test_skip(SKIP_ARCHITECTURE, "DWARF unwinding is for x86-64 and arm64");
#endif
	profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_UNWIND | HWPMU_PROFILE_STOPPED);
	smallest();
	ASSERT_OK(hwpmu_profile_start(profile, &err));
	/* A sanitizer's faults in the new threads can fill the ring of copies for a moment. */
	for (int i = 0; i < 10; i++) {
		usleep(100000);
		ck_assert_int_eq(smallest(), 1);
		if (code_row(TABLE(profile), "smallest").total_samples >= 5)
			break;
	}
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	table = TABLE(profile);
	ck_assert_uint_ge(code_row(table, "work_touch_pages").samples, 5);
	/* A sample that found that ring full all the same has no copy, and is counted as cut. */
	ck_assert_uint_ge(code_row(table, "smallest").total_samples, 5);
	ck_assert_uint_ge(code_row(table, "smallest").total_samples +
				  summary_of(profile).cut_stacks,
			  code_row(table, "work_touch_pages").samples);
	hwpmu_profile_close(profile);
}

static void *fault_ten_pages(void *barrier)
{
	pthread_barrier_wait(barrier);
	work_fault_pages(10);
	return NULL;
}

/* Many workers are sampled as they run: none is stopped or sent a signal. */
TEST_HEAVY(many_threads_are_sampled_without_signals, 1)
{
	struct hwpmu_profile *profile;
	pthread_barrier_t barrier;
	/* The thread sanitizer adds many faults to each thread, and all must fit into one ring. */
	pthread_t threads[UNDER_TSAN ? 12 : 128];
	sigset_t signals;

	warm_up();
	sigfillset(&signals);
	sigdelset(&signals, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	profile = PROFILE_FAULTS(.flags = HWPMU_PROFILE_FLAT);
	pthread_barrier_init(&barrier, NULL, LENGTH(threads));
	for (size_t i = 0; i < LENGTH(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, fault_ten_pages, &barrier), 0);
	for (size_t i = 0; i < LENGTH(threads); i++)
		pthread_join(threads[i], NULL);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	ck_assert_uint_eq(touches(profile, NULL), 10 * LENGTH(threads));
	sigpending(&signals);
	ck_assert(sigisemptyset(&signals));
	hwpmu_profile_close(profile);
}

static struct hwpmu_profile *profile_own_stream(struct hwpmu_stream **stream, uint32_t ring_bytes)
{
	HWPMU_OPTS(hwpmu_sampler_opts, sampler, .event = "page-faults", .period = 1,
		   .flags = HWPMU_LIVE_USER_ONLY | HWPMU_LIVE_STOPPED, .ring_bytes = ring_bytes);
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	struct hwpmu_profile *profile;

	test_need_perf();
	warm_up();
	ASSERT_OK(hwpmu_open_sampler(NULL, &sampler, stream, &err));
	opts.stream = *stream;
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	return profile;
}

TEST_EACH(a_stream_and_its_profile_close_in_either_order, 2)
{
	struct hwpmu_stream *stream;
	struct hwpmu_profile *profile = profile_own_stream(&stream, 0);

	work_fault_pages(50);
	if (_i)
		hwpmu_stream_close(stream);
	ck_assert_uint_eq(touches(profile, NULL), 50);
	hwpmu_profile_close(profile);
	if (!_i)
		hwpmu_stream_close(stream);
}

/* A reader stalls behind a tiny ring, and every export with room for it tells of the loss. */
TEST(losses_reach_the_summary_and_the_exports)
{
	struct hwpmu_stream *stream;
	struct hwpmu_profile *profile = profile_own_stream(&stream, 1);
	struct hwpmu_profile_summary summary;
	struct hwpmu_profile *snapshot;
	const char *lost;

	hwp_stream_lock(stream);
	work_fault_pages(8000);
	hwp_stream_unlock(stream);
	summary_of(profile);
	work_fault_pages(1);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	summary = summary_of(profile);
	ck_assert_uint_gt(summary.lost, 1000);
	ck_assert_uint_ge(summary.samples + summary.lost, 8000);
	ck_assert_uint_lt(summary.samples + summary.lost, 9000);

	lost = test_format("%d,%03d lost", (int)summary.lost / 1000, (int)summary.lost % 1000);
	ASSERT_CONTAINS(EXPORT(profile), lost);
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_SVG), lost);
	ASSERT_CONTAINS(EXPORT(profile, .format = HWPMU_FORMAT_FOLDED),
			test_format("\n[lost] %d\n", (int)summary.lost));
	ASSERT_OK(hwpmu_profile_snapshot(profile, HWPMU_SNAPSHOT_RESET, &snapshot, &err));
	ck_assert_uint_eq(summary_of(snapshot).lost, summary.lost);
	ck_assert_uint_eq(summary_of(profile).lost, 0);
	hwpmu_profile_close(snapshot);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(stream);
}

TEST(a_forked_child_can_only_close)
{
	struct hwpmu_profile *profile;

	warm_up();
	profile = PROFILE_FAULTS();
	if (fork() == 0) {
		bool refused = hwpmu_profile_stop(profile, &err) == -EPERM &&
			       err.reason == HWPMU_REASON_FORKED &&
			       hwpmu_profile_region_begin(profile, "child", NULL) == -EPERM;

		hwpmu_profile_close(profile);
		_exit(!refused);
	}
	test_wait_for_success(-1);
	work_fault_pages(40);
	ck_assert_uint_eq(touches(profile, NULL), 40);
	hwpmu_profile_close(profile);
}

/* A buffer is freed and another takes its address; each keeps its own page faults. */
TEST(objects_that_share_an_address_keep_their_own_samples)
{
	static const char *const names[] = { "first", "second" };
	size_t length = 30 * (size_t)sysconf(_SC_PAGESIZE);
	const struct hwpmu_profile_table *table;
	struct hwpmu_objects *objects;
	struct hwpmu_profile *profile;
	char *pages = work_map_pages(30);

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	profile = PROFILE_FAULTS(.objects = objects);
	for (size_t i = 0; i < LENGTH(names); i++) {
		HWPMU_OPTS(hwpmu_object, object, .name = names[i], .address = (uintptr_t)pages,
			   .length = length);

		ASSERT_OK(hwpmu_objects_add(objects, &object, &err));
		work_touch_pages(pages, i ? 30 : 10);
		ASSERT_OK(hwpmu_objects_retire(objects, object.address, 0, &err));
		madvise(pages, length, MADV_DONTNEED);
	}
	hwpmu_objects_close(objects);
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	table = TABLE(profile, .kind = HWPMU_TABLE_OBJECTS);
	for (size_t i = 0; i < LENGTH(names); i++) {
		const struct hwpmu_data_row *row = data_row(table, names[i], "");

		ck_assert_uint_eq(row->samples, i ? 30 : 10);
		ck_assert_uint_eq(row->unknown_level, row->samples);
		ck_assert_double_nan(row->latency_p50);
		ck_assert_str_eq(row->code.symbol, "work_touch_pages");
	}
	ck_assert(summary_of(profile).flags & HWPMU_SUMMARY_PAGE_FAULTS);
	ASSERT_CONTAINS(text_of(table), "share  page faults  object");
	hwpmu_profile_close(profile);
}

TEST(bad_options_are_named)
{
	HWPMU_OPTS(hwpmu_profile_opts, both, .flags = HWPMU_PROFILE_FLAT | HWPMU_PROFILE_UNWIND);
	HWPMU_OPTS(hwpmu_profile_opts, unknown, .flags = 1 << 20);
	HWPMU_OPTS(hwpmu_profile_opts, misspelt, .event = "page-fualts");
	HWPMU_OPTS(hwpmu_profile_opts, stack, .stack_bytes = 4096,
		   .flags = HWPMU_PROFILE_FRAME_POINTERS);
	struct hwpmu_profile *profile;

	ASSERT_FAILS(hwpmu_profile_open(NULL, &both, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "flat");
	ASSERT_FAILS(hwpmu_profile_open(NULL, &unknown, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "flags");
	ASSERT_FAILS(hwpmu_profile_open(NULL, &stack, &profile, &err), HWPMU_REASON_BAD_INPUT,
		     "stack_bytes");
	ASSERT_FAILS(hwpmu_profile_open(NULL, &misspelt, &profile, &err), HWPMU_REASON_NOT_FOUND,
		     "page-fualts");
	ck_assert_ptr_null(profile);
	ASSERT_FAILS(hwpmu_profile_open(NULL, NULL, NULL, &err), HWPMU_REASON_BAD_INPUT, "place");
	ASSERT_FAILS(hwpmu_profile_stop(NULL, &err), HWPMU_REASON_BAD_INPUT, "NULL");
	hwpmu_profile_close(NULL);
	hwpmu_profile_table_close(NULL);
}

static int live_scenario(void *user, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults", .period = 1,
		   .flags = HWPMU_PROFILE_FLAT | HWPMU_PROFILE_USER_ONLY, .ring_bytes = 1 << 16);
	HWPMU_OPTS(hwpmu_profile_summary, summary);
	struct hwpmu_profile *profile;
	int rc = hwpmu_profile_open(NULL, &opts, &profile, failure);

	(void)user;
	if (rc == 0)
		rc = hwpmu_profile_region_begin(profile, "work", failure);
	work_fault_pages(5);
	if (rc == 0)
		rc = hwpmu_profile_region_end(profile, failure);
	if (rc == 0)
		rc = hwpmu_profile_get_summary(profile, &summary, failure);
	if (rc == 0)
		rc = hwpmu_profile_stop(profile, failure);
	ck_assert(rc < 0 || summary.samples >= 5);
	hwpmu_profile_close(profile);
	return rc;
}

TEST(a_live_profile_survives_every_fault)
{
	test_need_perf();
	inject_faults(live_scenario, NULL);
}
