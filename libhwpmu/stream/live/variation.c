/*
 * With one period, tasks that all do the same are sampled at the same steps, and others never. A
 * new task takes the period that holds at its birth, so that is varied over a range of one to four.
 * The timers that we hold change too, but the kernel goes on giving an old period in their samples.
 */
#include "stream/live/state.h"

#define VARIATION_NS (20 * UINT64_C(1000000))
#define SURE_VARIATIONS 10
#define USUAL_PERIOD_NS (HWP_NANOSECONDS / HWP_DEFAULT_FREQUENCY)
#define FIRST_PERIOD_NS (USUAL_PERIOD_NS / HWP_FASTER_BY)
#define LONGEST_PERIOD_NS 560000

/* With short ones as frequent as here, all moments after a task's first are about as likely. */
static uint64_t period_after(uint64_t variations)
{
	/* Multiples of the golden ratio spread evenly, however few are taken. */
	double step = 1 + (double)(uint16_t)(variations * 40503) / (UINT16_MAX + 1);

	return variations ? (uint64_t)(LONGEST_PERIOD_NS / (step * step)) : FIRST_PERIOD_NS;
}

/* The kernel ignores a new period once a swap (see spawners.c) has ended the event that we hold. */
static int tell_of_fixed_period(struct hwp_live *live, struct hwpmu_error *err)
{
	if (live->told_of_fixed_period || live->variations < SURE_VARIATIONS ||
	    live->was_variation_inherited)
		return 0;
	live->told_of_fixed_period = true;
	return hwp_stream_add_note(
		live->stream, 0, err,
		"short tasks were sampled every 0.25 ms from their start; if they all do "
		"the same, a shorter step may be shown as its neighbour");
}

int hwp_live_vary_period(struct hwp_live *live, struct hwpmu_error *err)
{
	const struct hwp_live_event *faster = live->events[0].faster;
	uint64_t now = hwp_sys_now() - (uint64_t)live->clock_offset, period;

	if (!hwp_attr_is_clock(&faster->attr) || now - live->varied_at < VARIATION_NS)
		return 0;
	live->varied_at = now;
	period = period_after(++live->variations);
	for (size_t i = 0; i < live->attachments.count; i++)
		hwp_sys_ioctl(
			hwp_held_fd(
				&live->attachments.items[i]->channels[faster - live->events].held),
			HWP_IOC_PERIOD, (uintptr_t)&period);
	return tell_of_fixed_period(live, err);
}

static size_t place_of_period(const struct hwp_layout *layout)
{
	return layout->head_bytes / sizeof(hwp_word) - 1;
}

/* A pass reads all that came before it, so a sample is older than one variation at most. */
uint64_t hwp_live_varied_period(struct hwp_live *live, const struct hwp_ring *ring,
				uint64_t position)
{
	const struct hwp_layout *layout = &live->events[0].origin->layout;
	size_t period_at = place_of_period(layout);
	size_t stream_id_at = period_at - (layout->fields & HWPMU_FIELD_CPU ? 2 : 1);
	uint64_t given = hwp_ring_word(ring, position, period_at);
	bool is_inherited = hwp_ring_word(ring, position, stream_id_at) !=
			    hwp_ring_word(ring, position, layout->id_at);
	bool is_earlier = hwp_ring_word(ring, position, layout->time_at) < live->varied_at;

	live->was_variation_inherited |= is_inherited && given % FIRST_PERIOD_NS;
	return is_inherited || given > LONGEST_PERIOD_NS
		       ? given
		       : period_after(live->variations - is_earlier);
}

void hwp_live_mend_period(struct hwp_live *live, const struct hwp_ring *ring, struct hwp_span *span)
{
	const struct hwp_layout *layout = &span->origin->layout;
	struct hwp_header header = hwp_header_at(span->bytes);
	uint64_t period;

	span->size = header.size;
	if (header.type != HWP_REC_SAMPLE || header.size < layout->head_bytes)
		return;
	period = hwp_live_varied_period(live, ring, ring->tail);
	if (period == hwp_ring_word(ring, ring->tail, place_of_period(layout)))
		return;
	/* A ring can't be written to. A record that wrapped is in `spare` already. */
	span->bytes = memmove(live->spare, span->bytes, header.size);
	live->spare[place_of_period(layout)] = period;
}
