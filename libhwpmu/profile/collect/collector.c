#include "profile/collect/collector.h"

#include <hwpmu/runtime.h>

void hwp_collector_init(struct hwp_collector *collector)
{
	hwp_regions_init(&collector->regions);
	hwp_tally_init(&collector->tally);
}

static void forget_samples(struct hwp_collector *collector)
{
	hwp_tally_clear(&collector->tally);
	hwp_map_free(&collector->site_of_location);
	collector->site_of_location = (struct hwp_map){ 0 };
	HWP_ARRAY_FREE(&collector->locations);
	hwp_intern_clear(&collector->runtime_places);
	memset(collector->known_places, 0, sizeof(collector->known_places));
	hwp_sharing_clear(&collector->sharing);
	hwp_repeats_clear(&collector->repeats);
	collector->first_time = collector->last_time = 0;
}

void hwp_collector_reset(struct hwp_collector *collector, uint64_t time)
{
	forget_samples(collector);
	hwp_regions_reset(&collector->regions, time);
	hwp_threads_sweep(&collector->threads);
	collector->tasks_after_merge = 0;
	collector->task_epoch++;
}

void hwp_collector_free(struct hwp_collector *collector)
{
	forget_samples(collector);
	hwp_regions_free(&collector->regions);
	hwp_threads_free(&collector->threads);
	HWP_ARRAY_FREE(&collector->source.roles);
	hwpmu_symbols_close(collector->symbols);
	hwpmu_objects_close(collector->objects);
}

static HWP_NOINLINE uint32_t add_site(struct hwp_collector *collector, uint64_t location)
{
	size_t site = collector->locations.count;

	if (site >= INT32_MAX || !HWP_RESERVE(&collector->locations, site + 1) ||
	    !hwp_map_set(&collector->site_of_location, location, site))
		return HWP_NO_ID;
	collector->locations.items[collector->locations.count++] = location;
	return (uint32_t)site;
}

uint32_t hwp_collector_site(struct hwp_collector *collector, uint64_t location)
{
	const uint64_t *site = hwp_map_find(&collector->site_of_location, location);

	return site ? (uint32_t)*site : add_site(collector, location);
}

static int take_native_stack(struct hwp_collector *collector, const struct hwp_stack *stack,
			     struct hwpmu_error *err)
{
	uint32_t depth = HWP_MIN(stack->count, collector->is_flat ? 1 : HWP_MAX_STACK);

	collector->is_cut = (stack->flags & HWPMU_STACK_CUT) || depth < stack->count;
	collector->stack.sites[0] = collector->stack.sampled;
	for (uint32_t i = 1; i < depth; i++) {
		collector->stack.sites[i] = hwp_collector_site(collector, stack->locations[i]);
		if (collector->stack.sites[i] == HWP_NO_ID)
			return hwp_fail_memory(err);
	}
	return (int)depth;
}

/* Fills in the sites of the collector's stack, and returns its depth: at least one. */
static int locate_stack(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			const struct hwp_sample_extras *extras, struct hwpmu_error *err)
{
	bool has_ip = sample->fields & HWPMU_FIELD_IP;
	struct hwp_stack stack = { 0 };
	uint64_t leaf;
	int rc = 0;

	if (!collector->is_flat || !has_ip)
		rc = hwp_symbols_locate_stack(collector->symbols, sample, &stack, err);
	if (rc == 0 && !stack.count) {
		rc = hwp_symbols_locate(collector->symbols, sample, has_ip ? sample->ip : 0, &leaf,
					err);
		stack = (struct hwp_stack){ .locations = &leaf, .count = 1 };
	}
	if (rc < 0)
		return rc;
	collector->stack.sampled = extras->label
					   ? hwp_collector_label_site(collector, extras->label)
					   : hwp_collector_site(collector, stack.locations[0]);
	collector->accessing_site = collector->stack.sampled;
	if (collector->stack.sampled == HWP_NO_ID)
		return hwp_fail_memory(err);
	if (extras->frame_bytes)
		rc = hwp_collector_merge(collector, sample, &stack, extras, err);
	if (rc == 0)
		rc = take_native_stack(collector, &stack, err);
	collector->is_cut &= !collector->is_flat;
	return collector->is_flat ? HWP_MIN(rc, 1) : rc;
}

static uint32_t region_of(struct hwp_collector *collector, const struct hwpmu_sample *sample)
{
	if (~sample->fields & (HWPMU_FIELD_TID | HWPMU_FIELD_TIME))
		return HWP_REGION_NONE;
	return hwp_regions_at(&collector->regions, sample->pid, sample->tid, sample->time);
}

HWP_INLINE void count_sample(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint64_t period)
{
	struct hwp_tally *tally = &collector->tally;

	if (!tally->summary.samples++)
		tally->first_period = period;
	tally->periods_vary |=
		period != tally->first_period || (collector->stack.traits & HWP_STATE_MASK);
	if (!(collector->stack.traits & HWP_STATE_MASK))
		tally->squared_periods += (double)period * (double)period;
	tally->exact_samples += !!(sample->misc & HWPMU_MISC_EXACT_IP);
	tally->summary.events += period;
	tally->summary.cut_stacks += collector->is_cut;
	if (sample->fields & HWPMU_FIELD_TIME) {
		if (!collector->first_time || sample->time < collector->first_time)
			collector->first_time = sample->time;
		collector->last_time = HWP_MAX(collector->last_time, sample->time);
	}
}

