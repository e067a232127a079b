#include "os/thread.h"

#include <stdatomic.h>
#include <stdio.h>

#include "core/cancel.h"
#include "core/parse.h"
#include "os/file.h"
#include "os/own_threads.h"
#include "os/sys_task.h"

#define OUR_PREFIX "hwpmu:"
/* The kernel's workers for io_uring end with the process. */
#define KERNEL_PREFIX "iou-"
/* The most that kernel.pid_max can be. */
#define TID_LIMIT (1 << 22)
/* /proc/self/task has a link for each thread, the ended first one too, and two as any folder. */
#define LINKS_BESIDE_LIVE_THREADS 3

void hwp_thread_name_self(const char *job)
{
	char name[16];

	snprintf(name, sizeof(name), OUR_PREFIX "%s", job);
	pthread_setname_np(pthread_self(), name);
}

void hwp_thread_join(pthread_t thread)
{
	HWP_UNCANCELLED(pthread_join(thread, NULL));
}

/* A thread that has ended has no program, and asking for that takes no descriptor. */
static bool has_ended(const char *link_to_program)
{
	char first_byte;

	return hwp_sys_readlink(link_to_program, &first_byte, 1) == -ENOENT;
}

static bool works_for_host(const char *tid)
{
	char path[64], name[32];

	snprintf(path, sizeof(path), "/proc/self/task/%s/exe", tid);
	if (has_ended(path))
		return false;
	snprintf(path, sizeof(path), "/proc/self/task/%s/comm", tid);
	return hwp_file_read_line(path, name, sizeof(name)) < 0 ||
	       !(hwp_starts_with(name, OUR_PREFIX) || hwp_starts_with(name, KERNEL_PREFIX));
}

static bool lists_only_ours(struct hwp_names *threads)
{
	bool only_ours = hwp_dir_list("/proc/self/task", threads) == 0;

	for (size_t i = 0; only_ours && i < threads->count; i++)
		only_ours = !works_for_host(threads->items[i]);
	return only_ours;
}

/* The names also tell the threads of another copy of the library. */
static bool all_are_named_as_ours(void)
{
	bool only_ours = true;

	/* A thread may start another and end while the list is read, but hardly each time. */
	for (int look = 0; only_ours && look < 3; look++) {
		struct hwp_names threads = { 0 };

		only_ours = lists_only_ours(&threads);
		hwp_names_free(&threads);
	}
	return only_ours;
}

/* This takes no descriptor. */
static bool all_are_counted_as_ours(void)
{
	unsigned version = hwp_own_threads_version();
	unsigned ours = hwp_own_threads_count();
	struct stat folder;

	return hwp_sys_stat("/proc/self/task", &folder) == 0 &&
	       folder.st_nlink == ours + LINKS_BESIDE_LIVE_THREADS &&
	       version == hwp_own_threads_version();
}

/* Tries every id, from the one that was found last, which mostly still is the answer. */
static bool finds_thread_of_host(void)
{
	static atomic_int last_found;
	int pid = hwp_sys_getpid(), first = atomic_load(&last_found);

	for (int step = 0; step < TID_LIMIT; step++) {
		int tid = ((first ? first : pid) + step) % TID_LIMIT;

		if (tid && tid != pid && hwp_sys_has_thread(pid, tid) &&
		    !hwp_own_threads_include(tid)) {
			atomic_store(&last_found, tid);
			return true;
		}
	}
	return false;
}

static bool is_orphaned_without_proc(void)
{
	bool is_orphaned = hwp_sys_first_thread_has_ended();

	/* A thread may start another, with an id that was tried already, and end. */
	for (int look = 0; is_orphaned && look < 2; look++)
		is_orphaned = !finds_thread_of_host();
	return is_orphaned;
}

bool hwp_thread_is_orphaned(void)
{
	struct stat folder;

	if (hwp_sys_stat("/proc/self/task", &folder) < 0)
		return is_orphaned_without_proc();
	return has_ended("/proc/self/exe") &&
	       (all_are_counted_as_ours() || all_are_named_as_ours());
}
