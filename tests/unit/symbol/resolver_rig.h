/* A resolver that is fed by hand, and libraries to name addresses in. */
#ifndef TESTS_UNIT_SYMBOL_RESOLVER_RIG_H
#define TESTS_UNIT_SYMBOL_RESOLVER_RIG_H

#include "support/test.h"
#include "symbol/resolve/resolver.h"

#define RIG_PID 4000001

/* As for a recording made on this machine, on the monotonic clock. */
int rig_try_open(struct hwpmu_context *ctx, const struct hwpmu_symbols_opts *opts,
		 struct hwpmu_symbols **out, struct hwpmu_error *err);
struct hwpmu_symbols *rig_open(uint32_t flags, const char *search_path);

void rig_record(struct hwpmu_symbols *symbols, struct hwpmu_record record);
void rig_map(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
	     uint64_t length, const char *path);

const struct hwpmu_symbol *rig_resolve(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time,
				       uint64_t address);

/* The function's name, or "?". */
const char *rig_name(const struct hwpmu_symbol *symbol);

/* All notes, a line each. */
const char *rig_notes(const struct hwpmu_symbols *symbols);

/* A fixture, as the dynamic loader sees it. */
struct plugin {
	void *handle;
	void (*touch)(volatile char *page);
	uint64_t base;
	uint64_t marked; /* inside a call that is inlined twice over */
	int lines[3];
	uint64_t cxx, hidden;
	struct hwpmu_record map; /* of its code, in RIG_PID, with its build id */
};

/* `name` is "first" or "other"; a NULL path is the fixture itself. */
struct plugin plugin_load(const char *name, const char *path);

/* Copies a fixture to `path` under `folder`, making folders; returns the whole path. */
const char *fixture_copy(const char *fixture, const char *folder, const char *path);

const char *read_whole_file(const char *path, size_t *size);

#endif
