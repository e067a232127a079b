/*
 * A flame graph that needs nothing outside its file. It is drawn in full, since an <img> runs no
 * script; the script only moves what is there, and touches names as text alone.
 */
#include "profile/export/svg.h"

#include <inttypes.h>

#include "profile/export/svg_assets.h"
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
	TITLE_HEIGHT = 54,
	LINE_HEIGHT = 18,
	FOOTER_HEIGHT = 56,
	ROW_HEIGHT = 20,
	LABEL_INSET = 4,
	SEARCH_WIDTH = 220,
	TITLE_CHARACTERS = 60,
};

/* Of the 12-pixel monospace font, rounded up. */
#define CHARACTER_WIDTH 7.3

struct graph {
	const struct hwp_tree *tree;
	const struct hwp_flame_painter *painter;
	struct hwp_text *out;
	double total;
	uint32_t rows;
	uint32_t trunk_depth;
};

bool hwp_flame_shows(const struct hwp_tree *tree, const struct hwp_node *node)
{
	return (double)node->total >= (double)hwp_tree_node(tree, 0)->total * SMALLEST_SHARE;
}

static void measure(struct graph *graph)
{
	graph->total = (double)hwp_tree_node(graph->tree, 0)->total;
	for (uint32_t id = 0; id < hwp_intern_count(&graph->tree->nodes); id++) {
		const struct hwp_node *node = hwp_tree_node(graph->tree, id);

		if (hwp_flame_shows(graph->tree, node))
			graph->rows = HWP_MAX(graph->rows, node->depth + 1);
		if ((double)node->total >= graph->total * TRUNK_SHARE)
			graph->trunk_depth = HWP_MAX(graph->trunk_depth, node->depth);
	}
}

static unsigned header_height(const struct graph *graph)
{
	return TITLE_HEIGHT + graph->painter->source_lines * LINE_HEIGHT;
}

static unsigned graph_bottom(const struct graph *graph)
{
	return header_height(graph) + graph->rows * ROW_HEIGHT;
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

static void write_tooltip(const struct graph *graph, uint32_t id, const char *name)
{
	struct hwp_text *out = graph->out;

	hwp_text_puts(out, "<title>");
	hwp_print_name(out, name, HWP_SYNTAX_XML);
	hwp_text_puts(out, "\n");
	graph->painter->write_figures(graph->painter->subject, id, out);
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

static void write_frame(const struct graph *graph, uint32_t id)
{
	const struct hwp_node *node = hwp_tree_node(graph->tree, id);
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
	write_tooltip(graph, id, name);
	hwp_text_printf(out, "<rect y=\"%u\" height=\"%d\" rx=\"2\"", y, ROW_HEIGHT - 1);
	write_number(out, "x", x);
	write_number(out, "width", width > 2 ? width - 1 : width);
	hwp_text_puts(out, " fill=\"");
	graph->painter->write_colour(graph->painter->subject, id, out);
	hwp_text_printf(out, "\"/><text y=\"%u\"", y + 14);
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

static void write_header(const struct graph *graph)
{
	const struct hwp_flame_painter *painter = graph->painter;
	struct hwp_text *out = graph->out;

	begin_bar(out, "header", 0, header_height(graph) - 8);
	hwp_text_printf(out, "<text class=\"heading\" x=\"%d\" y=\"32\">", MARGIN);
	hwp_print_name_within(out, painter->title, TITLE_CHARACTERS, HWP_SYNTAX_XML);
	for (unsigned line = 0; line < painter->source_lines; line++) {
		hwp_text_printf(out, "</text>\n<text class=\"source\" x=\"%d\" y=\"%u\">", MARGIN,
				TITLE_HEIGHT + line * LINE_HEIGHT);
		painter->write_source(painter->subject, line, out);
	}
	hwp_text_printf(out,
			"</text>\n<foreignObject x=\"%d\" y=\"12\" width=\"%d\" height=\"28\">"
			"<input xmlns=\"http://www.w3.org/1999/xhtml\" type=\"search\" hidden=\"\" "
			"placeholder=\"Search\" aria-label=\"Search\"/></foreignObject>\n",
			PAGE_WIDTH - MARGIN - SEARCH_WIDTH, SEARCH_WIDTH);
}

static void write_legend(const struct graph *graph, unsigned y)
{
	const struct hwp_flame_painter *painter = graph->painter;
	struct hwp_text *out = graph->out;
	struct hwp_text colour = { 0 };
	const char *words;
	size_t x = MARGIN;

	for (unsigned i = 0; (words = painter->write_key(painter->subject, i, &colour)); i++) {
		hwp_text_printf(out,
				"<rect x=\"%zu\" y=\"%u\" width=\"11\" height=\"11\" rx=\"2\" "
				"fill=\"%s\"/><text x=\"%zu\" y=\"%u\">%s</text>\n",
				x, y - 10, colour.failed ? "" : colour.data, x + 16, y, words);
		x += 32 + 7 * strlen(words);
		colour.length = 0;
	}
	out->failed |= colour.failed;
	hwp_text_free(&colour);
}

static void write_footer(const struct graph *graph)
{
	struct hwp_text *out = graph->out;
	unsigned y = graph_bottom(graph) + 42;

	begin_bar(out, "footer", graph_bottom(graph), FOOTER_HEIGHT);
	hwp_text_printf(out, "<text class=\"detail\" x=\"%d\" y=\"%u\">", MARGIN, y - 22);
	if (graph->painter->widths)
		hwp_text_printf(out, "%s</text>\n", graph->painter->widths);
	else
		hwp_text_printf(out, "Widths are in %s.</text>\n", graph->tree->unit);
	write_legend(graph, y);
	hwp_text_printf(out, "<text class=\"matched\" x=\"%d\" y=\"%u\"></text>\n",
			PAGE_WIDTH - MARGIN, y);
	hwp_text_printf(out, "<script><![CDATA[%s]]></script>\n</svg>\n", hwp_svg_script);
}

struct hwp_flame_shape hwp_flame_draw(const struct hwp_tree *tree,
				      const struct hwp_flame_painter *painter, struct hwp_text *out)
{
	struct graph graph = { tree, painter, out };
	uint32_t id = 0;

	measure(&graph);
	write_page(&graph);
	do {
		if (hwp_flame_shows(tree, hwp_tree_node(tree, id)))
			write_frame(&graph, id);
		id = hwp_tree_next(tree, id);
	} while (id);
	write_header(&graph);
	write_footer(&graph);
	return (struct hwp_flame_shape){ PAGE_WIDTH, page_height(&graph), graph.trunk_depth,
					 row_top(&graph, graph.trunk_depth) };
}
