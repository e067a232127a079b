/* The facts about a machine that tell why it lacks a unit. */
#ifndef HWP_HARDWARE_HOST_H
#define HWP_HARDWARE_HOST_H

#include "core/error.h"
#include "os/cpu.h"

struct hwp_host {
	const struct hwpmu_context *ctx;
	struct hwp_cpu cpu;
	bool is_guest;
};

int hwp_host_read(const struct hwpmu_context *ctx, struct hwp_host *out, struct hwpmu_error *err);

static inline bool hwp_host_is_amd(const struct hwp_host *host)
{
	return host->cpu.vendor == HWPMU_VENDOR_AMD || host->cpu.vendor == HWPMU_VENDOR_HYGON;
}

/* For an AMD CPU. Zen 4 has the family's other models. */
static inline bool hwp_cpu_is_zen3(const struct hwp_cpu *cpu)
{
	return cpu->family == 0x19 &&
	       (cpu->model < 0x10 || (cpu->model >= 0x20 && cpu->model < 0x60));
}

#define HWP_LINUX(major, minor) ((major)*1000 + (minor))

/* Only for what can't be probed. `version` is a HWP_LINUX(); false if the release is unknown. */
bool hwp_linux_is_before(const struct hwpmu_context *ctx, uint32_t version);

/* These take paths under the context's root. A file that can't be read has no text. */
bool hwp_host_has(const struct hwpmu_context *ctx, const char *path);
bool hwp_host_file_has(const struct hwpmu_context *ctx, const char *path, const char *text);

static inline bool hwp_host_has_module(const struct hwpmu_context *ctx)
{
	return hwp_host_has(ctx, "/sys/module/hwpmu");
}

#endif
