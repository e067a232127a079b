#include "counter/execs.h"

#include <hwpmu/hwpmu.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "core/array.h"
#include "os/held.h"

/* A program's start takes about 500 bytes. */
#define LARGEST_RING (256 << 10)
#define ALL_RINGS (16 << 20)
#define LONGEST_RECORD 4200
#define MAX_IN_EXEC 256

/* A ring takes one CPU's records only. */
struct ring {
	int cpu;
	struct hwp_held owner;
	struct hwp_control_page *page;
	size_t bytes;
};

struct hwp_exec_watch {
	HWP_ARRAY(struct ring) rings;
	struct hwp_held_list others;
	size_t ring_bytes;
	bool follows_processes, reports_children;
	uint32_t findings;
	size_t in_exec_count;
	uint32_t in_exec[MAX_IN_EXEC]; /* the tasks that have mapped nothing since their exec */
};

/* The records that are asked for all start with a process id, and end with the time. */
struct record {
	struct ring *ring;
	struct hwp_header header;
	uint32_t pid;
	uint64_t time;
};

int hwp_exec_watch_open(const struct hwp_cpuset *cpus, bool reports_children,
			struct hwp_exec_watch **out)
{
	struct hwp_exec_watch *watch = *out = hwp_calloc(1, sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	watch->reports_children = reports_children;
	HWP_FOR_EACH_CPU(cpu, cpus)
		if (!HWP_PUSH(&watch->rings, ((struct ring){ cpu, HWP_NOT_HELD })))
			return -ENOMEM;
	watch->ring_bytes = HWP_MAX(LARGEST_RING, hwp_sys_page_size());
	while (watch->ring_bytes > hwp_sys_page_size() &&
	       watch->ring_bytes * watch->rings.count > ALL_RINGS)
		watch->ring_bytes /= 2;
	return 0;
}

static int map_ring(struct hwp_exec_watch *watch, struct ring *ring, int fd)
{
	size_t page = hwp_sys_page_size();
	void *address;
	int rc;

	while ((rc = hwp_sys_mmap(page + watch->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				  &address)) == -EPERM &&
	       watch->ring_bytes > page)
		watch->ring_bytes /= 2;
	if (rc == 0)
		*ring = (struct ring){ ring->cpu, hwp_hold_event(fd), address, watch->ring_bytes };
	return rc;
}

static int share_ring(struct hwp_exec_watch *watch, const struct ring *ring, int fd)
{
	int rc = hwp_sys_ioctl(fd, HWP_IOC_SET_OUTPUT, (uintptr_t)ring->owner.fd);

	return rc < 0 || HWP_PUSH(&watch->others, hwp_hold_event(fd)) ? rc : -ENOMEM;
}

int hwp_exec_watch_add(const struct hwpmu_context *ctx, struct hwp_exec_watch *watch, int tid,
		       const struct hwp_attr *inherited)
{
	const struct hwp_attr attr = { .type = HWP_TYPE_SOFTWARE,
				       .config = HWP_SW_DUMMY,
				       .sample_type = HWPMU_FIELD_TIME,
				       .inherit = inherited->inherit,
				       .inherit_thread = inherited->inherit_thread,
				       .exclude_kernel = 1,
				       .exclude_hv = 1,
				       .mmap = 1,
				       .comm = 1,
				       .task = 1,
				       .sample_id_all = 1,
				       .use_clockid = 1,
				       .clockid = CLOCK_MONOTONIC };

	watch->follows_processes = attr.inherit && !attr.inherit_thread;
	for (size_t i = 0; i < watch->rings.count; i++) {
		struct ring *ring = &watch->rings.items[i];
		int rc, fd = hwp_perf_open(ctx, &attr, (struct hwp_place){ tid, ring->cpu }, -1);

		if (fd < 0)
			return fd;
		rc = ring->page ? share_ring(watch, ring, fd) : map_ring(watch, ring, fd);
		if (rc < 0) {
			hwp_sys_close(fd);
			return rc;
		}
	}
	return 0;
}

void hwp_exec_watch_note_gap(struct hwp_exec_watch *watch)
{
	watch->findings |= HWPMU_VALUE_UNCHECKED;
}

int hwp_exec_watch_resume(struct hwp_exec_watch *watch)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < watch->rings.count; i++)
		if (watch->rings.items[i].page)
			rc = hwp_sys_ioctl(hwp_held_fd(&watch->rings.items[i].owner),
					   HWP_IOC_ENABLE, 0);
	for (size_t i = 0; rc == 0 && i < watch->others.count; i++)
		rc = hwp_sys_ioctl(hwp_held_fd(&watch->others.items[i]), HWP_IOC_ENABLE, 0);
	return rc;
}

