/* Which namespaces a process is in. */
#ifndef HWP_OS_NAMESPACE_H
#define HWP_OS_NAMESPACE_H

#include "os/file.h"

/* The machine's first namespaces have the same numbers on every kernel. */
#define HWP_FIRST_TIME_NAMESPACE INT64_C(0xEFFFFFFA)
#define HWP_FIRST_PID_NAMESPACE INT64_C(0xEFFFFFFC)
#define HWP_FIRST_USER_NAMESPACE INT64_C(0xEFFFFFFD)

/*
 * The number of a namespace of a kind such as "pid", or an errno. The task is given by its number
 * in proc/, or 0 for the caller.
 */
int64_t hwp_namespace_of(const struct hwpmu_context *ctx, int number, const char *kind);

/* Whether the caller is known to be in another namespace than the machine's first. */
static inline bool hwp_is_confined(const struct hwpmu_context *ctx, const char *kind, int64_t first)
{
	int64_t own = hwp_namespace_of(ctx, 0, kind);

	return own > 0 && own != first;
}

#endif
