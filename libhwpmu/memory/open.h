/* What a profile needs of memory sampling, beyond its public calls. */
#ifndef HWP_MEMORY_OPEN_H
#define HWP_MEMORY_OPEN_H

#include <hwpmu/memory.h>

/* hwpmu_open_memory(), with hwp_live_extra bits. */
int hwp_open_memory(struct hwpmu_context *ctx, const struct hwpmu_memory_opts *opts,
		    uint32_t extras, struct hwpmu_stream **out, struct hwpmu_error *err);

#endif
