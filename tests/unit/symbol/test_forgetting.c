/* Registries free what no sample can refer to, and nothing else. */
#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"

#define SLOTS 16
#define ROUND 2000

static struct hwpmu_error err;

static uint64_t address_of(uint64_t number)
{
	return 0x1000 + number % SLOTS * 0x100;
}

/* Each replaces the one that came SLOTS before it. With `timed`, its number is its time. */
static int add_code(struct hwpmu_jit *jit, uint64_t first, uint64_t count, bool timed,
		    struct hwpmu_error *error)
{
	struct hwpmu_jit_line line = { 0, 0, "b.lua" };
	char name[32];
	int rc = 0;

	for (uint64_t i = first; rc == 0 && i < first + count; i++) {
		HWPMU_OPTS(hwpmu_jit_code, code, .line_count = 1, .address = address_of(i),
			   .length = 0x80, .time = timed ? i : 0, .name = name, .file = "a.lua",
			   .lines = &line);

		line.line = (uint32_t)i;
		snprintf(name, sizeof(name), "f%u", (unsigned)i);
		rc = hwpmu_jit_add(jit, &code, error);
	}
	return rc;
}

static struct hwpmu_jit *open_registry(void)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .pid = RIG_PID);
	struct hwpmu_jit *jit;

	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	return jit;
}

static struct hwpmu_symbols *open_reader(struct hwpmu_jit *jit)
{
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .jit = jit);
	struct hwpmu_symbols *symbols;

	ASSERT_OK(rig_try_open(NULL, &opts, &symbols, &err));
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	return symbols;
}

static uint64_t locate(struct hwpmu_symbols *symbols, uint64_t number)
{
	uint64_t location;

	ck_assert_int_eq(hwp_locate(symbols, RIG_PID, number, address_of(number), &location), 0);
	return location;
}

static void assert_is(struct hwpmu_symbols *symbols, uint64_t location, uint64_t number)
{
	const struct hwpmu_symbol *symbol;

	ASSERT_OK(hwp_symbols_describe(symbols, location, true, &symbol, &err));
	ck_assert_str_eq(rig_name(symbol), test_format("f%u", (unsigned)number));
	ck_assert_str_eq(symbol->file, "b.lua");
	ck_assert_uint_eq(symbol->line, number);
}

TEST_EACH(code_goes_once_its_samples_are_delivered, 2)
{
	HWPMU_OPTS(hwpmu_jit_match, match);
	HWPMU_OPTS(hwpmu_jit_match, later);
	struct hwpmu_jit *jit = open_registry();
	struct hwpmu_symbols *symbols = open_reader(jit);
	bool holds_locations = _i;
	uint64_t held = 0;

	for (uint64_t first = 1; first < 50 * ROUND; first += ROUND) {
		ASSERT_OK(add_code(jit, first, ROUND, true, &err));
		assert_is(symbols, locate(symbols, first), first);
		if (first == 1) {
			held = locate(symbols, 7);
			ck_assert_int_eq(hwpmu_jit_find(jit, address_of(9), 9, &match, &err), 1);
		}
		if (first == 1 + 10 * ROUND)
			ck_assert_int_eq(
				hwpmu_jit_find(jit, address_of(first), first, &later, &err), 1);
		hwp_symbols_advance(symbols, first + ROUND, holds_locations);
		ck_assert_uint_lt(jit->table.timeline.spans.count, 3 * ROUND);
	}
	if (holds_locations)
		assert_is(symbols, held, 7);
	else
		ck_assert_uint_eq(symbols->described[true].count, 0);
	ck_assert_str_eq(test_format("%s %s", match.name, match.file), "f9 b.lua");
	ck_assert_str_eq(test_format("%s %s", later.name, later.file), "f20001 b.lua");
	hwpmu_jit_close(jit);
	hwpmu_symbols_close(symbols);
}

TEST(code_stays_for_the_slowest_reader)
{
	struct hwpmu_jit *jit = open_registry();
	struct hwpmu_symbols *quick = open_reader(jit), *slow = open_reader(jit);

	for (uint64_t first = 1; first < 20 * ROUND; first += ROUND) {
		ASSERT_OK(add_code(jit, first, ROUND, true, &err));
		hwp_symbols_advance(quick, first + ROUND, false);
		if (first == 1 + 4 * ROUND) {
			assert_is(slow, locate(slow, 1), 1);
			hwpmu_symbols_close(slow);
		}
	}
	ck_assert_uint_lt(jit->table.timeline.spans.count, 3 * ROUND);
	hwpmu_symbols_close(quick);
	hwpmu_jit_close(jit);
}

