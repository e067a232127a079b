/* Our clock is ahead of the kernel's, or behind it. Page faults between readings are the known
 * work. */
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "namespaces.h"
#include "os/file_time.h"
#include "os/process_view.h"
#include "os/time_offset.h"
#include "support/faults.h"
#include "support/work.h"

#define SECOND INT64_C(1000000000)
#define PAGES 300

static struct hwpmu_error err;
static int64_t offset;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* The children's clock will be so far ahead of the machine's. */
static void set_offset(int64_t seconds)
{
	write_file("/proc/self/timens_offsets",
		   test_format("monotonic %lld 250000000", (long long)seconds));
	offset = seconds * SECOND + 250000000;
}

static void prepare_namespace(bool is_ahead)
{
	int64_t seconds = is_ahead ? 100000 : -(int64_t)(now() / SECOND) / 2 - 1;

	unshare_or_skip(NEW_TIME);
	set_offset(seconds);
}

struct window {
	char *first;
	uint64_t before[PAGES], after[PAGES];
	uint64_t opened, slack;
	size_t hits, names;
};

static int check_sample(const struct hwpmu_sample *sample, void *user)
{
	struct window *window = user;
	uint64_t page = (sample->addr - (uintptr_t)window->first) / (uint64_t)getpagesize();

	if (page >= PAGES)
		return 0;
	ck_assert_uint_ge(sample->time + window->slack, window->before[page]);
	ck_assert_uint_le(sample->time - window->slack, window->after[page]);
	window->hits++;
	return 0;
}

static int check_record(const struct hwpmu_record *record, void *user)
{
	struct window *window = user;

	if (record->kind != HWPMU_RECORD_NAME || strcmp(record->name, "renamed") != 0)
		return 0;
	ck_assert(record->time > window->opened && record->time < window->after[0]);
	window->names++;
	return 0;
}

/* The budget makes the stream come back to records that it has shifted before. */
static void check_stream(struct hwpmu_stream *stream, struct window *window)
{
	int64_t delivered;

	window->hits = window->names = 0;
	hwpmu_stream_on_record(stream, check_record, window);
	do
		ASSERT_OK(delivered = hwpmu_stream_drain(stream, 7, check_sample, window, &err));
	while (delivered);
	ck_assert_uint_eq(window->hits, PAGES);
	ck_assert_uint_eq(window->names, 1);
}

static void check_times(uint32_t flags, uint64_t slack)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u", .period = 1, .flags = flags,
		   .fields = HWPMU_FIELD_ADDR, .target.scope = HWPMU_SCOPE_THREAD);
	HWPMU_OPTS(hwpmu_replay_opts, saved, .path = test_format("%s/saved.data", test_folder()));
	struct window window = { work_map_pages(PAGES), .opened = now(), .slack = slack };
	struct hwpmu_stream *stream;

	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &stream, &err));
	ASSERT_OK(hwpmu_stream_save_begin(stream, saved.path, &err));
	prctl(PR_SET_NAME, "renamed");
	for (size_t i = 0; i < PAGES; i++) {
		window.before[i] = now();
		work_touch_pages(window.first + i * (size_t)getpagesize(), 1);
		window.after[i] = now();
	}
	prctl(PR_SET_NAME, "done");
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	check_stream(stream, &window);
	ASSERT_OK(hwpmu_stream_save_end(stream, &err));
	hwpmu_stream_close(stream);
	ASSERT_OK(hwpmu_open_replay(NULL, &saved, &stream, &err));
	check_stream(stream, &window);
	hwpmu_stream_close(stream);
}

/* The kernel reads its clock in another way for samples, which may be a little off. */
#define KNOWN_SLACK_NS 1000
/* Generous, since emulators measure it too. */
#define MEASURED_SLACK_NS 1000000

static void check_both_orders(void)
{
	int64_t found;

	ck_assert_int_eq(hwp_time_offset(&found), 0);
	ck_assert_int_eq(found, offset);
	check_times(0, KNOWN_SLACK_NS);
	check_times(HWPMU_LIVE_TIME_ORDER, KNOWN_SLACK_NS);
}

static void check_with_other_offset_for_children(void)
{
	ck_assert_int_eq(unshare(NEW_TIME), 0);
	set_offset(777);
	check_times(0, MEASURED_SLACK_NS);
}

static void check_without_proc(void)
{
	ck_assert_int_eq(mount("none", "/proc", "tmpfs", 0, NULL), 0);
	check_times(0, MEASURED_SLACK_NS);
	/* The leak checker needs /proc when the test ends. */
	ck_assert_int_eq(umount("/proc"), 0);
}

