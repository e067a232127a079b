#include "os/cpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/parse.h"
#include "os/file.h"

/* Holds the first CPU on x86 and Arm; POWER names its platform after the last. */
#define FIRST_CPU_BYTES 8192
#define MAX_CPUINFO_BYTES (16 << 20)

enum hwpmu_vendor hwp_cpu_vendor_of(const char *x86_vendor_id)
{
	if (hwp_starts_with(x86_vendor_id, "GenuineIntel"))
		return HWPMU_VENDOR_INTEL;
	if (hwp_starts_with(x86_vendor_id, "AuthenticAMD"))
		return HWPMU_VENDOR_AMD;
	if (hwp_starts_with(x86_vendor_id, "HygonGenuine"))
		return HWPMU_VENDOR_HYGON;
	return HWPMU_VENDOR_UNKNOWN;
}

/* Copies the value of the first "key : value" line with this key. */
static bool find_text(const char *lines, const char *key, char *out, size_t size)
{
	for (const char *line = lines; *line; line += *line == '\n') {
		const char *end = strchrnul(line, '\n');

		if (hwp_starts_with(line, key)) {
			const char *at = line + strlen(key);

			at += strspn(at, " \t");
			if (*at == ':') {
				at += 1 + strspn(at + 1, " \t");
				hwp_copy_string(out, HWP_MIN(size, (size_t)(end - at) + 1), at);
				hwp_trim(out);
				return true;
			}
		}
		line = end;
	}
	return false;
}

static uint32_t find_number(const char *lines, const char *key)
{
	uint64_t number;
	char text[32];

	if (!find_text(lines, key, text, sizeof(text)) || !hwp_parse_u64(text, 0, &number))
		return 0;
	return (uint32_t)number;
}

static void parse_cpuinfo(const char *lines, struct hwp_cpu *cpu)
{
	char vendor[24];

	find_text(lines, "model name", cpu->name, sizeof(cpu->name));
	if (find_text(lines, "vendor_id", vendor, sizeof(vendor))) {
		cpu->vendor = hwp_cpu_vendor_of(vendor);
		cpu->family = find_number(lines, "cpu family");
		cpu->model = find_number(lines, "model");
		cpu->stepping = find_number(lines, "stepping");
		snprintf(cpu->id, sizeof(cpu->id), "%s,%" PRIu32 ",%" PRIu32 ",%" PRIu32, vendor,
			 cpu->family, cpu->model, cpu->stepping);
		find_text(lines, "flags", cpu->flags, sizeof(cpu->flags));
	} else if (find_text(lines, "CPU implementer", vendor, sizeof(vendor))) {
		cpu->vendor = HWPMU_VENDOR_ARM;
		cpu->arm.implementer = find_number(lines, "CPU implementer");
		cpu->arm.part = find_number(lines, "CPU part");
		cpu->arm.variant = find_number(lines, "CPU variant");
		cpu->arm.revision = find_number(lines, "CPU revision");
		find_text(lines, "Features", cpu->flags, sizeof(cpu->flags));
	} else if (find_text(lines, "cpu", cpu->name, sizeof(cpu->name)) &&
		   hwp_starts_with(cpu->name, "P")) {
		cpu->vendor = HWPMU_VENDOR_IBM;
		find_text(lines, "platform", cpu->platform, sizeof(cpu->platform));
	}
}

static int read_platform(const char *path, struct hwp_cpu *cpu)
{
	struct hwp_text all = { 0 };
	int rc = hwp_file_read_all(path, MAX_CPUINFO_BYTES, &all);

	if (rc == 0)
		find_text(all.data, "platform", cpu->platform, sizeof(cpu->platform));
	hwp_text_free(&all);
	return rc;
}

int hwp_cpu_read(const struct hwpmu_context *ctx, struct hwp_cpu *out)
{
	char lines[FIRST_CPU_BYTES];
	struct hwp_path path;
	int fd = hwp_sys_open(hwp_path(&path, ctx, "/proc/cpuinfo"), O_RDONLY, 0);
	ssize_t length;

	memset(out, 0, sizeof(*out));
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	length = hwp_sys_read(fd, lines, sizeof(lines) - 1);
	hwp_sys_close(fd);
	if (length < 0)
		return (int)length;
	lines[length] = '\0';
	parse_cpuinfo(lines, out);
	if (out->vendor == HWPMU_VENDOR_IBM && !out->platform[0])
		return read_platform(path.text, out);
	return 0;
}

bool hwp_cpu_has_flag(const struct hwp_cpu *cpu, const char *flag)
{
	size_t length = strlen(flag);

	for (const char *at = cpu->flags; (at = strstr(at, flag)); at++)
		if ((at == cpu->flags || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

int hwp_cpus_online(const struct hwpmu_context *ctx, struct hwp_cpuset *out,
		    struct hwpmu_error *err)
{
	struct hwp_path path;
	char list[4096];
	int rc = hwp_file_read_line(hwp_path(&path, ctx, "/sys/devices/system/cpu/online"), list,
				    sizeof(list));

	if (rc < 0)
		return hwp_fail_system(err, rc, "can't read %s", path.text);
	rc = hwp_cpuset_parse(list, out, err);
	if (rc < 0)
		hwp_error_prefix(err, "%s", path.text);
	else if (hwp_cpuset_next(out, 0) < 0)
		return hwp_fail_data(err, "%s lists no CPU", path.text);
	return rc;
}

/* Out of line, so that callers that don't ask touch no new page of stack. */
HWP_NOINLINE bool hwp_cpus_came_online(const struct hwpmu_context *ctx,
				       const struct hwp_cpuset *known)
{
	struct hwp_cpuset online;

	if (hwp_cpus_online(ctx, &online, NULL) < 0)
		return false;
	HWP_FOR_EACH_CPU(cpu, &online)
		if (!hwp_cpuset_has(known, cpu))
			return true;
	return false;
}
