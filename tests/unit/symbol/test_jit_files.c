/* Perf maps and jitdump files, read and written. */
#include <unistd.h>

#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

#define MAP_NAME "perf-4000001.map"
#define DUMP_NAME "jit-4000001.dump"

static struct hwpmu_error err;

/* A jitdump, built from its specification in either byte order. */
struct dump {
	uint8_t bytes[2048];
	size_t size;
	bool big_endian;
};

static void put(struct dump *dump, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		dump->bytes[dump->size++] =
			(uint8_t)(value >> 8 * (dump->big_endian ? size - 1 - i : i));
}

static void put_text(struct dump *dump, const char *text)
{
	do
		put(dump, (uint8_t)*text, 1);
	while (*text++);
}

static void put_head(struct dump *dump, uint32_t kind, size_t body_size, uint64_t time)
{
	put(dump, kind, 4);
	put(dump, 16 + body_size, 4);
	put(dump, time, 8);
}

static void put_load(struct dump *dump, uint64_t time, uint64_t address, const char *name)
{
	put_head(dump, 0, 40 + strlen(name) + 1 + 0x80, time);
	put(dump, 0, 8);
	put(dump, address, 8);
	put(dump, address, 8);
	put(dump, 0x80, 8);
	put(dump, time, 8);
	put_text(dump, name);
	dump->size += 0x80;
}

static struct dump begin_dump(bool big_endian)
{
	static const uint64_t header[] = { 0x4a695444, 1, 40, 62, 0, RIG_PID, 0, 0, 0, 0 };
	struct dump dump = { .big_endian = big_endian };

	for (size_t i = 0; i < LENGTH(header); i++)
		put(&dump, header[i], 4);
	return dump;
}

/* "old" at 0x1000 from time 10, with lines; moved to 0x2000 at 20; "new" at 0x1000 from 30. */
static struct dump build_dump(bool big_endian, uint64_t line_bias)
{
	static const uint64_t move[] = { 0, 0x2000, 0x1000, 0x2000, 0x80, 10 };
	struct dump dump = begin_dump(big_endian);

	put_head(&dump, 2, 16 + 2 * 16 + sizeof("a.js") + sizeof("\xff"), 10);
	put(&dump, 0x1000, 8);
	put(&dump, 2, 8);
	for (uint64_t row = 0; row < 2; row++) {
		put(&dump, 0x1000 + row * 0x10 + line_bias, 8);
		put(&dump, 5 + row, 4);
		put(&dump, 0, 4);
		put_text(&dump, row ? "\xff" : "a.js");
	}
	put_load(&dump, 10, 0x1000, "old");
	put_head(&dump, 99, 0, 15);
	put_head(&dump, 1, sizeof(move), 20);
	for (size_t i = 0; i < LENGTH(move); i++)
		put(&dump, move[i], 8);
	put_load(&dump, 30, 0x1000, "new");
	return dump;
}

static struct hwpmu_symbols *open_runtime(const char *folder, uint32_t flags)
{
	struct hwpmu_symbols *symbols = rig_open(HWPMU_SYMBOLS_LINES | flags, folder);

	rig_map(symbols, RIG_PID, 0, 0x1000, 0x9000, "//anon");
	return symbols;
}

static const char *place_at(struct hwpmu_symbols *symbols, uint64_t address, uint64_t time)
{
	const struct hwpmu_symbol *symbol = rig_resolve(symbols, RIG_PID, time, address);

	return test_format("%s%s%s", rig_name(symbol),
			   symbol->file ? test_format(" %s:%u", symbol->file, symbol->line) : "",
			   symbol->flags & HWPMU_SYMBOL_AMBIGUOUS ? " or another" : "");
}

static void append(const char *path, const char *text)
{
	FILE *file = fopen(path, "a");

	ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* As Node.js 20 writes them: the allocator has put its links over the start of each name. */
TEST(file_names_from_freed_memory_are_absent_and_the_lines_stay_right)
{
	static const char name[] = "\xb9\"\1\0\0\0\0\0]\xe2\xde\x9ewr\xdc+/project/work.js";
	struct hwpmu_symbols *symbols = open_runtime(NULL, 0);
	struct dump dump = begin_dump(false);
	const char *folder = test_folder();
	const uint64_t rows = 6;

	put_head(&dump, 2, 16 + rows * (16 + sizeof(name)), 10);
	put(&dump, 0x1000, 8);
	put(&dump, rows, 8);
	for (uint64_t row = 0; row < rows; row++) {
		put(&dump, 0x1000 + row * 0x10, 8);
		put(&dump, 5 + row, 8);
		for (size_t i = 0; i < sizeof(name); i++)
			put(&dump, (uint8_t)name[i], 1);
	}
	put_load(&dump, 10, 0x1000, "crunch");
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, test_format("%s/" DUMP_NAME, folder));
	for (uint64_t row = 0; row < rows; row++) {
		const struct hwpmu_symbol *symbol =
			rig_resolve(symbols, RIG_PID, 20, 0x1008 + row * 0x10);

		ck_assert_uint_eq(symbol->line, 5 + row);
		ck_assert_ptr_null(symbol->file);
	}
	hwpmu_symbols_close(symbols);
}

