/* Libraries that are loaded where the stream's own events do not hear it. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "watch_rig.h"

/* Of descriptors, so that the stream listens on a large machine too. */
#define ANY_NUMBER UINT32_MAX

static struct {
	struct plugin plugin;
	const char *paths[2];
	bool is_other;
	pthread_barrier_t turn;
} swap;

static void load_first(void)
{
	swap.paths[0] = install(fresh_path(), first);
	swap.paths[1] = install(fresh_path(), other);
	swap.plugin = plugin_load("first", swap.paths[0]);
}

static void swap_here(void)
{
	dlclose(swap.plugin.handle);
	swap.is_other = !swap.is_other;
	swap.plugin = plugin_load(swap.is_other ? "other" : "first", swap.paths[swap.is_other]);
}

static void *swap_on_request(void *times)
{
	for (uintptr_t i = 0; i < (uintptr_t)times; i++) {
		pthread_barrier_wait(&swap.turn);
		swap_here();
		pthread_barrier_wait(&swap.turn);
	}
	return NULL;
}

static pthread_t start_swapper(uintptr_t times)
{
	pthread_t swapper;

	pthread_barrier_init(&swap.turn, NULL, 2);
	ck_assert_int_eq(pthread_create(&swapper, NULL, swap_on_request, (void *)times), 0);
	return swapper;
}

static void swap_elsewhere(void)
{
	pthread_barrier_wait(&swap.turn);
	pthread_barrier_wait(&swap.turn);
}

static void expect_name(size_t page, const char *name)
{
	ck_assert_str_eq(rig_name(symbol_of(page)), name);
}

/* The thread that swaps is older than the stream, or younger. */
static pthread_t watch_beside_swapper(uint32_t descriptors, int swaps, bool is_younger)
{
	pthread_t swapper;

	watch.opts.target.scope = HWPMU_SCOPE_THREAD;
	watch.opts.max_descriptors = descriptors;
	begin(BEFORE_OPEN);
	load_first();
	if (is_younger)
		open_watch();
	swapper = start_swapper(swaps);
	touch_with(&swap.plugin);
	drain();
	return swapper;
}

TEST_EACH(a_library_that_comes_and_goes_on_another_thread_has_its_names, 2)
{
	pthread_t swapper = watch_beside_swapper(ANY_NUMBER, 2, _i);

	for (int i = 0; i < 2; i++) {
		swap_elsewhere();
		touch_with(&swap.plugin);
	}
	pthread_join(swapper, NULL);
	expect_name(0, "touch_first");
	expect_name(1, "touch_other");
	expect_name(2, "touch_first");
	ck_assert_str_eq(rig_notes(watch.symbols), "");
	end();
}

TEST_EACH(a_library_that_an_unheard_thread_swaps_lends_no_names, 2)
{
	pthread_t swapper = watch_beside_swapper(NO_ROOM_TO_LISTEN, 1, _i);

	swap_elsewhere();
	pthread_join(swapper, NULL);
	for (int i = 0; i < 2; i++) {
		touch_with(&swap.plugin);
		drain();
	}
	expect_name(0, "touch_first");
	ck_assert_str_ne(rig_name(symbol_of(1)), "touch_first");
	expect_name(2, "touch_other");
	end();
}

static const struct {
	uint32_t scope, flags, max_descriptors;
	bool swaps;
	const char *name;
} endings[] = {
	{ HWPMU_SCOPE_THREAD, 0, ANY_NUMBER, true, "touch_other" },
	{ HWPMU_SCOPE_THREAD, 0, NO_ROOM_TO_LISTEN, true, "?" },
	{ HWPMU_SCOPE_PROCESS, HWPMU_LIVE_PER_THREAD, 0, true, "?" },
	{ HWPMU_SCOPE_PROCESS, HWPMU_LIVE_PER_THREAD, 0, false, "touch_first" },
};

static void pass_turn(int to, int from)
{
	char byte = 0;

	ck_assert(write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1);
}

static _Noreturn void run_child(bool swaps, int to, int from)
{
	pass_turn(to, from);
	swap.plugin.touch(watch.pages);
	pass_turn(to, from);
	if (swaps) {
		pthread_t swapper = start_swapper(1);

		swap_elsewhere();
		pthread_join(swapper, NULL);
	}
	swap.plugin.touch(watch.pages + watch.page_size);
	_exit(0);
}

