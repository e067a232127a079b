#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/opts.h"
#include "symbol/resolve/locate.h"
#include "core/pool.h"
#include "symbol/registry/registry.h"
#include "core/search.h"
#include "symbol/registry/timeline.h"

#define MAX_FIELDS 65535

struct field {
	uint64_t offset, length;
	const char *name;
};

/* A name with a layout. */
struct kind {
	const char *name;
	uint64_t element_size; /* 0 where each object is one element */
	uint32_t id;
	bool is_lasting; /* the user has its texts */
	bool is_in_use; /* during a sweep */
	HWP_ARRAY(struct field) fields;
	struct kind *same_hash;
};

struct hwpmu_objects {
	struct hwp_registry registry;
	struct hwp_timeline timeline;
	struct hwp_map kinds;
	uint32_t kind_count;
};

static int check_handle(const struct hwpmu_objects *objects, struct hwpmu_error *err)
{
	return hwp_registry_check(objects ? &objects->registry : NULL, "object registry", err);
}

int hwpmu_objects_open(struct hwpmu_context *ctx, const struct hwpmu_objects_opts *given,
		       struct hwpmu_objects **out, struct hwpmu_error *err)
{
	struct hwpmu_objects_opts opts;
	int rc;

	if (!out)
		return hwp_fail_input(err, "the pointer to receive the registry is NULL");
	*out = NULL;
	rc = HWP_OPTS_READ(&opts, given, err);
	if (rc < 0)
		return rc;
	*out = hwp_calloc(1, sizeof(**out));
	if (!*out)
		return hwp_fail_memory(err);
	hwp_registry_init(&(*out)->registry, ctx, opts.pid);
	return 0;
}

static int compare_fields(const void *a, const void *b)
{
	return hwp_order(((const struct field *)a)->offset, ((const struct field *)b)->offset);
}

static int check_layout(const struct kind *kind, uint64_t element_size, struct hwpmu_error *err)
{
	for (size_t i = 0; i < kind->fields.count; i++) {
		const struct field *field = &kind->fields.items[i];

		if (field->offset + field->length > element_size)
			return hwp_fail_input(err,
					      "the field \"%.100s\" ends past the %" PRIu64
					      " bytes of an element of \"%.100s\"",
					      field->name, element_size, kind->name);
		if (i && field[-1].offset + field[-1].length > field->offset)
			return hwp_fail_input(err, "the fields \"%.100s\" and \"%.100s\" overlap",
					      field[-1].name, field->name);
	}
	return 0;
}

/* Describes an object's kind, with texts that are still the caller's. */
static int read_kind(const struct hwpmu_object *object, struct kind *kind, struct hwpmu_error *err)
{
	kind->name = object->name;
	kind->element_size = object->element_size;
	if (!object->field_count)
		return 0;
	if (object->field_count > MAX_FIELDS)
		return hwp_fail_limit(err, "\"%.200s\" has %" PRIu32 " fields; the limit is %d",
				      object->name, object->field_count, MAX_FIELDS);
	if (!object->fields)
		return hwp_fail_input(err, "\"%.200s\" has a field_count but no fields",
				      object->name);
	for (uint32_t i = 0; i < object->field_count; i++) {
		const struct hwpmu_object_field *given = &object->fields[i];
		struct field field = { given->offset, given->length, given->name };
		int rc = hwp_check_name("field", field.name, err);

		if (rc == 0)
			rc = hwp_check_range(field.name, field.offset, field.length, err);
		if (rc < 0)
			return rc;
		if (!HWP_PUSH(&kind->fields, field))
			return hwp_fail_memory(err);
	}
	qsort(kind->fields.items, kind->fields.count, sizeof(struct field), compare_fields);
	return check_layout(kind, object->element_size ? object->element_size : object->length,
			    err);
}

static bool same_kind(const struct kind *a, const struct kind *b)
{
	if (a->element_size != b->element_size || a->fields.count != b->fields.count ||
	    strcmp(a->name, b->name) != 0)
		return false;
	for (size_t i = 0; i < a->fields.count; i++) {
		const struct field *left = &a->fields.items[i], *right = &b->fields.items[i];

		if (left->offset != right->offset || left->length != right->length ||
		    strcmp(left->name, right->name) != 0)
			return false;
	}
	return true;
}

static const char *put_text(char **to, const char *text)
{
	const char *copy = *to;

	*to = stpcpy(*to, text) + 1;
	return copy;
}

