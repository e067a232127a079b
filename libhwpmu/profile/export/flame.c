/* The flame graph of one profile, coloured by the kind of each frame. */
#include "profile/export/flame.h"

#include "core/map.h"
#include "profile/export/export.h"
#include "profile/export/svg.h"

static const struct {
	const char *legend;
	int hue, hue_spread, saturation, lightness;
} palette[] = {
	[HWP_NODE_ROOT] = { NULL, 220, 1, 12, 84 },
	[HWP_NODE_REGION] = { "region", 262, 16, 70, 84 },
	[HWP_NODE_FUNCTION] = { "function", 10, 20, 92, 72 },
	[HWP_NODE_INLINED] = { "inlined", 44, 8, 92, 74 },
	[HWP_NODE_KERNEL] = { "kernel", 200, 18, 70, 76 },
	[HWP_NODE_GENERATED] = { "generated", 130, 30, 50, 72 },
	[HWP_NODE_INTERPRETED] = { "script", 76, 20, 58, 70 },
	[HWP_NODE_BLOCKED] = { "blocked", 226, 1, 80, 74 },
	[HWP_NODE_QUEUED] = { "waiting for a CPU", 305, 1, 60, 76 },
	[HWP_NODE_UNKNOWN] = { "no name", 30, 1, 8, 80 },
	[HWP_NODE_CUT] = { "callers missing", 345, 1, 30, 74 },
	[HWP_NODE_UNSAMPLED] = { "not sampled", 200, 1, 14, 68 },
};

struct subject {
	const struct hwp_view *view;
	struct hwp_tree tree;
	uint32_t kinds; /* a bit for each kind that is drawn */
};

/* A name has the same shade in every graph. */
static void write_shade(struct hwp_text *out, enum hwp_node_kind kind, const char *name)
{
	uint64_t hash = 0;

	for (; *name; name++)
		hash = hwp_hash(hash + (uint8_t)*name);
	hwp_text_printf(out, "hsl(%d,%d%%,%d%%)",
			palette[kind].hue + (int)(hash % (uint64_t)palette[kind].hue_spread),
			palette[kind].saturation, palette[kind].lightness + (int)(hash >> 62) * 2);
}

static void write_colour(const void *subject, uint32_t id, struct hwp_text *out)
{
	const struct hwp_node *node = hwp_tree_node(&((const struct subject *)subject)->tree, id);

	write_shade(out, node->kind, id ? node->name : "all");
}

static void write_figures(const void *subject, uint32_t id, struct hwp_text *out)
{
	const struct hwp_tree *tree = &((const struct subject *)subject)->tree;
	const struct hwp_node *node = hwp_tree_node(tree, id);
	uint64_t whole = hwp_tree_node(tree, 0)->total;

	hwp_print_count(out, node->total);
	hwp_text_printf(out, " %s, ", tree->unit);
	hwp_print_percent(out, hwp_share(node->total, whole));
	hwp_text_puts(out, "; self ");
	hwp_print_percent(out, hwp_share(node->self, whole));
}

static void write_source(const void *subject, unsigned line, struct hwp_text *out)
{
	(void)line;
	hwp_view_print(((const struct subject *)subject)->view, out, HWP_SYNTAX_XML);
}

static const char *write_key(const void *subject, unsigned index, struct hwp_text *colour)
{
	for (unsigned kind = HWP_NODE_REGION; kind < HWP_LENGTH(palette); kind++) {
		if ((((const struct subject *)subject)->kinds & 1U << kind) && !index--) {
			write_shade(colour, kind, "legend");
			return palette[kind].legend;
		}
	}
	return NULL;
}

static int draw(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
		struct hwp_flame_shape *shape, struct hwp_text *out, struct hwpmu_error *err)
{
	struct subject subject = { .view = view };
	const struct hwp_flame_painter painter = {
		.subject = &subject,
		.title = opts->title ? opts->title : "Flame graph",
		.source_lines = 1,
		.write_source = write_source,
		.write_colour = write_colour,
		.write_figures = write_figures,
		.write_key = write_key,
	};
	int rc = hwp_tree_build(&subject.tree, view, opts->weight, err);

	for (uint32_t id = 0; rc == 0 && id < hwp_intern_count(&subject.tree.nodes); id++) {
		const struct hwp_node *node = hwp_tree_node(&subject.tree, id);

		if (hwp_flame_shows(&subject.tree, node))
			subject.kinds |= 1U << node->kind;
	}
	if (rc == 0)
		*shape = hwp_flame_draw(&subject.tree, &painter, out);
	hwp_tree_free(&subject.tree);
	return rc;
}

int hwp_flame_graph(struct hwpmu_profile *profile, const struct hwpmu_export_opts *opts,
		    struct hwp_flame_shape *shape, char **out, struct hwpmu_error *err)
{
	struct hwp_export export;
	struct hwp_text text = { 0 };
	int rc = hwp_export_open(&export, profile, opts, NULL, err);

	*out = NULL;
	if (rc == 0)
		rc = draw(&export.view, &export.opts, shape, &text, err);
	hwp_export_close(&export);
	return rc < 0 ? rc : hwp_text_finish(&text, out, err);
}

static int export_svg(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
		      struct hwp_text *out, struct hwpmu_error *err)
{
	struct hwp_flame_shape unused;

	return draw(view, opts, &unused, out, err);
}

const struct hwp_format hwp_format_svg = {
	.info = { .format = HWPMU_FORMAT_SVG,
		  .name = "svg",
		  .suffixes = ".svg",
		  .description = "flame graph" },
	.detail = HWP_DETAIL_LINES,
	.shows_unsampled = true,
	.write = export_svg,
};
