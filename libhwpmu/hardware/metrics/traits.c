#include "hardware/metrics/traits.h"

#include <string.h>

#include "hardware/host.h"

#define ARM_LIMITED 0x41
#define FIRST_MENDED_N2 3

static const struct intel_model {
	uint32_t traits;
	uint32_t small_cores; /* of a hybrid CPU */
	uint8_t models[7];
} intel_models[] = {
	{ HWP_BROADWELL | HWP_MEMORY_CLIENT, 0, { 0x3d, 0x47 } },
	{ HWP_BROADWELL | HWP_MEMORY_CAS, 0, { 0x4f, 0x56 } },
	{ HWP_SKYLAKE | HWP_MEMORY_CLIENT, 0, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ HWP_SKYLAKE | HWP_MEMORY_CAS, 0, { 0x55 } },
	{ HWP_SUNNY_COVE | HWP_MEMORY_CLIENT, 0, { 0x7d, 0x7e, 0xa7 } },
	{ HWP_SUNNY_COVE | HWP_MEMORY_FREE_RUNNING, 0, { 0x8c, 0x8d } },
	{ HWP_SUNNY_COVE | HWP_MEMORY_CAS, 0, { 0x6a, 0x6c } },
	{ HWP_GOLDEN_COVE | HWP_MEMORY_CAS, 0, { 0x8f, 0xcf } },
	{ HWP_GOLDEN_COVE | HWP_MEMORY_SUBCHANNELS, 0, { 0xad, 0xae } },
	{ HWP_GOLDEN_COVE | HWP_MEMORY_FREE_RUNNING,
	  HWP_GRACEMONT,
	  { 0x97, 0x9a, 0xb7, 0xba, 0xbf } },
	{ HWP_GOLDEN_COVE | HWP_MEMORY_FREE_RUNNING, HWP_CRESTMONT, { 0xaa, 0xac, 0xb5 } },
	{ HWP_LION_COVE | HWP_MEMORY_FREE_RUNNING, HWP_SKYMONT, { 0xbd, 0xc5, 0xc6 } },
	{ HWP_GRACEMONT | HWP_MEMORY_FREE_RUNNING, 0, { 0xbe } },
	{ HWP_CRESTMONT | HWP_MEMORY_SUBCHANNELS, 0, { 0xaf, 0xb6 } },
};

static const struct {
	uint32_t part, traits;
} arm_parts[] = {
	{ 0xd40, HWP_NEOVERSE_V1 }, { 0xd49, HWP_NEOVERSE_N2 }, { 0xd4f, HWP_NEOVERSE_V2 },
	{ 0xd8e, HWP_NEOVERSE_N3 }, { 0xd83, HWP_NEOVERSE_V3 }, { 0xd84, HWP_NEOVERSE_V3 },
};

static const struct intel_model *find_intel_model(const struct hwp_cpu *cpu)
{
	for (size_t i = 0; cpu->family == 6 && i < HWP_LENGTH(intel_models); i++)
		for (const uint8_t *model = intel_models[i].models; *model; model++)
			if (*model == cpu->model)
				return &intel_models[i];
	return NULL;
}

static uint32_t intel_traits(const struct hwpmu_context *ctx, const struct hwp_cpu *cpu,
			     const char *pmu)
{
	const struct intel_model *model = find_intel_model(cpu);

	if (!model)
		return 0;
	if (strcmp(pmu, "cpu_atom") == 0)
		return model->small_cores | (model->traits & HWP_MEMORY_FREE_RUNNING);
	if (strcmp(pmu, "cpu_lowpower") == 0)
		return HWP_CRESTMONT | HWP_MEMORY_FREE_RUNNING;
	if ((model->traits & (HWP_BROADWELL | HWP_SKYLAKE)) &&
	    hwp_host_file_has(ctx, "/sys/devices/system/cpu/smt/active", "1"))
		return model->traits | HWP_SHARES_SLOTS;
	return model->traits;
}

/* The fabric's eight channels of DRAM are those of a server. */
static uint32_t amd_traits(const struct hwp_cpu *cpu)
{
	if (cpu->family == 0x17 && cpu->model >= 0x30)
		return HWP_ZEN2 | (cpu->model == 0x31 ? HWP_MEMORY_FABRIC : 0);
	if (hwp_cpu_is_zen3(cpu))
		return HWP_ZEN3 | (cpu->model < 0x10 ? HWP_MEMORY_FABRIC : 0);
	if (cpu->family == 0x19)
		return HWP_ZEN4;
	if (cpu->family == 0x1a && (cpu->model < 0x50 || (cpu->model >= 0x60 && cpu->model < 0x80)))
		return HWP_ZEN5;
	return 0;
}

static uint32_t arm_traits(const struct hwp_cpu *cpu)
{
	uint32_t traits = 0;

	for (size_t i = 0; cpu->arm.implementer == ARM_LIMITED && i < HWP_LENGTH(arm_parts); i++)
		if (arm_parts[i].part == cpu->arm.part)
			traits = arm_parts[i].traits;
	if (traits == HWP_NEOVERSE_N2 && !cpu->arm.variant && cpu->arm.revision < FIRST_MENDED_N2)
		traits |= HWP_MISCOUNTS_STALLS;
	return traits;
}

uint32_t hwp_traits_of(const struct hwpmu_context *ctx, const struct hwp_cpu *cpu, const char *pmu,
		       size_t kinds)
{
	switch (cpu->vendor) {
	case HWPMU_VENDOR_INTEL:
		return HWP_ANY_CPU | HWP_X86 | intel_traits(ctx, cpu, pmu);
	case HWPMU_VENDOR_AMD:
		return HWP_ANY_CPU | HWP_X86 | amd_traits(cpu);
	case HWPMU_VENDOR_HYGON:
		return HWP_ANY_CPU | HWP_X86;
	case HWPMU_VENDOR_ARM:
		/* `cpu` is only the first. */
		return HWP_ANY_CPU | HWP_ARM | (kinds == 1 ? arm_traits(cpu) : 0);
	default:
		return HWP_ANY_CPU;
	}
}

/* Intel's large cores count loads on their first four counters only. */
unsigned hwp_safe_group_size(uint32_t traits)
{
	if (traits & (HWP_ZEN2 | HWP_ZEN3 | HWP_ZEN4 | HWP_ZEN5 | HWP_GRACEMONT | HWP_CRESTMONT |
		      HWP_SKYMONT))
		return 5;
	if (traits &
	    (HWP_BROADWELL | HWP_SKYLAKE | HWP_SUNNY_COVE | HWP_GOLDEN_COVE | HWP_LION_COVE))
		return 4;
	return traits & HWP_ARM ? 6 : 2;
}

/*
 * Instructions have a counter of their own on Intel's cores, and cycles on Arm's. On x86 the
 * watchdog holds one counter; on Intel that is the one for cycles.
 */
unsigned hwp_free_counters(uint32_t traits)
{
	if (traits & (HWP_SUNNY_COVE | HWP_GOLDEN_COVE | HWP_LION_COVE))
		return 9;
	return traits & (HWP_GRACEMONT | HWP_CRESTMONT | HWP_SKYMONT | HWP_ARM) ? 7 : 5;
}
