/* Drawing a tree as a flame graph. A painter gives its colours and its words, in XML. */
#ifndef HWP_PROFILE_EXPORT_SVG_H
#define HWP_PROFILE_EXPORT_SVG_H

#include "profile/export/flame.h"
#include "profile/report/tree.h"

struct hwp_flame_painter {
	const void *subject; /* the first argument of each call */
	const char *title; /* plain text */
	const char *widths; /* a sentence on what they are; by default, of the tree's unit */
	unsigned source_lines;
	void (*write_source)(const void *subject, unsigned line, struct hwp_text *out);
	void (*write_colour)(const void *subject, uint32_t node, struct hwp_text *out);
	void (*write_figures)(const void *subject, uint32_t node, struct hwp_text *out);
	/* Gives the words of each entry of the legend in turn; NULL past the last. */
	const char *(*write_key)(const void *subject, unsigned index, struct hwp_text *colour);
};

/* Whether a frame is wide enough to be in the graph. */
bool hwp_flame_shows(const struct hwp_tree *tree, const struct hwp_node *node);

struct hwp_flame_shape hwp_flame_draw(const struct hwp_tree *tree,
				      const struct hwp_flame_painter *painter,
				      struct hwp_text *out);

#endif
