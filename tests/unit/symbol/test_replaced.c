/* Libraries that are replaced, overwritten or swapped for others. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file_time.h"
#include "watch_rig.h"

static struct hwpmu_error err;

/* The resolver has seen its sample, on page 0. */
static struct plugin run_first(const char *path)
{
	struct plugin plugin = plugin_load("first", install(path, first));

	touch_with(&plugin);
	drain();
	return plugin;
}

TEST_EACH(a_library_that_is_replaced_while_mapped_keeps_its_names, VARIANTS * 2)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(_i);
	plugin = plugin_load("first", install(path, first));
	if (_i / VARIANTS) {
		ck_assert_int_eq(rename(install(fresh_path(), other), path), 0);
	} else {
		unlink(path);
		install(path, other);
	}
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	end();
}

enum replacing {
	BY_OVERWRITING,
	BY_OVERWRITING_WITH_OLD_TIMES,
	BY_REMOVING,
	WAYS_TO_REPLACE,
};

static void replace(const char *path, enum replacing way)
{
	struct stat before;

	ck_assert_int_eq(stat(path, &before), 0);
	pass_a_tick();
	if (way == BY_REMOVING)
		unlink(path);
	install(path, other);
	if (way == BY_OVERWRITING_WITH_OLD_TIMES)
		utimensat(AT_FDCWD, path, (struct timespec[]){ before.st_atim, before.st_mtim }, 0);
}

TEST_EACH(a_new_build_lends_no_names_to_the_old_one, VARIANTS *WAYS_TO_REPLACE)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(_i);
	plugin = plugin_load("first", install(path, first));
	touch_with(&plugin);
	dlclose(plugin.handle);
	replace(path, _i / VARIANTS);
	plugin = plugin_load("other", path);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "?");
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_other");
	ASSERT_CONTAINS(rig_notes(watch.symbols), "plugin.so has no names");
	end();
}

TEST_EACH(each_build_that_was_seen_in_time_has_its_own_names, VARIANTS *WAYS_TO_REPLACE)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(_i);
	plugin = run_first(path);
	dlclose(plugin.handle);
	replace(path, _i / VARIANTS);
	plugin = plugin_load("other", path);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_other");
	end();
}

/* The builds differ only in names, so the library runs on. Truncation would undo its relocation. */
static void write_over(const char *path, struct build build)
{
	int fd = open(path, O_WRONLY);

	pass_a_tick();
	ck_assert_int_eq(pwrite(fd, build.bytes, build.size, 0), build.size);
	close(fd);
	/* Longer than a file's stamp can lag. */
	usleep(30000);
}

/* It is never unloaded, since its destructors are another build's. */
TEST_EACH(a_library_that_is_overwritten_while_it_runs_has_each_builds_names_in_turn, VARIANTS)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(_i);
	plugin = run_first(path);
	touch_with(&plugin);
	write_over(path, other);
	touch_with(&plugin);
	drain();
	write_over(path, first);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	ck_assert_str_eq(rig_name(symbol_of(1)), "?");
	ck_assert_str_eq(rig_name(symbol_of(2)), "touch_other");
	ck_assert_str_eq(rig_name(symbol_of(3)), "touch_first");
	ASSERT_CONTAINS(rig_notes(watch.symbols), "plugin.so was overwritten in place");
	end();
}

TEST_EACH(a_build_that_returns_to_its_file_has_its_names_again, VARIANTS)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(_i);
	plugin = run_first(path);
	write_over(path, other);
	touch_with(&plugin);
	drain();
	write_over(path, first);
	dlclose(plugin.handle);
	plugin = plugin_load("first", path);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_other");
	ck_assert_str_eq(rig_name(symbol_of(2)), "touch_first");
	end();
}

static void (*touched_by)(volatile char *page);

static int check_chain(const struct hwpmu_sample *sample, void *count)
{
	if (sample->ip - (uintptr_t)touched_by < 32) {
		ck_assert_uint_ge(sample->callchain_count, 2);
		ck_assert_uint_eq(sample->callchain[1], sample->ip);
		++*(int *)count;
	}
	return 0;
}

TEST(a_recording_has_the_addresses_of_an_overwritten_library_in_its_chains)
{
	const char *path = fresh_path(), *data = test_format("%s/perf.data", test_folder());
	HWPMU_OPTS(hwpmu_profile_opts, opts, .flags = HWPMU_PROFILE_USER_ONLY,
		   .event = "page-faults", .period = 1, .record = data);
	HWPMU_OPTS(hwpmu_replay_opts, replay, .path = data);
	struct hwpmu_profile *profile;
	int count = 0;

	begin(BEFORE_OPEN);
	touched_by = plugin_load("first", install(path, first)).touch;
	ASSERT_OK(hwpmu_profile_open(NULL, &opts, &profile, &err));
	for (int i = 0; i < 3; i++) {
		touched_by(watch.pages + i * watch.page_size);
		ASSERT_OK(hwpmu_profile_stop(profile, &err));
		write_over(path, i % 2 ? first : other);
		ASSERT_OK(hwpmu_profile_start(profile, &err));
	}
	hwpmu_profile_close(profile);
	ASSERT_OK(hwpmu_open_replay(NULL, &replay, &watch.stream, &err));
	ASSERT_OK(hwpmu_stream_run(watch.stream, check_chain, &count, &err));
	ck_assert_int_ge(count, 3);
	end();
}

TEST(the_same_build_written_again_costs_no_name)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(0);
	plugin = run_first(path);
	touch_with(&plugin);
	write_over(path, first);
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_first");
	end();
}

static struct {
	struct plugin plugin;
	const char *path;
	pthread_barrier_t turn;
} swap;

