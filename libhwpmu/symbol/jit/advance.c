/* Freeing what a profile that runs for months can no longer ask about. */
#include "symbol/jit/run_code.h"

struct sweep {
	struct hwpmu_symbols *symbols;
	uint64_t time;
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

static void forget_locations(struct hwp_run *run, void *symbols)
{
	run->is_needed = false;
	if (!run->code)
		return;
	hwp_history_forget_offsets(&run->code->map.history);
	hwp_advice_forget(symbols, run);
}

static void keep_parents(struct hwp_run *run, void *user)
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

void hwp_sources_advance(struct hwpmu_symbols *symbols, uint64_t time, bool holds_locations)
{
	struct hwp_generated *generated = &symbols->generated;
	struct sweep sweep = { symbols, time };

	hwp_registry_advance(&generated->code_reader, time, holds_locations);
	hwp_registry_advance(&generated->object_reader, time, holds_locations);
	if (holds_locations)
		return;
	for (size_t i = 0; i < HWP_LENGTH(symbols->described); i++)
		forget_symbols(symbols, &symbols->described[i]);
	hwp_pool_free(&generated->symbols);
	if (generated->code_reader.registry)
		hwp_jit_renumber(symbols->jit);
	hwp_advice_forget(symbols, NULL);
	hwp_runs_each(&generated->runs, forget_locations, symbols);
	hwp_runs_each(&generated->runs, keep_parents, &sweep);
	hwp_runs_sweep(&generated->runs, time, hwp_run_free_code, symbols);
}

static void forget_modules(struct hwp_run *run, void *unused)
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
