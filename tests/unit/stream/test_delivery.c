/* Starting, stopping, waiting and counting, on the live kernel. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "live.h"
#include "support/fake_sys.h"
#include "support/faults.h"

#define ON_THIS_THREAD .target.scope = HWPMU_SCOPE_THREAD

TEST(only_work_between_start_and_stop_is_sampled)
{
	struct watched watched = watch_pages(1111);
	size_t page = (size_t)getpagesize();
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_STOPPED });
	struct hwpmu_error err;

	work_touch_pages(watched.first, 1);
	ASSERT_OK(hwpmu_stream_start(stream, &err));
	work_touch_pages(watched.first + page, 10);
	finish(stream, &watched);
	work_touch_pages(watched.first + 11 * page, 100);
	ASSERT_OK(hwpmu_stream_start(stream, &err));
	ck_assert(!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_ENDED));
	work_touch_pages(watched.first + 111 * page, 1000);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, 1010);
	hwpmu_stream_close(stream);
}

static int expect_period_of_ten(const struct hwpmu_sample *sample, void *watched)
{
	ck_assert((sample->fields & HWPMU_FIELD_PERIOD) && sample->period == 10);
	return count_hits(sample, watched);
}

TEST(a_software_event_keeps_its_period)
{
	struct watched watched = watch_pages(1000);
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .period = 10, ON_THIS_THREAD });
	struct hwpmu_error err;

	work_touch_pages(watched.first, watched.pages);
	ASSERT_OK(hwpmu_stream_drain(stream, 0, expect_period_of_ten, &watched, &err));
	ck_assert_uint_ge(watched.hits, 99);
	ck_assert_uint_le(watched.hits, 101);
	hwpmu_stream_close(stream);
}

/* A one-page ring and a stalled reader: what was kept and what was lost add up, to the end. */
TEST(losses_are_counted_to_the_very_end)
{
	struct watched watched = watch_pages(5000);
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .ring_bytes = 1, ON_THIS_THREAD });
	struct hwpmu_stream_stats stats;

	work_touch_pages(watched.first, watched.pages);
	finish(stream, &watched);
	stats = stats_of(stream);
	ck_assert_uint_eq(hwpmu_stream_describe(stream)->ring_bytes, getpagesize());
	ck_assert_uint_ge(watched.hits + stats.lost, 5000);
	ck_assert_uint_lt(watched.hits, 2000);
	ck_assert_uint_eq(stats.samples + stats.lost, stats.events);
	hwpmu_stream_close(stream);
}

TEST(dropped_mappings_are_not_counted_as_samples)
{
	struct watched watched = watch_pages(1);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ ON_THIS_THREAD });

	for (int i = 0; i < 5000; i++)
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
	finish(stream, &watched);
	ck_assert_uint_gt(stats_of(stream).lost_records, 1000);
	ck_assert_uint_eq(stats_of(stream).lost, 0);
	hwpmu_stream_close(stream);
}

static bool is_readable(struct hwpmu_stream *stream)
{
	struct pollfd watch = { .fd = hwpmu_stream_fd(stream), .events = POLLIN };

	return poll(&watch, 1, 0) == 1;
}

static int stop_at_once(const struct hwpmu_sample *sample, void *watched)
{
	return count_hits(sample, watched) + 1;
}

TEST(budgets_and_callbacks_stop_without_losing_a_sample)
{
	struct watched watched = watch_pages(100);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ ON_THIS_THREAD });
	struct hwpmu_error err;
	long allocations;

	work_touch_pages(watched.first, watched.pages);
	ck_assert_int_eq(hwpmu_stream_drain(stream, 7, count_hits, &watched, &err), 7);
	ck_assert(is_readable(stream));
	ck_assert_int_eq(hwpmu_stream_run(stream, stop_at_once, &watched, &err), 1);
	allocations = allocation_fault.calls;
	ASSERT_OK(hwpmu_stream_poll(stream, -1, count_hits, &watched, &err));
	ck_assert_int_eq(allocation_fault.calls, allocations);
	ck_assert_uint_eq(watched.hits, 100);
	ck_assert(!is_readable(stream));
	hwpmu_stream_close(stream);
}

