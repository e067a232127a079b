/* The formats of export. Each is described in the file that writes it, and has a row here. */
#ifndef HWP_PROFILE_EXPORT_FORMATS_H
#define HWP_PROFILE_EXPORT_FORMATS_H

#include "profile/report/report.h"

struct hwp_format {
	struct hwpmu_format_info info;
	enum hwp_detail detail;
	bool shows_unsampled; /* so it has something to write without any sample */
	/* Appends to `out`. The view is never empty. */
	int (*write)(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
		     struct hwp_text *out, struct hwpmu_error *err);
};

/* clang-format off */
#define HWP_FORMATS(ROW) \
	ROW(hwp_format_svg) \
	ROW(hwp_format_pprof) \
	ROW(hwp_format_folded) \
	ROW(hwp_format_text) \
	ROW(hwp_format_bolt) \
	ROW(hwp_format_bolt_no_branches) \
	ROW(hwp_format_autofdo)
/* clang-format on */

#define HWP_DECLARE_FORMAT(name) extern const struct hwp_format name;
HWP_FORMATS(HWP_DECLARE_FORMAT)

#endif
