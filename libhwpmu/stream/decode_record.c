#include "stream/decode_record.h"

#include <string.h>
#include <sys/mman.h>

#include "stream/records.h"

/* A record without its trailer. */
struct body {
	const char *bytes;
	size_t size;
	struct hwp_header header;
};

static bool read_fixed(const struct body *body, void *out, size_t size)
{
	if (body->size < size)
		return false;
	memcpy(out, body->bytes, size);
	return true;
}

static bool read_name(const struct body *body, size_t offset, struct hwpmu_record *out)
{
	out->name = body->bytes + offset;
	/* Some writers leave the trailer off the records that they make up. */
	return memchr(out->name, '\0', body->header.size - offset);
}

static bool decode_mapping(const struct body *body, struct hwpmu_record *out)
{
	struct hwp_mmap2_record map = { .protection = PROT_EXEC };
	size_t size = body->header.type == HWP_REC_MMAP2 ? sizeof(map) : sizeof(map.base);
	unsigned mode = body->header.misc & HWPMU_MISC_MODE;

	if (!read_fixed(body, &map, size))
		return false;
	out->kind = HWPMU_RECORD_MAP;
	out->pid = map.base.pid;
	out->tid = map.base.tid;
	out->address = map.base.address;
	out->length = map.base.length;
	out->offset = map.base.offset;
	if (body->header.misc & HWP_MISC_MMAP_DATA)
		out->flags |=
			HWPMU_RECORD_IS_DATA | (map.protection ? 0 : HWPMU_RECORD_IS_INACCESSIBLE);
	if (map.flags & MAP_SHARED)
		out->flags |= HWPMU_RECORD_IS_SHARED;
	if (mode == HWPMU_MODE_KERNEL || mode == HWPMU_MODE_GUEST_KERNEL)
		out->flags |= HWPMU_RECORD_IS_KERNEL;
	if (body->header.misc & HWP_MISC_MMAP_BUILD_ID) {
		out->build_id_size = HWP_MIN(map.build_id_size, sizeof(out->build_id));
		memcpy(out->build_id, map.build_id, out->build_id_size);
	} else {
		out->inode = map.inode;
	}
	return read_name(body, size, out);
}

static bool decode_name(const struct body *body, struct hwpmu_record *out)
{
	struct hwp_comm_record comm;

	if (!read_fixed(body, &comm, sizeof(comm)))
		return false;
	out->kind = HWPMU_RECORD_NAME;
	out->flags = body->header.misc & HWP_MISC_COMM_EXEC ? HWPMU_RECORD_IS_EXEC : 0;
	out->pid = comm.pid;
	out->tid = comm.tid;
	return read_name(body, sizeof(comm), out);
}

static bool decode_task(const struct body *body, struct hwpmu_record *out)
{
	struct hwp_task_record task;

	if (!read_fixed(body, &task, sizeof(task)))
		return false;
	out->kind = body->header.type == HWP_REC_FORK ? HWPMU_RECORD_FORK : HWPMU_RECORD_EXIT;
	out->flags = body->header.misc & HWP_MISC_FORK_EXEC ? HWPMU_RECORD_IS_SYNTHETIC : 0;
	out->pid = task.pid;
	out->tid = task.tid;
	out->parent_pid = task.parent_pid;
	out->parent_tid = task.parent_tid;
	if (!out->time)
		out->time = task.time;
	return true;
}

static bool decode_loss(const struct body *body, struct hwpmu_record *out)
{
	size_t size = body->header.type == HWP_REC_LOST ? sizeof(struct hwp_lost_record)
							: sizeof(struct hwp_lost_samples_record);

	if (body->size < size)
		return false;
	out->kind = HWPMU_RECORD_LOST;
	memcpy(&out->count, body->bytes + size - sizeof(out->count), sizeof(out->count));
	return true;
}

static bool decode_throttle(const struct body *body, struct hwpmu_record *out)
{
	struct hwp_throttle_record throttle;

	if (!read_fixed(body, &throttle, sizeof(throttle)))
		return false;
	out->kind = body->header.type == HWP_REC_THROTTLE ? HWPMU_RECORD_THROTTLE
							  : HWPMU_RECORD_UNTHROTTLE;
	out->time = throttle.time;
	return true;
}

static void decode_trailer(const struct hwp_layout *layout, const hwp_word *end,
			   struct hwpmu_record *out)
{
	uint32_t task[2];

	if (layout->time_from_end)
		out->time = *(end - layout->time_from_end);
	if (layout->trailer_fields & HWPMU_FIELD_TID) {
		memcpy(task, end - layout->trailer_words, sizeof(task));
		out->pid = task[0];
		out->tid = task[1];
	}
}

bool hwp_decode_record(const struct hwp_layout *layout, const hwp_word *bytes,
		       struct hwpmu_record *out)
{
	struct body body = { .bytes = (const char *)bytes, .header = hwp_header_at(bytes) };
	size_t words = body.header.size / sizeof(*bytes);

	*out = (struct hwpmu_record){ .pid = UINT32_MAX, .tid = UINT32_MAX, .name = "" };
	if (words > layout->trailer_words) {
		body.size = (words - layout->trailer_words) * sizeof(*bytes);
		decode_trailer(layout, bytes + words, out);
	}
	switch (body.header.type) {
	case HWP_REC_MMAP:
	case HWP_REC_MMAP2:
		return decode_mapping(&body, out);
	case HWP_REC_COMM:
		return decode_name(&body, out);
	case HWP_REC_FORK:
	case HWP_REC_EXIT:
		return decode_task(&body, out);
	case HWP_REC_LOST:
	case HWP_REC_LOST_SAMPLES:
		return decode_loss(&body, out);
	case HWP_REC_THROTTLE:
	case HWP_REC_UNTHROTTLE:
		return decode_throttle(&body, out);
	case HWP_REC_SWITCH:
	case HWP_REC_SWITCH_CPU_WIDE:
		out->kind = HWPMU_RECORD_SWITCH;
		out->flags = body.header.misc & HWP_MISC_SWITCH_OUT ? HWPMU_RECORD_IS_OUT : 0;
		return body.size > 0;
	default:
		return true;
	}
}
