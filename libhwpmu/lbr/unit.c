#include "lbr/unit.h"

#include <inttypes.h>

#include "event/pmu.h"
#include "hardware/host.h"

void hwp_lbr_set_kind(struct hwpmu_lbr_layout *layout, uint32_t kind, struct hwp_lbr_msrs msrs)
{
	layout->kind = kind;
	layout->from_msr = msrs.from;
	layout->to_msr = msrs.to;
	layout->info_msr = msrs.info;
	layout->tos_msr = msrs.tos;
	layout->select_msr = msrs.select;
	layout->stride = msrs.stride;
}

static void set_amd_layout(const struct hwp_cpu *cpu, struct hwpmu_lbr_layout *layout)
{
	bool may_have_brs = hwp_cpu_has_flag(cpu, "brs") || hwp_cpu_is_zen3(cpu);

	if (may_have_brs && !hwp_cpu_has_flag(cpu, "amd_lbr_v2"))
		hwp_lbr_set_kind(layout, HWPMU_LBR_KIND_AMD_BRS, hwp_lbr_amd_brs_msrs);
	else
		hwp_lbr_set_kind(layout, HWPMU_LBR_KIND_AMD_V2, hwp_lbr_amd_v2_msrs);
}

static int read_depth(const struct hwpmu_context *ctx, const char *name, uint64_t *depth,
		      struct hwpmu_error *err)
{
	struct hwp_pmu pmu;
	int rc = hwp_pmu_open(ctx, name, &pmu, err);

	if (rc == 0)
		rc = hwp_pmu_cap(&pmu, "branches", depth, err);
	if (rc > 0 && *depth > HWP_LBR_MAX_DEPTH)
		return hwp_fail_data(err, "%s/caps/branches is %" PRIu64 ", which can't be a depth",
				     name, *depth);
	return rc;
}

/* A thread may run on any core, so a hybrid CPU has the depth of its shallowest. */
static int read_least_depth(const struct hwpmu_context *ctx, struct hwp_lbr_unit *unit,
			    struct hwpmu_error *err)
{
	struct hwp_names cores = { 0 };
	int rc = hwp_pmu_cores(ctx, &cores, err);

	for (size_t i = 0; rc >= 0 && i < cores.count; i++) {
		uint64_t depth = 0;

		rc = read_depth(ctx, cores.items[i], &depth, err);
		if (i == 0 || depth < unit->layout.depth)
			unit->layout.depth = (uint32_t)depth;
		unit->has_core_pmu = true;
	}
	hwp_names_free(&cores);
	return rc;
}

int hwp_lbr_unit_read(const struct hwpmu_context *ctx, struct hwp_lbr_unit *out,
		      struct hwpmu_error *err)
{
	int rc;

	*out = (struct hwp_lbr_unit){ .layout.source = HWPMU_LBR_SOURCE_MODEL };
	rc = hwp_cpu_read(ctx, &out->cpu);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read /proc/cpuinfo");
	rc = read_least_depth(ctx, out, err);
	if (rc < 0)
		return rc;
	if (out->layout.depth && out->cpu.vendor == HWPMU_VENDOR_INTEL)
		hwp_lbr_intel_layout(&out->cpu, &out->layout);
	else if (out->layout.depth && out->cpu.vendor == HWPMU_VENDOR_AMD)
		set_amd_layout(&out->cpu, &out->layout);
	return 0;
}
