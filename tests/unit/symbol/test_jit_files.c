/* Perf maps and jitdump files, read and written. */
#include <unistd.h>

#include "jitdump_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

#define MAP_NAME "perf-4000001.map"

static struct hwpmu_error err;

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

	dump_put_head(&dump, 2, 16 + rows * (16 + sizeof(name)), 10);
	dump_put(&dump, 0x1000, 8);
	dump_put(&dump, rows, 8);
	for (uint64_t row = 0; row < rows; row++) {
		dump_put(&dump, 0x1000 + row * 0x10, 8);
		dump_put(&dump, 5 + row, 8);
		for (size_t i = 0; i < sizeof(name); i++)
			dump_put(&dump, (uint8_t)name[i], 1);
	}
	dump_put_load(&dump, 10, 0x1000, "crunch");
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
	dump_put_load(&dump, 40, 0x1000, "newest");
	tree_write_bytes(folder, DUMP_NAME, dump.bytes, dump.size);
	rig_map(symbols, RIG_PID, 1, 0x90000, 0x1000, "/elsewhere/" DUMP_NAME);
	ck_assert_str_eq(place_at(symbols, 0x1000, 5), "newest or another");
	ASSERT_CONTAINS(rig_notes(symbols), "-k mono");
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
