/* Which file an address belongs to at a time. None of these files exists. */
#include "resolver_rig.h"
#include "support/builders/random.h"
#include "support/fake_sys.h"

#define ASSERT_MODULE(pid, time, address, expected) \
	ck_assert_str_eq(rig_resolve(symbols, pid, time, address)->module->path, expected)

#define MAP(at, process, start, size, path)                                           \
	{                                                                             \
		HWPMU_RECORD_MAP, .time = (at), .pid = (process), .address = (start), \
				  .length = (size), .name = (path)                    \
	}
#define FORK(at, child, parent)                                                  \
	{                                                                        \
		HWPMU_RECORD_FORK, .time = (at), .pid = (child), .tid = (child), \
				   .parent_pid = (parent)                        \
	}
#define EXEC(at, process)                                                               \
	{                                                                               \
		HWPMU_RECORD_NAME, HWPMU_RECORD_IS_EXEC, .time = (at), .pid = (process) \
	}
#define EXIT(at, process)                                                           \
	{                                                                           \
		HWPMU_RECORD_EXIT, .time = (at), .pid = (process), .tid = (process) \
	}

TEST_EACH(mappings_follow_forks_and_execs_in_any_order, 20)
{
	struct hwpmu_record records[] = {
		MAP(0, 1, 0x10000, 0x9000, "/no/shell"),
		MAP(20, 1, 0x12000, 0x1000, "/no/patch"),
		FORK(30, 2, 1),
		MAP(40, 1, 0x10000, 0x1000, "/no/late"),
		FORK(45, 3, 2),
		EXEC(50, 2),
		MAP(60, 2, 0x18000, 0x1000, "/no/tool"),
		EXIT(70, 2),
		FORK(80, 2, 1),
	};
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	uint64_t seed = (uint64_t)_i + 1;

	for (size_t left = LENGTH(records); left; left--) {
		size_t chosen = random_next(&seed) % left;

		rig_record(symbols, records[chosen]);
		records[chosen] = records[left - 1];
		/* An answer that is cached now must not outlive the next record. */
		rig_resolve(symbols, 2, 65, 0x18000);
	}
	ASSERT_MODULE(2, 65, 0x18000, "/no/tool");
	ASSERT_MODULE(1, 19, 0x12000, "/no/shell");
	ASSERT_MODULE(1, 20, 0x12000, "/no/patch");
	ASSERT_MODULE(1, 19, 0x12fff, "/no/shell");
	ASSERT_MODULE(1, 20, 0x13000, "/no/shell");
	ASSERT_MODULE(1, 20, 0x19000, "[unknown]");
	ASSERT_MODULE(2, 49, 0x10000, "/no/shell");
	ASSERT_MODULE(2, 49, 0x12000, "/no/patch");
	ASSERT_MODULE(2, 50, 0x10000, "[unknown]");
	ASSERT_MODULE(2, 59, 0x18000, "[unknown]");
	ASSERT_MODULE(2, 85, 0x10000, "/no/late");
	ASSERT_MODULE(2, 85, 0x18000, "/no/shell");
	ASSERT_MODULE(3, 99, 0x10000, "/no/shell");
	ASSERT_MODULE(9, 99, 0x10000, "[unknown]");
	ck_assert_uint_eq(rig_resolve(symbols, 1, 20, 0x13004)->address, 0x3004);
	ck_assert_uint_eq(rig_resolve(symbols, 1, 20, 0x13004)->flags, HWPMU_SYMBOL_FILE_OFFSET);
	ASSERT_CONTAINS(rig_notes(symbols), "/no/shell has no names: it was not found");
	hwpmu_symbols_close(symbols);
}

TEST(data_mapped_over_code_hides_it)
{
	struct hwpmu_record data = MAP(10, 1, 0x10000, 0x1000, "//anon");
	struct hwpmu_symbols *symbols = rig_open(0, NULL);

	data.flags = HWPMU_RECORD_IS_DATA;
	rig_map(symbols, 1, 0, 0x10000, 0x2000, "/no/library");
	rig_record(symbols, data);
	ASSERT_MODULE(1, 9, 0x10000, "/no/library");
	ASSERT_MODULE(1, 10, 0x10000, "[unknown]");
	ASSERT_MODULE(1, 10, 0x11000, "/no/library");
	hwpmu_symbols_close(symbols);
}

TEST(odd_records_give_unknown_addresses_unchanged)
{
	struct hwpmu_record vast = MAP(0, 1, 0x10000, UINT64_MAX, "/no/vast");
	struct hwpmu_symbols *symbols = rig_open(0, NULL);

	rig_record(symbols, vast);
	rig_map(symbols, 2, 0, 0x10000, 0, "/no/empty");
	rig_record(symbols, (struct hwpmu_record)FORK(5, 3, 4));
	rig_record(symbols, (struct hwpmu_record)FORK(5, 4, 3));
	for (uint32_t pid = 1; pid <= 4; pid++) {
		ASSERT_MODULE(pid, 9, 0x7f0012345678, "[unknown]");
		ck_assert_uint_eq(rig_resolve(symbols, pid, 9, 0x7f0012345678)->address,
				  0x7f0012345678);
	}
	hwpmu_symbols_close(symbols);
}

