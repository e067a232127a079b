/* How large the rings are, and how much stack a sample may copy without overflowing them. */
#include <inttypes.h>
#include <linux/capability.h>

#include "diagnose/host.h"
#include "os/file.h"
#include "stream/live/state.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define DEFAULT_RING_BYTES (512 * KIB)
#define DEFAULT_THREAD_RING_BYTES (128 * KIB)
#define MAX_RING_BYTES (1024 * MIB)
#define LEAST_TRACKER_BYTES (8 * KIB)
#define MOST_TRACKER_BYTES (128 * KIB)
#define DEFAULT_MLOCK_KIB 516

/* For samples with stacks. A ring of the middle size takes whole copies at the default rate. */
#define LARGE_RING_BYTES (4 * MIB)
#define MIDDLE_RING_BYTES MIB
#define MOST_IN_LARGE_RINGS (32 * MIB)
#define MOST_IN_MIDDLE_RINGS (64 * MIB)
#define LEAST_BUSY_THREADS 3
#define COPY_STEP_BYTES 512
#define BYTES_BESIDE_COPY 512
/* How late the reader may be, without a loss. */
#define SLACK_MS 30
/* A runtime keeps frames for each of these until the reader asks. */
#define MOST_SIGNALS_UNREAD 128

/* To guess how often an event fires that is sampled by period. */
#define HARDWARE_EVENTS_A_SECOND UINT64_C(3000000000)
#define SOFTWARE_EVENTS_A_SECOND 250000

static size_t round_up_to_ring(uint64_t bytes)
{
	size_t size = hwp_sys_page_size();

	while (size < bytes)
		size *= 2;
	return size;
}

static bool takes_stacks(const struct hwp_live *live)
{
	return (live->opts.flags & HWPMU_LIVE_STACKS) &&
	       (live->opts.fields & HWPMU_FIELD_USER_STACK);
}

size_t hwp_live_tracker_ring_bytes(const struct hwp_live *live, size_t ring_bytes)
{
	/* Beside stacks it wakes the reader early, and a ring twice as large may just fit. */
	size_t share = !takes_stacks(live) ? 4 : ring_bytes < DEFAULT_RING_BYTES ? 8 : 16;

	return round_up_to_ring(
		HWP_MIN(HWP_MAX(ring_bytes / share, LEAST_TRACKER_BYTES), MOST_TRACKER_BYTES));
}

uint64_t hwp_live_locked_bytes(const struct hwp_live *live, struct hwp_cost cost, size_t ring_bytes)
{
	size_t page = hwp_sys_page_size();

	return cost.sample_rings * (page + ring_bytes) +
	       cost.tracker_rings * (page + hwp_live_tracker_ring_bytes(live, ring_bytes));
}

static void find_lockable(struct hwp_live *live, unsigned cpus_online)
{
	const struct hwpmu_context *ctx = live->stream->ctx;
	uint64_t per_cpu_kib = DEFAULT_MLOCK_KIB, limit;
	struct hwp_path path;
	int paranoid = 2;

	hwp_file_read_int(hwp_path(&path, ctx, "/proc/sys/kernel/perf_event_paranoid"), &paranoid);
	hwp_file_read_u64(hwp_path(&path, ctx, "/proc/sys/kernel/perf_event_mlock_kb"),
			  &per_cpu_kib);
	live->lockable = live->lockable_freely = UINT64_MAX;
	if (paranoid < 0 ||
	    (hwp_sys_has_capability(CAP_IPC_LOCK) > 0 && !hwp_in_user_namespace(ctx)) ||
	    hwp_sys_getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit > INT64_MAX)
		return;
	live->lockable = limit + HWP_MIN(per_cpu_kib, UINT32_MAX) * KIB * cpus_online;
	live->lockable_freely = live->lockable - limit / 2;
}

