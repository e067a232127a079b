/*
 * The kernel reports a mapping only to the events of the thread that made it, on the CPU where it
 * ran. A stream on one thread, or on some CPUs, therefore has copies of its tracker everywhere
 * else. They are extras: without room for them, the stream is deaf to what happens there.
 */
#include "os/cpu.h"
#include "stream/live/state.h"
#include "stream/records.h"

#define LEAST_RING_BYTES ((size_t)8 << 10)
/* For the streams of all threads together. */
#define MOST_LOCKED_BYTES (UINT64_C(32) << 20)
#define MOST_DESCRIPTORS 1024
#define SHARE_OF_DESCRIPTORS 6

static struct hwp_live_event *tracker_of(const struct hwp_live *live)
{
	return &live->events[live->event_count - 1];
}

/* A program may open a stream on each of its threads, and each would listen to all of them. */
static bool may_be_one_of_many(const struct hwp_live *live)
{
	return live->attach == HWPMU_ATTACH_THREAD && !live->has_no_owner;
}

static bool has_descriptors(const struct hwp_live *live, uint64_t needed)
{
	/* As in the plan, one is kept for a cgroup's folder. */
	uint64_t spare =
		hwp_excess(live->comfortable_descriptors, live->stream->info.descriptors + 1);

	if (may_be_one_of_many(live) && !live->opts.max_descriptors)
		spare = HWP_MIN(spare / SHARE_OF_DESCRIPTORS, MOST_DESCRIPTORS);
	return needed <= spare;
}

/* 0 if none fits. */
static size_t choose_ring_bytes(const struct hwp_live *live, uint64_t rings, uint64_t threads)
{
	uint64_t room = hwp_excess(live->lockable,
				   hwp_live_locked_bytes(live, live->cost, live->ring_bytes));
	size_t page = hwp_sys_page_size();
	size_t bytes = hwp_live_tracker_ring_bytes(live, live->ring_bytes);

	if (may_be_one_of_many(live))
		room = HWP_MIN(room / 4, MOST_LOCKED_BYTES) / threads;
	while (bytes >= HWP_MAX(LEAST_RING_BYTES, page) && rings * (page + bytes) > room)
		bytes /= 2;
	return bytes >= HWP_MAX(LEAST_RING_BYTES, page) ? bytes : 0;
}

static struct hwp_attr attr_of_listeners(const struct hwp_live *live)
{
	struct hwp_attr attr = tracker_of(live)->attr;

	/* On from the start, since a thread that is born during a switch may keep the old state. */
	attr.disabled = attr.enable_on_exec;
	attr.mmap_data = 0;
	if (live->attach == HWPMU_ATTACH_THREAD) {
		attr.inherit = 1;
		attr.inherit_thread = live->kernel.inherit_thread;
		attr.task = attr.comm = attr.comm_exec = 0;
		attr.wakeup = attr.wakeup == 1 ? 0 : attr.wakeup;
	}
	return attr;
}

static int connect_ring(struct hwp_live *live, struct hwp_channel *channel, int cpu,
			size_t ring_bytes)
{
	uint64_t key = (uint64_t)cpu;
	const uint64_t *owner = hwp_map_find(&live->listeners.ring_owners, key);
	int fd = channel->held.fd, rc;

	if (owner)
		return hwp_sys_ioctl(fd, HWP_IOC_SET_OUTPUT, (uintptr_t)*owner);
	rc = hwp_ring_map(&channel->ring, fd, ring_bytes);
	if (rc == 0 && !hwp_map_set(&live->listeners.ring_owners, key, (uint64_t)fd))
		return -ENOMEM;
	return rc;
}

