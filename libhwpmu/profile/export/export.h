/* The steps of an export, for a caller that wants more of a writer than its bytes. */
#ifndef HWP_PROFILE_EXPORT_EXPORT_H
#define HWP_PROFILE_EXPORT_EXPORT_H

#include "profile/export/formats.h"

struct hwp_export {
	struct hwpmu_export_opts opts;
	const struct hwp_format *format;
	struct hwp_report *report;
	struct hwp_view view;
};

/* Only reads the options, and chooses the format. `path` may be NULL. */
int hwp_export_choose(struct hwp_export *export, const struct hwpmu_export_opts *opts,
		      const char *path, struct hwpmu_error *err);

/* Readies a view that the format can show. `path` may be NULL. Close it after a failure too. */
int hwp_export_open(struct hwp_export *export, struct hwpmu_profile *profile,
		    const struct hwpmu_export_opts *opts, const char *path,
		    struct hwpmu_error *err);
void hwp_export_close(struct hwp_export *export);

/* Frees the text if the thread is cancelled, as it may be while it waits for a pipe's reader. */
int hwp_export_save(const char *path, struct hwp_text *text, struct hwpmu_error *err);

#endif
