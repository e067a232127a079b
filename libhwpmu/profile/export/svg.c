/*
 * A flame graph that needs nothing outside its file. It is drawn in full, since an <img> runs no
 * script; the script only moves what is there, and touches names as text alone.
 */
#include <inttypes.h>

#include "core/map.h"
#include "profile/export/export.h"
#include "profile/export/flame.h"
#include "profile/export/svg_assets.h"
#include "profile/report/tree.h"
#include "text/print.h"
#include "text/short_name.h"

/* Frames narrower than this part of the whole are left out, to bound the file's size. */
#define SMALLEST_SHARE 0.00005
/* Frames of at least this part are the trunk. */
#define TRUNK_SHARE 0.95

enum {
	PAGE_WIDTH = 1000,
	MARGIN = 16,
	GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
	HEADER_HEIGHT = 72,
	FOOTER_HEIGHT = 56,
	ROW_HEIGHT = 20,
	LABEL_INSET = 4,
	SEARCH_WIDTH = 220,
	TITLE_CHARACTERS = 60,
};

/* Of the 12-pixel monospace font, rounded up. */
#define CHARACTER_WIDTH 7.3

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

struct graph {
	const struct hwp_view *view;
	struct hwp_tree tree;
	struct hwp_text *out;
	double total;
	uint32_t rows;
	uint32_t trunk_depth;
	uint32_t kinds; /* a bit for each kind that is drawn */
};

static bool is_drawn(const struct graph *graph, const struct hwp_node *node)
{
	return (double)node->total >= graph->total * SMALLEST_SHARE;
}

static void measure(struct graph *graph)
{
	graph->total = (double)hwp_tree_node(&graph->tree, 0)->total;
	for (uint32_t id = 0; id < hwp_intern_count(&graph->tree.nodes); id++) {
		const struct hwp_node *node = hwp_tree_node(&graph->tree, id);

		if (is_drawn(graph, node)) {
			graph->rows = HWP_MAX(graph->rows, node->depth + 1);
			graph->kinds |= 1U << node->kind;
		}
		if ((double)node->total >= graph->total * TRUNK_SHARE)
			graph->trunk_depth = HWP_MAX(graph->trunk_depth, node->depth);
	}
}

static unsigned graph_bottom(const struct graph *graph)
{
	return HEADER_HEIGHT + graph->rows * ROW_HEIGHT;
}

static unsigned page_height(const struct graph *graph)
{
	return graph_bottom(graph) + FOOTER_HEIGHT;
}

static unsigned row_top(const struct graph *graph, uint32_t depth)
{
	return graph_bottom(graph) - (depth + 1) * ROW_HEIGHT;
}

static void write_number(struct hwp_text *out, const char *attribute, double value)
{
	hwp_text_printf(out, " %s=\"", attribute);
	hwp_text_double(out, value, 2);
	hwp_text_puts(out, "\"");
}

/* A name has the same shade in every graph. */
static void write_fill(struct hwp_text *out, enum hwp_node_kind kind, const char *name)
{
	uint64_t hash = 0;

	for (; *name; name++)
		hash = hwp_hash(hash + (uint8_t)*name);
	hwp_text_printf(out, " fill=\"hsl(%d,%d%%,%d%%)\"",
			palette[kind].hue + (int)(hash % (uint64_t)palette[kind].hue_spread),
			palette[kind].saturation, palette[kind].lightness + (int)(hash >> 62) * 2);
}

static void write_tooltip(const struct graph *graph, const struct hwp_node *node, const char *name)
{
	struct hwp_text *out = graph->out;

	hwp_text_puts(out, "<title>");
	hwp_print_name(out, name, HWP_SYNTAX_XML);
	hwp_text_puts(out, "\n");
	hwp_print_count(out, node->total);
	hwp_text_printf(out, " %s, ", graph->tree.unit);
	hwp_print_percent(out, (double)node->total / graph->total);
	hwp_text_puts(out, "; self ");
	hwp_print_percent(out, (double)node->self / graph->total);
	hwp_text_puts(out, "</title>");
}

/* The script takes a label from the tooltip, unless it is a shorter name. */
static void write_label(struct hwp_text *out, const struct hwp_node *node, const char *name,
			double room)
{
	struct hwp_text label = { 0 };

	if (node->kind != HWP_NODE_REGION)
		hwp_shorten_name(&label, name);
	out->failed |= label.failed;
	if (label.length && strcmp(label.data, name) != 0) {
		name = label.data;
		hwp_text_puts(out, " data-label=\"");
		hwp_print_name(out, name, HWP_SYNTAX_XML);
		hwp_text_puts(out, "\"");
	}
	hwp_text_puts(out, ">");
	if (room >= 3)
		hwp_print_name_within(out, name, (size_t)room, HWP_SYNTAX_XML);
	hwp_text_free(&label);
}

static void write_frame(const struct graph *graph, const struct hwp_node *node)
{
	struct hwp_text *out = graph->out;
	const char *name = node->kind == HWP_NODE_ROOT ? "all" : node->name;
	double x = MARGIN + GRAPH_WIDTH * (double)node->start / graph->total;
	double width = GRAPH_WIDTH * (double)node->total / graph->total;
	double room = (width - 2 * LABEL_INSET) / CHARACTER_WIDTH;
	unsigned y = row_top(graph, node->depth);

	hwp_text_printf(out,
			"<g class=\"frame\" data-start=\"%" PRIu64 "\" data-total=\"%" PRIu64
			"\" data-depth=\"%u\">",
			node->start, node->total, node->depth);
	write_tooltip(graph, node, name);
	hwp_text_printf(out, "<rect y=\"%u\" height=\"%d\" rx=\"2\"", y, ROW_HEIGHT - 1);
	write_number(out, "x", x);
	write_number(out, "width", width > 2 ? width - 1 : width);
	write_fill(out, node->kind, name);
	hwp_text_printf(out, "/><text y=\"%u\"", y + 14);
	write_number(out, "x", x + LABEL_INSET);
	write_label(out, node, name, room);
	hwp_text_puts(out, "</text></g>\n");
}

