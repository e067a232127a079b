#include "cqm/task_log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "core/array.h"
#include "os/cpu.h"
#include "os/cpu_watch.h"
#include "os/held.h"
#include "os/owner.h"
#include "os/timer_event.h"

/* The bytes for all CPUs together. A task takes 64. */
#define MACHINE_BYTES (16 << 20)
#define CGROUP_BYTES (512 << 10)
#define LARGEST_RING (1 << 20)
/* Each is one of the 65,530 mappings that the host may have. */
#define MAX_RINGS 8192
#define CHECK_EVERY_NS 100000000
/* Our clock and the kernel's differ a little. */
#define TOLERATED_SHARE 100
#define TOLERATED_NS 20000000

/* The mapping keeps its event alive, so it needs no descriptor. */
struct ring {
	const void *watcher;
	struct hwp_control_page *page;
	size_t bytes;
};

struct kernel_record {
	struct hwp_header header;
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

struct hwp_task_log {
	struct hwpmu_context *ctx;
	struct hwp_owner owner;
	HWP_ARRAY(struct ring) rings;
	HWP_ARRAY(struct hwp_task_record) records; /* out of the rings, and not yet given */
	struct hwp_held timer; /* the first ring's event, whose time stops if prctl() stops them */
	uint64_t timer_ns, checked_at;
	struct hwp_cpu_watch cpu_watch;
};

static bool add_ring(struct hwp_task_log *log, struct hwp_place place, struct ring ring)
{
	struct hwp_attr attr = hwp_timer_attr();
	void *address;
	int fd, rc;

	if (!HWP_RESERVE(&log->rings, log->rings.count + 1))
		return false;
	attr.task = attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	fd = hwp_perf_open(log->ctx, &attr, place, -1);
	rc = fd < 0 ? fd
		    : hwp_sys_mmap(hwp_sys_page_size() + ring.bytes, PROT_READ | PROT_WRITE,
				   MAP_SHARED, fd, &address);
	if (rc < 0 || log->rings.count)
		hwp_sys_close(fd);
	else
		log->timer = hwp_hold_event(fd);
	if (rc < 0)
		return false;
	ring.page = address;
	log->rings.items[log->rings.count++] = ring;
	return true;
}

static bool add_rings(struct hwp_task_log *log, int cgroup_fd, const void *watcher, size_t budget)
{
	const struct hwp_cpuset *cpus = &log->cpu_watch.cpus;
	struct ring ring = { watcher, .bytes = HWP_MAX(LARGEST_RING, hwp_sys_page_size()) };
	size_t count = hwp_cpuset_count(cpus);

	if (log->rings.count + count > MAX_RINGS)
		return false;
	while (ring.bytes > hwp_sys_page_size() && ring.bytes * count > budget)
		ring.bytes /= 2;
	HWP_FOR_EACH_CPU(cpu, cpus) {
		if (!add_ring(log, (struct hwp_place){ cgroup_fd, cpu, cgroup_fd >= 0 }, ring)) {
			hwp_task_log_unwatch(log, watcher);
			return false;
		}
	}
	return true;
}

struct hwp_task_log *hwp_task_log_open(struct hwpmu_context *ctx)
{
	struct hwp_task_log *log;
	struct hwp_cpuset cpus;

