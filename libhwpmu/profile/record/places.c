#include "profile/record/places.h"

#include <stdio.h>

#include <hwpmu/runtime.h>

#include "core/protobuf.h"
#include "profile/record/schema.h"
#include "symbol/resolve/recorded.h"

/* For perf, a runtime's function gets addresses that no CPU has, one for each line. */
#define RUNTIME_ADDRESSES HWP_BIT(63)
#define LINE_BITS 24
#define ANNEX_BATCH_BYTES (32 << 10)

struct function_key {
	uint32_t name, linkage_name, file;
};

void hwp_places_init(struct hwp_places *places, struct hwp_collector *collector,
		     struct hwp_transcript *transcript)
{
	*places = (struct hwp_places){ collector, transcript, .functions = HWP_INTERN_OF(bool) };
	hwp_places_string(places, "");
}

void hwp_places_forget(struct hwp_places *places)
{
	places->forgotten += places->told.count;
	HWP_ARRAY_FREE(&places->told);
	hwp_map_free(&places->indexes);
	hwp_map_free(&places->mapping_ids);
}

void hwp_places_free(struct hwp_places *places)
{
	hwp_places_forget(places);
	hwp_intern_clear(&places->strings);
	hwp_intern_clear(&places->functions);
	hwp_text_free(&places->annex);
	hwp_text_free(&places->message);
	hwp_text_free(&places->part);
}

uint32_t hwp_places_string(struct hwp_places *places, const char *text)
{
	uint32_t known = hwp_intern_count(&places->strings);
	uint32_t id = hwp_intern_string(&places->strings, text);

	places->annex.failed |= id == HWP_NO_ID;
	if (id == known) {
		hwp_text_puts(&places->part, hwp_intern_key(&places->strings, id));
		hwp_put_bytes(&places->annex, PROFILE_STRING, &places->part);
	}
	return id;
}

/* Returns its id; 0 after a failure. */
static uint32_t tell_function(struct hwp_places *places, const struct hwpmu_symbol *symbol)
{
	uint32_t known = hwp_intern_count(&places->functions), index;
	struct function_key key;

	key.name = hwp_places_string(places, symbol->function);
	key.linkage_name = hwp_places_string(places, symbol->mangled);
	key.file = hwp_places_string(places, symbol->file);
	index = hwp_intern_add(&places->functions, &key, sizeof(key));
	places->annex.failed |= index == HWP_NO_ID;
	if (index == known) {
		hwp_put_number(&places->part, FUNCTION_ID, index + 1);
		hwp_put_number(&places->part, FUNCTION_NAME, key.name);
		hwp_put_number(&places->part, FUNCTION_LINKAGE_NAME, key.linkage_name);
		hwp_put_number(&places->part, FUNCTION_FILE, key.file);
		hwp_put_bytes(&places->annex, PROFILE_FUNCTION, &places->part);
	}
	return index + 1;
}

static uint64_t tell_mapping(struct hwp_places *places, const struct hwpmu_module *info)
{
	const uint64_t *known = hwp_map_find(&places->mapping_ids, (uintptr_t)info);
	struct hwp_recorded_module module;
	char digits[2 * sizeof(module.build_id.bytes) + 1] = "";
	uint32_t path, build_id;

	if (known)
		return *known;
	module = hwp_module_to_record(info);
	for (size_t i = 0; i < module.build_id.size; i++)
		snprintf(digits + 2 * i, 3, "%02x", module.build_id.bytes[i]);
	if (module.build_id.size)
		hwp_transcript_add_build_id(places->transcript, module.path, module.build_id.bytes,
					    module.build_id.size);
	path = hwp_places_string(places, module.path);
	build_id = hwp_places_string(places, digits);
	hwp_put_number(&places->part, MAPPING_ID, ++places->mappings);
	hwp_put_number(&places->part, MAPPING_START, module.base);
	hwp_put_number(&places->part, MAPPING_FILE, path);
	hwp_put_number(&places->part, MAPPING_BUILD_ID, build_id);
	hwp_put_number(&places->part, MAPPING_KIND, module.kind);
	hwp_put_number(&places->part, MAPPING_INODE, module.inode);
	hwp_put_bytes(&places->annex, PROFILE_MAPPING, &places->part);
	places->annex.failed |=
		!hwp_map_set(&places->mapping_ids, (uintptr_t)info, places->mappings);
	return places->mappings;
}

/* Adds a Line to the message, and returns its function's id. */
static uint32_t put_line(struct hwp_places *places, const struct hwpmu_symbol *symbol)
{
	uint32_t function = tell_function(places, symbol);

	hwp_put_number(&places->part, LINE_FUNCTION, function);
	hwp_put_number(&places->part, LINE_NUMBER, symbol->line);
	hwp_put_bytes(&places->message, LOCATION_LINE, &places->part);
	return function;
}

