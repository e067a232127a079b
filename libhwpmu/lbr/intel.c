/* What an Intel CPU's model, or its CPUID, says about its LBR. */
#include "lbr/unit.h"
#include "os/sys.h"

#define ARCH_LEAF 0x1c
/* All that tells of that CPU in a recording that names none. */
#define SKYLAKE_DEPTH 32

static const struct hwp_lbr_generation *generation_of(const struct hwp_cpu *cpu)
{
	return cpu->vendor == HWPMU_VENDOR_INTEL ? hwp_lbr_generation_of(cpu->family, cpu->model)
						 : NULL;
}

static bool has_trait(const struct hwp_cpu *cpu, enum hwp_lbr_trait trait)
{
	const struct hwp_lbr_generation *generation = generation_of(cpu);

	return generation && (generation->traits & trait);
}

/* Every CPU so far has all of these features, so that is the answer where CPUID gives none. */
static uint32_t arch_flags(void)
{
	uint32_t leaf[4];

	if (!hwp_sys_cpuid(ARCH_LEAF, 0, leaf) || !(leaf[0] & 0xff))
		return HWPMU_LBR_HAS_CALL_STACK;
	return ((leaf[1] & 7) == 7 ? HWPMU_LBR_HAS_CALL_STACK : 0) |
	       (leaf[2] & 1 ? 0 : HWPMU_LBR_LACKS_PREDICTION) |
	       (leaf[2] & 4 ? 0 : HWPMU_LBR_LACKS_TYPE);
}

uint32_t hwp_lbr_intel_quirks(const struct hwp_cpu *cpu, uint32_t kind)
{
	if (kind == HWPMU_LBR_KIND_ARCH)
		return arch_flags() & ~(uint32_t)HWPMU_LBR_HAS_CALL_STACK;
	return has_trait(cpu, HWP_LBR_TRAIT_REPEATS_ABORTS) ? HWPMU_LBR_REPEATS_ABORTS : 0;
}

bool hwp_lbr_intel_misses_direct_calls(const struct hwp_cpu *cpu)
{
	return has_trait(cpu, HWP_LBR_TRAIT_NO_DIRECT_CALLS);
}

bool hwp_lbr_may_repeat_newest(const struct hwpmu_machine *machine, uint32_t count)
{
	const struct hwp_lbr_generation *generation;

	if (machine->vendor != HWPMU_VENDOR_INTEL)
		return machine->vendor == HWPMU_VENDOR_UNKNOWN && count == SKYLAKE_DEPTH;
	generation = hwp_lbr_generation_of(machine->family, machine->model);
	return generation && (generation->traits & HWP_LBR_TRAIT_REPEATS_NEWEST);
}

static void set_legacy(const struct hwp_lbr_generation *generation, struct hwpmu_lbr_layout *layout)
{
	hwp_lbr_set_kind(layout, HWPMU_LBR_KIND_LEGACY,
			 hwp_lbr_legacy_msrs(generation, generation->format));
	layout->format = generation->format;
	if (!(generation->traits & HWP_LBR_TRAIT_FORMAT_VARIES))
		layout->flags |= HWPMU_LBR_HAS_FORMAT | HWPMU_LBR_FORMAT_EXPECTED;
	if (generation->traits & HWP_LBR_TRAIT_CALL_STACK)
		layout->flags |= HWPMU_LBR_HAS_CALL_STACK;
	if (generation->traits & HWP_LBR_TRAIT_REPEATS_ABORTS)
		layout->flags |= HWPMU_LBR_REPEATS_ABORTS;
}

void hwp_lbr_intel_layout(const struct hwp_cpu *cpu, struct hwpmu_lbr_layout *layout)
{
	const struct hwp_lbr_generation *generation = generation_of(cpu);

	if (hwp_cpu_has_flag(cpu, "arch_lbr")) {
		hwp_lbr_set_kind(layout, HWPMU_LBR_KIND_ARCH, hwp_lbr_arch_msrs);
		layout->flags |= arch_flags();
	} else if (generation) {
		set_legacy(generation, layout);
	}
}
