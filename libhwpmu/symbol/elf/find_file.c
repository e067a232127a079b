/* Where a binary may be, and which of those files may be trusted. */
#include <stdio.h>
#include <string.h>

#include "os/process_view.h"
#include "symbol/resolve/resolver.h"

#define NOT_ELF "the file found is not sound ELF"

/* What a candidate must show, if there is no build id to compare. */
enum proof {
	PROOF_NONE,
	PROOF_INODE,
	PROOF_IMPOSSIBLE,
};

struct search {
	struct hwpmu_symbols *symbols;
	const struct hwp_module *module;
	struct hwp_region region; /* with the build id, wherever that came from */
	enum proof proof; /* for the file at the path that was mapped */
	enum hwp_file_route route;
	bool overwritten;
	struct hwp_elf_file *out;
	int rc; /* 1 once it is found */
	const char *flaw; /* of the first candidate that was refused */
};

void hwp_build_id_path(const struct hwp_build_id *id, char out[HWP_ID_PATH_BYTES])
{
	uint32_t size = id->size;

	/* Old recordings pad 8- and 16-byte ids to 20. */
	if (size == sizeof(id->bytes) && memcmp(id->bytes + 16, (uint8_t[4]){ 0 }, 4) == 0)
		size = memcmp(id->bytes + 8, (uint8_t[8]){ 0 }, 8) == 0 ? 8 : 16;
	out += sprintf(out, ".build-id/");
	for (uint32_t i = 0; i < size; i++)
		out += sprintf(out, i ? "%02x" : "%02x/", id->bytes[i]);
}

static const char *flaw_of(struct search *search, enum proof proof)
{
	const struct hwp_elf_file *file = search->out;

	if (!file->segments.count)
		return NOT_ELF;
	if (!file->has_code)
		return "only its debug file was found";
	/* perf lists the build ids that the files have when it ends. */
	if (proof == PROOF_INODE && !search->module->region.build_id.size &&
	    file->status.st_ino == search->region.inode &&
	    hwp_was_written_while_recorded(search->symbols, &search->region, &file->status))
		return "the file was changed during the recording";
	if (search->region.build_id.size)
		return hwp_same_build_id(&search->region.build_id, &file->build_id)
			       ? NULL
			       : "the file found has another build id";
	if (proof == PROOF_IMPOSSIBLE)
		return "it has no recorded build id to check a file by";
	if (proof == PROOF_NONE)
		return NULL;
	if (search->region.inode && file->status.st_ino != search->region.inode)
		return "the file there now is not the one that was mapped";
	if (!hwp_was_overwritten(search->symbols, &search->region, &file->status, search->route))
		return NULL;
	search->overwritten = true;
	return "the file was changed after it was mapped";
}

static void judge(struct search *search, int inspected, enum proof proof)
{
	const char *flaw = NULL;

	if (inspected == 0)
		flaw = flaw_of(search, proof);
	else if (inspected == -ENOEXEC)
		flaw = NOT_ELF;
	else if (inspected == -EACCES)
		flaw = "it may not be read";
	if (inspected == 0 && !flaw) {
		search->rc = 1;
		return;
	}
	if (hwp_is_shortage(inspected))
		search->rc = inspected;
	/* Most of a process's other files have nothing to do with this one. */
	if (!search->flaw && search->route == HWP_ROUTE_NAME)
		search->flaw = flaw;
	hwp_elf_file_free(search->out);
}

/* A file in the search path is taken on trust, unless it is there by being the mapped path. */
static enum proof proof_for_copy(struct search *search)
{
	const struct stat *copy = &search->out->status;
	struct stat original;
	int rc;

	if (search->proof != PROOF_INODE || search->region.build_id.size)
		return PROOF_NONE;
	rc = hwp_sys_stat(search->module->info.path, &original);
	return hwp_is_shortage(rc) || (rc == 0 && hwp_same_file(&original, copy)) ? PROOF_INODE
										  : PROOF_NONE;
}

static void try_copy(struct search *search, const char *path)
{
	int rc;

	if (search->rc)
		return;
	rc = hwp_elf_inspect(path, search->out);
	judge(search, rc, rc == 0 ? proof_for_copy(search) : PROOF_NONE);
}

