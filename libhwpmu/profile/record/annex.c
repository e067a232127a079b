#include "profile/record/annex.h"

#include <hwpmu/runtime.h>

#include "symbol/resolve/recorded.h"

#define MAX_MODULES (1 << 20)
#define MAX_TEXT_BYTES 4096

void hwp_annex_free(struct hwp_annex *annex)
{
	HWP_ARRAY_FREE(&annex->strings);
	HWP_ARRAY_FREE(&annex->functions);
	HWP_ARRAY_FREE(&annex->modules);
	HWP_ARRAY_FREE(&annex->locations);
	hwp_intern_clear(&annex->notes);
	hwp_intern_clear(&annex->notes_on_threads);
}

static int read_string(struct hwp_annex *annex, struct hwp_message bytes)
{
	struct hwp_annex_string string = { hwp_pool_copy(&annex->collector->symbols->pool,
							 (const char *)bytes.at,
							 (size_t)(bytes.end - bytes.at)) };

	while (string.text && string.label < HWP_LABELS &&
	       strcmp(string.text, hwp_label_key(string.label)) != 0)
		string.label++;
	return string.text && HWP_PUSH(&annex->strings, string) ? 0 : -ENOMEM;
}

static bool find_string(const struct hwp_annex *annex, uint64_t index, const char **out)
{
	*out = index < annex->strings.count ? annex->strings.items[index].text : NULL;
	return *out;
}

static bool find_string_or_null(const struct hwp_annex *annex, uint64_t index, const char **out)
{
	*out = NULL;
	return !index || find_string(annex, index, out);
}

static int read_function(struct hwp_annex *annex, const uint64_t *fields)
{
	struct hwp_annex_function function;

	if (fields[FUNCTION_ID] != annex->functions.count + 1 ||
	    !find_string_or_null(annex, fields[FUNCTION_NAME], &function.name) ||
	    !find_string_or_null(annex, fields[FUNCTION_LINKAGE_NAME], &function.linkage_name) ||
	    !find_string_or_null(annex, fields[FUNCTION_FILE], &function.file))
		return -EBADMSG;
	return HWP_PUSH(&annex->functions, function) ? 0 : -ENOMEM;
}

static bool parse_build_id(const char *digits, struct hwp_build_id *out)
{
	for (; digits[0] && digits[1] && out->size < sizeof(out->bytes); digits += 2) {
		uint64_t byte;

		if (!hwp_parse_u64((char[]){ digits[0], digits[1], '\0' }, 16, &byte))
			return false;
		out->bytes[out->size++] = (uint8_t)byte;
	}
	return !*digits;
}

static int read_mapping(struct hwp_annex *annex, const uint64_t *fields)
{
	struct hwp_recorded_module recorded = { .base = fields[MAPPING_START],
						.inode = fields[MAPPING_INODE] };
	struct hwp_module *module;
	const char *digits;
	int rc;

	if (fields[MAPPING_ID] != annex->modules.count + 1 || fields[MAPPING_ID] > MAX_MODULES ||
	    !find_string(annex, fields[MAPPING_FILE], &recorded.path) ||
	    strnlen(recorded.path, MAX_TEXT_BYTES + 1) > MAX_TEXT_BYTES ||
	    !find_string(annex, fields[MAPPING_BUILD_ID], &digits) ||
	    !parse_build_id(digits, &recorded.build_id))
		return -EBADMSG;
	if (fields[MAPPING_KIND] <= HWPMU_MODULE_JIT)
		recorded.kind = (uint32_t)fields[MAPPING_KIND];
	rc = hwp_recorded_add_module(annex->collector->symbols, &recorded, &module);
	return rc < 0 || HWP_PUSH(&annex->modules, module) ? rc : -ENOMEM;
}

static struct hwp_module *find_module(const struct hwp_annex *annex, uint64_t id)
{
	return id - 1 < annex->modules.count ? annex->modules.items[id - 1] : NULL;
}

