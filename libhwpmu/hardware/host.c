#include "hardware/host.h"

#include <string.h>

#include "core/parse.h"
#include "os/file.h"

#define MAX_FILE_BYTES (1 << 20)

bool hwp_host_has(const struct hwpmu_context *ctx, const char *path)
{
	struct hwp_path full;

	return hwp_file_exists(hwp_path(&full, ctx, "%s", path));
}

bool hwp_host_file_has(const struct hwpmu_context *ctx, const char *path, const char *text)
{
	struct hwp_text content = { 0 };
	struct hwp_path full;
	int rc = hwp_file_read_all(hwp_path(&full, ctx, "%s", path), MAX_FILE_BYTES, &content);
	bool found = rc == 0 && content.data && strstr(content.data, text);

	hwp_text_free(&content);
	return found;
}

static bool is_guest(const struct hwpmu_context *ctx, const struct hwp_cpu *cpu)
{
	static const char *const products[] = { "Virtual", "KVM", "Google Compute Engine" };
	static const char product[] = "/sys/class/dmi/id/product_name";

	if (cpu->family)
		return hwp_cpu_has_flag(cpu, "hypervisor");

	/* Only x86 has a flag for it. */
	if (hwp_host_has(ctx, "/sys/hypervisor/type") ||
	    hwp_host_has(ctx, "/sys/firmware/devicetree/base/hypervisor") ||
	    hwp_host_file_has(ctx, "/sys/firmware/devicetree/base/model", "emulated by qemu"))
		return true;
	for (size_t i = 0; i < HWP_LENGTH(products); i++)
		if (hwp_host_file_has(ctx, product, products[i]))
			return true;
	return hwp_host_file_has(ctx, "/sys/class/dmi/id/sys_vendor", "Amazon EC2") &&
	       !hwp_host_file_has(ctx, product, "metal");
}

int hwp_host_read(const struct hwpmu_context *ctx, struct hwp_host *out, struct hwpmu_error *err)
{
	int rc = hwp_cpu_read(ctx, &out->cpu);

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read /proc/cpuinfo");
	out->ctx = ctx;
	out->is_guest = is_guest(ctx, &out->cpu);
	return 0;
}

bool hwp_linux_is_before(const struct hwpmu_context *ctx, uint32_t version)
{
	struct hwp_path path;
	char release[128];
	const char *cursor = release;
	uint64_t major, minor;

	hwp_path(&path, ctx, "/proc/sys/kernel/osrelease");
	return hwp_file_read_line(path.text, release, sizeof(release)) > 0 &&
	       hwp_scan_u64(&cursor, 10, &major) && *cursor++ == '.' &&
	       hwp_scan_u64(&cursor, 10, &minor) && HWP_LINUX(major, minor) < version;
}
