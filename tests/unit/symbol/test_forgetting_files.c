/* What was read from a runtime's perf map or jitdump goes once no sample can refer to it. */
#include <sys/mman.h>
#include <unistd.h>

#include "resolver_rig.h"
#include "support/fake_sys.h"
#include "support/tree.h"
#include "symbol/jit/map_history.h"

#define ROUNDS 40
#define ROUND 1000
#define CODE_BYTES 16
#define ARENA_BYTES ((size_t)ROUNDS * ROUND * CODE_BYTES)

static struct hwpmu_error err;
static struct hwpmu_symbols *symbols;
static struct hwpmu_jit *runtime;
static uint64_t arena;
static uint32_t pid;

/* The runtime is a registry, which forgets at once; `shared` gives it to the resolver too. */
static void begin(uint32_t flag, bool shared)
{
	static struct hwp_registry_reader forgetful;
	HWPMU_OPTS(hwpmu_jit_opts, writing, .flags = flag, .folder = tree_new(1));
	HWPMU_OPTS(hwpmu_symbols_opts, opts, .search_path = writing.folder);

	pid = (uint32_t)getpid();
	arena = (uintptr_t)mmap(NULL, ARENA_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_OK(hwpmu_jit_open(NULL, &writing, &runtime, &err));
	hwp_registry_join(&forgetful, &runtime->registry);
	hwp_registry_advance(&forgetful, UINT64_MAX);
	opts.jit = shared ? runtime : NULL;
	ASSERT_OK(rig_try_open(NULL, &opts, &symbols, &err));
	symbols->provenance.live = true;
	ck_assert_int_eq(hwp_sources_begin(symbols), 0);
	rig_map(symbols, pid, 0, arena, ARENA_BYTES, "//anon");
	if (flag == HWPMU_JIT_WRITE_JITDUMP)
		rig_map(symbols, pid, hwp_sys_now(), 0x1000, 0x1000, runtime->writer.dump.path);
}

static void finish(void)
{
	hwpmu_symbols_close(symbols);
	hwpmu_jit_close(runtime);
	munmap((void *)(uintptr_t)arena, ARENA_BYTES);
}

static void generate(int round, uint64_t first)
{
	char name[32];

	for (int i = 0; i < ROUND; i++) {
		HWPMU_OPTS(hwpmu_jit_code, code, .address = first + i * CODE_BYTES,
			   .length = CODE_BYTES, .name = name);

		snprintf(name, sizeof(name), "f%d.%d", round, i);
		if (hwpmu_jit_add(runtime, &code, &err) < 0)
			ck_abort_msg("%s", err.message);
	}
}

static uint64_t sample(uint32_t process, uint64_t address)
{
	uint64_t location;

	ck_assert_int_eq(hwp_locate(symbols, process, hwp_sys_now(), address, &location), 0);
	return location;
}

static const char *name_of(uint64_t location)
{
	const struct hwpmu_symbol *symbol;

	ASSERT_OK(hwp_symbols_describe(symbols, location, false, &symbol, &err));
	return rig_name(symbol);
}

static void tell(uint32_t kind, uint32_t child)
{
	rig_record(symbols,
		   (struct hwpmu_record){ kind, 0, hwp_sys_now(), child, child, pid, pid });
}

enum {
	PERF_MAP,
	JITDUMP,
	JITDUMP_WITHOUT_RESETS,
	FILE_CASES
};

TEST_EACH(replaced_code_goes_but_for_what_a_child_inherited, FILE_CASES)
{
	uint64_t held = 0;

	begin(_i == PERF_MAP ? HWPMU_JIT_WRITE_PERF_MAP : HWPMU_JIT_WRITE_JITDUMP, false);
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t location;

		generate(round, arena);
		/* The first sample has the file read, so that the second is surely after its lines.
		 */
		sample(pid, arena);
		location = sample(pid, arena + 5 * CODE_BYTES);
		ck_assert_str_eq(name_of(location), test_format("f%d.5", round));
		if (round == 2)
			held = location;
		if (round == 3) {
			tell(HWPMU_RECORD_FORK, RIG_PID);
			/* Longer than the steps of the clock that stamps files. */
			usleep(40000);
			sample(pid, arena);
		}
		hwp_symbols_advance(symbols, hwp_sys_now(), _i == JITDUMP_WITHOUT_RESETS);
	}
	ck_assert_int_lt(live_allocations, 20 * ROUND);
	ck_assert_str_eq(name_of(sample(RIG_PID, arena + 9 * CODE_BYTES)), "f3.9");
	if (_i == JITDUMP_WITHOUT_RESETS)
		ck_assert_str_eq(name_of(held), "f2.5");
	finish();
}

