/* Cache lines in this program's own variables, on hand-built memory samples. */
#include <unistd.h>

#include "fixture.h"
#include "support/faults.h"

#define IN_L3 (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L3))
#define MODIFIED_LOAD (PERF_MEM_S(OP, LOAD) | IN_L3 | PERF_MEM_S(SNOOP, HITM))
#define STORE (PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L1))
#define UNNAMED 0x100000

static _Alignas(64) struct {
	struct {
		uint64_t hits, misses;
	} of_worker[4];
} scores;

static struct hwpmu_error err;

static struct recording new_recording(void)
{
	struct recording r =
		fixture_new(PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);

	fixture_map(&r);
	return r;
}

static void add_access(struct recording *r, uint32_t tid, uint64_t address, uint64_t source)
{
	recording_begin(r, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	recording_u64(r, tid == 1 ? AT(alpha, 0) : AT(beta, 0));
	recording_u32(r, getpid());
	recording_u32(r, tid);
	recording_u64(r, 100);
	recording_u64(r, address);
	recording_u64(r, r->events[0].period);
	recording_u64(r, source == STORE ? 0 : 90);
	recording_u64(r, source);
	recording_end(r);
}

static struct recording two_workers(void)
{
	struct recording r = new_recording();

	add_access(&r, 1, AT(&scores.of_worker[0].misses, 0), STORE);
	add_access(&r, 2, AT(&scores.of_worker[3].hits, 0), MODIFIED_LOAD);
	add_access(&r, 2, AT(&scores.of_worker[3].hits, 0), MODIFIED_LOAD);
	return r;
}

static void check_two_workers(const struct hwpmu_profile_table *table)
{
	const struct hwpmu_cache_line_row *row = hwpmu_profile_table_cache_line(table, 0);

	ck_assert(row->address == AT(&scores, 0) && row->sharing == HWPMU_SHARING_FALSE);
	ck_assert(row->modified_loads == 2 && row->stores == 1 && row->latency_total == 180);
	ck_assert(row->offset_count == 2 && row->thread_count == 2);
	ck_assert_str_eq(row->offsets[0]->name, "scores.of_worker[0].misses");
	ck_assert_str_eq(row->offsets[0]->code.symbol, "alpha");
	ck_assert_double_nan(row->offsets[0]->latency_mean);
	ck_assert_str_eq(row->offsets[1]->field, "of_worker[].hits");
	ck_assert(row->offsets[1]->offset == 48 && row->offsets[1]->threads[0] == 2);
	ck_assert_ptr_null(hwpmu_profile_table_cache_line(table, 1));
	ck_assert_ptr_null(hwpmu_profile_table_data(table, 0));
}

static int scenario(void *path, struct hwpmu_error *failure)
{
	HWPMU_OPTS(hwpmu_profile_table_opts, opts, .kind = HWPMU_TABLE_CACHE_LINES);
	struct hwpmu_profile_table *table = NULL;
	struct hwpmu_profile *profile;
	char *text = NULL;
	int rc = fixture_open(path, (struct hwpmu_profile_opts){ 0 }, &profile, failure);

	if (rc == 0)
		rc = hwpmu_profile_table_open(profile, &opts, &table, failure);
	hwpmu_profile_close(profile);
	if (rc == 0) {
		check_two_workers(table);
		rc = hwpmu_profile_table_text(table, &text, failure);
	}
	hwpmu_free(text);
	hwpmu_profile_table_close(table);
	return rc;
}

TEST(cache_lines_of_variables_survive_every_fault)
{
	struct recording r = two_workers();

	inject_faults(scenario, (void *)(uintptr_t)fixture_save(&r));
}

TEST(a_registered_object_wins_over_the_variable_there)
{
	static const struct hwpmu_object_field fields[] = { { 0, 8, "won" }, { 8, 8, "lost" } };
	HWPMU_OPTS(hwpmu_object, games, .name = "games", .address = AT(&scores, 0), .length = 32,
		   .time = 1, .element_size = 16, .fields = fields, .field_count = LENGTH(fields));
	const struct hwpmu_cache_line_row *row;
	struct recording r = two_workers();
	struct hwpmu_objects *objects;

	ASSERT_OK(hwpmu_objects_open(NULL, NULL, &objects, &err));
	ASSERT_OK(hwpmu_objects_add(objects, &games, &err));
	row = hwpmu_profile_table_cache_line(
		TABLE(FIXTURE_PROFILE(&r, .objects = objects), .kind = HWPMU_TABLE_CACHE_LINES), 0);
	ck_assert_str_eq(row->offsets[0]->name, "games[0].lost");
	ck_assert_str_eq(row->offsets[1]->name, "scores.of_worker[3].hits");
	hwpmu_objects_close(objects);
}

TEST_HEAVY(a_full_table_of_cache_lines_says_what_it_lacks, 1)
{
	const uint64_t room = 1 << 19;
	struct recording r = new_recording();
	const struct hwpmu_profile_table *table;

	for (uint64_t i = 0; i < room + 5; i++)
		add_access(&r, 1 + i / 64 % 4096, UNNAMED + i % 64 + i / (64 * 4096) * 64,
			   MODIFIED_LOAD);
	add_access(&r, 1, UNNAMED, MODIFIED_LOAD);
	table = TABLE(FIXTURE_PROFILE(&r), .kind = HWPMU_TABLE_CACHE_LINES);
	ck_assert_uint_eq(hwpmu_profile_table_cache_line(table, 0)->modified_loads, room / 2 + 1);
	ASSERT_CONTAINS(hwpmu_profile_table_caveat(table), "is full, and lacks 5 loads");
}
