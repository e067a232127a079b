#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/opts.h"
#include "symbol/resolve/locate.h"
#include "core/pool.h"
#include "symbol/registry/registry.h"
#include "core/search.h"
#include "symbol/registry/shared.h"

#define MAX_FIELDS 65535

struct field {
	uint64_t offset, length;
	const char *name;
};

/* A name with a layout. Each object refers to its own, and so does each match of the user's. */
struct kind {
	struct hwp_shared_block shared;
	const char *name; /* in a copy, it follows this struct */
	uint64_t element_size; /* 0 where each object is one element */
	uint32_t id;
	HWP_ARRAY(struct field) fields;
};

struct hwpmu_objects {
	struct hwp_registry registry;
	struct hwp_timeline timeline;
	struct hwp_shared_set kinds;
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

/* In one block: the struct, the name, the fields, and their names. */
static struct kind *copy_kind(const struct kind *given)
{
	size_t name_room = (strlen(given->name) / sizeof(uint64_t) + 1) * sizeof(uint64_t);
	uint64_t size = sizeof(*given) + name_room;
	struct kind *kind;
	char *texts;

	for (size_t i = 0; i < given->fields.count; i++)
		size += sizeof(struct field) + strlen(given->fields.items[i].name) + 1;
	kind = size == (size_t)size ? hwp_malloc((size_t)size) : NULL;
	if (!kind)
		return NULL;
	*kind = *given;
	texts = (char *)(kind + 1);
	kind->fields.items = (void *)(texts + name_room);
	kind->name = put_text(&texts, given->name);
	texts = (char *)(kind->fields.items + given->fields.count);
	for (size_t i = 0; i < given->fields.count; i++) {
		kind->fields.items[i] = given->fields.items[i];
		kind->fields.items[i].name = put_text(&texts, given->fields.items[i].name);
	}
	return kind;
}

/* Gives a reference; NULL without memory. */
static struct kind *share_kind(struct hwpmu_objects *objects, const struct kind *given)
{
	uint64_t hash = hwp_hash_text(hwp_hash(given->element_size), given->name);
	struct kind *kind;

	for (struct hwp_shared_block *each = hwp_shared_chain(&objects->kinds, hash); each;
	     each = each->next) {
		if (each->hash == hash && same_kind((struct kind *)each, given)) {
			each->references++;
			return (struct kind *)each;
		}
	}
	kind = copy_kind(given);
	if (!kind || !hwp_shared_add(&objects->kinds, &kind->shared, hash))
		return NULL;
	kind->id = objects->kind_count++;
	return kind;
}

struct sweep {
	struct hwp_sample_needs needs;
	struct hwp_shared_set *kinds;
};

static bool is_needed(const struct hwp_lifetime_span *span, void *sweep)
{
	return hwp_span_is_needed(&((struct sweep *)sweep)->needs, span, false);
}

static void drop_kind(void *kind, void *sweep)
{
	hwp_shared_drop(((struct sweep *)sweep)->kinds, kind);
}

static bool add(struct hwpmu_objects *objects, const struct hwpmu_object *object,
		const struct kind *given)
{
	struct kind *kind;
	bool added;

	pthread_mutex_lock(&objects->registry.lock);
	if (hwp_timeline_wants_sweep(&objects->timeline))
		hwp_timeline_sweep(
			&objects->timeline, is_needed, drop_kind,
			&(struct sweep){ hwp_registry_needs(&objects->registry), &objects->kinds });
	kind = share_kind(objects, given);
	added = kind &&
		hwp_timeline_add(&objects->timeline, object->address, object->length,
				 hwp_registry_count_addition(&objects->registry, object->time),
				 kind, NULL);
	if (kind && !added) {
		/* A kind that was new gives its id back. */
		objects->kind_count -= kind->shared.references == 1;
		hwp_shared_drop(&objects->kinds, &kind->shared);
	}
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
	struct hwp_lifetime_span *span;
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

static void describe(const struct hwp_lifetime_span *span, uint64_t address,
		     struct hwpmu_object_match *out)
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
	const struct hwp_lifetime_span *span;

	pthread_mutex_lock(&objects->registry.lock);
	span = hwp_timeline_find(&objects->timeline, address, time);
	if (span) {
		describe(span, address, out);
		((struct kind *)span->item)->shared.references += for_user;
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

int hwpmu_objects_release_match(struct hwpmu_objects *objects, struct hwpmu_object_match *match,
				struct hwpmu_error *err)
{
	struct kind *kind;
	int rc = check_handle(objects, err);

	if (rc == 0)
		rc = hwp_check_match(
			match, offsetof(struct hwpmu_object_match, field) + sizeof(char *), err);
	if (rc < 0 || !match->name)
		return rc;
	kind = (struct kind *)(uintptr_t)match->name - 1;
	pthread_mutex_lock(&objects->registry.lock);
	if (hwp_shared_is_in(&objects->kinds, &kind->shared)) {
		hwp_shared_drop(&objects->kinds, &kind->shared);
		match->name = match->field = NULL;
	}
	pthread_mutex_unlock(&objects->registry.lock);
	return match->name ? hwp_fail_foreign_match(err) : 0;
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

bool hwp_objects_match_is_array(const struct hwpmu_object_match *match)
{
	const struct kind *kind = (const struct kind *)(uintptr_t)match->name - 1;

	return kind->element_size && kind->element_size < match->length;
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
	hwp_timeline_free(&objects->timeline, NULL, NULL);
	hwp_shared_free(&objects->kinds);
	hwp_registry_destroy(&objects->registry);
	hwp_free(objects);
}
