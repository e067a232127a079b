#include "profile/record/playback.h"

#include <hwpmu/runtime.h>

#include "symbol/resolve/recorded.h"

/* The calls on one of these give a bare errno. */
struct playing {
	const struct hwp_annex *annex;
	struct hwp_collector *collector;
	uint64_t numbers[HWP_LABEL_FINISHED];
	const char *object, *object_module, *field;
	struct hwp_message branches, data_path;
};

static int explain(int rc, const char *what, struct hwpmu_error *err)
{
	if (rc != -EBADMSG)
		return hwp_symbols_explain(rc, err);
	hwp_error_set(err, rc, HWPMU_REASON_BAD_DATA, "the recording is damaged in %s", what);
	hwp_remedy(err, "copy or record it again");
	return rc;
}

int hwp_playback_catch_up(struct hwp_annex *annex, const struct hwpmu_stream *stream,
			  struct hwpmu_error *err)
{
	int rc = hwp_annex_read(annex, hwp_stream_annex(stream));

	return rc < 0 ? explain(rc, "the names that it brings along", err) : 0;
}

static int find_site(struct playing *playing, uint64_t id, uint32_t *site)
{
	uint64_t location = hwp_annex_location(playing->annex, id);

	if (!location)
		return -EBADMSG;
	*site = hwp_collector_site(playing->collector, location);
	return *site == HWP_NO_ID ? -ENOMEM : 0;
}

static int read_stack(struct playing *playing, struct hwp_message ids)
{
	struct hwp_collector *collector = playing->collector;
	uint32_t most = collector->is_flat ? 1 : HWP_MAX_STACK;
	uint64_t id;
	int rc = 0;

	while (rc == 0 && collector->depth < most && hwp_take_varint(&ids, &id))
		rc = find_site(playing, id, &collector->stack.sites[collector->depth++]);
	return rc;
}

static int place_data(const struct playing *playing)
{
	struct hwp_data_place *place = &playing->collector->accessed;
	struct hwp_tally *tally = &playing->collector->tally;
	const struct hwp_message *bytes = &playing->data_path;
	struct hwp_text path = { 0 };

	playing->collector->has_accessed = true;
	playing->collector->accessed_width = (uint32_t)playing->numbers[HWP_LABEL_ACCESS_WIDTH];
	*place = (struct hwp_data_place){ HWP_NO_ID, HWP_NO_ID,
					  playing->numbers[HWP_LABEL_DATA_SPACE],
					  playing->numbers[HWP_LABEL_DATA_POSITION] };
	if (!playing->object)
		return 0;
	place->object = hwp_tally_add_object(tally, playing->object, playing->object_module,
					     playing->numbers[HWP_LABEL_OBJECT_ADDRESS]);
	place->field = hwp_intern_string(&tally->data_names, playing->field);
	hwp_text_add(&path, bytes->at, (size_t)(bytes->end - bytes->at));
	if (!path.failed)
		place->recorded_path = hwp_intern_string(&tally->data_names, path.data) + 1;
	hwp_text_free(&path);
	return place->object == HWP_NO_ID || place->field == HWP_NO_ID || !place->recorded_path
		       ? -ENOMEM
		       : 0;
}

static int read_label(struct playing *playing, struct hwp_message message)
{
	struct hwp_collector *collector = playing->collector;
	struct hwp_read_label read;
	int rc = hwp_annex_label(playing->annex, message, &read);

	if (rc < 0)
		return rc;
	if (read.label == HWP_LABEL_REGION)
		return hwp_regions_descend(&collector->regions, &collector->stack.region,
					   read.text);
	if (read.label == HWP_LABEL_OBJECT)
		playing->object = read.text;
	if (read.label == HWP_LABEL_OBJECT_MODULE)
		playing->object_module = read.text;
	if (read.label == HWP_LABEL_FIELD)
		playing->field = read.text;
	if (read.label < HWP_LENGTH(playing->numbers))
		playing->numbers[read.label] = read.number;
	return 0;
}

