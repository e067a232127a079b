/* The descriptors and rings of one attachment. */
#include <stdlib.h>

#include "diagnose/open.h"
#include "event/open.h"
#include "stream/live/state.h"

static uint64_t tag_of(const struct hwp_attachment *attachment, const struct hwp_channel *channel)
{
	return attachment->number * HWP_MAX_LIVE_EVENTS + channel->event;
}

/* Changes the attribute into one that may be accepted, if there is one. */
static bool adjust(struct hwp_live_event *event, int refusal)
{
	struct hwp_attr *attr = &event->attr;

	if (event->has_opened)
		return false;
	if (refusal == -EACCES && event->may_narrow && !event->was_narrowed) {
		hwp_live_narrow(event);
		return true;
	}
	if ((refusal == -EINVAL || refusal == -EOPNOTSUPP || refusal == -ENOENT) &&
	    event->event.precise_max && attr->precise_ip) {
		attr->precise_ip--;
		return true;
	}
	return false;
}

static int open_event(struct hwp_live *live, struct hwp_live_event *event, struct hwp_place place,
		      int group_fd, struct hwpmu_error *err)
{
	const struct hwpmu_context *ctx = live->stream->ctx;
	int fd;

	do
		fd = event->has_opened
			     ? hwp_perf_open(ctx, &event->attr, place, group_fd)
			     : hwp_event_open(ctx, &event->event, &event->attr, place, group_fd);
	while (fd < 0 && adjust(event, fd));
	if (fd == -ESRCH)
		return hwp_fail_system(err, fd, "thread %d has exited", place.pid);
	if (fd < 0)
		return hwp_diagnose_open(ctx, &event->event, &event->attr, place, fd, err);
	event->has_opened = true;
	live->stream->info.descriptors++;
	return fd;
}

/* With the rings that are still to come, so that a remedy of this much is enough. */
static uint64_t bytes_of_all_rings(const struct hwp_live *live, size_t refused_bytes)
{
	return HWP_MAX(hwp_live_locked_bytes(live, live->cost, live->ring_bytes),
		       (live->rings.count + 1) * (refused_bytes + hwp_sys_page_size()));
}

static int map_ring(struct hwp_live *live, const struct hwp_attachment *attachment,
		    struct hwp_channel *channel, struct hwpmu_error *err)
{
	const struct hwp_live_event *event = &live->events[channel->event];
	size_t size = event->is_tracker ? hwp_live_tracker_ring_bytes(live, attachment->ring_bytes)
					: attachment->ring_bytes;
	int rc = hwp_ring_map(&channel->ring, channel->held.fd, size);

	live->ring_was_refused = rc == -EPERM || rc == -ENOMEM;
	if (rc < 0)
		return hwp_diagnose_mmap(live->stream->ctx, bytes_of_all_rings(live, size), rc,
					 err);
	/* A copier's ring is read along with the one that it serves. */
	return event->served || HWP_PUSH(&live->rings, channel) ? 0 : hwp_fail_memory(err);
}

static uint64_t ring_key(const struct hwp_attachment *attachment, size_t event)
{
	return (uint64_t)attachment->place.cpu * HWP_MAX_LIVE_EVENTS + event;
}

/* Inherited events on one CPU all write to the first one's ring. */
static int connect_ring(struct hwp_live *live, const struct hwp_attachment *attachment,
			struct hwp_channel *channel, struct hwpmu_error *err)
{
	const struct hwp_live_event *event = &live->events[channel->event];
	bool is_substitute = hwp_live_event_is_substitute(event);
	size_t ring_event = is_substitute ? (size_t)(event->served - live->events) : channel->event;
	const uint64_t *owner = hwp_map_find(&live->shared_rings, ring_key(attachment, ring_event));
	int rc;

	if (owner || is_substitute) {
		int fd = owner ? (int)*owner : attachment->channels[ring_event].held.fd;

		rc = hwp_sys_ioctl(channel->held.fd, HWP_IOC_SET_OUTPUT, (uintptr_t)fd);
		return rc < 0 ? hwp_fail_system(err, rc, "can't share a ring") : 0;
	}
	rc = map_ring(live, attachment, channel, err);
	if (rc == 0 && live->attach == HWPMU_ATTACH_INHERITED &&
	    !hwp_map_set(&live->shared_rings, ring_key(attachment, channel->event),
			 (uint64_t)channel->held.fd))
		return hwp_fail_memory(err);
	return rc;
}

static int watch(struct hwp_live *live, struct hwp_attachment *attachment,
		 struct hwp_channel *channel, struct hwpmu_error *err)
{
	int rc = hwp_stream_watch(live->stream, channel->held.fd, tag_of(attachment, channel));

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't wait for a ring");
	channel->is_watched = true;
	attachment->watched++;
	live->watched++;
	return 0;
}

