/* What each kind of target covers, on the live kernel. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live.h"

static void join_all(struct toucher *touchers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pthread_join(touchers[i].thread, NULL);
}

/* Large enough for a sanitizer's own faults too. */
#define ROOMY (4 << 20)

TEST(a_thread_target_leaves_other_threads_out)
{
	struct watched watched = watch_pages(200);
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .target.scope = HWPMU_SCOPE_THREAD });
	struct toucher other;

	work_touch_pages(watched.first, 100);
	start_toucher(&other, &watched, 1, 100, NULL);
	join_all(&other, 1);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, 100);
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->attach, HWPMU_ATTACH_THREAD);
	hwpmu_stream_close(stream);
}

/* 50 threads exist before sampling starts and 50 come after it; each must appear, once. */
TEST_HEAVY(a_process_target_covers_old_and_new_threads, 1)
{
	enum {
		OLD = 50,
		ALL = 100,
		PAGES = 10
	};
	struct watched watched = watch_pages(ALL * PAGES);
	struct toucher touchers[ALL];
	struct hwpmu_stream *stream;
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, OLD + 1);
	for (size_t i = 0; i < OLD; i++)
		start_toucher(&touchers[i], &watched, i, PAGES, &barrier);
	stream = open_faults((struct hwpmu_sampler_opts){ .ring_bytes = ROOMY });
	pthread_barrier_wait(&barrier);
	for (size_t i = OLD; i < ALL; i++)
		start_toucher(&touchers[i], &watched, i, PAGES, NULL);
	join_all(touchers, ALL);
	finish(stream, &watched);
	if (hwpmu_stream_describe(stream)->attach == HWPMU_ATTACH_INHERITED)
		ck_assert_uint_eq(watched.hits, ALL * PAGES);
	else
		ck_assert_uint_ge(watched.hits + stats_of(stream).unobserved, ALL * PAGES);
	hwpmu_stream_close(stream);
}

/* With too few descriptors for its threads, the open says so, and keeps none. */
TEST(a_low_descriptor_limit_is_a_clear_error)
{
	enum {
		THREADS = 50
	};
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u");
	struct watched watched = watch_pages(THREADS);
	struct rlimit limit = { 64, 64 };
	struct toucher touchers[THREADS];
	struct hwpmu_stream *stream;
	pthread_barrier_t barrier;
	struct hwpmu_error err;
	int before = test_open_descriptors();

	test_need_perf();
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++)
		start_toucher(&touchers[i], &watched, i, 1, &barrier);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	ASSERT_FAILS(hwpmu_open_sampler(NULL, &opts, &stream, &err), HWPMU_REASON_LIMIT,
		     "threads takes");
	ASSERT_CONTAINS(err.remedy, "ulimit -n");
	ck_assert_ptr_null(stream);
	ck_assert_int_eq(test_open_descriptors(), before);
	pthread_barrier_wait(&barrier);
	join_all(touchers, THREADS);
}

static uint64_t minor_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_minflt;
}

TEST(late_attachment_reports_what_short_lived_threads_did)
{
	enum {
		THREADS = 20,
		PAGES = 100
	};
	struct watched watched = watch_pages(THREADS * PAGES);
	uint64_t before = minor_faults();
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_PER_THREAD });
	struct hwpmu_stream_stats stats;
	struct toucher toucher;

	for (size_t i = 0; i < THREADS; i++) {
		start_toucher(&toucher, &watched, i, PAGES, NULL);
		join_all(&toucher, 1);
	}
	finish(stream, &watched);
	stats = stats_of(stream);
	ck_assert_uint_eq(watched.hits, 0);
	ck_assert_uint_ge(stats.unobserved, THREADS * PAGES);
	ck_assert_uint_le(stats.events, minor_faults() - before);
	ck_assert_uint_eq(stats.samples + stats.lost + stats.unobserved, stats.events);
	ck_assert_uint_gt(stats.unobserved_ns, 0);
	ck_assert_uint_eq(stats.flags, HWPMU_STATS_COUNTED);
	ASSERT_CONTAINS(notes_of(stream), "unobserved");
	hwpmu_stream_close(stream);
}

