#include "profile/record/recorder.h"

#include <hwpmu/runtime.h>

#include "core/protobuf.h"
#include "profile/record/places.h"
#include "profile/record/schema.h"
#include "symbol/resolve/recorded.h"

struct hwp_recorder {
	struct hwp_collector *collector;
	struct hwp_transcript *transcript;
	struct hwp_places places;
	struct hwp_text message, part, aux;
	struct hwpmu_error failure; /* if its code is set */
	atomic_bool has_failed; /* so `failure` changes no more */
	bool has_begun; /* false while the target's exec is awaited, which may never come */
	uint32_t flags;
	uint64_t began_ns, other_samples;

	pthread_mutex_t lock; /* for the next two */
	struct hwp_account totals;
	bool has_new_totals;

	struct hwp_address_cache addresses;
	uint32_t chain_length;
	uint64_t chain[2 * (HWP_MAX_STACK + 1)]; /* any frame may need a marker */
};

static void put_label(struct hwp_recorder *recorder, enum hwp_label label, uint64_t value)
{
	if (!value)
		return;
	hwp_put_number(&recorder->part, LABEL_KEY, 1 + label);
	hwp_put_number(&recorder->part, label < HWP_LABEL_REGION ? LABEL_NUMBER : LABEL_STRING,
		       value);
	hwp_put_bytes(&recorder->message, SAMPLE_LABEL, &recorder->part);
}

static void put_text(struct hwp_recorder *recorder, enum hwp_label label, const char *text)
{
	put_label(recorder, label, hwp_places_string(&recorder->places, text));
}

/* Ends a message that may have notes already. */
static void tell_totals(struct hwp_recorder *recorder, bool is_finished)
{
	struct hwp_account *totals = &recorder->totals;

	if (!recorder->began_ns)
		recorder->began_ns = recorder->collector->tally.began_ns;
	put_label(recorder, HWP_LABEL_FINISHED, is_finished);
	put_label(recorder, HWP_LABEL_FLAGS, recorder->flags);
	put_label(recorder, HWP_LABEL_BEGAN, recorder->began_ns);
	put_label(recorder, HWP_LABEL_OTHER_SAMPLES, recorder->other_samples);
	pthread_mutex_lock(&recorder->lock);
	put_label(recorder, HWP_LABEL_MAY_LOSE_MORE, totals->may_lose_more);
	put_label(recorder, HWP_LABEL_LACKS_KERNEL, totals->lacks_kernel);
	for (unsigned label = 0; label < HWP_LABELS; label++)
		if (hwp_total_of(&totals->now, label))
			put_label(recorder, label, *hwp_total_of(&totals->now, label));
	recorder->has_new_totals = false;
	pthread_mutex_unlock(&recorder->lock);
	hwp_put_bytes(&recorder->places.annex, PROFILE_SAMPLE, &recorder->message);
	hwp_transcript_add_annex(recorder->transcript, &recorder->places.annex);
}

static int tell_kernel(struct hwp_recorder *recorder, struct hwpmu_stream *stream,
		       struct hwpmu_error *err)
{
	struct hwpmu_record mapping;
	int rc = recorder->collector->source.flags & HWPMU_SUMMARY_USER_ONLY
			 ? 0
			 : hwp_kernel_mapping(hwp_stream_context(stream), &mapping);

	if (rc <= 0)
		return hwp_symbols_explain(rc, err);
	hwp_transcript_add_record(recorder->transcript, &mapping);
	if (mapping.build_id_size)
		hwp_transcript_add_build_id(recorder->transcript, "[kernel.kallsyms]",
					    mapping.build_id, mapping.build_id_size);
	return 0;
}

