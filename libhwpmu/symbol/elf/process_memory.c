/* A live process's memory, for a binary whose file is out of reach. */
#include <link.h>
#include <string.h>

#include "os/process.h"
#include "symbol/resolve/resolver.h"

#define MAX_IMAGE_BYTES (256 << 20)
#define MAX_SEGMENTS 64

int hwp_memory_open(const struct hwpmu_symbols *symbols, uint32_t pid)
{
	int number = hwp_proc_find(symbols->ctx, pid);
	struct hwp_path path;

	if (number < 0)
		return number;
	return hwp_sys_open(hwp_path(&path, symbols->ctx, "/proc/%d/mem", number), O_RDONLY, 0);
}

bool hwp_memory_read(int memory, void *to, size_t size, uint64_t address)
{
	return hwp_sys_pread(memory, to, size, address) == (ssize_t)size;
}

struct rebuilding {
	const struct hwp_region *region;
	int memory;
	uint64_t inode, bias, size;
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[MAX_SEGMENTS];
};

static bool read_headers(struct rebuilding *binary, uint64_t address)
{
	const ElfW(Ehdr) *header = &binary->header;

	return hwp_memory_read(binary->memory, &binary->header, sizeof(*header), address) &&
	       memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32) &&
	       header->e_phentsize == sizeof(*binary->segments) &&
	       header->e_phnum <= MAX_SEGMENTS &&
	       hwp_memory_read(binary->memory, binary->segments,
			       header->e_phnum * sizeof(*binary->segments),
			       address + header->e_phoff);
}

/* Whether a binary with its headers at that address would have the region where it is. */
static bool lay_out(struct rebuilding *binary, uint64_t address)
{
	const struct hwp_region *region = binary->region;
	bool fits = false;

	binary->size = 0;
	for (size_t i = 0; i < binary->header.e_phnum; i++) {
		const ElfW(Phdr) *segment = &binary->segments[i];
		uint64_t shift = (uint64_t)segment->p_vaddr - segment->p_offset;

		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_offset > MAX_IMAGE_BYTES ||
		    segment->p_filesz > MAX_IMAGE_BYTES - segment->p_offset)
			return false;
		if (!binary->size)
			binary->bias = address - shift;
		binary->size = HWP_MAX(binary->size, segment->p_offset + segment->p_filesz);
		fits |= binary->bias + shift == region->start - region->offset;
	}
	return fits && binary->size >= sizeof(binary->header);
}

/* Stops at the region, with 1 if it belongs to the last binary that fitted. */
static int on_mapping(const struct hwp_mapping *mapping, void *user)
{
	struct rebuilding *binary = user;
	const struct hwp_region *region = binary->region;

	if (mapping->inode && mapping->inode != binary->inode && !mapping->offset &&
	    (region->inode ? mapping->inode == region->inode : !mapping->shared))
		binary->inode =
			read_headers(binary, mapping->start) && lay_out(binary, mapping->start)
				? mapping->inode
				: 0;
	if (mapping->end <= region->start)
		return 0;
	return mapping->start <= region->start && mapping->inode && mapping->inode == binary->inode
		       ? 1
		       : -ENOENT;
}

static int copy_image(struct rebuilding *binary, struct hwp_elf_file *out)
{
	char *image = hwp_calloc(1, (size_t)binary->size);

	if (!image)
		return -ENOMEM;
	for (size_t i = 0; i < binary->header.e_phnum; i++) {
		const ElfW(Phdr) *segment = &binary->segments[i];

		if (segment->p_type == PT_LOAD &&
		    !hwp_memory_read(binary->memory, image + segment->p_offset, segment->p_filesz,
				     binary->bias + segment->p_vaddr)) {
			hwp_free(image);
			return -ENOENT;
		}
	}
	/* The section headers are not loaded. */
	binary->header.e_shoff = binary->header.e_shnum = binary->header.e_shstrndx = 0;
	memcpy(image, &binary->header, sizeof(binary->header));
	return hwp_elf_inspect_image(image, (size_t)binary->size, binary->bias, out);
}

int hwp_memory_inspect(const struct hwpmu_symbols *symbols, uint32_t pid,
		       const struct hwp_region *region, struct hwp_elf_file *out)
{
	struct rebuilding binary = { region, hwp_memory_open(symbols, pid) };
	int rc = binary.memory;

	*out = (struct hwp_elf_file){ 0 };
	if (rc >= 0)
		rc = hwp_process_mappings(symbols->ctx, (int)pid, on_mapping, &binary);
	if (rc == 1)
		rc = copy_image(&binary, out);
	else if (!hwp_is_shortage(rc))
		rc = -ENOENT;
	hwp_sys_close(binary.memory);
	return rc;
}
