/* Which branch-record hardware the kernel offers, and what its registers are. */
#ifndef HWP_LBR_UNIT_H
#define HWP_LBR_UNIT_H

#include <hwpmu/lbr.h>

#include "os/cpu.h"
#include "portable/lbr_models.h"

#define HWP_LBR_MAX_DEPTH 1024

struct hwp_lbr_unit {
	struct hwp_cpu cpu;
	/* Its depth is 0 if the core PMUs show none; its kind is 0 if the registers are unknown. */
	struct hwpmu_lbr_layout layout;
	bool has_core_pmu;
};

/* From sysfs and the CPU's model, without the module. */
int hwp_lbr_unit_read(const struct hwpmu_context *ctx, struct hwp_lbr_unit *out,
		      struct hwpmu_error *err);

void hwp_lbr_set_kind(struct hwpmu_lbr_layout *layout, uint32_t kind, struct hwp_lbr_msrs msrs);

/* Completes a layout that has its depth, for an Intel CPU; leaves it alone for an unknown one. */
void hwp_lbr_intel_layout(const struct hwp_cpu *cpu, struct hwpmu_lbr_layout *layout);

/* The flags that follow from the CPU, for a layout that the module gave. */
uint32_t hwp_lbr_intel_quirks(const struct hwp_cpu *cpu, uint32_t kind);

/* Whether the kernel accepts the filter for direct calls on this CPU, and then records none. */
bool hwp_lbr_intel_misses_direct_calls(const struct hwp_cpu *cpu);

/* Whether the newest two of a sample's `count` entries may be one branch, written down twice. */
bool hwp_lbr_may_repeat_newest(const struct hwpmu_machine *machine, uint32_t count);

#endif
