/* Targets whose threads come, go and exec at awkward times, on the live kernel. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live.h"
#include "stream/live.h"

/* A child whose second thread waits at the gate. */
struct child {
	pid_t pid;
	int gate[2], ready[2];
	struct watched watched; /* a copy, since it outlives the stack of the main thread */
};

static void await_byte(int fd)
{
	char byte;

	ck_assert_int_eq(read(fd, &byte, 1), 1);
}

static void send_byte(int fd)
{
	ck_assert_int_eq(write(fd, "\n", 1), 1);
}

static void fork_child(struct child *child, void *(*second_thread)(void *), bool main_exits)
{
	static struct child copy;
	pthread_t thread;

	ck_assert(pipe(child->gate) == 0 && pipe(child->ready) == 0);
	child->pid = fork();
	if (child->pid) {
		close(child->gate[0]);
		close(child->ready[1]);
		await_byte(child->ready[0]);
		return;
	}
	copy = *child;
	close(copy.gate[1]);
	pthread_create(&thread, NULL, second_thread, &copy);
	if (main_exits)
		pthread_exit(NULL);
	for (;;)
		pause();
}

static void *touch_after_main(void *user)
{
	struct child *child = user;
	char byte;

	/* The link goes once the main thread has let go of its memory. */
	for (int fd; (fd = open("/proc/self/exe", O_RDONLY)) >= 0; close(fd))
		usleep(1000);
	if (write(child->ready[1], "", 1) == 1 && read(child->gate[0], &byte, 1) == 1)
		work_touch_pages(child->watched.first, child->watched.pages);
	_exit(0);
}

static int find_own_code(const struct hwpmu_record *record, void *found)
{
	*(bool *)found |= record->kind == HWPMU_RECORD_MAP &&
			  (uintptr_t)find_own_code - record->address < record->length;
	return 0;
}

/* A server's main() ends with pthread_exit(), and we attach later. */
TEST_EACH(a_process_without_its_main_thread_has_samples_and_mappings, 2)
{
	struct watched watched = watch_pages(100);
	struct hwpmu_sampler_opts opts = { .flags = _i ? HWPMU_LIVE_PER_THREAD : 0 };
	struct child child = { .watched = watched };
	struct hwpmu_stream *stream;
	struct hwpmu_error err;
	bool has_code = false;

	test_need_perf();
	fork_child(&child, touch_after_main, true);
	opts.target.id = child.pid;
	stream = open_faults(opts);
	hwpmu_stream_on_record(stream, find_own_code, &has_code);
	send_byte(child.gate[1]);
	ASSERT_OK(hwpmu_stream_run(stream, count_hits, &watched, &err));
	ck_assert_uint_eq(watched.hits, 100);
	ck_assert(has_code);
	hwpmu_stream_close(stream);
	test_wait_for_success(-1);
}

static void *become_a_shell(void *user)
{
	struct child *child = user;
	char byte;

	dup2(child->gate[0], STDIN_FILENO);
	dup2(child->ready[1], STDOUT_FILENO);
	if (write(STDOUT_FILENO, "", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1)
		execl("/bin/sh", "sh", "-c",
		      "echo; read x; x=0123456789; for i in 1 2 3 4 5 6 7 8 9 a b c d e f g; do "
		      "x=$x$x; done",
		      NULL);
	_exit(1);
}

/* A thread that execs takes over the process's id, and must not pass for a new thread. */
TEST(an_exec_by_a_second_thread_is_sampled_once)
{
	struct hwpmu_sampler_opts opts = { .flags = HWPMU_LIVE_PER_THREAD };
	HWPMU_OPTS(hwpmu_counters_opts, counting, .events = "page-faults:u");
	struct hwpmu_counters *counters;
	struct hwpmu_stream_stats stats;
	struct hwpmu_stream *stream;
	struct child child = { 0 };
	struct hwpmu_value faults;
	struct hwpmu_error err;

	test_need_perf();
	fork_child(&child, become_a_shell, false);
	opts.target.id = counting.target.id = child.pid;
	ASSERT_OK(hwpmu_counters_open(NULL, &counting, &counters, &err));
	ASSERT_OK(hwpmu_counters_start(counters, &err));
	stream = open_faults(opts);
	send_byte(child.gate[1]);
	await_byte(child.ready[0]);
	for (int i = 0; i < 3; i++)
		ASSERT_OK(hwpmu_stream_drain(stream, 0, NULL, NULL, &err));
	send_byte(child.gate[1]);
	ASSERT_OK(hwpmu_stream_run(stream, NULL, NULL, &err));
	stats = stats_of(stream);
	ASSERT_OK(hwpmu_counters_read(counters, &faults, 1, &err));
	ck_assert_uint_gt(stats.samples, 0);
	ck_assert_uint_le(stats.samples + stats.lost, faults.count);
	ck_assert_uint_eq(stats.unobserved, 0);
	hwpmu_counters_close(counters);
	hwpmu_stream_close(stream);
	test_wait_for_success(-1);
}

/* The last samples of one period are still waiting when the next begins. */
TEST_EACH(a_restart_before_all_is_delivered_goes_on, 2)
{
	struct watched watched = watch_pages(200);
	struct hwpmu_stream *stream = open_faults((struct hwpmu_sampler_opts){
		.flags = _i ? HWPMU_LIVE_TIME_ORDER : 0, .target.scope = HWPMU_SCOPE_THREAD });
	struct hwpmu_error err;

	work_touch_pages(watched.first, 100);
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ck_assert_int_eq(hwpmu_stream_drain(stream, 10, count_hits, &watched, &err), 10);
	ASSERT_OK(hwpmu_stream_start(stream, &err));
	ASSERT_OK(hwpmu_stream_drain(stream, 0, count_hits, &watched, &err));
	ck_assert(!(hwpmu_stream_describe(stream)->flags & HWPMU_STREAM_ENDED));

	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_start(stream, &err));
	work_touch_pages(watched.first + 100 * (size_t)getpagesize(), 100);
	finish(stream, &watched);
	ck_assert_uint_eq(watched.hits, 200);
	ck_assert_uint_eq(watched.time_reversals, 0);
	hwpmu_stream_close(stream);
}