/* It starts first, so that its stack does not take the library's place. */
static void *swap_plugin(void *unused)
{
	pthread_barrier_wait(&swap.turn);
	dlclose(swap.plugin.handle);
	unlink(swap.path);
	swap.plugin = plugin_load("other", install(swap.path, other));
	return unused;
}

/* The new library has a path of its own, or that of the old one, as after a rebuild. */
TEST_EACH(a_library_that_an_unwatched_thread_swaps_lends_no_names, VARIANTS * 2)
{
	const char *path = fresh_path();
	pthread_t swapper;

	watch.opts.target.scope = HWPMU_SCOPE_THREAD;
	watch.opts.max_descriptors = NO_ROOM_TO_LISTEN;
	begin(_i);
	swap.path = _i / VARIANTS ? path : fresh_path();
	pthread_barrier_init(&swap.turn, NULL, 2);
	ck_assert_int_eq(pthread_create(&swapper, NULL, swap_plugin, NULL), 0);
	swap.plugin = plugin_load("first", install(path, first));
	for (int i = 0; i < 2; i++) {
		touch_with(&swap.plugin);
		drain();
	}
	pthread_barrier_wait(&swap.turn);
	pthread_join(swapper, NULL);
	for (int i = 0; i < 2; i++) {
		touch_with(&swap.plugin);
		drain();
	}
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_first");
	/* It has its name at once if it came to lie elsewhere. */
	if (strcmp(rig_name(symbol_of(2)), "touch_other") != 0) {
		ck_assert_str_eq(rig_name(symbol_of(2)), "?");
		ASSERT_CONTAINS(rig_notes(watch.symbols), "plugin.so gave way to other code");
	}
	ck_assert_str_eq(rig_name(symbol_of(3)), "touch_other");
	end();
}

/* An unknown address makes the resolver read /proc, while the new library's record still waits. */
TEST_EACH(a_look_ahead_of_the_records_costs_no_name, VARIANTS)
{
	struct plugin plugin;

	begin(_i);
	plugin = run_first(fresh_path());
	touch_with(&plugin);
	dlclose(plugin.handle);
	plugin_load("other", install(fresh_path(), other));
	rig_resolve(watch.symbols, (uint32_t)getpid(), hwp_sys_now(), 0x1234);
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_first");
	end();
}

TEST_EACH(a_new_link_or_mode_changes_no_name, VARIANTS)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(_i);
	plugin = plugin_load("first", install(path, first));
	open_watch();
	drain();
	pass_a_tick();
	ck_assert(link(path, fresh_path()) == 0 && chmod(path, 0700) == 0);
	touch_with(&plugin);
	dlclose(plugin.handle);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	end();
}

TEST_EACH(a_recording_gets_no_names_from_a_file_that_is_newer, 2)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	struct stat status;

	ck_assert_int_eq(stat(plugin.map.name, &status), 0);
	symbols->provenance.written_at = hwp_nanoseconds(status.st_mtim) - (uint64_t)_i;
	plugin.map.build_id_size = 0;
	plugin.map.inode = status.st_ino;
	rig_record(symbols, plugin.map);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, (uintptr_t)plugin.touch)),
			 _i ? "?" : "touch_first");
	hwpmu_symbols_close(symbols);
}

/* It was mapped before the recording began or not, and is written before its sample or after. */
TEST_EACH(a_recording_gets_no_names_from_a_file_that_was_written_meanwhile, 4)
{
	const char *path = fixture_copy("first.so", test_folder(), "plugin.so");
	struct plugin plugin = plugin_load("first", path);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	uint64_t apart = 100000000, stamp = (hwp_time_of_day() - 2 * apart) | 1;
	struct timespec written = { (time_t)(stamp / 1000000000), (long)(stamp % 1000000000) };
	uint64_t sampled =
		(uint64_t)hwp_moment_of_stamp(written).earliest + (_i / 2 ? -apart : apart);
	struct stat status;

	ck_assert(utimensat(AT_FDCWD, path, (struct timespec[]){ written, written }, 0) == 0 &&
		  stat(path, &status) == 0);
	symbols->provenance.written_at = hwp_time_of_day();
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	plugin.map.build_id_size = 0;
	plugin.map.inode = status.st_ino;
	plugin.map.time = _i % 2 ? sampled : 0;
	rig_record(symbols, plugin.map);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, sampled, (uintptr_t)plugin.touch)),
			 _i / 2 ? "?" : "touch_first");
	hwpmu_symbols_close(symbols);
}

/* By its clock, it began long before the library was built; by its file, before or after. */
TEST_EACH(perfs_own_clock_alone_does_not_show_a_write, 2)
{
	const char *path = fixture_copy("first.so", test_folder(), "plugin.so");
	struct plugin plugin = plugin_load("first", path);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	struct utsname here;
	struct stat status;

	ck_assert(stat(path, &status) == 0 && uname(&here) == 0);
	symbols->provenance.monotonic = false;
	hwp_copy_string(symbols->provenance.kernel, sizeof(symbols->provenance.kernel),
			here.release);
	symbols->provenance.created_at = hwp_nanoseconds(status.st_mtim) + (_i ? -1 : 1);
	symbols->provenance.written_at = hwp_time_of_day() + 1;
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	plugin.map.build_id_size = 0;
	plugin.map.inode = status.st_ino;
	plugin.map.time = hwp_sys_now() - HWP_MIN(hwp_sys_now() / 2, UINT64_C(3600000000000));
	rig_record(symbols, plugin.map);
	ck_assert_str_eq(
		rig_name(rig_resolve(symbols, RIG_PID, plugin.map.time, (uintptr_t)plugin.touch)),
		_i ? "?" : "touch_first");
	hwpmu_symbols_close(symbols);
}
