#include "profile/collect/runtime.h"

#include "core/text.h"

#define MOST_TEXT_BYTES 4096
#define MOST_NOTES 16
#define CHASING_NS (250 * UINT64_C(1000000))
#define NOTEWORTHY_PERCENT 3

bool hwp_runtime_init(struct hwp_asked_runtime *runtime, const struct hwpmu_runtime *given,
		      struct hwp_regions *regions, const struct hwpmu_context *ctx)
{
	if (!given)
		return true;
	runtime->frames = hwp_malloc(HWP_MAX_STACK * sizeof(*runtime->frames));
	runtime->packed = hwp_malloc(HWP_MAX_FRAME_BYTES);
	if (!runtime->frames || !runtime->packed)
		return false;
	runtime->given = *given;
	runtime->regions = regions;
	runtime->late_reads.ctx = ctx;
	hwp_copy_string(runtime->name, sizeof(runtime->name), given->name);
	return true;
}

void hwp_runtime_free(struct hwp_asked_runtime *runtime)
{
	hwp_free(runtime->frames);
	hwp_free(runtime->packed);
	hwp_late_reads_clear(&runtime->late_reads);
	hwp_intern_clear(&runtime->notes);
}

static char *put_text(char *to, const char *text, size_t length)
{
	memcpy(to, text, length);
	to[length] = '\0';
	return to + length + 1;
}

/* Returns the bytes that it took; 0 if there is no room. */
static size_t pack(const struct hwpmu_frame *frame, void *to, size_t room)
{
	const char *function = frame->function ? frame->function : "";
	const char *file = frame->file ? frame->file : "";
	size_t function_length = strnlen(function, MOST_TEXT_BYTES);
	size_t file_length = strnlen(file, MOST_TEXT_BYTES);
	struct hwp_packed_frame *packed = to;
	struct hwp_runtime_place *place = (struct hwp_runtime_place *)(packed + 1);
	size_t place_bytes = sizeof(*place) + function_length + file_length + 2;

	if (hwp_packed_frame_bytes(place_bytes) > room)
		return 0;
	*packed = (struct hwp_packed_frame){ frame->anchor, place_bytes };
	place->line = frame->line;
	place->flags = frame->flags & HWPMU_FRAME_LIBRARY;
	put_text(put_text(place->texts, function, function_length), file, file_length);
	return hwp_packed_frame_bytes(place_bytes);
}

static void pack_answer(struct hwp_asked_runtime *runtime, const struct hwpmu_frames *answer,
			struct hwp_sample_extras *extras)
{
	uint32_t count = 0;

	extras->frames = runtime->packed;
	extras->interpreter = answer->interpreter;
	for (size_t bytes = 1; bytes && count < HWP_MIN(answer->count, HWP_MAX_STACK);
	     count += !!bytes) {
		bytes = pack(&runtime->frames[count], (char *)runtime->packed + extras->frame_bytes,
			     HWP_MAX_FRAME_BYTES - extras->frame_bytes);
		extras->frame_bytes += bytes;
	}
	extras->frame_flags =
		count < answer->count ? HWPMU_FRAMES_CUT : answer->flags & HWPMU_FRAMES_CUT;
}

/*
 * A thread whose signal has not come yet is still in the kernel, or has lost its CPU to us, so it
 * is where it was. If that happens twice in a row, it rather blocks the signal.
 */
static bool is_approximate(struct hwp_asked_runtime *runtime, const struct hwpmu_sample *sample,
			   enum hwp_stillness stillness, bool was_read_late)
{
	uint32_t *unanswered = &runtime->unanswered[sample->tid % HWP_LENGTH(runtime->unanswered)];
	bool was_unanswered = *unanswered == sample->tid;

	if (stillness != HWP_WAS_SIGNALLED)
		return was_read_late && stillness == HWP_MAY_HAVE_MOVED;
	if (was_read_late && (sample->misc & HWPMU_MISC_MODE) == HWPMU_MODE_KERNEL)
		return false;
	*unanswered = was_read_late ? sample->tid : 0;
	return was_read_late && was_unanswered;
}

/* Without the memory, the next sample brings the note again. */
static void keep_note(struct hwp_asked_runtime *runtime, const char *note)
{
	if (note && hwp_intern_count(&runtime->notes) < MOST_NOTES)
		(void)hwp_intern_string(&runtime->notes, note);
}