TEST_EACH(a_registry_without_readers_is_bounded_unless_it_was_given_times, 2)
{
	const uint64_t count = 500000;
	struct hwpmu_jit *jit = open_registry();

	ASSERT_OK(add_code(jit, 1, count, _i, &err));
	ck_assert_uint_ge(jit->table.timeline.spans.count, _i ? count : 131072);
	ck_assert(_i || jit->table.timeline.spans.count < count - 131072);
	hwpmu_jit_close(jit);
}

TEST(more_than_a_tebibyte_of_code_can_pass_through)
{
	HWPMU_OPTS(hwpmu_jit_code, code, .address = 0x1000, .length = 1U << 31, .name = "vast");
	struct hwpmu_jit *jit = open_registry();
	struct hwpmu_symbols *symbols = open_reader(jit);

	for (code.time = 1; code.time < 1000; code.time++) {
		ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
		ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, code.time, 0x2000)),
				 "vast");
		hwp_symbols_advance(symbols, code.time, false);
	}
	hwpmu_symbols_close(symbols);
	hwpmu_jit_close(jit);
}

TEST(objects_and_their_names_go_once_their_samples_are_delivered)
{
	struct hwpmu_object_field field = { 0, 8, "head" };
	HWPMU_OPTS(hwpmu_object_match, early);
	HWPMU_OPTS(hwpmu_object_match, match);
	struct hwpmu_symbols *symbols = open_reader(NULL);
	struct hwpmu_objects *objects;
	char name[32];

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	hwp_symbols_read_objects(symbols, objects);
	for (uint64_t i = 1; i <= 50 * ROUND; i++) {
		HWPMU_OPTS(hwpmu_object, object, .field_count = 1,
			   .address = i == 1 ? 0x100000 : address_of(i), .length = 0x80, .time = i,
			   .name = name, .fields = &field);

		snprintf(name, sizeof(name), "request %u", (unsigned)i);
		if (hwpmu_objects_add(objects, &object, &err) < 0)
			ck_abort_msg("%s", err.message);
		if (i == 2)
			ck_assert_int_eq(
				hwpmu_objects_find(objects, address_of(i), i, &early, &err), 1);
		if (i % ROUND == 0)
			hwp_symbols_advance(symbols, i - ROUND, true);
	}
	ck_assert_int_lt(live_allocations, 5 * ROUND);
	ck_assert_int_eq(hwpmu_objects_find(objects, address_of(3), 3, &match, &err), 0);
	ck_assert_int_eq(
		hwpmu_objects_find(objects, address_of(49 * ROUND), 49 * ROUND, &match, &err), 1);
	ck_assert_str_eq(match.name, test_format("request %d", 49 * ROUND));
	ck_assert_int_eq(hwpmu_objects_find(objects, 0x100000, 50 * ROUND, &match, &err), 1);
	ck_assert_str_eq(match.name, "request 1");
	ck_assert_str_eq(test_format("%s.%s", early.name, early.field), "request 2.head");
	hwpmu_objects_close(objects);
	hwpmu_symbols_close(symbols);
}

static int sweep_code(void *unused, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_jit_match, match);
	struct hwp_registry_reader reader = { 0 };
	struct hwpmu_jit *jit;
	int rc = hwpmu_jit_open(NULL, NULL, &jit, error);

	(void)unused;
	if (rc < 0)
		return rc;
	hwp_registry_join(&reader, &jit->registry);
	rc = add_code(jit, 1, 4 * SLOTS, true, error);
	hwp_registry_advance(&reader, 4 * SLOTS, false);
	jit->registry.sweep_at = 0;
	if (rc == 0)
		rc = add_code(jit, 4 * SLOTS + 1, 1, true, error);
	if (rc == 0)
		rc = hwpmu_jit_find(jit, address_of(60), 4 * SLOTS, &match, error);
	if (rc >= 0)
		ck_assert_pstr_eq(match.name, "f60");
	hwp_registry_leave(&reader);
	hwpmu_jit_close(jit);
	return HWP_MIN(rc, 0);
}

TEST(a_sweep_without_memory_loses_nothing)
{
	inject_faults(sweep_code, NULL);
}
