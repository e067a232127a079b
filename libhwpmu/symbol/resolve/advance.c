/* Freeing the processes and binaries that a long-running profile can no longer ask about. */
#include "symbol/resolve/resolver.h"

/* A sweep costs every cached name and rule, so it waits until this many may have gone. */
#define LEAST_NEW_MODULES 16

static void keep_module(struct hwp_module *module)
{
	for (; module; module = module->binary ? module->binary->watch.successor : NULL)
		module->is_needed = true;
}

static void forget_locations(struct hwpmu_symbols *symbols)
{
	for (size_t i = 0; i < HWP_LENGTH(symbols->described); i++)
		hwp_map_free(&symbols->described[i]);
	hwp_unwinder_free(&symbols->unwinder);
	hwp_pool_free(&symbols->of_locations);
	hwp_map_free(&symbols->plain_memfds);
	symbols->spaces.generation++;
}

void hwp_symbols_advance(struct hwpmu_symbols *symbols, uint64_t time, bool holds_locations)
{
	hwp_sources_advance(symbols, time, holds_locations);
	if (holds_locations)
		return;
	hwp_spaces_forget(&symbols->spaces, time);
	hwp_data_forget(&symbols->data, time);
	if (symbols->new_modules < LEAST_NEW_MODULES)
		return;
	forget_locations(symbols);
	hwp_sources_forget_modules(symbols);
	keep_module(symbols->generated.registry_module);
	hwp_spaces_each_module(&symbols->spaces, keep_module);
	hwp_modules_sweep(symbols);
}

void hwp_symbols_pause(struct hwpmu_symbols *symbols, bool is_paused)
{
	hwp_sources_limit(symbols, is_paused ? hwp_sys_now() : UINT64_MAX, false);
}
