#include "stream/save/sections.h"

#include <string.h>

#include "core/parse.h"

#define STRING_ALIGNMENT 64
#define MAX_PATH_BYTES 4095

static void put_u32(struct hwp_text *out, size_t number)
{
	uint32_t narrow = (uint32_t)number;

	hwp_text_add(out, &narrow, sizeof(narrow));
}

static size_t padded_length(size_t length)
{
	return (length / STRING_ALIGNMENT + 1) * STRING_ALIGNMENT;
}

static void put_padded(struct hwp_text *out, const char *text, size_t length)
{
	static const char zeroes[STRING_ALIGNMENT];

	hwp_text_add(out, text, length);
	hwp_text_add(out, zeroes, padded_length(length) - length);
}

static void put_slice(struct hwp_text *out, const char *text, size_t length)
{
	put_u32(out, padded_length(length));
	put_padded(out, text, length);
}

static void put_string(struct hwp_text *out, const char *text)
{
	put_slice(out, text, strlen(text));
}

/* perf refuses an attribute larger than its own, so the newest field goes in only when used. */
static uint32_t attr_size(const struct hwp_description *description)
{
	for (size_t i = 0; i < description->origins.count; i++)
		if (description->origins.items[i]->attr.config3)
			return sizeof(struct hwp_attr);
	return offsetof(struct hwp_attr, config3);
}

static void put_attr(struct hwp_text *out, const struct hwp_origin *origin, uint32_t size)
{
	struct hwp_attr attr = origin->attr;

	attr.size = size;
	/* perf also refuses flags that are newer than itself; none changes a record's layout. */
	attr.other_flags = 0;
	attr.aux_action = 0;
	hwp_text_add(out, &attr, size);
}

void hwp_write_attr(const struct hwp_description *description, const struct hwp_origin *origin,
		    struct hwp_text *out)
{
	put_attr(out, origin, attr_size(description));
}

static void put_ids(struct hwp_text *out, const struct hwp_origin *origin)
{
	hwp_text_add(out, origin->ids.items, origin->ids.count * sizeof(*origin->ids.items));
}

void hwp_write_events(const struct hwp_description *description, uint64_t offset,
		      struct hwp_file_header *header, struct hwp_text *out)
{
	uint32_t size = attr_size(description);
	struct hwp_section ids = { 0 };

	header->attr_entry_size = size + sizeof(ids);
	header->attrs = (struct hwp_section){ offset, description->origins.count *
							      header->attr_entry_size };
	ids.offset = offset + header->attrs.size;
	for (size_t i = 0; i < description->origins.count; i++, ids.offset += ids.size) {
		ids.size = description->origins.items[i]->ids.count * sizeof(uint64_t);
		put_attr(out, description->origins.items[i], size);
		hwp_text_add(out, &ids, sizeof(ids));
	}
	for (size_t i = 0; i < description->origins.count; i++)
		put_ids(out, description->origins.items[i]);
}

void hwp_write_event_names(const struct hwp_description *description, size_t max_ids,
			   struct hwp_text *out)
{
	uint32_t size = attr_size(description);

	put_u32(out, description->origins.count);
	put_u32(out, size);
	for (size_t i = 0; i < description->origins.count; i++) {
		const struct hwp_origin *origin = description->origins.items[i];
		size_t ids = HWP_MIN(origin->ids.count, max_ids);

		put_attr(out, origin, size);
		put_u32(out, ids);
		put_string(out, origin->info.name);
		hwp_text_add(out, origin->ids.items, ids * sizeof(*origin->ids.items));
	}
}

static bool is_kernel_binary(const char *path)
{
	return hwp_starts_with(path, "[kernel") || strstr(path, ".ko");
}

void hwp_write_build_id(const struct hwpmu_build_id *binary, uint32_t type, struct hwp_text *out)
{
	size_t length = strnlen(binary->path, MAX_PATH_BYTES);
	struct hwp_build_id_record entry = { .pid = -1, .size = (uint8_t)binary->size };
	/* Among records, it must end on a word. */
	size_t extra = type ? -sizeof(entry) % sizeof(hwp_word) : 0;

	entry.header.type = type;
	entry.header.misc = HWP_MISC_BUILD_ID_SIZE |
			    (is_kernel_binary(binary->path) ? HWPMU_MODE_KERNEL : HWPMU_MODE_USER);
	entry.header.size = (uint16_t)(sizeof(entry) + padded_length(length) + extra);
	memcpy(entry.id, binary->id, sizeof(entry.id));
	hwp_text_add(out, &entry, sizeof(entry));
	put_padded(out, binary->path, length);
	hwp_text_add(out, &(hwp_word){ 0 }, extra);
}

static bool put_build_ids(const struct hwp_description *description, struct hwp_text *out)
{
	for (size_t i = 0; i < description->build_ids.count; i++)
		hwp_write_build_id(description->build_ids.items[i], 0, out);
	return description->build_ids.count > 0;
}

