/* Whose a perf map is, and which of its lines a sample belongs to. */
#include <unistd.h>

#include "os/file_time.h"
#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"
#include "symbol/jit/function_name.h"

#define DAY_SECONDS 86400

static struct hwpmu_error err;
static struct hwpmu_symbols *symbols;
static uint32_t pid;
static char path[64];

/* Longer than the steps of the clock that stamps files. */
static void pause_a_little(void)
{
	usleep(40000);
}

static void put_in(const char *name, const char *mode, const char *text)
{
	FILE *file = fopen(name, mode);

	ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void put(const char *mode, const char *text)
{
	put_in(path, mode, text);
}

static void write_apart(const char *mode, const char *text)
{
	pause_a_little();
	put(mode, text);
	pause_a_little();
}

static void set_age(long seconds)
{
	struct timespec then = { time(NULL) - seconds, 1 }, both[] = { then, then };

	ck_assert_int_eq(utimensat(AT_FDCWD, path, both, 0), 0);
}

static uint64_t last_write(void)
{
	struct stat status;

	ck_assert_int_eq(stat(path, &status), 0);
	return (uint64_t)hwp_moment_of_stamp(status.st_mtim).latest;
}

static void become(uint32_t process)
{
	pid = process;
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
}

static void claim_map(void)
{
	become((uint32_t)getpid());
	unlink(path);
}

static void map_code(uint64_t time)
{
	rig_map(symbols, pid, time, 0x1000, 0x9000, "//anon");
}

static void follow_self(void)
{
	symbols = rig_open(0, NULL);
	symbols->provenance.live = true;
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	map_code(0);
}

static void finish(void)
{
	unlink(path);
	hwpmu_symbols_close(symbols);
}

static uint64_t sample_at(uint64_t address, uint64_t time)
{
	uint64_t location;

	ck_assert_int_eq(hwp_locate(symbols, pid, time, address, &location), 0);
	return location;
}

static uint64_t sample(uint64_t address)
{
	return sample_at(address, hwp_sys_now());
}

static const char *name_of(uint64_t location)
{
	const struct hwpmu_symbol *symbol;

	ASSERT_OK(hwp_symbols_describe(symbols, location, false, &symbol, &err));
	return test_format("%s%s", rig_name(symbol),
			   symbol->flags & HWPMU_SYMBOL_AMBIGUOUS ? " or another" : "");
}

#define ASSERT_NAME(location, name) ck_assert_str_eq(name_of(location), name)

static void tell(uint32_t kind, uint32_t flags, uint64_t time, uint32_t parent)
{
	rig_record(symbols, (struct hwpmu_record){ kind, flags, time, pid, pid, parent, parent });
}

TEST(versions_at_one_address_keep_their_samples)
{
	uint64_t first, undelivered, second;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n");
	first = sample(0x1000);
	undelivered = hwp_sys_now();
	write_apart("a", "1000 10 second\n");
	second = sample(0x1000);
	ASSERT_NAME(sample_at(0x1000, undelivered), "first");
	ASSERT_NAME(first, "first");
	ASSERT_NAME(second, "second");
	finish();
}

TEST(only_samples_between_two_reads_are_in_doubt)
{
	uint64_t before, between;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n2000 10 JS:^f a.js:1:2\n3000 10 kept\n");
	before = sample(0x1000);
	between = hwp_sys_now();
	write_apart("a", "1000 10 second\n2000 10 JS:*f a.js:1:2\n4000 10 new\n5000 10 last\n");
	ASSERT_NAME(sample(0x1000), "second");
	ASSERT_NAME(before, "first");
	ASSERT_NAME(sample_at(0x1000, between), "first or another");
	ASSERT_NAME(sample_at(0x2000, between), "JS:f a.js:1:2");
	ASSERT_NAME(sample_at(0x3000, between), "kept");
	ASSERT_NAME(sample_at(0x4000, between), "new");
	finish();
}

TEST(a_writer_that_is_late_gets_its_names)
{
	uint64_t first, either, second, kept, last;

	claim_map();
	follow_self();
	first = sample(0x1000);
	either = sample(0x2000);
	write_apart("a", "1000 10 first\n2000 10 one\n2000 10 two\n3000 10 kept\n");
	second = sample(0x1000);
	kept = sample(0x3000);
	write_apart("a", "1000 10 second\n");
	ASSERT_NAME(first, "first");
	ASSERT_NAME(either, "two or another");
	ASSERT_NAME(second, "second or another");
	ASSERT_NAME(kept, "kept");
	last = sample(0x1000);
	ASSERT_NAME(last, "second or another");
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	ASSERT_NAME(last, "second");
	finish();
}

TEST(the_jvms_list_holds_until_it_writes_another)
{
	claim_map();
	follow_self();
	rig_map(symbols, pid, 0, 0x100000, 0x1000, "/jdk/lib/server/libjvm.so");
	write_apart("w", "1000 10 f\n");
	ASSERT_NAME(sample(0x1000), "f");
	finish();
}

/* Lists "first" through a buffer, and then other code until the buffer has been written once. */
static FILE *begin_buffered_map(size_t buffer_bytes, int line_bytes)
{
	static char buffer[4096];
	FILE *file = fopen(path, "w");

	ck_assert(file && setvbuf(file, buffer, _IOFBF, buffer_bytes) == 0);
	for (size_t size = 0; size <= buffer_bytes; size += line_bytes)
		fprintf(file, "%-*s\n", line_bytes - 1, size ? "2000 10 other" : "1000 10 first");
	pause_a_little();
	return file;
}

/* The file ends inside a line at 4 KiB, between two lines there, or inside one elsewhere. */
TEST_EACH(a_line_in_the_writers_buffer_leaves_no_old_name_as_sure, 6)
{
	bool is_killed = _i / 3;
	uint64_t reused, kept;
	FILE *file;

	claim_map();
	follow_self();
	file = begin_buffered_map(_i % 3 == 2 ? 1000 : 4096, _i % 3 == 1 ? 32 : 30);
	fputs("1000 10 second\n", file);
	reused = sample(0x1000);
	kept = sample(0x2000);
	ASSERT_NAME(reused, "first or another");
	pause_a_little();
	if (!is_killed)
		fflush(file);
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	ASSERT_NAME(reused, is_killed ? "first or another" : "second or another");
	ASSERT_NAME(kept, is_killed ? "other or another" : "other");
	fclose(file);
	finish();
}

TEST_EACH(a_recording_doubts_a_cut_map_from_its_last_write_on, 2)
{
	struct timespec recorded_at;
	uint64_t before, after;
	FILE *file;

	become(5000000 + (uint32_t)getpid());
	symbols = rig_open(0, NULL);
	map_code(0);
	before = hwp_sys_now();
	pause_a_little();
	pause_a_little();
	file = begin_buffered_map(4096, 30);
	if (_i)
		fflush(file);
	after = hwp_sys_now();
	clock_gettime(CLOCK_REALTIME, &recorded_at);
	symbols->provenance.written_at = hwp_nanoseconds(recorded_at);
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	before = sample_at(0x1000, before);
	ASSERT_NAME(sample_at(0x1000, after), _i ? "first" : "first or another");
	ASSERT_NAME(before, "first");
	fclose(file);
	finish();
}

/* No address is without a line, so only the time of the write gives the buffer away. */
TEST_EACH(lines_that_come_with_the_exit_may_have_been_held_back, 2)
{
	uint64_t reused;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n3000 10 kept\n");
	reused = sample(0x1000);
	pause_a_little();
	put("a", _i ? "1000 10 second\n1000 10 first\n" : "1000 10 second\n");
	sample(0x3000);
	tell(HWPMU_RECORD_EXIT, 0, last_write(), 1);
	ASSERT_NAME(reused, _i ? "first or another" : "second or another");
	finish();
}

TEST(the_first_write_that_is_seen_may_be_a_whole_buffer)
{
	uint64_t before;

	claim_map();
	follow_self();
	before = hwp_sys_now();
	write_apart("a", "1000 10 first\n1000 10 second\n");
	ASSERT_NAME(sample_at(0x1000, before), "second or another");
	finish();
}

TEST(a_writer_that_turns_out_to_be_late_leaves_no_old_name_as_sure)
{
	uint64_t reused, kept;

	claim_map();
	follow_self();
	write_apart("a", "1000 10 first\n3000 10 kept\n");
	reused = sample(0x1000);
	kept = sample(0x3000);
	sample(0x2000);
	write_apart("a", "1000 10 second\n2000 10 held back\n");
	ASSERT_NAME(reused, "second or another");
	ASSERT_NAME(kept, "kept");
	finish();
}

TEST_EACH(a_map_that_is_written_anew_is_read_anew, 6)
{
	static const char *const texts[] = { "1000 10 new\n", "1000 10 new\n3000 10 others\n",
					     "1000 10 new\n3000 10 a longer name\n4000 10 more\n" };
	const char *spare;
	uint64_t old, dropped;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 old\n2000 10 second\n");
	old = sample(0x1000);
	dropped = sample(0x2000);
	if (_i < 3) {
		write_apart("w", texts[_i]);
	} else {
		spare = test_format("%s.new", path);
		tree_write("/", spare, texts[_i - 3]);
		pause_a_little();
		ck_assert_int_eq(rename(spare, path), 0);
		pause_a_little();
	}
	ASSERT_NAME(sample(0x1000), "new");
	ASSERT_NAME(sample(0x2000), "?");
	ASSERT_NAME(old, "old");
	ASSERT_NAME(dropped, "second");
	ck_assert_str_eq(rig_notes(symbols), "");
	finish();
}

TEST(a_rewrite_that_is_seen_halfway_loses_no_names)
{
	uint64_t while_empty, while_half;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 f\n2000 10 a long name\n");
	sample(0x1000);
	write_apart("w", "");
	while_empty = sample(0x2000);
	write_apart("a", "1000 10 f\n2000 10 a lo");
	while_half = sample(0x2000);
	write_apart("a", "ng name\n");
	ASSERT_NAME(while_empty, "a long name");
	ASSERT_NAME(while_half, "a long name");
	finish();
}

TEST(a_map_that_is_deleted_at_the_exit_is_read_to_its_end)
{
	int descriptors = test_open_descriptors();
	uint64_t undelivered;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 early\n");
	sample(0x1000);
	write_apart("a", "2000 10 late\n");
	undelivered = hwp_sys_now();
	unlink(path);
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	ck_assert_int_eq(test_open_descriptors(), descriptors);
	write_apart("w", "2000 10 of the next process\n3000 10 likewise\n");
	ASSERT_NAME(sample_at(0x2000, undelivered), "late");
	ASSERT_NAME(sample_at(0x3000, undelivered), "?");
	finish();
}

TEST(a_descriptor_that_the_host_took_over_is_left_alone)
{
	const char *folder = test_folder();
	int next = dup(0), hosts;

	close(next);
	claim_map();
	follow_self();
	write_apart("w", "1000 10 f\n");
	sample(0x1000);
	tree_write(folder, "hosts", "1000 10 not a map\n");
	ck_assert_int_eq(close(next), 0);
	hosts = open(test_format("%s/hosts", folder), O_RDONLY);
	ck_assert_int_eq(hosts, next);
	write_apart("a", "2000 10 g\n");
	ASSERT_NAME(sample(0x1000), "f");
	ASSERT_NAME(sample(0x2000), "g");
	finish();
	ck_assert_int_eq(close(hosts), 0);
}

TEST_EACH(lines_that_are_older_than_the_process_are_not_used, 3)
{
	claim_map();
	put("w", "1000 10 stale\n2000 10 stale\n3000 10 half a li");
	set_age(60);
	follow_self();
	if (_i)
		write_apart(_i == 1 ? "a" : "w",
			    "2000 10 fresh, and longer than all that was there before\n");
	ASSERT_NAME(sample(0x1000), "?");
	ASSERT_NAME(sample(0x2000), _i ? "fresh, and longer than all that was there before" : "?");
	ck_assert((strstr(rig_notes(symbols), "older than its process") != NULL) == (_i < 2));
	finish();
}

#define HIGH "7f0000001000"
#define BOTH "1000 10 f\n" HIGH " 10 g\n"
#define FOREIGN "7e0000000000 10 foreign\n"
#define RANDOMIZED 0x400000
#define FORKED 0x40

static const struct old_map {
	bool is_older;
	unsigned flags; /* of the process */
	const char *open_flags; /* of its descriptor for the map, if it has one */
	const char *lines;
	const char *low, *high;
} old_maps[] = {
	{ true, RANDOMIZED, "02001", BOTH FOREIGN, "f or another", "g or another" },
	{ true, RANDOMIZED, "02001", FOREIGN BOTH, "f", "g" },
	{ true, RANDOMIZED, "02001", BOTH, "f or another", "g" },
	{ true, RANDOMIZED, NULL, BOTH, "f or another", "g" },
	{ true, 0, "00", BOTH, "f or another", "g or another" },
	/* It was emptied. */
	{ true, 0, "01", BOTH, "f", "g" },
	{ true, RANDOMIZED | FORKED, "02", BOTH FOREIGN, "f", "g" },
	/* There may have been an exec. */
	{ false, RANDOMIZED, NULL, BOTH FOREIGN, "f or another", "g" },
	{ false, 0, "01", BOTH FOREIGN, "f or another", "g or another" },
	{ false, 0, NULL, FOREIGN BOTH, "f", "g" },
	{ false, 0, NULL, BOTH, "f", "g" },
	{ false, FORKED, NULL, BOTH FOREIGN, "f", "g" },
};

/* A machine tree with a process that began before the profile, and has written its map. */
static const char *make_process(const struct old_map *map)
{
	const char *root = test_folder(), *process = test_format("%s/proc/77", root);
	long ticks = sysconf(_SC_CLK_TCK);
	int folder = open(root, O_RDONLY);
	struct timespec start;

	if (!hwp_sys_birth_of_file(folder))
		test_skip(SKIP_TOOL, "this file system keeps no dates of birth");
	close(folder);
	pid = 77;
	tree_write(process, "status", "Name:\tx\nUid:\t0\t0\t0\t0\n");
	tree_write(process, "maps",
		   "1000-a000 rwxp 00000000 00:00 0\n" HIGH
		   "-7f0000002000 rw-p 00000000 00:00 0\n");
	tree_write(process, map->is_older ? "root/tmp/perf-77.map" : "root/tmp/other", "");
	pause_a_little();
	clock_gettime(CLOCK_BOOTTIME, &start);
	tree_write(process, "stat",
		   test_format("77 (a) R 1 1 1 0 -1 %u 0 0 0 0 0 0 0 0 20 0 1 0 %ld 0\n",
			       map->flags,
			       start.tv_sec * ticks + start.tv_nsec / (1000000000 / ticks)));
	pause_a_little();
	put_in(test_format("%s/root/tmp/perf-77.map", process), "a", map->lines);
	if (map->open_flags) {
		tree_link(process, "fd/3", "../root/tmp/perf-77.map");
		tree_write(process, "fdinfo/3",
			   test_format("pos:\t0\nflags:\t%s\n", map->open_flags));
	}
	pause_a_little();
	return root;
}

static int follow_process(const char *root, struct hwpmu_context **ctx, struct hwpmu_error *error)
{
	HWPMU_OPTS(hwpmu_context_opts, opts, .root = root);
	struct hwpmu_record map = { HWPMU_RECORD_MAP, .pid = 77, .length = 0x9000,
				    .name = "//anon" };
	int rc = hwpmu_context_open(&opts, ctx, error);

	symbols = NULL;
	if (rc == 0)
		rc = rig_try_open(*ctx, NULL, &symbols, error);
	if (rc < 0)
		return rc;
	symbols->provenance.live = true;
	return symbols->observer.record(&symbols->observer, &map, error);
}

TEST_EACH(lines_from_before_the_profile_are_in_doubt_if_they_may_be_old, LENGTH(old_maps))
{
	const struct old_map *map = &old_maps[_i];
	const char *root = make_process(map);
	struct hwpmu_context *ctx;

	ASSERT_OK(follow_process(root, &ctx, &err));
	rig_map(symbols, pid, 0, 0x7f0000001000, 0x1000, "//anon");
	ASSERT_NAME(sample(0x1000), map->low);
	ASSERT_NAME(sample(0x7f0000001000), map->high);
	ck_assert((strstr(rig_notes(symbols), "earlier process") != NULL) == (map->low[1] != 0));
	put_in(test_format("%s/proc/77/root/tmp/perf-77.map", root), "a", "1000 10 f\n");
	ASSERT_NAME(sample(0x1000), "f");
	hwpmu_symbols_close(symbols);
	hwpmu_context_close(ctx);
}

static int doubt_old_line(void *root, struct hwpmu_error *error)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_context *ctx;
	int rc = follow_process(root, &ctx, error);

	if (rc == 0)
		rc = hwpmu_symbols_resolve(symbols, 77, hwp_sys_now(), 0x1000, &symbol, error);
	if (rc == 0 && symbol->function)
		ck_assert_uint_eq(symbol->flags, HWPMU_SYMBOL_AMBIGUOUS);
	hwpmu_symbols_close(symbols);
	hwpmu_context_close(ctx);
	return rc;
}

