/* Cache monitoring, and what the library assumes of resctrl. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

struct newcomer {
	const struct run *run;
	char tasks_path[PATH_MAX];
	bool was_read, is_listed;
};

/* Up to half of the last cache: it fits there, and not in the core's own caches. */
static size_t within_cache(const struct run *run)
{
	size_t bytes = MIB;

	if (run->simulated || !run->cache_bytes)
		return 4 * MIB;
	while (bytes * 4 <= run->cache_bytes)
		bytes *= 2;
	return bytes;
}

static void check_occupancy(struct run *run, struct hwpmu_cqm *group,
			    const struct hwpmu_cqm_info *info)
{
	const struct hwpmu_cqm_usage *usage;
	size_t bytes = within_cache(run);
	struct hwpmu_value before, after;
	enum verdict verdict;
	struct chain chain;
	int rc;

	if (hwpmu_cqm_read(group, &usage, &run->err) < 0) {
		report_error(run, "occupancy");
		return;
	}
	before = usage->occupancy;
	step(run, "occupancy %zu", bytes);
	if (!chain_open(run, "occupancy", bytes, &chain))
		return;
	/* Without root, the module's values are refreshed only now and then. */
	for (double until = cpu_seconds() + 0.2; cpu_seconds() < until;)
		sweep(&chain);
	rc = hwpmu_cqm_read(group, &usage, &run->err);
	chain_close(&chain);
	if (rc < 0) {
		report_error(run, "occupancy");
		return;
	}
	after = usage->occupancy;
	/* A recycled id starts with others' lines, which may or may not be evicted meanwhile. */
	verdict = pass_if(
		within(after.value, (double)bytes / 4, (double)before.count + (double)bytes * 1.5));
	/* It is a lower bound for this thread's earlier lines, but the buffer is new. */
	if (after.status != HWPMU_STATUS_ESTIMATED || after.coverage < 1 ||
	    before.count >= bytes / 4)
		verdict = INCONCLUSIVE;
	report(run, "occupancy", verdict,
	       "a buffer of %zu KiB: %.0f KiB before, %.0f KiB after (%s); %s, %u domains, %u ids",
	       bytes / KIB, before.value / KIB, after.value / KIB, hwpmu_status_name(after.status),
	       info->source == HWPMU_CQM_SOURCE_MODULE ? "module" : "resctrl", info->domains,
	       info->ids);
}

static void check_bandwidth(struct run *run, struct hwpmu_cqm *group)
{
	const struct hwpmu_cqm_usage *usage;
	struct chain chain;
	int rc;

	if (!chain_open(run, "bandwidth", beyond_cache(run), &chain))
		return;
	/* Some CPUs begin to count only at the first read. */
	rc = hwpmu_cqm_read(group, &usage, &run->err);
	if (rc >= 0) {
		step(run, "bandwidth %zu", chain.bytes);
		sweep(&chain);
		rc = hwpmu_cqm_read(group, &usage, &run->err);
	}
	if (rc < 0)
		report_error(run, "bandwidth");
	else
		report(run, "bandwidth",
		       usage->total_delta.status == HWPMU_STATUS_EXACT
			       ? pass_if(within(share(usage->total_delta.count, chain.bytes), 0.5,
						2))
			       : INCONCLUSIVE,
		       "reading %zu KiB: %.0f KiB of traffic (%s), %.0f KiB local",
		       chain.bytes / KIB, usage->total_delta.value / KIB,
		       hwpmu_status_name(usage->total_delta.status),
		       usage->local_delta.value / KIB);
	chain_close(&chain);
}

static int find_own_group(const struct hwpmu_cqm_entry *entry, void *state)
{
	struct newcomer *newcomer = state;

	if (entry->owner != HWPMU_CQM_OWNER_SELF)
		return 0;
	snprintf(newcomer->tasks_path, sizeof(newcomer->tasks_path), "%s/sys/fs/resctrl/%s/tasks",
		 newcomer->run->root, entry->path);
	return 1;
}

static void *look_for_self(void *state)
{
	struct newcomer *newcomer = state;
	long self = syscall(SYS_gettid);
	char line[32];
	FILE *tasks;

	step(newcomer->run, "inherit %ld", self);
	tasks = fopen(newcomer->tasks_path, "re");
	if (!tasks)
		return NULL;
	while (fgets(line, sizeof(line), tasks))
		newcomer->is_listed |= strtol(line, NULL, 10) == self;
	newcomer->was_read = !ferror(tasks);
	fclose(tasks);
	return NULL;
}

