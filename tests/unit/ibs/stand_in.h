/*
 * An AMD machine on the live kernel, for known answers: IBS and plain cycles sample every page
 * fault, and precise cycles nothing. The rules for an open are those of Linux's IBS driver.
 */
#ifndef TESTS_UNIT_IBS_STAND_IN_H
#define TESTS_UNIT_IBS_STAND_IN_H

#include <stdatomic.h>

#include "support/test.h"

extern struct stand_in {
	bool per_cpu_only; /* as before Linux 6.2 */
	bool denies_whole_cpus;
	atomic_bool is_held; /* by an event of whole CPUs, so that those of tasks never run */
} stand_in;

/* Skips without the right to sample whole CPUs. The caller closes the context. */
struct hwpmu_context *stand_in_boot(void);

#endif
