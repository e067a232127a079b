/* Resolvers and samples that are made by hand. */
#ifndef TESTS_UNIT_UNWIND_RIG_H
#define TESTS_UNIT_UNWIND_RIG_H

#include "support/test.h"
#include "symbol/resolve/resolver.h"

#define RIG_PID 4000001
#define RIG_FIELDS (HWPMU_FIELD_IP | HWPMU_FIELD_TID | HWPMU_FIELD_CALLCHAIN)
#define RIG_COPY_FIELDS (HWPMU_FIELD_USER_REGS | HWPMU_FIELD_USER_STACK)

/* As for a recording made on this machine. */
int rig_try_open(struct hwpmu_symbols **out, struct hwpmu_error *err);
struct hwpmu_symbols *rig_open(void);

int rig_map(struct hwpmu_symbols *symbols, uint64_t address, uint64_t length, uint64_t offset,
	    const char *path, struct hwpmu_error *err);

#endif
