#include "symbol/listing/binary.h"

#include <stdio.h>
#include <string.h>

#include "symbol/resolve/resolver.h"

static struct hwp_named_file name_file(const struct hwp_elf_file *file)
{
	struct hwp_file_version version = hwp_file_version_of(&file->status);

	return (struct hwp_named_file){
		.path = file->path,
		.build_id = file->build_id,
		.stamp = hwp_hash(hwp_hash(version.content + file->status.st_ino) +
				  version.changed_at),
	};
}

static bool is_unproven(const struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	const char *path = module->binary->file.path;

	return path && strcmp(path, module->info.path) != 0 && !hwp_starts_with(path, "/proc/") &&
	       !module->region.build_id.size &&
	       !hwp_provenance_build_id(symbols, module->info.path).size;
}

struct hwp_binary_origin hwp_symbols_origin(const struct hwpmu_symbols *symbols, uint64_t location)
{
	const struct hwp_module *module = hwp_module_of(symbols, location);
	const struct hwp_binary *binary = module->binary;

	if (!binary)
		return (struct hwp_binary_origin){ 0 };
	return (struct hwp_binary_origin){
		.file = name_file(&binary->file),
		.debug_file = name_file(&binary->debug_file),
		.is_vdso = binary->file.is_vdso,
		.is_unproven = is_unproven(symbols, module),
		.flaw = binary->file.path || binary->file.is_vdso ? NULL : binary->flaw,
		.recorded_at = symbols->provenance.written_at,
	};
}

/* Leaves the file zeroed unless it is the same. */
static int inspect_again(const struct hwp_named_file *then, struct hwp_elf_file *file)
{
	int rc = then->path ? hwp_elf_inspect(then->path, file) : -ESTALE;

	if (rc == 0 && (then->build_id.size ? hwp_same_build_id(&then->build_id, &file->build_id)
					    : then->stamp == name_file(file).stamp))
		return 0;
	hwp_elf_file_free(file);
	return hwp_is_shortage(rc) ? rc : -ESTALE;
}

static int find_files(struct hwp_binary *binary, const struct hwp_binary_origin *origin)
{
	int rc = origin->is_vdso ? hwp_elf_inspect_vdso(&binary->file)
				 : inspect_again(&origin->file, &binary->file);

	binary->searches = 1;
	if (rc < 0 || !origin->debug_file.path)
		return rc;
	rc = inspect_again(&origin->debug_file, &binary->debug_file);
	binary->tried_debug_file = rc == 0;
	return rc == -ESTALE ? 0 : rc;
}

int hwp_reopened_open(struct hwp_reopened *binary, const struct hwp_binary_origin *origin)
{
	struct hwp_module wanted = { .backing = HWP_BACKED_BY_BINARY };
	const struct stat *status;
	int rc;

	*binary = (struct hwp_reopened){ 0 };
	wanted.info.path = origin->file.path ? origin->file.path : "[vdso]";
	wanted.info.kind = origin->is_vdso ? HWPMU_MODULE_VDSO : HWPMU_MODULE_FILE;
	wanted.region.build_id = origin->file.build_id;
	rc = hwp_symbols_create(NULL, NULL, &binary->symbols, NULL);
	if (rc == 0)
		rc = hwp_module_get(binary->symbols, &wanted, &binary->module);
	if (rc == 0)
		rc = find_files(binary->module->binary, origin);
	if (rc < 0)
		return rc;
	status = &binary->module->binary->file.status;
	binary->built.written = hwp_nanoseconds(status->st_mtim);
	binary->built.replaced = hwp_nanoseconds(status->st_ctim);
	/* The binary may be a copy that was made later. */
	if (origin->recorded_at)
		binary->built.written = HWP_MIN(binary->built.written, origin->recorded_at);
	return 0;
}

void hwp_reopened_close(struct hwp_reopened *binary)
{
	hwpmu_symbols_close(binary->symbols);
	*binary = (struct hwp_reopened){ 0 };
}

int hwp_reopened_describe(struct hwp_reopened *binary, uint64_t address, bool lines,
			  const struct hwpmu_symbol **out)
{
	const struct hwp_segment *segment =
		hwp_elf_segment_at(&binary->module->binary->file, address);
	uint64_t offset = segment ? segment->offset + (address - segment->address) : 0;

	*out = NULL;
	if (!segment || !segment->executable || offset > HWP_OFFSET_MASK)
		return 0;
	return hwp_describe(binary->symbols, hwp_location(binary->module, offset), lines, out);
}

int hwp_reopened_proof(const struct hwp_reopened *binary, const struct hwpmu_symbol *symbol,
		       struct hwp_build_proof *out)
{
	struct hwp_dwarf *dwarf = binary->module->binary->dwarf;
	struct hwp_source_frame frames[HWP_MAX_INLINED];
	int count = dwarf ? hwp_dwarf_frames(dwarf, symbol->address, symbol->start, frames) : 0;

	*out = binary->built;
	out->dwarf = count > 0 ? dwarf : NULL;
	out->address = symbol->address;
	out->function = symbol->start;
	for (size_t i = 0; count > 0 && frames[count - 1].md5 && i < sizeof(out->md5) / 2; i++)
		snprintf(out->md5 + 2 * i, 3, "%02x", frames[count - 1].md5[i]);
	return HWP_MIN(count, 0);
}
