/* The stacks of two profiles in one tree, and the exports that show it. */
#ifndef HWP_PROFILE_DIFF_STACKS_H
#define HWP_PROFILE_DIFF_STACKS_H

#include "profile/diff/diff.h"
#include "profile/export/flame.h"
#include "profile/report/tree.h"

struct hwp_node_change {
	double own[HWP_SIDES];
	struct hwp_amount totals[HWP_SIDES];
};

struct hwp_stack_diff {
	struct hwp_pair pair;
	/* A node's own weight is the larger of its two, so that what is gone can still be seen. */
	struct hwp_tree tree;
	HWP_ARRAY(struct hwp_node_change) changes; /* by node */
	struct hwp_noise noise;
};

/* Takes a zeroed one. Close it after a failure too. */
int hwp_stack_diff_open(struct hwp_stack_diff *diff, struct hwpmu_profile *before,
			struct hwpmu_profile *after, const struct hwpmu_export_opts *opts,
			struct hwpmu_error *err);
void hwp_stack_diff_close(struct hwp_stack_diff *diff);

struct hwp_flame_shape hwp_stack_diff_draw(const struct hwp_stack_diff *diff, const char *title,
					   struct hwp_text *out);

#endif