TEST(late_attachment_takes_new_threads_and_lets_old_ones_go)
{
	enum {
		ROUNDS = 10,
		PAGES = 50
	};
	struct watched watched = watch_pages(ROUNDS * PAGES);
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_PER_THREAD });
	struct hwpmu_stream_stats stats;
	pthread_barrier_t barrier;
	struct hwpmu_error err;
	struct toucher toucher;
	uint32_t with_one = 0;

	pthread_barrier_init(&barrier, NULL, 2);
	for (size_t i = 0; i < ROUNDS; i++) {
		start_toucher(&toucher, &watched, i, PAGES, &barrier);
		ASSERT_OK(hwpmu_stream_drain(stream, 0, count_hits, &watched, &err));
		with_one = i ? with_one : hwpmu_stream_describe(stream)->descriptors;
		pthread_barrier_wait(&barrier);
		join_all(&toucher, 1);
	}
	finish(stream, &watched);
	stats = stats_of(stream);
	ck_assert_uint_eq(watched.hits, ROUNDS * PAGES);
	ck_assert_uint_eq(stats.samples + stats.lost + stats.unobserved, stats.events);
	/* The last threads may still be on their way out. */
	ck_assert_uint_le(hwpmu_stream_describe(stream)->descriptors, with_one + 4);
	hwpmu_stream_close(stream);
}

/* A child that touches the pages once `*gate` is closed, itself or through a child of its own. */
static pid_t fork_toucher(const struct watched *watched, bool through_child, int *gate)
{
	int ends[2];
	pid_t child;
	int status;
	char none;

	ck_assert_int_eq(pipe(ends), 0);
	child = fork();
	if (!child) {
		close(ends[1]);
		if (read(ends[0], &none, 1) == 0 && (!through_child || fork() == 0))
			work_touch_pages(watched->first, watched->pages);
		_exit(wait(&status) > 0 && status != 0);
	}
	close(ends[0]);
	*gate = ends[1];
	return child;
}

static const struct {
	uint32_t scope, flags, target_flags;
	bool through_child;
	size_t hits;
} other_processes[] = {
	{ HWPMU_SCOPE_PROCESS, 0, 0, false, 300 },
	{ HWPMU_SCOPE_THREAD, 0, 0, false, 300 },
	{ HWPMU_SCOPE_PROCESS, HWPMU_LIVE_PER_THREAD, 0, false, 300 },
	{ HWPMU_SCOPE_PROCESS, HWPMU_LIVE_NO_RECORDS | HWPMU_LIVE_TIME_ORDER, 0, false, 300 },
	{ HWPMU_SCOPE_PROCESS, 0, 0, true, 0 },
	{ HWPMU_SCOPE_PROCESS, 0, HWPMU_TARGET_CHILDREN, true, 300 },
};

TEST_EACH(a_run_on_another_process_ends_with_it, LENGTH(other_processes))
{
	struct watched watched = watch_pages(300);
	struct hwpmu_sampler_opts opts = { .flags = other_processes[_i].flags };
	struct hwpmu_stream *stream;
	struct hwpmu_error err;
	int gate;

	opts.target.scope = other_processes[_i].scope;
	opts.target.flags = other_processes[_i].target_flags;
	opts.target.id = fork_toucher(&watched, other_processes[_i].through_child, &gate);
	stream = open_faults(opts);
	close(gate);
	ASSERT_OK(hwpmu_stream_run(stream, count_hits, &watched, &err));
	ck_assert(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_ENDED);
	ck_assert_uint_eq(watched.hits, other_processes[_i].hits);
	hwpmu_stream_close(stream);
	test_wait_for_success(-1);
}

static void need_root(void)
{
	if (geteuid())
		test_skip(SKIP_PERMISSION, "sampling CPUs and cgroups needs root");
}

static int count_own_hits(const struct hwpmu_sample *sample, void *watched)
{
	return sample->pid == (uint32_t)getpid() ? count_hits(sample, watched) : 0;
}

TEST(a_cpu_target_sees_whatever_runs_there)
{
	struct watched watched = watch_pages(100);
	struct hwpmu_sampler_opts opts = { .ring_bytes = ROOMY };
	struct hwpmu_stream *stream;
	struct hwpmu_error err;
	int cpu = sched_getcpu();
	cpu_set_t here;

	need_root();
	CPU_ZERO(&here);
	CPU_SET(cpu, &here);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(here), &here), 0);
	opts.target.cpus = test_format("%d", cpu);
	stream = open_faults(opts);
	work_touch_pages(watched.first, watched.pages);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, count_own_hits, &watched, &err));
	ck_assert_uint_eq(watched.hits, 100);
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->scope, HWPMU_SCOPE_CPUS);
	hwpmu_stream_close(stream);
}

