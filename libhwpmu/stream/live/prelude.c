/* Records of the threads and mappings that were there before the stream saw them. */
#include <sys/mman.h>

#include "stream/live/state.h"
#include "stream/records.h"

#define MAX_NAME_BYTES 4095

struct prelude {
	struct hwp_live *live;
	const struct hwp_layout *layout;
	int pid;
	uint64_t time; /* 0 for what held from the start */
};

/* Adds the name and a trailer, and fills in the header's size. */
static void put_record(struct prelude *prelude, struct hwp_header *fixed, size_t fixed_size,
		       const char *name, int tid)
{
	static const uint8_t zeroes[8 * sizeof(hwp_word)];
	struct hwp_text *out = &prelude->live->prelude;
	size_t length = strnlen(name, MAX_NAME_BYTES);
	size_t padding = sizeof(hwp_word) - length % sizeof(hwp_word);
	size_t trailer = prelude->layout->trailer_words * sizeof(hwp_word);
	uint32_t task[2] = { (uint32_t)prelude->pid, (uint32_t)tid };

	fixed->size = (uint16_t)(fixed_size + length + padding + trailer);
	hwp_text_add(out, fixed, fixed_size);
	hwp_text_add(out, name, length);
	hwp_text_add(out, zeroes, padding);
	hwp_text_add(out, task, sizeof(task));
	hwp_text_add(out, &prelude->time, sizeof(prelude->time));
	hwp_text_add(out, zeroes, trailer - sizeof(task) - sizeof(prelude->time));
}

static int put_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct prelude *prelude = user;
	bool is_code = mapping->protection & PROT_EXEC;
	struct hwp_mmap2_record record = {
		.base = { { HWP_REC_MMAP2, HWPMU_MODE_USER | (is_code ? 0 : HWP_MISC_MMAP_DATA) },
			  (uint32_t)prelude->pid,
			  (uint32_t)prelude->pid,
			  mapping->start,
			  mapping->end - mapping->start,
			  mapping->offset },
		.major = mapping->major,
		.minor = mapping->minor,
		.inode = mapping->inode,
		.protection = mapping->protection,
		.flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
	};

	if (is_code || (prelude->live->opts.flags & HWPMU_LIVE_DATA_MAPS))
		put_record(prelude, &record.base.header, sizeof(record),
			   *mapping->path ? mapping->path : "//anon", prelude->pid);
	return 0;
}

static int put_name(int tid, const char *name, void *user)
{
	struct prelude *prelude = user;
	struct hwp_comm_record record = { { HWP_REC_COMM }, (uint32_t)prelude->pid, (uint32_t)tid };
	int only = prelude->live->target.tid;

	if (!only || tid == only || tid == prelude->pid)
		put_record(prelude, &record.header, sizeof(record), name, tid);
	return 0;
}

static int put_process(struct prelude *prelude, int pid)
{
	const struct hwpmu_context *ctx = prelude->live->stream->ctx;
	int rc;

	prelude->pid = pid;
	rc = hwp_process_thread_names(ctx, pid, put_name, prelude);
	return rc < 0 ? rc : hwp_process_mappings(ctx, pid, put_mapping, prelude);
}

int hwp_live_write_new_process(struct hwp_live *live, int pid, struct hwpmu_error *err)
{
	const struct hwp_live_event *tracker = &live->events[live->event_count - 1];
	struct prelude prelude = { live, &tracker->origin->layout, .time = hwp_sys_now() };
	size_t length = live->prelude.length;
	int rc = tracker->is_tracker ? put_process(&prelude, pid) : 0;

	if (live->prelude.failed) {
		live->prelude.failed = false;
		live->prelude.length = length;
		return hwp_fail_memory(err);
	}
	return rc < 0 ? hwp_fail_system(err, rc, "can't read the mappings of process %d", pid) : 0;
}

int hwp_live_write_prelude(struct hwp_live *live, struct hwpmu_error *err)
{
	const struct hwp_live_event *tracker = &live->events[live->event_count - 1];
	struct prelude prelude = { live, &tracker->origin->layout };
	struct hwp_ids processes = { 0 };
	size_t hidden = 0;
	int rc = 0;

	if (!tracker->is_tracker || (live->target.flags & HWPMU_TARGET_ON_EXEC))
		return 0;
	if (!hwp_target_is_task(&live->target))
		rc = hwp_process_list(live->stream->ctx, &processes);
	else
		rc = hwp_target_processes(live->stream->ctx, &live->target, &processes);
	for (size_t i = 0; rc == 0 && i < processes.count; i++) {
		rc = put_process(&prelude, processes.items[i]);
		hidden += rc == -EACCES || rc == -EPERM;
		if (rc == -ESRCH || rc == -EACCES || rc == -EPERM)
			rc = 0;
	}
	HWP_ARRAY_FREE(&processes);
	if (rc == HWP_NO_PROC)
		return hwp_stream_add_note(
			live->stream, 0, err,
			"/proc is missing or is another PID namespace's, so code "
			"that is mapped already will lack names");
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read the target's threads and mappings");
	if (live->prelude.failed)
		return hwp_fail_memory(err);
	if (!hidden)
		return 0;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"the mappings of %zu process%s may not be read, so samples there will lack names",
		hidden, hidden == 1 ? "" : "es");
}
