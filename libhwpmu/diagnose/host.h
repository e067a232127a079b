/* What the diagnoses need to know about the machine and this process. */
#ifndef HWP_DIAGNOSE_HOST_H
#define HWP_DIAGNOSE_HOST_H

#include "os/cpu.h"

struct hwp_host {
	const struct hwpmu_context *ctx;
	struct hwp_cpu cpu;
	bool is_guest;
};

int hwp_host_read(const struct hwpmu_context *ctx, struct hwp_host *out, struct hwpmu_error *err);

/* For an AMD CPU. Zen 4 has the family's other models. */
static inline bool hwp_cpu_is_zen3(const struct hwp_cpu *cpu)
{
	return cpu->family == 0x19 &&
	       (cpu->model < 0x10 || (cpu->model >= 0x20 && cpu->model < 0x60));
}

/* These take paths under the context's root. A file that can't be read has no text. */
bool hwp_host_has(const struct hwpmu_context *ctx, const char *path);
bool hwp_host_file_has(const struct hwpmu_context *ctx, const char *path, const char *text);

/* 1 if there is a PMU for the CPUs' own counters, 0 if not, or a negative errno. */
int hwp_host_has_core_pmu(const struct hwpmu_context *ctx);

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
