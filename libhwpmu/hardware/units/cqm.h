/* What differs between vendors' cache monitoring. */
#ifndef HWP_HARDWARE_UNITS_CQM_H
#define HWP_HARDWARE_UNITS_CQM_H

#include "hardware/host.h"

/*
 * Where groups draw their bandwidth counters from a pool, how many it surely holds; else 0. Such a
 * group gets its counter in a domain when it first runs there.
 */
uint32_t hwp_cqm_counter_pool(const struct hwp_host *host);

#endif