TEST(an_old_line_is_in_doubt_whatever_fails)
{
	inject_faults(doubt_old_line, (void *)make_process(old_maps));
}

TEST_EACH(an_exec_leaves_the_map_behind, 2)
{
	uint64_t before, exec;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 before\n2000 10 before\n");
	before = sample(0x1000);
	exec = hwp_sys_now();
	/* Records of different CPUs come in any order. */
	if (_i)
		map_code(exec + 1);
	tell(HWPMU_RECORD_NAME, HWPMU_RECORD_IS_EXEC, exec, 0);
	if (!_i)
		map_code(exec + 1);
	write_apart("a", "2000 10 after\n");
	ASSERT_NAME(sample(0x1000), "?");
	ASSERT_NAME(sample(0x2000), "after");
	ASSERT_NAME(sample_at(0x2000, exec - 1), "before");
	ASSERT_NAME(before, "before");
	finish();
}

TEST(a_fork_runs_the_code_that_its_parent_had)
{
	uint32_t parent = (uint32_t)getpid();
	uint64_t forked;

	claim_map();
	follow_self();
	write_apart("w", "1000 10 inherited\n2000 10 inherited\n");
	sample(0x1000);
	forked = hwp_sys_now();
	write_apart("a", "1000 10 only the parent's\n");
	sample(0x1000);
	unlink(path);
	become(5000000 + parent);
	tell(HWPMU_RECORD_FORK, 0, forked, parent);
	write_apart("w", "2000 10 its own\n");
	ASSERT_NAME(sample(0x1000), "inherited");
	ASSERT_NAME(sample(0x2000), "its own");
	finish();
}