/* Takes a location's next Line: 1, 0 if there is none, or -EBADMSG. */
static int take_line(const struct hwp_annex *annex, struct hwp_message *location,
		     struct hwpmu_symbol *symbol)
{
	const struct hwp_annex_function *function;
	struct hwp_message_field field;
	uint64_t line[LINE_NUMBER + 1];

	do {
		if (!hwp_take_field(location, &field))
			return 0;
	} while (field.number != LOCATION_LINE);
	if (!hwp_read_numbers(field.bytes, line, HWP_LENGTH(line)) ||
	    line[LINE_FUNCTION] - 1 >= annex->functions.count)
		return -EBADMSG;
	function = &annex->functions.items[line[LINE_FUNCTION] - 1];
	symbol->function = function->name;
	symbol->mangled = function->linkage_name;
	symbol->file = function->file;
	symbol->line = (uint32_t)line[LINE_NUMBER];
	return 1;
}

static void put_text(struct hwp_text *out, const char *text)
{
	if (text)
		hwp_text_add(out, text, strnlen(text, MAX_TEXT_BYTES));
	hwp_text_add(out, "", 1);
}

static int add_runtime_place(struct hwp_annex *annex, struct hwp_message message, bool is_library)
{
	struct hwp_runtime_place place = { .flags = is_library ? HWPMU_FRAME_LIBRARY : 0 };
	struct hwp_text key = { 0 };
	struct hwpmu_symbol symbol;
	uint32_t id;

	if (take_line(annex, &message, &symbol) != 1)
		return -EBADMSG;
	place.line = symbol.line;
	hwp_text_add(&key, &place, sizeof(place));
	put_text(&key, symbol.function);
	put_text(&key, symbol.file);
	id = key.failed ? HWP_NO_ID
			: hwp_intern_add(&annex->collector->runtime_places, key.data, key.length);
	hwp_text_free(&key);
	return id != HWP_NO_ID && HWP_PUSH(&annex->locations, HWP_RUNTIME_LOCATION | id) ? 0
											 : -ENOMEM;
}

static int read_name(struct hwp_annex *annex, struct hwp_message message, const uint64_t *fields)
{
	struct hwpmu_symbols *symbols = annex->collector->symbols;
	const struct hwp_module *module = find_module(annex, fields[LOCATION_SYMBOL_MAPPING]);
	uint64_t location = hwp_annex_location(annex, fields[LOCATION_ID]);
	struct hwpmu_symbol frame = { fields[LOCATION_SYMBOL_ADDRESS],
				      fields[LOCATION_SYMBOL_START], fields[LOCATION_SYMBOL_LENGTH],
				      (uint32_t)fields[LOCATION_SYMBOL_FLAGS] };
	const struct hwpmu_symbol *innermost = NULL, **link = &innermost;
	int rc = 0;

	if (!module || !location || (location & HWP_RUNTIME_LOCATION))
		return -EBADMSG;
	frame.module = &module->info;
	for (int i = 0; i < HWP_MAX_INLINED && (rc = take_line(annex, &message, &frame)) > 0; i++) {
		struct hwpmu_symbol *kept = hwp_pool_take(&symbols->pool, sizeof(*kept));

		if (!kept)
			return -ENOMEM;
		*kept = frame;
		*link = kept;
		link = &kept->inlined_into;
	}
	return rc < 0 || !innermost ? -EBADMSG
				    : hwp_recorded_set_name(symbols, location, innermost);
}

static int read_location(struct hwp_annex *annex, struct hwp_message message,
			 const uint64_t *fields)
{
	const struct hwp_module *module = find_module(annex, fields[LOCATION_MAPPING]);

	if (fields[LOCATION_ID] != annex->locations.count + 1)
		return read_name(annex, message, fields);
	if (!fields[LOCATION_MAPPING])
		return add_runtime_place(annex, message, fields[LOCATION_IS_LIBRARY]);
	if (!module || fields[LOCATION_ADDRESS] - module->base > HWP_OFFSET_MASK)
		return -EBADMSG;
	if (!HWP_PUSH(&annex->locations,
		      hwp_location(module, fields[LOCATION_ADDRESS] - module->base)))
		return -ENOMEM;
	return fields[LOCATION_SYMBOL_MAPPING] ? read_name(annex, message, fields) : 0;
}

