#ifndef HWP_MEMORY_ACCESS_H
#define HWP_MEMORY_ACCESS_H

#include <hwpmu/ibs.h>
#include <hwpmu/memory.h>

#include "core/compiler.h"

/*
 * As hwpmu_memory_decode(), for a caller that has decoded IBS's registers already. `op` is NULL if
 * the sample has none. False if it is no access, and `out` then holds nothing of use.
 */
bool hwp_memory_access_of(const struct hwpmu_sample *sample, const struct hwpmu_ibs_op *op,
			  struct hwpmu_memory_access *out);

#endif
