/*
 * Everything that goes through elfutils. Only libelf and libdw proper are used, never libdwfl, so
 * nothing can reach debuginfod. No descriptor stays open after a call.
 *
 * Calls give a negative errno: -ENOEXEC for a file that is not sound ELF, and -ESTALE for one that
 * changed since it was first looked at.
 */
#ifndef HWP_SYMBOL_ELF_FILE_H
#define HWP_SYMBOL_ELF_FILE_H

#include <sys/stat.h>

#include "symbol/functions.h"
#include "symbol/locate.h"
#include "symbol/spaces.h"

/* What a first look at a file tells. A zeroed one stands for no file. */
struct hwp_elf_file {
	char *path;
	char *image; /* in place of a path: a copy of the vDSO */
	size_t image_size;
	struct stat status;
	struct hwp_build_id build_id;
	uint32_t machine;
	bool has_code, has_symtab, has_dwarf, has_debug_frame;
	char *debug_link; /* the name of its debug file, or NULL */
	HWP_ARRAY(struct hwp_segment) segments;
};

/* Free `file` after a failure too. */
int hwp_elf_inspect(const char *path, struct hwp_elf_file *file);
int hwp_elf_inspect_vdso(struct hwp_elf_file *file);
void hwp_elf_file_free(struct hwp_elf_file *file);

/* Adds the file's functions, and those for the stubs of its PLT. */
int hwp_elf_read_functions(const struct hwp_elf_file *file, struct hwp_functions *functions);

/* Debug information. */
struct hwp_dwarf;

int hwp_dwarf_open(const struct hwp_elf_file *file, struct hwp_dwarf **out);
void hwp_dwarf_close(struct hwp_dwarf *dwarf);

/* The name of the file with the parts that it shares with others, or NULL; and that file's id. */
const char *hwp_dwarf_shared_file(struct hwp_dwarf *dwarf, struct hwp_build_id *id);
/* Takes over that file. Without it, no frames are given. */
void hwp_dwarf_set_shared(struct hwp_dwarf *dwarf, struct hwp_dwarf *shared);

/* The texts last as long as the debug information. */
struct hwp_source_frame {
	const char *name; /* as the linker has it, where DWARF says; may be NULL */
	const char *folder, *file; /* `folder` is NULL unless `file` is relative to it */
	uint32_t line;
};

#define HWP_MAX_INLINED 128

/*
 * Gives the real function and what is inlined in it there, outermost first, in texts that `dwarf`
 * owns. Returns how many, or -ENOMEM, after which `dwarf` is good only for closing.
 */
int hwp_dwarf_frames(struct hwp_dwarf *dwarf, uint64_t address,
		     struct hwp_source_frame out[HWP_MAX_INLINED]);

#endif
