#include "stream/save/pipe_form.h"

#include <string.h>

#include "stream/replay/features.h"
#include "stream/save/sections.h"

/* As many as surely fit in a record, with the attribute. */
#define MAX_TOLD_IDS 8000

static void pad_from(struct hwp_text *out, size_t start)
{
	static const hwp_word zeroes;

	hwp_text_add(out, &zeroes, (start - out->length) % sizeof(zeroes));
}

static size_t begin_record(struct hwp_text *out, uint32_t type)
{
	struct hwp_header header = { .type = type };
	size_t start = out->length;

	hwp_text_add(out, &header, sizeof(header));
	return start;
}

/* One that has grown too large is dropped. */
static void end_record(struct hwp_text *out, size_t start)
{
	uint16_t size;

	pad_from(out, start);
	size = (uint16_t)(out->length - start);
	if (size != out->length - start)
		out->length = start;
	else if (!out->failed)
		memcpy(out->data + start + offsetof(struct hwp_header, size), &size, sizeof(size));
}

/* By the time of the list of names, perf has made up its own, and keeps them. */
static void tell_name(const struct hwp_origin *origin, struct hwp_text *out)
{
	const uint64_t kind_and_id[] = { HWP_EVENT_UPDATE_NAME, origin->ids.items[0] };
	size_t start = begin_record(out, HWP_TOOL_EVENT_UPDATE);

	hwp_text_add(out, kind_and_id, sizeof(kind_and_id));
	hwp_text_add(out, origin->info.name, strlen(origin->info.name) + 1);
	end_record(out, start);
}

static void tell_event(struct hwp_pipe_form *told, const struct hwp_description *description,
		       struct hwp_text *out)
{
	const struct hwp_origin *origin = description->origins.items[told->origins++];
	size_t count = HWP_MIN(origin->ids.count, MAX_TOLD_IDS);
	size_t start = begin_record(out, HWP_TOOL_ATTR);

	hwp_write_attr(description, origin, out);
	hwp_text_add(out, origin->ids.items, count * sizeof(*origin->ids.items));
	end_record(out, start);
	if (count)
		tell_name(origin, out);
	for (size_t i = 0; i < count; i++)
		out->failed |= !hwp_map_set(&told->ids, origin->ids.items[i], 0);
}

static void tell_feature(const struct hwp_description *description, uint64_t feature,
			 struct hwp_text *out)
{
	size_t start = begin_record(out, HWP_TOOL_FEATURE);
	bool has_something = true;

	hwp_text_add(out, &feature, sizeof(feature));
	if (feature == HWP_FEATURE_EVENT_NAMES)
		hwp_write_event_names(description, 1, out);
	else
		has_something = hwp_write_feature(description, (unsigned)feature, out);
	if (has_something)
		end_record(out, start);
	else
		out->length = start;
}

/* The formats follow their record, outside its size. */
static void tell_tracepoints(const struct hwp_text *formats, struct hwp_text *out)
{
	uint32_t size = (uint32_t)(formats->length + -formats->length % sizeof(hwp_word));
	size_t start = begin_record(out, HWP_TOOL_TRACING_DATA);

	hwp_text_add(out, &size, sizeof(size));
	end_record(out, start);
	hwp_text_add(out, formats->data, formats->length);
	pad_from(out, start);
}

static void tell_machine(const struct hwp_description *description, struct hwp_text *out)
{
	for (unsigned feature = HWP_FEATURE_HOSTNAME; feature < HWP_FEATURE_LIMIT; feature++)
		if (feature != HWP_FEATURE_EVENT_NAMES)
			tell_feature(description, feature, out);
	if (description->tracing_data.length)
		tell_tracepoints(&description->tracing_data, out);
}

void hwp_pipe_form_tell(struct hwp_pipe_form *told, const struct hwp_description *description,
			struct hwp_text *out)
{
	static const uint64_t header[] = { HWP_FILE_MAGIC, HWP_PIPE_HEADER_SIZE };
	size_t told_before = told->origins;

	if (!told_before)
		hwp_text_add(out, header, sizeof(header));
	while (told->origins < description->origins.count)
		tell_event(told, description, out);
	if (told->origins > told_before)
		tell_feature(description, HWP_FEATURE_EVENT_NAMES, out);
	if (!told_before)
		tell_machine(description, out);
	while (told->build_ids < description->build_ids.count)
		hwp_write_build_id(description->build_ids.items[told->build_ids++],
				   HWP_TOOL_BUILD_ID, out);
}

void hwp_pipe_form_mend_id(const struct hwp_pipe_form *told,
			   const struct hwp_description *description, hwp_word *record)
{
	const struct hwp_layout *layout = &description->origins.items[0]->layout;
	struct hwp_header header = hwp_header_at(record);
	size_t words = header.size / sizeof(*record);
	size_t at = header.type == HWP_REC_SAMPLE ? layout->id_at : words - layout->id_from_end;
	const struct hwp_origin *origin;

	if (!at || at >= words || hwp_map_find(&told->ids, record[at]))
		return;
	origin = hwp_origin_by_id(description, record[at]);
	if (origin)
		record[at] = origin->ids.items[0];
}