TEST_EACH(a_jitdump_names_code_by_time, 4)
{
	struct dump dump = build_dump(_i & 1, _i & 2 ? 0x40 : 0);
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(NULL, 0);

	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, test_format("%s/" DUMP_NAME, folder));
	ck_assert_str_eq(place_at(symbols, 0x1000, 9), "?");
	ck_assert_str_eq(place_at(symbols, 0x100f, 10), "old a.js:5");
	ck_assert_str_eq(place_at(symbols, 0x1010, 19), "old a.js:6");
	ck_assert_str_eq(place_at(symbols, 0x1010, 25), "?");
	ck_assert_str_eq(place_at(symbols, 0x2010, 25), "old a.js:6");
	ck_assert_str_eq(place_at(symbols, 0x1010, 30), "new");
	ck_assert_str_eq(rig_notes(symbols), "");
	hwpmu_symbols_close(symbols);
}

TEST(a_jitdump_on_another_clock_is_flagged)
{
	struct dump dump = build_dump(false, 0);
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(folder, 0);

	symbols->provenance.monotonic = false;
	put_load(&dump, 40, 0x1000, "newest");
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	ck_assert_str_eq(place_at(symbols, 0x1000, 5), "newest or another");
	ASSERT_CONTAINS(rig_notes(symbols), "-k mono");
	hwpmu_symbols_close(symbols);
}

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
	put_load(&dump, 40, 0x3000, "buffered");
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
	put_load(&dump, 40, 0x1000, "buffered");
	put_load(&dump, 60, 0x3000, "after all samples");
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
	put_load(&dump, 10, 0x1000, names[0]);
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, _i ? dump.size : 0);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	for (size_t i = 0; i < LENGTH(locations); i++)
		ck_assert_int_eq(hwp_locate(symbols, RIG_PID, i * MS + 20, 0x1000, &locations[i]),
				 0);
	put_load(&dump, 200 * MS, 0x1000, names[1]);
	put_load(&dump, 400 * MS, 0x1000, names[2]);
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
	put_load(&self.dump, 10, (uintptr_t)self.code, "old");
	memset(self.code, 0x90, sizeof(self.code));
	self.code[0x7f] = 0;
	memcpy(self.dump.bytes + self.dump.size - sizeof(self.code), self.code, sizeof(self.code));
	put_load(&self.dump, 20, 0x1000, "elsewhere");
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
	put_load(&self.dump, 30, (uintptr_t)self.code, "new");
	location = sample_self(hwp_sys_now());
	ck_assert_str_eq(name_in_self(location), _i / 2 ? "old or another" : "old");
	put_load(&self.dump, hwp_sys_now(), 0x1000, "after the sample");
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

static int load_bytes(const void *bytes, size_t size)
{
	static const char *folder;
	struct hwpmu_jit *jit;
	int rc;

	folder = folder ? folder : test_folder();
	tree_write_bytes(folder, "file", bytes, size);
	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	rc = hwpmu_jit_load(jit, test_format("%s/file", folder), &err);
	hwpmu_jit_close(jit);
	return rc;
}

TEST(a_jitdump_cut_anywhere_gives_its_whole_records)
{
	struct dump dump = build_dump(false, 0);
	size_t first_load_end = 40 + (32 + 32 + 7) + (56 + 4 + 0x80);

	for (size_t size = 0; size <= dump.size; size++)
		ck_assert_int_eq(load_bytes(dump.bytes, size),
				 (size >= first_load_end) + (size == dump.size));
}

TEST(damaged_files_are_refused_with_the_place)
{
	struct dump dump = build_dump(false, 0);

	for (size_t at = 0; at < dump.size; at++) {
		int rc;

		dump.bytes[at] ^= 0xff;
		rc = load_bytes(dump.bytes, dump.size);
		ck_assert_msg(rc <= 2 && (rc >= 0 || rc == -EBADMSG || rc == -E2BIG), "%d", rc);
		dump.bytes[at] ^= 0xff;
	}
	dump.bytes[44] = 8;
	ASSERT_FAILS(load_bytes(dump.bytes, dump.size), HWPMU_REASON_BAD_DATA, "at byte 40");
	ASSERT_FAILS(load_bytes("10 10 f\nhello\n", 14), HWPMU_REASON_BAD_DATA, "line 2");
}

