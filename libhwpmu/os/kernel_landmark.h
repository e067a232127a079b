#ifndef HWP_OS_KERNEL_LANDMARK_H
#define HWP_OS_KERNEL_LANDMARK_H

#include <hwpmu/base.h>

/*
 * The address by which perf tells where this boot has put the kernel, and the name that it gives
 * that mapping. The address is 0 if it is hidden, or can't be read. Gives 0 or -ENOMEM.
 */
int hwp_kernel_landmark(const struct hwpmu_context *ctx, uint64_t *address, const char **name);

#endif
