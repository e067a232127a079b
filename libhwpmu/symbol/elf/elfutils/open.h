/* What the users of elfutils share. */
#ifndef HWP_SYMBOL_ELF_ELFUTILS_OPEN_H
#define HWP_SYMBOL_ELF_ELFUTILS_OPEN_H

#include "symbol/elf/elf_file.h"

#if HWP_HAVE_ELFUTILS

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <gelf.h>

/*
 * Every use of elfutils that may allocate goes through this, unnested. It returns what `work` does,
 * or -ENOMEM; the handles that `work` used are then good only for closing.
 */
int hwp_elfutils_run(int (*work)(void *), void *user);
void hwp_elfutils_guard_dwarf(Dwarf *dwarf);

struct hwp_open_elf {
	Elf *elf;
	int fd;
	HWP_ARRAY(void *) unpacked; /* sections that libelf could not decompress */
};

/* Sets the file's `status`. Close `out` after a failure too. */
int hwp_elf_open_first(struct hwp_elf_file *file, struct hwp_open_elf *out);
/* Opens a file that was inspected. Sections are read when they are first asked for. */
int hwp_elf_open(const struct hwp_elf_file *file, struct hwp_open_elf *out);

/* Closes the descriptor; what was read stays. */
void hwp_elf_detach(struct hwp_open_elf *open);
void hwp_elf_close(struct hwp_open_elf *open);

/* The section of that name and its header, or NULL. */
Elf_Scn *hwp_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

struct hwp_elf_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

/*
 * Reads a section and decompresses it; ".debug_x" also finds ".zdebug_x". Ask once for each, before
 * detaching. The bytes last until the file is closed, and a missing section has none. Gives
 * -ENOEXEC for a damaged one, and -ENOTSUP for a compression that this build lacks.
 */
int hwp_elf_read_section(struct hwp_open_elf *open, const char *name, struct hwp_elf_section *out);

static inline bool hwp_elf_is_big_endian(Elf *elf)
{
	const char *identity = elf_getident(elf, NULL);

	return identity && identity[EI_DATA] == ELFDATA2MSB;
}

/* These need no section headers. The data stop at the end of their segment, and may be NULL. */
Elf_Data *hwp_elf_data_at(Elf *elf, const struct hwp_elf_file *file, uint64_t address,
			  uint64_t size, Elf_Type type);
/* 0 if there is none. */
uint64_t hwp_elf_dynamic_value(Elf *elf, int64_t tag);
/* False when out of memory. */
bool hwp_elf_add_exports(Elf *elf, const struct hwp_elf_file *file,
			 struct hwp_functions *functions);
bool hwp_elf_is_go(Elf *elf);

/* Its name is NULL unless the symbol may be that of a function. */
struct hwp_function hwp_elf_function_of(const GElf_Sym *symbol, const char *name, uint32_t machine);

/* Names code that has no symbol of its own; false when out of memory. */
bool hwp_elf_add_plt(Elf *elf, uint32_t machine, struct hwp_functions *functions);
bool hwp_elf_add_jump_targets(Elf *elf, uint32_t machine, struct hwp_functions *functions);

/* Whether a section, which libelf indexes by int, has an entry `index`. */
static inline bool hwp_elf_in_table(int index, const GElf_Shdr *header)
{
	return index < INT32_MAX && header->sh_entsize &&
	       (uint64_t)index < header->sh_size / header->sh_entsize;
}

#endif
#endif
