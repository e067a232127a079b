/* Work whose code the tests of AMD's units can name to the model, and the way into IBS. */
#ifndef TESTS_STOCK_AMD_H
#define TESTS_STOCK_AMD_H

#include "stock.h"

/* Each spins for about 12 ms of the guest's time, in one loop with one conditional jump. */
void amd_slow_work(void);
void amd_fast_work(void);

struct amd_code {
	uint64_t start, end;
};

struct amd_code amd_code_of(void (*work)(void));
bool amd_is_in(void (*work)(void), uint64_t address);
/* stock_model(), for that work alone. */
STOCK_PRINTF(2) void amd_script(void (*work)(void), const char *format, ...);

/* The highest perf_event_paranoid at which this kernel's driver lets a user sample a task. */
int amd_ibs_paranoid(void);

#endif