int hwp_recorder_open(struct hwpmu_stream *stream, struct hwp_collector *collector, uint32_t flags,
		      const char *path, struct hwp_recorder **out, struct hwpmu_error *err)
{
	struct hwp_recorder *recorder = hwp_calloc(1, sizeof(*recorder));
	const char *note;
	int rc;

	*out = recorder;
	if (!recorder)
		return hwp_fail_memory(err);
	recorder->collector = collector;
	recorder->flags = flags;
	recorder->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	recorder->has_begun = !hwp_stream_starts_at_exec(stream);
	rc = hwp_transcript_open(stream, collector->source.roles.items,
				 flags & HWPMU_SUMMARY_WALL ? "wall-clock" : NULL, path,
				 &recorder->transcript, err);
	if (rc < 0)
		return rc;
	hwp_places_init(&recorder->places, collector, recorder->transcript);
	for (unsigned label = 0; label < HWP_LABELS; label++)
		hwp_places_string(&recorder->places, hwp_label_key(label));
	for (size_t i = 0; (note = hwpmu_stream_note(stream, i)); i++)
		put_text(recorder, HWP_LABEL_NOTE, note);
	tell_totals(recorder, false);
	return tell_kernel(recorder, stream, err);
}

void hwp_recorder_close(struct hwp_recorder *recorder, bool is_inherited)
{
	if (!recorder)
		return;
	hwp_transcript_close(recorder->transcript, is_inherited);
	hwp_places_free(&recorder->places);
	hwp_text_free(&recorder->message);
	hwp_text_free(&recorder->part);
	hwp_text_free(&recorder->aux);
	hwp_free(recorder);
}

static uint64_t location_at(const struct hwp_recorder *recorder, uint32_t site)
{
	return recorder->collector->locations.items[site];
}

static uint64_t id_of_site(struct hwp_recorder *recorder, uint32_t site)
{
	return hwp_places_id(&recorder->places, location_at(recorder, site));
}

static void put_stack(struct hwp_recorder *recorder)
{
	const struct hwp_collector *collector = recorder->collector;
	const struct hwp_stack_key *stack = &collector->stack;

	for (uint32_t i = 0; i < collector->depth; i++)
		hwp_put_varint(&recorder->part, id_of_site(recorder, stack->sites[i]));
	hwp_put_bytes(&recorder->message, SAMPLE_LOCATIONS, &recorder->part);
	if (stack->sampled != stack->sites[0])
		put_label(recorder, HWP_LABEL_INSTRUCTION, id_of_site(recorder, stack->sampled));
	put_label(recorder, HWP_LABEL_CUT, collector->is_cut);
}

static void put_region(const char *name, void *recorder)
{
	put_text(recorder, HWP_LABEL_REGION, name);
}

static void put_access(struct hwp_recorder *recorder)
{
	const struct hwp_collector *collector = recorder->collector;
	const struct hwp_intern *names = &collector->tally.data_names;
	const struct hwp_data_place *place = &collector->accessed;
	const struct hwp_object_key *object;

	if (collector->accessing_site != collector->stack.sampled)
		put_label(recorder, HWP_LABEL_ACCESSOR,
			  id_of_site(recorder, collector->accessing_site));
	if (!collector->has_accessed)
		return;
	put_label(recorder, HWP_LABEL_HAS_DATA, true);
	put_label(recorder, HWP_LABEL_DATA_SPACE, place->space);
	put_label(recorder, HWP_LABEL_DATA_POSITION, place->position);
	put_label(recorder, HWP_LABEL_ACCESS_WIDTH, collector->accessed_width);
	if (place->object == HWP_NO_ID)
		return;
	object = hwp_intern_key(&collector->tally.objects, place->object);
	put_text(recorder, HWP_LABEL_OBJECT, hwp_intern_key(names, object->name));
	put_text(recorder, HWP_LABEL_OBJECT_MODULE, hwp_intern_key(names, object->module));
	put_label(recorder, HWP_LABEL_OBJECT_ADDRESS, object->address);
	put_text(recorder, HWP_LABEL_FIELD, hwp_intern_key(names, place->field));
	hwp_data_place_print_path(&collector->tally, place, &recorder->part);
	hwp_put_bytes(&recorder->message, SAMPLE_DATA_PATH, &recorder->part);
}

