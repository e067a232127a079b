/* Reading the rings, one pass at a time. */
#include "stream/live/state.h"

/* At least one record. A ring gets its room back only after each span. */
#define MOST_SPAN_WITH_STACKS ((size_t)2 * HWP_MAX_RECORD)
#define SETTLING_NS (50 * UINT64_C(1000000))

static bool carries_records(const struct hwp_live *live, const struct hwp_channel *channel)
{
	return live->events[channel->event].is_tracker;
}

static void look_at_rings(struct hwp_live *live, bool of_records)
{
	for (size_t i = 0; i < live->rings.count; i++) {
		struct hwp_channel *channel = live->rings.items[i];

		if (carries_records(live, channel) != of_records)
			continue;
		hwp_ring_look(&channel->ring);
		hwp_live_sum_samples(live, channel, channel->ring.head);
		if (channel->copier)
			hwp_copier_look(channel);
	}
}

static int switch_tallies(const struct hwp_live *live, bool on)
{
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < live->tallies.count; i++)
		rc = hwp_sys_ioctl(hwp_held_fd(&live->tallies.items[i].held),
				   on ? HWP_IOC_ENABLE : HWP_IOC_DISABLE, 0);
	return rc;
}

/* The tallies run for at least as long as the samplers. */
static int switch_events(const struct hwp_live *live, bool on, struct hwpmu_error *err)
{
	int rc = on ? switch_tallies(live, true) : 0;

	for (size_t i = 0; rc >= 0 && i < live->attachments.count; i++)
		if (live->attach != HWPMU_ATTACH_PER_THREAD || live->attachments.items[i]->watched)
			rc = hwp_attachment_enable(live, live->attachments.items[i], false, on);
	if (rc >= 0 && !on)
		rc = switch_tallies(live, false);
	if (rc == -EBADF)
		return hwp_fail_closed(err, "stream");
	return rc < 0 ? hwp_fail_system(err, rc, "can't %s sampling", on ? "start" : "stop") : 0;
}

/* For a thread that was held up halfway through copying its parent's events. */
static int switch_again_if_due(struct hwp_live *live, struct hwpmu_error *err)
{
	if (!live->must_switch_again ||
	    hwp_sys_now() < HWP_MAX(live->enabled_at, live->disabled_at) + SETTLING_NS)
		return 0;
	live->must_switch_again = false;
	return switch_events(live, live->enabled, err);
}

int hwp_live_switch_signals(struct hwp_live *live, struct hwpmu_error *err)
{
	if (!live->enabled || !hwp_live_review_signals(live, false))
		return 0;
	live->must_switch_again = true;
	return switch_events(live, true, err);
}

static int begin_pass(struct hwp_live *live, struct hwpmu_error *err)
{
	if (live->looks_for_exit && !live->target_is_gone) {
		int rc = hwp_live_has_lineage(live)
				 ? hwp_live_relatives_have_exited(live)
				 : hwp_process_has_exited(live->stream->ctx, live->target.pid,
							  live->target.tid);

		if (rc < 0)
			return hwp_fail_system(err, rc, "can't tell whether the target has exited");
		live->target_is_gone = rc;
	} else if (live->attach != HWPMU_ATTACH_PER_THREAD) {
		live->target_is_gone |= !live->watched;
	} else if (!live->target_is_gone) {
		int rc = hwp_live_attach_newcomers(live, err);

		if (rc < 0)
			return rc;
		for (size_t i = 0; i < live->attachments.count; i++)
			live->attachments.items[i]->had_ended =
				!live->attachments.items[i]->watched;
	}
	/* Samples are looked at first and read last, so each mapping comes before its samples. */
	look_at_rings(live, false);
	look_at_rings(live, true);
	if (hwp_live_has_lineage(live) && hwp_live_learn_relatives(live, err) < 0)
		return -ENOMEM;
	live->pass_is_last = !live->enabled || live->target_is_gone;
	live->pass_step = 0;
	live->pass_wanted = false;
	live->in_pass = true;
	return 0;
}

