/* The registry of generated code. */
#include <pthread.h>
#include <unistd.h>

#include "resolver_rig.h"
#include "support/faults.h"

static struct hwpmu_error err;

static struct hwpmu_jit *open_registry(void)
{
	HWPMU_OPTS(hwpmu_jit_opts, opts, .pid = RIG_PID);
	struct hwpmu_jit *jit;

	ASSERT_OK(hwpmu_jit_open(NULL, &opts, &jit, &err));
	return jit;
}

static int add(struct hwpmu_jit *jit, uint64_t address, uint64_t length, uint64_t time,
	       const char *name)
{
	HWPMU_OPTS(hwpmu_jit_code, code, .address = address, .length = length, .time = time,
		   .name = name);

	return hwpmu_jit_add(jit, &code, &err);
}

static const char *name_at(struct hwpmu_jit *jit, uint64_t address, uint64_t time)
{
	HWPMU_OPTS(hwpmu_jit_match, match);

	return hwpmu_jit_find(jit, address, time, &match, NULL) == 1 ? match.name : "?";
}

TEST(code_is_added_moved_replaced_and_retired)
{
	struct hwpmu_jit *jit = open_registry();

	ASSERT_OK(add(jit, 0x1000, 0x100, 10, "a"));
	ASSERT_OK(hwpmu_jit_move(jit, 0x1000, 0x1080, 20, &err));
	ASSERT_OK(add(jit, 0x1000, 0x200, 30, "b"));
	ASSERT_OK(hwpmu_jit_retire(jit, 0x1000, 40, &err));
	ck_assert_str_eq(name_at(jit, 0x1000, 9), "?");
	ck_assert_str_eq(name_at(jit, 0x10ff, 10), "a");
	ck_assert_str_eq(name_at(jit, 0x1100, 19), "?");
	ck_assert_str_eq(name_at(jit, 0x1000, 20), "?");
	ck_assert_str_eq(name_at(jit, 0x1100, 29), "a");
	ck_assert_str_eq(name_at(jit, 0x1100, 39), "b");
	ck_assert_str_eq(name_at(jit, 0x1100, 40), "?");
	ASSERT_OK(add(jit, 0x1000, 1, 0, "now"));
	ck_assert_str_eq(name_at(jit, 0x1000, 0), "now");
	ck_assert_str_eq(name_at(jit, 0x1000, 41), "?");
	hwpmu_jit_close(jit);
}

/* A tracing compiler wants samples by trace and by source line, also after it flushes its code. */
TEST(a_resolver_gives_traces_and_lines_across_a_flush)
{
	char file[] = "inlined.lua";
	struct hwpmu_jit_line lines[] = { { 0x20, 9, file }, { 0x10, 7, NULL } };
	HWPMU_OPTS(hwpmu_jit_code, code, .line_count = 2, .address = 0x1000, .length = 0x40,
		   .time = 10, .name = "trace 1", .file = "main.lua", .lines = lines);
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .flags = HWPMU_SYMBOLS_LINES, .jit = open_registry());
	const struct hwpmu_symbol *symbol;
	struct hwpmu_symbols *symbols;

	ASSERT_OK(rig_try_open(NULL, &opts, &symbols, &err));
	ASSERT_OK(hwpmu_jit_add(opts.jit, &code, &err));
	ASSERT_OK(add(opts.jit, 0x1000, 0x40, 20, "trace 2"));
	hwpmu_jit_close(opts.jit);
	file[0] = '\0';
	symbol = rig_resolve(symbols, RIG_PID, 15, 0x101f);
	ck_assert_str_eq(test_format("%s %s:%u", symbol->function, symbol->file, symbol->line),
			 "trace 1 main.lua:7");
	ck_assert(symbol->address == 0x101f && symbol->start == 0x1000 && !symbol->flags);
	ck_assert_uint_eq(symbol->module->kind, HWPMU_MODULE_JIT);
	ck_assert_pstr_eq(rig_resolve(symbols, RIG_PID, 15, 0x1020)->file, "inlined.lua");
	ck_assert_uint_eq(rig_resolve(symbols, RIG_PID, 15, 0x100f)->line, 0);
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, 25, 0x101f)), "trace 2");
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID + 1, 25, 0x101f)), "?");
	hwpmu_symbols_close(symbols);
}

/* A WebAssembly runtime compiles 200,000 functions; naming them must need no file for each. */
TEST(many_functions_are_all_resolved_in_memory)
{
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .jit = open_registry());
	struct hwpmu_symbols *symbols;
	unsigned long right = 0;
	char name[32];

	ASSERT_OK(rig_try_open(NULL, &opts, &symbols, &err));
	for (unsigned long i = 0; i < 200000; i++) {
		snprintf(name, sizeof(name), "%lu", i);
		add(opts.jit, 0x10000 + i * 96, 96, i + 1, name);
	}
	for (unsigned long i = 0; i < 200000; i++) {
		const char *found =
			rig_name(rig_resolve(symbols, RIG_PID, i + 1, 0x10050 + i * 96));

		right += found[0] != '?' && strtoul(found, NULL, 10) == i;
	}
	ck_assert_uint_eq(right, 200000);
	hwpmu_symbols_close(symbols);
	hwpmu_jit_close(opts.jit);
}

