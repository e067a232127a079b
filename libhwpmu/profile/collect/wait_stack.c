/* A blocked thread's stack, as a sample like those that the kernel takes. */
#include "profile/collect/waits.h"
#include "stream/observe.h"
#include "symbol/unwind/frame.h"

#define REGS_ABI_64 2

static const struct hwp_processor *processor_of(const struct hwp_waits *waits)
{
	return hwp_processor_of(&(struct hwpmu_sample){ .origin = &waits->origin });
}

void hwp_wait_describe_origin(struct hwp_waits *waits)
{
	const struct hwp_processor *cpu;

	waits->origin = *hwpmu_stream_origin(waits->stream, 0);
	cpu = processor_of(waits);
	waits->origin.user_regs_mask =
		cpu ? HWP_BIT(cpu->perf_numbers[cpu->stack_pointer]) | HWP_BIT(cpu->perf_pc) : 0;
}

static struct hwpmu_sample sample_of(const struct hwp_waits *waits,
				     const struct hwp_watched_thread *thread, uint64_t pc,
				     uint64_t time)
{
	return (struct hwpmu_sample){
		.fields = HWPMU_FIELD_IP | HWPMU_FIELD_TID | HWPMU_FIELD_TIME | HWPMU_FIELD_PERIOD,
		.ip = pc,
		.pid = thread->pid,
		.tid = thread->tid,
		.time = time,
		.misc = HWPMU_MODE_USER,
		.origin = &waits->origin,
	};
}

static uint64_t hash_places(const struct hwp_sample_extras *extras)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < extras->frame_bytes;) {
		const struct hwp_packed_frame *frame =
			(const void *)((const char *)extras->frames + at);
		const struct hwp_runtime_place *place = (const void *)(frame + 1);

		hash = hwp_hash(hash + place->line + (frame->place_bytes << 32));
		at += hwp_packed_frame_bytes(frame->place_bytes);
	}
	return hash;
}

static bool is_at_users_line(const struct hwp_sample_extras *extras)
{
	const struct hwp_packed_frame *first = (const void *)extras->frames;

	return extras->frame_bytes &&
	       !(((const struct hwp_runtime_place *)(first + 1))->flags & HWPMU_FRAME_LIBRARY);
}

struct hwp_wait *hwp_wait_capture(struct hwp_waits *waits, const struct hwp_watched_thread *thread,
				  struct hwp_resting_place place, uint64_t now)
{
	struct hwpmu_sample sample = sample_of(waits, thread, place.pc, now);
	struct hwp_sample_extras extras = { .state = HWP_STATE_BLOCKED };
	ssize_t copied = 0;
	struct hwp_wait *wait;

	if (place.sp && waits->origin.user_regs_mask)
		copied = hwp_peek_memory((int)thread->tid, place.sp, waits->stack,
					 HWP_WAIT_STACK_BYTES);
	if (place.sp)
		hwp_runtime_ask(waits->runtime, &sample, HWP_HOLDS_STILL, &extras);
	else
		extras.label = "[no stack]";
	waits->lacks_stacks |= !place.sp;
	copied = HWP_MAX(copied, 0);
	wait = hwp_malloc(sizeof(*wait) + extras.frame_bytes + (size_t)copied);
	if (!wait)
		return NULL;
	*wait = (struct hwp_wait){ place,
				   now,
				   now,
				   0,
				   extras,
				   hash_places(&extras),
				   is_at_users_line(&extras),
				   (uint32_t)copied };
	if (extras.frame_bytes)
		wait->extras.frames = memcpy(wait->words, extras.frames, extras.frame_bytes);
	memcpy((char *)wait->words + extras.frame_bytes, waits->stack, (size_t)copied);
	return wait;
}

void hwp_wait_report(struct hwp_waits *waits, struct hwp_watched_thread *thread,
		     struct hwp_wait *wait)
{
	/* In perf's numbering the stack pointer comes first, on each machine that we unwind. */
	const uint64_t registers[] = { wait->place.sp, wait->place.pc };
	struct hwpmu_sample sample = sample_of(waits, thread, wait->place.pc, wait->seen_last);
	struct hwp_sample_extras extras = wait->extras;

	if (wait->stack_bytes) {
		sample.fields |= HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK;
		sample.user_regs = registers;
		sample.user_regs_count = HWP_LENGTH(registers);
		sample.user_regs_abi = REGS_ABI_64;
		sample.user_stack = (const uint8_t *)wait->words + extras.frame_bytes;
		sample.user_stack_size = wait->stack_bytes;
	}
	sample.period = wait->unreported_ns;
	extras.queued_ns = thread->queued_ns;
	wait->unreported_ns = thread->queued_ns = 0;
	/* The backlog keeps a failure, and reports it. */
	(void)hwp_backlog_add_sample(waits->backlog, &sample, &extras, false);
}
