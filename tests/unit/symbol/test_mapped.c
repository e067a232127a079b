/* Code whose file is gone, has changed, or no longer shows. Its page faults are the samples. */
#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file_time.h"
#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/faults.h"
#include "support/tree.h"
#include "support/work.h"

#define PAGES 8

/* Each test runs with every mix of these. */
enum variant {
	WITHOUT_ID = 1 << 0,
	BEFORE_OPEN = 1 << 1,
	UNPRIVILEGED = 1 << 2,
	VARIANTS = 1 << 3,
};

static struct hwpmu_error err;

static struct {
	struct hwpmu_stream *stream;
	struct hwpmu_symbols *symbols;
	char *pages;
	size_t page_size, touched;
	bool is_of_thread;
	uint64_t locations[PAGES];
} watch;

struct build {
	char *bytes;
	size_t size;
};

static struct build first, other;

static struct build read_build(const char *name, bool with_id)
{
	struct plugin plugin = plugin_load(name, NULL);
	struct build build;
	const char *bytes = read_whole_file(plugin.map.name, &build.size);
	char *id;

	dlclose(plugin.handle);
	build.bytes = memcpy(malloc(build.size), bytes, build.size);
	id = memmem(build.bytes, build.size, plugin.map.build_id, plugin.map.build_id_size);
	/* The note's type comes before its name. */
	if (!with_id)
		memset(id - sizeof("GNU") - sizeof(Elf32_Word), 0, sizeof(Elf32_Word));
	return build;
}

static int refuse_map_files(const char *path, struct stat *out)
{
	return strstr(path, "/map_files/") ? -EPERM : real_sys.stat(path, out);
}

static bool may_use_map_files(int variant)
{
	return !(variant & UNPRIVILEGED) && hwp_sys_has_capability(21 /* CAP_SYS_ADMIN */) == 1;
}

static void open_watch(void)
{
	HWPMU_OPTS(hwpmu_sampler_opts, opts, .flags = HWPMU_LIVE_USER_ONLY, .period = 1,
		   .fields = HWPMU_FIELD_ADDR, .event = "page-faults",
		   .target = { .scope = HWPMU_SCOPE_PROCESS, .flags = HWPMU_TARGET_CHILDREN });

	if (watch.stream)
		return;
	if (watch.is_of_thread)
		opts.target = (struct hwpmu_target){ .scope = HWPMU_SCOPE_THREAD };
	ASSERT_OK(hwpmu_open_sampler(NULL, &opts, &watch.stream, &err));
	ASSERT_OK(hwpmu_symbols_open(watch.stream, NULL, &watch.symbols, &err));
}

static void begin(int variant)
{
	test_need_perf();
	first = read_build("first", !(variant & WITHOUT_ID));
	other = read_build("other", !(variant & WITHOUT_ID));
	watch.page_size = (size_t)sysconf(_SC_PAGESIZE);
	watch.pages = work_map_pages(PAGES);
	if (!may_use_map_files(variant))
		fake_sys.stat = refuse_map_files;
	if (!(variant & BEFORE_OPEN))
		open_watch();
}

static void touch_with(const struct plugin *plugin)
{
	open_watch();
	plugin->touch(watch.pages + watch.touched++ * watch.page_size);
}

static int keep_location(const struct hwpmu_sample *sample, void *unused)
{
	uint64_t page = (sample->addr - (uintptr_t)watch.pages) / watch.page_size;

	(void)unused;
	if (page < PAGES)
		ASSERT_OK(hwp_symbols_locate(watch.symbols, sample, sample->ip,
					     &watch.locations[page], &err));
	return 0;
}

/* As a profile does, which names its locations only at the end. */
static void drain(void)
{
	ASSERT_OK(hwpmu_stream_drain(watch.stream, 0, keep_location, NULL, &err));
}

static const struct hwpmu_symbol *symbol_of(size_t page)
{
	const struct hwpmu_symbol *symbol;

	drain();
	ck_assert(watch.locations[page]);
	ASSERT_OK(hwp_symbols_describe(watch.symbols, watch.locations[page], true, &symbol, &err));
	while (symbol->inlined_into)
		symbol = symbol->inlined_into;
	return symbol;
}

static void end(void)
{
	hwpmu_symbols_close(watch.symbols);
	hwpmu_stream_close(watch.stream);
	free(first.bytes);
	free(other.bytes);
}