static uint32_t find_stack(struct hwp_collector *collector, size_t depth)
{
	return hwp_intern_add(&collector->tally.stacks, &collector->stack,
			      hwp_stack_key_size(depth));
}

/* False when out of memory, as when the stack is HWP_NO_ID. */
HWP_INLINE bool add_to_stack(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint32_t stack, const struct hwp_stack_sums *more)
{
	struct hwp_intern *stacks = &collector->tally.stacks;
	struct hwp_stack_sums *of_task =
		stack == HWP_NO_ID ? NULL : hwp_collector_task_sums(collector, sample, stack);

	if (!of_task)
		return false;
	hwp_stack_sums_add(hwp_intern_value(stacks, stack), more);
	hwp_stack_sums_add(of_task, more);
	return true;
}

static bool add_time_in_queue(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			      size_t depth, uint64_t time)
{
	collector->stack.traits =
		(collector->stack.traits & ~(uint32_t)HWP_STATE_MASK) | HWP_STATE_QUEUED;
	if (!add_to_stack(collector, sample, find_stack(collector, depth),
			  &(struct hwp_stack_sums){ .events = time }))
		return false;
	collector->tally.summary.events += time;
	collector->tally.periods_vary = true;
	return true;
}

bool hwp_collector_begin_sample(struct hwp_collector *collector, const struct hwpmu_sample *sample)
{
	const struct hwp_source *source = &collector->source;
	bool is_left_out = sample->origin->index >= source->roles.count ||
			   source->roles.items[sample->origin->index] == HWP_EVENT_LEFT_OUT;

	collector->depth = 0;
	collector->has_accessed = false;
	collector->tally.summary.other_samples += is_left_out;
	return !is_left_out;
}

/* `stack_id` is HWP_NO_ID for the stack that the collector holds. */
HWP_INLINE int count(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		     uint32_t stack_id, const struct hwp_sample_extras *extras,
		     struct hwpmu_error *err)
{
	struct hwp_stack_sums one = { .samples = 1, .events = hwp_period_of(sample) };
	int rc = 0;

	collector->stack.traits =
		extras->state | (collector->is_cut ? HWP_TRAIT_CUT : 0) |
		(extras->frame_flags & HWPMU_FRAMES_APPROXIMATE ? HWP_TRAIT_APPROXIMATE : 0);
	if (sample->fields & HWPMU_FIELD_RAW)
		rc = hwp_collector_add_raw(collector, sample, one.events, &one.latency, err);
	else if (sample->fields & (HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC))
		rc = hwp_collector_add_access(collector, sample, one.events, &one.latency, err);
	collector->stack_id =
		stack_id == HWP_NO_ID ? find_stack(collector, collector->depth) : stack_id;
	if (!add_to_stack(collector, sample, collector->stack_id, &one))
		return hwp_fail_memory(err);
	count_sample(collector, sample, one.events);
	collector->tally.placed_events += extras->was_unsampled ? one.events : 0;
	if (extras->queued_ns &&
	    !add_time_in_queue(collector, sample, collector->depth, extras->queued_ns))
		return hwp_fail_memory(err);
	if (rc == 0 && (sample->fields & HWPMU_FIELD_BRANCHES))
		rc = hwp_collector_add_branches(collector, sample, err);
	return rc;
}

int hwp_collector_count(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			const struct hwp_sample_extras *extras, struct hwpmu_error *err)
{
	return count(collector, sample, HWP_NO_ID, extras, err);
}

int hwp_collector_count_again(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			      uint32_t stack_id, struct hwpmu_error *err)
{
	collector->has_accessed = false;
	return count(collector, sample, stack_id, &(struct hwp_sample_extras){ 0 }, err);
}

int hwp_collector_count_at(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			   uint64_t location, struct hwpmu_error *err)
{
	uint32_t site = hwp_collector_site(collector, location);

	if (site == HWP_NO_ID)
		return hwp_fail_memory(err);
	collector->accessing_site = collector->stack.sampled = collector->stack.sites[0] = site;
	collector->depth = 1;
	collector->is_cut = false;
	return hwp_collector_count_again(collector, sample, HWP_NO_ID, err);
}

int hwp_collector_add(struct hwp_collector *collector, const struct hwpmu_sample *sample,
		      const struct hwp_sample_extras *extras, struct hwpmu_error *err)
{
	int depth;

	if (!hwp_collector_begin_sample(collector, sample))
		return 0;
	collector->stack.region = region_of(collector, sample);
	depth = locate_stack(collector, sample, extras, err);
	if (depth < 0)
		return depth;
	collector->depth = (uint32_t)depth;
	return hwp_collector_count(collector, sample, extras, err);
}

int hwp_collector_record(struct hwp_collector *collector, const struct hwpmu_record *record,
			 struct hwpmu_error *err)
{
	if (record->kind == HWPMU_RECORD_EXIT)
		hwp_regions_thread_exited(&collector->regions, record->tid, record->time);
	collector->task_epoch++;
	return hwp_threads_record(&collector->threads, record) ? 0 : hwp_fail_memory(err);
}