TEST(the_descriptor_is_readable_when_a_ring_is_half_full)
{
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .ring_bytes = 256 << 10, ON_THIS_THREAD });
	struct pollfd watch = { .fd = hwpmu_stream_fd(stream), .events = POLLIN };

	ck_assert(!is_readable(stream));
	work_fault_pages(3000);
	ck_assert_int_eq(poll(&watch, 1, 60000), 1);
	hwpmu_stream_close(stream);
}

static struct hwpmu_stream *stream_to_wake;

static void wake_from_handler(int signal_number)
{
	(void)signal_number;
	hwpmu_stream_wake(stream_to_wake); /* NOLINT(bugprone-signal-handler): it is safe there */
}

static void *wake_from_thread(void *unused)
{
	usleep(20000);
	hwpmu_stream_wake(stream_to_wake);
	return unused;
}

TEST(a_wait_ends_at_a_timeout_a_wake_or_a_signal)
{
	struct itimerval soon = { .it_value.tv_usec = 20000 };
	struct hwpmu_error err;
	pthread_t waker;
	int64_t rc;

	stream_to_wake = open_faults((struct hwpmu_sampler_opts){ .event = "dummy:u" });
	ck_assert_int_eq(hwpmu_stream_poll(stream_to_wake, 10, NULL, NULL, &err), 0);
	pthread_create(&waker, NULL, wake_from_thread, NULL);
	ck_assert_int_eq(hwpmu_stream_poll(stream_to_wake, -1, NULL, NULL, &err), 0);
	pthread_join(waker, NULL);

	signal(SIGALRM, wake_from_handler);
	setitimer(ITIMER_REAL, &soon, NULL);
	rc = hwpmu_stream_run(stream_to_wake, NULL, NULL, &err);
	ck_assert(rc == 0 || rc == -EINTR);
	hwpmu_stream_wake(stream_to_wake);
	ck_assert_int_eq(hwpmu_stream_run(stream_to_wake, NULL, NULL, &err), 0);
	ck_assert(!(hwpmu_stream_describe(stream_to_wake)->flags & HWPMU_STREAM_ENDED));
	hwpmu_stream_close(stream_to_wake);
}

static int deliver_again(const struct hwpmu_sample *sample, void *stream)
{
	struct hwpmu_error err;

	(void)sample;
	ASSERT_FAILS(hwpmu_stream_drain(stream, 0, NULL, NULL, &err), HWPMU_REASON_BAD_STATE,
		     "delivering");
	return 1;
}

TEST(a_callback_may_not_deliver)
{
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ 0 });

	work_fault_pages(1);
	ck_assert_int_eq(hwpmu_stream_drain(stream, 0, deliver_again, stream, NULL), 1);
	hwpmu_stream_close(stream);
}

static int fault_while_counting(const struct hwpmu_sample *sample, void *user)
{
	struct watched *watched = user;

	if (sample->tid == (uint32_t)gettid())
		abort();
	if (!watched->last_time)
		work_fault_pages(50);
	return count_hits(sample, watched);
}

TEST(the_background_thread_delivers_and_stays_out_of_the_samples)
{
	struct watched watched = watch_pages(2000);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ 0 });
	struct hwpmu_stream_stats stats;
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_stream_background_begin(stream, fault_while_counting, &watched, &err));
	ASSERT_FAILS(hwpmu_stream_drain(stream, 0, NULL, NULL, &err), HWPMU_REASON_BAD_STATE,
		     "background");
	work_touch_pages(watched.first, watched.pages);
	while (stats_of(stream).filtered < 50)
		usleep(10000);
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_background_end(stream, &err));
	stats = stats_of(stream);
	ck_assert_uint_eq(watched.hits, 2000);
	ck_assert_uint_eq(stats.samples + stats.lost + stats.filtered, stats.events);
	ASSERT_FAILS(hwpmu_stream_background_end(stream, &err), HWPMU_REASON_BAD_STATE, "no back");
	hwpmu_stream_close(stream);
}

