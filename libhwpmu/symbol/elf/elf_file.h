/*
 * Everything that goes through elfutils. Only libelf and libdw proper are used, never libdwfl, so
 * nothing can reach debuginfod. No descriptor stays open after a call, except by hwp_elf_hold().
 *
 * Calls give a negative errno: -ENOEXEC for a file that is not sound ELF, -ENOTSUP for a form that
 * this build can't read, and -ESTALE for a file that changed since it was first looked at.
 */
#ifndef HWP_SYMBOL_ELF_ELF_FILE_H
#define HWP_SYMBOL_ELF_ELF_FILE_H

#include <sys/stat.h>
#include <sys/types.h>

#include "os/held.h"
#include "symbol/elf/functions.h"
#include "symbol/elf/go_table.h"
#include "symbol/elf/type.h"
#include "symbol/resolve/locate.h"
#include "symbol/resolve/spaces.h"

/* What a first look at a file tells. A zeroed one stands for no file. */
struct hwp_elf_file {
	char *path;
	bool is_held;
	struct hwp_held held; /* a descriptor that serves in place of the path */
	char *image; /* in place of a path: its bytes */
	size_t image_size;
	uint64_t image_bias; /* what the loader added to the addresses in an image */
	struct stat status;
	struct hwp_build_id build_id;
	uint32_t machine;
	bool is_vdso, is_program, is_go;
	bool has_code, has_symtab, has_dwarf, has_debug_frame, has_mini_debug;
	uint64_t symbol_bytes; /* the size of its table of symbols */
	char *debug_link; /* the name of its debug file, or NULL */
	uint32_t debug_checksum;
	HWP_ARRAY(struct hwp_segment) segments;
};

static inline bool hwp_elf_exists(const struct hwp_elf_file *file)
{
	return file->path || file->image;
}

/* The segment with that address, or NULL. */
static inline const struct hwp_segment *hwp_elf_segment_at(const struct hwp_elf_file *file,
							   uint64_t address)
{
	for (size_t i = 0; i < file->segments.count; i++)
		if (address - file->segments.items[i].address < file->segments.items[i].length)
			return &file->segments.items[i];
	return NULL;
}

/* Free `file` after a failure too. */
int hwp_elf_inspect(const char *path, struct hwp_elf_file *file);
int hwp_elf_inspect_vdso(struct hwp_elf_file *file);
/* Takes over the image. */
int hwp_elf_inspect_image(char *image, size_t size, uint64_t bias, struct hwp_elf_file *file);
/* The file of symbols that MiniDebugInfo packs inside another. */
int hwp_elf_inspect_mini_debug(const struct hwp_elf_file *outer, struct hwp_elf_file *file);
void hwp_elf_file_free(struct hwp_elf_file *file);

/* Keeps the file within reach, whatever becomes of its path. */
int hwp_elf_hold(struct hwp_elf_file *file);
/* A new descriptor of a file that is no image, for the caller to close. */
int hwp_elf_descriptor(const struct hwp_elf_file *file);
/* 0 if it can still be read as it was. */
int hwp_elf_check(const struct hwp_elf_file *file);
/* Returns how many bytes there were. */
ssize_t hwp_elf_read_bytes(const struct hwp_elf_file *file, void *to, size_t size, uint64_t offset);
/* As .gnu_debuglink has it. */
int hwp_elf_checksum(const struct hwp_elf_file *file, uint32_t *out);

/* Adds the file's functions, and those for the stubs of its PLT. */
int hwp_elf_read_functions(const struct hwp_elf_file *file, struct hwp_functions *functions);

/* Adds the symbols of its global and static variables, which make the same kind of table. */
int hwp_elf_read_variables(const struct hwp_elf_file *file, struct hwp_functions *variables);

/* The table borrows `*bytes`, which are the caller's to free, after a failure too. */
int hwp_elf_read_go_table(const struct hwp_elf_file *file, struct hwp_go_table *table,
			  uint8_t **bytes);

/* Debug information. */
struct hwp_dwarf;

int hwp_dwarf_open(const struct hwp_elf_file *file, struct hwp_dwarf **out);
void hwp_dwarf_close(struct hwp_dwarf *dwarf);

/* The name of the file with the parts that it shares with others, or NULL; and that file's id. */
const char *hwp_dwarf_shared_file(struct hwp_dwarf *dwarf, struct hwp_build_id *id);
/* Takes over that file. Without it, only lines are given. */
void hwp_dwarf_set_shared(struct hwp_dwarf *dwarf, struct hwp_dwarf *shared);

/* After -ENOMEM from any call below, `dwarf` is good only for closing. It owns their texts. */

/* Split DWARF leaves most of a unit in a file of its own, or in a package of such files. */
struct hwp_split_unit {
	const char *folder, *name; /* where the compiler put it; `folder` may be NULL */
	struct hwp_dwarf_unit *unit;
};

/* 1 if the unit at an address is split, and was not asked about before; else 0. */
int hwp_dwarf_find_split(struct hwp_dwarf *dwarf, uint64_t address, struct hwp_split_unit *out);
/* The same for the next such unit of all; 0 once there is none left. */
int hwp_dwarf_next_split(struct hwp_dwarf *dwarf, struct hwp_split_unit *out);
/* 1 if the file had that unit, else 0. A package is kept, and serves later units unasked. */
int hwp_dwarf_join_split(struct hwp_dwarf *dwarf, const struct hwp_split_unit *split,
			 const struct hwp_elf_file *file);

struct hwp_source_frame {
	const char *name; /* as the linker has it, where DWARF says; may be NULL */
	const char *path[3]; /* the source file's, in parts; those not needed are NULL */
	const uint8_t *md5; /* of that file's text: 16 bytes, or NULL */
	uint32_t line;
};

#define HWP_MAX_INLINED 128

/*
 * Gives the real function and what is inlined in it there, outermost first, and returns how many.
 * `start` is where the symbol at that address starts, or 0.
 */
int hwp_dwarf_frames(struct hwp_dwarf *dwarf, uint64_t address, uint64_t start,
		     struct hwp_source_frame out[HWP_MAX_INLINED]);

struct hwp_source_marks {
	struct hwp_source_mark {
		uint32_t line, column; /* from 1; the column counts bytes, and is 0 if unknown */
		const char *name; /* that is declared there; NULL for code */
	} * items;
	size_t count, capacity;
};

/* For the source file of that address: the names of its function, and then all code of its unit. */
int hwp_dwarf_marks(struct hwp_dwarf *dwarf, uint64_t address, uint64_t start,
		    struct hwp_source_marks *out);

/*
 * The type of the variable that a symbol stands for, which `pool` then owns. Give the same pool
 * each time. Split units count only if they were joined before the first call.
 */
int hwp_dwarf_type_at(struct hwp_dwarf *dwarf, uint64_t address, uint64_t size,
		      struct hwp_pool *pool, const struct hwp_type **out);

/* Whether some of what was asked for so far could not be read. */
bool hwp_dwarf_is_damaged(const struct hwp_dwarf *dwarf);

#endif
