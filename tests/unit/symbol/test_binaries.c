/* Names from ELF and DWARF, and which files may supply them. */
#include <sys/auxv.h>
#include <unistd.h>

#include "resolver_rig.h"
#include "support/faults.h"
#include "support/tree.h"

static const char *id_path(const struct hwpmu_record *map, const char *suffix)
{
	const char *path = test_format(".build-id/%02x/", map->build_id[0]);

	for (uint32_t i = 1; i < map->build_id_size; i++)
		path = test_format("%s%02x", path, map->build_id[i]);
	return test_format("%s%s", path, suffix);
}

static void assert_inlined_frames(const struct hwpmu_symbol *frame, const struct plugin *plugin)
{
	static const char *const names[] = { "innermost", "middle", "plugin_mark" };

	for (size_t i = 0; i < LENGTH(names); i++, frame = frame->inlined_into) {
		ck_assert_ptr_nonnull(frame);
		ck_assert_pstr_eq(frame->function, names[i]);
		ck_assert_int_eq(frame->line, plugin->lines[i]);
		ck_assert_pstr_eq(frame->file,
				  TEST_SOURCE_DIR "/tests/unit/symbol/fixtures/plugin.c");
		ck_assert_uint_eq(frame->address, plugin->marked - plugin->base);
	}
	ck_assert_ptr_null(frame);
}

TEST(functions_have_names_bounds_and_modules)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	const struct hwpmu_symbol *symbol;
	int descriptors = test_open_descriptors();

	rig_record(symbols, plugin.map);
	symbol = rig_resolve(symbols, RIG_PID, 1, plugin.cxx + 1);
	ck_assert_pstr_eq(symbol->function, "shapes::Circle::area()");
	ck_assert_pstr_eq(symbol->mangled, "_ZN6shapes6Circle4areaEv");
	ck_assert_uint_eq(symbol->start, plugin.cxx - plugin.base);
	ck_assert_str_eq(symbol->module->name, "first.so");
	ck_assert_pstr_eq(symbol->module->local_path, plugin.map.name);
	ck_assert_mem_eq(symbol->module->build_id, plugin.map.build_id, 20);
	ck_assert_pstr_ne(rig_resolve(symbols, RIG_PID, 1, plugin.cxx + symbol->length)->function,
			  symbol->function);
	symbol = rig_resolve(symbols, RIG_PID, 1, plugin.marked);
	ck_assert_pstr_eq(symbol->function, "plugin_mark");
	ck_assert(!symbol->file && !symbol->inlined_into);
	ck_assert_int_eq(test_open_descriptors(), descriptors);
	ck_assert_str_eq(rig_notes(symbols), "");
	hwpmu_symbols_close(symbols);
}

TEST(lines_and_inlined_frames_come_on_request)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(HWPMU_SYMBOLS_LINES | HWPMU_SYMBOLS_MANGLED, NULL);

	rig_record(symbols, plugin.map);
	assert_inlined_frames(rig_resolve(symbols, RIG_PID, 1, plugin.marked), &plugin);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, plugin.cxx)),
			 "_ZN6shapes6Circle4areaEv");
	hwpmu_symbols_close(symbols);
}

TEST(stubs_of_the_plt_agree_with_objdump)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	size_t size;
	const char *label =
		strstr(read_whole_file(FIXTURES "/first.listing", &size), "<getenv@plt>:");
	uint64_t stub;

#if !defined(__x86_64__) && !defined(__aarch64__)
	test_skip(SKIP_ARCHITECTURE, "stubs have names on x86-64 and arm64 only");
#endif
	ck_assert_ptr_nonnull(label);
	stub = strtoull(label - sizeof("0123456789abcdef"), NULL, 16);
	rig_record(symbols, plugin.map);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, plugin.base + stub)),
			 "getenv@plt");
	ck_assert_str_ne(rig_name(rig_resolve(symbols, RIG_PID, 1, plugin.base + stub - 1)),
			 "getenv@plt");
	hwpmu_symbols_close(symbols);
}

TEST(only_local_functions_have_a_rank)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	uint64_t local, global;

	rig_record(symbols, plugin.map);
	rig_resolve(symbols, RIG_PID, 1, plugin.cxx);
	ck_assert_int_eq(hwp_locate(symbols, RIG_PID, 1, plugin.hidden, &local), 0);
	ck_assert_int_eq(hwp_locate(symbols, RIG_PID, 1, plugin.cxx, &global), 0);
	ck_assert_uint_eq(hwp_symbols_local_rank(symbols, local), 1);
	ck_assert_uint_eq(hwp_symbols_local_rank(symbols, global), 0);
	hwpmu_symbols_close(symbols);
}