/* Files are stamped by a clock that moves only at the kernel's ticks. */
static void pass_a_tick(void)
{
	uint64_t now = hwp_time_of_day();
	struct timespec coarse;

	do
		clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
	while (hwp_nanoseconds(coarse) <= now);
}

static void fill(int fd, struct build build)
{
	ck_assert_int_eq(ftruncate(fd, 0), 0);
	ck_assert_int_eq(pwrite(fd, build.bytes, build.size, 0), build.size);
}

static const char *install(const char *path, struct build build)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0755);

	fill(fd, build);
	close(fd);
	return path;
}

static const char *fresh_path(void)
{
	return test_format("%s/plugin.so", test_folder());
}

static struct plugin load_from_memfd(int fd, const char *name, struct build build)
{
	fill(fd, build);
	return plugin_load(name, test_format("/proc/self/fd/%d", fd));
}

TEST_EACH(a_library_in_a_memfd_has_names_and_lines, VARIANTS)
{
	int fd = memfd_create("plugin", 0);
	struct plugin plugin;

	begin(_i);
	plugin = load_from_memfd(fd, "first", first);
	touch_with(&plugin);
	drain();
	dlclose(plugin.handle);
	close(fd);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	ck_assert_uint_gt(symbol_of(0)->line, 0);
	ck_assert_str_eq(rig_notes(watch.symbols), "");
	end();
}

TEST_EACH(a_library_whose_memfd_was_closed_has_names, VARIANTS)
{
	int fd = memfd_create("plugin", 0);
	struct plugin plugin;

	begin(_i);
	plugin = load_from_memfd(fd, "first", first);
	close(fd);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	ck_assert_str_eq(
		rig_name(rig_resolve(watch.symbols, (uint32_t)getpid(), UINT64_MAX, plugin.hidden)),
		may_use_map_files(_i) ? "hidden" : "?");
	if (!may_use_map_files(_i))
		ASSERT_CONTAINS(rig_notes(watch.symbols), "was read from memory");
	end();
}

/* The two builds have the same code, and land at the same address. */
TEST_EACH(a_memfd_gets_no_names_from_the_library_that_was_there_before, VARIANTS * 2)
{
	int fd = memfd_create("plugin", 0);
	struct plugin plugin;

	begin(_i);
	plugin = load_from_memfd(fd, "first", first);
	touch_with(&plugin);
	if (_i / VARIANTS)
		drain();
	dlclose(plugin.handle);
	pass_a_tick();
	plugin = load_from_memfd(fd, "other", other);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), _i / VARIANTS ? "touch_first" : "?");
	ck_assert_str_eq(rig_name(symbol_of(1)), "touch_other");
	end();
}

static size_t text_pages(const struct plugin *plugin, char **start)
{
	uint64_t skipped = plugin->map.address % watch.page_size;

	*start = (char *)(uintptr_t)(plugin->map.address - skipped);
	return (size_t)(skipped + plugin->map.length + watch.page_size - 1) / watch.page_size *
	       watch.page_size;
}

/* Maps a copy of `bytes` at `start`, or anywhere. */
static char *map_code(char *start, const char *bytes, size_t size, int fd)
{
	char *code;

	ck_assert(fd < 0 || ftruncate(fd, (off_t)size) == 0);
	code = mmap(start, size, PROT_READ | PROT_WRITE,
		    (start ? MAP_FIXED : 0) | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED),
		    fd, 0);
	ck_assert(code != MAP_FAILED);
	memcpy(code, bytes, size);
	ck_assert_int_eq(mprotect(code, size, PROT_READ | PROT_EXEC), 0);
	__builtin___clear_cache(code, code + size);
	return code;
}

/* The function alone, at the start of a page that has nothing else. */
static struct plugin generate_code(const struct plugin *plugin)
{
	static char page[1 << 16];

	memcpy(page, (void *)(uintptr_t)plugin->touch, 32);
	return (struct plugin){ .handle = page };
}

TEST_EACH(a_memfd_of_generated_code_is_no_binary, VARIANTS)
{
	struct plugin plugin = plugin_load("first", NULL), code = generate_code(&plugin);

	begin(_i);
	*(void **)&code.touch =
		map_code(NULL, code.handle, watch.page_size, memfd_create("jit", 0));
	touch_with(&code);
	ck_assert_uint_eq(symbol_of(0)->module->kind, HWPMU_MODULE_JIT);
	end();
}

enum copying {
	BY_MAP_FIXED,
	BY_MREMAP,
	INTO_MEMFD,
	INTO_DELETED_FILE,
	WAYS_TO_COPY,
};

