#include "profile/report/tree.h"

#include <stdlib.h>

struct node_key {
	uint32_t parent;
	uint32_t name;
	uint32_t is_region;
};

struct builder {
	struct hwp_tree *tree;
	const struct hwp_report *report;
	uint32_t at;
	uint64_t weight;
};

/* Steps from the present node to its child of that name, and adds the weight to it. */
static bool descend(struct builder *builder, uint32_t name, enum hwp_node_kind kind)
{
	struct node_key key = { builder->at, name, kind == HWP_NODE_REGION };
	uint32_t id = hwp_intern_add(&builder->tree->nodes, &key, sizeof(key));
	struct hwp_node *node;

	if (id == HWP_NO_ID)
		return false;
	node = hwp_tree_node(builder->tree, id);
	if (!node->name) {
		node->name = hwp_report_string(builder->report, name);
		node->kind = kind;
		node->parent = builder->at;
		node->depth = id ? hwp_tree_node(builder->tree, builder->at)->depth + 1 : 0;
	}
	node->total += builder->weight;
	builder->at = id;
	return true;
}

static bool descend_regions(struct builder *builder, uint32_t id)
{
	const struct hwp_report_region *region = &builder->report->regions.items[id];

	return id == HWP_REGION_NONE || (descend_regions(builder, region->parent) &&
					 descend(builder, region->name, HWP_NODE_REGION));
}

static enum hwp_node_kind kind_of(const struct hwp_report_module *module, bool is_inlined)
{
	if (module->kind == HWP_CODE_KERNEL)
		return HWP_NODE_KERNEL;
	if (module->kind == HWP_CODE_GENERATED)
		return HWP_NODE_GENERATED;
	if (module->kind == HWP_CODE_INTERPRETED)
		return HWP_NODE_INTERPRETED;
	return is_inlined ? HWP_NODE_INLINED : HWP_NODE_FUNCTION;
}

static bool descend_site(struct builder *builder, uint32_t site)
{
	const struct hwp_report_module *module = hwp_report_module_of(builder->report, site);
	uint32_t count = builder->report->sites.items[site].frame_count;
	bool ok = true;

	for (uint32_t i = count; ok && i--;) {
		uint32_t name = hwp_report_frame(builder->report, site, i)->function;

		if (name == HWP_STRING_UNKNOWN)
			ok = descend(builder, module->label, HWP_NODE_UNKNOWN);
		else if (name == HWP_STRING_CUT_STACK)
			ok = descend(builder, name, HWP_NODE_CUT);
		else
			ok = descend(builder, name, kind_of(module, i + 1 < count));
	}
	return ok;
}

static bool add_stack(struct builder *builder, const struct hwp_tally_stack *stack)
{
	builder->at = HWP_NO_ID;
	if (!descend(builder, HWP_STRING_EMPTY, HWP_NODE_ROOT) ||
	    !descend_regions(builder, stack->region) ||
	    (stack->is_cut && !descend(builder, HWP_STRING_CUT_STACK, HWP_NODE_CUT)))
		return false;
	for (size_t i = stack->depth; i--;)
		if (!descend_site(builder, stack->sites[i]))
			return false;
	if ((stack->state == HWP_STATE_BLOCKED &&
	     !descend(builder, HWP_STRING_BLOCKED, HWP_NODE_BLOCKED)) ||
	    (stack->state == HWP_STATE_QUEUED &&
	     !descend(builder, HWP_STRING_QUEUED, HWP_NODE_QUEUED)))
		return false;
	hwp_tree_node(builder->tree, builder->at)->self += builder->weight;
	return true;
}

static bool add_unsampled(struct builder *builder)
{
	builder->at = HWP_NO_ID;
	if (!descend(builder, HWP_STRING_EMPTY, HWP_NODE_ROOT) ||
	    !descend(builder, HWP_STRING_NOT_SAMPLED, HWP_NODE_UNSAMPLED))
		return false;
	hwp_tree_node(builder->tree, builder->at)->self += builder->weight;
	return true;
}

static int by_name(const void *a, const void *b)
{
	const struct hwp_node *left = *(const struct hwp_node *const *)a;
	const struct hwp_node *right = *(const struct hwp_node *const *)b;
	int order = strcmp(left->name, right->name);

	return order ? order : (int)left->kind - (int)right->kind;
}

