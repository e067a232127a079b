#include "stream/description.h"

#include <string.h>
#include <time.h>

#include "event/event.h"

void hwp_description_init(struct hwp_description *description)
{
	description->machine =
		(struct hwpmu_machine){ .arch = "", .cpu_id = "", .cpu_name = "", .kernel = "" };
}

void hwp_description_free(struct hwp_description *description)
{
	for (size_t i = 0; i < description->origins.count; i++) {
		HWP_ARRAY_FREE(&description->origins.items[i]->ids);
		hwp_free(description->origins.items[i]);
	}
	for (size_t i = 0; i < description->pmus.count; i++)
		hwp_free(description->pmus.items[i]);
	for (size_t i = 0; i < description->build_ids.count; i++)
		hwp_free(description->build_ids.items[i]);
	for (size_t i = 0; i < description->texts.count; i++)
		hwp_free(description->texts.items[i]);
	HWP_ARRAY_FREE(&description->origins);
	HWP_ARRAY_FREE(&description->pmus);
	HWP_ARRAY_FREE(&description->build_ids);
	HWP_ARRAY_FREE(&description->texts);
	hwp_map_free(&description->origin_by_id);
	hwp_map_free(&description->pmu_by_name);
	hwp_map_free(&description->pmu_by_type);
	hwp_text_free(&description->tracing_data);
	hwp_text_free(&description->annex);
}

int hwp_describe_text(struct hwp_description *description, const char *text, size_t max_length,
		      const char **out, struct hwpmu_error *err)
{
	/* Covers the allocation and what points to it, so that empty texts are limited too. */
	const size_t overhead = 128;
	char *copy;

	description->text_bytes += strnlen(text, max_length) + overhead;
	if (description->text_bytes > HWP_MAX_TEXT_BYTES)
		return hwp_fail_limit(err, "its names take more than the limit of %d MiB",
				      HWP_MAX_TEXT_BYTES >> 20);
	copy = hwp_strndup(text, max_length);
	if (!copy || !HWP_PUSH(&description->texts, copy)) {
		hwp_free(copy);
		return hwp_fail_memory(err);
	}
	*out = copy;
	return 0;
}

static uint32_t origin_flags(const struct hwp_attr *attr)
{
	bool is_dummy = attr->type == HWP_TYPE_SOFTWARE && attr->config == HWP_SW_DUMMY;
	bool is_monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;

	return (attr->exclude_user ? HWPMU_ORIGIN_NO_USER : 0) |
	       (attr->exclude_kernel ? HWPMU_ORIGIN_NO_KERNEL : 0) |
	       (is_monotonic ? HWPMU_ORIGIN_MONOTONIC : 0) |
	       (is_dummy || !attr->sample_period ? HWPMU_ORIGIN_NO_SAMPLES : 0);
}

static uint64_t delivered_fields(const struct hwp_attr *attr)
{
	return attr->sample_type |
	       (attr->sample_type & HWPMU_FIELD_IDENTIFIER ? HWPMU_FIELD_ID : 0) |
	       (attr->sample_type & HWPMU_FIELD_WEIGHT_STRUCT ? HWPMU_FIELD_WEIGHT : 0) |
	       (!attr->freq && attr->sample_period ? HWPMU_FIELD_PERIOD : 0);
}

static void fill_origin(struct hwp_description *description, struct hwp_origin *origin)
{
	const struct hwp_attr *attr = &origin->attr;

	origin->info = (struct hwpmu_origin){
		.index = (uint32_t)description->origins.count,
		.flags = origin_flags(attr),
		.type = attr->type,
		.precise = attr->precise_ip,
		.config = attr->config,
		.config1 = attr->config1,
		.config2 = attr->config2,
		.config3 = attr->config3,
		.fields = delivered_fields(attr),
		.period = attr->freq ? 0 : attr->sample_period,
		.frequency = attr->freq ? attr->sample_period : 0,
		.branch_filter = attr->branch_sample_type,
		.user_regs_mask = attr->sample_regs_user,
		.intr_regs_mask = attr->sample_regs_intr,
		.machine = &description->machine,
	};
	origin->sample = (struct hwpmu_sample){ .fields = origin->info.fields,
						.period = origin->info.period,
						.branch_index = UINT64_MAX,
						.origin = &origin->info };
}

int hwp_describe_origin(struct hwp_description *description, const struct hwp_attr *attr,
			struct hwp_origin **out, struct hwpmu_error *err)
{
	struct hwp_origin *origin;
	char name[64];
	int rc;

	if (description->origins.count == HWP_MAX_ORIGINS)
		return hwp_fail_limit(err, "it has more than the limit of %d events",
				      HWP_MAX_ORIGINS);
	origin = hwp_calloc(1, sizeof(*origin));
	if (!origin)
		return hwp_fail_memory(err);
	origin->attr = *attr;
	fill_origin(description, origin);
	hwp_event_default_name(attr, name, sizeof(name));
	rc = hwp_layout_init(&origin->layout, attr, err);
	if (rc == 0)
		rc = hwp_describe_text(description, name, sizeof(name), &origin->info.name, err);
	if (rc == 0 && !HWP_PUSH(&description->origins, origin))
		rc = hwp_fail_memory(err);
	if (rc < 0) {
		hwp_free(origin);
		return rc;
	}
	*out = origin;
	return 0;
}