static void put_symbol(struct hwp_places *places, const struct hwpmu_symbol *symbol)
{
	struct hwp_text *message = &places->message;

	hwp_put_number(message, LOCATION_SYMBOL_MAPPING, tell_mapping(places, symbol->module));
	hwp_put_number(message, LOCATION_SYMBOL_ADDRESS, symbol->address);
	hwp_put_number(message, LOCATION_SYMBOL_START, symbol->start);
	hwp_put_number(message, LOCATION_SYMBOL_LENGTH, symbol->length);
	if (symbol->flags)
		hwp_put_number(message, LOCATION_SYMBOL_FLAGS, symbol->flags);
	for (; symbol; symbol = symbol->inlined_into)
		put_line(places, symbol);
}

static void put_runtime_place(struct hwp_places *places, struct hwp_told_place *told)
{
	const struct hwp_runtime_place *place =
		hwp_intern_key(&places->collector->runtime_places, (uint32_t)told->location);
	struct hwpmu_symbol symbol = { .function = place->texts,
				       .file = hwp_place_file(place),
				       .line = place->line };
	uint32_t function = put_line(places, &symbol);
	uint64_t start = RUNTIME_ADDRESSES + ((uint64_t)function << LINE_BITS);
	bool *is_known = function ? hwp_intern_value(&places->functions, function - 1) : NULL;

	hwp_put_number(&places->message, LOCATION_IS_LIBRARY,
		       !!(place->flags & HWPMU_FRAME_LIBRARY));
	told->address = start + HWP_MIN(place->line, HWP_BIT(LINE_BITS) - 1);
	if (is_known && !*is_known) {
		hwp_transcript_add_symbol(places->transcript, start, HWP_BIT(LINE_BITS),
					  place->texts);
		*is_known = true;
	}
}

static void put_native_place(struct hwp_places *places, struct hwp_told_place *told)
{
	struct hwpmu_symbols *symbols = places->collector->symbols;
	const struct hwp_module *module = hwp_module_of(symbols, told->location);
	struct hwpmu_symbol symbol;
	int rc = hwp_symbols_peek(symbols, told->location, &symbol);

	hwp_put_number(&places->message, LOCATION_MAPPING, tell_mapping(places, &module->info));
	hwp_put_number(&places->message, LOCATION_ADDRESS,
		       module->base + hwp_location_offset(told->location));
	places->annex.failed |= rc == -ENOMEM;
	/* If the recorder is killed, no file will have this name. */
	if (rc > 0) {
		put_symbol(places, &symbol);
		told->address = symbol.address;
	}
}

uint64_t hwp_places_id(struct hwp_places *places, uint64_t location)
{
	const uint64_t *index = hwp_map_find(&places->indexes, location);
	uint64_t id = places->forgotten + 1 + (index ? *index : places->told.count);
	struct hwp_told_place told = { location };

	if (index)
		return id;
	if (!HWP_RESERVE(&places->told, places->told.count + 1) ||
	    !hwp_map_set(&places->indexes, location, places->told.count)) {
		places->annex.failed = true;
		return 0;
	}
	hwp_put_number(&places->message, LOCATION_ID, id);
	if (location & HWP_RUNTIME_LOCATION)
		put_runtime_place(places, &told);
	else
		put_native_place(places, &told);
	hwp_put_bytes(&places->annex, PROFILE_LOCATION, &places->message);
	places->told.items[places->told.count++] = told;
	return id;
}

uint64_t hwp_places_address(const struct hwp_places *places, uint64_t location)
{
	const uint64_t *index = hwp_map_find(&places->indexes, location);

	return index ? places->told.items[*index].address : 0;
}

int hwp_places_tell_names(struct hwp_places *places, struct hwpmu_error *err)
{
	for (size_t i = 0; i < places->told.count; i++) {
		struct hwp_told_place *told = &places->told.items[i];
		const struct hwpmu_symbol *symbol;
		uint64_t hash;
		int rc;

		if (told->location & HWP_RUNTIME_LOCATION)
			continue;
		rc = hwp_symbols_describe(places->collector->symbols, told->location, true, &symbol,
					  err);
		if (rc < 0)
			return rc;
		hash = hwp_hash_text(symbol->flags, symbol->function ? symbol->function : "") | 1;
		if (hash == told->name_hash)
			continue;
		told->name_hash = hash;
		hwp_put_number(&places->message, LOCATION_ID, places->forgotten + 1 + i);
		put_symbol(places, symbol);
		hwp_put_bytes(&places->annex, PROFILE_LOCATION, &places->message);
		if (places->annex.length > ANNEX_BATCH_BYTES)
			hwp_transcript_add_annex(places->transcript, &places->annex);
	}
	return 0;
}
