#include "os/own_threads.h"

#include <stdatomic.h>

#include "os/sys.h"

#define ENTRIES 512

/* There is no lock for a fork to leave taken, and an entry of another process counts as free. */
struct hwp_own_thread {
	atomic_int pid;
	atomic_int running_in; /* the pid again, while the tid is valid */
	atomic_int tid;
	void *(*run)(void *);
	void *argument;
};

static struct hwp_own_thread entries[ENTRIES];
static atomic_uint version;

struct hwp_own_thread *hwp_own_thread_reserve(void *(*run)(void *), void *argument)
{
	int pid = hwp_sys_getpid();

	for (struct hwp_own_thread *entry = entries; entry < entries + ENTRIES; entry++) {
		if (atomic_exchange(&entry->pid, pid) != pid) {
			entry->run = run;
			entry->argument = argument;
			return entry;
		}
	}
	return NULL;
}

void hwp_own_thread_release(struct hwp_own_thread *entry)
{
	atomic_store(&entry->running_in, 0);
	atomic_fetch_add(&version, 1);
	atomic_store(&entry->pid, 0);
}

void *hwp_own_thread_run(void *reserved)
{
	struct hwp_own_thread *entry = reserved;
	void *result;

	atomic_store(&entry->tid, hwp_sys_gettid());
	atomic_store(&entry->running_in, atomic_load(&entry->pid));
	result = entry->run(entry->argument);
	hwp_own_thread_release(entry);
	return result;
}

bool hwp_own_threads_include(int tid)
{
	int pid = hwp_sys_getpid();

	for (struct hwp_own_thread *entry = entries; entry < entries + ENTRIES; entry++)
		if (atomic_load(&entry->running_in) == pid && atomic_load(&entry->tid) == tid)
			return true;
	return false;
}

unsigned hwp_own_threads_count(void)
{
	int pid = hwp_sys_getpid();
	unsigned count = 0;

	for (struct hwp_own_thread *entry = entries; entry < entries + ENTRIES; entry++)
		count += atomic_load(&entry->running_in) == pid;
	return count;
}

unsigned hwp_own_threads_version(void)
{
	return atomic_load(&version);
}