/* With a height of its own, a graph that is taller than the window scrolls. */
static void write_page(const struct graph *graph)
{
	struct hwp_text *out = graph->out;
	unsigned height = page_height(graph);

	hwp_text_printf(out,
			"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"hwpmu-flame\" "
			"width=\"%d\" height=\"%u\" preserveAspectRatio=\"xMidYMin\" "
			"viewBox=\"0 0 %d %u\" data-margin=\"%d\" data-inset=\"%d\"",
			PAGE_WIDTH, height, PAGE_WIDTH, height, MARGIN, LABEL_INSET);
	write_number(out, "data-character", CHARACTER_WIDTH);
	hwp_text_printf(out, ">\n<style>%s</style>\n", hwp_svg_style);
	hwp_text_printf(out, "<rect class=\"page\" width=\"%d\" height=\"%u\"/>\n", PAGE_WIDTH,
			height);
}

/* The header and the footer each start with a bar, and the script keeps them in the window. */
static void begin_bar(struct hwp_text *out, const char *name, unsigned y, unsigned height)
{
	hwp_text_printf(out, "<rect class=\"page %s\" y=\"%u\" width=\"%d\" height=\"%u\"/>\n",
			name, y, PAGE_WIDTH, height);
}

static void write_header(const struct graph *graph, const char *title)
{
	struct hwp_text *out = graph->out;

	begin_bar(out, "header", 0, HEADER_HEIGHT - 8);
	hwp_text_printf(out, "<text class=\"heading\" x=\"%d\" y=\"32\">", MARGIN);
	hwp_print_name_within(out, title ? title : "Flame graph", TITLE_CHARACTERS, HWP_SYNTAX_XML);
	hwp_text_printf(out, "</text>\n<text class=\"source\" x=\"%d\" y=\"54\">", MARGIN);
	hwp_view_print(graph->view, out, HWP_SYNTAX_XML);
	hwp_text_printf(out,
			"</text>\n<foreignObject x=\"%d\" y=\"12\" width=\"%d\" height=\"28\">"
			"<input xmlns=\"http://www.w3.org/1999/xhtml\" type=\"search\" hidden=\"\" "
			"placeholder=\"Search\" aria-label=\"Search\"/></foreignObject>\n",
			PAGE_WIDTH - MARGIN - SEARCH_WIDTH, SEARCH_WIDTH);
}

static void write_footer(const struct graph *graph)
{
	struct hwp_text *out = graph->out;
	unsigned y = graph_bottom(graph) + 42;
	size_t x = MARGIN;

	begin_bar(out, "footer", graph_bottom(graph), FOOTER_HEIGHT);
	hwp_text_printf(out, "<text class=\"detail\" x=\"%d\" y=\"%u\">Widths are in %s.</text>\n",
			MARGIN, y - 22, graph->tree.unit);
	for (unsigned kind = HWP_NODE_REGION; kind < HWP_LENGTH(palette); kind++) {
		if (!(graph->kinds & 1U << kind))
			continue;
		hwp_text_printf(out, "<rect x=\"%zu\" y=\"%u\" width=\"11\" height=\"11\" rx=\"2\"",
				x, y - 10);
		write_fill(out, kind, "legend");
		hwp_text_printf(out, "/><text x=\"%zu\" y=\"%u\">%s</text>\n", x + 16, y,
				palette[kind].legend);
		x += 32 + 7 * strlen(palette[kind].legend);
	}
	hwp_text_printf(out, "<text class=\"matched\" x=\"%d\" y=\"%u\"></text>\n",
			PAGE_WIDTH - MARGIN, y);
	hwp_text_printf(out, "<script><![CDATA[%s]]></script>\n</svg>\n", hwp_svg_script);
}

static int draw(struct graph *graph, const struct hwpmu_export_opts *opts, struct hwpmu_error *err)
{
	int rc = hwp_tree_build(&graph->tree, graph->view, opts->weight, err);
	uint32_t id = 0;

	if (rc == 0) {
		measure(graph);
		write_page(graph);
		do {
			if (is_drawn(graph, hwp_tree_node(&graph->tree, id)))
				write_frame(graph, hwp_tree_node(&graph->tree, id));
			id = hwp_tree_next(&graph->tree, id);
		} while (id);
		write_header(graph, opts->title);
		write_footer(graph);
	}
	hwp_tree_free(&graph->tree);
	return rc;
}

int hwp_flame_graph(struct hwpmu_profile *profile, const struct hwpmu_export_opts *opts,
		    struct hwp_flame_shape *shape, char **out, struct hwpmu_error *err)
{
	struct hwp_export export;
	struct hwp_text text = { 0 };
	struct graph graph = { .view = &export.view, .out = &text };
	int rc = hwp_export_open(&export, profile, opts, NULL, err);

	*out = NULL;
	if (rc == 0)
		rc = draw(&graph, &export.opts, err);
	hwp_export_close(&export);
	if (rc < 0)
		return rc;
	*shape = (struct hwp_flame_shape){ PAGE_WIDTH, page_height(&graph), graph.trunk_depth,
					   row_top(&graph, graph.trunk_depth) };
	return hwp_text_finish(&text, out, err);
}

static int export_svg(const struct hwp_view *view, const struct hwpmu_export_opts *opts,
		      struct hwp_text *out, struct hwpmu_error *err)
{
	return draw(&(struct graph){ .view = view, .out = out }, opts, err);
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