TEST(a_perf_map_is_read_as_it_was_saved)
{
	const char *folder = test_folder();
	struct hwpmu_symbols *symbols = open_runtime(folder, 0);
	struct hwpmu_symbols *without = open_runtime(folder, HWPMU_SYMBOLS_NO_JIT_FILES);

	tree_write(folder, MAP_NAME,
		   "\xef\xbb\xbf"
		   "1000 10 JS:*größe a.js:1\r\n\n"
		   "  0x10A0\t0X1F   <script> \n"
		   "rubbish\n"
		   "2000 0 empty\n"
		   "3000 20 first\n3000 10 second\n"
		   "4000 10 half writ");
	ck_assert_str_eq(place_at(symbols, 0x100f, 1), "JS:größe a.js:1");
	ck_assert_str_eq(place_at(symbols, 0x1010, 1), "?");
	ck_assert_str_eq(place_at(symbols, 0x10be, 1), "<script>");
	ck_assert_str_eq(place_at(symbols, 0x3000, 1), "second or another");
	ck_assert_str_eq(place_at(symbols, 0x3010, 1), "first");
	ck_assert_str_eq(place_at(symbols, 0x4000, 1), "?");
	ASSERT_CONTAINS(rig_notes(symbols), "from line 4");
	ASSERT_CONTAINS(rig_notes(symbols), "without a newline");
	ck_assert_str_eq(place_at(without, 0x100f, 1), "?");
	hwpmu_symbols_close(symbols);
	hwpmu_symbols_close(without);
}

TEST(a_perf_map_with_a_vast_line_is_read_on)
{
	static char text[1500000];

	memset(text, 'x', sizeof(text));
	memcpy(text, "10 10 ", sizeof("10 10 ") - 1);
	hwp_copy_string(text + sizeof(text) - 10, 10, "\n20 10 f\n");
	ck_assert_int_eq(load_bytes(text, sizeof(text) - 1), 2);
}

/* An interpreter in the same process writes the perf map too, and is in the middle of a line. */
TEST(two_writers_share_a_perf_map)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = HWPMU_JIT_WRITE_PERF_MAP, .pid = RIG_PID,
		   .folder = test_folder());
	HWPMU_OPTS(hwpmu_jit_code, code, .address = 0x2000, .length = 0x10, .name = "our\nloop");
	const char *path = test_format("%s/" MAP_NAME, opts.folder);
	struct hwpmu_symbols *symbols = open_runtime(opts.folder, 0);
	struct hwpmu_jit *jit;
	size_t size;

	symbols->provenance.live = true;
	append(path, "1000 10 py::ma");
	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
	ck_assert_str_eq(place_at(symbols, 0x1000, 1), "?");
	append(path, "in\n");
	ASSERT_OK(hwpmu_jit_move(jit, 0x2000, 0x3000, 0, &err));
	ck_assert_str_eq(place_at(symbols, 0x1000, 1), "py::main");
	ck_assert_str_eq(place_at(symbols, 0x2000, 1), "our loop");
	append(path, "4000 10 py::abandoned");
	ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
	hwpmu_jit_close(jit);
	ck_assert_str_eq(read_whole_file(path, &size),
			 "1000 10 py::main\n2000 10 our loop\n3000 10 our loop\n"
			 "4000 10 py::abandoned\n2000 10 our loop\n");
	hwpmu_symbols_close(symbols);
}

TEST(a_written_jitdump_spares_another_and_reads_back)
{
	static const char bytes[0x100] = "machine code";
	struct hwpmu_jit_line line = { 0x50, 7, "a.lua" };
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = HWPMU_JIT_WRITE_JITDUMP, .folder = test_folder());
	HWPMU_OPTS(hwpmu_jit_code, code, .line_count = 1, .address = (uintptr_t)bytes,
		   .length = sizeof(bytes), .time = 10, .name = "f", .lines = &line);
	HWPMU_OPTS(hwpmu_jit_match, match);
	const char *name = test_format("jit-%d.dump", getpid());
	const char *ours = test_format("%s/jit-%d-1/%s", opts.folder, getpid(), name);
	struct hwpmu_jit *jit;
	size_t size;

	tree_write(opts.folder, name, "theirs");
	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
	ASSERT_OK(hwpmu_jit_move(jit, code.address, 0x1000, 20, &err));
	hwpmu_jit_close(jit);
	ck_assert_str_eq(read_whole_file(test_format("%s/%s", opts.folder, name), &size), "theirs");
	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	ck_assert_int_eq(hwpmu_jit_load(jit, ours, &err), 1);
	ck_assert(hwpmu_jit_find(jit, 0x1050, 20, &match, &err) == 1 && match.line == 7);
	ck_assert(hwpmu_jit_find(jit, 0x104f, 20, &match, &err) == 1 && match.line == 0);
	hwpmu_jit_close(jit);
}

