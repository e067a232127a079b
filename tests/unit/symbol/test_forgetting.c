/* Registries free what no sample can refer to, and nothing else. */
#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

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

static uint64_t clock_ns;

static uint64_t read_clock(void)
{
	return clock_ns;
}

static bool has_code(struct hwpmu_jit *jit, uint64_t number)
{
	HWPMU_OPTS(hwpmu_jit_match, match);
	int rc = hwpmu_jit_find(jit, address_of(number), number, &match, &err);

	ck_assert_pstr_eq(match.name, rc ? test_format("f%u", (unsigned)number) : NULL);
	ASSERT_OK(hwpmu_jit_release_match(jit, &match, &err));
	return rc;
}

/* As time goes by: the number of each is its time, whether that is given or not. */
static void add_code_now(struct hwpmu_jit *jit, uint64_t count, bool timed)
{
	for (uint64_t end = clock_ns + count; clock_ns < end; clock_ns++)
		if (add_code(jit, clock_ns, 1, timed, &err) < 0)
			ck_abort_msg("%s", err.message);
}

enum {
	WITHOUT_TIMES,
	WITH_TIMES,
	WITH_A_RESOLVER_WHOSE_STREAM_IS_CLOSED,
	UNREAD_CASES
};

TEST_EACH(without_readers_only_the_recent_code_stays_and_that_for_a_recording, UNREAD_CASES)
{
	const uint64_t opened_at = 1000000, recorded = 5000, count = 400000;
	struct hwpmu_symbols *symbols = NULL;
	struct hwpmu_jit *jit;

	fake_sys.now = read_clock;
	clock_ns = opened_at;
	jit = open_registry();
	ASSERT_OK(add_code(jit, 1, recorded, true, &err));
	if (_i == WITH_A_RESOLVER_WHOSE_STREAM_IS_CLOSED) {
		symbols = open_reader(jit);
		add_code_now(jit, ROUND, false);
		symbols->observer.closing(&symbols->observer);
	}
	add_code_now(jit, count, _i == WITH_TIMES);
	ck_assert(has_code(jit, 1) && has_code(jit, recorded - SLOTS));
	ck_assert(has_code(jit, clock_ns - 131072 - SLOTS));
	ck_assert(!has_code(jit, opened_at + 2 * ROUND));
	ck_assert_uint_lt(jit->table.timeline.spans.count, 2 * 131072);
	if (symbols)
		assert_is(symbols, locate(symbols, opened_at + 5), opened_at + 5);
	hwpmu_symbols_close(symbols);
	hwpmu_jit_close(jit);
}

TEST(code_that_was_loaded_stays_for_a_recording)
{
	const char *folder = tree_new(1);
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = HWPMU_JIT_WRITE_JITDUMP, .folder = folder);
	static char bytes[16];
	HWPMU_OPTS(hwpmu_jit_code, code, .address = (uintptr_t)bytes, .length = 16, .name = "old");
	HWPMU_OPTS(hwpmu_jit_match, match);
	struct hwpmu_jit *jit, *writer;

	fake_sys.now = read_clock;
	clock_ns = 10;
	jit = open_registry();
	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &writer, &err));
	ASSERT_OK(hwpmu_jit_add(writer, &code, &err));
	clock_ns = 20;
	code.name = "new";
	ASSERT_OK(hwpmu_jit_add(writer, &code, &err));
	ck_assert_int_eq(hwpmu_jit_load(jit, writer->writer.dump.path, &err), 2);
	add_code_now(jit, 300000, false);
	ck_assert(!has_code(jit, 20));
	ck_assert_int_eq(hwpmu_jit_find(jit, code.address, 15, &match, &err), 1);
	ck_assert_str_eq(match.name, "old");
	hwpmu_jit_close(writer);
	hwpmu_jit_close(jit);
}

