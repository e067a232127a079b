/* Names in the kernel, which is loaded at another address at each boot. */
#include <string.h>

#include "core/parse.h"
#include "symbol/resolve/resolver.h"

#define KERNEL_PATH "[kernel.kallsyms]"

void hwp_kernel_record(struct hwp_kernel *kernel, const struct hwpmu_record *record)
{
	if (!hwp_starts_with(record->name, KERNEL_PATH))
		return;
	hwp_copy_string(kernel->landmark, sizeof(kernel->landmark),
			record->name + strlen(KERNEL_PATH));
	kernel->landmark_address = record->offset;
	kernel->build_id =
		(struct hwp_build_id){ HWP_MIN(record->build_id_size, sizeof(record->build_id)) };
	memcpy(kernel->build_id.bytes, record->build_id, kernel->build_id.size);
}

int hwp_is_running_kernel(struct hwpmu_symbols *symbols)
{
	struct hwp_build_id recorded = symbols->kernel.build_id, running;
	int rc;

	if (symbols->provenance.live)
		return 1;
	if (!recorded.size)
		recorded = hwp_provenance_build_id(symbols, KERNEL_PATH);
	rc = hwp_kernel_build_id(symbols->ctx, &running);
	if (hwp_is_shortage(rc))
		return rc;
	if (recorded.size && running.size)
		return hwp_same_build_id(&recorded, &running);
	return hwp_provenance_is_local(symbols);
}

static uint64_t slide_of(const struct hwp_kernel *kernel, const struct hwp_kernel_marks *marks)
{
	uint64_t now = 0;

	if (strcmp(kernel->landmark, "_text") == 0)
		now = marks->text;
	if (strcmp(kernel->landmark, "_stext") == 0)
		now = marks->stext;
	return now && kernel->landmark_address ? now - kernel->landmark_address : 0;
}

static int read_table(struct hwpmu_symbols *symbols, const char *path)
{
	struct hwp_kernel *kernel = &symbols->kernel;
	struct hwp_kernel_marks marks = { 0 };
	int rc = hwp_kallsyms_read(path, &kernel->functions, &marks);

	kernel->slide = slide_of(kernel, &marks);
	if (hwp_is_shortage(rc) || kernel->functions.list.count)
		return rc;
	return hwp_symbols_note(
		symbols,
		"the kernel has no names: %s shows no addresses; reading them takes "
		"CAP_SYSLOG, or kernel.kptr_restrict 0 and perf_event_paranoid 1",
		path);
}

static int load(struct hwpmu_symbols *symbols)
{
	struct hwp_path path;
	int rc = hwp_provenance_update(symbols);

	if (rc < 0)
		return rc;
	if (symbols->kallsyms)
		return read_table(symbols, symbols->kallsyms);
	rc = hwp_is_running_kernel(symbols);
	if (rc > 0)
		return read_table(symbols, hwp_path(&path, symbols->ctx, "/proc/kallsyms"));
	if (rc < 0)
		return rc;
	return hwp_symbols_note(symbols, "the kernel has no names: the recording is of another "
					 "kernel; give a copy of its /proc/kallsyms as the option "
					 "kallsyms");
}

int hwp_kernel_find(struct hwpmu_symbols *symbols, uint64_t address,
		    const struct hwp_function **out)
{
	struct hwp_kernel *kernel = &symbols->kernel;
	int rc = kernel->loaded ? 0 : load(symbols);

	if (rc < 0)
		return rc;
	kernel->loaded = true;
	*out = hwp_functions_find(&kernel->functions, address + kernel->slide);
	/* Modules don't move together with the kernel. */
	if (*out && kernel->slide && (*out)->owner)
		*out = NULL;
	return 0;
}
