#include "metric/cores.h"

#include <stdio.h>

#include "event/pmu.h"
#include "hardware/metrics/traits.h"

static void name_cpu(const struct hwp_cpu *cpu, char *name, size_t size)
{
	if (cpu->family)
		snprintf(name, size, "family %u, model %u", (unsigned)cpu->family,
			 (unsigned)cpu->model);
	else if (cpu->vendor == HWPMU_VENDOR_ARM)
		snprintf(name, size, "implementer 0x%x, part 0x%x", (unsigned)cpu->arm.implementer,
			 (unsigned)cpu->arm.part);
	else
		hwp_copy_string(name, size, cpu->name[0] ? cpu->name : "of an unknown kind");
}

int hwp_cores_read(const struct hwpmu_context *ctx, struct hwp_cores *out, struct hwpmu_error *err)
{
	struct hwp_names pmus;
	struct hwp_cpu cpu;
	int rc = hwp_cpu_read(ctx, &cpu);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read /proc/cpuinfo");
	rc = hwp_pmu_cores(ctx, &pmus, err);
	if (rc == 0 && pmus.count > HWP_MAX_CORE_KINDS)
		rc = hwp_fail_limit(err, "metrics take at most %d kinds of core",
				    HWP_MAX_CORE_KINDS);
	*out = (struct hwp_cores){ .ctx = ctx, .count = HWP_MAX(pmus.count, 1) };
	name_cpu(&cpu, out->cpu_name, sizeof(out->cpu_name));
	for (size_t i = 0; rc == 0 && i < out->count; i++) {
		struct hwp_core *core = &out->items[i];

		hwp_copy_string(core->pmu, sizeof(core->pmu), pmus.count ? pmus.items[i] : "");
		core->traits = hwp_traits_of(ctx, &cpu, core->pmu, out->count);
	}
	hwp_names_free(&pmus);
	return rc;
}