TEST_EACH(the_jitdump_of_the_resolvers_own_registry_keeps_no_retired_code, 2)
{
	bool forks = _i;

	begin(HWPMU_JIT_WRITE_JITDUMP, true);
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t first = arena + (uint64_t)round * ROUND * CODE_BYTES;
		uint32_t child = RIG_PID + round;

		generate(round, first);
		if (forks)
			tell(HWPMU_RECORD_FORK, child);
		ck_assert_str_eq(name_of(sample(forks ? child : pid, first)),
				 test_format("f%d.0", round));
		for (int i = 0; i < ROUND; i++)
			hwpmu_jit_retire(runtime, first + i * CODE_BYTES, 0, NULL);
		ck_assert_str_eq(name_of(sample(pid, first)), "?");
		if (forks && round != 3)
			tell(HWPMU_RECORD_EXIT, child);
		hwp_symbols_advance(symbols, hwp_sys_now(), false);
	}
	ck_assert_int_lt(live_allocations, 20 * ROUND);
	if (forks)
		ck_assert_str_eq(name_of(sample(RIG_PID + 3, arena + 3 * ROUND * CODE_BYTES)),
				 "f3.0");
	finish();
}

static uint64_t tick(void)
{
	static uint64_t ticks;

	return ++ticks;
}

TEST(runtimes_that_have_ended_leave_no_paths_behind)
{
	size_t before = 0;

	fake_sys.now = tick;
	pid = RIG_PID;
	symbols = rig_open(0, NULL);
	for (uint32_t child = 1; child <= 2000; child++) {
		char path[32];

		snprintf(path, sizeof(path), "/jit-%u.dump", child);
		tell(HWPMU_RECORD_FORK, child);
		rig_map(symbols, child, hwp_sys_now(), 0x1000, 0x1000, path);
		tell(HWPMU_RECORD_EXIT, child);
		hwp_symbols_advance(symbols, hwp_sys_now(), false);
		if (child == 200)
			before = (size_t)live_allocations;
	}
	ck_assert_uint_le((size_t)live_allocations, before);
	hwpmu_symbols_close(symbols);
}

static uint32_t random_below(uint32_t bound)
{
	static uint64_t state;

	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)((state >> 33) % bound);
}

static const char *answer(struct hwp_map_history *history, uint64_t address, uint64_t time)
{
	static char texts[2][64];
	static int turn;
	struct hwp_map_answer found = { 0 };
	uint64_t offset;

	if (hwp_history_locate(history, address, time, &offset) > 0)
		found = hwp_history_describe(history, offset, &address);
	turn = !turn;
	snprintf(texts[turn], sizeof(texts[turn]), "%s %d", found.line ? found.line->name : "?",
		 found.in_doubt);
	return texts[turn];
}

/* Lines of any length and place overlap in every way; a history that is never swept is the oracle.
 */
TEST_EACH(a_sweep_changes_no_later_answer_of_a_perf_map, 2)
{
	struct hwp_map_history swept = { .is_late = _i }, whole = { .is_late = _i };
	struct hwp_asked_time from;
	char name[32];

	for (uint64_t now = 100; now < 500000; now += 100) {
		struct hwp_map_change change = { now - 100, now, now - 50,
						 .is_rewrite = !random_below(500) };

		ck_assert(hwp_history_begin(&swept, &change) && hwp_history_begin(&whole, &change));
		for (uint32_t lines = random_below(12); lines; lines--) {
			struct hwpmu_jit_code code = { .address = random_below(4096),
						       .length = 1 + random_below(200),
						       .name = name };

			snprintf(name, sizeof(name), "f%u", random_below(50));
			if (!hwp_history_add(&swept, &code) || !hwp_history_add(&whole, &code))
				ck_abort();
		}
		hwp_history_end(&swept, true);
		hwp_history_end(&whole, true);
		from.time = now - HWP_MIN(now, 300);
		hwp_history_forget_offsets(&swept);
		hwp_history_forget_offsets(&whole);
		if (hwp_history_wants_sweep(&swept))
			hwp_history_sweep(&swept, &(struct hwp_asked_times){ &from, 1 });
		for (int i = 0; i < 20; i++) {
			uint64_t address = random_below(4096), time = from.time + random_below(400);
			const char *got = answer(&swept, address, time);
			const char *wanted = answer(&whole, address, time);

			if (strcmp(got, wanted) != 0)
				ck_abort_msg("at %u: %s, not %s", (unsigned)time, got, wanted);
			hwp_history_forget_offsets(&swept);
			hwp_history_forget_offsets(&whole);
		}
	}
	ck_assert_uint_lt(swept.lines.spans.count, whole.lines.spans.count / 10);
	ck_assert_uint_lt(swept.batches.count, whole.batches.count / 10);
	hwp_history_free(&swept);
	hwp_history_free(&whole);
}
