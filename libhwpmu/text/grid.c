#include "text/grid.h"

#include <math.h>
#include <string.h>

#include "core/alloc.h"
#include "text/print.h"

void hwp_grid_end_cell(struct hwp_grid *grid)
{
	hwp_text_add(&grid->cells, "", 1);
}

void hwp_grid_column(struct hwp_grid *grid, enum hwp_column column, const char *heading)
{
	hwp_text_add(&grid->columns, &(char){ (char)column }, 1);
	hwp_grid_text(grid, "%s", heading);
}

void hwp_grid_text(struct hwp_grid *grid, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	hwp_text_vprintf(&grid->cells, format, args);
	va_end(args);
	hwp_grid_end_cell(grid);
}

void hwp_grid_count(struct hwp_grid *grid, uint64_t count)
{
	hwp_print_count(&grid->cells, count);
	hwp_grid_end_cell(grid);
}

void hwp_grid_percent(struct hwp_grid *grid, double share)
{
	if (isnan(share))
		hwp_text_puts(&grid->cells, "-");
	else
		hwp_print_percent(&grid->cells, share);
	hwp_grid_end_cell(grid);
}

void hwp_grid_number(struct hwp_grid *grid, double number, int decimals)
{
	if (isnan(number))
		hwp_text_puts(&grid->cells, "-");
	else if (decimals == 0 && number < 0x1p64)
		hwp_print_count(&grid->cells, (uint64_t)number);
	else
		hwp_text_double(&grid->cells, number, decimals);
	hwp_grid_end_cell(grid);
}

static void measure_columns(const struct hwp_grid *grid, size_t *widths)
{
	size_t widest = grid->widest_column ? grid->widest_column : SIZE_MAX;
	size_t column = 0;

	for (size_t at = 0; at < grid->cells.length; at += strlen(grid->cells.data + at) + 1) {
		size_t width = hwp_name_width(grid->cells.data + at);

		widths[column] = HWP_MAX(widths[column], HWP_MIN(width, widest));
		column = (column + 1) % grid->columns.length;
	}
}

static void print_cells(const struct hwp_grid *grid, const size_t *widths, struct hwp_text *out)
{
	size_t column = 0;
	size_t spaces = 0; /* owed, but never written at the end of a line */

	for (size_t at = 0; at < grid->cells.length; at += strlen(grid->cells.data + at) + 1) {
		const char *cell = grid->cells.data + at;
		bool is_number = grid->columns.data[column] == HWP_COLUMN_NUMBER;
		size_t width = hwp_name_width(cell);
		size_t padding = widths[column] - HWP_MIN(width, widths[column]);

		if (column && widths[column])
			spaces += grid->columns.data[column] == HWP_COLUMN_UNIT ? 1 : 2;
		spaces += is_number ? padding : 0;
		if (width) {
			hwp_text_printf(out, "%*s", (int)spaces, "");
			hwp_print_name(out, cell, HWP_SYNTAX_PLAIN);
			spaces = 0;
		}
		spaces += is_number ? 0 : padding;
		if (++column == grid->columns.length) {
			hwp_text_puts(out, "\n");
			column = spaces = 0;
		}
	}
}

void hwp_grid_finish(struct hwp_grid *grid, struct hwp_text *out)
{
	size_t *widths = hwp_calloc(grid->columns.length + 1, sizeof(*widths));

	if (!widths || grid->columns.failed || grid->cells.failed) {
		out->failed = true;
	} else if (grid->columns.length) {
		measure_columns(grid, widths);
		print_cells(grid, widths, out);
	}
	hwp_free(widths);
	hwp_text_free(&grid->columns);
	hwp_text_free(&grid->cells);
}