TEST(a_paused_reader_keeps_only_what_it_sampled)
{
	struct hwpmu_symbols *busy, *paused;
	struct hwpmu_jit *jit;
	uint64_t held;

	fake_sys.now = read_clock;
	clock_ns = 1;
	jit = open_registry();
	busy = open_reader(jit);
	paused = open_reader(jit);
	add_code_now(jit, ROUND, false);
	held = locate(paused, 7);
	hwp_symbols_advance(paused, clock_ns, true);
	hwp_symbols_pause(paused, true);
	for (int round = 0; round < 20; round++) {
		add_code_now(jit, ROUND, false);
		for (uint64_t number = clock_ns - ROUND; number < clock_ns; number += 2)
			hwp_locate(busy, RIG_PID, number, address_of(number), &(uint64_t){ 0 });
		hwp_symbols_advance(busy, clock_ns, false);
		ck_assert_uint_lt(jit->table.timeline.spans.count, 3 * ROUND);
	}
	assert_is(paused, held, 7);
	hwpmu_symbols_close(busy);
	hwp_symbols_pause(paused, false);
	add_code_now(jit, 5 * ROUND, false);
	assert_is(paused, locate(paused, clock_ns - 5 * ROUND), clock_ns - 5 * ROUND);
	hwpmu_symbols_close(paused);
	hwpmu_jit_close(jit);
}

TEST(any_number_of_readers_keep_what_they_sampled)
{
	struct hwpmu_jit *jit = open_registry();
	struct hwpmu_symbols *readers[70];
	uint64_t held[LENGTH(readers)];

	ASSERT_OK(add_code(jit, 1, ROUND, true, &err));
	for (size_t i = 0; i < LENGTH(readers); i++) {
		readers[i] = open_reader(jit);
		held[i] = locate(readers[i], i + 1);
	}
	for (size_t i = 0; i < LENGTH(readers); i++)
		hwp_symbols_advance(readers[i], 10 * ROUND, i % 2);
	ASSERT_OK(add_code(jit, 1 + ROUND, 5 * ROUND, true, &err));
	ck_assert(!has_code(jit, 1));
	for (size_t i = 0; i < LENGTH(readers); i++) {
		if (i % 2)
			assert_is(readers[i], held[i], i + 1);
		hwpmu_symbols_close(readers[i]);
	}
	ck_assert_uint_eq(jit->table.held.count, 0);
	hwpmu_jit_close(jit);
}

static int look_up_object(struct hwpmu_objects *objects, uint64_t number, bool release)
{
	struct hwpmu_object_field field = { 0, 8, "head" };
	HWPMU_OPTS(hwpmu_object_match, match);
	char name[32];
	HWPMU_OPTS(hwpmu_object, object, .field_count = 1, .address = address_of(number),
		   .length = 0x80, .time = number, .name = name, .fields = &field);

	snprintf(name, sizeof(name), "request %u", (unsigned)number);
	if (hwpmu_objects_add(objects, &object, &err) < 0 ||
	    hwpmu_objects_find(objects, object.address, number, &match, &err) != 1 ||
	    strcmp(match.name, name) != 0 || strcmp(match.field, "head") != 0)
		return -1;
	return release ? hwpmu_objects_release_match(objects, &match, &err) : 0;
}

static int look_up_code(struct hwpmu_jit *jit, uint64_t number, bool release)
{
	HWPMU_OPTS(hwpmu_jit_match, match);

	if (add_code(jit, number, 1, true, &err) < 0 ||
	    hwpmu_jit_find(jit, address_of(number), number, &match, &err) != 1)
		return -1;
	return release ? hwpmu_jit_release_match(jit, &match, &err) : 0;
}

TEST_EACH(a_name_that_was_found_stays_once_unless_it_is_released, 2)
{
	const long count = 50 * ROUND;
	struct hwpmu_jit *jit = open_registry();
	struct hwpmu_symbols *symbols = open_reader(jit);
	struct hwpmu_objects *objects;
	bool release = _i;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	hwp_symbols_read_objects(symbols, objects);
	for (long i = 1; i <= count; i++) {
		if (look_up_code(jit, i, release) < 0 || look_up_object(objects, i, release) < 0)
			ck_abort_msg("%ld: %s", i, err.message);
		if (i % 100 == 0)
			hwp_symbols_advance(symbols, i, false);
	}
	ck_assert_int_lt(live_allocations, (release ? 0 : 2 * count) + 4 * ROUND);
	ck_assert_int_gt(live_allocations, release ? 0 : 2 * count);
	hwpmu_symbols_close(symbols);
	hwpmu_objects_close(objects);
	hwpmu_jit_close(jit);
}

