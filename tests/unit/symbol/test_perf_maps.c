/* Whose a perf map is. */
#include <unistd.h>

#include "os/file_time.h"
#include "perf_map_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"

#define DAY_SECONDS 86400

static struct hwpmu_error err;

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
	ck_assert((strstr(rig_notes(writer.symbols), "older than its process") != NULL) ==
		  (_i < 2));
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
	writer.pid = 77;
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

	writer.symbols = NULL;
	if (rc == 0)
		rc = rig_try_open(*ctx, NULL, &writer.symbols, error);
	if (rc < 0)
		return rc;
	writer.symbols->provenance.live = true;
	return writer.symbols->observer.record(&writer.symbols->observer, &map, error);
}

TEST_EACH(lines_from_before_the_profile_are_in_doubt_if_they_may_be_old, LENGTH(old_maps))
{
	const struct old_map *map = &old_maps[_i];
	const char *root = make_process(map);
	struct hwpmu_context *ctx;

	ASSERT_OK(follow_process(root, &ctx, &err));
	rig_map(writer.symbols, writer.pid, 0, 0x7f0000001000, 0x1000, "//anon");
	ASSERT_NAME(sample(0x1000), map->low);
	ASSERT_NAME(sample(0x7f0000001000), map->high);
	ck_assert((strstr(rig_notes(writer.symbols), "earlier process") != NULL) ==
		  (map->low[1] != 0));
	put_in(test_format("%s/proc/77/root/tmp/perf-77.map", root), "a", "1000 10 f\n");
	ASSERT_NAME(sample(0x1000), "f");
	hwpmu_symbols_close(writer.symbols);
	hwpmu_context_close(ctx);
}

static int doubt_old_line(void *root, struct hwpmu_error *error)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_context *ctx;
	int rc = follow_process(root, &ctx, error);

	if (rc == 0)
		rc = hwpmu_symbols_resolve(writer.symbols, 77, hwp_sys_now(), 0x1000, &symbol,
					   error);
	if (rc == 0 && symbol->function)
		ck_assert_uint_eq(symbol->flags, HWPMU_SYMBOL_AMBIGUOUS);
	hwpmu_symbols_close(writer.symbols);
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
	unlink(writer.path);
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
	writer.symbols = rig_open(0, _i == 3 ? "/tmp" : NULL);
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
	writer.symbols->provenance.written_at = hwp_nanoseconds(recorded_at);
	ck_assert_int_eq(hwp_sources_begin(writer.symbols), 0);
	location = sample_at(0x1000, begin + 2);
	ASSERT_NAME(location, _i == 1 || _i == 2 ? "?" : "f");
	ck_assert((strstr(rig_notes(writer.symbols), writer.path) != NULL) == (_i == 1 || _i == 2));
	finish();
}

/* Process 77 of a machine tree is 3 in the innermost of two namespaces, and its /tmp is a link. */
static int name_in_container(void *root, struct hwpmu_error *error)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_context *ctx;
	int rc = follow_process(root, &ctx, error);

	if (rc == 0)
		rc = hwpmu_symbols_resolve(writer.symbols, 77, hwp_sys_now(), 0x1000, &symbol,
					   error);
	if (rc == 0)
		ck_assert_str_eq(rig_name(symbol), "JS:inner a.js:1:1");
	hwpmu_symbols_close(writer.symbols);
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
	ASSERT_CONTAINS(rig_notes(writer.symbols), "another user");
	finish();
}

TEST(runs_that_nothing_needs_are_forgotten)
{
	writer.symbols = rig_open(0, NULL);
	for (uint32_t i = 0; i < 50000; i++) {
		writer.pid = 1000 + i;
		tell(HWPMU_RECORD_FORK, 0, 3 * i + 1, 1);
		tell(HWPMU_RECORD_NAME, HWPMU_RECORD_IS_EXEC, 3 * i + 2, 0);
		tell(HWPMU_RECORD_EXIT, 0, 3 * i + 3, 1);
	}
	ck_assert_uint_lt(writer.symbols->generated.runs.latest.count, 10000);
	hwpmu_symbols_close(writer.symbols);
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
	rig_map(writer.symbols, writer.pid, 0, 0x100000, 0x1000, cases[_i][0]);
	for (int i = 0; i < 100; i++)
		ASSERT_NAME(sample(0xdead0000), "?");
	location = sample(0x1000);
	ASSERT_NAME(location, "?");
	ck_assert_str_eq(rig_notes(writer.symbols), "");
	for (int i = 0; i < 100; i++)
		sample(0x1000);
	ASSERT_NAME(location, "?");
	ASSERT_CONTAINS(rig_notes(writer.symbols), cases[_i][1]);
	put("w", "1000 10 f\n");
	ASSERT_NAME(location, "f");
	ck_assert_str_eq(rig_notes(writer.symbols), "");
	finish();
}