static int open_listener(struct hwp_live *live, struct hwp_place place, size_t ring_bytes)
{
	struct hwp_listeners *listeners = &live->listeners;
	struct hwp_attr attr = attr_of_listeners(live);
	struct hwp_channel *channel = &listeners->channels[listeners->count];
	int rc = hwp_perf_open(live->stream->ctx, &attr, place, -1);

	if (rc < 0)
		return rc == -ESRCH ? 0 : rc;
	*channel = (struct hwp_channel){ .held = hwp_hold_event(rc),
					 .event = (uint32_t)live->event_count - 1,
					 .is_listener = true };
	listeners->count++;
	live->stream->info.descriptors++;
	rc = connect_ring(live, channel, place.cpu, ring_bytes);
	if (rc == 0)
		rc = hwp_stream_watch(live->stream, channel->held.fd,
				      HWP_TAG_LISTENER + listeners->count - 1);
	channel->is_watched = rc == 0;
	return rc;
}

/* On each of the CPUs, for each of the threads or cgroups; -1 stands for all tasks. */
static int open_listeners(struct hwp_live *live, const int *ids, size_t count,
			  const struct hwp_cpuset *cpus)
{
	size_t rings = hwp_cpuset_count(cpus);
	size_t ring_bytes = count ? choose_ring_bytes(live, rings, count) : 0;
	bool is_cgroup = live->target.cgroup_fd >= 0;
	int rc;

	live->listeners.were_tried = true;
	if (!ring_bytes || !has_descriptors(live, rings * count))
		return -ENOSPC;
	live->listeners.channels = hwp_calloc(rings * count, sizeof(struct hwp_channel));
	if (!live->listeners.channels || !HWP_RESERVE(&live->rings, live->rings.count + rings))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		HWP_FOR_EACH_CPU(cpu, cpus)
			if ((rc = open_listener(live, (struct hwp_place){ ids[i], cpu, is_cgroup },
						ring_bytes)) < 0)
				return rc;
	return 0;
}

static void unwatch(struct hwp_live *live, struct hwp_channel *channel)
{
	if (channel->is_watched)
		hwp_stream_unwatch(live->stream, hwp_held_fd(&channel->held));
	channel->is_watched = false;
}

void hwp_listeners_close(struct hwp_live *live, bool inherited)
{
	struct hwp_listeners *listeners = &live->listeners;

	while (listeners->count) {
		struct hwp_channel *channel = &listeners->channels[--listeners->count];

		if (!inherited) {
			unwatch(live, channel);
			hwp_sys_ioctl(hwp_held_fd(&channel->held), HWP_IOC_DISABLE, 0);
			hwp_ring_unmap(&channel->ring);
		}
		hwp_held_close(&channel->held);
		live->stream->info.descriptors--;
	}
	hwp_free(listeners->channels);
	listeners->channels = NULL;
	hwp_map_free(&listeners->ring_owners);
}

static void undo(void *live)
{
	hwp_listeners_close(live, false);
}

static int open_on_threads(const struct hwp_ids *threads, void *user, struct hwpmu_error *err)
{
	struct hwp_live *live = user;

	(void)err;
	live->listeners.is_alone = threads->count == 1;
	return open_listeners(live, threads->items, threads->count, &live->cpus);
}

static bool listen_to_threads(struct hwp_live *live)
{
	const struct hwp_thread_attacher attacher = { open_on_threads, undo, live,
						      .awaits_clones = true };
	struct hwp_target process = { .scope = HWPMU_SCOPE_PROCESS,
				      .pid = live->target.pid,
				      .waiting_tid = live->target.waiting_tid,
				      .cgroup_fd = -1 };
	int rc = hwp_attach_threads(live->stream->ctx, &process, &attacher, NULL);

	/* A thread that was on its way may have none, but what the others hear still helps. */
	if (rc == 0)
		hwp_live_turn_deaf(live, 0);
	if (rc >= 0)
		hwp_cpu_watch_begin(live->stream->ctx, &live->listeners.cpu_watch, &live->cpus,
				    HWP_CPU_ARRIVED);
	return rc >= 0;
}

