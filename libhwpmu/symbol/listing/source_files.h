/* The text of source lines, but only from files that can be what was compiled. */
#ifndef HWP_SYMBOL_LISTING_SOURCE_FILES_H
#define HWP_SYMBOL_LISTING_SOURCE_FILES_H

#include "core/intern.h"
#include "os/file.h"
#include "symbol/listing/binary.h"

enum hwp_source_state {
	HWP_SOURCE_FILE_SHOWN,
	HWP_SOURCE_FILE_STAND_IN, /* one from the user's folders is shown, on their word */
	HWP_SOURCE_FILE_MISSING,
	HWP_SOURCE_FILE_CHANGED, /* by its times */
	HWP_SOURCE_FILE_DIFFERENT, /* by its checksum */
	HWP_SOURCE_FILE_SHIFTED, /* its code is not where the compiler saw it */
	HWP_SOURCE_FILE_UNCHECKABLE, /* there is no binary to compare it with */
	HWP_SOURCE_FILE_STATES,
};

/* A zeroed one is empty. */
struct hwp_source_files {
	struct hwp_names folders;
	struct hwp_intern paths;
	HWP_ARRAY(struct hwp_source_file *) files; /* by their ids in `paths` */
};

/* `folders` are split by colons, and may be NULL. Close it after a failure too. */
int hwp_source_files_open(struct hwp_source_files *sources, const char *folders,
			  struct hwpmu_error *err);
void hwp_source_files_close(struct hwp_source_files *sources);

/*
 * The line without the space around it, which `sources` owns; empty if it can't be shown. 1 if this
 * line shows that the file has changed, so that earlier ones must be asked for again; else 0.
 */
int hwp_source_files_line(struct hwp_source_files *sources, const char *path, uint32_t line,
			  const struct hwp_build_proof *built, const char **out);

/* Appends a line for each reason why some files are not shown, or are not sure. */
void hwp_source_files_explain(const struct hwp_source_files *sources, struct hwp_text *out);

#endif