TEST(reloading_a_library_for_ever_takes_bounded_memory)
{
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	const uint64_t last = 100000;

	rig_map(symbols, 1, 0, 0x10000, 0x9000, "/no/host");
	for (uint64_t time = 1; time <= last; time++)
		rig_map(symbols, 1, time, 0x12000, 0x1000, time % 2 ? "/no/odd" : "/no/even");
	ck_assert_int_lt(live_allocations, 5000);
	ASSERT_MODULE(1, last, 0x12000, "/no/even");
	ASSERT_MODULE(1, last - 1001, 0x12000, "/no/odd");
	/* What is forgotten is unknown, and not what lay beneath it. */
	ASSERT_MODULE(1, 7, 0x12000, "[unknown]");
	ASSERT_MODULE(1, 7, 0x11000, "/no/host");
	ASSERT_MODULE(1, last, 0x13000, "/no/host");
	hwpmu_symbols_close(symbols);
}

TEST(a_storm_of_processes_takes_bounded_memory_and_spares_a_daemon)
{
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	const uint32_t last = 100000;

	rig_map(symbols, 1, 0, 0x10000, 0x1000, "/no/daemon");
	rig_record(symbols, (struct hwpmu_record)FORK(1, 2, 1));
	rig_record(symbols, (struct hwpmu_record)EXIT(2, 1));
	for (uint32_t pid = 10; pid <= last; pid++) {
		rig_record(symbols, (struct hwpmu_record)FORK(pid, pid, 3));
		rig_map(symbols, pid, pid, 0x10000, 0x1000, "/no/job");
		rig_record(symbols, (struct hwpmu_record)EXIT(pid, pid));
	}
	ck_assert_int_lt(live_allocations, 4 * 9000);
	ASSERT_MODULE(2, last, 0x10000, "/no/daemon");
	ASSERT_MODULE(last - 4000, last, 0x10000, "/no/job");
	hwpmu_symbols_close(symbols);
}

#define SPAN 300

/* Checked against a list of who mapped each byte last, at both ends of the address space. */
TEST_EACH(forgetting_keeps_just_the_mappings_that_still_show, 10)
{
	const uint64_t base = _i % 2 ? UINT64_MAX - (SPAN - 1) : 0, last = 500;
	struct hwp_spaces spaces = { 0 };
	uint64_t seed = (uint64_t)_i + 1;
	uint64_t born[SPAN] = { 0 };
	int64_t before = 0, showing = 0;

	for (uint64_t time = 1; time <= last; time++) {
		uint64_t start = random_below(&seed, SPAN);
		uint64_t length = 1 + random_below(&seed, HWP_MIN(SPAN - start, 12));
		struct hwpmu_record map = MAP(time, 1, base + start, length, "/no/code");

		ck_assert(hwp_spaces_record(&spaces, &map));
		for (uint64_t at = start; at < start + length; at++)
			born[at] = time;
		if (time == 1) {
			hwp_spaces_forget(&spaces, time);
			before = live_allocations - 1;
		}
	}
	hwp_spaces_forget(&spaces, last);
	for (uint64_t time = 1; time <= last; time++) {
		bool shows = false;

		for (size_t at = 0; at < SPAN; at++)
			shows |= born[at] == time;
		showing += shows;
	}
	/* Each region has a copy of its path. */
	ck_assert_int_eq(live_allocations - before, showing);
	for (size_t at = 0; at < SPAN; at++) {
		struct hwp_extent extent = { 0, UINT64_MAX, 0, UINT64_MAX };
		const struct hwp_region *region =
			hwp_spaces_find(&spaces, 1, last, base + at, &extent);

		ck_assert_uint_eq(region ? region->born : 0, born[at]);
	}
	hwp_spaces_free(&spaces);
}

TEST(mapping_at_fresh_addresses_for_ever_takes_bounded_memory_and_spares_the_program)
{
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	const uint64_t last = 200000;

	rig_map(symbols, 1, 0, 0x10000, 0x1000, "/no/host");
	rig_map(symbols, 1, 0, 0x20000, 0x2000, "/no/unloaded");
	for (uint64_t time = 1; time <= last; time++)
		rig_map(symbols, 1, time, time == 10000 ? 0x21000 : 0x100000 + time * 0x2000,
			0x1000, "/no/page");
	ck_assert_int_lt(live_allocations, 110000);
	ASSERT_MODULE(1, last, 0x10000, "/no/host");
	ASSERT_MODULE(1, last, 0x100000 + last * 0x2000, "/no/page");
	/* What is forgotten is unknown, and not what lay beneath it. */
	ASSERT_MODULE(1, last, 0x21000, "[unknown]");
	hwpmu_symbols_close(symbols);
}
