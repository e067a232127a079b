/* A process that writes a perf map, and a resolver that follows it. */
#ifndef TESTS_UNIT_SYMBOL_PERF_MAP_RIG_H
#define TESTS_UNIT_SYMBOL_PERF_MAP_RIG_H

#include "resolver_rig.h"

#define ASSERT_NAME(location, name) ck_assert_str_eq(name_of(location), name)

extern struct map_writer {
	struct hwpmu_symbols *symbols;
	uint32_t pid;
	char path[64];
} writer;

/* Longer than the steps of the clock that stamps files. */
void pause_a_little(void);
void put_in(const char *name, const char *mode, const char *text);
void put(const char *mode, const char *text);
void write_apart(const char *mode, const char *text);
void set_age(long seconds);
uint64_t last_write(void);
void become(uint32_t process);
void claim_map(void);
void map_code(uint64_t time);
void follow_self(void);
void finish(void);
uint64_t sample_at(uint64_t address, uint64_t time);
uint64_t sample(uint64_t address);
const char *name_of(uint64_t location);
void tell(uint32_t kind, uint32_t flags, uint64_t time, uint32_t parent);

#endif