	if (hwp_cpus_online(ctx, &cpus, NULL) < 0)
		return NULL;
	log = hwp_calloc(1, sizeof(*log));
	if (!log)
		return NULL;
	log->ctx = ctx;
	log->timer = HWP_NOT_HELD;
	hwp_owner_claim(&log->owner);
	hwp_cpu_watch_begin(ctx, &log->cpu_watch, &cpus, HWP_CPU_ARRIVED | HWP_CPU_LEFT);
	if (add_rings(log, -1, NULL, MACHINE_BYTES) &&
	    hwp_timer_read(log->timer.fd, &log->timer_ns) == 0) {
		log->checked_at = hwp_sys_now();
		return log;
	}
	hwp_task_log_close(log);
	return NULL;
}

void hwp_task_log_close(struct hwp_task_log *log)
{
	if (!log)
		return;
	while (log->rings.count)
		hwp_task_log_unwatch(log, log->rings.items[0].watcher);
	hwp_held_close(&log->timer);
	hwp_owner_release(&log->owner);
	HWP_ARRAY_FREE(&log->rings);
	HWP_ARRAY_FREE(&log->records);
	hwp_free(log);
}

/* The kernel writes to the newest event of a CPU first, which puts these before the machine's. */
bool hwp_task_log_watch(struct hwp_task_log *log, const char *cgroup, const void *watcher)
{
	int fd = hwp_sys_open(cgroup, O_RDONLY | O_DIRECTORY, 0);
	bool added = fd >= 0 && add_rings(log, fd, watcher, CGROUP_BYTES);

	hwp_sys_close(fd);
	return added;
}

void hwp_task_log_unwatch(struct hwp_task_log *log, const void *watcher)
{
	size_t kept = 0;

	for (size_t i = 0; i < log->rings.count; i++) {
		const struct ring *ring = &log->rings.items[i];

		/* A forked child has none of the rings, and may have reused their addresses. */
		if (ring->watcher != watcher)
			log->rings.items[kept++] = *ring;
		else if (hwp_owner_is_caller(&log->owner))
			hwp_sys_munmap(ring->page, hwp_sys_page_size() + ring->bytes);
	}
	log->rings.count = kept;
}

/* That takes a system call for each CPU, so the groups of one tick share a check. */
bool hwp_task_log_is_broken(struct hwp_task_log *log)
{
	uint64_t passed = hwp_sys_now() - log->checked_at, before = log->timer_ns;

	if (passed < CHECK_EVERY_NS)
		return false;
	if (hwp_timer_read(hwp_held_fd(&log->timer), &log->timer_ns) < 0)
		return true;
	log->checked_at = hwp_sys_now();
	return log->timer_ns - before + TOLERATED_NS < passed - passed / TOLERATED_SHARE ||
	       hwp_cpu_watch_look(log->ctx, &log->cpu_watch);
}

/* Records are whole words, so no word wraps. */
static void copy_words(const struct ring *ring, uint64_t at, void *out, size_t size)
{
	const char *data = (const char *)ring->page + hwp_sys_page_size();

	for (size_t done = 0; done < size; done += 8)
		memcpy((char *)out + done, data + ((at + done) & (ring->bytes - 1)), 8);
}

static bool keep(struct hwp_task_log *log, const struct ring *ring, uint64_t at)
{
	struct kernel_record raw;
	struct hwp_task_record record;

	copy_words(ring, at, &raw, sizeof(raw));
	record = (struct hwp_task_record){ .time = raw.time,
					   .watcher = ring->watcher,
					   .pid = raw.pid,
					   .tid = raw.tid,
					   .parent_tid = raw.parent_tid,
					   .is_birth = raw.header.type == HWP_REC_FORK };
	return HWP_PUSH(&log->records, record);
}

static bool empty_ring(struct hwp_task_log *log, const struct ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;
	struct hwp_header header;
	bool is_whole = true;

	if (head == tail)
		return true;
	for (uint64_t at = tail; is_whole && at < head; at += header.size) {
		copy_words(ring, at, &header, sizeof(header));
		is_whole = header.size >= sizeof(header);
		if (header.type == HWP_REC_EXIT || (header.type == HWP_REC_FORK && !ring->watcher))
			is_whole &= keep(log, ring, at);
	}
	__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_SEQ_CST);
	/* The kernel reports a loss only with the next record that fits, which may never come. */
	head = __atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST);
	return is_whole && head - tail + 2 * sizeof(struct kernel_record) < ring->bytes;
}

static bool empty_rings(struct hwp_task_log *log)
{
	bool is_whole = true;

	for (size_t i = 0; i < log->rings.count; i++)
		is_whole &= empty_ring(log, &log->rings.items[i]);
	return is_whole;
}

/* A coarse clock gives equal times. */
static int rank_of(const struct hwp_task_record *record)
{
	return record->is_birth ? 0 : record->watcher ? 1 : 2;
}

static int compare_records(const void *left, const void *right)
{
	const struct hwp_task_record *a = left, *b = right;

	return a->time == b->time ? rank_of(a) - rank_of(b) : a->time < b->time ? -1 : 1;
}

bool hwp_task_log_drain(struct hwp_task_log *log,
			void (*take)(const struct hwp_task_record *record, void *user), void *user)
{
	bool is_whole = empty_rings(log);
	struct hwp_task_record *records;
	uint64_t latest = 0;
	size_t given = 0;

	if (!log->records.count)
		return is_whole;
	for (size_t i = 0; i < log->records.count; i++)
		latest = HWP_MAX(latest, log->records.items[i].time);
	/* What led to those records may have reached a ring that we had already passed. */
	if (!empty_rings(log) || !is_whole) {
		log->records.count = 0;
		return false;
	}
	records = log->records.items;
	qsort(records, log->records.count, sizeof(*records), compare_records);
	while (given < log->records.count && records[given].time <= latest)
		take(&records[given++], user);
	log->records.count -= given;
	memmove(records, records + given, log->records.count * sizeof(*records));
	return true;
}
