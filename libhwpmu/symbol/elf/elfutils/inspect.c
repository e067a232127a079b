/* A first look at a file. */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/text.h"

#define MAX_SEGMENTS 4096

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
						(header.p_flags & PF_X) != 0, header.p_memsz };
		if (header.p_type == PT_LOAD && !HWP_PUSH(&file->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

static int read_summary(Elf *elf, struct hwp_elf_file *file)
{
	const void *id;
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	GElf_Word checksum = 0;
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
	GElf_Ehdr header;
	GElf_Shdr symbols;

	if (!gelf_getehdr(elf, &header))
		return -ENOEXEC;
	if (id_size > 0) {
		file->build_id.size =
			(uint32_t)HWP_MIN((size_t)id_size, sizeof(file->build_id.bytes));
		memcpy(file->build_id.bytes, id, file->build_id.size);
	}
	file->machine = header.e_machine;
	file->has_code = has_code(elf);
	file->is_program =
		header.e_type == ET_EXEC || (hwp_elf_dynamic_value(elf, DT_FLAGS_1) & DF_1_PIE);
	file->is_go = hwp_elf_is_go(elf);
	file->has_symtab = hwp_elf_section(elf, ".symtab", &symbols) != NULL;
	if (file->has_symtab || hwp_elf_section(elf, ".dynsym", &symbols))
		file->symbol_bytes = symbols.sh_size;
	file->has_mini_debug = has_section(elf, ".gnu_debugdata");
	file->has_dwarf = has_section(elf, ".debug_info") || has_section(elf, ".zdebug_info");
	file->has_debug_frame =
		has_section(elf, ".debug_frame") || has_section(elf, ".zdebug_frame");
	file->debug_checksum = checksum;
	file->debug_link = link ? hwp_strdup(link) : NULL;
	return link && !file->debug_link ? -ENOMEM : read_segments(elf, file);
}

static int inspect(void *user)
{
	struct hwp_elf_file *file = user;
	struct hwp_open_elf open;
	int rc = hwp_elf_open_first(file, &open);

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

int hwp_elf_inspect_image(char *image, size_t size, uint64_t bias, struct hwp_elf_file *file)
{
	*file = (struct hwp_elf_file){ .image = image, .image_size = size, .image_bias = bias };
	return hwp_elfutils_run(inspect, file);
}

int hwp_elf_inspect_vdso(struct hwp_elf_file *file)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	*file = (struct hwp_elf_file){ .is_vdso = true };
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

#endif