/* Returns whether the answer stands for the sample; if not, the thread's last one that did. */
static bool take_frames(struct hwp_asked_runtime *runtime, const struct hwpmu_sample *sample,
			enum hwp_stillness stillness, const struct hwpmu_frames *answer,
			struct hwp_sample_extras *extras)
{
	bool was_read_late = answer->flags & HWPMU_FRAMES_APPROXIMATE;
	bool has_frames = answer->count;
	enum hwp_late_verdict verdict;

	/* A task's regions outlast the call that it makes to stop or read the profile. */
	if (stillness == HWP_HAS_MOVED && was_read_late) {
		runtime->late_answers += has_frames;
		return true;
	}
	pack_answer(runtime, answer, extras);
	if (!is_approximate(runtime, sample, stillness, was_read_late)) {
		runtime->answers += has_frames;
		return true;
	}
	runtime->approximate_at = sample->time;
	extras->frame_flags |= HWPMU_FRAMES_APPROXIMATE;
	verdict = hwp_late_reads_judge(&runtime->late_reads, sample, extras);
	if (verdict == HWP_LATE_USELESS) {
		*extras = (struct hwp_sample_extras){ 0 };
		runtime->late_answers += has_frames;
	} else {
		runtime->answers += has_frames;
		runtime->approximate_answers += has_frames;
	}
	return verdict == HWP_LATE_STANDS;
}

void hwp_runtime_ask(struct hwp_asked_runtime *runtime, const struct hwpmu_sample *sample,
		     enum hwp_stillness stillness, struct hwp_sample_extras *extras)
{
	struct hwpmu_frames answer = { runtime->frames, HWP_MAX_STACK };
	struct hwpmu_error why;

	if (!runtime->given.frames)
		return;
	if (stillness != HWP_HOLDS_STILL)
		hwp_late_reads_prepare(&runtime->late_reads, sample);
	runtime->given.frames(sample, &answer, runtime->given.user);
	keep_note(runtime, answer.note);
	if ((answer.count || answer.regions) &&
	    take_frames(runtime, sample, stillness, &answer, extras) && answer.regions &&
	    sample->pid == runtime->regions->pid &&
	    hwp_regions_place(runtime->regions, sample->tid, sample->time, answer.regions,
			      answer.region_count, &why) < 0)
		keep_note(runtime, why.message);
}

bool hwp_runtime_ask_kernel_time(struct hwp_asked_runtime *runtime, struct hwpmu_sample *sample,
				 struct hwp_sample_extras *extras)
{
	struct hwpmu_frames answer = { runtime->frames, HWP_MAX_STACK };

	if (!runtime->given.kernel_time ||
	    !runtime->given.kernel_time(sample, &answer, runtime->given.user))
		return false;
	*extras = (struct hwp_sample_extras){ .label = "[kernel]", .was_unsampled = true };
	pack_answer(runtime, &answer, extras);
	return true;
}

bool hwp_runtime_is_chasing(const struct hwp_asked_runtime *runtime, uint64_t now)
{
	return runtime->approximate_at && now < runtime->approximate_at + CHASING_NS;
}

static bool note_late_answers(const struct hwp_asked_runtime *runtime, struct hwp_report *report)
{
	uint64_t late = runtime->late_answers;
	double percent = 100 * hwp_share(late, late + runtime->answers);
	char *note;
	bool ok;

	if (percent < NOTEWORTHY_PERCENT)
		return true;
	note = hwp_format(
		"%d%% of the stacks lack their %s frames, since the thread had gone on to "
		"wait, or to stop or read the profile, before they could be read; profile for "
		"longer",
		(int)(percent + 0.5), runtime->name);
	ok = note && hwp_report_add_note(report, note);
	hwp_free(note);
	return ok;
}

bool hwp_runtime_add_notes(const struct hwp_asked_runtime *runtime, const char *why_late,
			   struct hwp_report *report)
{
	double percent = 100 * hwp_share(runtime->approximate_answers, runtime->answers);
	char *note;
	bool ok = note_late_answers(runtime, report);

	for (uint32_t id = 0; ok && id < hwp_intern_count(&runtime->notes); id++)
		ok = hwp_report_add_note(report, hwp_intern_key(&runtime->notes, id));
	if (!ok || percent < NOTEWORTHY_PERCENT)
		return ok;
	note = hwp_format("%d%% of the stacks with %s frames are approximate: those were read a "
			  "moment after the sample%s%s",
			  (int)(percent + 0.5), runtime->name, why_late ? ", since " : "",
			  why_late ? why_late : "");
	ok = note && hwp_report_add_note(report, note);
	hwp_free(note);
	return ok;
}
