/* Jitdump files whose writer buffers its records. */
#include <unistd.h>

#include "jitdump_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

static struct hwpmu_error err;

TEST(code_that_a_running_writer_flushes_late_is_named_late)
{
	struct dump dump = build_dump(false, 0);
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(folder, 0);
	const struct hwpmu_symbol *symbol;
	uint64_t location;

	symbols->provenance.live = true;
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	ck_assert_int_eq(hwp_locate(symbols, RIG_PID, 50, 0x3000, &location), 0);
	dump_put_load(&dump, 40, 0x3000, "buffered");
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	ASSERT_OK(hwp_symbols_describe(symbols, location, false, &symbol, &err));
	ck_assert_pstr_eq(symbol->function, "buffered");
	hwpmu_symbols_close(symbols);
}

/* "new" has 0x1000 from time 30, and "buffered" from 40. */
TEST_EACH(code_that_is_flushed_late_does_not_pass_for_the_older_code_at_its_address, 3)
{
	static const struct {
		uint64_t times[2];
		const char *name;
		bool in_doubt;
	} cases[] = { { { 35, 39 }, "new", false },
		      { { 35, 42 }, "new", true },
		      { { 40, 50 }, "buffered", false } };
	struct dump dump = build_dump(false, 0);
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(folder, 0);
	const struct hwpmu_symbol *symbol;
	uint64_t location;

	symbols->provenance.live = true;
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	for (size_t i = 0; i < 2; i++)
		ck_assert_int_eq(
			hwp_locate(symbols, RIG_PID, cases[_i].times[i], 0x1000, &location), 0);
	ASSERT_OK(hwp_symbols_describe(symbols, location, false, &symbol, &err));
	dump_put_load(&dump, 40, 0x1000, "buffered");
	dump_put_load(&dump, 60, 0x3000, "after all samples");
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	usleep(2000);
	ASSERT_OK(hwp_symbols_describe(symbols, location, false, &symbol, &err));
	ck_assert_pstr_eq(symbol->function, cases[_i].name);
	ck_assert_int_eq(!!(symbol->flags & HWPMU_SYMBOL_AMBIGUOUS), cases[_i].in_doubt);
	hwpmu_symbols_close(symbols);
}

#define MS UINT64_C(1000000)
#define HOUR (3600000 * MS)

/* A sample each millisecond. The first of the three functions is written at once, or not. */
TEST_EACH(functions_that_took_turns_in_a_writers_buffer_each_get_their_own_samples, 2)
{
	static const char *const names[] = { "one", "two", "three" };
	struct dump dump = begin_dump(false);
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(folder, 0);
	uint64_t locations[600];
	size_t in_doubt = 0;

	symbols->provenance.live = true;
	dump_put_load(&dump, 10, 0x1000, names[0]);
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, _i ? dump.size : 0);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	for (size_t i = 0; i < LENGTH(locations); i++)
		ck_assert_int_eq(hwp_locate(symbols, RIG_PID, i * MS + 20, 0x1000, &locations[i]),
				 0);
	dump_put_load(&dump, 200 * MS, 0x1000, names[1]);
	dump_put_load(&dump, 400 * MS, 0x1000, names[2]);
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_record(symbols,
		   (struct hwpmu_record){ HWPMU_RECORD_EXIT, .time = hwp_sys_now() + 900 * MS,
					  .pid = RIG_PID, .tid = RIG_PID });
	hwp_symbols_advance(symbols, 900 * MS, true);
	for (size_t i = 0; i < LENGTH(locations); i++) {
		const struct hwpmu_symbol *symbol;

		ASSERT_OK(hwp_symbols_describe(symbols, locations[i], false, &symbol, &err));
		if (symbol->flags & HWPMU_SYMBOL_AMBIGUOUS)
			in_doubt++;
		else
			ck_assert_pstr_eq(symbol->function, names[i / 200]);
	}
	ck_assert_uint_le(in_doubt, (200 + 400) / 16 + 2);
	hwpmu_symbols_close(symbols);
}

/* This process as a runtime, whose file has "old" at `code`, and perhaps half of another record. */
static struct {
	uint8_t code[0x80];
	uint32_t pid;
	const char *folder, *name;
	struct dump dump;
	struct hwpmu_symbols *symbols;
} self;

static void flush_self(size_t size)
{
	tree_write_bytes(self.folder, self.name, self.dump.bytes, size);
}

static void write_self(bool is_cut)
{
	self.pid = (uint32_t)getpid();
	self.folder = test_folder();
	self.name = test_format("jit-%u.dump", self.pid);
	self.dump = begin_dump(false);
	dump_put_load(&self.dump, 10, (uintptr_t)self.code, "old");
	memset(self.code, 0x90, sizeof(self.code));
	self.code[0x7f] = 0;
	memcpy(self.dump.bytes + self.dump.size - sizeof(self.code), self.code, sizeof(self.code));
	dump_put_load(&self.dump, 20, 0x1000, "elsewhere");
	flush_self(self.dump.size - (is_cut ? 50 : 0));
}

static void follow_self(bool is_cut, bool is_live)
{
	write_self(is_cut);
	self.symbols = rig_open(0, self.folder);
	self.symbols->provenance.live = is_live;
	rig_map(self.symbols, self.pid, 0, (uintptr_t)self.code, sizeof(self.code), "//anon");
	rig_map(self.symbols, self.pid, 0, 0x90000, 0x1000, self.name);
}

