#include "stream/replay/birthplace.h"

#include "core/parse.h"
#include "event/pmu.h"
#include "os/clock.h"
#include "os/kernel_landmark.h"
#include "stream/this_machine.h"

#define MOST_TRIES 64
/* The registers that perf asks for, in order to unwind. */
#define PERFS_X86_64_REGISTERS UINT64_C(0xff0fff)
#define PERFS_ARM64_REGISTERS UINT64_C(0x1ffffffff)
#define ARM64_VECTOR_GRANULE HWP_BIT(46)

void hwp_birthplace_begin(struct hwp_birthplace *search, struct hwpmu_stream *stream)
{
	struct hwp_description *description = &stream->description;
	uint64_t registers = description->origins.items[0]->info.user_regs_mask;

	search->tries_left = MOST_TRIES;
	search->is_of_another_boot =
		stream->written_at < hwp_time_of_day() - hwp_read_clock(CLOCK_BOOTTIME);
	if (registers == PERFS_X86_64_REGISTERS)
		description->machine.arch = "x86_64";
	if ((registers & ~ARM64_VECTOR_GRANULE) == PERFS_ARM64_REGISTERS)
		description->machine.arch = "aarch64";
}

static int describe_pmus(struct hwpmu_stream *stream, struct hwpmu_error *err)
{
	struct hwp_names names;
	struct hwp_path path;
	int rc = hwp_dir_list(hwp_path(&path, stream->ctx, HWP_PMU_FOLDER), &names);

	if (rc < 0)
		return rc == -ENOENT ? 0
				     : hwp_fail_system(err, rc, "can't list this machine's PMUs");
	for (size_t i = 0; rc >= 0 && i < names.count; i++)
		rc = hwp_describe_local_pmu(&stream->description, stream->ctx, names.items[i], err);
	hwp_names_free(&names);
	return rc;
}

static int adopt(struct hwp_birthplace *search, struct hwpmu_stream *stream,
		 struct hwpmu_error *err)
{
	int rc = hwp_describe_this_machine(&stream->description, stream->ctx, err);

	search->tries_left = 0;
	/* That boot may have had another kernel, and other numbers for its PMUs. */
	if (search->is_of_another_boot)
		stream->description.machine.kernel = "";
	else if (rc == 0)
		rc = describe_pmus(stream, err);
	return rc < 0 ? rc : 1;
}

int hwp_birthplace_see(struct hwp_birthplace *search, struct hwpmu_stream *stream,
		       const struct hwpmu_record *record, struct hwpmu_error *err)
{
	bool is_kernel = hwp_starts_with(record->name, "[kernel.kallsyms]");
	uint64_t landmark;
	const char *name;
	struct stat status;

	if (!search->tries_left || record->kind != HWPMU_RECORD_MAP ||
	    !(is_kernel || record->inode))
		return 0;
	search->tries_left--;
	if (!is_kernel)
		return hwp_sys_stat(record->name, &status) == 0 && status.st_ino == record->inode
			       ? adopt(search, stream, err)
			       : 0;
	if (hwp_kernel_landmark(stream->ctx, &landmark, &name) < 0)
		return hwp_fail_memory(err);
	search->is_of_another_boot |= landmark && record->offset && landmark != record->offset;
	return 0;
}
