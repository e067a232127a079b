/* What the diagnoses need to know about this process and its rights. */
#ifndef HWP_DIAGNOSE_HOST_H
#define HWP_DIAGNOSE_HOST_H

#include "hardware/host.h"

/* Capabilities that are held there count for nothing with perf. */
bool hwp_in_user_namespace(const struct hwpmu_context *ctx);

struct hwp_rights {
	int paranoid;
	bool paranoid_known;
	bool sys_admin;
	bool perfmon; /* or CAP_SYS_ADMIN, which includes it */
	bool only_in_namespace; /* it has one of them, but where the kernel does not count it */
};

void hwp_rights_read(const struct hwpmu_context *ctx, struct hwp_rights *out);

/* Whether a seccomp filter answers perf_event_open() in the kernel's place. */
bool hwp_seccomp_blocks_perf(const struct hwpmu_context *ctx);

#endif
