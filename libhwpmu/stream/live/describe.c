/* What a live stream tells of itself. */
#include "os/namespace.h"
#include "stream/live/state.h"
#include "stream/this_machine.h"

static int describe_event(struct hwp_live *live, struct hwp_live_event *event,
			  struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = live->stream;
	const struct hwp_event *named = &event->event;
	struct hwp_attr attr = event->attr;
	int rc;

	if (event->copier)
		attr.sample_stack_user = event->copier->attr.sample_stack_user;
	rc = hwp_describe_origin(&stream->description, &attr, &event->origin, err);
	if (rc == 0)
		rc = hwp_describe_text(&stream->description, named->name, sizeof(named->name),
				       &event->origin->info.name, err);
	if (rc == 0 && named->pmu[0])
		rc = hwp_describe_local_pmu(&stream->description, stream->ctx, named->pmu, err);
	if (rc < 0)
		return rc;
	hwp_copy_string(event->origin->info.pmu, sizeof(event->origin->info.pmu), named->pmu);
	if (named->simulated) {
		event->origin->info.flags |= HWPMU_ORIGIN_SIMULATED;
		stream->info.flags |= HWPMU_STREAM_SIMULATED;
	}
	if (!event->was_narrowed)
		return 0;
	return hwp_stream_add_note(stream, HWPMU_STREAM_NARROWED, err,
				   "%s is sampled in user space only: this process may not sample "
				   "the kernel",
				   named->name);
}

static int describe_attachment(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = live->stream;
	bool follows_children = live->target.flags & HWPMU_TARGET_CHILDREN;
	bool inherits_too_much = live->attach == HWPMU_ATTACH_INHERITED && !follows_children &&
				 !live->kernel.inherit_thread;

	stream->info.attach = live->attach;
	stream->opener = pthread_self();
	stream->samples_opener =
		live->attach == HWPMU_ATTACH_THREAD && live->target.tid == hwp_sys_gettid();
	stream->info.scope = live->target.scope;
	if (live->target.scope == HWPMU_SCOPE_PROCESS && !follows_children)
		stream->childless_process = live->target.pid;
	if (live->why_whole_cpus || inherits_too_much) {
		stream->filter.only_pid = (uint32_t)live->target.pid;
		stream->filter.only_tid = (uint32_t)live->target.tid;
	}
	if (live->why_whole_cpus)
		return hwp_stream_add_note(
			stream, 0, err,
			"%s, so every CPU is sampled and only the target's samples "
			"are kept; the lost count is that of all tasks",
			live->why_whole_cpus);
	if (live->attach == HWPMU_ATTACH_PER_CPU &&
	    hwp_is_confined(stream->ctx, "pid", HWP_FIRST_PID_NAMESPACE))
		return hwp_stream_add_note(
			stream, 0, err,
			"samples of processes outside this PID namespace have the "
			"pid 0, and their code has no names");
	if (live->may_miss_a_thread)
		return hwp_stream_add_note(stream, 0, err,
					   "threads kept starting during the open, so one that was "
					   "on its way may go unsampled");
	if (live->attach != HWPMU_ATTACH_PER_THREAD)
		return 0;
	return hwp_stream_add_note(stream, 0, err,
				   "new threads%s are attached at the next delivery; what that "
				   "misses is counted as unobserved",
				   hwp_target_has_descendants(&live->target) ? " and processes"
									     : "");
}

static int describe_descendants(struct hwp_live *live, struct hwpmu_error *err)
{
	size_t forbidden = live->target.forbidden;

	if (live->target.skips_descendants)
		return hwp_stream_add_note(
			live->stream, 0, err,
			"child processes%s are left out: they have more threads "
			"than the limit on open files (ulimit -n) allows for",
			live->attach == HWPMU_ATTACH_INHERITED ? " that ran already" : "");
	if (!forbidden)
		return 0;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"%zu child process%s left out, since this user may not sample %s", forbidden,
		forbidden == 1 ? " is" : "es are", forbidden == 1 ? "it" : "them");
}

static int describe_listeners(struct hwp_live *live, struct hwpmu_error *err)
{
	if (!live->listeners.were_tried || live->listeners.count || live->listeners.is_alone)
		return 0;
	return hwp_stream_add_note(live->stream, 0, err,
				   "libraries that are loaded %s are not reported, for lack of "
				   "descriptors or locked memory",
				   live->attach == HWPMU_ATTACH_THREAD ? "by other threads"
								       : "on other CPUs");
}

static int describe_copies(struct hwp_live *live, struct hwpmu_error *err)
{
	uint32_t least = HWP_WHOLE_COPY_BYTES;

	for (size_t i = 0; live->fits_copies && i < live->event_count; i++) {
		const struct hwp_live_event *event = &live->events[i];
		uint32_t bytes = hwp_live_copy_bytes(event->copier ? event->copier : event,
						     live->ring_bytes);

		if (hwp_live_event_samples(event))
			least = HWP_MIN(least, bytes);
	}
	if (least == HWP_WHOLE_COPY_BYTES)
		return 0;
	return hwp_stream_add_note(live->stream, 0, err,
				   "samples copy %u bytes of stack and not %d, so that rings of "
				   "%zu KiB lose none; deeper stacks may be cut%s",
				   least, HWP_WHOLE_COPY_BYTES, live->ring_bytes >> 10,
				   live->large_ring_bytes > live->ring_bytes
					   ? ", except in main threads and the first to be busy"
					   : "");
}

int hwp_live_report_rings(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = live->stream;

	if (stream->info.ring_bytes == live->ring_bytes)
		return 0;
	stream->info.ring_bytes = live->ring_bytes;
	if (live->ring_bytes == live->wanted_ring_bytes)
		return 0;
	return hwp_stream_add_note(stream, HWPMU_STREAM_RING_SHRUNK, err,
				   "rings have %zu KiB and not %zu, to fit the locked memory that "
				   "RLIMIT_MEMLOCK (ulimit -l) and perf_event_mlock_kb allow",
				   live->ring_bytes >> 10, live->wanted_ring_bytes >> 10);
}

int hwp_live_describe(struct hwp_live *live, struct hwpmu_error *err)
{
	int rc = hwp_describe_this_machine(&live->stream->description, live->stream->ctx, err);

	for (size_t i = 0; rc == 0 && i < live->event_count; i++) {
		struct hwp_live_event *event = &live->events[i];

		if (event->served)
			event->origin = event->served->origin;
		else
			rc = describe_event(live, event, err);
	}
	if (rc == 0)
		rc = describe_attachment(live, err);
	if (rc == 0)
		rc = describe_descendants(live, err);
	if (rc == 0)
		rc = describe_listeners(live, err);
	if (rc == 0)
		rc = describe_copies(live, err);
	return rc < 0 ? rc : hwp_live_report_rings(live, err);
}