TEST_EACH(a_stripped_binary_gets_names_from_its_own_debug_file_only, 6)
{
	struct plugin plugin = plugin_load("first", NULL);
	const char *folder = test_folder();
	const char *places[] = { id_path(&plugin.map, ".debug"), "lib/first.debug",
				 "lib/.debug/first.debug" };
	bool fits = _i < 3;
	struct hwpmu_symbols *symbols = rig_open(HWPMU_SYMBOLS_LINES, _i % 3 ? NULL : folder);

	plugin.map.name = fixture_copy("first.stripped", folder, "lib/first.so");
	fixture_copy(fits ? "first.debug" : "other.debug", folder, places[_i % 3]);
	rig_record(symbols, plugin.map);
	/* Without the debug file, the exported function before it must not take its samples. */
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, plugin.hidden)),
			 fits ? "hidden" : "?");
	ck_assert_int_eq(strstr(rig_notes(symbols), "is stripped") != NULL, !fits);
	if (fits)
		assert_inlined_frames(rig_resolve(symbols, RIG_PID, 1, plugin.marked), &plugin);
	else
		ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, plugin.marked)),
				 "plugin_mark");
	hwpmu_symbols_close(symbols);
}

TEST_EACH(the_search_path_supplies_another_machines_binaries, 5)
{
	struct plugin plugin = plugin_load("first", NULL);
	const char *places[] = { "opt/there/lib é.so", "lib é.so", id_path(&plugin.map, ""),
				 id_path(&plugin.map, "/elf"), "lib é.so" };
	const char *wrong = test_folder(), *right = test_folder();
	struct hwpmu_symbols *symbols = rig_open(0, test_format(" %s ::%s/\r\n", wrong, right));

	fixture_copy(_i % 2 ? "other.so" : "first.debug", wrong, places[_i]);
	fixture_copy("first.so", right, places[_i]);
	plugin.map.name = _i < 4 ? "/opt/there/lib é.so" : "/opt/there/lib é.so (deleted)";
	rig_record(symbols, plugin.map);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, (uintptr_t)plugin.touch)),
			 "touch_first");
	hwpmu_symbols_close(symbols);
}

TEST_EACH(a_binary_that_differs_is_not_used, 4)
{
	static const char *const reasons[] = { "another build id", "another build id",
					       "not the one that was mapped",
					       "no recorded build id" };
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_build_id listed = { .size = 20 };
	struct hwpmu_symbols *symbols = rig_open(0, NULL);

	listed.path = plugin.map.name = fixture_copy("other.so", test_folder(), "first.so");
	memcpy(listed.id, plugin.map.build_id, sizeof(listed.id));
	if (_i > 0)
		plugin.map.build_id_size = 0;
	if (_i == 1)
		ck_assert_int_eq(hwp_provenance_add_build_id(symbols, &listed), 0);
	if (_i == 2)
		plugin.map.inode = UINT64_MAX;
	if (_i == 3)
		strcpy(symbols->provenance.kernel, "3.4.0");
	rig_record(symbols, plugin.map);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, (uintptr_t)plugin.touch)), "?");
	ASSERT_CONTAINS(rig_notes(symbols), reasons[_i]);
	hwpmu_symbols_close(symbols);
}

TEST(a_binary_that_is_overwritten_keeps_the_names_that_were_read)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	const char *folder = test_folder();

	plugin.map.name = fixture_copy("first.so", folder, "first.so");
	rig_record(symbols, plugin.map);
	rig_resolve(symbols, RIG_PID, 1, plugin.cxx);
	ck_assert_int_eq(truncate(plugin.map.name, 0), 0);
	fixture_copy("other.debug", folder, "first.so");
	symbols->flags |= HWPMU_SYMBOLS_LINES;
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 1, plugin.marked)), "plugin_mark");
	ASSERT_CONTAINS(rig_notes(symbols), "was changed");
	hwpmu_symbols_close(symbols);
}

TEST(a_huge_binary_may_be_truncated_while_its_lines_are_in_use)
{
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_symbols *symbols = rig_open(HWPMU_SYMBOLS_LINES, NULL);

	plugin.map.name = fixture_copy("first.so", test_folder(), "first.so");
	ck_assert_int_eq(truncate(plugin.map.name, 300 << 20), 0);
	rig_record(symbols, plugin.map);
	rig_resolve(symbols, RIG_PID, 1, plugin.cxx);
	ck_assert_int_eq(truncate(plugin.map.name, 0), 0);
	assert_inlined_frames(rig_resolve(symbols, RIG_PID, 1, plugin.marked), &plugin);
	hwpmu_symbols_close(symbols);
}