/* The group is for one thread, so the library enrols no other: only the kernel can. */
static void check_inheritance(struct run *run, struct hwpmu_cqm_monitor *monitor)
{
	struct newcomer newcomer = { .run = run };
	pthread_t thread;

	if (hwpmu_cqm_monitor_iter(monitor, find_own_group, &newcomer, &run->err) < 0) {
		report_error(run, "inherit");
		return;
	}
	if (pthread_create(&thread, NULL, look_for_self, &newcomer) == 0)
		pthread_join(thread, NULL);
	if (newcomer.was_read)
		report(run, "inherit", pass_if(newcomer.is_listed),
		       "a new thread is %sin the group of the one that made it",
		       newcomer.is_listed ? "" : "not ");
	else
		report(run, "inherit", INCONCLUSIVE,
		       "a new thread could not read the group's tasks");
}

/* Locks or tests this process's byte. Gives the lock's type afterwards, or -1. */
static int lock_byte(int fd, int command, short type)
{
	struct flock lock = {
		.l_type = type, .l_whence = SEEK_SET, .l_start = getpid(), .l_len = 1
	};

	return fcntl(fd, command, &lock) == 0 ? lock.l_type : -1;
}

/* Such a lock is how a monitor tells a live owner's groups from a dead one's. */
static void check_lock(struct run *run)
{
	bool is_taken, is_seen, is_released;
	char path[PATH_MAX];
	int holder, watcher;

	snprintf(path, sizeof(path), "%s/sys/fs/resctrl/info/L3_MON/num_rmids", run->root);
	holder = open(path, O_RDONLY | O_CLOEXEC);
	watcher = holder < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	if (watcher < 0) {
		report(run, "lock", INCONCLUSIVE, "can't open num_rmids: %s", strerror(errno));
		if (holder >= 0)
			close(holder);
		return;
	}
	is_taken = lock_byte(holder, F_OFD_SETLK, F_RDLCK) == F_RDLCK;
	is_seen = lock_byte(watcher, F_OFD_GETLK, F_WRLCK) == F_RDLCK;
	close(holder);
	is_released = lock_byte(watcher, F_OFD_GETLK, F_WRLCK) == F_UNLCK;
	close(watcher);
	report(run, "lock", pass_if(is_taken && is_seen && is_released),
	       "a byte lock on num_rmids: taken %d, seen by another %d, gone at close %d", is_taken,
	       is_seen, is_released);
}

static void check_group(struct run *run, struct hwpmu_cqm_monitor *monitor, struct hwpmu_cqm *group,
			const struct hwpmu_cqm_info *info)
{
	if (info->features & HWPMU_CQM_HAS_OCCUPANCY)
		check_occupancy(run, group, info);
	else
		report(run, "occupancy", UNAVAILABLE, "the unit does not measure it");
	if (info->features & HWPMU_CQM_HAS_TOTAL_BANDWIDTH)
		check_bandwidth(run, group);
	else
		report(run, "bandwidth", UNAVAILABLE, "the unit does not measure it");
	if (info->source == HWPMU_CQM_SOURCE_RESCTRL) {
		check_inheritance(run, monitor);
		check_lock(run);
	} else {
		report(run, "inherit", UNAVAILABLE, "resctrl is not mounted");
		report(run, "lock", UNAVAILABLE, "resctrl is not mounted");
	}
}

void check_cqm(struct run *run)
{
	HWPMU_OPTS(hwpmu_cqm_opts, opts, .target.scope = HWPMU_SCOPE_THREAD);
	HWPMU_OPTS(hwpmu_cqm_info, info);
	struct hwpmu_cqm_monitor *monitor;
	struct hwpmu_cqm *group = NULL;

	if (hwpmu_cqm_monitor_open(run->ctx, NULL, &monitor, &run->err) < 0 ||
	    hwpmu_cqm_monitor_get_info(monitor, &info, &run->err) < 0 ||
	    hwpmu_cqm_group(monitor, &opts, &group, &run->err) < 0)
		report_error(run, "");
	else
		check_group(run, monitor, group, &info);
	hwpmu_cqm_close(group);
	hwpmu_cqm_monitor_close(monitor);
}
