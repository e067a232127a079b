/* The writers of exports. Each is given a view that it can show, and appends to `out`. */
#ifndef HWP_PROFILE_EXPORT_EXPORT_H
#define HWP_PROFILE_EXPORT_EXPORT_H

#include "profile/report/report.h"

typedef int hwp_export_fn(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
			  struct hwp_text *out, struct hwpmu_error *err);

hwp_export_fn hwp_export_text;
hwp_export_fn hwp_export_pprof;
hwp_export_fn hwp_export_folded;
hwp_export_fn hwp_export_svg;
hwp_export_fn hwp_export_bolt;
hwp_export_fn hwp_export_bolt_no_branches;
hwp_export_fn hwp_export_autofdo;

#endif
