#include "diagnose/host.h"

#include "os/file.h"
#include "os/namespace.h"

#define CAPABILITY_SYS_ADMIN 21
#define CAPABILITY_PERFMON 38
#define UNDEFINED_OPEN_FLAG (1UL << 30)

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