static bool link_children(struct hwp_tree *tree)
{
	uint32_t count = hwp_intern_count(&tree->nodes);
	struct hwp_node **sorted = hwp_calloc(count, sizeof(*sorted));

	if (!sorted)
		return false;
	for (uint32_t id = 1; id < count; id++)
		sorted[id - 1] = hwp_tree_node(tree, id);
	qsort(sorted, count - 1, sizeof(*sorted), by_name);
	for (uint32_t i = count - 1; i--;) {
		struct hwp_node *parent = hwp_tree_node(tree, sorted[i]->parent);

		sorted[i]->next_sibling = parent->first_child;
		parent->first_child = (uint32_t)(sorted[i] - hwp_tree_node(tree, 0));
	}
	hwp_free(sorted);
	return true;
}

/* A parent's id is below its children's, so its own start is known in time. */
static void place_children(struct hwp_tree *tree)
{
	for (uint32_t id = 0; id < hwp_intern_count(&tree->nodes); id++) {
		const struct hwp_node *parent = hwp_tree_node(tree, id);
		uint64_t start = parent->start;

		for (uint32_t next = parent->first_child; next;) {
			struct hwp_node *child = hwp_tree_node(tree, next);

			child->start = start;
			start += child->total;
			next = child->next_sibling;
		}
	}
}

bool hwp_tree_arrange(struct hwp_tree *tree)
{
	if (!link_children(tree))
		return false;
	place_children(tree);
	return true;
}

static uint64_t weight_of(const struct hwp_stack_sums *sums, uint32_t weight)
{
	if (weight == HWPMU_WEIGHT_LATENCY)
		return sums->latency;
	return weight == HWPMU_WEIGHT_EVENTS ? sums->events : sums->samples;
}

static const char *unit_of(const struct hwp_tally *tally, uint32_t weight)
{
	if (weight == HWPMU_WEIGHT_LATENCY)
		return "cycles of latency";
	if (weight == HWPMU_WEIGHT_SAMPLES)
		return "samples";
	return strcmp(tally->summary.unit, "count") == 0 ? "events" : tally->summary.unit;
}

int hwp_tree_build(struct hwp_tree *tree, const struct hwp_view *view, uint32_t weight,
		   struct hwpmu_error *err)
{
	const struct hwp_tally *tally = &view->report->tally;
	struct builder builder = { .tree = tree, .report = view->report };

	if (weight == HWPMU_WEIGHT_DEFAULT)
		weight = tally->periods_vary || !view->sums.samples ? HWPMU_WEIGHT_EVENTS
								    : HWPMU_WEIGHT_SAMPLES;
	tree->nodes = HWP_INTERN_OF(struct hwp_node);
	tree->unit = unit_of(tally, weight);
	for (uint32_t id = 0; id < hwp_intern_count(&tally->stacks); id++) {
		struct hwp_tally_stack stack = hwp_tally_stack(tally, id);

		builder.weight = weight_of(stack.sums, weight);
		if (view->includes[stack.region] && builder.weight && !add_stack(&builder, &stack))
			return hwp_fail_memory(err);
	}
	builder.weight = tree->unsampled = weight_of(&view->unsampled, weight);
	if (builder.weight && !add_unsampled(&builder))
		return hwp_fail_memory(err);
	if (!hwp_intern_count(&tree->nodes) && weight == HWPMU_WEIGHT_LATENCY)
		return hwp_view_fail_no_latency(view, err);
	if (!hwp_intern_count(&tree->nodes) || !hwp_tree_node(tree, 0)->total)
		return hwp_fail_data(err, "the periods of the samples add up to zero");
	return hwp_tree_arrange(tree) ? 0 : hwp_fail_memory(err);
}

void hwp_tree_free(struct hwp_tree *tree)
{
	hwp_intern_clear(&tree->nodes);
}

uint32_t hwp_tree_next(const struct hwp_tree *tree, uint32_t id)
{
	const struct hwp_node *node = hwp_tree_node(tree, id);

	if (node->first_child)
		return node->first_child;
	while (node->depth && !node->next_sibling)
		node = hwp_tree_node(tree, node->parent);
	return node->next_sibling;
}
