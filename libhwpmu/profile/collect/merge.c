/* Making one stack, in call order, of the native frames and those of a runtime. */
#include <hwpmu/runtime.h>

#include "profile/collect/collector.h"

/* A program's entry point and its main(), which are no part of the interpreter's library. */
#define STARTING_FRAMES 2

struct merge {
	struct hwp_collector *collector;
	const struct hwp_stack *native;
	const char *next, *end; /* of the packed frames */
	uint32_t interpreter; /* its module; HWP_NO_ID if nothing is folded */
	uint32_t depth;
	bool has_line, has_own_line, is_full, failed;
};

static uint32_t site_of_place(struct hwp_collector *collector, const void *place, size_t size)
{
	uint32_t id = hwp_intern_add(&collector->runtime_places, place, size);

	return id == HWP_NO_ID ? id : hwp_collector_site(collector, HWP_RUNTIME_LOCATION | id);
}

uint32_t hwp_collector_label_site(struct hwp_collector *collector, const char *label)
{
	uint32_t words[16] = { 0 };
	struct hwp_runtime_place *place = (struct hwp_runtime_place *)words;

	place->flags = HWPMU_FRAME_LIBRARY;
	memcpy(place->texts, label, strlen(label) + 1);
	return site_of_place(collector, place, sizeof(*place) + strlen(label) + 2);
}

static void push(struct merge *merge, uint32_t site)
{
	merge->failed |= site == HWP_NO_ID;
	merge->is_full |= merge->depth == HWP_MAX_STACK;
	if (!merge->is_full)
		merge->collector->stack.sites[merge->depth++] = site;
}

static void push_native(struct merge *merge, uint32_t index)
{
	push(merge, hwp_collector_site(merge->collector, merge->native->locations[index]));
}

static const struct hwp_packed_frame *next_frame(const struct merge *merge)
{
	return merge->next < merge->end ? (const struct hwp_packed_frame *)merge->next : NULL;
}

/* Those whose anchors lie below an address. */
static void push_runtime_frames(struct merge *merge, uint64_t below)
{
	const struct hwp_packed_frame *frame;

	while ((frame = next_frame(merge)) && frame->anchor < below) {
		const struct hwp_runtime_place *place = (const void *)(frame + 1);
		uint32_t site = site_of_place(merge->collector, place, frame->place_bytes);
		bool is_own = !(place->flags & HWPMU_FRAME_LIBRARY);

		if (!merge->has_line || (is_own && !merge->has_own_line))
			merge->collector->accessing_site = site;
		merge->has_line = true;
		merge->has_own_line |= is_own;
		push(merge, site);
		merge->next += hwp_packed_frame_bytes(frame->place_bytes);
	}
}

/* Calls that began after the sample would pass for callees of the sampled instruction. */
static void skip_later_calls(struct merge *merge)
{
	const struct hwp_stack *native = merge->native;
	const struct hwp_packed_frame *frame;

	while (native->pointer_count && (frame = next_frame(merge)) && frame->anchor &&
	       frame->anchor < native->stack_pointers[0])
		merge->next += hwp_packed_frame_bytes(frame->place_bytes);
}

/* Where a native frame ends, which is where its caller's begins; 0 if that is not known. */
static uint64_t end_of_frame(const struct hwp_stack *native, uint32_t index)
{
	uint32_t callers = native->count - index - 1;

	return callers && callers <= native->pointer_count
		       ? native->stack_pointers[native->pointer_count - callers]
		       : 0;
}

static const struct hwpmu_module *module_at(const struct merge *merge, uint32_t index)
{
	return hwp_symbols_module(merge->collector->symbols, merge->native->locations[index]);
}

static bool is_interpreter(const struct merge *merge, uint32_t index)
{
	return hwp_location_module(merge->native->locations[index]) == merge->interpreter;
}

/* Whether the frames from here on only start the thread or the program. */
static bool only_starts(const struct merge *merge, uint32_t index)
{
	unsigned others = 0;

	for (; index < merge->native->count; index++)
		others += !is_interpreter(merge, index) &&
			  !hwp_is_system_library(module_at(merge, index)->name);
	return others <= STARTING_FRAMES;
}

/* Goes on until the runtime's frames are all placed, or none can be; returns the next index. */
static uint32_t interleave(struct merge *merge)
{
	bool folds = merge->interpreter != HWP_NO_ID;
	uint32_t index = 0;

	for (; index < merge->native->count && next_frame(merge); index++) {
		uint32_t kind = module_at(merge, index)->kind;
		uint64_t end = next_frame(merge)->anchor ? end_of_frame(merge->native, index) : 0;
		bool is_folded = is_interpreter(merge, index);

		if (end && (is_folded || (!folds && kind != HWPMU_MODULE_KERNEL)))
			push_runtime_frames(merge, end);
		if (!is_folded)
			push_native(merge, index);
		if (!end && (is_folded || kind == HWPMU_MODULE_JIT))
			return index;
	}
	return index;
}

/* Returns whether the stack then lacks its outer frames. */
static bool finish(struct merge *merge, uint32_t index)
{
	const struct hwp_stack *native = merge->native;
	bool folds = merge->interpreter != HWP_NO_ID, is_cut = native->flags & HWPMU_STACK_CUT;

	if (next_frame(merge)) {
		if (is_cut && index == native->count)
			push(merge, hwp_collector_label_site(merge->collector, HWP_CUT_STACK));
		push_runtime_frames(merge, UINT64_MAX);
		return false;
	}
	if (folds && only_starts(merge, index))
		return false;
	for (; index < native->count; index++)
		if (!is_interpreter(merge, index))
			push_native(merge, index);
	return is_cut;
}

int hwp_collector_merge(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			const struct hwp_stack *native, const struct hwp_sample_extras *extras,
			struct hwpmu_error *err)
{
	const char *frames = (const char *)extras->frames;
	struct merge merge = { collector, native, frames, frames + extras->frame_bytes, HWP_NO_ID };
	bool is_cut;

	if (extras->label) {
		push(&merge, collector->stack.sampled);
		push_runtime_frames(&merge, UINT64_MAX);
		collector->is_cut = merge.is_full || (extras->frame_flags & HWPMU_FRAMES_CUT);
		return merge.failed ? hwp_fail_memory(err) : (int)merge.depth;
	}
	if (extras->interpreter) {
		uint64_t location;
		int rc = hwp_symbols_locate(collector->symbols, sample, extras->interpreter,
					    &location, err);

		if (rc < 0)
			return rc;
		if (hwp_symbols_module(collector->symbols, location)->kind == HWPMU_MODULE_FILE)
			merge.interpreter = hwp_location_module(location);
	}
	if (extras->frame_flags & HWPMU_FRAMES_APPROXIMATE)
		skip_later_calls(&merge);
	if (!next_frame(&merge))
		return 0;
	is_cut = finish(&merge, interleave(&merge));
	/* A native instruction is sure, and a line that was read later is not. */
	if ((extras->frame_flags & HWPMU_FRAMES_APPROXIMATE) && !is_interpreter(&merge, 0) &&
	    module_at(&merge, 0)->kind != HWPMU_MODULE_KERNEL &&
	    !hwp_is_system_library(module_at(&merge, 0)->name))
		collector->accessing_site = collector->stack.sampled;
	collector->is_cut = is_cut || merge.is_full || (extras->frame_flags & HWPMU_FRAMES_CUT);
	return merge.failed ? hwp_fail_memory(err) : (int)merge.depth;
}