/* Closing would not do: a forked child may hold the descriptor open. */
static void unwatch(struct hwp_live *live, struct hwp_attachment *attachment,
		    struct hwp_channel *channel)
{
	if (!channel->is_watched)
		return;
	hwp_stream_unwatch(live->stream, hwp_held_fd(&channel->held));
	channel->is_watched = false;
	attachment->watched--;
	live->watched--;
}

static int open_channels(struct hwp_live *live, struct hwp_attachment *attachment,
			 struct hwpmu_error *err)
{
	int leader_fd = -1;

	for (size_t i = 0; i < live->event_count; i++) {
		struct hwp_live_event *event = &live->events[i];
		struct hwp_channel *channel = &attachment->channels[i];
		bool joins = event->event.joins_group;
		int rc;

		if (!joins)
			leader_fd = -1;
		if (!hwp_live_event_exists_on(event, attachment->place.cpu) ||
		    (joins && leader_fd < 0))
			continue;
		if (event->attr.sigtrap && !hwp_live_may_signal_thread(live, attachment->place.pid))
			continue;
		hwp_live_fit_to_ring(live, event, attachment->ring_bytes);
		rc = open_event(live, event, attachment->place, leader_fd, err);
		if (rc < 0 && rc != -ESRCH && event->attr.sigtrap && !event->has_opened) {
			hwp_live_do_without_signals(live, event);
			continue;
		}
		if (rc < 0)
			return rc;
		channel->held = hwp_hold_event(rc);
		if (!joins)
			leader_fd = channel->held.fd;
		if (!hwp_live_event_has_ring(event))
			continue;
		rc = connect_ring(live, attachment, channel, err);
		/* Mapping or redirecting an event whose thread has just exited gives ENODEV. */
		if (rc == -ENODEV && !attachment->place.is_cgroup && attachment->place.pid > 0)
			rc = hwp_fail_system(err, -ESRCH, "thread %d has exited",
					     attachment->place.pid);
		if (rc == 0 && !hwp_live_event_is_substitute(event))
			rc = watch(live, attachment, channel, err);
		if (rc < 0)
			return rc;
		if (event->companion == HWP_COMPANION_COPIER && channel->ring.page)
			attachment->channels[event->served - live->events].copier = channel;
	}
	return 0;
}

static int find_process(const struct hwp_live *live, struct hwp_attachment *attachment,
			struct hwpmu_error *err)
{
	attachment->process = live->target.pid;
	if (live->attach == HWPMU_ATTACH_PER_THREAD && hwp_target_has_many_processes(&live->target))
		attachment->process =
			hwp_process_of_thread(live->stream->ctx, attachment->place.pid);
	if (attachment->process < 0)
		return hwp_fail_system(err, attachment->process, "can't find thread %d",
				       attachment->place.pid);
	return 0;
}

static int open_attachment(struct hwp_live *live, struct hwp_place place, bool is_busy,
			   struct hwpmu_error *err)
{
	struct hwp_attachment *attachment = hwp_calloc(
		1, sizeof(*attachment) + live->event_count * sizeof(*attachment->channels));
	int rc;

	live->ring_was_refused = false;
	if (!attachment || !HWP_PUSH(&live->attachments, attachment)) {
		hwp_free(attachment);
		return hwp_fail_memory(err);
	}
	attachment->place = place;
	attachment->number = live->attachment_count++;
	for (uint32_t i = 0; i < live->event_count; i++)
		attachment->channels[i] = (struct hwp_channel){ .held = HWP_NOT_HELD, .event = i };
	rc = find_process(live, attachment, err);
	attachment->ring_bytes =
		hwp_live_next_ring_bytes(live, is_busy || place.pid == attachment->process);
	attachment->has_large_ring = attachment->ring_bytes > live->ring_bytes;
	live->large_rings_left -= attachment->has_large_ring;
	if (rc == 0)
		rc = open_channels(live, attachment, err);
	if (rc < 0)
		hwp_attachment_close(live, live->attachments.count - 1, false);
	return rc;
}

int hwp_attachment_open(struct hwp_live *live, struct hwp_place place, struct hwpmu_error *err)
{
	return open_attachment(live, place, false, err);
}

int hwp_attachment_open_busy(struct hwp_live *live, int tid, struct hwpmu_error *err)
{
	return open_attachment(live, (struct hwp_place){ tid, -1 }, true, err);
}

void hwp_attachment_give_up(struct hwp_live *live, struct hwp_attachment *attachment)
{
	for (size_t i = 0; i < live->event_count; i++) {
		hwp_sys_ioctl(hwp_held_fd(&attachment->channels[i].held), HWP_IOC_DISABLE, 0);
		unwatch(live, attachment, &attachment->channels[i]);
	}
}

