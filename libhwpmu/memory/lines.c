#include "memory/lines.h"

#include "core/parse.h"
#include "ibs/payload.h"

static bool has_arch(const struct hwpmu_machine *machine, const char *start)
{
	return machine && machine->arch && hwp_starts_with(machine->arch, start);
}

uint32_t hwp_memory_line_bytes(const struct hwpmu_machine *machine)
{
	return has_arch(machine, "ppc64") ? 128 : 64;
}

bool hwp_memory_hides_modified(const struct hwpmu_machine *machine)
{
	/* Most Arm cores say only that a peer had the line. */
	return has_arch(machine, "aarch64") || has_arch(machine, "arm64") ||
	       (machine && machine->vendor == HWPMU_VENDOR_AMD &&
		machine->family == HWP_FAMILY_ZEN3 && !hwp_is_zen4_model(machine->model));
}
