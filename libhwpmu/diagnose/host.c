#include "diagnose/host.h"

#include <string.h>

#include "core/parse.h"
#include "os/namespace.h"

#define PMUS "/sys/bus/event_source/devices"
#define MAX_FILE_BYTES (1 << 20)
#define CAPABILITY_SYS_ADMIN 21
#define CAPABILITY_PERFMON 38
#define UNDEFINED_OPEN_FLAG (1UL << 30)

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
	    hwp_host_has(ctx, "/sys/firmware/devicetree/base/hypervisor"))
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

int hwp_host_has_core_pmu(const struct hwpmu_context *ctx)
{
	struct hwp_names names = { 0 };
	struct hwp_path path;
	int rc = hwp_dir_list(hwp_path(&path, ctx, PMUS), &names);

	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		const char *name = names.items[i];

		rc = strcmp(name, "cpu") == 0 || hwp_starts_with(name, "armv") ||
		     hwp_file_exists(hwp_path(&path, ctx, PMUS "/%s/cpus", name));
	}
	hwp_names_free(&names);
	return rc == -ENOENT ? 0 : rc;
}

bool hwp_in_user_namespace(const struct hwpmu_context *ctx)
{
	static const char map[] = "/proc/self/uid_map";
	int64_t own = hwp_namespace_of(ctx, 0, "user");

	if (own > 0)
		return own != HWP_FIRST_USER_NAMESPACE;
	/* A copy of proc/ may lack the link. The first namespace maps every id, and few others do.
	 */
	return hwp_host_has(ctx, map) && !hwp_host_file_has(ctx, map, "4294967295");
}

void hwp_rights_read(const struct hwpmu_context *ctx, struct hwp_rights *out)
{
	struct hwp_path path;

	*out = (struct hwp_rights){ 0 };
	hwp_path(&path, ctx, "/proc/sys/kernel/perf_event_paranoid");
	out->paranoid_known = hwp_file_read_int(path.text, &out->paranoid) == 0;
	out->sys_admin = hwp_sys_has_capability(CAPABILITY_SYS_ADMIN) > 0;
	out->perfmon = out->sys_admin || hwp_sys_has_capability(CAPABILITY_PERFMON) > 0;
	if (out->perfmon && hwp_in_user_namespace(ctx)) {
		out->only_in_namespace = true;
		out->perfmon = out->sys_admin = false;
	}
}

bool hwp_seccomp_blocks_perf(const struct hwpmu_context *ctx)
{
	struct hwp_attr attr = { .type = HWP_TYPE_SOFTWARE, .size = sizeof(attr) };
	int fd;

	if (!hwp_host_file_has(ctx, "/proc/self/status", "\nSeccomp:\t2"))
		return false;
	/* The kernel refuses an undefined flag, with EINVAL, before it looks at any right. */
	fd = hwp_sys_perf_event_open(&attr, 0, -1, -1, UNDEFINED_OPEN_FLAG);
	hwp_sys_close(fd);
	return fd == -EPERM || fd == -ENOSYS;
}
