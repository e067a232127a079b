/* Folded stacks. The format has no comments, so losses and simulation appear as frames. */
#include <inttypes.h>

#include "profile/export/formats.h"
#include "profile/report/tree.h"
#include "text/print.h"

static void add_frame(struct hwp_text *path, const struct hwp_node *node)
{
	if (path->length)
		hwp_text_puts(path, ";");
	if (node->kind == HWP_NODE_REGION)
		hwp_text_puts(path, "region:");
	hwp_print_name(path, node->name, HWP_SYNTAX_FOLDED);
}

static bool write_stacks(const struct hwp_tree *tree, const char *prefix, uint64_t lost,
			 struct hwp_text *out)
{
	HWP_ARRAY(size_t) path_lengths = { 0 }; /* before the frame at each depth */
	struct hwp_text path = { 0 };
	bool ok = true;

	for (uint32_t id = hwp_tree_next(tree, 0); ok && id; id = hwp_tree_next(tree, id)) {
		const struct hwp_node *node = hwp_tree_node(tree, id);
		uint64_t self = node->self - (node->kind == HWP_NODE_UNSAMPLED ? lost : 0);

		while (path_lengths.count && path_lengths.count >= node->depth)
			path.length = path_lengths.items[--path_lengths.count];
		ok = HWP_PUSH(&path_lengths, path.length);
		add_frame(&path, node);
		ok = ok && !path.failed;
		if (ok && self)
			hwp_text_printf(out, "%s%s %" PRIu64 "\n", prefix, path.data, self);
	}
	HWP_ARRAY_FREE(&path_lengths);
	hwp_text_free(&path);
	return ok;
}

/* Lost samples weigh what the mean sample does. They are a part of what was not sampled. */
static uint64_t weigh_lost(const struct hwp_view *view, const struct hwp_tree *tree)
{
	uint64_t lost = view->report->tally.summary.lost;
	uint64_t sampled = hwp_tree_node(tree, 0)->total - tree->unsampled;
	double weight = (double)lost * hwp_share(sampled, view->sums.samples) + 0.5;

	if (lost && tree->unsampled && (!sampled || weight > (double)tree->unsampled))
		return tree->unsampled;
	return (uint64_t)HWP_MIN(weight, 0x1p63);
}

static int export_folded(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
			 struct hwp_text *out, struct hwpmu_error *err)
{
	bool is_simulated = view->report->tally.summary.flags & HWPMU_SUMMARY_SIMULATED;
	const char *prefix = is_simulated ? "[simulated];" : "";
	struct hwp_tree tree;
	int rc = hwp_tree_build(&tree, view, opts->weight, err);
	uint64_t lost = rc == 0 ? weigh_lost(view, &tree) : 0;

	if (rc == 0 && !write_stacks(&tree, prefix, lost, out))
		rc = hwp_fail_memory(err);
	/* Which region they fell in is not known. */
	if (rc == 0 && view->report->tally.summary.lost)
		hwp_text_printf(out, "%s[lost%s] %" PRIu64 "\n", prefix,
				view->region ? " in any region" : "", lost);
	hwp_tree_free(&tree);
	return rc;
}

const struct hwp_format hwp_format_folded = {
	.info = { .format = HWPMU_FORMAT_FOLDED,
		  .name = "folded",
		  .suffixes = ".folded",
		  .description = "folded stacks" },
	.detail = HWP_DETAIL_LINES,
	.shows_unsampled = true,
	.write = export_folded,
};