TEST(files_that_are_no_binaries_give_no_names)
{
	struct hwpmu_symbols *symbols = rig_open(HWPMU_SYMBOLS_LINES, NULL);
	const char *folder = test_folder();
	const char *names[] = { "pipe", "text", "empty", "cut", "." };

	ck_assert_int_eq(mkfifo(test_format("%s/pipe", folder), 0600), 0);
	tree_write(folder, "text", "#!/bin/sh\n");
	tree_write(folder, "empty", "");
	ck_assert_int_eq(truncate(fixture_copy("first.so", folder, "cut"), 100), 0);
	for (uint32_t i = 0; i < LENGTH(names); i++) {
		rig_map(symbols, i, 0, 0x10000, 0x4000, test_format("%s/%s", folder, names[i]));
		ck_assert_str_eq(rig_name(rig_resolve(symbols, i, 1, 0x11100)), "?");
		ASSERT_CONTAINS(
			rig_notes(symbols),
			test_format("/%s has no names: the file found is not sound", names[i]));
	}
	hwpmu_symbols_close(symbols);
}

TEST(the_vdso_has_names)
{
	uint64_t base = getauxval(AT_SYSINFO_EHDR);
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	bool found = false;

	if (!base)
		test_skip(SKIP_ARCHITECTURE, "this process has no vDSO");
	rig_map(symbols, 1, 0, base, 0x2000, "[vdso]");
	for (uint64_t address = base; address < base + 0x2000; address += 4)
		found |= strstr(rig_name(rig_resolve(symbols, 1, 1, address)), "gettimeofday") !=
			 NULL;
	ck_assert(found);
	hwpmu_symbols_close(symbols);
}

TEST(bad_options_are_refused)
{
	HWPMU_OPTS(hwpmu_symbols_opts, folder, .search_path = "/tmp:/no/such");
	HWPMU_OPTS(hwpmu_symbols_opts, file, .search_path = FIXTURES "/first.so");
	HWPMU_OPTS(hwpmu_symbols_opts, kallsyms, .kallsyms = "/no/kallsyms");
	HWPMU_OPTS(hwpmu_symbols_opts, flags, .flags = 1 << 20);
	const struct hwpmu_symbol *symbol;
	struct hwpmu_symbols *symbols;
	struct hwpmu_error err;

	ASSERT_FAILS(rig_try_open(NULL, &folder, &symbols, &err), HWPMU_REASON_NOT_FOUND,
		     "/no/such");
	ASSERT_FAILS(rig_try_open(NULL, &file, &symbols, &err), HWPMU_REASON_BAD_INPUT,
		     "not a folder");
	ASSERT_FAILS(rig_try_open(NULL, &kallsyms, &symbols, &err), HWPMU_REASON_NOT_FOUND,
		     "/no/kall");
	ASSERT_FAILS(rig_try_open(NULL, &flags, &symbols, &err), HWPMU_REASON_BAD_INPUT,
		     "0x100000");
	ASSERT_FAILS(hwpmu_symbols_open(NULL, NULL, &symbols, &err), HWPMU_REASON_BAD_INPUT,
		     "stream");
	ASSERT_FAILS(hwpmu_symbols_resolve(NULL, 1, 1, 1, &symbol, &err), HWPMU_REASON_BAD_INPUT,
		     "resolver");
	ck_assert(!symbols && !symbol);
}

struct naming {
	struct plugin plugin;
	const char *folder;
};

static int name_from_debug_file(void *user, struct hwpmu_error *err)
{
	const struct naming *naming = user;
	const struct plugin *plugin = &naming->plugin;
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .flags = HWPMU_SYMBOLS_LINES,
		   .search_path = naming->folder);
	const struct hwpmu_symbol *symbol;
	struct hwpmu_symbols *symbols;
	int rc = rig_try_open(NULL, &opts, &symbols, err);

	if (rc == 0)
		rc = symbols->observer.record(&symbols->observer, &plugin->map, err);
	/* A failure must not spoil a second try. */
	if (rc == 0 && hwpmu_symbols_resolve(symbols, RIG_PID, 1, plugin->marked, &symbol, err) < 0)
		rc = hwpmu_symbols_resolve(symbols, RIG_PID, 1, plugin->marked, &symbol, err);
	if (rc == 0) {
		assert_inlined_frames(symbol, plugin);
		rc = hwpmu_symbols_resolve(symbols, RIG_PID, 1, plugin->cxx, &symbol, err);
	}
	if (rc == 0)
		ck_assert_pstr_eq(symbol->function, "shapes::Circle::area()");
	hwpmu_symbols_close(symbols);
	return rc;
}

TEST(naming_survives_faults)
{
	struct naming naming = { plugin_load("first", NULL), test_folder() };

	naming.plugin.map.name = fixture_copy("first.stripped", test_folder(), "first.so");
	fixture_copy("first.debug", naming.folder, "first.debug");
	inject_faults(name_from_debug_file, &naming);
}