static int end_pass(struct hwp_live *live, struct hwpmu_error *err)
{
	int switched = switch_again_if_due(live, err);

	live->in_pass = false;
	if (switched == 0)
		switched = hwp_live_watch_turns(live, err);
	if (switched == 0)
		switched = hwp_live_switch_signals(live, err);
	if (switched < 0)
		return switched;
	for (size_t i = live->attachments.count; i--;) {
		int rc = live->attachments.items[i]->had_ended
				 ? hwp_live_retire_attachment(live, i, err)
				 : 0;

		if (rc < 0)
			return rc;
	}
	if (live->attach == HWPMU_ATTACH_INHERITED && live->enabled &&
	    !hwp_attr_samples_every_event(&live->events[0].attr)) {
		int rc = hwp_live_adjust_pace(live, err);

		if (rc < 0)
			return rc;
	}
	return HWP_NEXT_ROUND;
}

static int next_in_channel(struct hwp_live *live, struct hwp_channel *channel,
			   struct hwp_span *span, struct hwpmu_error *err)
{
	if (channel->copier)
		return hwp_copier_next(live, channel, span, err);
	if (channel->is_listener && live->attach == HWPMU_ATTACH_THREAD)
		return hwp_listeners_next(live, &channel->ring, span, err);
	return hwp_ring_next(&channel->ring, live->spare, span, err);
}

static int continue_pass(struct hwp_live *live, struct hwp_span *span, struct hwpmu_error *err)
{
	size_t rings = live->rings.count;

	for (; live->pass_step < 2 * rings; live->pass_step++) {
		bool of_records = live->pass_step < rings;
		struct hwp_channel *channel =
			live->rings.items[live->pass_step - (of_records ? 0 : rings)];
		int rc;

		if (carries_records(live, channel) != of_records)
			continue;
		live->present_ring = &channel->ring;
		live->replaced_ring = NULL;
		live->present_channel = channel;
		rc = of_records ? 0 : hwp_live_tell_of_deafness(live, err);
		if (rc == 0)
			rc = next_in_channel(live, channel, span, err);
		if (rc == HWP_NEXT_IDLE)
			continue;
		span->origin = live->events[channel->event].origin;
		if (hwp_live_is_varied(live, channel) && rc == HWP_NEXT_SPAN)
			hwp_live_mend_period(live, &channel->ring, span);
		if (live->clock_offset && rc == HWP_NEXT_SPAN)
			hwp_live_shift_times(live, span);
		if (live->opts.flags & HWPMU_LIVE_STACKS) {
			const struct hwp_ring *ring = &channel->ring;

			span->size = HWP_MIN(span->size, MOST_SPAN_WITH_STACKS);
			live->stream->is_behind = hwp_ring_head(ring) - ring->tail > ring->size / 2;
		}
		return rc;
	}
	return end_pass(live, err);
}

static int live_next(struct hwp_source *source, struct hwp_span *span, struct hwpmu_error *err)
{
	struct hwp_live *live = (struct hwp_live *)source;

	*span = (struct hwp_span){ .offset = HWP_NO_OFFSET };
	if (!live->in_pass && live->pass_wanted) {
		int rc = begin_pass(live, err);

		if (rc < 0)
			return rc;
	}
	if (live->prelude_used < live->prelude.length) {
		span->bytes = (const uint8_t *)live->prelude.data + live->prelude_used;
		span->size = live->prelude.length - live->prelude_used;
		span->origin = live->events[live->event_count - 1].origin;
		live->present_ring = NULL;
		return HWP_NEXT_SPAN;
	}
	if (!live->in_pass)
		return live->pass_is_last ? HWP_NEXT_END : HWP_NEXT_IDLE;
	return continue_pass(live, span, err);
}

static void live_consume(struct hwp_source *source, size_t size)
{
	struct hwp_live *live = (struct hwp_live *)source;

	if (live->present_ring) {
		if (live->present_channel->is_listener)
			hwp_listeners_count_exits(live, live->present_ring, size);
		if (carries_records(live, live->present_channel))
			hwp_live_mind_overflow(live, live->present_ring);
		hwp_ring_consume(live->present_ring, size);
		if (live->replaced_ring && size)
			hwp_ring_consume(live->replaced_ring, live->replaced_bytes);
		return;
	}
	live->prelude_used += size;
	if (live->prelude_used < live->prelude.length)
		return;
	hwp_text_free(&live->prelude);
	live->prelude_used = 0;
}