TEST_EACH(the_last_library_of_a_process_gets_no_names_from_the_one_before, LENGTH(endings))
{
	int up[2], down[2];
	char byte;
	pid_t child;

	begin(BEFORE_OPEN);
	load_first();
	ck_assert(pipe(up) == 0 && pipe(down) == 0);
	child = fork();
	if (!child)
		run_child(endings[_i].swaps, up[1], down[0]);
	ck_assert_int_eq(read(up[0], &byte, 1), 1);
	watch.opts.target = (struct hwpmu_target){ .scope = endings[_i].scope, .id = child };
	watch.opts.flags = endings[_i].flags;
	watch.opts.max_descriptors = endings[_i].max_descriptors;
	open_watch();
	pass_turn(down[1], up[0]);
	expect_name(0, "touch_first");
	ck_assert_int_eq(write(down[1], &byte, 1), 1);
	test_wait_for_success(child);
	expect_name(1, endings[_i].name);
	end();
}

/* Each record takes over 64 bytes of a ring that has at most 128 KiB. */
static void fill_ring_of_records(char *page)
{
	for (int i = 0; i < 2048; i++)
		ck_assert(mprotect(page, watch.page_size, PROT_READ | PROT_EXEC) == 0 &&
			  mprotect(page, watch.page_size, PROT_READ) == 0);
}

static char *begin_on_one_cpu(void)
{
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(here), &here), 0);
	begin(0);
	return mmap(NULL, watch.page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* No later record comes, with which the kernel would tell of the loss. */
TEST(libraries_that_take_turns_while_records_are_lost_lend_no_names)
{
	char *page = begin_on_one_cpu();

	load_first();
	swap_here();
	swap_here();
	touch_with(&swap.plugin);
	fill_ring_of_records(page);
	swap_here();
	touch_with(&swap.plugin);
	swap_here();
	drain();
	touch_with(&swap.plugin);
	expect_name(0, "touch_first");
	expect_name(1, "?");
	expect_name(2, "touch_first");
	end();
}

TEST(a_library_that_stays_while_records_are_lost_keeps_its_names)
{
	char *page = begin_on_one_cpu();

	load_first();
	fill_ring_of_records(page);
	touch_with(&swap.plugin);
	expect_name(0, "touch_first");
	ck_assert_str_eq(rig_notes(watch.symbols), "");
	end();
}

/* The loss comes before the mapping, between the two samples, or after them. */
TEST_EACH(a_loss_puts_in_doubt_only_what_was_mapped_before_and_sampled_after, 3)
{
	static const uint64_t losses[][2] = { { 10, 20 }, { 110, 120 }, { 210, 220 } };
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	struct plugin plugin = plugin_load("first", NULL);
	struct hwpmu_record exit = { HWPMU_RECORD_EXIT, .time = 300, .pid = RIG_PID, .tid = RIG_PID,
				     .name = "" };

	symbols->provenance.live = true;
	plugin.map.time = 100;
	rig_record(symbols, plugin.map);
	rig_record(symbols, hwp_record_of_gap(losses[_i][0], losses[_i][1]));
	rig_record(symbols, exit);
	for (uint64_t time = 105; time < 300; time += 100)
		ck_assert_str_eq(
			rig_name(rig_resolve(symbols, RIG_PID, time, (uintptr_t)plugin.touch)),
			_i == 1 && time == 205 ? "?" : "touch_first");
	hwpmu_symbols_close(symbols);
}

/* Records are lost before the fork, or after it, when the child's exec may be among them. */
TEST_EACH(a_child_has_its_parents_program_only_if_no_exec_was_lost, 2)
{
	struct hwpmu_record task = { HWPMU_RECORD_FORK, .pid = RIG_PID, .tid = RIG_PID,
				     .parent_pid = (uint32_t)getpid(), .name = "" };
	struct hwpmu_symbols *symbols = rig_open(0, NULL);
	uint64_t address = (uintptr_t)swap_on_request, now = hwp_sys_now();

	symbols->provenance.live = true;
	rig_record(symbols, hwp_record_of_gap(now - 2, now - 1));
	ck_assert_str_eq(rig_name(rig_resolve(symbols, task.parent_pid, now, address)),
			 "swap_on_request");
	task.time = hwp_sys_now();
	rig_record(symbols, task);
	pass_a_tick();
	if (_i)
		rig_record(symbols, hwp_record_of_gap(task.time + 1, task.time + 2));
	ck_assert_str_eq(rig_name(rig_resolve(symbols, RIG_PID, task.time + 3, address)),
			 _i ? "?" : "swap_on_request");
	hwpmu_symbols_close(symbols);
}