TEST(time_order_merges_the_rings)
{
	enum {
		THREADS = 4,
		PAGES = 500
	};
	struct watched watched = watch_pages(THREADS * PAGES);
	struct hwpmu_stream *stream =
		open_faults((struct hwpmu_sampler_opts){ .flags = HWPMU_LIVE_TIME_ORDER });
	struct toucher touchers[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		start_toucher(&touchers[i], &watched, i, PAGES, NULL);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(touchers[i].thread, NULL);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, THREADS * PAGES);
	ck_assert_uint_eq(watched.time_reversals, 0);
	hwpmu_stream_close(stream);
}

static bool use_in_child(struct hwpmu_stream *inherited)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u", .period = 1);
	struct hwpmu_stream *own;
	struct hwpmu_error err;
	bool ok = hwpmu_stream_stop(inherited, &err) == -EPERM &&
		  err.reason == HWPMU_REASON_FORKED &&
		  hwpmu_stream_drain(inherited, 0, NULL, NULL, &err) == -EPERM &&
		  hwpmu_open_sampler(NULL, &opts, &own, &err) == 0;

	/* The child's own rings may lie where the parent's were. */
	hwpmu_stream_close(inherited);
	work_fault_pages(10);
	return ok && hwpmu_stream_drain(own, 0, NULL, NULL, &err) >= 10;
}

/* A forked child closes what it inherited and opens its own; the parent goes on sampling. */
TEST(a_forked_child_can_only_close_the_stream)
{
	struct watched watched = watch_pages(100);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){ 0 });
	const char *path = test_format("%s/saved.data", test_folder());
	struct hwpmu_error err;

	ASSERT_OK(hwpmu_stream_save_begin(stream, path, &err));
	if (!fork())
		_exit(use_in_child(stream) ? 0 : 1);
	test_wait_for_success(-1);
	work_touch_pages(watched.first, watched.pages);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, 100);
	ck_assert_int_eq(access(path, F_OK), -1);
	hwpmu_stream_close(stream);
	ck_assert_int_eq(access(path, F_OK), 0);
}

static int use_a_live_stream(void *flags, struct hwpmu_error *err)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .event = "page-faults:u", .period = 1,
		   .flags = *(uint32_t *)flags, .ring_bytes = 8192);
	HWPMU_OPTS(hwpmu_stream_stats, stats);
	struct hwpmu_stream *stream;
	int rc = hwpmu_open_sampler(NULL, &opts, &stream, err);

	if (rc >= 0)
		rc = hwpmu_stream_save_begin(stream, test_format("%s/faults.data", test_run_folder),
					     err);
	work_fault_pages(5);
	if (rc >= 0)
		rc = (int)hwpmu_stream_drain(stream, 2, NULL, NULL, err);
	if (rc >= 0)
		rc = hwpmu_stream_background_begin(stream, NULL, NULL, err);
	if (rc >= 0)
		rc = hwpmu_stream_stop(stream, err);
	if (rc >= 0)
		rc = hwpmu_stream_background_end(stream, err);
	if (rc >= 0)
		rc = hwpmu_stream_get_stats(stream, &stats, err);
	if (rc >= 0)
		rc = hwpmu_stream_save_end(stream, err);
	hwpmu_stream_close(stream);
	ck_assert(rc < 0 || stats.samples >= 5);
	return rc;
}

TEST_EACH(a_live_stream_survives_faults, 2)
{
	uint32_t flags = _i ? HWPMU_LIVE_PER_THREAD | HWPMU_LIVE_TIME_ORDER : 0;

	test_need_perf();
	inject_faults(use_a_live_stream, &flags);
}