int hwp_annex_label(const struct hwp_annex *annex, struct hwp_message message,
		    struct hwp_read_label *out)
{
	uint64_t fields[LABEL_NUMBER + 1];

	if (!hwp_read_numbers(message, fields, HWP_LENGTH(fields)) ||
	    fields[LABEL_KEY] >= annex->strings.count ||
	    !find_string(annex, fields[LABEL_STRING], &out->text))
		return -EBADMSG;
	out->label = annex->strings.items[fields[LABEL_KEY]].label;
	out->number = fields[LABEL_NUMBER];
	return 0;
}

static int keep_total(struct hwp_annex *annex, const struct hwp_read_label *read)
{
	struct hwp_intern *notes =
		read->label == HWP_LABEL_NOTE ? &annex->notes : &annex->notes_on_threads;
	struct hwpmu_symbols *symbols = annex->collector->symbols;
	size_t count = symbols->notes.count;
	int rc = 0;

	if (read->label == HWP_LABEL_NOTE_ON_NAMES)
		rc = hwp_symbols_note(symbols, "%s", read->text);
	else if (read->label == HWP_LABEL_STRIPPED && annex->has_new_note && count)
		rc = hwp_symbols_mark_stripped(symbols, read->text);
	annex->has_new_note = symbols->notes.count > count;
	if (read->label == HWP_LABEL_NOTE || read->label == HWP_LABEL_NOTE_ON_THREADS)
		return hwp_intern_string(notes, read->text) == HWP_NO_ID ? -ENOMEM : 0;
	if (read->label < HWP_LABELS)
		annex->totals[read->label] = read->number;
	return rc;
}

static int read_totals(struct hwp_annex *annex, struct hwp_message message)
{
	struct hwp_message_field field;
	struct hwp_read_label read;
	int rc = 0;

	memset(annex->totals, 0, sizeof(annex->totals));
	hwp_intern_clear(&annex->notes_on_threads);
	while (rc == 0 && hwp_take_field(&message, &field))
		if (field.number == SAMPLE_LABEL &&
		    (rc = hwp_annex_label(annex, field.bytes, &read)) == 0)
			rc = keep_total(annex, &read);
	return rc;
}

static int read_field(struct hwp_annex *annex, const struct hwp_message_field *field)
{
	uint64_t fields[HWP_FIELD_NUMBERS];

	if (field->number == PROFILE_STRING)
		return read_string(annex, field->bytes);
	if (field->number < PROFILE_SAMPLE || field->number > PROFILE_FUNCTION)
		return 0;
	if (!hwp_read_numbers(field->bytes, fields, HWP_LENGTH(fields)))
		return -EBADMSG;
	switch (field->number) {
	case PROFILE_SAMPLE:
		return read_totals(annex, field->bytes);
	case PROFILE_MAPPING:
		return read_mapping(annex, fields);
	case PROFILE_LOCATION:
		return read_location(annex, field->bytes, fields);
	default:
		return read_function(annex, fields);
	}
}

int hwp_annex_read(struct hwp_annex *annex, const struct hwp_text *bytes)
{
	const uint8_t *start = (const uint8_t *)bytes->data;
	struct hwp_message_field field;
	struct hwp_message rest;
	int rc = 0;

	if (annex->bytes_read == bytes->length)
		return 0;
	rest = (struct hwp_message){ start + annex->bytes_read, start + bytes->length };
	while (rc == 0 && hwp_take_field(&rest, &field))
		rc = read_field(annex, &field);
	annex->bytes_read = (size_t)(rest.at - start);
	return rc;
}