static uint64_t sample_self(uint64_t time)
{
	uint64_t location;

	ck_assert_int_eq(hwp_locate(self.symbols, self.pid, time, (uintptr_t)self.code, &location),
			 0);
	return location;
}

static const char *name_in_self(uint64_t location)
{
	const struct hwpmu_symbol *symbol;

	ASSERT_OK(hwp_symbols_describe(self.symbols, location, false, &symbol, &err));
	return test_format("%s%s", rig_name(symbol),
			   symbol->flags & HWPMU_SYMBOL_AMBIGUOUS ? " or another" : "");
}

TEST_EACH(a_name_is_in_doubt_while_the_code_that_took_its_place_is_in_the_buffer, 6)
{
	static const size_t changed[] = { 0, 1, 0x60 };
	uint64_t location;

	follow_self(_i % 2, true);
	memset(self.code + 8, 0xc3, changed[_i / 2]);
	dump_put_load(&self.dump, 30, (uintptr_t)self.code, "new");
	location = sample_self(hwp_sys_now());
	ck_assert_str_eq(name_in_self(location), _i / 2 ? "old or another" : "old");
	dump_put_load(&self.dump, hwp_sys_now(), 0x1000, "after the sample");
	flush_self(self.dump.size);
	usleep(2000);
	ck_assert_str_eq(name_in_self(location), "new");
	hwpmu_symbols_close(self.symbols);
}

TEST_EACH(a_zero_may_be_filled_in_later_unless_the_writer_buffers, 2)
{
	follow_self(_i, true);
	self.code[0x7f] = 1;
	ck_assert_str_eq(name_in_self(sample_self(hwp_sys_now())), _i ? "old or another" : "old");
	hwpmu_symbols_close(self.symbols);
}

static int open_all_but_memory(const char *path, int flags, mode_t mode)
{
	return strcmp(strrchr(path, '/'), "/mem") == 0 ? -EACCES : real_sys.open(path, flags, mode);
}

TEST_EACH(without_its_memory_a_cut_jitdump_vouches_only_for_earlier_samples, 4)
{
	bool is_cut = _i % 2;
	uint64_t before, after;

	follow_self(is_cut, _i / 2);
	fake_sys.open = open_all_but_memory;
	before = sample_self(10);
	after = sample_self(hwp_sys_now());
	ck_assert_str_eq(name_in_self(before), "old");
	ck_assert_str_eq(name_in_self(after), is_cut ? "old or another" : "old");
	hwpmu_symbols_close(self.symbols);
}

TEST(zeroes_after_the_last_record_are_no_sign_of_a_buffer)
{
	follow_self(false, false);
	flush_self(sizeof(self.dump.bytes));
	ck_assert_str_eq(name_in_self(sample_self(hwp_sys_now())), "old");
	hwpmu_symbols_close(self.symbols);
}

TEST(a_runtime_that_is_killed_keeps_the_names_that_its_memory_confirmed)
{
	uint64_t confirmed, last, undelivered;

	follow_self(true, true);
	confirmed = sample_self(100);
	last = sample_self(hwp_sys_now() + HOUR);
	rig_record(self.symbols,
		   (struct hwpmu_record){ HWPMU_RECORD_EXIT, .time = hwp_sys_now() + 3 * HOUR,
					  .pid = self.pid, .tid = self.pid });
	undelivered = sample_self(hwp_sys_now() + 2 * HOUR);
	ck_assert_str_eq(name_in_self(confirmed), "old");
	ck_assert_str_eq(name_in_self(last), "old or another");
	ck_assert_str_eq(name_in_self(undelivered), "old or another");
	hwpmu_symbols_close(self.symbols);
}

static int compare_self(void *unused, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .search_path = self.folder);
	struct hwpmu_record map = { HWPMU_RECORD_MAP, .pid = self.pid, .length = 1,
				    .name = self.name };
	const struct hwpmu_symbol *symbol;
	struct hwpmu_symbols *symbols;
	int rc = rig_try_open(NULL, &opts, &symbols, error);

	(void)unused;
	if (rc == 0) {
		symbols->provenance.live = true;
		rc = symbols->observer.record(&symbols->observer, &map, error);
	}
	for (uint64_t time = 100; rc == 0 && time < 20 * MS; time += 10 * MS)
		rc = hwpmu_symbols_resolve(symbols, self.pid, time, (uintptr_t)self.code, &symbol,
					   error);
	if (rc == 0 && symbol->function && !strcmp(symbol->function, "old"))
		ck_assert_uint_eq(symbol->flags, HWPMU_SYMBOL_AMBIGUOUS);
	hwpmu_symbols_close(symbols);
	return rc;
}

TEST(no_fault_makes_replaced_code_pass_for_the_old)
{
	write_self(true);
	self.code[8]++;
	inject_faults(compare_self, NULL);
}

TEST(a_day_in_a_writers_buffer_takes_few_locations)
{
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(folder, 0);
	uint64_t location, previous = 0, count = 0;

	symbols->provenance.live = true;
	tree_write_bytes(folder, DUMP_NAME, "", 0);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	for (uint64_t time = MS; time < MS * 1000 * 86400; time += HWP_MAX(MS, time / 200)) {
		ck_assert_int_eq(hwp_locate(symbols, RIG_PID, time, 0x1000, &location), 0);
		count += location != previous;
		previous = location;
	}
	ck_assert_uint_le(count, 270);
	hwpmu_symbols_close(symbols);
}