static ssize_t disk_is_full(int fd, const void *bytes, size_t size)
{
	(void)fd, (void)bytes, (void)size;
	return -ENOSPC;
}

TEST(a_full_disk_is_reported_once_and_loses_no_code)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = HWPMU_JIT_WRITE_PERF_MAP,
		   .folder = test_folder());
	HWPMU_OPTS(hwpmu_jit_code, code, .address = 0x1000, .length = 1, .name = "f");
	HWPMU_OPTS(hwpmu_jit_match, match);
	struct hwpmu_jit *jit;

	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	fake_sys.write = disk_is_full;
	ASSERT_FAILS(hwpmu_jit_add(jit, &code, &err), HWPMU_REASON_SYSTEM, ".map: No space");
	ck_assert_int_eq(hwpmu_jit_find(jit, 0x1000, 0, &match, &err), 1);
	ASSERT_OK(hwpmu_jit_add(jit, &code, &err));
	hwpmu_jit_close(jit);
}

TEST(a_perf_map_is_not_written_through_a_link)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .flags = HWPMU_JIT_WRITE_PERF_MAP, .pid = RIG_PID,
		   .folder = test_folder());
	struct hwpmu_jit *jit;

	tree_write(opts.folder, "precious", "");
	tree_link(opts.folder, MAP_NAME, "precious");
	ASSERT_FAILS(hwpmu_jit_open(NULL, &opts, &jit, &err), HWPMU_REASON_SYSTEM, MAP_NAME);
}

/* The values come from a direct walk of the file, whose line table has the bias of LLVM. */
TEST(julias_jitdump_is_read)
{
	HWPMU_OPTS(hwpmu_jit_match, match);
	const char *path = test_data("recordings/jitdump-julia.dump");
	struct hwpmu_jit *jit;

	ASSERT_OK(hwpmu_jit_open(NULL, NULL, &jit, &err));
	ck_assert_int_eq(hwpmu_jit_load(jit, path, &err), 13);
	ck_assert_int_eq(hwpmu_jit_find(jit, 0x7bea23b0001b, UINT64_MAX, &match, &err), 1);
	ck_assert_str_eq(match.name, "julia_include_0");
	ck_assert_pstr_eq(match.file, "./client.jl");
	ck_assert_uint_eq(match.line, 476);
	hwpmu_jit_close(jit);
}

static int write_both(void *folder, struct hwpmu_error *error)
{
	struct hwpmu_jit_line line = { 0, 7, "a.lua" };
	HWPMU_OPTS(hwpmu_jit_opts, opts,
		   .flags = HWPMU_JIT_WRITE_JITDUMP | HWPMU_JIT_WRITE_PERF_MAP, .folder = folder);
	HWPMU_OPTS(hwpmu_jit_code, code, .line_count = 1, .address = (uintptr_t)&line,
		   .length = sizeof(line), .name = "f", .lines = &line);
	struct hwpmu_jit *jit;
	int rc = hwpmu_jit_open(NULL, &opts, &jit, error);

	if (rc == 0)
		rc = hwpmu_jit_add(jit, &code, error);
	if (rc == 0)
		rc = hwpmu_jit_move(jit, code.address, 0x1000, 0, error);
	hwpmu_jit_close(jit);
	unlink(test_format("%s/jit-%d.dump", opts.folder, getpid()));
	return rc;
}

static int read_both(void *folder, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .search_path = folder);
	struct hwpmu_record maps[] = {
		{ HWPMU_RECORD_MAP, .pid = RIG_PID, .length = 0x9000, .name = "//anon" },
		{ HWPMU_RECORD_MAP, .pid = RIG_PID, .address = 0x9000, .length = 1,
		  .name = DUMP_NAME },
	};
	const struct hwpmu_symbol *dumped, *mapped;
	struct hwpmu_symbols *symbols;
	int rc = rig_try_open(NULL, &opts, &symbols, error);

	for (size_t i = 0; rc == 0 && i < LENGTH(maps); i++)
		rc = symbols->observer.record(&symbols->observer, &maps[i], error);
	if (rc == 0)
		rc = hwpmu_symbols_resolve(symbols, RIG_PID, 35, 0x1000, &dumped, error);
	if (rc == 0)
		rc = hwpmu_symbols_resolve(symbols, RIG_PID, 35, 0x5000, &mapped, error);
	if (rc == 0)
		ck_assert_str_eq(test_format("%s %s", rig_name(dumped), rig_name(mapped)), "new f");
	hwpmu_symbols_close(symbols);
	return rc;
}

TEST(jit_files_survive_faults)
{
	struct dump dump = build_dump(false, 0);
	const char *folder = test_folder();

	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	tree_write(folder, MAP_NAME, "5000 10 f\n");
	inject_faults(write_both, (void *)folder);
	inject_faults(read_both, (void *)folder);
}