/* Fills in the collector's present sample. */
static int read_sample(struct playing *playing, const struct hwpmu_sample *sample)
{
	struct hwp_collector *collector = playing->collector;
	struct hwp_message aux = { sample->aux, sample->aux + sample->aux_size };
	const uint64_t *numbers = playing->numbers;
	struct hwp_message_field whole, field;
	int rc = 0;

	if (!hwp_take_field(&aux, &whole) || whole.number != PROFILE_SAMPLE)
		return -EBADMSG;
	collector->stack.region = HWP_REGION_NONE;
	while (rc == 0 && hwp_take_field(&whole.bytes, &field)) {
		if (field.number == SAMPLE_LOCATIONS)
			rc = read_stack(playing, field.bytes);
		else if (field.number == SAMPLE_LABEL)
			rc = read_label(playing, field.bytes);
		else if (field.number == SAMPLE_BRANCH_LOCATIONS)
			playing->branches = field.bytes;
		else if (field.number == SAMPLE_DATA_PATH)
			playing->data_path = field.bytes;
	}
	if (rc == 0 && numbers[HWP_LABEL_HAS_DATA])
		rc = place_data(playing);
	if (rc < 0)
		return rc;
	if (whole.bytes.at != whole.bytes.end || !collector->depth ||
	    numbers[HWP_LABEL_STATE] > HWP_STATE_QUEUED ||
	    numbers[HWP_LABEL_QUEUED] >= hwp_period_of(sample) ||
	    numbers[HWP_LABEL_EARLIER] > sample->time)
		return -EBADMSG;
	collector->is_cut = numbers[HWP_LABEL_CUT] && !collector->is_flat;
	collector->stack.sampled = collector->stack.sites[0];
	if (numbers[HWP_LABEL_INSTRUCTION])
		rc = find_site(playing, numbers[HWP_LABEL_INSTRUCTION], &collector->stack.sampled);
	collector->accessing_site = collector->stack.sampled;
	if (rc == 0 && numbers[HWP_LABEL_ACCESSOR])
		rc = find_site(playing, numbers[HWP_LABEL_ACCESSOR], &collector->accessing_site);
	return rc;
}

/* While they are pinned, the ends of the sample's branches have their recorded locations. */
static int pin_branches(const struct playing *playing, const struct hwpmu_sample *sample, bool pins)
{
	struct hwp_map *pinned = &playing->collector->symbols->pinned;
	struct hwp_message ids = playing->branches;
	uint32_t count = sample->fields & HWPMU_FIELD_BRANCHES ? 2 * sample->branch_count : 0;
	uint64_t id;

	for (uint32_t i = 0; i < count && hwp_take_varint(&ids, &id); i++) {
		uint64_t address =
			i % 2 ? sample->branches[i / 2].to : sample->branches[i / 2].from;
		uint64_t location = hwp_annex_location(playing->annex, id);

		if (!pins)
			hwp_map_remove(pinned, address);
		else if (id && (!location || (location & HWP_RUNTIME_LOCATION)))
			return -EBADMSG;
		else if (id && !hwp_map_set(pinned, address, location))
			return -ENOMEM;
	}
	return 0;
}

int hwp_playback_add(struct hwp_annex *annex, const struct hwpmu_stream *stream,
		     const struct hwpmu_sample *sample, struct hwpmu_error *err)
{
	struct playing playing = { annex, annex->collector };
	const uint64_t *numbers = playing.numbers;
	struct hwpmu_sample original = *sample;
	struct hwp_sample_extras extras = { 0 };
	int rc = hwp_playback_catch_up(annex, stream, err);

	if (rc < 0 || !hwp_collector_begin_sample(annex->collector, sample))
		return rc;
	rc = read_sample(&playing, sample);
	if (rc == 0)
		rc = pin_branches(&playing, sample, true);
	if (rc < 0)
		return explain(rc, "the stack of a sample", err);
	extras.state = (uint32_t)numbers[HWP_LABEL_STATE];
	extras.frame_flags = numbers[HWP_LABEL_APPROXIMATE] ? HWPMU_FRAMES_APPROXIMATE : 0;
	extras.queued_ns = numbers[HWP_LABEL_QUEUED];
	extras.was_unsampled = numbers[HWP_LABEL_UNSAMPLED];
	original.period -= extras.queued_ns;
	original.time -= numbers[HWP_LABEL_EARLIER];
	rc = hwp_collector_count(annex->collector, &original, &extras, err);
	pin_branches(&playing, sample, false);
	return rc;
}

uint32_t hwp_playback_totals(const struct hwp_annex *annex, struct hwp_account *account)
{
	const uint64_t *totals = annex->totals;
	struct hwp_tally *tally = &annex->collector->tally;
	struct hwp_account_totals seen = account->now;

	for (unsigned label = 0; label < HWP_LABELS; label++)
		if (hwp_total_of(&account->now, label))
			*hwp_total_of(&account->now, label) = totals[label];
	account->may_lose_more = totals[HWP_LABEL_MAY_LOSE_MORE];
	account->lacks_kernel = totals[HWP_LABEL_LACKS_KERNEL];
	tally->began_ns = totals[HWP_LABEL_BEGAN];
	tally->summary.other_samples += totals[HWP_LABEL_OTHER_SAMPLES];
	/* The last totals of a killed recorder are older than its last samples. */
	if (!totals[HWP_LABEL_FINISHED]) {
		account->now.lost = HWP_MAX(account->now.lost, seen.lost);
		account->now.duration_ns = HWP_MAX(account->now.duration_ns, seen.duration_ns);
		account->now.cpu_ns = HWP_UNKNOWN_TIME;
	}
	return (totals[HWP_LABEL_FLAGS] & (HWPMU_SUMMARY_WALL | HWPMU_SUMMARY_LOST_AT_LEAST)) |
	       (totals[HWP_LABEL_FINISHED] ? 0 : HWPMU_SUMMARY_TRUNCATED);
}