static void live_begin(struct hwp_source *source)
{
	((struct hwp_live *)source)->pass_wanted = true;
}

static void live_hung_up(struct hwp_source *source, uint64_t tag)
{
	if (tag >= HWP_TAG_LISTENER)
		hwp_listeners_hung_up((struct hwp_live *)source, tag);
	else
		hwp_attachment_hung_up((struct hwp_live *)source, tag);
}

static void live_saw(struct hwp_source *source, const struct hwpmu_record *record)
{
	struct hwp_live *live = (struct hwp_live *)source;
	bool was_sampled = hwp_live_was_sampling(live, record->time);

	hwp_live_see_child(live, record);
	hwp_listeners_see_task(live, record);
	if (!was_sampled && record->kind == HWPMU_RECORD_FORK)
		return;
	live->exits += record->kind == HWPMU_RECORD_EXIT && was_sampled &&
		       !hwp_is_our_thread(&live->stream->filter, record->tid);
	hwp_live_see_task(live, record);
}

/* The tracker stays on while stopped, so that a restart finds no mapping missing. */
static int live_enable(struct hwp_source *source, bool on, struct hwpmu_error *err)
{
	struct hwp_live *live = (struct hwp_live *)source;
	bool inherits = live->attach == HWPMU_ATTACH_INHERITED || live->tallies.count;
	int rc;

	if (on != live->enabled)
		*(on ? &live->enabled_at : &live->disabled_at) = hwp_sys_now();
	if (on && !live->stream->starts_at_exec)
		hwp_lineage_stop_waiting(&live->lineage, hwp_sys_now());
	if (on)
		hwp_live_review_signals(live, true);
	atomic_store(&live->stream->is_sampling, on);
	live->enabled |= on;
	live->pass_is_last &= !on;
	hwp_live_follow_task_clock(live, false);
	rc = switch_events(live, on, err);
	/* A thread that was born meanwhile may have copied the old state. */
	if (rc == 0 && inherits)
		rc = switch_events(live, on, err);
	if (rc < 0)
		return rc;
	hwp_live_follow_task_clock(live, on);
	live->must_switch_again = inherits;
	live->enabled = on;
	return 0;
}

static int live_count(struct hwp_source *source, struct hwpmu_error *err)
{
	return hwp_live_count((struct hwp_live *)source, err);
}

static int live_prepare_save(struct hwp_source *source, struct hwpmu_error *err)
{
	struct hwp_live *live = (struct hwp_live *)source;
	int rc = hwp_live_describe_tracepoints(live, err);

	for (size_t i = 0; rc == 0 && i < live->attachments.count; i++)
		rc = hwp_attachment_describe_ids(live, live->attachments.items[i], err);
	for (size_t i = 0; rc == 0 && i < live->listeners.count; i++)
		rc = hwp_channel_describe_id(live, &live->listeners.channels[i], err);
	return rc;
}

static void live_close(struct hwp_source *source, bool inherited)
{
	struct hwp_live *live = (struct hwp_live *)source;

	hwp_live_stop_listening(live);
	hwp_live_release_spawners(live);
	hwp_live_detach(live, inherited);
	hwp_listeners_close(live, inherited);
	hwp_target_release(&live->target);
	HWP_ARRAY_FREE(&live->attachments);
	HWP_ARRAY_FREE(&live->rings);
	HWP_ARRAY_FREE(&live->tallies);
	HWP_ARRAY_FREE(&live->signals.children);
	hwp_map_free(&live->shared_rings);
	hwp_lineage_free(&live->lineage);
	hwp_text_free(&live->prelude);
	hwp_free(live->events);
	hwp_free(live->spare);
	hwp_free(live);
}

const struct hwp_source_ops hwp_live_ops = {
	.next = live_next,
	.consume = live_consume,
	.close = live_close,
	.begin = live_begin,
	.hung_up = live_hung_up,
	.saw = live_saw,
	.enable = live_enable,
	.count = live_count,
	.prepare_save = live_prepare_save,
};