TEST_EACH(a_recording_takes_only_a_map_of_its_time, 4)
{
	struct timespec recorded_at;
	uint64_t begin, location;

	become(5000000 + (uint32_t)getpid());
	if (_i == 1 || _i == 3)
		put("w", "1000 10 f\n");
	if (_i == 3)
		set_age(30 * DAY_SECONDS);
	pause_a_little();
	pause_a_little();
	symbols = rig_open(0, _i == 3 ? "/tmp" : NULL);
	begin = hwp_sys_now();
	tell(HWPMU_RECORD_NAME, HWPMU_RECORD_IS_EXEC, begin, 0);
	map_code(begin + 1);
	if (_i == 0)
		put("w", "1000 10 f\n");
	tell(HWPMU_RECORD_EXIT, 0, hwp_sys_now(), 1);
	clock_gettime(CLOCK_REALTIME, &recorded_at);
	if (_i == 2) {
		pause_a_little();
		write_apart("w", "1000 10 f\n");
	}
	symbols->provenance.written_at = hwp_nanoseconds(recorded_at);
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	location = sample_at(0x1000, begin + 2);
	ASSERT_NAME(location, _i == 1 || _i == 2 ? "?" : "f");
	ck_assert((strstr(rig_notes(symbols), path) != NULL) == (_i == 1 || _i == 2));
	finish();
}

