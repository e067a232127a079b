/* A flame graph with its measures, for the notebook, which fits it into a page. */
#ifndef HWP_PROFILE_EXPORT_FLAME_H
#define HWP_PROFILE_EXPORT_FLAME_H

#include <hwpmu/profile.h>

/* In pixels, but for the depth. The trunk is the frames that nearly all stacks start with. */
struct hwp_flame_shape {
	uint32_t width;
	uint32_t height;
	uint32_t trunk_depth;
	uint32_t trunk_top;
};

/* As hwpmu_profile_export() of an SVG, which `opts` must ask for. */
int hwp_flame_graph(struct hwpmu_profile *profile, const struct hwpmu_export_opts *opts,
		    struct hwp_flame_shape *shape, char **out, struct hwpmu_error *err);

/* The same for hwpmu_diff_export(). */
int hwp_diff_flame_graph(struct hwpmu_profile *before, struct hwpmu_profile *after,
			 const struct hwpmu_export_opts *opts, struct hwp_flame_shape *shape,
			 char **out, struct hwpmu_error *err);

#endif
