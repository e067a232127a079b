#include "stream/this_machine.h"

#include <string.h>

#include "event/pmu.h"
#include "os/cpu.h"

#define PMU_FOLDER HWP_PMU_FOLDER "/%s"

int hwp_describe_this_machine(struct hwp_description *description, const struct hwpmu_context *ctx,
			      struct hwpmu_error *err)
{
	struct hwpmu_machine *machine = &description->machine;
	struct utsname system;
	struct hwp_cpu cpu;
	const struct {
		const char *from, **to;
	} texts[] = {
		{ system.machine, &machine->arch },
		{ system.release, &machine->kernel },
		{ cpu.id, &machine->cpu_id },
		{ cpu.name, &machine->cpu_name },
	};
	int rc = hwp_cpu_read(ctx, &cpu);

	if (rc == 0)
		rc = hwp_sys_uname(&system);
	if (rc < 0)
		return hwp_fail_system(err, rc, "can't identify this machine");
	machine->vendor = cpu.vendor;
	machine->family = cpu.family;
	machine->model = cpu.model;
	machine->stepping = cpu.stepping;
	for (size_t i = 0; rc == 0 && i < HWP_LENGTH(texts); i++)
		rc = hwp_describe_text(description, texts[i].from, strlen(texts[i].from),
				       texts[i].to, err);
	return rc;
}

static int read_caps(const struct hwpmu_context *ctx, const char *pmu, struct hwp_text *caps)
{
	struct hwp_names names;
	struct hwp_path path;
	char value[256];
	int rc = hwp_dir_list(hwp_path(&path, ctx, PMU_FOLDER "/caps", pmu), &names);

	hwp_text_puts(caps, "");
	for (size_t i = 0; rc >= 0 && i < names.count; i++) {
		hwp_path(&path, ctx, PMU_FOLDER "/caps/%s", pmu, names.items[i]);
		rc = hwp_file_read_line(path.text, value, sizeof(value));
		hwp_text_printf(caps, "%s%s=%s", i ? "," : "", names.items[i], value);
	}
	hwp_names_free(&names);
	return caps->failed ? -ENOMEM : rc == -ENOENT ? 0 : HWP_MIN(rc, 0);
}

int hwp_describe_local_pmu(struct hwp_description *description, const struct hwpmu_context *ctx,
			   const char *pmu, struct hwpmu_error *err)
{
	struct hwp_text caps = { 0 };
	struct hwp_path path;
	uint64_t type = 0;
	int rc = hwp_file_read_u64(hwp_path(&path, ctx, PMU_FOLDER "/type", pmu), &type);

	if (rc == -ENOENT)
		return 0;
	if (rc == 0)
		rc = read_caps(ctx, pmu, &caps);
	if (rc == 0)
		rc = hwp_describe_pmu(description, pmu, (uint32_t)type, caps.data, err);
	else
		hwp_error_set_system(err, rc, "can't read the capabilities of %s", pmu);
	hwp_text_free(&caps);
	return rc;
}