/* Process 77 of a machine tree is 3 in the innermost of two namespaces, and its /tmp is a link. */
static int name_in_container(void *root, struct hwpmu_error *error)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_context *ctx;
	int rc = follow_process(root, &ctx, error);

	if (rc == 0)
		rc = hwpmu_symbols_resolve(symbols, 77, hwp_sys_now(), 0x1000, &symbol, error);
	if (rc == 0)
		ck_assert_str_eq(rig_name(symbol), "JS:inner a.js:1:1");
	hwpmu_symbols_close(symbols);
	hwpmu_context_close(ctx);
	return rc;
}

TEST(a_container_is_entered_whatever_fails)
{
	const char *root = test_folder();

	tree_write(root, "proc/77/status", "Name:\tx\nUid:\t0\t0\t0\t0\nNStgid:\t77\t9\t3\n");
	tree_write(root, "proc/77/stat", "77 (a) b) R 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 0\n");
	tree_write(root, "proc/77/root/var/tmp/perf-3.map", "1000 10 JS:*inner a.js:1:1\n");
	tree_write(root, "proc/77/root/var/tmp/perf-9.map", "1000 10 middle\n");
	tree_write(root, "proc/77/root/var/tmp/perf-77.map", "1000 10 outer\n");
	tree_link(root, "proc/77/root/tmp", "/../var/./tmp");
	inject_faults(name_in_container, (void *)root);
}