static void forget_ring(struct hwp_live *live, const struct hwp_attachment *attachment,
			const struct hwp_channel *channel)
{
	hwp_map_remove(&live->shared_rings, ring_key(attachment, channel->event));
	for (size_t i = live->rings.count; i--;) {
		if (live->rings.items[i] == channel) {
			live->rings.items[i] = live->rings.items[--live->rings.count];
			break;
		}
	}
}

void hwp_attachment_close(struct hwp_live *live, size_t index, bool inherited)
{
	struct hwp_attachment *attachment = live->attachments.items[index];

	for (size_t i = live->event_count; i--;) {
		struct hwp_channel *channel = &attachment->channels[i];

		if (channel->held.fd < 0)
			continue;
		/* A child has no rings, and shares the events and the epoll set with its parent. */
		if (!inherited) {
			unwatch(live, attachment, channel);
			hwp_sys_ioctl(hwp_held_fd(&channel->held), HWP_IOC_DISABLE, 0);
			if (channel->ring.page)
				forget_ring(live, attachment, channel);
			hwp_ring_unmap(&channel->ring);
		}
		hwp_held_close(&channel->held);
		live->stream->info.descriptors--;
	}
	live->large_rings_left += attachment->has_large_ring;
	hwp_free(attachment);
	memmove(&live->attachments.items[index], &live->attachments.items[index + 1],
		(--live->attachments.count - index) * sizeof(*live->attachments.items));
}

static bool raises_signals(const struct hwp_live *live, const struct hwp_attachment *attachment,
			   const struct hwp_live_event *signaller)
{
	return signaller && attachment->channels[signaller - live->events].held.fd >= 0 &&
	       live->signals.are_on && !live->pace.is_fast && !live->turns.is_on_standby;
}

/* Of an event and its substitutes, one runs at a time. */
static bool has_its_turn(const struct hwp_live *live, const struct hwp_attachment *attachment,
			 const struct hwp_live_event *event)
{
	if (event->companion == HWP_COMPANION_SIGNALLER)
		return raises_signals(live, attachment, event);
	if (raises_signals(live, attachment, event->signaller))
		return false;
	if (!event->is_tracker &&
	    live->turns.is_on_standby != (event->companion == HWP_COMPANION_STANDBY))
		return false;
	if (event->companion == HWP_COMPANION_FASTER)
		return live->pace.is_fast;
	return !event->faster || !live->pace.is_fast;
}

int hwp_attachment_enable(const struct hwp_live *live, const struct hwp_attachment *attachment,
			  bool tracker, bool on)
{
	for (size_t i = 0; i < live->event_count; i++) {
		const struct hwp_live_event *event = &live->events[i];
		int rc;

		if (attachment->channels[i].held.fd < 0 || event->is_tracker != tracker ||
		    event->event.joins_group)
			continue;
		rc = hwp_sys_ioctl(hwp_held_fd(&attachment->channels[i].held),
				   on && has_its_turn(live, attachment, event) ? HWP_IOC_ENABLE
									       : HWP_IOC_DISABLE,
				   0);
		if (rc < 0)
			return rc;
	}
	return 0;
}

int hwp_channel_describe_id(struct hwp_live *live, const struct hwp_channel *channel,
			    struct hwpmu_error *err)
{
	uint64_t id = 0;
	int rc = hwp_sys_ioctl(hwp_held_fd(&channel->held), HWP_IOC_ID, (uintptr_t)&id);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't get an event's id");
	return hwp_describe_id(&live->stream->description, live->events[channel->event].origin, id,
			       err);
}

int hwp_attachment_describe_ids(struct hwp_live *live, const struct hwp_attachment *attachment,
				struct hwpmu_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < live->event_count; i++)
		if (attachment->channels[i].held.fd >= 0)
			rc = hwp_channel_describe_id(live, &attachment->channels[i], err);
	return rc;
}

static int compare_to_attachment(const void *number, const void *attachment)
{
	uint64_t a = *(const uint64_t *)number,
		 b = (*(struct hwp_attachment *const *)attachment)->number;

	return (a > b) - (a < b);
}

void hwp_attachment_hung_up(struct hwp_live *live, uint64_t tag)
{
	uint64_t number = tag / HWP_MAX_LIVE_EVENTS;
	struct hwp_attachment **found =
		bsearch(&number, live->attachments.items, live->attachments.count,
			sizeof(*live->attachments.items), compare_to_attachment);

	if (found)
		unwatch(live, *found, &(*found)->channels[tag % HWP_MAX_LIVE_EVENTS]);
}