/* A count, then whichever entries `put_entry` writes. */
static bool put_pmus(const struct hwp_description *description, struct hwp_text *out,
		     bool (*put_entry)(const struct hwpmu_stream_pmu *pmu, struct hwp_text *out))
{
	size_t count_at = out->length;
	uint32_t count = 0;

	put_u32(out, 0);
	for (size_t i = 0; i < description->pmus.count; i++)
		count += put_entry(description->pmus.items[i], out);
	if (!out->failed)
		memcpy(out->data + count_at, &count, sizeof(count));
	return count > 0;
}

static bool put_pmu_type(const struct hwpmu_stream_pmu *pmu, struct hwp_text *out)
{
	if (pmu->type == UINT32_MAX)
		return false;
	put_u32(out, pmu->type);
	put_string(out, pmu->name);
	return true;
}

static void put_caps(const char *caps, struct hwp_text *out)
{
	size_t count = 1;

	for (const char *at = caps; (at = strchr(at, ',')); at++)
		count++;
	put_u32(out, count);
	for (const char *at = caps; count--; at += strcspn(at, ",") + 1) {
		size_t name = strcspn(at, "=,");
		const char *value = at + name + (at[name] == '=');

		put_slice(out, at, name);
		put_slice(out, value, strcspn(value, ","));
	}
}

static bool put_pmu_caps(const struct hwpmu_stream_pmu *pmu, struct hwp_text *out)
{
	if (!*pmu->caps || strcmp(pmu->name, "cpu") == 0)
		return false;
	put_caps(pmu->caps, out);
	put_string(out, pmu->name);
	return true;
}

static bool put_core_caps(const struct hwp_description *description, struct hwp_text *out)
{
	for (size_t i = 0; i < description->pmus.count; i++) {
		const struct hwpmu_stream_pmu *pmu = description->pmus.items[i];

		if (*pmu->caps && strcmp(pmu->name, "cpu") == 0) {
			put_caps(pmu->caps, out);
			return true;
		}
	}
	return false;
}

static bool has_branches(const struct hwp_description *description)
{
	for (size_t i = 0; i < description->origins.count; i++)
		if (description->origins.items[i]->info.fields & HWPMU_FIELD_BRANCHES)
			return true;
	return false;
}

static bool put_if_known(struct hwp_text *out, const char *text)
{
	put_string(out, text);
	return *text;
}

bool hwp_write_feature(const struct hwp_description *description, unsigned feature,
		       struct hwp_text *out)
{
	switch (feature) {
	case HWP_FEATURE_TRACING_DATA:
		hwp_text_add(out, description->tracing_data.data, description->tracing_data.length);
		return description->tracing_data.length > 0;
	case HWP_FEATURE_BUILD_ID:
		return put_build_ids(description, out);
	case HWP_FEATURE_HOSTNAME:
		/* perf tells the width of an other-endian bitmap by this bit. */
		put_string(out, "");
		return true;
	case HWP_FEATURE_OS_RELEASE:
		return put_if_known(out, description->machine.kernel);
	case HWP_FEATURE_ARCH:
		return put_if_known(out, description->machine.arch);
	case HWP_FEATURE_CPU_COUNT:
		put_u32(out, description->cpus_possible);
		put_u32(out, description->cpus_online);
		return description->cpus_possible > 0;
	case HWP_FEATURE_CPU_NAME:
		return put_if_known(out, description->machine.cpu_name);
	case HWP_FEATURE_CPU_ID:
		return put_if_known(out, description->machine.cpu_id);
	case HWP_FEATURE_EVENT_NAMES:
		hwp_write_event_names(description, SIZE_MAX, out);
		return true;
	case HWP_FEATURE_BRANCH_STACK:
		return has_branches(description);
	case HWP_FEATURE_PMU_TYPES:
		return put_pmus(description, out, put_pmu_type);
	case HWP_FEATURE_CPU_PMU_CAPS:
		return put_core_caps(description, out);
	case HWP_FEATURE_PMU_CAPS:
		return put_pmus(description, out, put_pmu_caps);
	default:
		return false;
	}
}

void hwp_write_features(const struct hwp_description *description, uint64_t offset,
			struct hwp_file_header *header, struct hwp_text *out)
{
	struct hwp_section table[HWP_FEATURE_LIMIT];
	struct hwp_text bodies = { 0 };
	size_t count = 0;

	for (unsigned feature = 0; feature < HWP_FEATURE_LIMIT; feature++) {
		size_t start = bodies.length;

		if (!hwp_write_feature(description, feature, &bodies)) {
			bodies.length = start;
			continue;
		}
		table[count++] = (struct hwp_section){ start, bodies.length - start };
		header->features[0] |= HWP_BIT(feature);
	}
	for (size_t i = 0; i < count; i++)
		table[i].offset += offset + count * sizeof(*table);
	hwp_text_add(out, table, count * sizeof(*table));
	hwp_text_add(out, bodies.data, bodies.length);
	out->failed |= bodies.failed;
	hwp_text_free(&bodies);
}
