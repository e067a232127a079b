/* Freeing what a profile that runs for months can no longer ask about. */
#include <stdlib.h>

#include "core/search.h"
#include "symbol/jit/run_code.h"

struct sweep {
	struct hwpmu_symbols *symbols;
	uint64_t time;
	bool holds_locations;

	/* While the files of one run are swept. */
	const struct hwp_program_run *run;
	struct hwp_asked_times times; /* when its children were forked, and last `time` */
	bool lacks_memory;
};

static void forget_symbols(struct hwpmu_symbols *symbols, struct hwp_map *described)
{
	for (size_t i = 0; i < described->capacity; i++) {
		const struct hwp_map_slot *slot = &described->slots[i];

		/* A removal may move another entry into the slot. */
		while (slot->used &&
		       hwp_module_of(symbols, slot->key)->info.kind == HWPMU_MODULE_JIT)
			hwp_map_remove(described, slot->key);
	}
}

static void forget_locations(struct hwp_program_run *run, void *symbols)
{
	run->is_needed = false;
	if (!run->code)
		return;
	for (struct hwp_dump_file *dump = run->code->dumps; dump; dump = dump->older) {
		hwp_code_let_go(&dump->table, HWP_DUMP_HOLDER);
		hwp_late_forget(dump);
	}
	hwp_history_forget_offsets(&run->code->map.history);
	hwp_advice_forget(symbols, run);
}

static void keep_parents(struct hwp_program_run *run, void *user)
{
	const struct sweep *sweep = user;
	uint64_t forked_at;

	if (hwp_run_end(run) < sweep->time)
		return;
	for (int forks = 0; forks < HWP_MAX_FORKS; forks++) {
		run = hwp_run_parent(sweep->symbols, run, &forked_at);
		if (!run)
			return;
		run->is_needed = true;
	}
}

static void add_time(struct sweep *sweep, uint64_t time)
{
	sweep->lacks_memory |= !HWP_PUSH(&sweep->times, (struct hwp_asked_time){ time });
}

/* A child runs the code that its parent had at the fork. */
static void add_fork_time(struct hwp_program_run *run, void *user)
{
	struct sweep *sweep = user;
	uint64_t forked_at;

	if (hwp_run_end(run) < sweep->time && !(sweep->holds_locations && run->is_needed))
		return;
	for (int forks = 0; run && forks < HWP_MAX_FORKS; forks++) {
		run = hwp_run_parent(sweep->symbols, run, &forked_at);
		if (run == sweep->run && forked_at < sweep->time)
			add_time(sweep, forked_at);
	}
}

static int compare_times(const void *a, const void *b)
{
	return hwp_order(((const struct hwp_asked_time *)a)->time,
			 ((const struct hwp_asked_time *)b)->time);
}

/* False without memory. */
static bool find_asked_times(struct sweep *sweep, const struct hwp_program_run *run)
{
	if (sweep->run != run) {
		sweep->run = run;
		sweep->times.count = 0;
		hwp_runs_each(&sweep->symbols->generated.runs, add_fork_time, sweep);
		add_time(sweep, sweep->time);
		if (!sweep->lacks_memory)
			qsort(sweep->times.items, sweep->times.count, sizeof(*sweep->times.items),
			      compare_times);
	}
	return !sweep->lacks_memory;
}

static bool may_be_asked_for(const struct hwp_lifetime_span *span, void *user)
{
	const struct sweep *sweep = user;
	size_t before;

	if (span->died <= span->born)
		return false;
	/* A process that was forked before the stream began may yet turn out to be a child. */
	if (span->born < sweep->symbols->opened_at || span->died > sweep->time)
		return true;
	before = HWP_COUNT_UP_TO(&sweep->times, time, span->died - 1);
	return before && sweep->times.items[before - 1].time >= span->born;
}

/* A jitdump can't say that code was retired, but the registry that writes it can. */
static void copy_retirements(const struct sweep *sweep, struct hwp_timeline *dumped)
{
	for (size_t i = 0; i < dumped->spans.count; i++) {
		struct hwp_lifetime_span *span = &dumped->spans.items[i];

		if (span->born < sweep->time && span->died > sweep->time &&
		    !hwp_jit_had_code(sweep->symbols->jit, span->start, sweep->time))
			span->died = sweep->time;
	}
}

static void sweep_files(struct hwp_program_run *run, void *user)
{
	struct sweep *sweep = user;

	if (!run->code)
		return;
	for (struct hwp_dump_file *dump = run->code->dumps; dump; dump = dump->older) {
		if (!hwp_timeline_wants_sweep(&dump->table.timeline) ||
		    !find_asked_times(sweep, run) || !hwp_late_hold_code(dump))
			continue;
		if (dump->is_registrys)
			copy_retirements(sweep, &dump->table.timeline);
		hwp_code_sweep(&dump->table, may_be_asked_for, sweep);
	}
	/* A location in a perf map gets its name from the lines around it, and only when asked. */
	if (!sweep->holds_locations && hwp_history_wants_sweep(&run->code->map.history) &&
	    find_asked_times(sweep, run))
		hwp_history_sweep(&run->code->map.history, &sweep->times);
}

static void give_up_locations(struct sweep *sweep)
{
	struct hwpmu_symbols *symbols = sweep->symbols;
	struct hwp_generated *generated = &symbols->generated;

	for (size_t i = 0; i < HWP_LENGTH(symbols->described); i++)
		forget_symbols(symbols, &symbols->described[i]);
	hwp_pool_free(&generated->symbols);
	generated->last_located = NULL;
	hwp_jit_let_go(symbols->jit, &generated->code_reader);
	hwp_advice_forget(symbols, NULL);
	hwp_runs_each(&generated->runs, forget_locations, symbols);
	hwp_runs_each(&generated->runs, keep_parents, sweep);
	hwp_runs_sweep(&generated->runs, sweep->time, hwp_run_free_code, symbols);
}

void hwp_sources_advance(struct hwpmu_symbols *symbols, uint64_t time, bool holds_locations)
{
	struct hwp_generated *generated = &symbols->generated;
	struct sweep sweep = { symbols, HWP_MAX(time, generated->advanced_to), holds_locations };

	generated->advanced_to = sweep.time;
	hwp_registry_advance(&generated->code_reader, time);
	hwp_registry_advance(&generated->object_reader, time);
	if (!holds_locations)
		give_up_locations(&sweep);
	hwp_runs_each(&generated->runs, sweep_files, &sweep);
	HWP_ARRAY_FREE(&sweep.times);
}

void hwp_sources_limit(struct hwpmu_symbols *symbols, uint64_t time, bool is_finished)
{
	hwp_registry_limit(&symbols->generated.code_reader, time, is_finished);
	hwp_registry_limit(&symbols->generated.object_reader, time, is_finished);
}

static void forget_modules(struct hwp_program_run *run, void *unused)
{
	(void)unused;
	if (!run->code)
		return;
	run->code->map.source.module = run->code->none_yet.module = NULL;
	for (struct hwp_dump_file *dump = run->code->dumps; dump; dump = dump->older)
		dump->source.module = NULL;
}

void hwp_sources_forget_modules(struct hwpmu_symbols *symbols)
{
	hwp_runs_each(&symbols->generated.runs, forget_modules, NULL);
}

void hwp_symbols_read_objects(struct hwpmu_symbols *symbols, struct hwpmu_objects *objects)
{
	symbols->generated.objects = hwp_objects_hold(objects);
	if (objects && hwp_owner_is_caller(&hwp_objects_registry(objects)->owner))
		hwp_registry_join(&symbols->generated.object_reader, hwp_objects_registry(objects));
}
