/* Targets with children, and tasks that end before their first sample. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live.h"
#include "os/family.h"
#include "support/tree.h"

#define PAGES 100

static struct hwpmu_error err;

/* Returns the child, once that has a child which touches the watched pages when the gate closes. */
static int start_grandchild(const struct watched *watched, const int gate[2])
{
	int ready[2], child, status;
	char byte;

	ck_assert_int_eq(pipe(ready), 0);
	child = fork();
	if (child == 0) {
		bool is_grandchild = fork() == 0;

		close(gate[1]);
		close(ready[1]);
		if (is_grandchild && read(gate[0], &byte, 1) == 0)
			work_touch_pages(watched->first, PAGES);
		_exit(wait(&status) > 0 && status != 0);
	}
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 0);
	close(ready[0]);
	return child;
}

static int count_maps_of_others(const struct hwpmu_record *record, void *count)
{
	*(size_t *)count += record->kind == HWPMU_RECORD_MAP && record->pid != (uint32_t)getpid();
	return 0;
}

/* In each way of attaching, for a grandchild that is there before the open, or comes after it. */
TEST_EACH(children_include_old_and_new_descendants, 4)
{
	bool is_per_thread = _i & 1, comes_later = _i & 2;
	struct hwpmu_sampler_opts opts = { .flags = is_per_thread ? HWPMU_LIVE_PER_THREAD : 0,
					   .ring_bytes = 1 << 20,
					   .target.flags = HWPMU_TARGET_CHILDREN };
	struct watched watched = watch_pages(PAGES);
	struct hwpmu_stream *stream = comes_later ? open_faults(opts) : NULL;
	size_t maps = 0;
	int gate[2], child;

	ck_assert_int_eq(pipe(gate), 0);
	child = start_grandchild(&watched, gate);
	if (!stream)
		stream = open_faults(opts);
	hwpmu_stream_on_record(stream, count_maps_of_others, &maps);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, count_hits, &watched, &err));
	close(gate[1]);
	test_wait_for_success(child);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, PAGES);
	/* An inherited child has its parent's mappings, by its record of a fork. */
	if (is_per_thread || !comes_later)
		ck_assert_uint_gt(maps, 0);
	hwpmu_stream_close(stream);
}

TEST(counters_with_children_count_an_old_descendant)
{
	HWPMU_OPTS(hwpmu_counters_opts, opts, .events = "page-faults:u",
		   .target.flags = HWPMU_TARGET_CHILDREN);
	struct watched watched = watch_pages(PAGES);
	struct hwpmu_counters *counters;
	struct hwpmu_value faults;
	int gate[2], child;

	test_need_perf();
	ck_assert_int_eq(pipe(gate), 0);
	child = start_grandchild(&watched, gate);
	ASSERT_OK(hwpmu_counters_open(NULL, &opts, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	close(gate[1]);
	test_wait_for_success(child);
	ASSERT_OK(hwpmu_counters_read(counters, &faults, 1, &err));
	ck_assert_uint_ge(faults.count, PAGES);
	hwpmu_counters_close(counters);
}

TEST(a_child_that_may_not_be_sampled_is_left_out_with_a_note)
{
	struct hwpmu_stream *stream;
	int ready[2], child;
	char byte;

	test_need_perf();
	test_drop_privileges();
	ck_assert_int_eq(pipe(ready), 0);
	child = fork();
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		close(ready[1]);
		pause();
	}
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 0);
	stream = open_faults((struct hwpmu_sampler_opts){ .target.flags = HWPMU_TARGET_CHILDREN });
	kill(child, SIGKILL);
	ASSERT_CONTAINS(notes_of(stream), "1 child process is left out");
	hwpmu_stream_close(stream);
}

TEST(descendants_are_found_by_their_parents_where_the_kernel_lists_no_children)
{
	/* A child's id may be below its parent's, and a name may look like more fields. */
	static const int parents[][2] = {
		{ 9000010, 1 }, { 9000005, 9000020 }, { 9000020, 9000010 }, { 9000030, 1 }
	};
	const char *root = test_folder();
	struct hwpmu_context *ctx = tree_context(root);
	struct hwp_ids family = { 0 };
	uint64_t time;

	for (size_t i = 0; i < LENGTH(parents); i++)
		tree_write(
			root, test_format("proc/%d/stat", parents[i][0]),
			test_format("%d (a) S 9000010 b) S %d 1 1 0 -1 0 0 0 0 0 1 2 30 400 20\n",
				    parents[i][0], parents[i][1]));
	ck_assert(HWP_PUSH(&family, 9000010));
	ck_assert_int_eq(hwp_family_add_descendants(ctx, &family), 0);
	ck_assert_uint_eq(family.count, 3);
	ck_assert(family.items[0] == 9000005 && family.items[2] == 9000020);
	ck_assert_int_eq(hwp_family_descendants_cpu_ns(ctx, 9000010, &time), 0);
	ck_assert_uint_eq(time, (430 + 2 * 433) * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK)));
	HWP_ARRAY_FREE(&family);
	hwpmu_context_close(ctx);
}

static void *touch_half_a_period(void *unused)
{
	work_fault_pages(PAGES / 2);
	return unused;
}

TEST(threads_that_end_within_a_period_count_as_unobserved)
{
	enum {
		THREADS = 60
	};
	struct watched watched = watch_pages(1);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ .period = PAGES });
	struct hwpmu_stream_stats stats;

	for (int i = 0; i < THREADS; i++) {
		pthread_t thread;

		ck_assert_int_eq(pthread_create(&thread, NULL, touch_half_a_period, NULL), 0);
		pthread_join(thread, NULL);
	}
	finish(stream, &watched);
	stats = stats_of(stream);
	ck_assert_uint_ge(stats.events, THREADS * PAGES / 2);
	ck_assert_uint_eq(stats.samples + stats.lost + stats.unobserved, stats.events / PAGES);
	ck_assert(stats.flags & HWPMU_STATS_UNOBSERVED_ESTIMATED);
	hwpmu_stream_close(stream);
}

TEST(samples_that_wait_in_a_ring_are_not_unobserved)
{
	struct hwpmu_stream *stream = open_faults(
		(struct hwpmu_sampler_opts){ .period = 10, .target.scope = HWPMU_SCOPE_THREAD });

	work_fault_pages(1000);
	ck_assert_uint_ge(stats_of(stream).events, 1000);
	ck_assert_uint_eq(stats_of(stream).unobserved, 0);
	hwpmu_stream_close(stream);
}

TEST(a_passing_lack_of_descriptors_passes)
{
	struct watched watched = watch_pages(PAGES);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){
		.flags = HWPMU_LIVE_PER_THREAD, .ring_bytes = 1 << 20 });
	struct rlimit usual, none;
	pthread_barrier_t barrier;
	struct toucher toucher;
	int64_t rc;

	pthread_barrier_init(&barrier, NULL, 2);
	start_toucher(&toucher, &watched, 0, PAGES, &barrier);
	getrlimit(RLIMIT_NOFILE, &usual);
	none = (struct rlimit){ 0, usual.rlim_max };
	setrlimit(RLIMIT_NOFILE, &none);
	rc = hwpmu_stream_drain(stream, 0, count_hits, &watched, &err);
	setrlimit(RLIMIT_NOFILE, &usual);
	ASSERT_OK(rc);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, count_hits, &watched, &err));
	pthread_barrier_wait(&barrier);
	pthread_join(toucher.thread, NULL);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, PAGES);
	hwpmu_stream_close(stream);
}