/* As perf's and gdb's stores by id, as a copy of the machine's root, and as a flat folder. */
static void try_folder(struct search *search, const char *folder)
{
	const struct hwpmu_module *info = &search->module->info;
	char id_path[HWP_ID_PATH_BYTES];
	struct hwp_path path;

	if (search->region.build_id.size) {
		hwp_build_id_path(&search->region.build_id, id_path);
		try_copy(search, hwp_path(&path, NULL, "%s/%s/%s", folder, id_path,
					  info->kind == HWPMU_MODULE_VDSO ? "vdso" : "elf"));
		try_copy(search, hwp_path(&path, NULL, "%s/%s", folder, id_path));
	}
	if (info->path[0] == '/')
		try_copy(search, hwp_path(&path, NULL, "%s%.*s", folder,
					  hwp_length_without_deleted(info->path), info->path));
	try_copy(search, hwp_path(&path, NULL, "%s/%.*s", folder,
				  hwp_length_without_deleted(info->name), info->name));
}

static int try_route(const char *path, enum hwp_file_route route, void *user)
{
	struct search *search = user;

	search->route = route;
	judge(search, hwp_elf_inspect(path, search->out),
	      route == HWP_ROUTE_NAME || search->region.inode ? search->proof : PROOF_IMPOSSIBLE);
	return search->rc;
}

static void try_own_vdso(struct search *search)
{
	/* A 32-bit process has another vDSO than a 64-bit one. */
	bool same_width =
		(search->region.start > UINT32_MAX) == (sizeof(void *) > sizeof(uint32_t));
	int is_same = same_width ? hwp_is_running_kernel(search->symbols) : 0;

	if (is_same < 0)
		search->rc = is_same;
	else
		judge(search, hwp_elf_inspect_vdso(search->out),
		      is_same ? PROOF_NONE : PROOF_IMPOSSIBLE);
}

static void try_files(struct search *search)
{
	const struct hwp_module *module = search->module;

	search->route = HWP_ROUTE_NAME;
	for (size_t i = 0; i < search->symbols->folders.count; i++)
		try_folder(search, search->symbols->folders.items[i]);
	if (!search->rc && module->info.kind == HWPMU_MODULE_VDSO)
		try_own_vdso(search);
	else if (!search->rc && module->info.path[0] == '/')
		search->rc =
			hwp_each_route(search->symbols, module->pid, &search->region,
				       module->info.path, HWP_ROUTE_PROCESS, try_route, search);
}

/* The memory has the exports, the rules for unwinding, and a build id to look for files by. */
static void try_memory(struct search *search)
{
	struct hwp_region *region = &search->region;
	uint32_t pid = search->module->pid;
	struct hwp_elf_file image;

	/* A file that is written to changes in memory too. */
	if (!region->build_id.size &&
	    (!region->inode || region->overwritten || search->overwritten ||
	     hwp_spaces_replaced(&search->symbols->spaces, pid, region->start, region->born)))
		return;
	search->route = HWP_ROUTE_PROCESS;
	judge(search, hwp_memory_inspect(search->symbols, pid, region, search->out), PROOF_NONE);
	if (search->rc != 1 || region->build_id.size || !search->out->build_id.size)
		return;
	image = *search->out;
	*search->out = (struct hwp_elf_file){ 0 };
	region->build_id = image.build_id;
	search->rc = 0;
	try_files(search);
	if (search->rc) {
		hwp_elf_file_free(&image);
	} else {
		*search->out = image;
		search->rc = 1;
	}
}

/* A killed perf's recording does not name its machine, but the same inode is there by no chance. */
static bool may_be_local(const struct hwpmu_symbols *symbols, const struct hwp_module *module)
{
	const struct hwp_provenance *known = &symbols->provenance;

	return hwp_provenance_is_local(symbols) ||
	       (!known->kernel[0] && known->written_at && module->region.inode);
}

int hwp_find_binary(struct hwpmu_symbols *symbols, const struct hwp_module *module,
		    struct hwp_elf_file *out, const char **flaw)
{
	const char *path = module->info.path;
	bool is_deleted = path[hwp_length_without_deleted(path)];
	struct search search = { symbols, module, module->region, PROOF_IMPOSSIBLE, .out = out };

	*out = (struct hwp_elf_file){ 0 };
	search.region.build_id.size = module->info.build_id_size;
	memcpy(search.region.build_id.bytes, module->info.build_id, module->info.build_id_size);
	if (may_be_local(symbols, module) && (!is_deleted || symbols->provenance.live))
		search.proof = PROOF_INODE;
	try_files(&search);
	if (!search.rc && symbols->provenance.live && path[0] == '/')
		try_memory(&search);
	*flaw = search.flaw ? search.flaw : is_deleted ? "it was deleted" : "it was not found";
	return HWP_MIN(search.rc, 0);
}