static void copy_text(const struct plugin *plugin, enum copying way)
{
	char *text;
	size_t size = text_pages(plugin, &text);
	char *copy = map_code(NULL, text, size, -1);
	const char *path = fresh_path();
	int fd = way == INTO_MEMFD ? memfd_create("text", 0) : -1;

	if (way == INTO_DELETED_FILE) {
		fd = open(path, O_RDWR | O_CREAT, 0700);
		unlink(path);
	}
	if (way == BY_MREMAP)
		ck_assert_ptr_eq(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text),
				 text);
	else
		map_code(text, copy, size, fd);
}

TEST_EACH(text_that_was_copied_in_place_keeps_its_names, VARIANTS *WAYS_TO_COPY)
{
	struct plugin plugin;

	begin(_i);
	plugin = plugin_load("first", install(fresh_path(), first));
	copy_text(&plugin, _i / VARIANTS);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	ck_assert_str_eq(symbol_of(0)->module->name, "plugin.so");
	ck_assert_uint_eq(symbol_of(0)->start, (uintptr_t)plugin.touch - plugin.base);
	end();
}

static int refuse_memory(const char *path, int flags, mode_t mode)
{
	return strcmp(strrchr(path, '/'), "/mem") == 0 ? -EACCES : real_sys.open(path, flags, mode);
}

TEST_EACH(copied_text_is_known_by_its_place_where_memory_may_not_be_read, VARIANTS)
{
	struct plugin plugin;

	begin(_i);
	fake_sys.open = refuse_memory;
	plugin = plugin_load("first", install(fresh_path(), first));
	copy_text(&plugin, BY_MAP_FIXED);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "touch_first");
	end();
}

/* The library is closed or not, and its memory may be read or not; never neither. */
TEST_EACH(other_code_at_a_librarys_address_gets_none_of_its_names, VARIANTS * 3)
{
	static char page[1 << 16];
	struct plugin plugin;
	size_t offset;

	begin(_i);
	plugin = plugin_load("first", install(fresh_path(), first));
	offset = (uintptr_t)plugin.touch % watch.page_size;
	memcpy(page + offset, (void *)(uintptr_t)plugin.touch, 32);
	if (_i / VARIANTS)
		dlclose(plugin.handle);
	if (_i / VARIANTS == 2)
		fake_sys.open = refuse_memory;
	map_code((char *)(uintptr_t)plugin.touch - offset, page, watch.page_size, -1);
	touch_with(&plugin);
	ck_assert_str_eq(rig_name(symbol_of(0)), "?");
	ck_assert_uint_eq(symbol_of(0)->module->kind, HWPMU_MODULE_JIT);
	end();
	/* Its destructors are gone. */
	_exit(0);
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
	plugin = plugin_load("first", install(path, first));
	touch_with(&plugin);
	drain();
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
	plugin = plugin_load("first", install(path, first));
	touch_with(&plugin);
	drain();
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
	plugin = plugin_load("first", install(path, first));
	touch_with(&plugin);
	drain();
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

TEST(the_same_build_written_again_costs_no_name)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(0);
	plugin = plugin_load("first", install(path, first));
	touch_with(&plugin);
	drain();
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

	watch.is_of_thread = true;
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
	plugin = plugin_load("first", install(fresh_path(), first));
	touch_with(&plugin);
	drain();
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

/* With no records at all, so that everything comes from /proc. */
static int name_from_proc(void *address, struct hwpmu_error *error)
{
	const struct hwpmu_symbol *symbol;
	struct hwpmu_symbols *symbols;
	int rc = rig_try_open(NULL, NULL, &symbols, error);

	if (rc == 0) {
		symbols->provenance.live = true;
		rc = hwpmu_symbols_resolve(symbols, (uint32_t)getpid(), hwp_sys_now(),
					   (uintptr_t)address, &symbol, error);
	}
	if (rc == 0 && (symbol->function || !system_fault.fired))
		ck_assert_pstr_eq(symbol->function, "touch_first");
	hwpmu_symbols_close(symbols);
	return rc;
}

TEST_EACH(reaching_into_a_process_survives_faults, 2)
{
	const char *path = fresh_path();
	struct plugin plugin;

	begin(BEFORE_OPEN | UNPRIVILEGED);
	plugin = plugin_load("first", install(path, first));
	if (_i)
		copy_text(&plugin, BY_MAP_FIXED);
	else
		unlink(path);
	inject_faults(name_from_proc, (void *)(uintptr_t)plugin.touch);
	end();
}