/* In one block. */
static struct kind *copy_kind(const struct kind *given)
{
	uint64_t size = sizeof(*given) + strlen(given->name) + 1;
	struct kind *kind;
	char *texts;

	for (size_t i = 0; i < given->fields.count; i++)
		size += sizeof(struct field) + strlen(given->fields.items[i].name) + 1;
	kind = size == (size_t)size ? hwp_malloc((size_t)size) : NULL;
	if (!kind)
		return NULL;
	*kind = *given;
	kind->fields.items = (struct field *)(kind + 1);
	texts = (char *)(kind->fields.items + given->fields.count);
	kind->name = put_text(&texts, given->name);
	for (size_t i = 0; i < given->fields.count; i++) {
		kind->fields.items[i] = given->fields.items[i];
		kind->fields.items[i].name = put_text(&texts, given->fields.items[i].name);
	}
	return kind;
}

static struct kind *intern_kind(struct hwpmu_objects *objects, const struct kind *given)
{
	uint64_t key = hwp_hash_text(hwp_hash(given->element_size), given->name);
	struct kind *first = hwp_map_pointer(&objects->kinds, key);
	struct kind *kind;

	for (kind = first; kind; kind = kind->same_hash)
		if (same_kind(kind, given))
			return kind;
	kind = copy_kind(given);
	if (!kind || !hwp_map_set(&objects->kinds, key, (uintptr_t)kind)) {
		hwp_free(kind);
		return NULL;
	}
	kind->same_hash = first;
	kind->id = objects->kind_count++;
	return kind;
}

/* Gives what is left of a chain. */
static struct kind *free_unused(struct kind *first, bool keep_lasting)
{
	for (struct kind **link = &first; *link;) {
		struct kind *kind = *link;

		if (kind->is_in_use || (kind->is_lasting && keep_lasting)) {
			kind->is_in_use = false;
			link = &kind->same_hash;
		} else {
			*link = kind->same_hash;
			hwp_free(kind);
		}
	}
	return first;
}

/* Without memory for a new map, the chains that are empty stay in the old one. */
static void free_kinds(struct hwpmu_objects *objects, bool keep_lasting)
{
	struct hwp_map kept = { 0 };
	bool is_whole = true;

	for (size_t i = 0; i < objects->kinds.capacity; i++) {
		struct hwp_map_slot *slot = &objects->kinds.slots[i];

		if (!slot->used)
			continue;
		slot->value = (uintptr_t)free_unused((void *)(uintptr_t)slot->value, keep_lasting);
		is_whole = is_whole && (!slot->value || hwp_map_set(&kept, slot->key, slot->value));
	}
	hwp_map_free(is_whole ? &objects->kinds : &kept);
	if (is_whole)
		objects->kinds = kept;
}

/* Frees the objects that no sample can lie in, if that is worth it and there is memory for it. */
static void sweep(struct hwpmu_objects *objects)
{
	uint64_t from = hwp_registry_needs(&objects->registry).samples_from;
	const struct hwp_span *spans = objects->timeline.spans.items;
	size_t count = objects->timeline.spans.count, needed = 0;
	struct hwp_timeline kept = { 0 };

	for (size_t i = 0; i < count; i++)
		needed += spans[i].died > from;
	if (needed >= count - count / 4)
		return;
	for (size_t i = 0; i < count; i++) {
		if (spans[i].died > from && !hwp_timeline_copy(&kept, &spans[i], spans[i].item)) {
			hwp_timeline_free(&kept);
			return;
		}
	}
	hwp_timeline_free(&objects->timeline);
	objects->timeline = kept;
	for (size_t i = 0; i < kept.spans.count; i++)
		((struct kind *)kept.spans.items[i].item)->is_in_use = true;
	free_kinds(objects, true);
}

static bool add(struct hwpmu_objects *objects, const struct hwpmu_object *object,
		const struct kind *given)
{
	struct kind *kind;
	bool added;

	pthread_mutex_lock(&objects->registry.lock);
	if (hwp_registry_wants_sweep(&objects->registry, objects->timeline.spans.count)) {
		sweep(objects);
		hwp_registry_swept(&objects->registry, objects->timeline.spans.count);
	}
	kind = intern_kind(objects, given);
	added = kind &&
		hwp_timeline_add(&objects->timeline, object->address, object->length,
				 hwp_registry_count_addition(&objects->registry, object->time),
				 kind, NULL);
	pthread_mutex_unlock(&objects->registry.lock);
	return added;
}

