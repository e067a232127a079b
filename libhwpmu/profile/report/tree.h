/* Stacks merged by name from the outside in: what flame graphs and folded stacks show. */
#ifndef HWP_PROFILE_REPORT_TREE_H
#define HWP_PROFILE_REPORT_TREE_H

#include "profile/report/report.h"

enum hwp_node_kind {
	HWP_NODE_ROOT,
	HWP_NODE_REGION,
	HWP_NODE_FUNCTION,
	HWP_NODE_INLINED,
	HWP_NODE_KERNEL,
	HWP_NODE_GENERATED,
	HWP_NODE_INTERPRETED,
	HWP_NODE_BLOCKED,
	HWP_NODE_QUEUED,
	HWP_NODE_UNKNOWN,
	HWP_NODE_CUT, /* stands in for the callers that a stack lacks */
	HWP_NODE_UNSAMPLED,
};

struct hwp_node {
	const char *name;
	enum hwp_node_kind kind;
	uint32_t parent;
	uint32_t first_child; /* children are in order of name; 0 for none */
	uint32_t next_sibling;
	uint32_t depth;
	uint64_t start; /* the weight to its left */
	uint64_t self;
	uint64_t total;
};

struct hwp_tree {
	struct hwp_intern nodes;
	const char *unit;
	uint64_t unsampled; /* the weight of that node, if there is one */
};

/* `weight` is an hwpmu_profile_weight. Free the tree after a failure too. */
int hwp_tree_build(struct hwp_tree *tree, const struct hwp_view *view, uint32_t weight,
		   struct hwpmu_error *err);
void hwp_tree_free(struct hwp_tree *tree);

/* Links and places nodes that have their parents and weights. False when out of memory. */
bool hwp_tree_arrange(struct hwp_tree *tree);

/* The root is node 0. */
static inline struct hwp_node *hwp_tree_node(const struct hwp_tree *tree, uint32_t id)
{
	return hwp_intern_value(&tree->nodes, id);
}

/* The next node, depth first; 0 after the last. */
uint32_t hwp_tree_next(const struct hwp_tree *tree, uint32_t id);

#endif
