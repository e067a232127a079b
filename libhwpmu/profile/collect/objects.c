#include "profile/collect/objects.h"

#include <inttypes.h>

#include "profile/collect/collector.h"

uint32_t hwp_tally_add_object(struct hwp_tally *tally, const char *name, const char *module,
			      uint64_t address)
{
	struct hwp_object_key key = { .name = hwp_intern_string(&tally->data_names, name),
				      .address = address };

	key.module = hwp_intern_string(&tally->data_names, module);
	if (key.name == HWP_NO_ID || key.module == HWP_NO_ID)
		return HWP_NO_ID;
	return hwp_intern_add(&tally->objects, &key, sizeof(key));
}

/* Frees the text. */
static uint32_t add_name(struct hwp_tally *tally, struct hwp_text *text)
{
	uint32_t id = text->failed ? HWP_NO_ID : hwp_intern_string(&tally->data_names, text->data);

	hwp_text_free(text);
	return id;
}

static bool take_match(struct hwp_tally *tally, const struct hwpmu_object_match *match,
		       struct hwp_data_place *out)
{
	out->object = hwp_tally_add_object(tally, match->name, NULL, 0);
	out->field = hwp_intern_string(&tally->data_names, match->field);
	out->offset = hwp_objects_match_is_array(match) ? match->element + 1 : 0;
	return out->object != HWP_NO_ID && out->field != HWP_NO_ID;
}

static HWP_NOINLINE bool learn_place(struct hwp_tally *tally, const struct hwp_datum *datum,
				     uint64_t key, struct hwp_known_place *out)
{
	struct hwp_known_place place = { datum->name, key, .is_doubtful = datum->is_doubtful };
	struct hwp_text field = { 0 };
	char *name = hwp_format("%s%s", datum->name, datum->is_doubtful ? "?" : "");

	hwp_type_print_field(datum->type, datum->offset, &field);
	place.field = add_name(tally, &field);
	place.object =
		name ? hwp_tally_add_object(tally, name, datum->module, datum->address) : HWP_NO_ID;
	hwp_free(name);
	if (place.field == HWP_NO_ID || place.object == HWP_NO_ID)
		return false;
	*out = place;
	return true;
}

static bool take_datum(struct hwp_collector *collector, const struct hwp_datum *datum,
		       struct hwp_data_place *out)
{
	uint64_t key = hwp_type_field_key(datum->type, datum->offset);
	struct hwp_known_place *known =
		&collector->known_places[hwp_hash((uintptr_t)datum->name + key) % HWP_KNOWN_PLACES];

	if ((known->name != datum->name || known->key != key ||
	     known->is_doubtful != datum->is_doubtful) &&
	    !learn_place(&collector->tally, datum, key, known))
		return false;
	out->object = known->object;
	out->field = known->field;
	out->type = datum->type;
	out->offset = datum->type ? datum->offset : 0;
	return true;
}

int hwp_collector_place_data(struct hwp_collector *collector, const struct hwpmu_sample *sample,
			     uint64_t address, struct hwp_data_place *out, struct hwpmu_error *err)
{
	struct hwpmu_object_match match;
	struct hwp_datum datum;
	int rc = hwp_symbols_find_data(collector->symbols, sample, address, &datum, err);
	bool ok = true;

	if (rc < 0)
		return rc;
	*out = (struct hwp_data_place){ HWP_NO_ID, HWP_NO_ID, datum.space, datum.position };
	if (collector->objects && hwp_objects_match(collector->objects, sample, address, &match))
		ok = take_match(&collector->tally, &match, out);
	else if (datum.name)
		ok = take_datum(collector, &datum, out);
	return ok ? 0 : hwp_fail_memory(err);
}

void hwp_data_place_print_path(const struct hwp_tally *tally, const struct hwp_data_place *place,
			       struct hwp_text *path)
{
	const char *field =
		place->field == HWP_NO_ID ? "" : hwp_intern_key(&tally->data_names, place->field);

	if (place->type) {
		hwp_type_print_path(place->type, place->offset, path);
		return;
	}
	if (place->offset)
		hwp_text_printf(path, "[%" PRIu64 "]", place->offset - 1);
	if (*field)
		hwp_text_printf(path, ".%s", field);
}

uint32_t hwp_data_place_path(struct hwp_tally *tally, const struct hwp_data_place *place)
{
	struct hwp_text path = { 0 };

	if (place->recorded_path)
		return place->recorded_path - 1;
	hwp_data_place_print_path(tally, place, &path);
	return add_name(tally, &path);
}