int hwpmu_objects_add(struct hwpmu_objects *objects, const struct hwpmu_object *given,
		      struct hwpmu_error *err)
{
	struct hwpmu_object object;
	struct kind kind = { 0 };
	int rc = check_handle(objects, err);

	if (rc == 0)
		rc = HWP_OPTS_READ(&object, given, err);
	if (rc == 0)
		rc = hwp_check_name("object", object.name, err);
	if (rc == 0)
		rc = hwp_check_range(object.name, object.address, object.length, err);
	if (rc == 0)
		rc = read_kind(&object, &kind, err);
	if (rc == 0 && !add(objects, &object, &kind))
		rc = hwp_fail_memory(err);
	HWP_ARRAY_FREE(&kind.fields);
	return rc;
}

int hwpmu_objects_retire(struct hwpmu_objects *objects, uint64_t address, uint64_t time,
			 struct hwpmu_error *err)
{
	struct hwp_span *span;
	int rc = check_handle(objects, err);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&objects->registry.lock);
	time = hwp_time_or_now(time);
	span = hwp_timeline_find_start(&objects->timeline, address, time);
	if (span)
		span->died = HWP_MIN(time, HWP_LATEST);
	pthread_mutex_unlock(&objects->registry.lock);
	return span ? 0 : hwp_fail_not_registered("object", address, err);
}

static void describe(const struct hwp_span *span, uint64_t address, struct hwpmu_object_match *out)
{
	const struct kind *kind = span->item;
	uint64_t stride = kind->element_size ? kind->element_size : span->length;
	uint64_t offset = (address - span->start) % stride;
	size_t before = HWP_COUNT_UP_TO(&kind->fields, offset, offset);
	const struct field *field = before ? &kind->fields.items[before - 1] : NULL;

	*out = (struct hwpmu_object_match){
		.size = sizeof(*out),
		.id = kind->id,
		.address = span->start,
		.length = span->length,
		.element = (address - span->start) / stride,
		.field_index = UINT32_MAX,
		.name = kind->name,
	};
	if (field && offset - field->offset < field->length) {
		out->field_index = (uint32_t)(before - 1);
		out->field_offset = (uint32_t)field->offset;
		out->field = field->name;
	}
}

static bool find(struct hwpmu_objects *objects, uint64_t address, uint64_t time, bool for_user,
		 struct hwpmu_object_match *out)
{
	const struct hwp_span *span;

	pthread_mutex_lock(&objects->registry.lock);
	span = hwp_timeline_find(&objects->timeline, address, time);
	if (span) {
		describe(span, address, out);
		((struct kind *)span->item)->is_lasting |= for_user;
	}
	pthread_mutex_unlock(&objects->registry.lock);
	return span != NULL;
}

int hwpmu_objects_find(struct hwpmu_objects *objects, uint64_t address, uint64_t time,
		       struct hwpmu_object_match *out, struct hwpmu_error *err)
{
	struct hwpmu_object_match match = { .field_index = UINT32_MAX };
	int rc = check_handle(objects, err);
	bool found;

	if (rc < 0)
		return rc;
	found = find(objects, address, hwp_time_or_now(time), true, &match);
	rc = HWP_OUT_WRITE(out, &match, err);
	return rc < 0 ? rc : found;
}

bool hwp_objects_match(struct hwpmu_objects *objects, const struct hwpmu_sample *sample,
		       uint64_t address, struct hwpmu_object_match *out)
{
	bool timed = (sample->fields & HWPMU_FIELD_TIME) &&
		     (sample->origin->flags & HWPMU_ORIGIN_MONOTONIC);

	if (!objects || !hwp_owner_is_caller(&objects->registry.owner))
		return false;
	if ((sample->fields & HWPMU_FIELD_TID) && sample->pid != objects->registry.pid)
		return false;
	return find(objects, address, timed ? sample->time : HWP_LATEST, false, out);
}

struct hwpmu_objects *hwp_objects_hold(struct hwpmu_objects *objects)
{
	if (objects)
		atomic_fetch_add(&objects->registry.references, 1);
	return objects;
}

struct hwp_registry *hwp_objects_registry(struct hwpmu_objects *objects)
{
	return &objects->registry;
}

void hwpmu_objects_close(struct hwpmu_objects *objects)
{
	if (!objects || !hwp_registry_release(&objects->registry))
		return;
	hwp_timeline_free(&objects->timeline);
	free_kinds(objects, false);
	hwp_registry_destroy(&objects->registry);
	hwp_free(objects);
}
