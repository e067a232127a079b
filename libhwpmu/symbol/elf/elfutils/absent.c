/* Lets the library link without elfutils. No resolver can be opened then, so none of this runs. */
#include <errno.h>

#include "symbol/elf/elf_file.h"

#if !HWP_HAVE_ELFUTILS

#pragma GCC diagnostic ignored "-Wunused-parameter"

int hwp_elf_inspect(const char *path, struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

int hwp_elf_inspect_vdso(struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

int hwp_elf_inspect_image(char *image, size_t size, uint64_t bias, struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

void hwp_elf_file_free(struct hwp_elf_file *file)
{
}

int hwp_elf_hold(struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

int hwp_elf_descriptor(const struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

int hwp_elf_check(const struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

ssize_t hwp_elf_read_bytes(const struct hwp_elf_file *file, void *to, size_t size, uint64_t offset)
{
	return -ENOTSUP;
}

int hwp_elf_checksum(const struct hwp_elf_file *file, uint32_t *out)
{
	return -ENOTSUP;
}

int hwp_elf_read_functions(const struct hwp_elf_file *file, struct hwp_functions *functions)
{
	return -ENOTSUP;
}

int hwp_elf_read_variables(const struct hwp_elf_file *file, struct hwp_functions *variables)
{
	return -ENOTSUP;
}

int hwp_elf_read_go_table(const struct hwp_elf_file *file, struct hwp_go_table *table,
			  uint8_t **bytes)
{
	return -ENOTSUP;
}

int hwp_dwarf_open(const struct hwp_elf_file *file, struct hwp_dwarf **out)
{
	return -ENOTSUP;
}

void hwp_dwarf_close(struct hwp_dwarf *dwarf)
{
}

const char *hwp_dwarf_shared_file(struct hwp_dwarf *dwarf, struct hwp_build_id *id)
{
	return NULL;
}

void hwp_dwarf_set_shared(struct hwp_dwarf *dwarf, struct hwp_dwarf *shared)
{
}

int hwp_dwarf_find_split(struct hwp_dwarf *dwarf, uint64_t address, struct hwp_split_unit *out)
{
	return -ENOTSUP;
}

int hwp_dwarf_next_split(struct hwp_dwarf *dwarf, struct hwp_split_unit *out)
{
	return -ENOTSUP;
}

int hwp_dwarf_join_split(struct hwp_dwarf *dwarf, const struct hwp_split_unit *split,
			 const struct hwp_elf_file *file)
{
	return -ENOTSUP;
}

int hwp_dwarf_frames(struct hwp_dwarf *dwarf, uint64_t address, uint64_t start,
		     struct hwp_source_frame out[HWP_MAX_INLINED])
{
	return -ENOTSUP;
}

int hwp_dwarf_marks(struct hwp_dwarf *dwarf, uint64_t address, uint64_t start,
		    struct hwp_source_marks *out)
{
	return -ENOTSUP;
}

int hwp_dwarf_type_at(struct hwp_dwarf *dwarf, uint64_t address, uint64_t size,
		      struct hwp_pool *pool, const struct hwp_type **out)
{
	return -ENOTSUP;
}

bool hwp_dwarf_is_damaged(const struct hwp_dwarf *dwarf)
{
	return false;
}

#endif