static int as_if_a_strangers(int fd, struct stat *out)
{
	int rc = real_sys.fstat(fd, out);

	out->st_uid = geteuid() + 1;
	return rc;
}

TEST(a_map_that_another_user_planted_is_not_used)
{
	claim_map();
	follow_self();
	put("w", "1000 10 planted\n");
	fake_sys.fstat = as_if_a_strangers;
	ASSERT_NAME(sample(0x1000), "?");
	ASSERT_CONTAINS(rig_notes(symbols), "another user");
	finish();
}

TEST(runs_that_nothing_needs_are_forgotten)
{
	symbols = rig_open(0, NULL);
	for (uint32_t i = 0; i < 50000; i++) {
		pid = 1000 + i;
		tell(HWPMU_RECORD_FORK, 0, 3 * i + 1, 1);
		tell(HWPMU_RECORD_NAME, HWPMU_RECORD_IS_EXEC, 3 * i + 2, 0);
		tell(HWPMU_RECORD_EXIT, 0, 3 * i + 3, 1);
	}
	ck_assert_uint_lt(symbols->generated.runs.latest.count, 10000);
	hwpmu_symbols_close(symbols);
}

TEST_EACH(unnamed_code_gets_its_runtimes_flag_until_it_has_names, 5)
{
	static const char *const cases[][2] = {
		{ "/usr/lib/libnode.so.108",
		  "--perf-basic-prof --interpreted-frames-native-stack" },
		{ "/opt/bin/node", "--perf-basic-prof" },
		{ "/jdk/lib/server/libjvm.so", "-XX:+DumpPerfMapAtExit" },
		{ "/memfd:doublemapper (deleted)", "DOTNET_PerfMapEnabled=1" },
		{ "/usr/bin/nodeless", "write a perf map" },
	};
	uint64_t location;

	claim_map();
	follow_self();
	rig_map(symbols, pid, 0, 0x100000, 0x1000, cases[_i][0]);
	for (int i = 0; i < 100; i++)
		ASSERT_NAME(sample(0xdead0000), "?");
	location = sample(0x1000);
	ASSERT_NAME(location, "?");
	ck_assert_str_eq(rig_notes(symbols), "");
	for (int i = 0; i < 100; i++)
		sample(0x1000);
	ASSERT_NAME(location, "?");
	ASSERT_CONTAINS(rig_notes(symbols), cases[_i][1]);
	put("w", "1000 10 f\n");
	ASSERT_NAME(location, "f");
	ck_assert_str_eq(rig_notes(symbols), "");
	finish();
}

