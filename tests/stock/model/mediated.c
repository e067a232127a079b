// SPDX-License-Identifier: GPL-2.0
/* Stands in for KVM, which tells perf of each guest with a mediated PMU. */
#include "model.h"

#include <linux/perf_event.h>

#ifdef CONFIG_PERF_GUEST_MEDIATED_PMU
static int set_guest(u64 exists)
{
	if (exists)
		return perf_create_mediated_pmu();
	perf_release_mediated_pmu();
	return 0;
}

/* 1 creates such a guest, and fails if perf refuses; 0 ends it. */
MODEL_COMMAND(mediated_guest, set_guest);
#endif
