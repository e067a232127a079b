/* The colours and words of a flame graph that compares: red for more, blue for less. */
#include <math.h>

#include "profile/diff/stacks.h"
#include "profile/export/svg.h"

#define MORE_HUE 6
#define LESS_HUE 212
#define PALEST 90
#define DEEPEST 64
#define NOISE_FILL "hsl(220,8%,88%)"

static struct hwpmu_diff_row row_of(const struct hwp_stack_diff *diff, uint32_t node)
{
	struct hwpmu_diff_row row = { .unit = diff->tree.unit };

	hwp_judge_change(&row, &diff->noise, diff->changes.items[node].totals);
	return row;
}

/* `part` is how much of the larger amount the change is. */
static void write_shade(struct hwp_text *out, int hue, double part)
{
	hwp_text_printf(out, "hsl(%d,88%%,%d%%)", hue,
			PALEST - (int)lround((PALEST - DEEPEST) * sqrt(part)));
}

static void write_colour(const void *diff, uint32_t node, struct hwp_text *out)
{
	struct hwpmu_diff_row row = row_of(diff, node);

	if (row.flags & HWPMU_CHANGE_WITHIN_NOISE)
		hwp_text_puts(out, NOISE_FILL);
	else
		write_shade(out, row.change > 0 ? MORE_HUE : LESS_HUE,
			    fabs(row.change) / fmax(row.before, row.after));
}

static void write_figures(const void *diff, uint32_t node, struct hwp_text *out)
{
	struct hwpmu_diff_row row = row_of(diff, node);

	hwp_print_change(out, &row);
}

static void write_source(const void *subject, unsigned line, struct hwp_text *out)
{
	const struct hwp_stack_diff *diff = subject;

	if (line == HWP_SIDES) {
		hwp_text_puts(out, "Total: ");
		write_figures(diff, 0, out);
		return;
	}
	hwp_text_puts(out, line == HWP_BEFORE ? "Before, " : "After, ");
	hwp_view_print(&diff->pair.sides[line].view, out, HWP_SYNTAX_XML);
}

static const char *write_key(const void *diff, unsigned index, struct hwp_text *colour)
{
	static const struct {
		const char *words;
		int hue;
		double part;
	} keys[] = { { "much more", MORE_HUE, 1 },
		     { "more", MORE_HUE, 0.2 },
		     { "within sampling noise" },
		     { "less", LESS_HUE, 0.2 },
		     { "much less", LESS_HUE, 1 } };

	(void)diff;
	if (index >= HWP_LENGTH(keys))
		return NULL;
	if (keys[index].hue)
		write_shade(colour, keys[index].hue, keys[index].part);
	else
		hwp_text_puts(colour, NOISE_FILL);
	return keys[index].words;
}

struct hwp_flame_shape hwp_stack_diff_draw(const struct hwp_stack_diff *diff, const char *title,
					   struct hwp_text *out)
{
	const struct hwp_flame_painter painter = {
		.subject = diff,
		.title = title ? title : "What changed",
		.widths = "Widths are the larger of before and after.",
		.source_lines = HWP_SIDES + 1,
		.write_source = write_source,
		.write_colour = write_colour,
		.write_figures = write_figures,
		.write_key = write_key,
	};

	return hwp_flame_draw(&diff->tree, &painter, out);
}
