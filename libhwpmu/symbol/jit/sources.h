/* What a resolver knows of generated code: a registry, perf maps and jitdump files. */
#ifndef HWP_SYMBOL_JIT_SOURCES_H
#define HWP_SYMBOL_JIT_SOURCES_H

#include <hwpmu/symbol.h>

#include "core/map.h"
#include "symbol/jit/code_reader.h"
#include "symbol/jit/jit.h"

struct hwp_module;

/* A perf map or a jitdump of one process. */
struct hwp_code_source {
	const char *mapped_path; /* NULL for a perf map */
	const char *path; /* NULL until the file is found */
	uint32_t pid;
	bool ever_read, broken;
	uint64_t read_at;
	struct hwp_code_table table;
	struct hwp_code_reader reader;
	struct hwp_module *module;
	struct hwp_code_source *older; /* of the same process */
};

struct hwp_generated {
	struct hwp_map sources; /* from a process to its newest struct hwp_code_source */
	struct hwp_module *registry_module;
	const struct hwp_code *last_registered; /* the code last located, often described next */
	uint64_t latest_sample; /* the time of the latest that may be in generated code */
};

/* sources.c */

/* Sees each record of the stream, after the address spaces have. */
int hwp_sources_observe(struct hwpmu_symbols *symbols, const struct hwpmu_record *record);
/* Notices the mapping by which a runtime announces its jitdump. */
int hwp_sources_record(struct hwpmu_symbols *symbols, uint32_t pid, const char *mapped_path);
bool hwp_sources_has_jitdump(const struct hwpmu_symbols *symbols, uint32_t pid);
/* Replaces the location if a jitdump of the process knows the address, or yet may. */
int hwp_sources_locate(struct hwpmu_symbols *symbols, uint32_t pid, uint64_t time, uint64_t address,
		       uint64_t *location);
/* The latest code at an address of the module's process, or NULL. */
int hwp_sources_find(struct hwpmu_symbols *symbols, const struct hwp_module *module,
		     uint64_t address, const struct hwp_code **out);
void hwp_sources_free(struct hwpmu_symbols *symbols);

/* describe_code.c */

/* Completes a symbol that has its address and a module of generated code. */
int hwp_describe_generated(struct hwpmu_symbols *symbols, const struct hwp_module *module,
			   bool lines, struct hwpmu_symbol *symbol);

#endif
