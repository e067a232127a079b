#include "symbol/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/text.h"
#include "os/sys.h"

#define MAX_SEGMENTS 4096

static int begin(const struct hwp_elf_file *file, struct hwp_open_elf *out, struct stat *status)
{
	int rc;

	*out = (struct hwp_open_elf){ .fd = -1 };
	*status = file->status;
	elf_version(EV_CURRENT);
	if (file->image) {
		out->elf = elf_memory(file->image, file->image_size);
	} else {
		/* Opening a device could have effects, and a recording may name any path. */
		rc = hwp_sys_stat(file->path, status);
		if (rc < 0 || !S_ISREG(status->st_mode))
			return rc < 0 ? rc : -ENOEXEC;
		out->fd = hwp_sys_open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
		rc = out->fd < 0 ? out->fd : hwp_sys_fstat(out->fd, status);
		if (rc < 0)
			return rc;
		/* A mapped file that is truncated would kill the host by SIGBUS. */
		out->elf = elf_begin(out->fd, ELF_C_READ, NULL);
	}
	return out->elf && elf_kind(out->elf) == ELF_K_ELF ? 0 : -ENOEXEC;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

int hwp_elf_open(const struct hwp_elf_file *file, struct hwp_open_elf *out)
{
	struct stat status;
	int rc = begin(file, out, &status);

	if (rc == 0 && !is_unchanged(&status, &file->status))
		rc = -ESTALE;
	if (rc < 0)
		hwp_elf_close(out);
	return rc;
}

void hwp_elf_detach(struct hwp_open_elf *open)
{
	if (open->elf && open->fd >= 0)
		elf_cntl(open->elf, ELF_C_FDDONE);
	hwp_sys_close(open->fd);
	open->fd = -1;
}

void hwp_elf_close(struct hwp_open_elf *open)
{
	hwp_elf_detach(open);
	elf_end(open->elf);
	open->elf = NULL;
	for (size_t i = 0; i < open->unpacked.count; i++)
		hwp_free(open->unpacked.items[i]);
	HWP_ARRAY_FREE(&open->unpacked);
}

static bool has_section(Elf *elf, const char *name)
{
	GElf_Shdr header;

	return hwp_elf_section(elf, name, &header) != NULL;
}

/* A debug file keeps the headers of the code, but not its bytes, nor always its offsets. */
static bool has_code(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_type == SHT_NOBITS)
			return false;
	return true;
}

static int read_segments(Elf *elf, struct hwp_elf_file *file)
{
	size_t count;

	if (elf_getphdrnum(elf, &count) != 0 || count > MAX_SEGMENTS)
		return -ENOEXEC;
	for (int i = 0; i < (int)count; i++) {
		struct hwp_segment segment;
		GElf_Phdr header;

		if (!gelf_getphdr(elf, i, &header))
			return -ENOEXEC;
		segment = (struct hwp_segment){ header.p_vaddr, header.p_offset, header.p_filesz,
						(header.p_flags & PF_X) != 0 };
		if (header.p_type == PT_LOAD && !HWP_PUSH(&file->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

static int read_summary(Elf *elf, struct hwp_elf_file *file)
{
	const void *id;
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header))
		return -ENOEXEC;
	if (id_size > 0) {
		file->build_id.size =
			(uint32_t)HWP_MIN((size_t)id_size, sizeof(file->build_id.bytes));
		memcpy(file->build_id.bytes, id, file->build_id.size);
	}
	file->machine = header.e_machine;
	file->has_code = has_code(elf);
	file->has_symtab = has_section(elf, ".symtab");
	file->has_dwarf = has_section(elf, ".debug_info") || has_section(elf, ".zdebug_info");
	file->has_debug_frame =
		has_section(elf, ".debug_frame") || has_section(elf, ".zdebug_frame");
	file->debug_link = link ? hwp_strdup(link) : NULL;
	return link && !file->debug_link ? -ENOMEM : read_segments(elf, file);
}

static int inspect(void *user)
{
	struct hwp_elf_file *file = user;
	struct hwp_open_elf open;
	struct stat status;
	int rc = begin(file, &open, &status);

	file->status = status;
	if (rc == 0)
		rc = read_summary(open.elf, file);
	hwp_elf_close(&open);
	return rc;
}

int hwp_elf_inspect(const char *path, struct hwp_elf_file *file)
{
	*file = (struct hwp_elf_file){ .path = hwp_strdup(path) };
	return file->path ? hwp_elfutils_run(inspect, file) : -ENOMEM;
}

int hwp_elf_inspect_vdso(struct hwp_elf_file *file)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	*file = (struct hwp_elf_file){ 0 };
	if (!header || !header->e_shnum)
		return -ENOENT;
	/* The section headers come last. It is copied because libelf may write to its image. */
	file->image_size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	file->image = hwp_malloc(file->image_size);
	if (!file->image)
		return -ENOMEM;
	memcpy(file->image, header, file->image_size);
	return hwp_elfutils_run(inspect, file);
}

void hwp_elf_file_free(struct hwp_elf_file *file)
{
	hwp_free(file->path);
	hwp_free(file->image);
	hwp_free(file->debug_link);
	HWP_ARRAY_FREE(&file->segments);
	*file = (struct hwp_elf_file){ 0 };
}

#endif
