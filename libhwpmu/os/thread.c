#include "os/thread.h"

#include <stdio.h>

#include "core/cancel.h"
#include "core/parse.h"
#include "os/file.h"

#define OUR_PREFIX "hwpmu:"
/* The kernel's workers for io_uring end with the process. */
#define KERNEL_PREFIX "iou-"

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

bool hwp_thread_is_orphaned(void)
{
	bool is_orphaned = has_ended("/proc/self/exe");

	/* A thread may start another and end while the list is read, but hardly each time. */
	for (int look = 0; is_orphaned && look < 3; look++) {
		struct hwp_names threads = { 0 };

		is_orphaned = lists_only_ours(&threads);
		hwp_names_free(&threads);
	}
	return is_orphaned;
}
