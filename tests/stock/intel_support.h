/* What the tests of Intel's units share. */
#ifndef TESTS_STOCK_INTEL_SUPPORT_H
#define TESTS_STOCK_INTEL_SUPPORT_H

#include "stock.h"

#define ON_THIS_THREAD .target.scope = HWPMU_SCOPE_THREAD

/* Debian's level 3 refuses every event, until the remedy that comes with the refusal is applied. */
#define OPEN_AT_LEVEL(paranoid, call)                                      \
	do {                                                               \
		if ((paranoid) == 3) {                                     \
			ASSERT_FAILS(call, HWPMU_REASON_PARANOID, "is 3"); \
			stock_apply_remedy(err.remedy, "sysctl");          \
		}                                                          \
		ASSERT_OK(call);                                           \
	} while (0)

/* 30 ms of the guest's time on one CPU. */
static inline void work_on(int cpu)
{
	stock_pin(cpu);
	for (long rounds = 4000000; rounds--;)
		__asm__ volatile("");
}

static inline const char *core_pmu_of(int cpu)
{
	if (!stock_is("hybrid"))
		return "cpu";
	return cpu % 2 ? "cpu_atom" : "cpu_core";
}

/* Works on the first `cpus` CPUs in turn. Gives the samples to `fn`, and closes the stream. */
static inline void sample_work(struct hwpmu_stream *stream, int cpus, hwpmu_sample_fn fn,
			       void *user)
{
	struct hwpmu_error err;

	for (int cpu = 0; cpu < cpus; cpu++)
		work_on(cpu);
	ASSERT_OK(hwpmu_stream_stop(stream, &err));
	ASSERT_OK(hwpmu_stream_drain(stream, 0, fn, user, &err));
	hwpmu_stream_close(stream);
}

#endif
