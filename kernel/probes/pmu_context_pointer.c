// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/perf_event.h>

struct hrtimer *probe(struct pmu *pmu)
{
	return &(*per_cpu_ptr(pmu->cpu_pmu_context, 0))->hrtimer;
}