static void put_branches(struct hwp_recorder *recorder, const struct hwpmu_sample *sample)
{
	for (uint32_t i = 0; i < 2 * sample->branch_count; i++) {
		uint64_t address =
			i % 2 ? sample->branches[i / 2].to : sample->branches[i / 2].from;
		uint64_t location = 0;

		if (address && hwp_symbols_locate(recorder->collector->symbols, sample, address,
						  &location, &recorder->failure) < 0)
			return;
		hwp_put_varint(&recorder->part,
			       location ? hwp_places_id(&recorder->places, location) : 0);
	}
	hwp_put_bytes(&recorder->message, SAMPLE_BRANCH_LOCATIONS, &recorder->part);
}

/* perf looks for a runtime's functions among the kernel's. */
static uint64_t marker_for(const struct hwp_recorder *recorder, uint64_t location)
{
	return (location & HWP_RUNTIME_LOCATION) ||
			       hwp_symbols_module(recorder->collector->symbols, location)->kind ==
				       HWPMU_MODULE_KERNEL
		       ? HWPMU_CHAIN_KERNEL
		       : HWPMU_CHAIN_USER;
}

/* The stack as perf reads it. It starts at the sampled instruction, even if that was folded. */
static void make_chain(struct hwp_recorder *recorder, const struct hwpmu_sample *sample)
{
	const struct hwp_collector *collector = recorder->collector;
	uint64_t context = 0;
	bool was_in_user_space = false;

	recorder->chain_length = 0;
	for (uint32_t i = collector->stack.sampled == collector->stack.sites[0];
	     i <= collector->depth; i++) {
		uint64_t location = location_at(recorder, i ? collector->stack.sites[i - 1]
							    : collector->stack.sampled);
		uint64_t marker = marker_for(recorder, location);
		uint64_t address = hwp_places_address(&recorder->places, location);
		bool is_native = !(location & HWP_RUNTIME_LOCATION);

		if (!address && is_native)
			address = hwp_symbols_address(collector->symbols, &recorder->addresses,
						      sample, location);
		/* A caller's location lies in its call, and a chain has return addresses. */
		address += address && is_native && context &&
			   (marker == HWPMU_CHAIN_KERNEL || was_in_user_space);
		was_in_user_space |= marker == HWPMU_CHAIN_USER || !is_native;
		if (marker != context)
			recorder->chain[recorder->chain_length++] = context = marker;
		recorder->chain[recorder->chain_length++] = address;
	}
}

void hwp_recorder_add_sample(struct hwp_recorder *recorder, const struct hwpmu_sample *sample,
			     const struct hwp_sample_extras *extras)
{
	struct hwp_collector *collector = recorder->collector;
	struct hwpmu_sample written = *sample;

	recorder->has_begun = true;
	recorder->other_samples += !collector->depth;
	if (!collector->depth || recorder->failure.code)
		return;
	written.time = HWP_MAX(sample->time, hwp_transcript_earliest_time(recorder->transcript));
	written.period = hwp_period_of(sample) + extras->queued_ns;
	put_stack(recorder);
	put_label(recorder, HWP_LABEL_STATE, extras->state);
	put_label(recorder, HWP_LABEL_APPROXIMATE,
		  !!(extras->frame_flags & HWPMU_FRAMES_APPROXIMATE));
	put_label(recorder, HWP_LABEL_QUEUED, extras->queued_ns);
	put_label(recorder, HWP_LABEL_UNSAMPLED, extras->was_unsampled);
	put_label(recorder, HWP_LABEL_EARLIER, written.time - sample->time);
	hwp_regions_walk(&collector->regions, collector->stack.region, put_region, recorder);
	if (sample->fields & (HWPMU_FIELD_ADDR | HWPMU_FIELD_DATA_SRC | HWPMU_FIELD_RAW))
		put_access(recorder);
	if (sample->fields & HWPMU_FIELD_BRANCHES)
		put_branches(recorder, sample);
	recorder->aux.length = 0;
	hwp_put_bytes(&recorder->aux, PROFILE_SAMPLE, &recorder->message);
	recorder->places.annex.failed |= recorder->aux.failed;
	hwp_transcript_add_annex(recorder->transcript, &recorder->places.annex);
	if (recorder->failure.code)
		return;
	make_chain(recorder, sample);
	if (extras->label) {
		written.ip = recorder->chain[1];
		written.misc = HWPMU_MODE_KERNEL;
	}
	written.callchain = recorder->chain;
	written.callchain_count = recorder->chain_length;
	written.aux = (const uint8_t *)recorder->aux.data;
	written.aux_size = (uint32_t)recorder->aux.length;
	hwp_transcript_add_sample(recorder->transcript, &written);
}

