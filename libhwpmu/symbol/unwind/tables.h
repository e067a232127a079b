/* The unwind tables and the code of one binary. Each table is read when the others fall short. */
#ifndef HWP_SYMBOL_UNWIND_TABLES_H
#define HWP_SYMBOL_UNWIND_TABLES_H

#include "symbol/resolve/resolver.h"
#include "symbol/unwind/cfi.h"
#include "symbol/unwind/go_frames.h"

enum hwp_frames_source {
	HWP_FRAMES_EH,
	HWP_FRAMES_EH_BEFORE_BOLT,
	HWP_FRAMES_DEBUG,
	HWP_FRAMES_DEBUG_FILE,
	HWP_FRAMES_SOURCES,
};

/* What is read of a file, with the handles that own the bytes. */
struct hwp_frame_sections {
	struct hwp_cfi_section header, frames[HWP_FRAMES_SOURCES];
	struct hwp_go_frames go;
	uint64_t entry_point;
	struct hwp_open_elf *files[HWP_FRAMES_SOURCES];
};

/* sections.c. HWP_FRAMES_EH brings all that a running program has. */
int hwp_frame_sections_read(const struct hwp_elf_file *file, enum hwp_frames_source source,
			    struct hwp_frame_sections *sections);
void hwp_frame_sections_free(struct hwp_frame_sections *sections);
/* Gives how many bytes there are, or a negative errno. */
int hwp_read_file_bytes(const struct hwp_elf_file *file, uint64_t offset, void *out, size_t size);

struct hwp_frame_tables {
	struct hwp_frame_sections sections;
	struct hwp_cfi_header header;
	struct hwp_frame_index {
		struct hwp_indexed_entry *items;
		size_t count, capacity;
		bool is_read, is_built;
	} indexes[HWP_FRAMES_SOURCES];
};

/* A location, as its binary knows it. */
struct hwp_place {
	struct hwp_module *module;
	struct hwp_frame_tables *tables;
	uint64_t address;
};

/* These give 1, 0 if there is none, or a shortage. */
int hwp_find_place(struct hwpmu_symbols *symbols, uint64_t location, struct hwp_place *out);
int hwp_find_cfi_entry(struct hwpmu_symbols *symbols, const struct hwp_place *place,
		       struct hwp_cfi_entry *out);
int hwp_find_cfi_row(struct hwpmu_symbols *symbols, const struct hwp_place *place,
		     struct hwp_cfi_entry *entry, struct hwp_cfi_row *row);

/* The location of the code at an address of a binary, or 0 if there is no code. */
uint64_t hwp_code_location(const struct hwp_module *module, uint64_t address);

#endif
