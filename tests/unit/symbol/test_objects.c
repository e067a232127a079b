#include <unistd.h>

#include "support/faults.h"
#include "symbol/resolve/locate.h"

static struct hwpmu_error err;

static const struct hwpmu_object_field particle[] = { { 16, 4, "mass" }, { 0, 12, "position" } };

static struct hwpmu_object particles(uint64_t address, uint64_t time)
{
	HWPMU_OPTS(hwpmu_object, object, .field_count = LENGTH(particle), .address = address,
		   .length = 2400, .time = time, .element_size = 24, .name = "particles",
		   .fields = particle);

	return object;
}

static const char *place_at(struct hwpmu_objects *objects, uint64_t address, uint64_t time)
{
	HWPMU_OPTS(hwpmu_object_match, match);

	if (hwpmu_objects_find(objects, address, time, &match, &err) != 1)
		return "?";
	return test_format("%u %s[%u]%s%s", match.id, match.name, (unsigned)match.element,
			   match.field ? "." : "", match.field ? match.field : "");
}

TEST(addresses_resolve_to_elements_and_fields_inside_an_arena)
{
	HWPMU_OPTS(hwpmu_object, arena, .address = 0, .length = 1 << 30, .time = 1,
		   .name = "arena");
	struct hwpmu_object first = particles(10000, 10), second = particles(20000, 10);
	struct hwpmu_objects *objects;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &arena, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &first, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &second, &err));
	ASSERT_OK(hwpmu_objects_retire(objects, 10000, 20, &err));
	ck_assert_str_eq(place_at(objects, 10011, 10), "1 particles[0].position");
	ck_assert_str_eq(place_at(objects, 10012, 10), "1 particles[0]");
	ck_assert_str_eq(place_at(objects, 10000 + 99 * 24 + 19, 19), "1 particles[99].mass");
	ck_assert_str_eq(place_at(objects, 12400, 19), "0 arena[0]");
	ck_assert_str_eq(place_at(objects, 10011, 20), "0 arena[0]");
	ck_assert_str_eq(place_at(objects, 20016, 0), "1 particles[0].mass");
	ck_assert_str_eq(place_at(objects, 1 << 30, 0), "?");
	second.field_count = 1;
	ASSERT_OK(hwpmu_objects_add(objects, &second, &err));
	ck_assert_str_eq(place_at(objects, 20000, 0), "2 particles[0]");
	hwpmu_objects_close(objects);
}

TEST(another_processs_samples_match_no_object)
{
	struct hwpmu_origin origin = { .flags = HWPMU_ORIGIN_MONOTONIC };
	struct hwpmu_sample sample = { HWPMU_FIELD_TID | HWPMU_FIELD_TIME,
				       .pid = (uint32_t)getpid(), .time = 10, .origin = &origin };
	struct hwpmu_object object = particles(10000, 10);
	struct hwpmu_object_match match;
	struct hwpmu_objects *objects;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &object, &err));
	hwpmu_objects_close(hwp_objects_hold(objects));
	ck_assert(hwp_objects_match(objects, &sample, 10016, &match));
	ck_assert(match.field_index == 1 && match.field_offset == 16);
	sample.pid++;
	ck_assert(!hwp_objects_match(objects, &sample, 10016, &match));
	hwpmu_objects_close(objects);
}

TEST(bad_layouts_are_refused_with_their_cause)
{
	static const struct {
		struct hwpmu_object_field fields[2];
		const char *cause;
	} layouts[] = {
		{ { { 4, 4, "b" }, { 0, 5, "a" } }, "\"a\" and \"b\" overlap" },
		{ { { 0, 4, "a" }, { 21, 4, "b" } }, "\"b\" ends past the 24 bytes" },
		{ { { 0, 4, "a" }, { UINT32_MAX, 4, "b" } }, "\"b\" ends past" },
		{ { { 0, 4, "a" }, { 4, 0, "b" } }, "length of \"b\" is 0" },
		{ { { 0, 4, "a" }, { 4, 4, NULL } }, "field has no name" },
	};
	struct hwpmu_object object = particles(10000, 10);
	struct hwpmu_objects *objects;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	for (size_t i = 0; i < LENGTH(layouts); i++) {
		object.fields = layouts[i].fields;
		ASSERT_FAILS(hwpmu_objects_add(objects, &object, &err), HWPMU_REASON_BAD_INPUT,
			     layouts[i].cause);
	}
	ASSERT_FAILS(hwpmu_objects_retire(objects, 10000, 0, &err), HWPMU_REASON_NOT_FOUND,
		     "0x2710");
	hwpmu_objects_close(objects);
}

static int register_particles(void *user, struct hwpmu_error *error)
{
	struct hwpmu_object object = particles(10000, 10);
	struct hwpmu_objects *objects;
	int rc = hwpmu_objects_open(user, NULL, &objects, error);

	if (rc == 0 && hwpmu_objects_add(objects, &object, error) < 0)
		rc = hwpmu_objects_add(objects, &object, error);
	if (rc == 0)
		ck_assert_str_eq(place_at(objects, 10016, 10), "0 particles[0].mass");
	hwpmu_objects_close(objects);
	return rc;
}

TEST(objects_survive_faults)
{
	inject_faults(register_particles, NULL);
}