static void check_regions_and_objects(void)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_FLAT);
	HWPMU_OPTS(hwpmu_sampler_opts, sampling, .event = "page-faults:u", .period = 1,
		   .fields = HWPMU_FIELD_ADDR);
	const char *const names[] = { "first", "second" };
	size_t page = (size_t)getpagesize();
	char *memory = work_map_pages(3 * PAGES);
	struct hwpmu_profile *profile;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &opts.objects, &err));
	ASSERT_OK(hwpmu_open_sampler(NULL, &sampling, &opts.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	for (size_t i = 0; i < 2; i++) {
		HWPMU_OPTS(hwpmu_object, object, .address = (uintptr_t)memory,
			   .length = 3 * PAGES * page, .name = names[i]);

		ASSERT_OK(hwpmu_objects_add(opts.objects, &object, &err));
		ASSERT_OK(hwpmu_profile_region_begin(profile, names[i], &err));
		work_touch_pages(memory + i * PAGES * page, (i + 1) * PAGES);
		ASSERT_OK(hwpmu_profile_region_end(profile, &err));
		ASSERT_OK(hwpmu_objects_retire(opts.objects, object.address, 0, &err));
	}
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	for (size_t i = 0; i < 2; i++) {
		ck_assert_uint_eq(samples_of(profile, HWPMU_TABLE_OBJECTS, names[i]),
				  (i + 1) * PAGES);
		ck_assert_uint_ge(samples_of(profile, HWPMU_TABLE_REGIONS, names[i]),
				  (i + 1) * PAGES);
	}
}

static void (*const checks[])(void) = { check_both_orders, check_with_other_offset_for_children,
					check_without_proc, check_regions_and_objects };

TEST_EACH(samples_are_on_the_callers_clock, 2 * LENGTH(checks))
{
	prepare_namespace(_i % 2);
	run_in_child(checks[_i / 2]);
}

TEST(an_offset_for_our_children_is_not_ours)
{
	prepare_namespace(true);
	check_times(0, KNOWN_SLACK_NS);
}

static int64_t parent_started;

static void check_start_of_parent(void)
{
	struct hwp_identity parent;

	ck_assert_int_eq(hwp_process_identify(NULL, (uint32_t)getppid(), &parent), 0);
	ck_assert_int_lt(llabs(hwp_time_of_ticks(parent.start_ticks) - parent_started), SECOND);
}

TEST(a_process_may_be_older_than_our_clock)
{
	struct hwp_identity self;
	struct timespec uptime;

	ck_assert_int_eq(hwp_process_identify(NULL, (uint32_t)getpid(), &self), 0);
	parent_started = hwp_time_of_ticks(self.start_ticks);
	unshare_or_skip(NEW_TIME);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	write_file("/proc/self/timens_offsets",
		   test_format("boottime %lld %ld", -(long long)uptime.tv_sec - 1,
			       999999999 - uptime.tv_nsec));
	run_in_child(check_start_of_parent);
}

static int find_offset(void *unused, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .target.scope = HWPMU_SCOPE_THREAD);
	struct hwpmu_stream *stream;
	int64_t found;
	int rc = hwpmu_open_sampler(NULL, &opts, &stream, error);

	(void)unused;
	hwpmu_stream_close(stream);
	if (hwp_time_offset(&found) == 0)
		ck_assert_int_lt(llabs(found - offset), MEASURED_SLACK_NS);
	return rc;
}

static void find_offset_with_faults(void)
{
	inject_faults(find_offset, NULL);
	ck_assert_int_eq(unshare(NEW_TIME), 0);
	inject_faults(find_offset, NULL);
}

TEST(finding_the_offset_survives_faults)
{
	prepare_namespace(true);
	run_in_child(find_offset_with_faults);
}

/* void touch(char *page) { *page = 1; } */
#if defined(__x86_64__)
static const uint8_t touch[] = { 0xc6, 0x07, 0x01, 0xc3 };
#elif defined(__aarch64__)
static const uint32_t touch[] = { 0x3900001f, 0xd65f03c0 };
#else
static const uint8_t touch[1];
#endif

static const char *const versions[] = { "touch_v1", "touch_v2" };
static const char *dump_folder;
static struct gate ready, go;