static bool listen_to_cpus(struct hwp_live *live)
{
	struct hwp_cpuset online, others = { 0 };

	if (hwp_cpus_online(live->stream->ctx, &online, NULL) < 0)
		return false;
	HWP_FOR_EACH_CPU(cpu, &online)
		if (!hwp_cpuset_has(&live->cpus, cpu))
			hwp_cpuset_add(&others, cpu);
	hwp_cpu_watch_begin(live->stream->ctx, &live->listeners.cpu_watch, &online,
			    HWP_CPU_ARRIVED | HWP_CPU_LEFT);
	return !hwp_cpuset_count(&others) ||
	       open_listeners(live, &live->target.cgroup_fd, 1, &others) == 0;
}

void hwp_listeners_open(struct hwp_live *live)
{
	bool of_thread = live->attach == HWPMU_ATTACH_THREAD;

	if ((live->opts.flags & HWPMU_LIVE_NO_RECORDS) ||
	    !(of_thread || (live->has_listed_cpus && !hwp_target_is_task(&live->target))))
		return;
	if (!(of_thread ? listen_to_threads(live) : listen_to_cpus(live))) {
		hwp_listeners_close(live, false);
		if (!live->listeners.is_alone)
			hwp_live_turn_deaf(live, 0);
	}
	for (size_t i = 0; i < live->listeners.count; i++) {
		struct hwp_channel *channel = &live->listeners.channels[i];

		if (!channel->ring.page)
			continue;
		/* What only some of them heard could be out of date, and the prelude follows. */
		hwp_ring_look(&channel->ring);
		hwp_ring_consume(&channel->ring, (size_t)(channel->ring.head - channel->ring.tail));
		live->rings.items[live->rings.count++] = channel;
	}
}

void hwp_listeners_see_task(struct hwp_live *live, const struct hwpmu_record *record)
{
	if (!live->listeners.is_alone || live->listeners.count ||
	    record->kind != HWPMU_RECORD_FORK || record->pid != record->parent_pid ||
	    hwp_is_our_thread(&live->stream->filter, record->tid))
		return;
	hwp_live_turn_deaf(live, record->time);
	/* In time order, later samples have left their ring already. A failure recurs at the next.
	 */
	hwp_live_tell_of_deafness(live, NULL);
}

void hwp_listeners_hung_up(struct hwp_live *live, uint64_t tag)
{
	if (tag - HWP_TAG_LISTENER < live->listeners.count)
		unwatch(live, &live->listeners.channels[tag - HWP_TAG_LISTENER]);
}

void hwp_listeners_count_exits(struct hwp_live *live, const struct hwp_ring *ring, size_t size)
{
	const size_t time_at = offsetof(struct hwp_task_record, time) / sizeof(hwp_word);
	struct hwp_header header;

	for (uint64_t at = ring->tail; hwp_ring_peek(ring, at, ring->tail + size, &header);
	     at += header.size)
		live->listeners.exits +=
			header.type == HWP_REC_EXIT &&
			hwp_live_was_sampling(live, hwp_ring_word(ring, at, time_at) +
							    (uint64_t)live->clock_offset);
}

/* The tracker has the target's own mappings, and the other threads' lives are not its business. */
static bool is_news(const struct hwp_live *live, const struct hwp_ring *ring, uint32_t type)
{
	hwp_word word = hwp_ring_word(ring, ring->tail, 1);
	uint32_t task[2];

	memcpy(task, &word, sizeof(task));
	return type == HWP_REC_LOST || (type == HWP_REC_MMAP2 && (int)task[0] == live->target.pid &&
					(int)task[1] != live->target.tid);
}

int hwp_listeners_next(struct hwp_live *live, struct hwp_ring *ring, struct hwp_span *span,
		       struct hwpmu_error *err)
{
	struct hwp_header header;
	int rc;

	while (hwp_ring_peek(ring, ring->tail, ring->head, &header) &&
	       !is_news(live, ring, header.type)) {
		hwp_live_mind_overflow(live, ring);
		hwp_ring_consume(ring, header.size);
	}
	rc = hwp_ring_next(ring, live->spare, span, err);
	if (rc == HWP_NEXT_SPAN)
		span->size = hwp_header_at(span->bytes).size;
	return rc;
}