int hwp_describe_id(struct hwp_description *description, struct hwp_origin *origin, uint64_t id,
		    struct hwpmu_error *err)
{
	if (hwp_map_find(&description->origin_by_id, id))
		return 0;
	if (description->origin_by_id.count == HWP_MAX_IDS)
		return hwp_fail_limit(err, "it has more than the limit of %d event ids",
				      HWP_MAX_IDS);
	if (!HWP_PUSH(&origin->ids, id) ||
	    !hwp_map_set(&description->origin_by_id, id, origin->info.index))
		return hwp_fail_memory(err);
	return 0;
}

static int find_or_add_pmu(struct hwp_description *description, const char *name, size_t *index,
			   struct hwpmu_error *err)
{
	struct hwpmu_stream_pmu *pmu;
	const uint64_t *known;
	const char *kept;
	uint64_t key = 0;
	int rc;

	for (const char *at = name; *at; at++)
		key = hwp_hash(key + (uint8_t)*at);
	for (; (known = hwp_map_find(&description->pmu_by_name, key)); key++) {
		*index = (size_t)*known;
		if (strcmp(description->pmus.items[*index]->name, name) == 0)
			return 0;
	}
	*index = description->pmus.count;
	if (*index == HWP_MAX_PMUS)
		return hwp_fail_limit(err, "it has more than the limit of %d PMUs", HWP_MAX_PMUS);
	rc = hwp_describe_text(description, name, strlen(name), &kept, err);
	if (rc < 0)
		return rc;
	pmu = hwp_malloc(sizeof(*pmu));
	if (!pmu || !HWP_PUSH(&description->pmus, pmu)) {
		hwp_free(pmu);
		return hwp_fail_memory(err);
	}
	*pmu = (struct hwpmu_stream_pmu){ .name = kept, .caps = "", .type = UINT32_MAX };
	return hwp_map_set(&description->pmu_by_name, key, *index) ? 0 : hwp_fail_memory(err);
}

int hwp_describe_pmu(struct hwp_description *description, const char *name, uint32_t type,
		     const char *caps, struct hwpmu_error *err)
{
	struct hwpmu_stream_pmu *pmu;
	size_t index = 0;
	int rc = find_or_add_pmu(description, name, &index, err);

	if (rc < 0)
		return rc;
	pmu = description->pmus.items[index];
	if (type != UINT32_MAX) {
		hwp_map_remove(&description->pmu_by_type, pmu->type);
		pmu->type = type;
		if (!hwp_map_set(&description->pmu_by_type, type, index))
			return hwp_fail_memory(err);
	}
	return caps ? hwp_describe_text(description, caps, strlen(caps), &pmu->caps, err) : 0;
}

int hwp_describe_build_id(struct hwp_description *description, const char *path, size_t max_length,
			  const uint8_t *id, size_t size, struct hwpmu_error *err)
{
	struct hwpmu_build_id *entry;
	const char *kept;
	int rc = hwp_describe_text(description, path, max_length, &kept, err);

	if (rc < 0)
		return rc;
	entry = hwp_calloc(1, sizeof(*entry));
	if (!entry || !HWP_PUSH(&description->build_ids, entry)) {
		hwp_free(entry);
		return hwp_fail_memory(err);
	}
	entry->path = kept;
	entry->size = (uint32_t)HWP_MIN(size, sizeof(entry->id));
	memcpy(entry->id, id, entry->size);
	return 0;
}

static uint32_t pmu_type_of(const struct hwp_attr *attr)
{
	uint32_t named = (uint32_t)(attr->config >> HWP_PMU_TYPE_SHIFT);

	if (attr->type != HWP_TYPE_HARDWARE && attr->type != HWP_TYPE_HW_CACHE)
		return attr->type;
	return named ? named : HWP_TYPE_RAW;
}

void hwp_describe_link_pmus(struct hwp_description *description)
{
	for (size_t i = 0; i < description->origins.count; i++) {
		struct hwp_origin *origin = description->origins.items[i];
		const uint64_t *index =
			hwp_map_find(&description->pmu_by_type, pmu_type_of(&origin->attr));
		const struct hwpmu_stream_pmu *pmu;

		if (!index)
			continue;
		pmu = description->pmus.items[*index];
		memset(origin->info.pmu, 0, sizeof(origin->info.pmu));
		hwp_copy_string(origin->info.pmu, sizeof(origin->info.pmu), pmu->name);
		if (strstr(pmu->caps, "simulated=1")) {
			origin->info.flags |= HWPMU_ORIGIN_SIMULATED;
			description->simulated = true;
		}
	}
}

struct hwp_origin *hwp_origin_by_id(const struct hwp_description *description, uint64_t id)
{
	const uint64_t *index = hwp_map_find(&description->origin_by_id, id);

	return index ? description->origins.items[*index] : NULL;
}

struct hwp_origin *hwp_origin_of(const struct hwp_description *description, const hwp_word *record)
{
	struct hwp_header header = hwp_header_at(record);
	uint32_t words = header.size / sizeof(*record);
	struct hwp_origin *first, *named;
	uint32_t at;

	if (description->origins.count < 2)
		return description->origins.count ? description->origins.items[0] : NULL;
	/* All the events of a recording keep their id in the same place. */
	first = description->origins.items[0];
	if (header.type == HWP_REC_SAMPLE) {
		at = first->layout.id_at;
		return at && at < words ? hwp_origin_by_id(description, record[at]) : NULL;
	}
	at = first->layout.id_from_end;
	named = at && at < words ? hwp_origin_by_id(description, record[words - at]) : NULL;
	/* The records that perf makes up have an id of zero, and the first event's layout. */
	return named ? named : first;
}
