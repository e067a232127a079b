/* Finding the threads and processes that have begun, where events are not inherited. */
#include "os/family.h"
#include "stream/live/state.h"

/* A ring that takes stacks wakes the reader far more often than threads need to be listed. */
#define LISTING_INTERVAL_NS (500 * UINT64_C(1000000))
/* A thread with so many is worth a large ring. */
#define BUSY_SAMPLES 4

static int start_newcomer(struct hwp_live *live, bool is_new, struct hwpmu_error *err)
{
	const struct hwp_attachment *attachment =
		live->attachments.items[live->attachments.count - 1];
	int rc = live->stream->writer ? hwp_attachment_describe_ids(live, attachment, err) : 0;

	if (rc < 0)
		return rc;
	rc = hwp_attachment_enable(live, attachment, true, true);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't start tracking a thread");
	/* A new process may have begun another program by now. */
	if (is_new && attachment->process == attachment->place.pid &&
	    attachment->process != live->target.pid)
		rc = hwp_live_write_new_process(live, attachment->process, err);
	if (rc < 0 || !live->enabled)
		return rc;
	rc = hwp_attachment_enable(live, attachment, false, true);
	return rc < 0 ? hwp_fail_system(err, rc, "can't start sampling") : 0;
}

int hwp_live_postpone_thread(struct hwp_live *live, const struct hwpmu_error *why,
			     struct hwpmu_error *err)
{
	live->listed_at = 0;
	hwp_live_turn_deaf(live, 0);
	if (live->told_of_missed_thread)
		return 0;
	live->told_of_missed_thread = true;
	return hwp_stream_add_note(live->stream, 0, err, "some threads go unobserved: %s",
				   why->message);
}

static int attach_newcomer(struct hwp_live *live, int tid, struct hwpmu_error *err)
{
	struct hwpmu_error why;
	int rc;

	if (live->stream->info.descriptors + live->event_count > live->descriptor_budget) {
		rc = hwp_fail(&why, -EMFILE, HWPMU_REASON_LIMIT, "the descriptors are used up");
	} else {
		do
			rc = hwp_attachment_open(live, (struct hwp_place){ tid, -1 }, &why);
		while (rc < 0 && hwp_live_shrink_rings(live));
	}
	if (rc == 0 && (rc = start_newcomer(live, true, &why)) < 0)
		hwp_attachment_close(live, live->attachments.count - 1, false);
	if (rc == 0)
		return hwp_live_report_rings(live, err);
	return rc == -ESRCH ? 0 : hwp_live_postpone_thread(live, &why, err);
}

/* If that fails, the thread keeps its small ring, or is attached anew at the next listing. */
static void enlarge_ring(struct hwp_live *live, struct hwp_attachment *small)
{
	if (live->stream->info.descriptors + live->event_count > live->descriptor_budget ||
	    hwp_attachment_open_busy(live, small->place.pid, NULL) < 0) {
		small->channels[0].samples = 0;
		live->large_rings_left *= !live->ring_was_refused;
		return;
	}
	hwp_attachment_give_up(live, small);
	if (start_newcomer(live, false, NULL) < 0) {
		hwp_attachment_close(live, live->attachments.count - 1, false);
		live->listed_at = 0;
	}
}

static void enlarge_busy_rings(struct hwp_live *live)
{
	for (size_t i = 0; live->large_ring_bytes > live->ring_bytes && live->large_rings_left &&
			   i < live->attachments.count;
	     i++) {
		struct hwp_attachment *attachment = live->attachments.items[i];

		if (attachment->watched && !attachment->has_large_ring &&
		    attachment->channels[0].samples >= BUSY_SAMPLES &&
		    !hwp_is_our_thread(&live->stream->filter, (uint32_t)attachment->place.pid))
			enlarge_ring(live, attachment);
	}
}

static bool nothing_has_happened(const struct hwp_live *live)
{
	if (!(live->opts.flags & HWPMU_LIVE_STACKS) || (live->opts.flags & HWPMU_LIVE_NO_RECORDS) ||
	    !live->watched || hwp_sys_now() > live->listed_at + LISTING_INTERVAL_NS)
		return false;
	for (size_t i = 0; i < live->rings.count; i++) {
		const struct hwp_channel *channel = live->rings.items[i];

		if (live->events[channel->event].is_tracker &&
		    hwp_ring_head(&channel->ring) != channel->ring.tail)
			return false;
	}
	return true;
}

/* A process that we follow may have lost its parent, and with that its way to the target. */
static int list_threads(const struct hwp_live *live, struct hwp_ids *threads)
{
	struct hwp_ids processes = { 0 };
	bool has_family = hwp_target_has_descendants(&live->target);
	int rc = hwp_target_add_named(&live->target, &processes) ? 0 : -ENOMEM;

	for (size_t i = 0; rc == 0 && has_family && i < live->attachments.count; i++)
		if (live->attachments.items[i]->watched &&
		    !HWP_PUSH(&processes, live->attachments.items[i]->process))
			rc = -ENOMEM;
	if (rc == 0 && has_family)
		rc = hwp_family_add_descendants(live->stream->ctx, &processes);
	if (rc == 0)
		rc = hwp_family_threads(live->stream->ctx, &processes, threads);
	HWP_ARRAY_FREE(&processes);
	return HWP_MIN(rc, 0);
}

/* A thread that execs gives up its id for the process's, and keeps its events. */
static int present_id(const struct hwp_attachment *attachment, const struct hwp_ids *threads)
{
	return hwp_ids_has(threads, attachment->place.pid) ? attachment->place.pid
							   : attachment->process;
}

static int attach_missing(struct hwp_live *live, const struct hwp_ids *threads,
			  struct hwpmu_error *err)
{
	struct hwp_map attached = { 0 };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < live->attachments.count; i++) {
		const struct hwp_attachment *attachment = live->attachments.items[i];

		if (attachment->watched &&
		    !hwp_map_set(&attached, (uint64_t)present_id(attachment, threads), 0))
			rc = hwp_fail_memory(err);
	}
	for (size_t i = 0; rc == 0 && i < threads->count; i++)
		if (!hwp_map_find(&attached, (uint64_t)threads->items[i]))
			rc = attach_newcomer(live, threads->items[i], err);
	/* A process that has exited lists its first thread until its parent waits for it. */
	live->target_is_gone = rc == 0 && !live->watched &&
			       threads->count <= HWP_MAX(live->target.listed.count, 1);
	hwp_map_free(&attached);
	return rc;
}

int hwp_live_attach_newcomers(struct hwp_live *live, struct hwpmu_error *err)
{
	struct hwp_ids threads = { 0 };
	struct hwpmu_error why;
	int rc;

	enlarge_busy_rings(live);
	if (nothing_has_happened(live))
		return 0;
	live->listed_at = hwp_sys_now();
	rc = list_threads(live, &threads);
	if (rc == 0) {
		rc = attach_missing(live, &threads, err);
	} else {
		hwp_error_set_system(&why, rc, "can't list the threads of process %d",
				     live->target.pid);
		rc = rc == -EMFILE || rc == -ENFILE ? hwp_live_postpone_thread(live, &why, err)
						    : hwp_error_copy(err, &why);
	}
	HWP_ARRAY_FREE(&threads);
	return rc;
}