void hwp_exec_watch_close(struct hwp_exec_watch *watch, bool unmap)
{
	if (!watch)
		return;
	for (size_t i = 0; i < watch->others.count; i++)
		hwp_held_close(&watch->others.items[i]);
	for (size_t i = 0; i < watch->rings.count; i++) {
		struct ring *ring = &watch->rings.items[i];

		if (ring->page && unmap)
			hwp_sys_munmap(ring->page, hwp_sys_page_size() + ring->bytes);
		hwp_held_close(&ring->owner);
	}
	HWP_ARRAY_FREE(&watch->others);
	HWP_ARRAY_FREE(&watch->rings);
	hwp_free(watch);
}

/* Records are whole words, so no word wraps. */
static void copy_word(const struct ring *ring, uint64_t at, void *out, size_t size)
{
	memcpy(out, (const char *)ring->page + hwp_sys_page_size() + (at & (ring->bytes - 8)),
	       size);
}

static bool peek(struct hwp_exec_watch *watch, struct ring *ring, struct record *out)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;

	if (head == tail)
		return false;
	/* The kernel reports a loss only with the next record that fits, which may never come. */
	if (head - tail + HWP_MIN(LONGEST_RECORD, ring->bytes / 8) > ring->bytes)
		watch->findings |= HWPMU_VALUE_UNCHECKED;
	out->ring = ring;
	copy_word(ring, tail, &out->header, sizeof(out->header));
	copy_word(ring, tail + sizeof(out->header), &out->pid, sizeof(out->pid));
	copy_word(ring, tail + out->header.size - sizeof(out->time), &out->time, sizeof(out->time));
	return out->header.size >= sizeof(out->header);
}

static struct record earliest(struct hwp_exec_watch *watch)
{
	struct record first = { 0 }, next;

	for (size_t i = 0; i < watch->rings.count; i++)
		if (watch->rings.items[i].page && peek(watch, &watch->rings.items[i], &next) &&
		    (!first.ring || next.time < first.time))
			first = next;
	return first;
}

static bool leave_exec(struct hwp_exec_watch *watch, uint32_t pid)
{
	for (size_t i = 0; i < watch->in_exec_count; i++) {
		if (watch->in_exec[i] == pid) {
			watch->in_exec[i] = watch->in_exec[--watch->in_exec_count];
			return true;
		}
	}
	return false;
}

/* The record has the new task's process, and then its parent's. */
static bool begins_process(const struct record *record)
{
	uint32_t pids[2];

	copy_word(record->ring, record->ring->page->data_tail + sizeof(record->header), pids,
		  sizeof(pids));
	return record->header.type == HWP_REC_FORK && pids[0] != pids[1];
}

static void take(struct hwp_exec_watch *watch, const struct record *record)
{
	uint32_t type = record->header.type;
	bool is_exec = type == HWP_REC_COMM && (record->header.misc & HWP_MISC_COMM_EXEC);

	if (watch->reports_children && begins_process(record))
		watch->findings |= HWPMU_VALUE_WRONG_MEMBERS;
	if (type == HWP_REC_LOST || (is_exec && watch->in_exec_count == MAX_IN_EXEC))
		watch->findings |= HWPMU_VALUE_UNCHECKED;
	else if (is_exec)
		watch->in_exec[watch->in_exec_count++] = record->pid;
	else if (type == HWP_REC_MMAP)
		leave_exec(watch, record->pid);
	else if (type == HWP_REC_EXIT && leave_exec(watch, record->pid) &&
		 !(watch->findings & HWPMU_VALUE_UNCHECKED))
		watch->findings |= HWPMU_VALUE_DETACHED;
	__atomic_store_n(&record->ring->page->data_tail,
			 record->ring->page->data_tail + record->header.size, __ATOMIC_RELEASE);
}

static bool has_task(const struct hwp_held *event)
{
	struct pollfd hangup = { .fd = hwp_held_fd(event) };

	return hangup.fd >= 0 && hwp_sys_poll(&hangup, 1, 0) == 0;
}

static bool has_any_task(const struct hwp_exec_watch *watch)
{
	for (size_t i = 0; i < watch->others.count; i++)
		if (has_task(&watch->others.items[i]))
			return true;
	return has_task(&watch->rings.items[0].owner);
}

uint32_t hwp_exec_watch_drain(struct hwp_exec_watch *watch)
{
	struct record record = earliest(watch);

	/* No more than the rings can hold, however fast they fill. */
	for (size_t left = ALL_RINGS / sizeof(record.header); record.ring && left; left--) {
		/* What came before this record may have reached another ring during the search. */
		struct record again = earliest(watch);

		if (again.ring == record.ring) {
			take(watch, &record);
			again = earliest(watch);
		}
		record = again;
	}
	/* A lone process that still has its events has never lost them. */
	if (watch->findings == HWPMU_VALUE_UNCHECKED && !watch->follows_processes &&
	    has_any_task(watch))
		watch->findings = watch->in_exec_count = 0;
	return watch->findings;
}