TEST(all_tiers_of_a_function_have_one_name)
{
	static const char *const names[][2] = {
		{ "JS:~f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:^f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:+f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:*'f a.js:1:2", "JS:f a.js:1:2" },
		{ "JS:f a.js:1:2", "JS:f a.js:1:2" },
		{ "LazyCompile:*f a.js:1", "JS:f a.js:1" },
		{ "LazyCompile:f a.js:1", "JS:f a.js:1" },
		{ "Function:~f a.js:1", "JS:f a.js:1" },
		{ "JS:~*star a.js:3:17", "JS:*star a.js:3:17" },
		{ "JS:~ a.js:1:1", "JS: a.js:1:1" },
		{ "Eval:~ a.js:1:1", "Eval: a.js:1:1" },
		{ "JS:fib-0-liftoff", "JS:fib-0" },
		{ "JS:fib-0-turbofan", "JS:fib-0" },
		{ "int32 [App] P::Hot(int32)[QuickJitted]", "int32 [App] P::Hot(int32)" },
		{ "int32 [App] P::Hot(int32)[OptimizedTier1OSR]", "int32 [App] P::Hot(int32)" },
		{ "Function::~Function() a.cc:1" },
		{ "Function:main" },
		{ "RegExp:*a+" },
		{ "py::f:/a.py" },
		{ "int Main.hot(int[])" },
		{ "table[Optimized]" },
		{ "f(x)[3]" },
	};
	struct hwp_pool pool = { 0 };

	for (size_t i = 0; i < LENGTH(names); i++)
		ck_assert_str_eq(hwp_function_name(&pool, names[i][0]),
				 names[i][names[i][1] != NULL]);
	hwp_pool_free(&pool);
}
