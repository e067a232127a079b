/* What the machine under a context's root says of its CPUs. */
#ifndef HWP_OS_CPU_H
#define HWP_OS_CPU_H

#include <hwpmu/sample.h>

#include "core/cpuset.h"

/* The first CPU of proc/cpuinfo. It is read, not asked of CPUID, so that machine trees work. */
struct hwp_cpu {
	enum hwpmu_vendor vendor;
	uint32_t family, model, stepping; /* x86 */
	struct {
		uint32_t implementer, part, variant, revision;
	} arm;
	char id[64]; /* as perf writes it */
	char name[96];
	char platform[32]; /* POWER: "pSeries" or "PowerNV" */
	char flags[4096];
};

/* A missing file gives a zeroed, unknown CPU. Returns 0 or the error of reading. */
int hwp_cpu_read(const struct hwpmu_context *ctx, struct hwp_cpu *out);
bool hwp_cpu_has_flag(const struct hwp_cpu *cpu, const char *flag);
enum hwpmu_vendor hwp_cpu_vendor_of(const char *x86_vendor_id);

int hwp_cpus_online(const struct hwpmu_context *ctx, struct hwp_cpuset *out,
		    struct hwpmu_error *err);
/* Whether a CPU outside `known` is online now; false if that can't be read. */
bool hwp_cpus_came_online(const struct hwpmu_context *ctx, const struct hwp_cpuset *known);

#endif
