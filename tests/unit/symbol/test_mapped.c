/* Code whose file is gone, or no longer shows. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/fake_sys.h"
#include "support/faults.h"
#include "watch_rig.h"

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
