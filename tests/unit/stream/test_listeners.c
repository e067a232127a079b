/* Mappings that are made on other threads or CPUs than the target. */
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "live.h"
#include "support/fake_ring.h"
#include "support/faults.h"
#include "support/tree.h"

static struct hwpmu_error err;

/* Code and data of another thread, and code of the target. */
static char *pages;
static int heard[3], lives;

static void map_page(int index, int protection)
{
	ck_assert(mmap(pages + 2 * index * getpagesize(), (size_t)getpagesize(), protection,
		       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

/* With gaps, or the kernel would join them. */
static void reserve_pages(void)
{
	pages = mmap(NULL, 7 * (size_t)getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	pages += getpagesize();
}

static void *map_code_and_data(void *unused)
{
	map_page(0, PROT_READ | PROT_EXEC);
	map_page(1, PROT_READ);
	return unused;
}

static void map_on_new_thread(void)
{
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, map_code_and_data, NULL), 0);
	pthread_join(thread, NULL);
}

static int count_record(const struct hwpmu_record *record, void *unused)
{
	(void)unused;
	for (int i = 0; i < 3; i++)
		heard[i] += record->kind == HWPMU_RECORD_MAP && record->time &&
			    record->pid == (uint32_t)getpid() &&
			    record->address == (uintptr_t)pages + 2U * i * getpagesize();
	lives += record->kind == HWPMU_RECORD_FORK || record->kind == HWPMU_RECORD_EXIT;
	return 0;
}

static void count_records(struct hwpmu_stream *stream)
{
	heard[0] = heard[1] = heard[2] = lives = 0;
	hwpmu_stream_on_record(stream, count_record, NULL);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, NULL, NULL, &err));
}

TEST_EACH(a_thread_hears_of_its_processs_code_once_and_of_nothing_else, 2)
{
	const char *path = test_format("%s/perf.data", test_folder());
	HWPMU_OPTS(hwpmu_replay_opts, replay, .path = path);
	struct hwpmu_stream *stream;

	reserve_pages();
	/* A sanitizer starts a thread of its own along with the first. */
	map_on_new_thread();
	stream = open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_DATA_MAPS,
							  .max_descriptors = UINT32_MAX,
							  .target.scope = HWPMU_SCOPE_THREAD });
	ASSERT_OK(hwpmu_stream_save_begin(stream, path, &err));
	map_on_new_thread();
	map_page(2, PROT_READ | PROT_EXEC);
	count_records(stream);
	hwpmu_stream_close(stream);
	if (_i) {
		ASSERT_OK(hwpmu_open_replay(NULL, &replay, &stream, &err));
		count_records(stream);
		hwpmu_stream_close(stream);
	}
	ck_assert(heard[0] == 1 && heard[1] == 0 && heard[2] == 1);
	/* The target's own fork. */
	ck_assert_int_eq(lives, 1);
}

TEST(a_list_of_cpus_hears_of_code_that_is_mapped_on_the_others)
{
	struct hwpmu_sampler_opts opts = { .flags = HWPMU_LIVE_STOPPED };
	struct hwpmu_stream *stream;
	int sampled = sched_getcpu();
	cpu_set_t others;

	if (geteuid())
		test_skip(SKIP_PERMISSION, "needs root");
	ck_assert_int_eq(sched_getaffinity(0, sizeof(others), &others), 0);
	CPU_CLR(sampled, &others);
	if (sched_setaffinity(0, sizeof(others), &others) < 0)
		test_skip(SKIP_HARDWARE, "needs two CPUs");
	reserve_pages();
	opts.target.cpus = test_format("%d", sampled);
	stream = open_faults(opts);
	map_page(0, PROT_READ | PROT_EXEC);
	count_records(stream);
	/* Other programs may have filled the ring. */
	ck_assert(heard[0] == 1 || (!heard[0] && stats_of(stream).lost_records));
	hwpmu_stream_close(stream);
}

#define THREAD .target = { .scope = HWPMU_SCOPE_THREAD, .id = 5000000 }

