/* The host ends its first thread when /proc can't be listed. */
#include <pthread.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "namespaces.h"
#include "support/work.h"

enum obstacle {
	NO_FREE_DESCRIPTOR,
	NO_PROC,
	OBSTACLES
};

static struct hwpmu_profile *profile;
static struct hwpmu_stream *stream;
static _Atomic int deliveries;
static bool was_served;

static int count_delivery(const struct hwpmu_sample *sample, void *unused)
{
	(void)sample;
	(void)unused;
	deliveries++;
	return 0;
}

/* The library looks for the host's threads five times a second. */
static void *outlive_main(void *unused)
{
	int before;

	usleep(700000);
	before = deliveries;
	for (int round = 0; round < 500 && deliveries == before; round++)
		work_spin(10);
	was_served = deliveries > before;
	return unused;
}

static void leave(void)
{
	_exit(was_served ? 42 : 1);
}

static void end_first_thread(enum obstacle obstacle)
{
	pthread_t thread;

	if (hwpmu_profile_open(NULL, NULL, &profile, NULL) < 0 ||
	    hwpmu_open_sampler(NULL, NULL, &stream, NULL) < 0 ||
	    hwpmu_stream_background_begin(stream, count_delivery, NULL, NULL) < 0)
		_exit(2);
	if (obstacle == NO_PROC ? mount("none", "/proc", "tmpfs", 0, NULL)
				: setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }))
		_exit(3);
	atexit(leave);
	pthread_create(&thread, NULL, outlive_main, NULL);
	pthread_exit(NULL);
}

static void *exit_thread(void *unused)
{
	pthread_exit(unused);
}

TEST_EACH(our_threads_end_with_the_last_of_the_host_and_no_sooner, OBSTACLES)
{
	pthread_t thread;
	int status;

	test_need_perf();
	if (_i == NO_PROC)
		unshare_or_skip(0);
	/* The first pthread_exit() loads a library, which takes a descriptor. */
	pthread_create(&thread, NULL, exit_thread, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0)
		end_first_thread(_i);
	wait(&status);
	/* The sanitizers' checks at an exit need /proc. */
	if (_i == NO_PROC)
		umount2("/proc", MNT_DETACH);
	ck_assert(WIFEXITED(status));
	ck_assert_int_eq(WEXITSTATUS(status), 42);
}