TEST(a_cgroup_target_sees_its_members_only)
{
	const char *mount = access("/sys/fs/cgroup/perf_event", F_OK) == 0 ? "/perf_event"
			    : access("/sys/fs/cgroup/unified", F_OK) == 0  ? "/unified"
									   : "";
	const char *name = test_format("hwpmu-test-%d", getpid());
	const char *folder = test_format("/sys/fs/cgroup%s/%s", mount, name);
	struct watched watched = watch_pages(100);
	struct hwpmu_stream *stream;
	int gate, members;
	pid_t child;

	need_root();
	if (mkdir(folder, 0755) < 0)
		test_skip(SKIP_PERMISSION, "can't make a cgroup");
	child = fork_toucher(&watched, false, &gate);
	members = open(test_format("%s/cgroup.procs", folder), O_WRONLY);
	ck_assert_int_gt(dprintf(members, "%d", child), 0);
	close(members);
	stream = open_faults((struct hwpmu_sampler_opts){ .target.cgroup = name });
	close(gate);
	test_wait_for_success(-1);
	work_touch_pages(watched.first, watched.pages);
	finish(stream, &watched);
	hwpmu_stream_close(stream);
	rmdir(folder);
	ck_assert_uint_eq(watched.hits, 100);
}

static const struct {
	struct hwpmu_sampler_opts opts;
	uint32_t reason;
	const char *message;
} refusals[] = {
	{ { .period = 1, .frequency = 1 }, HWPMU_REASON_BAD_INPUT, "not both" },
	{ { .flags = 1U << 31 }, HWPMU_REASON_BAD_INPUT, "0x80000000" },
	{ { .fields = 1U << 30 }, HWPMU_REASON_BAD_INPUT, "fields has the unknown" },
	{ { .flags = HWPMU_LIVE_USER_ONLY | HWPMU_LIVE_KERNEL_ONLY },
	  HWPMU_REASON_BAD_INPUT,
	  "nothing to sample" },
	{ { .stack_bytes = 70000 }, HWPMU_REASON_BAD_INPUT, "65528" },
	{ { .ring_bytes = 1U << 31 }, HWPMU_REASON_BAD_INPUT, "1 GiB" },
	{ { .max_descriptors = 3 }, HWPMU_REASON_LIMIT, "max_descriptors is 3" },
	{ { .event = "page-falts" }, HWPMU_REASON_NOT_FOUND, "page-falts" },
	{ { .target.id = 0x7ffffff0 }, HWPMU_REASON_NOT_FOUND, "process 2147483632" },
	{ { .target.cpus = "8000" }, HWPMU_REASON_NOT_FOUND, "CPU 8000" },
	{ { .target.cpus = " " }, HWPMU_REASON_BAD_INPUT, "empty" },
	{ { .target = { .id = 1, .cpus = "0" } }, HWPMU_REASON_BAD_INPUT, "no CPU list" },
	{ { .target.cgroup = "no/such" }, HWPMU_REASON_NOT_FOUND, "no/such" },
	{ { .target.cgroup = "" }, HWPMU_REASON_BAD_INPUT, "path is empty" },
	{ { .target.scope = HWPMU_SCOPE_CGROUP }, HWPMU_REASON_BAD_INPUT, "needs a cgroup" },
	{ { .target.scope = HWPMU_SCOPE_CHIP }, HWPMU_REASON_BAD_INPUT, "can't be a target" },
};

TEST_EACH(bad_options_name_their_fault, LENGTH(refusals))
{
	struct hwpmu_sampler_opts opts = refusals[_i].opts;
	struct hwpmu_stream *stream;
	struct hwpmu_error err;

	opts.size = sizeof(opts);
	ASSERT_FAILS(hwpmu_open_sampler(NULL, &opts, &stream, &err), refusals[_i].reason,
		     refusals[_i].message);
	ck_assert_ptr_null(stream);
}