/* Two versions of a function take turns at one address, and the second touches twice as much. */
static void run_two_versions(struct hwpmu_jit *jit)
{
	size_t page = (size_t)getpagesize();
	char *memory = work_map_pages(3 * PAGES);
	char *code = mmap(NULL, page, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(code, MAP_FAILED);
	memcpy(code, touch, sizeof(touch));
	__builtin___clear_cache(code, code + sizeof(touch));
	for (size_t i = 0; i < 2; i++) {
		HWPMU_OPTS(hwpmu_jit_code, function, .address = (uintptr_t)code,
			   .length = sizeof(touch), .name = versions[i]);

		ASSERT_OK(hwpmu_jit_add(jit, &function, &err));
		for (size_t at = 0; at < (i + 1) * PAGES; at++, memory += page)
			((void (*)(char *))(uintptr_t)code)(memory);
		/* An estimated offset is off by the time from the mapping to the first record. */
		usleep(100000);
	}
}

static void check_versions(struct hwpmu_profile *profile)
{
	ASSERT_OK(hwpmu_profile_stop(profile, &err));
	for (size_t i = 0; i < 2; i++)
		ck_assert_uint_eq(samples_of(profile, HWPMU_TABLE_FUNCTIONS, versions[i]),
				  (i + 1) * PAGES);
}

static void need_generated_code(void)
{
	if (sizeof(touch) == 1)
		test_skip(SKIP_ARCHITECTURE, "the test has no code for this processor");
	dump_folder = test_folder();
}

static void profile_own_registry(void)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults:u", .period = 1,
		   .flags = HWPMU_PROFILE_FLAT);
	struct hwpmu_profile *profile;

	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &opts.jit, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	run_two_versions(opts.jit);
	check_versions(profile);
}

TEST_EACH(a_registrys_versions_keep_their_samples, 2)
{
	need_generated_code();
	prepare_namespace(_i);
	run_in_child(profile_own_registry);
}

static void be_runtime(void)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = HWPMU_JIT_WRITE_JITDUMP, .folder = dump_folder);
	struct hwpmu_jit *jit;

	gate_pass(&go);
	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	run_two_versions(jit);
	gate_open(&ready);
	gate_pass(&go);
}

/* Its own file of offsets then tells of another namespace, and only its parent's of its own. */
static void be_runtime_that_unshares(void)
{
	ck_assert_int_eq(unshare(NEW_TIME), 0);
	set_offset(777);
	be_runtime();
}

static void profile_runtime(pid_t runtime)
{
	HWPMU_OPTS(hwpmu_profile_opts, opts, .event = "page-faults:u", .period = 1,
		   .flags = HWPMU_PROFILE_FLAT, .target.id = runtime);
	struct hwpmu_profile *profile;
	char *notes;

	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	gate_open(&go);
	gate_pass(&ready);
	check_versions(profile);
	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	ck_assert_ptr_null(strstr(notes, "another clock"));
	hwpmu_free(notes);
	hwpmu_profile_close(profile);
	gate_open(&go);
}

static void prepare_runtime(void)
{
	need_generated_code();
	gate_init(&ready);
	gate_init(&go);
}

static void start_and_profile(void (*body)(void))
{
	pid_t runtime = start_child(body);

	profile_runtime(runtime);
	finish_child(runtime);
}

TEST_EACH(a_jitdump_from_another_namespace_is_moved_to_our_clock, 4)
{
	prepare_runtime();
	prepare_namespace(_i % 2);
	start_and_profile(_i / 2 ? be_runtime_that_unshares : be_runtime);
}

static pid_t outer_runtime;

static void profile_outer_runtime(void)
{
	profile_runtime(outer_runtime);
}

TEST_EACH(a_jitdump_from_outside_our_namespace_is_moved_too, 2)
{
	prepare_runtime();
	unshare_or_skip(0);
	outer_runtime = start_child(be_runtime);
	prepare_namespace(_i);
	run_in_child(profile_outer_runtime);
	finish_child(outer_runtime);
}

TEST_EACH(the_offset_of_a_runtime_that_has_gone_is_estimated, 2)
{
	HWPMU_OPTS(hwpmu_sampler_opts, sampling, .event = "page-faults:u", .period = 1);
	HWPMU_OPTS(hwpmu_replay_opts, saved, .path = test_format("%s/saved.data", test_folder()));
	HWPMU_OPTS(hwpmu_profile_opts, opts);
	struct hwpmu_profile *profile;
	struct hwpmu_stream *stream;
	char *notes;

	prepare_runtime();
	unshare_or_skip(NEW_TIME);
	set_offset(_i ? 100000 : -3);
	sampling.target.id = start_child(be_runtime);
	ASSERT_OK(hwpmu_open_sampler(NULL, &sampling, &stream, &err));
	ASSERT_OK(hwpmu_stream_save_begin(stream, saved.path, &err));
	gate_open(&go);
	gate_open(&go);
	finish_child(sampling.target.id);
	ASSERT_OK(hwpmu_stream_run(stream, NULL, NULL, &err));
	ASSERT_OK(hwpmu_stream_save_end(stream, &err));
	hwpmu_stream_close(stream);

	ASSERT_OK(hwpmu_open_replay(NULL, &saved, &opts.stream, &err));
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	check_versions(profile);
	ASSERT_OK(hwpmu_profile_notes(profile, &notes, &err));
	ASSERT_CONTAINS(notes, "another clock");
	hwpmu_free(notes);
	hwpmu_profile_close(profile);
	hwpmu_stream_close(opts.stream);
}
