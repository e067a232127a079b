/* Building jitdump files, and a resolver that reads them. */
#ifndef TESTS_UNIT_SYMBOL_JITDUMP_RIG_H
#define TESTS_UNIT_SYMBOL_JITDUMP_RIG_H

#include "resolver_rig.h"

#define DUMP_NAME "jit-4000001.dump"

/* A jitdump, built from its specification in either byte order. */
struct dump {
	uint8_t bytes[2048];
	size_t size;
	bool big_endian;
};

void dump_put(struct dump *dump, uint64_t value, size_t size);
void dump_put_text(struct dump *dump, const char *text);
void dump_put_head(struct dump *dump, uint32_t kind, size_t body_size, uint64_t time);
void dump_put_load(struct dump *dump, uint64_t time, uint64_t address, const char *name);
struct dump begin_dump(bool big_endian);
/* "old" at 0x1000 from time 10, with lines; moved to 0x2000 at 20; "new" at 0x1000 from 30. */
struct dump build_dump(bool big_endian, uint64_t line_bias);
struct hwpmu_symbols *open_runtime(const char *folder, uint32_t flags);
const char *place_at(struct hwpmu_symbols *symbols, uint64_t address, uint64_t time);

#endif