static const struct {
	int cpus, threads;
	struct hwpmu_sampler_opts opts;
	uint32_t descriptors;
	const char *note;
} costs[] = {
	{ 8, 4, { THREAD }, 4 + 8 * 4 },
	{ 8, 4, { THREAD, .flags = HWPMU_LIVE_NO_RECORDS }, 3 },
	{ 8, 4, { THREAD, .max_descriptors = 37 }, 36 },
	{ 8, 4, { THREAD, .max_descriptors = 36 }, 4, "by other threads" },
	{ 8, 40, { THREAD }, 4, "by other threads" },
	{ 256, 1, { THREAD }, 4 },
	{ 8, 1, { .target.cpus = "2-3" }, 2 + 2 * 2 + 6 },
	{ 8, 1, { .target.cpus = "0-7" }, 2 + 2 * 8 },
	{ 8, 1, { .target.cpus = "2-3", .flags = HWPMU_LIVE_NO_RECORDS }, 2 + 2 },
	{ 8, 1, { .target.cpus = "2-3", .max_descriptors = 12 }, 2 + 2 * 2, "on other CPUs" },
};

TEST_EACH(listening_takes_only_descriptors_that_can_be_spared, LENGTH(costs))
{
	const char *root = tree_new(costs[_i].cpus);
	struct hwpmu_sampler_opts opts = costs[_i].opts;
	struct hwpmu_stream *stream;
	struct hwpmu_context *ctx;

	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }), 0);
	tree_write(root, "proc/sys/kernel/perf_event_paranoid", "-1\n");
	tree_write(root, "proc/5000000/status", "Name:\tx\nTgid:\t5000000\n");
	tree_write(root, "proc/5000000/maps", "");
	for (int i = 0; i < costs[_i].threads; i++)
		tree_write(root, test_format("proc/5000000/task/%d/comm", 5000000 + i), "x\n");
	fake_rings_install();
	ctx = tree_context(root);
	opts.size = sizeof(opts);
	ASSERT_OK(hwpmu_open_sampler(ctx, &opts, &stream, &err));
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->descriptors, costs[_i].descriptors);
	ck_assert_uint_eq(fake_rings.open_now, costs[_i].descriptors - 2);
	if (costs[_i].note)
		ASSERT_CONTAINS(notes_of(stream), costs[_i].note);
	else
		ck_assert_ptr_null(strstr(notes_of(stream), "not reported"));
	hwpmu_stream_close(stream);
	hwpmu_context_close(ctx);
	ck_assert_uint_eq(fake_rings.open_now, 0);
}

/* A clock of user space counts on in the kernel, and only tasks that end can explain a shortfall.
 */
TEST_EACH(only_exits_on_the_listed_cpus_explain_missing_samples, 2)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "cpu-clock:u", .period = 1000000,
		   .target = { .cpus = "0" });
	struct hwpmu_context *ctx = tree_context(tree_new(2));
	struct {
		struct perf_event_header header;
		uint32_t ids[4];
		uint64_t time, task, trailer_time, id;
	} exit = { { PERF_RECORD_EXIT, 0, sizeof(exit) }, { 7, 7, 7, 7 } };
	struct hwpmu_stream *stream;

	fake_rings_install();
	ASSERT_OK(hwpmu_open_sampler(ctx, &opts, &stream, &err));
	exit.time = exit.trailer_time = hwp_sys_now();
	fake_rings_sampler(0)->count = 100 * opts.period;
	for (struct fake_event *each = fake_rings.events;
	     each < fake_rings.events + fake_rings.count; each++)
		for (int i = 0; each->fd >= 0 && each->attr.mmap && each->cpu == _i && i < 10; i++)
			fake_ring_write(each, &exit, sizeof(exit));
	count_records(stream);
	ck_assert_int_eq(lives, 10);
	ck_assert_uint_eq(stats_of(stream).unobserved, _i ? 0 : 10);
	hwpmu_stream_close(stream);
	hwpmu_context_close(ctx);
}

static int listen_to_a_thread(void *unused, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u", .period = 1,
		   .ring_bytes = 8192, .target = { .scope = HWPMU_SCOPE_THREAD });
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_sampler(NULL, &opts, &stream, error);

	(void)unused;
	work_fault_pages(5);
	map_page(0, PROT_READ | PROT_EXEC);
	if (rc >= 0)
		rc = (int)hwpmu_stream_drain(stream, 0, NULL, NULL, error);
	if (rc >= 0)
		rc = hwpmu_stream_get_stats(stream, &stats, error);
	hwpmu_stream_close(stream);
	ck_assert(rc < 0 || stats.samples >= 5);
	return rc;
}

TEST(listening_survives_faults)
{
	test_need_perf();
	reserve_pages();
	map_page(0, PROT_READ | PROT_EXEC);
	inject_faults(listen_to_a_thread, NULL);
}
