/* The stable names of the enumerations that every part shares. */
#include <hwpmu/base.h>

#include "core/compiler.h"

#define NAME_IN(names, number) ((number) < HWP_LENGTH(names) ? (names)[number] : "unknown")

const char *hwpmu_version(void)
{
	return HWPMU_VERSION;
}

const char *hwpmu_reason_name(uint32_t reason)
{
	static const char *const names[] = {
		[HWPMU_REASON_NONE] = "none",
		[HWPMU_REASON_BAD_INPUT] = "bad_input",
		[HWPMU_REASON_BAD_DATA] = "bad_data",
		[HWPMU_REASON_TRUNCATED] = "truncated",
		[HWPMU_REASON_NOT_FOUND] = "not_found",
		[HWPMU_REASON_LIMIT] = "limit",
		[HWPMU_REASON_NO_MEMORY] = "no_memory",
		[HWPMU_REASON_NO_HARDWARE] = "no_hardware",
		[HWPMU_REASON_OTHER_VENDOR] = "other_vendor",
		[HWPMU_REASON_HYPERVISOR] = "hypervisor",
		[HWPMU_REASON_FIRMWARE] = "firmware",
		[HWPMU_REASON_OLD_KERNEL] = "old_kernel",
		[HWPMU_REASON_MODULE_MISSING] = "module_missing",
		[HWPMU_REASON_NOT_MOUNTED] = "not_mounted",
		[HWPMU_REASON_PARANOID] = "paranoid",
		[HWPMU_REASON_CAPABILITY] = "capability",
		[HWPMU_REASON_SECCOMP] = "seccomp",
		[HWPMU_REASON_LOCKED_MEMORY] = "locked_memory",
		[HWPMU_REASON_DENIED] = "denied",
		[HWPMU_REASON_BUSY] = "busy",
		[HWPMU_REASON_EXHAUSTED] = "exhausted",
		[HWPMU_REASON_DRAINING] = "draining",
		[HWPMU_REASON_CONFLICT] = "conflict",
		[HWPMU_REASON_UNSUPPORTED] = "unsupported",
		[HWPMU_REASON_NOT_BUILT] = "not_built",
		[HWPMU_REASON_CHANGED] = "changed",
		[HWPMU_REASON_FORKED] = "forked",
		[HWPMU_REASON_BAD_STATE] = "bad_state",
		[HWPMU_REASON_EMPTY] = "empty",
		[HWPMU_REASON_SYSTEM] = "system",
	};

	return NAME_IN(names, reason);
}

const char *hwpmu_scope_name(uint32_t scope)
{
	static const char *const names[] = {
		[HWPMU_SCOPE_DEFAULT] = "default",     [HWPMU_SCOPE_THREAD] = "thread",
		[HWPMU_SCOPE_PROCESS] = "process",     [HWPMU_SCOPE_CGROUP] = "cgroup",
		[HWPMU_SCOPE_CPUS] = "cpus",	       [HWPMU_SCOPE_MACHINE] = "machine",
		[HWPMU_SCOPE_UNIT] = "unit",	       [HWPMU_SCOPE_DEVICE] = "device",
		[HWPMU_SCOPE_CHIP] = "chip",	       [HWPMU_SCOPE_CORE] = "core",
		[HWPMU_SCOPE_PARTITION] = "partition",
	};

	return NAME_IN(names, scope);
}