int hwp_live_find_ring_limits(struct hwp_live *live, unsigned cpus_online, struct hwpmu_error *err)
{
	uint64_t largest_sample = 0;

	if (live->opts.ring_bytes > MAX_RING_BYTES)
		return hwp_fail_input(err, "ring_bytes is %" PRIu32 ", and the most is 1 GiB",
				      live->opts.ring_bytes);
	for (size_t i = 0; !live->fits_copies && i < live->event_count; i++)
		largest_sample = HWP_MAX(largest_sample, live->events[i].attr.sample_stack_user);
	live->least_ring_bytes = round_up_to_ring(2 * largest_sample);
	find_lockable(live, cpus_online);
	return 0;
}

static size_t usual_ring_bytes(const struct hwp_live *live)
{
	return live->attach == HWPMU_ATTACH_PER_THREAD ? DEFAULT_THREAD_RING_BYTES
						       : DEFAULT_RING_BYTES;
}

static bool is_modest(const struct hwp_live *live, struct hwp_cost cost, size_t ring_bytes)
{
	if (ring_bytes <= MIDDLE_RING_BYTES)
		return cost.sample_rings * ring_bytes <= MOST_IN_MIDDLE_RINGS;
	return live->attach != HWPMU_ATTACH_PER_THREAD &&
	       cost.sample_rings * ring_bytes <= MOST_IN_LARGE_RINGS &&
	       hwp_live_locked_bytes(live, cost, ring_bytes) <= live->lockable_freely;
}

static size_t wanted_ring_bytes(const struct hwp_live *live, struct hwp_cost cost)
{
	size_t bytes = LARGE_RING_BYTES;

	if (live->opts.ring_bytes || !takes_stacks(live))
		return live->opts.ring_bytes ? live->opts.ring_bytes : usual_ring_bytes(live);
	while (bytes > usual_ring_bytes(live) && !is_modest(live, cost, bytes))
		bytes /= 2;
	return bytes;
}

/* Threads by the hundred leave each a small ring, yet most of them only wait. */
static uint64_t set_aside_large_rings(struct hwp_live *live, struct hwp_cost cost)
{
	uint64_t rings = (cost.processes + LEAST_BUSY_THREADS) * cost.rings_of_a_thread;
	uint64_t most = HWP_MIN(live->lockable / 2, MOST_IN_LARGE_RINGS);
	size_t bytes = MIDDLE_RING_BYTES;

	if (live->attach != HWPMU_ATTACH_PER_THREAD || !takes_stacks(live) || live->opts.ring_bytes)
		return 0;
	while (bytes && rings * bytes > most)
		bytes /= 2;
	live->large_ring_bytes = bytes;
	live->large_rings_left = bytes ? most / (bytes * cost.rings_of_a_thread) : 0;
	return live->large_rings_left * cost.rings_of_a_thread * bytes;
}

void hwp_live_size_rings(struct hwp_live *live, struct hwp_cost cost)
{
	uint64_t lockable = live->lockable;

	live->cost = cost;
	live->large_ring_bytes = 0;
	if (!is_modest(live, cost, MIDDLE_RING_BYTES) ||
	    hwp_live_locked_bytes(live, cost, MIDDLE_RING_BYTES) > lockable)
		lockable -= set_aside_large_rings(live, cost);
	live->wanted_ring_bytes =
		round_up_to_ring(HWP_MAX(wanted_ring_bytes(live, cost), live->least_ring_bytes));
	live->ring_bytes = live->wanted_ring_bytes;
	while (live->ring_bytes > live->least_ring_bytes &&
	       hwp_live_locked_bytes(live, cost, live->ring_bytes) > lockable)
		live->ring_bytes /= 2;
	/* More than the usual size was only a wish of our own. */
	if (!live->opts.ring_bytes)
		live->wanted_ring_bytes = HWP_MAX(
			live->ring_bytes, HWP_MIN(live->wanted_ring_bytes, usual_ring_bytes(live)));
}

