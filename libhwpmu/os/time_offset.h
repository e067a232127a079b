/* What a time namespace adds to CLOCK_MONOTONIC, in nanoseconds. It may be negative. */
#ifndef HWP_OS_TIME_OFFSET_H
#define HWP_OS_TIME_OFFSET_H

#include <hwpmu/base.h>

/* How far our clock is ahead of the one that the kernel stamps samples with. */
int hwp_time_offset(int64_t *out);

/* How far a process's clock is ahead of ours. -ENODATA if proc/ does not tell. */
int hwp_time_lead_of(const struct hwpmu_context *ctx, uint32_t pid, int64_t *out);

#endif
