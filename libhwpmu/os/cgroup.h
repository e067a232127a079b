/* From a cgroup's name to its folder. */
#ifndef HWP_OS_CGROUP_H
#define HWP_OS_CGROUP_H

#include "os/file.h"

/*
 * proc/PID/cgroup names a cgroup from the root of the reader's cgroup namespace, while a mount may
 * start above or below that. This takes a name in that way if there is such a cgroup, and otherwise
 * from the mount. That folder need not exist.
 */
int hwp_cgroup_locate(const struct hwpmu_context *ctx, const char *mount, const char *name,
		      struct hwp_path *out);

#endif