struct compiler {
	pthread_t thread;
	struct hwpmu_jit *jit;
	uint64_t address;
	char name[2];
	int right;
};

static void *compile_often(void *pointer)
{
	struct compiler *self = pointer;
	HWPMU_OPTS(hwpmu_jit_code, code, .address = self->address, .length = 16,
		   .name = self->name);

	for (code.time = 1; code.time < 10000; code.time += 2)
		self->right +=
			hwpmu_jit_add(self->jit, &code, NULL) == 0 &&
			hwpmu_jit_retire(self->jit, code.address, code.time + 1, NULL) == 0 &&
			strcmp(name_at(self->jit, code.address, code.time), self->name) == 0;
	return NULL;
}

TEST(threads_share_a_registry)
{
	struct hwpmu_jit *jit = open_registry();
	struct compiler compilers[4];

	for (int i = 0; i < 4; i++) {
		compilers[i] =
			(struct compiler){ .jit = jit, 16 * (uint64_t)i, { (char)('a' + i) } };
		ck_assert_int_eq(
			pthread_create(&compilers[i].thread, NULL, compile_often, &compilers[i]),
			0);
	}
	for (int i = 0; i < 4; i++) {
		pthread_join(compilers[i].thread, NULL);
		ck_assert_int_eq(compilers[i].right, 5000);
	}
	hwpmu_jit_close(jit);
}

TEST(bad_code_is_refused_with_its_cause)
{
	static char long_name[70000];
	struct hwpmu_jit_line line = { 17, 1, NULL };
	HWPMU_OPTS(hwpmu_jit_code, code, .line_count = 1, .length = 16, .name = "f");
	struct hwpmu_jit *jit = open_registry();

	memset(long_name, 'x', sizeof(long_name) - 1);
	ASSERT_FAILS(add(NULL, 0, 1, 0, "f"), HWPMU_REASON_BAD_INPUT, "registry is NULL");
	ASSERT_FAILS(hwpmu_jit_add(jit, NULL, &err), HWPMU_REASON_BAD_INPUT, "no name");
	ASSERT_FAILS(add(jit, 0, 0, 0, "f"), HWPMU_REASON_BAD_INPUT, "length of \"f\" is 0");
	ASSERT_FAILS(add(jit, UINT64_MAX, 2, 0, "f"), HWPMU_REASON_BAD_INPUT, "past the end");
	ASSERT_FAILS(add(jit, 0, UINT64_C(1) << 32, 0, "f"), HWPMU_REASON_LIMIT, "4 GiB");
	ASSERT_FAILS(add(jit, 0, 1, 0, long_name), HWPMU_REASON_LIMIT, "65535");
	ASSERT_FAILS(hwpmu_jit_add(jit, &code, &err), HWPMU_REASON_BAD_INPUT, "no lines");
	code.lines = &line;
	ASSERT_FAILS(hwpmu_jit_add(jit, &code, &err), HWPMU_REASON_BAD_INPUT, "offset 17");
	ck_assert_str_eq(name_at(jit, 0, 0), "?");
	ASSERT_OK(add(jit, 0x100, 16, 0, "f"));
	ASSERT_FAILS(hwpmu_jit_retire(jit, 0x101, 0, &err), HWPMU_REASON_NOT_FOUND, "0x101");
	ASSERT_FAILS(hwpmu_jit_move(jit, 0x101, 0, 0, &err), HWPMU_REASON_NOT_FOUND, "0x101");
	ASSERT_FAILS(hwpmu_jit_move(jit, 0x100, UINT64_MAX, 0, &err), HWPMU_REASON_BAD_INPUT,
		     "end");
	ck_assert_str_eq(name_at(jit, 0x100, 0), "f");
	hwpmu_jit_close(jit);
}

TEST(a_forked_child_can_only_close_a_registry)
{
	struct hwpmu_jit *jit = open_registry();

	if (fork() == 0) {
		bool refused =
			add(jit, 0, 1, 0, "f") == -EPERM && err.reason == HWPMU_REASON_FORKED;

		hwpmu_jit_close(jit);
		_exit(!refused);
	}
	test_wait_for_success(-1);
	ASSERT_OK(add(jit, 0, 1, 0, "f"));
	hwpmu_jit_close(jit);
}

static int recompile(void *user, struct hwpmu_error *error)
{
	struct hwpmu_jit_line line = { 0, 1, "file" };
	HWPMU_OPTS(hwpmu_jit_code, code, .line_count = 1, .address = 0xf0, .length = 0x20,
		   .name = "f", .file = "other", .lines = &line);
	struct hwpmu_jit *jit;
	int rc = hwpmu_jit_open(user, NULL, &jit, error);

	for (code.time = 1; rc == 0 && code.time < 40; code.time++) {
		rc = hwpmu_jit_add(jit, &code, error);
		/* Code that could not be added changes nothing. */
		ck_assert_str_eq(name_at(jit, 0xf0, code.time),
				 rc == 0 || code.time > 1 ? "f" : "?");
	}
	if (rc == 0)
		rc = hwpmu_jit_move(jit, 0xf0, 0x5000, 50, error);
	hwpmu_jit_close(jit);
	return rc;
}

TEST(a_registry_survives_faults)
{
	inject_faults(recompile, NULL);
}