void hwp_recorder_add_record(struct hwp_recorder *recorder, const struct hwpmu_record *record)
{
	recorder->has_begun = true;
	if (!recorder->failure.code)
		hwp_transcript_add_record(recorder->transcript, record);
}

void hwp_recorder_set_totals(struct hwp_recorder *recorder, const struct hwp_account *account)
{
	pthread_mutex_lock(&recorder->lock);
	recorder->totals.now = account->now;
	recorder->totals.may_lose_more = account->may_lose_more;
	recorder->totals.lacks_kernel = account->lacks_kernel;
	recorder->has_new_totals = true;
	pthread_mutex_unlock(&recorder->lock);
}

int hwp_recorder_check(struct hwp_recorder *recorder, struct hwpmu_error *err)
{
	return atomic_load(&recorder->has_failed) ? hwp_error_copy(err, &recorder->failure) : 0;
}

void hwp_recorder_checkpoint(struct hwp_recorder *recorder)
{
	bool has_new_totals;

	pthread_mutex_lock(&recorder->lock);
	has_new_totals = recorder->has_new_totals;
	pthread_mutex_unlock(&recorder->lock);
	if (recorder->has_begun && !recorder->failure.code) {
		if (has_new_totals)
			tell_totals(recorder, false);
		hwp_transcript_show(recorder->transcript, false, &recorder->failure);
	}
	atomic_store(&recorder->has_failed, recorder->failure.code != 0);
}

void hwp_recorder_settle(struct hwp_recorder *recorder)
{
	if (!recorder->failure.code)
		hwp_places_tell_names(&recorder->places, &recorder->failure);
	hwp_places_forget(&recorder->places);
}

static void put_notes(struct hwp_recorder *recorder, const struct hwp_intern *notes,
		      const struct hwp_report *on_threads)
{
	const char *note;

	for (uint32_t id = 0; id < hwp_intern_count(notes); id++)
		put_text(recorder, HWP_LABEL_NOTE, hwp_intern_key(notes, id));
	for (size_t i = 0; (note = hwpmu_symbols_note(recorder->collector->symbols, i)); i++) {
		put_text(recorder, HWP_LABEL_NOTE_ON_NAMES, note);
		put_text(recorder, HWP_LABEL_STRIPPED,
			 hwp_symbols_stripped_in(recorder->collector->symbols, note));
	}
	for (size_t i = 0; i < on_threads->notes.count; i++)
		put_text(recorder, HWP_LABEL_NOTE_ON_THREADS,
			 hwp_report_string(on_threads, on_threads->notes.items[i]));
}

int hwp_recorder_finish(struct hwp_recorder *recorder, uint32_t flags,
			const struct hwp_intern *notes, const struct hwp_report *on_threads,
			struct hwpmu_error *err)
{
	if (!recorder->has_begun)
		return 0;
	/* Names may take seconds, in which an impatient user may kill the process. */
	hwp_recorder_checkpoint(recorder);
	if (!recorder->failure.code &&
	    hwp_places_tell_names(&recorder->places, &recorder->failure) == 0) {
		recorder->flags = flags;
		put_notes(recorder, notes, on_threads);
		tell_totals(recorder, true);
		hwp_transcript_show(recorder->transcript, true, &recorder->failure);
	}
	atomic_store(&recorder->has_failed, recorder->failure.code != 0);
	return hwp_recorder_check(recorder, err);
}
