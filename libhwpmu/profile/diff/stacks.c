#include "profile/diff/stacks.h"

#include <math.h>

/* The latency that a cycle of it belongs to, on average. */
static double latency_grain(const struct hwp_tally *tally)
{
	double sum = 0, squares = 0;

	for (uint32_t id = 0; id < hwp_intern_count(&tally->latencies); id++) {
		const struct hwp_latency_key *key = hwp_intern_key(&tally->latencies, id);
		const uint64_t *count = hwp_intern_value(&tally->latencies, id);

		sum += (double)*count * (double)key->cycles;
		squares += (double)*count * (double)key->cycles * (double)key->cycles;
	}
	return sum > 0 ? squares / sum : 1;
}

/* Returns the merged node's id; HWP_NO_ID when out of memory. */
static uint32_t find_node(struct hwp_stack_diff *diff, struct hwp_text *key, uint32_t parent,
			  const struct hwp_node *from)
{
	uint32_t id;

	key->length = 0;
	hwp_text_add(key, &parent, sizeof(parent));
	hwp_text_printf(key, "%d%s", from->kind == HWP_NODE_REGION, from->name);
	id = key->failed ? HWP_NO_ID : hwp_intern_add(&diff->tree.nodes, key->data, key->length);
	if (id != diff->changes.count)
		return id;
	*hwp_tree_node(&diff->tree, id) = (struct hwp_node){
		.name = from->name, .kind = from->kind, .parent = parent, .depth = from->depth
	};
	return HWP_PUSH(&diff->changes, (struct hwp_node_change){ 0 }) ? id : HWP_NO_ID;
}

/* A parent's id is below its children's, in both trees. */
static bool merge(struct hwp_stack_diff *diff, int index, const struct hwp_tree *tree,
		  bool by_latency)
{
	const struct hwp_side *side = &diff->pair.sides[index];
	double scale = by_latency ? side->period : 1;
	double grain = side->grain * (by_latency ? latency_grain(&side->report.tally) : 1);
	uint32_t count = hwp_intern_count(&tree->nodes);
	uint32_t *merged = hwp_calloc(count, sizeof(*merged));
	struct hwp_text key = { 0 };
	bool ok = merged;

	for (uint32_t id = 0; ok && id < count; id++) {
		const struct hwp_node *node = hwp_tree_node(tree, id);
		double total = (double)node->total * scale;
		struct hwp_node_change *change;

		merged[id] = find_node(diff, &key, id ? merged[node->parent] : HWP_NO_ID, node);
		ok = merged[id] != HWP_NO_ID;
		if (!ok)
			break;
		change = &diff->changes.items[merged[id]];
		change->own[index] = (double)node->self * scale;
		change->totals[index] = (struct hwp_amount){ total, total * grain };
	}
	hwp_free(merged);
	hwp_text_free(&key);
	return ok;
}

static int add_side(struct hwp_stack_diff *diff, int index, bool by_latency,
		    struct hwpmu_error *err)
{
	const struct hwp_side *side = &diff->pair.sides[index];
	struct hwp_tree tree = { 0 };
	int rc;

	if (!hwp_view_events(&side->view))
		return 0;
	rc = hwp_tree_build(&tree, &side->view,
			    by_latency ? HWPMU_WEIGHT_LATENCY : HWPMU_WEIGHT_EVENTS, err);
	diff->tree.unit = tree.unit;
	if (rc == 0 && !merge(diff, index, &tree, by_latency))
		rc = hwp_fail_memory(err);
	hwp_tree_free(&tree);
	return hwp_side_blame(side, rc, err);
}

static void weigh(struct hwp_stack_diff *diff)
{
	diff->noise = hwp_noise_begin(&diff->pair);
	for (uint32_t id = hwp_intern_count(&diff->tree.nodes); id--;) {
		const struct hwp_node_change *change = &diff->changes.items[id];
		struct hwp_node *node = hwp_tree_node(&diff->tree, id);
		double own = fmax(change->own[HWP_BEFORE], change->own[HWP_AFTER]);

		node->self = (uint64_t)fmin(ceil(own), 0x1p62);
		node->total += node->self;
		if (id)
			hwp_tree_node(&diff->tree, node->parent)->total += node->total;
		hwp_noise_count(&diff->noise, change->totals);
	}
	hwp_noise_settle(&diff->noise);
}

int hwp_stack_diff_open(struct hwp_stack_diff *diff, struct hwpmu_profile *before,
			struct hwpmu_profile *after, const struct hwpmu_export_opts *opts,
			struct hwpmu_error *err)
{
	int rc;

	diff->tree.nodes = HWP_INTERN_OF(struct hwp_node);
	if (opts->weight == HWPMU_WEIGHT_SAMPLES) {
		hwp_error_set(err, -EINVAL, HWPMU_REASON_BAD_INPUT,
			      "the samples of two profiles may stand for different amounts");
		hwp_remedy(err, "Weigh a comparison by events, or by latency.");
		return -EINVAL;
	}
	/* With inlined frames, a call is on the same path whether or not a build inlined it. */
	rc = hwp_pair_open(&diff->pair, before, after, HWP_DETAIL_LINES, opts->region, err);
	if (rc == 0)
		rc = hwp_pair_check_callers(&diff->pair, err);
	for (int side = HWP_AFTER; rc == 0 && side >= HWP_BEFORE; side--)
		rc = add_side(diff, side, opts->weight == HWPMU_WEIGHT_LATENCY, err);
	if (rc != 0)
		return rc;
	if (!diff->changes.count)
		return hwp_fail_data(err, "the periods of the samples add up to zero");
	weigh(diff);
	return hwp_tree_arrange(&diff->tree) ? 0 : hwp_fail_memory(err);
}

void hwp_stack_diff_close(struct hwp_stack_diff *diff)
{
	hwp_tree_free(&diff->tree);
	HWP_ARRAY_FREE(&diff->changes);
	hwp_pair_close(&diff->pair);
}