bool hwp_live_shrink_rings(struct hwp_live *live)
{
	if (!live->ring_was_refused ||
	    (live->ring_bytes <= live->least_ring_bytes && !live->large_ring_bytes))
		return false;
	live->large_ring_bytes =
		live->large_ring_bytes / 2 > live->ring_bytes ? live->large_ring_bytes / 2 : 0;
	if (!live->large_ring_bytes && live->ring_bytes > live->least_ring_bytes)
		live->ring_bytes /= 2;
	if (!live->opts.ring_bytes && live->ring_bytes >= usual_ring_bytes(live))
		live->wanted_ring_bytes = live->ring_bytes;
	return true;
}

size_t hwp_live_next_ring_bytes(const struct hwp_live *live, bool wants_large)
{
	if (wants_large && live->large_rings_left && live->large_ring_bytes > live->ring_bytes)
		return live->large_ring_bytes;
	/* Any number of threads may yet come. */
	if (live->attach == HWPMU_ATTACH_PER_THREAD && !live->opts.ring_bytes &&
	    live->attachments.count * live->ring_bytes >= MOST_IN_LARGE_RINGS)
		return HWP_MIN(live->ring_bytes,
			       HWP_MAX(DEFAULT_THREAD_RING_BYTES, live->least_ring_bytes));
	return live->ring_bytes;
}

static uint64_t samples_a_second(const struct hwp_attr *attr)
{
	uint64_t events = HARDWARE_EVENTS_A_SECOND;

	if (attr->freq)
		return attr->sample_period;
	if (hwp_attr_is_clock(attr))
		events = HWP_NANOSECONDS;
	else if (hwp_attr_is_counted_in_software(attr))
		events = SOFTWARE_EVENTS_A_SECOND;
	return events / HWP_MAX(attr->sample_period, 1);
}

uint32_t hwp_live_copy_bytes(const struct hwp_live_event *event, size_t ring_bytes)
{
	/* What a copier loses costs only the copies, so it needs little slack. */
	uint64_t rate =
		event->companion == HWP_COMPANION_COPIER ? 0 : samples_a_second(&event->attr);
	uint64_t room = ring_bytes / HWP_MAX(HWP_MIN(rate, UINT32_MAX) * SLACK_MS / 1000, 8);

	if (event->copier || (event->attr.sigtrap && event->served->copier))
		return 0;
	room = room / COPY_STEP_BYTES * COPY_STEP_BYTES;
	room = HWP_MAX(room, BYTES_BESIDE_COPY + COPY_STEP_BYTES) - BYTES_BESIDE_COPY;
	return (uint32_t)HWP_MIN(room, HWP_WHOLE_COPY_BYTES);
}

void hwp_live_fit_to_ring(const struct hwp_live *live, struct hwp_live_event *event,
			  size_t ring_bytes)
{
	struct hwp_attr *attr = &event->attr;

	if (live->fits_copies && (attr->sample_type & HWPMU_FIELD_USER_STACK))
		attr->sample_stack_user = hwp_live_copy_bytes(event, ring_bytes);
	if (event->is_tracker &&
	    (live->attach == HWPMU_ATTACH_PER_THREAD || live->stream->is_prompt)) {
		/* A new task goes unobserved until we wake, so wake at its first record. */
		attr->watermark = attr->wakeup = 1;
	} else if (event->is_tracker && (live->opts.flags & HWPMU_LIVE_STACKS)) {
		/* A short process's files are best found while it runs. */
		attr->watermark = 1;
		attr->wakeup = LEAST_TRACKER_BYTES / 2;
	} else if (attr->sigtrap) {
		attr->watermark = 0;
		attr->wakeup = (uint32_t)HWP_MIN(
			ring_bytes / 4 / (attr->sample_stack_user + BYTES_BESIDE_COPY),
			MOST_SIGNALS_UNREAD);
	} else if (live->stream->is_prompt &&
		   (hwp_live_event_samples(event) || hwp_live_event_is_substitute(event))) {
		attr->watermark = 0;
		attr->wakeup = 1;
	} else if (takes_stacks(live) && hwp_live_event_has_ring(event)) {
		attr->watermark = 1;
		attr->wakeup = (uint32_t)(ring_bytes / 4);
	}
}
