/* hwpmu_open_sampler(), and the steps that open any live stream. */
#include "core/opts.h"
#include "diagnose/unit.h"
#include "os/time_offset.h"
#include "stream/live/state.h"
#include "stream/order.h"

#define DEFAULT_EVENT "cpu-clock"
/* The stream's epoll set and its wake-up. */
#define OWN_DESCRIPTORS 2

static int add_source(struct hwpmu_stream *stream, const struct hwp_live_request *request,
		      struct hwp_live **out, struct hwpmu_error *err)
{
	struct hwp_live *live = hwp_calloc(1, sizeof(*live));

	if (!live)
		return hwp_fail_memory(err);
	live->base.ops = &hwp_live_ops;
	live->stream = stream;
	live->opts = request->opts;
	live->target.cgroup_fd = -1;
	live->cannot_count = request->cannot_count;
	live->has_no_owner = request->extras & HWP_LIVE_HAS_NO_OWNER;
	live->wants_standby = request->extras & HWP_LIVE_HAS_STANDBY;
	live->wants_signals = request->extras & HWP_LIVE_SIGNALS;
	stream->is_prompt = request->extras & HWP_LIVE_IS_PROMPT;
	stream->source = &live->base;
	stream->info.descriptors = OWN_DESCRIPTORS;
	*out = live;
	live->spare = hwp_malloc(HWP_MAX_RECORD);
	return live->spare ? 0 : hwp_fail_memory(err);
}

static int attach(struct hwp_live *live, const struct hwp_live_request *request,
		  struct hwpmu_error *err)
{
	/* This may need a ring, so it comes first. If it is refused, the events can tell why. */
	int clock_rc = hwp_time_offset(&live->clock_offset);
	int rc = hwp_target_resolve(live->stream->ctx, &request->opts.target, &live->target, err);

	if (rc == 0)
		rc = hwp_live_prepare_events(live, request, err);
	live->looks_for_exit =
		live->why_whole_cpus && (live->target.tid || live->target.pid != hwp_sys_getpid());
	if (rc == 0)
		rc = hwp_live_plan(live, err);
	if (rc == 0)
		rc = live->has_no_owner ? hwp_live_attach_by_proxy(live, err)
					: hwp_live_attach(live, false, err);
	hwp_target_close_cgroup(&live->target);
	if (rc == -EACCES && live->why_whole_cpus)
		hwp_error_prefix(err, "%s", live->why_whole_cpus);
	if (rc == 0 && clock_rc < 0)
		return hwp_fail_system(err, clock_rc,
				       "can't find the offset of this time namespace");
	return rc;
}

static int describe(struct hwp_live *live, const struct hwp_live_request *request,
		    struct hwpmu_error *err)
{
	int rc = 0;

	live->stream->info.flags |= request->narrowed ? HWPMU_STREAM_NARROWED : 0;
	for (size_t i = 0; rc == 0 && i < request->note_count; i++)
		rc = hwp_stream_add_note(live->stream, 0, err, "%s", request->notes[i]);
	return rc < 0 ? rc : hwp_live_describe(live, err);
}

static int begin(struct hwp_live *live, struct hwpmu_error *err)
{
	bool waits_for_exec = live->target.flags & HWPMU_TARGET_ON_EXEC;
	int rc = 0;

	if (live->events->signaller && hwp_children_are_announced())
		hwp_live_listen_for_children(live);
	live->stream->starts_at_exec = waits_for_exec;
	if (waits_for_exec && !live->why_whole_cpus) {
		live->enabled = true;
		return 0;
	}
	/* Tracking starts before the mappings are read, so that none falls between the two. */
	for (size_t i = 0; rc == 0 && i < live->attachments.count; i++)
		rc = hwp_attachment_enable(live, live->attachments.items[i], true, true);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't start tracking the target");
	rc = hwp_live_has_lineage(live) ? hwp_live_list_relatives(live, err) : 0;
	if (rc == 0)
		rc = hwp_live_write_prelude(live, err);
	if (rc < 0 || ((live->opts.flags & HWPMU_LIVE_STOPPED) && !waits_for_exec))
		return rc;
	return hwp_live_ops.enable(&live->base, true, err);
}

int hwp_live_open(struct hwpmu_context *ctx, const struct hwp_live_request *request,
		  struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwpmu_stream *stream = NULL;
	struct hwp_live *live = NULL;
	int rc = hwp_stream_new(ctx, &stream, err);

	*out = NULL;
	if (rc == 0)
		rc = add_source(stream, request, &live, err);
	if (rc == 0)
		rc = attach(live, request, err);
	if (rc == 0)
		rc = describe(live, request, err);
	if (rc == 0 && (request->opts.flags & HWPMU_LIVE_TIME_ORDER))
		rc = hwp_order_open(stream, UINT64_MAX, err);
	if (rc == 0)
		rc = begin(live, err);
	if (rc < 0) {
		hwpmu_stream_close(stream);
		return rc;
	}
	*out = stream;
	return 0;
}

int hwp_open_sampler(struct hwpmu_context *ctx, const struct hwpmu_sampler_opts *opts,
		     uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err)
{
	struct hwp_live_request request = { .extras = extras };
	struct hwp_events events = { 0 };
	int rc = HWP_LIVE_OPTS_READ(&request.opts, opts, NULL, out, err);

	if (rc == 0)
		rc = hwp_check_flags("reserved", (uintptr_t)request.opts.reserved, 0, err);
	if (rc < 0)
		return rc;
	rc = hwp_events_parse(ctx, request.opts.event ? request.opts.event : DEFAULT_EVENT, &events,
			      err);
	if (rc >= 0) {
		request.events = events.items;
		request.event_count = events.count;
		rc = hwp_live_open(ctx, &request, out, err);
	} else if (events.missing_pmu[0]) {
		int diagnosed = hwp_diagnose_missing_pmu(ctx, events.missing_pmu, err);

		rc = diagnosed ? diagnosed : rc;
	}
	HWP_ARRAY_FREE(&events);
	return rc;
}

int hwpmu_open_sampler(struct hwpmu_context *ctx, const struct hwpmu_sampler_opts *opts,
		       struct hwpmu_stream **out, struct hwpmu_error *err)
{
	return hwp_open_sampler(ctx, opts, 0, out, err);
}