TEST(releasing_one_match_leaves_the_texts_of_another)
{
	HWPMU_OPTS(hwpmu_jit_match, kept);
	HWPMU_OPTS(hwpmu_jit_match, given_back);
	struct hwpmu_jit *jit = open_registry(), *other = open_registry();
	struct hwpmu_symbols *symbols = open_reader(jit);

	ASSERT_OK(add_code(jit, 1, 1, true, &err));
	ck_assert_int_eq(hwpmu_jit_find(jit, address_of(1), 1, &kept, &err), 1);
	ck_assert_int_eq(hwpmu_jit_find(jit, address_of(1), 1, &given_back, &err), 1);
	ASSERT_FAILS(hwpmu_jit_release_match(other, &given_back, &err), HWPMU_REASON_BAD_INPUT,
		     "this registry");
	for (int twice = 0; twice < 2; twice++)
		ASSERT_OK(hwpmu_jit_release_match(jit, &given_back, &err));
	ck_assert(!given_back.name && !given_back.file);
	ASSERT_FAILS(hwpmu_jit_release_match(jit, NULL, &err), HWPMU_REASON_BAD_INPUT, "NULL");
	given_back.size = 8;
	ASSERT_FAILS(hwpmu_jit_release_match(jit, &given_back, &err), HWPMU_REASON_BAD_INPUT,
		     "size");
	hwp_symbols_advance(symbols, 10 * ROUND, false);
	ASSERT_OK(add_code(jit, 2, 5 * ROUND, true, &err));
	ck_assert(!has_code(jit, 1));
	ck_assert_str_eq(test_format("%s %s", kept.name, kept.file), "f1 b.lua");
	hwpmu_symbols_close(symbols);
	hwpmu_jit_close(other);
	hwpmu_jit_close(jit);
}

TEST(the_match_of_another_registry_of_objects_is_refused)
{
	HWPMU_OPTS(hwpmu_object_match, match);
	struct hwpmu_objects *objects, *other;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &other, &err));
	ck_assert(look_up_object(objects, 1, true) == 0 && look_up_object(other, 1, true) == 0);
	ck_assert_int_eq(hwpmu_objects_find(objects, address_of(1), 1, &match, &err), 1);
	ASSERT_FAILS(hwpmu_objects_release_match(other, &match, &err), HWPMU_REASON_BAD_INPUT,
		     "this registry");
	ASSERT_OK(hwpmu_objects_release_match(objects, &match, &err));
	ck_assert(!match.name && !match.field);
	hwpmu_objects_close(other);
	hwpmu_objects_close(objects);
}

TEST(more_than_a_tebibyte_of_code_can_pass_through)
{
	HWPMU_OPTS(hwpmu_jit_code, code, .address = 0x1000, .length = 1U << 31, .name = "vast");
	struct hwpmu_jit *jit = open_registry();
	struct hwpmu_symbols *symbols = open_reader(jit), *keeper = open_reader(jit);
	uint64_t held;

	ASSERT_OK(add_code(jit, 1, 1, true, &err));
	held = locate(keeper, 1);
	for (code.time = 2; code.time < 1200; code.time++) {
		ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
		ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, code.time, 0x1001)),
				 "vast");
		hwp_symbols_advance(symbols, code.time, code.time % 5);
	}
	keeper->generated.last_located = NULL;
	assert_is(keeper, held, 1);
	hwpmu_symbols_close(keeper);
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
	hwp_registry_advance(&reader, 4 * SLOTS);
	jit->table.timeline.sweep_at = 0;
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
